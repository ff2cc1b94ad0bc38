"""The distribution of each point's samples, as a shape that is wide where they are many."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memscope.campaign.statistic import WITH_A_DEADLINE, can_state
from memscope.report.kind import Kind, side_by_side

if TYPE_CHECKING:
    from memscope.analysis.samples import Floats
    from memscope.report.panel import Panel

_FEWEST_FOR_A_SHAPE = 30
_LEVELS = 256


def density(samples: Floats, resolution: float, *, log: bool) -> tuple[Floats, Floats]:
    """Levels from the least sample to the greatest, and the smoothed share near each, up to 1.

    It is smoothed by Silverman's rule, and at least over one step of the clock.
    """
    import numpy as np
    from scipy.ndimage import gaussian_filter1d

    values = np.log(samples) if log else samples
    counts, edges = np.histogram(values, _LEVELS)
    lower, upper = np.percentile(values, [25, 75])
    deviation = 0.9 * min(values.std(), (upper - lower) / 1.34) * len(values) ** -0.2
    deviation = max(deviation, resolution / 2 / (float(np.median(samples)) if log else 1))
    in_levels = np.clip(deviation / (edges[1] - edges[0]), 1, _LEVELS)
    smooth = gaussian_filter1d(counts.astype(float), in_levels, mode="constant")
    levels = np.linspace(values.min(), values.max(), _LEVELS)
    return np.exp(levels) if log else levels, smooth / smooth.max()


def draw(panel: Panel) -> None:
    import numpy as np

    from memscope.report.marks import Area, Stroke, fill, stroke

    slots, width = panel.slots()
    roomy, half, log = panel.inches(width) > 0.06, width * 0.45, "y" in panel.chart.figure.log
    shapes, lines, medians = [], [], []

    def tick(x: float, y: float, reach: float) -> list[tuple[float, float]]:
        return [(x - reach * half, y), (x + reach * half, y)]

    for series, point, x in slots:
        samples, colour = point.samples[point.samples > 0] if log else point.samples, series.colour
        if not len(samples):
            continue
        if len(samples) >= _FEWEST_FOR_A_SHAPE:
            levels, shares = density(samples, panel.chart.resolution(point), log=log)
            across = np.concatenate([x - half * shares, (x + half * shares)[::-1]])
            outline = list(zip(across.tolist(), [*levels, *levels[::-1]], strict=True))
            shapes.append(Area(outline, (*colour, 0.45), colour, series.hatch))
        else:
            lines += [Stroke(tick(x, sample, 0.45), colour) for sample in samples.tolist()]
            panel.notes.append(
                f"Fewer than {_FEWEST_FOR_A_SHAPE} samples have no shape, and get a tick each."
            )
        lines += [
            Stroke([(x, samples.min()), (x, samples.max())], colour),
            Stroke(tick(x, samples.max(), 0.45), colour),
        ]
        medians.append(Stroke(tick(x, point.value("median"), 0.7), "0.15"))
        if can_state(WITH_A_DEADLINE, len(point.samples)):
            lines.append(Stroke(tick(x, point.value(WITH_A_DEADLINE), 0.7), "0.15", (0, (1, 1))))
            panel.notes.append(f"A dotted line marks the {WITH_A_DEADLINE}.")
    fill(panel.axes, shapes, 0.6 if roomy else 0.3)
    stroke(panel.axes, lines, 0.9 if roomy else 0.4)
    stroke(panel.axes, medians, 1.2)
    panel.value_axis()


KIND = Kind(
    draw,
    channels=("x", "hue", "col", "row", "style"),
    spread="Each shape reaches from the least sample to the greatest; a black line marks the median.",
    legend="patches",
    size=side_by_side,
    shows_samples=True,
)
