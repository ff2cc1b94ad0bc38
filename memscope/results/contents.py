"""Which files stand behind an experiment's records, as its dataset states them."""

import json

from memscope.campaign.accesses import SUFFIX
from memscope.planner.plan import ExperimentPlan, Plan
from memscope.results.ledger import Ledger
from memscope.results.records import Content


def contents_attribute(plan: Plan, experiment: ExperimentPlan, ledger: Ledger) -> dict[str, str]:
    """From the runs that made its records, never from the files as they are now.

    A run that stored no digests is counted, so that a part of the list cannot pass for the whole.
    """
    files = {entry.file for point in experiment.points for _, entry in ledger.entries(point) if entry}
    headers = [run.header for run in ledger.runs if run.path in files]
    numbers = {number for point in experiment.points for number in plan.points[point].groups}
    groups = [plan.groups[number] for number in numbers]
    programs = [group.program for group in groups if group.program]
    tasks = {"", *(program.what for program in programs)}
    inputs = {name for program in programs for name, _ in getattr(program, "files", ())}
    placements = {placed.written for program in programs if (placed := getattr(program, "placement", None))}
    loops = {plan.tables.loops[group.workload.loop].access + SUFFIX for group in groups}

    def is_used(content: Content) -> bool:
        if content.kind == "loop":
            return content.name.lower() in loops
        if content.kind == "placement":
            return content.name in placements
        return content.name in inputs if content.kind == "input" else content.task in tasks

    used = dict.fromkeys(each for header in headers for each in header.contents if is_used(each))
    stated = {
        "files": [each.model_dump() for each in used],
        "runs_without": sum(not header.contents for header in headers),
    }
    return {"contents": json.dumps(stated)}
