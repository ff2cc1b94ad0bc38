"""A key of the campaign language: how its values are written, stored, shown and selected."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from memscope.campaign.accesses import Access
from memscope.campaign.sweep import Every, Range, Sweep, Tie
from memscope.errors import BadValueError, suggest
from memscope.inputs.units import fold, format_percentage, parse_rate, parse_share, parse_size, parse_time
from memscope.inputs.validation import BadKeyError, fold_keys
from memscope.inputs.values import Parser, whole_number

Coordinate = int | float | str | bool
"""A key's value, as a dataset holds it."""

_RANGE_KEYS = ("from", "to", "step", "per_octave")
_BYTES_IN_A_MB = 1e6


class InFolder:
    """Marks a parser that also takes the campaign's folder."""

    def __init__(self, parse: Callable[[object, Any], object]) -> None:
        self.parse = parse


@dataclass(frozen=True)
class Key:
    """Annotates a model's `Sweep` field. The field's name is the key's name."""

    parse: Parser | InFolder
    step: object = None
    """A range's default step. Without one, and with `doubles`, a range doubles."""
    doubles: bool = False
    every: tuple[str, Callable[[object], str]] | None = None
    """The key and the parser of this field's `Every` table."""
    examples: tuple[object, ...] = field(default=(), compare=False)
    unit: Literal["", "B", "ns", "MB/s"] = ""
    """Of its numbers in a dataset. The parser of a rate gives bytes per second."""
    is_share: bool = False
    """Its numbers are fractions of 1, and are shown as percentages."""
    is_size: bool = False
    """It is a buffer's size: a figure may select it as a multiple of a cache, and marks the caches."""
    label: str = ""
    """What figures and tables call it, if not by its name."""
    unset: str = "default"
    """What a dataset holds where the key has no value."""
    by_machine: bool = False
    """The machine decides which values it has, so a figure may select one that some machine lacks."""
    takes_all: bool = False
    """A figure may select "all": the greatest of its values."""

    def coordinate(self, value: object) -> Coordinate:
        """A value that the planner has resolved, as a dataset holds it."""
        if value is None:
            return self.unset
        if isinstance(value, Fraction) and self.unit == "MB/s":
            # A share in place of a rate. As a number it would pass for one.
            return format_percentage(value)
        if isinstance(value, int | float) and self.unit == "MB/s":
            return value / _BYTES_IN_A_MB
        if isinstance(value, int | float):
            return value
        if isinstance(value, Fraction):
            return float(value)
        return value.name if isinstance(value, Access) else str(value)

    def typed(self, stored: Coordinate) -> Coordinate:
        """A coordinate that mixes numbers and words is stored as text. This gives its numbers back."""
        if isinstance(stored, str) and stored[-1:].isdigit():
            for number in (int, float):
                with suppress(ValueError):
                    if str(number(stored)) == stored:
                        return number(stored)
        return stored

    def selected(self, text: str) -> float | None:
        """The stored number that a figure's selection means. A bare number is in the dataset's unit."""
        with suppress(ValueError):
            return float(text)
        if self.unit == "B":
            return -parse_size(text[1:]) if text.startswith("-") else parse_size(text)
        if self.unit == "ns":
            return parse_time(text)
        if self.unit == "MB/s":
            return None if text.endswith("%") else parse_rate(text) / _BYTES_IN_A_MB
        return float(parse_share(text)) if self.is_share else None

    def may_lack(self, text: str) -> bool:
        """Whether this selection is a value that one machine may have, and another lack."""
        if not self.by_machine or isinstance(self.parse, InFolder):
            return False
        try:
            self.parse(text)
        except BadValueError:
            return False
        return True

    def __get_pydantic_core_schema__(self, _: object, __: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda raw, info: self._sweep(raw, info.context)
        )

    def __get_pydantic_json_schema__(self, _: object, __: GetJsonSchemaHandler) -> dict[str, object]:
        scalar = {"type": ["string", "number", "boolean"]}
        forms: list[dict[str, object]] = [
            scalar | ({"examples": list(self.examples)} if self.examples else {})
        ]
        if self.step is not None or self.doubles:
            forms.append(_closed_table(dict.fromkeys(_RANGE_KEYS, scalar), ["from", "to"]))
        if self.every:
            forms.append(_closed_table({self.every[0]: scalar}, [self.every[0]]))
        return {"anyOf": [*forms, {"type": "array", "minItems": 1, "items": {"anyOf": forms}}]}

    def _sweep(self, raw: object, folder: object) -> Sweep:
        if not isinstance(raw, list):
            return Sweep((self._item(raw, folder),))
        if not raw:
            raise BadValueError("an empty list leaves nothing to measure", "Give a value, or remove the key.")
        return Sweep(tuple(self._item(item, folder) for item in raw), listed=True)

    def _item(self, raw: object, folder: object) -> object:
        if isinstance(raw, list):
            raise BadValueError(
                "a list inside a list has no meaning", "For settings that go together, use cases."
            )
        if isinstance(raw, Mapping):
            return self._table(fold_keys(raw))
        if fold(raw) == Tie.SAME:
            return Tie.SAME
        return self.parse.parse(raw, folder) if isinstance(self.parse, InFolder) else self.parse(raw)

    def _table(self, table: Mapping[str, object]) -> Range | Every:
        if self.every and list(table) == [self.every[0]]:
            return Every(self.every[1](table[self.every[0]]))
        ranged = self.step is not None or self.doubles
        known = [*(_RANGE_KEYS if ranged else ()), *(self.every[:1] if self.every else ())]
        if not known or isinstance(self.parse, InFolder):
            raise BadValueError("this cannot be a table or a range", "Give a value, or a list of values.")
        for key in table:
            if key not in known:
                raise BadKeyError(f'unknown key "{key}"', suggest(key, known), key)
        return self._range(table, self.parse)

    def _range(self, table: Mapping[str, object], parse: Parser) -> Range:
        if "from" not in table or "to" not in table:
            raise BadValueError("a range needs from and to", "Write it like { from = 1, to = 8 }.")
        if "step" in table and "per_octave" in table:
            raise BadValueError("a range has step or per_octave, not both", "Keep one.", "per_octave")
        first, last = parse(table["from"]), parse(table["to"])
        if "step" in table:
            return Range(first, last, step=parse(table["step"]))
        if "per_octave" in table or self.doubles:
            return Range(first, last, per_octave=whole_number(1, 1000)(table.get("per_octave", 1)))
        return Range(first, last, step=self.step)


def _closed_table(properties: Mapping[str, object], required: list[str]) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
