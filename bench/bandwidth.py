"""Tuned loops against likwid-bench's best kernel of each kind, and against the best one written by hand."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from bench.rig import Rig, campaign_text, peer_program, rigged
from bench.rows import Row, in_turn
from memscope.inputs.units import format_size
from memscope.resources import shipped

SIZES = (16 << 10, 256 << 10, 8 << 20, 512 << 20)
SECONDS = 0.2
ONE_SAMPLE = f'samples = 1\nduration = "{SECONDS} s"'


class Kind(NamedTuple):
    name: str
    keys: str
    kernel: str
    """The peer's kernels are this one, and those that add a vector unit to its name."""
    by_hand: str | None
    """Its name in by_hand.c."""
    buffers: int = 1

    def buffer_size(self, size: int) -> int:
        """A power of two, so that three buffers take three quarters of the size."""
        return size >> (self.buffers - 1)


_KINDS = (
    Kind("read", 'access = "read"', "load", "read"),
    Kind("write", 'access = "write"', "store", "write"),
    Kind("copy", 'access = "copy"', "copy", "copy", 2),
    Kind("write-nt", 'access = "write-nt"', "store_mem", "write_nt"),
    Kind("triad", 'access = "triad"', "stream", "triad", 3),
    Kind("stream-copy", 'access = "stream-copy"', "copy_mem", None, 2),
    Kind("read, line", 'access = "read", width = "line"', "clload", None),
)
_IN_THE_MEAN = _KINDS[:3]
_UNITS = {
    "_sse": {"sse2"},
    "_sse_fma": {"fma"},
    "_avx": {"avx"},
    "_avx_fma": {"avx", "fma"},
    "_avx512": {"avx512f"},
    "_avx512_fma": {"avx512f"},
    "_sve": {"sve"},
    "_sve_fma": {"sve"},
}
_AHEAD_IN_DRAM = 1.2
_NEAR_THE_HAND = 0.97
_SECONDS_TO_TUNE = 5


def likwid(kernel: str, size: int, cpu: int, passes: int | None) -> float:
    """GB/s. Without `passes` it runs as it does by default."""
    command = ["taskset", "-c", str(cpu), "likwid-bench", "-t", kernel, "-w", f"N:{size}B:1"]
    if passes:
        command += ["-i", str(passes)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    facts = dict(re.findall(r"^(Size \(Byte\)|MByte/s):\s+([0-9.]+)", output, re.MULTILINE))
    if int(facts["Size (Byte)"]) != size or f"hwthread {cpu} " not in output:
        raise RuntimeError(f"likwid-bench did not take {size} bytes on CPU {cpu}:\n{output}")
    return float(facts["MByte/s"]) / 1000


def _kernels(rig: Rig, kind: Kind) -> list[str]:
    """The peer's kernels of this kind that this machine can run."""
    listing = subprocess.run(["likwid-bench", "-a"], capture_output=True, text=True, check=True).stdout
    suffixes = ["", *(suffix for suffix, needs in _UNITS.items() if needs <= set(rig.features))]
    names = (kind.kernel + suffix for suffix in suffixes)
    return [name for name in names if re.search(rf"^{name} ", listing, re.MULTILINE)]


class _Contest:
    """One kind of loop at one size. The run that chooses a side's best is not one of the pairs.

    Each pair has a tuning of its own, as each of a user's runs does, so a row's range includes that choice.
    """

    def __init__(self, rig: Rig, kind: Kind, size: int, pairs: int) -> None:
        self._rig, self._kind, self._pairs = rig, kind, pairs
        self._buffer = kind.buffer_size(size)
        self._name = f"{kind.name} {size}"
        tuned, self.seconds_to_tune = zip(*(rig.tuned(self._name) for _ in range(pairs)), strict=True)
        self._tuned: Iterator[Rig] = cycle(tuned)

    def _ours(self) -> float:
        return next(self._tuned).gigabytes_a_second(self._name)

    def _row(self, name: str, peer: Callable[[], float], least: float) -> Row:
        """Many rows are ties at a limit of the hardware, and one tie in 32 loses five pairs of five.

        So a row that misses gets twice as many pairs more, once, and is judged by all of them.
        """
        what = f"{self._kind.name}, {format_size(self._buffer * self._kind.buffers)}"
        row = Row(what, name, *in_turn(self._ours, peer, self._pairs), "GB/s", least)
        if row.verdict != "MISSED":
            return row
        ours, theirs = in_turn(self._ours, peer, 2 * self._pairs)
        against = f"{name}, in {3 * self._pairs} pairs"
        return replace(row, against=against, ours=[*row.ours, *ours], theirs=[*row.theirs, *theirs])

    def against_likwid(self, kernels: Sequence[str]) -> Row:
        size = self._buffer * self._kind.buffers
        passes = max(10, int(SECONDS * 1e9 * self._ours() / size))
        peers = {name: partial(likwid, name, size, self._rig.cpu, passes) for name in kernels}
        best = max(peers, key=lambda name: peers[name]())
        return self._row(best, peers[best], 1)

    def against_the_hand(self, program: Callable[..., float]) -> Row:
        loops = partial(program, self._kind.by_hand, self._buffer)
        return self._row("by hand", partial(loops, SECONDS, int(loops(SECONDS / 2))), _NEAR_THE_HAND)


def _mean_in_dram(against_likwid: Sequence[Row], against_the_hand: Sequence[Row]) -> Row:
    ours = [geometric_mean(pair) for pair in zip(*(row.ours for row in against_likwid), strict=False)]
    theirs = [geometric_mean(pair) for pair in zip(*(row.theirs for row in against_likwid), strict=False)]
    row = Row(
        "read, write and copy in DRAM, geometric mean", "likwid-bench", ours, theirs, "GB/s", _AHEAD_IN_DRAM
    )
    has_room = any(each.verdict == "MISSED" for each in against_the_hand)
    return row if has_room else replace(row, excuse="no loop by hand is faster")


@contextmanager
def _on_one_cpu() -> Iterator[None]:
    """The other CPUs then sleep beside memscope, as they do beside its peers.

    Otherwise they would spin, which slows any loop by some percent where they share its core or its power.
    """
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def rows(folder: Path, pairs: int) -> Iterator[Row]:
    shutil.copy(shipped("templates").parent / "docs/examples/stream-copy.loop.j2", folder)
    points = {
        f"{kind.name} {size}": f"{kind.keys}, size = {kind.buffer_size(size)}, tune = true"
        for kind in _KINDS
        for size in SIZES
    }
    times: list[float] = []
    found: dict[tuple[Kind, int], list[Row]] = {}
    with _on_one_cpu(), rigged(folder, campaign_text(points, ONE_SAMPLE)) as rig:
        by_hand = peer_program("by_hand", folder, rig.cpu)
        for kind in _KINDS:
            for size in SIZES if (kernels := _kernels(rig, kind)) else ():
                contest = _Contest(rig, kind, size, pairs)
                times += contest.seconds_to_tune
                found[kind, size] = [contest.against_likwid(kernels)]
                found[kind, size] += [contest.against_the_hand(by_hand)] if kind.by_hand else []
                yield from found[kind, size]
    in_dram = [found[kind, SIZES[-1]] for kind in _IN_THE_MEAN]
    yield _mean_in_dram([each[0] for each in in_dram], [each[1] for each in in_dram])
    yield Row(
        f"the longest of {len(times)} tunings", "the limit", [max(times)], [_SECONDS_TO_TUNE], "s", most=1
    )
