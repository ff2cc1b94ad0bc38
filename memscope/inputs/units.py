"""Sizes, times, rates and shares, as people write them."""

import re
from collections.abc import Mapping
from fractions import Fraction

from memscope.errors import BadValueError

_QUANTITY = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[-+]?[0-9]{1,2})?|\.[0-9]{1,20}) ?([^0-9]*)")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}")
_PREFIXES = ("k", "m", "g", "t")

_SIZE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + tail: 1024 ** (power + 1)
    for power, prefix in enumerate(_PREFIXES)
    for tail in ("", "b", "i", "ib")
}
_RATE_UNITS = (
    {"b/s": 1}
    | {f"{prefix}b/s": 1000 ** (power + 1) for power, prefix in enumerate(_PREFIXES)}
    | {f"{prefix}ib/s": 1024 ** (power + 1) for power, prefix in enumerate(_PREFIXES)}
)
_TIME_UNITS = {
    prefix + second: scale
    for prefix, scale in (("n", 1), ("u", 10**3), ("µ", 10**3), ("μ", 10**3), ("m", 10**6), ("", 10**9))
    for second in ("s", "sec")
} | {"min": 60 * 10**9, "h": 3600 * 10**9}


def fold(value: object) -> str:
    """The value as lower-case text, with each run of white space as one blank."""
    return " ".join(str(value).split()).lower()


def _quantity(value: object, units: Mapping[str, int | Fraction], what: str, example: str) -> Fraction:
    text = fold(value).replace("_", "")
    if re.search(r"[0-9],[0-9]", text):
        raise BadValueError(
            f'the comma in "{value}" could be a decimal mark or separate thousands',
            f"Use a point for decimals and nothing between thousands, as in {example}.",
        )
    match = _QUANTITY.fullmatch(text)
    if match is None or match[2] not in units:
        lack = "it has no unit" if match and not match[2] else ""
        raise BadValueError(
            f'"{value}" is not {what}' + (f": {lack}" if lack else ""), f"Write it like {example}."
        )
    return Fraction(match[1]) * units[match[2]]


def _whole(amount: Fraction, value: object, unit: str) -> int:
    if amount.denominator != 1:
        raise BadValueError(f'"{value}" is not a whole number of {unit}', f"Write {int(amount) or 1} {unit}.")
    if amount >= 1 << 63:
        raise BadValueError(f'"{value}" is too large', "Use a smaller value.")
    return int(amount)


def parse_size(value: object) -> int:
    """Bytes. Prefixes are binary in every spelling, as cache sizes are quoted."""
    text = fold(value).replace("_", "")
    if _HEXADECIMAL.fullmatch(text):
        return _whole(Fraction(int(text, 16)), value, "bytes")
    if re.fullmatch(r"[0-9]{1,3}\.[0-9]+ ?(?:b|bytes?)?", text):
        raise BadValueError(
            f'"{value}" is not a whole number of bytes',
            'Write nothing between thousands, or add a unit: "1.5M".',
        )
    return _whole(_quantity(value, _SIZE_UNITS, "a size", '65536, "64K" or "1.5 MiB"'), value, "bytes")


def parse_time(value: object) -> int:
    """Nanoseconds. A bare number is refused, since its unit would be a guess."""
    return _whole(_quantity(value, _TIME_UNITS, "a time", '"5 ms", "200 us" or "1.5 s"'), value, "ns")


def parse_rate(value: object) -> int:
    """Bytes a second. MB/s is decimal; MiB/s is binary."""
    if re.search(r"[KMGT]i?b/[sS]", str(value)):
        raise BadValueError(f'"{value}" could mean bits or bytes', 'Write bytes, as in "500 MB/s".')
    rate = _quantity(value, _RATE_UNITS, "a rate", '"500 MB/s" or "1.2 GB/s"')
    return _whole(Fraction(round(rate)), value, "B/s")


def parse_share(value: object) -> Fraction:
    """A share from 0 to 1, written as `0.75` or `"75%"`."""
    share = _quantity(value, {"": 1, "%": Fraction(1, 100)}, "a share", '0.75 or "75%"')
    if share > 1:
        raise BadValueError(f'"{value}" is more than the whole', 'Write a share like 0.75 or "75%".')
    return share


def format_percentage(share: Fraction) -> str:
    """As `parse_share` reads it."""
    return f"{float(share * 100):.12g}%"


def format_size(size: int) -> str:
    """`1536` as `1.5 KiB`; at most four figures."""
    for power, prefix in reversed(list(enumerate("KMGT", 1))):
        if abs(size) >= 1024**power:
            return f"{size / 1024**power:.4g} {prefix}iB"
    return f"{size} B"


def format_time(nanoseconds: float) -> str:
    """A time in the largest unit that leaves a whole part; at most three figures."""
    for unit, scale in (("h", 3.6e12), ("min", 6e10), ("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= scale:
            return f"{float(f'{nanoseconds / scale:.3g}'):g} {unit}"
    return f"{nanoseconds:.0f} ns"


def rough_time(nanoseconds: float) -> str:
    """Two figures at most, and no less than a second."""
    value, unit = format_time(max(nanoseconds, 1e9)).split()
    return f"{float(value):.0f} {unit}" if unit == "s" or float(value) >= 10 else f"{float(value):.2g} {unit}"
