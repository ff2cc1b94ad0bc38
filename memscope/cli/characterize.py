"""`memscope characterize`: a machine's profile, and whether it still holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Engine, Label, PlatformName, Pools, Results, Ssh, parsed
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Answer, Json, Junit, answering
from memscope.errors import InputError
from memscope.inputs.units import parse_share

if TYPE_CHECKING:
    from memscope.decisions.characterize.check import Checked
    from memscope.decisions.profile import Profile
    from memscope.report.junit import Case
    from memscope.workflow.chain import CampaignChain


def characterize(
    *,
    log: Annotated[
        Path | None,
        Parameter(
            name="--from", help="Measure nothing: read the caches from a log of sbc-bench or tinymembench."
        ),
    ] = None,
    check: Annotated[
        Path | None, Parameter(help="Only test that the machine matches this profile; exit 1 if not.")
    ] = None,
    threshold: Annotated[
        str | None, Parameter(help="With --check: the smallest change that counts; 30% by default.")
    ] = None,
    platform: PlatformName = "host",
    ssh: Ssh = None,
    engine: Engine = None,
    pool: Pools = None,
    cluster: Annotated[list[str] | None, Parameter(help="Only this cluster. May be repeated.")] = None,
    results: Results = Path("results"),
    label: Label = "",
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Measure a machine's caches and pools, and write its profile, an overlay and a report."""
    if (as_json or junit) and not check:
        raise InputError(
            f"{'--json' if as_json else '--junit'} belongs to --check, which gives a verdict",
            "Leave it out, or add --check PROFILE. A profile itself is JSON.",
        )
    if log:
        of_a_machine = {"check": check, "threshold": threshold, "ssh": ssh, "engine": engine, "pool": pool}
        if given := [name for name, value in of_a_machine.items() if value]:
            raise InputError("--from reads a log, and uses no machine", f"Leave out --{given[0]}.")
        _from_log(log, "" if platform == "host" else platform, cluster or [], label, results)
        return 0
    if check and (pool or cluster):
        raise InputError("--check tests all that the profile holds", "Leave out --pool and --cluster.")
    if threshold and not check:
        raise InputError("--threshold belongs to --check", "Leave it out, or add --check PROFILE.")
    share = float(parsed("threshold", parse_share, threshold or "30%", "30% or 0.3"))

    from memscope.decisions.profile import read_profile
    from memscope.workflow.chain import CampaignChain, lone_platform
    from memscope.workflow.planning import Options
    from memscope.workflow.progress import ProgressDisplay

    profile = read_profile(check) if check else None
    if profile and engine and engine.lower() not in ("auto", profile.engine):
        raise InputError(f"the profile was measured with the {profile.engine} port", "Leave out --engine.")
    options = Options((platform,), ssh, profile.engine if profile else engine, label=label, fresh=True)
    machine = lone_platform(options)
    with (
        answering("characterize --check", as_json=as_json, junit=junit) as answer,
        CampaignChain(machine, options, results / "characterize" / machine.name, ProgressDisplay()) as chain,
    ):
        if profile:
            return _check(chain, profile, share, answer)
        _survey(chain, pool or [], cluster or [], results)
    return 0


def _survey(chain: "CampaignChain", pools: list[str], clusters: list[str], results: Path) -> None:
    from memscope.decisions.characterize.overlay import overlay_source
    from memscope.decisions.characterize.page import write_profile_page
    from memscope.decisions.characterize.survey import characterize
    from memscope.report.index import write_index
    from memscope.results.ownership import check_replaceable, replacing_ours

    folder = chain.folder
    for name in ("profile.json", "profile.dtso", "report.html"):
        check_replaceable(folder / name)
    check_replaceable(results / "index.html")
    survey = characterize(chain, pools, clusters)
    profile = survey.profile
    for name, text in {"profile.json": profile.text(), "profile.dtso": overlay_source(profile)}.items():
        with replacing_ours(folder / name) as partial:
            partial.write_text(text, "utf-8")
    write_profile_page(profile, survey.figures, folder / "report.html", chain.connected.verification)
    write_index(results)
    _show(profile)
    print(f"Profile: {folder / 'profile.json'}\nOverlay: {folder / 'profile.dtso'}")
    print(f"Report: {folder / 'report.html'}")


def _from_log(log: Path, platform: str, clusters: list[str], label: str, results: Path) -> None:
    from memscope.campaign.reading import file_stem
    from memscope.decisions.characterize.curve_figure import draw_curves
    from memscope.decisions.characterize.logged import check_same_log, profile_from_log
    from memscope.decisions.characterize.page import origin, write_profile_page
    from memscope.report.index import write_index
    from memscope.results.ownership import check_replaceable, replacing_ours
    from memscope.workflow.folder import writing_to

    profile = profile_from_log(log, platform, clusters, label)
    folder = results / "characterize" / file_stem(profile.platform)
    out, figure, report = (folder / name for name in ("profile.json", "curves.png", "report.html"))
    with writing_to(folder):
        for path in (out, figure, report, results / "index.html"):
            check_replaceable(path)
        check_same_log(out, profile)
        with replacing_ours(out) as partial:
            partial.write_text(profile.text(), "utf-8")
        draw_curves(profile, figure)
        write_profile_page(profile, [figure], report)
        write_index(results)
    print(printable(origin(profile)))
    _show(profile)
    print(f"Profile: {out}\nReport: {report}")


def _show(profile: "Profile") -> None:
    from memscope.decisions.characterize.page import listings
    from memscope.decisions.profile import EMULATED
    from memscope.decisions.states import profile_heading

    if heading := profile_heading(profile):
        print("", printable(heading), sep="\n")
    for listing in listings(profile):
        print("", listing.title, *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print("", *map(printable, profile.warnings), *[EMULATED] * profile.emulated, sep="\n")


def _check(chain: "CampaignChain", profile: "Profile", threshold: float, answer: Answer) -> int:
    from memscope.decisions.characterize.check import check
    from memscope.decisions.states import profile_heading

    checked, name = check(chain, profile, threshold), chain.connected.platform.name
    warnings = []
    if heading := " ".join([profile_heading(profile), *checked.changes]).strip():
        warnings.append(heading)
        print(printable(heading))
    rows = [(each.what, each.was, each.now, "MOVED" * each.moved) for each in checked.findings]
    for line in columns([("", "profile", "now", ""), *rows]) if rows else ():
        print(line)
    here = chain.machine.address
    if profile.address and (profile.address, profile.serial) != (here, chain.machine.serial):
        warnings.append(f"The profile was measured on another machine, at {profile.address}; this is {here}.")
        print(printable(warnings[-1]))
    status, conclusion = _conclusion(checked, name, profile, threshold)
    print(printable(conclusion))
    fields = {
        "platform": name,
        "emulated": profile.emulated,
        "threshold": threshold,
        "conclusion": conclusion,
        "findings": [
            {
                "what": each.what,
                **dict(zip(("profile", "now"), each.values or (each.was, each.now), strict=True)),
                "unit": each.unit,
                "result": "fail" if each.moved else "pass",
            }
            for each in checked.findings
        ],
        "unsteady": checked.unsteady,
        "warnings": warnings,
    }
    return answer.give(status, fields, _cases(checked, f"characterize --check on {name}", profile))


def _conclusion(checked: "Checked", name: str, profile: "Profile", threshold: float) -> tuple[int, str]:
    from memscope.analysis.change import CANNOT_TELL, CHANGED, PASSED

    if moved := [each.what for each in checked.findings if each.moved]:
        return CHANGED, f"{name} does not match the profile of {profile.platform}: {'; '.join(moved)}."
    if unsteady := "; ".join(checked.unsteady):
        return CANNOT_TELL, f"Cannot tell: {name} kept changing while this was measured: {unsteady}."
    if profile.emulated:
        return (
            PASSED,
            f"{name} has the CPUs and pools of its profile. It is EMULATED, so no time was checked.",
        )
    return PASSED, f"{name} matches its profile: no figure has clearly moved by over {threshold:.0%}."


def _cases(checked: "Checked", suite: str, profile: "Profile") -> list["Case"]:
    """The facts are one case, since only those that differ are findings."""
    from memscope.report.junit import Case

    facts = [f"{each.what} is {each.now}, and was {each.was}" for each in checked.findings if not each.values]
    cases = [Case(suite, "CPUs, caches and pools", "fail" if facts else "pass", facts)]
    for each in (each for each in checked.findings if each.values):
        cases.append(
            Case(suite, each.what, "fail" if each.moved else "pass", [f"{each.now}; was {each.was}"])
        )
    cases += (Case(suite, what, "unclear", ["The machine kept changing."]) for what in checked.unsteady)
    return cases + [Case(suite, "times", "skipped", ["It is emulated."])] * profile.emulated
