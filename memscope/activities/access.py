"""A generated loop, which the engine runs in either port."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Annotated

from pydantic import Field

from memscope.activities.kind import ACCESS, ActivityKind
from memscope.activities.load_times import OF_TIMED_LOADS, of_the_ordinary_sample, timed_loads
from memscope.build.tables import Tables
from memscope.c_constants import c_member, c_number
from memscope.campaign.accesses import Access
from memscope.campaign.activity import CPUS, LOOP, POOL, SIZE, SWITCH, UNSET, Activity
from memscope.campaign.experiment import OBSERVED, Case
from memscope.campaign.keys import Key
from memscope.campaign.quantities import MEMORY, parse_scaled_size, parse_stride
from memscope.campaign.sweep import Sweep, single
from memscope.errors import BadValueError
from memscope.inputs.units import format_size, parse_share, parse_size
from memscope.inputs.values import one_of, or_words, whole_number
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Interpretation, Sharing, Work, Workload
from memscope.planner.variants import blaming
from memscope.planner.visits import Request, Section
from memscope.planner.workloads import LoopSettings
from memscope.results import variables
from memscope.results.control_variables import in_cycles
from memscope.results.loads import STALLED_SHARE, absent_loads, loop_bandwidth, preempted_cpus
from memscope.results.records import Part, PointRecord
from memscope.results.schema import raised
from memscope.results.variables import Observation, PlannedPoint, Reader, Variable

_MAPPINGS = {
    "cached": c_member("MS_CACHED"),
    "uncached": c_member("MS_UNCACHED"),
    "write-combine": c_member("MS_WRITE_COMBINE"),
    "device": c_member("MS_DEVICE"),
}
_PAGES = {
    "base": c_member("MS_BASE_PAGES"),
    "huge": c_member("MS_HUGE_PAGES"),
    "huge-if-there": c_member("MS_HUGE_IF_THERE"),
}
_LOOP_SETTINGS = itemgetter(*LoopSettings._fields)
_OPTIONAL_KEYS = frozenset((*LoopSettings._fields, "budget", "time_every")) - {"access"}
# These mean the same as leaving the key out.
_NEUTRAL = {"streams": 1, "tune": False, "offset": 0, "shared": False}
_LARGEST_OFFSET = c_number("MS_MAX_OFFSET")
_MOST_STREAMS = 32
_USUAL_TIMINGS = 10_000
# A sample of fewer readings of the clock than this is off by more than 1%.
_FEWEST_TICKS = 100
# Threads see the order to start between two chunks of their loops, and a chunk takes up to 100 µs.
_USUAL_SKEW = 200_000


def _offset(value: object) -> int:
    if (offset := parse_size(value)) > _LARGEST_OFFSET:
        raise BadValueError(f"{offset} bytes lead past a page", f"Use 0 to {_LARGEST_OFFSET}.")
    return offset


def _sharing(value: object) -> Sharing:
    word = one_of("setting", "false", "true", OBSERVED)(value)
    return "observed" if word == OBSERVED else word == "true"


class AccessActivity(Activity):
    """A generated loop."""

    access: Annotated[Sweep, LOOP] = Field(
        description="The loop: a name, a letter of the paper's, or a NAME.loop.j2 beside the campaign."
    )
    pool: Annotated[Sweep, POOL] = Field(single("ram"), description="Where the buffer lies.")
    to: Annotated[Sweep, POOL] = Field(UNSET, description="Where a copy's second buffer lies.")
    size: Annotated[Sweep, SIZE] = Field(single(parse_scaled_size(MEMORY)), description="Bytes for each CPU.")
    offset: Annotated[Sweep, Key(_offset, doubles=True, unit="B")] = Field(
        UNSET, description="Bytes from a page boundary to the start of each buffer."
    )
    shared: Annotated[Sweep, Key(_sharing, examples=(True, OBSERVED))] = Field(
        UNSET, description='true: its CPUs have one buffer. "observed": they use the observed one.'
    )
    width: Annotated[
        Sweep,
        Key(
            or_words(parse_size, "line", "max"),
            doubles=True,
            unit="B",
            by_machine=True,
            examples=("max", "line"),
        ),
    ] = Field(single("max"), description="Bytes in one access.")
    stride: Annotated[Sweep, Key(parse_stride, doubles=True, unit="B")] = Field(
        UNSET, description="Bytes between accesses; negative runs backwards."
    )
    order: Annotated[
        Sweep, Key(one_of("order", "sequential", "random"), examples=("sequential", "random"))
    ] = Field(UNSET, description="Sequential, but random for a chase.")
    window: Annotated[Sweep, SIZE] = Field(UNSET, description="Shuffle only within blocks of this size.")
    chains: Annotated[Sweep, Key(whole_number(1, c_number("MS_MAX_CHAINS")), step=1)] = Field(
        single(1), description="Independent chases in flight."
    )
    time_every: Annotated[
        Sweep, Key(whole_number(1, c_number("MS_MAX_TIME_EVERY")), doubles=True, label="loads per timing")
    ] = Field(UNSET, description="Makes a chase's loads its samples: this many are timed together.")
    streams: Annotated[Sweep, Key(whole_number(1, _MOST_STREAMS), doubles=True)] = Field(
        UNSET, description="The buffer is walked as this many interleaved parts."
    )
    tune: Annotated[Sweep, SWITCH] = Field(
        UNSET, description="Search for this access's fastest loop on the machine, and measure that."
    )
    delay: Annotated[Sweep, Key(whole_number(0, 100_000), step=1)] = Field(
        single(0), description="Dependent register instructions after each access."
    )
    reads: Annotated[Sweep, Key(parse_share, step=parse_share("10%"), is_share=True, label="read share")] = (
        Field(UNSET, description="The share of loads in a mix.")
    )
    mapping: Annotated[Sweep, Key(one_of("mapping", "cached", "uncached", "write-combine", "device"))] = (
        Field(single("cached"), description="The memory type: cached, uncached, write-combine or device.")
    )
    pages: Annotated[Sweep, Key(one_of("page size", "auto", "base", "huge"))] = Field(
        single("auto"), description="auto, base or huge."
    )
    partner: Annotated[Sweep, CPUS] = Field(UNSET, description="The CPU that answers a ping-pong.")

    @property
    def default_samples(self) -> int | None:
        return _USUAL_TIMINGS if "time_every" in self.model_fields_set else None


def _check_keys(asked: Asked, access: Access) -> None:
    """A key that an access does not take may be written only with the value that it has anyway."""
    for key in (asked.activity.model_fields_set & _OPTIONAL_KEYS) - access.takes:
        (default,) = type(asked.activity).model_fields[key].default.items
        if asked.values[key] not in (default, _NEUTRAL.get(key, default)):
            raise BadValueError(
                f'the access "{access.name}" has no {key}',
                "Remove the key, or give it only in the cases whose access takes it.",
                key,
            )


def _time_every(asked: Asked) -> int:
    given = asked.given
    threads = len(asked.variant.seating.seats[OBSERVED])
    obstacles = {
        "only the observed activity is timed": asked.role != OBSERVED,
        "the loads of several chains overlap, so none has a time of its own": given["chains"] > 1,
        "loads are timed on one CPU, and this has several threads": threads > 1,
        "a budget would hold the chase between its timed loads": given["budget"] != "none",
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise BadValueError(obstacle, "Remove the key.", "time_every")
    return int(given["time_every"])


def _check_sharing(asked: Asked) -> None:
    if asked.values["shared"] != OBSERVED:
        return
    if asked.role == OBSERVED:
        raise BadValueError(
            "this is the observed activity", "Use true to give its threads one buffer.", "shared"
        )
    if asked.values["tune"]:
        raise BadValueError(
            "a loop is tuned alone, and this one needs the observed activity's buffer",
            "Remove `tune` or `shared`.",
            "tune",
        )


def _recipe(work: Workload, tables: Tables) -> str:
    """Of a loop that is to be tuned, it names what the search is free to change."""
    settings = {"time_every": work.time_every, "offset": work.offset, "shared": work.shared}
    words = (f" {key}={value}".lower() for key, value in settings.items() if value)
    recipe = tables.recipes[work.loop] + "".join(words)
    if not work.candidates:
        return recipe
    free = [key for key in ("streams", "width") if len({getattr(c.knobs, key) for c in work.candidates}) > 1]
    return f"{recipe}, tuned" + (f" in {' and '.join(free)} too" if free else "")


def _accesses(sample: Observation) -> int:
    return sum(part["steps"][sample.index] * part["accesses_per_step"] for part in sample.loops)


def _latency(sample: Observation) -> float:
    """Each chain waits for one load at a time."""
    loads = _accesses(sample)
    waited = sum(part["elapsed"][sample.index] * part["in_flight"] for part in sample.loops)
    return waited / loads if loads and waited else math.nan


def _has_chains(at: PlannedPoint) -> bool:
    return bool(at.plan.tables.loops[at.observed.workload.loop].in_flight)


def _wrong_words(sample: Observation) -> int | None:
    """Of all CPUs: where two buffers share a word, only the one that wrote it first finds it wrong."""
    counts = [part["wrong"] for part in sample.record["parts"] if "wrong" in part]
    return sum(counts) if counts else None


def _reads_back(at: PlannedPoint) -> bool:
    loops = at.plan.tables.loops
    return any(loops[group.workload.loop].walk == "read-back" for group in at.plan.groups_of(at.point))


_WRONG_WORDS = Variable("wrong_words", "1", "words that did not hold what was written to them", "lower")
_LATENCY = variables.LATENCY.read(_latency, _has_chains)
_OF_A_WINDOW = (
    variables.ELAPSED.read(lambda s: sum(part["elapsed"][s.index] for part in s.loops) / len(s.loops)),
    variables.TIME.read(lambda s: min(part["start"][s.index] for part in s.loops)),
    variables.ACCESSES.read(_accesses),
    variables.BYTES.read(lambda s: sum(part["steps"][s.index] * part["bytes_per_step"] for part in s.loops)),
    variables.BANDWIDTH.read(lambda s: sum(loop_bandwidth(part, s.index) for part in s.loops)),
    _LATENCY,
    in_cycles(_LATENCY),
    _WRONG_WORDS.read(_wrong_words, _reads_back),
)
_READERS = (*map(of_the_ordinary_sample, _OF_A_WINDOW), *OF_TIMED_LOADS)


def _overlapped(record: PointRecord, observed: Sequence[Part], sample: int) -> bool:
    starts, timed = [part["start"][sample] for part in observed], observed[0]["elapsed"][sample]
    end = max(part["end"][sample] for part in observed)
    together = max(starts) - min(starts) <= max(STALLED_SHARE * timed, _USUAL_SKEW)
    return together and not absent_loads(record, sample, min(starts), end, timed)


def _windows(record: PointRecord, observed: Sequence[Part]) -> Iterator[Observation]:
    first = observed[0]
    for index in range(2 if "load_times" in first else record["samples"]):
        flags = raised(
            preempted=bool(preempted_cpus(record, index)),
            no_overlap=not _overlapped(record, observed, index),
            short=any(part["elapsed"][index] < _FEWEST_TICKS * part["clock_cost"] for part in observed),
        )
        yield Observation(record, index, index, first["start"][index], first["end"][index], flags)


class AccessKind(ActivityKind):
    name = ACCESS
    settings = AccessActivity
    is_timed = True
    paces_itself = True

    def wants_partner(self, activity: Activity) -> bool:
        accesses = activity.sweeps()["access"].items
        return any(isinstance(access, Access) and "partner" in access.takes for access in accesses)

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        settings = LoopSettings._make(_LOOP_SETTINGS(asked.values))
        if settings.access.buffers:
            _check_keys(asked, settings.access)
            _check_sharing(asked)
        workload = draft.workloads.workload(settings, asked.variant.caches)
        if workload.size and asked.values["time_every"] is not None:
            workload = workload._replace(time_every=_time_every(asked))
        return Work(workload)

    def check_point(self, draft: Draft, case: Case, groups: Sequence[Group]) -> None:
        for group in groups:
            if group.workload.shared == OBSERVED:
                from memscope.planner.sharing import check_borrower

                with blaming(case, group.role):
                    check_borrower(group.workload, groups[0], draft.workloads.loops)

    def describe(self, group: Group, tables: Tables) -> str:
        work = group.workload
        if not work.size:
            return "idle"
        pools = work.pools[: min(tables.loops[work.loop].buffers, 2)]
        places = " to ".join(tables.pools[index].name for index in pools)
        return f"{_recipe(work, tables)}, {format_size(work.size)} in {places}"

    def identity(self, group: Group, tables: Tables) -> tuple[tuple[object, ...], tuple[object, ...]]:
        work = group.workload
        pools = [(tables.pools[pool].name, tables.pools[pool].base) for pool in (work.pool, work.to_pool)]
        buffers = (work.size, work.mapping, work.pages, work.window, work.budget)
        rivals = (tables.loops[each.loop].symbol for each in work.candidates)
        return (_recipe(work, tables), pools, buffers), (tables.loops[work.loop].symbol, work.warmup, *rivals)

    def sections(self, group: Group, request: Request) -> Iterator[Section]:
        work = group.workload
        numbers = {
            "loop": work.loop,
            "pool": work.pool,
            "to_pool": work.to_pool,
            "size": work.size,
            "mapping": _MAPPINGS[work.mapping],
            "pages": _PAGES[work.pages],
            "window": work.window,
            "warmup": work.warmup,
            "pace": 0,
            **({"offset": work.offset} if work.offset else {}),
        }
        lending = request.plan.groups[request.point.groups[0]] if work.shared == OBSERVED else group
        lender = lending.cpus[0]
        for place, cpu in enumerate(group.cpus):
            own = {"events": group.event_set(place, request.visit.batch)}
            if work.shared and cpu != lender:
                own |= {"borrows": 1, "lender": lender}
            yield Section((cpu,), numbers | own)

    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        observed = [part for part in record["parts"] if part["role"] == OBSERVED]
        windows = _windows(record, observed)
        return timed_loads(observed[0], list(windows)) if "load_times" in observed[0] else windows

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return _READERS


KIND = AccessKind()
