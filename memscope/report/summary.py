"""What an experiment found, in sentences."""

from collections.abc import Sequence
from math import isnan

from memscope.analysis.bounds import is_stated
from memscope.analysis.criterion import Criterion
from memscope.analysis.findings import Contrast, has_longest, settings
from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.campaign.experiment import STRESS
from memscope.report.criterion_words import lack_of_samples, with_interval, with_stat
from memscope.report.deadlines import deadline_verdicts, largest_budgets
from memscope.report.labels import Labels, counted, name_label, readable_unit
from memscope.report.state_words import state_line

MainPoints = Sequence[tuple[str, DataPoint]]


def measured_once(points: MainPoints) -> MainPoints:
    """Removes duplicates: at 0 stressors, the points of all kinds of stress share one measurement."""
    return list({point.visit_ids or point: (name, point) for name, point in points}.values())


def findings(source: Source, points: MainPoints) -> list[str]:
    if source.emulated:
        valid = sum(not point.missing for _, point in measured_once(points))
        return [
            f"The emulator ran {counted(valid, 'point')}. Its timing supports no finding.",
            *largest_budgets(source),
        ]
    groups = settings(points)
    sentences = [
        state_line(source),
        *deadline_verdicts(source),
        _worst_slowdown(source, groups),
        *lack_of_samples(source, groups),
        _untimed(groups),
    ]
    for criterion in dict.fromkeys(group.criterion for group in groups):
        own = [group for group in groups if group.criterion == criterion]
        alone = [group.alone for group in own if group.alone and is_stated(group.alone, criterion.stat)]
        others = [point for group in own for point in group.points if is_stated(point, criterion.stat)]
        opening = "Alone, " if alone and len(alone) < len(others) else ""
        sentences.append(_extremes(source, criterion, alone or others, opening))
    if has_longest(source, points):
        sentences.append(_longest(source, points))
    return [f"{sentence[0].upper()}{sentence[1:]}" for sentence in sentences if sentence]


def _name(variable: str, point: DataPoint) -> str:
    return f"line-equivalent {variable}" if point.line_equivalent else name_label(variable)


def describe_place(point: DataPoint, *, alone: bool = False) -> str:
    """The point's place, without the dimensions that have one value or that make no difference to it."""
    dimensions = point.source.shape.outline.dimensions
    names = [name for name in point.dimensions if len(dimensions.get(name, ())) > 1]
    if alone:
        names = [
            name for name in names if name not in point.source.shape.loads and point.role_of(name) != STRESS
        ]
    return Labels(point.source.shape.keys).describe(point.keys, names)


def _worst_slowdown(source: Source, groups: Sequence[Contrast]) -> str:
    group = max(groups, key=lambda group: (group.missed_share, group.severity), default=None)
    if group is None or group.alone is None or group.worst is None or (ratio := group.slowdown) is None:
        return ""
    stat = group.criterion.stat
    alone, worst = group.alone.value(stat), group.worst.value(stat)
    unit = readable_unit(source.unit(group.variable), [alone])
    change = (
        f"{with_stat(_name(group.variable, group.worst), stat)} goes from {unit.number(alone)}"
        f" to {unit.amount(worst)} ({describe_place(group.worst)})"
    )
    subject = "Where most deadlines are missed, the slowdown" if group.missed_share else "The worst slowdown"
    if any(each.too_few for each in groups):
        # A task that is overloaded skips releases, so the worst point of all may be among those with too few.
        subject = f"Of the settings with enough samples for the {stat}, {subject[0].lower()}{subject[1:]}"
    sentences = [f"{subject} is {ratio.with_interval}: {change}."]
    if ratio.value <= 1 and not any(each.missed_share or each.too_few for each in groups):
        sentences.insert(0, "No stress is shown to slow the observed activity.")
    if isnan(ratio.low):
        sentences.append("This rests on a single valid round, so it may be noise.")
    elif ratio.may_be_noise:
        sentences.append("Its interval includes 1, so it may be noise.")
    if group.spans_runs:
        sentences.append("It spans runs, so whatever changed between them is part of it.")
    return " ".join(sentences)


def _untimed(groups: Sequence[Contrast]) -> str:
    short = [group.alone for group in groups if group.too_short and group.alone]
    if not short:
        return ""
    place = ""
    if len(short) < len(groups):
        place = f" at {len(short):,} of {len(groups):,} settings, such as {describe_place(short[0])}"
    return f"The program is too short to time{place}, so no slowdown is stated for it. Give it more work."


def _amount(source: Source, variable: str, value: float) -> str:
    return readable_unit(source.unit(variable), [value]).amount(value)


def _longest(source: Source, points: MainPoints) -> str:
    valid = [pair for pair in points if not pair[1].missing]
    if not valid:
        return ""
    variable, point = max(valid, key=lambda pair: pair[1].samples.max())
    place = f" ({describe_place(point)})" if describe_place(point) else ""
    return (
        f"The longest observed {variable} is {_amount(source, variable, point.samples.max())}{place}."
        f" It is the maximum of {counted(len(point.samples), 'sample')}, and no bound."
    )


def _extremes(source: Source, criterion: Criterion, points: Sequence[DataPoint], opening: str) -> str:
    if not points:
        return ""
    variable, stat = criterion.variable, criterion.stat

    def stated(point: DataPoint) -> str:
        place = describe_place(point, alone=bool(opening))
        if stat == "median":
            return _amount(source, variable, point.y.value) + (f" ({place})" if place else "")
        estimate = criterion.estimate(point)
        amount = with_interval(estimate, readable_unit(source.unit(variable), [estimate.value]))
        return f"{amount} at {place}" if place else amount

    least, most = (stated(pick(points, key=lambda point: point.value(stat))) for pick in (min, max))
    name = _name(variable, points[0]) if len({point.line_equivalent for point in points}) == 1 else variable
    name = with_stat(name, stat)
    if stat != "median":
        name = f"the {name}"
    return (
        f"{opening}{name} is {least}." if least == most else f"{opening}{name} runs from {least} to {most}."
    )
