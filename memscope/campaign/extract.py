"""A figure that a command prints."""

import math
import re
from typing import Annotated

from pydantic import Field, PlainValidator, field_validator

from memscope.errors import BadValueError
from memscope.inputs.validation import Table
from memscope.inputs.values import one_of

PLAIN_NUMBER = re.compile(r"\s*[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
# Of 1,234.5 or 2e-3, the pattern ([0-9.]+) takes a part that is a number too.
_LONG_NUMBER = re.compile(
    r"(?<![\w.,])([1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?|[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+)(?![.,]?[0-9])"
)
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?")
_LONGEST_NUMBER = 40


def _is_within_a_number(text: str, edge: int) -> bool:
    around = max(0, edge - _LONGEST_NUMBER), edge + _LONGEST_NUMBER
    numbers = (number for kind in (_LONG_NUMBER, _DECIMAL) for number in kind.finditer(text, *around))
    return any(number.start() < edge < number.end() for number in numbers)


def _asks_for(match: re.Match[str], at: int) -> bool:
    """Whether the pattern needs that character: with a mark or a letter there, it finds another group."""
    changed = (match.string[:at] + other + match.string[at + 1 :] for other in "\0z")
    others = (match.re.match(text, match.start()) for text in changed)
    return not any(other and other.span(1) == match.span(1) for other in others)


def _cuts_a_number(match: re.Match[str]) -> bool:
    """A pattern that asks for what stands beside its group, such as a CSV's comma, is trusted there."""
    start, end = match.span(1)
    return any(
        _is_within_a_number(match.string, edge) and not _asks_for(match, beside)
        for edge, beside in ((start, start - 1), (end, end))
    )


def figure_in(output: str, pattern: str) -> str:
    """The number in the pattern's last match. An error's cause is a clause that begins with "matches"."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    if not matches:
        raise BadValueError("matches nothing")
    text = matches[-1][1] or ""
    if not PLAIN_NUMBER.fullmatch(text) or math.isinf(float(text)):
        raise BadValueError("matches something that is not a plain number")
    if _cuts_a_number(matches[-1]):
        raise BadValueError(
            "matches only a part of a number like 12.5, 1,234 or 2e-3 (extend its group, or remove such"
            " commas with `| tr -d ,`)"
        )
    return text


class Extract(Table):
    """A figure in a command's output."""

    pattern: str = Field(
        max_length=10_000,
        description="A regular expression whose one group is the number; the last match counts.",
    )
    unit: str = Field("", pattern=r"^[^\x00-\x1f]*$", description="Of the figure, after scaling.")
    scale: float = Field(1, allow_inf_nan=False, description="Multiplies the number.")
    better: Annotated[
        str, PlainValidator(one_of("direction", "lower", "higher"), json_schema_input_type=str)
    ] = Field("", description='"lower" or "higher". Without it, compare counts a change either way as worse.')

    @field_validator("pattern")
    @classmethod
    def _one_group(cls, pattern: str) -> str:
        example = "Write it like 'took ([0-9.]+) ms', in single quotes."
        if posix := re.search(r"\[:(alnum|alpha|blank|digit|lower|punct|space|upper|xdigit):\]", pattern):
            raise BadValueError(f"Python's regular expressions have no {posix[0]}", example)
        try:
            groups = re.compile(pattern).groups
        except (re.error, RecursionError, OverflowError) as error:
            raise BadValueError(f"this is no regular expression: {error}", example) from None
        if groups != 1:
            raise BadValueError(f"it needs one group in parentheses, and has {groups}", example)
        return pattern
