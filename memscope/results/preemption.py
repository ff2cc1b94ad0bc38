"""How long other work kept an observed program from its CPUs. docs/flags.md gives the reasoning."""

from collections.abc import Sequence

from memscope.campaign.experiment import OBSERVED
from memscope.results.records import PointRecord, ProgramPart, Run

# Interrupts and the kernel's threads take some of every run, and more of one that starts many processes.
_SHARE_OF_A_RUN, _LEAST_OF_A_RUN = 0.05, 500_000
_SHARE_OF_A_JOB, _LEAST_OF_A_JOB = 0.02, 200_000
# The warm-up's sleeps are sampled, and those of another run differ.
_SLEEP_MARGIN = 1.1
# /proc/stat rounds down idle time and time waiting for I/O, each to a tick.
_HIDDEN_TICKS = 2
# The time of a sharer's ended children is rounded down too: in user and kernel mode, at each level.
_ROUNDED_TICKS = 4


def sharers_time(record: PointRecord, cpus: Sequence[int]) -> int:
    """The CPU time of the campaign's other programs on these CPUs, over the whole visit."""
    return sum(
        program.get("cpu_time", 0)
        for program in record.get("programs", ())
        if program["role"] != OBSERVED and set(program["cpus"]).intersection(cpus)
    )


def held_time(record: PointRecord, cpus: Sequence[int]) -> int:
    """How long the regulator held back the accounts on these CPUs, over the whole visit."""
    accounts = record["regulation"]["accounts"] if "regulation" in record else []
    return sum(sum(account["held"]) for account in accounts if set(account["cpus"]).intersection(cpus))


def _not_the_campaigns(record: PointRecord, taken: Sequence[float]) -> list[float]:
    """What its own activities and budgets took is known only for the visit, and is shared out evenly."""
    cpus = record["programs"][0]["cpus"]
    own, total = sharers_time(record, cpus) + held_time(record, cpus), sum(taken)
    return [each * max(0, 1 - own / total) if total else 0 for each in taken]


def _lost(program: ProgramPart, run: Run) -> int:
    """How long its CPUs ran none of its processes."""
    return len(program["cpus"]) * (run["end"] - run["start"]) - run["cpu_time"]


def _tolerated(program: ProgramPart, run: Run) -> float:
    return max(_SHARE_OF_A_RUN * len(program["cpus"]) * (run["end"] - run["start"]), _LEAST_OF_A_RUN)


def _taken(program: ProgramPart, run: Run, harmless_sleeps: int) -> float:
    """The lost time, less the most that the program itself may have left unused."""
    unused: float = run["idle"]
    # A run that slept no more often than one that lost no time did not sleep for long either.
    # On several CPUs that proves nothing, since one thread may simply end before the others.
    if run["sleeps"] > harmless_sleeps or len(program["cpus"]) > 1:
        if not program["crowded"]:
            unused += _HIDDEN_TICKS * program["tick"] * len(program["cpus"])
        if warm_up := program.get("warm_up"):
            longer = max(warm_up["elapsed"], run["end"] - run["start"])
            unused = max(unused, _SLEEP_MARGIN * warm_up["unused"] * longer)
    return max(0, _lost(program, run) - unused)


def _beyond_sharers(program: ProgramPart, run: Run, taken: float) -> float:
    """A server also works during the warm-up and `prepare`, so the whole visit's time excuses too much."""
    return taken - run["shared"] - _ROUNDED_TICKS * program["tick"] if "shared" in run else 0


def preempted_runs(record: PointRecord) -> list[bool]:
    program = record["programs"][0]
    runs = program["runs"]
    if not program.get("tick"):
        return [False] * len(runs)
    whole = [run["sleeps"] for run in runs if _lost(program, run) <= _tolerated(program, run)]
    harmless_sleeps = max(whole, default=-1)
    taken = [_taken(program, run, harmless_sleeps) for run in runs]
    held = held_time(record, program["cpus"])
    return [
        max(foreign, _beyond_sharers(program, run, time - held)) > _tolerated(program, run)
        for run, time, foreign in zip(runs, taken, _not_the_campaigns(record, taken), strict=True)
    ]


def preempted_jobs(record: PointRecord) -> list[bool]:
    jobs = record["programs"][0]["jobs"]
    if "waited" not in jobs:
        return [False] * len(jobs["release"])
    taken = _not_the_campaigns(record, jobs["waited"])
    return [
        time > max(_SHARE_OF_A_JOB * (end - release), _LEAST_OF_A_JOB)
        for time, release, end in zip(taken, jobs["release"], jobs["end"], strict=True)
    ]
