"""The product of one variant's values: its cells, and the points behind them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from memscope.activities.kind import kind_of
from memscope.campaign.experiment import IDLE, OBSERVED, PARTNER, STRESS, TIMING_KEYS, USUAL_ROUNDS
from memscope.errors import BadValueError, LackingError
from memscope.planner.coordinates import CASE, Layout
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Cell, Group, Interpretation, Isolation, Point, Position, Timing, Work
from memscope.planner.ties import Values, untie
from memscope.planner.variants import STRESSORS, Variant, blamed, blaming, samples_for_a_tail

# A tail's bound rests on how the rounds differ, of which five tell little.
_ROUNDS_FOR_A_TAIL = 20
_Cpus = tuple[int, ...]


class _Choice(NamedTuple):
    """One value for each key of a role."""

    role: str
    position: Position
    """Along the role's own dimensions."""
    values: Values
    work: Work | None = None
    """None for a role that is absent or switched off, and for a mechanism's table."""


class Product:
    """Its cells add to `points`, and to the draft's tables."""

    def __init__(self, draft: Draft, layout: Layout, variant: Variant, points: dict[Point, int]) -> None:
        self._draft, self._layout, self._variant, self._points = draft, layout, variant, points
        self._case, self._settings = variant.case, variant.case.settings
        self._written = {role: list(self._combinations(role)) for role in ("", *layout.roles)}
        self._kinds = {role: kind_of(activity) for role, activity in self._settings.roles.items()}
        # The points of a sweep have most of these in common.
        self._event_sets = cache(lambda *asked: draft.counting.sets_of_role(variant, *asked))
        self._works: dict[tuple[object, ...], Work | None] = {}
        self._group, self._idle_group = cache(self._new_group), cache(self._new_idle_group)

    def cells(self) -> Iterator[Cell]:
        positions = self._layout.positions
        case = (positions[CASE][self._case.name],) if CASE in positions else ()
        # The layout keeps each role's dimensions together, and in this order.
        other_roles = [role for role in self._layout.roles if role != OBSERVED]
        timings = [(position, self._timing(values)) for position, values in self._written[""]]
        counts = [(count, positions[STRESSORS][count]) for count in self._variant.stressors]
        for observed in self._choices(OBSERVED, None):
            for others in product(*(self._choices(role, observed.values) for role in other_roles)):
                of_roles = [place for choice in (observed, *others) for place in choice.position]
                for stressors, of_stressors in counts:
                    groups = self._groups(observed, others, stressors)
                    isolations = self._isolations((observed, *others), groups)
                    for of_timing, timing in timings:
                        position = (*case, *of_roles, *of_timing, of_stressors)
                        point = self._number(Point(groups, timing, isolations))
                        yield Cell(position, point, self._interpretation(observed, timing))

    def _number(self, point: Point) -> int:
        return self._points.setdefault(point, len(self._points))

    def _combinations(self, role: str) -> Iterator[tuple[Position, Values]]:
        """A role's values, with ties still unresolved. A role that the case lacks has one empty set."""
        own = {
            key: values
            for (owner, key), values in self._variant.values.items()
            if owner == role and (owner, key) != STRESSORS
        }
        dimensions = {
            key: positions
            for (owner, key), positions in self._layout.positions.items()
            if owner == role and (owner, key) not in (CASE, STRESSORS)
        }
        fixed = {key: values[0] for key, values in own.items()}
        swept = [key for key in dimensions if key in own]
        for chosen in product(*(own[key] for key in swept)):
            values = fixed | dict(zip(swept, chosen, strict=True))
            yield tuple(at[values[key]] if key in own else None for key, at in dimensions.items()), values

    def _choices(self, role: str, observed: Values | None) -> Iterator[_Choice]:
        """`observed` is None for that activity itself."""
        tied = self._variant.tied.get(role)
        try:
            for position, written in self._written[role]:
                values = untie(written, tied, observed, self._draft.pools) if tied else written
                if values is not None:
                    yield _Choice(role, position, values, self._work(role, values))
        except BadValueError as fault:
            raise blamed(fault, self._case, role) from None

    def _work(self, role: str, values: Values) -> Work | None:
        """Each choice of the observed activity comes once, and the others come again for each of those."""
        if role == OBSERVED:
            return self._new_work(role, values)
        key = (role, *values.values())
        if key not in self._works:
            self._works[key] = self._new_work(role, values)
        return self._works[key]

    def _new_work(self, role: str, values: Values) -> Work | None:
        activity = self._settings.roles.get(role)
        if activity is None:
            return None
        # One that is switched off is resolved too, so that a mistake in it is refused.
        work = self._kinds[role].resolve(self._draft, Asked(role, activity, values, self._variant))
        for mechanism in self._settings.mechanisms:
            work = mechanism.adjust(self._draft, work, values)
        return work if values["on"] else None

    def _timing(self, values: Values) -> Timing:
        duration, passes, samples, rounds, seed, sense = (values[key] or 0 for key in TIMING_KEYS)
        sensors = self._draft.machine.sensors
        if rounds > samples:
            with blaming(self._case, "", "rounds"):
                raise BadValueError(f"{samples} samples cannot fill {rounds} rounds", "Use more samples.")
        if sense and not (sensors.rails or sensors.zones or sensors.clock or sensors.memory_clock):
            with blaming(self._case, "", "sense"):
                raise LackingError(
                    "this machine shows no power, temperature or clock",
                    "Remove the key. A virtual machine has no sensors, and only root may read RAPL.",
                )
        defaults = (mechanism.default_rounds(self._settings) for mechanism in self._settings.mechanisms)
        for_a_tail = samples_for_a_tail(self._settings, self._draft.machine)
        usual = next(filter(None, defaults), _ROUNDS_FOR_A_TAIL if for_a_tail else USUAL_ROUNDS)
        return Timing(duration, passes, samples, rounds or min(usual, samples), seed, sense)

    def _groups(self, observed: _Choice, others: Sequence[_Choice], stressors: int) -> tuple[int, ...]:
        """The observed group first, and last that of the CPUs which spin, if any does."""
        seating, work = self._variant.seating, observed.work
        assert work
        seats: Mapping[str, _Cpus] = {**seating.seats, STRESS: seating.free[:stressors]}
        working = [(OBSERVED, work)]
        if self._draft.workloads.loops[work.workload.loop].walk == "ping-pong":
            working.append((PARTNER, work))
        working += [(other.role, other.work) for other in others if other.work and seats[other.role]]
        groups = [self._group(role, seats[role], each) for role, each in working]
        return (*groups, *self._idle_group(*[seats[role] for role, _ in working]))

    def _new_idle_group(self, *busy: _Cpus) -> tuple[int, ...]:
        """Empty if no CPU is left to spin."""
        idle = self._draft.cpu_map.spinners([cpu for cpus in busy for cpu in cpus])
        return (self._group(IDLE, idle, Work(self._draft.workloads.idle)),) if idle else ()

    def _new_group(self, role: str, cpus: _Cpus, work: Work) -> int:
        event_sets = self._event_sets(role, cpus, work.program is not None)
        return self._draft.group_number(Group(role, cpus, work.workload, event_sets, work.program))

    def _isolations(self, choices: Sequence[_Choice], numbers: Sequence[int]) -> tuple[Isolation, ...]:
        if not self._settings.mechanisms:
            return ()
        values = {choice.role: choice.values for choice in choices}
        groups = [self._draft.groups[number] for number in numbers]
        planned = (each.plan(self._draft, self._case, values, groups) for each in self._settings.mechanisms)
        return tuple(filter(None, planned))

    def _interpretation(self, observed: _Choice, timing: Timing) -> Interpretation:
        """A utilization takes its deadline from the task alone, so that point is measured too."""
        assert observed.work
        interpretation = observed.work.interpretation
        if not interpretation.utilization:
            return interpretation
        return interpretation._replace(alone=self._number(Point(self._groups(observed, (), 0), timing)))
