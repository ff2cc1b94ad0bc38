import numpy as np
import pytest
from scipy import stats

from memscope.analysis.change import compare_sources
from memscope.analysis.intervals import ratio_interval
from memscope.analysis.source import Source
from memscope.errors import InputError
from memscope.results.schema import FLAGS
from tests.report.synthetic import contention, dataset, size_sweep
from tests.results.made_up import made_up

PAIRS = 40


def compared(before, after, fail_on="change"):
    return compare_sources([(Source.of(before), Source.of(after))], 0.1, fail_on)


def noisy_run(seed, points, slowdown=1.0):
    """As on a shared virtual machine, whole runs, whole rounds and single visits each drift by 3%.

    Samples scatter by only 1%, so they look far more certain than they are. One visit in 50 is 30% slow.
    """
    random = np.random.default_rng([1, seed])
    data = dataset(
        {"stressors": list(range(points))},
        bandwidth=lambda stressors: 9000,
        noise=0.01,
        drift=0.03,
        seed=seed,
    )
    visits = np.exp(random.normal(0, 0.03) + random.normal(0, 0.03, 5))
    visits = visits * np.where(random.random((points, 5)) < 0.02, 1.3, 1)
    data["bandwidth"] /= np.repeat(visits, 3, axis=-1) * slowdown
    return data


def pairs_with(verdicts, points, slowdown):
    runs = ((noisy_run(2 * n, points), noisy_run(2 * n + 1, points, slowdown)) for n in range(PAIRS))
    return sum(any(change.verdict in verdicts for change in compared(*run).changes) for run in runs)


@pytest.mark.parametrize("points", [1, 6, 200])
def test_drift_is_taken_for_a_change_in_at_most_one_pair_of_twenty(points):
    assert pairs_with(("slower", "faster"), points, 1.0) <= PAIRS // 20


@pytest.mark.parametrize("points", [6, 200])
def test_a_slowdown_of_thirty_percent_is_found_through_the_drift(points):
    assert pairs_with(("slower",), points, 1.3) >= PAIRS * 7 // 8


def test_where_rounds_differ_whole_runs_are_taken_to_differ_too():
    rounds = {1: [53, 57, 58, 57, 50], 2: [44, 42, 41, 42, 40]}
    before, after = (dataset({"stressors": [0]}, bandwidth=lambda stressors: 1, seed=seed) for seed in rounds)
    for data, medians in zip((before, after), rounds.values(), strict=True):
        data["bandwidth"] *= np.repeat(medians, 3)
    assert ratio_interval(*map(np.array, reversed(rounds.values())), 0.05)[1] > 1.2
    assert compare_sources([(Source.of(before), Source.of(after))], 0.2).changes[0].verdict == "unclear"


@pytest.mark.parametrize(("spread", "verdict"), [(np.tile, "slower"), (np.repeat, "unclear")])
def test_more_rounds_cancel_quick_changes_and_not_slow_ones(spread, verdict):
    before, after = (
        dataset({"stressors": [0]}, bandwidth=lambda stressors: 1, rounds=30, seed=seed) for seed in (1, 2)
    )
    for data, level in ((before, 13), (after, 10)):
        data["bandwidth"] *= level * np.repeat(spread([0.85, 1.15], 15), data.sizes["sample"] // 30)
    assert compared(before, after).changes[0].verdict == verdict


def test_the_interval_is_welchs_on_the_logarithms():
    before, after = np.array([100, 104, 97, 101, 99.0]), np.array([128, 140, 119, 133.0])
    expected = stats.ttest_ind(np.log(after), np.log(before), equal_var=False).confidence_interval(0.99)
    assert ratio_interval(before, after, 0.01)[1:] == pytest.approx(np.exp(expected))


def test_only_the_point_that_changed_is_named():
    before, after = (size_sweep(drift=0.01, seed=seed) for seed in (1, 2))
    after["latency"].loc[{"observed_size": 1 << 22, "stressors": 3}] *= 1.3
    after["latency"].loc[{"observed_size": 1 << 12, "stressors": 0}] /= 2
    found = {c.verdict: (c.pair.place, c.slowdown) for c in compared(before, after).changes if c.found}
    assert found == {
        "slower": ({"observed_size": 1 << 22, "stressors": 3}, pytest.approx(1.3, rel=0.03)),
        "faster": ({"observed_size": 1 << 12, "stressors": 0}, pytest.approx(0.5, rel=0.03)),
    }


def test_records_are_not_compared_with_themselves():
    with pytest.raises(InputError, match="same records"):
        compared(contention(noise=0.01), contention(noise=0.01))


def test_an_extended_sweep_is_not_compared_with_the_records_that_it_reused():
    extended = contention(4)
    with pytest.raises(InputError, match="same records"):
        compared(extended.isel(stressors=[0, 1]), extended)


def test_points_that_only_b_has_or_that_both_share_are_counted_and_left_out():
    before, after = contention(2, seed=1), contention(4, seed=2)
    after["visit_ids"][0, 0, 0] = before["visit_ids"][0, 0, 0]
    result = compared(before, after)
    assert (len(result.changes), result.shared, result.new, result.status) == (7, 1, 8, 0)


def test_one_round_gives_a_ratio_but_no_verdict():
    before, after = (contention(2, rounds=1, noise=0.001, seed=seed) for seed in (1, 2))
    after["bandwidth"] /= 2
    result = compared(before, after)
    assert {(round(change.slowdown, 1), change.verdict) for change in result.changes} == {(2, "no interval")}
    assert result.status == 3


def test_latency_is_not_compared_with_bandwidth():
    with pytest.raises(InputError, match="no point in common"):
        compared(size_sweep(), contention(seed=1))


def program(seed, command="./a", failure="", **figures):
    """A command of 10 ms. Each figure is its value, or that of each round, and which way is better."""
    data = dataset(
        {"stressors": [0]},
        coords={"observed_command": command},
        seed=seed,
        response=lambda stressors: None if failure else 1e7,
        bandwidth=lambda stressors: None,
    ).assign(activity="command")
    data["failure"][:] = failure
    for name, (value, better) in figures.items():
        attrs = {"long_name": f"{name}, from the output"} | ({"better": better} if better else {})
        data[name] = (("stressors", "sample"), [np.repeat(np.resize(value, 5), 3).astype(float)], attrs)
    return data


def task(seed, missed):
    """Five rounds of 100 jobs, with so many misses in each."""
    data = program(seed).isel(sample=np.repeat(np.arange(0, 15, 3), 100)).assign(activity="task")
    met = np.concatenate([np.arange(100) >= count for count in missed])
    return data.assign(deadline_met=(("stressors", "sample"), [met.astype(float)]))


def gaps(before, after):
    result = compared(before, after)
    return result.status, [(gap.lack, gap.cause) for gap in result.gaps]


def test_a_failure_in_b_fails_whatever_else_changed_with_it():
    crashed = program(2, "./a --new", "signal 11")
    assert gaps(program(1), crashed) == (1, [("failed in B", "signal 11")])
    assert gaps(program(1, latency=(80, "")), crashed) == (1, [("failed in B", "signal 11")])
    assert gaps(program(1, failure="exit 1"), crashed) == (1, [("failed in both", "signal 11")])


def test_a_failure_that_only_a_has_cannot_be_judged():
    assert gaps(program(1, failure="exit 1"), program(2)) == (3, [("failed in A", "exit 1")])


def test_a_swept_command_that_crashes_under_another_text_is_named():
    before, after = (
        dataset({"observed_command": commands}, response=lambda **_: 1e7, seed=seed).assign(
            activity="command"
        )
        for seed, commands in enumerate([["./a", "./b"], ["./c", "./d"]])
    )
    after["response"][1], after["failure"][1] = np.nan, "signal 11"
    assert gaps(before, after) == (
        1,
        [("missing in B", ""), ("missing in B", ""), ("failed in B", "signal 11")],
    )


def test_a_point_without_a_valid_sample_fails():
    after = contention(2, seed=2)
    after["flags"][0, 0, 1] = FLAGS["preempted"]
    assert gaps(contention(2, seed=1), after) == (1, [("failed in B", "it has no valid sample")])


def test_what_b_lacks_is_missing():
    assert gaps(contention(3, seed=1), contention(2, seed=2)) == (1, [("missing in B", "")] * 4)
    assert gaps(program(1, p99=(1, "")), program(2)) == (1, [("missing in B", "B has no p99")])
    assert gaps(program(1, latency=(1, "")), program(2)) == (1, [("missing in B", "B has no latency")])
    assert gaps(program(1), program(2, latency=(1, ""))) == (0, [])


def test_a_case_that_b_lacks_is_missing_although_b_has_no_cases():
    before = dataset(
        {"case": ["a", "b"]}, coords={"observed_command": ("case", ["./a", "./b"])}, response=lambda case: 1e7
    )
    assert gaps(before.assign(activity="command"), program(2)) == (1, [("missing in B", "")])


@pytest.mark.parametrize(
    ("before", "after", "better", "verdict", "statuses"),
    [
        (1, 10, "", "changed", (1, 1)),
        (10, 1, "", "changed", (1, 1)),
        (1, 10, "lower", "worse", (1, 1)),
        (10, 1, "lower", "better", (1, 0)),
        (10, 1, "higher", "worse", (1, 1)),
        (1, 10, "higher", "better", (1, 0)),
        (0, 3, "lower", "worse", (1, 1)),
        (3, 0, "higher", "worse", (1, 1)),
        (-10, -1, "higher", "better", (1, 0)),
        (-1, 1, "lower", "worse", (1, 1)),
        (0, 0, "", "unchanged", (0, 0)),
        (-100, -103, "", "unchanged", (0, 0)),
        (0, [0, 0, 0, 0, 9], "lower", "unclear", (3, 3)),
        (10, [5, 9, 20, 30, 8], "lower", "unclear", (3, 3)),
        (10, [5, 9, 20, 30, 8], "higher", "unclear", (3, 0)),
        (10, [5, 10, 20, 10, 10], "lower", "unclear", (0, 0)),
    ],
)
def test_an_extracted_figure_is_judged(before, after, better, verdict, statuses):
    sides = program(1, p99=(before, "")), program(2, p99=(after, better))
    results = [compared(*sides, fail_on) for fail_on in ("change", "worse")]
    verdicts = {change.pair.variable: change.verdict for change in results[0].changes}
    assert verdicts == {"response": "unchanged", "p99": verdict}
    assert tuple(result.status for result in results) == statuses


def test_a_commands_bandwidth_is_judged_beside_its_latency():
    result = compared(*(program(n, latency=(80, ""), bandwidth=(900 / n, "")) for n in (1, 2)))
    verdicts = {change.pair.variable: change.verdict for change in result.changes}
    assert verdicts == {"latency": "unchanged", "bandwidth": "slower"}


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([0] * 5, [10] * 5, 1),
        ([0] * 5, [50, 0, 0, 0, 0], 1),
        ([0] * 5, [10, 0, 0, 0, 0], 3),
        ([0] * 5, [3] * 5, 1),
        ([0] * 5, [0, 0, 1, 0, 0], 3),
        ([0] * 5, [0] * 5, 0),
        ([0] * 5, [100] * 5, 1),
        ([42, 40, 45, 41, 44], [44, 43, 41, 46, 45], 0),
        ([0, 60, 0, 5, 10], [70, 0, 90, 5, 10], 3),
    ],
)
def test_missed_deadlines_are_judged_by_their_rounds(before, after, status):
    assert compared(task(1, before), task(2, after)).status == status


def test_the_interval_of_misses_that_come_by_chance_is_newcombes():
    misses = compared(task(1, [10] * 5), task(2, [20] * 5)).changes[3].estimate
    # The median, two percentiles and the misses share the risk.
    first, second = (stats.binomtest(count, 500).proportion_ci(1 - 0.05 / 4, "wilson") for count in (50, 100))
    assert misses.low == pytest.approx(0.1 - np.hypot(0.2 - second.low, first.high - 0.1))
    assert misses.high == pytest.approx(0.1 + np.hypot(second.high - 0.2, 0.1 - first.low))


def test_fewer_misses_pass_where_only_worse_fails():
    assert compared(task(1, [10] * 5), task(2, [0] * 5), "worse").status == 0


def test_what_is_too_short_to_time_passes_only_by_a_figure_of_its_own():
    def short(data):
        return data.assign(flags=data["flags"] | FLAGS["short"])

    assert compared(short(program(1)), short(program(2))).status == 3
    assert compared(*(short(program(seed, p99=(1, ""))) for seed in (1, 2))).status == 0
    slow = program(2, p99=(1, ""))
    slow["response"] *= 50
    result = compared(short(program(1, p99=(1, ""))), slow)
    assert result.status == 1
    assert np.isnan(result.changes[0].slowdown)


def test_a_list_of_points_is_compared_as_its_grid_is(tmp_path):
    text = """
    observed = { access = "read", size = "4K" }
    cases.sizes.observed.size = ["4K", "8K", "16K"]
    cases.stress = { stress = { access = ["read", "write"] }, stressors = [0, 1] }
    """

    def outcome(first, second):
        (before,) = made_up(tmp_path, text, shape=first)
        (after,) = made_up(tmp_path, text, shape=second, run="0002", failing=4)
        result = compared(before, after)
        return sorted(change.estimate for change in result.changes), {gap.lack for gap in result.gaps}

    estimates, lacks = outcome("grid", "grid")
    assert (len(estimates), lacks) == (4, {"failed in B"})
    assert outcome("grid", "list") == outcome("list", "list") == (estimates, lacks)


def test_an_empty_setting_is_a_value_like_any_other():
    before, after = (
        dataset(
            {"observed_args": ["", "big"]}, response=lambda observed_args: 1 + len(observed_args), seed=seed
        )
        for seed in (1, 2)
    )
    assert [change.verdict for change in compared(before, after).changes] == ["unchanged"] * 2
