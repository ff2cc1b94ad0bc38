"""The user's file of tasks and their memory."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from memscope.activities.access import AccessActivity
from memscope.activities.users_program import ProgramActivity
from memscope.campaign.accesses import Access
from memscope.campaign.any_activity import AnyActivity
from memscope.campaign.experiment import check_names
from memscope.campaign.statistic import MISSES, parse_judged_by
from memscope.decisions.place.pages import AMOUNTS, read_pages
from memscope.errors import BadValueError, InputError, Location
from memscope.inputs.document import Document
from memscope.inputs.toml import read_toml
from memscope.inputs.units import fold, parse_share, parse_size, parse_time
from memscope.inputs.validation import FOLDED, BadKeyError, Table, fold_keys, validate
from memscope.inputs.values import above_zero, listed, whole_number

# Where a task's memory lies and where it runs is for `place` to say.
_NOT_OF_A_RUN = ("pool", "to", "heap", "size", "cpus", "threads", "on", "wakeup", "extract", "utilization")


def _names(value: object) -> tuple[str, ...]:
    names = listed(value)
    if not names or not all(isinstance(name, str) for name in names):
        raise BadValueError("this is not a list of pools", 'Write it like ["dram", "ocm"].')
    return tuple(map(fold, names))


def _named(table: object) -> object:
    if isinstance(table, Mapping):
        check_names(table)
    return table


_Size = Annotated[int, BeforeValidator(above_zero(parse_size))]
_Time = Annotated[int, BeforeValidator(above_zero(parse_time))]
_Share = Annotated[Fraction, PlainValidator(parse_share)]
_Pools = Annotated[tuple[str, ...], BeforeValidator(_names)]
_Amount = Annotated[float, Field(ge=0, le=1e18, strict=True)]


class Object(Table):
    size: _Size
    accesses: _Amount | None = None
    importance: _Amount | None = None
    pools: _Pools | None = None


class TaskEntry(Table):
    size: _Size | None = None
    objects: Annotated[dict[str, Object], BeforeValidator(_named)] = Field({})
    pages: str | None = None
    page_size: _Size = 4096
    pools: _Pools | None = None
    time: _Time | None = None
    deadline: _Time | None = None
    stat: Annotated[str, PlainValidator(parse_judged_by)] = ""
    waiting: _Share | None = None
    streaming: bool = False
    critical: bool = True
    threads: Annotated[int, BeforeValidator(whole_number(1, 8192))] = 1
    load: _Share = Fraction(1)
    cluster: Annotated[str, BeforeValidator(fold)] | None = None
    run: AnyActivity | None = None

    @property
    def is_program(self) -> bool:
        """Whether its run is a command or a task, of which only the heap can be placed."""
        return isinstance(self.run, ProgramActivity)

    @property
    def job_deadline(self) -> int | None:
        """For each job or run of a program: the task's, or else that which its run has of its own."""
        if self.run is None or not self.is_program:
            return None
        given = {key: sweep.items[0] for key, sweep in self.run.sweeps().items()}
        found = (self.deadline, given.get("deadline"), given.get("period"))
        return next((each for each in found if isinstance(each, int)), None)

    @property
    def buffers(self) -> int:
        """How many buffers its threads have together, if its run is a loop."""
        access = self.run.access.items[0] if isinstance(self.run, AccessActivity) else None
        return self.threads * max(access.buffers, 1) if isinstance(access, Access) else self.threads

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.size and (self.objects or self.pages):
            raise BadKeyError(
                "size is for a task whose memory is one piece", "Keep it, or the objects.", "size"
            )
        if self.stat and not self.is_program:
            raise BadKeyError("stat is for a task that runs as a program", "Remove the key.", "stat")
        if self.stat == MISSES and not self.job_deadline:
            raise BadKeyError("without a deadline there are no misses", "Add a deadline.", "stat")
        if self.run is None:
            return self
        for key in _NOT_OF_A_RUN:
            if key in self.run.model_fields_set:
                raise BadKeyError(f"a run has no {key}", "Remove the key, or give it to the task.", "run")
        if swept := [key for key, sweep in self.run.sweeps().items() if sweep.is_dimension]:
            raise BadKeyError(f"a run has one {swept[0]}, not several", "Give one value.", "run")
        return self


class TaskFile(Table):
    reference: Annotated[str, BeforeValidator(fold)] | None = None
    capacity: Annotated[
        dict[str, Annotated[int, BeforeValidator(parse_size)]],
        FOLDED,
    ] = Field({})
    task: Annotated[dict[str, TaskEntry], BeforeValidator(_named)] = Field(min_length=1)


@dataclass(frozen=True)
class Piece:
    """An object or a page, as it was written."""

    name: str
    size: int
    key: str | None
    """Which of `AMOUNTS` it has."""
    amount: float
    pools: tuple[str, ...] | None
    where: Location | None = None
    """For a page; an object is found in the document."""


@dataclass(frozen=True)
class TaskSet:
    document: Document
    file: TaskFile
    pieces: Mapping[str, tuple[Piece, ...]]
    """By task; none for one whose memory is one piece."""

    def run_of(self, task: str) -> dict[str, object]:
        """The activity as it was written, for a campaign."""
        tasks = fold_keys(self.document.data)["task"]
        assert isinstance(tasks, Mapping)
        run = fold_keys(tasks[task]).get("run", {})
        assert isinstance(run, Mapping)
        return fold_keys(run)


def read_taskset(path: Path) -> TaskSet:
    document = read_toml(path)
    file = validate(TaskFile, document.data, document, context=path.parent)
    pieces = {}
    for name, task in file.task.items():
        with document.blame("task", name):
            pieces[name] = (*_objects(task), *_pages(path.parent, task))
            _check_amounts(task, pieces[name])
    if not any(task.critical for task in file.task.values()):
        raise InputError(
            "no task is critical",
            "Leave one critical: its slowdown is what counts.",
            document.locate(("task",)),
        )
    return TaskSet(document, file, pieces)


def _objects(task: TaskEntry) -> Iterator[Piece]:
    for name, each in task.objects.items():
        keys = [key for key in AMOUNTS if getattr(each, key) is not None]
        if len(keys) > 1:
            raise BadValueError(f'"{name}" has both accesses and importance', "Keep one.", "objects")
        yield Piece(
            name, each.size, next(iter(keys), None), each.accesses or each.importance or 0, each.pools
        )


def _pages(folder: Path, task: TaskEntry) -> Iterator[Piece]:
    if not task.pages:
        return
    path = folder / os.path.expanduser(task.pages)  # noqa: PTH111 (Path's own raises for an unknown user)
    key, pages = read_pages(path, set(task.objects))
    for page in pages:
        yield Piece(page.name, task.page_size, key, page.amount, None, page.where)


def _check_amounts(task: TaskEntry, pieces: tuple[Piece, ...]) -> None:
    for piece in pieces:
        if piece.key != pieces[0].key:
            first, other = (each.key or "no amount" for each in (pieces[0], piece))
            raise BadValueError(
                f'"{pieces[0].name}" has {first}, and "{piece.name}" has {other}',
                "Give all of a task the same key.",
            )
    key = pieces[0].key if pieces else None
    if key and not any(piece.amount for piece in pieces):
        raise BadValueError(f"every object has 0 {key}", "Give some, or leave the key out.")
    if key == "accesses" and task.waiting is not None:
        raise BadValueError("the accesses already say how long it waits", "Remove the key.", "waiting")
