"""Loops against each other, for what only timing can show: misses, cache edges, chains and budgets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.bandwidth import ONE_SAMPLE, SECONDS
from bench.rig import campaign_text, peer_program, rigged
from bench.rows import Row, in_turn

_STEPS = (("L1/2", "2*L1"), ("L2/2", "2*L2"), ("2*L2", "4*LLC"))
_LEAST_STEP = 1.5
_BUDGETS = (50, 500, 5000)
_POINTS = {
    "chase-flush": 'access = "chase-flush", size = "32K"',
    "read-flush": 'access = "read-flush", size = "32K", width = "line"',
    "line read": 'access = "read", size = "8*LLC", width = "line"',
    "far chase": 'access = "chase", size = "8*LLC"',
    "8 chains": 'access = "chase", size = "8*LLC", chains = 8',
    **{size: f'access = "chase", size = "{size}"' for step in _STEPS for size in step},
    **{f"budget {rate}": f'access = "write", budget = "{rate} MB/s"' for rate in _BUDGETS},
}


def rows(folder: Path, pairs: int) -> Iterator[Row]:
    with rigged(folder, campaign_text(_POINTS, ONE_SAMPLE)) as rig:
        peer = peer_program("chase", folder, rig.cpu)

        def times(one: str, other: str) -> tuple[list[float], list[float]]:
            return in_turn(
                partial(rig.nanoseconds_a_load, one), partial(rig.nanoseconds_a_load, other), pairs
            )

        # A hit costs a twentieth of a miss or less, so a loop that is as slow as memory has next to none.
        yield Row("chase-flush, 32 KiB", "chase, 8 × LLC", *times("chase-flush", "far chase"), "ns", 0.9)
        yield Row("read-flush, 32 KiB", "read, 8 × LLC", *times("read-flush", "line read"), "ns a line", 0.9)
        for inside, outside in _STEPS:
            row = Row(f"chase, {outside}", f"chase, {inside}", *times(outside, inside), "ns", _LEAST_STEP)
            # Other tenants may fill a shared cache, and then there is no step for any chase to find.
            far, near = (partial(peer, rig.size(name), SECONDS) for name in (outside, inside))
            ours, theirs = in_turn(far, near, pairs)
            has_step = replace(row, ours=ours, theirs=theirs).ratio >= _LEAST_STEP
            yield row if has_step else replace(row, excuse="chase.c finds no step either")
        yield Row("chase, 1 chain", "8 chains", *times("far chase", "8 chains"), "ns a load", 3)
        for rate in _BUDGETS:
            met = [1000 * rig.gigabytes_a_second(f"budget {rate}") for _ in range(pairs)]
            yield Row("write, with a budget", "the budget", met, [rate] * pairs, "MB/s", 0.95, 1.05)
