"""A task's C and C++ sources, with the headers that they include; or its prebuilt program."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from memscope.campaign.files import files_within, is_only_redrawing, matches, plain_path, split_words
from memscope.campaign.prebuilt import Prebuilt, has_the_library, is_compiled, read_prebuilt
from memscope.campaign.suite import SD_VBS, Suite, current_suite
from memscope.errors import BadValueError, suggest
from memscope.resources import shipped

_EMPTY = "harness/tasks/empty.c"
_CXX = (".cpp", ".cc", ".cxx")
_SOURCES = (".c", *_CXX)
_HEADERS = (".h", ".hpp", ".hh", ".hxx")
_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class TaskSource:
    name: str
    """As the campaign wrote it."""
    files: tuple[tuple[str, bytes], ...]
    """The sources and what they include, by their path under one top folder."""
    compiled: tuple[str, ...]
    folders: tuple[str, ...]
    """Where headers are looked for."""
    paths: tuple[Path, ...] = field(default=(), compare=False)
    """Where its files lie on this machine, with the headers that it names and does not include."""
    prebuilt: Prebuilt | None = None
    suite: Suite | None = field(default=None, compare=False)

    @property
    def has_cxx(self) -> bool:
        return any(name.endswith(_CXX) for name in self.compiled)

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)


def example_tasks() -> dict[str, Path]:
    paths = [*sorted((shipped("campaigns") / "tasks").glob("*.c")), shipped("templates") / _EMPTY]
    return {path.stem: path for path in paths}


def _of_the_suite(name: str, suite: Suite) -> TaskSource:
    if is_only_redrawing():
        return TaskSource(name, (), (), (), suite=suite)
    source = read_task(name, suite.sources_of(name))
    # SD-VBS as its authors give it has the same folders, and a `main` in each benchmark.
    if not any(b"benchmark_execution" in text for _, text in source.files):
        raise suite.lacks(f'benchmark_execution in the sources of "{name}"')
    return replace(source, suite=suite)


def find_task(value: object, folder: Path | None) -> TaskSource:
    """An example, a task of the suite, a prebuilt program, or files, folders and patterns with blanks."""
    home, name, examples = plain_path(folder or Path()), str(value).strip(), example_tasks()
    if (suite := current_suite()) and suite.has(name):
        return _of_the_suite(name, suite)
    # A program of an example's name may well have been built beside the campaign, from that example.
    if name.lower() in examples and not (home / name).is_dir() and not has_the_library(home / name):
        return read_task(name.lower(), [examples[name.lower()]])
    if is_only_redrawing():
        return TaskSource(name, (), (), ())
    if name and os.path.exists(home / name):  # noqa: PTH110
        return read_task(name, [home / name])
    if re.fullmatch(rf"(?i){SD_VBS}/\w+", name):
        raise BadValueError(f'"{name}" is not shipped', "Name your copy of RT-Bench with --suite DIR.")
    if re.fullmatch(r"[\w-]*", name):
        raise BadValueError(
            f'unknown task "{name}"',
            f"{suggest(name, examples)} Or name C or C++ files, or a prebuilt program.",
        )
    return read_task(name, [path for word in split_words(value) for path in matches(word, home)])


def _source_text(path: Path) -> bytes:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise BadValueError(f"{path} cannot be read: {error.strerror}", "Check its permissions.") from None
    # The compiler gets the bytes as they are, so that the task's strings are those of the user's own build.
    if b"\0" in text:
        raise BadValueError(
            f"{path} holds NUL bytes, as UTF-16 does, which compilers do not read", "Save it as UTF-8."
        )
    return text


def read_task(name: str, named: list[Path]) -> TaskSource:
    if len(named) == 1 and is_compiled(named[0]):
        content, prebuilt = read_prebuilt(name, named[0])
        return TaskSource(name, (("prebuilt", content),), (), (), (plain_path(named[0]),), prebuilt)
    everything = [plain_path(path) for each in named for path in files_within(each)]
    compiled = list(dict.fromkeys(path for path in everything if path.suffix in _SOURCES))
    if not compiled:
        raise BadValueError(
            f'"{name}" names no C file',
            "A task is built from files that end in .c, or for C++ in .cpp, .cc or .cxx.",
        )
    folders = list(dict.fromkeys(path.parent for path in everything if path.suffix in (*_SOURCES, *_HEADERS)))
    texts: dict[Path, bytes] = {}
    waiting = list(compiled)
    while waiting:
        if (path := waiting.pop()) in texts:
            continue
        texts[path] = _source_text(path)
        for header in map(os.fsdecode, _INCLUDE.findall(texts[path])):
            places = (plain_path(place / header) for place in (path.parent, *folders))
            waiting += [place for place in places if os.path.isfile(place)][:1]  # noqa: PTH113
    top = os.path.commonpath([*folders, *(path.parent for path in texts)])

    def relative(path: Path) -> str:
        return path.relative_to(top).as_posix()

    files = tuple(sorted((relative(path), text) for path, text in texts.items()))
    paths = tuple(dict.fromkeys([*texts, *(path for path in everything if path.suffix in _HEADERS)]))
    return TaskSource(name, files, tuple(map(relative, compiled)), tuple(map(relative, folders)), paths)
