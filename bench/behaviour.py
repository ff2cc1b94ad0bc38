"""Loops against each other, for what only timing can show: misses, cache edges, chains and budgets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.bandwidth import ONE_SAMPLE, SECONDS
from bench.rig import Rig, campaign_text, peer_program, rigged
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


def _step(rig: Rig, peer: Callable[..., float], inside: str, outside: str, pairs: int) -> Row:
    """Other tenants may fill a shared cache for a while, so the peer looks for the step at the same time."""
    peers: dict[str, list[float]] = {inside: [], outside: []}

    def latency(name: str) -> float:
        peers[name].append(peer(rig.workload(name).size, SECONDS))
        return rig.nanoseconds_a_load(name)

    both = in_turn(partial(latency, outside), partial(latency, inside), pairs)
    row = Row(f"chase, {outside}", f"chase, {inside}", *both, "ns", _LEAST_STEP)
    has_step = replace(row, ours=peers[outside], theirs=peers[inside]).ratio >= _LEAST_STEP
    return row if has_step else replace(row, excuse="chase.c finds no step either")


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
        yield from (_step(rig, peer, inside, outside, pairs) for inside, outside in _STEPS)
        yield Row("chase, 1 chain", "8 chains", *times("far chase", "8 chains"), "ns a load", 3)
        for rate in _BUDGETS:
            met = [1000 * rig.gigabytes_a_second(f"budget {rate}") for _ in range(pairs)]
            yield Row("write, with a budget", "the budget", met, [rate] * pairs, "MB/s", 0.95, 1.05)
