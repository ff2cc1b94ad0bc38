"""Gathers the files that describe a machine, from the running one or from saved copies."""

import glob
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from memscope.errors import InputError, Location, RunError, UnsupportedError
from memscope.inputs.text import read_text
from memscope.machine import cgroups, clocks, devices, identity, memory, nodes, sensors
from memscope.machine.addressmap import FIRMWARE_MAP, AddressMap
from memscope.machine.cpuinfo import CpuInfo, parse_cpuinfo
from memscope.machine.devicetree import BLOB, PROPERTIES, TREE, Tree, read_tree_file
from memscope.machine.model import Arch
from memscope.machine.pmus import CORE_PMUS
from memscope.machine.snapshot import RunScript, Snapshot, read_saved, take
from memscope.machine.topology import CPU, PMU

UNAME = "/memscope/uname"
DMI = "/sys/class/dmi/id"
CLOCK_SOURCES = "/sys/devices/system/clocksource/clocksource0/available_clocksource"
POWER_MODE = "/var/lib/nvpmodel/status"
_ARCHES: dict[str, Arch] = {
    "x86_64": "x86_64",
    "aarch64": "aarch64",
    "armv7l": "armv7",
    "armv8l": "armv7",
    "riscv64": "riscv64",
}

# A device tree names its cores, and not their instruction set.
_ARM_CORES: dict[Arch, str] = {
    "armv7": r"arm,cortex-a(5|7|8|9|12|15|17|32)\b|qcom,(krait|scorpion)"
    r"|brcm,brahma-b15|marvell,(pj4|sheeva-v7)",
    "aarch64": r"arm,(cortex-(a[0-9]{2}|x)|neoverse|arm-?v8|c1-)|nvidia,.*(denver|carmel)|qcom,(kryo|oryon)"
    r"|apple,|cavium,thunder|brcm,(brahma-b53|vulcan)|samsung,mongoose|apm,potenza",
}


def _under(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names.split())


# Each group is one process on the target. They are split so that a thousand CPUs fit its argument limit.
_FILES = (
    (
        *_under("/proc", "cpuinfo meminfo iomem cmdline self/status self/auxv"),
        *_under("/proc/sys", "kernel/osrelease kernel/version kernel/modules_disabled"),
        "/proc/sys/abi/sve_default_vector_length",
        *_under(CPU, "online possible isolated"),
        *nodes.FILES,
        *cgroups.FILES,
        *_under(memory.TRANSPARENT, "enabled hpage_pmd_size"),
        *_under(f"{memory.HUGE}/*", "free_hugepages resv_hugepages"),
        *_under(f"{FIRMWARE_MAP}/*", "start end type"),
        *_under(DMI, "sys_vendor product_name"),
        *(path for name in CORE_PMUS for path in _under(f"{PMU}/{name}", "type cpus events/*")),
        CLOCK_SOURCES,
        POWER_MODE,
    ),
    (
        *_under(f"{CPU}/cpu[0-9]*/topology", "thread_siblings_list core_siblings_list cluster_cpus_list"),
        *_under(f"{CPU}/cpu[0-9]*/cpufreq", "scaling_governor scaling_min_freq scaling_max_freq"),
        f"{CPU}/cpu[0-9]*/cpufreq/scaling_available_governors",
    ),
    _under(f"{CPU}/cpu[0-9]*/cache/index[0-9]*", "level type size coherency_line_size shared_cpu_list"),
    _under(f"{CPU}/cpu[0-9]*/cache/index[0-9]*", "shared_cpu_map number_of_sets"),
    devices.FILES,
    sensors.FILES,
    clocks.FILES,
    identity.FILES,
)
_CPU_EVENTS = f"{CPU}/cpu[0-9]*/uevent"
# A saved copy may lack the lists that a running kernel has.
_ONLY_IF_SAVED = (
    *_under(f"{CPU}/cpu[0-9]*", "online topology/thread_siblings topology/core_siblings"),
    cgroups.SAVED_MOUNTS,
)
_MORE = f"""\
name {UNAME}; uname -m
{devices.NODES}
{identity.SCRIPT}
{sensors.SCRIPT}
if [ -d {TREE} ]; then
    show {_CPU_EVENTS}
    set -f
    show $(find {TREE} -type f \\( {" -o ".join(f"-name {shlex.quote(key)}" for key in PROPERTIES)} \\))
    set +f
    name {BLOB}; dd if={BLOB} bs=4096 count=1
fi
"""


@dataclass(frozen=True)
class MachineFiles:
    """A machine's files, parsed but not yet compared with a descriptor."""

    snapshot: Snapshot
    info: CpuInfo
    tree: Tree
    arch: Arch

    @property
    def addresses(self) -> AddressMap:
        return AddressMap(self.snapshot, self.tree, self.arch)


def read_live(run: RunScript) -> MachineFiles:
    snapshot = take(run, _FILES, _MORE)
    info, name = parse_cpuinfo(snapshot.text("/proc/cpuinfo")), snapshot.text(UNAME)
    if not info.processors or f"{CPU}/online" not in snapshot or memory.page_size(snapshot) is None:
        raise RunError("the machine shows no /proc or no /sys", "memscope needs Linux, with both mounted.")
    if name not in _ARCHES:
        raise UnsupportedError(
            f'memscope has no loops for the instruction set "{name}"',
            "It runs on x86-64, AArch64, Armv7 and 64-bit RISC-V.",
        )
    if limits := cgroups.cgroup_files(snapshot):
        snapshot = Snapshot({**snapshot.files, **take(run, [list(map(shlex.quote, limits))]).files})
    return MachineFiles(snapshot, info, Tree(snapshot), _ARCHES[name])


def read_files(root: Path | None, device_tree: Path | None) -> MachineFiles:
    """`root` holds a saved proc/ and sys/, or is a lone copy of /proc/cpuinfo."""
    files: dict[str, bytes] = {}
    if root and root.is_dir():
        patterns = [*(pattern for group in _FILES for pattern in group), _CPU_EVENTS, identity.MACHINE_ID]
        patterns += _ONLY_IF_SAVED
        files = read_saved(root, patterns if device_tree else [*patterns, f"{TREE}/**/*", BLOB])
        files |= read_saved(root, list(map(glob.escape, cgroups.cgroup_files(Snapshot(files)))))
    elif root:
        files = {"/proc/cpuinfo": read_text(root, 16 << 20).encode()}
    snapshot = Snapshot(files | (read_tree_file(device_tree) if device_tree else {}))
    info, tree = parse_cpuinfo(snapshot.text("/proc/cpuinfo")), Tree(snapshot)
    if root and not info.processors:
        raise InputError(
            "no CPUs are listed here",
            "Give a folder that holds proc/cpuinfo and sys/, or a copy of /proc/cpuinfo.",
            Location(str(root)),
        )
    arch = info.arch if root else _tree_arch(tree)
    if arch is None:
        raise InputError(
            "this describes no CPUs of an instruction set that memscope knows",
            "Give the files of a whole x86-64, AArch64, Armv7 or 64-bit RISC-V machine.",
            Location(str(root or device_tree)),
        )
    return MachineFiles(snapshot, info, tree, arch)


def _tree_arch(tree: Tree) -> Arch | None:
    names = [name for node in tree.cpus() for name in node.strings("compatible")]
    if "riscv" in names:
        bases = {
            (node.string("riscv,isa-base") or node.string("riscv,isa")).lower()[:4] for node in tree.cpus()
        }
        return "riscv64" if bases == {"rv64"} else None
    return next(
        (arch for arch, cores in _ARM_CORES.items() if any(re.match(cores, name) for name in names)), None
    )
