"""Reads an experiment's records: the samples and the facts of each distinct point."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import Any

import numpy as np

from memscope.campaign.experiment import OBSERVED
from memscope.planner.capacity import fits
from memscope.planner.plan import ExperimentPlan, Interpretation, Plan, Timing
from memscope.planner.visits import Visit, samples_of
from memscope.results.importers.extras import variable_names
from memscope.results.ledger import Ledger
from memscope.results.outline import mechanisms_readers, outline_of, variables_of
from memscope.results.records import PointRecord
from memscope.results.samples import NoSamplesError, Sample, own_variables, samples_in
from memscope.results.schema import OF_A_POINT, raised
from memscope.results.sharing import failure_text
from memscope.results.states import is_in
from memscope.results.storage import storable
from memscope.results.task_extras import extras_in
from memscope.results.variables import DEADLINE_MET, RESPONSE, Variable


@cache
def _round_sizes(timing: Timing, batches: int) -> tuple[int, ...]:
    return tuple(timing.samples_in(number) * batches for number in range(timing.rounds))


class Rows:
    """One row for each distinct point and reading, and a last one, without samples, for absent points.

    The rows' samples follow one another in `values` and `flags`, which end with one that is absent.
    """

    def __init__(self, plan: Plan, experiment: ExperimentPlan, ledger: Ledger) -> None:
        self.plan, self.ledger = plan, ledger
        self.outline = outline_of(plan, experiment)
        self.inner = {"cpu": self.outline.cpus, "event": self.outline.events, "rail": self.outline.rails}
        self._places: dict[tuple[str, ...], dict[Any, tuple[int, ...]]] = {
            (name,): {label: (place,) for place, label in enumerate(labels)}
            for name, labels in self.inner.items()
        }
        """For the dimensions within a sample, where a reader's key stands along them."""
        keys = [(cell.point, cell.interpretation, cell.samples) for cell in experiment.cells]
        rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        self.of_cells = np.array([rows[key] for key in keys])
        self.round_sizes = [self._rounds_of(index, case) for index, _, case in rows]
        """For each row, how many samples each round has."""
        self.starts = np.array([0, *accumulate(map(sum, self.round_sizes))])
        self._round_starts = {sizes: [0, *accumulate(sizes)] for sizes in set(self.round_sizes)}
        self._further = mechanisms_readers(plan, experiment)
        always = {name: each for name, each in own_variables().items() if each.in_every_dataset}
        self.variables = always | variables_of(plan, experiment)
        length = self.starts[-1] + 1
        self.values = {
            name: np.full((length, *(len(self.inner[each]) for each in variable.along)), np.nan)
            for name, variable in self.variables.items()
        }
        self._extras: dict[str, str] = {}
        """By the heading of each of the tasks' own measurements, its variable's name."""
        self._longest_alone = cache(self._longest_response)
        self.flags = np.zeros(length, np.uint8)
        self.facts = {
            name: np.full(len(rows) + 1, absent, object if isinstance(absent, str) else np.int32)
            for name, (absent, _) in OF_A_POINT.items()
        }
        self.times: set[str] = set()
        self.every_mode = False
        """The counts of some record include the kernel's work."""
        self.late_jobs: dict[str, int] = {}
        """By the id of each visit in another state of the machine, its jobs that missed their deadline."""
        for key, row in rows.items():
            self._add_point(row, *key)

    def _rounds_of(self, index: int, case: range | None) -> tuple[int, ...]:
        point = self.plan.points[index]
        return _round_sizes(point.timing, self.plan.batches(point)) if case is None else (len(case),)

    def _add_point(self, row: int, index: int, interpretation: Interpretation, case: range | None) -> None:
        plan, point = self.plan, self.plan.points[index]
        observed = plan.groups[point.groups[0]]
        facts: dict[str, object] = {
            "activity": observed.kind.name,
            "observed_cpu": observed.cpus[0],
            "fits": fits(plan, point),
            "line_equivalent": plan.tables.loops[observed.workload.loop].line_equivalent,
        }
        try:
            facts |= self._add_visits(row, index, interpretation, case)
        except NoSamplesError as fault:
            facts["failure"] = failure_text(fault.cause, fault.log)
            own = slice(self.starts[row], self.starts[row + 1])
            self.flags[own] = 0
            for values in self.values.values():
                values[own] = np.nan
        if observed.program and "failure" not in facts:
            facts["huge_pages"] = observed.kind.on_huge_pages(observed.program)
        for name, value in facts.items():
            self.facts[name][row] = storable(value) if isinstance(value, str) else value

    def _add_visits(
        self, row: int, index: int, interpretation: Interpretation, case: range | None
    ) -> dict[str, object]:
        """Gives what their records say of the point as a whole."""
        found = [(visit, entry) for visit, entry in self.ledger.entries(index) if entry]
        self._check_measured(index, found)
        huge, interrupts_off, deadline = True, True, self._deadline(interpretation)
        tuned: dict[str, None] = {}
        for visit, entry in found:
            self.times.add(entry.at)
            with entry.reading() as record:
                samples = list(samples_in(record, interpretation, deadline, self._further))
                self._add_extras(record, samples)
                own = samples[case.start : case.stop] if case else samples
                self._add_samples(row, visit, own, steady=is_in(self.ledger.state_of(index), entry.controls))
                self.every_mode |= record.get("every_mode", False)
                huge &= all(part["huge"] for part in record["parts"] if part["role"] == OBSERVED)
                interrupts_off &= record["interrupts_off"]
                tuned |= {
                    f"{part['role']}: {part['loop']}": None for part in record["parts"] if "tuned" in part
                }
        if deadline and self.ledger.state_of(index):
            self._count_late_jobs(index, interpretation, deadline)
        ids = " ".join(entry.id for _, entry in found) + (f":{case.start}" if case else "")
        return {
            "huge_pages": huge,
            "interrupts_off": interrupts_off,
            "visit_ids": ids,
            "tuned_loops": "; ".join(tuned),
        }

    def _add_extras(self, record: PointRecord, samples: Sequence[Sample]) -> None:
        for heading, values in extras_in(record).items():
            if heading not in self._extras:
                used = {*self.variables, *self.outline.keys, *self.outline.events}
                name = self._extras[heading] = variable_names([heading], used)[heading]
                self.variables[name] = Variable(name, "", storable(heading))
                self.values[name] = np.full(len(self.flags), np.nan)
            for sample, value in zip(samples, values, strict=True):
                if value is not None:
                    sample.values[self._extras[heading]] = value

    def _count_late_jobs(self, index: int, interpretation: Interpretation, deadline: float) -> None:
        for entry in chain.from_iterable(self.ledger.attempts(index).values()):
            if not is_in(self.ledger.state_of(index), entry.controls):
                with entry.reading() as record:
                    samples = samples_in(record, interpretation, deadline)
                    late = sum(sample.values.get(DEADLINE_MET.name) == 0 for sample in samples)
                self.late_jobs[entry.id] = max(late, self.late_jobs.get(entry.id, 0))

    def _check_measured(self, index: int, found: Sequence[object]) -> None:
        if failure := self.ledger.failure(index):
            self.times.add(failure.at)
            record = failure.read()
            raise NoSamplesError(record["error"], record["log"])
        if not found:
            raise NoSamplesError("it has not been measured")

    def _deadline(self, interpretation: Interpretation) -> float | None:
        if interpretation.utilization and interpretation.alone is not None:
            return float(self._longest_alone(interpretation.alone) / interpretation.utilization)
        return interpretation.deadline

    def _longest_response(self, point: int) -> int:
        if self.ledger.pending([point]) or self.ledger.failure(point):
            raise NoSamplesError(
                "its deadline follows from the task's time alone, which has not been measured"
            )
        longest = 0
        entries = [entry for _, entry in self.ledger.entries(point) if entry]
        steady = [entry for entry in entries if is_in(self.ledger.state_of(point), entry.controls)]
        for entry in steady or entries:
            with entry.reading() as record:
                for sample in samples_in(record):
                    if isinstance(response := sample.values.get(RESPONSE.name), int):
                        longest = max(longest, response)
        return longest

    def _add_samples(self, row: int, visit: Visit, samples: Sequence[Sample], *, steady: bool) -> None:
        # By the plan's names: an event that was spelt as a number may since have been spelt as a name.
        self._places["cpu", "event"] = {
            (cpu, slot): (*self._places["cpu",][cpu], self.outline.events.index(event.name))
            for group in self.plan.groups_of(self.plan.points[visit.point])
            if group.event_sets
            for place, cpu in enumerate(group.cpus)
            for slot, event in enumerate(self.plan.tables.event_sets[group.event_set(place, visit.batch)])
        }
        first = int(self.starts[row]) + self._round_starts[self.round_sizes[row]][visit.round]
        first += visit.batch * samples_of(self.plan, visit)
        if first + len(samples) > self.starts[row + 1]:
            raise IndexError("the record has more samples than its point")
        for column, sample in enumerate(samples, first):
            for name, value in sample.values.items():
                if not isinstance(value, Mapping):
                    self.values[name][column] = value
                    continue
                for key, number in value.items():
                    self.values[name][column, *self._places[self.variables[name].along][key]] = number
            self.flags[column] = sample.flags | raised(
                emulated=self.plan.machine.emulated, unsteady=not steady
            )
