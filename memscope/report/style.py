"""The look that all figures share. Its colours stay apart for colour-blind readers."""

import heapq
import threading
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from memscope.report.channels import Channel
from memscope.report.seaborn_look import seaborn_look

Colour = tuple[float, float, float]

DPI = 200
FONT_SIZE = 8
INK = "0.15"
ALERT = "#b2182b"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++", "oo")

_SETTINGS = {
    "font.family": "DejaVu Sans",
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.labelsize": FONT_SIZE,
    "xtick.labelsize": FONT_SIZE - 0.5,
    "ytick.labelsize": FONT_SIZE - 0.5,
    "legend.fontsize": FONT_SIZE - 0.5,
    "legend.title_fontsize": FONT_SIZE,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # a $ in a title must not start a formula
    "pdf.fonttype": 42,  # TrueType, which can be searched and which publishers ask for
}
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def house_style() -> Iterator[None]:
    """matplotlib's settings are global, so one thread draws at a time, and users' rc files are ignored."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if not key.startswith("backend")}
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        settings: Any = {**defaults, **seaborn_look().settings, **_SETTINGS}
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        with mpl.rc_context(settings):
            yield


def palette(hue: Channel) -> list[Colour]:
    """A colour for each level: dark to light for numbers, distinct colours for names."""
    count = len(hue.levels)
    named = seaborn_look().colours
    if count <= (2 if hue.numeric else len(named)):
        return named[:count]
    scale = mpl.colormaps["viridis"]
    return [(red, green, blue) for red, green, blue, _ in scale(np.linspace(0.2, 0.88, count)).tolist()]


@lru_cache(4096)
def text_width(text: str, size: float = FONT_SIZE) -> float:
    """The width of the longest line, in inches."""
    font = FontProperties(size=size)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))
    return float(max(widths)) / 72 * 1.04  # hinting widens text a little


def widest(texts: Sequence[str]) -> float:
    """The width of the widest text, in inches. Only the 64 with the most characters are measured."""
    return max(map(text_width, heapq.nlargest(64, texts, key=len)))


def wrap(text: str, inches: float, size: float = FONT_SIZE) -> str:
    """The text, broken into lines that fit."""
    return "\n".join(line for each in text.split("\n") for line in _lines(each.split(), inches, size))


def _lines(words: list[str], inches: float, size: float) -> Iterator[str]:
    """Measuring text is slow, so the search for a line's end starts where average characters would put it."""

    def width(count: int) -> float:
        return text_width(" ".join(words[:count]), size)

    if not words or (whole := width(len(words))) <= inches:
        yield " ".join(words)
        return
    characters = len(" ".join(words)) * inches / whole
    while words:
        count = max(1, bisect_right(list(accumulate(len(word) + 1 for word in words)), characters + 1))
        while count < len(words) and width(count + 1) <= inches:
            count += 1
        while count > 1 and width(count) > inches:
            count -= 1
        if count == 1 and len(words[0]) > 1 and width(1) > inches:
            fitting = max(1, int(len(words[0]) * inches / width(1) * 0.9))
            words[:1] = words[0][:fitting], words[0][fitting:]
        yield " ".join(words[:count])
        del words[:count]
