"""A command's `directory`: the folder on the target in which it runs, in place of the temporary one."""

import os
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationInfo

from memscope.errors import BadValueError, LackingError
from memscope.inputs.values import path_text
from memscope.planner.lookup import FOLDER, Lookup


class Directory(NamedTuple):
    written: str
    """Records are found by this, so that they survive a move of the campaign's folder."""
    path: str
    """Absolute. Unless it was written so, it is a path of the machine that memscope runs on."""


def parse_directory(value: object, info: ValidationInfo) -> Directory:
    written = path_text(value, '"." or "/srv/app"')
    expanded = os.path.expanduser(written)  # noqa: PTH111 (Path's own raises for an unknown user)
    return Directory(written, str(Path(info.context or "", expanded).absolute()))


def check_directory(directory: Directory, lookup: Lookup | None, *, is_here: bool) -> None:
    """`lookup` is None for a guest, which cannot be asked before it boots."""
    if not is_here and not directory.written.startswith("/"):
        raise BadValueError(
            f'"{directory.written}" is a folder of memscope\'s own machine, and this runs on another',
            "Give the folder's whole path there, or push what it needs with files.",
            "directory",
        )
    if lookup and lookup(f"{FOLDER}{directory.path}") is None:
        raise LackingError(
            f"this machine has no folder {directory.path}",
            "A relative path starts at the campaign's folder.",
            "directory",
        )
