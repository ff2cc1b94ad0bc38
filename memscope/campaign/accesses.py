"""The accesses that a campaign can name: one small file each, shipped or beside the campaign."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainValidator

from memscope.errors import BadValueError, InputError, Location, suggest
from memscope.inputs.text import read_text
from memscope.inputs.toml import parse_toml
from memscope.inputs.units import fold, parse_share
from memscope.inputs.validation import Table, validate
from memscope.inputs.values import one_of
from memscope.resources import shipped

SUFFIX = ".loop.j2"
Kind = Literal["sweep", "chase", "idle", "memcpy", "memset", "ping-pong", "read-back", "fetch"]

_BUFFER = frozenset({"size", "pool", "mapping", "pages", "budget"})
_MOVABLE = _BUFFER | {"offset", "shared"}
_STEPS = _MOVABLE | {"width", "stride", "order", "window", "delay"}
_TAKES: dict[Kind, frozenset[str]] = {
    "sweep": _STEPS | {"streams", "tune"},
    "chase": _STEPS | {"chains", "time_every"},
    "idle": frozenset(),
    "memcpy": _MOVABLE,
    "memset": _MOVABLE,
    "ping-pong": frozenset({"partner", "pool"}),
    "read-back": _BUFFER - {"budget"} | {"stride"},
    "fetch": _BUFFER | {"stride", "order", "window"},
}
KEYS_OF_SOME_ACCESSES = frozenset({"to", "reads"}).union(*_TAKES.values())
"""An access takes only those in its `takes`. Any other key applies to every access."""
_NAME = re.compile(r"[a-z][a-z0-9_-]{1,39}")
_HEADER = re.compile(r"(\s*)\{#(.*?)#\}", re.DOTALL)


@dataclass(frozen=True)
class Access:
    name: str
    letter: str | None
    summary: str
    walk: Kind
    buffers: int
    takes: frozenset[str]
    """The campaign keys that apply to it."""
    reads: Fraction | None
    """The default share of loads, for an access that takes `reads`."""
    setup: str
    """C statements that prepare a buffer."""
    step: str
    """The Jinja text of one step. Its lines have the numbers that they have in the file."""
    path: Path = field(compare=False)

    @property
    def default_order(self) -> Literal["random", "sequential"]:
        return "random" if self.walk in ("chase", "fetch") else "sequential"

    def locate(self, line: int | None = None) -> Location:
        """A line of the step; by default its first."""
        lines = self.step.split("\n")
        line = line or next((number for number, text in enumerate(lines, 1) if text.strip()), len(lines))
        return Location(str(self.path), line, lines[line - 1] if line <= len(lines) else "")


class _Header(Table):
    summary: str = ""
    letter: str | None = None
    walk: Annotated[Kind, BeforeValidator(one_of("walk", *_TAKES))] = "sweep"
    buffers: Literal[1, 2, 3] = 1
    reads: Annotated[Fraction, PlainValidator(parse_share)] | None = None
    setup: str = ""


@cache
def shipped_accesses() -> tuple[Access, ...]:
    files = (shipped("templates") / "asm" / "accesses").glob(f"*{SUFFIX}")
    return tuple(
        sorted(
            (_parse(path, path.read_text("utf-8"), own=False) for path in files),
            key=lambda access: access.name,
        )
    )


def find_access(name_or_letter: str, folder: Path | None) -> Access:
    """A shipped access, or the one in the file `NAME.loop.j2` of the campaign's folder."""
    wanted = fold(name_or_letter)
    own = _own_files(folder) if folder else {}
    for access in shipped_accesses():
        if wanted in (access.name, access.letter):
            if wanted in own:
                raise InputError(
                    f'"{wanted}" already means the shipped access "{access.name}"',
                    f"Give the file a name of its own, such as my-{access.name}{SUFFIX}.",
                    Location(str(own[wanted][0]), 1),
                )
            return access
    if wanted not in own:
        raise BadValueError(
            f'unknown access "{name_or_letter}"',
            suggest(wanted, [*(access.name for access in shipped_accesses()), *own]),
        )
    path, *others = own[wanted]
    if others:
        raise InputError(
            f"{others[0].name} has the same name, as names ignore letter case",
            "Rename one of them.",
            Location(str(path), 1),
        )
    return _read_own(path, read_text(path))


def _own_files(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*.[jJ]2")):
        if path.name.lower().endswith(SUFFIX) and not path.name.startswith("."):
            files.setdefault(_name(path), []).append(path)
    return files


def _name(path: Path) -> str:
    return path.name.lower().removesuffix(SUFFIX)


@lru_cache(maxsize=64)
def _read_own(path: Path, text: str) -> Access:
    import jinja2

    if not _NAME.fullmatch(_name(path)):
        raise InputError(
            f'"{_name(path)}" cannot be the name of an access',
            "Use 2 to 40 ASCII letters, digits, - and _, beginning with a letter.",
            Location(str(path), 1),
        )
    access = _parse(path, text, own=True)
    try:
        jinja2.Environment().compile(access.step)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(
            f"this is not a valid template: {error.message}",
            "Check the {{ … }} and {% … %} on this line and before it.",
            access.locate(error.lineno),
        ) from None
    return access


def _parse(path: Path, text: str, *, own: bool) -> Access:
    match = _HEADER.match(text)
    if match is None:
        raise InputError(
            "an access file begins with a header: TOML between {# and #}",
            'Begin with {# summary = "what it does" #}.',
            Location(str(path), 1, text.partition("\n")[0]),
        )
    document = parse_toml(path, f"{match[1]}  {match[2]}")
    header = validate(_Header, document.data, document)
    with document.blame():
        if own:
            _check_own(header)
    # The triad's sources must stay the doubles that they were set up with.
    usual = _TAKES[header.walk] - ({"shared"} if header.buffers == 3 else set())
    return Access(
        name=_name(path),
        letter=header.letter,
        summary=header.summary,
        walk=header.walk,
        buffers=0 if header.walk == "idle" else header.buffers,
        takes=usual
        | ({"to"} if header.buffers > 1 else set())
        | ({"reads"} if header.reads is not None else set()),
        reads=header.reads,
        setup=header.setup.strip("\n"),
        step="\n" * match[0].count("\n") + text[match.end() :],
        path=path,
    )


def _check_own(header: _Header) -> None:
    if header.letter is not None:
        raise BadValueError("only shipped accesses have letters", "Remove the key.", "letter")
    if header.walk not in ("sweep", "chase"):
        raise BadValueError(
            f'the walk "{header.walk}" belongs to the shipped access', 'Use "sweep" or "chase".', "walk"
        )
    if header.buffers == 3:
        raise BadValueError("only the shipped triad has three buffers", "Use 1 or 2.", "buffers")
    if header.walk == "chase" and header.buffers == 2:
        raise BadValueError("a chase has one buffer", "Remove the key.", "buffers")
    if header.walk == "chase" and header.reads is not None:
        raise BadValueError("a chase only loads", "Remove the key.", "reads")
