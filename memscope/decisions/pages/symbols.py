"""What a program's or a library's file says about an address: its function, its line, its variable."""

import shutil
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from memscope.report.labels import one_line

# pyelftools meets a form that it does not know with any of these.
_UNREADABLE = (ELFError, DWARFError, AssertionError, LookupError, NotImplementedError, TypeError, ValueError)
_OF_THE_LIBRARY = ("_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx", "_Znw", "_Zna")
_SCOPES = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
# Bytes from the entry point to its call of the C library.
_START_UP = 64
_LONGEST_NAME = 60


class Place(NamedTuple):
    function: str
    """Without symbols, the file's name and an offset."""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.function} ({self.file}:{self.line})" if self.line else self.function


class Symbol(NamedTuple):
    address: int
    size: int
    name: str


@cache
def demangled(name: str) -> str:
    program = shutil.which("c++filt") if name.startswith("_Z") else None
    if program:
        done = subprocess.run([program, "-p", name], capture_output=True, text=True, errors="replace")
        name = done.stdout.strip() or name
    return one_line(name, _LONGEST_NAME)


def _value(entry: Any, attribute: str) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else None


def _function_of(entry: Any) -> str:
    while not (name := _value(entry, "DW_AT_name")):
        origin = (
            "DW_AT_abstract_origin" if "DW_AT_abstract_origin" in entry.attributes else "DW_AT_specification"
        )
        entry = entry.get_DIE_from_attribute(origin)
    return one_line(name.decode(errors="replace"), _LONGEST_NAME)


class _Unit:
    """The debugging information of one source file."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit, self._lines = dwarf, unit, dwarf.line_program_for_CU(unit)

    def covers(self, entry: Any, address: int) -> bool:
        if (high := _value(entry, "DW_AT_high_pc")) is not None:
            low = _value(entry, "DW_AT_low_pc")
            is_address = entry.attributes["DW_AT_high_pc"].form.startswith("DW_FORM_addr")
            return bool(low <= address < (high if is_address else low + high))
        if (offset := _value(entry, "DW_AT_ranges")) is None:
            return False
        base = _value(self._unit.get_top_DIE(), "DW_AT_low_pc") or 0
        for each in self._dwarf.range_lists().get_range_list_at_offset(offset, self._unit):
            if isinstance(each, BaseAddressEntry):
                base = each.base_address
            elif each.begin_offset <= address - (0 if each.is_absolute else base) < each.end_offset:
                return True
        return False

    def _path(self, number: int) -> str:
        """Before DWARF 5, files and folders are counted from 1."""
        first = 0 if self._lines["version"] >= 5 else 1
        entry, folders = self._lines["file_entry"][number - first], self._lines["include_directory"]
        folder = folders[entry.dir_index - first] if entry.dir_index >= first else b"."
        return (folder + b"/" + entry.name).decode(errors="replace")  # type: ignore[no-any-return]

    def _line(self, address: int) -> tuple[int, int]:
        before = None
        for state in (entry.state for entry in self._lines.get_entries() if entry.state):
            if before and before.address <= address < state.address:
                return before.file, before.line
            before = None if state.end_sequence else state
        raise LookupError(address)

    def places(self, address: int) -> Iterator[Place]:
        """The innermost inlined function first, without those of the system's headers."""
        entries = self._unit.iter_DIEs()
        scopes = [entry for entry in entries if entry.tag in _SCOPES and self.covers(entry, address)]
        file, line = self._line(address)
        for scope in reversed(scopes):
            path = self._path(file)
            if "/include/c++/" not in path and not path.startswith("/usr/include/"):
                yield Place(_function_of(scope), one_line(PurePosixPath(path).name), line)
            file, line = _value(scope, "DW_AT_call_file"), _value(scope, "DW_AT_call_line")


class Binary:
    def __init__(self, path: str, elf: ELFFile | None) -> None:
        """`elf` is None if the file cannot be read."""
        self.name, self._elf = one_line(PurePosixPath(path).name, _LONGEST_NAME) or "a library", elf
        self._places: dict[int, list[Place]] = {}

    def _symbols(self, kind: str) -> list[Symbol]:
        with suppress(*_UNREADABLE):
            tables = (self._elf.get_section_by_name(name) for name in (".symtab", ".dynsym") if self._elf)
            table: Any = next((each for each in tables if each is not None), None)
            found = (
                (each for each in table.iter_symbols() if each["st_info"]["type"] == kind) if table else ()
            )
            return sorted(Symbol(each["st_value"], each["st_size"], each.name) for each in found)
        return []

    @cached_property
    def variables(self) -> list[Symbol]:
        return self._symbols("STT_OBJECT")

    @cached_property
    def _functions(self) -> list[Symbol]:
        return [each for each in self._symbols("STT_FUNC") if each.size]

    @cached_property
    def _dwarf(self) -> Any:
        with suppress(OSError, *_UNREADABLE):
            return self._elf.get_dwarf_info() if self._elf and self._elf.has_dwarf_info() else None
        return None

    def writable_section(self, start: int, end: int) -> str | None:
        """The one that has most of these addresses; None if they are constants."""
        if not self._elf or not self._elf.num_sections():
            return "data"
        shares = [
            (min(end, each["sh_addr"] + each["sh_size"]) - max(start, each["sh_addr"]), one_line(each.name))
            for each in self._elf.iter_sections()
            if each["sh_flags"] & SH_FLAGS.SHF_WRITE and not each["sh_flags"] & SH_FLAGS.SHF_TLS
        ]
        share, name = max(shares, default=(0, ""))
        return name if share > 0 else None

    def _by_debugging_information(self, address: int) -> list[Place] | None:
        with suppress(*_UNREADABLE):
            for each in self._dwarf.iter_CUs() if self._dwarf else ():
                if (unit := _Unit(self._dwarf, each)).covers(each.get_top_DIE(), address):
                    return list(unit.places(address))
        return None

    def _by_symbol(self, address: int) -> list[Place]:
        before = self._functions[: bisect_right(self._functions, address, key=lambda each: each.address)]
        if not before or address >= before[-1].address + before[-1].size:
            return [Place(f"{self.name}+{address:#x}")]
        start, _, name = before[-1]
        return [] if name.startswith(_OF_THE_LIBRARY) else [Place(f"{demangled(name)}+{address - start:#x}")]

    def places(self, return_address: int) -> list[Place]:
        """Of the call before it. There are none in the code that starts a program, or in C++'s library."""
        address = (return_address & ~1) - 1
        if self._elf and self._elf["e_entry"] and 0 <= address - self._elf["e_entry"] < _START_UP:
            before = [each for each in self._functions if each.address <= address]
            if not before or before[-1].address <= self._elf["e_entry"]:
                return []
        if address not in self._places:
            found = self._by_debugging_information(address)
            self._places[address] = self._by_symbol(address) if found is None else found
        return self._places[address]
