"""Why jobs were slow, as a few lines for the terminal and as tables for the report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan

from memscope.analysis.lateness import Tail, tails
from memscope.analysis.source import Source
from memscope.report.labels import Labels, Unit, counted, readable_unit
from memscope.results import job_causes

_COUNTED = {
    job_causes.INTERRUPTS.name: ("interrupt", "interrupts"),
    job_causes.FAULTS.name: ("page fault", "page faults"),
    job_causes.SWITCHES.name: ("context switch", "context switches"),
}
_CAUSES = {
    job_causes.INTERRUPT_TIME.name: "interrupts",
    job_causes.TIMER_DELAY.name: "late timer",
    job_causes.FAULT_TIME.name: "page faults",
    job_causes.WAITING_TIME.name: "other work on its CPU",
    job_causes.BLOCKED_TIME.name: "sleep",
    job_causes.STOLEN_TIME.name: "stolen time",
    job_causes.THROTTLED_TIME.name: "throttling",
}
_UNEXPLAINED = "unexplained"
_UNKNOWN = "?"
_LEAST_NAMED = 0.01
_MOST_POINTS = 12
_MOST_JOBS = 10


@dataclass(frozen=True)
class LatenessTable:
    caption: str
    sentences: list[str]
    unit: str
    counts: list[str]
    causes: list[str]
    """The headings of each group of columns."""
    rows: list[list[str]]
    shares: list[str]
    """Of all slow jobs' excess, under `causes`."""


def _worst_first(source: Source) -> list[Tail]:
    return sorted(tails(source), key=lambda tail: -tail.times[0])


def _noun(tail: Tail) -> str:
    return "wake-up" if tail.activity == "wakeup" else "job"


def _unit(tail: Tail) -> Unit:
    return readable_unit("ns", [tail.times[0]])


def _place(source: Source, tail: Tail) -> str:
    varied = [name for name, values in source.shape.outline.dimensions.items() if len(values) > 1]
    return Labels(source.shape.keys).describe(tail.keys, varied)


def _shares(tail: Tail) -> dict[str, float]:
    named = {_CAUSES[name]: tail.share(times) for name, times in tail.parts.items()}
    return named | {_UNEXPLAINED: tail.share(tail.unexplained)}


def _ranked(shares: dict[str, float]) -> str:
    """The unexplained part is always stated, and last."""
    named = [name for name, share in shares.items() if share >= _LEAST_NAMED and name != _UNEXPLAINED]
    named.sort(key=lambda name: -shares[name])
    return ", ".join(f"{name} {shares[name]:.0%}" for name in (*named, _UNEXPLAINED))


def _whole_tail(tail: Tail) -> str:
    unit = _unit(tail)
    return (
        f"{len(tail.times):,} of {counted(tail.jobs, _noun(tail))} took up to {unit.amount(tail.times[0])},"
        f" against a median of {unit.amount(tail.typical)}. Of the excess: {_ranked(_shares(tail))}."
    )


def _slowest(tail: Tail) -> str:
    counts = {name: values[0] for name, values in tail.counts.items() if not isnan(values[0])}
    if not counts:
        return "Nothing is known of the slowest."
    had = ", ".join(f"{count:,.0f} {_COUNTED[name][int(count != 1)]}" for name, count in counts.items())
    times = {_CAUSES[name]: times for name, times in tail.parts.items()} | {_UNEXPLAINED: tail.unexplained}
    shares = {name: each[0] / tail.excess[0] for name, each in times.items()}
    return f"The slowest had {had}: {_ranked(shares)}."


def _gaps(tail: Tail) -> list[str]:
    """What may hide in the unexplained part."""
    gaps = []
    if unknown := [name for name, share in _shares(tail).items() if isnan(share)]:
        offer = "; trace_interrupts = true adds the first two" if "interrupts" in unknown else ""
        gaps.append(f"Not known, and so among the unexplained: {', '.join(unknown)}{offer}.")
    if tail.unread:
        gaps.append(f"For {tail.unread:,} of them, the next release left no time for a reading.")
    return gaps


def lateness_lines(source: Source) -> list[str]:
    """Of the point that had the slowest job."""
    found = _worst_first(source)
    if not found:
        return []
    tail, place = found[0], _place(source, found[0])
    heading = f"Slow {_noun(tail)}s" + (f" at {place}" if place else "")
    return [f"{heading}: {_whole_tail(tail)}", *(f"  {line}" for line in (_slowest(tail), *_gaps(tail)))]


def _cells(values: Iterable[float], spelling: str) -> list[str]:
    return [_UNKNOWN if isnan(value) else format(value, spelling) for value in values]


def _table(source: Source, tail: Tail) -> LatenessTable:
    unit, unexplained = _unit(tail), tail.unexplained
    # All times have the decimals that give the slowest job four figures.
    spelling = f",.{len(unit.number(tail.times[0]).partition('.')[2])}f"
    rows = [
        [
            str(tail.rounds[job]),
            *_cells([tail.times[job] / unit.size], spelling),
            *_cells((values[job] for values in tail.counts.values()), ",.0f"),
            *_cells((times[job] / unit.size for times in (*tail.parts.values(), unexplained)), spelling),
        ]
        for job in range(min(len(tail.times), _MOST_JOBS))
    ]
    shares = _shares(tail)
    return LatenessTable(
        caption=", ".join(filter(None, [f"{source.experiment} on {source.platform}", _place(source, tail)])),
        sentences=[_whole_tail(tail), *_gaps(tail)],
        unit=unit.name,
        counts=[_COUNTED[name][1] for name in tail.counts],
        causes=list(shares),
        rows=rows,
        shares=_cells(shares.values(), ".0%"),
    )


@dataclass(frozen=True)
class Lateness:
    """What templates/report/lateness.html.j2 shows."""

    tables: list[LatenessTable]
    points_left_out: int


def lateness_section(sources: Sequence[Source]) -> Lateness:
    found = [(source, _worst_first(source)) for source in sources]
    tables = [_table(source, tail) for source, own in found for tail in own[:_MOST_POINTS]]
    return Lateness(tables, sum(len(own) for _, own in found) - len(tables))
