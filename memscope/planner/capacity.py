"""How much memory a point takes, whether the pools have it, and which cache would hold it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from memscope.build.loops.loop import Loop
from memscope.campaign.experiment import PARTNER, STRESS
from memscope.errors import LackingError
from memscope.inputs.units import format_size
from memscope.machine.model import Conditions, Machine, Pool, Port
from memscope.planner.plan import Group, Plan, Point, Workload
from memscope.planner.sieves import SievedPool, crowding, overflows, whole_of
from memscope.planner.workloads import Workloads

# Of the memory that is free, this much may go to buffers; page tables and the agent need the rest.
_USABLE = 0.95
_HEADROOM = 32 << 20
# Beside the pools' indices: `ram` and the nodes together, and reserved huge pages.
_ORDINARY, _HUGE = -1, -2
_MOST_NAMED = 3


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _offset_table(loop: Loop, workload: Workload) -> int:
    return 4 * loop.steps(workload.size) if loop.walk == "scatter" else 0


def _no_larger(group: Group, size: int) -> Group:
    return group._replace(workload=group.workload._replace(size=min(group.workload.size, size)))


class Capacity:
    """Checks each point against the pools, while the plan's tables are still growing."""

    def __init__(
        self, machine: Machine, conditions: Conditions | None, port: Port, workloads: Workloads
    ) -> None:
        self._machine, self._conditions, self._port = machine, conditions, port
        self._loops, self._pools = workloads.loops, workloads.pools
        self._huge_page, self._scrub = workloads.huge_page, workloads.scrub_bytes
        self._most: dict[int, int] = {}
        self._overfull, self._buffers = cache(self._find_overfull), cache(self._find_buffers)

    @property
    def most(self) -> dict[str, int]:
        """By pool, the most bytes that a point takes, of those that were checked."""
        return {
            pool.name: self._most[index] for index, pool in enumerate(self._pools) if self._most.get(index)
        }

    def check(self, points: Iterable[Sequence[Group]]) -> tuple[Group, LackingError] | None:
        """The group to blame and the reason, if a point does not fit.

        It looks at the greediest points, so the size that a refusal advises fits them all.
        """
        greediest: dict[int, Sequence[Group]] = {}
        crowded, has_sieves = [], any(isinstance(pool, SievedPool) for pool in self._pools)
        for groups in points:
            if has_sieves and self._crowded_pool(groups):
                crowded.append(groups)
            for resource, amount in self._demand(groups).items():
                if amount > self._most.get(resource, 0):
                    self._most[resource], greediest[resource] = amount, groups
        if crowded:
            return self._crowding_refusal(crowded)
        refusals = (
            self._check_pools(groups) or self._check_huge_pages(groups) for groups in greediest.values()
        )
        return next(filter(None, refusals), None)

    def _demand(self, groups: Sequence[Group]) -> dict[int, int]:
        """What a point takes of each pool, of `_ORDINARY` and of `_HUGE`."""
        demand = self._memory(groups)
        ordinary = sum(length for pool, length in demand.items() if self._pools[pool].base is None)
        huge = sum(self._huge_pages(group) for group in groups if group.workload.pages == "huge")
        return demand | {_HUGE: huge, _ORDINARY: ordinary}

    def _find_buffers(self, group: Group) -> Mapping[int, int]:
        """Bytes of each pool, rounded as the ports round them."""
        workload, page, copies = group.workload, self._machine.page_size, len(group.cpus)
        loop, on_base_pages = self._loops[workload.loop], workload.pages == "base"
        if group.role == PARTNER or not loop.buffers:
            return {}
        length = _round_up(workload.extent, page if on_base_pages else self._huge_page)
        # The kernel port's way of keeping a large buffer on base pages: see templates/kmod/memory.c.
        spaced = length + page if on_base_pages and length >= self._huge_page else length
        needed: dict[int, int] = {}
        for pool, count in zip(workload.pools, workload.buffer_counts(loop, copies), strict=False):
            is_spaced = not (self._pools[pool].linear or self._is_sieved(pool))
            needed[pool] = needed.get(pool, 0) + count * (spaced if is_spaced else length)
        if self._scrub:
            needed[0] = needed.get(0, 0) + copies * self._scrub
        if table := _round_up(_offset_table(loop, workload), page):
            home = workload.pool if self._is_sieved(workload.pool) else 0
            needed[home] = needed.get(home, 0) + copies * table
        return needed

    def _is_sieved(self, index: int) -> bool:
        return isinstance(self._pools[index], SievedPool)

    def _buffer_count(self, group: Group) -> int:
        return sum(group.workload.buffer_counts(self._loops[group.workload.loop], len(group.cpus)))

    def _huge_pages(self, group: Group) -> int:
        return self._buffer_count(group) * -(-group.workload.extent // self._huge_page)

    def _memory(self, groups: Sequence[Group]) -> dict[int, int]:
        """The bytes that are needed of each pool."""
        needed: dict[int, int] = {}
        for group in groups:
            for pool, length in self._buffers(group).items():
                needed[pool] = needed.get(pool, 0) + length
        return needed

    def _free(self, pool: Pool) -> int | None:
        """What buffers may take of ordinary memory, if it is known how much is free."""
        free = self._conditions.free_memory.get(pool.name) if self._conditions else None
        return None if free is None else max(0, int(free * _USABLE) - _HEADROOM)

    def _crowded_pool(self, groups: Sequence[Group]) -> Pool | None:
        """A pool with too few pages of the colours or banks that these groups are kept to."""
        if not any(self._is_sieved(group.workload.pool) for group in groups):
            return None
        return self._overfull(tuple(self._memory(groups).items()))

    def _find_overfull(self, needed: Sequence[tuple[int, int]]) -> Pool | None:
        demand = {self._pools[index]: length for index, length in needed}
        for whole in dict.fromkeys(pool.whole for pool in demand if isinstance(pool, SievedPool)):
            within = {pool: length for pool, length in demand.items() if whole_of(pool) == whole}
            free = self._free(whole)
            if overflows(self._machine, whole, within, whole.size if free is None else free):
                return whole
        return None

    def _crowding_refusal(self, crowded: Sequence[Sequence[Group]]) -> tuple[Group, LackingError]:
        """It is about the first pool that overflows, and advises a size that fits each of these points."""
        whole, page = self._crowded_pool(crowded[0]), self._machine.page_size

        def users(groups: Sequence[Group]) -> list[Group]:
            return [
                group
                for group in groups
                if any(whole_of(self._pools[index]) == whole for index in self._buffers(group))
            ]

        points = [users(groups) for groups in crowded]

        def is_too_much(pages: int) -> bool:
            return any(
                self._crowded_pool([_no_larger(group, pages * page) for group in groups]) for groups in points
            )

        everyone = [group for groups in points for group in groups]
        culprit = max(everyone, key=lambda group: group.workload.size)
        tried = range(1, culprit.workload.size // page + 2)
        fitting = bisect_left(tried, True, key=is_too_much) * page
        names = dict.fromkeys(self._pools[group.workload.pool].name for group in everyone)
        several = len({group.role for group in everyone if group.workload.size > fitting}) > 1
        return culprit, LackingError(
            f"it is {format_size(culprit.workload.size)}, and there are too few free pages for all the"
            f" buffers in {' and '.join(list(names)[:_MOST_NAMED])}",
            f"Use a size of {_spelling(fitting)} or less{' for every role in this pool' if several else ''},"
            " or more colours or banks."
            if fitting
            else "Use fewer CPUs, more colours or banks, or a larger pool.",
        )

    def _check_pools(self, groups: Sequence[Group]) -> tuple[Group, LackingError] | None:
        needed = self._memory(groups)
        # The nodes are parts of `ram`.
        needed[0] = sum(length for pool, length in needed.items() if self._pools[pool].base is None)
        for index, length in needed.items():
            pool = self._pools[index]
            free = self._free(pool)
            room = pool.size if free is None else free
            if length > room and (room or free is not None):
                return self._refusal(groups, index, length, room, free is not None)
        return None

    def _refusal(
        self, groups: Sequence[Group], index: int, length: int, room: int, free: bool
    ) -> tuple[Group, LackingError]:
        pool = self._pools[index]

        def share(group: Group) -> int:
            used = self._memory([group])
            return used.get(index, 0) or (sum(used.values()) if pool.backing == "ram" else 0)

        users = [group for group in groups if share(group)]
        culprit = max(users, key=share)
        stressors = sum(len(group.cpus) for group in users if group.role == STRESS)
        company = f"with {stressors} {'stressors' if stressors > 1 else 'stressor'} " if stressors else ""
        unit = self._machine.page_size if culprit.workload.pages == "base" else self._huge_page
        counts = [(self._buffer_count(group), group.workload.extent) for group in users]
        buffers = max(1, sum(count for count, _ in counts))
        overhead = max(0, length - sum(count * _round_up(size, unit) for count, size in counts))
        fitting = max(0, room - overhead) // buffers // unit * unit
        has = f"only {format_size(room)} is free for it" if free else f"it has {format_size(room)}"
        whose = " for every role in this pool" if sum(size > fitting for _, size in counts) > 1 else ""
        fitting = max(0, fitting - _round_up(max(group.workload.offset for group in users), 1 << 10))
        return culprit, LackingError(
            f'it is {format_size(culprit.workload.size)}, and {company}pool "{pool.name}" would need '
            f"{format_size(length)}; {has}",
            f"Use a size of {_spelling(fitting)} or less{whose}."
            if fitting
            else "Use fewer CPUs, or a larger pool.",
        )

    def _check_huge_pages(self, groups: Sequence[Group]) -> tuple[Group, LackingError] | None:
        conditions = self._conditions
        if self._port != "user" or self._machine.transparent_huge_pages or conditions is None:
            return None
        asking = [group for group in groups if group.workload.pages == "huge"]
        count = sum(map(self._huge_pages, asking))
        if count <= conditions.free_huge_pages:
            return None
        return asking[0], LackingError(
            f"it takes {count} huge pages, and {conditions.free_huge_pages} are free",
            f'Reserve them with `sysctl vm.nr_hugepages={count}`, or use pages = "auto".',
        )


def _spelling(size: int) -> str:
    """A size that can be typed back, rounded down."""
    unit, name = (1 << 20, "MiB") if size >= 16 << 20 else (1 << 10, "KiB")
    return f"{size // unit} {name}"


def fits(plan: Plan, point: Point) -> str:
    """The observed CPU's smallest cache that nominally holds all buffers sharing it, or `memory`.

    Of a coloured cache, only the observed buffer's colours count.
    """
    groups, pools = plan.groups_of(point), plan.tables.pools

    def bytes_of(group: Group, among: Sequence[int]) -> int:
        loop, workload = plan.tables.loops[group.workload.loop], group.workload
        cpus = len(set(group.cpus).intersection(among))
        is_cached = workload.mapping == "cached" and group.role != PARTNER
        cached = workload.size * sum(workload.buffer_counts(loop, cpus)) if is_cached else 0
        return cached + cpus * _offset_table(loop, workload)

    if groups[0].program:
        return "unknown"
    if groups[0].workload.mapping != "cached":
        return "memory"
    caches = plan.machine.caches_of(groups[0].cpus[0])
    for each in caches:
        if each.size is None:
            return "unknown"
        held = [(pools[group.workload.pool], bytes_of(group, each.cpus)) for group in groups]
        if crowding(plan.machine, each, pools[groups[0].workload.pool], held) <= each.size:
            return f"L{each.level}"
    return "memory" if caches else "unknown"
