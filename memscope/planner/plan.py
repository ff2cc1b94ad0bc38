"""A plan: a campaign resolved on one machine, down to what each CPU does at each point."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from memscope.activities.kind import ACCESS, ActivityKind, kinds
from memscope.build.loops.loop import Loop
from memscope.build.sources import Sources
from memscope.build.tables import Tables
from memscope.campaign.declared import CoordinateKeys
from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.campaign.extract import Extract
from memscope.campaign.keys import Coordinate as Coordinate
from memscope.isolation.mechanism import Mechanism, mechanisms
from memscope.machine.model import Machine, Port

Pages = Literal["base", "huge", "huge-if-there"]
Sharing = bool | Literal["observed"]
"""Whether an activity's CPUs have one first buffer between them, or use the observed activity's."""
Position = tuple[int | None, ...]
"""A position along each of some dimensions; None along one that a case does not have."""


class Knobs(NamedTuple):
    """What `tune` may change of a loop. None of it changes the kind of traffic."""

    streams: int
    body: int
    """Bytes that the unrolled body, or one stream's turn, moves on by."""
    width: int
    prefetch: int
    stagger: int


class Candidate(NamedTuple):
    """A loop that `tune` may choose, with the warm-up that goes with it."""

    knobs: Knobs
    loop: int
    warmup: int


class Workload(NamedTuple):
    """A loop with its buffers. `loop`, `pool` and `to_pool` index the plan's tables."""

    loop: int
    pool: int
    to_pool: int
    size: int
    mapping: str
    pages: Pages
    window: int
    """In steps; 0 is the whole buffer."""
    warmup: int
    """In steps."""
    budget: int
    """Bytes a second; 0 is none."""
    candidates: tuple[Candidate, ...] = ()
    """For a loop that is to be tuned. The first is the loop as it was written."""
    time_every: int = 0
    """Of a chase whose samples are its loads: how many are timed together."""
    offset: int = 0
    shared: Sharing = False

    @property
    def extent(self) -> int:
        """Bytes from the page boundary before a buffer to its end."""
        return self.offset + self.size

    def buffer_counts(self, loop: Loop, cpus: int) -> tuple[int, ...]:
        """For each of the loop's buffers, how many of it these CPUs have of their own."""
        firsts = 0 if self.shared == OBSERVED else min(cpus, 1) if self.shared else cpus
        return (firsts, cpus, cpus)[: loop.buffers]

    @property
    def pools(self) -> tuple[int, int, int]:
        """Of the first, the second and the third buffer, as far as the loop has them."""
        return self.pool, self.to_pool, self.pool


class GuestBoot(NamedTuple):
    name: str
    kernel: str
    initramfs: str
    memory: int
    append: str
    content: str
    """Changes when either file does."""


@dataclass(frozen=True, kw_only=True)
class Program:
    """Work that runs as a process under the agent. Each kind adds its own fields; times are ns."""

    kind: str
    what: str
    """The command line, or the name of the task or device."""
    settle: int = 0
    timeout: int = 0
    period: int = 0
    """The time from one sample to the next, where that is set."""
    guest: GuestBoot | None = None


class Interpretation(NamedTuple):
    """How a program's records are read. None of it changes what is measured."""

    deadline: int | None = None
    utilization: Fraction | None = None
    interval: tuple[int, int] | None = None
    """The part of each job that its counters are to cover."""
    extract: tuple[tuple[str, Extract], ...] = ()
    alone: int | None = None
    """For a utilization, the point where the same task runs without any other activity."""


PLAIN = Interpretation()


class Work(NamedTuple):
    """What one value for each of an activity's keys comes to."""

    workload: Workload
    program: Program | None = None
    """Runs instead of the workload, which is then the idle one."""
    interpretation: Interpretation = PLAIN


class Group(NamedTuple):
    """The CPUs of one role, each running the same workload."""

    role: str
    cpus: tuple[int, ...]
    workload: Workload
    event_sets: tuple[tuple[int, ...], ...]
    """For each CPU, the sets that it counts one after another; empty if it counts nothing."""
    program: Program | None = None
    """Runs instead of the workload, which is then the idle one."""

    @property
    def kind(self) -> ActivityKind:
        return kinds()[self.program.kind if self.program else ACCESS]

    @property
    def instances(self) -> tuple[tuple[int, ...], ...]:
        """The CPUs of each copy of the program: one for each stressor, and else one on all."""
        return tuple((cpu,) for cpu in self.cpus) if self.role == STRESS else (self.cpus,)

    @property
    def batches(self) -> int:
        return max([1, *map(len, self.event_sets)])

    def steps(self, loops: Sequence[Loop]) -> int:
        """The steps in one pass over its buffer."""
        return 1 if self.program else loops[self.workload.loop].steps(self.workload.size)

    def only_spins(self, loops: Sequence[Loop]) -> bool:
        return self.role != OBSERVED and not self.program and loops[self.workload.loop].walk == "idle"

    def event_set(self, place: int, batch: int) -> int:
        """What the CPU at this place counts. One with fewer sets than the point has batches repeats them."""
        sets = self.event_sets[place] if self.event_sets else ()
        return sets[batch % len(sets)] if sets else 0


class Timing(NamedTuple):
    duration: int
    passes: int
    """One of the two is 0; both are when a command, task or wake-up is observed."""
    samples: int
    rounds: int
    seed: int
    sense: int = 0
    """How long the load is held for the sensors after each visit."""

    def samples_in(self, round_number: int) -> int:
        whole, rest = divmod(self.samples, self.rounds)
        return whole + (round_number < rest) if round_number < self.rounds else 0


@dataclass(frozen=True, kw_only=True)
class Isolation:
    """What a mechanism does at one point. Each mechanism adds its own fields."""

    mechanism: str


class Point(NamedTuple):
    groups: tuple[int, ...]
    """Indices into the plan's groups; the first is the observed one."""
    timing: Timing
    isolations: tuple[Isolation, ...] = ()


class Cell(NamedTuple):
    """A place in a dataset. Cells with equal settings share one point."""

    place: Position
    point: int
    interpretation: Interpretation = PLAIN
    samples: range | None = None
    """Where several cases are one point, those of its samples that are this cell's."""


@dataclass(frozen=True)
class DependentCoordinate:
    """A setting that is no dimension, but changes along some."""

    dimensions: tuple[str, ...]
    values: tuple[Coordinate, ...]
    """One for each of `places`."""
    places: tuple[Position, ...] = ()
    """Along those dimensions, in C order."""
    absent: Coordinate = "none"
    """The value at every other place."""


@dataclass(frozen=True)
class ExperimentPlan:
    name: str
    dimensions: dict[str, tuple[Coordinate, ...]]
    constants: dict[str, Coordinate]
    dependents: dict[str, DependentCoordinate]
    keys: CoordinateKeys
    caches: dict[str, int]
    """The caches whose size is the same for every observed CPU."""
    cells: tuple[Cell, ...]
    metric: str = ""
    stat: str = ""
    """What the campaign says that it is judged by; each is empty if it does not."""

    @cached_property
    def points(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys([cell.point for cell in self.cells]))

    @cached_property
    def needed_points(self) -> tuple[int, ...]:
        """Its own points, and those from which a `utilization` takes its deadline."""
        alone = (cell.interpretation.alone for cell in self.cells if cell.interpretation.alone is not None)
        return tuple(dict.fromkeys([*self.points, *alone]))


def under_quota(machine: Machine, port: Port) -> bool:
    """Whether loops spend a CPU quota. The kernel port's threads are in no cgroup of the login's."""
    return machine.cpu_quota is not None and port == "user"


@dataclass(frozen=True)
class Plan:
    machine: Machine
    port: Port
    tables: Tables
    groups: tuple[Group, ...]
    points: tuple[Point, ...]
    experiments: tuple[ExperimentPlan, ...]
    memory: Mapping[str, int]
    """By pool, the most bytes that a point takes."""
    files: Mapping[str, Path]
    """What programs need beside them, by its name on the target."""

    def isolations(self, points: Iterable[int]) -> dict[Mechanism, list[Isolation]]:
        """The isolations of these points, each once."""
        found: dict[Mechanism, list[Isolation]] = {}
        for each in dict.fromkeys(each for point in points for each in self.points[point].isolations):
            found.setdefault(mechanisms()[each.mechanism], []).append(each)
        return found

    @cached_property
    def additions(self) -> list[Sources]:
        """What its kinds of activity and its mechanisms add to the build."""
        programs = dict.fromkeys(group.program for group in self.groups if group.program)
        found: list[Sources] = []
        for name, kind in kinds().items():
            if own := [program for program in programs if program.kind == name]:
                found += kind.sources(own)
        for mechanism, isolations in self.isolations(range(len(self.points))).items():
            found += mechanism.sources(isolations, self)
        return found

    @property
    def products(self) -> list[str]:
        """What is built beside the agent and the module."""
        return list(dict.fromkeys(product for each in self.additions for product in each.products))

    def groups_of(self, point: Point) -> list[Group]:
        return [self.groups[index] for index in point.groups]

    def running(self, point: Point) -> list[Group]:
        """Its groups, less the idle spinners that would spend a CPU quota. Their CPUs sleep instead."""
        groups = self.groups_of(point)
        if not under_quota(self.machine, self.port):
            return groups
        return [group for group in groups if not group.only_spins(self.tables.loops)]

    def batches(self, point: Point) -> int:
        """Visits that a round of this point takes: more than one if its events outnumber the counters."""
        return max(self.groups[number].batches for number in point.groups)
