"""What commands and tasks have in common: their files, heap, environment and guest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import Field, PlainValidator, ValidationInfo

from memscope.activities.environment import Environment
from memscope.activities.guests import guest_boot, guest_sources
from memscope.activities.memories import HUGE, setting_of
from memscope.activities.placement import PLACEMENT, Placed, resolve_placement
from memscope.activities.program import ProgramKind
from memscope.activities.surroundings import SurroundedActivity, surroundings
from memscope.build.sources import Sources, files_under, folder_digest, render
from memscope.build.tables import Tables
from memscope.campaign.activity import POOL, SWITCH, UNSET
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.files import UserFile, find_files
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import fold, format_time
from memscope.inputs.values import one_of, time_between
from memscope.machine.model import WITHHELD, Machine
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Program
from memscope.planner.visits import Request, Section
from memscope.results import variables
from memscope.results.ownership import checksum
from memscope.results.variables import Observation

_TIMEOUT = 60 * 10**9
_SETTLE = 10**8
_ONLY_OBSERVED = ("extract", "utilization", "profile", "events", "warmup")
_LINKED = ("harness", "heap")


def _guest(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BadValueError(f'"{value}" is not the name of a guest', "Name one of the descriptor's guests.")
    return fold(value)


def _files(value: object, info: ValidationInfo) -> tuple[UserFile, ...]:
    return find_files(value, info.context)


class ProgramActivity(SurroundedActivity):
    """The keys that commands and tasks have in common."""

    files: Annotated[tuple[UserFile, ...], PlainValidator(_files, json_schema_input_type=str | list[str])] = (
        Field((), description="Pushed into the folder where it runs; a plain list, not a dimension.")
    )
    heap: Annotated[Sweep, POOL] = Field(UNSET, description="The pool that its heap lies in.")
    pages: Annotated[Sweep, Key(one_of("page size", "auto", "huge"))] = Field(
        UNSET, description="huge puts its heap on huge pages."
    )
    placement: Annotated[Sweep, PLACEMENT] = Field(
        UNSET, description='A placement.json to apply, as FILE or FILE#TASK; "survey" lists its objects.'
    )
    settle: Annotated[Sweep, Key(time_between("0 ns"), doubles=True, unit="ns")] = Field(
        UNSET, description="Unobserved, the time that it needs to get going; 100 ms, or none after ready."
    )
    timeout: Annotated[Sweep, Key(time_between("1 ms"), doubles=True, unit="ns")] = Field(
        UNSET, description="The longest that a run may take, or a round's jobs beyond their periods; 60 s."
    )
    follow: Annotated[Sweep, SWITCH] = Field(
        UNSET, description="Its budget is the whole program's, wherever that runs, and not each CPU's."
    )
    guest: Annotated[Sweep, Key(_guest)] = Field(
        UNSET, description='Runs it in this KVM guest of the descriptor; "none" is the host.'
    )

    @property
    def pushed(self) -> tuple[UserFile, ...]:
        return self.files


@dataclass(frozen=True, kw_only=True)
class UsersProgram(Program):
    files: tuple[tuple[str, str], ...] = ()
    """Each one's name, and the digest of its content."""
    heap: int | None = None
    """An index into the plan's pools."""
    huge: bool = False
    placement: Placed | None = None
    env: Environment = field(default_factory=Environment)
    prepare: str = ""
    """As it was written."""
    prepare_line: str = ""
    """As the shell gets it."""
    ready: str = ""
    """What it prints once it is a load."""
    ready_command: str = ""
    leads: bool = False
    """Other programs may need it, so it starts before them."""


U = TypeVar("U", bound=UsersProgram)


@cache
def _content_digest(path: Path, _changed: int) -> str:
    """`_changed` is the file's time, so that an edit is not answered from the cache."""
    return checksum(path)


def _push(draft: Draft, files: Sequence[UserFile]) -> tuple[tuple[str, str], ...]:
    for file in files:
        if draft.files.setdefault(file.name, file.path) != file.path:
            raise BadValueError(
                f'two files would both be "{file.name}" on the target', "Rename one.", "files"
            )
    return tuple((file.name, _content_digest(file.path, file.path.stat().st_ctime_ns)) for file in files)


def _heap(draft: Draft, asked: Asked) -> int | None:
    given = asked.given
    huge = given.get("pages") == "huge"
    index = None
    if "heap" in given or huge:
        index = draft.workloads.pool_index(given.get("heap", "ram"), "cached", "heap")
    for mechanism in asked.variant.case.settings.mechanisms:
        index = mechanism.heap(draft, index, asked.values)
    if index is None:
        return None
    pool = draft.workloads.pools[index]
    if huge and pool.has_device:
        raise LackingError(f'a heap in pool "{pool.name}" lies on base pages', "Remove the key.", "pages")
    if huge:
        draft.workloads.check_user_huge_pages()
    return index


def _check_role(asked: Asked) -> None:
    if asked.role == OBSERVED and "settle" in asked.given:
        raise BadValueError("an observed program has a run to warm up instead", "Remove the key.", "settle")
    for key in _ONLY_OBSERVED:
        if asked.role != OBSERVED and key in asked.activity.model_fields_set:
            raise BadValueError(f"only an observed program has {key}", "Remove the key.", key)


def shared_fields(draft: Draft, asked: Asked) -> dict[str, Any]:
    """Those of a `UsersProgram`, but its kind and `what`."""
    _check_role(asked)
    given, guest = asked.given, None
    if given.get("guest", "none") != "none":
        guest = guest_boot(draft.machine, {**given, "events": asked.activity.events}, draft.lookup)
    needs_no_settling = asked.role == OBSERVED or "ready" in asked.activity.model_fields_set
    return {
        "guest": guest,
        "files": _push(draft, asked.activity.pushed),
        "heap": _heap(draft, asked),
        "placement": resolve_placement(draft, asked),
        "huge": given.get("pages") == "huge",
        "settle": given.get("settle", 0 if needs_no_settling else _SETTLE),
        "timeout": given.get("timeout", _TIMEOUT),
        **surroundings(draft, asked),
    }


def linked_sources(*products: str) -> Sources:
    """The harness and the heap, and the rules that make these products of them."""
    files = files_under(*_LINKED)
    return Sources(others=files, rules=render("agent/harness.mk.j2"), products=products)


def _demand(sample: Observation) -> float | None:
    """From the round's warm-up, if that lasted long enough to be looked at."""
    return sample.program.get("warm_up", {}).get("runnable") or None


CPUS_WANTED = (
    variables.CPU_DEMAND.read(_demand),
    variables.CPU_SUPPLY.read(lambda sample: len(sample.program["cpus"]) if _demand(sample) else None),
)


class UsersProgramKind(ProgramKind[U]):
    may_share_cpus = True
    reads_unknown_files = True

    def describe(self, group: Group, tables: Tables) -> str:
        program = self.program_of(group)
        period = f", every {format_time(program.period)}" if program.period else ""
        heap = "" if program.heap is None else f", heap in {tables.pools[program.heap].name}"
        placed = f", placed by {program.placement.written}" if program.placement else ""
        return f"{self.name} {self.title(program)}{period}{heap}{placed}"

    def title(self, program: U) -> str:
        return program.what

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        if any(program.guest for program in programs):
            yield guest_sources()

    def memory_asked_for(self, program: U, tables: Tables) -> tuple[object, ...]:
        pool = None if program.heap is None else tables.pools[program.heap]
        return [name for name, _ in program.files], pool and (pool.name, pool.base), program.huge

    def also_asked_for(self, program: U) -> dict[str, object]:
        env = program.env
        settings = {
            "env": env and (env.given, env.passed, env.whole),
            "prepare": program.prepare,
            "ready": program.ready,
            "ready_command": program.ready_command,
            "placement": program.placement and program.placement.written,
        }
        return {name: value for name, value in settings.items() if value}

    def made_with(self, program: U) -> tuple[object, ...]:
        guest = program.guest and (program.guest.content, folder_digest("agent/guest"))
        placed = program.placement.made_with() if program.placement else ()
        return program.files, guest, folder_digest(*_LINKED), *placed

    def sections(self, group: Group, request: Request) -> Iterator[Section]:
        leads = {"leads": 1} if self.program_of(group).leads else {}
        return (each._replace(numbers={**each.numbers, **leads}) for each in super().sections(group, request))

    def texts(self, program: U, tables: Tables) -> dict[str, str]:
        lines = {
            "prepare": program.prepare_line,
            "ready": program.ready,
            "ready_command": program.ready_command,
            **(program.placement.texts(tables) if program.placement else {}),
        }
        return {name: text for name, text in lines.items() if text} | self._heap_text(program, tables)

    def _heap_text(self, program: U, tables: Tables) -> dict[str, str]:
        """MEMSCOPE_HEAP, as docs/harness.md has it."""
        if program.heap is None:
            return {}
        return {"heap": setting_of(tables.pools[program.heap], HUGE if program.huge else "", program.heap)}

    def needs_free_pools(self, group: Group, tables: Tables) -> bool:
        heap, placement = self.program_of(group).heap, self.program_of(group).placement
        if placement:
            return placement.has_devices(tables)
        return heap is not None and tables.pools[heap].has_device

    def shareable(self, program: Program, machine: Machine) -> Program:
        if program.guest and program.guest.append:
            return replace(program, guest=program.guest._replace(append=WITHHELD))
        return program

    def on_huge_pages(self, program: Program) -> bool:
        return cast(U, program).huge
