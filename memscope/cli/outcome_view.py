"""What `campaign run` says at its end: as text, as JSON, or as JUnit XML."""

import sys
from collections.abc import Iterator

from rich.console import Console

from memscope.analysis.claims import Verdict
from memscope.report.claim_data import claim_case, claim_json
from memscope.report.claim_words import claim_lines, objections
from memscope.report.headline import headline
from memscope.report.junit import Case
from memscope.report.loaded import Loaded, load
from memscope.report.verification import failure_lines
from memscope.workflow.driver import Outcome


def show_outcome(outcome: Outcome, *, quiet: bool) -> None:
    complaints = list(outcome.problems)
    if quiet:
        complaints = [*_failed_checks(outcome), *complaints, *objections(outcome.claims)]
    else:
        _print_results(outcome)
    for line in complaints:
        print(line, file=sys.stderr)


def is_a_gate(outcome: Outcome) -> bool:
    """Whether there is a verdict to state: "pass" would mislead under figures, or quotations, alone."""
    judged = (each for each in outcome.claims if each.verdict is not Verdict.SKIPPED)
    return bool(outcome.problems) or any(not each.claim.is_quotation for each in judged)


def _loaded(outcome: Outcome) -> Iterator[Loaded]:
    return (load(path, outcome.home) for path in outcome.datasets)


def _failed_checks(outcome: Outcome) -> list[str]:
    return failure_lines(each.source.dataset for each in _loaded(outcome))


def _print_results(outcome: Outcome) -> None:
    console = Console(width=None if sys.stdout.isatty() else 120)
    said: set[str] = set()
    for loaded in _loaded(outcome):
        failed_checks = [line for line in failure_lines([loaded.source.dataset]) if line not in said]
        said.update(failed_checks)
        console.print("", headline(loaded, failed_checks))
    console.print()
    if outcome.claims:
        print(*claim_lines(outcome.claims), "", sep="\n", flush=True)


def outcome_fields(outcome: Outcome) -> dict[str, object]:
    from memscope.report.summary_data import summary_rows, summary_warnings

    sources = [each.source for each in _loaded(outcome)]
    return {
        "name": outcome.campaign,
        "claims": [claim_json(each) for each in outcome.claims],
        "problems": outcome.problems,
        "summary": [row for source in sources for row in summary_rows(source)],
        "warnings": [line for source in sources for line in summary_warnings(source)],
        "datasets": [str(path) for path in outcome.datasets],
    }


def outcome_cases(outcome: Outcome) -> list[Case]:
    """The run is a case too, so that there is a failure whenever the exit status says so."""
    result = Case(
        outcome.campaign, "every point is measured", "fail" if outcome.problems else "pass", outcome.problems
    )
    return [result, *(claim_case(outcome.campaign, each) for each in outcome.claims)]
