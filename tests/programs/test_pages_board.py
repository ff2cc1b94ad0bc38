"""From `pages FILE` to `place --verify` on the emulated board, with two reserved pools as the memories."""

import json
from pathlib import Path

import pytest

from tests.boards import booted
from tests.campaign.user import memscope
from tests.kmod.runs import complaints, records

pytestmark = [pytest.mark.board, pytest.mark.parallel, pytest.mark.kernels]

IMAGE, EDGES = 640 * 480, 2 * 640 * 480


def answer_of(*words):
    done = memscope(*words, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_a_task_is_profiled_placed_and_verified_under_that_placement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.toml").write_text('[experiment.e]\nobserved = { task = "sobel", args = "vga" }\n')
    with booted() as board, board.over_ssh(tmp_path) as lab:
        memories = ("--fast", "dram", "--slow", "pl-dram", "--room", "640K")
        pages = answer_of("pages", "edges.toml", "--platform", lab, *memories, "--time", "5 min")
        assert pages["emulated"]
        assert {IMAGE, EDGES} <= {each["size"] for each in pages["objects"]}
        assert 0 < pages["spent"] <= 640 << 10

        assert memscope("characterize", "--platform", lab, "--pool", "dram", "--pool", "pl-dram").status == 0
        done = memscope("place", "results/characterize/lab", pages["profile"], "--platform", lab, "--verify")
        assert done.status == 0, done.err
        assert complaints(board.shell("dmesg")) == []

    (placement,) = Path("results/place").glob("*/placement.json")
    (planned,) = json.loads(placement.read_text())["tasks"].values()
    assert {each["memory"] for one in planned["objects"] for each in one["ranges"]} >= {"dram"}
    (verified,) = (each.parent for each in Path("results").glob("**/*verify*/lab/runs"))
    placed = [each for visit in records(verified) for each in visit["programs"] if "unplaced" in each]
    assert placed and all(each["unplaced"] == 0 for each in placed)
