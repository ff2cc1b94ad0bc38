"""Any program, unmodified, through a line for the shell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

from pydantic import Field, PlainValidator, model_validator

from memscope.activities.directory import Directory, check_directory, parse_directory
from memscope.activities.extracts import ExtractingActivity, extract_readers
from memscope.activities.placement import LIBRARY, UNPLACED, is_placed, placer_sources
from memscope.activities.program import TIMES_OF_A_RUN, ProgramKind
from memscope.activities.shell.checks import parse_line, shell_line
from memscope.activities.shell.watch import kills
from memscope.activities.surroundings import check_line, lookup_for, refuse_reuse, runs_here
from memscope.activities.users_program import (
    CPUS_WANTED,
    UsersProgram,
    UsersProgramKind,
    linked_sources,
    shared_fields,
)
from memscope.build.sources import Sources
from memscope.build.tables import Tables
from memscope.c_constants import c_number
from memscope.campaign.activity import UNSET
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError
from memscope.inputs.validation import BadKeyError
from memscope.inputs.values import whole_number
from memscope.machine.model import WITHHELD, Machine
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Interpretation, Program, Work
from memscope.planner.visits import Request
from memscope.results import variables
from memscope.results.preemption import preempted_runs
from memscope.results.records import PointRecord
from memscope.results.schema import raised
from memscope.results.sharing import shown_command
from memscope.results.variables import Observation, PlannedPoint, Reader

# A command's run includes the start of its shell, which is to be a quarter of it at most.
_FEWEST_SHELLS = 4


class CommandActivity(ExtractingActivity):
    """Any program, unmodified. A sample is one run."""

    command: Annotated[Sweep, Key(parse_line)] = Field(description="A line for /bin/sh.")
    warmup: Annotated[Sweep, Key(whole_number(0, 1000), step=1)] = Field(
        UNSET, description="Observed, the unreported runs that begin each round; 1 by default."
    )
    directory: Annotated[Directory | None, PlainValidator(parse_directory, json_schema_input_type=str)] = (
        Field(None, description="The folder on the target in which it runs, in place of a temporary one.")
    )

    @property
    def folder(self) -> str | None:
        return self.directory.path if self.directory else None

    @model_validator(mode="after")
    def _one_folder(self) -> Self:
        if self.directory and self.files:
            raise BadKeyError(
                "files go into the temporary folder, and with a directory it runs elsewhere",
                "Keep one of the two keys.",
                "files",
            )
        return self


@dataclass(frozen=True, kw_only=True)
class Command(UsersProgram):
    kind: str = "command"
    line: str
    """`what` as the shell gets it, with the code that reports hidden failures."""
    directory: Directory | None = None
    warmup: int = ProgramKind.warm_up


def _directory(draft: Draft, asked: Asked) -> Directory | None:
    directory = cast(CommandActivity, asked.activity).directory
    if directory:
        refuse_reuse(asked, "directory", "a file in that folder")
        if draft.lookup:
            check_directory(directory, lookup_for(draft, asked), is_here=runs_here(draft, asked))
    return directory


def _check_samples(asked: Asked) -> None:
    """The engine keeps a window for each `prepare` too."""
    most = c_number("MS_MAX_SAMPLES") // 2
    samples = cast(Sequence[int], asked.variant.values["", "samples"])
    if asked.role == OBSERVED and "prepare" in asked.given and max(samples) > most:
        raise BadValueError(f"with prepare, a point has at most {most:,} samples", "Use fewer.", "prepare")


def _has_a_heap(at: PlannedPoint) -> bool:
    return cast(Command, at.program).heap is not None


_READERS = (
    *TIMES_OF_A_RUN,
    *CPUS_WANTED,
    variables.PEAK_HEAP.read(lambda sample: sample.run["peak_heap"] or None, _has_a_heap),
    UNPLACED.read(lambda sample: sample.run.get("unplaced"), is_placed),
)


class CommandKind(UsersProgramKind[Command]):
    name = "command"
    settings = CommandActivity

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        directory, line = _directory(draft, asked), asked.values["command"]
        fields, lookup = shared_fields(draft, asked), lookup_for(draft, asked)
        check_line(
            draft, asked, "command", line, with_heap=fields["heap"] is not None or bool(fields["placement"])
        )
        _check_samples(asked)
        warmup = asked.given.get("warmup", self.warm_up)
        if not warmup and fields["heap"] is not None:
            raise BadValueError(
                "it is the warm-up that shows each process's heap to be in the pool",
                "Use 1 or more.",
                "warmup",
            )
        command = Command(
            what=line, line=shell_line(line, lookup), directory=directory, warmup=warmup, **fields
        )
        figures = cast(CommandActivity, asked.activity).extract
        return Work(draft.workloads.idle, command, Interpretation(extract=tuple(figures.items())))

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        yield from super().sources(programs)
        if any(cast(Command, program).heap is not None for program in programs):
            yield linked_sources("heap.so")
        if any(cast(Command, program).placement for program in programs):
            yield from (linked_sources(LIBRARY), placer_sources())

    def asked_for(self, program: Command, tables: Tables) -> tuple[object, ...]:
        """The empty values stand where a task has its arguments, flags, period, policy and limits."""
        timing = (program.settle, 0, (), 0, False, 0, *filter(None, [program.ready]))
        return (program.kind, program.what, (), None), self.memory_asked_for(program, tables), timing

    def also_asked_for(self, program: Command) -> dict[str, object]:
        directory = {"directory": program.directory.written} if program.directory else {}
        warmup = {} if program.warmup == self.warm_up else {"warmup": program.warmup}
        settings = super().also_asked_for(program) | directory | warmup
        # Stored records of described devices have `ready` in `asked_for`.
        return {name: value for name, value in settings.items() if name != "ready"}

    def arguments(self, group: Group, request: Request) -> Sequence[str]:
        return "/bin/sh", "-c", self.program_of(group).line

    def numbers(self, program: Command) -> dict[str, int]:
        return {"warmup": program.warmup} | ({"kills": 1} if kills(program.what) else {})

    def texts(self, program: Command, tables: Tables) -> dict[str, str]:
        directory = {"directory": program.directory.path} if program.directory else {}
        return super().texts(program, tables) | directory

    def shareable(self, program: Program, machine: Machine) -> Program:
        command, shown = (
            cast(Command, super().shareable(program, machine)),
            shown_command(program.what, machine),
        )
        if shown == program.what:
            return command
        return replace(command, what=shown, line=shown, ready=WITHHELD if command.ready else "")

    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        shortest = _FEWEST_SHELLS * record["programs"][0].get("shell_cost", 0)
        runs = super().observations(record, interpretation, deadline)
        for run, preempted in zip(runs, preempted_runs(record), strict=True):
            yield replace(
                run, flags=run.flags | raised(preempted=preempted, short=run.end - run.start < shortest)
            )

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return *_READERS, *extract_readers(interpretation, lambda sample: sample.run["output"])


KIND = CommandKind()
