"""A plan as visits: their order, and their likely length."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from memscope.build.loops.loop import Loop
from memscope.planner.plan import Plan, Point, Program, Timing

# Rough costs in ns, for a first estimate; a run corrects it from its own progress.
_VISIT_COST = 3e6
_BYTE_COST = 0.25
_LINK_COST = 100
_TIMING_COST = 500


class Visit(NamedTuple):
    """One measurement of a point: a warm-up, then the samples of one round."""

    point: int
    round: int
    batch: int
    """Which of its event sets the point counts."""


class Request(NamedTuple):
    """A visit as the agent is asked for it."""

    plan: Plan
    visit: Visit
    timing: Timing
    """The point's, or that of a visit which holds its load for the sensors."""

    @property
    def point(self) -> Point:
        return self.plan.points[self.visit.point]

    @property
    def samples(self) -> int:
        return self.timing.samples_in(self.visit.round)

    @property
    def windows(self) -> dict[str, int]:
        """The words that say how many windows the engine times, and what it does in them."""
        observed = self.plan.groups[self.point.groups[0]]
        if every := observed.workload.time_every:
            # An ordinary sample, and then a window in which the loads are timed.
            return {"samples": 2, "timings": self.samples, "time_every": every}
        return {"samples": 1 if observed.kind.has_jobs else self.samples}

    @property
    def seed(self) -> int:
        """A new order in each round, and the same within one, so that its points can share a chase."""
        return (self.timing.seed * 1_000_003 + self.visit.round) % (1 << 64)


class Section(NamedTuple):
    """What a request says of one loop on one CPU, or of one copy of a program."""

    cpus: tuple[int, ...]
    numbers: Mapping[str, int]
    texts: Sequence[tuple[str, str]] = ()


def visits_of(plan: Plan, point: int) -> Iterator[Visit]:
    settings = plan.points[point]
    for number in range(settings.timing.rounds):
        for batch in range(plan.batches(settings)):
            yield Visit(point, number, batch)


def samples_of(plan: Plan, visit: Visit) -> int:
    return plan.points[visit.point].timing.samples_in(visit.round)


def _buffers(plan: Plan, point: Point) -> tuple[object, ...]:
    """Equal for points that can use the same buffers. Without stressors a point can join any."""
    observed = plan.groups[point.groups[0]]
    work = observed.workload
    return observed.cpus, work.pool, work.extent, work.mapping, work.pages, point.timing.seed


def schedule(plan: Plan, visits: Iterable[Visit]) -> list[Visit]:
    """Round by round, each in a seeded order of its own that keeps points with the same buffers together."""
    rounds: dict[int, dict[object, list[Visit]]] = {}
    for visit in visits:
        buffers = _buffers(plan, plan.points[visit.point])
        rounds.setdefault(visit.round, {}).setdefault(buffers, []).append(visit)
    seed = plan.points[0].timing.seed
    ordered = []
    for number, sharing in sorted(rounds.items()):
        shuffle = random.Random(f"{seed} {number}").shuffle
        families = list(sharing.values())
        shuffle(families)
        for family in families:
            shuffle(family)
            ordered += family
    return ordered


def untimed_program(plan: Plan, point: int) -> Program | None:
    """The observed program, if only running it can tell how long its samples take."""
    observed = plan.groups[plan.points[point].groups[0]]
    program = observed.program
    return program if program and not (observed.kind.is_timed or program.period) else None


def unknown_runs(plan: Plan) -> int:
    """The runs and jobs of such programs, warm-ups included. `total_time` leaves them out."""
    points = (point for index, point in enumerate(plan.points) if untimed_program(plan, index))
    return sum(plan.batches(point) * (point.timing.samples + point.timing.rounds) for point in points)


def estimates(plan: Plan, ordered: Sequence[Visit], run_times: Mapping[Program, float]) -> list[float]:
    """Nanoseconds for each visit of a schedule. `run_times` has what is known of programs' runs and jobs."""
    of_points, costs = list(_costs(plan, run_times)), []
    held: object = None
    for visit in ordered:
        buffers = (visit.round, _buffers(plan, plan.points[visit.point]))
        stay, sample, making = of_points[visit.point]
        costs.append(stay + samples_of(plan, visit) * sample + (making if buffers != held else 0))
        held = buffers
    return costs


def total_time(plan: Plan) -> float:
    """The sum of the estimates for a whole plan, without making its schedule."""
    total, made = 0.0, {}
    for point, (stay, sample, making) in zip(plan.points, _costs(plan, {}), strict=True):
        timing = point.timing
        total += plan.batches(point) * (timing.rounds * stay + timing.samples * sample)
        made[_buffers(plan, point)] = timing.rounds * making
    return total + sum(made.values())


def _costs(plan: Plan, run_times: Mapping[Program, float]) -> Iterator[tuple[float, float, float]]:
    """For each point: of a visit, which warms and flushes its buffers; of a sample; of making the buffers."""
    passes = [
        _pass_time(plan.tables.loops[group.workload.loop], group.workload.size) for group in plan.groups
    ]
    for point in plan.points:
        groups, timing = plan.groups_of(point), point.timing
        longest = max(passes[number] for number in point.groups)
        stay, sample = _VISIT_COST + 2 * longest, timing.duration or timing.passes * passes[point.groups[0]]
        stay += max(
            (group.program.settle + group.kind.start_time for group in groups if group.program), default=0
        )
        if observed := groups[0].program:
            sample = timing.duration or max(observed.period, run_times.get(observed, 0))
            stay += sample
        if every := groups[0].workload.time_every:
            stay, sample = stay + 2 * sample, _TIMING_COST + every * _LINK_COST
        yield 2 * stay + timing.sense if timing.sense else stay, sample, 3 * longest


def _pass_time(loop: Loop, size: int) -> float:
    if loop.walk in ("chase", "fetch"):
        return loop.steps(size) * _LINK_COST / 2
    return size * loop.buffers * _BYTE_COST
