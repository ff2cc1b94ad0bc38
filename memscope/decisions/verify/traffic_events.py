"""The events that may count a machine's reads or writes. Only a measurement tells whether they do."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memscope.errors import BadValueError
from memscope.isolation.memguard.meters import STAND_INS
from memscope.machine.events import resolve_event
from memscope.machine.model import Machine

# Each list has the event nearest to the memory first.
_ARM_WITH_L3 = {
    "reads": ("LL_CACHE_MISS_RD", "L3D_CACHE_REFILL"),
    "writes": ("L3D_CACHE_WB",),
}
_ARM = {
    "reads": ("L2D_CACHE_REFILL", "BUS_ACCESS_RD"),
    "writes": ("L2D_CACHE_WB", "BUS_ACCESS_WR"),
}
# perf's other generic events are left out, since one that a PMU lacks would fail the whole point.
_GENERIC = {"reads": ("cache-misses",), "writes": ()}
# From Haswell to Skylake: OFFCORE_REQUESTS.ALL_DATA_RD and L2_TRANS.L2_WB.
_INTEL = {"reads": ("0x08b0",), "writes": ("0x40f0",)}
# From Zen 3 on: the L1's fills from near and far DRAM. No event of an AMD core counts its writes to memory.
_AMD = {"reads": ("0x4844",), "writes": ()}

MUST_COUNT = frozenset(
    {"L2D_CACHE_REFILL", "L3D_CACHE_REFILL", "L2D_CACHE_WB", "L3D_CACHE_WB", "cache-misses"}
)
"""By its very name, each of these counts in a loop that runs beyond the caches."""


class Candidate(NamedTuple):
    traffic: str
    """`reads` or `writes`."""
    event: str
    """Its canonical name."""
    bytes: int | None = None
    """What the descriptor says that one stands for; None if it does not name the event."""


def candidates(machine: Machine) -> list[Candidate]:
    """Those in use come first. The regulator needs one event for all CPUs, so all must have it."""
    listed = [
        (traffic, named.event, None if named.assumed else named.bytes)
        for traffic, named in machine.traffic.items()
    ]
    known = [
        (traffic, event, None) for table in _tables(machine) for traffic in table for event in table[traffic]
    ]
    found: dict[tuple[str, str], Candidate] = {}
    for traffic, spelling, size in (*listed, *known):
        try:
            name, *_ = (resolve_event(machine, cpu.id, spelling).name for cpu in machine.cpus)
        except BadValueError:
            continue
        if name not in STAND_INS:
            found.setdefault((traffic, name), Candidate(traffic, name, size))
    return list(found.values())


def _tables(machine: Machine) -> Iterator[Mapping[str, tuple[str, ...]]]:
    if machine.arch in ("aarch64", "armv7"):
        if any(cache.level == 3 for cache in machine.caches):
            yield _ARM_WITH_L3
        yield _ARM
        return
    yield _GENERIC
    if "Intel" in machine.cpus[0].model:
        yield _INTEL
    elif "AMD" in machine.cpus[0].model:
        yield _AMD
