"""Errors that are shown to a person: where, the cause, and the remedy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import ClassVar

_EXCERPT = 120


@dataclass(frozen=True)
class Location:
    """A place in a user's file. `line` counts from 1 and `column` from 0."""

    file: str
    line: int | None = None
    text: str = ""
    column: int = 0
    length: int = 0

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def excerpt(self) -> list[str]:
        """The line, cut to a readable length, with the place underlined."""
        if not self.text.strip():
            return []
        first = max(0, self.column - _EXCERPT // 2) if len(self.text) > _EXCERPT else 0
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : first + _EXCERPT])
        column = self.column - first
        marks = "^" * max(1, min(self.length, len(shown) - column))
        return [f"    {shown}", f"    {' ' * column}{marks}"] if self.length else [f"    {shown}"]


class MemscopeError(Exception):
    """Anything that memscope reports without a traceback."""

    exit_status: ClassVar[int] = 1

    def __init__(self, cause: str, remedy: str = "", where: Location | None = None) -> None:
        super().__init__(cause, remedy, where)
        self.cause = cause
        self.remedy = remedy
        self.where = where

    def __str__(self) -> str:
        lines = [f"{self.where}: {self.cause}", *self.where.excerpt()] if self.where else [self.cause]
        return "\n".join([*lines, self.remedy] if self.remedy else lines)


class InputError(MemscopeError):
    """A file or an argument is wrong. Nothing was measured."""

    exit_status = 2

    @property
    def cause_without_key(self) -> str:
        """Without a leading "observed.size: ", for a campaign that the user has never seen."""
        return re.sub(r"^[\w.-]+: ", "", self.cause)


class UnsupportedError(InputError):
    """The campaign is sound, but this platform lacks what it needs."""


class RunError(MemscopeError):
    """Something failed on the way: a connection, a build, a measurement."""


class UnclearError(RunError):
    """All was measured and no claim fails, but one is not shown to hold."""

    exit_status = 3


class BadValueError(ValueError):
    """Raised by code that sees a value but not its file; the caller adds the place.

    `key` names the setting at fault, where the raiser looked at several.
    """

    def __init__(self, cause: str, remedy: str = "", key: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.key = key


class LackingError(BadValueError):
    """A sound value that this machine cannot serve; it becomes an `UnsupportedError`."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest known one, and the whole choice if it is short."""
    names = list(known)
    folded = {name.lower(): name for name in names}
    near = get_close_matches(word[:_EXCERPT].lower(), folded, n=1)
    guess = f'Did you mean "{folded[near[0]]}"? ' if near else ""
    choice = ", ".join(names[:32]) + (", …" if len(names) > 32 else "")
    return f"{guess}Choose from: {choice}." if names else "There is none to choose from."
