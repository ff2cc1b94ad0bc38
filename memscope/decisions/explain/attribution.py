"""From the evidence to a cause. No stressor loads one resource alone, so each is held against purer ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.evidence import ALONE, Evidence
from memscope.decisions.explain.neighbours import BESIDE, CACHE, CLOCK, MEMORY, SIBLING, Neighbour, Neighbours
from memscope.decisions.explain.theft import reader_for_contrast, space_alone, thefts
from memscope.decisions.limit import reaches
from memscope.decisions.pilot import failed_program

NONE, UNCLEAR = "none", "unclear"
FEWEST_ROUNDS = 3

# As shares of the logarithm of the worst slowdown. The clock is the cause if computation alone does this
# much. Streaming writes hurt a program that lives in the cache more than any thief does, so less suffices.
_SHARE_OF_THE_CLOCK, _SHARE_OF_THE_CACHE = 0.5, 0.3
_SHARE_OF_FEW_ROUNDS = 0.7
# The width of an interval for the cache's share, under which its estimate decides.
_BORDER = 0.25


@dataclass(frozen=True)
class Attribution:
    cause: str
    reason: str = ""
    """The contrast behind it, or why it is unclear; a sentence."""
    deciding: Sequence[str] = ()
    """The neighbours whose further rounds could settle an unclear cause."""


class Weighing:
    """`limit` is the slowdown from which one matters."""

    def __init__(self, neighbours: Neighbours, evidence: Evidence, limit: float) -> None:
        self.neighbours, self.evidence, self.limit = neighbours, evidence, limit
        self.measured = [each for each in neighbours.all if evidence.count(each.name)]
        self.thefts = thefts(neighbours, evidence)

    def slowdown(self, neighbour: Neighbour) -> Ratio:
        return self.evidence.slowdown(neighbour.name)

    def has_enough(self, *names: str) -> bool:
        """Whether each has the rounds for an interval."""
        return min(map(self.evidence.count, names)) >= FEWEST_ROUNDS

    def worst(self, among: Iterable[Neighbour]) -> Neighbour | None:
        """One with too few rounds may only have been unlucky, so not all of its slowdown counts."""

        def badness(each: Neighbour) -> float:
            slowdown, enough = self.slowdown(each).value, self.has_enough(each.name)
            return slowdown if enough else min(slowdown, slowdown**_SHARE_OF_FEW_ROUNDS)

        return max((each for each in among if each in self.measured), key=badness, default=None)

    def worst_of(self, *channels: str) -> Neighbour | None:
        return self.worst(each for each in self.measured if each.channel in channels and not each.budget)

    def is_harmless(self, neighbour: Neighbour) -> bool:
        """Shown to stay under the limit."""
        enough = self.has_enough(neighbour.name)
        return enough and self.slowdown(neighbour).high < self.limit and not self.causes_misses(neighbour)

    def slows(self, neighbour: Neighbour) -> bool:
        return self.has_enough(neighbour.name) and reaches(self.slowdown(neighbour), self.limit)

    def causes_misses(self, neighbour: Neighbour) -> bool:
        missed, jobs = self.evidence.missed, self.evidence.jobs
        return missed[neighbour.name] * jobs[ALONE] > missed[ALONE] * jobs[neighbour.name]

    def _shown(self, powers: Mapping[str, float]) -> Ratio:
        """A contrast, without an interval unless it has enough rounds."""
        contrast = self.evidence.contrast(powers)
        enough = self.has_enough(*powers)
        return contrast if enough else Ratio(contrast.value)

    def failure(self) -> str:
        """A sentence on a point that failed, unless that was the fault of the stressor's own process."""
        for each in self.neighbours.all:
            cpu, cause = failed_program(self.evidence.failures.get(each.name, ""))
            if cause and cpu in (None, *self.neighbours.victim.taken):
                return f"Beside {each.words} it failed, which may be the worst of all: {cause}"
        return ""

    def essential(self) -> list[Neighbour]:
        """The stressors without which nothing can be ruled out."""
        usable = (each for each in self.neighbours.all if each.name not in self.evidence.failures)
        return [each for each in usable if each.is_essential and each.channel != BESIDE]

    def attribute(self) -> Attribution:
        if failure := self.failure():
            return Attribution(UNCLEAR, failure)
        stressors = [each for each in self.measured if each.channel != BESIDE and not each.budget]
        slowing = [each for each in stressors if self.slows(each)]
        if not slowing:
            return self._without_a_slowdown(stressors)
        worst = max(slowing, key=lambda each: self.slowdown(each).value)
        # One that has had too few rounds may yet turn out worse.
        if rivals := [each.name for each in stressors if self._may_surpass(each, worst)]:
            return Attribution(
                UNCLEAR, "There was too little time to compare the channels.", [worst.name, *rivals]
            )
        clock = next((each for each in slowing if each.channel == CLOCK), None)
        if clock and log(self.slowdown(clock).value) >= _SHARE_OF_THE_CLOCK * log(self.slowdown(worst).value):
            reason = f"Neighbours that only compute slow it {self.slowdown(clock).with_interval}."
            return Attribution(CLOCK, reason)
        shared = self.worst_of(CACHE, MEMORY)
        if worst.channel not in (CACHE, MEMORY):
            if shared is None and worst.channel == SIBLING:
                return Attribution(SIBLING)
            if shared is None:
                return Attribution(UNCLEAR, f"That stressor also loads the memory, and {self.lack()}.")
            beyond = self._shown({worst.name: 1, shared.name: -1})
            if beyond.low > 1:
                reason = f"That is {beyond.with_interval} beyond the most that the cache and the memory do."
                return Attribution(worst.channel, reason)
            if shared not in slowing:
                reason = f"It is not told apart from what {shared.words} can do."
                return Attribution(UNCLEAR, reason, [worst.name, shared.name])
        assert shared
        return self._cache_or_memory(shared)

    def _may_surpass(self, neighbour: Neighbour, worst: Neighbour) -> bool:
        untried = not self.has_enough(neighbour.name) and neighbour.channel != worst.channel
        return untried and self.slowdown(neighbour).value > self.slowdown(worst).value

    def _without_a_slowdown(self, stressors: Sequence[Neighbour]) -> Attribution:
        suspects = [each for each in stressors if self.slowdown(each).value >= self.limit**2]
        if suspects:
            leaders = (self._leader(suspects, channel) for channel in {each.channel for each in suspects})
            names = [*leaders, *self._contrasts_of_the_cache()]
            return Attribution(UNCLEAR, "Its times vary too much to show a slowdown.", names)
        wanted = self.essential()
        wanted += [
            each for each in stressors if each not in wanted and self.slowdown(each).value >= self.limit
        ]
        if open_ones := [each.name for each in wanted if not self.is_harmless(each)]:
            reason = f"Its times vary too much to show or rule out a slowdown of {self.limit:.2f}×."
            return Attribution(UNCLEAR, reason, open_ones)
        if lack := self.lack():
            return Attribution(UNCLEAR, f"No channel that was tested slows it, but {lack}.")
        for real in self.neighbours.of(BESIDE):
            if not self.is_harmless(real):
                reason = f"No channel slows it, but {real.words} is not shown to be harmless."
                return Attribution(UNCLEAR, reason, [] if self.slows(real) else [real.name])
        return Attribution(NONE)

    def _leader(self, neighbours: Iterable[Neighbour], channel: str) -> str:
        own = (each for each in neighbours if each.channel == channel)
        return max(own, key=lambda each: self.slowdown(each).value).name

    def _contrasts_of_the_cache(self) -> list[str]:
        """The thief that held the most, and the reader that it is held against."""
        if not self.thefts:
            return []
        return [max(self.thefts, key=lambda each: each.held).thief.name, reader_for_contrast(self.evidence)]

    def lack(self) -> str:
        """What keeps the two main channels from being judged."""
        if not self.worst_of(MEMORY):
            return "the memory could not be tested"
        if self.neighbours.cache_is_private:
            return ""
        if not self.worst_of(CACHE):
            return "the cache could not be tested"
        return "" if self.thefts else "the cache's stressor could not show that it held any of the cache"

    def _cache_or_memory(self, worst: Neighbour) -> Attribution:
        if lack := self.lack():
            return Attribution(UNCLEAR, f"It is the cache or the memory, and {lack}.")
        if self.neighbours.cache_is_private:
            return Attribution(MEMORY, "It shares no cache with the other cores.")
        spaces = {each.thief.name: space_alone(each, self.evidence) for each in self.thefts}
        # Each is above 1 where the loss of space accounts for its share of the worst slowdown.
        tests = {
            name: self._shown(space | {worst.name: space.get(worst.name, 0) - _SHARE_OF_THE_CACHE})
            for name, space in spaces.items()
        }
        if shown := [name for name, test in tests.items() if test.low > 1]:
            space = self.evidence.contrast(spaces[max(shown, key=lambda name: tests[name].value)])
            reason = f"Losing space there slows it {space.with_interval}, apart from any traffic to memory."
            return Attribution(CACHE, reason)
        greatest, reader = self._contrasts_of_the_cache()
        suspects = [name for name, test in tests.items() if test.value >= 1]
        if tests[greatest].high < 1 and not suspects:
            space = self.evidence.contrast(spaces[greatest])
            return Attribution(MEMORY, f"Losing space in the cache accounts for only {space.with_interval}.")
        nearest = max([greatest, *suspects], key=lambda name: tests[name].value)
        test, space = tests[nearest], self.evidence.contrast(spaces[nearest])
        # Known this closely, it lies at the border itself, and more rounds would not move it away.
        if test.high / test.low < self.slowdown(worst).value ** _BORDER and space.low > 1:
            reason = f"Both matter: losing space in the cache alone slows it {space.with_interval}."
            return Attribution(CACHE if test.value > 1 else MEMORY, reason)
        reason = "It is the cache or the memory, or both."
        return Attribution(UNCLEAR, reason, [worst.name, greatest, reader, *suspects])
