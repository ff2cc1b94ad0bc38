"""What can be selected in an experiment, before or after it is measured, in the campaign's spellings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from pathlib import Path

from memscope.campaign.accesses import find_access
from memscope.campaign.declared import CoordinateKeys
from memscope.campaign.quantities import MEMORY, ScaledSize, parse_scaled_size
from memscope.errors import BadValueError, LackingError, suggest
from memscope.inputs.units import fold, parse_size
from memscope.machine.events import parse_event
from memscope.results.schema import Coordinate, Outline

_LONGEST_LINE = 256
_PROGRAMS = ("command", "task")
_SWITCHES = {"true": True, "on": True, "false": False, "off": False}


def times_latency(access: object) -> bool:
    return "chase" in str(access) or access == "ping-pong"


@dataclass(frozen=True)
class Shape:
    outline: Outline
    variables: tuple[str, ...]
    folder: Path = Path()
    """The campaign's folder, which may hold accesses of its own."""

    @staticmethod
    def planned(outline: Outline, folder: Path) -> "Shape":
        return Shape(outline, outline.variables, folder)

    @property
    def keys(self) -> CoordinateKeys:
        return self.outline.keys

    @cached_property
    def coordinates(self) -> Mapping[str, Sequence[Coordinate]]:
        """Everything that can be placed or selected, with its values. Numbers stored as text are numbers."""
        outline = self.outline
        within: dict[str, Sequence[Coordinate]] = {
            "cpu": outline.cpus,
            "event": outline.events,
            "rail": outline.rails,
        }
        stored = {
            **outline.dimensions,
            **outline.by_case,
            **{name: (value,) for name, value in outline.constants.items()},
            **{name: values for name, values in within.items() if values},
        }
        return {name: tuple(map(self.keys[name].declared.typed, values)) for name, values in stored.items()}

    @cached_property
    def loads(self) -> list[str]:
        return [name for name in self.coordinates if self.keys[name].is_load]

    @cached_property
    def servers(self) -> list[str]:
        """The roles of the background programs that run at every point. They are part of what is observed."""
        switches = (name for name in self.loads if self.keys[name].is_switch and all(self.coordinates[name]))
        programs = {self.keys[name].role for name in self.coordinates if self.keys[name].key in _PROGRAMS}
        return [self.keys[name].role for name in switches if self.keys[name].role in programs]

    @cached_property
    def stresses(self) -> list[str]:
        """The loads without which a point is alone."""
        return [name for name in self.loads if self.keys[name].role not in self.servers]

    def event(self, name: str) -> str | None:
        """Results hold one name for each event, so `CPU_CYCLES` finds `cycles`."""
        known = {fold(event): event for event in self.outline.events}
        if known and name not in known:
            with suppress(BadValueError):
                name = fold(parse_event(name))
        return known.get(name)

    def offers(self, name: str) -> bool:
        return name in self.variables or self.event(name) is not None

    def find(self, name: str, spelling: str) -> list[int]:
        """Where the coordinate has this value; a setting may have it in several cases."""
        values = self.coordinates[name]
        exact = [i for i, value in enumerate(values) if fold(value) == fold(spelling)]
        if exact:
            return exact
        wanted = self._meaning(name, fold(spelling), values)
        return [i for i, value in enumerate(values) if _equal(value, wanted)]

    def lacks(self, name: str, spelling: str) -> BadValueError:
        """The error for a value that `find` does not find."""
        kind = LackingError if self.keys[name].declared.may_lack(spelling) else BadValueError
        known = dict.fromkeys(str(value) for value in self.coordinates[name])
        hint = ' "all" means the most that a machine has.' if name == "stressors" else ""
        choice = suggest(spelling if spelling[:1].isalpha() else "", known)
        return kind(f'no point has {name} = "{spelling}"', choice + hint)

    def _meaning(self, name: str, text: str, values: Sequence[Coordinate]) -> Coordinate | None:
        key = self.keys[name].declared
        numbers = [value for value in values if not isinstance(value, str | bool)]
        if any(isinstance(value, bool) for value in values):
            return _SWITCHES.get(text)
        if self.keys[name].key == "access":
            with suppress(BadValueError):
                return find_access(text, self.folder).name
        if text == "all" and key.takes_all:
            return max(numbers, default=None)
        if not numbers or (text.isalpha() and text not in ("llc", MEMORY)):
            return None
        return self._size(text, numbers) if key.is_size else key.selected(text)

    def _size(self, text: str, sizes: Sequence[float]) -> float | None:
        with suppress(BadValueError):
            return parse_size(text)
        size = parse_scaled_size(text)
        if not size.otherwise:
            return self._planned(size, sizes)
        # Which of the two the planner took depends on the machine's RAM, and only its points show that.
        found = set()
        for each in (size, size.otherwise):
            with suppress(LackingError):
                found.add(self._planned(each, sizes))
        if len(found - {None}) > 1:
            raise BadValueError(f'there are points of both sizes of "{text}"', "Select one of the two.")
        return next(filter(None, found), None)

    def _planned(self, size: ScaledSize, sizes: Sequence[float]) -> float | None:
        """The planner rounds a share of a cache down to whole lines."""
        count, slack = size.resolve(self.outline.caches), _LONGEST_LINE if size.cache else 1
        return max((known for known in sizes if 0 <= count - known < slack), default=None)


def _equal(value: Coordinate, wanted: Coordinate | None) -> bool:
    if isinstance(value, str) or isinstance(wanted, str) or wanted is None:
        return value == wanted
    return isclose(value, wanted, rel_tol=1e-12)
