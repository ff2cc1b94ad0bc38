"""The report's tables: a row for each point, with its settings and some numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite, nan

from memscope.analysis.bounds import bounded
from memscope.analysis.criterion import criterion_of, has_deadline
from memscope.analysis.findings import distinct_jobs
from memscope.analysis.misses import Misses
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.ragged import Ragged
from memscope.analysis.source import Source
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.figure import Quantity
from memscope.campaign.statistic import CONFIDENCE, can_state, samples_needed
from memscope.report.criterion_words import percent, skipped_note, stat_label
from memscope.report.labels import Labels, label_without_unit, readable_unit
from memscope.report.marking import jobs_at
from memscope.report.marking_words import late_in_other_states

MOST_ROWS = 500
_STATISTICS = {
    "mean": "mean",
    "minimum": "min",
    "25th": "p25",
    "median": "median",
    "75th": "p75",
    "95th": "p95",
    "99th": "p99",
    "observed maximum": "max",
}


@dataclass(frozen=True)
class Table:
    caption: str
    settings: list[str]
    headings: list[str]
    rows: list[tuple[list[str], list[str]]]
    """The settings and the numbers of the first `MOST_ROWS` points."""
    points: int
    note: str = ""


def table_of(
    caption: str,
    points: Sequence[DataPoint],
    headings: Iterable[str],
    numbers: Iterable[list[str]],
    note: str,
) -> Table:
    """`points` are of one dataset, and `numbers` has a row for each of the first `MOST_ROWS`."""
    dimensions = points[0].source.shape.outline.dimensions if points else ()
    names = [name for name in dimensions if all(name in point.dimensions for point in points)]
    labels = Labels.of(point.source for point in points[:1])
    rows = [
        ([labels.value(name, point.keys[name]) for name in names], row)
        for point, row in zip(points[:MOST_ROWS], numbers, strict=True)
    ]
    return Table(caption, list(map(labels.name, names)), list(headings), rows, len(points), note)


def statistics_table(source: Source, variable: str) -> Table:
    """It has no column for a percentile that no point has enough samples for."""
    points = distinct_jobs(Evaluation([source]).points(Quantity.parse(variable)))
    unit = readable_unit(source.unit(variable), (point.y.value for point in points))
    samples = Ragged.of([point.samples for point in points[:MOST_ROWS]])
    counts = samples.counts.tolist()
    stated = {name: stat for name, stat in _STATISTICS.items() if can_state(stat, max([1, *counts]))}
    columns = {stat: samples.statistic(stat) for stat in stated.values()}
    numbers = (
        [f"{n:,}", *(unit.number(columns[stat][row] if can_state(stat, n) else nan) for stat in columns)]
        for row, n in enumerate(counts)
    )
    caption = label_without_unit(variable, unit.name) + (f" ({unit.name})" if unit.name else "")
    if lines := sum(point.line_equivalent for point in points):
        caption += ", line-equivalent" + ("" if lines == len(points) else ' at width "line"')
    fewest = min(filter(None, counts), default=1)
    lacking = (
        f"{samples_needed(stat):,} for the {name}"
        for name, stat in _STATISTICS.items()
        if not can_state(stat, fewest)
    )
    needs = ", ".join(lacking)
    note = needs and f"A percentile is left out where it has too few samples: it takes {needs}."
    return table_of(caption, points, ["samples", *stated], numbers, f"{note} {skipped_note(points)}".strip())


def _miss_rate(misses: Misses) -> str:
    rate = misses.rate
    return f"≤ {percent(rate.high)}" if (rate.low, rate.high) != (0, 1) else "–"


def deadline_table(source: Source) -> Table | None:
    """None unless its jobs have a deadline."""
    if not has_deadline(source) or "response" not in source.shape.variables:
        return None
    evaluation, response = Evaluation([source]), Quantity.parse("response")
    points = evaluation.points(response)
    jobs = jobs_at(points, response, evaluation)
    met = {point.place: point for point in evaluation.points(Quantity.parse(DEADLINE_MET))}
    points = [point for point in points if point in jobs and jobs[point].late is not None]
    stat = criterion_of(source, "response").stat
    unit = readable_unit("ns", (point.y.value for point in points))

    def row(point: DataPoint) -> list[str]:
        own, misses, longest = jobs[point], Misses.at(met[point.place]), point.value("max")
        value, _, bound = bounded(point, stat)
        return [
            f"{own.released:,}",
            unit.number(own.deadline),
            unit.number(value) + (f" (≤ {unit.number(bound)})" if isfinite(bound) else ""),
            unit.number(longest),
            unit.number(own.deadline - longest).replace("-", "−"),
            f"{misses.missed:,} ({percent(misses.share)})" if misses.missed else "0",
            f"{own.skipped:,}",
            _miss_rate(misses),
        ]

    return table_of(
        f"deadlines ({unit.name})",
        points,
        ["jobs", "deadline", stat_label(stat), "longest", "margin", "late", "skipped", "miss rate"],
        map(row, points[:MOST_ROWS]),
        "The margin is the deadline less the longest response that was observed, which is no bound. Skipped"
        " releases are among the late ones; the times are only of the jobs that ran. Each ≤ is the upper end"
        f" of a {CONFIDENCE:.0%} interval. {late_in_other_states([source])}".strip(),
    )
