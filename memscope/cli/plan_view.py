"""A plan as text, for `campaign check`."""

from collections.abc import Iterator, Sequence
from math import inf

from memscope.campaign.claim import DEADLINE_MET, Claim
from memscope.campaign.experiment import IDLE
from memscope.campaign.keys import Key
from memscope.campaign.statistic import MISSES, can_state, is_percentile, samples_needed
from memscope.cli.text import columns, printable
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import fold, format_size, format_time, rough_time
from memscope.planner.plan import Coordinate, ExperimentPlan, Group, Plan, Position
from memscope.planner.visits import total_time, unknown_runs
from memscope.results.metric import judged_stat, main_variable, planned_samples
from memscope.results.schema import Outline
from memscope.workflow.planning import Planned

_MOST_VALUES = 8


def _value(key: Key, value: Coordinate) -> str:
    unit = None if isinstance(value, str) else key.unit
    if unit == "B":
        return format_size(int(value))
    if unit == "ns":
        return format_time(float(value))
    if unit == "MB/s":
        return f"{value:.12g} MB/s"
    return str(value).lower() if isinstance(value, bool) else f"{value} {unit or ''}".strip()


def _values(key: Key, values: Sequence[Coordinate]) -> str:
    if len(values) <= _MOST_VALUES:
        return ", ".join(_value(key, value) for value in values)
    return f"{_values(key, values[:3])}, …, {_value(key, values[-1])}"


def plan_lines(name: str, planned: Planned) -> Iterator[str]:
    plan = planned.plan
    source = "probed" if plan.machine.kernel else "as its descriptor has it"
    yield f"{name} ({source}), {plan.port} port"
    for experiment in plan.experiments:
        count = len(experiment.points)
        yield printable(f"Experiment {experiment.name}: {count:,} {'point' if count == 1 else 'points'}")
        rows = [
            (f"  {dimension}", f"{len(values):,}", _values(experiment.keys[dimension].declared, values))
            for dimension, values in experiment.dimensions.items()
        ]
        yield from columns(rows)
        yield from map(printable, _criterion_lines(plan, experiment, planned.outlines[experiment.name]))
    needs = [f"{format_size(size)} of {pool}" for pool, size in plan.memory.items()]
    yield f"Points: {len(plan.points):,} (those with equal settings are measured once)"
    yield f"Memory: at most {', '.join(needs) or 'none'}"
    yield "        for buffers on the target; memscope's own process is not counted"
    time = f"Time: about {rough_time(total_time(plan))}"
    if runs := unknown_runs(plan):
        time += f", plus {runs:,} runs of programs, whose length only a run can tell"
    yield f"{time}; an emulator takes longer" if plan.machine.emulated else time
    yield "      for measuring; building and drawing are not counted"
    yield f"Figures: {', '.join(figure.name for figure in planned.figures) or 'none'}"


def _planned_stat(planned: Planned, experiment: ExperimentPlan, variable: str) -> str:
    samples = max(planned_samples(planned.plan, experiment))
    return judged_stat(planned.outlines[experiment.name], variable, samples)


def _criterion_lines(plan: Plan, experiment: ExperimentPlan, outline: Outline) -> Iterator[str]:
    """Nothing for an experiment without a deadline that keeps the defaults."""
    has_deadline, variable = DEADLINE_MET in outline.variables, main_variable(outline)
    if not (has_deadline or experiment.metric or experiment.stat):
        return
    samples = planned_samples(plan, experiment)
    stat, wanted = judged_stat(outline, variable, max(samples)), judged_stat(outline, variable, inf)
    figures = [] if experiment.stat == MISSES else [f"the {stat} of {variable}"]
    yield f"  Judged by {' and '.join(figures + ['the missed deadlines'] * has_deadline)}."
    if is_percentile(wanted):
        lack = "" if can_state(wanted, min(samples)) else ", so it will not be stated"
        count = f"{min(samples):,}" if len(set(samples)) == 1 else f"as few as {min(samples):,}"
        yield f"  The {wanted} takes {samples_needed(wanted):,} samples; a point has {count}{lack}."


def _claimed_stats(claim: Claim, planned: Planned) -> list[str]:
    experiments = {fold(each.name): each for each in planned.plan.experiments}
    stats = (
        claim.statistic_in(
            subject, lambda name, variable: _planned_stat(planned, experiments[name], variable)
        )
        for subject in claim.subjects(experiments)
    )
    return [
        f"{stat}, which takes {samples_needed(stat):,} samples" if is_percentile(stat) else stat
        for stat in dict.fromkeys(stats)
    ]


def claim_lines(claims: Sequence[Claim], planned: Planned) -> Iterator[str]:
    if claims:
        yield "Claims, which an emulator does not judge:" if planned.plan.machine.emulated else "Claims:"
    for claim, reason in zip(claims, planned.not_judged, strict=True):
        if reason:
            notes = [f"not judged: {reason}"]
        else:
            notes = [f"by the {stat}" for stat in _claimed_stats(claim, planned)]
            notes += [f"quoted from {claim.source}"] if claim.is_quotation else []
        words = "" if claim.title == claim.holds.text else f"{claim.title}: "
        yield printable(f"  {words}{claim.holds.text} ({'; '.join(notes)})")


def point_lines(plan: Plan) -> Iterator[str]:
    for experiment in plan.experiments:
        for cell in experiment.cells:
            yield printable(f"{experiment.name}: {_place(experiment, cell.place)}")
            for group in plan.groups_of(plan.points[cell.point]):
                yield printable(f"  {_group(plan, group)}")


def _place(experiment: ExperimentPlan, index: Position) -> str:
    return ", ".join(
        f"{name} = {_value(experiment.keys[name].declared, values[place])}"
        for (name, values), place in zip(experiment.dimensions.items(), index, strict=True)
        if place is not None
    )


def _group(plan: Plan, group: Group) -> str:
    seat = f"{group.role} on CPU {format_cpu_list(group.cpus)}"
    return seat if group.role == IDLE else f"{seat}: {group.kind.describe(group, plan.tables)}"
