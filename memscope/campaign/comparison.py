"""A claim's `holds`: expressions and numbers, with `<`, `<=`, `>` or `>=` between them, or a tolerance."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from memscope.campaign.expression import Term, parse_arithmetic, terms
from memscope.campaign.figure import Quantity
from memscope.errors import BadValueError
from memscope.inputs.units import parse_rate, parse_size, parse_time

_LONGEST = 500
_EXAMPLE = 'Write it like "bandwidth[stressors=0] / bandwidth[stressors=3] < 2".'
_TOLERANCE_EXAMPLE = 'Write it like "latency = 160 ns ± 10%" or "a / b = 3.2 ± 0.3".'
_PLUS_OR_MINUS = re.compile(r"±|\+/-")
_LOOK_ALIKES = str.maketrans({"≤": "<=", "≥": ">=", "⩽": "<=", "⩾": ">=", "≠": "!=", "≈": "==", "−": "-"})
# A selection and a quoted name are matched whole, so that a sign within them is not taken for a comparison.
_SIGN = re.compile(r"""\[(?:'[^']*'|"[^"]*"|[^\]])*+\]?|'[^']*'|"[^"]*"|(?P<sign>[<>=!]+)""")
_CONJUNCTION = re.compile(r"\s(?:and|or)\s|&&|\|\|", re.IGNORECASE)
_WITH_UNIT = re.compile(
    r"(?P<number>-?[0-9.][0-9_.,]*+(?:[eE][-+]?[0-9]+)?+) ?(?P<unit>%|×|°?[^\W\d_]+(?:/[^\W\d_]+)?)"
)
_UNIT_WITHIN = re.compile(r"(?<![\w.])[0-9][0-9_.]* ?(?:%|[nuµμm]?s\b|[kmgt]i?b\b)", re.IGNORECASE)
_PURE_NUMBERS = {"%": Decimal("0.01"), "x": Decimal(1), "×": Decimal(1)}


@dataclass(frozen=True)
class Number:
    text: str
    value: float
    """A time is in ns, a rate in B/s, and a size in bytes."""
    unit: str = ""

    def in_unit(self, unit: str) -> float:
        """The number in the unit of what it is compared with. A bare one is taken to have that unit."""
        if not self.unit or (self.unit in _PURE_NUMBERS and not unit):
            return self.value
        if self.unit == unit == "%":
            return self.value * 100
        if unit and (parse := _measure_of(unit)) and parse is _measure_of(self.unit):
            return self.value / parse(f"1 {unit}")
        if self.unit == unit:
            return self.value
        if unit:
            raise BadValueError(
                f'"{self.text}" is compared with a quantity in {unit}', f"Give the number in {unit}."
            )
        raise BadValueError(
            f'"{self.text}" is compared with a quantity that has no known unit',
            "Give a bare number. In arithmetic, times are in ns, bandwidths in MB/s and sizes in bytes.",
        )


Side = Quantity | Number


@dataclass(frozen=True)
class Comparison:
    left: Side
    sign: str
    right: Side
    about: str = ""
    """The number and its tolerance, if this is one end of those: `160 ns ± 10%`."""

    @property
    def quantities(self) -> list[Quantity]:
        return [side for side in (self.left, self.right) if isinstance(side, Quantity)]

    @property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(term for side in self.quantities for term in terms(side.expression)))

    def with_quantity_first(self) -> "Comparison":
        if isinstance(self.left, Quantity):
            return self
        return Comparison(self.right, self.sign.translate(str.maketrans("<>", "><")), self.left)


@dataclass(frozen=True)
class Statement:
    """One comparison, or the two of a range. In each, the left side is a quantity."""

    text: str
    comparisons: tuple[Comparison, ...]

    @property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(term for each in self.comparisons for term in each.terms))


def parse_statement(value: object) -> Statement:
    if not isinstance(value, str):
        raise BadValueError("this should be a comparison in quotes", _EXAMPLE)
    written = " ".join(value.split())
    if len(written) > _LONGEST:
        raise BadValueError(f"the comparison has {len(written)} characters", f"The limit is {_LONGEST}.")
    text = written.translate(_LOOK_ALIKES)
    signs = [match for match in _SIGN.finditer(text) if match["sign"]]
    if _CONJUNCTION.search(_SIGN.sub(" ", text)):
        raise BadValueError(
            "a claim has one comparison", 'Write a [[claim]] for each, or a range: "0.9 < a / b < 1.1".'
        )
    if not signs:
        if text:
            parse_arithmetic(text)
        raise BadValueError(f'"{text}" compares nothing', _EXAMPLE)
    if len(signs) == 1 and signs[0][0] in ("=", "==") and _PLUS_OR_MINUS.search(text, signs[0].end()):
        return Statement(written, _within_tolerance(text[: signs[0].start()], text[signs[0].end() :]))
    _check_signs([match[0] for match in signs])
    edges = [0, *(edge for match in signs for edge in match.span()), len(text)]
    sides = [_side(text[start:end].strip()) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    comparisons = [Comparison(a, sign[0], b) for (a, b), sign in zip(pairwise(sides), signs, strict=True)]
    for each in comparisons:
        if not each.quantities:
            raise BadValueError(
                f'"{each.left.text} {each.sign} {each.right.text}" names no variable', _EXAMPLE
            )
    _check_range(comparisons)
    return Statement(written, tuple(each.with_quantity_first() for each in comparisons))


def _within_tolerance(quantity: str, about: str) -> tuple[Comparison, Comparison]:
    """The two ends of `quantity = about`. A tolerance in percent is a share of the number."""
    left, centre, tolerance = (_side(each.strip()) for each in (quantity, *_PLUS_OR_MINUS.split(about, 1)))
    if not (isinstance(left, Quantity) and isinstance(centre, Number) and isinstance(tolerance, Number)):
        raise BadValueError(
            "a tolerance takes a quantity, a number, and how far off that may be", _TOLERANCE_EXAMPLE
        )
    if centre.unit == tolerance.unit == "%":
        raise BadValueError(
            f'"{tolerance.text}" could be a share of {centre.text}, or percentage points',
            'Write a range, such as "49% < a < 51%".',
        )
    if tolerance.unit == "%":
        margin = abs(centre.value) * tolerance.value
    elif _kind_of_unit(tolerance.unit) == _kind_of_unit(centre.unit):
        margin = tolerance.value
    else:
        raise BadValueError(
            f'"{centre.text}" and "{tolerance.text}" differ in their units', _TOLERANCE_EXAMPLE
        )
    if not margin > 0:
        raise BadValueError(f'"{about.strip()}" leaves no room for an interval', _TOLERANCE_EXAMPLE)
    low, high = (replace(centre, value=centre.value + step) for step in (-margin, margin))
    return Comparison(left, ">=", low, about.strip()), Comparison(left, "<=", high, about.strip())


def _kind_of_unit(unit: str) -> object:
    """Equal for units whose numbers are parsed to one scale."""
    return "" if not unit or unit in _PURE_NUMBERS else _measure_of(unit) or unit


def _check_signs(signs: list[str]) -> None:
    for sign in signs:
        if sign in ("=", "==", "!=", "<>"):
            raise BadValueError(
                f'no measurement can show "{sign}", since each has an interval',
                'Say how near is near enough, as in "a = 160 ns ± 10%" or "0.95 < a / b < 1.05".',
            )
        if sign not in ("<", "<=", ">", ">="):
            raise BadValueError(f'"{sign}" is no comparison', "Use <, <=, > or >=.")
    if len(signs) > 2 or len({sign[0] for sign in signs}) > 1:
        raise BadValueError(
            "a range has two signs that point the same way", 'Write it like "0.9 < a / b < 1.1".'
        )


def _check_range(comparisons: list[Comparison]) -> None:
    first, last = comparisons[0].left, comparisons[-1].right
    if isinstance(first, Number) and isinstance(last, Number) and bool(first.unit) == bool(last.unit):
        low, high = (first, last) if comparisons[0].sign[0] == "<" else (last, first)
        if low.value > high.value:
            raise BadValueError(f"nothing lies above {low.text} and below {high.text}", "Swap the two.")


def _side(text: str) -> Side:
    if not text:
        raise BadValueError("one side of the comparison is empty", _EXAMPLE)
    if _PLUS_OR_MINUS.search(_SIGN.sub(" ", text)):
        raise BadValueError('a tolerance stands once, after "=" and a number', _TOLERANCE_EXAMPLE)
    if match := _WITH_UNIT.fullmatch(text):
        return Number(text, _amount(match["number"], match["unit"]), match["unit"])
    try:
        expression = parse_arithmetic(text)
    except BadValueError as fault:
        if not _UNIT_WITHIN.search(_SIGN.sub(" ", text)):
            raise
        remedy = 'Only a number that stands alone has a unit, as in "a - b < 10 ns".'
        raise BadValueError(fault.cause, remedy) from None
    return Number(text, expression) if isinstance(expression, float) else Quantity(text, expression)


def _measure_of(unit: str) -> Callable[[object], int] | None:
    """The parser that knows this unit."""
    for parse in (parse_time, parse_rate, parse_size):
        with suppress(BadValueError):
            parse(f"1 {unit}")
            return parse
    return None


def _amount(number: str, unit: str) -> float:
    """A unit that is not known here, such as W, may still be that of the other side."""
    if unit.lower().endswith("b/s"):
        parse_rate(f"1 {unit}")
    parse, value = _measure_of(unit), parse_arithmetic(number)
    assert isinstance(value, float)
    return float(Decimal(str(value)) * (parse(f"1 {unit}") if parse else _PURE_NUMBERS.get(unit, 1)))
