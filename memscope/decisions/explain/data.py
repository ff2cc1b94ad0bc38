"""An answer as `--json` and `--junit` give it."""

from math import isnan

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.answer import Answer, Curve, Row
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
    return [
        Case(
            suite,
            f"{row.name} slows it by less than {answer.limit:.2f}×",
            _RESULTS[row.verdict],
            [row.reason or row.slowdown.with_interval],
        )
        for row in (*answer.channels, *answer.beside)
    ]
