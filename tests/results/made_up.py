"""From a campaign's text to its dataset on a ZCU102, with made-up records in place of a run."""

import random
from contextlib import nullcontext
from dataclasses import dataclass
from unittest import mock

from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.planner.visits import samples_of, visits_of
from memscope.results import dataset
from memscope.results.records import Context
from tests.campaign.user import written

_SAMPLE = 1_000_000


@dataclass
class Entry:
    id: str
    record: dict
    at: str = "2026-01-01T00:00:00"
    controls: tuple = ()
    file: None = None

    def read(self):
        return self.record

    def reading(self):
        return nullcontext(self.record)


class Ledger:
    """Every `failing`th point has failed, and one sample in ten is preempted."""

    runs = ()

    def __init__(self, plan, run, failing):
        self.plan, self.run, self.failing = plan, run, failing

    def failure(self, point):
        if self.failing and point % self.failing == self.failing - 1:
            return Entry("", {"error": "it crashed", "log": []})
        return None

    def state_of(self, point):
        return {}

    def pending(self, points):
        return []

    def entries(self, point):
        for visit in visits_of(self.plan, point):
            line = point * 100_000 + visit.round * 10 + visit.batch
            yield visit, Entry(f"{self.run}-{line}", self._record(visit, random.Random(f"{self.run} {line}")))

    def _record(self, visit, chance):
        count, groups = samples_of(self.plan, visit), self.plan.groups_of(self.plan.points[visit.point])
        starts = [(visit.round * count + sample) * _SAMPLE for sample in range(count)]
        record = {"samples": count, "log": [], "interrupts_off": False, "parts": [], "programs": []}
        for group in groups:
            if group.program:
                woken = [start + chance.randint(1000, 9000) for start in starts]
                jobs = {
                    "release": starts,
                    "start": woken,
                    "end": woken,
                    "counts": [[]] * count,
                    "profile": [],
                }
                record["programs"].append(
                    {"role": group.role, "kind": "wakeup", "cpus": list(group.cpus), "jobs": jobs}
                )
            else:
                record["parts"] += (
                    self._part(group, place, visit, starts, chance) for place in range(len(group.cpus))
                )
        return record

    def _part(self, group, place, visit, starts, chance):
        events = self.plan.tables.event_sets[group.event_set(place, visit.batch)]
        return {
            "role": group.role,
            "cpu": group.cpus[place],
            "size": group.workload.size,
            "accesses_per_step": 1,
            "bytes_per_step": 64,
            "in_flight": self.plan.tables.loops[group.workload.loop].in_flight,
            "huge": 0,
            "clock_cost": 20,
            "start": starts,
            "end": [start + _SAMPLE for start in starts],
            "elapsed": [_SAMPLE] * len(starts),
            "steps": [chance.randint(8000, 9999) for _ in starts],
            "stalled": [_SAMPLE if group.role == "observed" and chance.random() < 0.1 else 0 for _ in starts],
            "counts": [[chance.randint(1, 999) for _ in events] for _ in starts],
        }


def made_up(folder, text, *, shape=None, run="0001", failing=0):
    """A dataset for each experiment. `shape` overrules the choice between "grid" and "list"."""
    machine = described(load_platform("zcu102"))
    plan = make_plan(read_campaign(written(folder, text)).experiments, machine, None, "kernel")
    context = Context(digest="", machine=machine, engine="kernel", compiler="", label="")
    ledger = Ledger(plan, run, failing)
    with mock.patch.object(dataset, "_suits_a_grid", lambda *_: shape == "grid") if shape else nullcontext():
        return [
            dataset.make_dataset(plan, each, ledger, context, {"platform": "zcu102"})
            for each in plan.experiments
        ]
