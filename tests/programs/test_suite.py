"""A made-up copy of RT-Bench, measured on this machine."""

import json

import numpy as np
import pytest

from tests.campaign.test_suite import made_up_copy
from tests.campaign.user import check, dataset, run_to_datasets, visits, written

CAMPAIGN = """
observed = { task = "sobel", args = "sqcif", period = "auto" }
samples = 3
rounds = 1
reuse = true
with_suite.observed.task = ["sd-vbs/disparity", "sd-vbs/mser"]
with_suite.observed.args = "vga"
with_suite.observed.extract.latency = { pattern = '^seen .* = (.*)', scale = 1000 }
"""


def state_of(folder):
    return {path: path.stat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The campaign, the copy, the copy's state beforehand, and the dataset."""
    folder = tmp_path_factory.mktemp("suite")
    campaign, copy = written(folder, CAMPAIGN), made_up_copy(folder / "rt bench")
    before = state_of(copy)
    done = run_to_datasets(campaign, "--suite", copy)
    assert done.status == 0, done.err
    return campaign, copy, before, dataset(folder / "results/c/host").squeeze()


def test_each_benchmark_is_built_for_its_input_and_reports_what_it_read(ran):
    data = ran[3]
    assert data["observed_task"].values.tolist() == ["sd-vbs/disparity", "sd-vbs/mser"]
    # A job that overran its period makes the next release one without measurements.
    has_run = data["response"].notnull().values
    assert has_run[:, 0].all()
    seen = np.where(has_run, [[10], [20]], np.nan)
    np.testing.assert_array_equal(data["seen_us"], seen)
    assert data["seen_us"].attrs["long_name"] == "seen (µs)"
    np.testing.assert_array_equal(data["latency"], seen * 1000)


def test_the_copy_is_only_read_and_the_evidence_names_its_files(ran):
    _, copy, before, data = ran
    assert state_of(copy) == before
    files = {each["name"] for each in json.loads(data.attrs["contents"])["files"]}
    assert {"benchmarks/mser/src/c/script.c", "vision/benchmarks/mser/data/vga/1.txt"} <= files


def test_a_fitted_period_is_stored_and_is_no_deadline(ran):
    data = ran[3]
    assert "deadline_met" not in data
    assert (data["fitted_period"] >= 1_000_000).all()
    assert np.diff(data["time"].values) == pytest.approx(data["fitted_period"].values[:, 1:], rel=1e-3)


def test_the_records_are_redrawn_without_the_copy_and_never_for_the_stand_in(ran):
    campaign, copy, _, data = ran
    results = campaign.parent / "results/c/host"
    assert "no record" in run_to_datasets(campaign, "--offline").err
    done = run_to_datasets(campaign, "--offline", "--suite", copy.with_name("gone"))
    assert done.status == 0, done.err
    assert dataset(results).squeeze()["response"].equals(data["response"])
    assert len(visits(results)) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('observed.task = "sort"\nstress = { task = "sort", period = "auto" }', "only an observed task"),
        (
            'observed = { task = "sort", period = "auto", policy = "deadline", runtime = "1 ms" }',
            "beforehand",
        ),
        ('observed = { task = "sort", period = ["1 s", "auto"], deadline = "1 s" }', "would hide missed"),
        ('observed = { task = "sort", period = "auto", utilization = "50%" }', "would hide missed"),
    ],
)
def test_a_period_that_cannot_be_fitted_is_refused(tmp_path, text, cause):
    assert cause in check(tmp_path, text).err
