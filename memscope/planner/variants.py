"""A case on a machine: once its CPUs are chosen, every other key has a plain list of values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

from memscope.activities.kind import kind_of
from memscope.c_constants import c_number
from memscope.campaign.activity import Activity
from memscope.campaign.experiment import OBSERVED, PARTNER, STRESS, TIMING_KEYS, USUAL_SAMPLES, Case, Settings
from memscope.campaign.quantities import MEMORY, ScaledSize, Widths
from memscope.campaign.statistic import ample_samples
from memscope.campaign.sweep import Range, Sweep, Tie, single
from memscope.errors import BadValueError, InputError, LackingError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.model import Machine
from memscope.planner.pools import Pools
from memscope.planner.seating import CpuMap, Seating, take
from memscope.planner.values import expand

RoleKey = tuple[str, str]
"""A role and a key. The role is empty for a key of the experiment itself."""
SEATING_KEYS = ("cpus", "threads", "partner")
POOL_KEYS = ("pool", "to", "heap")
_MOST_SHARERS = c_number("MOST_SHARERS")
STRESSORS: RoleKey = ("", "stressors")


@dataclass(frozen=True)
class Variant:
    case: Case
    seating: Seating
    values: Mapping[RoleKey, tuple[object, ...]]
    swept: frozenset[RoleKey]
    """The settings that are dimensions."""
    caches: Mapping[str, int]

    @property
    def stressors(self) -> list[int]:
        return [count for count in self.values[STRESSORS] if isinstance(count, int)]

    @cached_property
    def tied(self) -> Mapping[str, Sequence[str]]:
        """By role, the keys with a value that follows from the observed activity's."""
        keys: dict[str, list[str]] = {}
        for (role, key), values in self.values.items():
            if key not in SEATING_KEYS and {Tie, Peer}.intersection(map(type, values)):
                keys.setdefault(role, []).append(key)
        return keys


def blamed(fault: BadValueError, case: Case, role: str, key: str = "") -> InputError:
    """Locates the error at the key that it names, or else at this key."""
    key = fault.key or key
    path = case.role_path(role, *filter(None, [key])) if role else case.path(key)
    subject = ".".join(filter(None, (role, key)))
    return case.document.error(path, type(fault)(f"{subject}: {fault.cause}", fault.remedy))


@contextmanager
def blaming(case: Case, role: str, key: str = "") -> Iterator[None]:
    try:
        yield
    except BadValueError as fault:
        raise blamed(fault, case, role, key) from None


def cache_sizes(machine: Machine, cpu: int) -> dict[str, int]:
    caches = machine.caches_of(cpu)
    sizes = {f"L{cache.level}": cache.size for cache in caches if cache.size}
    last = caches[-1].size if caches else None
    return sizes | ({"LLC": last, MEMORY: machine.beyond(last)} if last else {})


@dataclass(frozen=True)
class _Chosen:
    """The seating keys decided so far."""

    values: Mapping[RoleKey, object]
    seats: Mapping[str, tuple[int, ...]]

    @property
    def taken(self) -> list[int]:
        return [cpu for cpus in self.seats.values() for cpu in cpus]

    def plus(self, role: str, cpus: tuple[int, ...], values: Mapping[RoleKey, object]) -> "_Chosen":
        return _Chosen({**self.values, **values}, {**self.seats, role: cpus})


@dataclass(frozen=True)
class Resolver:
    machine: Machine
    cpu_map: CpuMap
    pools: Pools
    line: int
    widest: Callable[[], int]

    def variants(self, case: Case) -> Iterator[Variant]:
        # Those that name their CPUs choose first.
        background = sorted(
            case.settings.background.items(), key=lambda item: "cpus" not in item[1].model_fields_set
        )
        for observed in self._seat(case, OBSERVED, case.settings.observed, _Chosen({}, {})):
            for partnered in self._seat_partner(case, observed):
                for chosen in self._seat_all(case, background, partnered):
                    yield from self._with_stress(case, chosen)

    def _specs(self, sweep: Sweep) -> tuple[object, ...]:
        # As the end of a range, "all" is the last CPU.
        ranged = any(isinstance(item, Range) for item in sweep.items)
        last = max(self.cpu_map.cpus)
        return expand(
            sweep, resolve=lambda end: last if ranged and end == "all" else end, every=self.cpu_map.every
        )

    def _candidates(self, spec: object, chosen: _Chosen) -> tuple[int, ...]:
        tied = chosen.values[OBSERVED, "cpus"] if spec is Tie.SAME else spec
        return self.cpu_map.candidates(tied, chosen.taken)

    def _seat(self, case: Case, role: str, activity: Activity, chosen: _Chosen) -> list[_Chosen]:
        choices = []
        with blaming(case, role, "cpus"):
            options = {
                spec: _shared(role, activity, chosen) if spec == OBSERVED else self._candidates(spec, chosen)
                for spec in self._specs(activity.cpus)
            }
        for spec, candidates in options.items():
            if spec is None and role != OBSERVED:
                candidates = self._away_from_stress(case, candidates, chosen)
            with blaming(case, role, "threads" if "threads" in activity.model_fields_set else "cpus"):
                for threads in expand(activity.threads, resolve=partial(_count, most=len(candidates) or 1)):
                    count = len(chosen.seats[OBSERVED]) if threads is Tie.SAME else threads
                    assert isinstance(count, int)
                    values = {(role, "cpus"): spec, (role, "threads"): threads}
                    choices.append(chosen.plus(role, take(candidates, count, "it"), values))
        return choices

    def _away_from_stress(self, case: Case, candidates: Sequence[int], chosen: _Chosen) -> tuple[int, ...]:
        """A background activity that names no CPUs takes first those that the stress has not named."""
        stress = case.settings.stress
        if stress is None or "cpus" not in stress.model_fields_set:
            return tuple(candidates)
        with blaming(case, STRESS, "cpus"):
            named = {cpu for spec in self._specs(stress.cpus) for cpu in self._candidates(spec, chosen)}
        return tuple(sorted(candidates, key=named.__contains__))

    def _seat_partner(self, case: Case, chosen: _Chosen) -> list[_Chosen]:
        observed = case.settings.observed
        if not kind_of(observed).wants_partner(observed):
            if "partner" in observed.model_fields_set:
                with blaming(case, OBSERVED, "partner"):
                    raise BadValueError("only a ping-pong has a partner", "Remove the key.")
            return [chosen]
        with blaming(case, OBSERVED, "partner"):
            if len(chosen.seats[OBSERVED]) > 1:
                raise BadValueError("a ping-pong has one thread on each side", "Remove the key.", "threads")
            options = {
                spec: self._candidates(spec, chosen) for spec in self._specs(observed.sweeps()["partner"])
            }
            # In a matrix, a CPU is not its own partner: that cell stays empty.
            usable = {spec: cpus for spec, cpus in options.items() if cpus}
            if not usable and not (observed.cpus.is_dimension and len(self.cpu_map.cpus) > 1):
                raise LackingError(
                    "a ping-pong needs a second CPU, and none of those named is free", "Name another."
                )
        return [
            chosen.plus(PARTNER, cpus[:1], {(OBSERVED, "partner"): spec}) for spec, cpus in usable.items()
        ]

    def _seat_all(self, case: Case, roles: list[tuple[str, Activity]], chosen: _Chosen) -> Iterator[_Chosen]:
        if not roles:
            yield chosen
            return
        for further in self._seat(case, *roles[0], chosen):
            yield from self._seat_all(case, roles[1:], further)

    def _with_stress(self, case: Case, chosen: _Chosen) -> Iterator[Variant]:
        if case.settings.stress is None:
            yield self._variant(case, chosen.values, Seating(chosen.seats, ()))
            return
        with blaming(case, STRESS, "cpus"):
            options = {
                spec: self._candidates(spec, chosen) for spec in self._specs(case.settings.stress.cpus)
            }
            for spec, free in options.items():
                if spec is not None and not free:
                    raise LackingError(
                        f'no CPU of "{spec}" is free to stress', "Name CPUs that no other role has."
                    )
        for spec, free in options.items():
            yield self._variant(case, {**chosen.values, (STRESS, "cpus"): spec}, Seating(chosen.seats, free))

    def _variant(self, case: Case, seated: Mapping[RoleKey, object], seating: Seating) -> Variant:
        caches = cache_sizes(self.machine, seating.seats[OBSERVED][0])
        values: dict[RoleKey, tuple[object, ...]] = {}
        swept = {STRESSORS}
        tables = {role: activity.sweeps() for role, activity in case.settings.roles.items()}
        tables |= {
            each.role: dict(each.sweeps(case.settings)) for each in case.settings.mechanisms if each.role
        }
        own_pools = {role: set(kind_of(activity).own_pools) for role, activity in case.settings.roles.items()}
        for role, sweeps in tables.items():
            for key, sweep in sweeps.items():
                if sweep.is_dimension:
                    swept.add((role, key))
                with blaming(case, role, key):
                    if key in SEATING_KEYS:
                        values[role, key] = (seated.get((role, key)),)
                    elif own_pools.get(role, set()) & set(sweep.items):
                        values[role, key] = expand(sweep, every=self.pools.of_kind)
                    elif key in POOL_KEYS:
                        homes = values.get((OBSERVED, "pool")) or values.get((OBSERVED, "heap"), ())
                        values[role, key] = self._pools(sweep, [home or "ram" for home in homes or [None]])
                    else:
                        values[role, key] = self._values(key, sweep, caches)
                if len(values[role, key]) > 1:
                    swept.add((role, key))
        with blaming(case, *STRESSORS):
            values[STRESSORS] = _stressors(case.settings.stressors, seating)
        for key in TIMING_KEYS:
            sweep = getattr(case.settings, key)
            with blaming(case, "", key):
                values["", key] = _timing_values(case.settings, key, self.machine)
            swept.update([("", key)] if sweep.is_dimension and values["", key] != (None,) else [])
        return Variant(case, seating, values, frozenset(swept), caches)

    def _values(self, key: str, sweep: Sweep, caches: Mapping[str, int]) -> tuple[object, ...]:
        if key in ("size", "window"):
            return expand(sweep, resolve=partial(self._size, caches=caches), grain=self.line)
        if key == "width" and any(isinstance(item, Range) for item in sweep.items):
            return expand(sweep, resolve=lambda width: self.widest() if width == "max" else width)
        if key == "stride":
            return tuple(dict.fromkeys(stride for item in sweep.items for stride in _strides(item)))
        return expand(sweep)

    def _size(self, size: object, caches: Mapping[str, int]) -> object:
        if not isinstance(size, ScaledSize):
            return size
        count = size.resolve(caches)
        if size.otherwise and not self._has_ram_for(count):
            return self._size(size.otherwise, caches)
        if size.cache and count < self.line:
            raise BadValueError(
                f"that share of {size.cache} is {format_size(count)}", "Use a cache line or more."
            )
        return count - count % self.line if size.cache else count

    def _has_ram_for(self, size: int) -> bool:
        """Whether a copy's two buffers on every CPU would take less than half of it.

        It goes by all the RAM and not by what is free, so that each run plans the same points.
        """
        return 2 * size * len(self.machine.cpus) < self.pools.named("ram").size / 2

    def _pools(self, sweep: Sweep, observed: Sequence[object]) -> tuple[object, ...]:
        """The value "other" stays a word while each observed pool has one peer; else peers are named."""
        names: list[object] = []
        for name in expand(sweep, every=self.pools.of_kind):
            peers = [self.pools.peers(str(pool)) for pool in observed] if name is Tie.OTHER else []
            if any(len(others) > 1 for others in peers):
                names += [Peer(other) for other in self.pools.all if any(other in others for others in peers)]
            else:
                if not isinstance(name, Tie | None):
                    self.pools.named(str(name))
                names.append(name)
        return tuple(dict.fromkeys(names))


class Peer(str):
    """A pool that stands for "other": a point exists only where it is a peer of the observed pool."""

    __slots__ = ()


def _shared(role: str, activity: Activity, chosen: _Chosen) -> tuple[int, ...]:
    """For `cpus = "observed"`."""
    if role == OBSERVED or not kind_of(activity).may_share_cpus:
        raise BadValueError(
            "only a command or task in the background can share the observed CPUs", "Name CPUs."
        )
    if list(chosen.values.values()).count(OBSERVED) == _MOST_SHARERS:
        raise BadValueError(f"at most {_MOST_SHARERS} activities can share the observed CPUs", "Use fewer.")
    return chosen.seats[OBSERVED]


def _strides(item: object) -> tuple[object, ...]:
    """A range in widths stays in widths, since the width may be a dimension too."""

    def count(stride: object) -> int:
        if not isinstance(stride, Widths) or stride.factor.denominator != 1:
            raise BadValueError(
                "this range mixes bytes and widths", "Use bytes, or whole widths, throughout."
            )
        return int(stride.factor)

    if isinstance(item, Range) and any(isinstance(end, Widths) for end in (item.first, item.last, item.step)):
        return tuple(Widths(Fraction(str(each))) for each in expand(single(item), resolve=count))
    return expand(single(item))


def _usual_samples(settings: Settings) -> int:
    return settings.observed.default_samples or kind_of(settings.observed).default_samples or USUAL_SAMPLES


def samples_for_a_tail(settings: Settings, machine: Machine) -> int:
    """0 unless a percentile raises the default. An emulator's timing has no tail worth waiting for."""
    if "samples" in settings.model_fields_set or not settings.percentile or machine.emulated:
        return 0
    ample = min(ample_samples(settings.percentile), c_number("MS_MAX_SAMPLES"))
    return ample if ample > _usual_samples(settings) else 0


def _timing_values(settings: Settings, key: str, machine: Machine) -> tuple[object, ...]:
    given, kind = settings.model_fields_set, kind_of(settings.observed)
    if key in ("duration", "passes") and not kind.is_timed:
        return (None,)
    if key == "duration" and "passes" in given:
        return (None,)
    durations = (mechanism.default_duration(settings) for mechanism in settings.mechanisms)
    if key == "duration" and key not in given and (longest := max(filter(None, durations), default=None)):
        return (longest,)
    if key == "samples" and key not in given:
        return (samples_for_a_tail(settings, machine) or _usual_samples(settings),)
    return expand(getattr(settings, key))


def _count(value: object, most: int) -> object:
    return most if value == "all" else value


def _stressors(sweep: Sweep, seating: Seating) -> tuple[object, ...]:
    free = len(seating.free)
    # A range's start counts too: { from = 1, to = "all" } needs one free CPU.
    starts = [item.first if isinstance(item, Range) else item for item in sweep.items]
    most = max((count for count in starts if isinstance(count, int)), default=0)
    counts = expand(sweep, resolve=partial(_count, most=free)) if most <= free else ()
    most = max([most, *(count for count in counts if isinstance(count, int))])
    if most > free:
        others = format_cpu_list(sorted(cpu for cpus in seating.seats.values() for cpu in cpus))
        left = f"only {free} ({format_cpu_list(seating.free)})" if free else "none"
        need = "1 stressor needs" if most == 1 else f"{most} stressors need"
        raise LackingError(
            f"{need} as many CPUs, and beside CPU {others} this machine has {left} free",
            f'Use at most {free}, or "all".',
        )
    return counts
