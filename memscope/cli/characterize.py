"""`memscope characterize`: a machine's profile, and whether it still holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import (
    A_THRESHOLD,
    MACHINE,
    Engine,
    Label,
    PlatformName,
    Pools,
    Results,
    Ssh,
    share_of,
)
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import VERDICT, Answer, Json, Junit, answering
from memscope.errors import InputError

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
            name="--from",
            help="Measure nothing: read the caches from a log of sbc-bench or tinymembench.",
            metavar="LOG",
        ),
    ] = None,
    check: Annotated[
        Path | None,
        Parameter(help="Only test that the machine matches this profile.", metavar="PROFILE", group=VERDICT),
    ] = None,
    threshold: Annotated[str | None, A_THRESHOLD, Parameter(show_default="30%", group=VERDICT)] = None,
    platform: PlatformName = "host",
    ssh: Ssh = None,
    engine: Engine = None,
    pool: Pools = None,
    cluster: Annotated[
        list[str] | None, Parameter(help="Only this cluster. May be repeated.", metavar="NAME", group=MACHINE)
    ] = None,
    results: Results = Path("results"),
    label: Label = "",
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    with answering("characterize", as_json=as_json, junit=junit) as answer:
        if not check and (junit or threshold):
            raise InputError(
                f"{'--junit' if junit else '--threshold'} belongs to --check, which gives a verdict",
                "Leave it out, or add --check PROFILE.",
            )
        if log:
            of_a_machine = {"check": check, "ssh": ssh, "engine": engine, "pool": pool}
            if given := [name for name, value in of_a_machine.items() if value]:
                raise InputError("--from reads a log, and uses no machine", f"Leave out --{given[0]}.")
            return _from_log(
                log, "" if platform == "host" else platform, cluster or [], label, results, answer
            )
        if check and (pool or cluster):
            raise InputError("--check tests all that the profile holds", "Leave out --pool and --cluster.")
        share = share_of(threshold or "30%")

        from memscope.decisions.profile import read_profile
        from memscope.workflow.chain import CampaignChain, lone_platform
        from memscope.workflow.planning import Options
        from memscope.workflow.progress import ProgressDisplay

        profile = read_profile(check) if check else None
        if profile and engine and engine.lower() not in ("auto", profile.engine):
            raise InputError(
                f"the profile was measured with the {profile.engine} port", "Leave out --engine."
            )
        options = Options((platform,), ssh, profile.engine if profile else engine, label=label, fresh=True)
        machine = lone_platform(options)
        with CampaignChain(
            machine, options, results / "characterize" / machine.name, ProgressDisplay()
        ) as chain:
            if profile:
                return _check(chain, profile, share, answer)
            return _survey(chain, pool or [], cluster or [], results, answer)


def _survey(
    chain: "CampaignChain", pools: list[str], clusters: list[str], results: Path, answer: Answer
) -> int:
    from memscope.decisions.characterize.overlay import overlay_source
    from memscope.decisions.characterize.page import write_profile_page
    from memscope.decisions.characterize.survey import characterize
    from memscope.report.index import write_index
    from memscope.results.ownership import check_replaceable, replacing_ours

    names = {"profile": "profile.json", "overlay": "profile.dtso", "report": "report.html"}
    files = {what: chain.folder / name for what, name in names.items()}
    for path in files.values():
        check_replaceable(path)
    check_replaceable(results / "index.html")
    survey = characterize(chain, pools, clusters)
    profile = survey.profile
    for what, text in {"profile": profile.text(), "overlay": overlay_source(profile)}.items():
        with replacing_ours(files[what]) as partial:
            partial.write_text(text, "utf-8")
    write_profile_page(profile, survey.figures, files["report"], chain.connected.verification)
    write_index(results)
    return _show(profile, files, answer)


def _from_log(
    log: Path, platform: str, clusters: list[str], label: str, results: Path, answer: Answer
) -> int:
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
    return _show(profile, {"profile": out, "report": report}, answer)


def _show(profile: "Profile", files: dict[str, Path], answer: Answer) -> int:
    from memscope.decisions.characterize.page import listings
    from memscope.decisions.profile import EMULATED
    from memscope.decisions.states import profile_heading

    if heading := profile_heading(profile):
        print("", printable(heading), sep="\n")
    for listing in listings(profile):
        print("", listing.title, *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print("", *map(printable, profile.warnings), *[EMULATED] * profile.emulated, sep="\n")
    return answer.give([], lambda: profile.model_dump(include={"platform", "emulated", "warnings"}), files)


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
    conclusion = _conclusion(checked, name, profile, threshold)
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
    return answer.give(_cases(checked, f"characterize --check on {name}", profile), lambda: fields, {})


def _conclusion(checked: "Checked", name: str, profile: "Profile", threshold: float) -> str:
    if moved := [each.what for each in checked.findings if each.moved]:
        return f"{name} does not match the profile of {profile.platform}: {'; '.join(moved)}."
    if unsteady := "; ".join(checked.unsteady):
        return f"Cannot tell: {name} kept changing while this was measured: {unsteady}."
    if profile.emulated:
        return f"{name} has the CPUs and pools of its profile. It is EMULATED, so no time was checked."
    return f"{name} matches its profile: no figure has clearly moved by over {threshold:.0%}."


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
