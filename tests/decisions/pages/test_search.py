"""The search and the choice of `pages`, on programs whose gains are known."""

import numpy as np
import pytest

from memscope.decisions.pages.choice import chosen
from memscope.decisions.pages.gains import share_of_gain
from tests.decisions.pages.model import MIB, TIME, Model, heap_object, profile_of, searched

SIZES = (128, 96, 64, 32)


def placed(search, room):
    profile = profile_of(search.results()[0], room=room * MIB)
    pieces = (each.piece for each in chosen(profile))
    return sorted((profile.objects[owner].name, start // MIB, end // MIB) for owner, start, end in pieces)


def test_the_object_that_gains_comes_first_and_is_seldom_divided_by_noise():
    firsts = [searched(SIZES, Model([("o2", 0, 64, 0.25)], 0.05, seed)).results()[0][0] for seed in range(20)]
    assert [each.name for each in firsts] == ["o2"] * 20
    assert sum(low <= 0.25 * TIME <= high for low, high in (each.interval for each in firsts)) >= 17
    assert sum(bool(each.parts) for each in firsts) <= 2


def test_it_stops_sooner_on_a_quiet_machine():
    quiet, noisy = (Model([("o2", 0, 64, 0.25)], noise, 1) for noise in (0.005, 0.12))
    for model in (quiet, noisy):
        searched(SIZES, model)
    # Four rounds of the four objects, and four of the best one's quarters, each with the program as it is.
    assert quiet.visits == 40 < noisy.visits


@pytest.mark.parametrize("hot", [(96, 104), (56, 72), (0, 32)])
def test_a_hot_range_is_found_and_gets_the_room(hot):
    pieces = placed(searched(SIZES, Model([("o0", *hot, 0.3)], 0.01, 1)), hot[1] - hot[0])
    assert {name for name, _, _ in pieces} == {"o0"}
    assert (pieces[0][1], pieces[-1][2]) == hot
    assert sum(end - start for _, start, end in pieces) == hot[1] - hot[0]


def test_a_small_object_among_many_is_found_by_dividing_its_group():
    model = Model([("o33", 0, 2, 0.3)], 0.01, 1)
    objects, others = searched([64] * 10 + [2] * 30, model).results()
    assert (objects[0].name, objects[0].measured_with, len(objects), others) == ("o33", 0, 40, [])
    assert model.visits < 4 * 40


def test_an_object_larger_than_the_fast_memory_is_measured_in_parts():
    objects, (far_too_large,) = searched(
        (512, 64, 8), Model([("o1", 16, 32, 0.2)], 0.01, 1), 16 * MIB
    ).results()
    best = max(objects[0].parts, key=lambda part: part.importance)
    assert (objects[0].name, best.start // MIB, best.end // MIB) == ("o1", 16, 32)
    assert objects[0].importance == pytest.approx(0.2 * TIME, rel=0.2)
    assert far_too_large.name == "o0" and "far larger" in far_too_large.reason


def test_an_object_that_the_program_cannot_bear_moved_is_named_and_never_placed():
    objects, (other,) = searched(SIZES, Model([("o2", 0, 64, 0.25)], 0.01, 1, crashes=["o1"])).results()
    assert {each.name for each in objects} == {"o0", "o2", "o3"}
    assert (other.name, other.reason) == ("o1", "the program failed with it moved: it crashed")


def test_it_keeps_to_its_time_and_says_when_that_ran_out():
    model = Model([("o2", 0, 64, 0.25)], 0.01, 1, visits=25)
    search = searched(SIZES, model)
    assert (search.results()[0][0].name, search.cut_short, model.visits <= 25) == ("o2", True, True)


def test_a_slow_program_still_has_each_large_object_timed_alone():
    models = [Model([("o3", 0, 32, 0.25)], 0.04, seed, visits=18) for seed in range(10)]
    firsts = [searched((*SIZES, 24), model).results()[0][0] for model in models]
    assert [(each.name, each.measured_with) for each in firsts] == [("o3", 0)] * 10
    assert max(model.visits for model in models) <= 18


def test_the_room_goes_to_the_most_gain_for_each_byte_and_counts_every_copy():
    objects = [
        heap_object(0, 64, importance=3e8, interval=(2e8, 4e8)),
        heap_object(1, 4, importance=1e8, interval=(5e7, 2e8), copies=2),
        heap_object(2, 2, importance=9e7, interval=(-1e7, 2e8)),
    ]
    offers = [(*each.piece, each.cost) for each in chosen(profile_of(objects, room=21 * MIB))]
    assert offers == [(1, 0, 4 * MIB, 8 * MIB), (0, 0, 12 * MIB, 12 * MIB)]


def test_the_interval_of_the_share_of_the_gain_holds_the_truth():
    random = np.random.default_rng(1)
    shares = [share_of_gain(*random.normal([[1], [0.76], [0.7]], 0.02, (3, 8))) for _ in range(400)]
    assert 0.92 < np.mean([each.low <= 0.8 <= each.high for each in shares]) < 0.99
