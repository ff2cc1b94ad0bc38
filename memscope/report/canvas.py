"""Draws a chart as a grid of panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from memscope.analysis.points import DataPoint
from memscope.report.chart import Chart
from memscope.report.frame import frame
from memscope.report.kind import Kind
from memscope.report.kinds import find_kind
from memscope.report.panel import Panel
from memscope.report.style import ALERT, DPI, text_width, wrap

_MOST_PANELS = 36
_WIDEST_ROW = 11.0
_NARROWEST_PAGE = 4.6


@dataclass(frozen=True)
class _Cell:
    row: int
    column: int
    title: str
    points: Sequence[DataPoint]


def render(chart: Chart) -> Figure:
    """Draws the figure. Both this call and saving its result must be inside `house_style`."""
    page = Figure(dpi=DPI)
    FigureCanvasAgg(page)
    notes = list(chart.notes)
    if not chart.points:
        page.text(0.5, 0.5, "No point has a value at this selection.", ha="center", color=ALERT)
        frame(page, (_NARROWEST_PAGE, 1), chart.figure.title, notes)
        return page
    kind = find_kind(chart.figure.kind)
    width, height = kind.size(chart)
    cells = _cells(chart, kind, width)
    if len(cells) > _MOST_PANELS:
        notes.append(
            f"Only the first {_MOST_PANELS} of {len(cells):,} panels are drawn; select with `where`."
        )
        cells = cells[:_MOST_PANELS]
    rows, columns = max(cell.row for cell in cells) + 1, max(cell.column for cell in cells) + 1
    width = max(width, _NARROWEST_PAGE / columns)
    grid = page.add_gridspec(rows, columns)
    panels: dict[tuple[int, int], Panel] = {}
    titles = [wrap(cell.title, width - 0.8) for cell in cells]
    for cell, title in zip(cells, titles, strict=True):
        axes = page.add_subplot(grid[cell.row, cell.column])
        panel = Panel(axes, chart, cell.points, (width, height), notes, kind.shows_samples)
        kind.draw(panel)
        if title:
            panel.axes.set_title(title)
        left = panels.get((cell.row, cell.column - 1))
        if left and left.quantities == panel.quantities:
            panel.axes.set_ylabel("")
        if any(point.emulated for point in cell.points):
            _stamp_emulated(panel, kind)
        elif kind.shows_samples and any(point.short and chart.resolution(point) for point in cell.points):
            _stamp_too_quick(panel)
        panels[cell.row, cell.column] = panel
    height += max(_label_overhang(panel) for panel in panels.values())
    frame(
        page,
        (width * columns, height * rows),
        chart.figure.title,
        notes,
        None if kind.legend == "none" else chart,
    )
    return page


def _cells(chart: Chart, kind: Kind, width: float) -> list[_Cell]:
    if kind.one_panel:
        return [_Cell(0, 0, "", chart.points)]
    rows, columns = chart.channel("row"), chart.channel("col")
    groups: dict[tuple[int, int], list[DataPoint]] = {}
    for point in chart.points:
        groups.setdefault((rows.index(point), columns.index(point)), []).append(point)
    across = max(1, int(_WIDEST_ROW / width))
    whole_grid = (
        len(columns.levels) <= across + 1
        and len(rows.levels) <= 6
        and len(groups) > 0.7 * len(rows.levels) * len(columns.levels)
    )
    across = ceil(len(groups) / ceil(len(groups) / across))
    cells = []
    for number, (row, column) in enumerate(sorted(groups)):
        title = "\n".join(
            filter(None, [rows.describe(rows.levels[row]), columns.describe(columns.levels[column])])
        )
        place = (row, column) if whole_grid else divmod(number, across)
        cells.append(_Cell(*place, title, groups[row, column]))
    return cells


def _label_overhang(panel: Panel) -> float:
    """The extra height, in inches, that the panel's title and rotated tick labels need."""
    rotated = [text_width(t.get_text()) for t in panel.axes.get_xticklabels() if t.get_rotation()]
    return max(rotated, default=0) + 0.13 * len(panel.axes.get_title().splitlines())


def _stamp_too_quick(panel: Panel) -> None:
    which = "" if all(point.short for point in panel.points) else "partly "
    panel.axes.text(
        1,
        1,
        f"{which}too quick for the clock",
        transform=panel.axes.transAxes,
        color=ALERT,
        ha="right",
        va="top",
    )


def _stamp_emulated(panel: Panel, kind: Kind) -> None:
    width, height = panel.size
    panel.axes.text(
        0.5,
        0.5,
        "EMULATED",
        transform=panel.axes.transAxes,
        size=min(26, 7 * width, 30 * height),
        rotation=20 if height > 2 else 0,
        color=ALERT,
        alpha=0.14 if kind.one_panel else 0.3,
        weight="bold",
        ha="center",
        va="center",
        zorder=10,
        in_layout=False,
    )
