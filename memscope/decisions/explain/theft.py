"""What the cache's stressor really held, and how much of its harm its own misses account for."""

from dataclasses import dataclass
from math import isnan

from memscope.decisions.explain.evidence import Evidence
from memscope.decisions.explain.neighbours import CACHE, FLUSHED_READS, STREAMING_READS, Neighbour, Neighbours

# A thief that is no faster than this, in units of the speed of misses, does not show that it held anything.
_LEAST_GAIN = 1.2


@dataclass(frozen=True)
class Theft:
    thief: Neighbour
    hits: float
    """The share of its lines that it found in the cache."""
    traffic: float
    """The MB/s that it read from memory."""

    @property
    def held(self) -> float:
        return self.hits * self.thief.size


def thefts(neighbours: Neighbours, evidence: Evidence) -> list[Theft]:
    """A thief's time for a line lies between that of hits and that of misses, and so tells their shares.

    The fastest thief stands for hits. The list is empty if their speeds prove nothing.
    """
    missing = neighbours.missing_thief()
    rates = {each.name: evidence.rate(each.name) for each in neighbours.of(CACHE)}
    rates = {name: rate for name, rate in rates.items() if not isnan(rate)}
    if missing is None or not rates:
        return []
    of_hits, of_misses = max(rates.values()), evidence.rate(missing.name)
    if not of_hits > _LEAST_GAIN * of_misses:
        return []
    found = []
    for thief in (each for each in neighbours.of(CACHE) if each.name in rates):
        hits = max(0, (1 / of_misses - 1 / rates[thief.name]) / (1 / of_misses - 1 / of_hits))
        found.append(Theft(thief, hits, (1 - hits) * rates[thief.name]))
    return found


def reader_for_contrast(evidence: Evidence) -> str:
    """Reads that are flushed at once load the memory as a thief's misses do, and take none of the cache."""
    return FLUSHED_READS if evidence.count(FLUSHED_READS) else STREAMING_READS


def space_alone(theft: Theft, evidence: Evidence) -> dict[str, float]:
    """As a contrast: the thief's slowdown, less what as much traffic to memory does without it."""
    reader = reader_for_contrast(evidence)
    return {theft.thief.name: 1, reader: -theft.traffic / evidence.rate(reader)}
