"""The user's file of tasks and their memory."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationError, model_validator

from memscope.activities.access import AccessActivity
from memscope.activities.task import refuse_a_fitted_period
from memscope.activities.users_program import ProgramActivity
from memscope.campaign.accesses import Access
from memscope.campaign.any_activity import AnyActivity
from memscope.campaign.experiment import FITTED, check_names
from memscope.campaign.statistic import MISSES, parse_judged_by
from memscope.decisions.pages.profile import pages_file
from memscope.decisions.place.pages import AMOUNTS, read_pages
from memscope.decisions.place.profiled import Profiled
from memscope.errors import BadValueError, InputError, Location
from memscope.inputs.document import Document
from memscope.inputs.toml import parse_toml, read_toml
from memscope.inputs.units import fold, parse_share, parse_size, parse_time
from memscope.inputs.validation import FOLDED, BadKeyError, Table, fold_keys, validate
from memscope.inputs.values import above_zero, listed, whole_number
from memscope.workflow.chain import WRITTEN, Keys, campaign_text

# Where a task's memory lies and where it runs is for `place` to say.
_OF_ITS_MEMORY = ("pool", "to", "heap", "size", "offset", "shared")
_NOT_OF_A_RUN = (*_OF_ITS_MEMORY, "cpus", "threads", "on", "wakeup", "extract", "utilization")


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

    def cpu_keys(self, threads: int | None = None) -> Keys:
        """Where an activity runs that is this task, or stands for it. By default it has all its threads."""
        count = threads or self.threads
        return {
            **({"threads": count} if count > 1 else {}),
            **({"cpus": self.cluster} if self.cluster else {}),
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.size and (self.objects or self.pages):
            raise BadKeyError(
                "size is for a task whose memory is one piece", "Keep it, or the objects.", "size"
            )
        if self.stat == MISSES and not (self.job_deadline or self.deadline):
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
    path: Path
    """The file; for a profile of pages that stands for one, where it would lie."""
    profiled: Mapping[str, Profiled] = field(default_factory=dict)

    def run_of(self, task: str) -> dict[str, object]:
        """The activity as it was written, for a campaign."""
        tasks = fold_keys(self.document.data)["task"]
        assert isinstance(tasks, Mapping)
        run = fold_keys(tasks[task]).get("run", {})
        assert isinstance(run, Mapping)
        if not run and task in self.profiled:
            return _run_of(self.profiled[task], self.path.parent)
        return fold_keys(run)


def _run_of(profiled: Profiled, folder: Path) -> dict[str, object]:
    return {key: value for key, value in profiled.run_from(folder).items() if key not in _NOT_OF_A_RUN}


def _path_of_pages(folder: Path, task: TaskEntry) -> Path:
    return folder / os.path.expanduser(task.pages or "")  # noqa: PTH111 (Path's own raises for an unknown user)


def _completed(task: TaskEntry, profiled: Profiled, folder: Path) -> TaskEntry:
    """With the run that was profiled, and its threads, unless the file gives its own."""
    if task.objects:
        raise BadValueError("the profile of its pages names its objects", "Remove the key.", "objects")
    if task.run and not task.is_program:
        raise BadValueError("a profile of pages is of a command or a task", "Remove the key.", "run")
    if task.run:
        return task
    keys = {"run": _run_of(profiled, folder), "threads": profiled.profile.run.get("threads", 1)}
    try:
        own = TaskEntry.model_validate(keys, context=folder)
    except ValidationError as fault:
        cause = getattr(fault.errors()[0].get("ctx", {}).get("error"), "cause", "it is damaged")
        raise BadValueError(f"the profile's run cannot be used: {cause}", "Give a run.", "pages") from None
    threads = task.threads if "threads" in task.model_fields_set else own.threads
    return task.model_copy(update={"run": own.run, "threads": threads})


def _slices(profiled: Profiled, task: TaskEntry) -> Iterator[Piece]:
    """What gains nothing stays where it was measured to be harmless."""
    for name, each in profiled.slices.items():
        yield Piece(
            name, each.size, "importance", each.gain, None if each.gain or task.pools else (profiled.slow,)
        )


def _document(path: Path) -> tuple[Document, Path]:
    """A profile of pages stands for a file with that one task."""
    if not (profile := pages_file(path)):
        return read_toml(path), path
    profiled = Profiled.read(profile)
    name = profiled.profile.name
    if not profiled.home.is_dir():
        raise InputError(
            f'its program was run from the folder "{profiled.home}", which is not there',
            'Move the profile back, or correct its "home", which starts at the profile\'s own folder.',
            Location(str(profile)),
        )
    text = campaign_text({"task": {name: {"pages": os.path.relpath(profile, profiled.home)}}})
    return parse_toml(profiled.home / f"{name}{WRITTEN}", text), profiled.home / f"{name}.toml"


def read_taskset(path: Path) -> TaskSet:
    document, path = _document(path)
    file = validate(TaskFile, document.data, document, context=path.parent)
    pieces, profiled = {}, {}
    for name, task in file.task.items():
        with document.blame("task", name):
            if task.pages and (profile := pages_file(_path_of_pages(path.parent, task))):
                profiled[name] = Profiled.read(profile)
                file.task[name] = _completed(task, profiled[name], path.parent)
                pieces[name] = tuple(_slices(profiled[name], task))
            else:
                pieces[name] = (*_objects(task), *_pages(path.parent, task))
                _check_amounts(task, pieces[name])
            _check_period(file.task[name])
    if not any(task.critical for task in file.task.values()):
        raise InputError(
            "no task is critical",
            "Leave one critical: its slowdown is what counts.",
            document.locate(("task",)),
        )
    return TaskSet(document, file, pieces, path, profiled)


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
    key, pages = read_pages(_path_of_pages(folder, task), set(task.objects))
    for page in pages:
        yield Piece(page.name, task.page_size, key, page.amount, None, page.where)


def _check_period(task: TaskEntry) -> None:
    period = task.run.sweeps().get("period") if task.run else None
    if task.deadline and period and FITTED in period.items:
        refuse_a_fitted_period("deadline")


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
    if task.stat and not task.is_program:
        raise BadKeyError("stat is for a task that runs as a program", "Remove the key.", "stat")
    if key == "accesses" and task.waiting is not None:
        raise BadValueError("the accesses already say how long it waits", "Remove the key.", "waiting")
