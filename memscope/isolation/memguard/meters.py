"""What the regulator counts on a machine, or what keeps it from running there."""

from typing import NamedTuple

from memscope.build.sources import Sources, folder_sources
from memscope.build.tables import CountedEvent
from memscope.errors import BadValueError, LackingError
from memscope.inputs.cpulist import format_cpu_list
from memscope.machine.events import resolve_event
from memscope.machine.model import Conditions, Machine, Port

TRAFFIC = {"reads": ("reads",), "writes": ("writes",), "both": ("reads", "writes")}
_LEAST_RATE = 10**6
_FEWEST_EVENTS_IN_A_PERIOD = 8
# These count no traffic, and stand in for it on an emulator. The least rate leaves 1% of a gigahertz.
STAND_INS = ("cycles", "instructions")
_FEWEST_STAND_INS_IN_A_SECOND = 10**7
_DETOUR, _DETOUR_IN_STAND_INS = 16 << 10, 10**6


class Meter(NamedTuple):
    """How the regulator counts reads or writes."""

    traffic: str
    events: tuple[tuple[int, CountedEvent], ...]
    """Each with its CPU."""
    bytes: int
    description: str


class RegulatorPlan(NamedTuple):
    meters: tuple[Meter, ...]
    least_rate: int
    """Bytes a second."""
    least_budget: int
    """Bytes in a period."""
    least_detour: int
    """Bytes that a task may still move between the overflow interrupt and being throttled."""


def _meter(machine: Machine, traffic: str) -> Meter:
    if traffic not in machine.traffic:
        raise LackingError(
            f"the descriptor does not say which event counts {traffic}",
            f"Add `regulator: {{{traffic}: {{event: NAME, bytes: 64}}}}` to it; "
            "`memscope platform verify` finds the event.",
        )
    named = machine.traffic[traffic]
    events = {cpu.id: resolve_event(machine, cpu.id, named.event) for cpu in machine.cpus}
    name = events[machine.cpus[0].id].name
    return Meter(
        traffic,
        tuple((cpu, CountedEvent(each.name, each.type, each.config)) for cpu, each in events.items()),
        named.bytes,
        f"{traffic} as {named.bytes} B for each of {name}"
        + (", which only stand in for traffic" if name in STAND_INS else "")
        + (", by default for this CPU" if named.assumed else ""),
    )


def _lack_of_module(machine: Machine, conditions: Conditions | None) -> LackingError:
    if machine.kernel and not machine.kernel.modules:
        return LackingError("this kernel cannot load the module", "Boot a kernel with CONFIG_MODULES=y.")
    rights = " It takes root, or sudo." if conditions and not conditions.privileged else ""
    return LackingError(
        "the user port loads no module, and only a module can hold a program back",
        f"Pass --engine kernel, which also says if headers or a compiler are missing.{rights}",
    )


def _lacks(machine: Machine, conditions: Conditions | None, port: Port, traffic: str) -> list[BadValueError]:
    lacks: list[BadValueError] = [_lack_of_module(machine, conditions)] if port == "user" else []
    counted = {cpu for pmu in machine.pmus for cpu in pmu.cpus}
    if blind := [cpu.id for cpu in machine.cpus if cpu.id not in counted]:
        remedy = "Use a machine with counters; a virtual one needs its PMU passed through."
        return [*lacks, LackingError(f"the kernel shows no PMU for CPU {format_cpu_list(blind)}", remedy)]
    for each in dict.fromkeys(("reads", *TRAFFIC[traffic])):
        try:
            _meter(machine, each)
        except BadValueError as lack:
            lacks.append(lack)
    return lacks


def plan_regulator(
    machine: Machine, conditions: Conditions | None, port: Port, traffic: str = "reads"
) -> RegulatorPlan:
    """It has a meter for all that can be counted. Raises with everything that `traffic` lacks."""
    if lacks := _lacks(machine, conditions, port, traffic):
        raise LackingError(
            f"the regulator cannot run here: {'; '.join(lack.cause for lack in lacks)}",
            "\n".join(lack.remedy for lack in lacks),
        )
    meters = [_meter(machine, each) for each in TRAFFIC["both"] if not _lacks(machine, None, port, each)]
    standing_in = [meter.bytes for meter in meters if meter.events[0][1].name in STAND_INS]
    return RegulatorPlan(
        tuple(meters),
        least_rate=max([_LEAST_RATE, *(size * _FEWEST_STAND_INS_IN_A_SECOND for size in standing_in)]),
        least_budget=_FEWEST_EVENTS_IN_A_PERIOD * max(meter.bytes for meter in meters),
        least_detour=max([_DETOUR, *(size * _DETOUR_IN_STAND_INS for size in standing_in)]),
    )


def regulator_sources(plan: RegulatorPlan, cpu_limit: int, *, debugfs: bool = False) -> Sources:
    """A campaign drives the regulator through a device, and the debugfs module through its entries."""
    files = folder_sources("kmod/regulator", regulator=plan, cpu_limit=cpu_limit)
    unused = "regulator_device" if debugfs else "limits"
    return Sources(module={name: text for name, text in files.items() if not name.startswith(unused)})
