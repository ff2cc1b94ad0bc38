"""Reads what templates/placer/survey.c reports of one run."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

Span = tuple[int, int]
"""The offsets from the first up to the second."""


class Frame(NamedTuple):
    module: str
    offset: int


@dataclass
class Site:
    id: str
    kind: str
    program: str
    frames: tuple[Frame, ...]
    """The innermost first. Of static data, the start of its segment."""
    extent: int = 0
    peak: int = 0
    largest: int = 0
    """Of its mappings."""
    copies: int = 0
    """The most processes or threads that held one at once."""
    touched: list[Span] | None = None
    """None if its process never said."""
    holders: set[str] = field(default_factory=set)


class Survey:
    def __init__(self, text: str) -> None:
        self.sites: dict[str, Site] = {}
        self.paths: dict[str, str] = {}
        """Of the modules, on the target."""
        self.programs: set[str] = set()
        self._held: dict[str, list[Site]] = {}
        readers = {
            "program": self._program,
            "module": self._module,
            "site": self._site,
            "holds": self._holds,
            "touched": self._touched,
            "ended": self._ended,
        }
        for line in text.split("\n"):
            word, *rest = line.split(" ")
            # A path may hold a line break, and one thread's line may come before another's `site`.
            with suppress(KeyError, ValueError, TypeError):
                readers[word](*rest)  # type: ignore[operator]

    def _program(self, process: str, program: str) -> None:
        self._ended(process)
        self.programs.add(program)

    def _module(self, module: str, *path: str) -> None:
        self.paths[module] = " ".join(path)

    def _site(self, site: str, kind: str, program: str, *places: str) -> None:
        frames = tuple(Frame(module, int(offset, 16)) for module, offset in (p.split("+") for p in places))
        self.sites.setdefault(site, Site(site, kind, program, frames))

    def _holds(self, name: str, holder: str, extent: str, peak: str, largest: str) -> None:
        site = self.sites[name]
        site.extent, site.peak = max(site.extent, int(extent)), max(site.peak, int(peak))
        site.largest = max(site.largest, int(largest))
        if holder not in site.holders:
            site.holders.add(holder)
            self._held.setdefault(holder, []).append(site)
        site.copies = max(site.copies, len(site.holders))

    def _touched(self, name: str, offset: str, length: str, cell: str, cells: str) -> None:
        site, first, size = self.sites[name], int(offset), int(cell)
        runs = re.finditer("1+", cells)
        spans = [(first + run.start() * size, first + min(run.end() * size, int(length))) for run in runs]
        site.touched = joined([*(site.touched or ()), *spans])

    def _ended(self, holder: str) -> None:
        for site in self._held.pop(holder, ()):
            site.holders.discard(holder)


def joined(spans: Iterable[Span], gap: int = 0) -> list[Span]:
    """In order, with those made one that are no more than `gap` apart."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start - whole[-1][1] <= gap:
            whole[-1] = (whole[-1][0], max(whole[-1][1], end))
        elif start < end:
            whole.append((start, end))
    return whole


def clipped(spans: Iterable[Span], first: int, last: int) -> list[Span]:
    within = ((max(start, first), min(end, last)) for start, end in spans)
    return [(start, end) for start, end in within if start < end]


def length_of(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)
