"""The victim: the one point that an experiment has without its stress."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from memscope.activities.users_program import UsersProgram
from memscope.campaign.experiment import IDLE, Experiment, read_experiment
from memscope.campaign.reading import Campaign
from memscope.campaign.suite import SUITE, has_a_suite
from memscope.campaign.sweep import single
from memscope.errors import InputError, suggest
from memscope.inputs.document import Document
from memscope.inputs.validation import fold_keys
from memscope.planner.lookup import lookup_on
from memscope.planner.planner import make_plan
from memscope.planner.sieves import whole_of
from memscope.workflow.chain import CampaignChain, Keys

_THE_SEARCHS = ("stress", "stressors", "samples", "rounds", "seed", "cases")
_OF_NEIGHBOURS = {"stress", "stressors", "background"}


@dataclass(frozen=True)
class Victim:
    keys: Keys
    """Its experiment's keys, as they were written."""
    taken: tuple[int, ...]
    """Its CPUs, and then those of background activities."""
    pool: str
    period: int = 0
    """The ns from one of its jobs to the next, where that is set."""


def _table_of(document: Document, name: str) -> dict[str, object]:
    tables = fold_keys(document.data)["experiment"]
    assert isinstance(tables, Mapping)
    return fold_keys(tables[name])


def choose_experiment(campaign: Campaign, only: str | None) -> Experiment:
    experiment, *others = campaign.select((only,) if only else ())
    document, path = campaign.document, ("experiment", experiment.name)
    if has_a_suite(document):
        raise InputError(
            "a victim cannot come from a suite",
            "Remove the table, and give the task its sources, files, args and cflags.",
            document.locate((SUITE,), key=True),
        )
    if others:
        names = (each.name for each in campaign.experiments)
        raise InputError(
            "there are several experiments",
            f"Name the victim with --only. {suggest('', names)}",
            document.locate(("experiment",)),
        )
    table = _table_of(document, experiment.name)
    cases = table.pop("cases", {})
    assert isinstance(cases, Mapping)
    if any(fold_keys(case).keys() - _OF_NEIGHBOURS for case in cases.values()):
        raise InputError(
            "a victim has no cases, but for those that only choose its neighbours",
            "Give one observed activity.",
            document.locate((*path, "cases"), key=True),
        )
    return read_experiment(experiment.name, table, document) if cases else experiment


def find_victim(chain: CampaignChain, experiment: Experiment) -> Victim:
    (case,) = experiment.cases
    counts = {"stressors": single(0), "samples": single(1), "rounds": single(1), "seed": single(0)}
    alone = replace(case, settings=case.settings.model_copy(update={"stress": None, **counts}))
    connected = chain.connected
    connected.survey_for([experiment])
    plan = make_plan(
        [replace(experiment, cases=(alone,))],
        *connected.probed,
        connected.port,
        lookup=lookup_on(connected.target),
    )
    if swept := [name for name, values in plan.experiments[0].dimensions.items() if len(values) > 1]:
        raise InputError(
            f"a victim is one point, and {swept[0]} has several values",
            "Keep one.",
            case.document.locate(case.path(*filter(None, plan.experiments[0].keys[swept[0]]))),
        )
    groups = [group for group in plan.groups_of(plan.points[0]) if group.role != IDLE]
    own = (
        (program.heap or 0)
        if isinstance(program := groups[0].program, UsersProgram)
        else groups[0].workload.pool
    )
    table = _table_of(case.document, experiment.name)
    return Victim(
        keys={key: value for key, value in table.items() if key not in _THE_SEARCHS},
        taken=tuple(cpu for group in groups for cpu in group.cpus),
        pool=whole_of(plan.tables.pools[own]).name,
        period=program.period if program else 0,
    )
