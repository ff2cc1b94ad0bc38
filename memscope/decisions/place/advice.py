"""A placement with its reasons, or the reason why there is none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan

import numpy as np

from memscope.activities.memories import ORDINARY
from memscope.activities.placement_file import placement_text
from memscope.decisions.place.conflict import Constraint, find_conflict
from memscope.decisions.place.costs import HIGH, LOW, Predicted
from memscope.decisions.place.exact import solve
from memscope.decisions.place.problem import TOLERANCE, Prediction, Problem, Task, ranked_placement
from memscope.decisions.place.profiled import settings_of
from memscope.decisions.place.situation import HEAP, WHOLE, Situation
from memscope.decisions.states import change_between, unpublished
from memscope.errors import InputError, MemscopeError, RunError
from memscope.inputs.units import format_size, format_time

_MOST_NAMES = 4
_NOTABLE = 0.005


@dataclass(frozen=True)
class Advice:
    situation: Situation
    chosen: Prediction
    ranked: Prediction | None
    """The heuristic's placement, if it found room."""
    bound: float | None
    """No placement does better; None where only the heuristic ran."""
    proven: bool

    @cached_property
    def _ends(self) -> list[Problem]:
        return [self.situation.at_end(self.chosen.problem, end) for end in (LOW, HIGH)]

    def slowdown(self, prediction: Prediction, index: int, *, alone: bool = False) -> Predicted:
        """One task's slowdown under that placement, with its interval."""
        ends = [prediction, *(Prediction(problem, prediction.placement) for problem in self._ends)]
        costs = self.situation.costs_of(prediction.problem.tasks[index].name)
        return costs.predicted([(each.alone if alone else each.slowdowns)[index] for each in ends])


def advise(situation: Situation, seconds: float, *, heuristic: bool) -> Advice:
    problem = situation.problem()
    placement = ranked_placement(problem)
    ranked = Prediction(problem, placement) if placement else None
    if heuristic:
        if ranked is None:
            raise RunError("the heuristic found no room for every object", "Leave out --heuristic.")
        return Advice(situation, ranked, ranked, None, False)
    solution = solve(problem, seconds)
    if solution.best:
        return Advice(situation, solution.best, ranked, max(solution.bound, 0), solution.proven)
    if solution.bound < inf:
        raise RunError("no placement was found in time, and none was ruled out", "Give a longer --time.")
    raise _impossible(situation, problem, seconds)


def _impossible(situation: Situation, problem: Problem, seconds: float) -> MemscopeError:
    conflict = find_conflict(problem, [situation.free_pools(task.name) for task in problem.tasks], seconds)
    first, *_ = constraints = conflict.constraints
    lines = [f"  {_constraint(situation, problem, each)}" for each in constraints]
    cause = "this cannot hold" if len(lines) == 1 else "these cannot all hold"
    path: tuple[str, ...] = ("capacity", problem.pools[first.owner]) if first.kind == "capacity" else ()
    path = path or ("task", problem.tasks[first.owner].name, first.kind)
    if conflict.least and (time := situation.time_of(path[1])):
        remedy = f'At best, task "{path[1]}" takes {format_time(conflict.least * time)}.'
    elif first.kind == "capacity":
        need = sum(item.size for task in problem.tasks for item in task.items)
        remedy = f"The tasks have {format_size(need)} in all, and no object is split between pools."
    else:
        remedy = "Loosen one of them."
    where = situation.taskset.document.locate(path) if situation.taskset.document.has(path[:2]) else None
    return InputError(f"there is no placement, since {cause}", "\n".join([*lines, remedy]), where)


def _constraint(situation: Situation, problem: Problem, constraint: Constraint) -> str:
    if constraint.kind == "capacity":
        room = format_size(problem.capacities[constraint.owner])
        return f'the capacity of pool "{problem.pools[constraint.owner]}", {room}'
    task = problem.tasks[constraint.owner]
    if deadline := constraint.kind == "deadline" and situation.taskset.file.task[task.name].deadline:
        return f'the deadline of task "{task.name}", {format_time(deadline)}'
    tied = sum(item.size for item in task.items if item.pools != situation.free_pools(task.name))
    return f'the pools to which {format_size(tied)} of task "{task.name}" is tied'


def _contents(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names):,} objects or pages"


def placement_rows(advice: Advice) -> Iterator[Sequence[str]]:
    problem = advice.chosen.problem
    yield "task", "pool", "size", "holds"
    for task, own in zip(problem.tasks, advice.chosen.placement, strict=True):
        movable = task.movable(own)
        for pool in sorted({at for _, at in movable}):
            items = [item for item, at in movable if at == pool]
            size = format_size(sum(item.size for item in items))
            names = [item.name for item in items]
            if profiled := advice.situation.taskset.profiled.get(task.name):
                names = list(dict.fromkeys(map(profiled.object_of, names)))
            yield task.name, problem.pools[pool], size, _contents(names)
        if static := advice.situation.static_of(task.name):
            yield task.name, ORDINARY, format_size(static), "static data, which cannot be moved"


def _lateness(task: Task, slowdown: Predicted) -> str:
    if task.limit and slowdown.value > task.limit + TOLERANCE:
        return " LATE"
    return ", may be late" if task.limit and slowdown.high > task.limit + TOLERANCE else ""


def prediction_rows(advice: Advice) -> Iterator[Sequence[str]]:
    chosen, situation = advice.chosen, advice.situation
    yield "task", "alone", "with the others", "time", "deadline", "by the heuristic"
    for index, task in enumerate(chosen.problem.tasks):
        if not situation.is_known(task.name):
            continue
        time, deadline = situation.time_of(task.name), situation.taskset.file.task[task.name].deadline
        slowdown = advice.slowdown(chosen, index)
        ranked = advice.slowdown(advice.ranked, index) if advice.ranked else None
        yield (
            task.name if task.critical else f"{task.name} (not critical)",
            str(advice.slowdown(chosen, index, alone=True)),
            str(slowdown),
            format_time(time * slowdown.value) + _lateness(task, slowdown) if time else "-",
            format_time(deadline) if deadline else "-",
            f"{ranked}{_lateness(task, ranked)}" if ranked else "no room",
        )


def reasons(advice: Advice) -> Iterator[str]:
    chosen, problem = advice.chosen, advice.chosen.problem
    index = next(
        at for at, task in enumerate(problem.tasks) if task.critical and chosen.slowdowns[at] == chosen.worst
    )
    worst = f'The worst slowdown is that of "{problem.tasks[index].name}", {advice.slowdown(chosen, index)}'
    if advice.bound is None:
        yield f"{worst}. The heuristic takes no account of interference or deadlines."
    elif advice.proven:
        yield f"{worst}; no placement has less."
    else:
        yield f"{worst}. The time ran out; no placement has less than {advice.bound:.2f}×."
    for other, added in zip(problem.tasks, chosen.interference[index] @ chosen.weights[index], strict=True):
        if added >= _NOTABLE:
            yield f'Of that, {added:.2f} is the interference of "{other.name}".'
    for owner in range(len(problem.tasks)) if advice.bound is not None else ():
        yield from _why_not_faster(advice, owner)


def _why_not_faster(advice: Advice, owner: int) -> Iterator[str]:
    """A reason for each pool that the task does not use, though it is faster than its slowest pool."""
    chosen, problem = advice.chosen, advice.chosen.problem
    task, own = problem.tasks[owner], chosen.placement[owner]
    slowest = int(np.argmax(np.where(chosen.weights[owner] > 0, task.cost, 0)))
    for pool in np.argsort(task.cost, kind="stable").tolist() if advice.situation.is_known(task.name) else ():
        movable = [
            at
            for at, item in enumerate(task.items)
            if own[at] == slowest and pool in item.pools and item.weight
        ]
        if task.cost[pool] >= task.cost[slowest] * (1 - _NOTABLE) or not movable:
            continue
        room = problem.capacities[pool] - chosen.filled[pool]
        fitting = [at for at in movable if task.items[at].size <= room]
        opening = f'For "{task.name}", {problem.pools[pool]} is faster than {problem.pools[slowest]}'
        if not fitting:
            users = _users(chosen, pool)
            yield f"{opening}, but has only {format_size(room)}" + (
                f" left beside {users}." if users else "."
            )
            continue
        moved = max(fitting, key=lambda at: task.items[at].weight)
        changed = (
            *chosen.placement[:owner],
            (*own[:moved], pool, *own[moved + 1 :]),
            *chosen.placement[owner + 1 :],
        )
        after = Prediction(problem, changed)
        hurt = int(np.argmax(np.subtract(after.slowdowns, chosen.slowdowns)))
        if after.slowdowns[hurt] > chosen.slowdowns[hurt] + _NOTABLE:
            what = "it" if task.items[moved].name in (WHOLE, HEAP) else f'"{task.items[moved].name}"'
            yield (
                f'{opening}, but with {what} there, interference takes "{problem.tasks[hurt].name}" '
                f"from {advice.slowdown(chosen, hurt)} to {advice.slowdown(after, hurt)}."
            )


def _users(chosen: Prediction, pool: int) -> str:
    pairs = zip(chosen.problem.tasks, chosen.placement, strict=True)
    return ", ".join(f'"{task.name}"' for task, own in pairs if pool in own)


def _gaps_in_the_profile(situation: Situation) -> Iterator[str]:
    modelled = [
        name
        for name in situation.taskset.file.task
        if situation.is_known(name) and name not in situation.measured
    ]
    if situation.profile.emulated or not modelled:
        return
    cluster = situation.cluster_of(modelled[0])
    if not cluster.pools[situation.reference].latency_margin:
        yield "The profile lacks intervals, victims in the cache and stress by write-nt; a new one has them."
    elif counting := [
        f'"{name}"' for name in modelled if situation.counts_accesses(name) and cluster.stressors
    ]:
        yield (
            f"The accesses of {', '.join(counting)} say nothing of hits in the shared cache, which stress "
            "turns into misses. To count those, give importance and waiting, or a run to measure."
        )


def _unmoved(situation: Situation) -> Iterator[str]:
    for name, entry in situation.taskset.file.task.items():
        if name in situation.taskset.profiled and situation.fit_of(name).guessed:
            yield (
                f'Nothing says how long "{name}" waits for memory, so other pools and other tasks are taken'
                " to slow all of its time. If you know better, give its waiting."
            )
        if not entry.is_program or name in situation.taskset.profiled:
            continue
        static = situation.static_of(name)
        data = f"static data ({format_size(static)}, without shared libraries)" if static else "static data"
        yield (
            f'Only what "{name}" takes from malloc can be moved. Its {data}, its stacks and any memory '
            "that it maps itself stay in ordinary memory."
        )


def state_heading(situation: Situation) -> str:
    """The first line. Empty if all costs are of one state of the machine, and that is the published one."""
    tasks: dict[str, list[str]] = {}
    for name in filter(situation.is_known, situation.taskset.file.task):
        state, profiled = situation.state_of(name), situation.cluster_of(name).state
        origin = "the tasks were measured" if name in situation.measured else "the profile was made"
        if clause := unpublished(state):
            tasks.setdefault(f"When {origin}, {clause}.", []).append(f'"{name}"')
        elif change := change_between(profiled, state):
            tasks.setdefault(f"Between the profile and the tasks' runs, {change}.", []).append(f'"{name}"')
    return " ".join(
        f"{sentence} What is predicted for {', '.join(names)} holds for that state alone."
        for sentence, names in tasks.items()
    )


def cautions(advice: Advice) -> Iterator[str]:
    situation, chosen = advice.situation, advice.chosen
    if warnings := situation.profile.warnings:
        more = f" (and {len(warnings) - 1} more)" if len(warnings) > 1 else ""
        yield f"The profile warns: {warnings[0]}{more}"
    yield from _gaps_in_the_profile(situation)
    yield from _unmoved(situation)
    for each in situation.measured.values():
        yield from each.notes
    methods = dict.fromkeys(
        pool
        for task, weights in zip(chosen.problem.tasks, chosen.weights, strict=True)
        for pool, weight in zip(situation.pools, weights, strict=True)
        if weight
        and task.name not in situation.measured
        and situation.cluster_of(task.name).pools[situation.whole_of(pool)].method != "cached"
    )
    if methods:
        yield f"The figures for {', '.join(methods)} are of uncached or flushing loops, and only stand in."
    loads = [task.load for task in chosen.problem.tasks]
    if sum(loads) - min(loads) > 1 + 1e-9:
        yield "The tasks make more stress than all CPUs did in the profile, so it is extrapolated."


def _head(situation: Situation) -> dict[str, object]:
    profiles = [each.profile for each in situation.taskset.profiled.values()]
    memories = [*situation.pools, *(memory for each in profiles for memory in (each.fast, each.slow))]
    return {
        "emulated": situation.profile.emulated or any(each.emulated for each in profiles),
        "reference": situation.reference,
        "memories": settings_of(situation.profile, memories),
    }


def _spare(advice: Advice, name: str) -> int:
    """What is left of a task's fast memory is shared evenly among the profiled tasks that use it."""
    problem, profiled = advice.chosen.problem, advice.situation.taskset.profiled
    pool, unit = problem.pools.index(profiled[name].fast), profiled[name].profile.unit
    pairs = zip(problem.tasks, advice.chosen.placement, strict=True)
    users = [task.name for task, own in pairs if pool in own and task.name in profiled]
    left = problem.capacities[pool] - advice.chosen.filled[pool]
    return left // len(users) // unit * unit if name in users else 0


def placement_json(advice: Advice) -> str:
    chosen, situation = advice.chosen, advice.situation
    tasks: dict[str, dict[str, object]] = {}
    for index, (task, own) in enumerate(zip(chosen.problem.tasks, chosen.placement, strict=True)):
        slowdown = advice.slowdown(chosen, index) if situation.is_known(task.name) else None
        pools = {item.name: situation.pools[pool] for item, pool in task.movable(own)}
        profiled = situation.taskset.profiled.get(task.name)
        tasks[task.name] = {
            "slowdown": slowdown.value if slowdown else None,
            "interval": [slowdown.low, slowdown.high] if slowdown and not isnan(slowdown.low) else None,
            "pools": profiled.summary(pools) if profiled else pools,
        }
        if slowdown and (state := situation.state_of(task.name)):
            tasks[task.name]["state"] = state.model_dump(exclude_none=True)
        if profiled:
            tasks[task.name] |= profiled.table(pools, _spare(advice, task.name))
        elif situation.taskset.file.task[task.name].is_program:
            tasks[task.name]["static_data"] = situation.static_of(task.name)
    return placement_text(
        _head(situation) | {"worst_slowdown": chosen.worst, "optimal": advice.proven}, tasks
    )


def reference_json(situation: Situation) -> str:
    """The profiled tasks with all their objects in the reference pool, against which slowdowns are stated."""
    tasks = {
        name: each.table(dict.fromkeys(each.slices, situation.reference))
        for name, each in situation.taskset.profiled.items()
    }
    return placement_text(_head(situation), tasks)
