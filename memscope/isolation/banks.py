"""DRAM banks: accesses to different banks do not close each other's rows, and those to one bank do."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from memscope.build.loops.loop import Loop
from memscope.campaign.activity import UNSET
from memscope.campaign.sweep import Sweep
from memscope.errors import LackingError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.inputs.validation import Table
from memscope.isolation.page_choice import PART, PageChoice
from memscope.machine.model import Machine, Pool
from memscope.machine.page_classes import bank_masks, banks_within, census
from memscope.resources import shipped


class _ActivityKeys(Table):
    banks: Annotated[Sweep, PART] = Field(
        UNSET, description='The DRAM banks of its memory: a set like "0-3", a share, or "other".'
    )


class Banks(PageChoice):
    name = "banks"
    activity_keys = _ActivityKeys

    def layout(self, machine: Machine) -> str:
        if machine.banks is None:
            return ""
        bits = [[bit for bit in range(mask.bit_length()) if mask >> bit & 1] for mask in machine.banks.masks]
        return f"the bank map {bits} for {', '.join(machine.banks.pools)}"

    def units(self, machine: Machine, whole: Pool) -> Sequence[Sequence[int]]:
        """A map may have banks that only a board with more memory has."""
        if machine.banks is None:
            raise LackingError(
                "the descriptor has no map of this machine's DRAM banks",
                f"Give it `banks`; {shipped('docs') / 'isolation.md'} says how to find the map.",
                self.name,
            )
        if not (masks := bank_masks(machine, whole)):
            raise LackingError(
                f'the bank map is that of {", ".join(machine.banks.pools)}, and not of "{whole.name}"',
                "If the pool lies in the same DRAM, add it to the descriptor's `banks.pools`.",
                self.name,
            )
        mapped = (pool for pool in machine.pools if bank_masks(machine, pool))
        present = {bank for pool in mapped for _, bank in census(machine, pool)}
        in_a_page = banks_within(machine.page_size, masks)
        return sorted({tuple(sorted(bank ^ step for step in in_a_page)) for bank in present})

    def check_parted(self, machine: Machine, numbers: set[int], loop: Loop | None) -> None:
        """Pages are chosen by the bank of their first byte, and may go on in others."""
        assert machine.banks
        page = machine.page_size
        touched = loop.width if loop and not loop.stride % page else page
        reached = {bank ^ step for step in banks_within(touched, machine.banks.masks) for bank in numbers}
        if reached != numbers:
            raise LackingError(
                f"a page in banks {format_cpu_list(sorted(numbers))} reaches into other banks",
                f'Use banks = "{format_cpu_list(sorted(reached))}", or a share. Or touch only the start of'
                f' each page, with a loop of stride = "{format_size(page)}".',
                self.name,
            )


MECHANISM = Banks()
