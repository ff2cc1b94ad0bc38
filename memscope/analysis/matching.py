"""Which point of one result is which of another, what each is judged by, and what cannot be compared."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Literal

from memscope.analysis.bounds import is_stated
from memscope.analysis.criterion import Criterion, criterion_of, judged_alike, metric_of
from memscope.analysis.findings import MAIN_VARIABLES, READINGS, main_points
from memscope.analysis.observed import is_whole_run
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import Source
from memscope.analysis.states import always_unsteady
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.declared import RoleAndKey
from memscope.campaign.experiment import OBSERVED, STRESS, TIMES_OF_A_JOB
from memscope.campaign.figure import Quantity
from memscope.campaign.statistic import MISSES
from memscope.campaign.sweep import Tie
from memscope.results.metric import named_metric
from memscope.results.schema import Coordinate
from memscope.results.sharing import failure_text

_UTILIZATION = "observed_utilization"
# A few stalls of the machine widen the interval of a p99 so far that they can hide a slow job in every ten.
_NEARER_TAIL = "p95"
_UNSTEADY = "the machine kept changing, and was in another state whenever the point was measured"

Place = Mapping[str, Coordinate]
Lack = Literal[
    "failed in B", "failed in both", "missing in B", "failed in A", "unsteady in B", "unsteady in A"
]
_Figures = dict[tuple[str, Coordinate | None], DataPoint]
"""By the variable, and by the utilization where that gives the same jobs several deadlines."""


@dataclass(frozen=True)
class Pair:
    """One variable at one point, as two results have it."""

    variable: str
    before: DataPoint
    after: DataPoint
    place: Place
    stat: str = "median"
    """`misses` for `deadline_met`."""

    @property
    def better(self) -> str:
        """`lower` or `higher`; empty for an extracted figure whose campaign does not say."""
        if self.stat == MISSES:
            # It is judged by the share of the jobs that missed.
            return "lower"
        return self.after.source.better(self.variable) or self.before.source.better(self.variable)


@dataclass(frozen=True)
class Gap:
    """A point, or a figure of it, that has no value on one side."""

    lack: Lack
    source: Source
    place: Place
    cause: str

    @property
    def fails_b(self) -> bool:
        """Otherwise the point cannot be judged, through no fault of B's program."""
        return self.lack in ("failed in B", "failed in both", "missing in B")


@dataclass
class Matching:
    pairs: list[Pair] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    common: list[tuple[DataPoint, DataPoint]] = field(default_factory=list)
    """The points that both sides have, with values or without."""
    new: int = 0
    """How many points only B has, without those that failed."""
    without_tail: set[object] = field(default_factory=set)
    """The measurements with a deadline of which a side took too few jobs for its p99."""
    _criterion: Callable[[Source, str], Criterion] = field(default_factory=lambda: cache(criterion_of))

    def add(self, before: Source | None, after: Source | None) -> None:
        """An experiment, which one side may lack."""
        if before and after:
            before, after = judged_alike(before, after)
        first, second = _variables(before), _variables(after)
        figures = [_figures(before), _figures(after)] if before and after else []
        matched: set[DataPoint] = set()
        unsteady = _unsteady(before, first) | _unsteady(after, second)
        for one, other, place in _match(list(first), list(second)):
            if one.missing or other.missing:
                self.gaps.append(_failure(one, other, place, unsteady))
            elif first[one] == second[other] or (
                one.activity == other.activity and is_whole_run(one.activity)
            ):
                own, others = figures[0].get(jobs_of(one), {}), figures[1].get(jobs_of(other), {})
                self._add_figures((first[one], one), (second[other], other), own, others, place)
            else:
                continue
            self.common.append((one, other))
            matched |= {one, other}
        cause = "" if after else "B lacks the whole experiment"
        for point, place in _unmatched(list(first), matched):
            self.gaps.append(Gap("missing in B", point.source, place, cause))
        for point, place in _unmatched(list(second), matched):
            if point.missing and point not in unsteady:
                self.gaps.append(Gap("failed in B", point.source, place, _cause(point)))
            else:
                self.new += 1

    def _add_figures(
        self,
        first: tuple[str, DataPoint],
        second: tuple[str, DataPoint],
        own: _Figures,
        others: _Figures,
        place: Place,
    ) -> None:
        """B's point must have every variable that A's point is judged by."""
        # Where a command reports a latency or a bandwidth, its length says nothing.
        wanted = {(first[0], None): first[1]} | {key: p for key, p in own.items() if key[0] != "response"}
        outline = second[1].source.shape.outline
        if named_metric(outline) not in ("", first[0]):
            self.gaps.append(Gap("failed in A", first[1].source, place, f"A has no {second[0]}"))
            return
        has_deadline = any(variable == DEADLINE_MET for variable, _ in wanted)
        if outline.stat == MISSES and has_deadline:
            wanted = {key: point for key, point in wanted.items() if key[0] == DEADLINE_MET}
        elif metric_of(first[1].source):
            wanted = {key: point for key, point in wanted.items() if key[0] in (first[0], DEADLINE_MET)}
        offered = others | {(second[0], None): second[1]}
        for (variable, utilization), point in wanted.items():
            where = place if utilization is None else {**place, _UTILIZATION: utilization}
            if other := offered.get((variable, utilization)):
                stats = self._stats(variable, point, other, has_deadline=has_deadline)
                self.pairs += (Pair(variable, point, other, where, stat) for stat in stats)
            else:
                lacking = "deadline" if variable == DEADLINE_MET else variable
                self.gaps.append(Gap("missing in B", point.source, where, f"B has no {lacking}"))

    def _stats(self, variable: str, before: DataPoint, after: DataPoint, *, has_deadline: bool) -> list[str]:
        """By default a tail is judged beside the median, whose narrower interval shows smaller changes."""
        if variable == DEADLINE_MET:
            return [MISSES]
        first, second = (self._criterion(point.source, variable) for point in (before, after))
        if second.is_chosen:
            return [second.stat]
        if not has_deadline or variable not in TIMES_OF_A_JOB:
            return ["median"]
        stats = ["median"]
        if is_stated(before, _NEARER_TAIL) and is_stated(after, _NEARER_TAIL):
            stats.append(_NEARER_TAIL)
        if "median" in (first.stat, second.stat):
            self.without_tail.add(after.visit_ids or after)
            return stats
        return [*stats, second.stat]


def _variables(source: Source | None) -> dict[DataPoint, str]:
    """Each point, with its main variable."""
    return {point: variable for variable, point in main_points(source)} if source else {}


def _cause(point: DataPoint) -> str:
    """The failures in an older dataset may quote what must not be shared."""
    return failure_text(point.failure, ()) or "it has no valid sample"


def _unsteady(source: Source | None, points: Iterable[DataPoint]) -> set[DataPoint]:
    """Those that did not fail, and have no value because the machine was in another state."""
    lost = [point for point in points if point.missing and not point.failure]
    if not (source and lost):
        return set()
    visits = set(source.texts("visit_ids")[source.of_points(always_unsteady(source.dataset))])
    return {point for point in lost if point.visit_ids in visits}


def _failure(before: DataPoint, after: DataPoint, place: Place, unsteady: set[DataPoint]) -> Gap:
    if after in unsteady:
        return Gap("unsteady in B", after.source, place, _UNSTEADY)
    if before in unsteady and not after.missing:
        return Gap("unsteady in A", before.source, place, _UNSTEADY)
    if not after.missing:
        return Gap("failed in A", before.source, place, _cause(before))
    return Gap("failed in both" if before.missing else "failed in B", after.source, place, _cause(after))


def jobs_of(point: DataPoint) -> tuple[Coordinate | None, ...]:
    """A point's place, whichever way its jobs are read."""
    return tuple(
        point.keys.get(name) for name in point.source.shape.outline.dimensions if name not in READINGS
    )


def _figures(source: Source) -> dict[tuple[Coordinate | None, ...], _Figures]:
    """All that the points of programs can be judged by."""
    found: dict[tuple[Coordinate | None, ...], _Figures] = {}
    variables = source.shape.variables
    if "response" not in variables and DEADLINE_MET not in variables:
        return found
    for name in variables:
        extracted = str(source.dataset[name].attrs.get("long_name", "")).endswith(", from the output")
        if not source.better(name) and not extracted:
            continue
        for point in Evaluation([source], "mean" if name == DEADLINE_MET else "median").points(
            Quantity.parse(name)
        ):
            if point.missing or (name in MAIN_VARIABLES and not is_whole_run(point.activity)):
                continue
            utilization = point.keys.get(_UTILIZATION) if name == DEADLINE_MET else None
            found.setdefault(jobs_of(point), {}).setdefault((name, utilization), point)
    return found


def _varied(points: Sequence[DataPoint], names: Sequence[str] = ()) -> list[str]:
    """The dimensions, and those of the further names, in which the points differ."""
    names = [*points[0].dimensions, *names] if points else []
    return [name for name in names if len({point.keys[name] for point in points}) > 1]


def _place(points: Sequence[DataPoint], names: Sequence[str]) -> Place:
    """Where the points disagree, the last decides. Without stressors, the stress's settings are left out."""
    keys = {name: value for point in points for name, value in point.keys.items()}
    alone = keys.get("stressors") == 0
    return {
        name: keys[name]
        for name in names
        if not (alone and any(point.role_of(name) == STRESS for point in points))
    }


def _unmatched(points: Sequence[DataPoint], matched: set[DataPoint]) -> Iterator[tuple[DataPoint, Place]]:
    varied = _varied(points)
    places = {tuple(_place([point], varied).items()): point for point in points if point not in matched}
    return ((point, dict(place)) for place, point in places.items())


def _match(
    first: Sequence[DataPoint], second: Sequence[DataPoint]
) -> Iterator[tuple[DataPoint, DataPoint, Place]]:
    """Pairs points that agree in each dimension that both sides know."""
    if not first or not second:
        return
    known = first[0].keys.keys() & second[0].keys.keys()
    # Where only one side has cases, their settings tell which of them the other side's points are.
    varied = [
        _varied(side, () if "case" in known else sorted(side[0].source.shape.outline.by_case.keys() & known))
        for side in (first, second)
    ]
    if all(set(names) - known for names in varied):
        return
    shown = list(dict.fromkeys([*varied[0], *varied[1]]))
    # How many CPUs stress is part of a point even where each side has only one count.
    names = [name for name in dict.fromkeys([*shown, "stressors"]) if name in known]
    for own, others in product(_by_dimensions(first, names).items(), _by_dimensions(second, names).items()):
        shared = [name for name in own[0] if name in others[0]]
        candidates: dict[tuple[Coordinate, ...], list[DataPoint]] = {}
        for other in others[1]:
            candidates.setdefault(tuple(other.keys[name] for name in shared), []).append(other)
        for point in own[1]:
            for other in candidates.get(tuple(point.keys[name] for name in shared), ()):
                yield point, other, _place([other, point], shown)


def _by_dimensions(
    points: Sequence[DataPoint], names: Sequence[str]
) -> dict[tuple[str, ...], list[DataPoint]]:
    """In a list of points, one whose case lacks a dimension fits any value of it."""
    groups: dict[tuple[str, ...], list[DataPoint]] = {}
    for point in points:
        groups.setdefault(tuple(name for name in names if name not in point.lacks), []).append(point)
    return groups


def what_differs(before: Source, after: Source) -> str:
    """Why two datasets have no point in common."""
    first, second = before.shape.coordinates, after.shape.coordinates
    for name in [*before.shape.outline.dimensions, *after.shape.outline.dimensions]:
        if name in first and name in second and not set(first[name]) & set(second[name]):
            return f"They share no value of {name}."
    dimensions = [", ".join(side.shape.outline.dimensions) or "nothing" for side in (before, after)]
    return f"A varies {dimensions[0]}; B varies {dimensions[1]}. They must also measure the same variable."


def differing_settings(
    pairs: Sequence[tuple[DataPoint, DataPoint]],
) -> dict[str, tuple[list[Coordinate], list[Coordinate]]]:
    """The settings in which paired points disagree, with A's values and B's."""

    def setting(point: DataPoint, name: str) -> Coordinate:
        if point.keys[name] != Tie.SAME:
            return point.keys[name]
        observed = RoleAndKey(OBSERVED, point.source.shape.keys[name].key)
        return point.keys.get(observed.name, point.keys[name])

    differences: dict[str, tuple[dict[Coordinate, None], dict[Coordinate, None]]] = {}
    for before, after in pairs:
        for name in before.keys:
            if name in ("experiment", "platform", *before.lacks, *after.lacks) or name not in after.keys:
                continue
            values = setting(before, name), setting(after, name)
            if str(values[0]) != str(values[1]) and values[0] != values[1]:
                for seen, value in zip(differences.setdefault(name, ({}, {})), values, strict=True):
                    seen[value] = None
    return {name: (list(before), list(after)) for name, (before, after) in differences.items()}
