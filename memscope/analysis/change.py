"""What changed between two results, point by point, with simultaneous confidence intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan, nan
from typing import Literal

from memscope.analysis.change_intervals import (
    ONE_STALL,
    Drifts,
    Interval,
    drifts_of,
    estimate_of,
    has_ratio,
    has_rounds,
)
from memscope.analysis.findings import MAIN_VARIABLES, too_short
from memscope.analysis.leeway import Leeway
from memscope.analysis.machine_change import MachineChange
from memscope.analysis.matching import Gap, Matching, Pair, what_differs
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint
from memscope.analysis.provenance import records_of, runs_of
from memscope.analysis.source import Source
from memscope.analysis.states import Move
from memscope.campaign.statistic import MISSES
from memscope.errors import InputError

PASSED, CHANGED, CANNOT_TELL = 0, 1, 3
"""The exit statuses."""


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
        return high > most or (low < least and (fail_on == "change" or not self.pair.better))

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
        if self.pair.stat != MISSES or self.verdict != "unclear" or abs(self.estimate.value) >= ONE_STALL:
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
    among = sum(map(has_rounds, fresh))
    drifts, machine = drifts_of(fresh), MachineChange()
    changes = [_change(pair, among, threshold, drifts, machine.leeway(pair)) for pair in fresh]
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


def _change(pair: Pair, among: int, threshold: float, drifts: Drifts, machine: Leeway) -> Change:
    values, estimate = estimate_of(pair, among, drifts)
    is_ratio, allowance = has_ratio(pair), threshold * abs(values[0])
    tolerated = (1 / (1 + threshold), 1 + threshold) if is_ratio else (-allowance, allowance)
    return Change(pair, values, estimate, is_ratio, tolerated, machine)
