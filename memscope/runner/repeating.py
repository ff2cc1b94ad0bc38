"""Decides which visits to make again, because the machine was in another state, and for how long."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from memscope.planner.plan import Plan
from memscope.planner.visits import Visit, schedule
from memscope.results.controls import moved
from memscope.results.ledger import Ledger
from memscope.results.states import (
    Around,
    State,
    chosen_state,
    indispensable,
    is_published,
    lacking,
    measurements_in,
    states_among,
    suffices,
)
from memscope.runner.controls import ControlLog
from memscope.runner.time_limit import TimeLimit

# Repeats may take as long as the run did, and at least this many seconds.
_LEAST_SECONDS = 8
# Of that time, this share may be spent waiting for the published state to come back.
_WAITING = 0.15
_LOOK_SECONDS = 0.05


class Repeating:
    def __init__(
        self,
        plan: Plan,
        earlier: Mapping[int, Ledger],
        controls: ControlLog,
        stop: threading.Event,
        limit: TimeLimit | None = None,
    ) -> None:
        self._plan, self._earlier, self._controls, self._stop = plan, earlier, controls, stop
        self._made: dict[Visit, list[int]] = {}
        self._began, self._limit = time.monotonic(), limit

    def may_begin(self, visit: Visit) -> bool:
        """False once the time is up. Under a limit, a visit first waits for the published state."""
        if (limit := self._limit) is None:
            return True
        if not self._plan.machine.emulated:
            self._controls.before(self._plan.points[visit.point])
            while not is_published(self._controls.last) and limit.may_wait:
                limit.waited += self._wait()
        # Part of a first round would give no ratio at all.
        return time.monotonic() < (limit.last_start(self._began) if visit.round else limit.end)

    def note(self, visit: Visit, controls: int) -> None:
        self._made.setdefault(visit, []).append(controls)

    def _attempts(self, failed: Collection[int]) -> dict[Visit, list[Around]]:
        found = {
            visit: [entry.controls for entry in entries]
            for point, ledger in self._earlier.items()
            for visit, entries in ledger.attempts(point).items()
        }
        for visit, numbers in self._made.items():
            found.setdefault(visit, []).extend(map(self._controls.around, numbers))
        return {visit: own for visit, own in found.items() if visit.point not in failed}

    def visits(self, failed: Collection[int], announce: Callable[[], None]) -> Iterator[Visit]:
        """To be read once the planned visits are made, and each time that the last repeat is."""
        allowed = max(_LEAST_SECONDS, time.monotonic() - self._began)
        limit, waited, announced = self._limit or TimeLimit(), 0.0, False
        end = min(time.monotonic() + allowed, limit.last_start(self._began), limit.repeats_end)
        filling_end = time.monotonic() + limit.filling * allowed
        while not self._plan.machine.emulated and time.monotonic() < end:
            self._controls.close()
            attempts = self._attempts(failed)
            best = chosen_state(attempts)
            lack, fills = lacking(best, attempts), time.monotonic() < filling_end
            keeps_best = is_published(best) and suffices(lack, attempts)
            if not lack or (keeps_best and not fills):
                return
            if not announced:
                announce()
                announced = True
            others = [] if keeps_best else states_among(measurements_in(attempts))
            present = next((state for state in (best, *others) if self._is_present(state)), None)
            if present is None:
                if keeps_best and waited > _WAITING * allowed:
                    return
                waited += self._wait()
                continue
            missing = lacking(present, attempts)
            if not (wanted := missing if fills else indispensable(missing, attempts)):
                return
            yield from self._while_present(present, wanted, min(end, filling_end) if fills else end)

    def _while_present(self, state: State, wanted: Sequence[Visit], end: float) -> Iterator[Visit]:
        for visit in schedule(self._plan, wanted):
            if time.monotonic() > end or not self._is_present(state):
                return
            yield visit

    def _is_present(self, state: State) -> bool:
        return not moved(state, self._controls.last)

    def _wait(self) -> float:
        began = time.monotonic()
        if self._stop.wait(_LOOK_SECONDS):
            raise KeyboardInterrupt
        self._controls.measure()
        return time.monotonic() - began
