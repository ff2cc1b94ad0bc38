"""The table, the findings, claims, `compare` and the deadline's verdict all go by `metric` and `stat`."""

from math import isnan

import numpy as np
import pytest
import xarray as xr

from memscope.analysis.change import compare_sources
from memscope.analysis.claims import judge
from memscope.analysis.criterion import criterion_of
from memscope.analysis.findings import reported_points
from memscope.analysis.source import Source
from memscope.campaign.claim import Claim
from memscope.report.claim_words import details
from memscope.report.comparison_words import conclusion
from memscope.report.deadlines import deadline_verdicts
from memscope.report.summary import findings
from memscope.results.schema import FLAGS
from tests.analysis.jobs import MS, every_tenth_slower, responses, task
from tests.report.test_headline import lines

EVEN, UNEVEN = responses(1), every_tenth_slower(responses(2))
FLAT = np.full((20, 50), MS)


def compared(before, after):
    after = after.assign(visit_ids="1" + after["visit_ids"].astype(object))
    return compare_sources([(Source.of(before), Source.of(after))], 0.1)


def verdicts(comparison):
    return {(each.pair.variable, each.pair.stat): each.verdict for each in comparison.changes}


def claimed(holds, data, **keys):
    return judge(Claim.model_validate({"holds": holds, **keys}), [Source.of(data)])


def said(data):
    source = Source.of(data)
    return " ".join(findings(source, reported_points(source)))


def client(*rates, better="higher", **attrs):
    """A command whose runs take equally long, and report a rate."""
    data = task(*(FLAT[:5, :3] for _ in rates), deadline=None, **attrs).assign(activity="command")
    described = {"long_name": "rate, from the output", "better": better}
    return data.assign(rate=(data["response"].dims, [[float(rate)] * 15 for rate in rates], described))


BY_RATE = {"metric": "rate", "metric_better": "higher"}


@pytest.mark.parametrize(
    ("data", "variable", "stat"),
    [
        (task(EVEN), "response", "p99"),
        (task(EVEN, deadline=None), "response", "median"),
        (task(EVEN[:, :18]), "response", "median"),
        (task(EVEN[:, :18], stat="p99"), "response", "p99"),
        (task(EVEN, stat="max"), "response", "max"),
        (client(5, **BY_RATE), "rate", "median"),
    ],
)
def test_a_dataset_tells_what_it_is_judged_by(data, variable, stat):
    criterion = criterion_of(Source.of(data))
    assert (criterion.variable, criterion.stat) == (variable, stat)


def test_a_slow_job_in_every_ten_fails_compare_and_a_claim_at_their_defaults():
    assert np.median(UNEVEN) == pytest.approx(np.median(EVEN), rel=0.02)
    comparison = compared(task(EVEN), task(UNEVEN))
    assert comparison.status == 1
    assert verdicts(comparison)["response", "median"] == "unchanged"
    assert verdicts(comparison)["response", "p99"] == "slower"
    assert [claimed("response < 2 ms", task(each)).verdict for each in (EVEN, UNEVEN)] == ["holds", "fails"]
    assert claimed("response < 2 ms", task(UNEVEN)).stat == "p99"


def test_it_is_found_although_stalls_have_blurred_the_p99_before():
    stalled = EVEN.copy()
    stalled[[3, 9], :4] = 6 * MS
    comparison = compared(task(stalled), task(UNEVEN))
    assert (comparison.status, verdicts(comparison)["response", "p99"]) == (1, "unclear")


def test_a_chosen_median_overlooks_it():
    assert compared(task(EVEN), task(UNEVEN, stat="median")).status == 0
    assert claimed("response < 2 ms", task(UNEVEN, stat="median")).verdict == "holds"
    assert claimed("response < 2 ms", task(UNEVEN), stat="median").verdict == "holds"


@pytest.mark.parametrize("stat", ["p95", "mean", "max"])
def test_compare_goes_by_the_statistic_that_either_side_chose(stat):
    for before, after in [({"stat": stat}, {}), ({}, {"stat": stat})]:
        comparison = compared(task(EVEN, **before), task(UNEVEN, **after))
        assert verdicts(comparison) == {("response", stat): "slower", ("deadline_met", "misses"): "unclear"}


def test_by_misses_only_they_are_compared():
    comparison = compared(task(EVEN, stat="misses"), task(UNEVEN, stat="misses"))
    assert (comparison.status, list(verdicts(comparison))) == (0, [("deadline_met", "misses")])


def test_a_percentile_of_figures_that_reach_zero_is_compared_by_its_difference():
    sides = (task(each - MS, deadline=None, stat="p99") for each in (EVEN, UNEVEN))
    (change,) = compared(*sides).changes
    difference = np.percentile(UNEVEN, 99) - np.percentile(EVEN, 99)
    assert (change.verdict, change.is_ratio, change.estimate.value) == (
        "slower",
        False,
        pytest.approx(difference),
    )


def test_results_with_few_jobs_are_compared_by_their_median_and_say_so():
    comparison = compared(task(EVEN[:5, :3]), task(responses(3)))
    assert (comparison.status, comparison.without_tail) == (0, 1)
    assert {stat for _, stat in verdicts(comparison)} == {"median", "misses"}


def test_a_percentile_is_not_stated_from_too_few_samples():
    few = task(EVEN[:, :18], UNEVEN[:, :18], stat="p99")
    comparison = compared(few, few)
    assert (comparison.status, comparison.changes[0].verdict) == (3, "too few samples")
    assert all(map(isnan, comparison.changes[0].values))
    assert "The p99 takes 368 valid samples on each side." in conclusion(comparison)
    assert "too few samples too few samples 1 –" in lines(few)
    assert "The p99 takes 368 valid samples, so it is not stated for 2 points with as few as 360." in said(
        few
    )
    assert "slowdown" not in said(few)
    failed = claimed("response[stressors=1] < 2 ms", few)
    assert (failed.verdict, isnan(failed.worst.value)) == ("fails", True)
    assert details(failed)[0].startswith("There are too few samples to state the p99, but by it response[")


@pytest.mark.parametrize(("preempted", "status"), [(True, 0), (False, 3)])
def test_a_stray_miss_leaves_compare_open_unless_other_work_had_the_cpu(preempted, status):
    stalled = responses(3)
    stalled[7, 20:22] = 12 * MS, np.nan
    after = task(stalled)
    after["flags"][0, 7 * 50 + 20] = FLAGS["preempted"] * preempted
    assert compared(task(EVEN), after).status == status


def test_misses_in_every_round_fail_compare_even_if_other_work_had_the_cpu():
    after = task(np.where(np.arange(50) == 7, 12 * MS, responses(3)), stat="misses")
    after["flags"] = after["flags"] + np.uint8(FLAGS["preempted"])
    assert compared(task(EVEN), after).status == 1


def test_the_table_and_the_findings_state_the_slowdown_of_the_tail():
    data = task(FLAT, every_tenth_slower(FLAT), 1.5 * FLAT)
    assert lines(data)[0] == "e on board: p99 response in ms"
    assert "1.000 (1.000–1.000) 4.000 (4.000–4.000) 1 4.00× (4.00–4.00)" in lines(data)
    assert "The worst slowdown is 4.00× (4.00–4.00): p99 response goes from 1.000 to 4.000 ms" in said(data)
    assert "The worst slowdown is 1.50×" in said(data.assign_attrs(stat="median"))


def test_a_milder_slowdown_does_not_pass_for_the_worst_where_a_task_is_overloaded():
    overloaded = np.where(np.arange(50) % 4, np.nan, 30 * MS) * np.ones((20, 1))
    sides = [task(FLAT, stressed, run=str(n)) for n, stressed in enumerate((1.2 * FLAT, overloaded))]
    data = xr.concat(sides, "observed_size").assign_coords(observed_size=[4096, 8192])
    assert "Of the settings with enough samples for the p99, the worst slowdown is 1.20×" in said(data)
    assert "The worst has 1,000 of 1,000 jobs late" in said(data)


def test_by_misses_the_worst_point_is_the_one_with_most():
    often = np.where(np.arange(50) < 20, 3 * MS, FLAT)
    data = task(FLAT, every_tenth_slower(FLAT), often, deadline=2 * MS, stat="misses")
    assert "Where most deadlines are missed, the slowdown is 3.00×" in said(data)


def test_an_extracted_metric_decides_in_its_own_direction():
    assert "The worst slowdown is 2.00× (2.00–2.00): rate goes from 100.0 to 50.00" in said(
        client(100, 200, 50, **BY_RATE)
    )
    slower = client(100, **BY_RATE)
    slower["response"] *= 3
    assert verdicts(compared(client(100), slower)) == {("rate", "median"): "unchanged"}
    assert verdicts(compared(client(100), client(50, **BY_RATE))) == {("rate", "median"): "worse"}


def test_a_metric_that_a_lacks_cannot_be_compared():
    comparison = compared(client(100).drop_vars("rate"), client(100, **BY_RATE))
    assert (comparison.status, [gap.cause for gap in comparison.gaps]) == (3, ["A has no rate"])


@pytest.mark.parametrize(("key", "has_alone"), [("server_command", True), ("server_access", False)])
def test_a_server_at_every_point_leaves_the_table_its_column_for_alone(key, has_alone):
    printed = lines(client(100, 50, **BY_RATE).assign_coords({"server_on": True, key: "x"}))
    assert ("100.0 ±0% 50.00 ±0% 1 2.00× (2.00–2.00)" in printed) == has_alone
    assert ("with server running" in " ".join(printed)) == has_alone


def test_no_miss_is_stated_as_the_bound_that_the_jobs_support():
    """(1 - 0.0037) ** 1000 is 0.025."""
    assert deadline_verdicts(Source.of(task(EVEN))) == [
        "No job missed its deadline: 1,000 jobs, so a miss rate below 0.37% with 95% confidence."
    ]


@pytest.mark.parametrize(("late", "verdict"), [(1, "keeps"), (10, "is not shown to keep"), (20, "misses")])
def test_a_chosen_percentile_decides_whether_a_deadline_is_kept(late, verdict):
    times = FLAT.copy()
    times[:late, 0] = 20 * MS
    (sentence,) = deadline_verdicts(Source.of(task(times, stat="p99")))
    assert sentence.startswith(f"The p99 {verdict} the deadline. {late} of 1,000 jobs missed the deadline")


def test_a_deadline_is_not_said_to_be_kept_where_a_point_failed():
    data = task(FLAT, np.nan * FLAT, stat="p99").assign(failure=("stressors", ["", "it timed out"]))
    data["deadline_met"] = data["deadline_met"].where(data["failure"] == "")
    (sentence,) = deadline_verdicts(Source.of(data))
    assert sentence.startswith("The p99 is not shown to keep the deadline. Some points have no valid job")


def test_a_chosen_percentile_decides_the_largest_budget():
    once = FLAT.copy()
    once[0, 0] = 20 * MS
    data = task(FLAT, once, 20 * FLAT, along="stress_budget", labels=[100, 200, 400]).assign_coords(
        stressors=1
    )
    assert "kept the deadline is 100 MB/s" in deadline_verdicts(Source.of(data))[0]
    assert (
        "kept the p99 within the deadline is 200 MB/s"
        in deadline_verdicts(Source.of(data.assign_attrs(stat="p99")))[0]
    )
