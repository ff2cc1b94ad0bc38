"""How long a measurement may take, for a command that has to end within a given time."""

import time
from dataclasses import dataclass
from math import inf


@dataclass
class TimeLimit:
    """Visits that find no time are not made, and the dataset lacks their samples."""

    seconds: float = inf
    """For its visits. The first round may take longer."""
    end: float = inf
    """On the monotonic clock: no visit begins later."""
    patience: float = 0
    """Further seconds that it may spend waiting for the machine's published state."""
    waited: float = 0
    """How many of those it has spent."""
    repeats_end: float = inf
    """On the monotonic clock: no visit is made again later, though planned ones are still made."""
    filling: float = 1
    """The share of the time for repeats in which they also fill in rounds that no point's majority needs."""

    @property
    def may_wait(self) -> bool:
        return self.waited < self.patience and time.monotonic() < self.end

    def last_start(self, began: float) -> float:
        return min(self.end, began + self.seconds + self.waited)
