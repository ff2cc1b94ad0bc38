"""The neighbours that are set beside a victim: each channel's stressor, at several positions of its dial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor

from memscope.activities.channel import own_cache_bytes
from memscope.activities.device.settings import CUDA, DMA
from memscope.activities.device.transfers import ANY_CHANNEL
from memscope.decisions.victim import Victim
from memscope.inputs.units import format_size
from memscope.isolation.mechanism import Mechanism
from memscope.machine.model import Device, Machine
from memscope.planner.seating import OTHER_CORES, SAME_CACHE, SIBLINGS, CpuMap
from memscope.planner.variants import cache_sizes
from memscope.workflow.chain import CampaignChain, Keys

CACHE, MEMORY, SIBLING, CLOCK, KERNEL, IO = "cache", "memory", "sibling", "clock", "kernel", "io"
BESIDE = "beside"
"""Stands for the channel of a real neighbour, which may load any."""
STREAMING_READS, FLUSHED_READS = "memory read", "memory read-flush"

_ACCESS_WORDS = {
    "write-nt": "streaming writes",
    "write": "writes",
    "read": "reads",
    "read-flush": "reads that keep nothing in the cache",
}
_PROGRAM_WORDS = {
    SIBLING: "computation on the other hardware thread",
    CLOCK: "computation",
    KERNEL: "page faults and mappings",
    IO: "disk reads and writes",
}
# A thief of the whole cache may lose it all to a victim that comes back to its lines sooner.
_CACHE_SHARES, _USUAL_SHARE = (0.25, 0.5, 0.75, 1), 0.75
_BANDWIDTH_SHARES = (0.25, 0.5, 0.75)
_GRAIN = 4096


def round_budget(rate: float) -> int:
    """In MB/s: two figures, and at least 1."""
    return max(1, int(float(f"{rate:.2g}")))


@dataclass(frozen=True)
class Neighbour:
    channel: str
    name: str
    """Of its case."""
    words: str
    case: Keys
    cpus: int = 1
    size: int = 0
    """Of a thief: the bytes that it tries to hold, beyond its CPUs' own caches."""
    budget: int = 0
    """Bytes a second for each CPU, if it is held back."""
    is_essential: bool = True
    """No cause can be named or ruled out without it. The others fill in the curves."""

    @property
    def activity(self) -> Keys:
        keys = self.case["background" if self.channel == BESIDE else "stress"]
        assert isinstance(keys, Mapping)
        activity: Keys = keys[BESIDE] if self.channel == BESIDE else keys
        return activity

    def held_to(self, rate: float) -> "Neighbour":
        """`rate` is MB/s for all its CPUs together."""
        each = round_budget(rate / self.cpus)
        return replace(
            self,
            name=f"{self.name} at {each} MB/s",
            case={**self.case, "stress": {**self.activity, "budget": f"{each} MB/s"}},
            budget=each * 10**6,
            is_essential=False,
        )


def _exactly(size: int) -> str:
    return f"{size >> 10} KiB" if size % (1 << 20) else f"{size >> 20} MiB"


def _of_a_device(device: Device) -> Neighbour:
    name = ANY_CHANNEL if device.name.startswith(DMA) else device.name
    stress: dict[str, object] = {"device": name}
    if name.startswith(CUDA):
        # A card's own memory is not the CPUs'.
        stress |= {"access": "copy", "pool": "pinned"}
    if name == ANY_CHANNEL:
        stress |= {"access": "memcpy", "size": "2 MiB"}
    return Neighbour(name, name, f"the traffic of {name}", {"stress": stress, "stressors": 1})


class Neighbours:
    """Those that this machine can run. For any other channel it has the reason."""

    def __init__(self, chain: CampaignChain, victim: Victim, *, runs_here: bool) -> None:
        self._chain, self.victim, machine = chain, victim, chain.machine
        cpu_map = CpuMap(machine)
        self._spare = max(1, floor(machine.cpu_quota or len(machine.cpus)) - len(set(victim.taken)))
        """The CPUs that a quota leaves for neighbours."""
        self._free = {
            name: len(cpu_map.sharers(name, victim.taken)) for name in (SAME_CACHE, OTHER_CORES, SIBLINGS)
        }
        self._sharers, self._others = (
            min(self._free[name], self._spare) for name in (SAME_CACHE, OTHER_CORES)
        )
        self._caches = cache_sizes(machine, victim.taken[0])
        self.cache_size = self._caches.get("LLC", 0)
        self.cache_is_private = bool(self.cache_size and self._others and not self._sharers)
        """No neighbour on another core can take any of its caches."""
        self.all: list[Neighbour] = []
        wanted = [*self._thieves(), *self._memory(), *self._programs(runs_here=runs_here)]
        wanted += {each.name: each for each in map(_of_a_device, machine.devices)}.values()
        self.channels = list(dict.fromkeys(each.channel for each in wanted))
        refusals = {each.channel: cause for each in wanted if (cause := self.add(each))}
        self.untested = {channel: cause for channel, cause in refusals.items() if not self.of(channel)}

    def refusal(self, neighbour: Neighbour) -> str:
        """Why the machine cannot run it beside the victim; empty if it can."""
        refusal = self._chain.refusal({**self.victim.keys, "cases": {"trial": neighbour.case}})
        return refusal.cause_without_key if refusal else ""

    def add(self, neighbour: Neighbour) -> str:
        """Gives the reason if it is refused."""
        if not (cause := self.refusal(neighbour)):
            self.all.append(neighbour)
        return cause

    def surveyed(self, mechanism: Mechanism) -> Machine:
        """The machine, with what only this mechanism needs to know of it."""
        self._chain.connected.survey_with(mechanism)
        return self._chain.machine

    def of(self, channel: str) -> list[Neighbour]:
        return [each for each in self.all if each.channel == channel]

    def _how_many(self, cpus: str) -> int | str:
        return "all" if self._free[cpus] <= self._spare else self._spare

    def _on_all(self, channel: str, name: str, words: str, **keys: object) -> Neighbour:
        cpus = SIBLINGS if channel == SIBLING else OTHER_CORES
        case = {"stress": {"channel": channel, **keys}, "stressors": self._how_many(cpus)}
        return Neighbour(channel, name, words, case, min(self._free[cpus], self._spare))

    def real(self, number: int, line: str, surroundings: Keys) -> Neighbour:
        """One copy of the command has all the cores that are free."""
        activity = {
            "command": line,
            **surroundings,
            "cpus": OTHER_CORES,
            "threads": self._how_many(OTHER_CORES),
        }
        name = f"{BESIDE} {number}" if number > 1 else BESIDE
        return Neighbour(BESIDE, name, f"`{line}`", {"background": {BESIDE: activity}}, self._others)

    def _thieves(self) -> Iterator[Neighbour]:
        """Each CPU's part must outgrow its own caches, so a large machine uses only some of its CPUs."""
        own = own_cache_bytes(self._caches)
        count = max(1, min(self._sharers, int(min(_CACHE_SHARES) * self.cache_size) // max(2 * own, 1)))
        if not self.cache_size:
            yield self._on_all(CACHE, CACHE, "")
        for share in _CACHE_SHARES if self.cache_size else ():
            size = int(share * self.cache_size / count) // _GRAIN * _GRAIN
            whole = format_size(count * size)
            yield Neighbour(
                CACHE,
                f"{CACHE} {whole}",
                f"a reader of {whole} in the cache",
                {"stress": {"channel": CACHE, "size": _exactly(size)}, "stressors": count},
                count,
                size=count * (size - own),
                is_essential=share == _USUAL_SHARE,
            )

    def missing_thief(self) -> Neighbour | None:
        """Shows how fast a thief would be if it always missed: its loop, beyond the caches."""
        thieves, reads = self.of(CACHE), [each for each in self.all if each.name == STREAMING_READS]
        if not thieves or not reads:
            return None
        if thieves[0].cpus == self._others:
            return reads[0]
        case = {"stress": {**reads[0].activity, "cpus": SAME_CACHE}, "stressors": thieves[0].cpus}
        return replace(reads[0], name="misses", case=case, cpus=thieves[0].cpus, is_essential=False)

    def _memory(self) -> Iterator[Neighbour]:
        for access, words in _ACCESS_WORDS.items():
            yield self._on_all(MEMORY, f"{MEMORY} {access}", words, access=access)

    def _programs(self, *, runs_here: bool) -> Iterator[Neighbour]:
        for channel, words in _PROGRAM_WORDS.items():
            keys = {"directory": "."} if channel == IO and runs_here else {}
            yield self._on_all(channel, channel, words, **keys)

    def add_budgets(self, strongest: Neighbour, rate: float) -> None:
        """The curve of bandwidth is of the access that hurts most. `rate` is its MB/s at full speed."""
        for share in _BANDWIDTH_SHARES:
            self.add(strongest.held_to(share * rate))

    def budgets_of(self, strongest: Neighbour) -> Sequence[Neighbour]:
        return [each for each in self.all if each.budget and each.name.startswith(f"{strongest.name} at ")]
