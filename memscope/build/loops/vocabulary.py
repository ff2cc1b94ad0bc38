"""The words of an access file, and running the file's text with them."""

import traceback
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache, partial
from typing import NoReturn

import jinja2

from memscope.build.loops.isa import environment
from memscope.campaign.accesses import Access
from memscope.errors import BadValueError, InputError, LackingError, MemscopeError
from memscope.machine.model import Arch

_STORED_BYTE = 0x5A  # Some cores drop or compress stores of zeros.
_CHANGED_BITS = 0x33
_FACTOR_BYTE = 0x40  # Eight of them are a double of about 32.5.
_TEXT = "text"  # stands for instructions that are neither a load, a change nor a store
_WORDS = {
    "sweep": (
        "load, store, load_nt, store_nt, zero, change, flush, flush_ahead, operand, spin, barrier, refuse"
    ),
    "chase": "follow, rewrite, flush, flush_ahead, spin, barrier, refuse",
    "idle": "spin",
}


class Operand(Enum):
    """The step's position in the first, the second or the third buffer."""

    AT = "at"
    TO = "to"
    ALSO = "also"

    def __str__(self) -> str:
        raise BadValueError(f"{self.value} is a place, and not text", f"Write operand({self.value}, …).")


_PLACES = {place.value: place for place in Operand}


class Backend:
    """Gives the words their meaning. Each method returns assembly; a walk overrides those that it has."""

    def move(self, verb: str, place: Operand, value: str | None) -> str:
        return ""

    def operand(self, place: Operand, loads: int, stores: int) -> str:
        return ""

    def flush(self, place: Operand) -> str:
        return ""

    def flush_ahead(self, place: Operand) -> str:
        return ""

    def follow(self) -> str:
        return ""

    def rewrite(self) -> str:
        return ""

    def change(self) -> str:
        return ""

    def add_scaled(self, place: Operand) -> str:
        return ""

    def spin(self, count: int) -> str:
        return ""

    def barrier(self) -> str:
        return ""


@dataclass
class Survey(Backend):
    """Notes what a step does, and writes no code. The counts that a loop reports come from here."""

    verbs: set[str] = field(default_factory=set)
    """The moves that it uses."""
    accesses: int = 0
    stores: bool = False
    writes: bool = False
    """It stores to the first buffer."""
    flushes: bool = False
    awaits_flushes: bool = False
    """It flushes lines after their use, and barriers see to it that they have gone before the next."""
    own_instructions: bool = False
    pattern: bool = False
    changes: bool = False
    rewrites: bool = False
    """A chase stores each link back to where it was."""
    words: list[str] = field(default_factory=list)
    """Its loads, changes and stores, in their order."""
    has_text: bool = False
    """It has other instructions than those."""

    @property
    def pattern_byte(self) -> int | None:
        """What fills the register `pattern`, if the step needs it."""
        if "add_scaled" in self.verbs:
            return _FACTOR_BYTE
        # Points share buffers. With equal patterns, a change after a write would store zeros.
        return _CHANGED_BITS if self.changes else _STORED_BYTE if self.pattern else None

    def move(self, verb: str, place: Operand, value: str | None) -> str:
        stores = not verb.startswith("load")
        self.verbs.add(verb)
        self.words.append("store" if stores else "load")
        self.accesses += 1
        self.writes |= stores and place is Operand.AT
        self.stores |= stores
        self.pattern |= stores
        return ""

    def operand(self, place: Operand, loads: int, stores: int) -> str:
        self.accesses += loads + stores
        self.stores |= stores > 0
        self.writes |= stores > 0 and place is Operand.AT
        self.own_instructions = self.pattern = True
        return _TEXT

    def flush(self, place: Operand) -> str:
        self.flushes = self.awaits_flushes = True
        return _TEXT

    def flush_ahead(self, place: Operand) -> str:
        self.flushes = True
        return _TEXT

    def follow(self) -> str:
        self.accesses += 1
        return ""

    def rewrite(self) -> str:
        self.rewrites = True
        return ""

    def add_scaled(self, place: Operand) -> str:
        self.verbs |= {"load", "add_scaled"}
        self.words += ["term", "change"]
        self.accesses += 1
        return ""

    def change(self) -> str:
        self.pattern = self.changes = True
        self.words.append("change")
        return ""

    def spin(self, count: int) -> str:
        return _TEXT

    def barrier(self) -> str:
        return _TEXT


@dataclass(frozen=True)
class Names:
    """What a step's text can read."""

    arch: Arch
    features: tuple[str, ...]
    line: int
    width: int
    reading: bool
    loaded: str
    pattern: str
    scratch: str


class _Words:
    """Checks the arguments that a file gives, and passes them on."""

    def __init__(self, access: Access, backend: Backend) -> None:
        self.access = access
        self.backend = backend

    def _place(self, place: object) -> Operand:
        if isinstance(place, jinja2.Undefined):
            str(place)
        if not isinstance(place, Operand):
            raise BadValueError(f"{place!r} is not a place", "Write at or to, without quotes.")
        if place is Operand.ALSO and self.access.buffers < 3:
            raise BadValueError("this access has no third buffer", "Write at or to.")
        if place is Operand.TO and self.access.buffers < 2:
            raise BadValueError("this access has no second buffer", "Put buffers = 2 in the header.")
        return place

    def _load(self, verb: str, place: object) -> str:
        return self.backend.move(verb, self._place(place), None)

    def _store(self, verb: str, place: object, value: object = None) -> str:
        return self.backend.move(verb, self._place(place), None if value is None else str(value))

    def operand(self, place: object, *, loads: object = 0, stores: object = 0) -> str:
        return self.backend.operand(self._place(place), _count(loads, 16), _count(stores, 16))

    def flush(self, place: object) -> str:
        return self.backend.flush(self._place(place))

    def flush_ahead(self, place: object) -> str:
        return self.backend.flush_ahead(self._place(place))

    def add_scaled(self, place: object) -> str:
        return self.backend.add_scaled(self._place(place))

    def spin(self, count: object) -> str:
        return self.backend.spin(_count(count, 1_000_000))

    def refuse(self, reason: object) -> NoReturn:
        raise LackingError(
            f'"{self.access.name}" cannot run here: {reason}', f"See {self.access.path.name}.", "access"
        )

    def table(self) -> dict[str, object]:
        checked = ("operand", "flush", "flush_ahead", "add_scaled", "spin", "refuse")
        words: dict[str, object] = {
            **{verb: partial(self._load, verb) for verb in ("load", "load_nt", "zero")},
            **{verb: partial(self._store, verb) for verb in ("store", "store_nt")},
            **{word: getattr(self, word) for word in checked},
            **{word: getattr(self.backend, word) for word in ("follow", "rewrite", "change", "barrier")},
        }
        known = _WORDS[self.access.walk].split(", ")
        # Only the triad has a third buffer, and buffers that hold ordinary doubles.
        if self.access.buffers == 3:
            known.append("add_scaled")
        return {word: words[word] for word in known}


def _count(value: object, most: int) -> int:
    if not isinstance(value, int) or not 0 <= value <= most:
        raise BadValueError(f"{value} is not a count", f"Give a whole number from 0 to {most:,}.")
    return value


def _printed(value: object) -> object:
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise BadValueError("a word needs its brackets", "Write it like load(at) or barrier().")
    return value


@lru_cache(maxsize=128)
def _template(text: str) -> jinja2.Template:
    return environment().overlay(finalize=_printed).from_string(text)


def run_step(access: Access, backend: Backend, names: Names) -> str:
    """One step's assembly. A fault in the file becomes an error with its line."""
    words = _Words(access, backend).table()
    try:
        return _template(access.step).render(**words, **vars(names), **_PLACES)
    except (LackingError, MemscopeError):
        raise
    except Exception as error:  # A template is a program, and can raise anything.
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == "<template>"]
        if not frames:
            raise
        where = access.locate(frames[-1].lineno or 1)
        if isinstance(error, BadValueError):
            raise InputError(error.cause, error.remedy, where) from None
        cause = "wrong arguments" if isinstance(error, TypeError) and "argument" in str(error) else str(error)
        known = f"{_WORDS[access.walk]}; and at, to, {', '.join(vars(names))}"
        raise InputError(cause, f"A step of a {access.walk} can use: {known}.", where) from None
