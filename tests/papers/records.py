"""A visit's record, as the agent would write it if its samples had given values.

| Value | Of | Unit |
|---|---|---|
| `latency` or `bandwidth` | an observed loop or device; `latency` also of a wake-up | ns, MB/s |
| `elapsed` | the same; 1 ms by default | ns |
| `stress_bandwidth` | all stressing loops together; 1000 by default | MB/s |
| `response` | an observed command or task | ns |
| `output` | a command: a text in which `{name}` stands for another of the values | |
| `working_set`, `peak_heap` | a task | bytes |
| an event's name, as the dataset spells it | the observed CPU's count; 1000 by default | |
| `edit` | a function of the record and the list of its samples' values, which adds whatever else | |

A number gets a little noise, except a size. A list gives each sample of a visit the next of its numbers.
"""

import random
from math import ceil

from memscope.campaign.experiment import OBSERVED, STRESS

NOISE = 0.003
_EXACT = ("working_set", "peak_heap")
_PAUSE = 1000
_FOREVER = 1 << 62


def _noisy(values, index, chance):
    found = {}
    for name, given in values.items():
        value = given[index % len(given)] if isinstance(given, list) else given
        is_exact = name in _EXACT or not isinstance(value, int | float)
        found[name] = value if is_exact else value * chance.uniform(1 - NOISE, 1 + NOISE)
    return found


def _length(values):
    return round(values.get("response") or values.get("elapsed", 1e6))


def _step_time(values, work, threads=1):
    """`work` is a loop or a device's transfer."""
    if "latency" in values:
        return values["latency"] * work.accesses_per_step / (work.in_flight or 1)
    return 1000 * (work.bytes_per_step or 1) * threads / values.get("bandwidth", 1000)


def _steps(values, elapsed, loop, threads):
    return round(elapsed / _step_time(values, loop, threads))


def _burst(values, least, transfer):
    """A device's step may be a whole pass, so its time follows from its steps."""
    steps = ceil(least / _step_time(values, transfer))
    return {"steps": steps, "elapsed": round(steps * _step_time(values, transfer))}


class _Visit:
    def __init__(self, plan, visit, samples):
        chance = random.Random(str(visit))
        self.plan, self.visit = plan, visit
        self.samples = [_noisy(values, index, chance) for index, values in enumerate(samples)]
        self.spans, start = [], (visit.round + 1) * 10**12
        for values in self.samples:
            self.spans.append((start, start + _length(values)))
            start += _length(values) + _PAUSE

    def counts(self, group, place):
        events = self.plan.tables.event_sets[group.event_set(place, self.visit.batch)]
        own = self.samples if group.role == OBSERVED else [{}] * len(self.samples)
        return [[round(values.get(event.name, 1000)) for event in events] for values in own]

    def part(self, group, place, windows):
        loop, elapsed = self.plan.tables.loops[group.workload.loop], [end - start for start, end in windows]
        rates = [
            {"bandwidth": each.get("stress_bandwidth", 1000)} if group.role == STRESS else {}
            for each in self.samples
        ]
        own = self.samples if group.role == OBSERVED else rates
        return {
            "role": group.role,
            "cpu": group.cpus[place],
            "size": group.workload.size,
            "accesses_per_step": loop.accesses_per_step,
            "bytes_per_step": loop.bytes_per_step,
            "in_flight": loop.in_flight,
            "huge": 0,
            "clock_cost": 20,
            "start": [start for start, _ in windows],
            "end": [end for _, end in windows],
            "elapsed": elapsed,
            "steps": [_steps(*each, loop, len(group.cpus)) for each in zip(own, elapsed, strict=False)],
            "stalled": [0] * len(windows),
            "counts": self.counts(group, place)[: len(windows)],
        }

    def jobs(self, group):
        releases = [start for start, _ in self.spans]
        starts = [at + round(each.get("latency", 0)) for at, each in zip(releases, self.samples, strict=True)]
        return {
            "release": releases,
            "start": starts,
            "end": [max(start, end) for start, (_, end) in zip(starts, self.spans, strict=True)],
            "counts": self.counts(group, 0),
            "peak_heap": self.samples[0].get("peak_heap", 0),
            "profile": [],
        }

    def runs(self, group):
        transfer = getattr(group.program, "transfer", None)
        for values, (start, end), counts in zip(self.samples, self.spans, self.counts(group, 0), strict=True):
            run = {"start": start, "end": end}
            if transfer:
                yield run | _burst(values, end - start, transfer)
            else:
                yield run | {
                    "counts": counts,
                    "peak_heap": 0,
                    "output": values.get("output", "").format(**values),
                }

    def programs(self, group):
        for cpus in group.instances:
            program = {"role": group.role, "kind": group.kind.name, "cpus": list(cpus)}
            program |= group.kind.recorded(group.program)
            if group.role != OBSERVED:
                yield program | {"started": 0, "stopped": _FOREVER}
            elif group.kind.has_jobs:
                yield program | {"jobs": self.jobs(group), "working_set": self.samples[0].get("working_set")}
            else:
                yield program | {"runs": list(self.runs(group))}


def visit_record(plan, visit, samples):
    """`samples` has the values of each."""
    made, groups = _Visit(plan, visit, samples), plan.groups_of(plan.points[visit.point])
    windows = [(made.spans[0][0], made.spans[-1][1])] if groups[0].kind.has_jobs else made.spans
    record = {"samples": len(samples), "log": [], "interrupts_off": False, "parts": [], "programs": []}
    for group in groups:
        if group.program:
            record["programs"] += made.programs(group)
        else:
            record["parts"] += (made.part(group, place, windows) for place in range(len(group.cpus)))
    if edit := samples[0].get("edit"):
        edit(record, made.samples)
    return record
