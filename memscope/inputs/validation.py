"""pydantic models of users' files, and pydantic's complaints as sentences with a place."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, create_model, model_validator
from pydantic_core import ErrorDetails

from memscope.errors import BadValueError, InputError, suggest
from memscope.inputs.document import Document, KeyPath, shown_cause

M = TypeVar("M", bound=BaseModel)
# By the first word of pydantic's name for the fault.
_PLAIN_WORDS = {
    **dict.fromkeys(
        ("model", "dict"), ("a table of keys and values", "Write it like {{ key{sign} value }}.")
    ),
    **dict.fromkeys(("tuple", "list"), ("a list", "Write it like [a, b].")),
    "string": ("text in quotes", 'Write it like "text".'),
    "bool": ("true or false", "Write one of them, without quotes."),
    "int": ("a whole number", "Write only digits, without quotes."),
    "float": ("a number", "Write it like 1.5, without quotes."),
}


class BadKeyError(BadValueError):
    """The key itself is at fault, and not its value."""


class Table(BaseModel):
    """A table in a user's file: keys ignore letter case, and an unknown one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        folded = fold_keys(data)
        for key in folded:
            if key not in known:
                raise BadKeyError(f'unknown key "{key}"', suggest(key, known), key)
        return folded


def with_keys_of(model: type[M], others: Iterable[type[Table] | None]) -> type[M]:
    """A model of the same name, which also has the keys of the others."""
    bases: Any = (model, *filter(None, others))
    return cast(type[M], create_model(model.__name__, __base__=bases, __doc__=model.__doc__))


def fold_keys(table: Mapping[Any, object]) -> dict[str, object]:
    """The table with lower-case keys; two that differ only in case are an error."""
    folded: dict[str, object] = {}
    for key, value in table.items():
        if str(key).lower() in folded:
            raise BadKeyError(f'"{key}" is given twice; names ignore letter case', "Keep one.", str(key))
        folded[str(key).lower()] = value
    return folded


FOLDED = BeforeValidator(lambda table: fold_keys(table) if isinstance(table, Mapping) else table)
"""For a table whose keys are any names."""


def keys_like(pattern: str, what: str, remedy: str) -> BeforeValidator:
    """For a table whose keys are names of the user's choice."""

    def check(table: object) -> object:
        if not isinstance(table, Mapping):
            return {} if table is None else table
        for key in (folded := fold_keys(table)):
            if not re.fullmatch(pattern, key):
                raise BadKeyError(f'"{key}" is not {what}', remedy, key)
        return folded

    return BeforeValidator(check)


def validate(
    model: type[M],
    data: object,
    document: Document,
    *,
    place: Callable[[KeyPath], KeyPath] = lambda path: path,
    context: object = None,
) -> M:
    """`data` as a model. `place` maps a path within `data` to the path in the document."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise _explain(error.errors(include_url=False)[0], document, place) from None


def _explain(details: ErrorDetails, document: Document, place: Callable[[KeyPath], KeyPath]) -> InputError:
    path: KeyPath = details["loc"]
    fault = details.get("ctx", {}).get("error")
    subject = ".".join(part for part in path[-2:] if isinstance(part, str))
    if isinstance(fault, BadValueError):
        where = place((*path, fault.key) if fault.key else path)
        return InputError(
            shown_cause(f"{subject}: {fault.cause}" if subject else fault.cause),
            fault.remedy,
            document.locate(where, key=isinstance(fault, BadKeyError)),
        )
    if details["type"] == "missing":
        return InputError(f"{subject} is missing", f'Add the key "{path[-1]}".', document.locate(place(path)))
    cause, remedy = details["msg"].removeprefix("Input "), "Correct the value."
    kind, _, trouble = details["type"].partition("_")
    if details["input"] is None:
        cause, remedy = "has no value", "Give one, or remove the key."
    elif kind in _PLAIN_WORDS and trouble in ("type", "parsing", "from_float"):
        sign = " =" if document.path.suffix.lower() not in (".yaml", ".yml", ".json") else ":"
        cause, remedy = f"should be {_PLAIN_WORDS[kind][0]}", _PLAIN_WORDS[kind][1].format(sign=sign)
    elif trouble == "pattern_mismatch":
        cause, remedy = "holds a character that it cannot have", "Type it anew, in plain ASCII."
    return InputError(shown_cause(f"{subject} {cause}".strip()), remedy, document.locate(place(path)))
