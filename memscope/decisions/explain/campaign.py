"""The campaign that `explain` leaves: the neighbours that it measured, with each dial as a list."""

from collections.abc import Sequence

from memscope.decisions.explain.answer import Answer
from memscope.decisions.explain.evidence import ALONE
from memscope.decisions.explain.neighbours import CACHE, MEMORY, Neighbour, Neighbours
from memscope.decisions.explain.sampler import Sampler
from memscope.workflow.chain import Keys

_EXPERIMENT, _BANDWIDTH = "neighbours", "bandwidth"
_ROUNDS = 5


def _dial(neighbours: Sequence[Neighbour], key: str) -> Keys:
    values = dict.fromkeys(each.stress.get(key, "none") for each in neighbours)
    return {**neighbours[0].case, "stress": {**neighbours[0].stress, key: list(values)}}


def _figure(case: str | list[str], x: str, title: str, name: str) -> Keys:
    return {"title": title, "name": name, "where": {"case": case}, "x": x, "relative_to": {"case": ALONE}}


def campaign_of(answer: Answer, neighbours: Neighbours, sampler: Sampler, title: str) -> Keys:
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
    return {
        "title": f"What slows {title}",
        "experiment": {_EXPERIMENT: sampler.experiment(cases, _ROUNDS)},
        "figure": figures,
    }
