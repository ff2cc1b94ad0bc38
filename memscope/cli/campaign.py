"""`memscope campaign`: run, check and write campaigns."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from memscope.cli.names import campaign_names
from memscope.cli.options import (
    A_LABEL,
    MACHINE,
    OPTIONS,
    RESULTS,
    Engine,
    Flag,
    Fresh,
    PlatformNames,
    Results,
    Ssh,
)
from memscope.cli.text import columns, tell
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError, Location

if TYPE_CHECKING:
    from memscope.workflow.planning import Options

app = App(name="campaign", group_parameters=OPTIONS)

_File = Annotated[
    str,
    Parameter(help="A file here or in campaigns/, or a shipped campaign's name.", completer=campaign_names),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class _Choice:
    platform: PlatformNames = None
    ssh: Ssh = None
    engine: Engine = None
    only: Annotated[
        list[str] | None, Parameter(help="Only this experiment. May be repeated.", metavar="NAME")
    ] = None
    suite: Annotated[
        str | None, Parameter(help="Your copy of RT-Bench, whose SD-VBS is to run.", metavar="DIR")
    ] = None

    def options(self) -> "Options":
        from memscope.workflow.planning import Options

        platforms, only = tuple(self.platform or ()), tuple(self.only or ())
        return Options(platforms, self.ssh, self.engine, only, suite=self.suite)


_AS_WRITTEN = _Choice()


@app.command
def run(
    file: _File,
    /,
    *,
    choice: _Choice = _AS_WRITTEN,
    results: Results = Path("results"),
    label: Annotated[str | None, A_LABEL] = None,
    fresh: Fresh = False,
    reuse: Annotated[
        Flag, Parameter(help="Measure only what has no record, even across runs.", group=RESULTS)
    ] = False,
    offline: Annotated[
        Flag, Parameter(help="Redraw from the records, without the machine.", group=RESULTS)
    ] = False,
    executor: Annotated[
        str, Parameter(help="local, or slurm: a job for each platform.", metavar="NAME", group=MACHINE)
    ] = "local",
    node: Annotated[
        list[str] | None,
        Parameter(
            help="A Slurm node, as a platform of that name. May be repeated.", metavar="NAME", group=MACHINE
        ),
    ] = None,
    quiet: Annotated[Flag, Parameter(help="Print only what went wrong, and the report's path.")] = False,
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Measure a campaign, judge its claims, and make the datasets, the figures and the report."""
    from memscope.cli.outcome_view import is_a_gate, outcome_cases, outcome_fields, show_outcome
    from memscope.workflow.driver import run_campaign
    from memscope.workflow.progress import ProgressDisplay

    options = replace(choice.options(), label=label, fresh=fresh, reuse=reuse, offline=offline)
    options = replace(options, executor=executor.lower(), nodes=tuple(node or ()))
    with answering("campaign run", as_json=as_json, junit=junit) as answer:
        outcome = run_campaign(file, options, results, ProgressDisplay(quiet=quiet))
        show_outcome(outcome, quiet=quiet)
        return answer.give(
            outcome_cases(outcome),
            lambda: outcome_fields(outcome),
            {"report": outcome.report},
            says_result=is_a_gate(outcome) and not quiet,
        )


@app.command
def check(
    file: _File,
    /,
    *,
    choice: _Choice = _AS_WRITTEN,
    points: Annotated[Flag, Parameter(help="List each point's CPUs and pools.")] = False,
) -> None:
    """Validate a campaign, and show its dimensions, points, memory and time. Nothing is written."""
    from memscope.campaign.reading import read_campaign
    from memscope.cli.plan_view import claim_lines, plan_lines, point_lines
    from memscope.workflow.planning import platforms_for
    from memscope.workflow.preview import preview

    options, campaign = choice.options(), read_campaign(file, suite=choice.suite)
    for each in platforms_for(campaign, options):
        planned = preview(campaign, each, options, tell)
        print(*plan_lines(f"{campaign.name} on {each.name}", planned), sep="\n")
        for line in claim_lines(campaign.claims, planned):
            print(line)
        for line in point_lines(planned.plan) if points else ():
            print(line)


@app.command(name="compile")
def compile_only(
    file: _File,
    /,
    *,
    choice: _Choice = _AS_WRITTEN,
    results: Results = Path("results"),
) -> None:
    """Stop after the build, for reading the sources or running them by hand."""
    from memscope.workflow.driver import compile_campaign
    from memscope.workflow.progress import ProgressDisplay

    for folder in compile_campaign(file, choice.options(), results, ProgressDisplay()):
        module = " --module memscope.ko" if (folder / "memscope.ko").exists() else ""
        print(f"Built {folder}; the sources are in src/ there.")
        print(f"By hand, on the machine: ./agent{module} < requests.txt")


@app.command
def new(
    file: Annotated[Path, Parameter(help="The file to write.")] = Path("campaign.toml"),
    /,
    *,
    source: Annotated[
        str | None,
        Parameter(
            name="--from",
            help="Copy this campaign, such as a shipped one.",
            metavar="CAMPAIGN",
            completer=campaign_names,
        ),
    ] = None,
) -> None:
    """Write a commented campaign to start from."""
    from memscope.campaign.catalog import find_campaign
    from memscope.resources import shipped

    text = (find_campaign(source) if source else shipped("templates") / "starter.toml").read_bytes()
    path = file if file.suffix.lower() == ".toml" else Path(f"{file}.toml")
    try:
        with path.open("xb") as starter:
            starter.write(text)
    except OSError as error:
        raise InputError(
            f"cannot be created: {error.strerror}",
            "Give a new name, in a folder of your own.",
            Location(str(path)),
        ) from None
    print(f"Wrote {path}. Edit it, and give it to `memscope campaign check` or `memscope campaign run`.")


@app.command
def snakefile() -> None:
    """Write the Snakefile that makes every paper's figures, and its profile, into this folder."""
    from memscope.cli.snakefile import write_snakefile

    write_snakefile()


@app.command(name="list")
def list_campaigns() -> None:
    """List the shipped campaigns."""
    from memscope.campaign.catalog import shipped_campaigns
    from memscope.inputs.toml import read_toml

    rows = ((name, str(read_toml(path).data["title"])) for name, path in shipped_campaigns().items())
    print(*columns(rows), sep="\n")


@app.command
def schema() -> None:
    """Print the campaign language as JSON Schema, for editors."""
    from memscope.campaign.schema import campaign_schema

    print(json.dumps(campaign_schema(), indent=2))
