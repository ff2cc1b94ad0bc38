"""Names, values and numbers as a reader wants them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, isfinite, log10
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from memscope.campaign.declared import CoordinateKeys
from memscope.inputs.units import format_time
from memscope.results.schema import Coordinate

if TYPE_CHECKING:
    from memscope.analysis.source import Source

_LONGEST_VALUE = 48
# Each unit with its size, and the least value that is shown in it. A memory's latency stays in ns.
_LARGER_UNITS = {
    "ns": (("s", 1e9, 1e9), ("ms", 1e6, 1e6), ("µs", 1e3, 1e4)),
    "B": (("GiB", 2**30, 2**30), ("MiB", 2**20, 2**20), ("KiB", 2**10, 2**10)),
}


class Unit(NamedTuple):
    name: str
    size: float
    """In the dataset's unit."""

    def number(self, value: float) -> str:
        return number(value / self.size)

    def amount(self, value: float) -> str:
        return f"{self.number(value)} {self.name}".strip() if isfinite(value) else number(value)


def readable_unit(stored: str, values: Iterable[float]) -> Unit:
    """The unit in which a typical one of these values has few digits."""
    typical = median([abs(value) for value in values if value and isfinite(value)] or [0])
    fitting = (Unit(name, size) for name, size, least in _LARGER_UNITS.get(stored, ()) if typical >= least)
    return next(fitting, Unit(stored, 1))


def one_line(text: str, limit: int | None = None) -> str:
    """A user's text without control characters, which no font or terminal shows as they are."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def short_size(size: float) -> str:
    for power, prefix in reversed(list(enumerate("KMGT", 1))):
        if abs(size) >= 1024**power:
            return f"{size / 1024**power:.4g}{prefix}"
    return f"{size:g}"


def number(value: float, figures: int = 4) -> str:
    """At least this many significant figures, and no exponent for an everyday magnitude."""
    if not isfinite(value):
        return "–"
    if value == 0 or not 1e-5 < abs(value) < 1e15:
        return f"{value:.{figures}g}"
    return f"{value:,.{max(0, figures - 1 - floor(log10(abs(value))))}f}"


def evenly(count: int, most: int) -> list[int]:
    """At most this many of the indices below `count`, from the first to the last."""
    kept = min(count, most)
    return [round(step * (count - 1) / max(1, kept - 1)) for step in range(kept)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def name_label(name: str) -> str:
    """An identifier as words: `cpu_bandwidth` as `CPU bandwidth`."""
    return one_line(" ".join("CPU" if word == "cpu" else word for word in name.split("_")))


def label_without_unit(name: str, unit: str) -> str:
    """For a variable whose unit is stated beside it: `latency_cycles` as `latency`."""
    return name_label(name.removesuffix(f"_{unit}") if unit else name)


@dataclass(frozen=True)
class Labels:
    """Names coordinates and their values, as their keys declare."""

    keys: CoordinateKeys = field(default_factory=CoordinateKeys)

    @staticmethod
    def of(sources: "Iterable[Source]") -> "Labels":
        distinct = dict.fromkeys(sources)
        return Labels(CoordinateKeys(pair for source in distinct for pair in source.shape.keys.items()))

    def name(self, name: str) -> str:
        """`observed_size` as `observed size`. A background activity's switch has the activity's name."""
        setting = self.keys[name]
        if setting.is_switch:
            return name_label(setting.role)
        return f"{name_label(setting.role)} {setting.declared.label or name_label(setting.key)}".strip()

    def axis(self, name: str) -> str:
        """With the unit, for an axis whose ticks have none."""
        return f"{self.name(name)} (bytes)" if self.keys[name].declared.unit == "B" else self.name(name)

    def value(self, name: str, value: Coordinate | None) -> str:
        if value is None or value == "" or value != value:
            return "–"
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, str):
            return one_line(value, _LONGEST_VALUE)
        key = self.keys[name].declared
        if key.unit == "B":
            return short_size(value)
        if key.unit == "ns":
            return format_time(value)
        return f"{value * 100:.4g}%" if key.is_share else f"{value:.10g} {key.unit}".strip()

    def describe(self, values: Mapping[str, Coordinate | None], names: Iterable[str]) -> str:
        """`observed access = read, stressors = 3`."""
        parts = (
            self.value(name, values[name])
            if name in ("platform", "experiment", "case", "quantity")
            else f"{self.name(name)} = {self.value(name, values[name])}"
            for name in names
            if values.get(name) not in (None, "")
        )
        return ", ".join(dict.fromkeys(parts))
