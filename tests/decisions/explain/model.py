"""A made-up machine on which `explain` measures in no time. Each victim's true slowdowns are known."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import exp

from memscope.activities.kind import kinds
from memscope.campaign.experiment import settings_model
from memscope.decisions.explain.answer import answer_of
from memscope.decisions.explain.evidence import ALONE, Evidence
from memscope.decisions.explain.inquiry import Inquiry
from memscope.decisions.explain.neighbours import Neighbours
from memscope.decisions.explain.sampler import PUBLISHED, Sampler
from memscope.decisions.pilot import Pilot
from memscope.decisions.victim import Victim
from tests.decisions.made_up import board

OBSERVED = {"command": "./planted"}
VICTIM = Victim({"observed": OBSERVED}, (0,), "ram")
APART = (True, False)
# MB/s of all three stressors. The thieves hit, but for the largest, which misses half of its lines.
RATES = {"write-nt": 9000, "write": 6000, "read": 8000, "read-flush": 6000}
HITS, HALF_MISSES = 24_000, 12_000


def rate_of(neighbour):
    if budget := neighbour.activity.get("budget"):
        return int(budget.split()[0]) * neighbour.cpus
    if neighbour.channel == "cache":
        return HALF_MISSES if neighbour.name == "cache 1020 KiB" else HITS
    return RATES[neighbour.activity["access"]] if neighbour.channel == "memory" else 0


def _by_traffic(neighbour, at_full):
    """A neighbour that is held back does harm with the square of its share."""
    access = neighbour.activity["access"]
    return 1 + (at_full[access] - 1) * (rate_of(neighbour) / RATES[access]) ** 2


def computes(neighbour):
    return 1


def lives_in_the_cache(neighbour):
    """As on a Zen 3, streaming writes hurt it more than any thief does."""
    if neighbour.channel == "memory":
        return _by_traffic(neighbour, {"write-nt": 5, "write": 1.6, "read": 1.3, "read-flush": 1.05})
    return 2.6 if neighbour.size > 500_000 and rate_of(neighbour) > 1000 else 1


def streams(neighbour):
    """The largest thief slows it too, by its misses alone."""
    if neighbour.channel == "memory":
        return _by_traffic(neighbour, {"write-nt": 2, "write": 1.4, "read": 1.35, "read-flush": 1.3})
    return 1.2 if neighbour.name == "cache 1020 KiB" else 1


def only(channel, slowdown):
    return lambda neighbour: slowdown if neighbour.channel == channel else 1


def with_a_falling_clock(neighbour):
    """Every stressor computes, and the one that also loads the memory is the worst."""
    return 1.45 if neighbour.channel == "memory" else 1.3


@dataclass
class Machine:
    truth: Callable
    run: float = 0.2
    noise: float = 0.02
    seed: int = 0
    state: tuple = PUBLISHED


class ModelSampler(Sampler):
    def __init__(self, machine, seconds):
        pilot = Pilot(VICTIM, kinds()["command"], machine.run, 1, 1.5)
        super().__init__(None, pilot, settings_model().model_validate({"observed": OBSERVED}), seconds)
        self.machine, self.now, self.random = machine, 2 + 2 * machine.run, random.Random(machine.seed)

    @property
    def left(self):
        return self.end - self.now - self._overhead

    def _visit(self, slowdown):
        seconds = self.machine.run * slowdown * exp(self.random.gauss(0, self.machine.noise))
        self.now += 0.2 + seconds
        return 1e9 * seconds

    def measure(self, neighbours, rounds, by_state, like):
        self.state, self.now = self.machine.state, self.now + self._overhead
        if self.state != PUBLISHED:
            self.now, self.patience = self.now + self.patience, 0
        evidence = by_state.setdefault(self.state, Evidence())
        for _ in range(rounds):
            times = {each.name: self._visit(self.machine.truth(each)) for each in neighbours}
            evidence.rounds.append({ALONE: self._visit(1), **times})
        for each in (each for each in neighbours if rate_of(each)):
            evidence.achieved[each.name].setdefault("stress_bandwidth", []).append(rate_of(each))


@cache
def _planning():
    """What the planner says of a case is remembered, since it is asked the same for every seed."""
    chain, known = board("zcu102", "user"), {}
    refusal = chain.refusal
    chain.refusal = lambda case: (
        known[str(case)] if str(case) in known else known.setdefault(str(case), refusal(case))
    )
    return chain


def inquire(machine, seconds=57):
    """The weighing, the state that it is of, and the sampler."""
    neighbours, sampler = Neighbours(_planning(), VICTIM, runs_here=False), ModelSampler(machine, seconds)
    return *Inquiry(sampler, neighbours, 1.1, lambda _: None).run(), sampler


def explained(machine, seconds=57):
    weighing, state, _ = inquire(machine, seconds)
    return answer_of(weighing, "" if state == PUBLISHED else "The CPUs were apart.", emulated=False)
