"""Machines and descriptors as text for a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from memscope.cli.text import columns, printable
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.model import BankMap, Conditions, Cpu, Machine, Pool, Sensors
from memscope.machine.page_classes import colour_count
from memscope.machine.platform import Platform
from memscope.machine.quota import format_quota
from memscope.machine.ranges import Range

_MOST_GROUPS = 4


def _section(title: str, rows: Iterable[Sequence[str]]) -> list[str]:
    lines = columns(rows, "  ")
    return ["", title, *lines] if lines else []


def _size(size: int | None) -> str:
    return format_size(size) if size else "size unknown"


def machine_lines(machine: Machine, conditions: Conditions) -> list[str]:
    facts: list[str] = [machine.arch]
    if machine.kernel:
        facts += [f"Linux {machine.kernel.release}", f"{format_size(machine.page_size)} pages"]
    facts += [f"power mode {machine.power_mode}"] if machine.power_mode else []
    facts += ["emulated: its timings mean nothing"] if machine.emulated else []
    state = {
        "address": machine.address,
        "serial": machine.serial,
        "CPU quota": format_quota(machine.cpu_quota) if machine.cpu_quota else "",
    }
    return [
        printable(f"{machine.model} ({', '.join(facts)})"),
        *columns((row for row in state.items() if row[1]), "  "),
        *_processor_lines(machine),
        *_page_class_lines(machine, machine.banks),
        *_section("Pools", (_pool_row(pool, machine, conditions) for pool in machine.pools)),
        *_section("Not usable as pools", conditions.withheld_pools.items()),
        *_section(
            "Memory in the device tree",
            ((r.name, r.kind, format_size(r.size), str(Range(r.base, r.size))) for r in machine.regions),
        ),
        *_section(
            "PMUs",
            (
                (pmu.name, f"CPUs {format_cpu_list(pmu.cpus)}", f"{pmu.counters} counters")
                for pmu in machine.pmus
            ),
        ),
        *_section("Devices", ((device.name, device.description) for device in machine.devices)),
        *_section("Sensors", _sensor_rows(machine.sensors)),
    ]


def _sensor_rows(sensors: Sensors) -> Iterator[Sequence[str]]:
    rows = {
        "power": ", ".join(sensors.rails),
        "temperature": ", ".join(sensors.zones),
        "clock": "each CPU's" if sensors.clock else "",
        "memory's clock": "read" if sensors.memory_clock else "",
        "throttling": "watched" if sensors.brakes else "",
    }
    return (row for row in rows.items() if row[1])


def _processor_lines(machine: Machine) -> list[str]:
    return [*_section("Clusters", _cluster_rows(machine)), *_section("Caches", _cache_rows(machine))]


def _page_class_lines(machine: Machine | None, banks: BankMap | None) -> list[str]:
    rows = []
    if machine and (colours := colour_count(machine)) > 1:
        rows.append(("colours", f"{colours:,}", f"with {format_size(machine.page_size)} pages"))
    if banks:
        entries = ", ".join(map(_address_bits, banks.masks))
        where = f"in {', '.join(banks.pools)}, by the address bits {entries}"
        rows.append(("banks", f"{1 << len(banks.masks):,}", where))
    return _section("Cache colours and DRAM banks", rows)


def _address_bits(mask: int) -> str:
    """`14^18`: their exclusive or is one bit of the bank's number."""
    return "^".join(str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1)


def _cluster_rows(machine: Machine) -> Iterator[Sequence[str]]:
    clusters: dict[str, list[Cpu]] = defaultdict(list)
    for cpu in machine.cpus:
        clusters[cpu.cluster].append(cpu)
    for name, cpus in clusters.items():
        clock = max(cpu.max_khz or 0 for cpu in cpus)
        yield (
            name,
            f"CPUs {format_cpu_list(cpu.id for cpu in cpus)}",
            f"{len({cpu.core for cpu in cpus})} × {' + '.join(dict.fromkeys(cpu.model for cpu in cpus))}",
            f"up to {clock // 1000} MHz" if clock else "",
            ", ".join(sorted({cpu.governor for cpu in cpus if cpu.governor})),
        )


def _cache_rows(machine: Machine) -> Iterator[Sequence[str]]:
    alike: dict[tuple[int, int | None, int | None], list[tuple[int, ...]]] = defaultdict(list)
    for cache in machine.caches:
        alike[cache.level, cache.size, cache.line].append(cache.cpus)
    for (level, size, line), groups in alike.items():
        if len(groups) == 1:
            users = f"CPUs {format_cpu_list(groups[0])}"
        elif all(len(group) == 1 for group in groups):
            users = f"one for each of CPUs {format_cpu_list(group[0] for group in groups)}"
        else:
            shown = " | ".join(map(format_cpu_list, groups[:_MOST_GROUPS]))
            users = f"{len(groups)}, for CPUs {shown}{' | …' if len(groups) > _MOST_GROUPS else ''}"
        yield f"L{level}", _size(size), f"{line} B lines" if line else "line unknown", users


def _pool_row(pool: Pool, machine: Machine, conditions: Conditions) -> Sequence[str]:
    notes = []
    if pool.base is not None:
        notes += [str(Range(pool.base, pool.size)), pool.backing, *(["cached only"] if pool.linear else [])]
    if near := [cpu.id for cpu in machine.cpus if pool.node is not None and cpu.node == pool.node]:
        notes.append(f"CPUs {format_cpu_list(near)}")
    if pool.name in conditions.free_memory:
        notes.append(f"{format_size(conditions.free_memory[pool.name])} free")
    return pool.name, pool.kind, _size(pool.size), ", ".join(notes)


def connection(platform: Platform) -> str:
    connect = platform.descriptor.connect
    if connect is None:
        return "needs --ssh"
    if connect.shell:
        return f"shell {connect.shell}"
    return "local" if connect.local else "emulated" if connect.qemu else f"ssh {connect.ssh}"


def descriptor_lines(platform: Platform, machine: Machine | None) -> list[str]:
    """`machine` is what the descriptor alone implies, if it says enough."""
    descriptor, ranges = platform.descriptor, platform.ranges("pools")
    settings = {
        "files": ", extending ".join(str(document.path) for document in platform.documents),
        "arch": descriptor.arch,
        "connect": connection(platform),
        "engine": descriptor.engine,
        "kernel": descriptor.kernel and descriptor.kernel.build,
        "toolchain": descriptor.toolchain,
        "power": descriptor.power and descriptor.power.cycle,
        "governor": descriptor.governor,
        "clocks": descriptor.clocks,
        "setup": descriptor.setup,
        "teardown": descriptor.teardown,
        "memory": descriptor.memory and format_size(descriptor.memory),
    }
    pools = (
        (
            name,
            str(pool.kind),
            _size(pool.size),
            str(ranges.get(name, "")),
            f"needs {pool.needs}" if pool.needs else "",
        )
        for name, pool in descriptor.pools.items()
        if pool
    )
    return [
        printable(f"{platform.name}: {descriptor.description}".removesuffix(": ")),
        *columns(((key, str(value)) for key, value in settings.items() if value), "  "),
        *(_processor_lines(machine) if machine else []),
        *_page_class_lines(machine, descriptor.bank_facts),
        *_section("Pools, where the machine reserves them", pools),
        *_section("Devices", ((name, each.description) for name, each in descriptor.devices.items() if each)),
        *_section("Firmware", ((name, str(extent)) for name, extent in platform.ranges("firmware").items())),
        *_section(
            "Boot loader", ((name, str(extent)) for name, extent in platform.ranges("boot_loader").items())
        ),
    ]
