"""Reads a command, and refuses one whose program is missing or whose heap cannot be put in a pool."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from posixpath import basename, normpath
from typing import NamedTuple

from memscope.activities.shell.watch import watched
from memscope.campaign.files import UserFile
from memscope.errors import BadValueError, LackingError
from memscope.inputs.values import shell_command
from memscope.planner.lookup import HEAD, SHELL, Lookup
from memscope.targets.elf import is_static

_NAME = re.compile(r"/?[\w.+-]+(/[\w.+-]+)*")
_BEFORE_A_COMMAND = ("exec", "env", "if", "then", "else", "elif", "while", "until", "do", "!", "{")


def parse_line(value: object) -> str:
    return shell_command(value).strip()


def _words(line: str) -> list[str]:
    words = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return list(words)
    except ValueError:
        return []


def _programs(words: Sequence[str]) -> Iterator[str]:
    """The words that stand where the shell expects a program."""
    expecting = True
    for word in words:
        if word in ("|", "||", "&&", ";", "&", "(", ");"):
            expecting = True
        elif expecting and word not in _BEFORE_A_COMMAND and "=" not in word:
            expecting = False
            yield word


def _check_script(name: str, head: bytes, key: str) -> None:
    """Linux would only say "not found" of these."""
    if re.match(rb"#![^\n]*\r\n|\xef\xbb\xbf#!|\xff\xfe#\0|\xfe\xff\0#", head):
        raise BadValueError(
            f'"{name}" has Windows line ends, a byte-order mark or UTF-16, so Linux cannot start it',
            "Save it as plain UTF-8 with LF line ends.",
            key,
        )


def _is_relative(word: str) -> bool:
    return bool(_NAME.fullmatch(word)) and "/" in word and not word.startswith("/")


class Setting(NamedTuple):
    """What surrounds a line."""

    key: str = "command"
    """The campaign's key that it stands under."""
    directory: str | None = None
    """Where it runs, unless that is the folder of the pushed files."""
    has_own_path: bool = False
    is_prepared: bool = False
    """An earlier line runs in its folder, and may make its program there."""


_PLAIN = Setting()


def _head(name: str, pushed: Mapping[str, Path], lookup: Lookup | None, setting: Setting) -> bytes | None:
    """The start of a program: empty if it cannot be known, and None if it is missing."""
    if "/" in name and normpath(name) in pushed:
        with pushed[normpath(name)].open("rb") as file:
            return file.read(HEAD)
    if not lookup or not _NAME.fullmatch(name) or (setting.has_own_path and "/" not in name):
        return b""
    if not _is_relative(name):
        return lookup(name)
    return lookup(f"{setting.directory}/{name}") if setting.directory else None


def _missing(name: str, pushed: Mapping[str, Path], setting: Setting) -> BadValueError:
    if not _is_relative(name):
        remedy = f'Write "./{name}".' if name in pushed else "Install it there, or push it with files."
        if setting.directory:
            remedy = f'Install it there, or write "./{basename(name)}" for one in its directory.'
        return LackingError(f'this machine has no program "{name}"', remedy, setting.key)
    if setting.directory:
        return LackingError(f'{setting.directory} has no program "{name}"', "Check the path.", setting.key)
    return BadValueError(
        f'"{name}" is not among its files, and a command runs in a folder that holds only those',
        f'Name it in files, as in files = "{basename(name)}", or give its whole path on the target.',
        setting.key,
    )


def check_command(
    line: str, files: Sequence[UserFile], lookup: Lookup | None, *, with_heap: bool, setting: Setting = _PLAIN
) -> None:
    """`lookup` is None where there is no target to ask."""
    words = _words(line)
    pushed = {file.name: file.path for file in files}
    # Later words may name what the line itself makes, defines, or puts on the PATH.
    if words and not words[0].isdigit() and not "".join(words[1:2]).startswith("("):
        may_be_made = setting.is_prepared and "/" in words[0]
        if not may_be_made and _head(words[0], pushed, lookup, setting) is None:
            raise _missing(words[0], pushed, setting)
    for name in _programs(words):
        start = _head(name, pushed, lookup, setting) or b""
        _check_script(name, start, setting.key)
        if with_heap and is_static(start):
            raise LackingError(
                f'"{name}" is linked statically, so no other heap can be preloaded into it',
                "Link it dynamically, or make it a task.",
                "heap",
            )


def shell_line(line: str, lookup: Lookup | None) -> str:
    """What `/bin/sh` is given for a command."""
    backgrounds = "&>" in line and lookup and lookup(f"{SHELL}echo printed &>/dev/null; wait")
    return watched(line, redirects_both=not backgrounds)
