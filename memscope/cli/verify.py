"""`memscope platform verify`: whether memscope's own assumptions hold on a machine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Engine, Label, PlatformName, Results, Ssh
from memscope.cli.text import printable
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError, suggest

if TYPE_CHECKING:
    from memscope.decisions.verify.check import Check
    from memscope.report.junit import Case
    from memscope.results.verification import Outcome

_EMULATED = (
    "{} is an EMULATOR. It models no caches and no time, so the checks of those should fail there."
    " Its verdicts say nothing of real hardware."
)
_INDENT = " " * 9


def verify(
    platform: PlatformName = "host",
    *,
    only: Annotated[
        list[str] | None, Parameter(help="Only this check. May be repeated.", metavar="NAME")
    ] = None,
    as_json: Json = False,
    junit: Junit = None,
    ssh: Ssh = None,
    engine: Engine = None,
    results: Results = Path("results"),
    label: Label = "",
) -> int:
    """Test memscope's own assumptions on a machine, and keep the outcome for later runs."""
    from memscope.decisions.verify.bench import Bench
    from memscope.decisions.verify.run import run_checks
    from memscope.resources import verify_folder
    from memscope.workflow.chain import CampaignChain, lone_platform
    from memscope.workflow.planning import Options
    from memscope.workflow.progress import ProgressDisplay
    from memscope.workflow.verified import keep_outcomes, verification_file

    with answering("platform verify", as_json=as_json, junit=junit) as answer:
        checks = _chosen(only or [])
        options = Options((platform,), ssh, engine, label=label, fresh=True)
        loaded = lone_platform(options)
        folder = results / "platform-verify" / loaded.name
        with CampaignChain(loaded, options, folder, ProgressDisplay(), verify_folder()) as chain:
            before, emulated, port = (
                chain.connected.verification,
                chain.machine.emulated,
                chain.connected.port,
            )
            outcomes = run_checks(Bench(chain), checks)
        standing = [each for each in before.updated(outcomes).failures if each not in outcomes]
        lines = [_EMULATED.format(loaded.name)] if emulated else []
        lines += [line for outcome in outcomes for line in _outcome_lines(outcome)]
        lines += ["", f"{loaded.name}, in the {port} port: {_tally(outcomes)}."]
        lines += [
            f"The failure of {each.check} on {each.at[:10]} stands until it passes." for each in standing
        ]
        print(*map(printable, lines), sep="\n")
        keep_outcomes(before.state, label, outcomes)
        fields = {
            "platform": loaded.name,
            "engine": port,
            "emulated": emulated,
            "checks": {each.check: each.model_dump(mode="json", exclude={"check"}) for each in outcomes},
            "earlier_failures": [each.check for each in standing],
        }
        files = {"outcomes": verification_file(before.state, label)}
        return answer.give(_cases(loaded.name, outcomes), lambda: fields, files)


def _chosen(only: Sequence[str]) -> list["Check"]:
    from memscope.decisions.verify.check import all_checks

    names, wanted = [check.name for check in all_checks()], [name.lower() for name in only]
    for name in wanted:
        if name not in names:
            raise InputError(f'--only: there is no check "{name}"', suggest(name, names))
    return [check for check in all_checks() if not wanted or check.name in wanted]


def _cases(platform: str, outcomes: Sequence["Outcome"]) -> list["Case"]:
    from memscope.report.junit import Case
    from memscope.report.verification import outcome_details

    suite = f"platform verify on {platform}"
    return [Case(suite, each.check, each.verdict, [*outcome_details(each)]) for each in outcomes]


def _tally(outcomes: Sequence["Outcome"]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return (
        f"{counts['pass']} passed, {counts['fail']} failed, {counts['unclear']} unclear,"
        f" {counts['skipped']} skipped"
    )


def _outcome_lines(outcome: "Outcome") -> Iterator[str]:
    from memscope.report.verification import outcome_details

    verdict = "FAIL" if outcome.verdict == "fail" else outcome.verdict
    yield f"{verdict:<8} {outcome.check}: {outcome.says}"
    yield from (_INDENT + line for line in outcome_details(outcome))
