"""Why jobs were slow: the excess of each over a typical job, divided among what fell in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil

import numpy as np

from memscope.analysis.findings import READINGS
from memscope.analysis.samples import Floats, statistic
from memscope.analysis.source import Source
from memscope.results.job_causes import COUNTS, FAULT_TIME, TIMES
from memscope.results.listing import Indices
from memscope.results.schema import Coordinate

TAIL = 0.1
"""The slow jobs are at most this share of all, rounded up to whole jobs."""
LEAST_EXCESS = 0.1
"""And each took this much longer than the median."""


@dataclass(frozen=True, eq=False)
class Tail:
    """The slow jobs of one point, the slowest first. Times are in ns, and NaN is unknown."""

    keys: Mapping[str, Coordinate | None]
    activity: str
    jobs: int
    """How many ran, slow or not."""
    typical: float
    times: Floats
    rounds: Indices
    counts: Mapping[str, Floats]
    """By each variable's name, as is the next."""
    parts: Mapping[str, Floats]
    """How much of each job's excess the cause explains."""

    @property
    def excess(self) -> Floats:
        return self.times - self.typical

    @property
    def unexplained(self) -> Floats:
        return np.asarray(np.maximum(0, self.excess - np.nansum(list(self.parts.values()), axis=0)))

    def share(self, times: Floats) -> float:
        """Of the whole tail's excess; NaN if no job's is known."""
        return float("nan") if np.isnan(times).all() else float(np.nansum(times) / self.excess.sum())

    @property
    def unread(self) -> int:
        """The jobs of which nothing is known."""
        return int(np.isnan(list(self.parts.values())).all(axis=0).sum())


def _slow(times: Floats, typical: float) -> Indices:
    slowest = np.argsort(-times, kind="stable")[: ceil(TAIL * len(times))]
    return slowest[times[slowest] > (1 + LEAST_EXCESS) * typical]


def _beyond_typical(values: Floats, slow: Indices) -> Floats:
    return np.asarray(np.maximum(0, values[slow] - statistic(values, "median")))


def _divided(excess: Floats, extras: Mapping[str, Floats]) -> dict[str, Floats]:
    """No more is explained than the excess. What was measured goes before the one estimate."""
    measured = np.nansum([extra for name, extra in extras.items() if name != FAULT_TIME.name], axis=0)
    scale = excess / np.maximum(measured, excess)
    parts = {name: extra * scale for name, extra in extras.items()}
    return parts | {FAULT_TIME.name: np.minimum(extras[FAULT_TIME.name], np.maximum(0, excess - measured))}


def _column(source: Source, name: str) -> Floats:
    if name not in source.dataset:
        return np.full(len(source.sample_rounds), np.nan)
    return source.of_samples(source.dataset[name]).astype(float, copy=False)


def tails(source: Source) -> Iterator[Tail]:
    """One for each measurement that has slow jobs, if its records say what fell in them."""
    if source.emulated or not any(each.name in source.shape.variables for each in TIMES):
        return
    response = _column(source, "response")
    times = np.where(np.isnan(response), _column(source, "latency"), response)
    times[source.marks.left_out] = np.nan
    columns = {each.name: _column(source, each.name) for each in (*COUNTS, *TIMES)}
    places = source.places.take(source.has_jobs[source.places.ids])
    places = places.take(np.sort(np.unique(source.measurements[places.ids], return_index=True)[1]))
    samples, activities = source.samples(times[:, None], places.ids), source.texts("activity")
    for keys, number, slots in zip(places.keys(), places.ids, samples.split_slots(), strict=True):
        typical = float(np.median(times[slots])) if len(slots) else 0
        slow = _slow(times[slots], typical)
        if not len(slow):
            continue
        extras = {each.name: _beyond_typical(columns[each.name][slots], slow) for each in TIMES}
        chosen = slots[slow]
        yield Tail(
            keys={name: value for name, value in keys.items() if name not in READINGS},
            activity=str(activities[number]),
            jobs=len(slots),
            typical=typical,
            times=times[chosen],
            rounds=source.sample_rounds[chosen],
            counts={each.name: columns[each.name][chosen] for each in COUNTS},
            parts=_divided(times[chosen] - typical, extras),
        )
