"""A comparison for other programs: as rows with numbers, and as JUnit's test cases."""

from collections.abc import Iterator
from math import nan

from memscope.analysis.change import Change, Comparison
from memscope.analysis.intervals import Ratio
from memscope.analysis.matching import Gap
from memscope.report.comparison import change_cells
from memscope.report.comparison_words import Names, both_values
from memscope.report.junit import Case, Result
from memscope.report.summary_data import Row, origin_of, with_ends

_NONE = Ratio(nan)


def _results(comparison: Comparison) -> Iterator[tuple[Change, Result]]:
    """The part that each change has in the exit status."""
    failing, undecided = set(comparison.failing), set(comparison.undecided)
    for change in comparison.changes:
        if change in failing or change in undecided:
            yield change, "fail" if change in failing else "unclear"
        else:
            yield change, "skipped" if change.verdict == "too short to time" else "pass"


def _result_of(gap: Gap) -> Result:
    return "fail" if gap.fails_b else "unclear"


def _change_row(change: Change, result: Result) -> Row:
    pair, estimate = change.pair, _NONE if change.too_short else Ratio(*change.estimate)
    return origin_of(pair.after.source) | {
        "at": dict(pair.place),
        "metric": pair.variable,
        "stat": pair.stat,
        "unit": pair.after.source.unit(pair.variable),
        "a": float(change.values[0]),
        "b": float(change.values[1]),
        **with_ends("slowdown", estimate if change.is_ratio else _NONE),
        **with_ends("difference", _NONE if change.is_ratio else estimate),
        "verdict": change.verdict,
        "result": result,
        "remark": "spans runs" if change.spans_runs else "",
    }


def _gap_row(gap: Gap) -> Row:
    return origin_of(gap.source) | {
        "at": dict(gap.place),
        **dict.fromkeys(("metric", "stat", "unit"), ""),
        **dict.fromkeys(("a", "b"), nan),
        **with_ends("slowdown", _NONE),
        **with_ends("difference", _NONE),
        "verdict": gap.lack,
        "result": _result_of(gap),
        "remark": gap.cause,
    }


def comparison_rows(comparison: Comparison) -> list[Row]:
    """Every figure that was compared, and then every point that one side lacks."""
    return [*(_change_row(*each) for each in _results(comparison)), *map(_gap_row, comparison.gaps)]


def comparison_cases(comparison: Comparison) -> Iterator[Case]:
    names = Names(comparison)
    for change, result in _results(comparison):
        (before, after), (estimate, interval, _) = both_values(change), change_cells(change)
        line = f"{change.verdict}: {before} in A, {after} in B; {estimate} ({interval or 'no interval'})"
        yield Case("compare", names.of_change(change), result, [line])
    for gap in comparison.gaps:
        yield Case("compare", names.of_gaps([gap]), _result_of(gap), [gap.lack, *gap.cause.splitlines()])
