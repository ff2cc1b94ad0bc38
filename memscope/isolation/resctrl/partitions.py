"""A point's partitions: for each activity with a limit, a resctrl group of ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from memscope.campaign.experiment import OBSERVED, PARTNER, Case
from memscope.errors import BadValueError, LackingError
from memscope.isolation.resctrl.keys import CACHE_WAYS, THROTTLE
from memscope.isolation.resctrl.offer import limit_for, mask_for, resctrl_of, throttle_of, ways_of
from memscope.machine.model import Machine, Resctrl
from memscope.planner.draft import Draft
from memscope.planner.plan import Group, Isolation, Point
from memscope.planner.ties import Values
from memscope.planner.variants import blaming


class Partition(NamedTuple):
    role: str
    cpus: tuple[int, ...]
    by_task: bool
    """A program joins it with all that it starts. Loops are in it through their CPUs."""
    shares_cpus: bool
    mask: int | None
    limit: int | None
    """As the schemata have them."""

    @property
    def key(self) -> str:
        """One that called for it."""
        return THROTTLE if self.mask is None else CACHE_WAYS

    def schemata(self, offer: Resctrl) -> list[str]:
        """The same in every domain."""
        lines = []
        if self.mask is not None and offer.ways:
            masks = ";".join(f"{domain}={self.mask:x}" for domain in offer.ways.domains)
            lines += [f"{resource}:{masks}" for resource in offer.ways.resources]
        if self.limit is not None and offer.throttle:
            lines.append("MB:" + ";".join(f"{domain}={self.limit}" for domain in offer.throttle.domains))
        return lines

    def monitored_domains(self, offer: Resctrl) -> list[int]:
        if not offer.monitors or not offer.l3_of.keys() >= set(self.cpus):
            return []
        return sorted({offer.l3_of[cpu] for cpu in self.cpus})


@dataclass(frozen=True, kw_only=True)
class Partitioning(Isolation):
    mechanism: str = "resctrl"
    partitions: tuple[Partition, ...]
    offer: Resctrl = field(compare=False, repr=False)
    """The same at every point."""


def partitioning_of(point: Point) -> Partitioning | None:
    return next((each for each in point.isolations if isinstance(each, Partitioning)), None)


def partition(
    draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]
) -> Partitioning | None:
    """A role that does not run at this point takes no group, but a mistake in it is refused."""
    machine, partitions = draft.machine, []
    observed = _mask(machine, case, OBSERVED, values[OBSERVED][CACHE_WAYS], None)
    for role in case.settings.roles:
        asked = values[role]
        mask = observed if role == OBSERVED else _mask(machine, case, role, asked[CACHE_WAYS], observed or 0)
        limit = _limit(machine, case, role, asked[THROTTLE])
        own = [group for group in groups if (OBSERVED if group.role == PARTNER else group.role) == role]
        if own and (mask, limit) != (None, None):
            cpus = tuple(cpu for group in own for cpu in group.cpus)
            by_task = own[0].program is not None
            shares = by_task and any(set(cpus) & set(each.cpus) for each in groups if each not in own)
            partitions.append(Partition(role, cpus, by_task, shares, mask, limit))
    if not partitions:
        return None
    for place, each in enumerate(partitions):
        with blaming(case, each.role, each.key):
            _check_room(resctrl_of(machine), place + 1)
            if not each.by_task:
                _check_cpus(draft, each)
                _check_sharers(each, partitions, groups)
    return Partitioning(partitions=tuple(partitions), offer=resctrl_of(machine))


def _mask(
    machine: Machine, case: Case, role: str, asked: int | str | None, observed: int | None
) -> int | None:
    with blaming(case, role, CACHE_WAYS):
        return None if asked is None else mask_for(ways_of(machine), asked, observed)


def _limit(machine: Machine, case: Case, role: str, asked: int | Fraction | None) -> int | None:
    with blaming(case, role, THROTTLE):
        return None if asked is None else limit_for(throttle_of(machine), asked)


def _check_room(offer: Resctrl, needed: int) -> None:
    if needed > offer.spare_groups:
        raise LackingError(
            f"each activity with a limit takes a resctrl group, and this machine has"
            f" {offer.spare_groups or 'none'} to spare",
            "Limit fewer activities, or remove a group that is no longer needed.",
        )


def _check_cpus(draft: Draft, loops: Partition) -> None:
    offer = resctrl_of(draft.machine)
    for cpu in loops.cpus:
        if cpu in offer.taken_cpus:
            raise LackingError(
                f'CPU {cpu} belongs to the resctrl group "{offer.taken_cpus[cpu]}"',
                "memscope leaves other groups alone. Choose other CPUs, or take it out of that group.",
            )
    if offer.own_group and draft.port == "user":
        raise LackingError(
            f'this login is in the resctrl group "{offer.own_group}", which would hold for its loops instead',
            "Start memscope outside that group, or pass --engine kernel.",
        )


def _check_sharers(loops: Partition, partitions: Sequence[Partition], groups: Sequence[Group]) -> None:
    limited = {each.role for each in partitions}
    for group in groups:
        if group.program and group.role not in limited and set(group.cpus) & set(loops.cpus):
            raise BadValueError(
                f'"{group.role}" shares this loop\'s CPU, and so would share its limits',
                f'Give "{group.role}" limits of its own, such as cache_ways = "100%".',
            )
