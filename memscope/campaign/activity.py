"""An activity: what runs on some CPUs in one role."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, PlainValidator

from memscope.campaign.accesses import Access, find_access, shipped_accesses
from memscope.campaign.files import UserFile
from memscope.campaign.keys import InFolder, Key
from memscope.campaign.quantities import parse_scaled_size
from memscope.campaign.sweep import Sweep, Tie, single
from memscope.errors import BadValueError
from memscope.inputs.cpulist import MOST_CPUS, format_cpu_list, parse_cpu_list
from memscope.inputs.units import fold, parse_rate
from memscope.inputs.validation import Table
from memscope.inputs.values import above_zero, listed, one_of, or_words, whole_number

UNSET = single(None)
parse_budget = above_zero(
    parse_rate, 'For no traffic, use access = "idle".', "a budget of 0 lets nothing run"
)


def _cpus(value: object) -> int | str:
    """One CPU, a Linux CPU list in its plain spelling, or a name that the planner looks up."""
    text = fold(value)
    if isinstance(value, bool | float) or not text:
        raise BadValueError(
            f'"{value}" does not name CPUs', 'Write a number, a list like "1-3,5", or a cluster.'
        )
    if text[0].isalpha():
        return text
    cpus = parse_cpu_list(text)
    return cpus[0] if len(cpus) == 1 else format_cpu_list(cpus)


def _events(value: object) -> tuple[str | int, ...] | Tie:
    if fold(value) == Tie.SAME:
        return Tie.SAME
    events = listed(value)
    if not all(type(event) in (str, int) for event in events):
        raise BadValueError("events are names or numbers", 'Write them like ["cycles", 0x17].')
    return tuple(events)


def _pool(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BadValueError(f'"{value}" is not the name of a pool', 'Write a name, or { kind = "dram" }.')
    return Tie.OTHER if fold(value) == Tie.OTHER else fold(value)


def _access(value: object, folder: Path | None) -> Access:
    return find_access(str(value), folder)


def _switch(value: object) -> bool:
    return one_of("setting", "false", "true")(value) == "true"


_GROUP = one_of("group of CPUs", "cpu", "cluster", "core-type", "node")
CPUS = Key(_cpus, step=1, every=("each", _GROUP), by_machine=True)
SWITCH = Key(_switch)
POOL = Key(_pool, every=("kind", fold), by_machine=True, examples=("ram", "same", "other"))
SIZE = Key(
    parse_scaled_size,
    doubles=True,
    unit="B",
    is_size=True,
    by_machine=True,
    examples=("memory", "4*LLC", "L2/2", "4 MiB"),
)
LOOP = Key(InFolder(_access), examples=tuple(access.name for access in shipped_accesses()))


class Activity(Table):
    """The keys that every kind of activity takes."""

    cpus: Annotated[Sweep, replace(CPUS, label="CPU")] = Field(UNSET, description="The candidates, in order.")
    threads: Annotated[
        Sweep, Key(or_words(whole_number(1, MOST_CPUS), "all"), step=1, by_machine=True, takes_all=True)
    ] = Field(single(1), description="How many of the candidates run it.")
    events: Annotated[
        tuple[str | int, ...] | Tie | None,
        PlainValidator(_events, json_schema_input_type=str | list[str | int]),
    ] = Field(None, description="PMU events to count; a plain list, not a dimension.")
    on: Annotated[Sweep, SWITCH] = Field(single(True), description="Switches a background activity.")

    key_order: ClassVar[tuple[str, ...]] = ()
    """Its kind's own keys first, and those of the isolation mechanisms last. `activity_model` sets it."""

    @property
    def pushed(self) -> tuple[UserFile, ...]:
        """The files that it needs beside it on the target."""
        return ()

    @property
    def default_samples(self) -> int | None:
        """For an activity whose keys change what a sample is, in place of its kind's."""
        return None

    def sweeps(self) -> dict[str, Sweep]:
        """Every key that can be a dimension."""
        values = {key: getattr(self, key) for key in self.key_order}
        return {key: value for key, value in values.items() if isinstance(value, Sweep)}
