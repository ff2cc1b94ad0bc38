"""How every command with a verdict ends: its last lines, its exit status, `--json` and `--junit`."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from cyclopts import Group, Parameter

from memscope.cli.options import Flag
from memscope.cli.text import printable
from memscope.errors import InputError, Location
from memscope.workflow.folder import writing_to

if TYPE_CHECKING:
    from memscope.report.junit import Case

VERDICT = Group(
    "The verdict",
    help="Exit status: 0 if nothing fails, 1 for a failure, 2 for bad input, 3 if unclear.",
    sort_key=4,
)
Json = Annotated[
    Flag, Parameter(name="--json", help="Print one JSON object, and nothing else, on stdout.", group=VERDICT)
]
Junit = Annotated[
    Path | None,
    Parameter(help="Write the verdicts to this file as JUnit XML.", metavar="FILE", group=VERDICT),
]

_REMEDY = "Name another file with --junit."


@dataclass(frozen=True)
class Answer:
    """Takes a command's verdict to the places that its options name."""

    command: str
    junit: Path | None
    json_to: TextIO | None

    def give(
        self,
        cases: Sequence["Case"],
        fields: Callable[[], Mapping[str, object]],
        files: Mapping[str, Path],
        *,
        says_result: bool = True,
    ) -> int:
        """Returns the exit status, which follows from the cases alone.

        Only `--json` calls `fields`. Each of the `files` gets a line and a field; put the report last.
        """
        from memscope.report.junit import exit_status, overall, write_junit

        result, status = overall(cases), exit_status(cases)
        if self.junit:
            with writing_to(self.junit, _REMEDY):
                write_junit(self.junit, cases)
        if says_result and result != "skipped":
            print(f"Result: {result}")
        for name, path in files.items():
            print(printable(f"{name.title()}: {path}"))
        if self.json_to:
            head = {"command": self.command, "status": status, "result": result, "report": None}
            paths = {name: str(path) for name, path in files.items()}
            with redirect_stdout(self.json_to):
                print_json({**head, **paths, **fields(), "cases": list(map(_case_json, cases))})
        return status


def _case_json(case: "Case") -> dict[str, str]:
    return {"suite": case.suite, "name": case.name, "result": case.result, "says": "\n".join(case.lines)}


@contextmanager
def answering(command: str, *, as_json: bool, junit: Path | None) -> Iterator[Answer]:
    """Encloses all of a command's work, its checks of input too. With `--json`, its text goes to stderr."""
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
