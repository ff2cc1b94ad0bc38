"""The search on a machine: the paper's letters, batches, a play-off, and a fresh measurement."""

import time
from collections.abc import Mapping, Sequence
from math import inf, nan
from pathlib import Path
from typing import cast

import numpy as np
import xarray as xr
from optuna.trial import FixedTrial

from memscope.analysis.criterion import Criterion, criterion_of
from memscope.analysis.source import Source
from memscope.analysis.states import state_note
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.statistic import samples_to_reach
from memscope.decisions.profile import State
from memscope.decisions.readings import (
    failure_of,
    has_value,
    is_too_short,
    misses_by_case,
    seconds_for_a_sample,
    times_by_case,
    warnings_of,
    was_disturbed,
    why_no_value,
)
from memscope.decisions.states import change_between, state_of, why_measure_again
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case.catch import ALONE, FOUND, LETTER, USUAL, Catch, opening
from memscope.decisions.worst_case.rankings import Rankings
from memscope.decisions.worst_case.search import Search
from memscope.decisions.worst_case.stressors import Stressor, Stressors
from memscope.decisions.written import write_campaign
from memscope.errors import InputError, RunError
from memscope.inputs.units import rough_time
from memscope.inputs.validation import fold_keys
from memscope.report.labels import counted
from memscope.report.state_words import state_line
from memscope.runner.time_limit import TimeLimit
from memscope.workflow.chain import CampaignChain, Keys, Measured, campaign_text
from memscope.workflow.job import NothingMeasuredError

_EXPERIMENT, _CONFIRMATION = "worst-case", "confirmation"
_SAMPLES_IN_A_ROUND = 5
# In seconds. One run of a command that takes longer is steady enough for a round.
_LONG_RUN = 0.1
_FINALISTS, _LETTERS_IN_THE_FINAL = 4, 2
# Further finalists from a second state of the machine.
_GUESTS = 2
# The play-off and the last measurement each get this share of the time, within these numbers of rounds.
_CLOSING_SHARE = 0.15
_PLAY_OFF_ROUNDS, _LAST_ROUNDS = (2, 20), (5, 50)
_SMALLEST_BATCH, _LARGEST_BATCH = 5, 40
# A batch is given the time of this many builds, if there is that much.
_BUILDS_IN_A_BATCH = 4
_SECONDS_FOR_A_REPORT = 5
_CAUTION = 0.8
# Of a last measurement that the machine's state has spoiled.
_MOST_REPEATS = 2
# A score is the logarithm of a time. With this weight, times only break ties between shares of late jobs.
_WEIGHT_OF_MISSES = 1000


def _within(limits: tuple[int, int], rounds: float) -> int:
    return max(limits[0], min(int(rounds), limits[1]))


class Hunt:
    def __init__(
        self, chain: CampaignChain, victim: Victim, stressors: Stressors, began: float, seconds: float
    ) -> None:
        self._chain, self._victim, self._stressors = chain, victim, stressors
        self._seconds, self._end = seconds, began + seconds
        self._rankings = Rankings(lambda: Search(stressors.draw, stressors.usable))
        self._usual = stressors.draw(FixedTrial(dict(stressors.usual)))
        self._campaigns = self._batches = self._visits = 0
        self._measuring = self._overhead = 0.0
        self._criterion: Criterion | None = None
        self._observes_runs = "command" in fold_keys(cast(Keys, victim.keys[OBSERVED]))
        self._samples = 1 if self._observes_runs else _SAMPLES_IN_A_ROUND
        """Of each round. The pilot decides both."""
        self._failures: dict[Stressor, str] = {}
        """Why each trial failed, unless the reason was a disturbance."""

    def _experiment(self, cases: Mapping[str, Keys], rounds: int) -> Keys:
        timing = {"samples": rounds * self._samples, "rounds": rounds, "seed": self._campaigns}
        return {**self._victim.keys, **timing, "cases": cases}

    def _measure(
        self, name: str, cases: Mapping[str, Keys], rounds: int, since: float, repeats_end: float = inf
    ) -> xr.Dataset:
        """All the time `since` that was not measuring counts as the overhead of a campaign."""
        text = campaign_text({"experiment": {name: self._experiment(cases, rounds)}})
        self._campaigns += 1
        self._visits += rounds * len(cases)
        try:
            measured = self._chain.measure(name, text, quiet=True, limit=TimeLimit(repeats_end=repeats_end))
        except NothingMeasuredError:
            self._measuring += time.monotonic() - since
            raise
        self._measuring += measured.measuring
        self._overhead = time.monotonic() - since - measured.measuring
        return measured.datasets[name]

    def _scores(
        self, name: str, batch: Sequence[Stressor], rounds: int, since: float, repeats_end: float
    ) -> tuple[dict[Stressor, float], State | None]:
        """NaN for a trial that failed, stayed disturbed or was unsteady; and the state of the others."""
        cases = {str(each): each.case for each in batch}
        if not self._chain.machine.emulated and all(each.count != self._usual.count for each in batch):
            # The hand-off can be compared between batches only where the same CPUs work.
            cases[USUAL] = self._usual.case
        try:
            dataset = self._measure(name, cases, rounds, since, repeats_end)
        except NothingMeasuredError as fault:
            if not was_disturbed(fault.cause):
                self._failures |= dict.fromkeys(batch, fault.cause.partition("\n")[0])
            return dict.fromkeys(batch, nan), None
        times, scores = times_by_case(dataset, self._criterion), {}
        misses = misses_by_case(dataset) if self._criterion and self._criterion.by_misses else {}
        for each in batch:
            if not was_disturbed(failure := failure_of(dataset, str(each))):
                self._failures[each] = failure
            own = times[str(each)]
            scores[each] = float(np.nanmean(np.log(own))) if has_value(own) else nan
            if str(each) in misses:
                scores[each] += _WEIGHT_OF_MISSES * misses[str(each)].share
        return scores, state_of(dataset)

    @property
    def _visit(self) -> float:
        return self._measuring / self._visits

    def _rounds(self, cases: int, limits: tuple[int, int]) -> int:
        return _within(limits, _CLOSING_SHARE * self._seconds / self._visit / cases)

    def _spare(self) -> float:
        """The seconds that the play-off and the last measurement leave."""
        finalists = _FINALISTS + _LETTERS_IN_THE_FINAL
        visits = finalists * self._rounds(finalists, _PLAY_OFF_ROUNDS) + 4 * self._rounds(4, _LAST_ROUNDS)
        return (
            self._end - time.monotonic() - visits * self._visit - 2 * self._overhead - _SECONDS_FOR_A_REPORT
        )

    def _take_criterion(self, pilot: xr.Dataset) -> Criterion:
        """Decides how many samples a round has, and corrects the pilot's cost for them."""
        source, in_the_pilot = Source.of(pilot), self._samples
        self._criterion = criterion = criterion_of(source, with_enough_samples=not source.emulated)
        pace = seconds_for_a_sample(pilot)
        self._samples = 1 if self._observes_runs and pace > _LONG_RUN else _SAMPLES_IN_A_ROUND
        # A round must reach as far into the tail as a percentile lies. Five rounds then suffice to state it.
        self._samples = max(self._samples, samples_to_reach(criterion.stat))
        self._measuring += self._visits * (self._samples - in_the_pilot) * pace
        return criterion

    def _pilot(self, letters: int) -> None:
        """Measures how long a visit takes."""
        if refusal := self._stressors.refusal(self._usual):
            raise InputError(
                f"the usual stressor cannot run beside the victim: {refusal.cause}", refusal.remedy
            )
        cases = {ALONE: {}, USUAL: self._usual.case}
        dataset = self._measure("pilot", cases, 1, time.monotonic())
        if state_note(Source.of(dataset)).set_aside:
            # Its repeats would pass for the cost of a trial.
            self._measuring = self._visits = 0
            dataset = self._measure("pilot", cases, 1, time.monotonic())
        for case in cases:
            if not was_disturbed(failure := failure_of(dataset, case)):
                raise RunError(f'the victim failed, in the case "{case}": {failure}')
        criterion, emulated = self._take_criterion(dataset), self._chain.machine.emulated
        if not emulated and criterion.variable == "response" and is_too_short(dataset, ALONE):
            raise RunError("the victim is too short to time", "Give it more work to do.")
        if (lacking := (letters + _SMALLEST_BATCH) * self._visit + 2 * self._overhead - self._spare()) > 0:
            shorter = ""
            if self._samples > _SAMPLES_IN_A_ROUND:
                shorter = (
                    f" For the {criterion.stat} a trial has {self._samples:,} samples;"
                    f' with stat = "median" it has {_SAMPLES_IN_A_ROUND}.'
                )
            raise InputError(
                f"--time: a trial takes {self._visit:.2g} s and a build {self._overhead:.2g} s, "
                "which leaves no time to search",
                f"Give at least {rough_time(2e9 * (self._seconds + lacking))}.{shorter}",
            )

    def _explore(self) -> None:
        rankings = self._rankings
        while (room := (self._spare() - self._overhead) / self._visit) >= _SMALLEST_BATCH:
            since = time.monotonic()
            worthwhile = max(_BUILDS_IN_A_BATCH * self._overhead / self._visit, 2 * _SMALLEST_BATCH)
            if not (batch := rankings.batch(int(min(room, worthwhile, _LARGEST_BATCH)))):
                break
            self._batches += 1
            self._rank(f"batch-{self._batches}", batch, since)
            for leader in rankings.current.search.leaders(1, wary=True):
                left = rough_time(1e9 * (self._end - time.monotonic()))
                self._chain.display.say(f"{rankings.tried} tried, {left} left; leading: {leader}")

    def _rank(self, name: str, batch: Sequence[Stressor], since: float) -> None:
        before = self._rankings.current
        scores, state = self._scores(name, batch, 1, since, time.monotonic() + self._spare())
        self._rankings.record(scores, state)
        if self._rankings.current is not before:
            change = change_between(before.state, state)
            self._chain.display.say(f"The machine changed: {change}. Each state has its own ranking.")

    def run(self, out: Path) -> Catch:
        """Writes the last campaign to `out`."""
        parameters = list(self._stressors.letters())
        self._pilot(len(parameters))
        since, letters = time.monotonic(), self._rankings.letters(parameters)
        self._rank("letters", letters, since)
        strongest = self._stressors.strongest()
        self._rankings.start_from({self._stressors.draw(FixedTrial(dict(each))): each for each in strongest})
        self._explore()
        if not self._rankings.by_merit:
            remedy = "\n".join(self._failed_trials()) or "Stop other work, and run it again."
            raise RunError("no trial gave a valid sample", remedy)
        ranked, state = self._play_off(letters)
        chosen = {
            USUAL: self._usual,
            LETTER: next((each for each in ranked if each in letters), self._usual),
            FOUND: ranked[0],
        }
        return self._confirm(chosen, state, out)

    def _play_off(self, letters: Sequence[Stressor]) -> tuple[list[Stressor], State | None]:
        """The finalists, worst stress first, and the state in which they were put in that order."""
        first, *others = rankings = self._rankings.by_merit
        # The few trials of one state may have missed what the many of another have found.
        guests = others[0].search.leaders(_GUESTS, wary=True) if others else []
        of_letters = (each.search.leaders(_LETTERS_IN_THE_FINAL, letters) for each in rankings)
        best_letters = next(filter(None, of_letters), [self._usual])
        finalists = list(
            dict.fromkeys([*first.search.leaders(_FINALISTS, wary=True), *best_letters, *guests])
        )
        rounds = self._rounds(_FINALISTS + _LETTERS_IN_THE_FINAL + len(guests), _PLAY_OFF_ROUNDS)
        # Its repeats may take half of the time that is meant for the last measurement.
        kept = 2 * self._rounds(4, _LAST_ROUNDS) * self._visit + 2 * self._overhead + _SECONDS_FOR_A_REPORT
        # The finalists' visits cost more than the search's, and only theirs are left to plan.
        self._measuring = self._visits = 0
        scores, state = self._scores("play-off", finalists, rounds, time.monotonic(), self._end - kept)
        ranked = sorted(
            (each for each in finalists if not np.isnan(scores[each])), key=lambda each: -scores[each]
        )
        # If the play-off was disturbed, or missed the published state, the search's own order stands.
        if not ranked or (first.is_published and state and not state.published):
            return finalists, first.state
        return ranked, state

    def _rounds_left(self, chosen: Mapping[str, Stressor]) -> float:
        left = self._end - time.monotonic() - self._overhead - _SECONDS_FOR_A_REPORT
        return _CAUTION * left / self._visit / (1 + len(set(chosen.values())))

    def _measure_anew(self, chosen: Mapping[str, Stressor], chosen_in: State | None, out: Path) -> Measured:
        cases = {ALONE: {}, **{name: each.case for name, each in chosen.items()}}
        rounds = _within(_LAST_ROUNDS, self._rounds_left(chosen))
        campaign = {
            "title": "The worst stress that was found",
            "experiment": {_EXPERIMENT: self._experiment(cases, rounds)},
            "figure": [{"x": "case", "hue": "stressors", "relative_to": {"case": ALONE}}],
        }
        notes = ["EMULATED: the search saw no real timing."] if self._chain.machine.emulated else []
        text = write_campaign(out, campaign, self._chain.display.say, *notes)

        def found(datasets: Mapping[str, xr.Dataset]) -> list[str]:
            return opening(self._catch(chosen, chosen_in, datasets[_EXPERIMENT], out))

        limit = TimeLimit(repeats_end=self._end - self._overhead - _SECONDS_FOR_A_REPORT)
        return self._chain.measure(_CONFIRMATION, text, report=True, limit=limit, opening=found)

    def _confirm(self, chosen: Mapping[str, Stressor], chosen_in: State | None, out: Path) -> Catch:
        measured = self._measure_anew(chosen, chosen_in, out)
        for _ in range(_MOST_REPEATS):
            reason = why_measure_again(measured.datasets.values(), [chosen_in])
            if not reason or self._rounds_left(chosen) < _LAST_ROUNDS[0]:
                break
            self._chain.display.say(f"{reason} Measuring what was found once more.")
            measured = self._measure_anew(chosen, chosen_in, out)
        dataset = measured.datasets[_EXPERIMENT]
        times = times_by_case(dataset)
        for case in (ALONE, FOUND):
            if not has_value(times[case]):
                raise RunError(
                    f'the last measurement failed, in the case "{case}": {why_no_value(dataset, case)[0]}',
                    f"What was found is in {out}; run that campaign to confirm it.",
                )
        return self._catch(chosen, chosen_in, dataset, out)

    def _catch(
        self, chosen: Mapping[str, Stressor], chosen_in: State | None, dataset: xr.Dataset, out: Path
    ) -> Catch:
        heading = [state_line(Source.of(dataset))]
        if change := change_between(chosen_in, state_of(dataset)):
            heading.append(
                f"After the stressors were chosen, {change}. Another stressor may be worse in this state;"
                f" run {out} to measure these again."
            )
        warnings = [*warnings_of(dataset), *self._states_met(), *self._failed_trials()]
        report = self._chain.folder / _CONFIRMATION / "report.html"
        tried, failed = self._rankings.tried, len(self._failures)
        return Catch(chosen, dataset, tried, " ".join(heading).strip(), warnings, failed, report)

    def _states_met(self) -> list[str]:
        first, *others = self._rankings.by_merit
        if not others:
            return []
        return [
            f"The machine was in {len(others) + 1} states during the search, and each had its own ranking."
            f" {len(first.search.scores):,} of the {self._rankings.tried:,} stressors were tried in the one"
            " that gave most finalists."
        ]

    def _failed_trials(self) -> list[str]:
        """A stressor under which the victim times out may be the worst of all."""
        if not self._failures:
            return []
        stressor, failure = next(iter(self._failures.items()))
        count = counted(len(self._failures), "trial")
        return [f"{count} failed and could not be ranked. The first was {stressor}: {failure}"]
