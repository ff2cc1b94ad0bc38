"""TOML documents. tomllib gives the values; it keeps no positions, so a scanner finds those."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from memscope.errors import InputError, Location
from memscope.inputs.document import Document, KeyPath, Span, TextSpan, fold_path, syntax_error
from memscope.inputs.text import read_text

_STRING = r'''"""(?:\\[\s\S]|[^\\])*?"{3,5}|\'\'\'[\s\S]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_BLANK = re.compile(r"(?:[\s,]+|#.*)*")
_KEY = re.compile(rf"[ \t]*({_STRING}|[\w-]+)[ \t]*")
_SCALAR = re.compile(rf"{_STRING}|[^,\]}}#\n]*[^,\]}}#\s]")
_POSITION = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_MASK = re.compile(r"(?m)(?:^|[=\[,])[ \t]*+0[xb]")
_OF_A_SET = ("cache_ways", "cpus", "colours", "colors", "banks")
_DEEPEST = 32
# tomllib's time and memory grow with the square of a dotted key's length, so that is checked beforehand.
_DEEP_KEY = re.compile(
    rf"""(?m)(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\.){{{_DEEPEST}}}"""
)

_REMEDIES = (
    (r"unescaped|invalid hex", "Put text that holds a backslash in single quotes, as in '(\\d+) ms'."),
    (r"twice|overwrite|duplicate", "Give each key and table once."),
    (r"= *[0-9]+,[0-9]", "Use a point for decimals, nothing between thousands, and [a, b] for a list."),
    (r"""[0-9"'\]}] *;""", "Put commas between values, and no semicolon."),
    (r"(?s)expected '='.*\w *:", "Write key = value."),
    (r"[=\[,] *[0-9.]+ *[A-Za-zµ*%]", 'Put a value with a unit in quotes, as in size = "4M".'),
    (r"(?s)invalid value.*[=\[,] *(True|False|TRUE|FALSE)", "Write true and false in lower case."),
    (r"(?s)invalid value.*[=\[,] *[A-Za-z]", 'Put words in quotes, as in access = "read".'),
    (
        r"inline table|initial character",
        "Keep a { … } table on one line, with no comma after its last entry.",
    ),
    (r"", "Check the quotes, commas and brackets on this line and the one before it."),
)


def read_toml(path: Path) -> Document:
    return parse_toml(path, read_text(path))


def parse_toml(path: Path, text: str) -> Document:
    if _DEEP_KEY.search(text):
        raise _too_deep(path)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(path, text, str(error)) from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise InputError("a number has too many digits", "Shorten it.", Location(str(path))) from None
    if _nests_deeper(data, _DEEPEST):
        raise _too_deep(path)
    if _MASK.search(text):
        data = _with_masks_as_text(data, (), _Scanner(text).scan(), text)
    return Document(path, text, data, lambda: _Scanner(text).scan())


def _names_a_set(path: KeyPath) -> bool:
    """As an activity's key, or in a selection behind a role's name. `path` is folded."""
    names = (part for part in path if isinstance(part, str) and part not in ("from", "to", "step"))
    *_, table, key = "", "", *names
    if table in ("where", "relative_to"):
        return key.endswith(_OF_A_SET)
    return key in _OF_A_SET and table != "env"


def _with_masks_as_text(value: Any, path: KeyPath, places: Mapping[KeyPath, TextSpan], text: str) -> Any:
    """Where a set is wanted, 0xf stays text: its writer means a mask of four bits, and not fifteen."""
    if isinstance(value, dict):
        return {key: _with_masks_as_text(value[key], (*path, key), places, text) for key in value}
    if isinstance(value, list):
        return [_with_masks_as_text(each, (*path, at), places, text) for at, each in enumerate(value)]
    place = places.get(fold_path(path))
    is_mask = type(value) is int and place and text.startswith(("0x", "0b"), place.value[0])
    return hex(value) if is_mask and _names_a_set(fold_path(path)) else value


def _too_deep(path: Path) -> InputError:
    return InputError(f"tables or lists nest more than {_DEEPEST} deep", "Flatten them.", Location(str(path)))


def _nests_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_nests_deeper(child, depth - 1) for child in children)


def _syntax_error(path: Path, text: str, message: str) -> InputError:
    match = _POSITION.fullmatch(message)
    offset = len(text)
    if match and match[2]:
        offset = sum(len(line) + 1 for line in text.split("\n")[: int(match[2]) - 1]) + int(match[3]) - 1
    cause = match[1] if match else message
    return syntax_error(path, text, offset, f"TOML: {cause[0].lower()}{cause[1:]}", _REMEDIES)


class _Scanner:
    """Walks text that tomllib has accepted."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.places: dict[KeyPath, TextSpan] = {}
        self.last_index: dict[KeyPath, int] = {}

    def scan(self) -> dict[KeyPath, TextSpan]:
        table: KeyPath = ()
        while self._next():
            if self._next() == "[":
                table = self._header()
            else:
                self._entry(table)
        return self.places

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.at)
        assert match, "the text is valid TOML"
        self.at = match.end()
        return match

    def _next(self) -> str:
        self._take(_BLANK)
        return self.text[self.at : self.at + 1]

    def _key(self, path: KeyPath) -> tuple[KeyPath, Span]:
        while True:
            match = self._take(_KEY)
            (name,) = tomllib.loads(f"{match[1]} = 0")
            path = (*path, name.lower())
            self.places.setdefault(path, TextSpan(match.span(1), match.span(1)))
            if self.text[self.at] != ".":
                return path, match.span(1)
            self.at += 1
            if path in self.last_index:
                path = (*path, self.last_index[path])

    def _header(self) -> KeyPath:
        brackets = 2 if self.text.startswith("[[", self.at) else 1
        self.at += brackets
        path, span = self._key(())
        self.at += brackets
        if brackets == 2:
            self.last_index[path] = self.last_index.get(path, -1) + 1
            path = (*path, self.last_index[path])
        self.places[path] = TextSpan(span, span)
        return path

    def _entry(self, table: KeyPath) -> None:
        path, key = self._key(table)
        self.at += 1
        self.places[path] = TextSpan(key, self._value(path))

    def _value(self, path: KeyPath) -> Span:
        opener = self._next()
        start = self.at
        if opener not in "[{":
            return self._take(_SCALAR).span()
        self.at += 1
        index = 0
        while self._next() not in "]}":
            if opener == "{":
                self._entry(path)
            else:
                span = self._value((*path, index))
                self.places[(*path, index)] = TextSpan(span, span)
                index += 1
        self.at += 1
        return start, self.at
