"""The search of `tune`, on made-up speeds."""

import random
from itertools import count, product

import pytest

from memscope.planner.plan import Candidate, Knobs
from memscope.runner.fastest import fastest

GRID = [
    Candidate(Knobs(*knobs), number, 0)
    for number, knobs in enumerate(product((1, 2, 4, 8), (256, 64, 1024), (64, 32), (0, 1024), (4672, 0)))
]


def peaked_at(best):
    return lambda each: 0.9 ** sum(one != other for one, other in zip(each.knobs, best.knobs, strict=True))


def searched(speed, seconds, **options):
    """What is found if each trial takes that long, and how many there were."""
    tried = []
    found = fastest(
        GRID, lambda each: tried.append(each) or speed(each), lambda: len(tried) * seconds, **options
    )
    return found, len(tried)


def test_it_finds_any_peak_in_a_third_of_the_trials():
    for best in GRID:
        found, trials = searched(peaked_at(best), 0.05)
        assert (found, trials <= len(GRID) // 3) == (best, True)


def test_in_a_cache_it_finds_a_peak_that_no_single_knob_leads_to():
    """As in a Zen 5's L2, where only narrow loads in a short body and few streams are fast."""

    def speed(each):
        streams, body, width, *_ = each.knobs
        return 210 if (streams <= 2 and body, width) == (64, 32) else 160 + streams

    assert speed(searched(speed, 0.01, in_a_cache=True)[0]) == 210


def test_noise_seldom_hides_the_peak():
    noise = random.Random(1)
    found = [fastest(GRID, lambda each: peaked_at(best)(each) * noise.gauss(1, 0.02)) for best in GRID]  # noqa: B023
    assert sum(one == other for one, other in zip(found, GRID, strict=True)) >= 0.95 * len(GRID)


def test_a_drift_within_the_play_off_does_not_decide_it():
    """The machine halves its speed in the middle of the second round."""
    trials = count()
    assert fastest(GRID[:2], lambda each: (1 + 0.1 * each.loop) * (1 if next(trials) < 5 else 0.5)) == GRID[1]


def test_one_lucky_trial_does_not_win():
    trials = count()
    assert fastest(GRID, lambda each: 2 if next(trials) == 2 else 1 - 0.01 * bool(each.loop)) == GRID[0]


def test_the_written_loop_stays_where_no_other_is_really_faster():
    assert fastest(GRID, lambda each: 1.005 if each.loop else 1) == GRID[0]


def test_a_single_candidate_needs_no_trial():
    assert fastest(GRID[:1], pytest.fail) == GRID[0]


@pytest.mark.parametrize("seconds", [0.01, 0.1, 0.2])
def test_slow_trials_shorten_the_search(seconds):
    speed = peaked_at(GRID[-1])
    found, trials = searched(speed, seconds, in_a_cache=True)
    assert trials * seconds < 5
    assert speed(found) > speed(GRID[0])
