"""Draws deadlines, and the share of the jobs that were late, onto a panel."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, Protocol

from matplotlib.axes import Axes

from memscope.analysis.points import DataPoint
from memscope.report.chart import Chart
from memscope.report.criterion_words import percent
from memscope.report.labels import readable_unit
from memscope.report.marking import known
from memscope.report.style import ALERT, FONT_SIZE, Colour, widest

LABEL_SIZE = FONT_SIZE - 1.5
BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.6}
_DASHES = (0, (5, 2))
_FARTHEST = 5
"""A linear axis is stretched to at most this many times its greatest value, to reach a deadline."""
_LINE = 0.11
"""The height of a line of labels, in inches."""
_LONGEST_LABEL = 0.6


class Panel(Protocol):
    """What is needed here of `panel.Panel`, which calls these functions."""

    @property
    def axes(self) -> Axes: ...
    @property
    def chart(self) -> Chart: ...
    @property
    def size(self) -> tuple[float, float]: ...
    @property
    def width(self) -> float: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def peers(self) -> Sequence[DataPoint]: ...
    @property
    def places(self) -> Mapping[DataPoint, float]: ...
    @property
    def colours(self) -> Mapping[DataPoint, Colour]: ...


def as_time(ns: float) -> str:
    return readable_unit("ns", [ns]).amount(ns)


def deadlines_in_reach(panel: Panel, greatest: float, *, log: bool) -> list[float]:
    """Those that the quantity's axis is to cover. A far one would flatten all else, so it is only noted."""
    deadlines = known(panel.chart.deadline(point) for point in panel.peers)
    near = [each for each in deadlines if log or each <= _FARTHEST * greatest]
    if len(near) < len(deadlines):
        nearest = next(p for p in panel.peers if panel.chart.deadline(p) == deadlines[len(near)])
        panel.notes.append(
            f"A deadline lies beyond the axis, at {as_time(panel.chart.jobs[nearest].deadline)}."
        )
    return near


def mark_deadlines(panel: Panel, axis: Literal["x", "y"]) -> None:
    """One line if the panel's points share a deadline, and otherwise a mark for each point."""
    axes, due = panel.axes, {point: panel.chart.deadline(point) for point in panel.colours}
    deadlines, limit = known(due.values()), (axes.get_xlim() if axis == "x" else axes.get_ylim())[1]
    if not deadlines or deadlines[0] > limit:
        return
    if len(deadlines) == 1:
        _name_the_line(panel, axis, deadlines[0])
        (axes.axvline if axis == "x" else axes.axhline)(deadlines[0], color=ALERT, lw=0.9, ls=_DASHES)
    elif axis == "x":
        for point, colour in panel.colours.items():
            axes.axvline(due[point], color=colour, lw=0.8, ls=_DASHES)
        panel.notes.append("Dashed lines mark the deadlines.")
    elif panel.places:
        axes.plot([*panel.places.values()], [*map(due.__getitem__, panel.places)], "_", color=ALERT, ms=9)
        panel.notes.append("A red dash marks each point's deadline.")


def _name_the_line(panel: Panel, axis: Literal["x", "y"], deadline: float) -> None:
    """At its top, on the side that has more room, or beyond its right end."""
    axes = panel.axes
    look: dict[str, Any] = {"color": ALERT, "size": LABEL_SIZE, "textcoords": "offset points"}
    if axis == "y":
        across = axes.get_yaxis_transform()
        axes.annotate("deadline", (1, deadline), (2, 0), across, va="center", rotation=90, **look)
        return
    offset, side = (-2, "right") if is_on_the_right(panel, deadline) else (2, "left")
    axes.annotate(
        "deadline", (deadline, 1), (offset, 0), axes.get_xaxis_transform(), ha=side, va="top", **look
    )


def is_on_the_right(panel: Panel, x: float) -> bool:
    """Whether a label beside this place would run off the panel."""
    left, at, right = panel.axes.xaxis.get_transform().transform(
        [panel.axes.get_xlim()[0], x, panel.axes.get_xlim()[1]]
    )
    return bool((right - at) / (right - left) * panel.width < _LONGEST_LABEL)


def late_shares(panel: Panel, points: Sequence[DataPoint]) -> dict[DataPoint, float]:
    """Of those of the points that have a late job."""
    jobs = ((point, panel.chart.jobs.get(point)) for point in points)
    return {point: each.late / each.released for point, each in jobs if each and each.late}


def label_late_jobs(panel: Panel) -> None:
    """Above each point that has some, in a band that is added to the top of the y axis."""
    if not panel.places or not late_shares(panel, panel.chart.points):
        return
    axes, shares = panel.axes, late_shares(panel, list(panel.places))
    _add_band(panel, 2.4 * _LINE)
    labels = {panel.places[point]: percent(shares[point]) for point in sorted(shares, key=shares.__getitem__)}
    top = axes.get_xaxis_transform()
    if labels and _pitch(panel, list(labels)) < widest(["late", *labels.values()]) * LABEL_SIZE / FONT_SIZE:
        axes.plot(list(labels), [0.96] * len(labels), "v", color=ALERT, ms=3.5, transform=top)
        panel.notes.append("A red triangle marks each point with late jobs.")
        return
    for x, label in labels.items():
        axes.text(x, 1, f"{label}\nlate", transform=top, ha="center", va="top", color=ALERT, size=LABEL_SIZE)
    if len(set(panel.places.values())) < len(panel.places):
        panel.notes.append("Each share of late jobs is that of the worst point below it.")


def _add_band(panel: Panel, inches: float) -> None:
    scale = panel.axes.yaxis.get_transform()
    low, high = scale.transform(panel.axes.get_ylim())
    share = inches / (panel.size[1] - 0.55 - inches)
    panel.axes.set_ylim(*scale.inverted().transform([low, high + share * (high - low)]))


def _pitch(panel: Panel, places: Sequence[float]) -> float:
    """The least distance between two of these places, in inches."""
    scale = panel.axes.xaxis.get_transform()
    ends = scale.transform([min(panel.places.values()), max(panel.places.values()), *panel.axes.get_xlim()])
    ordered = sorted(scale.transform(places))
    closest = min((late - early for early, late in pairwise(ordered)), default=float("inf"))
    return float(closest / (max(ends) - min(ends) or 1) * panel.width)
