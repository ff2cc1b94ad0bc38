"""What the planner asks of the loop generator, and what it gets back."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from memscope.campaign.accesses import Access

Walk = Literal["sweep", "scatter", "chase", "idle", "memcpy", "memset", "ping-pong", "read-back", "fetch"]
"""How the engine drives a loop. The last five are C routines of the engine, with no assembly."""

USUAL_STAGGER = 4096 + 9 * 64
"""A page and nine lines, so that streams meet neither in a cache's sets nor in a page's offsets."""


@dataclass(frozen=True)
class LoopRequest:
    """The settings that shape a loop's code. The buffer's size is not among them."""

    access: Access
    width: int | Literal["line", "max"] = "max"
    stride: int | None = None
    """Bytes between steps; negative runs backwards. None is the default, or `stride_widths`."""
    stride_widths: Fraction | None = None
    """The stride as a multiple of the width, for `"4*width"`."""
    order: Literal["sequential", "random"] | None = None
    chains: int = 1
    delay: int = 0
    reads: Fraction | None = None
    mapping: Literal["cached", "uncached", "write-combine", "device"] = "cached"
    streams: int = 1
    unroll: int | None = None
    """A power of two: the steps in the body, or in one stream's turn. None is the instruction set's."""
    prefetch: int = 0
    """Bytes by which a software prefetch runs ahead of each line's loads; 0 is none."""
    stagger: int = USUAL_STAGGER
    """Bytes by which each stream's part falls short of an even share."""
    offset: int = 0
    """Bytes from a page boundary to the start of each buffer."""

    @property
    def is_random(self) -> bool:
        return (self.order or self.access.default_order) == "random"


@dataclass(frozen=True)
class Loop:
    symbol: str
    """A C identifier that depends on the other fields alone: two loops share it only if they are equal."""
    access: str
    walk: Walk
    assembly: str
    """Defines `symbol` as an `ms_loop_fn`; empty for the engine's own routines."""
    setup: str
    """C that defines `<symbol>_setup` as an `ms_setup_fn`, or empty."""
    width: int
    """Bytes that one access touches."""
    stride: int
    random: bool
    unroll: int
    """Steps in the unrolled body; for a chase, a multiple of `chains`; else one turn of each stream."""
    chains: int
    granule: int
    """A buffer's size must be a multiple of this."""
    accesses_per_step: int
    bytes_per_step: int
    line_equivalent: bool
    buffers: int
    writes: bool
    """It overwrites its first buffer, and so any chase that was built there."""
    spoils: bool
    """It may leave zeros, which hardware can treat specially, so the next loop needs a refilled buffer."""
    vector: bool
    """It uses vector registers, which the kernel port must claim first."""
    allocates: bool = False
    """It makes ordinary stores, which are meant to hit wherever a cache holds its buffers."""
    reorders: bool = False
    """It is a chase whose links may lie anywhere in their lines, and so may have several orders."""
    streams: int = 1
    stagger: int = 0
    computes: bool = False
    """It does arithmetic on what it loads, which must be ordinary doubles."""

    def steps(self, size: int) -> int:
        """Steps in one pass: one at each multiple of the stride whose access lies inside the buffer."""
        return (size - self.width) // abs(self.stride) + 1 if self.buffers else 0

    @property
    def in_flight(self) -> int:
        """How many chains of dependent accesses run at once; 0 if an access's time is not a latency."""
        return self.chains if self.walk in ("chase", "ping-pong", "fetch") else 0
