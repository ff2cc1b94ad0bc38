"""An instruction set: the facts in its `isa.toml`, and the macros in its `macros.j2`."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import jinja2
from pydantic import BaseModel, ConfigDict

from memscope.machine.model import Arch, Machine, Port
from memscope.resources import shipped
from memscope.template_cache import template_cache

Reach = tuple[tuple[int, int, int], ...]
"""The offsets that an instruction can hold besides 0, as ranges of (lowest, highest, multiple)."""


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Registers(_Data):
    span: str
    """The function's argument."""
    at: str
    to: str
    also: str
    count: str
    repeats: str
    scratch: str
    """Any macro may overwrite it."""
    offsets: str
    index: str
    """In a sequential order, these two hold the distances between streams."""
    places: tuple[str, ...] = ()
    """The addresses of a group of steps in a random order: half for each buffer."""
    anchors: tuple[str, ...] = ()
    """In a sequential order, the addresses of steps that the cursors do not reach."""
    keeps: tuple[str, ...] = ()
    """Those of them that a sweep leaves free hold what each of its passes begins with."""
    delay: str
    chains: tuple[str, ...]
    """What a chase may use: all but `span`, `count` and `scratch`."""
    callee_saved: tuple[str, ...]


class Unit(_Data):
    """Registers of one width. A pair is one string."""

    name: str
    values: tuple[str, ...]
    pattern: str
    vector: bool = False
    terms: tuple[str, ...] = ()
    """For each of `values`, the register of what is added to it."""


class Option(_Data):
    """Something that not every machine or port has."""

    needs: tuple[str, ...] = ()
    """The machine must have one of these features."""
    ports: tuple[Port, ...] = ("kernel", "user")
    reach: Reach | None = None
    """None for the instruction set's `plain_reach`."""

    def lack(self, machine: Machine, port: Port) -> str | None:
        """Why it cannot be used, as the end of a sentence."""
        if self.needs and not set(self.needs) & set(machine.features):
            return f"needs the CPU feature {self.needs[0]}, which this machine does not report"
        if port not in self.ports:
            return f"works only in the {self.ports[0]} port"
        return None


class Move(Option):
    """The instructions that move one width through one unit. Among equals the first listed is used."""

    width: int | Literal["sve_bytes", "zero_block"]
    """Bytes, or the fact about the machine that gives them."""
    unit: str | None = None
    verbs: dict[Literal["load", "store", "load_nt", "store_nt", "zero", "add_scaled"], str]
    align: int | Literal["width"] = 1
    reach_in_widths: tuple[int, int] | None = None
    only_by_line: bool = False
    """For the width "line", in a step that neither flushes nor has instructions of its own."""
    store_unroll: int | None = None
    """Overrides the instruction set's `store_unroll`."""
    term_in_memory: bool = False
    """`add_scaled` loads its term itself."""

    def bytes_on(self, machine: Machine) -> int | None:
        width: int | None = self.width if isinstance(self.width, int) else getattr(machine, self.width)
        # SVE once allowed lengths such as 48, which divide neither a line nor a page.
        return width if width and width.bit_count() == 1 else None

    def lack(self, machine: Machine, port: Port) -> str | None:
        what = "the size of the block that it clears" if self.width == "zero_block" else "the vector length"
        unknown = f"needs {what}, which is not known of this machine"
        return super().lack(machine, port) or (None if self.bytes_on(machine) else unknown)


class Flush(Option):
    """Cleans and invalidates one line."""

    instruction: str
    outer_cache_on: tuple[str, ...] = ()
    """The cores whose last cache lies beyond the instruction's reach."""

    def lack(self, machine: Machine, port: Port) -> str | None:
        for cpu in machine.cpus:
            if cpu.model in self.outer_cache_on:
                return f"does not reach the outer cache of a {cpu.model}"
        return super().lack(machine, port)


class Prefetch(Option):
    """Asks for a line that is about to be loaded."""

    instruction: str


class Facts(_Data):
    word: int
    body_alignment: int
    """As a power of two."""
    unroll: int = 16
    store_unroll: int = 16
    """Steps in the body of a loop that does not store, and of one that does. Both are powers of two."""
    group: int = 1
    """The most steps whose loads go ahead of their uses, for the sake of in-order cores."""
    jump_reach: int
    """The largest buffer of code in which one jump gets from any line to any other."""
    strict_mappings: tuple[str, ...]
    """The mappings on which a misaligned or block-zeroing access may fault."""
    plain_reach: Reach = ()
    """The offsets that every load and store instruction can encode."""
    indexed: bool = False
    """Every such instruction can also add four times a register."""
    registers: Registers
    unit: dict[str, Unit]
    move: tuple[Move, ...]
    flush: tuple[Flush, ...] = ()
    prefetch: Prefetch

    def reach_of(self, option: Option, width: int) -> Reach:
        if isinstance(option, Move) and option.reach_in_widths:
            lowest, highest = option.reach_in_widths
            return ((lowest * width, highest * width, width),)
        return self.plain_reach if option.reach is None else option.reach


@dataclass(frozen=True)
class Address:
    """A memory operand, as the macros get it."""

    base: str
    offset: int = 0
    index: str | None = None
    width: int = 0
    aligned: bool = False
    """It is always a multiple of `width`."""


class Macros:
    """An instruction set's macros, as functions that return assembly."""

    def __init__(self, module: object) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., str]:
        macro: Callable[..., str] = getattr(self._module, name)
        return macro


@dataclass(frozen=True)
class Isa:
    arch: Arch
    facts: Facts
    macros: Macros


def reaches(reach: Reach, offset: int) -> bool:
    return offset == 0 or any(low <= offset <= high and offset % step == 0 for low, high, step in reach)


@cache
def environment() -> jinja2.Environment:
    return jinja2.Environment(
        bytecode_cache=template_cache(__file__),
        loader=jinja2.FileSystemLoader(shipped("templates") / "asm"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


@cache
def load_isa(arch: Arch) -> Isa:
    data = tomllib.loads((shipped("templates") / "asm" / arch / "isa.toml").read_text(encoding="utf-8"))
    data["unit"] = {name: {"name": name, **unit} for name, unit in data["unit"].items()}
    facts = Facts.model_validate(data)
    module = environment().get_template(f"{arch}/macros.j2").make_module({"scratch": facts.registers.scratch})
    return Isa(arch, facts, Macros(module))
