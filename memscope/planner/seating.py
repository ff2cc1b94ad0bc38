"""Which CPUs each role gets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from memscope.errors import BadValueError, LackingError, suggest
from memscope.inputs.cpulist import format_cpu_list, parse_cpu_list
from memscope.machine.model import Machine

_NEAR, _FAR = "same-cluster", "other-clusters"
_BIG, _BY_CLUSTER = "big-cores", "cluster-by-cluster"
SIBLINGS, OTHER_CORES, SAME_CACHE, OTHER_CACHES = "siblings", "other-cores", "same-cache", "other-caches"
# Each with what a machine lacks if it has no such CPU.
_BY_SHARING = {
    SIBLINGS: "this machine shows no other hardware thread of the observed core",
    OTHER_CORES: "this machine has no other core",
    SAME_CACHE: "no other core is known to share the observed CPU's last cache",
    OTHER_CACHES: "all CPUs share the observed CPU's last cache",
}


@dataclass(frozen=True)
class Seating:
    seats: Mapping[str, tuple[int, ...]]
    """By role, without the stress."""
    free: tuple[int, ...]
    """The stressors' CPUs, in the order that they are filled."""


class CpuMap:
    """A machine's CPUs, by the names that a campaign can give them."""

    def __init__(self, machine: Machine) -> None:
        self.cpus = {cpu.id: cpu for cpu in machine.cpus}
        self._machine = machine
        self._l1_sizes = {
            cpu: each.size or 0 for each in machine.caches if each.level == 1 for cpu in each.cpus
        }
        self.clusters: dict[str, list[int]] = {}
        self.nodes: dict[str, list[int]] = {}
        for cpu in machine.cpus:
            self.clusters.setdefault(cpu.cluster.lower(), []).append(cpu.id)
            if cpu.node is not None:
                self.nodes.setdefault(f"node{cpu.node}", []).append(cpu.id)

    def every(self, what: str) -> Sequence[int | str]:
        named: Mapping[str, Iterable[int | str]] = {
            "cpu": self.cpus,
            "cluster": self.clusters,
            "core-type": self._unlike_clusters(),
            "node": self.nodes,
        }
        # A kernel without NUMA shows no node: its CPUs are one group.
        return list(named[what]) or ["all"]

    def _unlike_clusters(self) -> list[str]:
        """Of clusters with the same cores, clock and caches, only the first."""
        first: dict[object, str] = {}
        for name, cpus in self.clusters.items():
            cpu = self.cpus[cpus[0]]
            sizes = tuple(cache.size for cache in self._machine.caches_of(cpu.id))
            first.setdefault((cpu.model, cpu.max_khz, sizes), name)
        return list(first.values())

    def spread(self, cpus: Sequence[int], taken: Sequence[int] = ()) -> tuple[int, ...]:
        """Those not taken: one on each unused physical core, and only then their siblings."""
        load: dict[int, int] = {}
        rank = {}
        for cpu in dict.fromkeys((*taken, *cpus)):
            core = self.cpus[cpu].core
            rank[cpu] = load[core] = load.get(core, 0) + 1
        return tuple(sorted(set(cpus).difference(taken), key=lambda cpu: (rank[cpu], cpu)))

    def candidates(self, spec: object, taken: Sequence[int]) -> tuple[int, ...]:
        """The free CPUs that a `cpus` value names. `taken` starts with the observed CPU, once it has one."""
        if spec is None or spec == "all":
            return self.spread(list(self.cpus), taken)
        text = str(spec)
        if text == _BY_CLUSTER:
            return tuple(cpu for cluster in self.clusters.values() for cpu in self.spread(cluster, taken))
        if text[0].isalpha():
            return self.spread(self._named(text, taken), taken)
        listed = parse_cpu_list(text)
        for cpu in listed:
            if cpu not in self.cpus:
                raise LackingError(
                    f"CPU {cpu} is absent, offline, or outside this login's CPU set",
                    f"The CPUs that can be used are {format_cpu_list(self.cpus)}.",
                )
        return tuple(cpu for cpu in listed if cpu not in taken)

    def sharers(self, name: str, taken: Sequence[int]) -> list[int]:
        """The CPUs that share a core with those `taken`, or the last cache with the first, or that do not."""
        cores = {self.cpus[cpu].core for cpu in taken}
        caches = self._machine.caches_of(taken[0])
        near = caches[-1].cpus if caches else ()
        others = [cpu.id for cpu in self.cpus.values() if cpu.core not in cores]
        return {
            SIBLINGS: [cpu.id for cpu in self.cpus.values() if cpu.core in cores and cpu.id not in taken],
            OTHER_CORES: others,
            SAME_CACHE: [cpu for cpu in others if cpu in near],
            OTHER_CACHES: [cpu for cpu in others if near and cpu not in near],
        }[name]

    def _named(self, name: str, taken: Sequence[int]) -> list[int]:
        if name in (_NEAR, _FAR, *_BY_SHARING) and not taken:
            raise BadValueError(f'"{name}" is relative to the observed CPU', "Name CPUs or a cluster.")
        if name in _BY_SHARING:
            if not (found := self.sharers(name, taken)):
                raise LackingError(_BY_SHARING[name], "Use another machine, or other CPUs.")
            return found
        if name in (_NEAR, _FAR):
            home = self.cpus[taken[0]].cluster
            found = [cpu.id for cpu in self.cpus.values() if (cpu.cluster == home) == (name == _NEAR)]
            if not found:
                raise LackingError("this machine has one cluster of CPUs", "Use a machine with several.")
            return found
        if name == _BIG:
            return self._big_cores()
        groups = self.nodes | self.clusters
        if name not in groups:
            raise LackingError(
                f'this machine has no cluster or node "{name}"',
                suggest(name, [*groups, _NEAR, _FAR, _BIG, _BY_CLUSTER, *_BY_SHARING]),
            )
        return groups[name]

    def _big_cores(self) -> list[int]:
        """The cluster "big"; else the cores of the type with the largest L1, and of those the fastest."""
        if "big" in self.clusters:
            return self.clusters["big"]
        types: dict[tuple[str, int], list[int]] = {}
        for cpu in self.cpus.values():
            types.setdefault((cpu.model, self._l1_sizes.get(cpu.id, 0)), []).append(cpu.id)
        ranked = sorted(
            ((size, max(self.cpus[cpu].max_khz or 0 for cpu in cpus)), cpus)
            for (_, size), cpus in types.items()
        )
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise LackingError(
                "this machine does not say which of its cores are the big ones",
                'Name their cluster "big" in the descriptor.',
            )
        return ranked[-1][1]

    def spinners(self, busy: Sequence[int]) -> tuple[int, ...]:
        """One CPU of each physical core that has no work. Its siblings, and those of busy CPUs, sleep."""
        used = {self.cpus[cpu].core for cpu in busy}
        first = {cpu.core: cpu.id for cpu in reversed(self.cpus.values()) if cpu.core not in used}
        return tuple(sorted(first.values()))


def take(candidates: Sequence[int], threads: int, what: str) -> tuple[int, ...]:
    if threads > len(candidates):
        have = f"only {len(candidates)} ({format_cpu_list(candidates)})" if candidates else "none"
        raise LackingError(
            f"{what} needs {threads} {'CPUs' if threads > 1 else 'CPU'}, and {have} of its candidates "
            f"{'are' if len(candidates) > 1 else 'is'} free",
            'Use fewer threads, or more CPUs; several CPUs are written "0-3", since a list is a dimension.',
        )
    return tuple(candidates[:threads])
