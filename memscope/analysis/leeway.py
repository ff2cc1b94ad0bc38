"""How much of a difference between two measurements a change of the machine could account for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import Source
from memscope.analysis.states import Move
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.figure import Quantity
from memscope.results.controls import GAUGES, differs

HANDOFF = "handoff"


@dataclass(frozen=True)
class Leeway:
    """The largest factors by which the machine alone may have lengthened or shortened a time."""

    slower: float = 1
    faster: float = 1
    moved: bool = False
    """A control that bears on the time differs by more than its tolerance."""

    @property
    def either_way(self) -> "Leeway":
        widest = max(self.slower, self.faster)
        return Leeway(widest, widest, self.moved)


UNBOUNDED = Leeway(inf, inf, moved=True)


def steps_between(before: Mapping[str, float], after: Mapping[str, float]) -> list[Move]:
    """Each control that both have, however little it differs."""
    return [Move(name, before[name], after[name]) for name in before if name in after]


def has_moved(step: Move) -> bool:
    return differs(step.control, step.before, step.after)


def slowing(step: Move) -> float:
    """The factor on the time of work that waits for nothing else."""
    return step.before / step.after if GAUGES[step.control].is_rate else step.after / step.before


def leeway_of(steps: Sequence[Move], *, contended: bool, reseated: bool = False) -> Leeway:
    """`contended` is for several working CPUs. `reseated` says that only one side is of the published state.

    A time is spent partly in the core and partly in memory, so it moves no more than the control that
    moved most. Nothing bounds what CPUs do to each other once they share other caches.
    """
    if contended and (reseated or any(has_moved(step) for step in steps if step.control == HANDOFF)):
        return UNBOUNDED
    bearing = [step for step in steps if step.control != HANDOFF]
    factors = [1.0, *map(slowing, bearing)]
    leeway = Leeway(max(factors), 1 / min(factors), any(map(has_moved, bearing)))
    # A slower machine also weakens the stress, which can make the observed CPU faster.
    return leeway.either_way if contended else leeway


def is_ping_pong(point: DataPoint) -> bool:
    return point.keys.get("observed_access") == "ping-pong"


def working_cpus(point: DataPoint) -> int:
    """The observed CPUs, their partner, the stressors and the background activities that are on."""

    def count(name: str, otherwise: int) -> int:
        value = point.keys.get(name)
        return int(value) if isinstance(value, int | float) and value > 0 else otherwise

    shape = point.source.shape
    roles = [shape.keys[name].role for name in shape.loads if shape.keys[name].is_switch and count(name, 0)]
    threads = sum(count(f"{role}_threads", 1) for role in (OBSERVED, *roles))
    return threads + count("stressors", 0) + is_ping_pong(point)


def control_points(source: Source, names: Iterable[str] = GAUGES) -> Iterable[tuple[str, DataPoint]]:
    """Each control at each point that has a valid sample of it. None of an emulator."""
    for name in () if source.emulated else names:
        if f"control_{name}" in source.shape.variables:
            # A median would hide a change that came in under half of the rounds.
            stat = "median" if GAUGES[name].lasts else "mean"
            points = Evaluation([source], stat).points(Quantity.parse(f"control_{name}"))
            yield from ((name, point) for point in points if point.y.value > 0)
