"""What `colours` and `banks` have in common: each keeps an activity's memory to some of a pool's pages."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import cast

from memscope.build.loops.loop import Loop
from memscope.campaign.experiment import OBSERVED, Case, Settings
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Tie
from memscope.errors import BadValueError, LackingError
from memscope.inputs.cpulist import format_cpu_list, parse_cpu_list
from memscope.inputs.units import fold, format_percentage, parse_share
from memscope.isolation.mechanism import Mechanism, Proof
from memscope.machine.model import Machine, Pool
from memscope.planner.draft import Draft
from memscope.planner.plan import Group, Isolation, Plan, Work
from memscope.planner.sieves import SievedPool, named_in, sieve, whole_of
from memscope.planner.ties import AllBut, Values
from memscope.planner.variants import blaming

_EVERY_ONE = "100%"
# Each has a device, and an older kernel has 64 numbers for all such devices.
_MOST_HEAPS = 40


def _is_share(value: object) -> bool:
    return isinstance(value, str) and value.endswith("%")


def parse_part(value: object) -> int | str | None:
    """One number, a set or a share in its plain spelling, `Tie.OTHER`, or None for "all"."""
    text = fold(value)
    if text in ("all", Tie.OTHER):
        return None if text == "all" else Tie.OTHER
    if isinstance(value, float) or _is_share(text):
        if not (share := parse_share(value)):
            raise BadValueError("a share of 0 leaves it no memory", "Give more.")
        return format_percentage(share)
    try:
        numbers = sorted(parse_cpu_list(text))
    except BadValueError:
        numbers = []
    if not numbers:
        raise BadValueError(
            f'"{value}" is neither a set nor a share', 'Write it like "0-3,8" or "25%", or "other" or "all".'
        )
    return numbers[0] if len(numbers) == 1 else format_cpu_list(numbers)


PART = Key(parse_part, step=1, unset="all", examples=("25%", "0-3", "other", "same", "all"))


@dataclass(frozen=True, kw_only=True)
class Confinement(Isolation):
    """The numbers themselves are in the names of the point's pools."""

    layout: str


class PageChoice(Mechanism):
    """Its `name` is also that of its key, and of its check."""

    @abstractmethod
    def layout(self, machine: Machine) -> str:
        """What its numbers mean on this machine. Stored records are found by this text."""

    @abstractmethod
    def units(self, machine: Machine, whole: Pool) -> Sequence[Sequence[int]]:
        """All its numbers in order, with those together that no choice of pages parts. Raises to refuse."""

    def check_parted(self, machine: Machine, numbers: set[int], loop: Loop | None) -> None:
        """Refuses numbers that this loop, or any program, cannot be kept to."""

    def is_called_for(self, settings: Settings) -> bool:
        return any(set(each.sweeps()[self.name].items) != {None} for each in settings.roles.values())

    def part_of(self, machine: Machine, pool: Pool, value: object, loop: Loop | None = None) -> SievedPool:
        """Of the pool, what a value of the key allows this loop, or else a program."""
        numbers = self._numbers(self.units(machine, whole_of(pool)), value)
        self.check_parted(machine, numbers, loop)
        return sieve(machine, pool, self.name, numbers)

    def _numbers(self, units: Sequence[Sequence[int]], value: object) -> set[int]:
        every = {number for unit in units for number in unit}
        if isinstance(value, AllBut):
            if value.observed is None or not (rest := every - self._numbers(units, value.observed)):
                raise BadValueError(
                    f'the observed activity has all {self.name}, so "other" leaves none',
                    f"Give it some of the {self.name}. To compare with and without them, use cases.",
                    self.name,
                )
            return rest
        if _is_share(value):
            return {number for unit in units[: self._count(len(units), str(value))] for number in unit}
        numbers = set(parse_cpu_list(str(value)))
        if numbers - every:
            raise LackingError(
                f"this machine has no {self.name} {format_cpu_list(sorted(numbers - every))}",
                f'It has {format_cpu_list(sorted(every))}. A share such as "50%" suits more machines.',
                self.name,
            )
        return numbers

    def _count(self, units: int, share: str) -> int:
        count = parse_share(share) * units
        if count.denominator != 1:
            near = (format_percentage(Fraction(each, units)) for each in (int(count), int(count) + 1) if each)
            raise LackingError(
                f"this machine's {self.name} come in {units} equal parts, which do not make {share}",
                f"Use {' or '.join(near)}.",
                self.name,
            )
        return int(count)

    def _index(self, draft: Draft, index: int, value: object, loop: Loop | None) -> int:
        if draft.port != "kernel":
            raise LackingError(
                f"only the kernel port can choose pages by their {self.name}",
                "Use --engine kernel.",
                self.name,
            )
        workloads = draft.workloads

        def add() -> int:
            pool = self.part_of(draft.machine, workloads.pools[index], value, loop)
            return workloads.index_of(pool.model_copy(update={"is_heap": loop is None}))

        return draft.once((self.name, index, value, loop), add)

    def heap(self, draft: Draft, pool: int | None, values: Values) -> int | None:
        if values[self.name] is None or "heap" not in values:
            return pool
        if values["guest"] not in (None, "none"):
            raise BadValueError(
                "a guest's pages are not memscope's to choose", "Remove the key, or the guest.", self.name
            )
        index = self._index(draft, pool or 0, values[self.name], None)
        if draft.number("sieved heaps", index) == _MOST_HEAPS:
            raise BadValueError(
                f"a campaign's heaps can have {_MOST_HEAPS} sets of colours or banks at most",
                "Use fewer values, or split the campaign.",
                self.name,
            )
        return index

    def adjust(self, draft: Draft, work: Work, values: Values) -> Work:
        value, workload = values[self.name], work.workload
        if value is not None and work.program and "heap" not in values:
            raise BadValueError(
                f"only a loop, a command or a task can be kept to {self.name}", "Remove the key.", self.name
            )
        if value is None or not workload.size:
            return work
        loop = draft.workloads.loops[workload.loop]
        pool, to_pool = (self._index(draft, each, value, loop) for each in (workload.pool, workload.to_pool))
        if workload.pages != "base":
            raise BadValueError(f"a huge page spans many {self.name}", "Remove the key.", "pages")
        if workload.mapping != "cached":
            raise BadValueError(
                f"pages that are chosen by their {self.name} are mapped as cached",
                "Remove the key. An access that flushes also reaches the memory.",
                "mapping",
            )
        return work._replace(workload=workload._replace(pool=pool, to_pool=to_pool))

    def plan(
        self, draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]
    ) -> Confinement | None:
        working = (group.role for group in groups if group.program or group.workload.size)
        confined = {
            role: value for role in working if (value := values.get(role, {}).get(self.name)) is not None
        }
        for role, value in confined.items():
            if role != OBSERVED and len(confined) > 1 and _is_share(value) and value != _EVERY_ONE:
                self._refuse_own_share(case, role, value)
        if not confined:
            return None
        layout = draft.once((self.name, "layout"), partial(self.layout, draft.machine))
        return Confinement(mechanism=self.name, layout=layout)

    def _refuse_own_share(self, case: Case, role: str, share: str) -> None:
        """One that came from "same" is meant to overlap."""
        if share in case.settings.roles[role].sweeps()[self.name].items:
            with blaming(case, role, self.name):
                raise BadValueError(
                    f"every share begins at 0, so this one may overlap the other {self.name} named",
                    'Write "other" for all but the observed ones, "same" for those, or a set like "4-7".',
                )

    def proofs(self, plan: Plan) -> Iterator[Proof]:
        if any(self.name in named_in(pool) for pool in plan.tables.pools):
            yield Proof(self.name, self.name, self.layout(plan.machine))

    def identity(self, isolation: Isolation, plan: Plan) -> tuple[tuple[object, ...], tuple[object, ...]]:
        return (self.name, cast(Confinement, isolation).layout), ()

    def attributes(self, isolations: Sequence[Isolation]) -> dict[str, str]:
        return {self.name: cast(Confinement, isolations[0]).layout}
