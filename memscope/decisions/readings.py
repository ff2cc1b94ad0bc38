"""Figures from datasets in which each case is one point."""

from dataclasses import replace
from math import nan

import numpy as np
import xarray as xr

from memscope.analysis.criterion import Criterion, criterion_of
from memscope.analysis.findings import deadline_misses, reported_points
from memscope.analysis.intervals import Ratio
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.samples import Floats, by_round, flagged, left_out, shape_of
from memscope.analysis.source import Source
from memscope.analysis.states import always_unsteady
from memscope.campaign.figure import Quantity
from memscope.report.validity import validity_warnings
from memscope.results.listing import of_case
from memscope.results.schema import FLAGS


def _cases(dataset: xr.Dataset) -> list[str]:
    return [str(case) for case in shape_of(dataset).coordinates["case"]]


def rounds_by_case(dataset: xr.Dataset, variable: str, stat: str = "median") -> dict[str, Floats]:
    """The statistic of each of the dataset's rounds; NaN where it has no valid sample, or the case failed."""
    found, rounds = {}, np.unique(dataset["round"].values)
    for case in _cases(dataset):
        own = of_case(dataset, case)
        valid = own[variable].where(~left_out(own) & (own["failure"] == ""))
        each = by_round(valid, own["round"].values, stat).reindex(round=rounds)
        # In a grid, a case is NaN at the other cases' counts of stressors.
        values = np.fmax.reduce(each.transpose(..., "round").values.reshape(-1, len(rounds)))
        found[case] = np.where(values > 0, values, nan)
    return found


def times_by_case(dataset: xr.Dataset, criterion: Criterion | None = None) -> dict[str, Floats]:
    """For each case, a value for each round that is proportional to the time for the same work.

    Without a criterion it is the median of the experiment's metric.
    """
    criterion = criterion or replace(criterion_of(Source.of(dataset)), stat="median")
    if criterion.variable not in dataset:
        return {case: np.full(len(np.unique(dataset["round"].values)), nan) for case in _cases(dataset)}
    rounds = rounds_by_case(dataset, criterion.variable, criterion.stat)
    return {case: 1 / each for case, each in rounds.items()} if criterion.better == "higher" else rounds


def misses_by_case(dataset: xr.Dataset) -> dict[str, Misses]:
    """Of the cases that have a deadline and a valid sample."""
    return {str(each.point.keys["case"]): each for each in deadline_misses(Source.of(dataset)).values()}


def points_by_case(dataset: xr.Dataset, variable: str) -> dict[str, DataPoint]:
    """Of the cases that have a valid sample of it, and did not fail."""
    points = Evaluation([Source.of(dataset)]).points(Quantity.parse(variable))
    return {str(each.keys["case"]): each for each in points if not (each.missing or each.failure)}


def slowdown_of_case(dataset: xr.Dataset, criterion: Criterion, case: str, against: str) -> Ratio:
    """Its value is NaN if a side has too few valid samples."""
    points = points_by_case(dataset, criterion.variable)
    return (
        criterion.slowdown(points[against], points[case]) if {case, against} <= points.keys() else Ratio(nan)
    )


def seconds_for_a_sample(dataset: xr.Dataset) -> float:
    """In the slowest case: from the start of one to that of the next, or else the length of the only one."""
    starts = (each.samples for each in points_by_case(dataset, "time").values())
    paces = [float(np.median(np.diff(each))) for each in starts if len(each) > 1]
    return (
        max(paces or [each.y.value for each in points_by_case(dataset, "elapsed").values()], default=0) / 1e9
    )


def has_value(rounds: Floats) -> bool:
    return not np.isnan(rounds).all()


def typical(rounds: Floats) -> float:
    return float(np.nanmedian(rounds)) if has_value(rounds) else nan


def is_too_short(dataset: xr.Dataset, case: str) -> bool:
    """Whether it is a program most of whose runs were too short to time."""
    if "response" not in dataset:
        return False
    own = of_case(dataset, case)
    ran = own["response"].notnull()
    short = flagged(own, FLAGS["short"]) & ran
    return 2 * int(short.sum()) > int(ran.sum())


def failure_of(dataset: xr.Dataset, case: str) -> str:
    """The first line of why the case has no samples, or nothing."""
    causes = of_case(dataset, case)["failure"].values.ravel()
    return next((str(cause).partition("\n")[0] for cause in causes if cause), "")


def is_unsteady(dataset: xr.Dataset, case: str) -> bool:
    """Whether any of its samples is left out because the machine was in another state."""
    return bool(flagged(of_case(dataset, case), FLAGS["unsteady"]).any())


def unsteady_points(dataset: xr.Dataset) -> int:
    """How many points have no value, because the machine was in another state at each visit."""
    return int(always_unsteady(dataset).sum())


def why_no_value(dataset: xr.Dataset, case: str) -> tuple[str, str]:
    """The cause, and a remedy if the case itself is not to blame."""
    failure = failure_of(dataset, case)
    if not was_disturbed(failure):
        return failure, ""
    if not failure and always_unsteady(of_case(dataset, case)).any():
        return (
            "the machine kept changing, and was in another state whenever this was measured",
            "Run it again. If that recurs, pin the virtual CPUs and hold the clocks.",
        )
    return failure or "every sample was disturbed", "Stop other work, and run it again."


def was_disturbed(failure: str) -> bool:
    """For a case without a valid sample: whether other work is to blame, and not the case itself."""
    return not failure or "stayed disturbed" in failure


def warnings_of(dataset: xr.Dataset) -> list[str]:
    source = Source.of(dataset)
    return validity_warnings(source, reported_points(source))
