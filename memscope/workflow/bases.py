"""Which experiments are reused together, and on which records each such group stands."""

from collections.abc import Iterable, Iterator, Sequence

from memscope.campaign.claim import Claim
from memscope.campaign.experiment import Experiment
from memscope.campaign.reading import Campaign
from memscope.inputs.units import fold
from memscope.planner.plan import ExperimentPlan, Plan
from memscope.report.plan import FigurePlan
from memscope.results import reuse
from memscope.results.ledger import Ledger
from memscope.results.reuse import Basis, Reason
from memscope.workflow.planning import Options

Bases = dict[tuple[str, ...], Basis]
"""By the names of the experiments."""


def is_reusable(experiment: Experiment, plan: Plan, planned: ExperimentPlan) -> bool:
    """memscope knows all that its own loops, timers and movers read, and nothing of a user's programs."""
    if all(case.settings.reuse for case in experiment.cases):
        return True
    groups = {number for point in planned.needed_points for number in plan.points[point].groups}
    return not any(plan.groups[number].kind.reads_unknown_files for number in groups)


def _joins_experiments(plan: FigurePlan) -> bool:
    return any("experiment" in dict(selection) for selection in plan.selections)


def _joined_by(claim: Claim, names: Sequence[str]) -> Iterator[list[str]]:
    for subject in claim.subjects(names):
        yield [name for name in names if fold(name) in (subject, *claim.selected_experiments)]


def _together(names: Sequence[str], joins: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    """Experiments that stand on the two sides of a figure's or a claim's ratio must come from one run."""
    group_of = {name: {name} for name in names}
    for sides in joins:
        joined = {other for name in sides for other in group_of[name]}
        group_of |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(tuple(other for other in names if other in group_of[name]) for name in names))


def choose_bases(
    ledger: Ledger, campaign: Campaign, figures: Sequence[FigurePlan], options: Options
) -> Iterator[tuple[tuple[str, ...], Basis]]:
    written = {experiment.name: experiment for experiment in campaign.experiments}
    planned = {experiment.name: experiment for experiment in ledger.plan.experiments}
    joins: list[Sequence[str]] = [figure.experiments for figure in filter(_joins_experiments, figures)]
    joins += (sides for claim in campaign.claims for sides in _joined_by(claim, list(planned)))
    for names in _together(list(planned), joins):
        points = list(dict.fromkeys(point for name in names for point in planned[name].needed_points))
        if options.offline:
            yield names, reuse.stored(ledger, points)
        elif options.fresh:
            yield names, reuse.anew(ledger, points, Reason.FRESH)
        elif options.reuse:
            yield names, reuse.reusing_all(ledger, points)
        elif any(case.settings.reuse is False for name in names for case in written[name].cases):
            yield names, reuse.anew(ledger, points, Reason.FRESH)
        else:
            reusable = all(is_reusable(written[name], ledger.plan, planned[name]) for name in names)
            yield names, reuse.by_default(ledger, points, reusable=reusable)
