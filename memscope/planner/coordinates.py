"""Lays the variants of an experiment out as the dimensions and coordinates of one dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import prod

from memscope.campaign.accesses import KEYS_OF_SOME_ACCESSES, Access
from memscope.campaign.declared import CoordinateKeys, RoleAndKey
from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.errors import BadValueError
from memscope.planner.plan import Coordinate, DependentCoordinate
from memscope.planner.variants import SEATING_KEYS, STRESSORS, RoleKey, Variant

CASE: RoleKey = ("", "case")


def coordinate_name(setting: RoleKey) -> str:
    return RoleAndKey(*setting).name


def _labeller(setting: RoleKey) -> Callable[[object], Coordinate]:
    return RoleAndKey(*setting).declared.coordinate


def _uniform(labels: Sequence[Coordinate]) -> tuple[Coordinate, ...]:
    """A coordinate has one type, so numbers among words become words."""
    if not any(isinstance(label, str) for label in labels):
        return tuple(labels)
    return tuple(f"{label:.12g}" if isinstance(label, float) else str(label) for label in labels)


def _says_something(setting: RoleKey, variants: Sequence[Variant]) -> bool:
    """False for a key that is unset everywhere, or that none of its role's accesses takes."""
    role, key = setting
    present = [variant for variant in variants if setting in variant.values]
    if all(variant.values[setting] == (None,) for variant in present):
        return False
    if (key == "on" and role in (OBSERVED, STRESS)) or setting == (STRESS, "threads"):
        return False
    if any((role, "access") not in variant.values for variant in present):
        return key != "budget" or any(variant.values[setting] != ("none",) for variant in present)
    accesses = (access for variant in present for access in variant.values.get((role, "access"), ()))
    return (
        not role
        or key in SEATING_KEYS
        or key not in KEYS_OF_SOME_ACCESSES
        or any(not isinstance(access, Access) or key in access.takes for access in accesses)
    )


class Layout:
    def __init__(self, variants: Sequence[Variant]) -> None:
        self._variants = variants
        settings = dict.fromkeys(setting for variant in variants for setting in self._values(variant))
        swept = {CASE}.union(*(variant.swept for variant in variants))
        self.roles = list(dict.fromkeys(role for role, _ in settings if role))
        owners = [*self.roles, ""]
        ordered = sorted(settings, key=lambda each: (each != CASE, owners.index(each[0]), each == STRESSORS))
        self.positions = {setting: self._positions(setting) for setting in ordered if setting in swept}
        """For each dimension, in order, where each value stands along it."""
        self._others = [each for each in ordered if each not in swept and _says_something(each, variants)]
        names = [coordinate_name(setting) for setting in (*self.positions, *self._others)]
        if len(set(names)) < len(names):
            raise BadValueError("a background activity's name makes two coordinates alike", "Rename it.")

    @staticmethod
    def _values(variant: Variant) -> Mapping[RoleKey, tuple[object, ...]]:
        return variant.values if variant.case.name is None else {CASE: (variant.case.name,), **variant.values}

    def _positions(self, setting: RoleKey) -> dict[object, int]:
        lists = [self._values(variant).get(setting, ()) for variant in self._variants]
        values = list(dict.fromkeys(value for each in lists for value in each))
        numbers = [value for value in values if isinstance(value, int | Fraction)]
        if len(numbers) == len(values) and any(len(each) < len(values) for each in lists):
            # The values come from several lists, so sorting them loses no order that the user chose.
            values = [*sorted(numbers)]
        return {value: position for position, value in enumerate(values)}

    def dimensions(self) -> dict[str, tuple[Coordinate, ...]]:
        return {
            coordinate_name(setting): _uniform(list(map(_labeller(setting), positions)))
            for setting, positions in self.positions.items()
        }

    def keys(self) -> CoordinateKeys:
        settings = (RoleAndKey(*setting) for setting in (*self.positions, *self._others))
        return CoordinateKeys({setting.name: setting for setting in settings})

    def _labels(self) -> Iterator[tuple[RoleKey, list[Coordinate | None]]]:
        for setting in self._others:
            values = [variant.values.get(setting) for variant in self._variants]
            yield setting, [_labeller(setting)(each[0]) if each else None for each in values]

    def constants(self) -> dict[str, Coordinate]:
        return {
            coordinate_name(setting): labels[0]
            for setting, labels in self._labels()
            if len(set(labels)) == 1 and labels[0] is not None
        }

    def dependents(self) -> dict[str, DependentCoordinate]:
        """Settings that differ between the variants: along `case`, or along a choice of CPUs."""
        leaders = [setting for setting in self.positions if setting == CASE or setting[1] in SEATING_KEYS]
        found = {}
        for setting, labels in self._labels():
            if len(set(labels)) == 1:
                continue
            for along in (*([leader] for leader in leaders), leaders):
                keys = [
                    tuple(self._values(each).get(one, (None,))[0] for one in along) for each in self._variants
                ]
                table = dict(zip(keys, labels, strict=True))
                if all(table[key] == label for key, label in zip(keys, labels, strict=True)):
                    absent = False if setting[1] == "on" else "none"
                    found[coordinate_name(setting)] = self._dependent(along, table, absent)
                    break
        return found

    def _dependent(
        self,
        along: Sequence[RoleKey],
        table: Mapping[tuple[object, ...], Coordinate | None],
        absent: Coordinate,
    ) -> DependentCoordinate:
        positions = [self.positions[one] for one in along]
        known = {
            tuple(at[value] for at, value in zip(positions, key, strict=True)): label
            for key, label in table.items()
            if all(value in at for at, value in zip(positions, key, strict=True))
        }
        places = sorted(known)
        labels = [absent if (label := known[place]) is None else label for place in places]
        if len(places) < prod(map(len, positions)):
            *labels, absent = _uniform([*labels, absent])
        return DependentCoordinate(
            tuple(map(coordinate_name, along)), _uniform(labels), tuple(places), absent
        )
