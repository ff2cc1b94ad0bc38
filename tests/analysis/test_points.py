import numpy as np
import pytest
import xarray as xr

from memscope.analysis.findings import main_points
from memscope.analysis.source import Source
from memscope.results.schema import FLAGS
from tests.report.synthetic import chart, contention, dataset, size_sweep, values

READS = 'where = { observed_access = "r", stress_access = "READ" }\n'


def one_point(samples, **flags):
    data = dataset({"stressors": [1]}, bandwidth=lambda stressors: 1)
    data["bandwidth"][0] = samples
    for name, where in flags.items():
        data["flags"][0, where] = FLAGS[name]
    return data


def test_the_spread_is_the_range_of_the_rounds_medians_and_not_of_the_samples(tmp_path):
    (point,) = chart(tmp_path, "", one_point([0, 1, 99, 0, 2, 99, 0, 3, 99, 0, 4, 99, 0, 5, 99])).points
    assert (point.y.value, point.y.low, point.y.high) == (3, 1, 5)


@pytest.mark.parametrize(("stat", "value"), [("mean", 8), ("min", 1), ("max", 15), ("p75", 11.5)])
def test_stat_chooses_the_statistic(tmp_path, stat, value):
    assert values(chart(tmp_path, f'stat = "{stat}"', one_point(np.arange(1, 16)))) == {(): value}


def test_disturbed_samples_are_left_out_and_counted(tmp_path):
    data = one_point(np.arange(1, 16), preempted=[14], no_overlap=[13], throttled=[12])
    drawn = chart(tmp_path, 'stat = "max"', data)
    assert values(drawn) == {(): 13}
    assert "Left out: 2 of 15 samples" in " ".join(drawn.notes)


@pytest.mark.parametrize(
    ("activity", "most"), [("access", 13), ("command", 14), ("task", 15), ("wakeup", 15)]
)
def test_only_tasks_and_wakeups_keep_their_preempted_samples(tmp_path, activity, most):
    data = one_point(np.arange(1, 16), preempted=[14], no_overlap=[13])
    data["activity"] = ("stressors", [activity])
    assert values(chart(tmp_path, 'stat = "max"', data)) == {(): most}


def test_a_point_with_no_valid_sample_is_shown_as_missing(tmp_path):
    drawn = chart(tmp_path, "", one_point(np.arange(1, 16), preempted=slice(None)))
    assert [point.missing for point in drawn.points] == [True]
    assert "Missing: 1 point" in " ".join(drawn.notes)


def test_relative_to_divides_by_the_selection(tmp_path):
    drawn = chart(tmp_path, READS + "relative_to = { stressors = 0 }", contention())
    assert values(drawn, "stressors") == pytest.approx({(0,): 1, (1,): 1 / 2, (2,): 1 / 3, (3,): 1 / 4})


@pytest.mark.parametrize(
    ("spelling", "size"), [('"4M"', 4 << 20), ('"4*LLC"', 4 << 20), ('"l1/2"', 16 << 10), (8192, 8192)]
)
def test_where_takes_the_campaigns_spellings(tmp_path, spelling, size):
    drawn = chart(tmp_path, f'where = {{ observed_size = {spelling}, stressors = "all" }}', size_sweep())
    assert list(values(drawn, "observed_size", "stressors")) == [(size, 3)]


def test_all_means_the_most_that_each_machine_has(tmp_path):
    machines = contention(2, attrs={"platform": "small"}), contention(6, attrs={"platform": "large"})
    keys = 'hue = "platform"\nwhere = { observed_access = "r", stress_access = "r", stressors = "all" }'
    assert values(chart(tmp_path, keys, *machines), "platform") == {("small",): 3000, ("large",): 1000}


def test_one_platform_can_be_the_baseline_of_another(tmp_path):
    slow = contention(2, attrs={"platform": "slow"})
    slow["bandwidth"] /= 4
    drawn = chart(tmp_path, READS + 'relative_to = { platform = "board" }', contention(), slow)
    ratios = values(drawn, "platform", "stressors")
    assert (ratios["slow", 0], ratios["slow", 1], ratios["board", 3]) == (0.25, 0.25, 1)


def test_an_expression_can_join_two_experiments(tmp_path):
    chase = dataset({"stressors": [0, 1]}, attrs={"experiment": "c"}, latency=lambda stressors: 100)
    read = dataset(
        {"stressors": [0, 1]}, attrs={"experiment": "r"}, bandwidth=lambda stressors: 3 - stressors
    )
    keys = 'experiment = ["c", "r"]\ny = "latency[experiment=c] * bandwidth[experiment=r]"'
    assert values(chart(tmp_path, keys, chase, read), "stressors") == {(0,): 300, (1,): 200}


def test_absent_points_of_a_case_are_neither_drawn_nor_missing(tmp_path):
    data = dataset(
        {"case": ["alone", "loaded"], "stressors": [0, 1, 2]},
        bandwidth=lambda case, stressors: (
            60 / (1 + stressors) if (case == "alone") == (not stressors) else None
        ),
    )
    drawn = chart(tmp_path, 'relative_to = { case = "alone" }', data)
    assert values(drawn, "case", "stressors") == {("alone", 0): 1, ("loaded", 1): 1 / 2, ("loaded", 2): 1 / 3}


def test_a_division_by_zero_is_a_missing_point_and_not_infinity(tmp_path):
    data = dataset(
        {"stressors": [0, 1]}, bandwidth=lambda stressors: 6, stress_bandwidth=lambda stressors: stressors
    )
    drawn = chart(tmp_path, 'y = "bandwidth / stress_bandwidth"', data)
    assert [point.missing for point in drawn.points] == [True, False]


def test_a_curve_pairs_the_two_variables_of_each_point(tmp_path):
    data = dataset(
        {"stress_delay": [1, 2, 4]},
        latency=lambda stress_delay: 80 + 40 / stress_delay,
        stress_bandwidth=lambda stress_delay: 8000 / stress_delay,
    )
    drawn = chart(tmp_path, 'kind = "curve"\nx = "stress_bandwidth"\ny = "latency"', data)
    assert [(p.x.value, p.y.value) for p in drawn.points] == [(8000, 120), (4000, 100), (2000, 90)]
    assert drawn.x_label == "stress bandwidth (MB/s)"


def test_events_that_were_counted_in_separate_visits_still_give_a_ratio(tmp_path):
    counters = np.full((1, 15, 1, 2), np.nan)
    counters[0, 0::3, 0, 0], counters[0, 1::3, 0, 1] = 600, 200
    data = one_point(1).assign(counters=(("stressors", "sample", "cpu", "event"), counters))
    data = data.assign_coords(cpu=[0], event=["cycles", "loads"])
    assert values(chart(tmp_path, 'y = "cycles / loads"', data)) == {(): 3}


def test_variables_of_one_sample_are_combined_before_the_statistic(tmp_path):
    data = one_point(np.arange(1, 16))
    data["stress_bandwidth"] = 20 - data.bandwidth
    assert values(chart(tmp_path, 'y = "bandwidth + stress_bandwidth"\nstat = "max"', data)) == {(): 20}


def test_the_caption_names_a_setting_in_which_the_platforms_differ(tmp_path):
    server = contention(attrs={"platform": "server"}).assign_coords(observed_size=128 << 20)
    drawn = chart(tmp_path, 'hue = "platform"', contention(), server)
    assert "The observed size is 4M (board), 128M (server)." in drawn.notes


def caption(tmp_path, keys, *datasets):
    return " ".join(chart(tmp_path, keys, *datasets).notes)


def test_a_figure_counts_the_preempted_jobs_that_it_keeps(tmp_path):
    data = one_point(np.arange(1, 16), preempted=[3, 14]).assign(activity=("stressors", ["task"]))
    assert "Other work preempted 2 of 15 jobs; they are kept." in caption(tmp_path, "", data)
    assert "Left out" not in caption(tmp_path, "", data)


RATIOS = ("relative_to = { stressors = 0 }", 'y = "response[stressors=2] / response[stressors=0]"')


def command(*visit_ids, **options):
    data = dataset({"stressors": [0, 1, 2]}, response=lambda stressors: 1 + stressors, **options)
    return data.assign(activity=("stressors", ["command"] * 3), visit_ids=("stressors", list(visit_ids)))


@pytest.mark.parametrize("ratio", RATIOS)
@pytest.mark.parametrize("last", ["0002-2 0002-3", "0001-4 0002-3"])
def test_a_ratio_that_spans_runs_says_so(tmp_path, ratio, last):
    assert "spans runs at 1 point," in caption(tmp_path, ratio, command("0001-2", "0001-3", last))
    assert "spans runs" not in caption(tmp_path, ratio, command("0001-2", "0001-3", "0001-4 0001-5"))
    assert "spans runs" not in caption(tmp_path, "", command("0001-2", "0001-3", last))


def test_a_ratio_of_two_experiments_can_span_runs_and_each_platform_numbers_its_own(tmp_path):
    first, later = command("0001-2", "0001-3", "0001-4"), command("0002-2", "0002-3", "0002-4")
    keys = 'experiment = ["e", "f"]\nrelative_to = { experiment = "e" }'
    assert "spans runs at 3 points" in caption(tmp_path, keys, first, later.assign_attrs(experiment="f"))
    keys = 'relative_to = { platform = "board" }'
    assert "spans runs" not in caption(tmp_path, keys, first, later.assign_attrs(platform="other"))


@pytest.mark.parametrize("ratio", RATIOS)
@pytest.mark.parametrize("side", [0, 2])
def test_a_ratio_of_what_is_too_short_to_time_says_so(tmp_path, ratio, side):
    data = command("0001-2", "0001-3", "0001-4")
    assert "too short to time" not in caption(tmp_path, ratio, data)
    data["flags"][side] = FLAGS["short"]
    assert "too short to time" in caption(tmp_path, ratio, data)


def test_a_failed_point_has_the_variable_of_its_access_whatever_that_is_called():
    point = ("observed_access", "stressors")
    data = xr.Dataset(
        {
            "latency": ((*point, "sample"), [[[90], [np.nan]], [[np.nan], [np.nan]]]),
            "bandwidth": ((*point, "sample"), [[[700], [np.nan]], [[9000], [np.nan]]]),
            "failure": (point, [["", "it hung"], ["", "it hung"]]),
        },
        {"observed_access": ["hop", "read"], "stressors": [0, 1]},
    )
    assert {each.place: variable for variable, each in main_points(Source.of(data))} == {
        ("hop", 0): "latency",
        ("hop", 1): "latency",
        ("read", 0): "bandwidth",
        ("read", 1): "bandwidth",
    }
