"""Joins an experiment's cases into points that go through them in order, without stopping."""

from collections.abc import Sequence
from dataclasses import replace

from memscope.c_constants import c_number
from memscope.campaign.experiment import OBSERVED, Case, Experiment
from memscope.errors import BadValueError
from memscope.isolation.memguard.accounts import Regulation, regulation_of
from memscope.isolation.memguard.keys import keys_of
from memscope.planner.plan import Cell, Group, Isolation, Point, Position
from memscope.planner.variants import blaming

_MOST_SAMPLES = c_number("MS_MAX_SAMPLES")
_MOST_CASES = c_number("MOST_PHASES")
_MAY_CHANGE = "Change only budgets, weight, samples, and the regulator's reclaim, best_effort and guaranteed."


def is_timeline(experiment: Experiment) -> bool:
    first, *others = experiment.cases
    for case in others:
        if keys_of(case.settings).timeline != keys_of(first.settings).timeline:
            with blaming(case, "", "timeline"):
                raise BadValueError("either all cases form a timeline, or none", "Set it in the experiment.")
    return keys_of(first.settings).timeline


def join_cases(
    experiment: Experiment,
    cells: Sequence[Cell],
    apart: Sequence[Point],
    groups: Sequence[Group],
    points: dict[Point, int],
) -> list[Cell]:
    """`cells` index the points `apart`; those that are returned index `points`, which grows."""
    cases, named = experiment.cases, experiment.cases[0].name is not None
    rows: dict[Position, list[Point]] = {}
    for cell in cells:
        rows.setdefault(cell.place[named:], []).append(apart[cell.point])
    joined = {}
    for place, row in rows.items():
        if len(row) != len(cases):
            with blaming(cases[0], "", "timeline"):
                raise BadValueError("its cases differ in their lists", "Put every list in the experiment.")
        for case, point in zip(cases, row, strict=True):
            _check(case, point, row[0], groups)
        joined[place] = points.setdefault(_joined(cases[0], row), len(points))
    taken = dict.fromkeys(joined, 0)
    of_cases = []
    for cell in cells:
        place = cell.place[named:]
        first, taken[place] = taken[place], taken[place] + apart[cell.point].timing.samples
        of_cases.append(cell._replace(point=joined[place], samples=range(first, taken[place])))
    return of_cases


def _regulation(point: Point) -> Regulation:
    regulation = regulation_of(point)
    assert regulation
    return regulation


def _lasting(point: Point) -> tuple[object, ...]:
    regulation = replace(_regulation(point), phases=())
    return point.groups, point.timing._replace(samples=0), regulation, _others(point)


def _others(point: Point) -> list[Isolation]:
    return [each for each in point.isolations if not isinstance(each, Regulation)]


def _check(case: Case, point: Point, first: Point, groups: Sequence[Group]) -> None:
    observed = groups[point.groups[0]].kind
    if observed.has_jobs:
        with blaming(case, OBSERVED, observed.name):
            raise BadValueError(
                "all its jobs are one window, in which no budget can change",
                "In a timeline, observe a loop or a command.",
            )
    if groups[point.groups[0]].workload.time_every:
        with blaming(case, OBSERVED, "time_every"):
            raise BadValueError(
                "all its loads are timed in one window, in which no budget can change",
                "Remove the key, or the timeline.",
            )
    with blaming(case, "", "timeline"):
        if point.timing.rounds > 1:
            raise BadValueError("a timeline is run once", "Remove the key.", "rounds")
        if point.timing.sense:
            raise BadValueError("it has no one load to hold for the sensors", "Remove the key.", "sense")
        if any(len(sets) > 1 for index in point.groups for sets in groups[index].event_sets):
            raise BadValueError("it is run once, and its events outnumber the counters", "Count fewer.")
        if _lasting(point) != _lasting(first):
            raise BadValueError(f'case "{case.name}" would have to stop the activities', _MAY_CHANGE)


def _joined(case: Case, row: Sequence[Point]) -> Point:
    phases, samples = [], 0
    for point in row:
        phases.append(_regulation(point).phases[0]._replace(first_sample=samples))
        samples += point.timing.samples
    if samples > _MOST_SAMPLES or len(row) > _MOST_CASES:
        with blaming(case, "", "timeline"):
            raise BadValueError(
                f"it has {samples:,} samples in {len(row):,} cases",
                f"Use at most {_MOST_SAMPLES:,} in {_MOST_CASES:,}.",
            )
    timing = row[0].timing._replace(samples=samples)
    return Point(
        row[0].groups, timing, (replace(_regulation(row[0]), phases=tuple(phases)), *_others(row[0]))
    )
