"""The interval of the quantity that a claim compares with its bound, at one point."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import hypot, inf, isnan, sqrt
from typing import NamedTuple

import numpy as np

from memscope.analysis.intervals import student
from memscope.analysis.misses import rate_bounds
from memscope.analysis.samples import Floats
from memscope.analysis.source import Source
from memscope.analysis.tails import Ends, bounds_with_gaps
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.expression import Expression, Operation, Term, evaluate
from memscope.campaign.statistic import can_state, is_percentile, share_below
from memscope.results.listing import Indices


class Part(NamedTuple):
    """A term, or a whole side that is worked out sample by sample."""

    value: float
    samples: Floats
    sample_rounds: Indices
    rounds: Floats
    sample_numbers: Indices
    source: Source
    skipped_rounds: Indices
    """The round of each release that was skipped, and so is not among the samples."""


@dataclass(frozen=True)
class Compared:
    """A side that is compared with a number, or else the ratio or the difference of the two sides."""

    value: float
    rounds: Floats
    """Its value in each round that all its terms have."""
    is_product: bool
    """It only multiplies and divides, so that its errors are factors."""
    stat: str
    formula: Expression
    parts: Mapping[Term, Part]
    """For each term of the formula."""

    @property
    def is_a_sample(self) -> bool:
        """It is the greatest or least of the samples, which no further sample can undo."""
        return self.stat in ("min", "max") and isinstance(self.formula, Term)

    @property
    def fewest_samples(self) -> int:
        return min(len(part.samples) for part in self.parts.values())

    @property
    def skipped_share(self) -> float:
        """Of the part that lacks the most of its releases."""
        counts = ((len(part.skipped_rounds), len(part.samples)) for part in self.parts.values())
        return max(skipped / max(1, skipped + ran) for skipped, ran in counts)

    @property
    def is_stated(self) -> bool:
        """A percentile of too few samples is not, though one end of its interval may be known."""
        return not is_percentile(self.stat) or can_state(self.stat, self.fewest_samples)

    def interval(self, risk: float) -> Ends:
        """It always includes the value. An end is infinite where the samples set no limit."""
        if self.is_a_sample:
            low, high = self._from_rounds(risk, of_another_round=True)
            return (self.value, high) if self.stat == "max" else (low, self.value)
        if is_percentile(self.stat):
            share = share_below(self.stat)
            return self._from_parts(
                {
                    term: bounds_with_gaps(each.samples, each.sample_rounds, each.skipped_rounds, share, risk)
                    for term, each in self.parts.items()
                }
            )
        shares = {
            term: _share_met(part, risk)
            for term, part in self.parts.items()
            if term.name == DEADLINE_MET and self.stat == "mean" and len(self.rounds) > 1
        }
        if len(shares) == len(self.parts):
            return self._from_parts(shares)
        lows, highs = zip(self._from_rounds(risk), self._from_parts(shares), strict=True)
        return min(lows), max(highs)

    def _from_rounds(self, risk: float, *, of_another_round: bool = False) -> Ends:
        """Student's interval for the rounds' mean, or for the value of one more round."""
        count = len(self.rounds)
        if count < 2:
            return -inf, inf
        if (self.rounds == self.value).all():
            return self.value, self.value
        as_factors = self.is_product and self.value > 0 and self.rounds.min() > 0
        there: Callable[..., Floats] = np.log if as_factors else np.asarray
        back: Callable[..., Floats] = np.exp if as_factors else np.asarray
        rounds = there(self.rounds)
        centres, variance = [rounds.mean()], rounds.var(ddof=1)
        if self.stat not in ("median", "mean") and not of_another_round:
            # A round's few samples reach less far into a tail than all do, so the rounds lie to one side.
            centres.append(there(self.value))
            variance = ((rounds - there(self.value)) ** 2).sum() / (count - 1)
        variance *= 1 / count + (1 if of_another_round else 0)
        margin = student(count - 1, risk) * sqrt(variance)
        with np.errstate(over="ignore"):
            low, high = back(np.array([min(centres) - margin, max(centres) + margin])).tolist()
        return min(low, self.value), max(high, self.value)

    def _from_parts(self, ends: Mapping[Term, Ends]) -> Ends:
        """There is no limit if a divisor may lie on either side of zero, where a quotient is infinite."""
        for divisor in _divisors(self.formula):
            value, below, above = self._with_margins(divisor, ends)
            if value - below < 0 < value + above:
                return -inf, inf
        _, below, above = self._with_margins(self.formula, ends)
        return self.value - below, self.value + above

    def _with_margins(self, formula: Expression, ends: Mapping[Term, Ends]) -> tuple[float, float, float]:
        """Its value, and how far it may lie below and above that.

        Each part is moved to its own ends in turn, and the effects add in quadrature.
        """
        values = {term: np.float64(part.value) for term, part in self.parts.items()}
        below = above = 0.0
        with np.errstate(all="ignore"):
            centre = float(evaluate(formula, values.__getitem__))
            for term, own in ends.items():
                moved = [evaluate(formula, (values | {term: np.float64(e)}).__getitem__) for e in own]
                if any(map(isnan, moved)):
                    return centre, inf, inf
                below = hypot(below, min(0, *(each - centre for each in moved)))
                above = hypot(above, max(0, *(each - centre for each in moved)))
        return centre, below, above


def _divisors(formula: Expression) -> Iterator[Expression]:
    if isinstance(formula, Operation):
        if formula.symbol == "/":
            yield formula.right
        yield from _divisors(formula.left)
        yield from _divisors(formula.right)


def _share_met(part: Part, risk: float) -> Ends:
    low, high = rate_bounds(part.source, part.sample_numbers, part.samples == 0, risk)
    return 1 - high, 1 - low
