"""What is baked into a build."""

from dataclasses import dataclass

from memscope.build.loops.loop import Loop
from memscope.machine.model import Pool


@dataclass(frozen=True)
class CountedEvent:
    name: str
    type: int
    config: int


@dataclass(frozen=True)
class Tables:
    loops: tuple[Loop, ...]
    recipes: tuple[str, ...]
    """What each loop does, in words that stay the same when only its code changes."""
    pools: tuple[Pool, ...]
    event_sets: tuple[tuple[CountedEvent, ...], ...]
    """The first is empty."""
    ram: int
    """An index into `pools`."""
    cpu_limit: int
    line: int
    huge_page: int
    zero_block: int
    scrub: int | None
    """The index of the loop that flushes a buffer; None where the port cannot flush."""
    scrub_bytes: int
    """Without that loop, the size of the buffer with which each CPU evicts the others."""
