"""Builds a machine from its descriptor alone, for checking a campaign without the board."""

from memscope.errors import InputError
from memscope.machine.completion import complete, zero_block
from memscope.machine.devices import declared
from memscope.machine.model import LEAST_MEMORY_SIZE, Arch, Cpu, Machine, Pmu, Pool, Sensors
from memscope.machine.platform import Platform
from memscope.machine.pmus import counter_count
from memscope.machine.topology import Topology

_BASELINE: dict[Arch, tuple[str, ...]] = {
    "x86_64": ("clflush", "lm", "sse", "sse2"),
    "aarch64": ("asimd", "fp"),
    "armv7": ("neon", "vfp", "vfpv3"),
    "riscv64": ("a", "c", "d", "f", "i", "m"),
}
_PERF_TYPE_RAW = 4
_UNSTATED_MEMORY = 1 << 40


def is_described(platform: Platform) -> bool:
    """Whether the descriptor says enough for `described`."""
    return platform.descriptor.arch is not None and bool(platform.descriptor.clusters)


def described(platform: Platform) -> Machine:
    """Suggested pools and sensors count as present, and the CPUs have their architecture's baseline."""
    descriptor, arch = platform.descriptor, platform.descriptor.arch
    if arch is None or not descriptor.clusters:
        raise InputError(
            f'the descriptor of "{platform.name}" does not say what CPUs it has',
            "Give it `arch` and `clusters`; `memscope platform probe` shows them.",
            platform.locate("clusters"),
        )
    numbers = sorted(cpu for cluster in descriptor.clusters.values() if cluster for cpu in cluster.cpus or ())
    bare = tuple(
        Cpu(id=cpu, core=cpu, cluster="", model="unknown", governor=descriptor.governor) for cpu in numbers
    )
    topology = complete(Topology(bare, ()), platform, frozenset())
    qemu = descriptor.connect.qemu if descriptor.connect else None
    ram = descriptor.memory or (qemu.memory if qemu else _UNSTATED_MEMORY)
    return Machine(
        arch=arch,
        model=descriptor.description or platform.name,
        cpus=topology.cpus,
        caches=topology.caches,
        pools=(
            Pool(name="ram", kind="dram", size=ram, backing="ram"),
            *(
                Pool(name=name, kind=node.kind, size=ram, backing="node", node=int(name.removeprefix("node")))
                for name, node in descriptor.nodes.items()
                if node
            ),
            *(
                Pool(
                    name=name,
                    kind=pool.kind,
                    size=pool.size or ram,
                    backing="reserved",
                    base=pool.base,
                    linear=False,
                )
                for name, pool in descriptor.pools.items()
                if pool and pool.kind
            ),
        ),
        features=_BASELINE[arch],
        zero_block=zero_block(platform, arch, topology.cpus),
        page_size=4096,
        traffic=descriptor.traffic_facts,
        guests=descriptor.guest_facts,
        banks=descriptor.bank_facts,
        huge_page_size=2 << 20,
        transparent_huge_pages=True,
        pmus=tuple(
            Pmu(
                name=model,
                type=_PERF_TYPE_RAW,
                cpus=tuple(cpu.id for cpu in topology.cpus if cpu.model == model),
                counters=counter_count(platform, arch, model),
            )
            for model in dict.fromkeys(cpu.model for cpu in topology.cpus)
        ),
        emulated=qemu is not None,
        least_memory_size=LEAST_MEMORY_SIZE,
        devices=tuple(declared(descriptor)),
        sensors=Sensors() if qemu else Sensors(rails=("unknown",), zones=("unknown",), clock=True),
    )
