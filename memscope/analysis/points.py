"""Evaluates a figure's quantities on datasets: a value and its spread for each point."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan

import numpy as np

from memscope.analysis.places import Places
from memscope.analysis.ragged import Ragged
from memscope.analysis.samples import Floats, statistic
from memscope.analysis.source import Source, Where
from memscope.analysis.values import Evaluated, Read, Tally, combined, divided, read
from memscope.campaign.expression import Term, terms
from memscope.campaign.figure import Quantity
from memscope.inputs.units import fold
from memscope.results.listing import ANY, Indices
from memscope.results.schema import Coordinate

_ORIGIN = ("experiment", "platform")


@dataclass(frozen=True)
class Estimate:
    """A statistic of all samples, and the least and greatest that single rounds gave."""

    value: float
    low: float = nan
    high: float = nan

    @property
    def has_spread(self) -> bool:
        return not isnan(self.low)

    def divided(self, by: float) -> "Estimate":
        return Estimate(self.value / by, self.low / by, self.high / by)


@dataclass(frozen=True, eq=False)
class DataPoint:
    keys: Mapping[str, Coordinate]
    """Its place in every dimension, its settings, its experiment and its platform."""
    dimensions: tuple[str, ...]
    """The keys that tell it from the other points of its dataset."""
    y: Estimate
    samples: Floats
    """The valid ones. Where the quantity joins several points, one value for each round."""
    sample_rounds: Indices
    """The round of each of those."""
    sample_numbers: Indices
    """Their numbers in the dataset, unless the quantity joins several points."""
    stat: str
    """The statistic that `y` and `rounds` are of."""
    rounds: Floats
    """The statistic of each round that has a valid sample."""
    round_numbers: Indices
    """Which rounds those are."""
    source: Source
    emulated: bool
    line_equivalent: bool
    visit_ids: str
    """Names the raw records behind it; empty where a quantity joins several points."""
    x: Estimate = Estimate(nan)
    """A curve's other variable."""
    failure: str = ""
    activity: str = ""
    observed_cpu: int = -1
    short: bool = False
    """Most of its valid samples are too short to time."""
    lacks: tuple[str, ...] = ()
    """The dimensions that its case lacks and along which it is not repeated. Its key is empty there."""
    spans_runs: bool = False
    """It joins points, whose samples come from more than one run."""
    joins_short: bool = False
    """It joins points, and one of them has samples that are too short to time."""
    skipped_share: float = 0
    """Of the releases behind a time, those that were skipped; the greatest, if it joins points."""

    @property
    def place(self) -> tuple[Coordinate, ...]:
        return tuple(self.keys[name] for name in self.dimensions)

    @property
    def by_round(self) -> Floats:
        """A value for each round of the dataset; NaN for one without a valid sample."""
        return self.of_rounds(self.stat)

    def value(self, stat: str) -> float:
        """Any statistic of its samples, however few they are."""
        return self.y.value if stat == self.stat or self.missing else float(statistic(self.samples, stat))

    def of_rounds(self, stat: str) -> Floats:
        """As `by_round`, for any statistic."""
        numbers, known = self.round_numbers, self.rounds
        if stat != self.stat:
            rounds = Ragged.of([self.samples]).by_round(self.sample_rounds, stat)
            numbers, known = rounds.slots, rounds.values
        values = np.full(1 + max(self.source.last_round, numbers.max(initial=0)), nan)
        values[numbers] = known
        return values

    def valid_rounds(self, stat: str) -> Floats:
        """As `rounds`, for any statistic."""
        return self.of_rounds(stat)[self.round_numbers]

    def role_of(self, name: str) -> str:
        """The role that one of its keys belongs to; empty if none."""
        return self.source.shape.keys[name].role

    @property
    def missing(self) -> bool:
        """It failed, or none of its samples is valid."""
        return isnan(self.y.value)

    @property
    def lost_its_spread(self) -> bool:
        """Of several rounds, only one has a valid sample."""
        return len(self.rounds) == 1 and bool(self.source.rounds.any())


@dataclass
class Evaluation:
    sources: Sequence[Source]
    stat: str = "median"
    where: Where = field(default_factory=dict)
    each_cpu: bool = False
    """Events keep their `cpu` dimension; otherwise they are the observed CPU's."""
    placed: Collection[str] = ()
    """Along these and those of `where`, even a large experiment's points are repeated if they lack them."""
    cases_as_baselines: bool = False
    """A case that a term selects is treated as one that `relative_to` selects."""
    fewest: int = 0
    """A term with fewer valid samples than this at a point has no value there."""
    too_few: set[int] = field(default_factory=set, init=False)
    """The numbers of samples for which that has happened so far."""
    _tally: Tally = field(default_factory=Tally, init=False)

    @property
    def left_out(self) -> tuple[int, int]:
        """Of the samples behind all points evaluated so far: how many were left out, and of how many."""
        return self._tally.total.left_out, self._tally.total.taken

    @property
    def preempted_jobs(self) -> tuple[int, int]:
        """The same for the jobs of tasks and wake-ups that were preempted, and are kept."""
        return self._tally.total.preempted_jobs, self._tally.total.jobs

    def points(self, quantity: Quantity, relative_to: Where | None = None) -> list[DataPoint]:
        used = list(terms(quantity.expression))
        chosen = set.intersection(*({name for name, _ in term.selection} for term in used))
        points: list[DataPoint] = []
        seen = set()
        for source in self.sources:
            origins = tuple(self._origin(source, dict(term.selection)) for term in used)
            if origins in seen or None in origins or not self._wanted(source, chosen):
                continue
            seen.add(origins)
            result = self._values(quantity, source, {})
            if result is not None and relative_to:
                baseline = self._values(quantity, source, relative_to)
                result = None if baseline is None else divided(result, baseline, source)
            if result is not None:
                points += _points(result, origins[0] or source, used, self.stat)
        return points

    def curve(self, y: Quantity, x: Quantity, relative_to: Where | None = None) -> list[DataPoint]:
        """The points of `y`, each with `x` at the same place."""
        across = _by_dataset(self.points(x))
        groups = _by_dataset(self.points(y, relative_to)).items()
        return [point for key, own in groups if key in across for point in _paired(own, across[key])]

    def evaluated(self, quantity: Quantity, source: Source) -> Evaluated | None:
        """The quantity as arrays. A term that selects no experiment is read from `source`."""
        return self._values(quantity, source, {})

    def _wanted(self, source: Source, chosen: set[str]) -> bool:
        return all(
            fold(getattr(source, name)) in map(fold, self.where[name])
            for name in _ORIGIN
            if name in self.where and name not in chosen
        )

    def _origin(self, source: Source, choices: Where) -> Source | None:
        """The dataset that a selection of an experiment or a platform leads to from `source`."""
        named = {name: fold(choices[name][0]) for name in _ORIGIN if name in choices}
        if not named:
            return source
        fitting = [s for s in self.sources if all(fold(getattr(s, n)) == named[n] for n in named)]
        for other in fitting:
            if all(getattr(other, name) == getattr(source, name) for name in _ORIGIN if name not in named):
                return other
        # An imported dataset has no sibling on the same platform.
        return fitting[0] if len(fitting) == 1 and (fitting[0].imported or source.imported) else None

    def _term(self, term: Term, source: Source, baseline: Where) -> Read | None:
        choices = {**baseline, **dict(term.selection)}
        origin = self._origin(source, choices)
        each_cpu = self.each_cpu or "cpu" in choices or "cpu" in self.where
        column = origin.column(term.name, each_cpu=each_cpu) if origin else None
        if origin is None or column is None:
            return None
        if (places := origin.select(column.places, choices, drop=True)) is None:
            return None
        outline = origin.shape.outline
        if {"case", *outline.by_case} & (choices if self.cases_as_baselines else baseline).keys():
            # Without the dimensions in which it has a single value, a case can be any other's baseline.
            for name in outline.dimensions.keys() & places.labels.keys():
                places = places.without(name) if places.has_one(name) else places
        shown = {name: values for name, values in self.where.items() if name not in choices}
        if (places := origin.select(places, shown, drop=False)) is None:
            return None
        for name in places.labels.keys() & {*shown, *self.placed}:
            places = places.spread(name)
        return self._with_enough(read(origin, term.name, column._replace(places=places), self._tally))

    def _with_enough(self, found: Read) -> Read:
        counts = found.samples.counts
        if not (scarce := (counts > 0) & (counts < self.fewest)).any():
            return found
        self.too_few.update(counts[scarce].tolist())
        return found._replace(samples=found.samples.only(~scarce[found.samples.rows]))

    def _values(self, quantity: Quantity, source: Source, baseline: Where) -> Evaluated | None:
        reads = {}
        for term in dict.fromkeys(terms(quantity.expression)):
            if (found := self._term(term, source, baseline)) is None:
                return None
            reads[term] = found
        return combined(quantity.expression, reads, self.stat)


def _by_dataset(points: Sequence[DataPoint]) -> dict[tuple[str, str], list[DataPoint]]:
    groups: dict[tuple[str, str], list[DataPoint]] = {}
    for point in points:
        groups.setdefault((point.source.experiment, point.source.platform), []).append(point)
    return groups


def _paired(up: Sequence[DataPoint], across: Sequence[DataPoint]) -> Iterator[DataPoint]:
    """Each of `up`, with the one of `across` that lies at its place."""
    if not up[0].keys.keys() >= set(across[0].dimensions):
        return
    names = (*_ORIGIN, *across[0].dimensions)
    labels = {name: list(dict.fromkeys(p.keys.get(name) for p in (*up, *across))) for name in names}

    def places(points: Sequence[DataPoint]) -> Places:
        at = {}
        for name, values in labels.items():
            positions = {value: position for position, value in enumerate(values)}
            at[name] = np.array([ANY if name in p.lacks else positions[p.keys.get(name)] for p in points])
        return Places(labels, at, np.arange(len(points)))

    joined, others = places(up).join(places(across))
    for own, number in sorted(zip(joined.ids.tolist(), others.tolist(), strict=True)):
        point, other = up[own], across[number]
        gained = {name: other.keys[name] for name in point.lacks if name in names and name not in other.lacks}
        yield replace(
            point,
            keys={**point.keys, **gained},
            lacks=tuple(name for name in point.lacks if name not in gained),
            x=other.y,
            y=Estimate(nan) if other.missing else point.y,
            spans_runs=point.spans_runs or other.spans_runs,
            joins_short=point.joins_short or other.joins_short,
        )


def _shared_keys(source: Source, used: Sequence[Term]) -> dict[str, Coordinate]:
    shared = {name: source.shape.coordinates[name][0] for name in source.shape.outline.constants}
    shared |= {"experiment": source.experiment, "platform": source.platform}
    for name in _ORIGIN:
        if len({dict(term.selection).get(name) for term in used}) > 1:
            del shared[name]
    if "experiment" not in shared:
        return {name: shared[name] for name in _ORIGIN if name in shared}
    return shared


def _estimates(result: Evaluated) -> Iterator[Estimate]:
    several = result.rounds.counts > 1
    low = np.where(several, np.minimum(result.value, result.rounds.statistic("min")), nan)
    high = np.where(several, np.maximum(result.value, result.rounds.statistic("max")), nan)
    return map(Estimate, result.value.tolist(), low.tolist(), high.tolist())


def _points(result: Evaluated, source: Source, used: Sequence[Term], stat: str) -> Iterator[DataPoint]:
    result, outline = result.take(result.places.order()), source.shape.outline
    shared, dimensions = _shared_keys(source, used), tuple(result.places.labels)
    coordinates = source.shape.coordinates
    cases: dict[Coordinate | None, dict[str, Coordinate]] = {
        case: {name: coordinates[name][index] for name in outline.by_case}
        for index, case in enumerate(coordinates["case"] if "case" in outline.dimensions else ())
    }
    emulated = any(side.source.emulated for side in result.sides)
    columns = zip(
        result.places.keys(),
        _estimates(result),
        result.samples.split(),
        result.sample_rounds,
        result.samples.split_slots(),
        result.rounds.split(),
        result.rounds.split_slots(),
        result.facts(),
        strict=True,
    )
    for place, estimate, samples, sample_rounds, numbers, rounds, round_numbers, facts in columns:
        own = {name: "" if value is None else value for name, value in place.items()}
        yield DataPoint(
            keys={**shared, **cases.get(place.get("case"), {}), **own},
            dimensions=dimensions,
            y=estimate,
            samples=samples,
            sample_rounds=sample_rounds,
            sample_numbers=numbers,
            stat=stat,
            rounds=rounds,
            round_numbers=round_numbers,
            source=source,
            emulated=emulated,
            lacks=tuple(name for name, value in place.items() if value is None),
            **facts,
        )
