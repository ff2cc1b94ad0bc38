"""What an experiment found: each setting alone, and under the stress that hurt it most."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from memscope.analysis.bounds import is_stated
from memscope.analysis.criterion import Criterion, criterion_of, metric_of
from memscope.analysis.intervals import Ratio
from memscope.analysis.misses import Misses, MissesByPlace
from memscope.analysis.observed import kind_named
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.provenance import runs_of
from memscope.analysis.samples import has_tail
from memscope.analysis.shape import times_latency
from memscope.analysis.source import Source
from memscope.campaign.figure import Quantity

MAIN_VARIABLES = ("response", "latency", "bandwidth")
"""A point is judged by the variable that its kind names, or else by the first of these that it has."""
READINGS = ("observed_utilization", "observed_profile")
"""Dimensions along which the same jobs are read in different ways."""


def too_short(variable: str, point: DataPoint) -> bool:
    """Whether a program ran too briefly for its time to mean much. A figure that it reports still counts."""
    return variable == "response" and point.short


@dataclass(frozen=True)
class Contrast:
    """The points that differ only in how much else is running."""

    criterion: Criterion
    points: tuple[DataPoint, ...]
    candidates: int
    """How many stressed points the experiment has. The worst of many is partly bad by chance."""
    misses: MissesByPlace
    """Empty unless the points are ranked by them."""

    @property
    def variable(self) -> str:
        return self.criterion.variable

    @cached_property
    def alone(self) -> DataPoint | None:
        return next((point for point in self.points if not _loaded(point)), None)

    @cached_property
    def stressed(self) -> list[DataPoint]:
        return [point for point in self.points if _loaded(point)]

    @cached_property
    def worst(self) -> DataPoint | None:
        """Of those under stress, by the experiment's criterion."""

        def badness(point: DataPoint) -> tuple[float, float]:
            return self._missed_at(point), self.criterion.badness(point)

        valid = [point for point in self.stressed if not point.missing]
        return max(valid, key=badness) if valid else next(iter(self.stressed), None)

    @property
    def longest(self) -> DataPoint | None:
        """Of those under stress, the one with the greatest sample."""
        return max(self.stressed, key=lambda point: 0 if point.missing else point.samples.max(), default=None)

    def most_missed(self, misses: MissesByPlace) -> DataPoint | None:
        """Of those under stress."""

        def share(point: DataPoint) -> float:
            return misses[point.place].share if point.place in misses else -1

        return max(self.stressed, key=share, default=None)

    def _missed_at(self, point: DataPoint) -> float:
        return self.misses[point.place].share if point.place in self.misses else 0

    @property
    def missed_share(self) -> float:
        """At the worst point, if the points are ranked by misses; otherwise 0."""
        return self._missed_at(self.worst) if self.worst else 0

    @cached_property
    def _sides(self) -> tuple[DataPoint, ...]:
        """The point alone and the worst, if both have a value."""
        sides, stat = tuple(filter(None, (self.alone, self.worst))), self.criterion.stat
        return sides if sum(is_stated(each, stat) and each.value(stat) > 0 for each in sides) == 2 else ()

    @property
    def too_few(self) -> list[DataPoint]:
        """The points that have valid samples, and not enough for the statistic."""
        return [each for each in self.points if not (each.missing or is_stated(each, self.criterion.stat))]

    @property
    def too_short(self) -> bool:
        return any(too_short(self.variable, point) for point in self._sides)

    @property
    def spans_runs(self) -> bool:
        return len(runs_of(" ".join(point.visit_ids for point in self._sides))) > 1

    @property
    def severity(self) -> float:
        """The slowdown's bare value, to rank settings by; 0 if there is none."""
        if not self._sides or self.too_short:
            return 0
        alone, worst = (point.value(self.criterion.stat) for point in self._sides)
        return alone / worst if self.criterion.better == "higher" else worst / alone

    @cached_property
    def slowdown(self) -> Ratio | None:
        return self.criterion.slowdown(*self._sides, among=self.candidates) if self.severity else None


def _loaded(point: DataPoint) -> bool:
    return any(map(point.keys.get, point.source.shape.stresses))


def reported_points(source: Source) -> list[tuple[str, DataPoint]]:
    """As `main_points`, but a search without any load is about the size that it found."""
    points = main_points(source)
    if metric_of(source) or "working_set" not in source.shape.variables:
        return points
    if any(_loaded(point) for _, point in points):
        return points
    return main_points(source, ("working_set", *MAIN_VARIABLES))


def has_longest(source: Source, points: Sequence[tuple[str, DataPoint]]) -> bool:
    """Whether all are times of programs, whose longest is worth stating."""
    programs = has_tail(source.dataset) | ~source.present
    return bool(programs.all()) and dict(points).keys() <= {"response", "latency"}


def distinct_jobs(points: Sequence[DataPoint]) -> list[DataPoint]:
    """One point for each set of jobs, however many ways there are of reading them."""
    if not any(name in point.dimensions for point in points for name in READINGS):
        return list(points)
    found: dict[tuple[object, ...], DataPoint] = {}
    for point in points:
        names = tuple(name for name in point.dimensions if name not in READINGS)
        if names != point.dimensions:
            point = replace(point, dimensions=names, keys={**point.keys, **dict.fromkeys(READINGS, "")})
        found.setdefault(point.place, point)
    return list(found.values())


def deadline_misses(source: Source) -> MissesByPlace:
    """By each point's place. Empty unless each job has one deadline."""
    if (
        "deadline_met" not in source.shape.variables
        or "observed_utilization" in source.shape.outline.dimensions
    ):
        return {}
    points = distinct_jobs(Evaluation([source]).points(Quantity.parse("deadline_met")))
    return {point.place: Misses.at(point) for point in points if not point.missing}


def main_points(source: Source, variables: Sequence[str] = MAIN_VARIABLES) -> list[tuple[str, DataPoint]]:
    """Every point once, with the variable that it is judged by, in the dataset's order."""
    evaluation = Evaluation([source])
    if metric := metric_of(source):
        return [(metric, point) for point in distinct_jobs(evaluation.points(Quantity.parse(metric)))]
    dimensions = list(source.shape.outline.dimensions)
    found: dict[tuple[object, ...], tuple[str, DataPoint]] = {}
    activities = dict.fromkeys(source.texts("activity").tolist())
    of_kinds = filter(None, (kind_named(activity).judged_by for activity in activities))
    offered = [name for name in dict.fromkeys([*variables, *of_kinds]) if name in source.shape.variables]
    for variable in offered or ["bandwidth"]:
        for point in distinct_jobs(evaluation.points(Quantity.parse(variable))):
            place = tuple(point.keys.get(name) for name in dimensions)
            earlier, known = found.get(place, ("", None))
            if known is None or (
                not point.missing and (known.missing or _replaces(variable, earlier, point))
            ):
                found[place] = (variable, point)
    # A point without samples is missing in every variable; it belongs with the others of its kind.
    usual = {_kind(point): variable for variable, point in found.values() if not point.missing}
    return [
        (usual.get(_kind(point)) or _own_variable(point) if point.missing else variable, point)
        for variable, point in found.values()
    ]


def _replaces(variable: str, earlier: str, point: DataPoint) -> bool:
    """Whether a point that has both variables is judged by the later one."""
    if variable == kind_named(point.activity).judged_by:
        return earlier != "working_set"
    # A command that reports a latency or a bandwidth is a benchmark, whose length says nothing.
    return earlier == "response" and variable in MAIN_VARIABLES


def _kind(point: DataPoint) -> tuple[object, ...]:
    return point.activity, point.keys.get("observed_access")


def _own_variable(point: DataPoint) -> str:
    """For a kind of which no point has a sample."""
    if judged_by := kind_named(point.activity).judged_by:
        return judged_by
    return "latency" if times_latency(point.keys.get("observed_access")) else "bandwidth"


def settings(points: Sequence[tuple[str, DataPoint]]) -> list[Contrast]:
    groups: dict[tuple[object, ...], list[DataPoint]] = {}
    for variable, point in points:
        place = (point.keys[name] for name in point.dimensions if name not in point.source.shape.loads)
        groups.setdefault((variable, *place), []).append(point)
    candidates = sum(_loaded(point) and not point.missing for _, point in points)
    criteria = {variable: criterion_of(point.source, variable) for variable, point in dict(points).items()}
    misses = deadline_misses(points[0][1].source) if any(each.by_misses for each in criteria.values()) else {}
    return [
        Contrast(criteria[str(key[0])], tuple(group), candidates, misses) for key, group in groups.items()
    ]
