"""What fell in each job, from the harness's readings. docs/lateness.md gives the reasoning."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, cast

from memscope.results.preemption import held_time
from memscope.results.records import Jobs, PointRecord
from memscope.results.variables import Variable

INTERRUPTS = Variable("job_interrupts", "1", "interrupts on the job's CPU")
FAULTS = Variable("job_faults", "1", "page faults in the job")
SWITCHES = Variable("job_switches", "1", "times that the job left its CPU")
INTERRUPT_TIME = Variable("job_interrupt_time", "ns", "time in interrupt handlers")
TIMER_DELAY = Variable("job_timer_delay", "ns", "from the job's release to the first interrupt")
FAULT_TIME = Variable("job_fault_time", "ns", "time in page faults, estimated from their number")
WAITING_TIME = Variable("job_waiting_time", "ns", "time for which other work had the job's CPU")
BLOCKED_TIME = Variable("job_blocked_time", "ns", "time for which the job slept")
STOLEN_TIME = Variable("job_stolen_time", "ns", "time that the hypervisor took after the job's start")
THROTTLED_TIME = Variable("job_throttled_time", "ns", "time for which a quota or a budget held the job back")

COUNTS = (INTERRUPTS, FAULTS, SWITCHES)
TIMES = (INTERRUPT_TIME, TIMER_DELAY, FAULT_TIME, WAITING_TIME, BLOCKED_TIME, STOLEN_TIME, THROTTLED_TIME)
"""They are meant not to overlap."""
TRACED = (INTERRUPTS, INTERRUPT_TIME, TIMER_DELAY)
"""Only `trace_interrupts` gives these."""

Causes = Mapping[str, float | None]
"""By each variable's name. None is unknown."""

# A shorter wait is the scheduler's own path, or a kernel thread, and no end of a real-time budget.
_LEAST_THROTTLING = 200_000
_NEARLY_ALL = 0.9
# NTP may slew the clock of the jobs against that of the CPU time by half of this.
_CLOCK_ERROR = 0.001


class _Reading(NamedTuple):
    """As `struct ms_causes` has it."""

    faults: int | None
    major_faults: int | None
    sleeps: int | None
    preemptions: int | None
    queued: int | None
    absent: int | None
    over_quota: int | None
    interrupts: int | None
    interrupt_time: int | None
    timer_delay: int | None


def _less(time: float | None, part: float | None) -> float | None:
    return None if time is None else max(0, time - (part or 0))


class _Visit:
    def __init__(self, record: PointRecord, told: Mapping[str, Any]) -> None:
        program = record["programs"][0]
        self._jobs: Jobs = program["jobs"]
        self._told = told
        self._readings = list(map(_Reading, *(told[name] for name in _Reading._fields)))
        self._held = held_time(record, program["cpus"])
        self._slept = sum(reading.absent or 0 for reading in self._readings if reading.sleeps)
        # A kernel may report stolen time, and yet charge it to the task as CPU time.
        self._tells_stolen_time = told["counts_stolen_time"] and any(
            reading.absent and not reading.sleeps and reading.absent > _CLOCK_ERROR * (end - start)
            for reading, start, end in zip(
                self._readings, self._jobs["start"], self._jobs["end"], strict=True
            )
        )

    def __iter__(self) -> Iterator[Causes]:
        return map(self._causes, range(len(self._readings)))

    def _causes(self, job: int) -> Causes:
        reading = self._readings[job]
        asleep = 0 if reading.sleeps == 0 else reading.absent
        regulated = self._regulated(asleep)
        slept = _less(asleep, regulated)
        on_disk = slept if reading.major_faults else 0
        limited = self._limited(job)
        # The time of one limit stands even where that of the other is unknown.
        throttled = (limited or 0) + (regulated or 0)
        return {
            INTERRUPTS.name: reading.interrupts,
            FAULTS.name: reading.faults,
            SWITCHES.name: None if reading.sleeps is None else reading.sleeps + (reading.preemptions or 0),
            INTERRUPT_TIME.name: reading.interrupt_time,
            TIMER_DELAY.name: reading.timer_delay,
            FAULT_TIME.name: self._fault_time(reading, on_disk),
            WAITING_TIME.name: _less(reading.queued, limited),
            BLOCKED_TIME.name: _less(slept, on_disk),
            STOLEN_TIME.name: self._stolen(reading),
            THROTTLED_TIME.name: throttled or (None if None in (limited, regulated) else 0),
        }

    def _fault_time(self, reading: _Reading, on_disk: float | None) -> float | None:
        if not reading.faults:
            return reading.faults
        cost: int | None = self._told["fault_cost"]
        return None if cost is None else reading.faults * cost + (on_disk or 0)

    def _stolen(self, reading: _Reading) -> float | None:
        if not self._tells_stolen_time or reading.sleeps != 0:
            return None
        if not self._told["counts_interrupt_time"]:
            return reading.absent
        return None if reading.interrupt_time is None else _less(reading.absent, reading.interrupt_time)

    def _regulated(self, slept: float | None) -> float | None:
        """The regulator makes a task sleep, and knows for how long only of the whole visit."""
        if not self._held:
            return 0
        return slept and slept * min(1, self._held / self._slept)

    def _limited(self, job: int) -> float | None:
        """The part of its waiting that a cgroup's quota or its policy's budget caused."""
        queued, over_quota = self._readings[job].queued, self._readings[job].over_quota
        if not queued:
            return queued
        if over_quota:
            return min(queued, over_quota)
        if self._told["runtime"] and queued >= _LEAST_THROTTLING:
            # Linux counts this nowhere, and other real-time tasks may have spent the budget too.
            return queued if self._spent_its_runtime(job, queued) else None
        return over_quota

    @cached_property
    def _used_before(self) -> list[int]:
        """The CPU time of all the jobs before each."""
        jobs = zip(self._readings, self._jobs["start"], self._jobs["end"], self._jobs["release"], strict=True)
        used = (
            max(0, min(end - start, end - release - (reading.queued or 0)) - (reading.absent or 0))
            for reading, start, end, release in jobs
        )
        return [0, *accumulate(used)]

    def _spent_its_runtime(self, job: int, queued: int) -> bool:
        """Whether the jobs that were released in the period before the wait used it up."""
        since = self._jobs["end"][job] - queued - self._told["period"]
        first = min(job, bisect_left(self._jobs["release"], since))
        used = self._used_before[job + 1] - self._used_before[first]
        return bool(used >= _NEARLY_ALL * self._told["runtime"])


def causes_in(record: PointRecord) -> list[Causes]:
    """For each release. The records of earlier releases of memscope have none."""
    jobs = record["programs"][0]["jobs"]
    told = cast(Mapping[str, Any], jobs).get("causes")
    return list(_Visit(record, told)) if told else [{}] * len(jobs["release"])
