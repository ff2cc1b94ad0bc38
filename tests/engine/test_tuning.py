"""`tune = true` on this machine. No expectation depends on which loop is the fastest here."""

import csv
from unittest import mock

import pytest

from memscope.runner import tuning
from tests.campaign.user import K, dataset, measured, needs_two_cpus, run_to_datasets, visits, written

TUNED = """
observed = { access = "copy", size = "64K", tune = true }
passes = 3
"""


def choosing(place):
    return mock.patch.object(tuning, "fastest", side_effect=lambda each, *_, **__: each[place])


def test_the_winner_is_measured_anew_and_named(tmp_path):
    results = measured(tmp_path, TUNED.replace("true", "[false, true]") + "samples = 4\nrounds = 2")
    data = dataset(results).squeeze(drop=True)
    parts = [record["parts"][0] for record in visits(results)]
    assert len(parts) == 4, "no trial is a sample"
    (loop,) = {part["loop"] for part in parts if part.get("tuned")}
    assert data["tuned_loops"].values.tolist() == ["", f"observed: {loop}"]
    assert set(data["bytes"].values.ravel()) == {3 * 2 * 64 * K}
    with (results / "e.csv").open(encoding="utf-8-sig") as file:
        assert {row["tuned_loops"] for row in csv.DictReader(file)} == {"", f"observed: {loop}"}


def test_the_counts_are_those_of_the_loop_that_ran(tmp_path):
    with choosing(-1):
        results = measured(tmp_path, TUNED + "samples = 1")
    (part,) = visits(results)[0]["parts"][:1]
    width = int(part["loop"].split()[1].removeprefix("width="))
    assert "streams=" in part["loop"]
    assert dataset(results)["accesses"].item() == 3 * 2 * 64 * K // width


def test_without_tune_a_dataset_says_nothing_of_it(tmp_path):
    data = dataset(measured(tmp_path, TUNED.replace(", tune = true", "") + "samples = 1"))
    assert not [name for name in data.variables if "tune" in name or "streams" in name]


@needs_two_cpus
def test_a_victim_keeps_its_loop_under_stress_and_a_stressor_gets_its_own(tmp_path):
    stress = 'stress = { access = "write", size = "64K", tune = true }\nstressors = [0, 1]\nsamples = 2'
    with choosing(-1) as fastest:
        data = dataset(measured(tmp_path, TUNED + stress)).squeeze(drop=True)
    alone, stressed = data["tuned_loops"].values.tolist()
    assert fastest.call_count == 2
    assert stressed.startswith(f"{alone}; stress: write ")


@pytest.mark.parametrize(("option", "searches"), [("--reuse", 0), ("--fresh", 1)])
def test_a_run_that_adds_to_records_keeps_their_loop(tmp_path, option, searches):
    with choosing(-1):
        results = measured(tmp_path, TUNED + "samples = 2\nrounds = 2")
    before = dataset(results)["tuned_loops"].item()
    with choosing(0) as fastest:
        done = run_to_datasets(written(tmp_path, TUNED + "samples = 4\nrounds = 4"), option)
    assert (done.status, fastest.call_count) == (0, searches)
    assert len(visits(results)) == (6 if searches else 4)
    assert (dataset(results)["tuned_loops"].item() == before) == (not searches)
