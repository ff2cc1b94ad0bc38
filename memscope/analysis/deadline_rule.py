"""When a deadline counts as kept: if no job is late, or if a chosen percentile is shown to be in time."""

from dataclasses import dataclass

from memscope.analysis.criterion import Criterion
from memscope.analysis.misses import Misses
from memscope.campaign.statistic import is_percentile, share_below


@dataclass(frozen=True)
class DeadlineRule:
    percentile: str
    """Empty if no job may be late. That is also so under a median, which says nothing of a deadline."""

    @staticmethod
    def of(criterion: Criterion) -> "DeadlineRule":
        is_about_jobs = criterion.is_chosen and criterion.variable == "response"
        is_high = is_percentile(criterion.stat) and share_below(criterion.stat) > 0.5
        return DeadlineRule(criterion.stat if is_about_jobs and is_high else "")

    def is_kept(self, misses: Misses) -> bool:
        if self.percentile:
            return misses.rate.high <= 1 - share_below(self.percentile)
        return misses.jobs > 0 and not misses.missed

    def is_broken(self, misses: Misses) -> bool:
        """Under a percentile, a deadline may be neither kept nor broken."""
        if self.percentile:
            return misses.rate.low > 1 - share_below(self.percentile)
        return misses.missed > 0
