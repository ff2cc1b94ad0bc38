"""The general module's plan: each of the original's letters, on every pool, with either mapping."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from memscope.build.sources import Sources, folder_sources, make_sources
from memscope.build.tables import Tables
from memscope.c_constants import c_text
from memscope.campaign.accesses import find_access
from memscope.campaign.sweep import Tie
from memscope.errors import BadValueError, InputError
from memscope.isolation import banks, colours
from memscope.isolation.memguard.meters import RegulatorPlan, plan_regulator, regulator_sources
from memscope.isolation.page_choice import parse_part
from memscope.machine.events import countable_numbers
from memscope.machine.model import Machine, Pool
from memscope.planner.pools import Pools
from memscope.planner.sieves import whole_of
from memscope.planner.ties import AllBut
from memscope.planner.workloads import LoopSettings, Workloads

LETTERS = c_text("MS_LETTERS")
_ORIGINAL_IDS = ("ocm", "bram", "dram", "pl-dram")
_GAP = Pool(name="", kind="", size=0, backing="ram")


@dataclass(frozen=True)
class Offer:
    uncached: bool
    access: int
    """An index into `LETTERS`."""
    loop: int = 0
    refusal: str = ""


@dataclass(frozen=True)
class GeneralPool:
    size: int
    offers: tuple[Offer, ...]


@dataclass(frozen=True)
class GeneralCpu:
    id: int
    core: int
    pmu: int
    event_list: int


@dataclass(frozen=True)
class GeneralPlan:
    """`templates/kmod/debugfs/debugfs.h` describes these."""

    tables: Tables
    pools: tuple[GeneralPool, ...]
    cpus: tuple[GeneralCpu, ...]
    event_lists: tuple[tuple[range, ...], ...]
    idle_loop: int
    warm_bytes: int
    emulated: bool
    regulator: RegulatorPlan | None


def numbered_pools(machine: Machine) -> tuple[Pool, ...]:
    """By ID. One of the ZCU102's that is missing leaves a gap, so that its ID means no other memory."""
    named = {pool.name.lower(): pool for pool in machine.pools}
    first = [named.pop(name, _GAP) for name in _ORIGINAL_IDS] if named.keys() & _ORIGINAL_IDS else []
    return (*first, *sorted(named.values(), key=lambda pool: pool.base is None))


def _sieved_pools(machine: Machine, ram: Pool, parts: Mapping[str, Sequence[str]]) -> Iterator[Pool]:
    """The value "other" is all but the first one's."""
    for mechanism in (colours.MECHANISM, banks.MECHANISM):
        try:
            values = [parse_part(text) for text in parts.get(mechanism.name, ())]
            if None in values or Tie.OTHER in values[:1]:
                raise BadValueError(
                    "it names no part of the memory", 'Begin with a set like "0-3", or a share.'
                )
            for value in values:
                pool = mechanism.part_of(machine, ram, AllBut(values[0]) if value is Tie.OTHER else value)
                yield pool.model_copy(update={"is_heap": True})
        except BadValueError as fault:
            raise InputError(f"--{mechanism.name}: {fault.cause}", fault.remedy) from None


def _offer(workloads: Workloads, pool: Pool, uncached: bool, access: int) -> Offer:
    settings = LoopSettings(
        access=find_access(LETTERS[access], None),
        pool=whole_of(pool).name.lower(),
        size=1 << 20,  # no loop depends on it
        width="line",
        mapping="uncached" if uncached else "cached",
        pages="base",
    )
    try:
        return Offer(uncached, access, loop=workloads.workload(settings, {}).loop)
    except BadValueError as obstacle:
        return Offer(uncached, access, refusal=obstacle.cause)


def plan_general(machine: Machine, parts: Mapping[str, Sequence[str]] | None = None) -> GeneralPlan:
    """Under `colours` and `banks`, `parts` has values of those keys. Each makes a further pool of `ram`."""
    workloads = Workloads(machine, None, "kernel", Pools(machine, lambda _: None))
    pools = (*numbered_pools(machine), *_sieved_pools(machine, workloads.pools[0], parts or {}))
    choices = list(product((False, True), range(len(LETTERS))))
    offered = tuple(
        GeneralPool(pool.size, tuple(_offer(workloads, pool, *choice) for choice in choices if pool.size))
        for pool in pools
    )
    idle_loop = workloads.idle.loop
    tables = workloads.tables(((),))
    regulator = None
    with suppress(BadValueError):
        regulator = plan_regulator(machine, None, "kernel")
    pmus = {cpu: pmu.type for pmu in machine.pmus for cpu in pmu.cpus}
    kinds = {cpu.id: (cpu.model, pmus.get(cpu.id)) for cpu in machine.cpus}
    examples = {kind: cpu for cpu, kind in kinds.items()}
    sizes = [cache.size or 0 for cache in machine.caches]
    return GeneralPlan(
        tables=replace(tables, pools=pools, ram=pools.index(tables.pools[tables.ram])),
        pools=offered,
        cpus=tuple(
            GeneralCpu(cpu.id, cpu.core, pmus.get(cpu.id, 0), list(examples).index(kinds[cpu.id]))
            for cpu in machine.cpus
        ),
        event_lists=tuple(countable_numbers(machine, cpu) for cpu in examples.values()),
        idle_loop=idle_loop,
        warm_bytes=2 * max(sizes) if all(sizes) else 0,
        emulated=machine.emulated,
        regulator=regulator,
    )


def general_sources(plan: GeneralPlan, machine: Machine) -> dict[str, str]:
    additions = [Sources(module=folder_sources("kmod/debugfs", general=plan))]
    if plan.regulator:
        additions.append(regulator_sources(plan.regulator, plan.tables.cpu_limit, debugfs=True))
    return make_sources(plan.tables, machine.arch, "kernel", additions)
