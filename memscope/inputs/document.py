"""A parsed file that can still say where each of its values stands."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memscope.errors import BadValueError, InputError, LackingError, Location, UnsupportedError

KeyPath = tuple[str | int, ...]
Span = tuple[int, int]

_LONGEST_CAUSE = 400
CURLY_QUOTES = "\u201c\u201d\u2018\u2019\u201e"
# What a word processor or a web page leaves in text of any format.
_PASTED = (
    (f"[{CURLY_QUOTES}]", 'Replace the typographic quotes with plain ones (").'),
    ("\u00a0", "Replace the no-break space with a plain one."),
    ("[\u200b\ufeff]", "Type the line anew: it holds an invisible character."),
    ("```", "Remove the lines of backticks, which belong to Markdown."),
)


@dataclass(frozen=True)
class TextSpan:
    """Where an entry's key and value stand, as offsets into the text."""

    key: Span
    value: Span


def fold_path(path: KeyPath) -> KeyPath:
    return tuple(part.lower() if isinstance(part, str) else part for part in path)


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: Mapping[str, object]
    find_places: Callable[[], Mapping[KeyPath, TextSpan]]
    """Maps folded paths to places. Called only when there is an error to show."""

    @cached_property
    def _places(self) -> Mapping[KeyPath, TextSpan]:
        return self.find_places()

    def has(self, path: KeyPath) -> bool:
        return fold_path(path) in self._places

    def locate(self, path: KeyPath, *, key: bool = False) -> Location:
        """The entry's value or key; for an entry that the file leaves out, its nearest parent's key."""
        folded = fold_path(path)
        for length in range(len(folded), 0, -1):
            if place := self._places.get(folded[:length]):
                return location(
                    self.path, self.text, place.key if key or length < len(folded) else place.value
                )
        # The places of a large JSON file are not known.
        return Location(str(self.path)) if self.data and not self._places else Location(str(self.path), 1)

    def error(self, path: KeyPath, fault: BadValueError) -> InputError:
        kind = UnsupportedError if isinstance(fault, LackingError) else InputError
        cause = "\n".join(map(shown_cause, fault.cause.split("\n")))
        return kind(cause, fault.remedy, self.locate((*path, fault.key) if fault.key else path))

    @contextmanager
    def blame(self, *path: str | int) -> Iterator[None]:
        """Turns a `BadValueError` into an error that points at this entry."""
        try:
            yield
        except BadValueError as fault:
            raise self.error(path, fault) from None


def shown_cause(cause: str) -> str:
    """A cause quotes a user's value, which may be of any length and hold unprintable characters."""
    if len(cause) > _LONGEST_CAUSE:
        cause = f"{cause[: _LONGEST_CAUSE // 2]}…{cause[-_LONGEST_CAUSE // 2 :]}"
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in cause)


def location(path: Path, text: str, span: Span) -> Location:
    start, end = span
    line_start = text.rfind("\n", 0, start) + 1
    line = text[line_start:].partition("\n")[0]
    return Location(str(path), text.count("\n", 0, start) + 1, line, start - line_start, max(1, end - start))


def syntax_error(
    path: Path, text: str, offset: int, cause: str, remedies: Sequence[tuple[str, str]]
) -> InputError:
    """`cause` begins with the format's name. The first pattern found in it or the line gives the remedy."""
    offset = min(offset, len(text.rstrip()))
    where = location(path, text, (offset, offset + 1))
    evidence = f"{cause}\n{where.text[max(0, where.column - 200) : where.column + 200]}"
    remedy = next(remedy for pattern, remedy in (*_PASTED, *remedies) if re.search(pattern, evidence))
    return InputError(f"this is not valid {cause}", remedy, where)
