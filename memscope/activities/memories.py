"""A memory that a placement can name: a pool, a size of pages, or some colours of a pool."""

from typing import NamedTuple, cast

from memscope.campaign.keys import Key
from memscope.campaign.sweep import Tie
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import fold
from memscope.inputs.values import Parser
from memscope.isolation.mechanism import mechanisms
from memscope.machine.model import Pool
from memscope.planner.draft import Draft

ORDINARY = "ram"
HUGE, BASE = "huge", "base"
_COLOURS = "colours"


class Memory(NamedTuple):
    pool: str = ORDINARY
    pages: str = ""
    """`HUGE` or `BASE`; without either, the kernel chooses."""
    colours: str = ""

    def __str__(self) -> str:
        part = self.pages or (self.colours and f"{_COLOURS}={self.colours}")
        return part if part and self.pool == ORDINARY else ":".join(filter(None, (self.pool, part)))

    @property
    def is_ordinary(self) -> bool:
        return self.pool == ORDINARY and self.pages != HUGE and not self.colours


def parse_memory(value: object) -> Memory:
    """POOL, or PART of ordinary memory, or POOL:PART; where PART is huge, base or colours=SET."""
    text = fold(value)
    pool, colon, part = text.rpartition(":")
    key, _, colours = part.partition("=")
    if part in (HUGE, BASE):
        return Memory(pool or ORDINARY, part)
    if key in (_COLOURS, "colors") and colours:
        return Memory(pool or ORDINARY, colours=colours)
    if colon or not text or "=" in text:
        raise BadValueError(
            f'"{value}" is no memory', 'Write a pool\'s name, "huge", "base", "node1:huge" or "colours=0-3".'
        )
    return Memory(text)


def pool_of(draft: Draft, memory: Memory) -> int:
    """Its place among the plan's pools. Raises if the machine cannot give it to a program."""
    index = draft.workloads.pool_index(memory.pool, "cached", "placement")
    if memory.pages and draft.workloads.pools[index].base is not None:
        raise LackingError(
            f'a program\'s memory in pool "{memory.pool}" lies on base pages',
            "Name only the pool.",
            "placement",
        )
    if memory.pages == HUGE:
        draft.workloads.check_user_huge_pages("placement", "choose another memory")
    if not memory.colours:
        return index

    colours = mechanisms()[_COLOURS]
    assert colours.activity_keys
    keys = colours.activity_keys.model_fields[_COLOURS].metadata
    parse = next(cast(Parser, each.parse) for each in keys if isinstance(each, Key))
    values = {_COLOURS: parse(memory.colours), "heap": None, "guest": None}
    if values[_COLOURS] == Tie.OTHER:
        raise BadValueError(
            'a memory cannot have the "other" colours', 'Write a set like "4-15".', "placement"
        )
    return colours.heap(draft, index, values) or index


def setting_of(pool: Pool, pages: str, device: int | None = None) -> str:
    """As the placer reads it. Without the number of its `device`, a reserved pool goes by its address."""
    if not pool.has_device:
        return ",".join(filter(None, (f"node:{pool.node}" if pool.backing == "node" else "", pages)))
    return f"pool:{pool.base:#x}:{pool.size}" if device is None else f"device:/dev/upool{device}:{pool.size}"
