"""A program that exists only as a formula, in place of the campaigns of `pages`."""

import numpy as np

from memscope.decisions.pages.inventory import Inventory
from memscope.decisions.pages.profile import Object, PageProfile
from memscope.decisions.pages.search import Memories, Search
from memscope.decisions.pages.trials import Rounds

MIB = 1 << 20
UNIT, TIME = 2 * MIB, 1e9
PROGRAM = "0" * 16


def heap_object(number, mib, **more):
    size = int(mib * MIB)
    known = {"name": f"o{number}", "kind": "heap", "id": f"{number + 1:016x}", "program": PROGRAM}
    return Object(**known, span=size, size=size, touched=((0, size),), **more)


def profile_of(objects, **more):
    known = {"format": 1, "emulated": False, "platform": "host", "name": "p", "subject": "`./p`", "home": "."}
    memories = {"fast": "huge", "slow": "base", "unit": UNIT, "room": 16 * MIB, "time": TIME}
    program = {"run": {"command": "./p", "directory": "."}, "programs": {PROGRAM: "p"}, "seen": ()}
    return PageProfile(**(known | memories | program | more), objects=tuple(objects))


class Model:
    """`hot` has an object's name, two offsets in MiB, and the share of the time that those save."""

    def __init__(self, hot, noise, seed, crashes=(), visits=10_000):
        self._hot, self._noise, self._crashes = hot, noise, crashes
        self._random, self._allowed, self.visits = np.random.default_rng(seed), visits, 0

    def visits_before(self, end):
        return self._allowed - self.visits

    def _fast(self, plan):
        ranges = ((each["name"], one) for each in plan["objects"] for one in each["ranges"])
        return [
            (name, one["start"] / MIB, one["end"] / MIB) for name, one in ranges if one["memory"] == "huge"
        ]

    def _saved(self, plan):
        return sum(
            share * max(0, min(end, last) - max(start, first)) / (last - first)
            for name, start, end in self._fast(plan)
            for hot, first, last, share in self._hot
            if hot == name
        )

    def of_plans(self, plans, rounds):
        self.visits += rounds * len(plans)
        drift = self._random.lognormal(0, self._noise, rounds)
        times = {
            case: TIME * (1 - self._saved(plan)) * drift * self._random.lognormal(0, self._noise, rounds)
            for case, plan in plans.items()
        }
        crashed = (
            case for case, plan in plans.items() if {each[0] for each in self._fast(plan)} & {*self._crashes}
        )
        return Rounds(times, times, dict.fromkeys(crashed, "it crashed"), [], {})


def searched(sizes, model, capacity=1 << 40):
    """`sizes` are in MiB, the largest first."""
    objects = tuple(heap_object(*each) for each in enumerate(sizes))
    inventory, memories = Inventory(objects, (), {PROGRAM: "p"}, ()), Memories("huge", "base", UNIT, capacity)
    search = Search(model, inventory, memories, lambda _: None, emulated=False)
    search.run(0)
    return search
