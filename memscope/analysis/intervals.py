"""Ratios and differences between two sets of rounds, each with its interval."""

from dataclasses import dataclass
from math import exp, hypot, isnan, nan, sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from memscope.analysis.samples import Floats
from memscope.campaign.statistic import CONFIDENCE as CONFIDENCE

# Of a logarithm, so that the ends of an interval stay finite.
_WIDEST_MARGIN = 100


@dataclass(frozen=True)
class Ratio:
    """The interval is NaN without two valid rounds on each side."""

    value: float
    low: float = nan
    high: float = nan

    @property
    def may_be_noise(self) -> bool:
        """It has no interval, or one that includes 1 as it is printed."""
        return isnan(self.low) or round(self.low, 2) <= 1 <= round(self.high, 2)

    @property
    def with_interval(self) -> str:
        """`1.43× (1.38–1.49)`."""
        interval = "no interval" if isnan(self.low) else f"{factor(self.low)}–{factor(self.high)}"
        return f"{factor(self.value)}× ({interval})"

    def __str__(self) -> str:
        if isnan(self.value):
            return "too few valid samples"
        return f"{self.with_interval}, may be noise" if self.may_be_noise else self.with_interval


def factor(value: float) -> str:
    return f"{value:.2f}" if value < 10_000 else f"{value:.0e}"


def risk_for(count: int) -> float:
    """Bonferroni: the risk that each of `count` intervals may take, so that all hold together."""
    return (1 - CONFIDENCE) / max(1, count)


def student(freedom: float, risk: float) -> float:
    """The standard errors on each side of a two-sided interval."""
    return float(stdtrit(freedom, 1 - risk / 2))


def margin_of_mean(values: Floats, risk: float) -> float:
    """Half the width of Student's interval. It takes two values or more."""
    return student(len(values) - 1, risk) * float(values.std(ddof=1)) / sqrt(len(values))


def widened(value: float, below: float, above: float) -> Ratio:
    """`below` and `above` are margins of the value's logarithm."""
    return Ratio(value, value / exp(min(below, _WIDEST_MARGIN)), value * exp(min(above, _WIDEST_MARGIN)))


def paired_ratio(before: Floats, after: Floats, *, among: int = 1, value: float | None = None) -> Ratio:
    """After over before, within one run. Each has a figure for each round, or NaN.

    The interval is Student's, on the logarithms of the rounds' own ratios, so what both sides of a round
    have in common cancels. `among` is the number of ratios from which this one was picked as the worst.
    `value` takes the place of the ratio of the rounds' medians. The interval always holds the value.
    """
    if np.isnan(before).all() or np.isnan(after).all():
        return Ratio(nan)
    if value is None:
        value = float(np.nanmedian(after) / np.nanmedian(before))
    rounds = min(len(before), len(after))
    sides = np.array([before[:rounds], after[:rounds]])
    sides = sides[:, ~np.isnan(sides).any(axis=0)]
    if sides.shape[1] < 2 or sides.min() <= 0:
        return Ratio(value)
    logarithms = np.log(sides[1] / sides[0])
    margin = min(margin_of_mean(logarithms, risk_for(among)), _WIDEST_MARGIN)
    centre = float(logarithms.mean())
    return Ratio(value, min(exp(centre - margin), value), max(exp(centre + margin), value))


def ratio_interval(
    before: Floats, after: Floats, risk: float, drift: float = 0
) -> tuple[float, float, float]:
    """The ratio of the geometric means, after over before, and Welch's interval on the logarithms."""
    centre, _, high = difference_interval(np.log(before), np.log(after), risk, drift)
    margin = min(high - centre, _WIDEST_MARGIN)
    return exp(centre), exp(centre - margin), exp(centre + margin)


def difference_interval(
    before: Floats, after: Floats, risk: float, drift: float = 0
) -> tuple[float, float, float]:
    """The difference of the means, after less before, and Welch's interval. `drift` is further variance."""
    sides = before, after
    centre = float(after.mean() - before.mean())
    variances = [float(side.var(ddof=1)) / len(side) for side in sides]
    margin = 0.0
    if total := sum(variances):
        freedom = 1 / sum(
            (v / total) ** 2 / (len(side) - 1) for v, side in zip(variances, sides, strict=True)
        )
        margin = student(freedom, risk) * sqrt(total)
    margin = hypot(margin, drift_margin(drift))
    return centre, centre - margin, centre + margin


def drift_margin(variance: float) -> float:
    """Drift is common to all points, so their number does not widen it."""
    return float(ndtri((1 + CONFIDENCE) / 2)) * sqrt(variance)


def burst_length(count: int, rounds: Floats) -> float:
    """The design effect: how many of `count` trials count as one, if rounds differ by more than chance."""
    share, variance = float(rounds.mean()), float(rounds.var(ddof=1)) / len(rounds)
    return max(1, variance * count / (share * (1 - share))) if variance else 1


def share_interval(share: float, count: float, risk: float) -> tuple[float, float]:
    """Wilson's interval for a share of `count` independent trials."""
    weight = float(ndtri(1 - risk / 2)) ** 2 / count
    centre, margin = share + weight / 2, sqrt(weight * share * (1 - share) + weight**2 / 4)
    return (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)
