"""Turns an activity's settings into a workload, and gathers the loops and pools that a build needs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property
from typing import Literal, NamedTuple

from memscope.build.loops.generate import make_loop, scrub_loop
from memscope.build.loops.isa import load_isa
from memscope.build.loops.loop import USUAL_STAGGER, Loop, LoopRequest
from memscope.build.tables import CountedEvent, Tables
from memscope.campaign.accesses import Access, find_access
from memscope.campaign.quantities import Widths
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_size
from memscope.machine.model import Arch, Conditions, Machine, Pool, Port
from memscope.planner.plan import Candidate, Pages, Sharing, Workload
from memscope.planner.pools import Pools
from memscope.planner.rivals import rivals

_LONGEST_TABLE = 16 << 30  # an offset is 32 bits of 4-byte units
_LEAST_ROUNDS = 2  # of streams in a pass; in one, they would follow each other
_PING_PONG_WARMUP = 1000
_UNKNOWN_CACHE = 8 << 20


class LoopSettings(NamedTuple):
    """One value for each key of an access activity, but those that choose CPUs or belong to a mechanism."""

    access: Access
    pool: str
    size: int
    width: int | Literal["line", "max"]
    to: str | None = None
    stride: int | Widths | None = None
    order: Literal["sequential", "random"] | None = None
    window: int | None = None
    chains: int = 1
    delay: int = 0
    reads: Fraction | None = None
    mapping: Literal["cached", "uncached", "write-combine", "device"] = "cached"
    pages: str = "auto"
    streams: int | None = None
    tune: bool | None = None
    offset: int | None = None
    shared: Sharing | None = None


def line_size(machine: Machine) -> int:
    """The smallest line of any cache: a step of that size leaves no line out."""
    lines = [cache.line for cache in machine.caches if cache.line]
    if not lines:
        raise LackingError(
            "this machine does not say how long a cache line is",
            "Give its caches, with `line`, in the platform's descriptor.",
        )
    return min(lines)


class Workloads:
    def __init__(self, machine: Machine, conditions: Conditions | None, port: Port, pools: Pools) -> None:
        self._machine, self._conditions, self._port, self._named = machine, conditions, port, pools
        self.line = line_size(machine)
        self.loops: list[Loop] = []
        self._indices: dict[tuple[Loop, bool], int] = {}
        self._recipes: list[str] = []
        self.pools: list[Pool] = [pools.named("ram")]
        self.loop_index = cache(self._loop_index)
        self.pool_index = cache(self._place)
        # The points of a sweep over sizes all ask for the same loop.
        self._shared_request = cache(LoopRequest)
        self._scrub = scrub_loop(machine, port, self.line)
        largest = max((each.size or _UNKNOWN_CACHE for each in machine.caches), default=_UNKNOWN_CACHE)
        self.scrub_bytes = 0 if self._scrub else 2 * largest

    def _index(self, loop: Loop, request: LoopRequest | None = None) -> int:
        # A rival of `tune` may have the code of a loop that a campaign names, and must not lend it its words.
        key = loop, bool(request and request.unroll)
        if key not in self._indices:
            self._indices[key] = len(self.loops)
            self.loops.append(loop)
            self._recipes.append(
                f"{loop.access} width={'line' if loop.line_equivalent else loop.width} stride={loop.stride}"
                + (" random" if loop.random else "")
                + (f" chains={loop.chains}" if loop.chains > 1 else "")
                + (f" streams={loop.streams}" if loop.streams > 1 else "")
                + (_further_words(request) if request else "")
            )
        return self._indices[key]

    def _loop_index(self, request: LoopRequest) -> int:
        loop = make_loop(request, self._machine, self._port, self.line)
        return self._index(loop, request)

    def widest(self) -> int:
        return make_loop(LoopRequest(find_access("read", None)), self._machine, self._port, self.line).width

    @cached_property
    def idle(self) -> Workload:
        return Workload(
            self.loop_index(LoopRequest(find_access("idle", None))), 0, 0, 0, "cached", "base", 0, 0, 0
        )

    def workload(self, settings: LoopSettings, caches: Mapping[str, int]) -> Workload:
        """Without a budget, which is a mechanism's to set."""
        if not settings.access.buffers:
            return self.idle
        request = self._request(settings)
        index = self.loop_index(request)
        loop, mapping, size = self.loops[index], settings.mapping, settings.size
        pool = to_pool = self.pool_index(settings.pool, mapping, "pool")
        if settings.to and loop.buffers > 1:
            to_pool = self.pool_index(settings.to, mapping, "to")
        pages = self._pages(settings.pages, self.pools[pool], self.pools[to_pool])
        if loop.walk == "ping-pong":
            return Workload(index, pool, pool, self.line, "cached", "base", 0, _PING_PONG_WARMUP, 0)
        if loop.walk == "fetch":
            _check_jumps(size, self._machine.arch)
        steps = _steps(loop, size)
        window = 0 if settings.window is None else _window(loop, settings.window, steps)
        candidates = tuple(self._candidates(request, settings, caches)) if settings.tune else ()
        return Workload(
            index,
            pool,
            to_pool,
            size,
            mapping,
            pages,
            window,
            warmup=self._warmup(loop, steps, caches),
            budget=0,
            candidates=candidates,
            offset=request.offset,
            shared=settings.shared or False,
        )

    def _request(self, settings: LoopSettings) -> LoopRequest:
        stride = settings.stride
        return self._shared_request(
            access=settings.access,
            width=settings.width,
            stride=stride if isinstance(stride, int) else None,
            stride_widths=stride.factor if isinstance(stride, Widths) else None,
            order=settings.order,
            chains=settings.chains,
            delay=settings.delay,
            reads=settings.reads,
            mapping=settings.mapping,
            streams=settings.streams or 1,
            offset=settings.offset or 0,
        )

    def _warmup(self, loop: Loop, steps: int, caches: Mapping[str, int]) -> int:
        # Twice the last cache, in steps that each touch no more than a line.
        filling = -(-2 * caches.get("LLC", 0) // min(abs(loop.stride), self.line))
        # A read-back must see all its words, however short the samples are.
        return filling if 0 < filling < steps and loop.walk != "read-back" else steps

    def _candidates(
        self, request: LoopRequest, settings: LoopSettings, caches: Mapping[str, int]
    ) -> Iterator[Candidate]:
        """Those that this machine has, and that suit the buffer's size."""
        written = self.loops[self.loop_index(request)]
        for knobs, rival in rivals(request, written, self.line, any_streams=settings.streams is None):
            with suppress(BadValueError):
                index = self.loop_index(rival)
                loop = self.loops[index]
                yield Candidate(knobs, index, self._warmup(loop, _steps(loop, settings.size), caches))

    def room(self, name: str) -> int:
        """Bytes that a pool has free, as far as that is known."""
        size = self._named.named(name).size
        return self._conditions.free_memory.get(name, size) if self._conditions else size

    def _place(self, name: str, mapping: str, key: str) -> int:
        pool = self._named.named(name)
        if self._port == "user" and mapping != "cached":
            raise LackingError(
                f'only the kernel port can map memory as "{mapping}"', "Use --engine kernel.", "mapping"
            )
        if self._port == "user" and pool.base is not None:
            raise LackingError(
                f'only the kernel port can reach the pool "{name}"', "Use --engine kernel.", key
            )
        if mapping != "cached" and pool.linear:
            raise LackingError(
                f'the kernel maps pool "{name}" as cached, and a page cannot also be "{mapping}"',
                "Use a pool that is reserved with no-map or memmap=, or an access that flushes.",
                "mapping",
            )
        if mapping != "cached" and self._machine.arch == "riscv64" and "svpbmt" not in self._machine.features:
            raise LackingError("without Svpbmt, a RISC-V page has no memory type", "Use cached.", "mapping")
        if mapping in ("uncached", "write-combine") and self._machine.arch == "riscv64":
            raise LackingError(
                f'on RISC-V, the kernel would map "{mapping}" memory as a device', 'Use "device".', "mapping"
            )
        return self.index_of(pool)

    def index_of(self, pool: Pool) -> int:
        """Its place among the plan's pools, to which a new one is added."""
        if pool not in self.pools:
            self.pools.append(pool)
        return self.pools.index(pool)

    def _pages(self, asked: str, *pools: Pool) -> Pages:
        machine = self._machine
        transparent = self._port == "user" and machine.transparent_huge_pages and machine.huge_page_size
        if asked != "huge":
            return "huge-if-there" if asked == "auto" and transparent else "base"
        if machine.kernel is None or transparent:
            return "huge"
        if self._port == "user":
            self.check_user_huge_pages()
        if self._port == "kernel" and machine.arch == "armv7":
            raise LackingError("a module cannot have huge pages on armv7", "Use --engine user.", "pages")
        if (
            self._port == "kernel"
            and any(pool.base is None for pool in pools)
            and _release(machine) < (5, 18)
        ):
            raise LackingError(
                "before Linux 5.18, a module cannot have huge pages of ordinary memory",
                "Use a reserved pool, or --engine user.",
                "pages",
            )
        return "huge"

    def check_user_huge_pages(self, key: str = "pages", otherwise: str = 'use pages = "auto"') -> None:
        if (
            not self._machine.transparent_huge_pages
            and self._conditions
            and not self._conditions.free_huge_pages
        ):
            raise LackingError(
                "transparent huge pages are off, and no huge page is reserved",
                f"Reserve some with `sysctl vm.nr_hugepages=N`, or {otherwise}.",
                key,
            )

    @property
    def huge_page(self) -> int:
        """What one entry of the page tables' second level maps."""
        page = self._machine.page_size
        return self._machine.huge_page_size or page * page // 8

    def tables(self, event_sets: tuple[tuple[CountedEvent, ...], ...]) -> Tables:
        scrub = self._index(self._scrub) if self._scrub else None
        zeroing = self._machine.arch == "aarch64" and any("zva" in loop.assembly for loop in self.loops)
        return Tables(
            loops=tuple(self.loops),
            recipes=tuple(self._recipes),
            pools=tuple(self.pools),
            event_sets=event_sets,
            ram=0,
            cpu_limit=max(cpu.id for cpu in self._machine.cpus) + 1,
            line=self.line,
            huge_page=self.huge_page,
            zero_block=(self._machine.zero_block or 0) if zeroing else 0,
            scrub=scrub,
            scrub_bytes=self.scrub_bytes,
        )


def _release(machine: Machine) -> tuple[int, ...]:
    assert machine.kernel
    return tuple(int(number) for number in re.findall(r"[0-9]+", machine.kernel.release)[:2])


def _further_words(request: LoopRequest) -> str:
    """The part of a recipe that the finished loop does not show."""
    return (
        (f" delay={request.delay}" if request.delay else "")
        + (f" reads={request.reads}" if request.reads is not None else "")
        + (f" unroll={request.unroll}" if request.unroll else "")
        + (f" prefetch={request.prefetch}" if request.prefetch else "")
        + (f" stagger={request.stagger}" if request.stagger != USUAL_STAGGER else "")
    )


def _steps(loop: Loop, size: int) -> int:
    if size % loop.granule or size < loop.width:
        below = size - size % loop.granule
        choice = " or ".join(str(each) for each in (below, below + loop.granule) if each)
        raise BadValueError(
            f"{size} bytes is not a multiple of the {loop.granule} that this {loop.access} works in",
            f"Use {choice}.",
            "size",
        )
    steps = loop.steps(size)
    if steps < loop.chains:
        raise BadValueError(
            f"{format_size(size)} holds {steps} links, too few for {loop.chains} chains",
            f"Use at least {format_size(loop.chains * abs(loop.stride))}.",
            "size",
        )
    if loop.streams > 1 and steps < _LEAST_ROUNDS * loop.unroll:
        raise BadValueError(
            f"{format_size(size)} is too little for {loop.streams} streams",
            f"Use at least {format_size(_LEAST_ROUNDS * loop.unroll * abs(loop.stride))}, or fewer streams.",
            "size",
        )
    if loop.walk == "scatter" and size > _LONGEST_TABLE:
        raise BadValueError("a random order reaches 16 GiB at most", "Use less, or a chase.", "size")
    return steps


def _check_jumps(size: int, arch: Arch) -> None:
    if size > (reach := load_isa(arch).facts.jump_reach):
        raise LackingError(
            f"a jump on {arch} does not reach across {format_size(size)} of code",
            f"Use a size of {format_size(reach)} or less.",
            "size",
        )


def _window(loop: Loop, window: int, steps: int) -> int:
    if not loop.random:
        raise BadValueError(
            "a window limits a shuffle, and this order is sequential", 'Add order = "random".', "window"
        )
    if window % abs(loop.stride):
        raise BadValueError(
            f"{window} bytes is not a multiple of the stride, {abs(loop.stride)}", "Use a multiple.", "window"
        )
    count = window // abs(loop.stride)
    return count if count < steps else 0
