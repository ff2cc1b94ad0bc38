"""How much one figure differs between two results, with its interval."""

from collections.abc import Mapping, Sequence
from math import exp, hypot, isfinite, log, nan
from typing import NamedTuple

import numpy as np

from memscope.analysis.bounds import Bounded, bounded, is_stated, margins_of_difference, ratio_of_bounded
from memscope.analysis.findings import MAIN_VARIABLES, too_short
from memscope.analysis.intervals import (
    burst_length,
    difference_interval,
    drift_margin,
    ratio_interval,
    risk_for,
    share_interval,
    widened,
)
from memscope.analysis.matching import Pair
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint
from memscope.analysis.samples import Floats
from memscope.campaign.statistic import MISSES, is_percentile

ONE_STALL = 0.05
"""The share of a point's jobs that one stall of the machine is taken to be able to make late."""
# Rounds cannot show what lasts a whole run. A run is taken to vary by this share of what its fifths do.
_RUN_VARIANCE = 0.5
_PARTS_OF_A_RUN = 5

Drifts = Mapping[str, float]
"""By family of figures, the variance that whole runs add to the logarithm of a ratio."""
Values = tuple[float, float]
"""A's and B's."""


class Interval(NamedTuple):
    value: float
    low: float = nan
    high: float = nan


def has_rounds(pair: Pair) -> bool:
    return len(pair.before.rounds) > 1 and len(pair.after.rounds) > 1


def has_ratio(pair: Pair) -> bool:
    sides = pair.before, pair.after
    if pair.stat == "median":
        return all(point.rounds.min() > 0 for point in sides)
    return pair.stat != MISSES and all(point.samples.min() > 0 for point in sides)


def _family(pair: Pair) -> str:
    """All times share one estimate of drift; any other figure has its own."""
    return "" if pair.variable in MAIN_VARIABLES else pair.variable


def drifts_of(pairs: Sequence[Pair]) -> Drifts:
    """Each is judged by its family's typical point."""
    variances: dict[str, list[list[float]]] = {}
    for pair in pairs:
        timed = not any(too_short(pair.variable, point) for point in (pair.before, pair.after))
        if timed and has_rounds(pair) and has_ratio(pair):
            sides = [_slow_variance(np.log(point.rounds)) for point in (pair.before, pair.after)]
            variances.setdefault(_family(pair), []).append(sides)
    return {name: _RUN_VARIANCE * float(np.median(each, axis=0).sum()) for name, each in variances.items()}


def _slow_variance(rounds: Floats) -> float:
    """The variance between blocks of rounds. Faster changes average out within a block."""
    parts = np.array_split(rounds, min(_PARTS_OF_A_RUN, len(rounds)))
    return float(np.var([part.mean() for part in parts], ddof=1))


def estimate_of(pair: Pair, among: int, drifts: Drifts) -> tuple[Values, Interval]:
    """A ratio if the pair has one, and else B less A. `among` intervals are to hold together."""
    stat, risk, drift = pair.stat, risk_for(among), drifts.get(_family(pair), 0)
    if stat == MISSES:
        return _more_misses(pair, risk)
    if not (is_stated(pair.before, stat) and is_stated(pair.after, stat)):
        return (bounded(pair.before, stat).value, bounded(pair.after, stat).value), Interval(nan)
    if stat == "median":
        return _ratio(pair, risk, drift) if has_ratio(pair) else _difference(pair, risk)
    values = pair.before.value(stat), pair.after.value(stat)
    return values, _other_ratio(pair, among, drift) if has_ratio(pair) else _other_difference(pair, among)


def _base_and_other(pair: Pair) -> tuple[DataPoint, DataPoint]:
    """A ratio of the second over the first is above 1 where B is worse."""
    return (pair.after, pair.before) if pair.better == "higher" else (pair.before, pair.after)


def _ratio(pair: Pair, risk: float, drift: float) -> tuple[Values, Interval]:
    base, other = _base_and_other(pair)
    if not has_rounds(pair):
        return (pair.before.y.value, pair.after.y.value), Interval(other.y.value / base.y.value)
    values = exp(np.log(pair.before.rounds).mean()), exp(np.log(pair.after.rounds).mean())
    return values, Interval(*ratio_interval(base.rounds, other.rounds, risk, drift))


def _difference(pair: Pair, risk: float) -> tuple[Values, Interval]:
    """For a figure that reaches zero or less, and so has no logarithm."""
    before, after = pair.before.rounds, pair.after.rounds
    values = float(before.mean()), float(after.mean())
    if not has_rounds(pair):
        return values, Interval(values[1] - values[0])
    return values, Interval(*difference_interval(before, after, risk, _own_drift(pair)))


def _own_drift(pair: Pair) -> float:
    return _RUN_VARIANCE * (_slow_variance(pair.before.rounds) + _slow_variance(pair.after.rounds))


def _other_ratio(pair: Pair, among: int, drift: float) -> Interval:
    """Of any statistic but the median. The estimate is that of all samples, and the interval holds it."""
    stat, (base, other) = pair.stat, _base_and_other(pair)
    value = other.value(stat) / base.value(stat)
    if not has_rounds(pair):
        return Interval(value)
    if not is_percentile(stat):
        _, low, high = ratio_interval(
            base.valid_rounds(stat), other.valid_rounds(stat), risk_for(among), drift
        )
        return Interval(value, min(low, value), max(high, value))
    ratio = ratio_of_bounded(bounded(base, stat, among=among), bounded(other, stat, among=among))
    below, above = (hypot(log(end / value), drift_margin(drift)) for end in (ratio.low, ratio.high))
    ratio = widened(value, below, above)
    return Interval(value, ratio.low, ratio.high)


def _other_difference(pair: Pair, among: int) -> Interval:
    stat, sides = pair.stat, (pair.before, pair.after)
    value = pair.after.value(stat) - pair.before.value(stat)
    if not has_rounds(pair):
        return Interval(value)
    if not is_percentile(stat):
        rounds = pair.before.valid_rounds(stat), pair.after.valid_rounds(stat)
        _, low, high = difference_interval(*rounds, risk_for(among), _own_drift(pair))
        return Interval(value, min(low, value), max(high, value))
    margins = margins_of_difference(*(bounded(point, stat, among=among) for point in sides))
    below, above = (hypot(margin, drift_margin(_own_drift(pair))) for margin in margins)
    return Interval(value, value - below, value + above) if isfinite(below + above) else Interval(value)


def _more_misses(pair: Pair, risk: float) -> tuple[Values, Interval]:
    """The difference of two shares, with Newcombe's interval from each share's own."""
    first, second = Misses.at(pair.before), Misses.at(pair.after)
    values, rise = (first.share, second.share), second.share - first.share
    if not has_rounds(pair):
        return values, Interval(rise)
    bursts = [burst_length(first.jobs, pair.before.rounds), burst_length(second.jobs, pair.after.rounds)]
    if abs(rise) < ONE_STALL:
        # One stall of the machine could explain these misses, so they prove no change.
        bursts = [max(bursts)] * 2
    before, after = (
        Bounded(side.share, *share_interval(side.share, side.jobs / burst, risk))
        for side, burst in zip((first, second), bursts, strict=True)
    )
    below, above = margins_of_difference(before, after)
    return values, Interval(rise, rise - below, rise + above)
