"""A first measurement of a subject alone: whether it works, how long it takes, and how many CPUs it uses."""

import re
import time
from dataclasses import dataclass, replace
from math import ceil, floor, isnan, nan

import numpy as np
import xarray as xr

from memscope.activities.kind import ActivityKind, kind_of
from memscope.analysis.observed import is_whole_run
from memscope.campaign.experiment import OBSERVED
from memscope.decisions.readings import typical, was_disturbed
from memscope.decisions.subject import Subject
from memscope.decisions.victim import Victim, find_victim
from memscope.errors import InputError, RunError, UnsupportedError
from memscope.inputs.units import format_time, rough_time
from memscope.machine.model import Machine
from memscope.report.labels import counted
from memscope.workflow.chain import CampaignChain, campaign_text

# In seconds. A run includes the start of a shell, which neighbours slow too.
_SHORTEST_RUN = 0.01
_JOBS = 5
# The pilot makes so many runs, and each may take this share of all the time.
_RUNS, _SHARE_FOR_A_RUN = 2, 1 / 3
# In seconds: what a measurement takes besides its programs.
_STARTING_THE_AGENT = 0.3
# In seconds: the builds and the report.
_SPENT_BESIDES = 10
# A command's timeout, in seconds, is raised so that neighbours may slow it by this factor.
_USUAL_TIMEOUT, _SLOWEST = 60, 20


@dataclass(frozen=True)
class Pilot:
    victim: Victim
    kind: ActivityKind
    seconds: float
    """From one of its runs, jobs or samples to the next."""
    demand: float
    """CPUs that it kept busy; NaN if that is unknown."""
    overhead: float
    """Seconds that a campaign takes beyond its measurement."""
    preparing: float = 0
    """Seconds of `prepare`, before each run."""
    starting: float = 0
    """Seconds in which its background activities get going, in each visit."""

    @property
    def is_whole_run(self) -> bool:
        return is_whole_run(self.kind.name)


def _median(dataset: xr.Dataset, variable: str) -> float:
    return typical(dataset[variable].values) if variable in dataset else nan


def _most_threads(machine: Machine) -> int:
    return max(1, floor(min(len(machine.cpus), machine.cpu_quota or len(machine.cpus))))


def time_needed(seconds: float, runs: float) -> str:
    """For `--time`, if so many runs of this length are to fit. It is rounded up."""
    needed = runs * seconds + _SPENT_BESIDES
    return f"{10 * ceil(needed / 10)}s" if needed <= 110 else f"{ceil(needed / 60)}min"


def failed_program(failure: str) -> tuple[int | None, str]:
    """The first CPU of the program that a point's failure names, if it names one, and the cause."""
    named = re.match(r"the \w+ on CPU ([0-9]+)[0-9,]* failed: ", failure)
    return (int(named[1]), failure[named.end() :].rstrip()) if named else (None, failure.rstrip())


def _failure(subject: Subject, cause: str, allowed: float, runs: int) -> RunError | InputError:
    if was_disturbed(cause):
        return RunError(f"{subject.title} could not be timed: {cause}")
    whole, cause = cause, failed_program(cause)[1]
    if cause.startswith(f"it did not end within {allowed:g} s"):
        return InputError(
            f"{subject.title} had not ended after {rough_time(allowed * 1e9)}, and must run {runs} times",
            f"Give it less work, or raise --time to {runs} times its length, which is over"
            f" {time_needed(allowed, runs)}. For a server, observe its client: see `memscope campaign new"
            " --from redis`.",
        )
    if subject.observed is None:
        return RunError(f"{subject.title} failed: {whole}")
    return RunError(
        f"{subject.title} failed: {cause}",
        "It is run many times, and must exit with 0 each time. If a run uses up its input, put that back with"
        " --prepare 'COMMAND'. If another status is no failure, write -- 'COMMAND || true'.",
    )


def _threads_for(subject: Subject, demand: float, machine: Machine) -> int:
    """Neighbours need a core of their own."""
    threads = 1 if isnan(demand) else max(1, round(demand))
    cores = min(len({cpu.core for cpu in machine.cpus}), _most_threads(machine))
    if threads < max(cores, 2):
        return threads
    fewer = max(cores - 1, 1)
    raise UnsupportedError(
        f"{subject.title} fills every CPU: it keeps {demand:.1f} busy, and this machine has"
        f" {counted(cores, 'core')} for it, so that none is left for a neighbour",
        f"Add --threads {fewer} to give it fewer. If it has an option for its threads, set that too.",
    )


def check_time(subject: Subject, seconds: float, runs: float, available: float, what: str = "run") -> None:
    """Refuses a subject that takes `seconds`, if so many `runs` do not fit into the time `available`."""
    if runs * seconds + _SPENT_BESIDES > available:
        raise InputError(
            f"{subject.title} takes {format_time(seconds * 1e9)} for each {what}, and an answer takes some"
            f" {runs:,.0f} of them, which do not fit into {rough_time(available * 1e9)}",
            f"Give it less work, or add --time {time_needed(seconds, runs)}.",
        )


def run_pilot(
    chain: CampaignChain, subject: Subject, available: float, runs: int, *, leave_a_core: bool = True
) -> Pilot:
    """Refuses a command that fails, or is too short, or too long to run `runs` times in `available` seconds.

    A command without `threads` gets as many CPUs as it keeps busy.
    """
    machine, allowed = chain.machine, max(1, int(_SHARE_FOR_A_RUN * available))
    finds_threads = subject.observed is not None and "threads" not in subject.observed
    trial = subject.with_keys(threads=_most_threads(machine)) if finds_threads else subject
    settings, victim = trial.experiment.cases[0].settings, find_victim(chain, trial.experiment)
    kind, given = kind_of(settings.observed), settings.observed.model_fields_set
    experiment = {**victim.keys, "samples": _JOBS if kind.has_jobs else 1, "rounds": 1}
    if is_whole_run(kind.name) and "timeout" not in given:
        experiment["cases"] = {"alone": {OBSERVED: {"timeout": f"{allowed} s"}}}
    began, text = time.monotonic(), campaign_text({"experiment": {"pilot": experiment}})
    measured = chain.measure("pilot", text, quiet=True, even_if_all_fail=True)
    overhead, dataset = time.monotonic() - began - measured.measuring, measured.datasets["pilot"]
    if measured.failures:
        raise _failure(subject, measured.failures[0], allowed, runs)
    seconds = float(np.fmax(_median(dataset, "elapsed"), victim.period)) / 1e9
    pilot = Pilot(victim, kind, seconds, _median(dataset, "cpu_demand"), overhead)
    untimed = max(0, measured.measuring - _STARTING_THE_AGENT - _RUNS * seconds)
    if "prepare" in given and pilot.is_whole_run:
        pilot = replace(pilot, preparing=untimed / _RUNS)
    elif settings.background or "prepare" in given:
        pilot = replace(pilot, starting=untimed)
    if pilot.is_whole_run and seconds < _SHORTEST_RUN and not machine.emulated:
        raise InputError(
            f"{subject.title} ends after {format_time(seconds * 1e9)}, which is too short to tell its own"
            " time from that of starting it",
            f"Give it work for {format_time(10 * _SHORTEST_RUN * 1e9)} or so: a larger input, or more"
            " iterations. If it reads stdin, quote the whole line: -- 'program <input.txt'.",
        )
    if finds_threads:
        threads = _threads_for(subject, pilot.demand, machine) if leave_a_core else _most_threads(machine)
        subject = subject.with_keys(**({"threads": threads} if threads > 1 else {}))
    check_time(subject, seconds + pilot.preparing, runs, available)
    if subject.observed is not None and _SLOWEST * seconds > _USUAL_TIMEOUT:
        subject = subject.with_keys(timeout=f"{ceil(_SLOWEST * seconds)} s")
    return replace(pilot, victim=find_victim(chain, subject.experiment))
