"""The cache colour and the DRAM bank of a physical page, and how many pages of each a memory has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from memscope.machine.model import Cache, Machine, Pool
from memscope.machine.ranges import Range

PageClass = tuple[int, int]
"""A page's colour, and the bank of its first byte."""

_ANY_ADDRESS = Range(0, 1 << 56)


def colours_in(each: Cache, page: int) -> int:
    """The pages in one way. It is 1 if that is unknown, or no power of two: such a cache hashes addresses."""
    way = (each.sets or 0) * (each.line or 0)
    return way // page if way > page and way.bit_count() == 1 else 1


def coloured_caches(machine: Machine) -> list[Cache]:
    """The caches that colours are to divide: those that cores share, and each CPU's last."""
    cores = {cpu.id: cpu.core for cpu in machine.cpus}
    return [
        each
        for each in machine.caches
        if colours_in(each, machine.page_size) > 1
        and (len({cores[cpu] for cpu in each.cpus}) > 1 or each == machine.caches_of(each.cpus[0])[-1])
    ]


def colour_count(machine: Machine) -> int:
    """That of the cache with the fewest, so that a share of the colours is the same share of each."""
    return min((colours_in(each, machine.page_size) for each in coloured_caches(machine)), default=1)


def bank_of(address: int, masks: Sequence[int]) -> int:
    return sum(((address & mask).bit_count() & 1) << place for place, mask in enumerate(masks))


def xor_span(numbers: Iterable[int]) -> set[int]:
    """Every number that is the exclusive or of some of these."""
    spanned = {0}
    for number in numbers:
        if number not in spanned:
            spanned |= {number ^ each for each in spanned}
    return spanned


def banks_within(length: int, masks: Sequence[int]) -> set[int]:
    """The banks of the first `length` bytes of memory. Those of any page follow by an exclusive or."""
    return xor_span(bank_of(1 << bit, masks) for bit in range((length - 1).bit_length()))


def _aligned_blocks(extent: Range) -> Iterator[Range]:
    base = extent.base
    while base < extent.end:
        size = min(base & -base or _ANY_ADDRESS.size, 1 << (extent.end - base).bit_length() - 1)
        yield Range(base, size)
        base += size


@cache
def _census(
    extents: tuple[Range, ...], page: int, colours: int, masks: tuple[int, ...]
) -> Counter[PageClass]:
    """Each bit of a class is an exclusive or of address bits, so a block has as many pages of each class."""

    def packed(address: int) -> int:
        return address // page % colours + bank_of(address, masks) * colours

    counts: Counter[PageClass] = Counter()
    for block in (block for extent in extents for block in _aligned_blocks(extent) if block.size >= page):
        steps = xor_span(packed(page << bit) for bit in range((block.size // page).bit_length() - 1))
        first = packed(block.base)
        for step in steps:
            bank, colour = divmod(first ^ step, colours)
            counts[colour, bank] += block.size // page // len(steps)
    return counts


def ram_ranges(machine: Machine) -> tuple[Range, ...]:
    """Empty without a device tree."""
    return tuple(Range(region.base, region.size) for region in machine.regions if region.kind == "ram")


def bank_masks(machine: Machine, pool: Pool) -> tuple[int, ...]:
    """Empty unless the descriptor maps the banks of this pool."""
    name = "ram" if pool.backing == "node" else pool.name.lower()
    return machine.banks.masks if machine.banks and name in machine.banks.pools else ()


def census(machine: Machine, pool: Pool) -> Mapping[PageClass, int]:
    """The pool's pages by class. Of ordinary memory only the proportions count."""
    extents = ram_ranges(machine) if pool.base is None else (Range(pool.base, pool.size),)
    return _census(
        extents or (_ANY_ADDRESS,), machine.page_size, colour_count(machine), bank_masks(machine, pool)
    )
