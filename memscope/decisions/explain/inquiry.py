"""Measures a victim beside its neighbours, in batches, and spends each where the answer is still open."""

from collections.abc import Sequence
from math import isnan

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

# Of the time that is left, the first batch takes the first share, and each later one the second.
_SHARE_OF_THE_SURVEY, _SHARE_OF_A_BATCH = 0.45, 0.5
_MOST_ROUNDS_IN_A_BATCH = 6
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
            return state == PUBLISHED and rounds >= FEWEST_ROUNDS, rounds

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
        evidence, left = weighing.evidence, self._sampler.left
        usable = {
            each.name: each
            for each in self._add_budgets(weighing)
            if each.name not in evidence.failures and self._blanks.get(each.name, 0) < _MOST_BLANKS
        }
        unmet = [each.name for each in usable.values() if not evidence.count(each.name) and not each.budget]
        # The thieves' speeds are read against one another, so the survey needs the least and the reference.
        needed = [name for name in unmet if usable[name].is_essential or name in self._references()]
        if needed:
            wanted, share, most = unmet, _SHARE_OF_THE_SURVEY, FEWEST_ROUNDS
        else:
            needed = [name for name in dict.fromkeys(weighing.attribute().deciding) if name in usable]
            wanted = [each.name for each in self._open_figures(weighing) if each.name in usable]
            share, most = _SHARE_OF_A_BATCH, _MOST_ROUNDS_IN_A_BATCH
        batch = [usable[name] for name in needed]
        for name in (name for name in dict.fromkeys(wanted) if name not in needed):
            # Each round has the victim alone as well, so a batch with time for only one is wasteful.
            room = share * left if needed else left
            if 2 * self._sampler.round_seconds([*batch, usable[name]], evidence) <= room:
                batch.append(usable[name])
        seconds = self._sampler.round_seconds(batch, evidence)
        if not batch or seconds > left:
            return [], 0
        return batch, min(
            most, max(int(share * left / seconds), min(2, int(left / seconds)) if not unmet else 1)
        )

    def _references(self) -> list[str]:
        thieves, missing = self._neighbours.of(CACHE), self._neighbours.missing_thief()
        return [thieves[0].name, missing.name] if missing else []

    def _add_budgets(self, weighing: Weighing) -> list[Neighbour]:
        """Gives all neighbours. The budgets follow from what the worst stressor of the memory has moved."""
        worst = weighing.worst_of(MEMORY)
        if worst and not self._neighbours.budgets_of(worst) and weighing.slowdown(worst).value >= self._limit:
            rate = weighing.evidence.rate(worst.name)
            if not isnan(rate):
                self._neighbours.add_budgets(worst, rate)
        return self._neighbours.all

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
