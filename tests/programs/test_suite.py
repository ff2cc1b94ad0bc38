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
    assert data["seen_us"].values.tolist() == [[10] * 3, [20] * 3]
    assert data["seen_us"].attrs["long_name"] == "seen (µs)"
    assert data["latency"].values.tolist() == [[10_000] * 3, [20_000] * 3]


def test_the_copy_is_only_read_and_the_evidence_names_its_files(ran):
    _, copy, before, data = ran
    assert state_of(copy) == before
    files = {each["name"] for each in json.loads(data.attrs["contents"])["files"]}
    assert {"benchmarks/mser/src/c/script.c", "vision/benchmarks/mser/data/vga/1.txt"} <= files


def test_a_fitted_period_is_no_deadline(ran):
    data = ran[3]
    assert "deadline_met" not in data
    assert (np.diff(data["time"].values) > 999_000).all()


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
    ],
)
def test_a_period_that_cannot_be_fitted_is_refused(tmp_path, text, cause):
    assert cause in check(tmp_path, text).err
