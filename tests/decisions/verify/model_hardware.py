"""A board with made-up pools, counters, budgets and ports. Plans, datasets and claims are real."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace

from memscope.isolation.memguard.accounts import regulation_of
from memscope.planner.planner import make_plan
from memscope.results.controls import Control
from memscope.results.dataset import make_dataset
from memscope.results.records import Context
from memscope.workflow.chain import Measured
from tests.decisions.verify.model_board import ModelChain, outcomes_on
from tests.results.made_up import Ledger

# Events for each line that a loop goes through, by its access. "hit" is a loop within the last cache.
FILLS = {"chase": 1, "read": 1, "modify": 1}
WRITE_BACKS = {"modify": 1, "write-stream": 1}
A53 = {
    "L2D_CACHE_REFILL": FILLS,
    "L2D_CACHE_WB": WRITE_BACKS,
    "BUS_ACCESS_RD": dict.fromkeys(FILLS, 4),
    "BUS_ACCESS_WR": dict.fromkeys(WRITE_BACKS, 4),
}


@dataclass(frozen=True)
class Hardware:
    """A sound board. Each field is a way to spoil it."""

    events: Mapping[str, Mapping[str, float]] = field(default_factory=lambda: A53)
    silent_cpus: tuple[int, ...] = ()
    lost: Mapping[str, float] = field(default_factory=dict)
    """By pool, the share of its words that come back wrong."""
    mirrors: tuple[str, ...] = ()
    cached_anyway: tuple[str, ...] = ()
    """Mappings."""
    paced: float = 1
    regulated: float = 1
    """What a loop moves, over its budget."""
    user_speed: float = 1
    user_clock: float = 1200


class HardwareLedger(Ledger):
    def __init__(self, plan, run, failing, hardware):
        super().__init__(plan, run, failing)
        self.hardware = hardware

    def state_of(self, point):
        return {Control("clock", (0,)): self.hardware.user_clock if self.plan.port == "user" else 1200}

    def attempts(self, point):
        return {}

    def entries(self, point):
        for visit, entry in super().entries(point):
            entry.controls = entry.record["around"] = (self.state_of(point),)
            yield visit, entry

    def _record(self, visit, chance):
        record, point = super()._record(visit, chance), self.plan.points[visit.point]
        groups, tables = self.plan.groups_of(point), self.plan.tables
        part, work = record["parts"][0], groups[0].workload
        loop = tables.loops[work.loop]
        rate = self._rate(point, work) * random.Random(f"{self.run} {visit}").uniform(0.995, 1.005)
        part["bytes_per_step"], part["stalled"] = loop.bytes_per_step, [0] * record["samples"]
        part["steps"] = [round(rate * elapsed / 1e9 / loop.bytes_per_step) for elapsed in part["elapsed"]]
        events = tables.event_sets[groups[0].event_set(0, visit.batch)]
        what = loop.access if work.size > 8 << 20 else "hit"
        lines = 1 if loop.access == "modify" else loop.bytes_per_step / 64
        lines *= part["cpu"] not in self.hardware.silent_cpus
        part["counts"] = [
            [round(steps * lines * self.hardware.events.get(event.name, {}).get(what, 0)) for event in events]
            for steps in part["steps"]
        ]
        if loop.walk == "read-back":
            part["wrong"] = self._wrong([group.workload for group in groups if group.workload.size])
        return record

    def _rate(self, point, work):
        """Bytes a second."""
        hardware = self.hardware
        if regulation := regulation_of(point):
            budget = regulation.phases[0].budgets[0]
            # Half of what `modify` moves is written.
            return (budget.rate or 2 * budget.write_rate) * hardware.regulated
        if work.budget:
            return work.budget * hardware.paced
        rate = 20e9 if work.mapping in ("cached", *hardware.cached_anyway) else 0.5e9
        return rate * (hardware.user_speed if self.plan.port == "user" else 1)

    def _wrong(self, workloads):
        tables = self.plan.tables
        words = {tables.pools[w.pool].name: 8 * tables.loops[w.loop].steps(w.size) for w in workloads}
        shared = 8 if set(words) == set(self.hardware.mirrors) else 0
        return shared + round(sum(count * self.hardware.lost.get(pool, 0) for pool, count in words.items()))


class HardwareChain(ModelChain):
    def __init__(self, hardware, platform="zcu102", port="kernel", **facts):
        super().__init__(platform=platform, **facts)
        self.hardware, self.connected.port = hardware, port
        # The descriptor leaves the address of the ZCU102's `pvtpool` to a hypervisor.
        pools = tuple(pool for pool in self.machine.pools if pool.name != "pvtpool")
        self.connected.probed = (self.machine.model_copy(update={"pools": pools}), self.connected.probed[1])

    def _on(self, port):
        own = self.connected
        return SimpleNamespace(platform=own.platform, probed=own.probed, port=port or own.port)

    def measure(self, name, text, *, port=None, **_):
        port = port or self.connected.port
        plan = make_plan(self._read(name, text).experiments, self.machine, None, port)
        self.measured.append(plan)
        ledger = HardwareLedger(plan, f"{len(self.measured):04}", self.failing, self.hardware)
        context = Context(digest="", machine=self.machine, engine=port, compiler="", label="")
        datasets = {each.name: make_dataset(plan, each, ledger, context, {}) for each in plan.experiments}
        return Measured(datasets, self.folder, 0)


def outcome_with(name, hardware, **facts):
    return outcomes_on(HardwareChain(hardware, **facts), name)[name]
