"""`memscope.summary` and `memscope.compare`, on made-up datasets whose numbers are known."""

from math import isnan

import numpy as np
import pytest
import xarray as xr

import memscope
from memscope.results.storage import save_dataset
from tests.analysis.test_change import program, task
from tests.report.synthetic import contention, dataset, size_sweep


def test_the_summary_has_each_setting_alone_and_under_its_worst_stress():
    table = memscope.summary(contention(3)).set_index(["observed_access", "stress_access"])
    assert table["alone"].tolist() == [6000, 6000, 3000, 3000]
    assert table["stressed"].tolist() == [2000, 1200, 1000, 600]
    assert table["slowdown"].tolist() == pytest.approx([3, 5, 3, 5])
    (common,) = set(table[["experiment", "metric", "stat", "unit", "stressors"]].itertuples(index=False))
    assert common == ("e", "bandwidth", "median", "MB/s", 2)
    assert {table[name].dtype.kind for name in table if name.endswith(("_low", "_high"))} == {"f"}


def test_a_folder_a_tree_and_a_file_give_every_row_with_sizes_as_numbers(tmp_path):
    save_dataset(size_sweep(attrs={"experiment": "sizes"}), tmp_path / "board/sizes.nc")
    save_dataset(contention(2, attrs={"emulated": 1}), tmp_path / "board/e.nc")
    table = memscope.summary(tmp_path)
    assert table.equals(memscope.summary(memscope.load(tmp_path)))
    assert table.groupby("experiment")["emulated"].agg(["size", "all"]).values.tolist() == [
        [4, True],
        [15, False],
    ]
    assert any("e on board" in line and "emulat" in line.lower() for line in table.attrs["warnings"])
    sizes = memscope.summary(str(tmp_path / "board/sizes.nc"))
    assert sizes.query("observed_size > 2**20")["stressed"].tolist() == [190] * 6


def test_a_task_has_its_tail_its_maximum_and_its_misses():
    data = task(1, [0, 0, 3, 0, 4])
    data["response"] = data["response"].copy(data=[np.where(np.arange(500) % 10, 1e7, 4e7)])
    (row,) = memscope.summary(data).to_dict("records")
    assert (row["stat"], row["alone"], row["alone_max"]) == ("p99", 4e7, 4e7)
    assert (row["alone_missed"], row["alone_jobs"]) == (7, 500)
    assert 7 / 500 < row["alone_miss_rate_high"] < 1
    assert isnan(row["stressed"]) and isnan(row["slowdown"])


def test_what_the_terminal_does_not_state_is_no_number():
    data = dataset({"stressors": [0, 1]}, attrs={"stat": "p99"}, latency=lambda stressors: 100 + stressors)
    (row,) = memscope.summary(data).to_dict("records")
    assert (row["remark"], row["stressed_median"]) == ("too few samples", 101)
    assert all(isnan(row[name]) for name in ("alone", "stressed_high", "slowdown"))


def test_a_comparison_has_the_slowdown_and_the_status(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after = contention(2, seed=1), contention(2, seed=2)
    after["bandwidth"].loc[{"observed_access": "write"}] /= 1.5
    table = memscope.compare(before, after)
    assert table["slowdown"].tolist() == pytest.approx([1] * 4 + [1.5] * 4)
    assert (table["a"] / table["b"]).tolist() == pytest.approx(table["slowdown"].tolist())
    assert set(table.query("result == 'fail'")["observed_access"]) == {"write"}
    assert (table.attrs["status"], set(table["verdict"])) == (1, {"unchanged", "slower"})
    assert memscope.compare(after, before, fail_on="worse").attrs["status"] == 0
    assert memscope.compare(before, after, threshold=0.6).attrs["status"] == 0
    assert list(tmp_path.iterdir()) == []


def test_misses_differ_by_a_share_and_a_failure_has_a_row():
    misses = memscope.compare(task(1, [0] * 5), task(2, [40] * 5)).set_index("stat").loc["misses"]
    assert misses[["a", "b", "difference", "result"]].tolist() == [0, 0.4, 0.4, "fail"]
    (row,) = memscope.compare(program(1), program(2, failure="it crashed")).to_dict("records")
    assert (row["verdict"], row["remark"], isnan(row["slowdown"])) == ("failed in B", "it crashed", True)


def test_bad_input_is_an_input_error(tmp_path):
    for results in (tmp_path, tmp_path / "none.nc", xr.Dataset(), xr.DataTree()):
        with pytest.raises(memscope.InputError):
            memscope.summary(results)
    for name, value in (("threshold", "much"), ("fail_on", "better")):
        with pytest.raises(memscope.InputError, match=name):
            memscope.compare(program(1), program(2), **{name: value})
