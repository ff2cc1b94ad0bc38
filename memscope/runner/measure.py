"""Makes the visits that have no record yet, and goes on after whatever can be survived."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from memscope.activities.environment import own_environment
from memscope.errors import RunError
from memscope.planner.plan import Interpretation, Plan, Timing
from memscope.planner.visits import Visit, schedule
from memscope.results.disturbance import disturbance, disturbed_share, has_valid_sample
from memscope.results.ledger import FATAL_CRASHES, Ledger
from memscope.results.records import PointRecord, RecordWriter
from memscope.results.samples import extraction_fault
from memscope.runner.agent import Agent, AgentEndedError, Installation, KernelFaultError, VisitFailedError
from memscope.runner.controls import ControlLog
from memscope.runner.forecast import Forecast, mean_run_time
from memscope.runner.last_chances import LastChances
from memscope.runner.masking import Masking
from memscope.runner.protocol import request
from memscope.runner.readings import Rows
from memscope.runner.recording import record_of
from memscope.runner.repeating import Repeating
from memscope.runner.sensing import Sensing, hold_of
from memscope.runner.time_limit import TimeLimit
from memscope.runner.tuning import Tuning
from memscope.targets.target import LinkLostError, Say

# Setbacks in a row, with no visit between them, after which the fault is taken to be the board's.
_MOST_SETBACKS = 7
# A visit is made again, up to this many times in all, if more than that share of its samples is disturbed.
_USUAL_ATTEMPTS = 3
_MOST_DISTURBED = 0.5
_REPEATING = "The machine changed during the run, so some visits are made again."


@dataclass(frozen=True)
class Watchers:
    say: Say
    advance: Callable[[float, float], None]
    """Takes the work that is done, and all of it, as estimated in ns."""
    failed: Callable[[int, str], None]
    """Takes a point and the cause, as soon as it has failed."""
    stop: threading.Event
    check_machine: Callable[[], None]
    """Raises if a machine that came back is no longer the one that was planned for."""


def _extractions(plan: Plan) -> dict[int, set[Interpretation]]:
    """For each point whose output is searched, every way in which it is read."""
    cells = [cell for experiment in plan.experiments for cell in experiment.cells]
    searched: dict[int, set[Interpretation]] = {
        cell.point: set() for cell in cells if cell.interpretation.extract
    }
    for cell in cells:
        if cell.point in searched:
            searched[cell.point].add(cell.interpretation)
    return searched


class Measurement:
    def __init__(
        self,
        plan: Plan,
        earlier: Mapping[int, Ledger],
        installation: Installation,
        records: RecordWriter,
        watchers: Watchers,
        limit: TimeLimit | None = None,
    ) -> None:
        """`earlier` has, for each point, the records that this run adds to."""
        self._plan, self._earlier, self._installation = plan, earlier, installation
        self._records, self._watchers, self._target = records, watchers, installation.target
        self._environment = own_environment()
        self._masking = Masking.on(self._target, installation.platform, plan)
        self._extractions = _extractions(plan)
        self._tuning = Tuning(plan, dict.fromkeys(earlier.values()))
        self._failed: set[int] = set()
        self._crashes: Counter[int] = Counter()
        self._setbacks = 0
        self._queue: deque[Visit] = deque()
        self._visits_left: Counter[int] = Counter()
        self._attempts: dict[Visit, list[PointRecord]] = {}
        """The disturbed ones of visits that are to be made again."""
        self._last_chances = LastChances(watchers.stop)
        self._valid: set[tuple[int, int]] = set()
        """Points, each with a batch, that have a valid sample."""
        self._visiting: Visit | None = None
        self._forecast: Forecast
        self._controls = ControlLog(plan, records)
        self._repeating = Repeating(plan, earlier, self._controls, watchers.stop, limit)
        self._repeats = self._repeating.visits(self._failed, lambda: watchers.say(_REPEATING))

    def run(self, visits: Sequence[Visit]) -> None:
        ordered = schedule(self._plan, visits)
        self._forecast = Forecast(self._plan, ordered)
        self._queue.extend(ordered)
        self._visits_left.update(visit.point for visit in ordered)
        while self._queue:
            agent, boot, self._visiting = Agent(self._installation, self._watchers.stop), "", None
            try:
                boot = self._boot_id()
                with agent:
                    self._work(agent)
            except (LinkLostError, KernelFaultError, AgentEndedError) as fault:
                self._setbacks += 1
                if self._setbacks > _MOST_SETBACKS:
                    raise RunError(
                        f"{fault.cause}, {self._setbacks} times in a row",
                        "What was measured is kept. See what `memscope platform doctor` says.",
                    ) from None
                if not isinstance(fault, AgentEndedError):
                    self._recover(fault, boot, agent.log)

    def _work(self, agent: Agent) -> None:
        last_round, sensing = None, Sensing(self._installation, self._plan.machine.sensors, agent)
        self._controls.attach(agent, sensing.memory_clock)
        while self._queue or self._queue_a_repeat():
            visit, record = self._queue[0], None
            if not self._repeating.may_begin(visit):
                self._queue.clear()
                break
            if visit.point not in self._failed:
                sensing.cool(self._watchers.say, self._watchers.stop)
                controls = self._controls.before(self._plan.points[visit.point])
                self._visiting = visit
                record = self._visit(agent, sensing, visit, fresh=visit.round != last_round)
                self._visiting, last_round, self._setbacks = None, visit.round, 0
                if record:
                    record["controls"] = controls
                    self._controls.after()
            self._queue.popleft()
            if record is None:
                self._forecast.drop(visit)
            else:
                self._judge(visit, record)
            self._tell_progress()
        self._controls.close()

    def _queue_a_repeat(self) -> bool:
        if visit := next(self._repeats, None):
            self._queue.append(visit)
            self._visits_left[visit.point] += 1
        return visit is not None

    def _tell_progress(self, within_visit: float = 0) -> None:
        if self._forecast.is_known and self._forecast.total > 0:
            self._watchers.advance(self._forecast.done + within_visit, self._forecast.total)

    def _meanwhile(self, visit: Visit, began: int, run_time: float | None) -> None:
        self._forecast.learn(visit, run_time)
        self._tell_progress(min(time.monotonic_ns() - began, self._forecast.cost(visit)))

    def _ask(
        self, agent: Agent, visit: Visit, *, fresh: bool = False, hold: Timing | None = None
    ) -> tuple[PointRecord, Rows]:
        """What a record tells of the visit, and the sensors' readings."""
        plan = self._tuning.plan_for(self._plan.points[visit.point])
        meanwhile = partial(self._meanwhile, visit, time.monotonic_ns())
        line = request(plan, visit, fresh=fresh, hold=hold, environment=self._environment)
        reply = agent.visit(line, meanwhile)
        return record_of(plan, visit, reply, agent.log), reply["readings"]

    def _visit(self, agent: Agent, sensing: Sensing, visit: Visit, *, fresh: bool) -> PointRecord | None:
        """None if it failed."""
        point = self._plan.points[visit.point]
        observed = self._plan.groups[point.groups[0]]
        try:
            # What slows the trials of `tune` is not to be blamed on this visit.
            self._tuning.choose(point, agent)
            sensing.watch_brakes()
            record, readings = self._ask(agent, visit, fresh=fresh)
            record["throttled"] = sensing.was_throttled(readings)
            if point.timing.sense:
                hold = hold_of(point.timing, observed, record)
                record["sensed"] = sensing.sense(observed.cpus[0], lambda: self._ask(agent, visit, hold=hold))
        except VisitFailedError as fault:
            self._fail(visit, fault.cause, log=agent.log)
            return None
        self._forecast.learn(visit, mean_run_time(record))
        return record

    def _judge(self, visit: Visit, record: PointRecord) -> None:
        """Keeps the visit, or has it made again. An emulator is exempt, since its times mean nothing."""
        attempts = [*self._attempts.pop(visit, ()), record]
        emulated = self._plan.machine.emulated
        if emulated or has_valid_sample(record):
            self._valid.add((visit.point, visit.batch))
        if not emulated and disturbed_share(record) > _MOST_DISTURBED:
            if self._deserves_another_attempt(visit, len(attempts)):
                self._attempts[visit] = attempts
                self._repeat(visit)
                return
            record = min(attempts, key=disturbed_share)
        self._write("visit", visit, **record, attempts=len(attempts))
        self._repeating.note(visit, record["controls"])
        self._forecast.made(visit)
        self._visits_left[visit.point] -= 1
        if fault := self._unreadable(visit.point, record):
            self._fail(visit, fault, log=[])
        elif not self._visits_left[visit.point] and not self._has_valid_samples(visit.point):
            cause = disturbance(record) or "no sample counted some of its events"
            advice = "Stop the other work, or choose other CPUs with `cpus`."
            error = (
                f"it stayed disturbed, in {_USUAL_ATTEMPTS} or more attempts at each visit: {cause}. {advice}"
            )
            self._fail(visit, error, log=[], disturbed=True)

    def _deserves_another_attempt(self, visit: Visit, made: int) -> bool:
        self._last_chances.note_disturbed(visit)
        if made < _USUAL_ATTEMPTS:
            return True
        is_last = self._visits_left[visit.point] <= 1 and not self._has_valid_samples(visit.point)
        return is_last and self._last_chances.grant(visit, made)

    def _repeat(self, visit: Visit) -> None:
        """At the end of its round: a disturbance has time to pass, and the rounds stay interleaved."""
        later = (place for place, other in enumerate(self._queue) if other.round != visit.round)
        self._queue.insert(next(later, len(self._queue)), visit)

    def _unreadable(self, point: int, record: PointRecord) -> str:
        """Why no experiment finds its figures in the output, if none does."""
        faults = sorted(
            extraction_fault(record, interpretation) for interpretation in self._extractions.get(point, ())
        )
        return faults[0] if faults else ""

    def _has_valid_samples(self, point: int) -> bool:
        """In each of its batches, here or in the run that this one goes on from."""
        batches = range(self._plan.batches(self._plan.points[point]))
        lacking = {batch for batch in batches if (point, batch) not in self._valid}
        for visit, entry in self._earlier[point].entries(point) if lacking else ():
            if entry and has_valid_sample(entry.read()):
                lacking.discard(visit.batch)
        return not lacking

    def _fail(self, visit: Visit, error: str, **fields: object) -> None:
        self._write("failure", visit, error=error, **fields)
        self._failed.add(visit.point)
        self._watchers.failed(visit.point, str(self._masking.record(visit.point, {"error": error})["error"]))

    def _write(self, kind: str, visit: Visit, **fields: object) -> None:
        name = self._earlier[visit.point].names.of(visit.point)
        masked = self._masking.record(visit.point, fields)
        self._records.write(kind, point=name.settings, code=name.code, **masked)

    def _boot_id(self) -> str:
        return self._target.run("cat /proc/sys/kernel/random/boot_id").stdout.decode(errors="replace")

    def _recover(self, fault: RunError, boot: str, log: list[str]) -> None:
        self._watchers.say(fault.cause)
        oopsed, crashed = isinstance(fault, KernelFaultError), True
        try:
            if self._target.is_local:
                raise RunError(fault.cause, "Reboot, and run the same command again.")
            if oopsed and self._plan.port == "kernel":
                # The module cannot be unloaded with a dead thread in it.
                with suppress(RunError):
                    self._target.run("reboot -f", privileged=True, timeout=20)
            words = self._target.recover().splitlines()
            # A failure shows the end of this log, and after a reboot the words may tell only of the boot.
            log = [*words, *log] if oopsed else [*log, *words]
            # A board that has not rebooted only lost its link, which is no point's fault.
            crashed = oopsed or self._boot_id() != boot
        finally:
            if crashed and self._visiting:
                self._blame(self._visiting, fault, log)
        self._watchers.check_machine()

    def _blame(self, visit: Visit, fault: RunError, log: Sequence[str]) -> None:
        self._write("crash", visit, log=log, error=f"the machine went down during it: {fault.cause}")
        self._crashes[visit.point] += 1
        earlier = self._earlier[visit.point].history(visit.point).crashes
        if self._crashes[visit.point] + len(earlier) >= FATAL_CRASHES:
            self._watchers.say("The same point has now stopped the machine twice; it is recorded as failed.")
            self._failed.add(visit.point)
