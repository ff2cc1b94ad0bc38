"""An answer in sentences and tables, for the terminal and the report."""

from collections.abc import Callable, Iterator, Sequence
from math import isnan

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.answer import Answer, Curve, Row
from memscope.decisions.explain.attribution import NONE, UNCLEAR
from memscope.decisions.explain.neighbours import CACHE, CLOCK, IO, KERNEL, MEMORY, SIBLING
from memscope.decisions.listing import Listing
from memscope.inputs.units import format_size
from memscope.report.criterion_words import skipped_sentence, with_stat
from memscope.report.labels import name_label, number, readable_unit
from memscope.results.channel_variables import FAULTS, OPERATIONS

_CAUSES = {
    CACHE: "space in the shared cache",
    MEMORY: "DRAM and the queues before it",
    SIBLING: "the other hardware thread of its core",
    CLOCK: "its core slows down when others compute",
    KERNEL: "other programs' page faults and mappings",
    IO: "the disk",
}
_HELP = {
    CACHE: "give it a part of the cache, run its neighbours under another cache, or shrink its data",
    MEMORY: "limit its neighbours' bandwidth, or make it move less data",
    SIBLING: "keep the other thread of its core idle",
    CLOCK: "hold the clock at a speed that all cores can keep, or cool the machine better",
    KERNEL: "have it map, touch and lock its memory at the start, and start fewer processes",
    IO: "give it a disk of its own, or limit its neighbours' I/O with a cgroup",
}
_HELP_AGAINST_A_DEVICE = "slow that device down, or give it another memory"
_BAR, _LONGEST_BAR = "#", 30


def rate(megabytes: float) -> str:
    return f"{number(megabytes / 1000, 2)} GB/s" if megabytes >= 1000 else f"{number(megabytes, 2)} MB/s"


def size(count: float) -> str:
    """Two figures, since what a thief held is an estimate."""
    value, unit = format_size(int(count)).split()
    return f"{float(f'{float(value):.2g}'):g} {unit}"


def _alone(answer: Answer, title: str) -> str:
    amount = readable_unit(answer.unit, [answer.alone]).amount(answer.alone)
    if (answer.variable, answer.stat) == ("response", "median"):
        return f"{title} takes {amount} alone."
    return f"{title} has a {with_stat(name_label(answer.variable), answer.stat)} of {amount} alone."


def _worst(answer: Answer) -> str:
    worst = answer.worst
    assert worst.neighbour
    if answer.attribution.cause == NONE:
        return f"No neighbour slows it by {answer.limit:.2f}×; the most is {worst.slowdown.with_interval}."
    return f"The worst slowdown is {worst.slowdown.with_interval}, beside {worst.neighbour.words}."


def _misses(answer: Answer) -> Iterator[str]:
    rows = [row for row in (*answer.channels, *answer.beside) if row.missed[1] and row.neighbour]
    if row := max(rows, key=lambda row: row.missed[0] / row.missed[1], default=None):
        assert row.neighbour
        alone, beside = ("{:,} of {:,}".format(*each) for each in (answer.missed_alone, row.missed))
        yield f"Alone, {alone} jobs missed the deadline; beside {row.neighbour.words}, {beside}."


def _cause(answer: Answer) -> str:
    cause, reason = answer.attribution.cause, answer.attribution.reason
    if cause == NONE:
        return "The cause is none: no channel that was tested matters to it."
    if cause == UNCLEAR:
        more = " More --time may settle it." if answer.attribution.deciding else ""
        return f"The cause is unclear. {reason}{more}"
    return f"The cause is {cause}: {_CAUSES.get(cause, 'the traffic of that device')}. {reason}".strip()


def _tolerance(curve: Curve, what: str, amount: Callable[[float], str]) -> Iterator[str]:
    if not curve.steps:
        return
    least = curve.steps[0]
    if curve.tolerated:
        most = ", which is the most that they could" if curve.tolerates_all else ""
        yield f"It stays within {curve.limit:.2f}× while neighbours {amount(curve.tolerated)}{most}."
    elif least.slowdown.value >= curve.limit:
        yield f"It is already slowed {least.slowdown.with_interval} when neighbours {amount(least.taken)}."
    else:
        yield f"Too few rounds tell how much {what} it can spare."


def _tolerances(answer: Answer) -> Iterator[str]:
    whole = format_size(answer.cache_size)
    yield from _tolerance(answer.cache, "cache", lambda held: f"hold {size(held)} of the cache's {whole}")
    access = answer.memory.steps[-1].neighbour.words if answer.memory.steps else ""
    yield from _tolerance(answer.memory, "bandwidth", lambda moved: f"move {rate(moved)} by {access}")


def _help(answer: Answer) -> Iterator[str]:
    cause = answer.attribution.cause
    if cause in (NONE, UNCLEAR):
        return
    yield f"What would help: {_HELP.get(cause, _HELP_AGAINST_A_DEVICE)}."
    memory = next(row for row in answer.channels if row.name == MEMORY)
    if cause == CACHE and answer.worst.name == MEMORY and memory.neighbour:
        yield f"A part of the cache may not shield it from {memory.neighbour.words}, so limit those too."


def sentences(answer: Answer, title: str) -> list[str]:
    if answer.emulated:
        return [f"EMULATED: {title} ran beside each stressor.", _cause(answer)]
    real = [
        f"Beside {row.neighbour.words} it is slowed {row.slowdown}."
        for row in answer.beside
        if row.neighbour and row.rounds
    ]
    return [
        *filter(None, [answer.state]),
        _alone(answer, title),
        _worst(answer),
        *real,
        *_misses(answer),
        *filter(None, [skipped_sentence(answer.skipped_share)]),
        _cause(answer),
        *(() if answer.state else _tolerances(answer)),
        *_help(answer),
    ]


def _bar(slowdown: Ratio, longest: float) -> str:
    return _BAR * max(0, round(_LONGEST_BAR * (slowdown.value - 1) / max(longest - 1, 1)))


def _curve_rows(curve: Curve, heading: str, labels: Sequence[str], longest: float) -> list[Sequence[str]]:
    rows = [
        (label, step.slowdown.with_interval, _bar(step.slowdown, longest))
        for label, step in zip(labels, curve.steps, strict=True)
    ]
    return [(heading, "slowdown", ""), *rows]


def curves(answer: Answer) -> Iterator[Listing]:
    cache, memory = answer.cache, answer.memory
    longest = max((step.slowdown.value for step in (*cache.steps, *memory.steps)), default=1)
    if cache.steps:
        labels = [f"{size(step.taken)} of {size(step.neighbour.size)}" for step in cache.steps]
        yield Listing("Against cache taken", _curve_rows(cache, "held, of what was tried", labels, longest))
    if memory.steps:
        title = f"Against bandwidth taken, by {memory.steps[-1].neighbour.words}"
        yield Listing(
            title, _curve_rows(memory, "moved", [rate(step.taken) for step in memory.steps], longest)
        )


def _achieved(row: Row, answer: Answer) -> str:
    held = [step.taken for step in answer.cache.steps if step.neighbour == row.neighbour]
    if held:
        return f"held {size(held[0])}"
    if row.achieved is None:
        return ""
    variable, value = row.achieved
    if variable == OPERATIONS:
        return f"{number(value / 1e9, 2)} GFLOP/s"
    return f"{number(float(f'{value:.2g}'), 2)} faults/s" if variable == FAULTS else rate(value)


def channel_table(answer: Answer) -> Listing:
    rows: list[Sequence[str]] = [("channel", "slowdown", "rounds", "at its worst, beside")]
    for row in (*answer.channels, *answer.beside):
        if isnan(row.slowdown.value) or row.neighbour is None:
            rows.append((row.name, "not tested", "", row.reason))
            continue
        achieved = _achieved(row, answer)
        words = f"{row.neighbour.words} ({achieved})" if achieved else row.neighbour.words
        slowdown = "ran" if answer.emulated else row.slowdown.with_interval
        rows.append((row.name, slowdown, str(row.rounds), row.neighbour.words if answer.emulated else words))
    return Listing("All channels, with 95% intervals", rows, numeric=False)
