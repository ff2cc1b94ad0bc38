"""`memscope place`: where each task's memory should lie."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Flag, Fresh, Label, PlatformName, Results, Ssh, seconds_of
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import VERDICT, Json, Junit, answering
from memscope.errors import BadValueError, InputError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from memscope.decisions.place.advice import Advice
    from memscope.decisions.place.verification import Placements, Trial, Verdict
    from memscope.decisions.profile import Profile
    from memscope.workflow.chain import CampaignChain


def place(
    profile: Annotated[Path, Parameter(help="The profile.json that `characterize` wrote.")],
    tasks: Annotated[Path, Parameter(help="A TOML file of tasks, or the pages.json of one.")],
    /,
    *,
    verify: Annotated[
        Flag, Parameter(help="Also run the campaign that tests the advice.", group=VERDICT)
    ] = False,
    heuristic: Annotated[Flag, Parameter(help="Only rank by importance, without the solver.")] = False,
    time: Annotated[str, Parameter(help="The longest that the solver may take.", metavar="TIME")] = "60s",
    platform: PlatformName = "host",
    ssh: Ssh = None,
    results: Results = Path("results"),
    label: Label = "",
    fresh: Fresh = False,
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    from dataclasses import replace

    from memscope.campaign.reading import file_stem
    from memscope.cli.place_answer import place_cases, place_fields
    from memscope.decisions.place.advice import advise, placement_json, state_heading
    from memscope.decisions.place.sensitivity import measure_heaps, measure_tasks
    from memscope.decisions.place.situation import Situation
    from memscope.decisions.place.taskset import read_taskset
    from memscope.decisions.place.verification import trials, verification_campaign
    from memscope.decisions.profile import EMULATED, read_profile
    from memscope.decisions.written import (
        campaign_beside,
        check_owner,
        note_owner,
        retire_campaign,
        write_campaign,
    )
    from memscope.results.ownership import check_replaceable, replacing_ours
    from memscope.workflow.chain import CampaignChain, lone_platform
    from memscope.workflow.planning import Options
    from memscope.workflow.progress import ProgressDisplay

    with ExitStack() as held:
        answer = held.enter_context(answering("place", as_json=as_json, junit=junit))
        seconds = seconds_of(time)
        situation = Situation(read_taskset(tasks), known := read_profile(profile))
        file = situation.taskset.path
        out, folder = campaign_beside(file, "verify"), results / "place" / file_stem(file.stem)
        check_owner(folder, tasks, out)
        check_replaceable(folder / "placement.json")
        options = Options((platform,), ssh, known.engine, label=label, fresh=fresh)
        chain = held.enter_context(
            CampaignChain(lone_platform(options), options, folder, ProgressDisplay(), file.parent)
        )
        if situation.to_measure or verify:
            _need_the_machine_of(known, chain)
        if situation.to_measure:
            situation = replace(situation, footprints=measure_heaps(chain, situation))
            situation = replace(situation, measured=measure_tasks(chain, situation))
        if heading := state_heading(situation):
            print(printable(heading))
        advice = advise(situation, seconds, heuristic=heuristic)
        note_owner(folder, tasks)
        with replacing_ours(folder / "placement.json") as partial:
            partial.write_text(placement_json(advice), "utf-8")
        _show(advice)
        notes = [EMULATED] if known.emulated else []
        print(*notes, sep="\n")
        files, unverifiable = {"placement": folder / "placement.json"}, ""
        judged: list[Verdict] = []
        try:
            found = trials(advice, _placements(advice, folder))
        except BadValueError as fault:
            # One of an earlier placement would pass for this one's.
            retire_campaign(out, chain.display.say)
            print(unverifiable := f"No campaign can verify this: {fault.cause}.")
        else:
            text = write_campaign(out, verification_campaign(found), chain.display.say, *notes)
            files["campaign"] = out
            if verify:
                chain.options = replace(options, fresh=True)
                judged, files["report"] = _verify(chain, text, found)
        cases = list(place_cases(advice, judged, unverifiable if verify else ""))
        return answer.give(cases, lambda: place_fields(advice, judged, unverifiable), files)


def _placements(advice: "Advice", folder: Path) -> "Placements":
    """Writes the one that a profiled task is held against."""
    from memscope.decisions.place.advice import reference_json
    from memscope.decisions.place.verification import Placements
    from memscope.results.ownership import replacing_ours

    taskset = advice.situation.taskset
    if taskset.profiled:
        with replacing_ours(folder / Placements().reference) as partial:
            partial.write_text(reference_json(advice.situation), "utf-8")
    way = os.path.relpath(folder.resolve(), taskset.path.parent.resolve())
    return Placements(*(f"{way}/{name}" for name in Placements()))


def _need_the_machine_of(profile: "Profile", chain: "CampaignChain") -> None:
    from memscope.decisions.characterize.check import assume_profile_line, changed_facts

    for each in changed_facts(profile, chain.machine):
        raise InputError(
            f"the tasks are to run, and {chain.connected.platform.name} is not the machine of this profile: "
            f"{each.what} is {each.now}, and was {each.was}",
            f"Name the machine with --platform; the profile's was {profile.platform}.",
        )
    assume_profile_line(chain, profile)


def _show(advice: "Advice") -> None:
    from memscope.decisions.place.advice import cautions, placement_rows, prediction_rows, reasons

    print(*columns(placement_rows(advice)), "", sep="\n")
    print(f"Predicted slowdown, against running alone with all memory in {advice.situation.reference}:")
    print(*columns(prediction_rows(advice), "  "), "", sep="\n")
    print(*map(printable, [*reasons(advice), *cautions(advice)]), sep="\n")


def _verify(chain: "CampaignChain", text: str, found: "Mapping[str, Trial]") -> tuple[list["Verdict"], Path]:
    """Each task's verdict, and the report."""
    from memscope.decisions.place.verification import verdicts, verification_heading, verification_warnings
    from memscope.decisions.states import measure_steadily

    measured = measure_steadily(chain, "verify", text, [each.state for each in found.values()], report=True)
    judged = list(verdicts(found, measured.datasets, emulated=chain.machine.emulated))
    rows = [
        (
            each.trial.task + (f" (as {each.trial.stand_in})" if each.trial.stand_in else ""),
            str(each.trial.predicted),
            str(each.measured),
            each.text,
        )
        for each in judged
    ]
    print("", *filter(None, [printable(verification_heading(found, measured.datasets))]), sep="\n")
    print(*columns([("task", "predicted", "measured (95% interval)", ""), *rows]), sep="\n")
    for warning in verification_warnings(judged):
        print(printable(warning))
    return judged, measured.folder.parent / "report.html"
