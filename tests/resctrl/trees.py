"""resctrl's files as Documentation/filesystems/resctrl.rst lays them out, and the probe's reading of them."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.machine.resctrl import read_resctrl
from memscope.planner.planner import make_plan
from tests.campaign.user import written

MONITORS = {"L3_MON/mon_features": "llc_occupancy\nmbm_total_bytes\nmbm_local_bytes"}


def cache(resource, mask, *, fewest=1, closids=16, **more):
    keys = {"cbm_mask": mask, "min_cbm_bits": fewest, "num_closids": closids, **more}
    return {f"{resource}/{name}": value for name, value in keys.items()}


def bandwidth(least, step, closids=8):
    return {"MB/min_bandwidth": least, "MB/bandwidth_gran": step, "MB/num_closids": closids}


@dataclass(frozen=True)
class Tree:
    vendor: str
    schemata: str
    info: dict
    options: str = "rw,relatime"
    others: dict = field(default_factory=dict)
    """More files in it."""


XEON = Tree(
    "GenuineIntel",
    "    L3:0=7ff;1=7ff\n    MB:0=100;1=100",
    cache("L3", "7ff") | bandwidth(10, 10) | MONITORS,
)
EPYC = Tree(
    "AuthenticAMD",
    "    MB:0=2048;1=2048\n    L3:0=ffff;1=ffff\n  SMBA:0=2048;1=2048",
    cache("L3", "ffff", fewest=0) | bandwidth(0, 1, 16) | MONITORS,
)
HASWELL_WITH_CDP = Tree(
    "GenuineIntel",
    "L3DATA:0=fffff\nL3CODE:0=fffff",
    cache("L3DATA", "fffff", fewest=2, closids=2) | cache("L3CODE", "fffff", fewest=2, closids=2),
    "rw,cdp",
)
ATOM = Tree("GenuineIntel", "L2:0=ff;1=ff", cache("L2", "ff"))
# Its limit has six bits, and so a step of 1/64.
NEOVERSE = Tree(
    "",
    "MB:1=100\nL3:1=ffff",
    cache("L3", "ffff", sparse_masks=1) | bandwidth(2, 2) | {"L3_MON/mon_features": "llc_occupancy"},
)


def write_all(folder: Path, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


def lay_out(root: Path, tree: Tree, cpus=range(4)) -> Path:
    """Gives the tree's folder. The first two CPUs have the L3 with the id 0, and the others that with 1."""
    files = {
        "proc/cpuinfo": "processor : 0" + (f"\nvendor_id : {tree.vendor}" if tree.vendor else ""),
        "proc/filesystems": "nodev\tsysfs\nnodev\tresctrl",
        "proc/mounts": f"resctrl /sys/fs/resctrl resctrl {tree.options} 0 0",
    }
    for place, cpu in enumerate(cpus):
        caches = f"sys/devices/system/cpu/cpu{cpu}/cache"
        files |= {f"{caches}/index2/level": 2, f"{caches}/index2/id": 40 + cpu}
        files |= {f"{caches}/index3/level": 3, f"{caches}/index3/id": int(place > 1)}
    write_all(root, files)
    info = {f"info/{name}": text for name, text in tree.info.items()}
    write_all(root / "sys/fs/resctrl", {"schemata": tree.schemata, **info, **tree.others})
    return root / "sys/fs/resctrl"


def read_under(root: Path):
    """The probe's own script, with its paths moved below the root."""

    def run(script):
        moved = script.replace("/proc/", f"{root}/proc/").replace("/sys/", f"{root}/sys/")
        said = subprocess.run(["sh", "-c", moved], capture_output=True, check=False).stdout
        return said.replace(bytes(root), b"")

    return read_resctrl(run)


def machine_with(folder: Path, tree: Tree):
    lay_out(folder / "root", tree)
    return described(load_platform("rpi5")).model_copy(update={"resctrl": read_under(folder / "root")})


def planned(folder: Path, tree: Tree, text: str, port="kernel"):
    return make_plan(read_campaign(written(folder, text)).experiments, machine_with(folder, tree), None, port)
