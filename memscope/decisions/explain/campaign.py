"""The campaign that `explain` leaves: the neighbours that it measured, with each dial as a list."""

from collections.abc import Sequence

from memscope.decisions.explain.answer import Answer
from memscope.decisions.explain.cure import Cure
from memscope.decisions.explain.evidence import ALONE
from memscope.decisions.explain.neighbours import CACHE, MEMORY, Neighbour, Neighbours
from memscope.decisions.explain.sampler import Sampler
from memscope.workflow.chain import Keys

_EXPERIMENT, _BANDWIDTH = "neighbours", "bandwidth"
CURE = "cure"
_ROUNDS = 5


def _dial(neighbours: Sequence[Neighbour], key: str) -> Keys:
    values = dict.fromkeys(each.activity.get(key, "none") for each in neighbours)
    return {**neighbours[0].case, "stress": {**neighbours[0].activity, key: list(values)}}


def _figure(case: str | list[str], x: str, title: str, name: str) -> Keys:
    shown = {"where": {"case": case}, "x": x, "relative_to": {"case": ALONE}}
    return {"experiment": _EXPERIMENT, "title": title, "name": name, **shown}


def cured_cases(cure: Cure) -> dict[str, Keys]:
    """The worst neighbour, free and then restricted."""
    assert cure.found
    worst = cure.covered[0]
    return {ALONE: {}, "free": worst.case, CURE: cure.found.restriction.applied_to(worst).case}


def campaign_of(
    answer: Answer, neighbours: Neighbours, sampler: Sampler, title: str, cure: Cure | None
) -> Keys:
    rows = [row for row in (*answer.channels, *answer.beside) if row.neighbour and row.rounds]
    cases: dict[str, Keys] = {ALONE: {}, **{row.name: row.neighbour.case for row in rows if row.neighbour}}
    plain = [name for name in cases if name not in (ALONE, CACHE, MEMORY)]
    figures = []
    if CACHE in cases:
        cases[CACHE] = _dial(neighbours.of(CACHE), "size")
        figures.append(_figure(CACHE, "stress_size", "Against cache taken", CACHE))
    if MEMORY in cases:
        accesses = [each for each in neighbours.of(MEMORY) if each.is_essential]
        cases[MEMORY] = _dial(accesses, "access")
        figures.append(_figure(MEMORY, "stress_access", "Against each load on the memory", MEMORY))
    if len(answer.memory.steps) > 1:
        cases[_BANDWIDTH] = _dial([step.neighbour for step in answer.memory.steps], "budget")
        figures.append(_figure(_BANDWIDTH, "stress_budget", "Against bandwidth taken", _BANDWIDTH))
    if plain:
        figures.append(_figure(plain, "case", "Against the other channels", "others"))
    experiments = {_EXPERIMENT: sampler.experiment(cases, _ROUNDS)}
    if cure and cure.found:
        experiments[CURE] = sampler.experiment(cured_cases(cure), 2 * _ROUNDS)
        figures.append({**_figure(["free", CURE], "case", "The cure", CURE), "experiment": CURE})
    return {"title": f"What slows {title}", "experiment": experiments, "figure": figures}
