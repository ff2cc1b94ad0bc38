"""What changed between two results, point by point, with simultaneous confidence intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, hypot, inf, isfinite, isnan, log, nan
from typing import Literal, NamedTuple

import numpy as np

from memscope.analysis.bounds import bounded, is_stated, ratio_of_bounded
from memscope.analysis.findings import MAIN_VARIABLES, too_short
from memscope.analysis.intervals import (
    burst_length,
    difference_interval,
    drift_margin,
    ratio_interval,
    risk_for,
    share_interval,
)
from memscope.analysis.leeway import Leeway
from memscope.analysis.machine_change import MachineChange
from memscope.analysis.matching import Gap, Matching, Pair, what_differs
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint
from memscope.analysis.provenance import records_of, runs_of
from memscope.analysis.samples import Floats
from memscope.analysis.source import Source
from memscope.analysis.states import Move
from memscope.campaign.statistic import MISSES, is_percentile
from memscope.errors import InputError

PASSED, CHANGED, CANNOT_TELL = 0, 1, 3
"""The exit statuses."""

# Rounds cannot show what lasts a whole run. A run is taken to vary by this share of what its fifths do.
_RUN_VARIANCE = 0.5
_PARTS_OF_A_RUN = 5
# The share of a point's jobs that one stall of the machine is taken to be able to make late.
_ONE_STALL = 0.05

FailOn = Literal["change", "worse"]
Verdict = Literal[
    "slower",
    "worse",
    "changed",
    "faster",
    "better",
    "machine moved",
    "unclear",
    "unchanged",
    "no interval",
    "too few samples",
    "too short to time",
]


class Interval(NamedTuple):
    value: float
    low: float = nan
    high: float = nan


@dataclass(frozen=True, eq=False)
class Change:
    pair: Pair
    values: tuple[float, float]
    """A's and B's."""
    estimate: Interval
    """A ratio, above 1 where B is worse or, without a direction, higher. Or else B's value less A's."""
    is_ratio: bool
    tolerated: tuple[float, float]
    """The estimates that the threshold allows."""
    machine: Leeway
    """What a change of the machine between A and B may have done to it."""

    def _without_machine(self, low: float, high: float) -> tuple[float, float]:
        if self.is_ratio:
            return low / self.machine.slower, high * self.machine.faster
        # No factor says how many deadlines a slower machine misses.
        return (-inf, inf) if self.machine.moved and not isnan(low) else (low, high)

    @property
    def possible(self) -> tuple[float, float]:
        """The interval of the program's own change, whatever part the machine had."""
        return self._without_machine(self.estimate.low, self.estimate.high)

    def _is_past(self, low: float, high: float) -> bool:
        least, most = self.tolerated
        return low > most or high < least

    def may_count(self, fail_on: FailOn) -> bool:
        """Whether the estimate could fail the comparison, had the machine stayed the same."""
        least, most = self.tolerated
        low, high = self._without_machine(self.estimate.value, self.estimate.value)
        worse_if_lower = not self.pair.better or (self.pair.better == "higher" and not self.is_ratio)
        return high > most or (low < least and (fail_on == "change" or worse_if_lower))

    @property
    def too_short(self) -> bool:
        return any(self._short_sides)

    @property
    def slowdown(self) -> float:
        """NaN where none can be stated."""
        return self.estimate.value if self.is_ratio and not self.too_short else nan

    @property
    def spans_runs(self) -> bool:
        """Whether one side's own samples come from several runs."""
        return any(len(runs_of(point.visit_ids)) > 1 for point in (self.pair.before, self.pair.after))

    @cached_property
    def verdict(self) -> Verdict:
        (low, high), (least, most) = self.possible, self.tolerated
        # A program that could be timed on one side, and is far quicker on the other, has changed.
        if self._is_past(low, high) and not all(self._short_sides):
            if not self.pair.better:
                return "changed"
            if self.pair.variable in MAIN_VARIABLES:
                return "slower" if self._leans_worse else "faster"
            return "worse" if self._leans_worse else "better"
        if self.too_short:
            return "too short to time"
        if isnan(self.estimate.value):
            return "too few samples"
        if isnan(low):
            return "no interval"
        explained = self._is_past(self.estimate.low, self.estimate.high)
        if explained or (self.machine.moved and self.may_count("change")):
            return "machine moved"
        return "unchanged" if least <= low and high <= most else "unclear"

    @property
    def found(self) -> bool:
        return self.verdict in ("slower", "worse", "changed", "faster", "better")

    def counts(self, fail_on: FailOn) -> bool:
        """Whether the estimate lies past the threshold, on a side that fails the comparison."""
        least, most = self.tolerated
        return not least <= self.estimate.value <= most and (fail_on == "change" or self._leans_worse)

    @cached_property
    def is_excused(self) -> bool:
        """Whether a few misses differ, and only by jobs whose CPU other work took."""
        if self.pair.stat != MISSES or self.verdict != "unclear" or abs(self.estimate.value) >= _ONE_STALL:
            return False
        before, after = (
            each.unexcused / each.jobs for each in map(Misses.at, (self.pair.before, self.pair.after))
        )
        least, most = self.tolerated
        return self.counts("change") and least <= after - before <= most

    @property
    def _short_sides(self) -> list[bool]:
        return [too_short(self.pair.variable, point) for point in (self.pair.before, self.pair.after)]

    @property
    def _leans_worse(self) -> bool:
        """Without a direction, either way may be worse."""
        before, after = self.values
        return {"lower": after > before, "higher": after < before}.get(self.pair.better, True)


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[Change]
    gaps: Sequence[Gap]
    common: Sequence[tuple[DataPoint, DataPoint]]
    """The points that both sides have, with values or without."""
    threshold: float
    fail_on: FailOn
    shared: int
    """Points left out because both results hold the very same records of them."""
    new: int
    """Points left out because only B has them."""
    without_tail: int
    """Points with a deadline whose p99 is not judged, since a side took too few jobs."""
    steps: Sequence[Move]
    """How each control went from A to B, where both are of one machine."""

    @property
    def broken(self) -> list[Gap]:
        """What failed or is missing in B."""
        return [gap for gap in self.gaps if gap.fails_b]

    @property
    def failing(self) -> list[Change]:
        return [change for change in self.changes if change.found and change.counts(self.fail_on)]

    @property
    def undecided(self) -> list[Change]:
        """The points that keep B from passing, although no change is shown."""
        # A command that is too short to time is still judged, if it reports a figure.
        judged = {change.pair.after.visit_ids for change in self.changes if not change.too_short}
        return [
            change
            for change in self.changes
            if change.verdict in ("no interval", "too few samples")
            or (change.verdict == "machine moved" and change.may_count(self.fail_on))
            or (change.verdict == "unclear" and change.counts(self.fail_on) and not change.is_excused)
            or (change.verdict == "too short to time" and change.pair.after.visit_ids not in judged)
        ]

    @cached_property
    def status(self) -> int:
        if self.broken or self.failing:
            return CHANGED
        return CANNOT_TELL if self.gaps or self.undecided else PASSED


def compare_sources(
    sides: Sequence[tuple[Source | None, Source | None]], threshold: float, fail_on: FailOn = "change"
) -> Comparison:
    """`sides` has each experiment in A and in B; None where one lacks it."""
    matching = Matching()
    for before, after in sides:
        matching.add(before, after)
    gaps = list(
        {(gap.lack, gap.source, *gap.place.items(), gap.cause): gap for gap in matching.gaps}.values()
    )
    if not matching.common and not any(gap.lack == "failed in B" for gap in gaps):
        hints = (what_differs(before, after) for before, after in sides if before and after)
        raise InputError("the two results have no point in common", next(hints, ""))
    fresh, shared = [], set()
    for pair in _distinct(matching.pairs):
        if records_of(pair.before.visit_ids) & records_of(pair.after.visit_ids):
            shared.add(pair.after.visit_ids)
        else:
            fresh.append(pair)
    if not fresh and not gaps:
        raise InputError(
            "A and B hold the same records, so nothing can differ",
            "Measure B into another --results folder. In the same folder, a run reuses a finished experiment"
            " of loops, or one with reuse = true, unless it has --fresh.",
        )
    among = sum(map(_has_rounds, fresh))
    drifts, machine = _drifts(fresh), MachineChange()
    changes = [
        _change(pair, among, threshold, drifts.get(_family(pair), 0), machine.leeway(pair)) for pair in fresh
    ]
    steps = machine.typical_steps(fresh)
    return Comparison(
        changes,
        gaps,
        matching.common,
        threshold,
        fail_on,
        len(shared),
        matching.new,
        len(matching.without_tail),
        steps,
    )


def _distinct(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """At 0 stressors one measurement stands for every kind of stress; it is judged once."""
    seen = set()
    for pair in pairs:
        # The same records may be read in several ways, as against two deadlines.
        sides = [(point.visit_ids or point, point.samples.tobytes()) for point in (pair.before, pair.after)]
        if (identity := (pair.variable, pair.stat, *sides)) not in seen:
            seen.add(identity)
            yield pair


def _has_rounds(pair: Pair) -> bool:
    return len(pair.before.rounds) > 1 and len(pair.after.rounds) > 1


def _has_ratio(pair: Pair) -> bool:
    sides = pair.before, pair.after
    if pair.stat == "median":
        return all(point.rounds.min() > 0 for point in sides)
    return pair.stat != MISSES and all(point.samples.min() > 0 for point in sides)


def _family(pair: Pair) -> str:
    """All times share one estimate of drift; any other figure has its own."""
    return "" if pair.variable in MAIN_VARIABLES else pair.variable


def _drifts(pairs: Sequence[Pair]) -> dict[str, float]:
    """The variance that whole runs add to the logarithm of a ratio, judged by each family's typical point."""
    variances: dict[str, list[list[float]]] = {}
    for pair in pairs:
        timed = not any(too_short(pair.variable, point) for point in (pair.before, pair.after))
        if timed and _has_rounds(pair) and _has_ratio(pair):
            sides = [_slow_variance(np.log(point.rounds)) for point in (pair.before, pair.after)]
            variances.setdefault(_family(pair), []).append(sides)
    return {name: _RUN_VARIANCE * float(np.median(each, axis=0).sum()) for name, each in variances.items()}


def _slow_variance(rounds: Floats) -> float:
    """The variance between blocks of rounds. Faster changes average out within a block."""
    parts = np.array_split(rounds, min(_PARTS_OF_A_RUN, len(rounds)))
    return float(np.var([part.mean() for part in parts], ddof=1))


def _change(pair: Pair, among: int, threshold: float, drift: float, machine: Leeway) -> Change:
    """`among` intervals are to hold together."""
    is_ratio, sides = _has_ratio(pair), (pair.before, pair.after)
    if pair.stat == MISSES:
        values, estimate = _more_misses(pair, risk_for(among))
    elif not all(is_stated(point, pair.stat) for point in sides):
        values, estimate = (
            (bounded(sides[0], pair.stat).value, bounded(sides[1], pair.stat).value),
            Interval(nan),
        )
    elif pair.stat == "median":
        values, estimate = (
            _ratio(pair, risk_for(among), drift) if is_ratio else _difference(pair, risk_for(among))
        )
    else:
        values = pair.before.value(pair.stat), pair.after.value(pair.stat)
        estimate = _other_ratio(pair, among, drift) if is_ratio else _other_difference(pair, among)
    allowance = threshold * abs(values[0])
    tolerated = (1 / (1 + threshold), 1 + threshold) if is_ratio else (-allowance, allowance)
    return Change(pair, values, estimate, is_ratio, tolerated, machine)


def _base_and_other(pair: Pair) -> tuple[DataPoint, DataPoint]:
    """A ratio of the second over the first is above 1 where B is worse."""
    return (pair.after, pair.before) if pair.better == "higher" else (pair.before, pair.after)


def _ratio(pair: Pair, risk: float, drift: float) -> tuple[tuple[float, float], Interval]:
    base, other = _base_and_other(pair)
    if not _has_rounds(pair):
        return (pair.before.y.value, pair.after.y.value), Interval(other.y.value / base.y.value)
    values = exp(np.log(pair.before.rounds).mean()), exp(np.log(pair.after.rounds).mean())
    return values, Interval(*ratio_interval(base.rounds, other.rounds, risk, drift))


def _difference(pair: Pair, risk: float) -> tuple[tuple[float, float], Interval]:
    """For a figure that reaches zero or less, and so has no logarithm."""
    before, after = pair.before.rounds, pair.after.rounds
    values = float(before.mean()), float(after.mean())
    if not _has_rounds(pair):
        return values, Interval(values[1] - values[0])
    return values, Interval(*difference_interval(before, after, risk, _own_drift(pair)))


def _own_drift(pair: Pair) -> float:
    return _RUN_VARIANCE * (_slow_variance(pair.before.rounds) + _slow_variance(pair.after.rounds))


def _other_ratio(pair: Pair, among: int, drift: float) -> Interval:
    """Of any statistic but the median. The estimate is that of all samples, and the interval holds it."""
    stat, (base, other) = pair.stat, _base_and_other(pair)
    value = other.value(stat) / base.value(stat)
    if not _has_rounds(pair):
        return Interval(value)
    if not is_percentile(stat):
        _, low, high = ratio_interval(
            base.valid_rounds(stat), other.valid_rounds(stat), risk_for(among), drift
        )
        return Interval(value, min(low, value), max(high, value))
    ratio = ratio_of_bounded(bounded(base, stat, among=among), bounded(other, stat, among=among))
    below, above = (hypot(log(end / value), drift_margin(drift)) for end in (ratio.low, ratio.high))
    return Interval(value, value / exp(below), value * exp(above))


def _other_difference(pair: Pair, among: int) -> Interval:
    stat, sides = pair.stat, (pair.before, pair.after)
    value = pair.after.value(stat) - pair.before.value(stat)
    if not _has_rounds(pair):
        return Interval(value)
    if not is_percentile(stat):
        rounds = pair.before.valid_rounds(stat), pair.after.valid_rounds(stat)
        _, low, high = difference_interval(*rounds, risk_for(among), _own_drift(pair))
        return Interval(value, min(low, value), max(high, value))
    (before, after), margin = (
        (bounded(point, stat, among=among) for point in sides),
        drift_margin(_own_drift(pair)),
    )
    below = hypot(after.value - after.low, before.high - before.value, margin)
    above = hypot(after.high - after.value, before.value - before.low, margin)
    return Interval(value, value - below, value + above) if isfinite(below + above) else Interval(value)


def _more_misses(pair: Pair, risk: float) -> tuple[tuple[float, float], Interval]:
    """The difference of two shares, with Newcombe's interval from each share's own."""
    first, second = Misses.at(pair.before), Misses.at(pair.after)
    values, rise = (first.share, second.share), second.share - first.share
    if not _has_rounds(pair):
        return values, Interval(rise)
    bursts = [burst_length(first.jobs, pair.before.rounds), burst_length(second.jobs, pair.after.rounds)]
    if abs(rise) < _ONE_STALL:
        # One stall of the machine could explain these misses, so they prove no change.
        bursts = [max(bursts)] * 2
    first_low, first_high = share_interval(first.share, first.jobs / bursts[0], risk)
    second_low, second_high = share_interval(second.share, second.jobs / bursts[1], risk)
    below = np.hypot(second.share - second_low, first_high - first.share)
    above = np.hypot(second_high - second.share, first.share - first_low)
    return values, Interval(rise, rise - float(below), rise + float(above))
