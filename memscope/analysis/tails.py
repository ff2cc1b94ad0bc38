"""Bounds on a percentile and on a share, from samples that were taken in rounds.

Nothing is assumed of the shape of a tail. Rounds may differ in two ways, and the bounds allow for both: slow
samples may come in bursts, and a whole round may lie higher or lower than the others.
"""

from math import hypot, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, chdtri, ndtr, ndtri

from memscope.analysis.intervals import student
from memscope.analysis.ragged import Ragged
from memscope.analysis.samples import Floats
from memscope.results.listing import Indices

Ends = tuple[float, float]

_BISECTIONS = 16
# Rounds count as at least this many independent ones, however much each is like the last.
_LEAST_ROUNDS = 4
# In standard deviations: no share that a campaign can name lies farther out in a normal distribution.
_FARTHEST = 7


def _few_rounds(rounds: int, risk: float) -> float:
    """The factor on a variance that is known only from so many rounds."""
    return float(student(rounds - 1, risk) / ndtri(1 - risk / 2)) ** 2


def _burst_lengths(rounds: Indices, risk: float) -> Floats:
    """For each count of the first samples, from none to all: how many of them count as one.

    It is Korn and Graubard's design effect: the variance of their share between rounds, over that of
    independent samples. `rounds` are numbered from 0 without a gap.
    """
    total, sizes = len(rounds), np.bincount(rounds).astype(float)
    shares = np.arange(1, total) / total
    # How many samples of its own round come before each.
    earlier, by_round = np.empty(total), np.argsort(rounds, kind="stable")
    earlier[by_round] = np.arange(total) - (np.cumsum(sizes) - sizes)[rounds[by_round]]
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
    """The two samples that enclose a percentile.

    The number of samples above the true percentile is binomial. Each count is tested, and the ends are the
    samples at the least and the greatest count that chance allows.
    """
    order = np.argsort(-samples, kind="stable")
    bursts = _burst_lengths(rounds[order], risk)
    above = np.arange(len(samples) + 1) / bursts
    below = len(samples) / bursts - above
    expected = (above + below) * (1 - share)
    # The exact test is slow, and is needed only for counts that chance may give.
    near = np.abs(above - expected) < _FARTHEST * (np.sqrt(expected) + 2)
    too_few, too_many = above < expected, above > expected
    too_few[near] &= betainc(below[near], above[near] + 1, share) <= risk / 2
    too_many[near] &= betainc(above[near], below[near] + 1, 1 - share) <= risk / 2
    falling = samples[order]
    # Each end moves inwards only as far as every sample on the way is ruled out.
    highs, lows = int(np.cumprod(too_few).sum()), int(np.cumprod(too_many[::-1]).sum())
    return float(falling[-lows]) if lows else -inf, float(falling[highs - 1]) if highs else inf


def _blurred(values: Floats, deviation: float, share: float) -> float:
    """The percentile of the values, if each has a normal error of this deviation added."""
    centre = float(np.quantile(values, share))
    low, high = centre - _FARTHEST * deviation, centre + _FARTHEST * deviation
    within_reach, beyond = values[values > low - _FARTHEST * deviation], (1 - share) * len(values)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_too_low = ndtr((within_reach - middle) / deviation).sum() > beyond
        low, high = (middle, high) if is_too_low else (low, middle)
    return high


def _likeness(levels: Floats) -> float:
    """The correlation of each round's level with the next one's, corrected for its bias; at least 0."""
    centred = levels - levels.mean()
    seen = float(centred[1:] @ centred[:-1] / (centred @ centred))
    return min(max(0, seen + (1 + 4 * seen) / len(levels)), 1)


class _Levels(NamedTuple):
    """How whole rounds differ. A round's level is its median, and levels are taken to be normal."""

    evened: Floats
    """The samples, as if all rounds lay at the mean level."""
    deviation: float
    widest_deviation: float
    """The upper end of the deviation's interval."""
    margin: float
    """Half the width of the mean level's interval."""

    @staticmethod
    def of(samples: Floats, rounds: Indices, risk: float) -> "_Levels | None":
        """None if they do not differ."""
        grouped = samples[np.argsort(rounds, kind="stable")]
        levels = Ragged(np.bincount(rounds), np.arange(len(samples)), grouped).statistic("median")
        if levels.min() == levels.max():
            return None
        # Levels that wander tell less than independent ones, and have strayed less far than they will.
        count, likeness = len(levels), _likeness(levels)
        independent = max(count * (1 - likeness) / (1 + likeness), min(count, _LEAST_ROUNDS))
        freedom = independent - 1
        deviation = float(levels.std()) * sqrt(independent / freedom)
        return _Levels(
            samples - levels[rounds] + levels.mean(),
            deviation,
            deviation * sqrt(freedom / chdtri(freedom, 1 - risk / 2)),
            student(freedom, risk) * deviation / sqrt(independent),
        )


def _with_other_rounds(samples: Floats, rounds: Indices, share: float, risk: float) -> Ends | None:
    """Bounds on a high percentile that allow for rounds at other levels than those which were met.

    For the upper one three errors add in quadrature: of the levels' mean, of their deviation, and of the
    percentile within a round.
    """
    if (levels := _Levels.of(samples, rounds, risk)) is None:
        return None
    evened = levels.evened
    usual = _blurred(evened, levels.deviation, share)
    of_deviation = _blurred(evened, levels.widest_deviation, share) - usual
    of_samples = _between_samples(evened, rounds, share, risk)[1] - float(np.quantile(evened, share))
    low = float(np.quantile(samples, share)) - levels.margin
    return low, usual + hypot(levels.margin, of_deviation, of_samples)


def share_past(limit: float, times: Floats, rounds: Indices, risk: float) -> float:
    """An upper bound on the share of the times that slower rounds than those met would take past a limit."""
    if (levels := _Levels.of(np.log(times), _numbered(rounds), risk)) is None:
        return 0

    def past(shift: float, deviation: float) -> float:
        """As a normal quantile, on which scale the errors add."""
        share = ndtr((levels.evened + shift - log(limit)) / deviation).mean()
        return float(np.clip(ndtri(share), -_FARTHEST, _FARTHEST))

    usual = past(0, levels.deviation)
    errors = past(levels.margin, levels.deviation) - usual, max(0, past(0, levels.widest_deviation) - usual)
    return float(ndtr(usual + hypot(*errors)))


def percentile_bounds(samples: Floats, rounds: Indices, share: float, risk: float) -> Ends:
    """`share` is 0.99 for the 99th. An end is infinite where the samples set no limit."""
    rounds = _numbered(rounds)
    if not rounds.any():
        return -inf, inf
    # A low percentile is the high one of the figures turned over. Positive figures vary by factors.
    as_factors, sign = samples.min() > 0, 1 if share >= 0.5 else -1
    share, scaled = max(share, 1 - share), np.log(samples) if as_factors else samples
    ends = [sign * end for end in _between_samples(sign * samples, rounds, share, risk)]
    if further := _with_other_rounds(sign * scaled, rounds, share, risk):
        with np.errstate(over="ignore"):
            ends += (float(np.exp(sign * end)) if as_factors else sign * end for end in further)
    return max(min(ends), 0) if samples.min() >= 0 else min(ends), max(ends)


def bounds_with_gaps(samples: Floats, rounds: Indices, gaps: Indices, share: float, risk: float) -> Ends:
    """As `percentile_bounds`, where further samples have no value. `gaps` has the round of each of those.

    Each end takes them to lie beyond all the others, on its own side.
    """
    if not len(gaps):
        return percentile_bounds(samples, rounds, share, risk)

    def if_they_were(value: float) -> Ends:
        return percentile_bounds(
            np.append(samples, np.full(len(gaps), value)), np.append(rounds, gaps), share, risk
        )

    least, greatest = np.nextafter(samples.min(), -inf), np.nextafter(samples.max(), inf)
    low, high = if_they_were(least)[0], if_they_were(greatest)[1]
    floor = 0 if samples.min() >= 0 else -inf
    return low if low > least else floor, high if high < greatest else inf
