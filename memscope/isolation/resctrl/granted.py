"""The variables that tell what the kernel granted to each partition, and what its monitors saw."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from memscope.isolation.resctrl.partitions import Partition
from memscope.machine.model import Resctrl
from memscope.machine.resctrl import parse_schemata
from memscope.results.records import PartitionPart
from memscope.results.variables import Observation, Reader, Value, Variable

WAYS = Variable("granted_ways", "1", "ways of the cache, as resctrl shows them")
CACHE = Variable("granted_cache", "B", "the size of those ways in each cache")
SHARE = Variable("granted_share", "1", "the limit on bandwidth, as resctrl shows it")
RATE = Variable("granted_bandwidth", "MB/s", "the limit on bandwidth in each L3, as resctrl shows it")
OCCUPANCY = Variable("monitored_occupancy", "B", "what resctrl's monitors saw of it in the L3")
TRAFFIC = Variable("monitored_bandwidth", "MB/s", "the traffic that resctrl's monitors saw")
VARIABLES = (WAYS, CACHE, SHARE, RATE, OCCUPANCY, TRAFFIC)

_OfAWindow = Callable[[PartitionPart, int], Value]


def _shown(text: str, resource: str, base: int = 10) -> list[int]:
    return [int(value, base) for value in parse_schemata(text).get(resource, {}).values()]


def _ways(resource: str, part: PartitionPart, _: int) -> Value:
    return max((mask.bit_count() for mask in _shown(part["schemata"], resource, 16)), default=None)


def _cache(resource: str, part: PartitionPart, _: int) -> Value:
    return max(_shown(part["size"], resource), default=None)


def _limit(scale: float, part: PartitionPart, _: int) -> Value:
    return max((value * scale for value in _shown(part["schemata"], "MB")), default=None)


def _reading(part: PartitionPart, window: int) -> dict[str, int]:
    """Under an observed loop there is one for the whole visit."""
    readings = part["readings"]
    return readings[min(window, len(readings) - 1)] if readings else {}


def _occupancy(part: PartitionPart, window: int) -> Value:
    return _reading(part, window).get("occupancy")


def _traffic(part: PartitionPart, window: int) -> Value:
    reading = _reading(part, window)
    return 1000 * reading["moved"] / reading["span"] if "moved" in reading else None


def _of_a_partition(partition: Partition, offer: Resctrl) -> Iterator[tuple[Variable, _OfAWindow]]:
    if partition.mask is not None and offer.ways:
        yield WAYS, partial(_ways, offer.ways.resources[0])
        yield CACHE, partial(_cache, offer.ways.resources[0])
    if partition.limit is not None and offer.throttle:
        rate = offer.throttle.rate_of_one
        yield (RATE, partial(_limit, rate / 1e6)) if rate else (SHARE, partial(_limit, 0.01))
    if "llc_occupancy" in offer.monitors:
        yield OCCUPANCY, _occupancy
    if "mbm_total_bytes" in offer.monitors:
        yield TRAFFIC, _traffic


def _of_a_role(role: str, value: _OfAWindow, sample: Observation) -> Value:
    own = (part for part in sample.record.get("partitions", ()) if part["role"] == role)
    return next((value(part, sample.window) for part in own), None)


def granted_readers(partitions: Sequence[Partition], offer: Resctrl) -> list[Reader]:
    """Each stands behind its role's name."""
    found = {}
    for partition in partitions:
        role = partition.role
        for variable, value in _of_a_partition(partition, offer):
            own = variable.of_role(role)
            found[own.name] = own.read(partial(_of_a_role, role, value))
    return list(found.values())
