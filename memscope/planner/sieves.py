"""The pages of some colours and banks of a pool, as a pool of their own, and what fits in it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from memscope.errors import LackingError
from memscope.inputs.cpulist import format_cpu_list
from memscope.machine.model import Cache, Machine, Pool
from memscope.machine.page_classes import PageClass, bank_masks, census, colour_count, colours_in, ram_ranges
from memscope.machine.ranges import Range


class SievedPool(Pool):
    """Only a plan has one. templates/kmod/sieve.c hands out its pages."""

    whole: Pool
    named: tuple[tuple[str, tuple[int, ...]], ...]
    """`colours`, `banks` or both, each with the numbers that the campaign allows."""
    colour_count: int
    colours: tuple[int, ...]
    """Those of its pages, also where only its banks decide that. A buffer takes them in turn."""
    masks: tuple[int, ...]
    banks: tuple[int, ...]
    """Both are empty if any bank will do."""
    is_heap: bool = False

    @property
    def has_device(self) -> bool:
        return self.is_heap

    @property
    def ranks(self) -> list[int]:
        """For each of the machine's colours, its place among `colours`, or -1."""
        places = {colour: place for place, colour in enumerate(self.colours)}
        return [places.get(colour, -1) for colour in range(self.colour_count)]


def whole_of(pool: Pool) -> Pool:
    return pool.whole if isinstance(pool, SievedPool) else pool


def named_in(pool: Pool) -> dict[str, tuple[int, ...]]:
    return dict(pool.named) if isinstance(pool, SievedPool) else {}


def _pages_in(machine: Machine, whole: Pool, banks: Collection[int]) -> dict[PageClass, int]:
    allowed = set(banks)
    return {each: count for each, count in census(machine, whole).items() if not banks or each[1] in allowed}


def _by_colour(pages: Mapping[PageClass, int]) -> Counter[int]:
    totals: Counter[int] = Counter()
    for (colour, _), count in pages.items():
        totals[colour] += count
    return totals


def sieve(machine: Machine, pool: Pool, key: str, numbers: Collection[int]) -> SievedPool:
    """The part of a pool, which may be sieved already, that has these `colours` or `banks`."""
    whole, named = whole_of(pool), dict(sorted((named_in(pool) | {key: tuple(sorted(numbers))}).items()))
    _check_reach(machine, whole, key)
    banks = named.get("banks", ())
    pages = _by_colour(_pages_in(machine, whole, banks))
    colours = named.get("colours", tuple(sorted(pages)))
    if not pages:
        present = format_cpu_list(sorted({bank for _, bank in census(machine, whole)}))
        raise LackingError(
            f'pool "{whole.name}" has no page in banks {format_cpu_list(banks)}',
            f"Its pages lie in banks {present}.",
            "banks",
        )
    if missing := [colour for colour in colours if colour not in pages]:
        within = f" in banks {format_cpu_list(banks)}" if banks else ""
        raise LackingError(
            f'pool "{whole.name}" has no page of colours {format_cpu_list(missing)}{within}',
            f"Its pages{within} have colours {format_cpu_list(sorted(pages))}.",
            key,
        )
    usable, page = len(colours) * min(pages[colour] for colour in colours), machine.page_size
    words = ", ".join(f"{name} {format_cpu_list(each)}" for name, each in named.items())
    own = {
        "name": f"{whole.name} ({words})",
        "size": whole.size * usable // sum(census(machine, whole).values()) // page * page,
    }
    return SievedPool(
        **(dict(whole) | own),
        whole=whole,
        named=tuple(named.items()),
        colour_count=colour_count(machine),
        colours=colours,
        masks=bank_masks(machine, whole) if banks else (),
        banks=banks,
    )


def _check_reach(machine: Machine, whole: Pool, key: str) -> None:
    """The kernel maps scattered pages only where it keeps a `struct page` for each."""
    if whole.base is None or machine.kernel is None:
        return
    if not any(extent.holds(Range(whole.base, whole.size)) for extent in ram_ranges(machine)):
        raise LackingError(
            f'single pages of pool "{whole.name}" cannot be mapped, since no device tree lists it as RAM',
            'Use the pool "ram".',
            key,
        )


def overflows(machine: Machine, whole: Pool, demand: Mapping[Pool, int], room: int) -> bool:
    """Whether these bytes of a pool and of its sieved parts are too many for some colour of some bank."""
    page, everything = machine.page_size, census(machine, whole)
    taken = dict.fromkeys(everything, 0.0)
    for pool, length in demand.items():
        pages = _pages_in(machine, whole, pool.banks if isinstance(pool, SievedPool) else ())
        totals = _by_colour(pages)
        colours = set(pool.colours if isinstance(pool, SievedPool) else totals)
        of_each = -(-length // (page * len(colours)))
        for each, count in pages.items():
            if each[0] in colours:
                taken[each] += of_each * count / totals[each[0]]
    scale = room / page / sum(everything.values())
    # The margin is for rounding alone.
    return any(taken[each] > count * scale + 1e-6 for each, count in everything.items())


def crowding(machine: Machine, each: Cache, own: Pool, held: Sequence[tuple[Pool, int]]) -> Fraction | int:
    """The size of cache that these bytes would fill as they fill the fullest of the colours of `own`."""
    if not any(isinstance(pool, SievedPool) for pool, _ in held):
        return sum(length for _, length in held)
    count = min(colours_in(each, machine.page_size), colour_count(machine))

    def colours(pool: Pool) -> list[int]:
        return [colour % count for colour in (pool.colours if isinstance(pool, SievedPool) else range(count))]

    filled = [Fraction()] * count
    for pool, length in held:
        for colour in (spread := colours(pool)):
            filled[colour] += Fraction(length, len(spread))
    return count * max(filled[colour] for colour in colours(own))
