from math import inf

import numpy as np
import pytest
import xarray as xr

from memscope.analysis.claims import Verdict, exit_status, judge
from memscope.analysis.source import Source
from memscope.campaign.claim import Claim
from memscope.results.schema import FLAGS
from tests.report.synthetic import contention, dataset

SLOWDOWN = "bandwidth[stressors=0] / bandwidth[stressors=3]"


def judged(holds, *datasets, on_emulator=False, **keys):
    claim = Claim.model_validate({"holds": holds, **keys})
    return judge(claim, [Source.of(each) for each in datasets], on_emulator=on_emulator)


def of_samples(name, *points, rounds=5, **attrs):
    """A point for each row of samples, along `stressors`. The rounds are of equal length."""
    samples = np.array(points, float)
    dimensions = ("stressors", "sample")
    return xr.Dataset(
        {
            name: (dimensions, samples, {"units": "1" if name == "deadline_met" else "ns"}),
            "flags": (dimensions, np.zeros(samples.shape, np.uint8)),
            "observed_cpu": ("stressors", np.zeros(len(samples), int)),
            "failure": ("stressors", np.full(len(samples), "", object)),
            "visit_ids": ("stressors", np.array([f"1-{n}" for n in range(len(samples))], object)),
        },
        {
            "stressors": np.arange(len(samples)),
            "round": ("sample", np.repeat(np.arange(rounds), samples.shape[1] // rounds)),
        },
        {"experiment": "e", "platform": "board", **attrs},
    )


@pytest.mark.parametrize(
    ("holds", "verdict"),
    [
        (f"{SLOWDOWN} < 8", "holds"),
        (f"{SLOWDOWN} < 5", "fails"),
        (f"{SLOWDOWN} < 7", "unclear"),
        (f"3 < {SLOWDOWN} < 8", "holds"),
        (f"5 < {SLOWDOWN} < 8", "fails"),
        ("bandwidth[stressors=0] < 8 * bandwidth[stressors=3]", "holds"),
        ("bandwidth[stressors=0] - 2000 > bandwidth[stressors=3]", "holds"),
        ("bandwidth > 0.3 GB/s", "holds"),
        ("bandwidth > 0.5 GB/s", "fails"),
    ],
)
def test_it_must_hold_at_every_point(holds, verdict):
    assert judged(holds, contention(drift=0.02)).verdict == verdict


def test_the_worst_point_comes_with_both_sides_and_the_interval():
    result = judged(
        "bandwidth[stressors=0] < 5 * bandwidth[stressors=3]",
        contention(drift=0.01),
        where={"observed_access": "read"},
    )
    worst = result.worst
    assert [each.verdict for each in result.findings] == ["fails", "holds"]
    assert worst.keys == {"observed_access": "read", "stress_access": "write"}
    assert (worst.left, worst.right) == pytest.approx((6000, 5 * 6000 / 7), rel=0.02)
    assert (worst.unit, worst.form, worst.bound) == ("MB/s", "left / right", 1)
    assert 1.3 < worst.low < 7 / 5 < worst.high < 1.5


def test_the_sides_are_paired_by_round():
    rounds = np.array([100, 150, 70, 200, 120])
    data = of_samples("latency", rounds, rounds * 1.1)
    assert judged("1.09 < latency[stressors=1] / latency[stressors=0] < 1.11", data).verdict == "holds"
    data["flags"][0, 1] = data["flags"][1, 3] = FLAGS["preempted"]
    result = judged("latency[stressors=1] > latency[stressors=0]", data)
    assert (result.verdict, result.worst.rounds) == ("holds", 3)
    assert result.worst.high == pytest.approx(1.1)


def test_two_experiments_are_joined():
    slow = dataset({"stressors": [0, 1]}, latency=lambda stressors: 200, attrs={"experiment": "Slow"})
    fast = dataset({"stressors": [0, 1]}, latency=lambda stressors: 100 + 80 * stressors)
    slow["visit_ids"] = slow["visit_ids"] + "0"
    result = judged("latency[experiment=slow] > 1.5 * latency[experiment=e]", slow, fast)
    assert (result.verdict, result.worst.keys) == ("fails", {"stressors": 1})
    assert judged("latency < 190", slow, fast, experiment="e").verdict == "holds"
    assert judged("latency < 190", slow, fast, experiment=["e", "slow"]).worst.source.experiment == "Slow"
    assert judged("latency < 190", fast, experiment="slow").verdict == "skipped"


def fail(data):
    data["failure"][1] = "it crashed"
    data["response"][1] = np.nan


def disturb(data):
    data["flags"][1] = FLAGS["preempted"]


def leave_one_round(data):
    data["flags"][1, 1:] = FLAGS["preempted"]


def shorten(data):
    data["flags"][1] = FLAGS["short"]


def measure_later(data):
    data["visit_ids"][1] = "2-1"


def make_zero(data):
    data["response"][0, 2] = 0


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (fail, "it failed: it crashed"),
        (disturb, "no valid sample"),
        (leave_one_round, "two valid rounds"),
        (shorten, "too short to time"),
        (measure_later, "several runs"),
        (make_zero, "divides by zero"),
    ],
)
@pytest.mark.parametrize("stat", ["median", "max"])
def test_it_never_holds_on_a_flawed_point(spoil, reason, stat):
    data, holds = of_samples("response", [10] * 5, [11] * 5), "response / response[stressors=0] < 2"
    assert judged(holds, data, stat=stat).verdict == "holds"
    spoil(data)
    result = judged(holds, data, stat=stat)
    assert result.verdict == "unclear"
    assert reason in result.reason


def test_a_point_that_fails_outweighs_one_that_is_missing():
    data = of_samples("response", [10] * 5, [11] * 5)
    fail(data)
    assert judged("response < 5", data).verdict == "fails"


def test_a_claim_that_selects_nothing_is_unclear():
    assert judged("bandwidth[stressors=9] > 0", contention()).verdict == "unclear"


def test_an_emulator_is_judged_only_on_request():
    data = contention(attrs={"emulated": 1})
    assert judged("bandwidth < 1", data).verdict == "skipped"
    assert judged("bandwidth < 1", data, on_emulator=True).verdict == "fails"


@pytest.mark.parametrize("holds", ["bandwidth > 1", "bandwidth < 1"])
@pytest.mark.parametrize("state", ['{"apart": [[0, 1]]}', '{"joined": [[0, 1]]}', '{"several": true}'])
def test_nothing_is_concluded_from_a_machine_in_another_state(holds, state):
    data = contention(attrs={"state": state})
    result = judged(holds, data)
    assert (result.verdict, result.worst.verdict) == ("unclear", "unclear")
    assert "state" in result.reason
    assert judge(result.claim, [Source.of(data)], in_any_state=True).verdict != "unclear"


def test_a_deadline_that_was_missed_in_another_state_keeps_a_claim_from_holding():
    result = judged("deadline_met >= 1", of_samples("deadline_met", [1] * 100, state='{"late_jobs": 2}'))
    assert result.verdict == "unclear"
    assert "2 of the jobs" in result.reason


def test_where_may_name_platforms():
    assert judged("bandwidth < 1", contention(), where={"platform": "other"}).verdict == "skipped"
    assert judged("bandwidth < 1", contention(), where={"platform": ["other", "Board"]}).verdict == "fails"


@pytest.mark.parametrize("holds", ["response < 12", "response / 1000 < 0.012"])
@pytest.mark.parametrize("rounds", [1, 100])
def test_one_sample_past_the_bound_refutes_a_maximum(holds, rounds):
    data = of_samples("response", [10] * 99 + [13], rounds=rounds)
    assert judged(holds, data, stat="max").verdict == "fails"


def test_a_maximum_holds_only_if_another_round_would_keep_it_too():
    assert (
        judged("response < 20", of_samples("response", [10, 11, 10, 12, 11]), stat="max").verdict == "holds"
    )
    result = judged("response < 20", of_samples("response", [10, 19, 10, 15, 11]), stat="max")
    assert (result.verdict, result.worst.low) == ("unclear", 19)
    assert judged("response > 10", of_samples("response", [11] * 9 + [9]), stat="min").verdict == "fails"


def test_a_ratio_of_maxima_does_not_hold_against_its_own_value():
    data = of_samples("response", [10] * 100, [10] * 99 + [30], rounds=100)
    assert judged("response[stressors=1] / response[stressors=0] < 2", data, stat="max").verdict == "unclear"


def test_a_percentile_needs_samples_that_reach_it():
    few, many = (of_samples("response", [10] * count, [10] * count) for count in (365, 370))
    for holds in ("response < 11", "response[stressors=1] / response[stressors=0] < 2"):
        result = judged(holds, few, stat="p99")
        assert (result.reason, result.worst.high) == ("the p99 needs 368 valid samples, and it has 365", inf)
        assert judged(holds, many, stat="p99").verdict == "holds"
    assert judged("response < 9", few, stat="p99").verdict == "fails"


@pytest.mark.parametrize(("gap", "verdict"), [(0.01, "unclear"), (100, "holds")])
def test_a_quotient_of_percentiles_has_no_bound_if_its_divisor_may_be_zero(gap, verdict):
    alone = np.tile(np.linspace(100, 200, 100), 5)
    data = of_samples("response", alone, alone + gap)
    result = judged(f"{gap} / (response[stressors=1] - response[stressors=0]) < 2", data, stat="p90")
    assert (result.verdict, result.worst.value) == (verdict, pytest.approx(1))
    assert (result.worst.high == inf) == (verdict == "unclear")


def test_one_missed_deadline_refutes_that_all_are_met():
    assert judged("deadline_met >= 1", of_samples("deadline_met", [1] * 100)).verdict == "holds"
    one_missed = of_samples("deadline_met", [1] * 99 + [0])
    assert judged("deadline_met >= 1", one_missed).verdict == "fails"
    assert judged("deadline_met >= 1", one_missed, stat="mean").verdict == "fails"


@pytest.mark.parametrize(
    "holds", ["deadline_met > 99%", "100 * deadline_met > 99", "1 - deadline_met < 0.01"]
)
def test_a_share_of_deadlines_needs_enough_jobs(holds):
    assert judged(holds, of_samples("deadline_met", [1] * 100)).verdict == "unclear"
    assert judged(holds, of_samples("deadline_met", [1] * 500)).verdict == "holds"
    assert judged(holds, of_samples("deadline_met", [1, 1, 1, 0] * 25)).verdict == "fails"


def test_a_quotation_never_changes_the_status():
    data = contention(drift=0.02)
    holding, failing, unclear = (judged(f"{SLOWDOWN} < {bound}", data) for bound in (8, 5, 7))
    quoted = judged(f"{SLOWDOWN} < 5", data, source="A paper, section 4")
    assert quoted.verdict is Verdict.FAILS
    assert [exit_status(each) for each in ([], [holding, quoted], [unclear], [unclear, failing])] == [
        0,
        0,
        3,
        1,
    ]


TRIALS = 600


def wrongly_decided(holds, data, **keys):
    """The share of the points at which a claim holds whose bound is the true value."""
    return np.mean([each.verdict == "holds" for each in judged(holds, data, **keys).findings])


def lognormal(seed, count, *, drift, noise):
    random = np.random.default_rng(seed)
    rounds = np.repeat(random.normal(0, drift, (TRIALS, 5)), count // 5, axis=1)
    return 100 * np.exp(rounds + random.normal(0, noise, (TRIALS, count)))


@pytest.mark.parametrize(
    ("stat", "count", "drift", "noise", "truth"),
    [
        ("median", 15, 0.05, 0.02, 100),
        ("mean", 15, 0.05, 0.1, 100 * np.exp((0.05**2 + 0.1**2) / 2)),
        ("p90", 100, 0, 0.3, 100 * np.exp(1.28155 * 0.3)),
        ("p90", 100, 0.1, 0.3, 100 * np.exp(1.28155 * np.hypot(0.1, 0.3))),
    ],
)
def test_the_interval_covers_the_true_value(stat, count, drift, noise, truth):
    data = of_samples("response", *lognormal(1, count, drift=drift, noise=noise))
    shares = [wrongly_decided(f"response {sign} {truth}", data, stat=stat) for sign in "<>"]
    assert max(shares) < 0.05
    assert sum(shares) < 0.065, "95% of the intervals should cover it, give or take two standard errors"
    assert sum(shares) > 0.002, "the interval is wider than it need be"


def test_the_interval_of_a_share_covers_it_when_misses_come_in_bursts():
    random = np.random.default_rng(2)
    chances = np.repeat(random.beta(18, 2, (TRIALS, 5)), 40, axis=1)
    data = of_samples("deadline_met", *(random.random(chances.shape) < chances))
    assert max(wrongly_decided(f"deadline_met {sign} 0.9", data) for sign in "<>") < 0.04


def test_many_points_at_the_bound_seldom_make_a_claim_fail():
    """Without allowing for the 30 points, half of these would fail."""
    campaigns = lognormal(3, 15, drift=0.05, noise=0.02).reshape(20, 30, 15)
    verdicts = [judged("response < 100", of_samples("response", *each)).verdict for each in campaigns]
    assert verdicts.count("fails") <= 2
    assert "holds" not in verdicts
