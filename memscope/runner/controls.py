"""Has the agent measure the controls between visits, and records them."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, cast

from memscope.campaign.experiment import IDLE
from memscope.machine.model import Machine
from memscope.planner.plan import Plan, Point
from memscope.results.controls import GAUGES, Control, Controls, ControlsRecord, controls_in, moved
from memscope.results.records import RecordWriter
from memscope.results.states import Around, controls_around
from memscope.runner.agent import Agent

# Short visits share their controls, so that those take only a few percent of a run's time.
_SECONDS_BETWEEN = 0.03
# Up to so many partners are always measured together. Of more, each visit has those that it uses.
_FEW_PARTNERS = 3
# How long a governor is given to raise the clock of a CPU that has slept, in ns.
_RAMP = 50_000_000
_UNKNOWN_CACHE = 4 << 20


class Cpus(NamedTuple):
    observed: int
    partners: tuple[int, ...]


def _cpus_of(plan: Plan, point: Point) -> Cpus:
    working = [cpu for group in plan.groups_of(point) if group.role != IDLE for cpu in group.cpus]
    return Cpus(working[0], tuple(sorted(set(working) - {working[0]})))


def bytes_to_push(machine: Machine, cpu: int, partner: int) -> int:
    """What each must read to move a line from its own caches to the one that both share. 0 if nothing can."""
    shared = next((cache for cache in machine.caches_of(cpu) if partner in cache.cpus), None)
    if shared is None or shared.size is None:
        return 0
    own = [[c.size for c in machine.caches_of(each) if c.level < shared.level] for each in (cpu, partner)]
    if not all(sizes and all(sizes) for sizes in own):
        return 0
    private = max(sum(filter(None, sizes)) for sizes in own)
    push = min(3 * private, shared.size // 2)
    return push if push >= 1.5 * private else 0


def controls_request(machine: Machine, line: int, cpus: Cpus, spin: int = 0) -> str:
    last = max((cache.size or 0 for cache in machine.caches_of(cpus.observed)), default=0)
    words = [f"controls cpu={cpus.observed} line={line} evict={2 * (last or _UNKNOWN_CACHE)} spin={spin}"]
    words += (f"with={cpu}:{bytes_to_push(machine, cpus.observed, cpu)}" for cpu in cpus.partners)
    return " ".join(words)


class ControlLog:
    """The controls of one run. Those before a visit have some number, and those after it the next."""

    def __init__(self, plan: Plan, records: RecordWriter) -> None:
        self._plan, self._records = plan, records
        self._measured: dict[int, Controls] = {}
        self._number = 0
        self._latest: dict[Control, float] = {}
        """The last value of each control."""
        self._cpus: Cpus | None = None
        self._at = 0.0
        self._open = False
        """A visit has been made since the last controls."""
        self._agent: Agent
        self._memory_clock: Callable[[], float | None]

    def attach(self, agent: Agent, memory_clock: Callable[[], float | None]) -> None:
        """What a new agent measures says nothing of the last visits of the one before."""
        self._agent, self._memory_clock = agent, memory_clock
        self._cpus, self._open = None, False
        self._number += 1

    def around(self, number: int) -> Around:
        return controls_around(self._measured, number)

    @property
    def last(self) -> Controls:
        return self._measured.get(self._number, {})

    def before(self, point: Point) -> int:
        """Gives the number that the visit's record is to carry."""
        cpus = self._watched(point)
        if cpus != self._cpus:
            self.close()
        if cpus != self._cpus or (not self._open and self._is_due):
            self.measure(cpus)
        self._open = True
        return self._number

    def after(self) -> None:
        if self._is_due:
            self.close()

    def close(self) -> None:
        if self._open:
            self.measure()

    @property
    def _is_due(self) -> bool:
        """An emulator's controls mean nothing and are slow, so it measures them only where it must."""
        return not self._plan.machine.emulated and time.monotonic() - self._at > _SECONDS_BETWEEN

    @cached_property
    def _partners(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {}
        for point in self._plan.points:
            cpus = _cpus_of(self._plan, point)
            found.setdefault(cpus.observed, set()).update(cpus.partners)
        return found

    def _watched(self, point: Point) -> Cpus:
        """A point without stress watches a partner too, so that it is of the same state as the others."""
        observed, own = _cpus_of(self._plan, point)
        everyone = sorted(self._partners[observed])
        if len(everyone) <= _FEW_PARTNERS or self._plan.machine.emulated:
            return Cpus(observed, tuple(everyone[:_FEW_PARTNERS]))
        return Cpus(observed, own or (everyone[0],))

    def measure(self, cpus: Cpus | None = None) -> None:
        """Of the same CPUs as last time, unless others are given."""
        self._cpus = cpus = cpus or self._cpus
        if cpus is None:
            return
        first = not self._latest and not self._plan.machine.emulated
        record = self._ask(cpus, _RAMP if first else 0)
        if not self._plan.machine.emulated and self._is_slower(controls_in(record)):
            # A clock that sank while the CPU slept, or a burst of other work, is no change of the machine.
            record = self._best_of(record, self._ask(cpus, _RAMP))
        if clock := self._memory_clock():
            record["memory_clock"] = clock
        self._number += 1
        self._records.write("controls", number=self._number, **record)
        self._measured[self._number] = controls_in(record)
        self._latest |= self._measured[self._number]
        self._at, self._open = time.monotonic(), False

    def _is_slower(self, controls: Controls) -> bool:
        return any(
            (controls[each] < self._latest[each]) == (each.name == "clock")
            for each in moved(self._latest, controls)
            if each.name in ("clock", "latency")
        )

    @staticmethod
    def _best_of(first: ControlsRecord, second: ControlsRecord) -> ControlsRecord:
        """The partners stay those of the first, which was nearer to the visit."""
        if "clock" not in first or "clock" not in second:
            return first
        faster = max(first, second, key=lambda record: record["clock"])
        latency = min(first["latency"], second["latency"])
        return {**first, "clock": faster["clock"], "throughput": faster["throughput"], "latency": latency}

    def _ask(self, cpus: Cpus, spin: int) -> ControlsRecord:
        machine = self._plan.machine
        reply: dict[str, Any] = self._agent.visit(
            controls_request(machine, self._plan.tables.line, cpus, spin)
        )
        core = {cpu.id: cpu.core for cpu in machine.cpus}
        partners = [
            each | {"sibling": core[each["cpu"]] == core[cpus.observed]} for each in reply.get("partners", ())
        ]
        measured = {name: reply[name] for name in GAUGES if name in reply}
        record = {"cpu": cpus.observed, "arch": machine.arch, **measured, "partners": partners}
        return cast(ControlsRecord, record)
