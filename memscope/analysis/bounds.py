"""Any statistic of a point, and the ratio of two points' statistics, each with its interval."""

from math import hypot, inf, isnan, log, nan
from typing import NamedTuple

import numpy as np

from memscope.analysis.intervals import Ratio, margin_of_mean, paired_ratio, risk_for, widened
from memscope.analysis.points import DataPoint
from memscope.analysis.tails import Ends, percentile_bounds
from memscope.campaign.statistic import can_state, is_percentile, share_below, usual_name


class Bounded(NamedTuple):
    """The value is NaN if it cannot be stated. An end is infinite where the samples set no limit."""

    value: float
    low: float = -inf
    high: float = inf


def is_stated(point: DataPoint, stat: str) -> bool:
    """Whether the point has enough valid samples for this statistic."""
    return not point.missing and can_state(stat, len(point.samples))


def bounded(point: DataPoint, stat: str, *, among: int = 1) -> Bounded:
    """`among` is the number of intervals that are to hold together. A maximum is only the worst observed."""
    stat, risk = usual_name(stat), risk_for(among)
    if not is_stated(point, stat):
        return Bounded(nan)
    value = point.value(stat)
    if stat in ("min", "max"):
        return Bounded(value, value, inf) if stat == "max" else Bounded(value, -inf, value)
    if is_percentile(stat):
        share = share_below(stat)
        # All n samples fall short of the percentile with a chance of share ** n. With a smaller risk at that
        # end there would be no bound, so many intervals together lower it only to just above that.
        risk = min(max(risk, 2.001 * max(share, 1 - share) ** len(point.samples)), risk_for(1))
        low, high = percentile_bounds(point.samples, point.sample_rounds, share, risk)
    else:
        low, high = _around_the_rounds(point, stat, risk)
    return Bounded(value, min(low, value), max(high, value))


def _around_the_rounds(point: DataPoint, stat: str, risk: float) -> Ends:
    """Student's interval for the mean of the rounds' values; for positive medians, of their logarithms."""
    rounds = point.valid_rounds(stat)
    if len(rounds) < 2:
        return -inf, inf
    as_factors = stat == "median" and rounds.min() > 0
    values = np.log(rounds) if as_factors else rounds
    margin = margin_of_mean(values, risk)
    ends = values.mean() + np.array([-margin, margin])
    with np.errstate(over="ignore"):
        low, high = np.exp(ends) if as_factors else ends
    return float(low), float(high)


def margins_of_difference(before: Bounded, after: Bounded) -> tuple[float, float]:
    """How far the interval of after less before reaches below and above it. Errors add in quadrature."""
    below = hypot(after.value - after.low, before.high - before.value)
    above = hypot(after.high - after.value, before.value - before.low)
    return below, above


def ratio_of_bounded(before: Bounded, after: Bounded) -> Ratio:
    """After over before. The two sides' own errors add in quadrature, as factors."""
    if not (before.value > 0 and after.value > 0):
        return Ratio(nan)
    value = after.value / before.value
    if min(before.low, after.low) <= 0 or inf in (before.high, after.high):
        return Ratio(value)
    return widened(value, *margins_of_difference(Bounded(*map(log, before)), Bounded(*map(log, after))))


def ratio_within_a_run(before: DataPoint, after: DataPoint, stat: str, *, among: int = 1) -> Ratio:
    """After over before. Its value is NaN if a side has too few samples, or a value of zero or less."""
    if is_percentile(stat):
        return ratio_of_bounded(bounded(before, stat, among=among), bounded(after, stat, among=among))
    values = before.value(stat), after.value(stat)
    if any(isnan(value) or value <= 0 for value in values):
        return Ratio(nan)
    return paired_ratio(
        before.of_rounds(stat), after.of_rounds(stat), among=among, value=values[1] / values[0]
    )
