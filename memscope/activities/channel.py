"""A stressor for one channel of interference. Two of them are loops, and the agent itself runs the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, cast

from pydantic import Field, PlainValidator, model_validator

from memscope.activities.directory import Directory, check_directory, parse_directory
from memscope.activities.program import ProgramKind
from memscope.activities.surroundings import runs_here
from memscope.build.sources import Sources, fixed_files, folder_digest
from memscope.build.tables import Tables
from memscope.c_constants import c_number
from memscope.campaign.accesses import find_access
from memscope.campaign.activity import LOOP, POOL, SIZE, UNSET, Activity
from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.campaign.keys import Key
from memscope.campaign.quantities import MEMORY, parse_scaled_size
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import fold, format_size, parse_share
from memscope.inputs.validation import fold_keys
from memscope.inputs.values import listed, one_of
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Program, Work
from memscope.planner.seating import OTHER_CORES, SAME_CACHE, SIBLINGS
from memscope.planner.visits import Request
from memscope.planner.workloads import LoopSettings

CHANNELS = {
    "cache": ("size", "pool", "budget"),
    "memory": ("budget", "access", "pool"),
    "sibling": ("duty",),
    "clock": ("duty",),
    "kernel": ("duty",),
    "io": ("duty", "directory"),
}
"""Each with the keys that it takes. The first is its dial."""
MEMORY_ACCESSES = ("write-nt", "write", "read", "read-flush", "write-flush", "write-stream")

_USUAL_CPUS = {"cache": SAME_CACHE, "sibling": SIBLINGS}
_SOURCES = "agent/channel"
_LEAST_DUTY = Fraction(1, 20)
# Of the mapping that `kernel` faults in, and of the file of `io`. They are small, to take little else.
_SIZES = {"kernel": 256 << 10, "io": 4 << 20}
_OWN_CACHES_IF_UNKNOWN = 256 << 10


def _duty(value: object) -> Fraction:
    if (share := parse_share(value)) < _LEAST_DUTY:
        raise BadValueError("a duty under 5% cannot be kept to", 'Use "5%" or more.')
    return share


DUTY = Key(_duty, step=parse_share("25%"), is_share=True)


class ChannelActivity(Activity):
    """A load on one resource that CPUs share."""

    channel: Annotated[Sweep, Key(one_of("channel", *CHANNELS), examples=tuple(CHANNELS))] = Field(
        description="cache, memory, sibling, clock, kernel or io."
    )
    size: Annotated[Sweep, SIZE] = Field(UNSET, description="Of the cache, what each CPU takes; LLC/2.")
    access: Annotated[Sweep, LOOP] = Field(UNSET, description="How it loads the memory; write-nt.")
    pool: Annotated[Sweep, POOL] = Field(UNSET, description="Where its buffer lies.")
    duty: Annotated[Sweep, DUTY] = Field(
        UNSET, description="The share of the time for which it works; all of it by default."
    )
    directory: Annotated[Directory | None, PlainValidator(parse_directory, json_schema_input_type=str)] = (
        Field(None, description="A folder on the disk that io is to load; a temporary one by default.")
    )

    @model_validator(mode="before")
    @classmethod
    def _on_the_cpus_that_it_needs(cls, data: object) -> object:
        if not isinstance(data, Mapping) or "cpus" in (keys := fold_keys(data)):
            return data
        places = {_USUAL_CPUS.get(fold(each), OTHER_CORES) for each in listed(keys["channel"])}
        if len(places) > 1 and SIBLINGS in places:
            raise BadValueError("sibling runs on other CPUs than the rest", "Give it a case.", "channel")
        cpus = next((each for each in (SIBLINGS, SAME_CACHE) if each in places), OTHER_CORES)
        return {**data, "cpus": cpus}


@dataclass(frozen=True, kw_only=True)
class ChannelLoad(Program):
    kind: str = "channel"
    duty: Fraction
    size: int
    directory: Directory | None


def _check_keys(asked: Asked, channel: str) -> None:
    if asked.role == OBSERVED:
        raise BadValueError("a channel is a load", "Make it the stress, or a background activity.", "channel")
    of_others = {key for keys in CHANNELS.values() for key in keys} - set(CHANNELS[channel])
    if key := min(of_others & asked.activity.model_fields_set, default=""):
        raise BadValueError(
            f'the channel "{channel}" has no {key}; its dial is {CHANNELS[channel][0]}',
            "Remove the key, or give it only in the cases whose channel takes it.",
            key,
        )


def _check_cpus(draft: Draft, asked: Asked, channel: str) -> None:
    """On other CPUs it would load another resource than the one that it names."""
    if channel not in _USUAL_CPUS:
        return
    seating = asked.variant.seating
    cpus = seating.free[: max(asked.variant.stressors)] if asked.role == STRESS else seating.seats[asked.role]
    sharers = draft.cpu_map.sharers(_USUAL_CPUS[channel], seating.seats[OBSERVED])
    if apart := set(cpus) - set(sharers):
        what = "core" if channel == "sibling" else "last cache"
        raise LackingError(f"CPU {min(apart)} does not share the observed {what}", "Remove the key.", "cpus")


def own_cache_bytes(caches: Mapping[str, int]) -> int:
    """Of the largest cache before the last, given a CPU's caches by name."""
    levels = [size for name, size in caches.items() if name not in ("LLC", MEMORY)]
    return max(levels[:-1], default=0)


def _size(asked: Asked, channel: str, line: int) -> int:
    caches = asked.variant.caches
    if channel == "memory":
        return parse_scaled_size(MEMORY).resolve(caches)
    size: int = asked.given.get("size") or parse_scaled_size("LLC/2").resolve(caches) // line * line
    if size <= (own := own_cache_bytes(caches)):
        raise BadValueError(
            f"{format_size(size)} would stay in the CPU's own caches, and take none of the shared one",
            f"Use more than {format_size(own)}.",
            "size",
        )
    return size


def _loop(draft: Draft, asked: Asked, channel: str) -> Work:
    access = asked.given.get("access") or find_access("read" if channel == "cache" else "write-nt", None)
    if access.name not in MEMORY_ACCESSES:
        raise BadValueError(
            f'the channel "memory" has no access "{access.name}"',
            f"Choose from: {', '.join(MEMORY_ACCESSES)}. For any other, leave out channel.",
            "access",
        )
    settings = LoopSettings(
        access=access,
        pool=asked.given.get("pool", "ram"),
        # One access to a line asks most often for a new one, but a streaming write must fill its line.
        width="max" if access.name in ("write-nt", "write-stream") else "line",
        size=_size(asked, channel, draft.workloads.line),
    )
    return Work(draft.workloads.workload(settings, asked.variant.caches))


class ChannelKind(ProgramKind[ChannelLoad]):
    name = "channel"
    settings = ChannelActivity
    paces_itself = True

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        channel = asked.values["channel"]
        _check_keys(asked, channel)
        _check_cpus(draft, asked, channel)
        if "duty" not in CHANNELS[channel]:
            return _loop(draft, asked, channel)
        directory = cast(ChannelActivity, asked.activity).directory
        if directory and draft.lookup:
            check_directory(directory, draft.lookup, is_here=runs_here(draft, asked))
        size = _SIZES.get(channel, 0)
        if channel == "sibling":
            size = own_cache_bytes(asked.variant.caches) or _OWN_CACHES_IF_UNKNOWN
        duty = asked.given.get("duty", Fraction(1))
        return Work(
            draft.workloads.idle, ChannelLoad(what=channel, duty=duty, size=size, directory=directory)
        )

    def describe(self, group: Group, tables: Tables) -> str:
        load = self.program_of(group)
        return f"channel {load.what}, {float(load.duty):.0%} of the time"

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        yield Sources(agent=fixed_files(_SOURCES))

    def asked_for(self, program: ChannelLoad, tables: Tables) -> tuple[object, ...]:
        folder = program.directory and program.directory.written
        return self.name, program.what, str(program.duty), program.size, folder

    def made_with(self, program: ChannelLoad) -> tuple[object, ...]:
        return (folder_digest(_SOURCES),)

    def arguments(self, group: Group, request: Request) -> Sequence[str]:
        load = self.program_of(group)
        working = int(load.duty * c_number("DUTY_PERIOD"))
        return load.what, str(working), str(load.size), load.directory.path if load.directory else "."


KIND = ChannelKind()
