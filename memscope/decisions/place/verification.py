"""The campaign that puts a placement to the test, and what it shows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import ceil, inf, isnan, nan
from typing import NamedTuple

import numpy as np
import xarray as xr

from memscope.analysis.criterion import Criterion, criterion_of
from memscope.analysis.deadline_rule import DeadlineRule
from memscope.analysis.intervals import Ratio
from memscope.analysis.leeway import Leeway
from memscope.analysis.misses import Misses
from memscope.analysis.source import Source
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.statistic import MISSES, WITH_A_DEADLINE, is_percentile, samples_needed
from memscope.decisions.characterize.pools import Buffer
from memscope.decisions.place.advice import Advice
from memscope.decisions.place.costs import Predicted, pool_costs, slowdown_in
from memscope.decisions.place.sensitivity import activity, timing
from memscope.decisions.profile import State
from memscope.decisions.readings import (
    failure_of,
    is_too_short,
    is_unsteady,
    points_by_case,
    slowdown_of_case,
)
from memscope.decisions.states import change_between, leeway_between, state_of, unpublished
from memscope.errors import BadValueError
from memscope.report.criterion_words import percent, skipped_note
from memscope.report.state_words import state_line
from memscope.workflow.chain import Keys

_ALONE, _PLACED = "reference, alone", "as placed"
_MARGIN = 1.1
_MOSTLY = 0.5
# Each round starts the program anew, so it must be long enough to meet a slow job that comes now and then.
_ROUNDS_FOR_A_TAIL, _LEAST_IN_A_ROUND = 10, 20
_TO_SPARE = 1.08
# Keys that only an observed program may have.
_OF_THE_OBSERVED = ("events", "timeout", "profile")


@dataclass(frozen=True)
class Trial:
    """One task among all the others."""

    task: str
    stand_in: str | None
    """What runs in place of a task that cannot run as it is placed."""
    predicted: Predicted
    limit: float | None
    experiment: Keys
    deadline: int | None = None
    """In ns, for each job of a program that runs itself."""
    state: State | None = None
    """That of the machine, when what the prediction rests on was measured."""
    stat: str = ""
    """As the task gives it; empty if it does not."""


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    measured: Ratio
    text: str
    sound: bool | None
    """None if it cannot tell, because of the machine's state."""
    warning: str = ""
    """About the measured slowdown."""


class Placements(NamedTuple):
    """The files that profiled tasks run under, as the campaign names them."""

    chosen: str = "placement.json"
    reference: str = "reference.json"


class _Stage:
    def __init__(self, advice: Advice, placements: Placements) -> None:
        self._placements = placements
        self.advice, self.situation, self.chosen = advice, advice.situation, advice.chosen
        self.tasks = self.chosen.problem.tasks
        self.entries = [self.situation.taskset.file.task[task.name] for task in self.tasks]
        self.cpus = self.situation.cluster_of(self.tasks[0].name).stressors + 1
        self._pools = [
            {self._whole(pool) for _, pool in task.movable(own)}
            for task, own in zip(self.tasks, self.chosen.placement, strict=True)
        ]

    def _whole(self, pool: int) -> int:
        """A stand-in knows only the pools of the profile."""
        return self.situation.pools.index(self.situation.whole_of(self.situation.pools[pool]))

    def _runs(self, index: int) -> bool:
        """Whether the task can run as it is placed. Without a profile of its pages, it cannot span pools."""
        is_profiled = self.tasks[index].name in self.situation.taskset.profiled
        return is_profiled or (self.entries[index].run is not None and len(self._pools[index]) == 1)

    def _itself(self, index: int, *, placed: bool) -> Keys:
        """As it is placed, or else with all its memory in the reference pool."""
        situation, name = self.situation, self.tasks[index].name
        if name in situation.taskset.profiled:
            file = self._placements.chosen if placed else self._placements.reference
            keys = self.entries[index].cpu_keys()
            return {**situation.taskset.run_of(name), **keys, "placement": f"{file}#{name}"}
        pool = situation.pools[min(self._pools[index])] if placed else situation.reference
        return activity(situation, name, pool, situation.size_of(name))

    def _bytes_in(self, index: int, pool: int) -> int:
        task = self.tasks[index]
        if task.name not in self.situation.taskset.profiled:
            return self.situation.size_of(task.name)
        return sum(
            item.size for item, at in task.movable(self.chosen.placement[index]) if self._whole(at) == pool
        )

    def _stand_in(self, index: int, pool: int, *, alone: bool = False) -> Buffer:
        """A stand-in's buffer, within its share of the room that the real programs leave."""
        situation, name = self.situation, self.situation.pools[pool]
        figures = situation.cluster_of(self.tasks[index].name).pools[name]
        users = [at for at in range(len(self.tasks)) if pool in self._pools[at] and not alone]
        taken = sum(self._bytes_in(at, pool) for at in users if self._runs(at))
        threads = sum(self.entries[at].threads for at in users if not self._runs(at))
        room = (situation.profile.pools[name].size - taken) // max(threads, 1)
        size = min(figures.buffer, situation.buffer_within(name, room))
        if size < (figures.buffer // 2 if figures.method == "cached" else situation.profile.page_size):
            raise BadValueError(
                f'pool "{name}" has no room for a loop to stand in for "{self.tasks[index].name}"'
            )
        return Buffer(name, size, figures.method)

    def _main_pool(self, index: int) -> int:
        return self._whole(int(np.argmax(self.chosen.weights[index])))

    def _lives_in_cache(self, index: int) -> bool:
        name = self.tasks[index].name
        figures = self.situation.cluster_of(name).pools[self.situation.pools[self._main_pool(index)]]
        return figures.in_cache is not None and self.situation.cached_share(name) > _MOSTLY

    def _worst_access(self, victim: int, stressed: str) -> str:
        """The access that the prediction assumes for stress on that pool."""
        pool, streaming = self.situation.pools[self._main_pool(victim)], self.entries[victim].streaming
        figures = self.situation.cluster_of(self.tasks[victim].name).pools[pool]
        victims = figures.in_cache if figures.in_cache and self._lives_in_cache(victim) else figures
        by_stress = victims.slowdown[stressed].by_stress
        return max(
            by_stress,
            key=lambda access: slowdown_in(by_stress[access], streaming=streaming).value,
            default="write",
        )

    def _background(self, index: int, victim: int) -> Keys | None:
        if self._runs(index):
            run = self._itself(index, placed=True)
            return {key: value for key, value in run.items() if key not in _OF_THE_OBSERVED}
        entry, used = self.entries[index], self.chosen.weights[index] > 0
        if not entry.load or not used.any():
            return None
        harm = self.chosen.weights[victim] @ self.tasks[victim].extra
        buffer = self._stand_in(index, int(np.argmax(np.where(used, harm, -1))))
        access = self._worst_access(victim, buffer.pool)
        figures = self.situation.cluster_of(self.tasks[index].name).pools[buffer.pool]
        rate = (figures.read_mb_s if access == "read" else figures.write_mb_s) * float(entry.load)
        budget = {"budget": f"{max(rate, 10):.0f} MB/s"} if entry.load < 1 else {}
        return {**buffer.stressor(access), **budget, **entry.cpu_keys()}

    def _victim(self, index: int, pool: int, *, alone: bool) -> Keys:
        """The loop that stands in for an observed task."""
        buffer = self._stand_in(index, pool, alone=alone)
        in_cache = self.situation.cluster_of(self.tasks[index].name).pools[buffer.pool].in_cache
        if in_cache and self._lives_in_cache(index):
            buffer = replace(buffer, size=in_cache.buffer)
        return {
            **buffer.loop("read" if self.entries[index].streaming else "chase"),
            **self.entries[index].cpu_keys(threads=1),
        }

    def _predict_stand_in(self, index: int, pool: int) -> Predicted:
        situation, task = self.situation, self.tasks[index]
        costs = pool_costs(
            situation.cluster_of(task.name),
            tuple(situation.profile.pools),
            situation.reference,
            streaming=self.entries[index].streaming,
            cached=1 if self._lives_in_cache(index) else 0,
        )
        costs = situation.with_parts(costs)
        ends = costs.cost[:, pool].copy()
        for other, weights in zip(self.tasks, self.chosen.weights, strict=True):
            if other is not task:
                ends += other.load * (costs.extra[:, pool] * (weights > 0)).max(axis=1)
        return costs.predicted(ends.tolist())

    def _timing(self, stat: str, deadline: int | None) -> Keys:
        """A percentile gets just the samples that it takes, and a few to spare for skipped releases."""
        profile = self.situation.profile
        if stat in ("", MISSES):
            stat = WITH_A_DEADLINE if deadline else "median"
        if stat == "median" or profile.emulated:
            return timing(profile)
        if not is_percentile(stat):
            return {**timing(profile), "stat": stat}
        in_a_round = max(ceil(_TO_SPARE * samples_needed(stat) / _ROUNDS_FOR_A_TAIL), _LEAST_IN_A_ROUND)
        return {"samples": in_a_round * _ROUNDS_FOR_A_TAIL, "rounds": _ROUNDS_FOR_A_TAIL, "stat": stat}

    def trial(self, index: int) -> Trial:
        task, reference = self.tasks[index], self.situation.pools.index(self.situation.reference)
        if self._runs(index):
            alone, placed = self._itself(index, placed=False), self._itself(index, placed=True)
            stand_in, predicted, limit = None, self.advice.slowdown(self.chosen, index), task.limit
        else:
            pool = self._main_pool(index)
            alone, placed = self._victim(index, reference, alone=True), self._victim(index, pool, alone=False)
            loop = "read" if self.entries[index].streaming else "chase"
            stand_in = (
                f"a {'cached ' if self._lives_in_cache(index) else ''}{loop} in {self.situation.pools[pool]}"
            )
            predicted, limit = self._predict_stand_in(index, pool), None
        others = {
            f"task{at + 1}": self._background(at, index) for at in range(len(self.tasks)) if at != index
        }
        background = {role: each for role, each in others.items() if each}
        cases = {
            _ALONE: {"observed": alone},
            _PLACED: {"observed": placed, **({"background": background} if background else {})},
        }
        entry = self.entries[index]
        deadline, stat = (None, "") if stand_in else (entry.job_deadline, entry.stat)
        experiment = {**self._timing(stat, deadline), "cases": cases}
        state = self.situation.cluster_of(task.name).state if stand_in else self.situation.state_of(task.name)
        return Trial(task.name, stand_in, predicted, limit, experiment, deadline, state, stat)


def trials(advice: Advice, placements: Placements = Placements()) -> dict[str, Trial]:  # noqa: B008
    """The trials by experiment name. Raises `BadValueError` where no campaign can stand for the tasks."""
    stage = _Stage(advice, placements)
    if (threads := sum(entry.threads for entry in stage.entries)) > stage.cpus:
        raise BadValueError(
            f"the tasks have {threads} threads, and a campaign has {stage.cpus} CPUs to give them"
        )
    return {
        f"{index + 1} {task.name[:40]}": stage.trial(index)
        for index, task in enumerate(stage.tasks)
        if task.critical or task.limit
    }


def verification_campaign(found: Mapping[str, Trial]) -> Keys:
    return {
        "title": "A placement, put to the test",
        "experiment": {name: trial.experiment for name, trial in found.items()},
        "figure": [
            {
                "experiment": name,
                "title": f"{trial.stand_in or trial.task}: predicted is {trial.predicted}",
                "x": "case",
                "relative_to": {"case": _ALONE},
            }
            for name, trial in found.items()
        ],
    }


def verdicts(
    found: Mapping[str, Trial], datasets: Mapping[str, xr.Dataset], *, emulated: bool
) -> Iterator[Verdict]:
    for name, trial in found.items():
        dataset = datasets[name]
        criterion = criterion_of(Source.of(dataset))
        # The campaign names the statistic even where the task leaves it to the default.
        criterion = replace(criterion, is_chosen=trial.stat == criterion.stat)
        measured = slowdown_of_case(dataset, criterion, _PLACED, _ALONE)
        if failure := failure_of(dataset, _ALONE) or failure_of(dataset, _PLACED):
            yield Verdict(trial, measured, f"FAILED: {failure}", False)
        elif emulated:
            yield Verdict(trial, measured, "emulated", True)
        elif is_too_short(dataset, _ALONE):
            yield Verdict(trial, Ratio(nan), "TOO SHORT TO TIME", False)
        else:
            skipped = skipped_note(points_by_case(dataset, criterion.variable).values())
            yield replace(_timed_verdict(trial, dataset, criterion, measured), warning=skipped)


def verification_warnings(judged: Iterable[Verdict]) -> list[str]:
    return [f"{each.trial.task}: {each.warning}" for each in judged if each.warning]


def _late_jobs(trial: Trial, dataset: xr.Dataset, on_times: float) -> Misses | None:
    """Those that are past the task's deadline once their times are scaled. None without a deadline."""
    # A skipped release is late too, unless a quicker machine might have made it.
    variable = DEADLINE_MET if DEADLINE_MET in dataset and on_times >= 1 else "response"
    jobs = points_by_case(dataset, variable).get(_PLACED) if trial.deadline else None
    if not (trial.deadline and jobs):
        return None
    return Misses.past(trial.deadline / on_times if on_times else inf, jobs)


def _against_the_prediction(trial: Trial, stat: str, typical: Ratio, measured: Ratio) -> tuple[str, bool]:
    """The prediction and its limit are of the median. Another statistic must not be worse either."""
    text, sound = judge(trial, typical)
    if stat == "median" or not sound:
        return text, sound
    if isnan(measured.value):
        return f"TOO FEW JOBS FOR THE {stat.upper()}", False
    own, sound = judge(replace(trial, limit=None), measured)
    if not sound:
        return f"{own} at the {stat}", False
    return text if own == text else f"median {text}, {stat} {own}", True


def _scaled(ratio: Ratio, by: float) -> Ratio:
    return Ratio(ratio.value * by, ratio.low * by, ratio.high * by)


def _timed_verdict(trial: Trial, dataset: xr.Dataset, criterion: Criterion, measured: Ratio) -> Verdict:
    """A verdict stands if it would be the same whatever part a change of the machine had."""
    typical = slowdown_of_case(dataset, replace(criterion, stat="median"), _PLACED, _ALONE)
    rule = DeadlineRule.of(criterion)
    state = state_of(dataset)
    machine = leeway_between(trial.state, state)
    if not machine.moved:
        machine = Leeway()

    def outcome(on_times: float, on_ratio: float) -> tuple[str, bool]:
        late = _late_jobs(trial, dataset, on_times)
        if late and not rule.is_kept(late):
            if not late.missed:
                return f"THE {rule.percentile.upper()} IS NOT SHOWN TO KEEP ITS DEADLINE", False
            return f"{late.missed} OF {late.jobs} PAST ITS DEADLINE", False
        text, sound = _against_the_prediction(
            trial, criterion.stat, _scaled(typical, on_ratio), _scaled(measured, on_ratio)
        )
        if late and sound:
            text += f"; {late} late, a rate below {percent(late.rate.high)}"
        return text, sound

    text, sound = outcome(1, 1)
    if isnan(measured.low) and any(is_unsteady(dataset, case) for case in (_ALONE, _PLACED)):
        return Verdict(trial, measured, "cannot tell: the machine kept changing", None)
    if unpublished(state) and (sound or not unpublished(trial.state)):
        return Verdict(trial, measured, f"cannot tell: {text} in a state that is not the published one", None)
    # A job that is late in the published state is late, whatever state was predicted.
    excuse = 1 if unpublished(trial.state) and not unpublished(state) else machine.slower
    # The machine may have moved either side of the ratio.
    widest = machine.either_way.slower
    if outcome(1 / excuse, 1 / widest)[1] != outcome(machine.faster, widest)[1]:
        return Verdict(trial, measured, f"cannot tell: {text}, but the machine has changed", None)
    return Verdict(trial, measured, text, sound)


def verification_heading(found: Mapping[str, Trial], datasets: Mapping[str, xr.Dataset]) -> str:
    """Empty if the run was in the published state, and in that of the predictions."""
    lines = [state_line(Source.of(datasets[name])) for name in found]
    changes = [change_between(trial.state, state_of(datasets[name])) for name, trial in found.items()]
    moved = [f"Since the predictions were measured, {change}." for change in changes if change]
    return " ".join([*filter(None, lines)][:1] + moved[:1])


def judge(trial: Trial, measured: Ratio) -> tuple[str, bool]:
    if isnan(measured.low):
        return "TOO FEW VALID ROUNDS", False
    if trial.limit and measured.value > trial.limit:
        return "PAST ITS DEADLINE", False
    if measured.low > trial.predicted.value * _MARGIN:
        return "WORSE THAN PREDICTED", False
    if measured.high < trial.predicted.value / _MARGIN:
        return "better than predicted", True
    return ("as predicted" if measured.high <= trial.predicted.value * _MARGIN else "unclear"), True
