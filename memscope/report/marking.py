"""What a figure or a table must show beside a point's own samples: its deadline, or its clock's limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan

from memscope.activities.load_times import CLOCK_COST, CLOCK_STEP, LOAD_LATENCY
from memscope.analysis.observed import kinds_with_jobs
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import TIMES_OF_A_RELEASE
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.expression import Term
from memscope.campaign.figure import Quantity


@dataclass(frozen=True)
class Jobs:
    """The releases of a task or a timer at one point."""

    released: int
    skipped: int
    """They came while an earlier job still ran, so they have no time."""
    late: int | None
    """With the skipped ones. None without a deadline."""
    deadline: float
    """In ns. NaN if there is none, or if it is not known."""


@dataclass(frozen=True)
class Timings:
    """The timed loads of a chase at one point. Times are ns."""

    together: int
    cost: float
    step: float
    mean: float
    ordinary: float
    """The latency of the same chase without the clock."""
    short: bool
    interrupts: bool

    @property
    def resolution(self) -> float:
        """Of one load's latency."""
        return self.step / self.together


def _beside(
    points: Sequence[DataPoint], name: str, term: Term, evaluation: Evaluation
) -> dict[DataPoint, DataPoint]:
    """For each point, that of another variable at the same place, if it has a value."""
    sources = [source for source in evaluation.sources if name in source.shape.variables]
    quantity = Quantity(name, replace(term, name=name))
    others = replace(evaluation, sources=sources, stat="mean", fewest=0).points(quantity)
    dimensions = {other.source: other.dimensions for other in others}
    found = {(other.source, other.place): other for other in others if not other.missing}
    places = (
        (point, (point.source, tuple(map(point.keys.get, dimensions.get(point.source, ())))))
        for point in points
    )
    return {point: found[place] for point, place in places if place in found}


def jobs_at(points: Sequence[DataPoint], quantity: Quantity, evaluation: Evaluation) -> dict[DataPoint, Jobs]:
    """Empty unless the quantity is a time of jobs or wake-ups. `points` are what `evaluation` gave for it."""
    term, with_jobs = quantity.expression, kinds_with_jobs()
    if not isinstance(term, Term) or term.name not in TIMES_OF_A_RELEASE:
        return {}
    points = [p for p in points if p.activity in with_jobs or DEADLINE_MET in p.source.shape.variables]
    if not points:
        return {}
    ran, released, met = (
        _beside(points, name, term, evaluation) for name in (term.name, "time", DEADLINE_MET)
    )
    found = {}
    for point in ran:
        if point in met:
            count, late = len(met[point].samples), int((met[point].samples == 0).sum())
            deadline = float(point.source.deadlines[met[point].sample_numbers[0]])
            found[point] = Jobs(count, count - len(ran[point].samples), late, deadline)
        elif point in released and point.activity in with_jobs:
            count = len(released[point].samples)
            found[point] = Jobs(count, count - len(ran[point].samples), None, nan)
    return found


def timings_at(
    points: Sequence[DataPoint], quantity: Quantity, evaluation: Evaluation
) -> dict[DataPoint, Timings]:
    """Empty unless the quantity is the latency of timed loads."""
    term = quantity.expression
    if not isinstance(term, Term) or term.name != LOAD_LATENCY.name:
        return {}
    loads, costs, steps, ordinary = (
        _beside(points, name, term, evaluation)
        for name in (term.name, CLOCK_COST.name, CLOCK_STEP.name, "latency")
    )
    selected = dict(term.selection).get("observed_time_every", (1,))[0]
    return {
        point: Timings(
            together=int(point.keys.get("observed_time_every", selected)),
            cost=costs[point].value("median"),
            step=steps[point].value("median"),
            mean=own.y.value,
            ordinary=ordinary[point].y.value if point in ordinary else nan,
            short=own.short,
            interrupts=not point.source.texts("interrupts_off").all(),
        )
        for point, own in loads.items()
    }


def known(values: Iterable[float]) -> list[float]:
    """The distinct values that are not NaN, in rising order."""
    return sorted({value for value in values if not isnan(value)})
