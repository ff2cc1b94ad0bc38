"""Evaluates a planned figure on its datasets, and chooses its units and axis labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite

from memscope.analysis.bounds import bounded
from memscope.analysis.criterion import criterion_of
from memscope.analysis.points import DataPoint, Estimate, Evaluation
from memscope.analysis.source import Source
from memscope.campaign.expression import Term, terms, unit_of
from memscope.campaign.figure import Figure, Quantity
from memscope.campaign.statistic import is_percentile, samples_needed, share_below
from memscope.errors import InputError, suggest
from memscope.inputs.units import fold
from memscope.report.boards import dates_note, with_all_stressors_alike
from memscope.report.caption import STAT_WORDS, caption
from memscope.report.chart import Chart
from memscope.report.kinds import find_kind
from memscope.report.labels import Labels, Unit, label_without_unit, one_line, readable_unit
from memscope.report.layout import lay_out
from memscope.report.marking import Jobs, Timings, jobs_at, timings_at
from memscope.report.marking_words import clock_notes, clock_warnings, job_notes
from memscope.report.plan import FigurePlan
from memscope.report.usual_figures import LATE_SHARE
from memscope.results.samples import is_own_variable

_SHORT_NAMES = {
    "elapsed": "elapsed time",
    "time": "start time",
    "response": "response time",
    "counters": "events counted",
}


def make_chart(plan: FigurePlan, sources: Sequence[Source]) -> Chart:
    figure, kind, across = plan.figure, find_kind(plan.figure.kind), plan.across
    if plan.follows_experiment:
        figure = figure.model_copy(update={"stat": _judged_by(figure, sources)})
    _check_platforms(plan, sources)
    where, baseline = dict(figure.where), dict(figure.relative_to)
    placed = {name for names in plan.placed.values() for name in names}
    evaluation = Evaluation(
        sources, figure.stat, where, "cpu" in placed, placed, fewest=samples_needed(figure.stat)
    )
    points: list[DataPoint] = []
    shown: dict[str, tuple[Quantity, Unit]] = {}
    for quantity in figure.y:
        own = (
            evaluation.curve(quantity, across, baseline) if across else evaluation.points(quantity, baseline)
        )
        if is_percentile(figure.stat):
            own = [_with_interval(point, relative=bool(baseline)) for point in own]
        unit = _unit(quantity, own, sources, figure)
        label = _axis_label(quantity, own, sources, unit.name, figure)
        label = f"{label} ({len(shown) + 1})" if label in shown else label
        shown[label] = quantity, unit
        points += [_as_shown(point, label, unit) for point in own]
    pinned = [name for name, values in where.items() if len(values) == 1]
    measured, (points, all_stressors) = points, with_all_stressors_alike(points)
    points, channels = lay_out(kind, plan.placed, points, pinned)
    x_label = ""
    if across:
        own = evaluation.points(across)
        unit = _unit(across, own, sources, Figure())
        x_label = _axis_label(across, own, sources, unit.name, Figure())
        points = [replace(point, x=point.x.divided(unit.size)) for point in points]
        if is_percentile(figure.stat):
            points = [replace(point, x=Estimate(point.x.value)) for point in points]
    notes = caption(figure, kind, points, channels, evaluation, sources)
    notes += tuple(filter(None, [all_stressors, dates_note(points)]))
    low_tails = frozenset(label for label, (quantity, _) in shown.items() if _has_low_tail(quantity, sources))
    chart = Chart(figure, points, channels, x_label, notes, low_tails=low_tails)
    return _marked(chart, measured, shown, evaluation)


def _has_low_tail(quantity: Quantity, sources: Sequence[Source]) -> bool:
    """The tail is the one that the experiment's `stat` lies in, and else that of the worse values."""
    name = quantity.expression.name if isinstance(quantity.expression, Term) else ""
    if (source := next((each for each in sources if name in each.shape.variables), None)) is None:
        return False
    criterion = criterion_of(source, name)
    if is_percentile(criterion.stat):
        return share_below(criterion.stat) < 0.5
    return criterion.stat == "min" or (criterion.stat != "max" and criterion.better == "higher")


def _with_interval(point: DataPoint, *, relative: bool) -> DataPoint:
    """A single round has too few samples for a percentile, so its spread is its interval, if it has one."""
    if not relative and len(point.samples) > len(point.rounds):
        value, low, high = bounded(point, point.stat)
        if isfinite(low) and isfinite(high):
            return replace(point, y=Estimate(value, low, high))
    return replace(point, y=Estimate(point.y.value))


def _judged_by(figure: Figure, sources: Sequence[Source]) -> str:
    """The median, unless all that the figure shows is judged by one other statistic."""
    if figure.y == (LATE_SHARE,):
        return "mean"
    stats = {
        criterion_of(source, quantity.text).stat
        for source in sources
        for quantity in figure.y
        if quantity.text in source.shape.variables
    }
    return stats.pop() if len(stats) == 1 else "median"


def _marked(
    chart: Chart,
    measured: Sequence[DataPoint],
    shown: Mapping[str, tuple[Quantity, Unit]],
    evaluation: Evaluation,
) -> Chart:
    """Adds the deadlines, the late jobs and the clock's limits.

    `measured` has the chart's points with their datasets' own keys. `shown` is by each quantity's label.
    """
    drawn = dict(zip(measured, chart.points, strict=True))
    jobs: dict[DataPoint, Jobs] = {}
    timings: dict[DataPoint, Timings] = {}
    deadlines: dict[DataPoint, float] = {}
    resolutions: dict[DataPoint, float] = {}
    for label, (quantity, unit) in shown.items():
        points = [point for point in measured if point.keys["quantity"] == label]
        own_jobs = {drawn[point]: each for point, each in jobs_at(points, quantity, evaluation).items()}
        own_timings = {drawn[point]: each for point, each in timings_at(points, quantity, evaluation).items()}
        jobs, timings = jobs | own_jobs, timings | own_timings
        if chart.figure.relative_to:
            continue
        resolutions |= {point: each.resolution / unit.size for point, each in own_timings.items()}
        if any(term.name == "response" for term in terms(quantity.expression)):
            deadlines |= {point: each.deadline / unit.size for point, each in own_jobs.items()}
    notes = (
        *chart.notes,
        *job_notes(jobs),
        *clock_notes(timings.values()),
        *clock_warnings(timings.values()),
    )
    return replace(chart, notes=notes, jobs=jobs, deadlines=deadlines, resolutions=resolutions)


def _check_platforms(plan: FigurePlan, sources: Sequence[Source]) -> None:
    """Rejects unknown platforms. `plan_figures` cannot, because it does not know those of the run."""
    known = dict.fromkeys(source.platform for source in sources)
    for selection in (plan.figure.where, *plan.selections):
        wanted = dict(selection).get("platform", ())
        if wanted and not set(map(fold, wanted)) & set(map(fold, known)):
            raise InputError(
                f'figure "{plan.name}" selects platform "{wanted[0]}", which this run does not have',
                f"Add it with --platform, or change the figure. {suggest(wanted[0], known)}",
            )


def _as_shown(point: DataPoint, label: str, unit: Unit) -> DataPoint:
    return replace(
        point,
        keys={**point.keys, "quantity": label},
        y=point.y.divided(unit.size),
        samples=point.samples / unit.size,
        rounds=point.rounds / unit.size,
    )


def _unit(quantity: Quantity, points: Sequence[DataPoint], sources: Sequence[Source], figure: Figure) -> Unit:
    """The unit to show. A quantity that the user labelled is not rescaled: the label states its unit."""

    def unit_of_term(term: Term) -> str:
        units = {source.unit(term.name) for source in sources if source.shape.offers(term.name)}
        return units.pop() if len(units) == 1 else ""

    stored = unit_of(quantity.expression, unit_of_term)
    if quantity.label or figure.relative_to:
        return Unit(stored, 1)
    if not find_kind(figure.kind or "bar").shows_samples:
        return readable_unit(stored, (point.y.value for point in points))
    # The tail may span decades, so the unit suits the geometric mean of the statistic and the maximum.
    return readable_unit(stored, (abs(p.y.value * p.samples.max()) ** 0.5 for p in points if not p.missing))


def _axis_label(
    quantity: Quantity, points: Sequence[DataPoint], sources: Sequence[Source], unit: str, figure: Figure
) -> str:
    if quantity.label:
        return one_line(quantity.label)
    expression, name = quantity.expression, quantity.text
    if isinstance(expression, Term):
        name = (
            label_without_unit(expression.name, unit) if is_own_variable(expression.name) else expression.name
        )
        name = _SHORT_NAMES.get(expression.name, name)
        if expression.selection:
            selected = {coordinate: values[0] for coordinate, values in expression.selection}
            name += f" at {Labels.of(sources).describe(selected, selected)}"
    if unit and points and all(point.line_equivalent for point in points):
        name = f"line-equivalent {name}"
    if is_percentile(figure.stat) and any(point.skipped_share for point in points):
        name += " of the jobs that ran"
    if figure.stat != "median":
        name = f"{STAT_WORDS.get(figure.stat, figure.stat)} {name}"
    if figure.relative_to:
        return one_line(f"relative {name} (×)")
    return one_line(f"{name} ({unit})" if unit else name)
