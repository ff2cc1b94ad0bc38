"""An answer as `--json` and `--junit` give it."""

from math import isnan

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.answer import Answer, Curve, Row
from memscope.decisions.explain.attribution import NONE
from memscope.report.junit import Case, Result

_RESULTS: dict[str, Result] = {
    "slows": "fail",
    "harmless": "pass",
    "unclear": "unclear",
    "not tested": "skipped",
}


def ratio_json(slowdown: Ratio, *, emulated: bool = False) -> dict[str, object]:
    """An emulator's ratios are no result."""
    if emulated:
        return {"slowdown": None, "interval": None}
    interval = None if isnan(slowdown.low) else [round(slowdown.low, 3), round(slowdown.high, 3)]
    return {"slowdown": round(slowdown.value, 3), "interval": interval}


def _row(row: Row, answer: Answer) -> dict[str, object]:
    whole = {**ratio_json(row.slowdown, emulated=answer.emulated), "verdict": row.verdict}
    if not row.rounds or row.neighbour is None:
        return whole | {"reason": row.reason}
    whole |= {"stressor": row.neighbour.words, "rounds": row.rounds}
    if row.achieved and not answer.emulated:
        whole[row.achieved[0].name] = round(row.achieved[1], 1)
    return whole | ({"missed": row.missed[0], "jobs": row.missed[1]} if row.missed[1] else {})


def _curve(curve: Curve, name: str) -> list[dict[str, object]]:
    return [{name: round(step.taken), **ratio_json(step.slowdown)} for step in curve.steps]


def _tolerated(curve: Curve, answer: Answer) -> int | None:
    is_known = curve.steps and (curve.tolerated or curve.steps[0].slowdown.value >= curve.limit)
    return round(curve.tolerated) if is_known and not answer.state else None


def answer_json(answer: Answer) -> dict[str, object]:
    alone = None if answer.emulated else answer.alone
    return {
        "cause": answer.attribution.cause,
        **ratio_json(answer.worst.slowdown, emulated=answer.emulated),
        "limit": answer.limit,
        "alone": {"metric": answer.variable, "stat": answer.stat, "value": alone, "unit": answer.unit},
        "published_state": not answer.state,
        "emulated": answer.emulated,
        "tolerates": {
            "cache_bytes": _tolerated(answer.cache, answer),
            "bandwidth_mb_s": _tolerated(answer.memory, answer),
        },
        "channels": {row.name: _row(row, answer) for row in answer.channels},
        "beside": [_row(row, answer) for row in answer.beside],
        "curves": {
            "cache": _curve(answer.cache, "bytes"),
            "memory": _curve(answer.memory, "mb_s"),
        },
    }


def junit_cases(answer: Answer, suite: str) -> list[Case]:
    """The first is of the whole answer, which may be unclear although no channel is.

    It may also pass although one is: a stressor that only fills in a curve needs no interval.
    """
    rows, results = (*answer.channels, *answer.beside), _RESULTS
    if any(row.verdict == "slows" for row in rows):
        whole: Result = "fail"
    elif answer.attribution.cause == NONE:
        whole, results = "pass", _RESULTS | {"unclear": "skipped"}
    else:
        whole = "unclear"
    bound, attribution = f"slows it by less than {answer.limit:.2f}×", answer.attribution
    cases = [
        Case(
            suite,
            f"each neighbour {bound}",
            whole,
            [f"Cause: {attribution.cause}. {attribution.reason}".strip()],
        )
    ]
    for row in rows:
        figure = "It is emulated." if answer.emulated else row.slowdown.with_interval
        cases.append(Case(suite, f"{row.name} {bound}", results[row.verdict], [row.reason or figure]))
    return cases
