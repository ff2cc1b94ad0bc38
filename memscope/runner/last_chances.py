"""Further attempts at the last visit of a point, all of whose samples other work has disturbed so far."""

import threading
import time

from memscope.planner.visits import Visit

# Three short visits may all fall into one burst of other work, so a point's last chance is given more.
_MOST_ATTEMPTS = 10
_LAST_CHANCE_SECONDS = 2
_PAUSE_SECONDS = 0.1
# A slow pass needs a long quiet spell, and few of its attempts meet one. So those last chances together
# may lengthen a run by this share.
_SHARE_FOR_LAST_CHANCES = 0.25


class LastChances:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._first_disturbed: dict[Visit, float] = {}
        self._began, self._end = time.monotonic(), 0.0

    def note_disturbed(self, visit: Visit) -> None:
        self._first_disturbed.setdefault(visit, time.monotonic())

    def grant(self, visit: Visit, made: int) -> bool:
        """May first pause, so that a burst of other work passes."""
        now = time.monotonic()
        self._end = self._end or now + _SHARE_FOR_LAST_CHANCES * (now - self._began)
        if made < _MOST_ATTEMPTS and now - self._first_disturbed[visit] < _LAST_CHANCE_SECONDS:
            self._stop.wait(_PAUSE_SECONDS)
            return True
        return now < self._end
