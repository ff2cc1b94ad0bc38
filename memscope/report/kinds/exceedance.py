"""The share of each point's samples that lie beyond a value, on a logarithmic axis: the tail."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memscope.report.kind import Kind

if TYPE_CHECKING:
    from memscope.analysis.points import DataPoint
    from memscope.analysis.samples import Floats
    from memscope.report.panel import Panel

_MOST_STEPS = 600
_LONG_TAIL = 20
"""A tail of more than this many times the median gets a logarithmic x axis."""


def above(samples: Floats, skipped: int) -> tuple[Floats, Floats]:
    """Rising values, each with the percentage that lies above it. A skipped release lies above all.

    Where values are left out, a step keeps the share of the last that is not, so the tail is never too low.
    """
    import numpy as np

    values, counts = np.unique(samples, return_counts=True)
    shares = 100 * (1 - np.cumsum(counts) / (len(samples) + skipped))
    if len(values) <= _MOST_STEPS:
        return values, shares
    from_the_top = np.geomspace(1, len(values), _MOST_STEPS).round().astype(int)
    kept = np.unique(len(values) - from_the_top)
    return values[kept], shares[kept]


def below(samples: Floats, skipped: int) -> tuple[Floats, Floats]:
    """As `above`, for the low tail: falling values, each with the percentage that lies below it."""
    values, shares = above(-samples, 0)
    return -values, shares * len(samples) / (len(samples) + skipped)


def _skipped(panel: Panel, point: DataPoint) -> int:
    return panel.chart.jobs[point].skipped if point in panel.chart.jobs else 0


def _is_logarithmic(panel: Panel) -> bool:
    def has_long_tail(point: DataPoint) -> bool:
        return bool(point.samples.max() > _LONG_TAIL * max(point.y.value, panel.chart.resolution(point)) > 0)

    return "x" in panel.chart.figure.log or any(map(has_long_tail, panel.peers))


def _mark_margin(panel: Panel) -> None:
    """From the longest time to the deadline, if the panel's points share one and none has a late job."""
    from memscope.report.deadline_marks import BACKING, LABEL_SIZE, as_time, is_on_the_right, late_shares
    from memscope.report.marking import known

    points = [point for point in panel.points if not point.missing]
    deadlines = known(map(panel.chart.deadline, points))
    if len(deadlines) != 1 or late_shares(panel, points) or deadlines[0] > panel.axes.get_xlim()[1]:
        return
    longest, across = max(point.samples.max() for point in points), panel.axes.get_xaxis_transform()
    offset, side = (-3, "right") if is_on_the_right(panel, deadlines[0]) else (3, "left")
    in_ns = known(panel.chart.jobs[point].deadline for point in points if point in panel.chart.jobs)[0]
    margin = in_ns * (1 - longest / deadlines[0])
    arrow = {"arrowstyle": "<->", "color": "0.3", "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
    panel.axes.annotate("", (longest, 0.04), (deadlines[0], 0.04), across, across, arrow)
    panel.axes.annotate(
        f"margin {as_time(margin)}",
        *((deadlines[0], 0.04), (offset, 4), across, "offset points"),
        ha=side,
        size=LABEL_SIZE,
        bbox=BACKING,
    )


def _mark_misses(panel: Panel) -> None:
    """A dot where a curve crosses its deadline, with the share if there is room for it."""
    from math import isnan, log10

    from memscope.report.criterion_words import percent
    from memscope.report.deadline_marks import BACKING, LABEL_SIZE, is_on_the_right, late_shares

    low, high = panel.axes.get_ylim()
    line = log10(high / low) * 0.14 / (panel.size[1] - 0.7)
    late = [
        (share, panel.chart.deadline(point), series.colour)
        for series in panel.series
        for point, share in late_shares(panel, series.points).items()
        if not isnan(panel.chart.deadline(point))
    ]
    labelled = float("inf")
    for share, deadline, colour in sorted(late, reverse=True):
        panel.axes.plot(deadline, 100 * share, "o", color=colour, ms=4, mec="white", mew=0.5, zorder=4)
        if log10(labelled / share) > line:
            labelled = share
            offset, side = (-4, "right") if is_on_the_right(panel, deadline) else (4, "left")
            panel.axes.annotate(
                f"{percent(share)} late",
                *((deadline, 100 * share), (offset, 3 if share < 0.5 else -9), "data", "offset points"),
                ha=side,
                color=colour,
                size=LABEL_SIZE,
                bbox=BACKING,
            )


def _steps(panel: Panel, point: DataPoint, floor: float, *, low_tail: bool) -> list[tuple[float, float]]:
    """From the edge of the panel at which all samples lie beyond, to the end of the tail."""
    import numpy as np

    (left, right), skipped = panel.axes.get_xlim(), _skipped(panel, point)
    values, shares = (below if low_tail else above)(point.samples, skipped)
    edge, whole = (right, 100 * (1 - skipped / (len(point.samples) + skipped))) if low_tail else (left, 100)
    across = np.repeat(np.maximum(values, left), 2)
    heights = np.repeat([whole, *np.maximum(shares, floor)], 2)[1:-1]
    steps = [(edge, whole), *zip(across.tolist(), heights.tolist(), strict=True)]
    if skipped and not low_tail:
        steps.append((right, heights[-1]))
        panel.notes.append("A curve with skipped releases runs off to the right.")
    return steps


def draw(panel: Panel) -> None:
    import numpy as np

    from memscope.report.marks import Stroke, stroke

    everything = np.concatenate([[], *(point.samples for point in panel.peers)])
    log = _is_logarithmic(panel) and bool((everything > 0).any())
    shown = everything[everything > 0] if log else everything
    ends = [shown.min(), shown.max()] if len(shown) else [0, 1]
    low_tail = panel.chart.low_tails.issuperset(panel.quantities)
    if log and len(shown) < len(everything) and not low_tail:
        panel.notes.append("A curve with values of 0 or less begins below 100%.")
    panel.samples_axis(*ends, log=log)
    most = max((len(point.samples) + _skipped(panel, point) for point in panel.peers), default=1)
    floor = min(100 / most, 10) / 2.5
    top = 100 * (100 / floor) ** 0.09
    curves = [
        Stroke(_steps(panel, point, floor, low_tail=low_tail), series.colour, series.dashes)
        for series in panel.series
        for point in series.points
        if not point.missing
    ]
    stroke(panel.axes, curves, 0.6 if panel.crowded else 1.2)
    label = f"share of the samples {'below' if low_tail else 'above'} (%)"
    panel.axes.set(yscale="log", ylim=(floor, top), ylabel=label)
    panel.number_ticks(panel.axes.yaxis, floor, top, log=True)
    panel.axes.yaxis.grid(True)
    if not low_tail:
        _mark_misses(panel)
    _mark_margin(panel)


KIND = Kind(
    draw,
    channels=("hue", "col", "row", "style"),
    spread="Each curve holds all samples of one point, and nothing is extrapolated.",
    legend="lines",
    size=lambda chart: (3.2, 2.7),
    log_axes=("x", "y"),
    shows_samples=True,
)
