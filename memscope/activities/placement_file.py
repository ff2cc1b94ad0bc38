"""The part of `placement.json` that can be applied to a program. templates/placer/plan.c reads the same."""

import json
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from memscope.activities.memories import parse_memory
from memscope.errors import BadValueError, InputError, Location, suggest
from memscope.inputs.json import read_versioned
from memscope.inputs.validation import Table, validate

PLACEMENT_FORMAT = 1
WHOLE_HEAP = "heap"
_REMEDY = "Name a placement.json that `memscope pages` or `memscope place` wrote."


def _memory(name: str) -> str:
    parse_memory(name)
    return name


Kind = Literal["heap", "small", "mapping", "static", "stack"]
Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Bytes = Annotated[int, Field(ge=0, lt=1 << 63, strict=True)]
MemoryName = Annotated[str, AfterValidator(_memory)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class Range(Table):
    start: Bytes
    end: Bytes
    memory: MemoryName


class Identity(Table):
    """How the placer knows an object."""

    name: Name
    kind: Kind
    id: Id
    """Of its chain of callers; of static data, that of its module."""
    program: Id
    address: Bytes | None = None
    """Of static data, within its module."""
    span: Bytes
    """Its offsets end here."""


class PlannedObject(Identity):
    ranges: tuple[Range, ...]

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        ends = [*(end for each in self.ranges for end in (each.start, each.end)), self.span]
        if any(one > other for one, other in pairwise(ends)) or any(r.start == r.end for r in self.ranges):
            raise BadValueError("its ranges overlap, or lie outside it", "Put them in order.", "ranges")
        if self.kind == "static" and self.address is None:
            raise BadValueError("static data needs its address", _REMEDY)
        return self


class Spare(Table):
    memory: MemoryName
    size: Bytes


class TaskPlan(Table):
    """Either `objects`, or in `pools` the memory of the whole heap."""

    pools: dict[str, MemoryName] | None = None
    programs: dict[Id, str] | None = None
    """The names of all that ran when it was profiled."""
    objects: tuple[PlannedObject, ...] | None = None
    seen: tuple[Id, ...] | None = None
    """The large blocks and mappings that the profile knows."""
    spare: Spare | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.objects is not None and (self.programs is None or self.seen is None):
            raise BadValueError("objects need their programs, and what was seen", _REMEDY)
        if self.objects is None and list(self.pools or ()) != [WHOLE_HEAP]:
            raise BadValueError(
                "this task's memory has names that the program does not know, so it cannot be applied",
                "Give the task a run, or in `pages` the profile that `memscope pages` wrote.",
            )
        return self

    @property
    def memories(self) -> list[str]:
        ranges = (each.memory for planned in self.objects or () for each in planned.ranges)
        others = [*(self.pools or {}).values(), *([self.spare.memory] if self.spare else [])]
        return list(dict.fromkeys([*ranges, *others]))


def placement_text(head: Mapping[str, object], tasks: Mapping[str, Mapping[str, object]]) -> str:
    """The placer knows no escapes but those of quotes and backslashes."""
    whole = {"format": PLACEMENT_FORMAT, **head, "tasks": tasks}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def read_task(path: Path, name: str | None) -> TaskPlan:
    document = read_versioned(path, "placement", PLACEMENT_FORMAT, _REMEDY)
    tasks = document.data.get("tasks")
    if not isinstance(tasks, dict) or not tasks:
        raise InputError("this is no placement", _REMEDY, Location(str(path)))
    if name is None and len(tasks) == 1:
        (name,) = tasks
    if name is None or name not in tasks:
        raise BadValueError(
            f'{path.name} has no task "{name}"' if name else f"{path.name} has several tasks",
            f'Write "{path.name}#TASK". {suggest(name or "", tasks)}',
            "placement",
        )
    if not isinstance(table := tasks[name], dict):
        raise document.error(("tasks", name), BadValueError("a task is a table of keys", _REMEDY))
    # Beside objects, `pools` is a summary for people.
    keys = TaskPlan.model_fields.keys() - ({"pools"} if "objects" in table else set())
    own = {key: value for key, value in table.items() if key in keys}
    return validate(TaskPlan, own, document, place=lambda within: ("tasks", name, *within))
