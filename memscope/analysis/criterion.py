"""What an experiment is judged by. Every table, sentence and verdict asks here.

criterion = criterion_of(source)
alone, stressed = criterion.points(source)
criterion.estimate(stressed), criterion.slowdown(alone, stressed)
"""

from dataclasses import dataclass, replace
from math import inf

from memscope.analysis.bounds import Bounded, bounded, ratio_within_a_run
from memscope.analysis.intervals import Ratio
from memscope.analysis.points import DataPoint, Evaluation
from memscope.analysis.source import Source
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.figure import Quantity
from memscope.campaign.statistic import MISSES
from memscope.results.metric import (
    defaults_to_its_tail,
    is_chosen_for,
    judged_stat,
    main_variable,
    named_metric,
)

_ATTRIBUTES = ("metric", "metric_better", "stat")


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
    return named_metric(source.shape.outline)


def has_deadline(source: Source) -> bool:
    return DEADLINE_MET in source.shape.variables


def criterion_of(source: Source, variable: str = "", *, with_enough_samples: bool = False) -> Criterion:
    """With `variable`, how that one is judged. `with_enough_samples` asks what a longer run would go by."""
    outline = source.shape.outline
    variable = variable or main_variable(outline)
    jobs = inf
    if defaults_to_its_tail(outline, variable) and not with_enough_samples:
        jobs = source.samples_at(DEADLINE_MET, {}).counts.max(initial=0)
    return Criterion(
        variable,
        judged_stat(outline, variable, jobs),
        source.better(variable),
        by_misses=outline.stat == MISSES,
        is_chosen=is_chosen_for(outline, variable),
    )


def judged_alike(before: Source, after: Source) -> tuple[Source, Source]:
    """Two results under one `metric` and `stat`: those of the second, if its campaign has any."""

    def said(source: Source) -> dict[str, str]:
        return {name: source.dataset.attrs[name] for name in _ATTRIBUTES if name in source.dataset.attrs}

    def judged_so(source: Source, wanted: dict[str, str]) -> Source:
        if said(source) == wanted or wanted.get("metric", "") not in ("", *source.shape.variables):
            return source
        dataset = source.dataset.copy()
        dataset.attrs = {
            name: value for name, value in dataset.attrs.items() if name not in _ATTRIBUTES
        } | wanted
        return replace(source, dataset=dataset)

    wanted = said(after) or said(before)
    return judged_so(before, wanted), judged_so(after, wanted)
