"""A program's `placement`: a plan for templates/placer/, or a survey of its objects."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from memscope.activities.memories import parse_memory, pool_of, setting_of
from memscope.build.sources import Sources, files_under, fixed_files, folder_digest, render
from memscope.build.tables import Tables
from memscope.campaign.files import is_only_redrawing
from memscope.campaign.keys import InFolder, Key
from memscope.errors import BadValueError
from memscope.inputs.units import fold
from memscope.inputs.values import path_text
from memscope.planner.draft import Asked, Draft
from memscope.results.ownership import checksum
from memscope.results.variables import PlannedPoint, Variable

SURVEY = "survey"
LIBRARY = "placer.so"
UNPLACED = Variable("unplaced", "B", "bytes that the placement left in ordinary memory, against its plan")

_EXCLUDED = {
    "heap": "a placement says where the heap lies",
    "pages": "a placement says where the heap lies",
    "colours": "a placement says where the heap lies",
    "banks": "a placement says where the heap lies",
    "memory_limit": "the blocks that a placement takes are not counted",
}


class Named(NamedTuple):
    written: str
    path: Path | None = None
    """None for a survey."""
    task: str | None = None

    def __str__(self) -> str:
        return self.written


def _parse(value: object, folder: Path | None) -> Named | None:
    value = path_text(value, '"placement.json", or "none"')
    if fold(value) in ("none", SURVEY):
        return Named(SURVEY) if fold(value) == SURVEY else None
    whole = os.path.join(folder or "", os.path.expanduser(value))  # noqa: PTH111, PTH118 (these never raise)
    ends = [len(whole), *(mark.start() for mark in reversed(list(re.finditer("#", whole))))]
    for end in ends:
        for path in (Path(whole[:end]), Path(whole[:end], "placement.json")):
            if os.path.isfile(path) or is_only_redrawing():  # noqa: PTH113
                return Named(value, path, whole[end + 1 :] or None)
    raise BadValueError(f'there is no file "{value}"', "A path starts at the campaign's folder.")


PLACEMENT = Key(InFolder(_parse), unset="none", examples=("placement.json", "none"))


@dataclass(frozen=True)
class Placed:
    written: str
    """Records are found by this."""
    task: str = ""
    """Its task's table, as JSON; empty for a survey."""
    objects: tuple[str, ...] = ()
    memories: tuple[tuple[str, int, str], ...] = ()
    """Each one's name, its place among the plan's pools, and its pages."""
    sha256: str = ""
    """Of its file."""

    def made_with(self) -> tuple[object, ...]:
        return self.task, folder_digest("placer")

    def has_devices(self, tables: Tables) -> bool:
        return any(tables.pools[index].has_device for _, index, _ in self.memories)

    def texts(self, tables: Tables) -> dict[str, str]:
        if not self.task:
            return {"placement": SURVEY}
        settings = {name: setting_of(tables.pools[at], pages, at) for name, at, pages in self.memories}
        memories = json.dumps(settings, ensure_ascii=False)
        return {
            "placement": f'{{"format":1,"memories":{memories},"tasks":{{"":{self.task}}}}}',
            "planned": "\n".join(self.objects),
        }


def _check_keys(asked: Asked) -> None:
    given = asked.given
    for key, reason in _EXCLUDED.items():
        if given.get(key, "auto") != "auto":
            raise BadValueError(
                reason, "Remove the key, or the placement. To compare the two, use cases.", key
            )
    if given.get("guest", "none") != "none":
        raise BadValueError("a guest's memory is ordinary memory of the host", "Remove one.", "placement")
    if getattr(given.get("task"), "prebuilt", None):
        raise BadValueError(
            "a prebuilt task has its allocator linked in, so nothing of it can be placed",
            "Give its sources as the task.",
            "placement",
        )


def resolve_placement(draft: Draft, asked: Asked) -> Placed | None:
    named: Named | None = asked.given.get("placement")
    if named is None:
        return None
    _check_keys(asked)
    if named.path is None or is_only_redrawing():
        return Placed(named.written)

    from memscope.activities.placement_file import read_task

    path = named.path
    task, sha256 = draft.once((path, named.task), lambda: (read_task(path, named.task), checksum(path)))
    memories = {name: parse_memory(name) for name in task.memories}
    return Placed(
        written=named.written,
        task=task.model_dump_json(exclude_none=True),
        objects=tuple(each.name for each in task.objects or ()),
        memories=tuple((name, pool_of(draft, each), each.pages) for name, each in memories.items()),
        sha256=sha256,
    )


def is_placed(at: PlannedPoint) -> bool:
    return getattr(at.program, "placement", None) is not None


def placer_sources() -> Sources:
    """It also needs the heap's sources."""
    files = files_under("placer")
    wrapped = re.findall(r"(?m)^ +X\([\w *]+, (\w+),", files["placer/placer.h"])
    return Sources(
        others=files | {"kmod/upool.h": fixed_files("kmod")["upool.h"]},
        rules=render("agent/placer.mk.j2", wrapped=wrapped),
    )


def placed_task_sources(numbers: Sequence[int]) -> Iterator[Sources]:
    """The rules that link these builds of tasks with the placer."""
    if numbers:
        yield placer_sources()
    for number in numbers:
        yield Sources(rules=render("agent/placed_task.mk.j2", number=number))
