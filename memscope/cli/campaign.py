"""`memscope campaign`: run, check and write campaigns."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from memscope.cli.options import PLATFORM_HELP, Engine, Results, Ssh
from memscope.cli.text import columns, tell
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError, Location

if TYPE_CHECKING:
    from memscope.workflow.planning import Options

app = App(name="campaign", help="Run, check and write campaigns.")

_File = Annotated[str, Parameter(help="Looked for here, in campaigns/, then among the shipped ones.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class _Choice:
    platform: Annotated[list[str] | None, Parameter(help=f"{PLATFORM_HELP} May be repeated.")] = None
    ssh: Ssh = None
    engine: Engine = None
    only: Annotated[list[str] | None, Parameter(help="Only this experiment. May be repeated.")] = None

    def options(self) -> "Options":
        from memscope.workflow.planning import Options

        return Options(tuple(self.platform or ()), self.ssh, self.engine, tuple(self.only or ()))


_AS_WRITTEN = _Choice()


@app.command
def run(
    file: _File,
    /,
    *,
    choice: _Choice = _AS_WRITTEN,
    results: Results = Path("results"),
    label: Annotated[str | None, Parameter(help="State that no probe sees, such as a bitstream.")] = None,
    fresh: Annotated[bool, Parameter(help="Measure everything anew; old records stay.")] = False,
    reuse: Annotated[bool, Parameter(help="Measure only what has no record, even across runs.")] = False,
    offline: Annotated[bool, Parameter(help="Redraw from the records, without the machine.")] = False,
    executor: Annotated[str, Parameter(help="local, or slurm: a job for each platform.")] = "local",
    node: Annotated[
        list[str] | None, Parameter(help="A Slurm node, as a platform of that name. May be repeated.")
    ] = None,
    quiet: Annotated[bool, Parameter(help="Print only errors and the report's path.")] = False,
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Measure a campaign, and make the datasets, the figures and the report.

    Exit 1 if a point or a claim fails; 3 if a claim is unclear; 2 for bad input.
    """
    from memscope.cli.outcome_view import outcome_cases, outcome_fields, show_outcome
    from memscope.workflow.driver import run_campaign
    from memscope.workflow.progress import ProgressDisplay

    options = replace(choice.options(), label=label, fresh=fresh, reuse=reuse, offline=offline)
    options = replace(options, executor=executor.lower(), nodes=tuple(node or ()))
    with answering("campaign run", as_json=as_json, junit=junit) as answer:
        outcome = run_campaign(file, options, results, ProgressDisplay(quiet=quiet))
        answer.give(outcome.status, outcome_fields(outcome) if as_json else {}, outcome_cases(outcome))
        show_outcome(outcome, quiet=quiet)
    return outcome.status


@app.command
def check(
    file: _File,
    /,
    *,
    choice: _Choice = _AS_WRITTEN,
    points: Annotated[bool, Parameter(help="List each point's CPUs and pools.")] = False,
) -> None:
    """Validate a campaign, and show its dimensions, points, memory and time. Nothing is written."""
    from memscope.campaign.reading import read_campaign
    from memscope.cli.plan_view import claim_lines, plan_lines, point_lines
    from memscope.workflow.planning import platforms_for
    from memscope.workflow.preview import preview

    options, campaign = choice.options(), read_campaign(file)
    for each in platforms_for(campaign, options):
        planned = preview(campaign, each, options, tell)
        print(*plan_lines(f"{campaign.name} on {each.name}", planned), sep="\n")
        for line in claim_lines(campaign.claims, planned.plan, each.name):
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
        str | None, Parameter(name="--from", help="Copy this campaign, such as a shipped one.")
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
            f"cannot be created: {error.strerror}", "Give another name.", Location(str(path))
        ) from None
    print(f"Wrote {path}. Edit it, and give it to `memscope campaign check` or `memscope campaign run`.")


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
