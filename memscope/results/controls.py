"""The controls: what the agent measures between visits, to tell whether the machine is still the same."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple, NotRequired, TypedDict

# A line that another thread of the core has written is read within the first number of cycles, and one from
# another core takes the second. Between the threads of a Zen 3 it takes 16, and between its cores 90. Small
# Arm cores are much nearer to each other, and have no threads.
_CORE_CYCLES = (10, 20)
_X86_CORE_CYCLES = (25, 40)
# As shares of the memory's latency: below the first is a hit in a cache, and above the second a miss.
_HIT, _MISS = 0.5, 0.7


class PartnerControls(TypedDict):
    """templates/agent/controls.h says what each time is. All are ns."""

    cpu: int
    sibling: bool
    """The probe says that it is a thread of the observed CPU's core."""
    handoff: NotRequired[float]
    nearby: NotRequired[float]
    own: NotRequired[float]
    borrowed: NotRequired[float]


class ControlsRecord(TypedDict):
    """A line of the type `controls`. Clocks are MHz, and the throughput is MIPS."""

    cpu: int
    arch: NotRequired[str]
    partners: list[PartnerControls]
    clock: NotRequired[float]
    throughput: NotRequired[float]
    latency: NotRequired[float]
    memory_clock: NotRequired[float]


class Control(NamedTuple):
    name: str
    cpus: tuple[int, ...] = ()
    """The observed CPU, and then the partner of a control that has one."""


Controls = Mapping[Control, float]
"""One measurement of them. What it could not tell is absent."""

APART, JOINED = "apart", "joined"
"""1 if two CPUs do not share the cache that the probe says, or share a core although it says otherwise."""


class Gauge(NamedTuple):
    """What is known of a control that is a number."""

    phrase: str
    units: str
    tolerance: float
    """The factor by which it may differ from its usual value before it has moved."""
    is_rate: bool
    """A higher value makes work faster."""
    lasts: bool = True
    """It holds for a whole visit, so it can tell one state of the machine from another."""


GAUGES = {
    "clock": Gauge("the core's clock", "MHz", 1.08, is_rate=True),
    # It falls while the core's other thread works, which comes and goes within a visit.
    "throughput": Gauge("the core's throughput", "MIPS", 1.15, is_rate=True, lasts=False),
    "memory_clock": Gauge("the memory's clock", "MHz", 1.02, is_rate=True),
    "latency": Gauge("the memory's latency", "ns", 1.2, is_rate=False),
    "handoff": Gauge("the hand-off between the CPUs", "ns", 1.4, is_rate=False),
}
_PASSING = {name for name, gauge in GAUGES.items() if not gauge.lasts}


def controls_in(record: ControlsRecord) -> Controls:
    cpu, clock, latency = record["cpu"], record.get("clock"), record.get("latency")
    found: dict[Control, float | None] = {
        Control("clock", (cpu,)): clock,
        Control("throughput", (cpu,)): record.get("throughput"),
        Control("latency", (cpu,)): latency,
        Control("memory_clock"): record.get("memory_clock"),
    }
    for partner in record["partners"]:
        pair, same_core = (cpu, partner["cpu"]), _same_core(partner, clock, record.get("arch"))
        found[Control("handoff", pair)] = partner.get("handoff")
        if partner["sibling"]:
            found[Control(APART, pair)] = None if same_core is None else not same_core
        else:
            found[Control(JOINED, pair)] = same_core
            found[Control(APART, pair)] = _misses_shared_cache(partner, latency)
    return {control: float(value) for control, value in found.items() if value is not None}


def _same_core(partner: PartnerControls, clock: float | None, arch: str | None) -> bool | None:
    if "nearby" not in partner or not clock:
        return None
    same, other = _X86_CORE_CYCLES if arch == "x86_64" else _CORE_CYCLES
    cycles = partner["nearby"] * clock / 1000
    return None if same <= cycles <= other else cycles < same


def _misses_shared_cache(partner: PartnerControls, latency: float | None) -> bool | None:
    """Whether lines that the partner left in the shared cache are misses, while the CPU's own are hits."""
    if "borrowed" not in partner or not latency:
        return None
    if partner["borrowed"] < _HIT * latency:
        return False
    return True if partner["borrowed"] > _MISS * latency and partner["own"] < _HIT * latency else None


def differs(name: str, usual: float, value: float) -> bool:
    if name not in GAUGES:
        return usual != value
    return max(usual, value) > GAUGES[name].tolerance * min(usual, value)


def moved(usual: Controls, controls: Controls) -> list[Control]:
    """Those by which `controls` are of another state."""
    shared = (control for control in controls if control in usual and control.name not in _PASSING)
    return [control for control in shared if differs(control.name, usual[control], controls[control])]


def typical(name: str, around: tuple[Controls, ...]) -> float | None:
    """The mean of a control before and after a visit. Of several partners, the farthest counts."""
    values = [[value for control, value in each.items() if control.name == name] for each in around]
    return fmean(map(max, filter(None, values))) if any(values) else None
