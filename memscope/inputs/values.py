"""Parsers of single values that campaigns, descriptors and task sets have in common."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from memscope.errors import BadValueError, suggest
from memscope.inputs.units import fold, parse_time

Parser = Callable[[object], object]
_Amount = TypeVar("_Amount", int, Fraction)

LONGEST_ARGUMENT = 128 * 1024 - 1
"""In bytes. Linux starts no program with a longer argument or variable."""
_LONGEST_PATH = 4095


def listed(value: object) -> list[Any]:
    """Where a list is expected, one value may stand for a list of it."""
    return list(value) if isinstance(value, list | tuple) else [value]


def one_of(what: str, *names: str) -> Callable[[object], str]:
    """A parser for one of these names, in any letter case."""

    def parse(value: object) -> str:
        if fold(value) not in names:
            raise BadValueError(f'unknown {what} "{value}"', suggest(str(value), names))
        return fold(value)

    return parse


def or_words(parse: Parser, *words: str) -> Parser:
    """A parser that returns these words as they are, and passes anything else to `parse`."""

    def parse_or_word(value: object) -> object:
        if fold(value) in words:
            return fold(value)
        try:
            return parse(value)
        except BadValueError as fault:
            choice = " or ".join(f'"{word}"' for word in words)
            raise BadValueError(fault.cause, f"{fault.remedy} Or write {choice}.") from None

    return parse_or_word


def whole_number(least: int, most: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        # 1e4 is whole. So is 10.000, but its writer may have meant the same ten thousand.
        large = isinstance(value, float) and value >= 1000
        text = fold(value).removesuffix(".0" if large else "")
        if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most):
            marks = ", without a point or a comma" if set(text) & set(".,") else ""
            raise BadValueError(
                f'"{value}" is not allowed here', f"Give a whole number from {least} to {most}{marks}."
            )
        return int(text)

    return parse


def time_between(least: str, most: str = "24 h") -> Callable[[object], int]:
    shortest, longest = parse_time(least), parse_time(most)

    def parse(value: object) -> int:
        if not shortest <= (time := parse_time(value)) <= longest:
            raise BadValueError(f'"{value}" is out of range', f"Use from {least} to {most}.")
        return time

    return parse


def above_zero(
    parse: Callable[[object], _Amount],
    remedy: str = "Give more, or leave the key out.",
    cause: str = "it cannot be 0",
) -> Callable[[object], _Amount]:
    def parse_some(value: object) -> _Amount:
        if not (amount := parse(value)):
            raise BadValueError(cause, remedy)
        return amount

    return parse_some


def path_text(value: object, example: str) -> str:
    """A path as it was written."""
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise BadValueError("this should be one path in quotes", f"Write it like {example}.")
    if len(value) > _LONGEST_PATH:
        raise BadValueError(
            f"this path has {len(value):,} characters; the limit is {_LONGEST_PATH:,}", "Use a shorter one."
        )
    return value


def shell_text(value: object) -> str:
    """A command or its arguments, which may be empty."""
    if not isinstance(value, str) or "\0" in value:
        raise BadValueError("this should be one text in quotes", 'Write it like "gzip -c input >/dev/null".')
    if (length := len(value.encode(errors="replace"))) > LONGEST_ARGUMENT:
        raise BadValueError(f"this has {length:,} bytes; the limit is 128 KiB", "Put it in a script.")
    if "\u00a0" in value:
        raise BadValueError(
            "this holds a no-break space, at which a shell does not split words", "Type a plain space."
        )
    return value


def shell_command(value: object) -> str:
    if not shell_text(value).strip():
        raise BadValueError("the command is empty", 'Write it like "gzip -c input >/dev/null".')
    return str(value)
