"""Warnings about whatever casts doubt on an experiment's results."""

from collections import Counter
from math import floor, nan

import numpy as np
import xarray as xr

from memscope.analysis.findings import distinct_jobs
from memscope.analysis.points import Evaluation
from memscope.analysis.samples import flagged, left_out, preempted_jobs, unstressed
from memscope.analysis.source import Source
from memscope.campaign.figure import Quantity
from memscope.inputs.units import format_size
from memscope.report.criterion_words import skipped_note
from memscope.report.labels import counted, one_line
from memscope.report.state_words import state_warnings
from memscope.report.summary import MainPoints, describe_place, measured_once
from memscope.results.listing import any_sample
from memscope.results.schema import FLAGS

_WIDE = 0.2
"""A point is reported if its rounds differ by more than this share of its value."""
_NOTABLE_WORK = 0.1
"""Other work is reported if it used more than this share of a CPU in more than this share of the samples."""
_UNMET_DEMAND = 0.5
"""A program lacks CPUs if it had work for at least this many more than it was given."""
_KEPT_FLAGS = {
    "throttled": "taken while the clock was slowed",
    "short": "too short to time well",
    "kernel_log": "taken while the kernel wrote to its log",
}
_STEADY_GOVERNORS = ("", "performance", "userspace", "none", "unknown")


def validity_warnings(source: Source, points: MainPoints) -> list[str]:
    dataset, points = source.dataset, measured_once(points)
    warnings = _failures(source)
    if source.emulated:
        return ["Emulated: this shows that the machinery works, and says nothing of speed.", *warnings]
    taken = source.count(xr.DataArray(True))
    warnings += state_warnings(source, taken)
    if out := disturbed_samples(source):
        warnings.append(f"{out:,} of {taken:,} samples were preempted or lacked overlap, and are left out.")
    if kept := source.count(unstressed(dataset)):
        warnings.append(
            f"The stress paused during {kept:,} of the {source.count(source.loaded):,} samples under stress;"
            " they are kept, so the slowdown may be understated."
        )
    if missing := [point for _, point in points if point.missing]:
        place = describe_place(missing[0])
        example = ""
        if place:
            example = f", such as {place}" if len(missing) > 1 else f": {place}"
        warnings.append(f"No valid sample for {counted(len(missing), 'point')}{example}.")
    disturbed = len(missing) > len(_causes(source))
    if out and (disturbed or out > taken / 2):
        warnings.append(
            "If other work disturbed the run, stop that and run again; add --fresh if the records are reused."
        )
    if lone := sum(point.lost_its_spread for _, point in points):
        warnings.append(f"Only one valid round, and so no spread, for {counted(lone, 'point')}.")
    warnings += filter(None, [skipped_note(point for _, point in points)])
    warnings += _kept_samples(source, taken)
    if wide := sum(point.y.high - point.y.low > _WIDE * abs(point.y.value) for _, point in points):
        warnings.append(f"Rounds differ by over {_WIDE:.0%} at {wide:,} of {counted(len(points), 'point')}.")
    if len(set(source.rounds)) == 1 and not source.imported:
        warnings.append("There is only one round, so the spread from run to run is unknown.")
    governor = one_line(str(dataset.attrs.get("governor", "")))
    if governor not in _STEADY_GOVERNORS:
        warnings.append(f'The CPU governor is "{governor}", so the clock may have varied.')
    return warnings + _lack_of_cpus(source) + _other_work(source) + _mixed_pages(source) + _unplaced(source)


def disturbed_samples(source: Source) -> int:
    """How many are left out for a cause other than the state of the machine."""
    return source.count(left_out(source.dataset) & ~flagged(source.dataset, FLAGS["unsteady"]))


def _kept_samples(source: Source, taken: int) -> list[str]:
    dataset, kept = source.dataset, ~left_out(source.dataset)
    doubtful = {"taken while other work had the observed CPU": preempted_jobs(dataset)}
    for flag, meaning in _KEPT_FLAGS.items():
        doubtful[meaning] = flagged(dataset, FLAGS[flag]) & kept
    counts = {meaning: source.count(marked) for meaning, marked in doubtful.items()}
    return [
        f"{n:,} of {taken:,} samples were {meaning}; they are kept." for meaning, n in counts.items() if n
    ]


def _lack_of_cpus(source: Source) -> list[str]:
    """A program's threads share the CPUs that it is given, which is one unless the campaign says more."""
    if not {"cpu_demand", "cpu_supply"} <= set(source.shape.variables):
        return []
    demands, supplies = (
        distinct_jobs(Evaluation([source]).points(Quantity.parse(name)))
        for name in ("cpu_demand", "cpu_supply")
    )
    supply = {point.place: point.y.value for point in supplies}
    starved = [point for point in demands if point.y.value >= supply.get(point.place, nan) + _UNMET_DEMAND]
    if not starved:
        return []
    worst = max(starved, key=lambda point: point.y.value - supply[point.place])
    had, wanted = round(supply[worst.place]), floor(worst.y.value + 0.5)
    place = ""
    if len(starved) < len(demands):
        place = f" at {len(starved):,} of {len(demands):,} points, such as {describe_place(worst)}"
    return [
        f"The program ran on {counted(had, 'CPU')} and had work for {wanted}{place}."
        f" Set threads = {wanted} in observed to give it those."
    ]


def _other_work(source: Source) -> list[str]:
    dataset = source.dataset
    if "other_work" not in dataset:
        return []
    kept = dataset["other_work"].where(~left_out(dataset))
    busy = source.count(kept > _NOTABLE_WORK)
    if busy <= _NOTABLE_WORK * source.count(kept.notnull()):
        return []
    return [f"Other work ran on the idle CPUs during {counted(busy, 'kept sample')}, and may have contended."]


def _unplaced(source: Source) -> list[str]:
    most = float(source.dataset["unplaced"].fillna(0).max()) if "unplaced" in source.dataset else 0
    if not most:
        return []
    return [f"In some runs, up to {format_size(int(most))} that a placement names lay in ordinary memory."]


def _mixed_pages(source: Source) -> list[str]:
    """Warns if only some points with pages = "auto" got huge pages: they are then not comparable."""
    dataset = source.dataset
    if not {"huge_pages", "observed_pages", "observed_access"} <= dataset.variables.keys():
        return []
    if not np.isin([0, 1], dataset["huge_pages"].values).all():
        return []
    asked = (dataset["observed_pages"] == "auto") & ~dataset["observed_access"].isin(["idle", "ping-pong"])
    asked = asked & any_sample(dataset, dataset["bytes"] > 0) & source.distinct
    huge, base = (int((asked & (dataset["huge_pages"] == got)).sum()) for got in (1, 0))
    if not (huge and base):
        return []
    return [
        f'{base:,} of {huge + base:,} points got no huge pages, unlike others; set pages = "huge" or "base".'
    ]


def _causes(source: Source) -> list[str]:
    """The cause of failure of each point that failed."""
    if "failure" not in source.dataset:
        return []
    causes = source.dataset["failure"].where(source.distinct, "").values
    return [str(cause) for cause in np.ravel(causes) if cause]


def _failures(source: Source) -> list[str]:
    counts = Counter(_causes(source))
    sentences = [
        f"{counted(n, 'point')} failed: {one_line(cause, 300)}" for cause, n in counts.most_common(3)
    ]
    others = counts.total() - sum(n for _, n in counts.most_common(3))
    return [*sentences, f"{counted(others, 'more point')} failed for other causes."] if others else sentences
