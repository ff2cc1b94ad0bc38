"""YAML documents, built from ruamel.yaml's events so that each limit is met before it costs anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from memscope.errors import InputError
from memscope.inputs.document import CURLY_QUOTES, Document, KeyPath, Span, TextSpan, location, syntax_error
from memscope.inputs.text import read_text

_LARGEST_FILE = 256 << 10
_DEEPEST = 16
_MOST_VALUES = 20_000
_COLON = re.compile(r"\s*:")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}

_REMEDIES = (
    (r"\t|\\t", "Indent with spaces, not tabs."),
    (r"\w *= *\S", "Write key: value, with a colon and a space."),
    (r"mapping values are not allowed", "Check the indentation, and put text with a colon in quotes."),
    (r"", "Check the indentation, quotes and brackets on this line and the one before it."),
)


def read_yaml(path: Path) -> Document:
    text = read_text(path, _LARGEST_FILE)
    builder = _Builder(path, text)
    try:
        data = builder.document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise _syntax_error(path, text, error.problem or error.context, mark.index) from None
    except YAMLError as error:
        raise _syntax_error(
            path, text, "it holds a control character", getattr(error, "position", 0)
        ) from None
    except (AssertionError, ValueError, OverflowError):
        # ruamel.yaml's answers to an unknown %YAML version and to an escape beyond Unicode.
        raise _syntax_error(path, text, "a directive or an escape is out of range", 0) from None
    return Document(path, text, data, lambda: builder.places)


def _syntax_error(path: Path, text: str, cause: str, offset: int) -> InputError:
    return syntax_error(path, text, offset, f"YAML: {cause}", _REMEDIES)


def _span(event: events.Event) -> Span:
    return event.start_mark.index, event.end_mark.index


@dataclass(frozen=True)
class _Anchored:
    value: object
    count: int
    """How many values an alias of it stands for."""


class _Builder:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self.events: Iterator[events.Event] = map(self._whole, YAML(typ="safe", pure=True).parse(text))
        self.places: dict[KeyPath, TextSpan] = {}
        self.anchors: dict[str, _Anchored] = {}
        self.count = 0

    def document(self) -> dict[str, object]:
        table: dict[str, object] | None = None
        for event in self.events:
            if not isinstance(event, events.NodeEvent):
                continue
            value = self._value(event, ())
            if value is None:
                continue
            if table is not None:
                raise self._error(event, "a second document begins here", 'Remove the "---" before it.')
            if not isinstance(value, dict):
                spaces = " Replace the no-break space with a plain one." if "\u00a0" in self.text else ""
                raise self._error(
                    event, "this is not a table of keys", f"Write key: value on each line.{spaces}"
                )
            table = value
        return table or {}

    def _error(self, event: events.Event, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, location(self.path, self.text, _span(event)))

    def _whole(self, event: events.Event) -> events.Event:
        """ruamel.yaml turns an escape into a surrogate, which Python then cannot write to any file."""
        if isinstance(event, events.ScalarEvent) and _SURROGATE.search(event.value):
            raise self._error(
                event, "an escape in this text is half of a character", "Write the character itself."
            )
        return event

    def _value(self, event: events.Event, path: KeyPath) -> object:
        if len(path) > _DEEPEST:
            raise self._error(event, f"tables or lists nest more than {_DEEPEST} deep", "Flatten them.")
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        if getattr(event, "tag", None):
            raise self._error(event, "tags (!) have no meaning here", "Remove it, or put the text in quotes.")
        before = self.count
        self._count(event, 1)
        value: object
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, events.MappingStartEvent):
            value = self._table(path)
        else:
            value = self._list(path)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = _Anchored(value, self.count - before)
        return value

    def _count(self, event: events.Event, values: int) -> None:
        self.count += values
        if self.count > _MOST_VALUES:
            raise self._error(
                event, f"the file, with its aliases, holds more than {_MOST_VALUES:,} values", "Shorten it."
            )

    def _alias(self, event: events.AliasEvent) -> object:
        if event.anchor not in self.anchors:
            raise self._error(
                event,
                f'no anchor "&{event.anchor}" is complete before this alias',
                "Define it first, or put text that begins with * in quotes.",
            )
        self._count(event, self.anchors[event.anchor].count)
        return self.anchors[event.anchor].value

    def _scalar(self, event: events.ScalarEvent) -> object:
        """A number stays text: only its key says whether 0x17, 010 or 1.10 is one, and which."""
        text: str = event.value
        if event.style:
            return text
        if text.startswith(tuple(CURLY_QUOTES)):
            raise self._error(
                event, "typographic quotes would become part of the text", 'Use plain ones (").'
            )
        return _WORDS.get(text.lower(), text)

    def _table(self, path: KeyPath) -> dict[str, object]:
        table: dict[str, object] = {}
        while not isinstance(key := next(self.events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise self._error(key, "a key must be a plain name", "Write key: value.")
            if "\u00a0" in key.value:
                raise self._error(key, "this key holds a no-break space", "Replace it with a plain space.")
            inner = (*path, key.value.lower())
            if inner in self.places:
                raise self._error(key, f'"{key.value}" is given twice', "Give each key once.")
            first = next(self.events)
            if not _COLON.match(self.text, key.end_mark.index):
                # Within braces, YAML reads `cpus: 0,3-5` and `ssh:board` as holding a key without a value.
                raise self._error(
                    key,
                    "this is read as a key, and it has no value",
                    "Put a space after each colon, and put text that holds a comma in quotes.",
                )
            table[key.value] = self._value(first, inner)
            written = isinstance(first, events.ScalarEvent) and first.value
            self.places[inner] = TextSpan(_span(key), _span(first if written else key))
        return table

    def _list(self, path: KeyPath) -> list[object]:
        items: list[object] = []
        while not isinstance(item := next(self.events), events.SequenceEndEvent):
            inner = (*path, len(items))
            self.places[inner] = TextSpan(_span(item), _span(item))
            items.append(self._value(item, inner))
        return items
