"""The names and sentences that the table and the figure of a comparison share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf, isnan, log
from typing import get_args

from memscope.analysis.change import CANNOT_TELL, PASSED, Change, Comparison, Verdict
from memscope.analysis.findings import MAIN_VARIABLES
from memscope.analysis.intervals import CONFIDENCE, factor
from memscope.analysis.matching import Gap, Pair, Place
from memscope.analysis.misses import Misses
from memscope.analysis.source import Source
from memscope.campaign.statistic import MISSES, samples_needed
from memscope.report.criterion_words import with_stat
from memscope.report.labels import Labels, counted, one_line, readable_unit

_ORIGIN = ("campaign", "platform", "experiment")


def most_important(comparison: Comparison, rows: int) -> list[Change]:
    """Picks at most `rows` changes, and returns them in the datasets' order.

    Those that decide the exit status are picked first, then other significant changes, then the largest.
    """
    failing, undecided = set(comparison.failing), set(comparison.undecided)

    def rank(change: Change) -> tuple[bool, bool, bool, float]:
        size = 0.0 if isnan(change.slowdown) else abs(log(change.slowdown))
        if not change.is_ratio and change.counts("change"):
            size = inf
        return change in failing, change in undecided, change.found, size

    shown = set(sorted(comparison.changes, key=rank, reverse=True)[:rows])
    return [change for change in comparison.changes if change in shown]


def _subject(pair: Pair) -> str:
    return "missed deadlines" if pair.stat == MISSES else with_stat(one_line(pair.variable), pair.stat)


def _only_usual_medians(comparison: Comparison) -> bool:
    pairs = (change.pair for change in comparison.changes)
    return all(pair.variable in MAIN_VARIABLES and pair.stat == "median" for pair in pairs)


class Names:
    """Names the points of a comparison by the settings that distinguish them."""

    def __init__(self, comparison: Comparison) -> None:
        sources = {change.pair.after.source for change in comparison.changes}
        sources |= {gap.source for gap in comparison.gaps}
        self._labels = Labels.of([*sources, *(change.pair.before.source for change in comparison.changes)])
        self._origin_names = [
            name for name in _ORIGIN if len({s.dataset.attrs.get(name) for s in sources}) > 1
        ]
        self._with_variable = not _only_usual_medians(comparison)
        self._with_variable |= len({change.pair.variable for change in comparison.changes}) > 1

    def _of_point(self, source: Source, place: Place, origin_names: Sequence[str]) -> list[str]:
        origin = "/".join(str(source.dataset.attrs.get(name, "")) for name in origin_names)
        return [part for part in (one_line(origin), self._labels.describe(place, place)) if part]

    def of_change(self, change: Change) -> str:
        parts = self._of_point(change.pair.after.source, change.pair.place, self._origin_names)
        if self._with_variable or not parts:
            parts.append(_subject(change.pair))
        return ": ".join(parts)

    def of_gaps(self, gaps: Sequence[Gap]) -> str:
        origin_names = list(dict.fromkeys([*self._origin_names, "experiment"]))
        name = ": ".join(self._of_point(gaps[0].source, gaps[0].place, origin_names))
        return f"{name}, and {counted(len(gaps) - 1, 'more point')}" if len(gaps) > 1 else name


def grouped_gaps(comparison: Comparison) -> list[list[Gap]]:
    """Groups the failed and missing points by experiment and cause, with B's failures first."""
    groups: dict[tuple[object, ...], list[Gap]] = {}
    for gap in sorted(comparison.gaps, key=lambda gap: (not gap.fails_b, gap.lack == "missing in B")):
        groups.setdefault((gap.lack, gap.source, gap.cause), []).append(gap)
    return list(groups.values())


def method(comparison: Comparison) -> str:
    changes = comparison.changes
    if not changes:
        return ""
    basis = "Values and intervals come from the rounds' medians; the intervals"
    if any(change.pair.stat not in ("median", MISSES) for change in changes):
        basis = "The intervals allow for differences between rounds, and"
    sentences = [
        f"Slowdown is B's time for the same work over A's. {basis} hold together with"
        f" {CONFIDENCE:.0%} confidence."
        f" A change is a whole interval past {1 + comparison.threshold:.4g}× either way."
    ]
    if any(change.is_ratio and change.pair.variable not in MAIN_VARIABLES for change in changes):
        sentences.append("For another figure it is B over A, or A over B where higher is better.")
    if not all(change.is_ratio for change in changes):
        sentences.append(
            f"A signed number is B less A, and counts past {comparison.threshold * 100:.4g}% of A."
        )
    if any(change.pair.stat == MISSES for change in changes):
        sentences.append("Missed deadlines are in percent of the jobs.")
    return " ".join(sentences)


def conclusion(comparison: Comparison) -> str:
    counts = Counter(change.verdict for change in comparison.changes)
    tally = [f"{counts[verdict]:,} {verdict}" for verdict in get_args(Verdict) if counts[verdict]]
    tally += [f"{count:,} {lack}" for lack, count in Counter(gap.lack for gap in comparison.gaps).items()]
    noun = "point" if _only_usual_medians(comparison) else "figure"
    total = counted(len(comparison.changes) + len(comparison.gaps), noun)
    sentences = [_opening(comparison), f"Of {total}: {', '.join(tally)}."]
    if not (comparison.broken or comparison.failing):
        sentences += _still_possible(comparison)
    if comparison.status == CANNOT_TELL and _machine_is_in_the_way(comparison):
        sentences.append(
            "Measure both in one state of the machine; if you changed it on purpose, give each run a --label."
        )
    if counts["no interval"]:
        sentences.append("An interval needs two or more rounds on each side.")
    for stat in dict.fromkeys(
        each.pair.stat for each in comparison.changes if each.verdict == "too few samples"
    ):
        sentences.append(f"The {stat} takes {samples_needed(stat):,} valid samples on each side.")
    if any(each.is_excused for each in comparison.changes):
        sentences.append("A few missed deadlines differ only by jobs whose CPU other work took.")
    if comparison.status == CANNOT_TELL and any(each.verdict == "unclear" for each in comparison.undecided):
        sentences.append("More rounds would narrow the intervals.")
    if comparison.status == PASSED and counts["unclear"]:
        sentences.append(f"An unclear {noun} passes while its estimate is within the threshold.")
    return " ".join(sentences)


def _machine_is_in_the_way(comparison: Comparison) -> bool:
    moved = any(change.verdict == "machine moved" for change in comparison.undecided)
    return moved or any(gap.lack.startswith("unsteady") for gap in comparison.gaps)


def _opening(comparison: Comparison) -> str:
    verdicts = {change.verdict for change in comparison.changes}
    if comparison.broken:
        return "B fails: it has no result for some points."
    if comparison.failing:
        return "B differs from A."
    if verdicts <= {"no interval", "too few samples", "too short to time"}:
        return "Nothing can be judged."
    if comparison.status == CANNOT_TELL:
        reason = ", since the machine changed" if _machine_is_in_the_way(comparison) else ""
        return f"Cannot tell whether B differs from A{reason}."
    if verdicts == {"unchanged"}:
        return (
            "No change found in the points that B measured anew." if comparison.shared else "No change found."
        )
    return (
        "B is not shown to be worse than A." if comparison.fail_on == "worse" else "B is not shown to differ."
    )


def _still_possible(comparison: Comparison) -> Iterator[str]:
    """For each variable that was judged, the changes that its intervals do not rule out."""
    groups: dict[tuple[str, bool], list[Change]] = {}
    for change in comparison.changes:
        if change.verdict in ("unclear", "unchanged", "machine moved"):
            groups.setdefault((_subject(change.pair), change.is_ratio), []).append(change)
    parts = []
    for (subject, _), changes in groups.items():
        low, high = min(each.possible[0] for each in changes), max(each.possible[1] for each in changes)
        name = f"median {subject}" if changes[0].pair.stat == "median" else subject
        ends = (format_estimate(changes[0], end) for end in (low, high))
        parts.append(f"{'any change' if high == inf else ' to '.join(ends)} in {name}")
    if parts:
        yield f"Still possible: {'; '.join(parts)}."


def format_estimate(change: Change, value: float) -> str:
    """Formats an estimate, or one end of its interval."""
    if change.is_ratio:
        return f"{factor(value)}×"
    if change.pair.stat == MISSES:
        return f"{value * 100:+.3g}%"
    unit = readable_unit(change.pair.after.source.unit(change.pair.variable), change.values)
    return f"+{unit.amount(value)}" if value > 0 else unit.amount(value)


def both_values(change: Change) -> tuple[str, str]:
    pair = change.pair
    if pair.stat == MISSES:
        return str(Misses.at(pair.before)), str(Misses.at(pair.after))
    unit = readable_unit(one_line(pair.after.source.unit(pair.variable)), change.values)
    return unit.number(change.values[0]), unit.amount(change.values[1])
