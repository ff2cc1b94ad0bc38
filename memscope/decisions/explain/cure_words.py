"""A cure in sentences, as a table, as the commands that apply it, and as JSON."""

import shlex
from collections.abc import Iterator, Sequence
from math import isnan

from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.decisions.explain.cure import Cure, Trial
from memscope.decisions.explain.data import ratio_json
from memscope.decisions.explain.neighbours import BESIDE
from memscope.decisions.explain.restrictions import BANKS, COLOURS, PACING, REGULATOR, Restriction
from memscope.decisions.listing import Listing
from memscope.inputs.cpulist import format_cpu_list
from memscope.isolation.mechanism import commands_by_hand
from memscope.machine.model import Machine
from memscope.planner.plan import Plan
from memscope.report.junit import Case, Result
from memscope.resources import shipped
from memscope.runner.debugfs_plan import numbered_pools

_RESULTS: dict[str, Result] = {"cured": "pass", "needless": "pass", "incurable": "fail", "unclear": "unclear"}


def _target(cure: Cure) -> str:
    return "its deadline" if cure.target is None else f"a slowdown under {cure.target:.2f}×"


def _outcome(trial: Trial, cure: Cure) -> str:
    if cure.target is None:
        return f"{trial.missed:,} of {trial.jobs:,} jobs late"
    return trial.slowdown.with_interval


def _cost(trial: Trial) -> str:
    return "not measured" if isnan(trial.kept) else f"{max(0, 1 - trial.kept):.0%} of their bandwidth"


def cure_sentences(cure: Cure) -> Iterator[str]:
    if cure.found is None:
        lead = {
            "needless": "It needs no cure",
            "incurable": "No cure was found",
            "unclear": "The cure is unclear",
        }
        yield f"{lead[cure.verdict]} for {_target(cure)}: {cure.reason}."
        return
    found = cure.found
    yield f"The cure, for {_target(cure)}: {found.restriction.words}."
    beside = ", ".join(each.words for each in cure.covered)
    yield f"On fresh samples, the worst was then {_outcome(found, cure)}, beside any of: {beside}."
    if isnan(found.kept):
        yield "What that costs the neighbours is not known, since nothing counts their work."
    else:
        yield f"It costs the worst of those neighbours {_cost(found)}."
    yield from _shortfalls(cure)


def _shortfalls(cure: Cure) -> Iterator[str]:
    """Why a setting that was confirmed may still leave the program short of its target."""
    if cure.uncovered:
        others = ", ".join(each.words for each in cure.uncovered)
        yield f"It cannot be applied to these, which may miss the target too: {others}."
    if cure.found and cure.found.restriction.mechanism == PACING:
        yield "Nothing on this machine enforces a budget, so real neighbours may not keep to it."


def cure_table(cure: Cure) -> Iterator[Listing]:
    rows: list[Sequence[str]] = [
        (name, _outcome(trial, cure), _cost(trial), trial.restriction.words)
        for name, trial in cure.best.items()
    ]
    rows += [(name, "not tried", "", reason) for name, reason in cure.refused.items()]
    if rows:
        heading = ("mechanism", "result", "cost to neighbours", "setting")
        yield Listing("All mechanisms", [heading, *rows], numeric=False)


def _loading(restriction: Restriction, machine: Machine, platform: str) -> Iterator[str]:
    """The regulator, colours and banks are the module's. Its new pools come after the machine's own."""
    load, key = f"memscope platform load {platform}", restriction.mechanism
    if key == REGULATOR:
        yield load
    if key in (COLOURS, BANKS):
        yield f"{load} --{key} {restriction.of_victim[key]} --{key} other"
        sources = shlex.quote(str(shipped("templates") / "heap"))
        yield f"cc -O2 -shared -fPIC -pthread {sources}/*.c -o heap.so"
        yield "# For a board, use its compiler, and copy heap.so to the folder where the next lines run."
        for pool, program in enumerate(("PROGRAM", "NEIGHBOUR"), len(numbered_pools(machine))):
            yield f"MEMSCOPE_HEAP=device:/dev/upool{pool} LD_PRELOAD=$PWD/heap.so {program}"


def cure_commands(cure: Cure, plan: Plan, rerun: str, platform: str) -> list[str]:
    """`plan` has the cured point, and `rerun` measures it again."""
    assert cure.found
    restriction, point = cure.found.restriction, plan.points[plan.experiments[0].cells[0].point]
    cpus = {group.role: format_cpu_list(sorted(group.cpus)) for group in plan.groups_of(point)}
    lines = [*_loading(restriction, plan.machine, platform), *commands_by_hand(point)]
    lines.append(f"taskset -a -p -c {cpus[OBSERVED]} PROGRAM_PID")
    lines.append(f"taskset -a -p -c {cpus.get(STRESS) or cpus[BESIDE]} NEIGHBOUR_PID")
    if restriction.mechanism == PACING:
        budget = restriction.of_neighbours["budget"]
        lines.append(f"# Each neighbour must keep to {budget} itself.")
    return [*lines, f"{rerun}  # measures the cure again"]


def cure_json(cure: Cure, commands: Sequence[str]) -> dict[str, object]:
    whole: dict[str, object] = {"verdict": cure.verdict, "target": cure.target or "deadline"}
    if (found := cure.found) is None:
        return whole | {"reason": cure.reason, "not_tried": cure.refused}
    return whole | {
        "mechanism": found.restriction.mechanism,
        "neighbours": found.restriction.of_neighbours,
        "observed": found.restriction.of_victim,
        **ratio_json(found.slowdown),
        **({"missed": found.missed, "jobs": found.jobs} if found.jobs else {}),
        "neighbours_keep": round(found.kept, 3),
        "not_covered": [each.words for each in cure.uncovered],
        "not_tried": cure.refused,
        "commands": commands,
    }


def cure_case(cure: Cure, suite: str) -> Case:
    result = "unclear" if any(_shortfalls(cure)) else _RESULTS[cure.verdict]
    return Case(suite, f"a cure for {_target(cure)}", result, list(cure_sentences(cure)))
