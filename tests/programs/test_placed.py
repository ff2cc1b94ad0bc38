"""Placements under the agent on this machine, and `memscope pages` from end to end."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from memscope.decisions.pages import search
from tests.campaign.no_figures import ending_at_the_datasets
from tests.campaign.user import memscope, written
from tests.heap.placing import MIB, NAMES, inventory_of, places_in, under
from tests.heap.test_placer import HUGE, all_in_huge, needs_huge_pages, objects
from tests.kmod.runs import dataset, records

pytestmark = [needs_huge_pages, pytest.mark.more]
CAMPAIGN = """
[experiment.load]
observed.command = "true"
# The failure ends the wait.
stress = { command = "./objects 1024 fewer", directory = ".", placement = "p.json", settle = "1 min" }
stressors = 1
samples = 1

[experiment.endless]
observed.command = "true"
stress = { command = "nice busybox sleep 600", placement = "p.json" }
stressors = 1
samples = 1

[experiment.e]
samples = 1
rounds = 1
observed = { directory = ".", placement = "p.json" }
cases.same.observed.command = "./objects 1024"
cases.fewer.observed.command = "./objects 1024 fewer"
cases.larger.observed.command = "./objects 2048"
cases.rebuilt.observed.command = "other/objects 1024"
"""


def test_a_campaign_applies_a_placement_and_tells_what_it_could_not_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other").mkdir()
    shutil.copy(objects("-s"), "other/objects")
    all_in_huge(
        tmp_path / "p.json",
        inventory_of(shutil.copy(objects(), tmp_path / "objects"), 1024),
        [NAMES["second"]],
    )
    with ending_at_the_datasets():
        memscope("campaign", "run", written(tmp_path, CAMPAIGN))
    data = dataset(results := Path("results/c/host"), "e").squeeze()
    failures = dict(zip(data["case"].values, data["failure"].values, strict=True))
    assert "is in its placement, and did not appear" in failures["fewer"]
    assert "did not appear" in dataset(results, "load")["failure"].item()
    assert "it is static" in dataset(results, "endless")["failure"].item()
    assert 'another build of "objects"' in failures["rebuilt"]
    assert data["unplaced"].sel(case="same") == 0 and data["unplaced"].sel(case="larger") >= 6 * MIB
    stated = {each["name"]: each["sha256"] for each in json.loads(data.attrs["contents"])["files"]}
    assert stated["p.json"] == hashlib.sha256(Path("p.json").read_bytes()).hexdigest()
    (visit,) = (
        each["programs"][0] for each in records(results) if each["programs"][0]["what"] == "./objects 1024"
    )
    assert [name for name, each in places_in(visit["runs"][0]["output"]).items() if each == HUGE] == [
        "second"
    ]


def test_pages_leaves_a_profile_a_placement_and_a_report(tmp_path, monkeypatch):
    """Which object gains is for `make bench` to hold it to. Here each is taken to be worth placing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(search, "_MOST_ROUNDS", search.LEAST_ROUNDS)
    monkeypatch.setattr(search, "_DEEPEST", 1)
    monkeypatch.setattr("memscope.decisions.pages.choice.is_worth_placing", lambda *_: True)
    binary = shutil.copy(objects(), tmp_path / "planted")
    done = memscope("pages", "--json", "--", "./planted", "512")
    assert done.status == 0, done.err
    answer = json.loads(done.out)
    importances = [each["importance"] for each in answer["objects"]]
    assert importances == sorted(importances, reverse=True)
    assert {each["kind"] for each in answer["objects"]} == {"heap", "small", "mapping", "static", "stack"}
    assert 0 < answer["spent"] <= answer["room"] < 0.3 * sum(each["size"] for each in answer["objects"])
    assert Path(answer["report"]).read_text().count("data:image/png") == 3
    applied = under(tmp_path / answer["placement"], binary, 512, LD_PRELOAD=str(tmp_path / answer["library"]))
    assert (applied.returncode, places_in(applied.stdout).keys()) == (0, NAMES.keys())
    assert memscope("campaign", "check", answer["campaign"]).status == 0
