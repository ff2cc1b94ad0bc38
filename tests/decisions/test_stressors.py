"""What is searched and measured on boards that are known only from their descriptors."""

import optuna
import pytest

from memscope.decisions.characterize.hierarchy import Hierarchy
from memscope.decisions.characterize.pools import buffer_in
from memscope.decisions.characterize.survey import distinct_pools, last_cache
from memscope.decisions.profile import CacheLevel
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case.stressors import Stressors
from memscope.isolation.banks import MECHANISM as BANKS
from memscope.results.verification import Outcome
from tests.decisions.made_up import K, M, board

VICTIM = Victim({"observed": {"access": "chase", "size": "64K"}}, (0,), "ram")


def drawn(stressors, count):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return [stressors.draw(study.ask()) for _ in range(count)]


def test_every_setting_is_searched_and_nearly_every_draw_can_run():
    chain = board("zcu102", linear=False)
    stressors = Stressors(chain, VICTIM, distinct_pools(chain, []), None)
    found = drawn(stressors, 80)
    assert sum(map(stressors.usable, found)) >= 72
    accesses = {dict(each.keys)["access"] for each in found}
    assert {name for name in accesses if "-flush" in name} == {"read-flush", "write-flush", "chase-flush"}
    for key in ("access", "size", "stride", "width", "order", "pool", "cpus", "mapping", "chains", "streams"):
        assert len({dict(each.keys).get(key) for each in found}) > 1, key


def test_the_strongest_known_stressors_run_at_full_width_in_several_streams():
    chain = board("zcu102")
    stressors = Stressors(chain, VICTIM, distinct_pools(chain, ["ram"]), None)
    strongest = [stressors.draw(optuna.trial.FixedTrial(each)) for each in stressors.strongest()]
    assert all(map(stressors.usable, strongest))
    assert [dict(each.keys) for each in strongest] == [
        {"access": access, "size": 32 * M, "pool": "ram", "width": "max", "streams": 4}
        for access in ("read", "write", "write-nt", "copy", "modify")
    ]


@pytest.mark.parametrize(("name", "least_stride"), [("rpi4", 64), ("jetson-nano", 4 * K)])
def test_with_a_proven_map_stressors_are_aimed_at_each_bank(name, least_stride):
    chain = board(name)
    passed = Outcome(check="banks", says="", verdict="pass", basis=BANKS.layout(chain.machine))
    chain.connected.verification = chain.connected.verification.updated([passed])
    stressors = Stressors(chain, VICTIM, distinct_pools(chain, []), None)
    seeds = [stressors.draw(optuna.trial.FixedTrial(each)) for each in stressors.strongest()]
    assert all(map(stressors.usable, seeds))
    aimed = [dict(each.keys) for each in seeds if "banks" in dict(each.keys)]
    assert [keys["access"] for keys in aimed] == ["chase-write", "write", "read-flush"]
    assert {keys.get("stride", 64) for keys in aimed} == {least_stride}
    found = [each for each in drawn(stressors, 40) if "banks" in dict(each.keys)]
    assert len({dict(each.keys)["banks"] for each in found}) > 4
    assert sum(map(stressors.usable, found)) >= 0.7 * len(found)


def test_a_map_that_was_never_verified_is_not_searched_and_the_user_is_told():
    chain, said = board("rpi4"), []
    chain.display.say = said.append
    found = drawn(Stressors(chain, VICTIM, distinct_pools(chain, []), None), 10)
    assert not any("banks" in dict(each.keys) for each in found)
    assert "verify --only banks" in "".join(said)


def test_the_letters_are_the_papers_and_the_usual_stressor_is_one():
    chain = board("zcu102")
    stressors = Stressors(chain, VICTIM, distinct_pools(chain, ["ram"]), None)
    letters = [stressors.draw(optuna.trial.FixedTrial(each)) for each in stressors.letters()]
    accesses = "chase chase-flush read read-flush write write-flush write-stream"
    assert [dict(each.keys)["access"] for each in letters] == accesses.split()
    usual = stressors.draw(optuna.trial.FixedTrial(stressors.usual))
    assert usual in letters
    assert usual.case == {
        "stress": {"access": "write", "size": 32 * M, "pool": "ram", "width": "line"},
        "stressors": "all",
    }


@pytest.mark.parametrize(("cpus", "expected"), [(None, {None, "1", "1-3", "4-7"}), ("5,6", {"5", "5-6"})])
def test_clusters_are_told_apart_and_named_cpus_are_kept_to(cpus, expected):
    chain = board("rk3588")
    found = drawn(Stressors(chain, VICTIM, distinct_pools(chain, []), cpus), 40)
    assert {dict(each.keys).get("cpus") for each in found} == expected


@pytest.mark.parametrize(
    ("pool", "linear", "expected"),
    [
        ("dram", False, (32 * M, "cached")),
        ("ocm", False, (64 * K, "uncached")),
        ("ocm", True, (64 * K, "flush")),
    ],
)
def test_a_pool_smaller_than_the_cache_is_reached_another_way(pool, linear, expected):
    chain = board("zcu102", linear=linear)
    (facts,) = distinct_pools(chain, [pool])
    buffer = buffer_in(chain, facts, facts.size // 2, M)
    assert (buffer.size, buffer.method) == expected


@pytest.mark.parametrize(
    ("published", "measured", "expected"), [(M, M // 4, M), (M, 8 * M, 8 * M), (None, M, 32 * M)]
)
def test_buffers_outgrow_more_than_the_share_of_a_cache_that_a_chase_keeps(published, measured, expected):
    machine = board("zcu102").machine
    caches = tuple(
        each.model_copy(update={"size": published}) if each.level == 2 else each for each in machine.caches
    )
    found = Hierarchy((CacheLevel(level=2, size=measured),), None, ())
    assert last_cache(machine.model_copy(update={"caches": caches}), [found]) == expected


def test_the_user_port_leaves_reserved_pools_out():
    assert [pool.name for pool in distinct_pools(board("zcu102", "user"), [])] == ["ram"]
