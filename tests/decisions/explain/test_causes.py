"""Which cause `explain` names, on a made-up machine whose truth is known."""

from collections import Counter
from dataclasses import replace

import pytest

from memscope.decisions.explain import words
from memscope.decisions.explain.answer import answer_of
from memscope.decisions.explain.attribution import Attribution
from memscope.decisions.explain.data import answer_json, junit_cases
from memscope.decisions.explain.neighbours import Neighbours
from memscope.report.junit import exit_status
from tests.decisions.explain import model
from tests.decisions.explain.model import APART, Machine, explained, inquire
from tests.decisions.made_up import board

VICTIMS = {
    "none": model.computes,
    "cache": model.lives_in_the_cache,
    "memory": model.streams,
    "clock": model.with_a_falling_clock,
    "kernel": model.only("kernel", 1.5),
    "io": model.only("io", 3),
}


def causes(truth, seeds, **machine):
    return Counter(explained(Machine(truth, seed=seed, **machine)).attribution.cause for seed in range(seeds))


@pytest.mark.parametrize("cause", VICTIMS)
def test_each_cause_is_found(cause):
    assert causes(VICTIMS[cause], 5) == {cause: 5}


@pytest.mark.parametrize("cause", ["none", "cache", "memory"])
def test_a_run_of_a_second_is_explained_within_the_time(cause):
    for seed in range(3):
        weighing, _, sampler = inquire(Machine(VICTIMS[cause], run=1, noise=0.01, seed=seed))
        assert (weighing.attribute().cause, sampler.now <= 57) == (cause, True)


@pytest.mark.parametrize("cause", ["none", "cache", "memory"])
def test_noise_makes_it_unclear_and_not_wrong(cause):
    assert causes(VICTIMS[cause], 8, noise=0.15).keys() <= {cause, "unclear"}


def test_the_largest_ratio_is_not_taken_for_the_cause():
    answer = explained(Machine(model.lives_in_the_cache))
    assert (answer.worst.name, answer.attribution.cause) == ("memory", "cache")
    assert answer.worst.slowdown.low < 5 < answer.worst.slowdown.high
    assert "may not shield it from streaming writes" in " ".join(words.sentences(answer, "it"))


def test_a_thief_is_credited_with_what_it_held_and_not_with_what_it_tried():
    steps = explained(Machine(model.streams)).cache.steps
    assert [round(step.taken / step.neighbour.size, 2) for step in steps] == [1, 1, 1, 0.5]


def test_what_is_tolerated_is_the_last_step_under_the_limit():
    assert explained(Machine(model.streams, noise=0.005)).memory.tolerated == 2250
    answer = explained(Machine(model.lives_in_the_cache, noise=0.005))
    assert (answer.cache.tolerated, answer.memory.tolerated) == (3 * (168 - 32) * 1024, 0)


def test_samples_go_where_the_answer_is_open_and_a_settled_one_ends_early():
    weighing, _, sampler = inquire(Machine(model.lives_in_the_cache, noise=0.01))
    assert sampler.now < 45
    weighing, _, _ = inquire(Machine(model.streams, run=0.8, noise=0.06))
    assert weighing.evidence.count("memory write-nt") > weighing.evidence.count("memory read")


@pytest.mark.parametrize("truth", [model.computes, model.streams])
def test_while_the_cpus_are_apart_nothing_is_called_harmless(truth):
    answer = explained(Machine(truth, state=APART))
    data = answer_json(answer)
    assert (data["cause"], data["published_state"]) == ("unclear", False)
    assert data["tolerates"] == {"cache_bytes": None, "bandwidth_mb_s": None}
    assert "harmless" not in {row["verdict"] for row in data["channels"].values()}
    assert words.sentences(answer, "it")[0] == "The CPUs were apart."


def test_a_thief_that_is_no_faster_than_misses_proves_nothing(monkeypatch):
    monkeypatch.setattr(model, "HITS", 8500)
    monkeypatch.setattr(model, "HALF_MISSES", 8000)
    answer = explained(Machine(model.computes))
    assert (answer.attribution.cause, answer.cache.steps) == ("unclear", [])
    assert "could not show that it held any of the cache" in answer.attribution.reason


def test_a_victim_that_fails_beside_a_stressor_is_not_called_unharmed():
    weighing, _, _ = inquire(Machine(model.computes))
    weighing.evidence.failures["io"] = "the channel on CPU 1 failed: it has no disk"
    assert answer_of(weighing, "", emulated=False).attribution.cause == "none"
    weighing.evidence.failures["io"] = "the command on CPU 0 failed: it did not end within 60 s"
    assert answer_of(weighing, "", emulated=False).attribution.cause == "unclear"


def test_late_jobs_count_even_where_the_time_hardly_moves():
    weighing, _, _ = inquire(Machine(model.computes))
    weighing.evidence.jobs.update({"alone": 1000, "kernel": 1000})
    weighing.evidence.missed["kernel"] = 12
    answer = answer_of(weighing, "", emulated=False)
    assert answer.attribution.cause == "unclear"
    assert "0 of 1,000 jobs missed the deadline; beside page faults" in " ".join(
        words.sentences(answer, "it")
    )


def test_the_status_of_a_gate_and_an_untested_channel():
    answers = [explained(Machine(model.computes)), explained(Machine(model.streams))]
    answers.append(explained(Machine(model.computes, state=APART)))
    assert [exit_status(junit_cases(answer, "")) for answer in answers] == [0, 1, 3]
    sibling = answer_json(answers[0])["channels"]["sibling"]
    assert (sibling["verdict"], "no other hardware thread" in sibling["reason"]) == ("not tested", True)


def test_a_gate_goes_by_the_whole_answer_and_not_by_its_channels_alone():
    harmless = explained(Machine(model.computes))
    open_rows = [replace(harmless.channels[0], verdict="unclear"), *harmless.channels[1:]]
    open_cause = Attribution("unclear", "The cache could not be tested.")
    answers = replace(harmless, channels=open_rows), replace(harmless, attribution=open_cause)
    assert [exit_status(junit_cases(answer, "")) for answer in answers] == [0, 3]


def test_under_a_quota_the_stressors_keep_to_what_it_leaves():
    chain = board("zcu102", "user")
    chain.connected.probed = chain.machine.model_copy(update={"cpu_quota": 2.5}), chain.connected.probed[1]
    neighbours = Neighbours(chain, model.VICTIM, runs_here=False)
    assert neighbours.untested.keys() == {"sibling", "dma:any"}
    assert {each.case["stressors"] for each in neighbours.all} == {1}


def test_a_much_worse_neighbour_is_not_hidden_for_having_too_few_rounds():
    weighing, _, _ = inquire(Machine(model.streams))
    for each in weighing.evidence.rounds[2:]:
        each.pop("memory write-nt", None)
    assert answer_of(weighing, "", emulated=False).worst.neighbour.name == "memory write-nt"


def test_a_program_at_the_border_of_cache_and_memory_is_told_that_both_matter():
    def mixed(neighbour):
        if neighbour.channel == "cache":
            return 2**0.3
        return 2 if neighbour.name == "memory write-nt" else 1

    reasons = [explained(Machine(mixed, noise=0.02, seed=seed)).attribution for seed in range(6)]
    assert {each.cause for each in reasons} <= {"cache", "memory"}
    assert any(each.reason.startswith("Both matter") for each in reasons)
