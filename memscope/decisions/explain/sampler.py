"""Turns some neighbours into a campaign that fits the time, and files its rounds by the machine's state."""

import time
from collections.abc import Mapping, Sequence
from math import ceil, isnan

from memscope.analysis.source import Source
from memscope.analysis.states import state_note
from memscope.campaign.experiment import OBSERVED, Settings
from memscope.campaign.statistic import samples_needed
from memscope.decisions.explain.evidence import ALONE, Evidence
from memscope.decisions.explain.neighbours import BESIDE, Neighbour
from memscope.decisions.pilot import Pilot, failed_program
from memscope.errors import RunError
from memscope.inputs.validation import fold_keys
from memscope.report.state_words import state_line
from memscope.runner.time_limit import TimeLimit
from memscope.workflow.chain import CampaignChain, Keys, campaign_text

State = tuple[bool, bool]
"""Whether CPUs were apart, and whether they shared a core."""
PUBLISHED: State = (False, False)

# All in seconds: the samples of a visit, its other work, and the shortest run that needs no warm-up.
_SAMPLING, _AROUND_A_VISIT, _LONG_RUN = 0.1, 0.2, 0.05
# A budget is kept to only over a sample as long as this.
_LOOP_SAMPLE, _LOOP_SAMPLES = 0.05, 2
# With any of these a command needs its warm-up, or has one of the user's choice.
_WITH_A_WARM_UP = {"warmup", "heap", "pages", "colours", "colors", "banks", "placement"}
_LEAST_JOBS, _MOST_RUNS = 5, 10
_SLOWDOWN_IF_UNKNOWN = 1.2
# A batch may overrun its estimate by this factor, before its last visits are left out.
_OVERRUN = 1.5
_SHARE_FOR_WAITING = 0.6


class Sampler:
    def __init__(self, chain: CampaignChain, pilot: Pilot, settings: Settings, end: float) -> None:
        """No measurement is to last beyond `end`, on the monotonic clock."""
        self._chain, self._pilot, self.end = chain, pilot, end
        self.keys, self._seconds = dict(pilot.victim.keys), pilot.seconds
        """The victim's experiment, without its counts of samples and rounds."""
        observed = self.keys[OBSERVED]
        assert isinstance(observed, Mapping)
        self._observed = fold_keys(observed)
        self._warm_ups = 1
        self.samples = max(
            ceil(_SAMPLING / (self._seconds + pilot.preparing)), _LEAST_JOBS if pilot.kind.has_jobs else 1
        )
        """In each round."""
        if pilot.kind.is_timed and not self.keys.keys() & {"duration", "passes"}:
            self.keys["duration"] = f"{1000 * _LOOP_SAMPLE:g} ms"
            self._seconds, self.samples = _LOOP_SAMPLE, _LOOP_SAMPLES
        if pilot.is_whole_run:
            self.samples = min(self.samples, _MOST_RUNS)
            # The pilot has filled the page cache, and a long run warms the rest by itself.
            if pilot.seconds > _LONG_RUN and not self._observed.keys() & _WITH_A_WARM_UP:
                self.keys[OBSERVED], self._warm_ups = {**self._observed, "warmup": 0}, 0
        self.samples = max(self.samples, samples_needed(settings.percentile or "median"))
        self._overhead, self._batches = pilot.overhead, 0
        self.patience = 0.0
        """Seconds that are left for waiting until the machine is in its published state."""
        self.state = PUBLISHED
        """That of the last batch."""
        self.headings: dict[State, str] = {}

    @property
    def visit_seconds(self) -> float:
        """Of the victim's own time in a visit, alone."""
        return (self.samples + self._warm_ups) * (
            self._seconds + self._pilot.preparing
        ) + self._pilot.starting

    @property
    def is_whole_run(self) -> bool:
        return self._pilot.is_whole_run

    @property
    def left(self) -> float:
        """The seconds that one more batch could measure for."""
        return self.end - time.monotonic() - self._overhead

    def allow_waiting(self, visits: int) -> None:
        """Of the time that so many visits leave."""
        self.patience = _SHARE_FOR_WAITING * max(
            0, self.left - visits * (self.visit_seconds + _AROUND_A_VISIT)
        )

    def _cost(self, name: str, evidence: Evidence) -> float:
        slowdown = evidence.slowdown(name).value
        if self._pilot.kind.is_timed or self._pilot.victim.period:
            slowdown = 1
        return _AROUND_A_VISIT + self.visit_seconds * (_SLOWDOWN_IF_UNKNOWN if isnan(slowdown) else slowdown)

    def round_seconds(self, neighbours: Sequence[Neighbour], evidence: Evidence) -> float:
        return sum(self._cost(name, evidence) for name in (ALONE, *(each.name for each in neighbours)))

    def experiment(self, cases: Mapping[str, Keys], rounds: int) -> Keys:
        return {**self.keys, "samples": rounds * self.samples, "rounds": rounds, "cases": cases}

    def measure(
        self, neighbours: Sequence[Neighbour], rounds: int, by_state: dict[State, Evidence], like: Evidence
    ) -> None:
        """Adds to the evidence of whichever state the machine is in. `like` tells how long it will take."""
        self._batches += 1
        name, cases = f"batch-{self._batches}", {ALONE: {}, **{each.name: each.case for each in neighbours}}
        experiment = {**self.experiment(cases, rounds), "seed": self._batches}
        longest = max(self._cost(each.name, like) for each in neighbours)
        seconds = _OVERRUN * rounds * self.round_seconds(neighbours, like)
        limit = TimeLimit(seconds, self.end - longest - self._overhead / 2, self.patience)
        began, text = time.monotonic(), campaign_text({"experiment": {name: experiment}})
        measured = self._chain.measure(name, text, quiet=True, even_if_all_fail=True, limit=limit)
        self.patience = max(0, self.patience - limit.waited)
        source = Source.of(measured.datasets[name])
        note = state_note(source)
        self.state = (bool(note.apart), bool(note.joined))
        if self.state != PUBLISHED:
            self.headings[self.state] = state_line(source)
        evidence = by_state.setdefault(self.state, Evidence())
        evidence.add(source.dataset)
        self._overhead = time.monotonic() - began - measured.measuring
        self._check_programs(neighbours, evidence, measured.failures)

    def _check_programs(
        self, neighbours: Sequence[Neighbour], evidence: Evidence, failures: Sequence[str]
    ) -> None:
        """The user's own programs must not fail. `failures` have more of their output than `evidence` has."""

        def in_full(name: str) -> tuple[int | None, str]:
            short = evidence.failures.get(name, "")
            start = short.partition(". ")[0]
            return failed_program(
                next((each for each in failures if short and each.startswith(start)), short)
            )

        if cause := in_full(ALONE)[1]:
            raise RunError(
                f"it worked at first, and failed when it was run again: {cause}",
                "If a run uses up its input, or leaves something behind, put that right with `prepare`.",
            )
        for real in (each for each in neighbours if each.channel == BESIDE):
            cpu, cause = in_full(real.name)
            if cpu not in (None, *self._pilot.victim.taken):
                raise RunError(
                    f"the neighbour {real.words} failed: {cause}",
                    "It starts again whenever it ends, and must exit with 0 each time.",
                )
        if ALONE in evidence.disturbances and not self._warm_ups:
            # Only a warm-up notices a program that hides its children's CPU time, and so seems disturbed.
            self.keys[OBSERVED], self._warm_ups = self._observed, 1
