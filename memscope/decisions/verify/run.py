"""Runs the checks together, and those that did not pass once more."""

from collections.abc import Sequence
from datetime import UTC, datetime

from memscope.decisions.verify.bench import Bench, Evidence
from memscope.decisions.verify.campaigns import Written, joined
from memscope.decisions.verify.check import Check, SkippedError
from memscope.errors import LackingError
from memscope.results.verification import Outcome

_IN_DOUBT = ("fail", "unclear")


def run_checks(bench: Bench, checks: Sequence[Check]) -> list[Outcome]:
    outcomes = _try(bench, checks)
    if doubted := [check for check in checks if outcomes[check.name].verdict in _IN_DOUBT]:
        bench.begin_again([check.name for check in doubted])
        for name, second in _try(bench, doubted).items():
            outcomes[name] = _of_both(outcomes[name], second)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return [
        outcomes[check.name].model_copy(update={"at": now, "basis": check.basis(bench)}) for check in checks
    ]


def _try(bench: Bench, checks: Sequence[Check]) -> dict[str, Outcome]:
    outcomes, campaigns = {}, {}
    for check in checks:
        try:
            campaigns[check] = _campaign(bench, check)
        except SkippedError as lack:
            outcomes[check.name] = _skipped(check, lack)
    together = joined(filter(None, campaigns.values()))
    evidence = bench.measure("checks", together) if together["experiment"] else Evidence()
    for check, campaign in campaigns.items():
        try:
            outcomes[check.name] = check.conclude(bench, evidence.of(campaign.get("experiment", ())))
        except SkippedError as lack:
            outcomes[check.name] = _skipped(check, lack)
    return outcomes


def _campaign(bench: Bench, check: Check) -> Written:
    try:
        campaign = check.campaign(bench)
    except LackingError as lack:
        raise SkippedError(lack.cause) from None
    if campaign and (refusal := bench.refusal(campaign)):
        raise SkippedError(refusal)
    return campaign


def _skipped(check: Check, lack: SkippedError) -> Outcome:
    return Outcome(check=check.name, says=check.says, verdict="skipped", cause=str(lack))


def _of_both(first: Outcome, second: Outcome) -> Outcome:
    """A check fails only if it failed both times."""
    if second.verdict == "pass":
        return second.model_copy(update={"tries": 2})
    if first.verdict == second.verdict:
        return second.model_copy(update={"tries": 2, "falsified": first.falsified & second.falsified})
    if failed := next((each for each in (second, first) if each.verdict == "fail"), None):
        cause = f"It failed in one of two tries. {failed.cause}"
        return Outcome(
            check=failed.check,
            says=failed.says,
            verdict="unclear",
            numbers=failed.numbers,
            cause=cause,
            tries=2,
        )
    return first
