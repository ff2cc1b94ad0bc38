"""Whether a task kept its deadline, and the largest budget for the stressors with which it did."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from math import inf

from memscope.analysis.criterion import criterion_of
from memscope.analysis.deadline_rule import DeadlineRule
from memscope.analysis.findings import deadline_misses, main_points
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import Source
from memscope.analysis.states import state_note
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.figure import Quantity
from memscope.campaign.statistic import CONFIDENCE
from memscope.inputs.units import parse_share
from memscope.report.criterion_words import percent
from memscope.report.labels import Labels, counted

_BUDGET = "stress_budget"
_MOST_SENTENCES = 6


def miss_rate(misses: Misses) -> str:
    """`a miss rate of 5.7% (3.1%–9.4%)`, or what no miss at all supports."""
    rate = misses.rate
    if (rate.low, rate.high) == (0, 1):
        return "a single round, which bounds no miss rate"
    if not misses.missed:
        return f"a miss rate below {percent(rate.high)} with {CONFIDENCE:.0%} confidence"
    return f"a miss rate of {percent(rate.value)} ({percent(rate.low)}–{percent(rate.high)})"


def _distinct(points: Iterable[Misses]) -> list[Misses]:
    """At 0 stressors one measurement stands for every kind of stress. Each of its deadlines counts once."""

    def identity(misses: Misses) -> tuple[object, ...]:
        point = misses.point
        return point.visit_ids or point, point.keys.get("observed_deadline"), misses.missed

    return list({identity(each): each for each in points}.values())


def deadline_verdicts(source: Source) -> list[str]:
    """The largest budgets if budgets are swept, and else a sentence on the point that is worst off."""
    if (budgets := largest_budgets(source)) or source.emulated:
        return budgets
    if not (points := _distinct(deadline_misses(source).values())):
        return []
    rule, most = DeadlineRule.of(criterion_of(source)), max(each.share for each in points)
    worst = max((each for each in points if each.share == most), key=lambda each: each.rate.high)
    late = sum(bool(each.missed) for each in points)
    if not late:
        each = "" if len(points) == 1 else " at a point"
        state = " in this state of the machine" if state_note(source).late_jobs else ""
        jobs = counted(worst.jobs, "job")
        sentence = f"No job missed its deadline{state}: {jobs}{each}, so {miss_rate(worst)}."
    elif len(points) == 1:
        sentence = f"{worst} jobs missed the deadline, {miss_rate(worst)}."
    else:
        varied = [name for name in worst.point.dimensions if len(source.shape.coordinates[name]) > 1]
        sentence = (
            f"Deadlines were missed at {late:,} of {len(points):,} points. The worst has {worst} jobs late,"
            f" {miss_rate(worst)}: {Labels(source.shape.keys).describe(worst.point.keys, varied)}."
        )
    # A point may have failed because its jobs never ended.
    if has_gaps := any(point.missing for _, point in main_points(source)):
        sentence = f"Some points have no valid job, and may be worse than the others. {sentence}"
    if not rule.percentile:
        return [sentence]
    verdict = "keeps" if not has_gaps and all(map(rule.is_kept, points)) else "is not shown to keep"
    verdict = "misses" if any(map(rule.is_broken, points)) else verdict
    return [f"The {rule.percentile} {verdict} the deadline. {sentence}"]


def _budget(point: DataPoint) -> float:
    """In MB/s."""
    budget = point.keys[_BUDGET]
    if isinstance(budget, str) and budget.endswith("%"):
        return float(parse_share(budget)) * float(point.keys["regulator_guaranteed"])
    return inf if budget == "none" else float(budget)


def largest_budgets(source: Source) -> list[str]:
    """Returns one sentence for each combination of the other settings."""
    dimensions = source.shape.outline.dimensions
    budgets = dimensions.get(_BUDGET, ())
    if "deadline_met" not in source.shape.variables or not budgets or "same" in budgets:
        return []
    others = [name for name, values in dimensions.items() if name != _BUDGET and len(values) > 1]
    points = Evaluation([source], "min").points(Quantity.parse("deadline_met"))
    if len({point.keys.get("stressors") for point in points} - {0}) == 1 and "stressors" in others:
        others.remove("stressors")
    sweeps: dict[tuple[object, ...], list[DataPoint]] = {}
    for point in points:
        if point.keys.get("stressors") and _BUDGET not in point.lacks:
            sweeps.setdefault(tuple(point.keys.get(name) for name in others), []).append(point)
    unstressed = [point for point in points if point.keys.get("stressors") == 0]
    stamp = "EMULATED, so of no use for a real board: " if source.emulated else ""
    rule, sentences = DeadlineRule.of(criterion_of(source)), []
    for sweep in list(sweeps.values())[:_MOST_SENTENCES]:
        verdict = _verdict(rule, sorted(sweep, key=_budget), _same_task(sweep[0], unstressed))
        place = Labels(sweep[0].source.shape.keys).describe(sweep[0].keys, others)
        sentences.append(f"{stamp}{verdict} ({place})." if place else f"{stamp}{verdict}.")
    if len(sweeps) > _MOST_SENTENCES:
        sentences.append(f"These are {_MOST_SENTENCES} of {len(sweeps):,} settings; the CSV file has all.")
    return sentences


def _same_task(stressed: DataPoint, unstressed: Sequence[DataPoint]) -> DataPoint | None:
    """The point without stressors that is most like this one. It may belong to another case."""
    own = {name: value for name, value in stressed.keys.items() if stressed.role_of(name) == OBSERVED}
    return max(
        (point for point in unstressed if own.items() <= point.keys.items()),
        key=lambda point: len(point.keys.items() & stressed.keys.items()),
        default=None,
    )


def _verdict(rule: DeadlineRule, points: Sequence[DataPoint], alone: DataPoint | None) -> str:
    if alone is None or alone.missing:
        lack = "there is no point without stress" if alone is None else "its point without stress failed"
        return f"{_largest_safe(rule, points)}; whether the task is late alone is unknown, since {lack}"
    misses = Misses.at(alone)
    if not rule.is_broken(misses):
        late = f"{misses} jobs were" if misses.missed else f"none of {counted(misses.jobs, 'job')} was"
        return f"{_largest_safe(rule, points)}; without stressors, {late} late"
    background = any(value for name, value in alone.keys.items() if name in alone.source.shape.loads)
    where = "beside its background activities" if background else "alone"
    return (
        f"The task is late {where}, and no budget helps: {misses} jobs missed the deadline with no stressor"
    )


def _largest_safe(rule: DeadlineRule, points: Sequence[DataPoint]) -> str:
    """A budget counts only if all smaller ones were safe too."""
    safe = list(takewhile(rule.is_kept, map(Misses.at, points)))
    labels = Labels.of(point.source for point in points)
    names = ["no budget" if _budget(each) == inf else labels.value(_BUDGET, _budget(each)) for each in points]
    kept = f"the {rule.percentile} within the deadline" if rule.percentile else "the deadline"
    evidence = counted(safe[-1].jobs, "job") if safe else ""
    if safe and safe[-1].rate.high < 1:
        evidence += f" ({miss_rate(safe[-1])})"
    if len(safe) == len(points):
        opening = f"The {rule.percentile} kept the" if rule.percentile else "No job missed its"
        return f"{opening} deadline, even with {names[-1]} for each stressor, in {evidence}"
    beyond = f"{Misses.at(points[len(safe)])} jobs missed it" if rule.percentile else "a job missed it"
    if points[len(safe)].missing:
        beyond = "nothing was measured"
    if not safe:
        return f"No budget is known to keep {kept}: with {names[0]} for each stressor, {beyond}"
    return (
        f"The largest budget that kept {kept} is {names[len(safe) - 1]} for each stressor,"
        f" in {evidence}; with {names[len(safe)]}, {beyond}"
    )
