"""Measures a victim beside its neighbours, in batches, and spends each where the answer is still open."""

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from memscope.decisions.explain.attribution import FEWEST_ROUNDS, Weighing
from memscope.decisions.explain.evidence import ALONE, Evidence
from memscope.decisions.explain.neighbours import BESIDE, CACHE, MEMORY, Neighbour, Neighbours
from memscope.decisions.explain.sampler import PUBLISHED, Sampler, State
from memscope.errors import RunError
from memscope.inputs.units import rough_time
from memscope.report.labels import counted
from memscope.targets.target import Say

LEAST_VISITS = 25
"""One beside each neighbour, and then two more rounds of the few that decide."""


class _Stage(NamedTuple):
    share: float
    """Of the time that is left, for one batch."""
    least_rounds: int
    most_rounds: int
    rounds_of_extras: int
    """A neighbour that is not needed joins only if the batch can still have so many rounds."""


# First each neighbour is met, then the cause is settled, and the rest of the time narrows the figures.
_SURVEY, _DECIDING, _REFINING = _Stage(0.35, 1, 3, 1), _Stage(0.5, 2, 6, 5), _Stage(0.9, 1, 5, 3)
# Once the cause is known, a figure gets no more rounds than this.
_ENOUGH_ROUNDS = 15
# The upper end of an interval over the lower, at which the worst slowdown is known well enough.
_NARROW = 1.15
# Batches in which a neighbour had its turn and gave no round, after which it is given up.
_MOST_BLANKS = 3


class Inquiry:
    def __init__(self, sampler: Sampler, neighbours: Neighbours, limit: float, say: Say) -> None:
        self._sampler, self._neighbours, self._limit, self._say = sampler, neighbours, limit, say
        self._by_state = {PUBLISHED: Evidence()}
        self._blanks: dict[str, int] = {}
        if (missing := neighbours.missing_thief()) and missing not in neighbours.all:
            neighbours.add(missing)

    def _weighing(self, state: State) -> Weighing:
        return Weighing(self._neighbours, self._by_state[state], self._limit)

    def run(self, *, once: bool = False) -> tuple[Weighing, State]:
        """With `once`, each neighbour gets one round. The result is of one state of the machine."""
        sampler = self._sampler
        sampler.allow_waiting(LEAST_VISITS)
        while True:
            if self._by_state[PUBLISHED].count(ALONE):
                # Rounds of another state could no longer add to the answer.
                sampler.patience = sampler.left
            weighing = self._weighing(PUBLISHED if sampler.patience else sampler.state)
            batch, rounds = self._next_batch(weighing)
            if not rounds:
                break
            rounds = 1 if once else rounds
            self._say(
                f"Measuring it beside {counted(len(batch), 'neighbour')}, for {counted(rounds, 'round')};"
                f" {rough_time(1e9 * sampler.left)} left."
            )
            self._measure(batch, rounds, weighing.evidence)
            if once:
                break
        return self._result()

    def _measure(self, batch: Sequence[Neighbour], rounds: int, like: Evidence) -> None:
        def rounds_of(neighbour: Neighbour) -> int:
            return sum(evidence.count(neighbour.name) for evidence in self._by_state.values())

        before = [rounds_of(each) for each in batch]
        self._sampler.measure(batch, rounds, self._by_state, like)
        for each, count in zip(batch, before, strict=True):
            self._blanks[each.name] = self._blanks.get(each.name, 0) + (rounds_of(each) == count)

    def _result(self) -> tuple[Weighing, State]:
        def merit(state: State) -> tuple[bool, int]:
            rounds = self._by_state[state].count(ALONE)
            return state == PUBLISHED and rounds > 0, rounds

        state = max(self._by_state, key=merit)
        weighing = self._weighing(state)
        if not weighing.measured:
            causes = (cause for each in self._by_state.values() for cause in each.disturbances.values())
            raise RunError(
                f"no round could be measured: {next(causes, 'the time ran out')}",
                "Stop other work on the machine, or raise --time.",
            )
        return weighing, state

    def _next_batch(self, weighing: Weighing) -> tuple[list[Neighbour], int]:
        """Its neighbours and its rounds, which are 0 if nothing is open or no time is left."""
        evidence = weighing.evidence
        self._add_budgets(weighing)
        usable = {
            each.name: each
            for each in self._neighbours.all
            if each.name not in evidence.failures and self._blanks.get(each.name, 0) < _MOST_BLANKS
        }
        unmet = [each for each in usable.values() if not evidence.count(each.name) and not each.budget]
        if needed := [each for each in unmet if each.is_essential or each.name in self._references()]:
            return self._fitted(needed, unmet, _SURVEY, evidence)
        needed = [usable[name] for name in dict.fromkeys(weighing.attribute().deciding) if name in usable]
        wanted = [each for each in self._open_figures(weighing) if each.name in usable]
        return self._fitted(needed, wanted, _DECIDING if needed else _REFINING, evidence)

    def _fitted(
        self, needed: Sequence[Neighbour], wanted: Sequence[Neighbour], stage: _Stage, evidence: Evidence
    ) -> tuple[list[Neighbour], int]:
        """All that are needed, and in their order as many of those wanted as there is time for."""
        left, batch = self._sampler.left, list(needed)
        for each in wanted:
            seconds = stage.rounds_of_extras * self._sampler.round_seconds([*batch, each], evidence)
            if each not in batch and seconds <= stage.share * left:
                batch.append(each)
        seconds = self._sampler.round_seconds(batch, evidence)
        if not batch or seconds > left:
            return [], 0
        least = min(stage.least_rounds, int(left / seconds))
        return batch, max(least, min(stage.most_rounds, int(stage.share * left / seconds)))

    def _references(self) -> list[str]:
        """Those that tell the speed of a thief's hits, and that of its misses."""
        thieves, missing = self._neighbours.of(CACHE), self._neighbours.missing_thief()
        return [thieves[0].name, missing.name] if missing else []

    def _add_budgets(self, weighing: Weighing) -> None:
        """The budgets follow from what the worst stressor of the memory has moved."""
        worst = weighing.worst_of(MEMORY)
        if worst and not self._neighbours.budgets_of(worst) and weighing.slowdown(worst).value >= self._limit:
            rate = weighing.evidence.rate(worst.name)
            if not isnan(rate):
                self._neighbours.add_budgets(worst, rate)

    def _open_figures(self, weighing: Weighing) -> list[Neighbour]:
        """The most wanted first: the worst slowdown, real neighbours, the curves, and the other channels."""
        neighbours, evidence = self._neighbours, weighing.evidence
        worst, memory = weighing.worst_of(*neighbours.channels), weighing.worst_of(MEMORY)
        curves = [*(neighbours.budgets_of(memory) if memory else ()), *neighbours.of(CACHE)]
        leaders = filter(None, map(weighing.worst_of, neighbours.channels))
        found = []
        for each in filter(None, [worst, *neighbours.of(BESIDE), *curves, *leaders]):
            slowdown, rounds = weighing.slowdown(each), evidence.count(each.name)
            is_wide = (each is worst or each.channel == BESIDE) and slowdown.high > _NARROW * slowdown.low
            is_undecided = slowdown.value < self._limit < slowdown.high
            if rounds < FEWEST_ROUNDS or (rounds < _ENOUGH_ROUNDS and (is_wide or is_undecided)):
                found.append(each)
        return found
