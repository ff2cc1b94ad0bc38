"""A benchmark's result: ratios from one run, and the target that they are held to."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median


@dataclass(frozen=True)
class Row:
    what: str
    against: str
    ours: Sequence[float]
    theirs: Sequence[float]
    unit: str
    least: float = -math.inf
    most: float = math.inf
    """The target for ours ÷ theirs."""
    excuse: str = ""
    """Stands for "MISSED" where the next rows show a limit of the hardware, or its state has changed."""

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def interval(self) -> tuple[float, float]:
        """The sign test's 95% interval for the median ratio; with under 9 pairs, their whole range."""
        ratios = sorted(self.ratios)
        count = len(ratios)
        tails = accumulate(2 * math.comb(count, below) / 2**count for below in range(count))
        beyond = max(0, sum(tail <= 0.05 for tail in tails) - 1)
        return ratios[beyond], ratios[-1 - beyond]

    @property
    def verdict(self) -> str:
        low, high = self.interval
        if self.least <= self.ratio <= self.most:
            return "met"
        return "within noise" if high >= self.least and low <= self.most else self.excuse or "MISSED"

    def __str__(self) -> str:
        low, high = self.interval
        bounds = []
        if self.least > -math.inf:
            bounds.append(f"≥ {self.least:g}")
        if self.most < math.inf:
            bounds.append(f"≤ {self.most:g}")
        ratio = f"{self.ratio:.2f}"
        if len(self.ratios) > 1:
            ratio += f" ({low:.2f}–{high:.2f})"
        cells = (
            self.what,
            self.against,
            f"{_number(median(self.ours))} : {_number(median(self.theirs))} {self.unit}",
            ratio,
            ", ".join(bounds),
            self.verdict,
        )
        return f"| {' | '.join(cells)} |"


HEADING = "| memscope | Against | Medians | Ratio (95%) | Target | |\n|---|---|---|---|---|---|"


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def in_turn(
    ours: Callable[[], float], theirs: Callable[[], float], pairs: int
) -> tuple[list[float], list[float]]:
    """Each goes first in every other pair, so that a drift of the machine favours neither."""
    results: tuple[list[float], list[float]] = ([], [])
    for pair in range(pairs):
        for side in (0, 1) if pair % 2 else (1, 0):
            results[side].append((ours, theirs)[side]())
    return results
