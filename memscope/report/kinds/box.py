"""The distribution of each point's samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memscope.campaign.statistic import can_state, samples_needed
from memscope.report.kind import Kind, side_by_side

if TYPE_CHECKING:
    from memscope.report.panel import Panel


def draw(panel: Panel) -> None:
    from memscope.analysis.ragged import Ragged
    from memscope.report.marks import Area, Stroke, fill, rectangle, stroke

    slots, width = panel.slots()
    roomy, half = panel.inches(width) > 0.06, width * 0.4
    samples = Ragged.of([slot.point.samples for slot in slots])
    columns = [samples.statistic(name).tolist() for name in ("min", "p25", "median", "p75", "max")]
    boxes, medians, whiskers = [], [], []
    for (series, point, x), least, lower, median, upper, most in zip(slots, *columns, strict=True):
        if not can_state("p75", len(point.samples)):
            lower = upper = median
            panel.notes.append(f"Quartiles take {samples_needed('p75')} samples; with fewer there is no box.")
        # The outline is coloured too, because a box of nearly equal samples has no visible area.
        colour = series.colour
        boxes.append(Area(rectangle(x, 2 * half, lower, upper), (*colour, 0.45), colour, series.hatch))
        medians.append(Stroke([(x - half, median), (x + half, median)], colour))
        for start, end in ((lower, least), (upper, most)):
            cap = [(x - half / 2, end), (x + half / 2, end)] if roomy else []
            whiskers.append(Stroke([(x, start), (x, end), *cap], colour))
    fill(panel.axes, boxes, 0.9 if roomy else 0.4)
    stroke(panel.axes, whiskers, 0.9 if roomy else 0.4)
    stroke(panel.axes, medians, 1.4)
    panel.value_axis()


KIND = Kind(
    draw,
    channels=("x", "hue", "col", "row", "style"),
    spread="Boxes show the quartiles of the samples; whiskers reach the least and the greatest.",
    legend="patches",
    size=side_by_side,
    shows_samples=True,
)
