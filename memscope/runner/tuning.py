"""Chooses the loop of each activity that has `tune = true`, just before its first visit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median

from memscope.campaign.experiment import OBSERVED
from memscope.planner.plan import Candidate, Group, Plan, Point, Timing, Workload
from memscope.planner.visits import Visit
from memscope.results.ledger import Ledger
from memscope.results.loads import loop_bandwidth
from memscope.results.records import Part
from memscope.runner.agent import Agent
from memscope.runner.fastest import fastest
from memscope.runner.protocol import request
from memscope.runner.recording import record_of

_TRIAL = Timing(duration=2_000_000, passes=0, samples=5, rounds=1, seed=0)

_Subject = tuple[Workload, tuple[int, ...]]
"""A workload on some CPUs. All points that have it get one loop, so that their ratios mean something."""


def _subject(group: Group) -> _Subject:
    return group.workload, group.cpus


def _running(work: Workload, candidate: Candidate) -> Workload:
    return work._replace(loop=candidate.loop, warmup=candidate.warmup)


class Tuning:
    def __init__(self, plan: Plan, earlier: Iterable[Ledger] = ()) -> None:
        """A run that adds to the records of `earlier` goes on with their loops."""
        self._plan = plan
        self._chosen: dict[_Subject, Candidate] = {}
        if any(group.workload.candidates for group in plan.groups):
            for ledger in earlier:
                self._chosen.update(self._recorded(ledger))

    def choose(self, point: Point, agent: Agent) -> None:
        """Searches for those of the point's loops that are not chosen yet. Raises what a visit may raise."""
        for group in self._plan.groups_of(point):
            candidates, subject = group.workload.candidates, _subject(group)
            if candidates and subject not in self._chosen:
                cache = self._plan.machine.caches_of(group.cpus[0])[-1].size or 0
                speed_of = partial(self._speed, agent, subject)
                self._chosen[subject] = fastest(candidates, speed_of, in_a_cache=group.workload.size <= cache)

    def plan_for(self, point: Point) -> Plan:
        """The plan, with the loops that `choose` has found in this point's groups."""
        if not any(group.workload.candidates for group in self._plan.groups_of(point)):
            return self._plan
        groups = list(self._plan.groups)
        for index in point.groups:
            group = self._plan.groups[index]
            if group.workload.candidates:
                chosen = self._chosen[_subject(group)]
                groups[index] = group._replace(workload=_running(group.workload, chosen))
        return replace(self._plan, groups=tuple(groups))

    def _speed(self, agent: Agent, subject: _Subject, candidate: Candidate) -> float:
        """Of all its CPUs together, with nothing else running."""
        work, cpus = subject
        group = Group(OBSERVED, cpus, _running(work, candidate), ())
        trial, visit = replace(self._plan, groups=(group,), points=(Point((0,), _TRIAL),)), Visit(0, 0, 0)
        reply = agent.visit(request(trial, visit, fresh=False))
        parts = record_of(trial, visit, reply, agent.log)["parts"]
        return median(sum(loop_bandwidth(part, sample) for part in parts) for sample in range(_TRIAL.samples))

    def _recorded(self, ledger: Ledger) -> Iterator[tuple[_Subject, Candidate]]:
        recipes = self._plan.tables.recipes
        for index, point in enumerate(self._plan.points):
            tuned = [group for group in self._plan.groups_of(point) if group.workload.candidates]
            parts = _first_parts(ledger, index) if tuned else []
            for group in tuned:
                ran = {
                    part["loop"]
                    for part in parts
                    if (part["role"], part["cpu"]) == (group.role, group.cpus[0])
                }
                yield from ((_subject(group), c) for c in group.workload.candidates if recipes[c.loop] in ran)


def _first_parts(ledger: Ledger, point: int) -> list[Part]:
    for _, entry in ledger.entries(point):
        if entry:
            with entry.reading() as record:
                return record["parts"]
    return []
