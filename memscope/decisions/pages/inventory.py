"""From the surveys of some runs to named objects, and to the reasons why others cannot be moved."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import cast

from memscope.activities.placement_file import Kind
from memscope.decisions.pages.profile import Object, Unmeasured
from memscope.decisions.pages.survey import Site, Span, Survey, clipped, joined, length_of
from memscope.decisions.pages.symbols import Binary, Place, demangled
from memscope.inputs.units import format_size

_KINDS = {
    "heap": "heap",
    "small": "small blocks",
    "mapping": "mapping",
    "shared": "shared mapping",
    "static": "static",
    "late": "static",
    "stack": "stack",
}
_IMMOVABLE = {"shared": "processes share it", "late": "its library is loaded after start-up"}
_IN_ARENAS = ("heap", "small")
_LEAST_VARIABLE, _LEAST_REST = 16 << 10, 64 << 10
_MOST_OBJECTS, _MOST_LISTED = 64, 128
_PLACES_IN_A_NAME = 3
# A name lists no caller beyond these functions, since the C library or the harness calls them.
_OUTERMOST = ("main", "benchmark_init", "benchmark_execution", "benchmark_teardown")
_PLACERS_OWN = "begin_thread"
# Untouched pages are left out of an object only where they are this many bytes, and this share of it.
_LEAST_GAP, _GAP_SHARE = 1 << 20, 16
# The last bytes of an arena get no huge page of their own if they fill under this share of one.
_SLIVER = 8


@dataclass(frozen=True)
class Inventory:
    objects: tuple[Object, ...]
    """The largest first."""
    unmeasured: tuple[Unmeasured, ...]
    programs: dict[str, str]
    seen: tuple[str, ...]


@dataclass(frozen=True)
class _Found:
    """A site, or one variable of a segment of static data."""

    site: Site
    span: int
    size: int
    touched: Sequence[Span]
    variable: str = ""
    address: int | None = None

    @property
    def cost(self) -> int:
        return self.site.copies * length_of(self.touched)


def _merged(sites: Sequence[Site]) -> Site:
    told = [each.touched for each in sites if each.touched is not None]
    extent = max(each.extent for each in sites)
    unknown = [] if sites[0].kind == "stack" else [(0, extent)]
    return replace(
        sites[0],
        extent=extent,
        peak=max(each.peak for each in sites),
        largest=max(each.largest for each in sites),
        copies=max(each.copies for each in sites),
        touched=clipped(joined(span for each in told for span in each), 0, extent) if told else unknown,
    )


def _variables(site: Site, binary: Binary) -> Iterator[_Found]:
    """The large variables of a segment, and the large stretches between them."""
    first = reached = site.frames[0].offset
    last = first + site.extent

    def found(start: int, end: int, name: str) -> _Found:
        within = clipped(site.touched or (), start - first, end - first)
        touched = [(low + first - start, high + first - start) for low, high in within]
        return _Found(site, end - start, end - start, touched, name, start)

    def rest(end: int) -> Iterator[_Found]:
        if end - reached >= _LEAST_REST and (section := binary.writable_section(reached, end)):
            yield found(reached, end, f"{section} of {binary.name}, at {reached:#x}")

    for address, size, name in binary.variables:
        if size >= _LEAST_VARIABLE and reached <= address <= last - size:
            yield from rest(address)
            where = "" if site.frames[0].module == site.program else f" in {binary.name}"
            yield found(address, address + size, demangled(name) + where)
            reached = address + size
    yield from rest(last)


def _in_units(found: _Found, unit: int) -> tuple[int, list[Span]]:
    """Its span and what is worth placing of it. Only an arena can take more than its object's bytes."""
    span = -(-found.span // unit) * unit if found.site.kind in _IN_ARENAS else found.span
    spans = [(start // unit * unit, -(-end // unit) * unit) for start, end in found.touched]
    gap, end = max(_LEAST_GAP, span // _GAP_SHARE), span
    if unit > _LEAST_GAP and found.span > unit and 0 < found.span % unit < unit // _SLIVER:
        end = found.span // unit * unit
    ends = [(0, 1)] * (spans[0][0] <= gap) + [(span - 1, span)] * (span - spans[-1][1] <= gap)
    used = joined([*spans, *ends], gap)
    return span, clipped(used, 0, end) or clipped(used, 0, span)


def _obstacle(found: _Found, unit: int, page: int) -> str:
    kind = found.site.kind
    if kind in _IMMOVABLE:
        return _IMMOVABLE[kind]
    if not found.touched:
        return "only its top is used, which cannot be moved" if kind == "stack" else "it is never touched"
    if unit > page and kind == "mapping" and found.site.largest < unit:
        return f"its mappings have {format_size(found.site.largest)} at most, which fills no huge page"
    if unit > page and kind in ("static", "stack") and found.size < 2 * unit:
        return "it is too small to be sure of holding a huge page"
    return ""


class _Names:
    def __init__(self, binary: Callable[[str], Binary]) -> None:
        self._binary = binary

    def _callers(self, site: Site) -> Iterator[Place]:
        for frame in site.frames:
            for place in self._binary(frame.module).places(frame.offset):
                function = place.function.partition("+")[0]
                if function == _PLACERS_OWN:
                    return
                yield place
                if function in _OUTERMOST:
                    return

    def places(self, found: _Found) -> list[Place]:
        return [] if found.variable else list(islice(self._callers(found.site), _PLACES_IN_A_NAME))

    def _plain(self, found: _Found) -> str:
        site, callers = found.site, " < ".join(map(str, self.places(found)))
        if site.kind == "stack":
            callers = (callers and f"threads of {callers}") or ("threads" if site.frames else "main thread")
        within = f"in {self._binary(site.frames[0].module).name}" if site.frames else "in the C library"
        return f"{_KINDS[site.kind]}: {found.variable or callers or within}"

    def of(self, every: Sequence[_Found]) -> list[str]:
        """Names that clash get their program, and then their number."""
        names = [self._plain(each) for each in every]
        suffixes: tuple[Callable[[_Found], str], ...] = (
            lambda each: f", in {self._binary(each.site.program).name}" if several else "",
            lambda each: f" #{each.site.id[:6]}" + ("" if each.address is None else f"-{each.address:x}"),
        )
        several = len({each.site.program for each in every}) > 1
        for suffix in suffixes:
            counts = Counter(names)
            pairs = zip(names, every, strict=True)
            names = [name + suffix(each) if counts[name] > 1 else name for name, each in pairs]
        return names


def _all_found(sites: Sequence[Site], binary: Callable[[str], Binary]) -> list[_Found]:
    """The largest first. The stack of a program that has nothing else, such as a shell, is left out."""
    every: list[_Found] = []
    for site in sites:
        if site.kind in ("static", "late"):
            every += _variables(site, binary(site.frames[0].module))
        else:
            size = length_of(site.touched or ()) if site.kind == "stack" else site.peak or site.extent
            every.append(_Found(site, site.extent, size, site.touched or ()))
    busy = {each.site.program for each in every if each.size}
    every = [each for each in every if each.site.program in busy]
    return sorted(every, key=lambda each: (-each.cost, each.site.id, each.address or 0))


def _object(found: _Found, name: str, places: Sequence[Place], unit: int) -> Object:
    site, (span, touched) = found.site, _in_units(found, unit)
    source = next((each for each in places if each.line), None)
    return Object(
        name=name,
        kind=cast(Kind, site.kind),
        id=site.frames[0].module if found.variable else site.id,
        program=site.program,
        address=found.address,
        span=span,
        size=found.size,
        copies=site.copies,
        touched=tuple(touched),
        function=source.function if source else None,
        file=source.file if source else None,
        line=source.line if source else None,
    )


def take_inventory(
    surveys: Sequence[Survey], read: Callable[[str], Binary], unit: int, page: int
) -> Inventory:
    """`read` opens a path of the target. `unit` is the size of the largest pages of either memory."""
    paths = {module: path for survey in surveys for module, path in survey.paths.items()}
    binary = cache(lambda module: read(paths.get(module, "")))
    runs = {
        name: [each.sites[name] for each in surveys if name in each.sites]
        for survey in surveys
        for name in survey.sites
    }
    every = _all_found([_merged(sites) for sites in runs.values()], binary)
    names, listed, beyond = _Names(binary), every[:_MOST_LISTED], every[_MOST_LISTED:]
    objects: list[Object] = []
    unmeasured = []
    for found, name in zip(listed, names.of(listed), strict=True):
        reason = _obstacle(found, unit, page)
        if len(runs[found.site.id]) < len(surveys):
            reason = "it does not appear in every run"
        if not reason and len(objects) == _MOST_OBJECTS:
            reason = f"only the {_MOST_OBJECTS} largest are measured"
        if reason:
            unmeasured.append(Unmeasured(name=name, size=found.size, reason=reason))
        else:
            objects.append(_object(found, name, names.places(found), unit))
    if beyond:
        size = sum(each.size for each in beyond)
        unmeasured.append(
            Unmeasured(name=f"{len(beyond):,} more", size=size, reason="they are smaller still")
        )
    programs = sorted({program for survey in surveys for program in survey.programs})
    return Inventory(
        tuple(objects),
        tuple(unmeasured),
        {program: paths.get(program, "").rpartition("/")[2] for program in programs},
        tuple(sorted(name for name, sites in runs.items() if sites[0].kind in ("heap", "mapping"))),
    )
