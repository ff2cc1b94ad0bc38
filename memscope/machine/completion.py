"""Completes the probed CPUs and caches with what the descriptor says, and stops where they differ."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from memscope.errors import InputError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.cores import core_named, same_core
from memscope.machine.descriptor import CacheEntry, Sharing
from memscope.machine.model import Arch, Cache, Cpu
from memscope.machine.platform import Platform
from memscope.machine.topology import Topology, in_order

_KeyPath = tuple[str, ...]


def disagreement(platform: Platform, path: _KeyPath, claim: str, fact: str) -> InputError:
    if platform.origins.is_users(*path):
        remedy = "correct or remove this entry"
    else:
        remedy = f"extend this descriptor with one that sets {'.'.join(path)}, or drops it with null"
    return InputError(
        f"the descriptor says {claim}, but {fact}",
        f"Check that this is the machine you meant. If it is, {remedy}.",
        platform.locate(*path),
    )


def complete(found: Topology, platform: Platform, possible: frozenset[int]) -> Topology:
    """`possible` holds the CPUs that exist, online or not; it is empty where that is not known."""
    cpus = _name_clusters(found.cpus, platform, possible)
    caches = list(found.caches)
    for level, group, path, entry in _described_caches(cpus, platform):
        rivals = [cache for cache in caches if cache.level == level and set(group) & set(cache.cpus)]
        for cache in rivals:
            _check_cache(platform, path, entry, cache, group)
        caches = [cache for cache in caches if cache not in rivals] + _filled(level, group, entry, rivals)
    caches = _with_unpublished(cpus, caches)
    for level, group, path, entry in _described_caches(cpus, platform):
        caches = [
            _with_ways(platform, path, cache, entry.ways)
            if entry.ways and cache.level == level and set(group) & set(cache.cpus)
            else cache
            for cache in caches
        ]
    return Topology(cpus, in_order(caches))


def _with_ways(platform: Platform, path: _KeyPath, cache: Cache, ways: int) -> Cache:
    """Here the descriptor wins, since device trees often give a wrong count of sets."""
    if not (cache.size and cache.line):
        return cache
    sets, rest = divmod(cache.size, ways * cache.line)
    if rest and platform.origins.is_users(*path, "ways"):
        claim = f"that the L{cache.level} has {ways} ways"
        raise disagreement(platform, (*path, "ways"), claim, f"they do not divide {format_size(cache.size)}")
    return cache if rest else cache.model_copy(update={"sets": sets})


def zero_block(platform: Platform, arch: Arch, cpus: tuple[Cpu, ...]) -> int | None:
    known = {core_named(cpu.model).zero_block for cpu in cpus} if arch == "aarch64" else set()
    return platform.descriptor.zero_block or (known.pop() if len(known) == 1 else None)


def _name_clusters(found: tuple[Cpu, ...], platform: Platform, possible: frozenset[int]) -> tuple[Cpu, ...]:
    cpus = {cpu.id: cpu for cpu in found}
    named = set()
    for name, cluster in platform.descriptor.clusters.items():
        assert cluster and cluster.cpus, "load_platform has checked it"
        if possible and not possible.issuperset(cluster.cpus):
            claim = f'that cluster "{name}" has CPUs {format_cpu_list(cluster.cpus)}'
            fact = f"the machine has CPUs {format_cpu_list(sorted(possible))}"
            raise disagreement(platform, ("clusters", name, "cpus"), claim, fact)
        for cpu in (cpus[number] for number in cluster.cpus if number in cpus):
            model, types = cpu.model, cluster.core or ()
            if types and model == "unknown":
                model = core_named(types[0]).name
            elif types and not any(same_core(each, model) for each in types):
                claim = f"that CPU {cpu.id} is a {' or a '.join(types)}"
                raise disagreement(platform, ("clusters", name, "core"), claim, f"it is a {model}")
            cpus[cpu.id] = cpu.model_copy(update={"cluster": name, "model": model})
            named.add(cpu.id)
    for cpu in found:
        if cpu.id not in named and cpu.cluster in platform.descriptor.clusters:
            cpus[cpu.id] = cpu.model_copy(update={"cluster": f"{cpu.cluster}-rest"})
    return tuple(cpus.values())


def _described_caches(
    cpus: tuple[Cpu, ...], platform: Platform
) -> Iterator[tuple[int, tuple[int, ...], _KeyPath, CacheEntry]]:
    """Each single cache that the descriptor implies: its level, its CPUs, and the entry behind it."""
    groups: dict[tuple[_KeyPath, Hashable], list[int]] = defaultdict(list)
    entries: dict[_KeyPath, CacheEntry] = {}
    for cpu in cpus:
        cluster = platform.descriptor.clusters.get(cpu.cluster)
        own = cluster.caches if cluster else {}
        for level, entry in (platform.descriptor.caches | own).items():
            assert entry, "merging has removed the null entries"
            path = (*(("clusters", cpu.cluster) if level in own else ()), "caches", level)
            sharing: Sharing = entry.shared_by or ("core" if level == "l1" else "cluster")
            groups[path, {"core": cpu.core, "cluster": cpu.cluster, "all": None}[sharing]].append(cpu.id)
            entries[path] = entry
    for (path, _), group in groups.items():
        yield int(path[-1][1]), tuple(group), path, entries[path]


def _check_cache(
    platform: Platform, path: _KeyPath, entry: CacheEntry, cache: Cache, group: tuple[int, ...]
) -> None:
    subject = f"that the L{cache.level} of CPU {min(set(group) & set(cache.cpus))}"
    if entry.size and cache.size and entry.size != cache.size:
        claim = f"{subject} has {format_size(entry.size)}"
        raise disagreement(platform, (*path, "size"), claim, f"the machine says {format_size(cache.size)}")
    if entry.line and cache.line and entry.line != cache.line:
        claim = f"{subject} has lines of {entry.line} bytes"
        raise disagreement(platform, (*path, "line"), claim, f"the machine says {cache.line}")
    # If the kernel knows no size for a cache, its list of sharing CPUs is usually a guess too.
    if entry.shared_by and cache.size and cache.cpus != group:
        claim = f"{subject} serves CPUs {format_cpu_list(group)}"
        fact = f"the machine says {format_cpu_list(cache.cpus)}"
        raise disagreement(platform, (*path, "shared_by"), claim, fact)


def _filled(level: int, group: tuple[int, ...], entry: CacheEntry, rivals: list[Cache]) -> list[Cache]:
    if rivals and (not entry.shared_by or any(cache.size for cache in rivals)):
        return [
            cache.model_copy(update={"size": cache.size or entry.size, "line": cache.line or entry.line})
            for cache in rivals
        ]
    line = entry.line or next((cache.line for cache in rivals if cache.line), None)
    others = [
        cache.model_copy(update={"cpus": rest})
        for cache in rivals
        if (rest := tuple(cpu for cpu in cache.cpus if cpu not in group))
    ]
    return [*others, Cache(level=level, size=entry.size, line=line, cpus=group)]


def _with_unpublished(cpus: tuple[Cpu, ...], caches: list[Cache]) -> list[Cache]:
    """Adds caches of unknown size until each CPU has two levels, so that no L1 is taken for the LLC."""
    levels: dict[int, set[int]] = defaultdict(set)
    for cache in caches:
        for number in cache.cpus:
            levels[number].add(cache.level)
    missing: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
    for cpu in cpus:
        if 1 not in levels[cpu.id]:
            missing[1, cpu.core].append(cpu.id)
        if max(levels[cpu.id], default=1) == 1:
            missing[2, cpu.cluster].append(cpu.id)
    added = [
        Cache(level=level, size=None, line=None, cpus=tuple(group)) for (level, _), group in missing.items()
    ]
    lines = {cpu.id: core_named(cpu.model).line for cpu in cpus}
    return [cache.model_copy(update={"line": cache.line or lines[cache.cpus[0]]}) for cache in caches + added]
