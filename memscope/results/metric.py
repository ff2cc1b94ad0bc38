"""An experiment's `metric` and `stat`: whether its points can be judged so, and how its dataset says it."""

from dataclasses import replace

from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.statistic import MISSES
from memscope.errors import BadValueError, suggest
from memscope.planner.plan import ExperimentPlan, Plan
from memscope.results.outline import variables_of
from memscope.results.samples import is_own_variable
from memscope.results.variables import SHARED, Variable

# For those of memscope's own variables that have no direction unless they are the metric.
_BETTER_BY_UNIT = {"ns": "lower", "MB/s": "higher", "B": "lower", "W": "lower", "J": "lower"}


def _direction(variable: Variable) -> str:
    if not is_own_variable(variable.name):
        return variable.better
    own = SHARED.get(variable.name, variable)
    return own.better or _BETTER_BY_UNIT.get(own.units, "")


def _at_every_point(plan: Plan, experiment: ExperimentPlan, name: str) -> bool:
    unlike = {(plan.points[cell.point].groups[0], cell.interpretation): cell for cell in experiment.cells}
    return all(name in variables_of(plan, replace(experiment, cells=(cell,))) for cell in unlike.values())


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


def metric_attributes(plan: Plan, experiment: ExperimentPlan) -> dict[str, str]:
    """Only what the campaign says; the defaults are worked out when the dataset is read."""
    metric = experiment.metric
    better = _direction(variables_of(plan, experiment)[metric]) if metric else ""
    attributes = {"metric": metric, "metric_better": better, "stat": experiment.stat}
    return {name: value for name, value in attributes.items() if value}
