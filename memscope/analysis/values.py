"""A quantity at many points at once: each term's samples, the arithmetic on them, and a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from memscope.analysis.places import Places
from memscope.analysis.provenance import runs_of
from memscope.analysis.ragged import Ragged, in_common
from memscope.analysis.samples import Floats
from memscope.analysis.source import TIMES_OF_A_RELEASE, Column, Source
from memscope.campaign.expression import Expression, Term, evaluate
from memscope.results.listing import Indices, Marks
from memscope.results.schema import INNER_DIMENSIONS


class Counts(NamedTuple):
    left_out: int = 0
    taken: int = 0
    preempted_jobs: int = 0
    jobs: int = 0


@dataclass
class Tally:
    """Counts samples; those of one measurement once, however often it is read."""

    _counts: dict[Source, Indices] = field(default_factory=dict)

    def add(self, source: Source, numbers: Indices, counts: Sequence[Indices]) -> None:
        """`counts` has an array for each field of `Counts`."""
        if source not in self._counts:
            self._counts[source] = np.zeros((len(source.measurements), len(Counts._fields)), np.int64)
        np.maximum.at(self._counts[source], source.measurements[numbers], np.column_stack(counts))

    @property
    def total(self) -> Counts:
        return Counts(
            *map(int, sum((each.sum(axis=0) for each in self._counts.values()), np.array(Counts())))
        )


class Side(NamedTuple):
    """For each value, the point of one dataset that one term has read."""

    source: Source
    numbers: Indices
    line_equivalent: Marks
    short_share: Floats
    """Of its valid samples, those that are too short to time."""
    skipped_share: Floats
    """Of its releases, those that the term says nothing of, since they were skipped."""

    def take(self, rows: Indices) -> "Side":
        shares = self.short_share[rows], self.skipped_share[rows]
        return Side(self.source, self.numbers[rows], self.line_equivalent[rows], *shares)


class Read(NamedTuple):
    """One term. The places' ids are their rows."""

    places: Places
    samples: Ragged
    """The valid ones."""
    side: Side


@dataclass(frozen=True)
class Evaluated:
    """A quantity at many places. Each field has a row for each place."""

    places: Places
    value: Floats
    rounds: Ragged
    samples: Ragged
    sides: Sequence[Side]
    of_one_point: bool
    """All terms of the quantity, though not its baseline, have read the same point."""
    relative: bool = False
    by_sample: bool = False
    """It is worked out for each sample. Otherwise it combines statistics, and its samples are its rounds."""

    @property
    def sample_rounds(self) -> list[Indices]:
        """For each row, the round of each sample."""
        slots = self.samples.slots
        rounds = self.sides[0].source.sample_rounds[slots] if self.by_sample else slots
        return replace(self.samples, slots=rounds).split_slots()

    def take(self, rows: Indices) -> "Evaluated":
        return replace(
            self,
            places=self.places.take(rows),
            value=self.value[rows],
            rounds=self.rounds.take(rows),
            samples=self.samples.take(rows),
            sides=[side.take(rows) for side in self.sides],
        )

    def facts(self) -> Iterator[dict[str, Any]]:
        """For each row, what a `DataPoint` says of the measurements behind it."""
        first = self.sides[0]
        columns = {
            "line_equivalent": np.any([side.line_equivalent for side in self.sides], axis=0),
            "visit_ids": np.full(len(self.value), ""),
            "observed_cpu": first.source.observed_cpus[first.numbers],
            "skipped_share": np.max([side.skipped_share for side in self.sides], axis=0),
        }
        if self.of_one_point:
            for name in ("visit_ids", "failure", "activity"):
                columns[name] = first.source.texts(name)[first.numbers]
            columns["short"] = first.short_share > 0.5
        if self.relative or not self.of_one_point:
            columns["joins_short"] = np.any([side.short_share > 0 for side in self.sides], axis=0)
            columns["spans_runs"] = self._spans_runs()
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, row, strict=True))

    def _spans_runs(self) -> Marks:
        """Each platform numbers its own runs, and an imported file is no run of ours."""
        runs, spans = cache(runs_of), np.zeros(len(self.value), bool)
        measured = [side for side in self.sides if not side.source.imported]
        for platform in {side.source.platform for side in measured}:
            own = [side for side in measured if side.source.platform == platform]
            rows = zip(*(side.source.texts("visit_ids")[side.numbers].tolist() for side in own), strict=True)
            spans |= np.array([len(frozenset().union(*map(runs, row))) > 1 for row in rows], bool)
        return spans


def read(source: Source, name: str, column: Column, tally: Tally) -> Read:
    """At the places where the column has a sample, or might have one if the point had not failed."""
    places = column.places
    numbers, taken = places.ids // column.values.shape[1], source.samples(column.values, places.ids)
    valid = taken.only(~source.marks.left_out[taken.slots])
    preempted = taken.count(source.marks.preempted_jobs[taken.slots])
    jobs = np.where(source.has_jobs[numbers], taken.counts, 0)
    tally.add(source, numbers, (taken.counts - valid.counts, taken.counts, preempted, jobs))
    short = valid.count(source.marks.short[valid.slots])
    skipped = source.skipped.counts[numbers] if name in TIMES_OF_A_RELEASE else np.zeros_like(numbers)
    side = Side(
        source,
        numbers,
        source.line_equivalent(name)[numbers],
        short_share=short / np.maximum(valid.counts, 1),
        skipped_share=skipped / np.maximum(valid.counts + skipped, 1),
    )
    failed = source.texts("failure")[numbers] != ""
    rows = np.flatnonzero((taken.counts > 0) | failed | column.of_observed_cpu)
    return Read(places.take(rows).numbered(), valid.take(rows), side.take(rows))


def combined(expression: Expression, reads: Mapping[Term, Read], stat: str) -> Evaluated:
    """The expression, wherever all its terms have a point."""
    places, rows = _joined(reads)
    sides = [each.side.take(rows[term]) for term, each in reads.items()]
    selections = {tuple(c for c in term.selection if c[0] not in INNER_DIMENSIONS) for term in reads}
    if len(selections) == 1:
        own = {term: each.samples.take(rows[term]) for term, each in reads.items()}
        if _taken_together(list(own.values())):
            samples = _slot_by_slot(expression, own)
            rounds = samples.by_round(sides[0].source.sample_rounds, stat)
            value = samples.statistic(stat)
            return Evaluated(places, value, rounds, samples, sides, of_one_point=True, by_sample=True)
    # Samples that were not taken together cannot be paired, so only their statistics are combined.
    value = _arithmetic(expression, {t: each.samples.statistic(stat)[rows[t]] for t, each in reads.items()})
    by_round = {
        term: each.samples.by_round(each.side.source.sample_rounds, stat).take(rows[term])
        for term, each in reads.items()
    }
    rounds = _slot_by_slot(expression, by_round)
    return Evaluated(places, value, rounds, rounds, sides, of_one_point=len(selections) == 1)


def _joined(reads: Mapping[Term, Read]) -> tuple[Places, dict[Term, Indices]]:
    """The places that all terms have, and each term's row for each of them."""
    first, *others = reads
    places = reads[first].places
    rows = {first: places.ids}
    for term in others:
        places, own = places.numbered().join(reads[term].places)
        rows = {earlier: theirs[places.ids] for earlier, theirs in rows.items()} | {term: own}
    return places, rows


def _taken_together(tables: Sequence[Ragged]) -> bool:
    """False where events outnumbered the counters, and so were counted in visits of their own."""
    each = np.all([table.counts > 0 for table in tables], axis=0)
    return not (each & (in_common(tables)[0].counts == 0)).any()


def _slot_by_slot(expression: Expression, tables: Mapping[Term, Ragged]) -> Ragged:
    common = in_common(list(tables.values()))
    values = {term: table.values for term, table in zip(tables, common, strict=True)}
    return common[0].holding(_arithmetic(expression, values))


def _arithmetic(expression: Expression, values: Mapping[Term, Floats]) -> Floats:
    with np.errstate(all="ignore"):
        return _finite(evaluate(expression, values.__getitem__))


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _rounds_over(result: Evaluated, baseline: Evaluated) -> Ragged:
    """Round by round on one platform. Two platforms, or another tool's file, have no round in common."""
    sources = [side.source for side in (*result.sides, *baseline.sides)]
    if len({source.platform for source in sources}) > 1 or any(source.imported for source in sources):
        return result.rounds.holding(result.rounds.values / baseline.value[result.rounds.rows])
    above, below = in_common([result.rounds, baseline.rounds])
    return above.holding(above.values / below.values)


def divided(result: Evaluated, baseline: Evaluated, source: Source) -> Evaluated:
    """Each value over that of the baseline at its place."""
    places = result.places.numbered()
    for name in source.shape.outline.constants:
        if name in baseline.places.labels and name not in places.labels:
            at = {name: np.zeros_like(places.ids), **places.at}
            places = Places({name: list(source.shape.coordinates[name]), **places.labels}, at, places.ids)
    places, below = places.join(baseline.places.numbered())
    result, divisors = result.take(places.ids), baseline.value[below]
    with np.errstate(all="ignore"):
        return replace(
            result,
            places=places,
            value=_finite(result.value / divisors),
            rounds=_rounds_over(result, baseline.take(below)),
            samples=result.samples.holding(result.samples.values / divisors[result.samples.rows]),
            sides=[*result.sides, *(side.take(below) for side in baseline.sides)],
            relative=True,
        )
