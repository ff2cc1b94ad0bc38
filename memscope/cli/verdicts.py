"""`--json` and `--junit`, for the commands that give a verdict. `report.junit` writes the file."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from cyclopts import Parameter

from memscope.errors import InputError, Location
from memscope.workflow.folder import writing_to

if TYPE_CHECKING:
    from memscope.report.junit import Case

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object, and nothing else, on stdout.")]
Junit = Annotated[Path | None, Parameter(help="Write the verdicts to this file as JUnit XML.")]

_REMEDY = "Name another file with --junit."


@dataclass(frozen=True)
class Answer:
    """Takes a command's verdict to the places that its options name."""

    command: str
    junit: Path | None
    json_to: TextIO | None

    @property
    def is_wanted(self) -> bool:
        return bool(self.junit or self.json_to)

    def give(self, status: int, fields: Mapping[str, object], cases: Sequence["Case"]) -> int:
        """Returns `status`. One of the `cases` fails if that is 1, and one is unclear if it is 3."""
        from memscope.report.junit import overall, write_junit

        if self.junit:
            with writing_to(self.junit, _REMEDY):
                write_junit(self.junit, cases)
        if self.json_to:
            with redirect_stdout(self.json_to):
                print_json({"command": self.command, "status": status, "result": overall(cases), **fields})
        return status


@contextmanager
def answering(command: str, *, as_json: bool, junit: Path | None) -> Iterator[Answer]:
    """Encloses all of a command's work. With `--json`, whatever that prints goes to stderr."""
    clear_junit(junit)
    answer = Answer(command, junit, sys.stdout if as_json else None)
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        yield answer


def clear_junit(path: Path | None) -> None:
    """Before the work begins, so that no earlier verdicts stand for a run that breaks off."""
    if path is None:
        return
    with writing_to(path, _REMEDY):
        if path.exists() and not _holds_only_verdicts(path):
            raise InputError("this would be replaced, and it is no JUnit file", _REMEDY, Location(str(path)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch()
        path.unlink()


def _holds_only_verdicts(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return not head or b"<testsuite" in head


def print_json(whole: Mapping[str, object]) -> None:
    """JSON has no NaN and no infinity, so those are null."""
    print(json.dumps(_finite(whole), indent=2))


def _finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not isfinite(value) else value
