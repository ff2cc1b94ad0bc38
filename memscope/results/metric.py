"""An experiment's `metric` and `stat`: what they mean, and whether its points can be judged so."""

from dataclasses import replace

from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.experiment import TIMES_OF_A_JOB
from memscope.campaign.statistic import MISSES, WITH_A_DEADLINE, can_state
from memscope.errors import BadValueError, suggest
from memscope.planner.plan import ExperimentPlan, Plan
from memscope.results.outline import unlike_cells, variables_of
from memscope.results.samples import is_own_variable
from memscope.results.schema import Outline
from memscope.results.variables import SHARED, Variable

# A command that reports a latency or a bandwidth is a benchmark, whose length says nothing.
_USUAL_VARIABLES = ("latency", "bandwidth", "response")
# For those of memscope's own variables that have no direction unless they are the metric.
_BETTER_BY_UNIT = {"ns": "lower", "MB/s": "higher", "B": "lower", "W": "lower", "J": "lower"}


def _direction(variable: Variable) -> str:
    if not is_own_variable(variable.name):
        return variable.better
    own = SHARED.get(variable.name, variable)
    return own.better or _BETTER_BY_UNIT.get(own.units, "")


def _at_every_point(plan: Plan, experiment: ExperimentPlan, name: str) -> bool:
    alone = (replace(experiment, cells=(cell,)) for cell in unlike_cells(plan, experiment))
    return all(name in variables_of(plan, each) for each in alone)


def check_metric(plan: Plan, experiment: ExperimentPlan) -> None:
    metric = experiment.metric
    if experiment.stat == MISSES and not _at_every_point(plan, experiment, DEADLINE_MET):
        raise BadValueError(
            "misses are counted of tasks with a deadline, and not every point has one",
            "Give the observed task a period or a deadline.",
            "metric" if metric == DEADLINE_MET else "stat",
        )
    if metric in ("", DEADLINE_MET):
        return
    variables = {name: each for name, each in variables_of(plan, experiment).items() if not each.along}
    usable = [name for name, each in variables.items() if _direction(each) or not is_own_variable(name)]
    if metric not in usable:
        raise BadValueError(
            f'this experiment cannot be judged by "{metric}"', suggest(metric, usable), "metric"
        )
    if not _direction(variables[metric]):
        raise BadValueError(
            f'it is not known whether more or less of "{metric}" is better',
            f'Add better = "lower" or "higher" to extract.{metric}.',
            "metric",
        )
    if not _at_every_point(plan, experiment, metric):
        raise BadValueError(
            f'some points have no "{metric}"', "Put those in an experiment of their own.", "metric"
        )


def defaults_to_its_tail(outline: Outline, variable: str) -> bool:
    """Whether it is a time of jobs with a deadline, for which the campaign names no statistic."""
    has_tail = variable in TIMES_OF_A_JOB and DEADLINE_MET in outline.variables
    return has_tail and not is_chosen_for(outline, variable)


def judged_stat(outline: Outline, variable: str, jobs: float) -> str:
    """The statistic that a variable is judged by, if the largest point with a deadline has so many jobs.

    The campaign's `stat` is for its metric alone. Jobs with a deadline are judged by their tail, unless the
    campaign takes too few for that.
    """
    if defaults_to_its_tail(outline, variable) and can_state(WITH_A_DEADLINE, jobs):
        return WITH_A_DEADLINE
    return outline.stat if is_chosen_for(outline, variable) else "median"


def named_metric(outline: Outline) -> str:
    """Empty unless the campaign names a figure. `deadline_met` only stands for `stat = "misses"`."""
    return "" if outline.metric == DEADLINE_MET else outline.metric


def main_variable(outline: Outline) -> str:
    usual = (name for name in _USUAL_VARIABLES if name in outline.variables)
    return named_metric(outline) or next(usual, "bandwidth")


def is_chosen_for(outline: Outline, variable: str) -> bool:
    """Whether the campaign's `stat` is this variable's."""
    judged = (named_metric(outline),) if named_metric(outline) else _USUAL_VARIABLES
    return outline.stat not in ("", MISSES) and variable in judged


def planned_samples(plan: Plan, experiment: ExperimentPlan) -> list[int]:
    return [plan.points[point].timing.samples for point in experiment.points]


def metric_attributes(plan: Plan, experiment: ExperimentPlan) -> dict[str, str]:
    """Only what the campaign says; the defaults are worked out when the dataset is read."""
    metric = experiment.metric
    better = _direction(variables_of(plan, experiment)[metric]) if metric else ""
    attributes = {"metric": metric, "metric_better": better, "stat": experiment.stat}
    return {name: value for name, value in attributes.items() if value}
