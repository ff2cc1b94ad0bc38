"""Sizes that depend on the machine (`"L2/2"`, `"memory"`) or on the loop (`"4*width"`)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import fold, parse_size
from memscope.inputs.values import above_zero

MEMORY = "memory"
"""The size that lies beyond every cache. It stands among the sizes of a CPU's caches."""

_FACTOR = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_bytes = above_zero(parse_size, 'Use at least one cache line, such as "4K".')


def _scaled(text: str, unit: str) -> tuple[Fraction, str] | None:
    """`N*unit`, `unit*N` or `unit/N`, as the factor and the unit."""
    pattern = rf"(?:({_FACTOR}) ?[*×x] ?)?({unit})(?: ?[*×] ?({_FACTOR}))?(?: ?/ ?({_FACTOR}))?"
    match = re.fullmatch(pattern, text)
    if match is None:
        return None
    before, after, divisor = (Fraction(match[group] or 1) for group in (1, 3, 4))
    if not before * after * divisor:
        raise BadValueError(f'"{text}" has a factor of zero', "Use a factor above zero.")
    return before * after / divisor, match[2]


@dataclass(frozen=True)
class ScaledSize:
    """`factor` bytes, or `factor` times the size of a cache of the observed CPU."""

    factor: Fraction
    cache: str | None = None
    otherwise: "ScaledSize | None" = None
    """What the campaign asks for in its place, on a machine with too little RAM."""

    def resolve(self, caches: Mapping[str, int]) -> int:
        if self.cache is None:
            return int(self.factor)
        if self.cache not in caches:
            names = [name for name in caches if name != MEMORY]
            known = f"The known caches are {', '.join(names)}. " if names else ""
            raise LackingError(
                f"the observed CPU has no {'LLC' if self.cache == MEMORY else self.cache} of known size",
                f"{known}Give the size in bytes, or the caches in the platform's descriptor; "
                "`memscope campaign run cache-edges` shows where they end.",
            )
        return int(self.factor * caches[self.cache])


def parse_scaled_size(value: object) -> ScaledSize:
    wanted, *others = fold(value).split(" or ")
    if len(others) > 1:
        raise BadValueError(f'"{value}" has more than two sizes', 'Write it like "128 MiB or 4*LLC".')
    return replace(_one_size(wanted), otherwise=_one_size(others[0])) if others else _one_size(value)


def _one_size(value: object) -> ScaledSize:
    text = fold(value)
    if scaled := _scaled(text, MEMORY):
        return ScaledSize(*scaled)
    if scaled := _scaled(text, "llc|l[1-4]d?"):
        return ScaledSize(scaled[0], scaled[1].removesuffix("d").upper())
    if re.search(r"llc|\bl[0-9]|[*/]", text):
        raise BadValueError(
            f'"{value}" is not a size', 'Scale one cache, as in "4*LLC", "L2/2" or "0.75*L1".'
        )
    return ScaledSize(Fraction(_bytes(value)))


@dataclass(frozen=True)
class Widths:
    """A stride, as a multiple of the loop's width."""

    factor: Fraction

    def __str__(self) -> str:
        return f"{float(self.factor):g}*width"


def parse_stride(value: object) -> int | Widths:
    """Bytes or widths; negative runs backwards."""
    text = fold(value).replace("−", "-")
    sign = -1 if text.startswith("-") else 1
    text = text[1:].strip() if text[:1] in ("+", "-") else text
    if scaled := _scaled(text, "width"):
        return Widths(sign * scaled[0])
    try:
        stride = parse_size(text)
    except BadValueError:
        raise BadValueError(
            f'"{value}" is not a stride', 'Write it like 128, -64, "4K" or "4*width".'
        ) from None
    if not stride:
        raise BadValueError("a stride of 0 never moves", "To repeat one access, use a size of one width.")
    return sign * stride
