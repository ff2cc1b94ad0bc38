"""A campaign's `[suite]`: the user's copy of a set of tasks, and where each has its sources and inputs."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

from pydantic import Field, PlainValidator, ValidationInfo

from memscope.campaign.files import UserFile, find_files, is_only_redrawing, matches, plain_path, split_words
from memscope.errors import BadValueError, InputError, Location
from memscope.inputs.document import Document
from memscope.inputs.toml import parse_toml
from memscope.inputs.units import fold
from memscope.inputs.validation import Table, validate
from memscope.inputs.values import path_text

SUITE, WITH_SUITE, SD_VBS = "suite", "with_suite", "sd-vbs"


def _folder(value: object, info: ValidationInfo) -> Path:
    written = os.path.expanduser(path_text(value, '"~/rt-bench"'))  # noqa: PTH111 (Path's own may raise)
    folder = plain_path(Path(info.context or "") / written)
    if not is_only_redrawing() and not os.path.isdir(folder):  # noqa: PTH112 (false for too long a name)
        raise BadValueError(f"there is no folder {folder}", "A path starts at the campaign's folder.")
    return folder


def _pattern(value: object) -> str:
    split_words(value)
    return str(value)


_Pattern = Annotated[str, PlainValidator(_pattern, json_schema_input_type=str)]


class Suite(Table):
    """The defaults are those of SD-VBS in RT-Bench. `{task}` and `{args}` stand for an activity's own."""

    folder: Annotated[Path, PlainValidator(_folder, json_schema_input_type=str)] = Field(
        description="The top of the copy. It is only read."
    )
    name: str = Field(SD_VBS, description='Its tasks are written "NAME/TASK".')
    task: _Pattern = Field("vision/benchmarks/{task}/src/c vision/common/c", description="A task's sources.")
    files: _Pattern = Field(
        "vision/benchmarks/{task}/data/{args}/[0-9]*", description="Its inputs, which are pushed."
    )
    args: _Pattern = Field("vision/benchmarks/{task}/data/{args}", description="The arguments that it gets.")
    cflags: _Pattern = Field("-DGCC -D{args}", description="Its flags for the compiler.")

    def has(self, task: str) -> bool:
        return task.lower().startswith(f"{self.name.lower()}/")

    def words(self, pattern: str, task: str, args: str | None) -> list[str]:
        """One of its patterns for one task. What is filled in stays within its word."""
        if "{args}" in pattern and not args:
            raise BadValueError(
                f'"{task}" needs args, which name its input', 'Add one, such as args = "vga".'
            )
        short = task[len(self.name) + 1 :]
        return [word.replace("{task}", short).replace("{args}", args or "") for word in split_words(pattern)]

    def _find(self, word: str) -> list[Path]:
        try:
            return matches(word, self.folder)
        except BadValueError:
            raise self.lacks(word) from None

    def lacks(self, what: str) -> BadValueError:
        copy = "RT-Bench, which holds vision/" if self.name == SD_VBS else self.name
        return BadValueError(
            f"the suite in {self.folder} has no {what}",
            f"Name the top folder of a whole copy of {copy}, and check the task and its args.",
        )

    def sources_of(self, task: str) -> list[Path]:
        return [path for word in self.words(self.task, task, None) for path in self._find(word)]

    def inputs_of(self, task: str, args: str | None) -> tuple[UserFile, ...]:
        """On the target each keeps its path from the suite's folder."""
        words = self.words(self.files, task, args)
        for word in () if is_only_redrawing() else words:
            self._find(word)
        return find_files(words, self.folder)


_current: ContextVar[Suite | None] = ContextVar("suite", default=None)


@contextmanager
def reading_with(suite: Suite | None) -> Iterator[None]:
    token = _current.set(suite)
    try:
        yield
    finally:
        _current.reset(token)


def current_suite() -> Suite | None:
    """That of the campaign that is being read."""
    return _current.get()


def has_a_suite(document: Document) -> bool:
    return SUITE in map(str.lower, document.data)


def _table_in(document: Document) -> dict[str, object]:
    table = next((value for key, value in document.data.items() if key.lower() == SUITE), {})
    if not isinstance(table, Mapping):
        raise InputError("suite should be a table", "Write [suite].", document.locate((SUITE,)))
    return dict(table)


def takes_sd_vbs(document: Document) -> bool:
    if not has_a_suite(document):
        return any(f"{quote}{SD_VBS}/" in document.text.lower() for quote in "\"'")
    return all(fold(value) == SD_VBS for key, value in _table_in(document).items() if fold(key) == "name")


def with_folder(document: Document, folder: str) -> Document:
    """The campaign with `--suite` written into its text, which the results keep. No line moves."""
    path = plain_path(Path(os.path.expanduser(folder)))  # noqa: PTH111 (Path's own may raise)
    if not (has_a_suite(document) or takes_sd_vbs(document)):
        raise InputError(
            "this campaign names no task of a suite", "Give it no suite.", Location(str(document.path))
        )
    if not str(path).isprintable():
        raise InputError("the suite's path holds a character that cannot be printed", "Rename the folder.")
    if not is_only_redrawing() and not os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"there is no folder {path}", "Give the top folder of your copy as the suite.")
    text, value = document.text, json.dumps(str(path), ensure_ascii=False)
    if place := document.find_places().get((SUITE, "folder")):
        return parse_toml(document.path, text[: place.value[0]] + value + text[place.value[1] :])
    return _with_the_table_last(document, {**_table_in(document), "folder": str(path)})


def _with_the_table_last(document: Document, table: Mapping[str, object]) -> Document:
    """A further key takes a further line, so the table's own lines are emptied and it goes to the end."""
    import tomli_w

    # While it still stands where the user wrote it.
    validate(Suite, table, document, place=lambda path: (SUITE, *path))
    text, lines = document.text, document.text.split("\n")
    for path, place in document.find_places().items():
        if path[0] == SUITE:
            first, last = (text.count("\n", 0, at) for at in (place.key[0], place.value[1]))
            lines[first : last + 1] = [""] * (last + 1 - first)
    return parse_toml(document.path, "\n".join([*lines, tomli_w.dumps({SUITE: table})]))
