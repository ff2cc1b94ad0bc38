"""The short table that ends a run."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from memscope.analysis.findings import Contrast, deadline_misses, has_longest, settings
from memscope.analysis.intervals import CONFIDENCE
from memscope.analysis.misses import MissesByPlace
from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.report.criterion_words import (
    lack_of_samples,
    percent,
    servers_note,
    stat_label,
    with_interval,
    with_stat,
)
from memscope.report.deadlines import deadline_verdicts
from memscope.report.labels import (
    Labels,
    Unit,
    evenly,
    label_without_unit,
    name_label,
    one_line,
    readable_unit,
)
from memscope.report.lateness import lateness_lines
from memscope.report.loaded import Loaded
from memscope.report.state_words import state_line

_MOST_ROWS = 12
_MOST_COLUMNS = 3

Column = tuple[str, list[str]]
"""A heading, and a cell for each row."""


def headline(loaded: Loaded, failed_checks: Sequence[str] = ()) -> RenderableType:
    source, points = loaded.source, loaded.points
    everything, tails, misses = settings(points), has_longest(source, points), deadline_misses(source)
    shown = _choose_rows(everything, misses, tails=tails)
    units = {
        name: readable_unit(source.unit(name), (point.y.value for own, point in points if own == name))
        for name in dict(points)
    }
    labels, estimates = _labels(source, points, shown), _estimates(everything, shown, units)
    stats = {setting.variable: setting.criterion.stat for setting in everything}
    has_maxima = tails and "max" not in stats.values() and not all(point.missing for _, point in points)
    extremes = _maxima(shown) if has_maxima else []
    extremes += _missed(shown, misses) if misses else []
    if any(setting.stressed for setting in everything):
        tables = [_table(labels, estimates)]
        tables += [Text(), _table(labels, extremes)] if extremes else []
    else:
        tables = [_table(labels, estimates + extremes)]
    notes = _notes(source, everything, shown)
    thinned = ""
    if len(shown) < len(everything):
        thinned = f"{len(shown)} of {len(everything):,} rows; the CSV file has all points."
    return Group(
        *(Text(line, "bold yellow") for line in [state_line(source)] if line),
        *(Text(line, "bold red") for line in failed_checks),
        Text(one_line(f"{source.experiment} on {source.platform}: {_subject(points, units, stats)}"), "bold"),
        *tables,
        *map(Text, deadline_verdicts(source)),
        *map(Text, lateness_lines(source)),
        *(Text(line, "yellow") for line in lack_of_samples(source, everything)),
        *(Text(line, "dim") for line in (" ".join(notes), thinned) if line),
        *(Text(warning, "yellow") for warning in loaded.warnings),
    )


def _notes(source: Source, everything: Sequence[Contrast], shown: Sequence[Contrast]) -> list[str]:
    medians = [point for each in everything if each.criterion.stat == "median" for point in each.points]
    stats = {setting.criterion.stat for setting in shown}
    notes = ["Medians, ± the farthest round."] if any(point.y.has_spread for point in medians) else []
    if stats - {"median", "min", "max"}:
        notes.append(f"In brackets, {CONFIDENCE:.0%} intervals, which allow for differences between rounds.")
    elif any(setting.severity for setting in shown):
        notes.append(f"In brackets, the slowdown's {CONFIDENCE:.0%} interval.")
    extremes = sorted(stats & {"min", "max"})
    notes += [f"A {stat_label(stat)} is only the one observed, and no bound." for stat in extremes]
    return [*notes, *filter(None, [servers_note(source, everything)])]


def _subject(
    points: Sequence[tuple[str, DataPoint]], units: Mapping[str, Unit], stats: Mapping[str, str]
) -> str:
    parts = []
    for name, unit in units.items():
        part = f"{label_without_unit(name, unit.name)} in {unit.name}" if unit.name else name_label(name)
        if name == "bandwidth" and any(point.line_equivalent for _, point in points):
            part = f"line-equivalent {part}"
        parts.append(with_stat(part, stats[name]))
    return " and ".join(parts) or "no values"


def _table(labels: Sequence[Column], numbers: Sequence[Column]) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading, _ in labels:
        table.add_column(Text(heading), overflow="fold")
    for heading, _ in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in zip(*(cells for _, cells in (*labels, *numbers)), strict=True):
        table.add_row(*map(Text, row))
    return table


def _labels(
    source: Source, points: Sequence[tuple[str, DataPoint]], shown: Sequence[Contrast]
) -> list[Column]:
    varied = [
        name
        for name in source.shape.outline.dimensions
        if name not in source.shape.loads and len({point.keys[name] for _, point in points}) > 1
    ]
    labels = Labels(source.shape.keys)
    rows = [[labels.value(name, setting.points[0].keys[name]) for name in varied] for setting in shown]
    if len(varied) > _MOST_COLUMNS:
        return [(" / ".join(map(labels.name, varied)), [" / ".join(row) for row in rows])]
    return [
        (labels.name(name).replace(" ", "\n", 1), [row[place] for row in rows])
        for place, name in enumerate(varied)
    ]


def _estimates(
    everything: Sequence[Contrast], shown: Sequence[Contrast], units: Mapping[str, Unit]
) -> list[Column]:
    """The columns of the statistic. Cells carry no unit if all share one, since the title then names it."""
    if len(units) == 1:
        units = {name: unit._replace(name="") for name, unit in units.items()}
    alone = [_estimate(setting, setting.alone, units) for setting in shown]
    if not any(setting.worst for setting in everything):
        stats = dict.fromkeys(stat_label(setting.criterion.stat) for setting in everything)
        return [(" or ".join(stats) or "median", alone)]
    stressed = [
        ("worst under\nstress", [_estimate(setting, setting.worst, units) for setting in shown]),
        ("stressors", [_load(setting.worst) for setting in shown]),
    ]
    if not any(setting.alone for setting in everything):
        return stressed
    return [("alone", alone), *stressed, ("slowdown", list(map(_slowdown, shown)))]


def _slowdown(setting: Contrast) -> str:
    """The slowdown, with each remark on a line of its own so that it fits a narrow terminal."""
    if (ratio := setting.slowdown) is None:
        return "too short to time" if setting.too_short else "–"
    lines = [ratio.with_interval]
    if ratio.may_be_noise:
        lines.append("may be noise")
    if setting.spans_runs:
        lines.append("spans runs")
    return "\n".join(lines)


def _maxima(shown: Sequence[Contrast]) -> list[Column]:
    def cell(point: DataPoint | None) -> str:
        if point is None or point.missing:
            return "–"
        return readable_unit("ns", [_longest([point])]).amount(_longest([point]))

    worst = [setting.longest for setting in shown]
    alone = [cell(setting.alone) for setting in shown]
    return _alone_and_worst("maximum", shown, alone, list(map(cell, worst)), worst)


def _missed(shown: Sequence[Contrast], misses: MissesByPlace) -> list[Column]:
    def cell(point: DataPoint | None) -> str:
        return str(misses.get(point.place, "–")) if point else "–"

    worst = [setting.most_missed(misses) for setting in shown]
    alone = [cell(setting.alone) for setting in shown]
    return _alone_and_worst("deadlines missed", shown, alone, list(map(cell, worst)), worst)


def _alone_and_worst(
    name: str,
    shown: Sequence[Contrast],
    alone: list[str],
    stressed: list[str],
    worst: Sequence[DataPoint | None],
) -> list[Column]:
    """The columns for one statistic: its value without stress, and its worst value under stress."""
    if not any(worst):
        return [(name.replace(" ", "\n"), alone)]
    columns = [(f"{name}\nalone".replace(" ", "\n"), alone)] if any(each.alone for each in shown) else []
    columns.append((name.replace(" ", "\n") + "\nunder stress", stressed))
    if any(len(setting.stressed) > 1 for setting in shown):
        columns.append(("worst at\nstressors", list(map(_load, worst))))
    return columns


def _choose_rows(everything: Sequence[Contrast], misses: MissesByPlace, *, tails: bool) -> list[Contrast]:
    """Picks the rows with the worst slowdown, the longest time and the most missed deadlines.

    Evenly spaced rows fill the table. Their sizes are powers of two, if there are enough of those.
    """
    if len(everything) <= _MOST_ROWS:
        return list(everything)
    rows = range(len(everything))
    chosen = {max(rows, key=lambda row: everything[row].severity)}
    if tails:
        chosen.add(max(rows, key=lambda row: _longest(everything[row].points)))
    if misses:
        shares = [
            max((misses[point.place].share for point in each.points if point.place in misses), default=0)
            for each in everything
        ]
        chosen.add(shares.index(max(shares)))
    plain = [row for row in rows if row in (rows[0], rows[-1]) or _has_round_sizes(everything[row].points[0])]
    among = plain if 2 * len(plain) >= _MOST_ROWS else rows
    chosen |= {among[index] for index in evenly(len(among), _MOST_ROWS - len(chosen))}
    return [everything[row] for row in sorted(chosen)]


def _has_round_sizes(point: DataPoint) -> bool:
    sizes = (point.keys[name] for name in point.dimensions if point.source.shape.keys[name].declared.is_size)
    return all(size.bit_count() == 1 for size in sizes if isinstance(size, int))


def _longest(points: Iterable[DataPoint]) -> float:
    return max((point.samples.max() for point in points if not point.missing), default=0)


def _estimate(setting: Contrast, point: DataPoint | None, units: Mapping[str, Unit]) -> str:
    if point is None or point.missing:
        return "missing" if point else "–"
    text = _statistic(setting, point, units[setting.variable])
    return f"{text}\n{percent(point.skipped_share)} skipped" if point.skipped_share else text


def _statistic(setting: Contrast, point: DataPoint, unit: Unit) -> str:
    y = point.y
    if point in setting.too_few:
        return f"too few samples\nmedian {unit.amount(y.value)}"
    if setting.criterion.stat != "median":
        return with_interval(setting.criterion.estimate(point), unit)
    text = unit.amount(y.value)
    if not y.has_spread or not y.value:
        return text
    farthest = max(y.high - y.value, y.value - y.low) / abs(y.value)
    return f"{text} {f'±{farthest:.0%}':>4}" if farthest <= 1 else f"{text}, up to {unit.amount(y.high)}"


def _load(point: DataPoint | None) -> str:
    if point is None:
        return "–"
    labels = Labels(point.source.shape.keys)
    running = [
        labels.name(name) for name in point.dimensions if labels.keys[name].is_switch and point.keys[name]
    ]
    return one_line("+".join([str(point.keys.get("stressors", 0)), *running]), 16)
