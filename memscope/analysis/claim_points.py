"""The points at which a claim's comparison is made, each with what was measured there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import repeat
from math import isnan
from typing import NamedTuple

import numpy as np

from memscope.analysis.claim_intervals import Compared, Part
from memscope.analysis.places import Places
from memscope.analysis.points import Evaluation
from memscope.analysis.provenance import runs_of
from memscope.analysis.ragged import in_common
from memscope.analysis.source import Source
from memscope.analysis.values import Evaluated
from memscope.campaign.comparison import Comparison, Number
from memscope.campaign.expression import Expression, Operation, Term, terms, unit_of
from memscope.campaign.figure import Quantity
from memscope.results.listing import Indices
from memscope.results.schema import Coordinate

_TIMES_OF_A_PROGRAM = ("response", "elapsed")


@dataclass(frozen=True)
class ClaimedPoint:
    keys: Mapping[str, Coordinate]
    """Its place along the dimensions that the claim leaves free."""
    left: float
    right: float
    unit: str
    """Of both sides; empty if they have none that is certain."""
    form: str
    """What `compared` is: `left`, `left / right` or `left - right`."""
    compared: Compared
    bound: float
    flaw: str
    """Why nothing can be concluded from it; empty if something can."""


class _Row(NamedTuple):
    """One quantity at one point."""

    part: Part
    round_numbers: Indices


class _Joined(NamedTuple):
    places: Places
    results: Mapping[Expression, Evaluated]
    """Each term and each side, with a row for each place."""
    by_sample: Collection[Expression]
    """Those that are worked out for each sample. The others combine the statistics of several points."""


def _joined(comparison: Comparison, evaluation: Evaluation, source: Source) -> _Joined | None:
    """None if there is no place that all terms have."""
    wanted = dict.fromkeys([*comparison.terms, *(side.expression for side in comparison.quantities)])
    places = Places({}, {}, np.zeros(1, np.int64))
    found: dict[Expression, Evaluated] = {}
    rows: dict[Expression, Indices] = {}
    for expression in wanted:
        result = evaluation.evaluated(Quantity("", expression), source)
        if result is None or not len(result.places):
            return None
        places, own = places.numbered().join(result.places.numbered())
        rows = {earlier: theirs[places.ids] for earlier, theirs in rows.items()} | {expression: own}
        found[expression] = result
        if not len(places):
            return None
    order = places.numbered().order()
    return _Joined(
        places.take(order),
        {expression: result.take(rows[expression][order]) for expression, result in found.items()},
        {expression for expression, result in found.items() if result.by_sample},
    )


def claimed_points(
    comparisons: Sequence[Comparison], evaluation: Evaluation, source: Source
) -> Iterator[list[ClaimedPoint]]:
    """Those of each comparison. The two ends of a range have one quantity, which is evaluated once."""
    known: dict[tuple[Quantity, ...], _Joined | None] = {}
    for comparison in comparisons:
        if (sides := tuple(comparison.quantities)) not in known:
            known[sides] = _joined(comparison, evaluation, source)
        joined = known[sides]
        yield [] if joined is None else list(_points(comparison, joined, evaluation.stat))


def _points(comparison: Comparison, joined: _Joined, stat: str) -> Iterator[ClaimedPoint]:
    places, results, by_sample = joined
    sides = [side.expression for side in comparison.quantities]
    units = {unit_of(side, lambda term: results[term].sides[0].source.unit(term.name)) for side in sides}
    # A side whose unit is not certain has "", and takes the other's.
    unit = max(units)
    number = comparison.right.in_unit(unit) if isinstance(comparison.right, Number) else None
    rows = {expression: _rows(result) for expression, result in results.items()}
    formulas, origins = zip(*(_formula(side, by_sample, stat) for side in sides), strict=True)
    parts = {term: expression for origin in origins for term, expression in origin.items()}
    flaws = _flaws(comparison, joined)
    for row, place in enumerate(places.keys()):
        own = [rows[side][row] for side in sides]
        values, rounds = [each.part.value for each in own], _paired(own)
        is_product = all(map(_is_product, sides))
        if number is not None:
            form, formula, value, by_round, bound = "left", formulas[0], values[0], rounds[0], number
        elif is_product and all((each > 0).all() for each in (*rounds, np.array(values))):
            form, formula = "left / right", Operation("/", *formulas)
            value, by_round, bound = values[0] / values[1], rounds[0] / rounds[1], 1.0
        else:
            form, formula, is_product = "left - right", Operation("-", *formulas), False
            value, by_round, bound = values[0] - values[1], rounds[0] - rounds[1], 0.0
        own_parts = {term: rows[expression][row].part for term, expression in parts.items()}
        yield ClaimedPoint(
            keys={name: label for name, label in place.items() if label is not None},
            left=values[0],
            right=values[1] if number is None else number,
            unit=unit,
            form=form,
            compared=Compared(value, by_round, is_product, stat, formula, own_parts),
            bound=bound,
            flaw=flaws[row] or ("it divides by zero" if isnan(value) else ""),
        )


def _rows(result: Evaluated) -> list[_Row]:
    samples, source = result.samples, repeat(result.sides[0].source)
    columns = samples.split(), result.sample_rounds, result.rounds.split(), samples.split_slots()
    parts = map(Part, result.value.tolist(), *columns, source, _skipped_rounds(result))
    return list(map(_Row, parts, result.rounds.split_slots()))


def _skipped_rounds(result: Evaluated) -> list[Indices]:
    """For each row. They count only for a result of one point, as each part of a formula is."""
    side = max(result.sides, key=lambda each: each.skipped_share.sum())
    skipped = side.source.skipped.take(side.numbers)
    own = skipped.only(side.skipped_share[skipped.rows] > 0)
    return [side.source.sample_rounds[slots] for slots in own.split_slots()]


def _paired(rows: Sequence[_Row]) -> list[np.ndarray]:
    """The values of each in the rounds that all have."""
    common = reduce(np.intersect1d, (row.round_numbers for row in rows))
    return [row.part.rounds[np.isin(row.round_numbers, common)] for row in rows]


def _is_product(expression: Expression) -> bool:
    if isinstance(expression, Operation):
        return expression.symbol in "*/" and _is_product(expression.left) and _is_product(expression.right)
    return True


def _formula(
    side: Expression, by_sample: Collection[Expression], stat: str
) -> tuple[Expression, dict[Term, Expression]]:
    """The side as arithmetic on statistics, and for each term of that, what it is the statistic of."""
    if stat != "mean" and side in by_sample:
        whole = Term(repr(side))
        return whole, {whole: side}
    return side, {term: term for term in terms(side)}


def _flaws(comparison: Comparison, joined: _Joined) -> list[str]:
    """For each row, the first thing that is wrong with it."""
    results = joined.results
    found: list[list[str]] = []
    visits = []
    for term in comparison.terms:
        result = results[term]
        side = result.sides[0]
        found.append([text and f"it failed: {text}" for text in side.source.texts("failure")[side.numbers]])
        found.append(_saying(np.isnan(result.value), f"it has no valid sample of {term.name}"))
        if term.name in _TIMES_OF_A_PROGRAM:
            found.append(
                _saying(side.short_share > 0.5, "the program is too short to time; give it more work")
            )
        visits.append(side.source.texts("visit_ids")[side.numbers].tolist())
    spans = [len(set(row)) > 1 and len(runs_of(" ".join(row))) > 1 for row in zip(*visits, strict=True)]
    found.append(_saying(np.array(spans), "its sides come from several runs; --fresh measures them in one"))
    for quantity in comparison.quantities:
        kind = "samples" if quantity.expression in joined.by_sample else "rounds"
        shared = in_common([getattr(results[term], kind) for term in terms(quantity.expression)])[0]
        undefined = getattr(results[quantity.expression], kind).counts < shared.counts
        found.append(_saying(undefined, "it divides by zero"))
    return [next(filter(None, row), "") for row in zip(*found, strict=True)]


def _saying(marked: np.ndarray, text: str) -> list[str]:
    return [text if mark else "" for mark in marked.tolist()]
