"""What the kernel's resctrl offers, from its own files.

Only a campaign that uses it has them read. That may take a mount, and when a mount ends the kernel resets
every limit, also those that a tool such as pqos has put into the registers.
"""

import re
import shlex

from memscope.c_constants import c_text
from memscope.machine.cpuinfo import parse_cpuinfo
from memscope.machine.model import Resctrl, Throttle, Ways
from memscope.machine.snapshot import RunScript, Snapshot, take
from memscope.machine.topology import CPU

FOLDER = c_text("RESCTRL_FOLDER")
OUR_GROUPS = c_text("GROUP_NAME")
_TREE = "/memscope/resctrl"
_WRITABLE, _OWN_GROUP, _MOUNT = "/memscope/writable", "/memscope/own-group", "/memscope/mount"
_FILES = (
    ("/proc/cpuinfo", "/proc/filesystems", "/proc/mounts"),
    (f"{CPU}/cpu[0-9]*/cache/index[0-9]*/level", f"{CPU}/cpu[0-9]*/cache/index[0-9]*/id"),
)
_READ = f"""\
for file in schemata info/*/* */mode */cpus_list mon_groups/*/cpus_list; do
    [ ! -f "$file" ] || {{ printf '\\n==> %s <==\\n' "{_TREE}/$file"; cat "$file"; }}
done
printf '\\n==> %s <==\\n' {_WRITABLE}; [ ! -w . ] || echo yes
printf '\\n==> %s <==\\n' {_OWN_GROUP}; grep -lx $$ */tasks mon_groups/*/tasks"""
_AS_ROOT = "Run memscope as root, or pass --engine kernel, which uses sudo."
_AMD_STEP = 125 * 10**6
"""Bytes a second: AMD counts in eighths of a GB/s."""


def _script() -> str:
    """A mount of ours is in a namespace of its own, and so ends with its shell."""
    mounting = f"mount -t resctrl resctrl {FOLDER} 2>&1 && cd {FOLDER} && {{\n{_READ}\n}} 2>/dev/null"
    return f"""\
if [ -d {FOLDER}/info ]; then (cd {FOLDER} && {_READ})
elif [ -d {FOLDER} ]; then name {_MOUNT}; unshare -m sh -c {shlex.quote(mounting)} 2>&1
fi"""


def read_resctrl(run: RunScript) -> Resctrl:
    return resctrl_in(take(run, _FILES, _script()))


def parse_schemata(text: str) -> dict[str, dict[int, str]]:
    """By resource and domain. A group's `size` has the same form."""
    lines = re.findall(r"(?m)^ *(\w+):(.*)$", text)
    return {
        resource: {int(domain): value for domain, value in re.findall(r"([0-9]+)= *([0-9a-f]+)", values)}
        for resource, values in lines
    }


def _cpus_of(snapshot: Snapshot, group: str) -> frozenset[int]:
    """A pseudo-locked group lists all the CPUs of its cache, and has none of them."""
    is_locked = snapshot.text(f"{_TREE}/{group}/mode") == "pseudo-locked"
    return frozenset() if is_locked else snapshot.cpus(f"{_TREE}/{group}/cpus_list")


def resctrl_in(snapshot: Snapshot) -> Resctrl:
    if lack := _lack(snapshot):
        return Resctrl(lack=lack)
    schemata = parse_schemata(snapshot.text(f"{_TREE}/schemata"))
    theirs = {
        match[1]: _cpus_of(snapshot, match[1])
        for match in snapshot.matching(rf"{_TREE}/(.+)/cpus_list")
        if not re.fullmatch(rf"{OUR_GROUPS}[0-9]+", match[1])
    }
    limits = (snapshot.number(f"{_TREE}/info/{resource}/num_closids") for resource in schemata)
    return Resctrl(
        # The default group takes one too. One that only monitors takes none.
        spare_groups=min(filter(None, limits), default=1) - 1 - sum("/" not in name for name in theirs),
        taken_cpus={cpu: name for name, cpus in theirs.items() for cpu in cpus},
        own_group=snapshot.text(_OWN_GROUP).rpartition("\n")[2].removesuffix("/tasks"),
        ways=_ways(snapshot, schemata),
        throttle=_throttle(snapshot, schemata["MB"]) if schemata.get("MB") else None,
        monitors=tuple(
            event
            for event in ("llc_occupancy", "mbm_total_bytes")
            if event in snapshot.text(f"{_TREE}/info/L3_MON/mon_features").split()
        ),
        l3_of=_l3_of(snapshot),
    )


def _lack(snapshot: Snapshot) -> tuple[str, str] | None:
    if f"{_TREE}/schemata" in snapshot:
        return None if snapshot.text(_WRITABLE) else (f"this login may not write to {FOLDER}", _AS_ROOT)
    if _WRITABLE in snapshot:
        return "this machine's resctrl only monitors, and sets no limits", "Use another machine."
    if "resctrl" not in snapshot.text("/proc/filesystems").split():
        return (
            "this machine has no resctrl",
            "It takes a CPU with Intel's RDT, AMD's PQoS or Arm's MPAM, which a virtual machine seldom shows,"
            " and a kernel with CONFIG_X86_CPU_RESCTRL or CONFIG_RESCTRL_FS.",
        )
    if mounted := re.search(r"(?m)^\S+ (\S+) resctrl ", snapshot.text("/proc/mounts")):
        return f"resctrl is mounted on {mounted[1]}", f"Run `mount --bind {mounted[1]} {FOLDER}`."
    said = snapshot.text(_MOUNT).partition("\n")[0] or f"there is no {FOLDER}"
    return (
        f"resctrl cannot be mounted ({said})",
        f"{_AS_ROOT} If it is busy, another run or a container has it. If the machine has no `unshare`,"
        f" first run `mount -t resctrl resctrl {FOLDER}`.",
    )


def _ways(snapshot: Snapshot, schemata: dict[str, dict[int, str]]) -> Ways | None:
    """Of the last cache that has any. With the mount option `cdp`, code and data each have a line."""
    for level in (3, 2):
        if resources := [name for name in schemata if name.startswith(f"L{level}") and schemata[name]]:
            info = f"{_TREE}/info/{resources[0]}"
            return Ways(
                level=level,
                resources=tuple(resources),
                domains=tuple(schemata[resources[0]]),
                count=int(snapshot.text(f"{info}/cbm_mask") or "0", 16).bit_length(),
                fewest=snapshot.number(f"{info}/min_cbm_bits") or 1,
                # Linux has had that file since 6.7. Before, only AMD took masks with gaps.
                sparse=snapshot.text(f"{info}/sparse_masks") == "1" or _is_amd(snapshot),
            )
    return None


def _is_amd(snapshot: Snapshot) -> bool:
    vendor = parse_cpuinfo(snapshot.text("/proc/cpuinfo")).fields.get("vendor_id")
    return vendor in ("AuthenticAMD", "HygonGenuine")


def _throttle(snapshot: Snapshot, usual: dict[int, str]) -> Throttle:
    """The kernel rounds a value up to a multiple of its step. No file gives AMD's largest."""
    step = snapshot.number(f"{_TREE}/info/MB/bandwidth_gran") or 1
    least = snapshot.number(f"{_TREE}/info/MB/min_bandwidth") or 1
    is_amd = _is_amd(snapshot)
    return Throttle(
        domains=tuple(usual),
        least=-(-least // step) * step,
        step=step,
        most=max(map(int, usual.values())) if is_amd else 100,
        rate_of_one=_AMD_STEP if is_amd else None,
        by_feedback=bool(re.search(r" resctrl \S*\bmba_MBps\b", snapshot.text("/proc/mounts"))),
    )


def _l3_of(snapshot: Snapshot) -> dict[int, int]:
    found = {}
    for match in snapshot.matching(rf"({CPU}/cpu([0-9]+)/cache/index[0-9]+)/level"):
        if snapshot.number(match[0]) == 3 and (number := snapshot.number(f"{match[1]}/id")) is not None:
            found[int(match[2])] = number
    return found
