"""Timed loads as made-up clocks would see them."""

import random
from statistics import fmean

import pytest

from memscope.activities.kind import kinds
from memscope.activities.load_times import clock_step
from memscope.planner.plan import PLAIN
from memscope.results.disturbance import disturbance
from memscope.results.schema import FLAGS
from tests.campaign.user import check

COST = 45


def record(latency, tick, every=1, stalled=0):
    """A chase of this latency, timed 2,000 times by a clock with this tick. Two timings are interrupted."""
    chance = random.Random(1)

    def timing(length):
        start = chance.uniform(0, 1e6)
        end = start + length + chance.uniform(-3, 3)
        return int(end // tick * tick) - int(start // tick * tick)

    times = [[timing(COST + every * latency), timing(COST)] for _ in range(2000)]
    times[5][1], times[9][1] = 9000, 9002
    part = {
        "role": "observed",
        "cpu": 0,
        "clock_cost": max(20, int(tick)),
        "time_every": every,
        "start": [0, 10**7],
        "end": [10**7, 2 * 10**7],
        "elapsed": [10**7] * 2,
        "stalled": [0, stalled],
        "steps": [int(10**7 / latency)] * 2,
        "load_times": times,
    }
    return {"samples": len(times), "parts": [part], "programs": []}


def loads(*arguments, **keys):
    return list(kinds()["access"].observations(record(*arguments, **keys), PLAIN, None))


@pytest.mark.parametrize("tick", [0.3, 10, 18.52, 52.08, 1000])
def test_the_clocks_step_is_found_and_its_cost_taken_off(tick):
    timed = loads(100, tick, every=16)
    assert timed[0].clock_step == pytest.approx(max(tick, 1), abs=1)
    assert fmean(load.latency for load in timed) == pytest.approx(100, rel=0.01)


def test_a_clock_that_never_moved_is_not_taken_for_a_fine_one():
    assert clock_step([0] * 100, at_most=1000) == 1000


@pytest.mark.parametrize(
    ("latency", "tick", "every", "short"),
    [
        (120, 10, 1, False),
        (120, 52.08, 1, True),
        (120, 52.08, 4, False),
        (1.2, 0.3, 1, True),
        (1.2, 10, 64, False),
    ],
)
def test_loads_that_the_clock_cannot_resolve_are_flagged(latency, tick, every, short):
    assert {load.flags for load in loads(latency, tick, every)} == {FLAGS["short"] if short else 0}


def test_a_stall_among_the_timed_loads_spoils_them():
    assert disturbance(record(120, 10, stalled=10**6)).startswith("other work took the observed CPU 0")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('observed = { access = "read", time_every = 1 }', 'the access "read" has no time_every'),
        ('observed = { access = "chase", time_every = 65 }', "64"),
        ('observed = { access = "chase", time_every = 1, chains = 2 }', "several chains"),
        ('observed = { access = "chase", time_every = 1, threads = 2 }', "several threads"),
        ('observed = { access = "chase", time_every = 1, budget = "10 MB/s" }', "a budget would hold"),
        ('observed.access = "chase"\nstress = { access = "chase", time_every = 1 }', "only the observed"),
    ],
)
def test_loads_that_have_no_time_of_their_own_are_refused(tmp_path, keys, cause):
    done = check(tmp_path, keys)
    assert done.status == 2
    assert cause in done.err
