"""`memscope explain` with `--platform` and `--files`."""

import json
from pathlib import Path

import pytest

from tests.campaign.user import memscope

pytestmark = [pytest.mark.board, pytest.mark.kernels]


@pytest.mark.parametrize("platform", ["qemu-arm64", "qemu-armhf"])
def test_each_stressor_runs_beside_a_pushed_program_and_an_emulator_gives_no_number(
    platform, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("mine").write_text("#!/bin/sh\ncat input\n")
    Path("mine").chmod(0o755)
    Path("input").write_text("words")
    options = ["--platform", platform, "--engine", "user", "--time", "10 min", "--json"]
    done = memscope("explain", *options, "--files", "mine", "input", "--", "./mine")
    assert done.status == 0, done.err
    answer = json.loads(done.out)
    assert (answer["cause"], answer["emulated"], answer["slowdown"]) == ("unclear", True, None)
    assert {name for name, row in answer["channels"].items() if row.get("rounds")} >= {
        "memory",
        "clock",
        "kernel",
    }
    assert {row["slowdown"] for row in answer["channels"].values()} == {None}
