"""The stressors that a machine can run beside a victim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log2

from optuna.trial import BaseTrial

from memscope.campaign.accesses import Access, shipped_accesses
from memscope.decisions.characterize.hierarchy import CACHE_IF_UNKNOWN
from memscope.decisions.characterize.pools import room_in
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case.aim import UNAIMED, Aim
from memscope.decisions.worst_case.search import Parameters
from memscope.errors import BadValueError, InputError, UnsupportedError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.model import Pool
from memscope.planner.seating import CpuMap
from memscope.planner.workloads import line_size
from memscope.workflow.chain import CampaignChain, Keys

LETTERS = "rwlsxmy"
"""The paper's accesses."""

_SMALLEST = 4 << 10
_WIDTHS = ("line", "max", "8")
_ORDERS = ("forwards", "backwards", "random")
# Strides reach 2 to this power, in lines: enough to defeat prefetchers, stay in one cache set
# and change the DRAM row.
_LARGEST_STRIDE_POWER = 11
_STREAMS = (1, 2, 4, 8)
_PLAIN = {
    "width": "line",
    "order": "forwards",
    "stride": 0,
    "depth": 0,
    "streams": 1,
    "cpus": "all",
    "mapping": "cached",
    **UNAIMED,
}
# A search begins with these, at full width and in several streams, which is how a CPU moves most.
_STRONGEST = ("read", "write", "write-nt", "copy", "modify")
_AT_FULL_SPEED = {"width": "max", "stride": -1, "streams": 4}


@dataclass(frozen=True)
class Stressor:
    keys: tuple[tuple[str, object], ...]
    count: int | str

    @property
    def case(self) -> Keys:
        return {"stress": dict(self.keys), "stressors": self.count}

    def __str__(self) -> str:
        keys = dict(self.keys)
        access, size, pool = (keys.pop(key) for key in ("access", "size", "pool"))
        assert isinstance(size, int)
        where = f"CPU {keys.pop('cpus')}" if "cpus" in keys else "all free CPUs"
        settings = "".join(f", {key} {value}" for key, value in keys.items())
        return f"{access} of {format_size(size)} in {pool}{settings}, on {where}"


class Stressors:
    def __init__(self, chain: CampaignChain, victim: Victim, pools: Sequence[Pool], cpus: str | None) -> None:
        self._chain, self._victim, machine = chain, victim, chain.machine
        self._pools, self._line = {pool.name: pool for pool in pools}, line_size(machine)
        self._cpu_sets = _cpu_sets(CpuMap(machine), victim.taken, cpus)
        self._all_free = cpus is None
        cache = machine.caches_of(victim.taken[0])[-1].size or CACHE_IF_UNKNOWN
        self._largest = machine.beyond(cache)
        self._sizes = int(2 * log2(self._largest / _SMALLEST))
        self._mappings = ("cached", "uncached") if any(not pool.linear for pool in pools) else ("cached",)
        self._aim = Aim(chain, pools)
        self._accesses = {
            access.name: access
            for access in shipped_accesses()
            if access.walk not in ("idle", "ping-pong", "read-back", "fetch")
            # These only copy the original module's loops, and move no line that their plain twins do not.
            and not access.name.endswith("-flush-next")
            and not chain.refusal({"observed": {"access": access.name, "size": _SMALLEST}})
        }

    def usable(self, stressor: Stressor) -> bool:
        return self.refusal(stressor) is None

    def refusal(self, stressor: Stressor) -> InputError | None:
        return self._chain.refusal({**self._victim.keys, **stressor.case})

    def _plain(self, access: Access, pool: str) -> Parameters:
        return {**_PLAIN, "access": access.name, "pool": pool, "size": self._sizes}

    @property
    def usual(self) -> Parameters:
        """Sequential writes beyond the caches, in the victim's pool if that is searched."""
        pool = self._victim.pool if self._victim.pool in self._pools else next(iter(self._pools))
        return self._plain(self._accesses["write"], pool)

    def letters(self) -> Iterator[Parameters]:
        for access in self._accesses.values():
            if access.letter and access.letter in LETTERS:
                yield from (self._plain(access, pool) for pool in self._pools)

    def strongest(self) -> Iterator[Parameters]:
        for name in _STRONGEST:
            if access := self._accesses.get(name):
                yield from ({**self._plain(access, pool), **_AT_FULL_SPEED} for pool in self._pools)
        for aimed in self._aim.strongest():
            if access := self._accesses.get(str(aimed["access"])):
                yield {**self._plain(access, str(aimed["pool"])), **aimed}

    def draw(self, trial: BaseTrial) -> Stressor:
        """Every parameter is drawn for every access, and those that it does not take are dropped."""
        access = self._accesses[trial.suggest_categorical("access", list(self._accesses))]
        pool = self._pools[trial.suggest_categorical("pool", list(self._pools))]
        cpu_set = trial.suggest_categorical("cpus", list(self._cpu_sets))
        cpus, room = self._cpu_sets[cpu_set], room_in(self._chain, pool) // 2
        if (bank := self._aim.draw(trial, access, pool)) is not None:
            room //= len(self._aim.banks[pool.name])
        wanted = self._largest * 2 ** ((trial.suggest_int("size", 0, self._sizes) - self._sizes) / 2)
        page = self._chain.machine.page_size
        size = max(min(int(wanted), room // (len(cpus) * access.buffers)) // page * page, page)
        mapping = trial.suggest_categorical("mapping", self._mappings)
        everywhere = cpu_set == "all" and self._all_free
        steps = self._steps(trial, access, size)
        keys = {
            "access": access.name,
            "size": size,
            "pool": pool.name,
            **(steps if bank is None else self._aim.at(bank, steps)),
            **({"mapping": mapping} if mapping != "cached" and not pool.linear and bank is None else {}),
            **({} if everywhere else {"cpus": format_cpu_list(sorted(cpus))}),
        }
        return Stressor(tuple(keys.items()), "all" if everywhere else len(cpus))

    def _steps(self, trial: BaseTrial, access: Access, size: int) -> Keys:
        width, order = (
            trial.suggest_categorical("width", _WIDTHS),
            trial.suggest_categorical("order", _ORDERS),
        )
        power, depth = (
            trial.suggest_int("stride", -1, _LARGEST_STRIDE_POWER),
            trial.suggest_int("depth", 0, 5),
        )
        streams = trial.suggest_categorical("streams", _STREAMS)
        # A power of -1 means a stride of the width. A buffer keeps room for 32 steps of each stream.
        stride = max(min(self._line << max(power, 0), 1 << (size // 32).bit_length() - 1), self._line)
        if "stride" not in access.takes:
            return {}
        if access.walk == "chase":
            return {
                **({"stride": stride} if stride > self._line else {}),
                **({"chains": 1 << depth} if depth else {}),
            }
        keys: dict[str, object] = {"width": int(width) if width.isdigit() else width}
        # Shuffling each word of a large buffer would take longer than many trials.
        if (power < 0 and order != "random") or (width == "line" and stride == self._line):
            keys |= {"stride": "-1*width"} if order == "backwards" else {}
        else:
            keys["stride"] = -stride if order == "backwards" else stride
        keys |= {"order": order} if order == "random" else {}
        streams = min(streams, size // (32 * stride))
        keys |= {"streams": streams} if streams > 1 and order != "random" else {}
        return keys | ({"reads": f"{10 + 15 * depth}%"} if "reads" in access.takes else {})


def _cpu_sets(cpu_map: CpuMap, taken: Sequence[int], spec: str | None) -> dict[str, tuple[int, ...]]:
    """The sets of CPUs that are worth telling apart."""
    try:
        free = cpu_map.candidates((spec or "").strip().lower() or None, taken)
    except BadValueError as fault:
        raise InputError(f"--cpus: {fault.cause}", fault.remedy) from None
    if not free:
        raise UnsupportedError("no CPU is free to stress the victim", "Leave it fewer CPUs, or name others.")
    home = cpu_map.cpus[taken[0]]
    sets = {
        "all": free,
        "half": free[: len(free) // 2],
        "one": free[:1],
        "siblings": tuple(cpu for cpu in free if cpu_map.cpus[cpu].core == home.core),
        "same-cluster": tuple(cpu for cpu in free if cpu_map.cpus[cpu].cluster == home.cluster),
        "other-clusters": tuple(cpu for cpu in free if cpu_map.cpus[cpu].cluster != home.cluster),
    }
    first = {frozenset(cpus): name for name, cpus in reversed(sets.items()) if cpus}
    return {name: cpus for name, cpus in sets.items() if name in first.values()}
