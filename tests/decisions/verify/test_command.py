"""`platform verify` on a model of a board: its second try, its output, and what it keeps."""

import json
from unittest import mock
from xml.etree import ElementTree

import pytest

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.check import Check
from memscope.decisions.verify.run import run_checks
from memscope.results.verification import Falsified, Number
from memscope.workflow import chain as chains
from tests.campaign.user import memscope
from tests.decisions.verify.model_board import ModelChain, Timing, outcome_of, outcomes_on

SOUND, DROPPING = Timing(), Timing(drops_loads=True)


def test_only_what_failed_is_measured_again_and_a_pass_then_counts():
    chain = ModelChain(DROPPING, SOUND)
    outcomes = outcomes_on(chain, "loads", "chase")
    assert chain.measured == [["chase", "loads"], ["loads"]]
    assert [(each.verdict, each.tries) for each in outcomes.values()] == [("pass", 1), ("pass", 2)]


def test_an_interval_that_crosses_its_bound_twice_is_unclear():
    outcome = outcome_of("idle-stressor", Timing(clock_beside_idle=1 / 1.05, noise=0.03))
    assert (outcome.verdict, outcome.tries) == ("unclear", 2)
    assert "interval includes the bound" in outcome.cause


def test_a_check_whose_points_all_fail_is_unclear_and_says_why():
    outcome = outcome_of("loads", SOUND, failing=1)
    assert (outcome.verdict, outcome.cause) == ("unclear", "A point failed: it crashed")


class Scripted(Check):
    name, says, cause, remedy = "scripted", "It holds", "A cause.", "A remedy."

    def __init__(self, *tries):
        self.tries = list(tries)

    def campaign(self, bench):
        return {}

    def conclude(self, bench, evidence):
        verdict, *pools = self.tries.pop(0).split()
        return self.outcome([Number(says="n", verdict=verdict)], falsified=Falsified(pools=pools))


@pytest.mark.parametrize(
    ("tries", "verdict", "pools"),
    [
        (("fail a b", "fail b c"), "fail", ("b",)),
        (("fail a", "unclear"), "unclear", ()),
        (("unclear", "fail a"), "unclear", ()),
        (("unclear", "pass"), "pass", ()),
    ],
)
def test_only_what_fails_twice_is_a_failure(tries, verdict, pools):
    (outcome,) = run_checks(Bench(ModelChain()), [Scripted(*tries)])
    assert (outcome.verdict, outcome.falsified.pools) == (verdict, pools)


def verify(timing, *options, **facts):
    with mock.patch.object(chains, "CampaignChain", lambda *_: ModelChain(timing, **facts)):
        return memscope(
            "platform", "verify", "rpi5", "--ssh", "nobody@unused.invalid", "--only", "loads", *options
        )


def kept_verdicts():
    return {each.check: each.verdict for each in ModelChain().connected.verification.outcomes}


def test_a_failure_exits_with_1_and_is_kept_until_a_pass():
    done = verify(DROPPING)
    assert done.status == 1
    assert done.out.startswith("FAIL     loads: Loads are not optimised away\n")
    for text in ("must be > 2", "Likely cause: The core", "Remedy: On these", "0 passed, 1 failed"):
        assert text in done.out
    assert kept_verdicts() == {"loads": "fail"}
    done = verify(SOUND, failing=1)
    assert (done.status, kept_verdicts()) == (3, {"loads": "fail"})
    assert "The failure of loads" in done.out
    assert (verify(SOUND).status, kept_verdicts()) == (0, {"loads": "pass"})


def test_json_and_junit_give_each_verdict_and_the_numbers(tmp_path):
    options = ("--only", "chase", "--only", "clock", "--json", "--junit", tmp_path / "out.xml")
    checks = json.loads(verify(DROPPING, *options, pmus=()).out)["checks"]
    assert {name: each["verdict"] for name, each in checks.items()} == {
        "clock": "skipped",
        "chase": "pass",
        "loads": "fail",
    }
    assert checks["loads"]["numbers"][0]["value"] == pytest.approx(1, abs=0.02)
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    marks = {case.get("name"): {each.tag for each in case} & {"failure", "skipped"} for case in cases}
    assert marks == {"clock": {"skipped"}, "chase": set(), "loads": {"failure"}}


def test_an_emulator_is_judged_and_called_one():
    done = verify(DROPPING, emulated=True)
    assert done.status == 1
    assert done.out.startswith("rpi5 is an EMULATOR")


def test_an_unknown_check_is_refused():
    done = verify(SOUND, "--only", "flushes")
    assert done.status == 2
    assert 'Did you mean "flush"' in done.err


def test_an_outcome_that_cannot_be_kept_is_still_shown(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MEMSCOPE_STATE", str(tmp_path / "file"))
    done = verify(SOUND)
    assert (done.status, done.out[:4]) == (1, "pass")
    assert "Set MEMSCOPE_STATE" in done.err
