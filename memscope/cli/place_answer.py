"""What `memscope place` gives with `--json` and `--junit`."""

import json
from collections.abc import Iterator, Sequence

from memscope.decisions.explain.data import ratio_json
from memscope.decisions.place.advice import Advice, cautions, placement_json
from memscope.decisions.place.verification import Verdict, verification_warnings
from memscope.report.junit import Case, Result


def _result(verdict: Verdict, *, emulated: bool) -> Result:
    """An emulator shows only that the task runs."""
    if verdict.sound is None:
        return "unclear"
    if not verdict.sound:
        return "fail"
    return "skipped" if emulated else "pass"


def place_fields(advice: Advice, judged: Sequence[Verdict], unverifiable: str) -> dict[str, object]:
    emulated = advice.situation.profile.emulated
    verified = {
        each.trial.task: {
            "stand_in": each.trial.stand_in,
            "predicted": ratio_json(each.trial.predicted, emulated=emulated),
            "measured": ratio_json(each.measured, emulated=emulated),
            "verdict": each.text,
            "result": _result(each, emulated=emulated),
        }
        for each in judged
    }
    return {
        "emulated": emulated,
        "advice": json.loads(placement_json(advice)),
        "late": advice.chosen.late,
        "verified": verified,
        "warnings": [*cautions(advice), *verification_warnings(judged), *filter(None, [unverifiable])],
    }


def place_cases(advice: Advice, judged: Sequence[Verdict], unverifiable: str) -> Iterator[Case]:
    """`unverifiable` is why `--verify` could not run, if it was asked to."""
    situation, emulated = advice.situation, advice.situation.profile.emulated
    for index, task in enumerate(advice.chosen.problem.tasks):
        if task.name in advice.chosen.late:
            yield Case("place", task.name, "fail", ["It is predicted to miss its deadline."])
        elif emulated or not situation.is_known(task.name):
            yield Case("place", task.name, "skipped", ["Its slowdown is not known."])
        else:
            yield Case("place", task.name, "pass", [f"predicted: {advice.slowdown(advice.chosen, index)}"])
    for each in judged:
        lines = [each.text, f"predicted: {each.trial.predicted}", f"measured: {each.measured}"]
        lines += filter(None, [each.warning])
        yield Case("place --verify", each.trial.task, _result(each, emulated=emulated), lines)
    if unverifiable:
        yield Case("place --verify", "a campaign verifies it", "fail", [unverifiable])
