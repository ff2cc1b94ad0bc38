"""Which restriction `explain --cure` names, on a made-up machine whose truth is known."""

from dataclasses import replace

import pytest

from memscope.decisions.explain.cure import Curing
from memscope.decisions.explain.cure_words import cure_case, cure_sentences
from memscope.decisions.explain.restrictions import restrictions_for
from memscope.decisions.explain.sampler import PUBLISHED
from tests.decisions.explain import model
from tests.decisions.explain.model import Machine, inquire


def cured(machine, target=1.1, seconds=60):
    weighing, _, sampler = inquire(machine)
    sampler.end = sampler.now + seconds
    cure = Curing(sampler, weighing, target, lambda _: None).run()
    assert sampler.now <= sampler.end
    return cure


def budget_of(cure):
    return 3 * int(cure.found.restriction.of_neighbours["budget"].split()[0])


@pytest.mark.parametrize(("target", "most"), [(1.1, 2846), (1.5, 6364)])
def test_the_budget_meets_the_target_and_is_not_much_tighter_than_it_must_be(target, most):
    """The model's slowdown is 1 + (rate / 9000)², and reaches the target at `most` MB/s."""
    for seed in range(4):
        cure = cured(Machine(model.streams, noise=0.01, seed=seed), target)
        assert (cure.verdict, cure.found.restriction.mechanism) == ("cured", "pacing")
        assert 0.65 * most < budget_of(cure) < most
        assert cure.found.slowdown.high < target
        assert cure.found.kept == pytest.approx(budget_of(cure) / 9000)


def test_a_budget_that_only_seemed_to_do_in_a_noisy_search_is_not_confirmed():
    cures = [cured(Machine(model.streams, noise=0.08, seed=seed)) for seed in range(10)]
    assert all(budget_of(cure) < 2846 for cure in cures if cure.found)
    assert {cure.verdict for cure in cures} <= {"cured", "unclear"}


def test_the_cure_holds_for_every_neighbour_that_does_harm_and_not_only_for_the_worst():
    cure = cured(Machine(model.lives_in_the_cache, noise=0.005), 1.5, seconds=120)
    assert "cache" in {each.channel for each in cure.covered}
    assert budget_of(cure) <= 1000, "above that, the thief still does harm"


def test_what_the_machine_lacks_is_named_and_what_no_budget_reaches_is_incurable():
    cure = cured(Machine(model.only("kernel", 2)))
    assert (cure.verdict, cure_case(cure, "s").result) == ("incurable", "fail")
    assert cure.refused.keys() == {
        "other CPUs",
        "cache_ways",
        "colours",
        "banks",
        "throttle",
        "regulator",
        "pacing",
    }
    assert "share the observed CPU's last cache" in cure.refused["other CPUs"]


def test_only_a_cure_that_is_enforced_on_every_neighbour_passes_a_gate():
    paced = cured(Machine(model.streams))
    regulated = replace(paced.found.restriction, mechanism="regulator")
    whole = replace(paced, found=paced.found._replace(restriction=regulated), uncovered=())
    partial = replace(whole, uncovered=whole.covered[:1])
    assert [cure_case(each, "s").result for each in (whole, paced, partial)] == ["pass", "unclear", "unclear"]
    assert "Nothing on this machine enforces a budget" in cure_case(paced, "s").lines[-1]


def test_a_mechanism_that_is_enforced_goes_before_pacing_that_costs_less(monkeypatch):
    def with_a_strict_regulator(*given, **keys):
        usable, refused = restrictions_for(*given, **keys)
        tightest = replace(usable["pacing"][-1], mechanism="regulator", words="the tightest budget")
        return usable | {"regulator": [tightest]}, refused

    monkeypatch.setattr("memscope.decisions.explain.cure.restrictions_for", with_a_strict_regulator)
    cure = cured(Machine(model.streams), seconds=120)
    assert cure.found.restriction.mechanism == "regulator"
    assert cure.best["pacing"].kept > cure.found.kept


def test_a_program_that_no_neighbour_slows_needs_no_cure():
    cure = cured(Machine(model.computes))
    assert (cure.verdict, cure_case(cure, "s").result) == ("needless", "pass")
    assert next(cure_sentences(cure)).startswith("It needs no cure for a slowdown under 1.10×")


def test_without_time_to_confirm_it_nothing_is_promised():
    assert cured(Machine(model.streams), seconds=6).verdict == "unclear"


@pytest.mark.parametrize("target", [1.1, None])
def test_a_program_that_failed_beside_a_neighbour_is_not_said_to_need_no_cure(target):
    weighing, _, sampler = inquire(Machine(model.computes))
    weighing.evidence.failures["memory write-nt"] = "extract.p99 matches nothing in the output"
    assert weighing.attribute().cause == "unclear"
    assert Curing(sampler, weighing, target, lambda _: None).run().verdict == "unclear"


def test_a_tightest_step_that_only_just_meets_the_target_is_confirmed():
    def floored(neighbour):
        return max(model.streams(neighbour), 1.08) if neighbour.channel == "memory" else 1

    assert cured(Machine(floored, noise=0.002)).verdict == "cured"


def test_a_mechanism_under_which_points_fail_is_given_up_with_the_cause():
    weighing, _, sampler = inquire(Machine(model.streams))
    sampler.end += 60

    def failing(neighbours, rounds, by_state, like):
        by_state[PUBLISHED].failures.update({each.name: "no room" for each in neighbours})

    sampler.measure = failing
    assert Curing(sampler, weighing, 1.1, lambda _: None).run().refused["pacing"] == "it failed: no room"
