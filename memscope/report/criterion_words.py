"""What an experiment is judged by, in the words that tables and sentences share."""

from collections.abc import Iterable, Sequence
from math import isfinite

from memscope.analysis.bounds import Bounded
from memscope.analysis.criterion import has_deadline
from memscope.analysis.findings import Contrast
from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.campaign.experiment import TIMES_OF_A_JOB
from memscope.campaign.statistic import WITH_A_DEADLINE, samples_needed
from memscope.report.labels import Unit, counted, one_line

_STAT_LABELS = {"min": "minimum", "max": "maximum"}


def stat_label(stat: str) -> str:
    return _STAT_LABELS.get(stat, stat)


def with_stat(name: str, stat: str) -> str:
    """`p99 response`. A median goes without saying."""
    return name if stat == "median" else f"{stat_label(stat)} {name}"


def with_interval(estimate: Bounded, unit: Unit) -> str:
    """`210 µs (205–260)`; the bare value where the samples bound it on one side or none."""
    value, low, high = estimate
    if not (isfinite(low) and isfinite(high)):
        return unit.amount(value)
    return f"{unit.amount(value)} ({unit.number(low)}{'–' if low >= 0 else ' to '}{unit.number(high)})"


def percent(share: float) -> str:
    """With two figures, and more where a share would pass for 100%."""
    return f"{float(f'{100 * share:.2g}') if share < 0.95 else 100 * share:.6g}%"


def lack_of_samples(source: Source, settings: Sequence[Contrast]) -> list[str]:
    """A sentence if a percentile that was asked for, or that a deadline calls for, cannot be stated."""
    if source.emulated:
        return []
    if lacking := [setting for setting in settings if setting.too_few]:
        stat, points = lacking[0].criterion.stat, [point for each in lacking for point in each.too_few]
        measurements = len({point.visit_ids or point for point in points})
        return [
            f"The {stat} takes {samples_needed(stat):,} valid samples, so it is not stated for"
            f" {counted(measurements, 'point')} with as few as {min(len(each.samples) for each in points):,}."
        ]
    criteria = (setting.criterion for setting in settings if setting.variable in TIMES_OF_A_JOB)
    if has_deadline(source) and any(each.stat == "median" and not each.is_chosen for each in criteria):
        return [
            f"The median hides slow jobs. With {samples_needed(WITH_A_DEADLINE):,} samples or more,"
            f" a task with a deadline is judged by its {WITH_A_DEADLINE}."
        ]
    return []


def skipped_note(points: Iterable[DataPoint]) -> str:
    """A sentence if any of these times leaves out releases that were skipped."""
    return skipped_sentence(max((point.skipped_share for point in points), default=0))


def skipped_sentence(share: float) -> str:
    """`share` is the greatest of any point's releases that were skipped. Empty for 0."""
    if not share:
        return ""
    return (
        f"Times are only of the jobs that ran, which flatters them: up to {percent(share)} of a point's"
        " releases were skipped."
    )


def servers_note(source: Source, settings: Sequence[Contrast]) -> str:
    servers = source.shape.servers
    if not (servers and any(setting.alone and setting.stressed for setting in settings)):
        return ""
    return one_line(f"Alone is without stress, and with {' and '.join(servers)} running as at every point.")
