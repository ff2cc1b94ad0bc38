"""Where points lie along their dimensions. It has a row for each point, and never the dimensions' product."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from memscope.results.listing import ANY, Indices, Marks, stretches
from memscope.results.schema import Coordinate


@dataclass(frozen=True, eq=False)
class Places:
    labels: Mapping[str, Sequence[Coordinate | None]]
    """The values of each dimension, in order."""
    at: Mapping[str, Indices]
    """Each point's position along each dimension. A point at `ANY` holds for all its values."""
    ids: Indices
    """Each point's index into its data."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Indices | Marks) -> "Places":
        return Places(self.labels, {name: at[rows] for name, at in self.at.items()}, self.ids[rows])

    def numbered(self) -> "Places":
        return Places(self.labels, self.at, np.arange(len(self)))

    def placed(self, name: str, labels: Sequence[Coordinate | None], at: Indices) -> "Places":
        """With this dimension changed, or added as the last."""
        return Places({**self.labels, name: labels}, {**self.at, name: at}, self.ids)

    def without(self, name: str) -> "Places":
        labels = {other: values for other, values in self.labels.items() if other != name}
        return Places(labels, {other: self.at[other] for other in labels}, self.ids)

    def only(self, name: str, wanted: Collection[Coordinate | None]) -> "Places":
        """The points at these values of a dimension."""
        return self._along(name, [label for label in self.labels[name] if label in wanted])

    def _along(self, name: str, labels: Sequence[Coordinate | None]) -> "Places":
        positions = {label: position for position, label in enumerate(labels)}
        moved = np.array([positions.get(label, ANY) for label in self.labels[name]], np.int64)
        at, everywhere = np.append(moved, ANY)[self.at[name]], self.at[name] == ANY
        return self.placed(name, labels, at).take((at != ANY) | (everywhere & bool(labels)))

    def has_one(self, name: str) -> bool:
        """Whether all points have one and the same value of this dimension."""
        held = np.unique(self.at[name]).tolist()
        return len(self.labels[name]) == 1 or (len(held) == 1 and held != [ANY])

    def copies(self, name: str) -> Indices:
        """For how many values of this dimension each point holds."""
        return np.where(self.at[name] == ANY, len(self.labels[name]), 1)

    def spread(self, name: str) -> "Places":
        """A point that holds for all values of this dimension is repeated for each."""
        copies = self.copies(name)
        at = stretches(np.maximum(self.at[name], 0), copies)
        return self.take(np.repeat(np.arange(len(self)), copies)).placed(name, self.labels[name], at)

    def order(self) -> Indices:
        """The rows, sorted by the first dimension, then by the second, and so on."""
        return np.lexsort([self.at[name] for name in reversed(list(self.labels))] or [self.ids])

    def join(self, other: "Places") -> tuple["Places", Indices]:
        """Each pair of points that agree in all dimensions that both have.

        The places carry the ids of this side; those of the other come beside them.
        """
        mine, shared = self, [name for name in self.labels if name in other.labels]
        for name in shared:
            mine = mine.only(name, set(other.labels[name]))
            other = other._along(name, mine.labels[name])
        pairs = [np.empty((0, 2), np.int64)]
        for (own, left), (others, right) in product(mine._by_set(shared), other._by_set(shared)):
            keys = [name for name in own if name in others]
            columns = [np.concatenate([mine.at[name][left], other.at[name][right]]) for name in keys]
            ours, theirs = _equal_pairs(*np.split(_ranks(columns, len(left) + len(right)), [len(left)]))
            pairs.append(np.column_stack([left[ours], right[theirs]]))
        left, right = np.concatenate(pairs).T
        joined, other = mine.take(left), other.take(right)
        for name, labels in other.labels.items():
            joined = joined.placed(name, labels, np.maximum(joined.at.get(name, ANY), other.at[name]))
        return joined, other.ids

    def _by_set(self, names: Sequence[str]) -> Iterator[tuple[list[str], Indices]]:
        """The rows that have a value in the same ones of these dimensions, with those dimensions."""
        sets = _ranks([(self.at[name] != ANY).astype(np.int64) for name in names], len(self))
        for rank in range(sets.max(initial=-1) + 1):
            rows = np.flatnonzero(sets == rank)
            yield [name for name in names if self.at[name][rows[0]] != ANY], rows

    def keys(self) -> Iterator[dict[str, Coordinate | None]]:
        """Each point's values; None where it holds for all."""
        columns = [
            map([*labels, None].__getitem__, self.at[name].tolist()) for name, labels in self.labels.items()
        ]
        for _, *values in zip(range(len(self)), *columns, strict=True):
            yield dict(zip(self.labels, values, strict=True))


def _ranks(columns: Sequence[Indices], length: int) -> Indices:
    """Each row's rank among the distinct rows of these columns, which hold no negative number."""
    ranks = np.zeros(length, np.int64)
    for column in columns:
        ranks = pd.factorize(ranks * (column.max(initial=0) + 1) + column, sort=True)[0]
    return ranks


def _equal_pairs(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """The two positions of each pair of equal numbers. `pd.merge` takes milliseconds for even a few."""
    order = np.argsort(right, kind="stable")
    first = np.searchsorted(right[order], left)
    counts = np.searchsorted(right[order], left, side="right") - first
    return np.repeat(np.arange(len(left)), counts), order[stretches(first, counts)]
