"""Refuses a command whose program is missing, or whose heap cannot be put in a pool."""

import re
import shlex
from collections.abc import Iterator, Sequence
from posixpath import basename, normpath

from memscope.activities.shell.watch import watched
from memscope.campaign.files import UserFile
from memscope.errors import BadValueError, LackingError
from memscope.planner.lookup import HEAD, SHELL, Lookup
from memscope.targets.elf import is_static

_NAME = re.compile(r"/?[\w.+-]+(/[\w.+-]+)*")
_BEFORE_A_COMMAND = ("exec", "env", "if", "then", "else", "elif", "while", "until", "do", "!", "{")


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


def _check_script(name: str, head: bytes) -> None:
    """Linux would only say "not found" of these."""
    if re.match(rb"#![^\n]*\r\n|\xef\xbb\xbf#!|\xff\xfe#\0|\xfe\xff\0#", head):
        raise BadValueError(
            f'"{name}" has Windows line ends, a byte-order mark or UTF-16, so Linux cannot start it',
            "Save it as plain UTF-8 with LF line ends.",
            "command",
        )


def _is_relative(word: str) -> bool:
    return bool(_NAME.fullmatch(word)) and "/" in word and not word.startswith("/")


def check_command(
    line: str,
    files: Sequence[UserFile],
    lookup: Lookup | None,
    *,
    with_heap: bool,
    directory: str | None = None,
    own_path: bool = False,
) -> None:
    """`lookup` is None where there is no target to ask. With `own_path`, the line has a PATH of its own."""
    words = _words(line)
    pushed = {file.name: file.path for file in files}

    def head(name: str) -> bytes | None:
        if "/" in name and normpath(name) in pushed:
            with pushed[normpath(name)].open("rb") as file:
                return file.read(HEAD)
        if lookup and directory and _is_relative(name):
            return lookup(f"{directory}/{name}")
        # A relative path may be made by the command itself.
        findable = _NAME.fullmatch(name) and not _is_relative(name) and not (own_path and "/" not in name)
        return lookup(name) if lookup and findable else b""

    # Later words may name what the line itself defines, or puts on the PATH.
    starts_with_program = words and not words[0].isdigit() and not "".join(words[1:2]).startswith("(")
    if starts_with_program and head(words[0]) is None:
        if directory and _is_relative(words[0]):
            raise LackingError(f'{directory} has no program "{words[0]}"', "Check the path.", "command")
        remedy = (
            f'Write "./{words[0]}".' if words[0] in pushed else "Install it there, or push it with files."
        )
        raise LackingError(f'this machine has no program "{words[0]}"', remedy, "command")
    if lookup and not directory and words and _is_relative(words[0]) and normpath(words[0]) not in pushed:
        raise BadValueError(
            f'"{words[0]}" is not among its files, and a command runs in a folder that holds only those',
            f'Name it in files, as in files = "{basename(words[0])}", or give its whole path on the target.',
            "command",
        )
    for name in _programs(words):
        start = head(name) or b""
        _check_script(name, start)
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
