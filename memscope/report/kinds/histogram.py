"""How each point's samples are distributed. The quantity runs along the horizontal axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memscope.report.kind import Kind

if TYPE_CHECKING:
    from memscope.analysis.samples import Floats
    from memscope.report.panel import Panel


def _in_whole_steps(edges: Floats, step: float, *, log: bool) -> Floats:
    """Makes each bin a whole number of the clock's steps wide. Any other would show the clock as a comb."""
    import numpy as np

    start = max(edges[0] - step / 2, edges[0] / 2) if log else edges[0] - step / 2
    width = step if log else step * np.ceil((edges[1] - edges[0]) / step)
    return np.asarray(start + width * np.unique([0, *np.ceil((edges - start) / width)]))


def draw(panel: Panel) -> None:
    import numpy as np

    from memscope.report.marks import Area, Stroke, fill, stroke

    log = panel.chart.figure.log
    samples = [point.samples for point in panel.peers] or [np.ones(1)]
    everything, counts = np.concatenate(samples), np.array([len(values) for values in samples])
    log_bins = "x" in log and everything.max() > 0
    low, high = everything[everything > 0].min() if log_bins else everything.min(), everything.max()
    if low == high:
        low, high = (low * 0.99, high * 1.01) if low > 0 else (low - 1, high + 1)
    bins = int(np.clip(2 * np.sqrt(counts.max()), 40, 100))
    edges = (np.geomspace if log_bins else np.linspace)(low, high, bins + 1)
    if step := max(map(panel.chart.resolution, panel.peers), default=0):
        edges = _in_whole_steps(edges, step, log=log_bins)
        bins = len(edges) - 1
    owners, shown = np.repeat(np.arange(len(samples)), counts), everything >= low
    places = owners * bins + np.searchsorted(edges[1:-1], everything, side="right")
    shares = np.bincount(places[shown], minlength=len(samples) * bins).reshape(-1, bins) / counts[:, None]
    rows = {point: row for row, point in enumerate(panel.peers)}
    areas, outlines = [], []
    for series in panel.series:
        for point in series.points:
            if point.missing or not len(held := np.flatnonzero(shares[rows[point]])):
                continue
            heights = np.repeat(shares[rows[point], held[0] : held[-1] + 1] * 100, 2).tolist()
            across = np.repeat(edges[held[0] : held[-1] + 2], 2).tolist()
            steps = list(zip(across, [0, *heights, 0], strict=True))
            areas.append(Area(steps, (*series.colour, 0.18)))
            outlines.append(Stroke(steps, series.colour, series.dashes))
    fill(panel.axes, areas, 0)
    stroke(panel.axes, outlines, 1 if len(outlines) <= 12 else 0.6)
    if not shown.all():
        panel.notes.append("Samples of 0 or less cannot be shown on the logarithmic axis.")
    panel.samples_axis(edges[0], edges[-1], log=log_bins)
    panel.number_axis(
        "y", "share of the samples (%)", np.unique(shares[shares > 0] * 100).tolist(), log="y" in log
    )


KIND = Kind(
    draw,
    channels=("hue", "col", "row", "style"),
    spread="Each outline holds the samples of one point.",
    legend="lines",
    log_axes=("x", "y"),
    shows_samples=True,
)
