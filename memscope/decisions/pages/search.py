"""Measures importance: each candidate is moved alone to the fast memory, and the program is timed.

The larger objects are candidates by themselves. The smaller ones are moved in groups, and a group is
divided only if it gains. Then the objects that gain are halved, twice at a time, while their parts differ.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isnan, nan

import numpy as np

from memscope.analysis.samples import Floats
from memscope.decisions.pages.gains import NEGLIGIBLE, Timings, parts_differ, unsettled
from memscope.decisions.pages.inventory import Inventory
from memscope.decisions.pages.plans import Piece, cost_of, divided, planned_objects, task_table, whole
from memscope.decisions.pages.profile import Gain, Object, Part, Unmeasured
from memscope.decisions.pages.trials import Trials
from memscope.decisions.readings import typical
from memscope.errors import RunError
from memscope.inputs.units import format_size
from memscope.report.labels import counted

Candidate = tuple[Piece, ...]
"""What is moved together."""

LEAST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 3, 4, 24
# Parts that have not been told apart by then differ too little to matter.
_MOST_ROUNDS_OF_PARTS = 8
_MOST_AT_ONCE, _SPLIT, _DEEPEST, _PARENTS_AT_ONCE = 8, 4, 3, 2
# The first objects may take this share of the search's time, so that some is left for groups and parts.
_SHARE_FOR_OBJECTS = 0.85
# Where time is short, all get few rounds in this share of it, and the leaders get the rest.
_SHARE_FOR_ALL, _FEWEST_ROUNDS, _FEWEST_AT_ONCE = 0.65, 2, 5
# An object under this share of the largest goes into a group even where there is time for it alone.
_SMALL = 1 / 256
# Only what gains this share of the best gain is divided.
_WORTH_DIVIDING = 0.5
_NONE = "none"


@dataclass(frozen=True)
class Memories:
    fast: str
    slow: str
    unit: int
    capacity: int
    """Of the fast one."""


class Search:
    def __init__(
        self,
        trials: Trials,
        inventory: Inventory,
        memories: Memories,
        say: Callable[[str], None],
        *,
        emulated: bool,
    ) -> None:
        self._trials, self._inventory, self._memories, self._say = trials, inventory, memories, say
        self._objects, self._emulated = inventory.objects, emulated
        self._timings: dict[Candidate, Timings] = {}
        self._reasons: dict[int, str] = {}
        """Why an object has no importance."""
        self._parts: dict[Piece, list[Piece]] = {}
        self._responses: list[float] = []
        self.cut_short = False
        """Whether the time ran out before the answer was settled."""

    def _plan(self, moved: Candidate, owners: Sequence[int]) -> dict[str, object]:
        """All of `owners` are laid out by the placer in every case, so that only the memory differs."""
        memories = dict.fromkeys(moved, self._memories.fast)
        planned = planned_objects(self._objects, memories, self._memories.slow, owners)
        return task_table(self._inventory.programs, self._inventory.seen, planned)

    def _give_up_on(self, candidate: Candidate, cause: str) -> None:
        for piece in candidate:
            if (
                piece == whole(self._objects, piece.owner)
                or (whole(self._objects, piece.owner),) not in self._timings
            ):
                self._reasons[piece.owner] = f"the program failed with it moved: {cause}"
        self._timings.pop(candidate, None)

    def _measure(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, Floats]:
        """The rounds of those that did not fail."""
        owners = [at for at in range(len(self._objects)) if at not in self._reasons]
        cases = {f"candidate {number}": each for number, each in enumerate(candidates, 1)}
        plans = {case: self._plan(each, owners) for case, each in {_NONE: (), **cases}.items()}
        measured = self._trials.of_plans(plans, rounds)
        if cause := measured.failures.get(_NONE):
            absent = [at for at in owners if f'"{self._objects[at].name}" is in its placement' in cause]
            if not absent:
                raise RunError(f"it failed with its objects in {self._memories.slow}: {cause}")
            self._reasons[absent[0]] = "it does not appear in every run"
            rest = [tuple(piece for piece in each if piece.owner != absent[0]) for each in candidates]
            return self._measure([each for each in rest if each], rounds) if any(rest) else {}
        self._responses += measured.responses[_NONE].tolist()
        for case, each in cases.items():
            if case in measured.failures:
                self._give_up_on(each, measured.failures[case])
            else:
                self._timings.setdefault(each, Timings()).add(measured.times[_NONE], measured.times[case])
        return {each: measured.times[case] for case, each in cases.items() if case not in measured.failures}

    def _rounds(self, cases: int, end: float, done: int, least: int) -> int:
        """For the next campaign, or 0 without time. Later ones are longer, since each has overhead."""
        if self._emulated:
            return 0 if done else _FEWEST_ROUNDS
        wanted = min(max(_USUAL_ROUNDS, done // 2), _MOST_ROUNDS - done)
        rounds = min(wanted, self._trials.visits_before(end) // (cases + 1))
        self.cut_short |= wanted > 0 and rounds < least
        return rounds if rounds >= least else 0

    def _saved(self, candidate: Candidate) -> float:
        value = self._timings[candidate].saved().value
        return 0 if isnan(value) else value

    @property
    def _best(self) -> float:
        return max(map(self._saved, self._timings), default=0)

    def _gains(self, candidate: Candidate) -> bool:
        saved = self._timings[candidate].saved() if candidate in self._timings else None
        return (
            saved is not None
            and saved.low > 0
            and saved.value >= max(NEGLIGIBLE, _WORTH_DIVIDING * self._best)
        )

    def _compare(self, candidates: Sequence[Candidate], end: float) -> list[Candidate]:
        """Until the ranking is settled. Returns those that were measured."""
        done, best = 0, self._best
        rounds = self._rounds(len(candidates), end, 0, _FEWEST_ROUNDS)
        if not rounds and self._timings:
            return []
        affordable = int(_SHARE_FOR_ALL * self._trials.visits_before(end)) // (len(candidates) + 1)
        rounds = max(min(rounds, affordable), _FEWEST_ROUNDS)
        measured = list(self._measure(candidates, rounds))
        while measured := [each for each in measured if each in self._timings]:
            done += rounds
            active = [measured[at] for at in unsettled([self._timings[each] for each in measured], best)]
            room = max(self._trials.visits_before(end) // _FEWEST_ROUNDS - 1, 2)
            active = sorted(active, key=self._saved, reverse=True)[:room]
            if not active or not (rounds := self._rounds(len(active), end, done, _FEWEST_ROUNDS)):
                break
            self._say(f"Timing {len(active)} of them again.")
            self._measure(active, rounds)
        return measured

    def _groups(self, pieces: Sequence[Piece], count: int) -> Iterator[Candidate]:
        """`count` groups of about equal length, or more if such a group would not fit the fast memory."""
        group: list[Piece] = []
        for piece in pieces:
            is_full = cost_of(self._objects, [*group, piece]) > self._memories.capacity
            if group and (is_full or len(group) == ceil(len(pieces) / count)):
                yield tuple(group)
                group = []
            group.append(piece)
        if group:
            yield tuple(group)

    def _first_candidates(self, at_once: int) -> list[Candidate]:
        """An object that is larger than the fast memory is measured in parts, after all that fit."""
        fitting, parts, capacity = [], [], self._memories.capacity
        for at, each in enumerate(self._objects):
            room = capacity // each.copies // self._memories.unit * self._memories.unit * each.copies
            if each.cost() <= capacity:
                fitting.append(whole(self._objects, at))
            elif each.cost() <= _MOST_AT_ONCE * room:
                piece = whole(self._objects, at)
                self._parts[piece] = divided(each, piece, ceil(each.cost() / room), self._memories.unit)
                parts += [(part,) for part in self._parts[piece]]
            else:
                self._reasons[at] = f"it is far larger than the fast memory's {format_size(capacity)}"
        sizes = [self._objects[piece.owner].used for piece in fitting]
        alone = len([size for size in sizes if size >= _SMALL * max(sizes)])
        if len(fitting) > at_once:
            alone = min(alone, at_once - 1)
        return [*((piece,) for piece in fitting[:alone]), *self._groups(fitting[alone:], 1), *parts]

    def _rank(self, end: float) -> None:
        first_end = end - (1 - _SHARE_FOR_OBJECTS) * (end - time.monotonic())
        affordable = self._trials.visits_before(first_end) // LEAST_ROUNDS - 1
        at_once = min(max(affordable, _FEWEST_AT_ONCE), _MOST_AT_ONCE)
        waiting, until = self._first_candidates(at_once), first_end
        while waiting:
            batch, waiting = waiting[:at_once], waiting[at_once:]
            count = len({piece.owner for each in batch for piece in each})
            self._say(f"Timing it with {counted(count, 'object')} in {self._memories.fast}, in turn.")
            measured, until = self._compare(batch, until), end
            gaining = [each for each in measured if len(each) > 1 and self._gains(each)]
            waiting = [*(part for each in gaining for part in self._groups(each, _SPLIT)), *waiting]
            if not measured and self.cut_short:
                return

    def _divide(self, parents: Sequence[Piece], end: float) -> list[Piece]:
        """Returns the parts of those whose parts differ."""
        unit = self._memories.unit
        parts = {each: divided(self._objects[each.owner], each, _SPLIT, unit) for each in parents}
        rows = {each: np.empty((len(own), 0)) for each, own in parts.items() if len(own) > 1}
        found, done = [], 0
        while rows and done < _MOST_ROUNDS_OF_PARTS:
            candidates = [(part,) for each in rows for part in parts[each]]
            if not (
                rounds := self._rounds(len(candidates), end, done, _FEWEST_ROUNDS if done else LEAST_ROUNDS)
            ):
                break
            self._say(f"Timing it with {len(candidates)} parts in {self._memories.fast}, in turn.")
            times, done = self._measure(candidates, rounds), done + rounds
            for each in list(rows):
                verdict: bool | None = False
                if all((part,) in times for part in parts[each]):
                    rows[each] = np.hstack([rows[each], [times[part,] for part in parts[each]]])
                    verdict = parts_differ(rows[each], self._saved((each,)))
                if verdict:
                    self._parts[each] = parts[each]
                    found += parts[each]
                if verdict is not None:
                    del rows[each]
        return found

    def run(self, end: float) -> None:
        self._rank(end)
        pieces = [each[0] for each in self._timings if len(each) == 1]
        for _ in range(0 if self._emulated else _DEEPEST):
            gaining = [each for each in pieces if self._gains((each,))]
            gaining.sort(key=lambda each: -self._saved((each,)))
            pieces = self._divide(gaining[:_PARENTS_AT_ONCE], end)

    @property
    def time(self) -> float:
        """The ns of a run or job, with all in the slow memory."""
        return typical(np.array(self._responses)) if self._responses else nan

    def _gain(self, candidate: Candidate) -> Gain | None:
        timings = self._timings.get(candidate)
        return timings.gain(self.time) if timings and len(timings.after) else None

    def _leaves(self, piece: Piece) -> list[Part] | None:
        """None if one of them has no valid round."""
        below = [self._leaves(part) for part in self._parts.get(piece, ())]
        if below and all(below):
            return [leaf for each in below for leaf in each or ()]
        gain = self._gain((piece,))
        return [Part(start=piece.start, end=piece.end, **dict(gain))] if gain else None

    def _result(self, owner: int) -> Object | None:
        each, piece = self._objects[owner], whole(self._objects, owner)
        leaves = self._leaves(piece) or []
        parts = tuple(leaves) if len(leaves) > 1 else ()
        if gain := self._gain((piece,)):
            return each.model_copy(update=dict(gain) | {"parts": parts})
        if parts:
            intervals = [part.interval for part in parts if part.interval]
            interval = tuple(map(sum, zip(*intervals, strict=True))) if len(intervals) == len(parts) else None
            summed = {"importance": sum(part.importance for part in parts), "interval": interval}
            return each.model_copy(update=summed | {"parts": parts})
        for group in sorted((group for group in self._timings if piece in group), key=len):
            if gain := self._gain(group):
                share = round(gain.importance * each.used / sum(self._objects[at.owner].used for at in group))
                # It may have all of the group's gain, or none.
                either = gain.interval and (min(gain.interval[0], 0), max(gain.interval[1], 0))
                own = {"importance": share, "interval": either, "measured_with": len(group) - 1}
                return each.model_copy(update=own)
        return None

    def results(self) -> tuple[list[Object], list[Unmeasured]]:
        """The objects that were measured, the most important first, and the others."""
        measured, others = [], []
        for owner, each in enumerate(self._objects):
            if owner not in self._reasons and (result := self._result(owner)):
                measured.append(result)
            else:
                reason = self._reasons.get(owner, "there was no time, or no valid round")
                others.append(Unmeasured(name=each.name, size=each.size, reason=reason))
        return sorted(measured, key=lambda each: -each.importance), others
