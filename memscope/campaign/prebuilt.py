"""A task that the user's own build system has linked with the harness library."""

import io
import re
from pathlib import Path
from typing import NamedTuple

from memscope.errors import BadValueError
from memscope.inputs.units import format_size

STAMP = "memscope harness library "
"""In the library, its version follows this."""
_STAMPED = re.compile(STAMP.encode() + rb"([0-9a-f]+)")
_LARGEST = 128 << 20
_ELF = b"\x7fELF"
# By ELF's machine and its class. All of ours are little-endian.
_INSTRUCTION_SETS = {
    ("EM_X86_64", 64): "x86_64",
    ("EM_AARCH64", 64): "aarch64",
    ("EM_ARM", 32): "armv7",
    ("EM_RISCV", 64): "riscv64",
}
HOW_TO_LINK = "`memscope harness FOLDER --platform NAME` writes the library, and prints the flags."


class Prebuilt(NamedTuple):
    arch: str
    harness: str
    """The version of the library that it is linked with."""


def is_compiled(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_ELF)) == _ELF
    except OSError:
        return False


def has_the_library(path: Path) -> bool:
    """Of any version."""
    return is_compiled(path) and _STAMPED.search(path.read_bytes()) is not None


def _instruction_set(name: str, content: bytes) -> str:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(io.BytesIO(content))
        whole = all(each["p_offset"] + each["p_filesz"] <= len(content) for each in elf.iter_segments())
    except (ELFError, OverflowError, ValueError):
        whole = False
    if not whole:
        raise BadValueError(f'"{name}" is damaged or cut short', "Build it again.")
    if elf["e_type"] not in ("ET_EXEC", "ET_DYN") or not elf["e_entry"]:
        raise BadValueError(f'"{name}" is an object or a library, and no program', f"Link it. {HOW_TO_LINK}")
    known = _INSTRUCTION_SETS.get((elf["e_machine"], elf.elfclass)) if elf.little_endian else None
    return known or f"{elf.elfclass}-bit {elf.get_machine_arch()}"


def read_prebuilt(name: str, path: Path) -> tuple[bytes, Prebuilt]:
    if path.stat().st_size > _LARGEST:
        raise BadValueError(f'"{name}" is larger than {format_size(_LARGEST)}', "Run `strip` on it.")
    content = path.read_bytes()
    arch, stamp = _instruction_set(name, content), _STAMPED.search(content)
    if stamp is None:
        raise BadValueError(
            f'"{name}" is not linked with memscope\'s harness library',
            f"Link it with that, and leave out its own main. {HOW_TO_LINK}\n"
            "To time a program as it is, make it a `command`.",
        )
    return content, Prebuilt(arch, stamp[1].decode())
