"""The table that ends a run, for other programs: every row, with numbers in the dataset's units."""

from collections.abc import Iterator
from math import nan

from memscope.analysis.bounds import Bounded
from memscope.analysis.findings import (
    Contrast,
    deadline_misses,
    has_longest,
    reported_points,
    settings,
)
from memscope.analysis.intervals import Ratio
from memscope.analysis.misses import MissesByPlace
from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.report.criterion_words import lack_of_samples
from memscope.report.state_words import state_line
from memscope.report.validity import validity_warnings
from memscope.report.verification import failure_lines

Row = dict[str, object]
"""Its settings stand under `at`."""


def origin_of(source: Source) -> Row:
    campaign = str(source.dataset.attrs.get("campaign", ""))
    return {"campaign": campaign, "platform": source.platform, "experiment": source.experiment}


def with_ends(name: str, figure: Bounded | Ratio) -> Row:
    return {name: float(figure.value), f"{name}_low": float(figure.low), f"{name}_high": float(figure.high)}


def _estimate(name: str, setting: Contrast, point: DataPoint | None) -> Row:
    estimate, median = Bounded(nan, nan, nan), nan
    if point and not point.missing:
        median = float(point.y.value)
        if point not in setting.too_few:
            estimate = setting.criterion.estimate(point)
    return with_ends(name, estimate) | {f"{name}_median": median}


def _load(point: DataPoint | None) -> Row:
    if point is None:
        return {"stressors": nan, "background": ""}
    keys = point.source.shape.keys
    running = [keys[name].role for name in point.dimensions if keys[name].is_switch and point.keys[name]]
    return {"stressors": point.keys.get("stressors", 0), "background": "+".join(running)}


def _maximum(point: DataPoint | None) -> float:
    return nan if point is None or point.missing else float(point.samples.max())


def _missed(name: str, point: DataPoint | None, misses: MissesByPlace) -> Row:
    own = misses.get(point.place) if point else None
    numbers = (own.missed, own.jobs, own.rate.high) if own else (nan, nan, nan)
    return dict(zip((f"{name}_missed", f"{name}_jobs", f"{name}_miss_rate_high"), numbers, strict=True))


def _remark(setting: Contrast) -> str:
    remarks = {
        "missing": any(point.missing for point in setting.points),
        "too few samples": setting.too_few,
        "too short to time": setting.too_short,
        "skipped releases": any(point.skipped_share for point in setting.points),
        "may be noise": setting.slowdown and setting.slowdown.may_be_noise,
        "spans runs": setting.spans_runs,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def summary_rows(source: Source) -> Iterator[Row]:
    points, misses = reported_points(source), deadline_misses(source)
    names = [name for name in source.shape.outline.dimensions if name not in source.shape.loads]
    tails = has_longest(source, points)
    for setting in settings(points):
        first = setting.points[0]
        row = origin_of(source) | {
            "at": {name: first.keys[name] for name in names if name in first.dimensions},
            "metric": setting.variable,
            "stat": setting.criterion.stat,
            "unit": source.unit(setting.variable),
            **_estimate("alone", setting, setting.alone),
            **_estimate("stressed", setting, setting.worst),
            **_load(setting.worst),
            **with_ends("slowdown", setting.slowdown or Ratio(nan)),
        }
        if tails:
            row |= {"alone_max": _maximum(setting.alone), "stressed_max": _maximum(setting.longest)}
        if misses:
            row |= _missed("alone", setting.alone, misses)
            row |= _missed("stressed", setting.most_missed(misses), misses)
        yield row | {"remark": _remark(setting), "emulated": source.emulated}


def summary_warnings(source: Source) -> list[str]:
    """What the terminal shows in yellow and red."""
    points = reported_points(source)
    lines = [
        state_line(source),
        *failure_lines([source.dataset]),
        *lack_of_samples(source, settings(points)),
        *validity_warnings(source, points),
    ]
    return [f"{source.experiment} on {source.platform}: {line}" for line in lines if line]
