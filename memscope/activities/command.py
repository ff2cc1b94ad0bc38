"""Any program, unmodified, through a line for the shell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self, cast

from pydantic import Field, PlainValidator, field_validator, model_validator

from memscope.activities.directory import Directory, check_directory, parse_directory
from memscope.activities.placement import LIBRARY, UNPLACED, is_placed, placer_sources
from memscope.activities.program import TIMES_OF_A_RUN, ProgramKind
from memscope.activities.shell.checks import parse_line, shell_line
from memscope.activities.shell.watch import kills
from memscope.activities.surroundings import check_line, lookup_for, refuse_reuse, runs_here
from memscope.activities.users_program import (
    CPUS_WANTED,
    ProgramActivity,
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
from memscope.campaign.extract import Extract, figure_in
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError
from memscope.inputs.validation import BadKeyError, fold_keys
from memscope.inputs.values import whole_number
from memscope.machine.model import WITHHELD, Machine
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Interpretation, Program, Work
from memscope.planner.visits import Request
from memscope.results import variables
from memscope.results.preemption import preempted_runs
from memscope.results.records import PointRecord
from memscope.results.samples import NoSamplesError
from memscope.results.schema import raised
from memscope.results.sharing import shown_command
from memscope.results.variables import Observation, PlannedPoint, Reader, Variable

# A command's run includes the start of its shell, which is to be a quarter of it at most.
_FEWEST_SHELLS = 4


class CommandActivity(ProgramActivity):
    """Any program, unmodified. A sample is one run."""

    command: Annotated[Sweep, Key(parse_line)] = Field(description="A line for /bin/sh.")
    extract: dict[str, Extract] = Field({}, description="Figures in its output, by name.")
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

    @field_validator("extract", mode="before")
    @classmethod
    def _named_patterns(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            raise BadValueError("each figure has a name", "Write it like { score = 'score: ([0-9.]+)' }.")
        folded = fold_keys(table)
        for name in folded:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
                raise BadKeyError(f'"{name}" cannot name a figure', "Use letters, digits and _.", name)
        return {name: {"pattern": each} if isinstance(each, str) else each for name, each in folded.items()}

    @field_validator("extract")
    @classmethod
    def _known_directions(cls, figures: dict[str, Extract]) -> dict[str, Extract]:
        for name, better in ((each.name, each.better) for each in (variables.LATENCY, variables.BANDWIDTH)):
            if name in figures and figures[name].better not in ("", better):
                raise BadKeyError(
                    f"a {better} {name} is always better", "Remove better, or rename the figure.", name
                )
        return figures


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


def _extracted(name: str, extract: Extract, sample: Observation) -> float:
    output = sample.run["output"]
    try:
        return float(figure_in(output, extract.pattern)) * extract.scale
    except BadValueError as fault:
        cause = f"extract.{name} {fault.cause} in the output, which ends:\n{output[-240:]}"
        raise NoSamplesError(cause) from None


def _figure(name: str, extract: Extract) -> Reader:
    own = Variable(name, extract.unit, f"{name}, from the output", extract.better)
    return variables.SHARED.get(name, own).read(partial(_extracted, name, extract))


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
        return *_READERS, *(_figure(name, extract) for name, extract in interpretation.extract)


KIND = CommandKind()
