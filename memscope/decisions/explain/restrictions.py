"""The ways of restricting neighbours that a machine has, each as steps from the loosest to the tightest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.decisions.explain.neighbours import (
    BESIDE,
    CACHE,
    CLOCK,
    SIBLING,
    Neighbour,
    Neighbours,
    round_budget,
)
from memscope.inputs.units import parse_rate
from memscope.isolation.resctrl import MECHANISM as RESCTRL
from memscope.isolation.resctrl.offer import throttle_steps, way_counts
from memscope.machine.model import Machine
from memscope.planner.seating import OTHER_CACHES, OTHER_CORES
from memscope.report.labels import evenly
from memscope.workflow.chain import Keys

MOVE, WAYS, COLOURS, BANKS = "other CPUs", "cache_ways", "colours", "banks"
THROTTLE, REGULATOR, PACING = "throttle", "regulator", "pacing"
# Of what the neighbours move when they are free.
_RATE_SHARES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.42, 0.35, 0.28, 0.22, 0.17, 0.12, 0.08, 0.05, 0.025)
_VICTIMS_SHARES = ("12.5%", "25%", "50%", "75%", "87.5%")


@dataclass(frozen=True)
class Restriction:
    mechanism: str
    words: str
    of_neighbours: Keys
    of_victim: Keys = field(default_factory=dict)
    of_experiment: Keys = field(default_factory=dict)

    def applied_to(self, neighbour: Neighbour) -> Neighbour:
        if neighbour.channel == BESIDE:
            case: Keys = {"background": {BESIDE: {**neighbour.activity, **self.of_neighbours}}}
        else:
            stress = _elsewhere(neighbour) if self.mechanism == MOVE else neighbour.activity
            case = {**neighbour.case, STRESS: {**stress, **self.of_neighbours}}
        victim: Mapping[str, object] = {OBSERVED: self.of_victim} if self.of_victim else {}
        name = f"{neighbour.name}, with {self.words}"
        return replace(neighbour, name=name, case={**case, **victim, **self.of_experiment})


def _elsewhere(neighbour: Neighbour) -> Keys:
    """The same work, for CPUs on which its channel would be refused."""
    if neighbour.channel == CACHE:
        return {"access": "read", "width": "line", "size": neighbour.activity["size"]}
    return {"channel": CLOCK} if neighbour.channel == SIBLING else neighbour.activity


def _rates(rate: float) -> list[str]:
    return list(dict.fromkeys(f"{round_budget(share * rate)} MB/s" for share in _RATE_SHARES))


def _throttles(machine: Machine, rate: float) -> list[str]:
    """AMD has thousands of steps, most of them above what the neighbours move."""
    steps = [each for each in throttle_steps(machine) if each.endswith("%") or parse_rate(each) < 1e6 * rate]
    return [steps[place] for place in reversed(evenly(len(steps), len(_RATE_SHARES)))]


def _ladders(
    machine: Machine, worst: Neighbour, rate: float, *, warms_up: bool
) -> Iterator[Sequence[Restriction]]:
    """`rate` is the MB/s of each of the neighbour's CPUs. Those that cost the neighbours least come first."""
    if worst.channel == SIBLING:
        yield [Restriction(MOVE, "the neighbours on other cores", {"cpus": OTHER_CORES})]
    else:
        yield [Restriction(MOVE, "the neighbours under another cache", {"cpus": OTHER_CACHES})]
    # Where there is no step, one is made up, so that the planner gives the reason.
    yield [
        Restriction(WAYS, f"the neighbours kept to {count} of the cache's ways", {WAYS: count})
        for count in list(reversed(way_counts(machine)))[1:] or [1]
    ]
    # It is a command's warm-up that shows its heap to lie in those pages.
    warm_up = {"warmup": 1} if warms_up else {}
    for key, what in ((COLOURS, "the cache's colours"), (BANKS, "the DRAM's banks")):
        yield [
            Restriction(key, f"{share} of {what} to itself", {key: "other"}, {key: share, **warm_up})
            for share in _VICTIMS_SHARES
        ]
    yield [
        Restriction(THROTTLE, f"the neighbours throttled to {each}", {THROTTLE: each})
        for each in _throttles(machine, rate * worst.cpus) or ["50%"]
    ]
    budgets = {each: f"a budget of {each} for each of the neighbours' CPUs" for each in _rates(rate)}
    regulated = {REGULATOR: {"counts": "both"}}
    yield [Restriction(REGULATOR, words, {"budget": each}, {}, regulated) for each, words in budgets.items()]
    yield [Restriction(PACING, words, {"budget": each}) for each, words in budgets.items()]


def restrictions_for(
    neighbours: Neighbours, worst: Neighbour, rate: float, *, warms_up: bool
) -> tuple[dict[str, list[Restriction]], dict[str, str]]:
    """By mechanism: the steps that can be applied to the worst neighbour, and for the others the reason."""
    usable: dict[str, list[Restriction]] = {}
    refused: dict[str, str] = {}
    for ladder in _ladders(neighbours.surveyed(RESCTRL), worst, rate, warms_up=warms_up):
        mechanism = ladder[0].mechanism
        if mechanism == PACING and REGULATOR in usable:
            refused[mechanism] = "the regulator holds any program to a budget, and so goes before it"
            continue
        if mechanism == PACING and worst.channel == BESIDE:
            refused[mechanism] = "only memscope's own loops pace themselves"
            continue
        causes = [neighbours.refusal(step.applied_to(worst)) for step in ladder]
        if steps := [step for step, cause in zip(ladder, causes, strict=True) if not cause]:
            usable[mechanism] = steps
        else:
            refused[mechanism] = causes[len(causes) // 2]
    return usable, refused
