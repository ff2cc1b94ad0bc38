"""CPUs, cores, clusters and caches. sysfs is asked first, then the device tree, then /proc/cpuinfo."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from memscope.inputs.units import parse_size
from memscope.machine.cores import core_named, same_core
from memscope.machine.cpuinfo import CpuInfo
from memscope.machine.devicetree import Node, Tree
from memscope.machine.model import Arch, Cache, Cpu
from memscope.machine.nodes import node_cpus
from memscope.machine.snapshot import Snapshot

CPU = "/sys/devices/system/cpu"
PMU = "/sys/bus/event_source/devices"
_DEEPEST_LEVEL = 7


@dataclass(frozen=True)
class Topology:
    cpus: tuple[Cpu, ...]
    """All online CPUs, including those that this login may not use."""
    caches: tuple[Cache, ...]


def find_topology(
    snapshot: Snapshot, info: CpuInfo, tree: Tree, arch: Arch, boot_core: str | None
) -> Topology:
    """`boot_core` is the type of CPU 0, which a device tree by itself does not tell."""
    online = _online(snapshot, info, tree)
    nodes = _cpu_nodes(snapshot, info, tree) if info.processors else _boot_order(tree, boot_core)
    nodes = {cpu: nodes[cpu] for cpu in online if cpu in nodes}
    caches = _join(_sysfs_caches(snapshot, online), _tree_caches(tree, nodes))
    # A CPU that several fake nodes list belongs to the first.
    numa = {cpu: node for node, cpus in reversed(node_cpus(snapshot).items()) for cpu in cpus}
    mapped = _cpu_map(tree)
    largest_l1 = max((cache.size or 0 for cache in caches if cache.level == 1), default=0)
    cores: dict[Hashable, int] = {}
    clusters: dict[Hashable, str] = {}
    cpus = []
    for cpu in online:
        model = _model(cpu, info, nodes.get(cpu))
        own = [cache for cache in caches if cpu in cache.cpus]
        group = _x86_group(snapshot, info, cpu, own, largest_l1) if arch == "x86_64" else None
        group = group or mapped.get(nodes.get(cpu)) or _sysfs_group(snapshot, cpu)
        cpus.append(
            Cpu(
                id=cpu,
                core=cores.setdefault(_core(snapshot, info, arch, cpu, own), cpu),
                cluster=clusters.setdefault((model, group), f"cluster{len(clusters)}"),
                model=model,
                node=numa.get(cpu),
                governor=snapshot.text(f"{CPU}/cpu{cpu}/cpufreq/scaling_governor") or None,
                min_khz=snapshot.number(f"{CPU}/cpu{cpu}/cpufreq/scaling_min_freq"),
                max_khz=snapshot.number(f"{CPU}/cpu{cpu}/cpufreq/scaling_max_freq"),
            )
        )
    return Topology(tuple(cpus), _with_designed_lines(caches, cpus) if arch == "aarch64" else caches)


def _with_designed_lines(caches: tuple[Cache, ...], cpus: list[Cpu]) -> tuple[Cache, ...]:
    """A 64-bit core's design fixes the line of its L1 and L2. Some Raspberry Pi 5 trees give another."""
    lines = {cpu.id: core_named(cpu.model).line for cpu in cpus}
    return tuple(
        cache.model_copy(update={"line": lines[cache.cpus[0]] or cache.line}) if cache.level <= 2 else cache
        for cache in caches
    )


def _online(snapshot: Snapshot, info: CpuInfo, tree: Tree) -> list[int]:
    listed = info.processors or range(len(tree.cpus()))
    running = (cpu for cpu in listed if snapshot.number(f"{CPU}/cpu{cpu}/online") != 0)
    return sorted(snapshot.cpus(f"{CPU}/online") or running)


def _siblings(snapshot: Snapshot, cpu: int, level: str) -> frozenset[int]:
    path = f"{CPU}/cpu{cpu}/topology/{level}_siblings"
    return snapshot.cpus(f"{path}_list") or snapshot.cpu_mask(path)


def _boot_order(tree: Tree, boot_core: str | None) -> dict[int, Node]:
    cpus = tree.cpus()
    first = [node for node in cpus if boot_core and same_core(boot_core, node.string("compatible"))][:1]
    return dict(enumerate(first + [node for node in cpus if node not in first]))


def _cpu_nodes(snapshot: Snapshot, info: CpuInfo, tree: Tree) -> dict[int, Node]:
    """The tree's node for each CPU. Linux numbers the boot CPU 0, so the order comes from sysfs."""
    nodes = {}
    for match in snapshot.matching(rf"{CPU}/cpu([0-9]+)/uevent"):
        path = re.search(r"^OF_FULLNAME=(.+)", snapshot.text(match[0]), re.MULTILINE)
        if path and path[1] in tree.nodes:
            nodes[int(match[1])] = tree.nodes[path[1]]
    return nodes or _nodes_by_type(info, tree)


def _nodes_by_type(info: CpuInfo, tree: Tree) -> dict[int, Node]:
    """The nth CPU of each core type is the tree's nth node of that type, if the counts agree."""
    nodes: dict[int, Node] = {}
    for model in {processor.model for processor in info.processors.values()}:
        cpus = [cpu for cpu, processor in sorted(info.processors.items()) if processor.model == model]
        alike = [node for node in tree.cpus() if core_named(node.string("compatible")).name == model]
        if len(cpus) == len(alike):
            nodes.update(zip(cpus, alike, strict=True))
    return nodes


def _model(cpu: int, info: CpuInfo, node: Node | None) -> str:
    if cpu in info.processors:
        return info.processors[cpu].model
    return (core_named(node.string("compatible")).name if node else "") or "unknown"


def _core(snapshot: Snapshot, info: CpuInfo, arch: Arch, cpu: int, caches: list[Cache]) -> Hashable:
    siblings = _siblings(snapshot, cpu, "thread")
    core_ids = {info.processors[each].core for each in siblings if each in info.processors}
    if (arch == "riscv64" or len(core_ids) > 1) and caches and caches[0].level == 1:
        # Older kernels list RISC-V cores, and the two of an AMD module, as threads. Real ones share their L1.
        siblings &= frozenset(caches[0].cpus)
    if not siblings and (processor := info.processors.get(cpu)) and processor.core is not None:
        return processor.package, processor.core
    return siblings or cpu


def _x86_group(snapshot: Snapshot, info: CpuInfo, cpu: int, caches: list[Cache], largest_l1: int) -> Hashable:
    """x86's own "cluster" is whatever shares an L2, often one core. Contention follows the last cache."""
    # A hybrid's cores have one model name, and a PMU for each kind only where the kernel knows the chip.
    smaller = any(cache.level == 1 and cache.size and cache.size < largest_l1 for cache in caches)
    efficient = smaller or cpu in snapshot.cpus(f"{PMU}/cpu_atom/cpus")
    if caches and caches[-1].level >= 3:
        return efficient, caches[-1].cpus
    package = info.processors[cpu].package if cpu in info.processors else None
    return efficient, _siblings(snapshot, cpu, "core") or package


def _sysfs_group(snapshot: Snapshot, cpu: int) -> frozenset[int]:
    cluster = snapshot.cpus(f"{CPU}/cpu{cpu}/topology/cluster_cpus_list")
    # Where firmware names no clusters, each CPU is listed alone. Before 6.0 a cluster was a "package".
    return cluster if len(cluster) > 1 else _siblings(snapshot, cpu, "core")


def _cpu_map(tree: Tree) -> dict[Node | None, str]:
    """The innermost cluster that /cpus/cpu-map gives each CPU's node."""
    return {
        target: re.sub(r"/core[0-9]+(/thread[0-9]+)?$", "", path)
        for path, node in tree.nodes.items()
        if path.startswith("/cpus/cpu-map/") and (target := tree.follow(node, "cpu"))
    }


def _sysfs_caches(snapshot: Snapshot, online: list[int]) -> list[Cache]:
    caches = {}
    for match in snapshot.matching(rf"({CPU}/cpu([0-9]+)/cache/index[0-9]+)/level"):
        folder, cpu, level = match[1], int(match[2]), snapshot.number(match[0])
        if cpu not in online or not level or snapshot.text(f"{folder}/type") == "Instruction":
            continue
        sharers = snapshot.cpus(f"{folder}/shared_cpu_list")
        if len(sharers) < 2:
            # Some kernels list each CPU of an AMD module alone, and have the right mask.
            sharers |= snapshot.cpu_mask(f"{folder}/shared_cpu_map")
        cpus = tuple(sorted((sharers | {cpu}).intersection(online)))
        size = snapshot.text(f"{folder}/size")
        caches[level, cpus] = Cache(
            level=level,
            size=(parse_size(size) if re.fullmatch(r"[0-9]{1,9}[KM]", size) else 0) or None,
            line=snapshot.number(f"{folder}/coherency_line_size") or None,
            cpus=cpus,
            sets=snapshot.number(f"{folder}/number_of_sets") or None,
        )
    return list(caches.values())


def _tree_caches(tree: Tree, nodes: dict[int, Node]) -> list[Cache]:
    users: dict[tuple[int, Node], list[int]] = defaultdict(list)
    for cpu, node in sorted(nodes.items()):
        for level, cache in _chain(tree, node):
            users[level, cache].append(cpu)
    return [
        Cache(
            level=level,
            size=node.number("d-cache-size", "cache-size") or None,
            line=node.number("d-cache-line-size", "cache-line-size", "d-cache-block-size", "cache-block-size")
            or None,
            cpus=tuple(cpus),
            sets=node.number("d-cache-sets", "cache-sets") or None,
        )
        for (level, node), cpus in users.items()
    ]


def _chain(tree: Tree, cpu: Node) -> Iterator[tuple[int, Node]]:
    node: Node | None = cpu
    level = 1
    while node and level <= _DEEPEST_LEVEL:
        yield level, node
        if node := tree.next_cache(node):
            level = max(level + 1, node.number("cache-level") or 0)


def _join(sysfs: list[Cache], tree: list[Cache]) -> tuple[Cache, ...]:
    """The tree fills in what the kernel does not show, as vendor kernels often do not."""
    caches = list(sysfs)
    for cache in tree:
        rivals = [old for old in caches if old.level == cache.level and set(old.cpus) & set(cache.cpus)]
        if not rivals or (cache.size and not any(old.size for old in rivals)):
            caches = [old for old in caches if old not in rivals] + [cache]
    return in_order(caches)


def in_order(caches: list[Cache]) -> tuple[Cache, ...]:
    return tuple(sorted(caches, key=lambda cache: (cache.level, cache.cpus)))
