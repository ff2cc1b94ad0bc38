"""`explain --cure`: the loosest restriction of the neighbours that meets a target, on fresh samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, sqrt
from typing import Literal, NamedTuple

import numpy as np

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.attribution import FEWEST_ROUNDS, Weighing
from memscope.decisions.explain.evidence import ALONE, Evidence
from memscope.decisions.explain.neighbours import BESIDE, CACHE, MEMORY, Neighbour
from memscope.decisions.explain.restrictions import PACING, Restriction, restrictions_for
from memscope.decisions.explain.sampler import PUBLISHED, Sampler
from memscope.report.labels import evenly
from memscope.targets.target import Say

Verdict = Literal["cured", "needless", "incurable", "unclear"]

# A step is worth confirming if it uses no more than this share of the slowdown that the target allows.
_PROMISING = 0.7
_STEPS_AT_ONCE = 3
_NO_TIME = "the time ran out before a setting was confirmed"


class _Effort(NamedTuple):
    share: float
    """Of the time that is left."""
    least_rounds: int
    most_rounds: int


_SEARCHING, _CONFIRMING = _Effort(0.3, 1, 3), _Effort(0.5, FEWEST_ROUNDS, 12)


class Trial(NamedTuple):
    """One restriction, beside the neighbour that it holds back least well."""

    restriction: Restriction
    slowdown: Ratio
    missed: int
    jobs: int
    kept: float
    """The share of their bandwidth that it leaves the neighbours; NaN if nothing counts that."""


@dataclass(frozen=True)
class Cure:
    verdict: Verdict
    target: float | None
    """The slowdown that is not to be reached; None if no deadline is to be missed."""
    reason: str = ""
    found: Trial | None = None
    """Of the fresh samples."""
    covered: Sequence[Neighbour] = ()
    uncovered: Sequence[Neighbour] = ()
    """They harm it too, and the restriction cannot be applied to them."""
    best: Mapping[str, Trial] = field(default_factory=dict)
    """By mechanism, the loosest step that seemed to do, or else the tightest that was tried."""
    refused: Mapping[str, str] = field(default_factory=dict)


class _Ladder:
    """The search for the loosest step that does. Every step tighter than one that does is taken to do."""

    def __init__(self, steps: Sequence[Restriction]) -> None:
        self.steps, self.fails_before, self.does_from = steps, 0, len(steps)
        self.trials: dict[int, Trial] = {}
        """By the place of each step, its last."""

    def next_steps(self) -> list[Restriction]:
        """Spread over those that are open, and with the tightest of them while none is known to do."""
        open_ones = self.steps[self.fails_before : self.does_from]
        if len(open_ones) <= _STEPS_AT_ONCE:
            return list(open_ones)
        places = evenly(len(open_ones), _STEPS_AT_ONCE + 1 + bool(self.candidate))
        return [open_ones[place] for place in places[1 : _STEPS_AT_ONCE + 1]]

    def note(self, trial: Trial, *, does: bool) -> None:
        place = self.steps.index(trial.restriction)
        self.trials[place] = trial
        if does:
            self.does_from = max(min(self.does_from, place), self.fails_before)
        else:
            self.fails_before = max(self.fails_before, place + 1)
            self.does_from = max(self.does_from, self.fails_before)

    @property
    def candidate(self) -> Restriction | None:
        return next(iter(self.steps[self.does_from :]), None)

    @property
    def nearest_trial(self) -> Trial:
        """The candidate's, or else that of the nearest step."""
        return self.trials[min(self.trials, key=lambda place: (abs(place - self.does_from), place))]


class Curing:
    def __init__(self, sampler: Sampler, weighing: Weighing, target: float | None, say: Say) -> None:
        """`weighing` is of the published state."""
        self._sampler, self._weighing, self._target, self._say = sampler, weighing, target, say
        self._ladders: dict[str, _Ladder] = {}
        self._refused: dict[str, str] = {}

    def _harms(self, neighbour: Neighbour) -> bool:
        if self._target is None:
            return bool(self._weighing.evidence.missed[neighbour.name])
        return self._weighing.slowdown(neighbour).value >= self._target

    def _offenders(self) -> list[Neighbour]:
        """The worst first. Where the user has named real neighbours, it is they that are to be restricted."""
        weighing = self._weighing
        harmful = [each for each in weighing.measured if self._harms(each) and not each.budget]
        if weighing.neighbours.of(BESIDE):
            offenders = [each for each in harmful if each.channel == BESIDE]
        else:
            thief = weighing.worst(each for each in harmful if each.channel == CACHE)
            offenders = [each for each in harmful if each.channel != CACHE or each is thief]
        return sorted(offenders, key=lambda each: -weighing.slowdown(each).value)

    def _free_rate(self, worst: Neighbour) -> float:
        """MB/s of each of its CPUs. Nothing counts a program's, so the memory's stressor stands for it."""
        for each in filter(None, (worst, self._weighing.worst_of(MEMORY))):
            if not isnan(rate := self._weighing.evidence.rate(each.name)):
                return rate / each.cpus
        return 0

    def run(self) -> Cure:
        weighing, target, offenders = self._weighing, self._target, self._offenders()
        if weighing.failure():
            return Cure("unclear", target, "it failed beside a neighbour")
        if target is None and weighing.evidence.missed[ALONE]:
            return Cure("incurable", target, "it misses its deadline even alone")
        if not offenders:
            return self._without_offenders()
        usable, self._refused = restrictions_for(
            weighing.neighbours,
            offenders[0],
            self._free_rate(offenders[0]),
            warms_up=self._sampler.is_whole_run,
        )
        self._ladders = {name: _Ladder(steps) for name, steps in usable.items()}
        self._sampler.allow_waiting(_STEPS_AT_ONCE * _SEARCHING.most_rounds * (len(usable) + len(offenders)))
        cure = self._climb(offenders)
        best = {name: ladder.nearest_trial for name, ladder in self._ladders.items() if ladder.trials}
        return replace(cure, best=best, refused=self._refused)

    def _without_offenders(self) -> Cure:
        weighing, target = self._weighing, self._target
        real = weighing.neighbours.of(BESIDE)
        if not real and (lack := weighing.lack()):
            return Cure("unclear", target, lack)
        wanted = real or weighing.essential()
        if all(weighing.is_harmless(each) if target else each in weighing.measured for each in wanted):
            return Cure("needless", target, "no neighbour that was tried keeps it from the target")
        return Cure("unclear", target, "some neighbour is not shown either to meet the target or to miss it")

    def _climb(self, offenders: Sequence[Neighbour]) -> Cure:
        """Searches all ladders together, and confirms the cheapest step, or else the next."""
        while True:
            promising = [ladder for ladder in self._ladders.values() if ladder.candidate]
            steps = [step for ladder in self._ladders.values() for step in ladder.next_steps()]
            if not steps and not promising:
                return self._exhausted()
            if steps and self._search(steps, offenders[0], hurry=bool(promising)):
                continue
            ladder = max(promising, key=lambda each: self._merit(each, offenders), default=None)
            if ladder is None or (step := ladder.candidate) is None:
                return Cure("unclear", self._target, _NO_TIME)
            covered = self._covered(step, offenders)
            self._say(f"Confirming {step.words}, on fresh samples.")
            if (trials := self._tried([step], covered, _CONFIRMING)) is None:
                return Cure("unclear", self._target, _NO_TIME)
            for trial in trials:
                ladder.note(trial, does=self._meets(trial, trial.slowdown.high))
                if ladder.candidate == step:
                    others = [each for each in offenders if each not in covered]
                    return Cure("cured", self._target, found=trial, covered=covered, uncovered=others)

    def _covered(self, step: Restriction, offenders: Sequence[Neighbour]) -> list[Neighbour]:
        return [each for each in offenders if not self._weighing.neighbours.refusal(step.applied_to(each))]

    def _merit(self, ladder: _Ladder, offenders: Sequence[Neighbour]) -> tuple[bool, float]:
        """A step that the machine enforces on every offender goes before a cheaper one."""
        step = ladder.steps[ladder.does_from]
        is_whole = step.mechanism != PACING and len(self._covered(step, offenders)) == len(offenders)
        return is_whole, float(np.nan_to_num(ladder.nearest_trial.kept))

    def _exhausted(self) -> Cure:
        """No step was confirmed. That none would do is said only where each tightest one clearly missed."""
        for trial in (ladder.nearest_trial for ladder in self._ladders.values()):
            least = sqrt(trial.slowdown.value) if isnan(trial.slowdown.low) else trial.slowdown.low
            if self._meets(trial, least):
                return Cure("unclear", self._target, "its times vary too much to confirm a setting")
        return Cure("incurable", self._target, "no mechanism of this machine meets the target")

    def _meets(self, trial: Trial, slowdown: float, share: float = 1) -> bool:
        if self._target is None:
            return trial.jobs > 0 and not trial.missed
        return slowdown - 1 < share * (self._target - 1)

    def _search(self, steps: Sequence[Restriction], worst: Neighbour, *, hurry: bool) -> bool:
        """False if there is no time for it. With `hurry` it leaves most of the time to a confirmation."""
        batch = [step.applied_to(worst) for step in steps]
        seconds = self._sampler.round_seconds(batch, self._weighing.evidence)
        if hurry and seconds > _SEARCHING.share * self._sampler.left:
            return False
        mechanisms = ", ".join(dict.fromkeys(step.mechanism for step in steps))
        self._say(f"Trying {len(steps)} of the settings of {mechanisms}.")
        if (trials := self._tried(steps, [worst], _SEARCHING)) is None:
            return False
        for trial in trials:
            ladder = self._ladders[trial.restriction.mechanism]
            # The tightest step has no other to give way to.
            share = 1 if trial.restriction == ladder.steps[-1] else _PROMISING
            ladder.note(trial, does=self._meets(trial, trial.slowdown.value, share))
        return True

    def _tried(
        self, steps: Sequence[Restriction], neighbours: Sequence[Neighbour], effort: _Effort
    ) -> list[Trial] | None:
        """On fresh rounds of the published state, whose number is fixed before the first.

        None if there is no time for enough. A mechanism under which a point fails is given up.
        """
        sampler, like, by_state = self._sampler, self._weighing.evidence, {PUBLISHED: Evidence()}
        evidence = by_state[PUBLISHED]
        batch = [step.applied_to(each) for step in steps for each in neighbours]
        seconds = sampler.round_seconds(batch, like)
        rounds = max(effort.least_rounds, min(effort.most_rounds, int(effort.share * sampler.left / seconds)))
        while batch and (made := min(evidence.count(each.name) for each in batch)) < effort.least_rounds:
            if (rounds - made) * seconds > sampler.left:
                return None
            sampler.measure(batch, rounds - made, by_state, like)
            batch = [each for each in batch if each.name not in evidence.failures]
        for step in steps:
            for cause in filter(
                None, (evidence.failures.get(step.applied_to(each).name) for each in neighbours)
            ):
                self._ladders.pop(step.mechanism, None)
                self._refused[step.mechanism] = f"it failed: {cause.splitlines()[0]}"
        return [self._trial(step, neighbours, evidence) for step in steps if step.mechanism in self._ladders]

    def _trial(self, step: Restriction, neighbours: Sequence[Neighbour], evidence: Evidence) -> Trial:
        names = [step.applied_to(each).name for each in neighbours]
        slowdowns = [evidence.slowdown(name) for name in names]
        return Trial(
            step,
            max(slowdowns, key=lambda each: each.value if isnan(each.high) else each.high),
            sum(evidence.missed[name] for name in names),
            sum(evidence.jobs[name] for name in names),
            evidence.rate(names[0]) / self._weighing.evidence.rate(neighbours[0].name),
        )
