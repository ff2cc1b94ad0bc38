"""The report of `explain`: the answer, its two curves, and its tables."""

import base64
from collections.abc import Sequence
from math import isnan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from memscope.decisions.answer_page import write_answer
from memscope.decisions.explain.answer import Answer, Curve
from memscope.decisions.listing import Listing
from memscope.report.figures import save
from memscope.report.labels import Unit, readable_unit
from memscope.report.style import ALERT, DPI, house_style
from memscope.workflow.chain import CampaignChain

_SIZE = (6.8, 2.6)


def _draw(axes: Axes, curve: Curve, unit: Unit, label: str, limit: float) -> None:
    steps = sorted(curve.steps, key=lambda step: step.taken)
    places = [step.taken / unit.size for step in steps]
    (line,) = axes.plot([0, *places], [1, *(step.slowdown.value for step in steps)])
    for place, (_, _, slowdown, _) in zip(places, steps, strict=True):
        face = "white" if isnan(slowdown.low) else line.get_color()
        axes.plot(place, slowdown.value, "o", markersize=4, color=line.get_color(), markerfacecolor=face)
        axes.vlines(place, slowdown.low, slowdown.high, color=line.get_color(), linewidth=0.8)
    axes.axhline(limit, color=ALERT, linestyle=":", linewidth=0.8, label=f"the limit, {limit:.2f}×")
    axes.set_xlim(left=0)
    axes.set_xlabel(f"{label} ({unit.name})")


def draw_curves(answer: Answer, png: Path) -> bool:
    """False if there are none."""
    panels = []
    if answer.cache.steps:
        panels.append((answer.cache, readable_unit("B", [answer.cache_size]), "cache held by neighbours"))
    if steps := answer.memory.steps:
        unit = readable_unit("MB/s", [steps[-1].taken])
        panels.append((answer.memory, unit, f"neighbours' {steps[-1].neighbour.words}"))
    if not panels:
        return False
    with house_style():
        page = Figure(_SIZE, dpi=DPI, layout="constrained")
        FigureCanvasAgg(page)
        row = page.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, panel in zip(row, panels, strict=True):
            _draw(axes, *panel, answer.limit)
        # One wide interval is not to flatten the curves.
        highest = max(step.slowdown.value for curve, _, _ in panels for step in curve.steps)
        row[0].set_ylim(max(row[0].get_ylim()[0], 0.5), min(row[0].get_ylim()[1], 1.5 * highest))
        row[0].set_ylabel("slowdown")
        row[0].legend(loc="upper left")
        save(page, png, None, listed=True)
    return True


def write_report(
    chain: CampaignChain,
    answer: Answer,
    title: str,
    sentences: Sequence[str],
    commands: Sequence[str],
    listings: Sequence[Listing],
    campaign: str,
) -> Path:
    png = chain.folder / "curves.png"
    picture = draw_curves(answer, png) and base64.b64encode(png.read_bytes()).decode()
    shown = {"commands": commands, "picture": picture, "listings": listings, "campaign": campaign}
    return write_answer(chain, "explain", f"What slows {title}", sentences, **shown)
