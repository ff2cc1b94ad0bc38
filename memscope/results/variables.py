"""The variables of a dataset, and how one is read from a sample. Light to import."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from memscope.campaign.experiment import OBSERVED
from memscope.planner.plan import Group, Interpretation, Plan, Point, Program
from memscope.results.records import Part, PointRecord, ProgramPart

Value = float | Mapping[Any, float] | None
"""Along further dimensions, by CPU, by rail, or by a CPU and a place in its set of events. None is absent."""


@dataclass(frozen=True)
class Observation:
    """One sample of a visit."""

    record: PointRecord
    index: int
    window: int
    """The loops' window in which it lies."""
    start: int
    end: int
    flags: int = 0
    counts: Sequence[float] = ()
    """Of an observed program's events."""
    deadline: float | None = None

    @cached_property
    def loops(self) -> list[Part]:
        """The observed loops."""
        return [part for part in self.record["parts"] if part["role"] == OBSERVED]

    @property
    def program(self) -> ProgramPart:
        """The observed program."""
        return self.record["programs"][0]

    @property
    def run(self) -> Mapping[str, Any]:
        """What the agent reported of this run of the observed program."""
        return self.program["runs"][self.index]


class PlannedPoint(NamedTuple):
    """A point before it is measured."""

    plan: Plan
    point: Point
    interpretation: Interpretation

    @property
    def observed(self) -> Group:
        return self.plan.groups[self.point.groups[0]]

    @property
    def program(self) -> Program | None:
        return self.observed.program


def _always(_: PlannedPoint) -> bool:
    return True


@dataclass(frozen=True)
class Variable:
    name: str
    units: str
    long_name: str
    better: str = ""
    """Which direction is better: "lower", "higher", or empty for neither."""
    along: tuple[str, ...] = ()
    """Its dimensions within a sample."""
    in_every_dataset: bool = False
    """It is NaN where no point has it. Any other is left out there."""
    takes: str = ""
    """What a point must have for it, in words, where a user may wonder why it is absent."""

    @property
    def attributes(self) -> dict[str, str]:
        direction = {"better": self.better} if self.better else {}
        return {"units": self.units, "long_name": self.long_name, **direction}

    def of_role(self, role: str) -> "Variable":
        """The same for one activity, whose role begins its name."""
        return replace(self, name=f"{role}_{self.name}", long_name=f"{self.long_name}: {role}")

    def read(
        self, value: Callable[[Observation], Value], when: Callable[[PlannedPoint], bool] = _always
    ) -> "Reader":
        return Reader(self, value, when)


class Reader(NamedTuple):
    variable: Variable
    value: Callable[[Observation], Value]
    when: Callable[[PlannedPoint], bool]
    """Whether a point will have it. That may depend on its loops, but not on their buffers or budgets."""


# Those that several kinds of activity have, in the order of a dataset. Any other stands beside its reader.
ELAPSED = Variable("elapsed", "ns", "length of the sample", in_every_dataset=True)
TIME = Variable("time", "ns", "start of the sample, on the target's monotonic clock", in_every_dataset=True)
ACCESSES = Variable("accesses", "1", "accesses made", in_every_dataset=True)
BYTES = Variable("bytes", "B", "bytes moved", in_every_dataset=True)
BANDWIDTH = Variable("bandwidth", "MB/s", "bandwidth", "higher", in_every_dataset=True)
LATENCY = Variable("latency", "ns", "latency", "lower", in_every_dataset=True)
LATENCY_CYCLES = Variable(
    "latency_cycles",
    "cycles",
    "latency, by the observed CPU's clock before and after the visit",
    "lower",
    takes="a chase or a ping-pong with one observed CPU, and records that hold that CPU's measured clock",
)
CPU_BANDWIDTH = Variable(
    "cpu_bandwidth", "MB/s", "bandwidth of each CPU", along=("cpu",), in_every_dataset=True
)
STRESS_BANDWIDTH = Variable("stress_bandwidth", "MB/s", "bandwidth of the stressors", in_every_dataset=True)
OTHER_WORK = Variable(
    "other_work",
    "1",
    "CPUs' worth of time that other work took from those meant to be idle",
    in_every_dataset=True,
)
COUNTERS = Variable("counters", "1", "events counted", along=("cpu", "event"))
RESPONSE = Variable("response", "ns", "from a job's release or a command's start to its end", "lower")
DEADLINE_MET = Variable(
    "deadline_met", "1", "1 if the job ended by its deadline; a skipped job is 0", "higher"
)
PEAK_HEAP = Variable("peak_heap", "B", "the most bytes that were allocated at once")
WORKING_SET = Variable("working_set", "B", "the smallest memory limit with which a job succeeds", "lower")
CPU_DEMAND = Variable("cpu_demand", "1", "CPUs' worth of work that the program had: its runnable threads")
CPU_SUPPLY = Variable("cpu_supply", "1", "CPUs that the program could run on")

SHARED = {each.name: each for each in list(globals().values()) if isinstance(each, Variable)}
