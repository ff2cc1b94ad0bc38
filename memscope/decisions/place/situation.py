"""Tasks × profile → the problem to solve."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from memscope.activities.access import AccessActivity
from memscope.activities.memories import ORDINARY, parse_memory
from memscope.analysis.samples import Floats
from memscope.decisions.place.costs import VALUE, Costs, line_time, pool_costs
from memscope.decisions.place.problem import Item, Problem, Task
from memscope.decisions.place.profiled import Fit
from memscope.decisions.place.taskset import Piece, TaskEntry, TaskSet
from memscope.decisions.profile import Cluster, Profile, State
from memscope.errors import BadValueError, InputError, suggest
from memscope.inputs.units import format_size, format_time

if TYPE_CHECKING:
    from memscope.decisions.place.heaps import Footprint
    from memscope.decisions.place.sensitivity import Sensitivity

WHOLE, HEAP = "all", "heap"
"""The name of the memory of a task that lists no objects; of a program, only the heap can be placed."""
STATIC = "static data"

# Static data up to this size is the C library's and the harness's own, and is not counted as stress.
_LEAST_STATIC = 512 << 10
# The task's measured times include its static data, so any weight above 0 will do for it.
_STATIC_WEIGHT = 1e-6
_LARGE_BUFFER = 1 << 20


def _need_pools(names: Iterable[str], known: Collection[str], key: str | None = None) -> None:
    for name in names:
        if name not in known:
            raise BadValueError(f'the profile has no pool "{name}"', suggest(name, known), key)


@dataclass(frozen=True)
class Situation:
    taskset: TaskSet
    profile: Profile
    footprints: Mapping[str, "Footprint"] = field(default_factory=dict)
    measured: Mapping[str, "Sensitivity"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Raises every error that can be found before anything is measured."""
        file, document = self.taskset.file, self.taskset.document
        for name, each in self.taskset.profiled.items():
            with document.blame("task", name, "pages"):
                _need_pools((parse_memory(pool).pool for pool in (each.fast, each.slow)), self.profile.pools)
        with document.blame("reference"):
            _need_pools([self.reference], self.profile.pools)
        for name, size in file.capacity.items():
            with document.blame("capacity", name):
                _need_pools([name], self.pools)
                if size > (has := self.profile.pools[self.whole_of(name)].size):
                    raise BadValueError(f'pool "{name}" has only {format_size(has)}', "Give that or less.")
        for name, entry in file.task.items():
            with document.blame("task", name):
                self._check(name, entry)
                if name not in self.to_measure:
                    self._task(name, entry)

    @cached_property
    def pools(self) -> tuple[str, ...]:
        """The profile's, and then the huge pages and the colours that some task was profiled with."""
        parts = (pool for each in self.taskset.profiled.values() for pool in (each.fast, each.slow))
        return tuple(dict.fromkeys([*self.profile.pools, *parts]))

    def whole_of(self, pool: str) -> str:
        """The pool of the profile that it is, or is a part of."""
        return pool if pool in self.profile.pools else parse_memory(pool).pool

    def room_in(self, pool: str) -> int:
        """A part of a pool has by default what the profiles of pages were given of it."""
        if pool in self.taskset.file.capacity:
            return self.taskset.file.capacity[pool]
        given = [each.profile.room for each in self.taskset.profiled.values() if each.fast == pool]
        return (
            sum(given)
            if given and pool not in self.profile.pools
            else self.profile.pools[self.whole_of(pool)].size
        )

    @cached_property
    def reference(self) -> str:
        """By default `ram`; or else the first that outgrows the caches and can hold each measured task."""
        if named := self.taskset.file.reference:
            return named
        if ORDINARY in self.pools:
            return ORDINARY
        figures, facts = next(iter(self.profile.clusters.values())).pools, self.profile.pools
        need = max((self._planned_size(name) for name in (*self.to_measure, *self.measured)), default=0)
        roomy = (name for name in facts if figures[name].method == "cached" and facts[name].size >= need)
        return next(roomy, max(facts, key=lambda name: facts[name].size))

    def _planned_size(self, name: str) -> int:
        entry, page = self.taskset.file.task[name], self.profile.page_size
        given = entry.size or sum(piece.size for piece in self.taskset.pieces[name])
        if not entry.run:
            return given
        heap = self.footprints[name].heap if name in self.footprints else 0
        least = entry.buffers * page if isinstance(entry.run, AccessActivity) else 0
        return -(-max(given, heap, least) // page) * page

    def size_of(self, name: str) -> int:
        """What the task takes of a pool that holds it whole. A run is given whole pages."""
        return self.measured[name].size if name in self.measured else self._planned_size(name)

    def static_of(self, name: str) -> int | None:
        return self.footprints[name].static if name in self.footprints else None

    def buffer_within(self, pool: str, room: int) -> int:
        """A large buffer in a reserved pool takes a page more than its size."""
        page = self.profile.page_size
        spare = page if self.profile.pools[pool].base is not None and room > _LARGE_BUFFER else 0
        return room // page * page - spare

    def cluster_of(self, name: str) -> Cluster:
        clusters = self.profile.clusters
        return clusters[self.taskset.file.task[name].cluster or next(iter(clusters))]

    def state_of(self, name: str) -> State | None:
        """The state of the machine that the task's costs are of."""
        return self.measured[name].state if name in self.measured else self.cluster_of(name).state

    def counts_accesses(self, name: str) -> bool:
        return any(piece.key == "accesses" for piece in self.taskset.pieces[name][:1])

    def is_known(self, name: str) -> bool:
        """Whether anything says how much the task suffers."""
        waiting = self.taskset.file.task[name].waiting
        return (
            waiting is not None
            or self.counts_accesses(name)
            or name in (*self.measured, *self.taskset.profiled)
        )

    @property
    def to_measure(self) -> list[str]:
        return [
            name
            for name, entry in self.taskset.file.task.items()
            if entry.run
            and not self.is_known(name)
            and (entry.critical or entry.deadline or not (entry.size or self.taskset.pieces[name]))
        ]

    def time_of(self, name: str) -> float | None:
        measured = self.measured[name].time if name in self.measured else None
        profiled = self.fit_of(name).time if name in self.taskset.profiled else None
        return self.taskset.file.task[name].time or measured or profiled

    def free_pools(self, name: str) -> tuple[int, ...]:
        if name not in self.measured:
            profiled = self.taskset.profiled.get(name)
            return self._indices([*self.profile.pools, *((profiled.fast, profiled.slow) if profiled else ())])
        return tuple(np.flatnonzero(np.isfinite(self.measured[name].costs.cost[VALUE])).tolist())

    def _indices(self, names: Sequence[str]) -> tuple[int, ...]:
        return tuple(index for index, name in enumerate(self.pools) if name in names)

    def _check(self, name: str, entry: TaskEntry) -> None:
        _need_pools(entry.pools or (), self.pools, "pools")
        for key, each in entry.objects.items():
            with self.taskset.document.blame("task", name, "objects", key):
                _need_pools(each.pools or (), self.pools, "pools")
        if entry.cluster and entry.cluster not in self.profile.clusters:
            cause = f'the profile has no cluster "{entry.cluster}"'
            raise BadValueError(cause, suggest(entry.cluster, self.profile.clusters), "cluster")
        if entry.threads > (cpus := self.cluster_of(name).stressors + 1):
            raise BadValueError(f"the machine has {cpus} CPUs", "Give no more threads than that.", "threads")
        timed = name in (*self.measured, *self.to_measure, *self.taskset.profiled)
        timed &= not isinstance(entry.run, AccessActivity)
        if not (entry.size or self.taskset.pieces[name] or timed):
            raise BadValueError(f'task "{name}" has no memory', "Give it a size, objects or pages.")
        if not (entry.time or timed) and (entry.deadline or self.counts_accesses(name)):
            need = "deadline" if entry.deadline else "accesses"
            raise BadValueError(f"without its time, its {need} cannot be judged", 'Add time = "5 ms".')
        if not (self.is_known(name) or entry.run) and (entry.critical or entry.deadline):
            raise BadValueError(
                f'nothing says how much task "{name}" depends on memory',
                'Give its objects accesses, or add waiting = "40%", or a run to measure.',
            )

    def _weights(self, name: str, entry: TaskEntry, pieces: Sequence[Piece], unit: float) -> Floats:
        """`unit` is the ns of one access in the reference pool."""
        if name in self.taskset.profiled:
            return np.maximum(self.fit_of(name).weights, _STATIC_WEIGHT)
        amounts: Floats = np.array([piece.amount if piece.key else piece.size for piece in pieces], float)
        if not self.counts_accesses(name):
            return amounts / float(amounts.sum()) * float(1 if entry.waiting is None else entry.waiting)
        assert entry.time
        if (waited := float(amounts.sum()) * unit) > entry.time:
            raise BadValueError(
                f"its accesses alone take {format_time(waited)} in {self.reference}, more than its time",
                "Count only those that miss the caches"
                + ("." if entry.streaming else ", or add streaming = true."),
                "time",
            )
        return amounts * unit / entry.time

    def cached_share(self, name: str) -> float:
        """The share of its waiting that goes to hits in the last cache, which holds its busiest bytes."""
        cluster, pieces = self.cluster_of(name), self.taskset.pieces[name]
        figures = cluster.pools[self.reference]
        if not figures.in_cache or self.counts_accesses(name) or name in self.taskset.profiled:
            return 0
        room = max([figures.in_cache.buffer, *(cache.size or 0 for cache in cluster.caches)])
        if pieces and pieces[0].key:
            ranked = sorted(pieces, key=lambda piece: -piece.amount / piece.size)
            sizes, amounts = np.cumsum([(0, 0), *((each.size, each.amount) for each in ranked)], axis=0).T
            return float(np.interp(room, sizes, amounts) / amounts[-1])
        hits, streaming = min(1, room / self.size_of(name)), self.taskset.file.task[name].streaming
        hit, miss = (line_time(cluster, each, streaming=streaming) for each in (figures.in_cache, figures))
        return hits * hit / (hits * hit + (1 - hits) * miss)

    def with_parts(self, costs: Costs) -> Costs:
        """From the costs of the profile's pools. A part of one costs what the whole does."""
        wholes = [self.pools.index(self.whole_of(pool)) for pool in self.pools]
        return replace(costs, cost=costs.cost[:, wholes], extra=costs.extra[:, wholes][:, :, wholes])

    def _modelled_costs(self, name: str) -> Costs:
        costs = pool_costs(
            self.cluster_of(name),
            tuple(self.profile.pools),
            self.reference,
            streaming=self.taskset.file.task[name].streaming,
            cached=self.cached_share(name),
        )
        return self.with_parts(costs)

    def fit_of(self, name: str) -> Fit:
        """Of a task with a profile of pages."""
        waiting = self.taskset.file.task[name].waiting
        share = None if waiting is None else float(waiting)
        return self.taskset.profiled[name].fit(self._modelled_costs(name), self.pools, self.reference, share)

    def costs_of(self, name: str) -> Costs:
        if name in self.measured:
            costs = self.with_parts(self.measured[name].costs)
            return replace(costs, cost=np.nan_to_num(costs.cost, nan=1), extra=np.nan_to_num(costs.extra))
        return self.fit_of(name).costs if name in self.taskset.profiled else self._modelled_costs(name)

    def _task(self, name: str, entry: TaskEntry) -> Task:
        cluster, costs = self.cluster_of(name), self.costs_of(name)
        unit = line_time(cluster, cluster.pools[self.reference], streaming=entry.streaming)
        whole = Piece(HEAP if entry.is_program else WHOLE, self.size_of(name), None, 0, None)
        pieces = self.taskset.pieces[name] or (whole,)
        free = self.free_pools(name)
        allowed = {
            names: tuple(pool for pool in self._indices(names or entry.pools or self.pools) if pool in free)
            for names in {piece.pools for piece in pieces}
        }
        items = tuple(
            Item(piece.name, piece.size, float(weight), allowed[piece.pools])
            for piece, weight in zip(pieces, self._weights(name, entry, pieces, unit), strict=True)
        )
        load = float(entry.threads * entry.load / cluster.stressors) if cluster.stressors else 0
        time = self.time_of(name)
        limit = entry.deadline / time if entry.deadline and time else None
        items += self._static_items(name)
        return Task(name, items, costs.cost[VALUE], costs.extra[VALUE], load, entry.critical, limit)

    def _static_items(self, name: str) -> tuple[Item, ...]:
        """Wherever its heap lies, a program with much static data stresses ordinary memory."""
        static = self.static_of(name) or 0
        if ORDINARY not in self.pools or static <= max(_LEAST_STATIC, self.size_of(name) // 8):
            return ()
        return (Item(STATIC, static, _STATIC_WEIGHT, (self.pools.index(ORDINARY),), fixed=True),)

    def at_end(self, problem: Problem, end: int) -> Problem:
        """With every figure at the `LOW` or the `HIGH` end of its interval."""
        tasks = []
        for task in problem.tasks:
            costs = self.costs_of(task.name)
            tasks.append(replace(task, cost=costs.cost[end], extra=costs.extra[end]))
        return replace(problem, tasks=tuple(tasks))

    def problem(self) -> Problem:
        file = self.taskset.file
        tasks = tuple(self._task(*each) for each in file.task.items())
        capacity = {pool: self.room_in(pool) for pool in self.pools}
        if ORDINARY in file.capacity:
            # The capacity limits only the memory that is placed, so add the static data to it.
            capacity[ORDINARY] += sum(item.size for task in tasks for item in task.items if item.fixed)
        rooms = tuple(capacity.values())
        problem = Problem(self.pools, rooms, tasks)
        for task in problem.tasks:
            for item in task.items:
                if all(item.size > rooms[pool] for pool in item.pools):
                    raise self._too_large(task.name, item, rooms)
        return problem

    def _too_large(self, task: str, item: Item, rooms: Sequence[int]) -> InputError:
        subject = f'task "{task}"' if item.name in (WHOLE, HEAP) else f'"{item.name}" of task "{task}"'
        has = ", ".join(f"{self.pools[pool]} has {format_size(rooms[pool])}" for pool in item.pools)
        page = next((piece.where for piece in self.taskset.pieces[task] if piece.name == item.name), None)
        return InputError(
            f"{subject} needs {format_size(item.size)} in one pool, and of those that it may use, "
            + (has or "none could be measured"),
            "Split it into objects or pages, or let it use another pool.",
            page or self.taskset.document.locate(("task", task, "objects", item.name)),
        )
