"""`pages.json`: a program's objects with their measured importance, for `place` to read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from memscope.activities.placement_file import Bytes, Id, Identity, MemoryName
from memscope.decisions.pages.survey import Span, clipped, length_of
from memscope.errors import BadValueError, InputError, Location
from memscope.inputs.json import read_versioned
from memscope.inputs.validation import Table, validate
from memscope.inputs.values import path_text

PAGES_FORMAT = 1
PAGES_FILE = "pages.json"
_REMEDY = "Give the pages.json that `memscope pages` wrote."
_Time = Annotated[float, Field(gt=-1e18, lt=1e18, allow_inf_nan=False)]
_Positive = Annotated[int, Field(gt=0, strict=True)]


class Gain(Table):
    importance: _Time = 0
    """The ns that a run or job is shorter by, with only this in the fast memory."""
    interval: tuple[_Time, _Time] | None = None

    @property
    def is_shown(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


class Part(Gain):
    start: Bytes
    end: Bytes


class Object(Gain, Identity):
    size: Bytes
    """The most bytes that it held at once, in one process or thread."""
    copies: _Positive = 1
    """The most processes or threads that held one at once."""
    touched: tuple[tuple[Bytes, Bytes], ...] = Field(min_length=1)
    """The offsets that are worth placing."""
    function: str | None = None
    file: str | None = None
    line: int | None = None
    measured_with: Bytes = 0
    """So many others were moved with it. Its importance is then its share by size, with their interval."""
    parts: tuple[Part, ...] = ()
    """Where some ranges of it were shown to matter more than others. They cover all of it."""

    def within(self, start: int, end: int) -> list[Span]:
        return clipped(self.touched, start, end)

    def cost(self, start: int = 0, end: int | None = None) -> int:
        """The bytes of a memory that these offsets take."""
        return self.copies * length_of(self.within(start, self.span if end is None else end))

    @property
    def used(self) -> int:
        """The bytes of all its copies, without what is never touched or only fills up a huge page."""
        return min(self.cost(), self.size * self.copies)

    def shares(self) -> Iterator[tuple[Span, float]]:
        """Its importance, divided among its parts in proportion to theirs."""
        total = sum(max(part.importance, 0) for part in self.parts)
        if not total:
            yield (0, self.span), self.importance
            return
        for part in self.parts:
            yield (part.start, part.end), self.importance * max(part.importance, 0) / total


class Unmeasured(Table):
    name: str
    size: Bytes
    reason: str


class PageProfile(Table):
    format: Literal[1]
    emulated: bool
    platform: str
    name: Annotated[str, Field(pattern=r"^[^/\x00]+$", max_length=200)]
    subject: str
    fast: MemoryName
    slow: MemoryName
    huge_unasked: bool = False
    """The kernel gave huge pages to any program, so base ones have to be asked for."""
    unit: _Positive
    """The bytes of the smallest part that can be moved."""
    room: Bytes
    """How much of the fast memory its own placement was given."""
    time: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    """The ns of a run or job, with all objects in the slow memory."""
    run: dict[str, Any]
    """The activity, as a campaign has it."""
    home: Annotated[str, BeforeValidator(lambda value: path_text(value, '".."'))]
    """The folder that the paths in `run` start at, from that of this file."""
    programs: dict[Id, str]
    seen: tuple[Id, ...]
    objects: tuple[Object, ...] = Field(min_length=1)
    """The most important first."""
    unmeasured: tuple[Unmeasured, ...] = ()

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_none=True) + "\n"


def pages_file(path: Path) -> Path | None:
    """The profile that a path means, if it does not mean a table or a file of tasks."""
    if path.is_dir():
        return path / PAGES_FILE
    return path if path.suffix.lower() == ".json" else None


def _check_offsets(each: Object) -> None:
    for key, spans in (("touched", each.touched), ("parts", [(part.start, part.end) for part in each.parts])):
        ends = [*(end for span in spans for end in span), each.span]
        if ends != sorted(ends) or any(start == end for start, end in spans):
            raise BadValueError("these offsets overlap, or lie outside the object", _REMEDY, key)


def read_page_profile(path: Path) -> PageProfile:
    document = read_versioned(path, "profile of pages", PAGES_FORMAT, _REMEDY)
    if "objects" not in document.data:
        raise InputError("this is no profile of pages", _REMEDY, Location(str(path)))
    profile, names = validate(PageProfile, document.data, document), set()
    for index, each in enumerate(profile.objects):
        with document.blame("objects", index):
            if each.name in names:
                raise BadValueError(f'two objects are named "{each.name}"', "Rename one.", "name")
            names.add(each.name)
            _check_offsets(each)
    return profile
