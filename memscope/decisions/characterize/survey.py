"""From a platform to its profile, in three campaigns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import xarray as xr

from memscope.analysis.samples import flagged
from memscope.decisions.characterize.edges import Staircase
from memscope.decisions.characterize.hierarchy import (
    ASSUMED_LINE,
    CACHE_IF_UNKNOWN,
    SWEPT_CACHE_IF_UNKNOWN,
    Hierarchy,
    cache_levels,
    hierarchy_campaign,
    memory_latency,
    read_hierarchy,
)
from memscope.decisions.characterize.naming import cache_doubts
from memscope.decisions.characterize.peaks import ALL, peak_experiments, read_peak
from memscope.decisions.characterize.pools import (
    Buffer,
    Stress,
    buffer_in,
    lacks_non_temporal,
    pool_experiment,
    read_pool,
    room_in,
    writes_to,
)
from memscope.decisions.characterize.resident import (
    MOSTLY_CACHED,
    candidates,
    resident_size,
    sizing_experiment,
)
from memscope.decisions.profile import Cluster, PoolFacts, PoolFigures, Profile, State
from memscope.decisions.readings import unsteady_points, warnings_of
from memscope.decisions.states import change_between, measure_steadily, state_of
from memscope.errors import InputError, UnsupportedError, suggest
from memscope.inputs.units import format_size
from memscope.machine.model import Machine, Pool
from memscope.machine.ranges import Range
from memscope.machine.reading import read_live
from memscope.planner.pools import Pools
from memscope.planner.seating import CpuMap
from memscope.report.labels import counted
from memscope.results.ownership import is_ours
from memscope.results.schema import FLAGS
from memscope.runner.time_limit import TimeLimit
from memscope.targets.survey import shell_of
from memscope.version import __version__
from memscope.workflow.chain import CampaignChain, campaign_text

# Where the clock keeps changing, filling in every round would double the time of each campaign. The
# sweeps only find sizes, and need none of it; more rounds make the pools' intervals narrower.
_FILLING_OF_POOLS = 0.2


@dataclass(frozen=True)
class _Sweeps:
    found: Mapping[str, Hierarchy]
    residents: Mapping[str, int]
    """By cluster, the size of a victim in its last cache; none without a stressor, or on an emulator."""
    figures: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    states: Mapping[str, State | None] = field(default_factory=dict)
    """By cluster."""


@dataclass(frozen=True)
class Survey:
    profile: Profile
    figures: tuple[Path, ...]


def chosen(option: str, wanted: Sequence[str], known: Iterable[str]) -> list[str]:
    """Those of `known` that the command line names, in the machine's order."""
    names = list(known)
    for name in wanted:
        if name.lower() not in names:
            raise InputError(f'--{option}: this machine has no {option} "{name}"', suggest(name, names))
    return [name for name in names if name in map(str.lower, wanted)]


def distinct_pools(chain: CampaignChain, wanted: Sequence[str]) -> list[Pool]:
    """The pools wanted, or else all that the port reaches, with either `ram` or the NUMA nodes in it."""
    pools = Pools(chain.machine, lambda _: None).all
    nodes = [name for name, pool in pools.items() if pool.backing == "node"]
    if wanted:
        names = chosen("pool", wanted, pools)
    else:
        names = [name for name in pools if name not in (["ram"] if len(nodes) > 1 else nodes)]
    physical = [name for name in names if pools[name].backing not in ("ram", "node")]
    beyond = physical if chain.connected.port == "user" else []
    if beyond and wanted:
        raise UnsupportedError(
            f'only the kernel port can reach the pool "{beyond[0]}"', "Use --engine kernel."
        )
    if beyond:
        chain.display.say(f"Left out, since only the kernel port can reach them: {', '.join(beyond)}.")
    return [pools[name] for name in names if name not in beyond]


def published_line(machine: Machine) -> int | None:
    return min((cache.line for cache in machine.caches if cache.line), default=None)


def characterize(chain: CampaignChain, pool_names: Sequence[str], cluster_names: Sequence[str]) -> Survey:
    machine = chain.machine
    every = CpuMap(machine).clusters
    clusters = {name: every[name] for name in chosen("cluster", cluster_names, every) or every}
    pools, known_line = distinct_pools(chain, pool_names), published_line(machine)
    cpus = {name: members[0] for name, members in clusters.items()}
    if not known_line:
        chain.assume_cache(1, line=ASSUMED_LINE)
    sweeps = _sweep(chain, cpus, known_line)
    found = sweeps.found
    warnings = [text for each in found.items() for text in _doubts(*each, known_line) if not machine.emulated]
    warnings += sweeps.warnings
    cache = last_cache(machine, found.values())
    _assume_last_cache(chain, machine, cache)
    observed, stressed = _buffers(chain, pools, cache, warnings)
    stresses = [each for buffer in stressed for each in (Stress("read", buffer), *writes_to(chain, buffer))]
    if stresses and lacks_non_temporal(chain):
        warnings.append("This CPU has no non-temporal stores, so there was no stress by write-nt.")

    def cached(cluster: str, buffer: Buffer) -> Buffer | None:
        """A pool that the other methods reach is too small to say what the cache keeps of it."""
        if cluster not in sweeps.residents or buffer.method != "cached":
            return None
        return Buffer(buffer.pool, sweeps.residents[cluster], "cached")

    experiments = {
        f"{name} {pool}": pool_experiment(
            cpu, buffer, cached(name, buffer), stresses, emulated=machine.emulated
        )
        for name, cpu in cpus.items()
        for pool, buffer in observed.items()
    }
    experiments |= peak_experiments(chain, cpus, observed, pools, cache)
    text = campaign_text({"title": "Pools", "experiment": experiments})
    limit = TimeLimit(filling=_FILLING_OF_POOLS)
    datasets = measure_steadily(chain, "pools", text, sweeps.states.values(), limit=limit).datasets
    states = {name: state_of(*(datasets[f"{name} {pool}"] for pool in observed)) for name in cpus}
    swept_in = {name: each for name, each in sweeps.states.items() if change_between(each, states[name])}
    if not machine.emulated:
        warnings += [f"{name}: {text}" for name, each in datasets.items() for text in warnings_of(each)]
    figures = {
        name: {
            pool: read_pool(
                datasets[f"{name} {pool}"],
                buffer,
                cached(name, buffer),
                stresses,
                read_peak(datasets, name, pool),
            )
            for pool, buffer in observed.items()
        }
        for name in cpus
    }
    warnings += [text for each in figures.items() for text in _not_resident(*each)]
    profile = Profile(
        format=1,
        emulated=machine.emulated,
        platform=chain.connected.platform.name,
        model=machine.model,
        address=machine.address,
        serial=machine.serial,
        page_size=machine.page_size,
        kernel=machine.kernel.release if machine.kernel else "",
        engine=chain.connected.port,
        label=chain.options.label,
        measured=max(str(each.attrs["measured_to"]) for each in datasets.values()),
        memscope=__version__,
        pools=_pool_facts(chain, [pool for pool in pools if pool.name in observed], datasets),
        clusters={
            name: Cluster(
                cpus=tuple(clusters[name]),
                stressors=len(machine.cpus) - 1,
                line=each.line,
                published_line=known_line,
                caches=each.caches,
                tlbs=each.tlbs,
                pools=figures[name],
                state=states[name],
                sweep_state=swept_in.get(name),
            )
            for name, each in found.items()
        },
        warnings=tuple(warnings),
    )
    return Survey(profile, sweeps.figures)


def _sweep(chain: CampaignChain, cpus: Mapping[str, int], known_line: int | None) -> _Sweeps:
    machine, line = chain.machine, known_line or ASSUMED_LINE
    if machine.emulated:
        # An emulator has no caches: its steps would be those of the machine that it runs on.
        return _Sweeps(
            {
                name: Hierarchy(cache_levels(Staircase(), machine, cpu), None, ())
                for name, cpu in cpus.items()
            },
            {},
        )
    room, others = room_in(chain, Pools(machine, lambda _: None).named("ram")), len(machine.cpus) - 1
    sizes, sizing = {name: candidates(machine, cpu) for name, cpu in cpus.items()}, {}
    if others:
        size = min(2 * last_cache(machine, ()), room // 2 // others) // machine.page_size * machine.page_size
        evicting = Stress("write", Buffer("ram", size, "cached"))
        sizing = {
            f"{name} sizing": sizing_experiment(cpu, sizes[name], evicting) for name, cpu in cpus.items()
        }
    _assume_last_cache(chain, machine, SWEPT_CACHE_IF_UNKNOWN)
    campaign = hierarchy_campaign(machine, cpus, line, room)
    limit = TimeLimit(filling=0)
    sweeps = measure_steadily(chain, "caches", campaign_text(campaign), report=True, limit=limit)
    datasets = dict(sweeps.datasets)
    if sizing:
        # Apart from the sweeps, which use one CPU and need not be repeated when another one moves.
        text = campaign_text({"title": "The victim in the last cache", "experiment": sizing})
        datasets |= measure_steadily(chain, "sizing", text, limit=limit).datasets
    datasets = {name: _in_its_state(each) for name, each in datasets.items()}
    found = {name: read_hierarchy(datasets, machine, name, cpu, line) for name, cpu in cpus.items()}
    residents = {
        name: resident_size(
            datasets[f"{name} sizing"], sizes[name], each.caches, memory_latency(datasets, name)
        )
        for name, each in found.items()
        if others
    }
    measured = min((each.line for each in found.values() if each.line), default=line)
    if not known_line and measured != line:
        chain.assume_cache(1, line=measured)
    states = {
        name: state_of(*(each for title, each in datasets.items() if title.rpartition(" ")[0] == name))
        for name in cpus
    }
    # Users may keep pictures of their own in that folder.
    figures = filter(is_ours, sorted((sweeps.folder / "figures").glob("*.png")))
    return _Sweeps(found, residents, tuple(figures), tuple(_gaps(datasets)), states)


def _in_its_state(dataset: xr.Dataset) -> xr.Dataset:
    """A sweep takes its fastest samples whatever their flags, and those of another state may be faster."""
    return dataset.assign(latency=dataset["latency"].where(~flagged(dataset, FLAGS["unsteady"])))


def _gaps(sweeps: Mapping[str, xr.Dataset]) -> Iterable[str]:
    for name, dataset in sweeps.items():
        counts = {
            "failed": int((dataset["failure"] != "").sum()),
            "had no value in the machine's state": unsteady_points(dataset),
        }
        for fate, count in counts.items():
            if count:
                yield f"{name}: {counted(count, 'point')} {fate}, so a size that was found may be too small."


def _not_resident(cluster: str, pools: Mapping[str, PoolFigures]) -> Iterable[str]:
    for name, pool in pools.items():
        if pool.in_cache and pool.in_cache.latency_ns > MOSTLY_CACHED * pool.latency_ns:
            yield (
                f"{cluster}: even alone, a chase of {format_size(pool.in_cache.buffer)} in {name} mostly "
                "missed the last cache. While others fill that cache, stressors have little left to evict."
            )


def last_cache(machine: Machine, found: Iterable[Hierarchy]) -> int:
    """The size that a buffer must exceed to miss the last cache.

    The measured size is not enough: a fast loop keeps far more of a shared cache than a chase does.
    """
    sizes = [machine.caches_of(cpu.id)[-1].size or CACHE_IF_UNKNOWN for cpu in machine.cpus]
    return max(sizes + [cache.size or 0 for each in found for cache in each.caches])


def _assume_last_cache(chain: CampaignChain, as_probed: Machine, size: int) -> None:
    """With no known size, any buffer might be cached, so a stall would spoil a whole pass of samples."""
    level = max(cache.level for cache in as_probed.caches)
    if not any(cache.size for cache in as_probed.caches if cache.level == level):
        chain.assume_cache(level, size=size)


def _doubts(cluster: str, found: Hierarchy, line: int | None) -> Iterable[str]:
    yield from cache_doubts(cluster, found.caches)
    if found.line and line and found.line != line:
        yield f"{cluster}: lines measure {found.line} bytes, and the machine publishes {line}."


def _buffers(
    chain: CampaignChain, pools: Sequence[Pool], cache: int, warnings: list[str]
) -> tuple[dict[str, Buffer], list[Buffer]]:
    """The observed CPU's buffers by pool, and the stressors' buffers. Each side gets half of a pool."""
    stressors = len(chain.machine.cpus) - 1
    observed, stressed = {}, []
    for pool in pools:
        half = room_in(chain, pool) // 2
        own = buffer_in(chain, pool, half, cache)
        theirs = buffer_in(chain, pool, half // stressors, cache) if stressors else None
        if own is None or (stressors and theirs is None):
            warnings.append(
                f'Pool "{pool.name}" is left out: it cannot hold buffers beyond the caches for all CPUs, '
                "and no loop here gets past them in a smaller one."
            )
            continue
        observed[pool.name] = own
        stressed += [theirs] if theirs else []
    if not observed:
        raise UnsupportedError(warnings[-1], "Free some memory, or use --engine kernel.")
    return observed, stressed


def _pool_facts(
    chain: CampaignChain, pools: Sequence[Pool], datasets: Mapping[str, xr.Dataset]
) -> dict[str, PoolFacts]:
    nodes: dict[str, str] = {}
    if ranges := {pool.name: Range(pool.base, pool.size) for pool in pools if pool.base is not None}:
        connected = chain.connected
        for each in read_live(shell_of(connected.target, connected.platform)).addresses.reservations():
            nodes |= {
                name: each.node.path for name in ranges if each.node and each.extent.holds(ranges[name])
            }
    return {
        pool.name: PoolFacts(
            kind=pool.kind,
            size=pool.size,
            base=pool.base,
            node=nodes.get(pool.name),
            peak=read_peak(datasets, ALL, pool.name),
        )
        for pool in pools
    }
