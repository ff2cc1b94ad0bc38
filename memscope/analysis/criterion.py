"""What an experiment is judged by. Every table, sentence and verdict asks here.

criterion = criterion_of(source)
alone, stressed = criterion.points(source)
criterion.estimate(stressed), criterion.slowdown(alone, stressed)
"""

from dataclasses import dataclass

from memscope.analysis.bounds import Bounded, bounded, ratio_within_a_run
from memscope.analysis.intervals import Ratio
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import Source
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.experiment import TIMES_OF_A_JOB
from memscope.campaign.figure import Quantity
from memscope.campaign.statistic import MISSES, WITH_A_DEADLINE, can_state

# A command that reports a latency or a bandwidth is a benchmark, whose length says nothing.
_USUAL_VARIABLES = ("latency", "bandwidth", "response")


@dataclass(frozen=True)
class Criterion:
    variable: str
    stat: str = "median"
    """Never `misses`, so that there is always a figure whose slowdown can be stated."""
    better: str = "lower"
    """`lower` or `higher`; empty for an extracted figure whose campaign does not say."""
    by_misses: bool = False
    """The campaign says `stat = "misses"`: they rank points and decide verdicts; the figure breaks ties."""
    is_chosen: bool = False
    """The campaign names this statistic. Otherwise it is a default."""

    def points(self, source: Source) -> list[DataPoint]:
        """Those of its variable, in the dataset's order."""
        return Evaluation([source]).points(Quantity.parse(self.variable))

    def estimate(self, point: DataPoint, *, among: int = 1) -> Bounded:
        """Its statistic with a 95% interval. The value is NaN if the point has too few samples for it."""
        return bounded(point, self.stat, among=among)

    def slowdown(self, alone: DataPoint, stressed: DataPoint, *, among: int = 1) -> Ratio:
        """Above 1 where `stressed` is worse. Both are of one run; it was picked as the worst of `among`."""
        sides = (stressed, alone) if self.better == "higher" else (alone, stressed)
        return ratio_within_a_run(*sides, self.stat, among=among)

    def badness(self, point: DataPoint) -> float:
        """To rank points by: the greatest is the worst."""
        return -point.value(self.stat) if self.better == "higher" else point.value(self.stat)


def metric_of(source: Source) -> str:
    """The variable that the campaign names; empty if it names none."""
    metric = source.shape.outline.metric
    return "" if metric == DEADLINE_MET else metric


def has_deadline(source: Source) -> bool:
    return DEADLINE_MET in source.shape.variables


def criterion_of(source: Source, variable: str = "") -> Criterion:
    """With `variable`, how that one is judged. The campaign's `stat` is for its metric alone."""
    metric, stat = metric_of(source), source.shape.outline.stat
    usual = (name for name in _USUAL_VARIABLES if name in source.shape.variables)
    variable = variable or metric or next(usual, "bandwidth")
    if variable not in ((metric,) if metric else _USUAL_VARIABLES):
        stat = ""
    is_chosen = stat not in ("", MISSES)
    return Criterion(
        variable,
        stat if is_chosen else _usual_stat(source, variable),
        source.better(variable),
        by_misses=stat == MISSES,
        is_chosen=is_chosen,
    )


def _usual_stat(source: Source, variable: str) -> str:
    """Jobs with a deadline are judged by their tail, unless the campaign took too few for that."""
    if variable not in TIMES_OF_A_JOB or not has_deadline(source):
        return "median"
    jobs = source.samples_at(DEADLINE_MET, {}).counts.max(initial=0)
    return WITH_A_DEADLINE if can_state(WITH_A_DEADLINE, jobs) else "median"
