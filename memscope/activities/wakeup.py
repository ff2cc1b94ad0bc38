"""A timer's lateness. The harness runs an empty task, and the start of each job is a wake-up."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

from pydantic import Field

from memscope.activities.task import (
    PRIORITY,
    RELEASE,
    TRACE_INTERRUPTS,
    Task,
    TaskKind,
    cause_reader,
    if_it_ran,
    job_start,
)
from memscope.campaign.activity import SWITCH, UNSET, Activity
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.campaign.tasks import TaskSource, read_task
from memscope.errors import BadValueError
from memscope.inputs.values import time_between
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Interpretation, Work
from memscope.resources import shipped
from memscope.results import job_causes, variables
from memscope.results.variables import Reader

# Stolen time shows only once a job has started, and by then a wake-up is over.
_CAUSES = [each for each in (*job_causes.COUNTS, *job_causes.TIMES) if each != job_causes.STOLEN_TIME]
_READERS = (
    RELEASE,
    variables.LATENCY.read(if_it_ran(lambda job: job_start(job) - job.start)),
    *map(cause_reader, _CAUSES),
)


class WakeupActivity(Activity):
    """A timer's lateness, as cyclictest measures it. A sample is one wake-up."""

    wakeup: Annotated[Sweep, Key(time_between("10 us"), doubles=True, unit="ns", examples=("200 us",))] = (
        Field(description="The timer's interval.")
    )
    priority: Annotated[Sweep, PRIORITY] = Field(UNSET, description="Its FIFO priority: 1 to 99.")
    trace_interrupts: Annotated[Sweep, SWITCH] = Field(UNSET, description=TRACE_INTERRUPTS)


@cache
def _empty_task() -> TaskSource:
    return read_task("timer", [shipped("templates") / "harness/tasks/empty.c"])


class WakeupKind(TaskKind):
    name = "wakeup"
    settings = WakeupActivity
    default_samples = 10_000
    may_share_cpus = False
    reads_unknown_files = False
    judged_by = "latency"
    # The first wake-ups find the timer's own code and the kernel's cold.
    warm_up = 10

    @property
    def keeper(self) -> str:
        return "task"

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        if asked.role != OBSERVED:
            raise BadValueError(
                "a timer that nobody observes is no load", "Make it the observed activity.", "wakeup"
            )
        return self.task_of(draft, asked, _empty_task(), asked.values["wakeup"])

    def options(self, task: Task) -> list[str]:
        return ["--wakeup"]

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return _READERS


KIND = WakeupKind()
