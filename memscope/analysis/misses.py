"""The jobs of a point that missed their deadline, and the miss rate that they support."""

from collections.abc import Mapping
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from memscope.analysis.bounds import Bounded
from memscope.analysis.intervals import risk_for
from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.analysis.tails import Ends, share_bounds, share_past
from memscope.results.listing import Indices, Marks


def rate_bounds(source: Source, jobs: Indices, late: Marks, risk: float, deadline: float = nan) -> Ends:
    """`jobs` are the numbers of a point's samples. `deadline` takes the place of the campaign's.

    Where the jobs end near their deadline, a slower round would miss more than any that was met.
    """
    rounds, times = source.sample_rounds[jobs], source.responses[jobs]
    low, high = share_bounds(late, rounds, risk)
    if not (ran := times > 0).any():
        return low, high
    deadline = source.deadlines[jobs[0]] if isnan(deadline) else deadline
    if not deadline > 0:
        deadline = times[ran & late].min(initial=inf)
    return low, max(high, share_past(deadline, times[ran], rounds[ran], risk))


class Misses(NamedTuple):
    """Of the jobs at one point."""

    point: DataPoint
    late: Marks
    deadline: float = nan
    """NaN where it is the campaign's."""

    @staticmethod
    def at(point: DataPoint) -> "Misses":
        """`point` is one of `deadline_met`."""
        return Misses(point, point.samples == 0)

    @staticmethod
    def past(deadline: float, point: DataPoint) -> "Misses":
        """`point` is one of `response`, or of `deadline_met` if skipped releases are to count as late."""
        return Misses(point, ~(point.source.responses[point.sample_numbers] <= deadline), deadline)

    @property
    def missed(self) -> int:
        return int(self.late.sum())

    @property
    def jobs(self) -> int:
        return len(self.late)

    @property
    def share(self) -> float:
        return self.missed / self.jobs if self.jobs else 0

    @property
    def rate(self) -> Bounded:
        """The share, with the 95% interval that these jobs support. A single round bounds nothing."""
        source, jobs = self.point.source, self.point.sample_numbers
        return Bounded(self.share, *rate_bounds(source, jobs, self.late, risk_for(1), self.deadline))

    @property
    def unexcused(self) -> int:
        """Without the jobs whose CPU other work took, and the releases that were skipped behind those."""
        source, jobs = self.point.source, self.point.sample_numbers
        ran = ~np.isnan(source.responses[jobs])
        last_that_ran = np.maximum.accumulate(np.where(ran, np.arange(len(jobs)), 0))
        return int((self.late & ~source.marks.preempted_jobs[jobs][last_that_ran]).sum())

    def __str__(self) -> str:
        return f"{self.missed:,} of {self.jobs:,}"


MissesByPlace = Mapping[tuple[object, ...], Misses]
