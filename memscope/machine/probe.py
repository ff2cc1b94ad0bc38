"""Builds a `Machine` from /proc and /sys, and completes it with the descriptor."""

import re

from memscope.machine import clocks, devices, memory, sensors
from memscope.machine.arguments import others_digest
from memscope.machine.cgroups import cpuset
from memscope.machine.completion import complete, disagreement, zero_block
from memscope.machine.cpuinfo import isa_extensions
from memscope.machine.devicetree import Tree
from memscope.machine.identity import find_serial
from memscope.machine.model import LEAST_MEMORY_SIZE, Conditions, Cpu, Kernel, Machine, Region
from memscope.machine.platform import Platform
from memscope.machine.pmus import find_pmus
from memscope.machine.pools import physical_pools
from memscope.machine.quota import cpu_quota
from memscope.machine.reading import CLOCK_SOURCES, DMI, POWER_MODE, UNAME, MachineFiles, read_live
from memscope.machine.snapshot import RunScript, Snapshot, cpu_set
from memscope.machine.topology import CPU, find_topology
from memscope.machine.traffic import default_traffic


def probe(run: RunScript, platform: Platform) -> tuple[Machine, Conditions]:
    """`run` executes a POSIX shell script on the target, as root if it can, and gives its output."""
    return interpret(read_live(run), platform)


def interpret(reading: MachineFiles, platform: Platform) -> tuple[Machine, Conditions]:
    snapshot, info, tree, arch = reading.snapshot, reading.info, reading.tree, reading.arch
    if platform.descriptor.arch not in (None, arch):
        raise disagreement(platform, ("arch",), str(platform.descriptor.arch), f"the machine is {arch}")
    clusters = platform.descriptor.clusters.values()
    boot_core = next((c.core[0] for c in clusters if c and c.core and 0 in (c.cpus or ())), None)
    found = find_topology(snapshot, info, tree, arch, boot_core)
    topology = complete(found, platform, snapshot.cpus(f"{CPU}/possible"))
    settings = clocks.clock_settings(snapshot, platform)
    cpus = clocks.as_set(_usable(topology.cpus, snapshot), settings)
    if UNAME in snapshot:
        clocks.check_governor(snapshot, platform, cpus)
    ids = {cpu.id for cpu in cpus}
    features = _features(reading, ids)
    page_size = memory.page_size(snapshot) or 4096
    physical = physical_pools(reading.addresses, platform, page_size)
    mode = re.search(r"pmode:0*([0-9]+)", snapshot.text(POWER_MODE))
    our_emulator = bool(platform.descriptor.connect and platform.descriptor.connect.qemu)
    machine = Machine(
        arch=arch,
        model=_model(reading, cpus),
        serial="" if our_emulator else find_serial(snapshot, info),
        cpus=cpus,
        caches=tuple(
            cache.model_copy(update={"cpus": users})
            for cache in topology.caches
            if (users := tuple(cpu for cpu in cache.cpus if cpu in ids))
        ),
        pools=(*memory.ordinary_pools(snapshot, tree, platform), *physical.usable),
        regions=_regions(tree),
        features=tuple(sorted(features)),
        sve_bytes=snapshot.number("/proc/sys/abi/sve_default_vector_length") if "sve" in features else None,
        zero_block=zero_block(platform, arch, cpus) or _tree_zero_block(tree),
        page_size=page_size,
        huge_page_size=memory.huge_page_size(snapshot),
        transparent_huge_pages=memory.transparent_huge_pages(snapshot),
        pmus=find_pmus(snapshot, cpus, arch, features, platform),
        kernel=_kernel(snapshot),
        emulated=our_emulator or _is_emulated(reading),
        held_clocks=clocks.held_clocks(platform, settings),
        least_memory_size=LEAST_MEMORY_SIZE,
        power_mode=mode[1] if mode else None,
        cpu_quota=cpu_quota(snapshot, len(cpus)),
        traffic=platform.descriptor.traffic_facts if platform.descriptor.regulator else default_traffic(info),
        guests=platform.descriptor.guest_facts,
        banks=platform.descriptor.bank_facts,
        devices=devices.find_devices(snapshot, platform.descriptor),
        sensors=sensors.find_sensors(snapshot, platform).names,
    )
    return machine, Conditions(
        privileged=memory.own_status(snapshot, "Uid").split()[1:2] == ["0"],
        free_memory=memory.free_memory(snapshot, machine.pools),
        free_huge_pages=memory.free_huge_pages(snapshot),
        withheld_pools=physical.withheld,
        clock_settings=settings,
    )


def _usable(online: tuple[Cpu, ...], snapshot: Snapshot) -> tuple[Cpu, ...]:
    everything = frozenset(cpu.id for cpu in online)
    everything = cpuset(snapshot, "cpus") & everything or everything
    allowed = cpu_set(memory.own_status(snapshot, "Cpus_allowed_list")) & everything or everything
    # isolcpus= takes CPUs out of every login's affinity, precisely so that work like ours can be put there.
    if allowed == everything - snapshot.cpus(f"{CPU}/isolated"):
        allowed = everything
    return tuple(cpu for cpu in online if cpu.id in allowed)


def _features(reading: MachineFiles, ids: set[int]) -> frozenset[str]:
    each = [processor.features for cpu, processor in reading.info.processors.items() if cpu in ids]
    each = each or [isa_extensions(node.string("riscv,isa")) for node in reading.tree.cpus()]
    return frozenset.intersection(*each) if each else frozenset()


def _tree_zero_block(tree: Tree) -> int | None:
    sizes = {node.number("riscv,cboz-block-size") for node in tree.cpus()}
    return sizes.pop() if len(sizes) == 1 else None


def _model(reading: MachineFiles, cpus: tuple[Cpu, ...]) -> str:
    board = reading.tree.root.string("model") or reading.info.board
    return board or " + ".join(dict.fromkeys(cpu.model for cpu in cpus))


def _regions(tree: Tree) -> tuple[Region, ...]:
    regions = [Region(name="memory", kind="ram", base=base, size=size) for base, size in tree.memory()]
    for node in tree.compatible("mmio-sram"):
        regions += [
            Region(name=node.stem, kind="sram", base=base, size=size) for base, size in node.extents()
        ]
    return tuple(sorted(regions, key=lambda region: region.base))


def _kernel(snapshot: Snapshot) -> Kernel | None:
    if "/proc/sys/kernel/osrelease" not in snapshot:
        return None
    return Kernel(
        release=snapshot.text("/proc/sys/kernel/osrelease"),
        version=snapshot.text("/proc/sys/kernel/version"),
        command_line=snapshot.text("/proc/cmdline"),
        other_arguments=others_digest(snapshot.text("/proc/cmdline")),
        # The file exists only in a kernel that was built to load modules.
        modules=snapshot.number("/proc/sys/kernel/modules_disabled") == 0,
    )


def _is_emulated(reading: MachineFiles) -> bool:
    """Whether QEMU translates the instructions. Under KVM the CPU is real, and so are its timings."""
    fields, snapshot = reading.info.fields, reading.snapshot
    made_by_qemu = snapshot.text(f"{DMI}/sys_vendor") == "QEMU"
    boards = reading.tree.root.strings("compatible")
    if reading.arch == "x86_64":
        name, sources = fields.get("model name", ""), snapshot.text(CLOCK_SOURCES)
        unaided = bool(sources) and not re.search("kvm|hyperv|xen", sources)
        return name.startswith("QEMU TCG") or ((name.startswith("QEMU") or made_by_qemu) and unaided)
    if reading.arch == "riscv64":
        return "riscv-virtio" in boards and fields.get("mvendorid", "0x0") == "0x0"
    if reading.tree.root.string("model") == "Raspberry Pi 3 in QEMU":
        # This is platforms/raspi3b.dts. QEMU cannot run that machine under KVM.
        return True
    virtual = "linux,dummy-virt" in boards or made_by_qemu
    # QEMU's own timer ticks at 62.5 MHz, which Linux reports doubled; a KVM guest sees the host's.
    invented = any(processor.model == "QEMU max" for processor in reading.info.processors.values())
    return invented or (virtual and fields.get("BogoMIPS") == "125.00")
