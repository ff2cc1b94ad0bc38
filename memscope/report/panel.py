"""One pair of axes with its points: what a kind of figure draws on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import ceil, floor, isnan, log2, log10
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from memscope.analysis.points import DataPoint
from memscope.report.channels import Channel
from memscope.report.chart import Chart
from memscope.report.deadline_marks import deadlines_in_reach, label_late_jobs, mark_deadlines
from memscope.report.labels import short_size
from memscope.report.style import (
    ALERT,
    DASHES,
    FONT_SIZE,
    HATCHES,
    MARKERS,
    Colour,
    palette,
    text_width,
    widest,
    wrap,
)

_LINE_HEIGHT = FONT_SIZE * 1.3 / 72
_MARGIN = 0.75
"""The room that a panel's labels take, roughly, in inches."""
_FEW_TICKS = 9
_FEW_SERIES, _FEW_POINTS = 12, 40


@dataclass(frozen=True)
class Series:
    """The points of a panel that share a colour and a style."""

    points: Sequence[DataPoint]
    colour: Colour
    marker: str
    dashes: Any
    hatch: str


class Slot(NamedTuple):
    series: Series
    point: DataPoint
    x: float


def series_look(chart: Chart, colours: Sequence[Colour], hue: int, style: int) -> Series:
    # Without a style channel, each colour gets its own marker, so that lines differ in black and white too.
    plain = not chart.channel("style").names and len(colours) <= len(MARKERS)
    marker = MARKERS[(hue if plain else style) % len(MARKERS)]
    return Series((), colours[hue], marker, DASHES[style % len(DASHES)], HATCHES[style % len(HATCHES)])


@dataclass(frozen=True)
class Panel:
    axes: Axes
    chart: Chart
    points: Sequence[DataPoint]
    size: tuple[float, float]
    """The width and height in inches, labels included."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the caption."""
    shows_samples: bool = False
    """The y axis must cover every sample, not only the statistic and its spread."""
    places: dict[DataPoint, float] = field(default_factory=dict)
    """The x of each point, once `slots` or `sweep_axis` has placed them."""

    @cached_property
    def series(self) -> list[Series]:
        hue, style = self.chart.channel("hue"), self.chart.channel("style")
        groups: dict[tuple[int, int], list[DataPoint]] = {}
        for point in self.points:
            groups.setdefault((hue.index(point), style.index(point)), []).append(point)
        colours = palette(hue)
        looks = {key: series_look(self.chart, colours, *key) for key in sorted(groups)}
        return [Series(groups[key], s.colour, s.marker, s.dashes, s.hatch) for key, s in looks.items()]

    @cached_property
    def colours(self) -> dict[DataPoint, Colour]:
        return {point: series.colour for series in self.series for point in series.points}

    @cached_property
    def quantities(self) -> list[str]:
        return list(dict.fromkeys(str(point.keys["quantity"]) for point in self.points))

    @cached_property
    def peers(self) -> list[DataPoint]:
        """The valid points of all panels that show the same quantity, and so share a scale."""
        return [p for p in self.chart.points if p.keys["quantity"] in self.quantities and not p.missing]

    @property
    def width(self) -> float:
        """Of the axes alone, roughly, in inches."""
        return self.size[0] - _MARGIN

    @property
    def crowded(self) -> bool:
        return len(self.series) > _FEW_SERIES

    def join(self, series: Series, xs: Sequence[float], ys: Sequence[float]) -> None:
        """Draws a line with markers, in the series' colour and style."""
        self.axes.plot(
            xs,
            ys,
            color=series.colour,
            linestyle=series.dashes,
            linewidth=0.7 if self.crowded else 1.2,
            marker=series.marker,
            markersize=1.4 if self.crowded or len(xs) > _FEW_POINTS else 3.2,
            markeredgewidth=0,
        )

    def boundary(self, x: float, name: str) -> None:
        """Draws a faint vertical line with its name at the top."""
        self.axes.axvline(x, color="0.55", lw=0.6, ls=(0, (2, 2)), zorder=1)
        top = self.axes.get_xaxis_transform()
        self.axes.annotate(
            name, (x, 1), (2, 0), top, "offset points", va="top", color="0.35", size=FONT_SIZE - 1
        )

    def text_width(self, text: str, size: float = FONT_SIZE) -> float:
        return text_width(text, size)

    def value_label(self, inches: float) -> str:
        return wrap(", ".join(self.quantities), inches)

    def wrap(self, text: str) -> str:
        """The text, broken to fit under the x axis."""
        return wrap(text, self.width)

    def value_axis(self) -> None:
        """Labels and scales y for the quantity, alike in all panels that show it, and marks deadlines."""
        values = [v for p in self.peers for v in (p.y.value, p.y.low, p.y.high) if not isnan(v)]
        if self.shows_samples:
            samples = np.concatenate([[], *(point.samples for point in self.peers)])
            ends = (part for part in (samples, samples[samples > 0]) if len(part))
            values = [float(end) for part in ends for end in (part.min(), part.max())]
        if self.chart.figure.relative_to:
            self.axes.axhline(1, color="0.4", lw=0.6, zorder=1.5)
            values.append(1)
        log = "y" in self.chart.figure.log
        values += deadlines_in_reach(self, max(values, default=0), log=log)
        self.number_axis("y", self.value_label(self.size[1] - 0.55), values, log=log)
        label_late_jobs(self)
        mark_deadlines(self, "y")

    def samples_axis(self, least: float, greatest: float, *, log: bool) -> None:
        """Labels and scales x for the quantity, and marks deadlines."""
        values = [least, greatest, *deadlines_in_reach(self, greatest, log=log)]
        self.number_axis("x", self.wrap(", ".join(self.quantities)), values, log=log, zero=False)
        mark_deadlines(self, "x")

    def number_axis(
        self, axis: Literal["x", "y"], label: str, values: Sequence[float], *, log: bool, zero: bool = True
    ) -> None:
        """An axis that holds all of `values`; a linear one starts at 0 unless told otherwise."""
        ticks = self.axes.xaxis if axis == "x" else self.axes.yaxis
        positive = [value for value in values if value > 0]
        log = log and bool(positive)
        if log:
            room = max(max(positive) / min(positive), 2) ** 0.1
            low, high = min(positive) / room, max(positive) * room
            if len(positive) < len(values):
                self.notes.append("Values of 0 or less cannot be shown on the logarithmic axis.")
        else:
            covered = [*values, 0] if zero else values
            low, high = min(covered, default=0), max(covered, default=1)
            pad = (high - low or abs(high) or 1) * (0.1 if axis == "y" else 0.04)
            if low != 0:
                low -= pad
            high += pad
        self.axes.set(**{f"{axis}scale": "log" if log else "linear", f"{axis}lim": (low, high)})
        self.number_ticks(ticks, low, high, log=log)
        ticks.set_label_text(label)
        ticks.grid(True)

    def number_ticks(self, ticks: Axis, low: float, high: float, *, log: bool) -> None:
        """Sets as many ticks as fit, at round numbers."""
        fitting = 7
        if isinstance(ticks, XAxis):
            pitch = text_width(_tick(round(high) if abs(high) > 100 else 10.125)) + 0.15
            fitting = max(2, min(fitting, int(self.width / pitch)))
        decades = log10(high / low) if log else 0
        if decades > 0.8:
            subs = next(
                s for s in ((1, 2, 5), (1, 3), (1,)) if len(s) * decades <= fitting + 1 or len(s) == 1
            )
            ticks.set_major_locator(LogLocator(subs=subs, numticks=fitting + 3))
        else:
            ticks.set_major_locator(MaxNLocator(max(2, fitting - 2) if log else fitting, steps=[1, 2, 5, 10]))
        ticks.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
        ticks.set_minor_locator(NullLocator())

    def category_axis(self, axis: Literal["x", "y"], channel: Channel, room: float = 0) -> None:
        """One tick for each level, at 0, 1, 2, …; labels are rotated or thinned until they fit."""
        ticks = self.axes.xaxis if axis == "x" else self.axes.yaxis
        count = len(channel.levels)
        length = (self.size[0] if axis == "x" else self.size[1]) - _MARGIN
        pitch = (room or length) / count
        labels = [channel.label(level, "\n" if axis == "x" else " / ") for level in channel.levels]
        needed = widest(labels) + (0.1 if channel.numeric else 0.05) if axis == "x" else _LINE_HEIGHT
        rotated = axis == "x" and needed > pitch and not channel.numeric
        if rotated:
            labels, needed = [channel.label(level) for level in channel.levels], _LINE_HEIGHT
        step = ceil(needed / pitch)
        step = 2 ** ceil(log2(step)) if channel.numeric else step
        ticks.set_ticks(range(0, count, step), labels[::step], rotation=90 if rotated else 0)
        ticks.set_label_text(wrap(channel.title, length))
        self.axes.set(**{f"{axis}lim": (-0.5, count - 0.5)})
        if step > 1 and not channel.numeric:
            self.notes.append(f"One in {step} of the {axis} axis's values is labelled.")

    def slots(self) -> tuple[list[Slot], float]:
        """Sets the series side by side at each x, and marks the missing points.

        Returns a slot for each point that has a value, and the width of a slot.
        """
        across = self.chart.channel("x").within(self.points)
        self.category_axis("x", across)
        self.axes.tick_params(axis="x", length=0)
        groups: dict[int, list[tuple[Series, DataPoint]]] = {}
        for series in self.series:
            for point in series.points:
                groups.setdefault(across.index(point), []).append((series, point))
        width = min(0.82 / max(map(len, groups.values())), 0.12 * len(across.levels) + 0.1)
        slots = [
            Slot(series, point, group + (rank - (len(members) - 1) / 2) * width)
            for group, members in groups.items()
            for rank, (series, point) in enumerate(members)
        ]
        self.places.update((slot.point, slot.x) for slot in slots)
        self.mark_missing([slot.x for slot in slots if slot.point.missing])
        return [slot for slot in slots if not slot.point.missing], width

    def inches(self, width: float) -> float:
        """Converts a width from the x axis's units to inches."""
        low, high = self.axes.get_xlim()
        return width / (high - low) * self.width

    def sweep_axis(self) -> Callable[[DataPoint], float]:
        """Sets up x for a dimension, to scale if it is numeric. Returns a function for a point's x."""
        place = self._sweep_places()
        self.places.update((point, place(point)) for point in self.points)
        return place

    def _sweep_places(self) -> Callable[[DataPoint], float]:
        across = self.chart.channel("x").within(self.points)
        if not across.numeric or len(across.levels) == 1:
            self.category_axis("x", across)
            return across.index
        name = across.names[0]
        values = [float(level[0] or 0) for level in across.levels]
        self.axes.set_xlabel(across.title)
        self.axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: across.labels.value(name, value)))
        pitch = widest([across.labels.value(name, value) for value in values]) + 0.08
        fitting = max(2, int(self.width / pitch))
        if (across.is_size and values[0] > 0) or "x" in self.chart.figure.log:
            self._log_sweep(values, across, fitting)
        elif len(values) <= _FEW_TICKS and _closest(values) * (fitting - 1) >= values[-1] - values[0]:
            self.axes.set_xticks(values)
        else:
            whole = all(value.is_integer() for value in values)
            self.axes.xaxis.set_major_locator(
                MaxNLocator(min(fitting - 1, 8), integer=whole, steps=[1, 2, 5, 10])
            )
        if name == "observed_size":
            self._mark_caches(values[0], values[-1])
        return lambda point: float(point.keys[name])

    def _log_sweep(self, values: Sequence[float], across: Channel, fitting: int) -> None:
        sizes = [abs(value) for value in values if value]
        binary = across.is_size or all(log2(size).is_integer() for size in sizes)
        base, logarithm = (2, log2) if binary else (10, log10)
        powers = range(ceil(logarithm(min(sizes))), floor(logarithm(max(sizes))) + 1)
        if across.is_size:
            fitting = int(self.width / (text_width(short_size(256 << 20)) + 0.06))
        signs = [sign for sign in (-1, 1) if any(value * sign > 0 for value in values)]
        if values[0] <= 0:
            fitting -= 1  # for the tick at 0
        step = max(1, ceil(len(powers) * len(signs) / max(1, fitting)))
        ticks = [s * float(base) ** power for s in signs for power in powers if power % step == 0]
        if values[0] > 0:
            self.axes.set_xscale("log", base=base)
        else:
            self.axes.set_xscale("symlog", base=base, linthresh=min(sizes), linscale=step * 0.5)
            ticks.append(0)
        ticks = sorted(ticks) if len(ticks) > 1 else [values[0], values[-1]]
        self.axes.set_xticks(ticks, [across.labels.value(across.names[0], tick) for tick in ticks])
        self.axes.xaxis.set_minor_locator(NullLocator())

    @cached_property
    def caches(self) -> tuple[tuple[str, int], ...] | None:
        """The observed CPU's caches and their sizes; None if the panel shows CPUs that differ in them."""
        found = set(
            map(_caches, {(point.source, point.observed_cpu): point for point in self.points}.values())
        )
        return found.pop() if len(found) == 1 else None

    def _mark_caches(self, smallest: float, largest: float) -> None:
        top = self.axes.get_xaxis_transform()
        for name, size in self.caches or ():
            if smallest <= size <= largest:
                self.boundary(size, name)
        if self.caches is None:
            machines = {_caches(series.points[0]): series.colour for series in reversed(self.series)}
            for step, (caches, colour) in enumerate(machines.items()):
                sizes = [size for _, size in caches if smallest <= size <= largest]
                heights = [0.99 - 0.025 * step] * len(sizes)
                self.axes.plot(sizes, heights, "v", ms=3.5, color=colour, transform=top, clip_on=False)
            self.notes.append("Triangles at the top mark the sizes of each observed CPU's caches.")

    def mark_missing(self, places: Sequence[float]) -> None:
        """Draws a cross on the x axis for each point that has no value."""
        if places:
            self.notes.append("A × marks each missing point.")
            foot = self.axes.get_xaxis_transform()
            self.axes.plot(places, [0.035] * len(places), "x", color=ALERT, ms=4, mew=1, transform=foot)


def _caches(point: DataPoint) -> tuple[tuple[str, int], ...]:
    return tuple(point.source.caches_of(point.observed_cpu).items())


def _tick(value: float) -> str:
    text = f"{abs(value):,.12g}" if abs(value) < 1e9 else f"{abs(value):.6g}"
    return f"−{text}" if value < 0 else text


def _closest(values: Sequence[float]) -> float:
    return min(after - before for before, after in pairwise(values))
