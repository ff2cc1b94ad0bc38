"""The figures of `pages`: the objects, a map of their pages, and the gain against the fast memory spent."""

from collections.abc import Callable
from itertools import accumulate
from math import isnan
from pathlib import Path
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from memscope.decisions.pages.choice import offers
from memscope.decisions.pages.outcome import Outcome
from memscope.decisions.pages.profile import Object
from memscope.report.figures import save
from memscope.report.labels import readable_unit
from memscope.report.style import ALERT, DPI, INK, house_style

_WIDTH, _ROW, _MARGINS, _CURVE = 6.8, 0.42, 0.6, 2.6
_MOST_ROWS, _LABEL_WIDTH = 12, 40
_MIB = 1 << 20


def _shown(outcome: Outcome) -> tuple[Object, ...]:
    return outcome.profile.objects[:_MOST_ROWS]


def _name_rows(axes: Axes, outcome: Outcome) -> None:
    shown = _shown(outcome)
    axes.set_yticks(
        range(len(shown)), [fill(each.name, _LABEL_WIDTH, max_lines=3, placeholder=" …") for each in shown]
    )
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)


def _objects(axes: Axes, outcome: Outcome) -> None:
    scale = 100 / outcome.profile.time
    for row, each in enumerate(_shown(outcome)):
        axes.barh(row, scale * each.importance, 0.6, color="C0" if each.is_shown else "0.75")
        if each.interval:
            axes.hlines(row, scale * each.interval[0], scale * each.interval[1], color=INK, linewidth=0.8)
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set_xlabel(f"time saved with it alone in {outcome.profile.fast} (%)")
    _name_rows(axes, outcome)


def _map(axes: Axes, outcome: Outcome) -> None:
    """A stack begins at its deepest use."""
    shown, time = _shown(outcome), outcome.profile.time
    origins = [each.touched[0][0] if each.kind == "stack" else 0 for each in shown]
    unit = readable_unit("B", [max(each.span - at for each, at in zip(shown, origins, strict=True))])
    heats = [
        (row, span, 100 * max(gain, 0) / time / (each.cost(*span) / _MIB) if each.is_shown else 0)
        for row, each in enumerate(shown)
        for span, gain in each.shares()
        if each.cost(*span)
    ]
    hottest = max(heat for *_, heat in heats) or 1
    colours = ScalarMappable(Normalize(0, hottest), "YlOrRd")

    def bars(row: int, start: int, end: int) -> list[tuple[float, float]]:
        spans = shown[row].within(start, end)
        return [((low - origins[row]) / unit.size, (high - low) / unit.size) for low, high in spans]

    for row, span, heat in heats:
        colour = colours.cmap(heat / hottest)
        axes.broken_barh(bars(row, *span), (row - 0.3, 0.5), facecolor=colour, edgecolor="0.5", linewidth=0.4)
    for (row, start, end), _, _ in outcome.choice:
        if row < len(shown):
            axes.broken_barh(bars(row, start, end), (row + 0.24, 0.12), facecolor="C0", linewidth=0)
    axes.set_xlim(left=0)
    axes.set_xlabel(f"offset in the object ({unit.name}); underlined is in {outcome.profile.fast}")
    axes.figure.colorbar(colours, ax=axes, label="% saved per MiB", aspect=12)
    _name_rows(axes, outcome)


def _curve(axes: Axes, outcome: Outcome) -> None:
    profile, unit = outcome.profile, readable_unit("B", [outcome.total])
    ranked = offers(profile)
    spent = [0, *accumulate(each.cost / unit.size for each in ranked), outcome.total / unit.size]
    saved = [0, *accumulate(100 * each.gain / profile.time for each in ranked)]
    axes.plot(spent, [*saved, saved[-1]], label="the sum of the parts' own gains")
    if confirmation := outcome.confirmation:
        points = ((outcome.spent, confirmation.placed), (outcome.total, confirmation.everything))
        for number, (size, gain) in enumerate(each for each in points if not isnan(each[1].value)):
            axes.plot(
                size / unit.size, 100 * gain.value, "o", color=INK, label=None if number else "on fresh runs"
            )
            axes.vlines(size / unit.size, 100 * gain.low, 100 * gain.high, color=INK, linewidth=0.8)
    axes.axvline(profile.room / unit.size, color=ALERT, linestyle=":", linewidth=0.8, label="the room given")
    axes.set(xlabel=f"memory in {profile.fast} ({unit.name})", ylabel="time saved (%)")
    axes.set_xlim(left=0)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


def draw_figures(outcome: Outcome) -> dict[str, Path]:
    rows = _MARGINS + _ROW * len(_shown(outcome))
    figures: dict[str, tuple[Callable[[Axes, Outcome], None], float]] = {
        "objects": (_objects, rows),
        "map": (_map, max(rows, 1.6)),
        "gain": (_curve, _CURVE),
    }
    paths = {name: outcome.folder / f"{name}.png" for name in figures}
    with house_style():
        for name, (draw, height) in figures.items():
            page = Figure((_WIDTH, height), dpi=DPI, layout="constrained")
            FigureCanvasAgg(page)
            draw(page.add_subplot(), outcome)
            if outcome.profile.emulated:
                page.suptitle("EMULATED: says nothing of speed", color=ALERT)
            save(page, paths[name], None, listed=True)
    return paths
