"""Bounds on a percentile and on a share, from samples that were taken in rounds.

Nothing is assumed of the shape of a tail. Rounds may differ in two ways, and the bounds allow for both: slow
samples may come in bursts, and a whole round may lie higher or lower than the others.
"""

from math import exp, hypot, inf, sqrt

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, chdtri, ndtr, ndtri, stdtrit

from memscope.analysis.ragged import Ragged
from memscope.analysis.samples import Floats
from memscope.results.listing import Indices

Ends = tuple[float, float]

_BISECTIONS = 24
# However alike rounds are that follow one another, they count as this many.
_LEAST_ROUNDS = 4
# In standard deviations: no share that a campaign can name lies farther out in a normal distribution.
_FARTHEST = 7
# Of a logarithm, so that a bound stays finite.
_LARGEST_EXPONENT = 700


def _few_rounds(rounds: int, risk: float) -> float:
    """The factor on a variance that is known only from so many rounds."""
    return float(stdtrit(rounds - 1, 1 - risk / 2) / ndtri(1 - risk / 2)) ** 2


def _burst_lengths(rounds: Indices, risk: float) -> Floats:
    """For each count of the first samples, from none to all: how many of them count as one.

    It is Korn and Graubard's design effect: the variance of their share between rounds, over that of
    independent samples. `rounds` are numbered from 0 without a gap.
    """
    total, sizes = len(rounds), np.bincount(rounds).astype(float)
    shares = np.arange(1, total) / total
    earlier = pd.Series(rounds).groupby(rounds).cumcount().to_numpy()
    # The sum over the rounds of (count - share * size)², multiplied out so that each sample adds to it.
    squares, products = np.cumsum(2 * earlier + 1)[:-1], np.cumsum(sizes[rounds])[:-1]
    scatter = (squares - 2 * shares * products + shares**2 * (sizes @ sizes)) * len(sizes) / (len(sizes) - 1)
    lengths = _few_rounds(len(sizes), risk) * scatter / (total * shares * (1 - shares))
    return np.concatenate([[1], np.maximum(lengths, 1), [1]])


def _numbered(rounds: Indices) -> Indices:
    return np.unique(rounds, return_inverse=True)[1]


def share_bounds(marked: np.ndarray, rounds: Indices, risk: float) -> Ends:
    """Clopper and Pearson's interval for the share of the samples that are marked. Bursts count as fewer."""
    rounds, count = _numbered(rounds), int(marked.sum())
    if not rounds.any():
        return 0, 1
    burst = _burst_lengths(rounds[np.argsort(~marked, kind="stable")], risk)[count]
    these, others = count / burst, (len(marked) - count) / burst
    low = betaincinv(these, others + 1, risk / 2) if these else 0
    high = betaincinv(these + 1, others, 1 - risk / 2) if others else 1
    return float(low), float(high)


def _between_samples(samples: Floats, rounds: Indices, share: float, risk: float) -> Ends:
    """The samples that enclose a percentile: too many lie above the one, and too few above the other."""
    order = np.argsort(-samples, kind="stable")
    bursts = _burst_lengths(rounds[order], risk)
    above = np.arange(len(samples) + 1) / bursts
    below = len(samples) / bursts - above
    too_few = betainc(below[:-1], above[:-1] + 1, share) <= risk / 2
    too_many = betainc(above[1:], below[1:] + 1, 1 - share) <= risk / 2
    falling = samples[order]
    # Each end moves inwards only as far as every sample on the way is ruled out.
    highs, lows = int(np.cumprod(too_few).sum()), int(np.cumprod(too_many[::-1]).sum())
    return float(falling[-lows]) if lows else -inf, float(falling[highs - 1]) if highs else inf


def _blurred(values: Floats, deviation: float, share: float) -> float:
    """The percentile of the values, if each has a normal error of this deviation added."""
    centre = float(np.quantile(values, share))
    low, high = centre - _FARTHEST * deviation, centre + _FARTHEST * deviation
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if ndtr((middle - values) / deviation).mean() < share else (low, middle)
    return high


def _likeness(levels: Floats) -> float:
    """The correlation of each round's level with the next one's; 0 where it is negative."""
    centred = levels - levels.mean()
    return max(0, float(centred[1:] @ centred[:-1] / (centred @ centred)))


def _with_other_rounds(samples: Floats, rounds: Indices, share: float, risk: float) -> float:
    """An upper bound that allows for rounds at higher levels than those which were met.

    A round's level is its median, and levels are taken to be normal. The samples are freed of their own
    level, and blurred by that of any round. Three things are uncertain, and add in quadrature: the levels'
    mean, their deviation, and the percentile within a round.
    """
    sizes = np.bincount(rounds)
    grouped = samples[np.argsort(rounds, kind="stable")]
    levels = Ragged(sizes, np.arange(len(samples)), grouped).statistic("median")
    if not (deviation := float(levels.std(ddof=1))):
        return -inf
    # Levels that wander tell less than independent ones, and have strayed less far than they will.
    likeness = _likeness(levels)
    independent = max(len(levels) * (1 - likeness) / (1 + likeness), min(len(levels), _LEAST_ROUNDS))
    freedom = max((len(levels) - 1) * (1 - likeness**2) / (1 + likeness**2), independent - 1)
    deviation *= sqrt((1 - 1 / len(levels)) / (1 - 1 / independent))
    level = samples - levels[rounds] + levels.mean()
    usual = _blurred(level, deviation, share)
    of_mean = float(stdtrit(freedom, 1 - risk / 2)) * deviation / sqrt(independent)
    of_deviation = _blurred(level, deviation * sqrt(freedom / chdtri(freedom, 1 - risk / 2)), share) - usual
    of_samples = _between_samples(level, rounds, share, risk)[1] - float(np.quantile(level, share))
    return usual + hypot(of_mean, of_deviation, of_samples)


def percentile_bounds(samples: Floats, rounds: Indices, share: float, risk: float) -> Ends:
    """`share` is 0.99 for the 99th. An end is infinite where the samples set no limit."""
    rounds = _numbered(rounds)
    if not rounds.any():
        return -inf, inf
    # Positive figures vary by factors. A low percentile is the high one of the figures turned over.
    as_factors, sign = samples.min() > 0, 1 if share >= 0.5 else -1
    turned, share = sign * (np.log(samples) if as_factors else samples), max(share, 1 - share)
    inner, outer = _between_samples(turned, rounds, share, risk)
    outer = max(outer, _with_other_rounds(turned, rounds, share, risk))
    low, high = sorted((sign * inner, sign * outer))
    if as_factors:
        return exp(low), exp(high) if high < _LARGEST_EXPONENT else inf
    return max(low, 0) if samples.min() == 0 else low, high
