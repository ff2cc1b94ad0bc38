"""The compiler of a Yocto or PetaLinux SDK, from its environment file."""

import os
import shlex
import shutil
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path

from memscope.errors import BadValueError
from memscope.inputs.units import format_size
from memscope.targets.programs import call, last_lines

# The file refuses to load under LD_LIBRARY_PATH. What it prints goes to stderr.
_SOURCE = """
file=$1; shift
unset CC CROSS_COMPILE LD_LIBRARY_PATH
. "$file" >&2
printf '%s\\0' "$CC" "$CROSS_COMPILE" "$PATH"
"""
_LARGEST_FILE = 1 << 20
_REMEDY = "Name the file `environment-setup-…` in the folder where the SDK was installed."


@dataclass(frozen=True)
class Sdk:
    cc: tuple[str, ...]
    prefix: str
    folders: tuple[str, ...]
    """What the file adds to PATH."""


def read_sdk(file: Path) -> Sdk:
    """Sources the file in a shell of its own, and keeps nothing else of that shell's environment."""
    if not os.path.isfile(file):  # noqa: PTH113 (Path's own raises for a name that is too long)
        raise BadValueError(f"there is no file {file}", _REMEDY)
    if not os.access(file, os.R_OK):
        raise BadValueError(f"{file} cannot be read", "Check its permissions.")
    with file.open("rb") as opened:
        start = opened.read(_LARGEST_FILE + 1)
    # An installer is a shell script too, with an archive at its end, and must not be run by mistake.
    if b"\0" in start:
        raise BadValueError(f"{file} is not text; it may be the SDK's installer", _REMEDY)
    if len(start) > _LARGEST_FILE:
        raise BadValueError(f"{file} has more than {format_size(_LARGEST_FILE)}, which is the limit", _REMEDY)
    if b"\r" in start:
        raise BadValueError(f"{file} has line ends that a shell misreads", "Convert it with dos2unix.")
    if start.startswith(BOM_UTF8):
        raise BadValueError(
            f"{file} has a byte-order mark, so a shell would skip its first line", "Convert it with dos2unix."
        )
    done = call([shutil.which("bash") or "sh", "-c", _SOURCE, "sh", file], timeout=60)
    cc, prefix, path = [*done.stdout.split("\0"), "", ""][:3]
    try:
        words = shlex.split(cc)
    except ValueError:
        raise BadValueError(f"the CC of {file} has a quote that is not closed", _REMEDY) from None
    if not words:
        said = f", and says:\n{last_lines(done.stderr)}" if done.stderr.strip() else ""
        raise BadValueError(f"{file} sets no CC{said}", _REMEDY)
    added = path.removesuffix(os.environ.get("PATH", "")).split(":")
    return Sdk(tuple(words), prefix, tuple(folder for folder in added if folder.startswith("/")))
