"""Claims' verdicts for other programs: as JSON, and as JUnit's test cases."""

from collections import Counter

from memscope.analysis.claims import Finding, Judgement, Verdict
from memscope.report.claim_words import details, title, verdict_word
from memscope.report.junit import Case, Result

_RESULTS: dict[Verdict, Result] = {
    Verdict.HOLDS: "pass",
    Verdict.FAILS: "fail",
    Verdict.UNCLEAR: "unclear",
    Verdict.SKIPPED: "skipped",
}


def claim_json(judgement: Judgement) -> dict[str, object]:
    claim, counts = judgement.claim, Counter(each.verdict for each in judgement.findings)
    return {
        "says": claim.says or claim.holds.text,
        "holds": claim.holds.text,
        "stat": judgement.stat,
        "source": claim.source if claim.is_quotation else None,
        "platform": judgement.platform,
        "verdict": judgement.verdict,
        "reason": judgement.reason or None,
        "points": {verdict: counts[verdict] for verdict in (Verdict.HOLDS, Verdict.FAILS, Verdict.UNCLEAR)},
        "worst": judgement.worst and _finding_json(judgement.worst),
    }


def _finding_json(finding: Finding) -> dict[str, object]:
    return {
        "experiment": finding.source.experiment,
        "at": dict(finding.keys),
        "left": finding.left,
        "sign": finding.comparison.sign,
        "right": finding.right,
        "unit": finding.unit,
        "form": finding.form,
        "value": finding.value,
        "interval": [finding.low, finding.high],
        "bound": finding.bound,
        "rounds": finding.rounds,
    }


def claim_case(campaign: str, judgement: Judgement) -> Case:
    """A quotation never fails a build, so one that does not hold is skipped."""
    result, lines = _RESULTS[judgement.verdict], [" ".join(details(judgement))]
    if judgement.claim.is_quotation and result != "pass":
        result, lines = "skipped", [f"A quotation: {verdict_word(judgement)}. {lines[0]}"]
    return Case(f"{campaign} on {judgement.platform}", title(judgement), result, lines)
