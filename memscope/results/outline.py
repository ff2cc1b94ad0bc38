"""An experiment's dataset as far as its plan determines it."""

from collections.abc import Hashable, Iterable
from functools import cache

from memscope.activities.kind import ActivityKind
from memscope.errors import BadValueError
from memscope.planner.plan import Cell, ExperimentPlan, Interpretation, Plan
from memscope.results.samples import OF_ANY_KIND, is_own_variable, own_variables
from memscope.results.schema import INNER_DIMENSIONS, OF_A_POINT, Outline
from memscope.results.variables import BANDWIDTH, LATENCY, PlannedPoint, Reader, Variable


def mechanisms_readers(plan: Plan, experiment: ExperimentPlan) -> list[Reader]:
    isolations = plan.isolations(experiment.points)
    return [reader for mechanism, own in isolations.items() for reader in mechanism.readers(own)]


def unlike_cells(plan: Plan, experiment: ExperimentPlan) -> Iterable[Cell]:
    """One of each set of points that differ only in their buffers, on which no variable depends."""

    @cache
    def without_buffers(number: int) -> Hashable:
        role, cpus, workload, event_sets, program = plan.groups[number]
        return role, cpus, workload.loop, workload.time_every, event_sets, program

    unlike: dict[Hashable, Cell] = {}
    for cell in experiment.cells:
        groups, timing, _ = plan.points[cell.point]
        unlike.setdefault((*map(without_buffers, groups), timing, cell.interpretation), cell)
    return unlike.values()


def variables_of(plan: Plan, experiment: ExperimentPlan) -> dict[str, Variable]:
    """Those that some point will have: memscope's own in their order, then figures, then mechanisms'."""
    alike: dict[tuple[ActivityKind, Interpretation], list[PlannedPoint]] = {}
    for cell in unlike_cells(plan, experiment):
        planned = PlannedPoint(plan, plan.points[cell.point], cell.interpretation)
        alike.setdefault((planned.observed.kind, planned.interpretation), []).append(planned)
    found: dict[str, Variable] = {}
    for (kind, interpretation), points in alike.items():
        for variable, _, is_present in (*OF_ANY_KIND, *kind.readers(interpretation)):
            # One case may say which direction of a figure is better, for all.
            if (variable.name not in found or variable.better) and any(map(is_present, points)):
                found[variable.name] = variable
    found |= {reader.variable.name: reader.variable for reader in mechanisms_readers(plan, experiment)}
    return {name: found[name] for name in (*own_variables(), *found) if name in found}


def outline_of(plan: Plan, experiment: ExperimentPlan) -> Outline:
    numbers = dict.fromkeys(number for point in experiment.points for number in plan.points[point].groups)
    sets = dict.fromkeys(
        index for number in numbers for own in plan.groups[number].event_sets for index in own
    )
    sensing = any(plan.points[point].timing.sense for point in experiment.points)
    return Outline(
        dimensions=experiment.dimensions,
        constants=experiment.constants,
        by_case={
            name: each.values for name, each in experiment.dependents.items() if each.dimensions == ("case",)
        },
        cpus=tuple(cpu.id for cpu in plan.machine.cpus),
        events=tuple(dict.fromkeys(event.name for index in sets for event in plan.tables.event_sets[index])),
        caches=experiment.caches,
        variables=tuple(variables_of(plan, experiment)),
        rails=plan.machine.sensors.rails if sensing else (),
        keys=experiment.keys,
        metric=experiment.metric,
        stat=experiment.stat,
    )


def check_extracts(experiment: ExperimentPlan) -> None:
    """A figure may fill `bandwidth` or `latency`, in their units; any other needs a name of its own."""
    taken = {*OF_A_POINT, *experiment.keys, "flags", "sample", "round", *INNER_DIMENSIONS}
    taken |= {"point", "sample_point"}
    units = {variable.name: variable.units for variable in (BANDWIDTH, LATENCY)}
    fillable = set(units)
    directions: dict[str, str] = {}
    interpretations = dict.fromkeys(cell.interpretation for cell in experiment.cells)
    for name, extract in (pair for each in interpretations for pair in each.extract):
        if extract.better and directions.setdefault(name, extract.better) != extract.better:
            raise BadValueError(
                f'extract: the cases disagree on which "{name}" is better', "Give all the same direction."
            )
        if (is_own_variable(name) or name in taken) and name not in fillable:
            raise BadValueError(f'extract: the dataset has its own use for "{name}"', "Choose another name.")
        unit = units.setdefault(name, extract.unit)
        if extract.unit not in ("", unit):
            raise BadValueError(f'extract: "{name}" is in {unit or "no unit"}', "Convert to that with scale.")
