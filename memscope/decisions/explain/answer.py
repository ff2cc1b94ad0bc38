"""What `explain` has found, as figures: the terminal, the report and the JSON all read this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import isnan, nan
from statistics import median
from typing import Literal, NamedTuple

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.attribution import NONE, UNCLEAR, Attribution, Weighing
from memscope.decisions.explain.evidence import ALONE, OWN_FIGURES
from memscope.decisions.explain.neighbours import BESIDE, MEMORY, Neighbour
from memscope.decisions.pilot import failed_program
from memscope.results.variables import Variable

Verdict = Literal["slows", "harmless", "unclear", "not tested"]
_NO_RATIO = Ratio(nan)


class Step(NamedTuple):
    """One position of a dial."""

    neighbour: Neighbour
    taken: float
    """Bytes of the cache or MB/s, by the stressor's own figures."""
    slowdown: Ratio
    is_harmless: bool


@dataclass(frozen=True)
class Curve:
    steps: Sequence[Step]
    """By rising position of the dial."""
    limit: float

    @property
    def _under_the_limit(self) -> list[Step]:
        return list(takewhile(lambda each: each.slowdown.value < self.limit, self.steps))

    @property
    def tolerated(self) -> float:
        """The most that was taken at a step which is shown to be harmless, before any reached the limit."""
        return max((each.taken for each in self._under_the_limit if each.is_harmless), default=0)

    @property
    def tolerates_all(self) -> bool:
        return len(self._under_the_limit) == len(self.steps) and self.steps[-1].is_harmless


@dataclass(frozen=True)
class Row:
    """A channel at its worst, or a real neighbour."""

    name: str
    verdict: Verdict
    neighbour: Neighbour | None = None
    slowdown: Ratio = _NO_RATIO
    rounds: int = 0
    achieved: tuple[Variable, float] | None = None
    reason: str = ""
    """Why it was not tested."""
    missed: tuple[int, int] = (0, 0)
    """The jobs that missed their deadline, and all."""


@dataclass(frozen=True)
class Answer:
    attribution: Attribution
    limit: float
    variable: str
    stat: str
    unit: str
    alone: float
    missed_alone: tuple[int, int]
    skipped_share: float
    worst: Row
    """Its interval allows for its being the worst of several, unless each of them is shown to be harmless."""
    channels: Sequence[Row]
    beside: Sequence[Row]
    cache: Curve
    memory: Curve
    cache_size: int
    state: str
    """Empty if the machine was in its published state; otherwise a sentence on the state that it was in."""
    emulated: bool


def _row(name: str, neighbour: Neighbour, weighing: Weighing, among: int = 1) -> Row:
    evidence = weighing.evidence
    own = evidence.achieved[neighbour.name]
    achieved = next(((each, median(own[each.name])) for each in OWN_FIGURES if each.name in own), None)
    verdict: Verdict = "harmless" if weighing.is_harmless(neighbour) else "unclear"
    return Row(
        name,
        "slows" if weighing.slows(neighbour) else verdict,
        neighbour,
        _stated(neighbour, weighing, among),
        evidence.count(neighbour.name),
        achieved,
        missed=(evidence.missed[neighbour.name], evidence.jobs[neighbour.name]),
    )


def _stated(neighbour: Neighbour, weighing: Weighing, among: int = 1) -> Ratio:
    slowdown = weighing.evidence.slowdown(neighbour.name, among=among)
    return slowdown if weighing.has_enough(neighbour.name) else Ratio(slowdown.value)


def _highest(neighbour: Neighbour, weighing: Weighing) -> float:
    slowdown = _stated(neighbour, weighing)
    return slowdown.value if isnan(slowdown.high) else slowdown.high


def _rows(name: str, members: Sequence[Neighbour], weighing: Weighing) -> Row:
    evidence = weighing.evidence
    if worst := weighing.worst(members):
        return _row(name, worst, weighing)
    causes = (evidence.failures.get(each.name) or evidence.disturbances.get(each.name) for each in members)
    reason = weighing.neighbours.untested.get(name) or next(filter(None, causes), "the time ran out")
    return Row(
        name, "not tested", next(iter(members), None), reason=failed_program(reason)[1].partition("\n")[0]
    )


def _in_doubt(row: Row, *, emulated: bool) -> Row:
    """What was harmless in another state of the machine need not be in its published one."""
    doubtful = row.verdict == "harmless" or (emulated and row.verdict == "slows")
    return replace(row, verdict="unclear") if doubtful else row


def _step(neighbour: Neighbour, taken: float, weighing: Weighing) -> Step:
    return Step(neighbour, taken, _stated(neighbour, weighing), weighing.is_harmless(neighbour))


def _cache_steps(weighing: Weighing) -> list[Step]:
    return [
        _step(each.thief, each.held, weighing) for each in weighing.thefts if each.thief in weighing.measured
    ]


def _memory_steps(weighing: Weighing) -> list[Step]:
    worst = weighing.worst_of(MEMORY)
    dial = [*weighing.neighbours.budgets_of(worst), worst] if worst else []
    steps = (
        _step(each, weighing.evidence.rate(each.name), weighing) for each in dial if each in weighing.measured
    )
    return [step for step in steps if not isnan(step.taken)]


def _attribution(weighing: Weighing, state: str, *, emulated: bool) -> Attribution:
    if emulated:
        return Attribution(UNCLEAR, "The machine is emulated, so its times mean nothing.")
    if state and not weighing.failure():
        return Attribution(
            UNCLEAR,
            "The machine was not in its published state, in which neighbours may do more, or other, harm."
            " Run it again, or pin the virtual CPUs.",
        )
    return weighing.attribute()


def answer_of(weighing: Weighing, state: str, *, emulated: bool) -> Answer:
    neighbours, evidence = weighing.neighbours, weighing.evidence
    at_full = [each for each in neighbours.all if not each.budget]
    channels = [
        _rows(name, [each for each in at_full if each.channel == name], weighing)
        for name in neighbours.channels
    ]
    beside = [_rows(each.name, [each], weighing) for each in neighbours.of(BESIDE)]
    worst = weighing.worst(at_full)
    assert worst, "something was measured"
    attribution = _attribution(weighing, state, emulated=emulated)
    least = _stated(worst, weighing).low
    # Only those that may truly be as bad had a chance to come first.
    rivals = [each for each in at_full if each in weighing.measured and not _highest(each, weighing) < least]
    if state or emulated:
        channels, beside = (
            [_in_doubt(row, emulated=emulated) for row in rows] for rows in (channels, beside)
        )
    return Answer(
        attribution=attribution,
        limit=weighing.limit,
        variable=evidence.criterion.variable,
        stat=evidence.criterion.stat,
        unit=evidence.unit,
        alone=evidence.typical(ALONE),
        missed_alone=(evidence.missed[ALONE], evidence.jobs[ALONE]),
        skipped_share=evidence.skipped_share,
        worst=_row(worst.channel, worst, weighing, 1 if attribution.cause == NONE else len(rivals)),
        channels=channels,
        beside=beside,
        cache=Curve([] if emulated else _cache_steps(weighing), weighing.limit),
        memory=Curve([] if emulated else _memory_steps(weighing), weighing.limit),
        cache_size=neighbours.cache_size,
        state=state,
        emulated=emulated,
    )
