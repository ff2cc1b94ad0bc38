"""The machine and the software behind a result, as labelled lines of text."""

from collections import Counter
from collections.abc import Sequence

import xarray as xr
from pydantic import ValidationError

from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.model import Machine
from memscope.machine.quota import format_quota
from memscope.report.labels import counted

_ATTRIBUTES = {
    "kernel": "Kernel",
    "governor": "Governor",
    "engine": "Engine",
    "compiler": "Compiler",
    "label": "Label",
    "regulated_traffic": "The regulator counted",
    "counted_modes": "Events were counted in the modes",
    "imported_from": "Imported from",
    "memscope_version": "memscope",
}
_MODES = {"huge_pages": "Huge pages", "interrupts_off": "Interrupts off"}
_CLOCKS = {"CPUs": "control_clock", "memory": "control_memory_clock"}
MEASURED = "Measured"


def machine_facts(datasets: Sequence[xr.Dataset]) -> dict[str, str]:
    """Describes the one platform of these datasets. Where they disagree, every value is listed."""
    values: dict[str, dict[str, None]] = {}
    for dataset in datasets:
        named = {label: str(dataset.attrs.get(name, "")) for name, label in _ATTRIBUTES.items()}
        for label, text in (_hardware(dataset) | named | _modes(dataset)).items():
            if text:
                values.setdefault(label, {})[text] = None
    facts = {label: "; ".join(texts) for label, texts in values.items()}
    times = [
        str(t) for d in datasets for name in ("measured_from", "measured_to") if (t := d.attrs.get(name))
    ]
    if times:
        first, last = (time[:16].replace("T", " ") for time in (min(times), max(times)))
        facts[MEASURED] = f"{first} UTC" if first == last else f"{first} to {last} UTC"
    return facts


def _modes(dataset: xr.Dataset) -> dict[str, str]:
    modes = {}
    for name, label in _MODES.items():
        if name in dataset and "observed_cpu" in dataset:
            used = dataset[name].where(dataset["observed_cpu"] >= 0)
            on, off = bool((used == 1).any()), bool((used == 0).any())
            if on and off:
                modes[label] = "at some points"
            else:
                modes[label] = "yes" if on else "no"
    return modes


def _identity(machine: Machine) -> str:
    if not machine.address:
        return "not recorded"
    return f"{machine.address} ({machine.serial or 'no serial or machine id'})"


def _clocks(dataset: xr.Dataset, machine: Machine) -> str:
    """Whether each was held, and what the controls found, to two digits. An emulator's mean nothing."""
    parts = []
    for name, control in _CLOCKS.items():
        measured = dataset[control].median().item() if control in dataset and dataset[control].count() else 0
        speed = f" at {measured / 1000:.2g} GHz" if measured and not machine.emulated else ""
        parts.append(f"{name} {'held' if name in machine.held_clocks else 'as found'}{speed}")
    return " and ".join(parts)


def machine_of(dataset: xr.Dataset) -> Machine | None:
    """None for another tool's data."""
    try:
        return Machine.model_validate_json(dataset.attrs.get("machine", ""))
    except ValidationError:
        return None


def _hardware(dataset: xr.Dataset) -> dict[str, str]:
    if (machine := machine_of(dataset)) is None:
        return {}
    cores = len({cpu.core for cpu in machine.cpus})
    models: dict[str, list[int]] = {}
    for cpu in machine.cpus:
        clock = f", up to {cpu.max_khz / 1000:g} MHz" if cpu.max_khz else ""
        models.setdefault(cpu.model + clock, []).append(cpu.id)
    caches = Counter((cache.level, cache.size or 0) for cache in machine.caches)
    return {
        "Machine": _identity(machine),
        "Model": f"{machine.model} ({machine.arch}{', emulated' if machine.emulated else ''})",
        "CPUs": "; ".join(f"{format_cpu_list(cpus)}: {model}" for model, cpus in models.items()),
        "SMT": f"{len(machine.cpus)} CPUs share {counted(cores, 'core')}"
        if cores < len(machine.cpus)
        else "",
        "Clocks": _clocks(dataset, machine),
        "Power mode": machine.power_mode or "",
        "CPU quota": format_quota(machine.cpu_quota) if machine.cpu_quota else "",
        "Caches": ", ".join(
            f"L{level} {count} × {format_size(size) if size else 'unknown size'}"
            for (level, size), count in sorted(caches.items())
        ),
        "Pools": ", ".join(f"{pool.name} ({pool.kind}, {format_size(pool.size)})" for pool in machine.pools),
        "Page size": format_size(machine.page_size),
        "Kernel arguments that bear on timing": machine.kernel.command_line if machine.kernel else "",
    }
