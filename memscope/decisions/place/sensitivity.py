"""A task's own costs, from running it with its heap in each pool, alone and under stress on each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isnan, nan

import xarray as xr

from memscope.activities.access import AccessActivity
from memscope.activities.memories import ORDINARY
from memscope.analysis.intervals import Ratio, paired_ratio
from memscope.analysis.samples import Floats
from memscope.decisions.characterize.pools import EMULATED_TIMING, Stress, buffer_in, room_in, writes_to
from memscope.decisions.place.costs import EXACTLY_ONE, Costs, slowdown_in
from memscope.decisions.place.heaps import Footprint, footprint
from memscope.decisions.place.situation import Situation
from memscope.decisions.profile import Profile, State
from memscope.decisions.readings import (
    failure_of,
    has_value,
    is_too_short,
    times_by_case,
    typical,
    warnings_of,
    was_disturbed,
    why_no_value,
)
from memscope.decisions.states import measure_steadily, state_of
from memscope.errors import InputError, RunError
from memscope.inputs.units import format_size
from memscope.workflow.chain import CampaignChain, Keys, campaign_text


@dataclass(frozen=True)
class Sensitivity:
    time: float | None
    """The time of a job or run, alone with its heap in the reference pool; a loop has none."""
    size: int
    costs: Costs
    """NaN for a pool that cannot hold it."""
    notes: tuple[str, ...]
    state: State | None


def timing(profile: Profile) -> Keys:
    return EMULATED_TIMING if profile.emulated else {"samples": 30, "rounds": 10}


def activity(situation: Situation, name: str, pool: str, size: int = 0) -> Keys:
    """The task's run with its memory in this pool. `size` is that of all a loop's buffers."""
    entry, run = situation.taskset.file.task[name], situation.taskset.run_of(name)
    if not isinstance(entry.run, AccessActivity):
        return {**run, "heap": pool, **entry.cpu_keys()}
    each = situation.buffer_within(pool, size // entry.buffers)
    return {**run, "pool": pool, "size": max(each, situation.profile.page_size), **entry.cpu_keys()}


def measure_heaps(chain: CampaignChain, situation: Situation) -> Mapping[str, Footprint]:
    return {
        name: footprint(chain, situation.taskset, name, activity(situation, name, ORDINARY))
        for name in situation.to_measure
        if situation.taskset.file.task[name].is_program
    }


def _case(pool: str, stress: Stress | None = None) -> str:
    return f"{pool}, {f'under {stress}' if stress else 'alone'}"


class Probe:
    """The experiment that measures one task, and what it shows."""

    def __init__(self, chain: CampaignChain, situation: Situation, name: str) -> None:
        self._chain, self._situation, self._name = chain, situation, name
        self._entry, self._size = situation.taskset.file.task[name], situation.size_of(name)
        self._free = len(chain.machine.cpus) - self._entry.threads
        self._need_room_in_the_reference()
        self.cases: dict[str, Keys] = {}
        self._stresses: dict[str, list[Stress]] = {}
        """By the pool of the task's memory, for each pool that can hold it."""
        self._obstacles: dict[str, str] = {}
        """For each of the other pools, why it cannot."""
        for pool in situation.profile.pools:
            alone = {"observed": activity(situation, name, pool, self._size)}
            if pool != situation.reference and (obstacle := self._obstacle(pool, alone)):
                self._obstacles[pool] = obstacle
                continue
            stresses = [each for each in self._beside(pool) if not chain.refusal({**alone, **each.case})]
            self.cases[_case(pool)] = alone
            self.cases |= {_case(pool, each): {**alone, **each.case} for each in stresses}
            self._stresses[pool] = stresses

    def _obstacle(self, pool: str, alone: Keys) -> str:
        if self._situation.profile.pools[pool].size < self._size:
            return f"it needs {format_size(self._size)}."
        refusal = self._chain.refusal(alone)
        return f"{refusal.cause}." if refusal else ""

    def _need_room_in_the_reference(self) -> None:
        situation = self._situation
        if self._size > (room := situation.profile.pools[situation.reference].size):
            named = situation.taskset.file.reference is not None
            raise InputError(
                f'task "{self._name}" needs {format_size(self._size)}, and the reference pool '
                f'"{situation.reference}" has {format_size(room)}',
                "Name a larger one, or remove the key."
                if named
                else f"No pool of the profile is larger. Make a profile that has {ORDINARY} too.",
                situation.taskset.document.locate(("reference",) if named else ("task", self._name)),
            )

    def _beside(self, own: str) -> Iterator[Stress]:
        chain, profile = self._chain, self._situation.profile
        caches = [
            size for each in profile.clusters.values() for c in each.caches for size in (c.size, c.published)
        ]
        pools = {pool.name: pool for pool in chain.machine.pools}
        for name in profile.pools if self._free > 0 else ():
            room = room_in(chain, pools[name]) - (self._size if name == own else 0)
            cache = max(
                filter(None, caches), default=self._situation.cluster_of(self._name).pools[name].buffer // 4
            )
            if buffer := buffer_in(chain, pools[name], room // self._free, cache):
                # To an emulator, all stores are alike.
                yield from [Stress("write", buffer)] if profile.emulated else writes_to(chain, buffer)

    def read(self, dataset: xr.Dataset) -> Sensitivity:
        situation, name, times = self._situation, self._name, times_by_case(dataset)
        failures = {case: failure_of(dataset, case) for case in self.cases if not has_value(times[case])}
        self._refuse_what_says_nothing(dataset, failures)
        size, base = self._size, times[_case(situation.reference)]
        notes = [] if situation.profile.emulated else [f"{name}: {text}" for text in warnings_of(dataset)]
        alone, stressed = [], []
        for pool in situation.profile.pools:
            if cause := self._why_not(pool, failures):
                notes.append(f"{name}: it is kept out of {pool}: {cause}")
                alone.append(Ratio(nan))
                stressed.append([Ratio(nan)] * len(situation.profile.pools))
                continue
            if any(_case(pool, each) in failures for each in self._stresses[pool]):
                # It fits alone and not beside the stressors' buffers, so it takes more than was thought.
                size = max(size, situation.profile.pools[pool].size)
                notes.append(
                    f"{name}: its heap takes more than its peak suggests, so it counts as all of {pool}."
                )
            alone.append(
                EXACTLY_ONE if pool == situation.reference else paired_ratio(base, times[_case(pool)])
            )
            stressed.append([self._slowdown(times, pool, other) for other in situation.profile.pools])
        scale = situation.cluster_of(name).stressors / self._free if self._free > 0 else 0
        time = typical(base) if self._entry.is_program else None
        return Sensitivity(time, size, Costs.of(alone, stressed, scale), tuple(notes), state_of(dataset))

    def _is_crowded(self, pool: str, stress: Stress) -> bool:
        """Whether a heap shares a small pool with that stress."""
        return self._entry.is_program and stress.buffer.pool == pool and stress.buffer.method != "cached"

    def _refuse_what_says_nothing(self, dataset: xr.Dataset, failures: Mapping[str, str]) -> None:
        reference, where = (
            self._situation.reference,
            self._situation.taskset.document.locate(("task", self._name)),
        )
        for case, failure in failures.items():
            if was_disturbed(failure):
                cause, remedy = why_no_value(dataset, case)
                raise RunError(f'task "{self._name}" in {case}: {cause}', remedy, where)
        if cause := self._why_not(reference, failures):
            raise RunError(f'task "{self._name}" failed in {reference}: {cause}', "", where)
        if not self._situation.profile.emulated and is_too_short(dataset, _case(reference)):
            raise RunError(f'task "{self._name}" is too short to time', "Give it more work to do.", where)

    def _why_not(self, pool: str, failures: Mapping[str, str]) -> str:
        if pool in self._obstacles:
            return self._obstacles[pool]
        others = [each for each in self._stresses[pool] if not self._is_crowded(pool, each)]
        cases = [_case(pool), *(_case(pool, each) for each in others)]
        return next((failures[case] for case in cases if case in failures), "")

    def _slowdown(self, times: Mapping[str, Floats], pool: str, stressed: str) -> Ratio:
        """The worst of the stresses on that pool; the profile's figure where they had no room."""
        cases = [_case(pool, each) for each in self._stresses[pool] if each.buffer.pool == stressed]
        ratios = [paired_ratio(times[_case(pool)], times[case], among=len(cases)) for case in cases]
        if valid := [each for each in ratios if not isnan(each.value)]:
            return max(valid, key=lambda each: each.value)
        if self._free <= 0:
            return EXACTLY_ONE
        factors = self._situation.cluster_of(self._name).pools[pool].slowdown[stressed]
        return slowdown_in(factors, streaming=self._entry.streaming)


def measure_tasks(chain: CampaignChain, situation: Situation) -> Mapping[str, Sensitivity]:
    """Each task is one experiment, so that both sides of its ratios come from one run."""
    probes = {name: Probe(chain, situation, name) for name in situation.to_measure}
    titles = {name: f"{number} {name[:40]}" for number, name in enumerate(probes, 1)}
    experiments = {
        titles[name]: {**timing(situation.profile), "cases": each.cases} for name, each in probes.items()
    }
    profiled = [situation.cluster_of(name).state for name in probes]
    datasets = measure_steadily(
        chain, "sensitivity", campaign_text({"experiment": experiments}), profiled
    ).datasets
    return {name: probe.read(datasets[titles[name]]) for name, probe in probes.items()}
