"""MemGuard's campaigns, with less work and longer periods, on a board where a cycle counts as one byte."""

import json
import tomllib
from pathlib import Path

import pytest
import tomli_w

from memscope.resources import shipped
from tests.boards import booted
from tests.kmod.runs import complaints, dataset, results_of, run, written
from tests.regulator.rig import small_board

pytestmark = pytest.mark.kernels

BYTE = {"event": "cycles", "bytes": 1}
IN_GUESTS = ("fig7", "fig8", "fig9", "table2", "table3")
LESS_WORK = {"bs=32M count=8": "bs=1M count=4", "fullhd": "qcif"}
# 20 MB/s would leave a guest only 2% of an emulated CPU.
LARGER_BUDGETS = {'"20 MB/s"': '"400 MB/s"', '"250 MB/s"': '"800 MB/s"'}


@pytest.mark.parametrize("name", ["fig1", "fig2", "fig3", "table1", "deadline", *IN_GUESTS])
def test_it_runs_and_draws(name, tmp_path):
    text = (shipped("campaigns") / f"memguard/{name}.toml").read_text("utf-8")
    for shipped_text, abridged in (LESS_WORK | (LARGER_BUDGETS if name in IN_GUESTS else {})).items():
        text = text.replace(shipped_text, abridged)
    keys = tomllib.loads(text)
    for settings in keys["experiment"].values():
        settings.pop("duration", None)
        settings.setdefault("regulator", {})["period"] = "20 ms"
        settings |= {"samples": 2} if settings.get("timeline") else {"samples": 1, "rounds": 1}
    campaign = written(tmp_path / f"{name}.toml", tomli_w.dumps(keys))
    small = small_board(tmp_path, "qemu-arm64", guests=name in IN_GUESTS)
    board = {"extends": "qemu-arm64"} if name == "fig1" else json.loads(Path(small).read_text())
    file = written(
        tmp_path / "bytes.yaml", json.dumps(board | {"regulator": {"reads": BYTE, "writes": BYTE}})
    )
    with booted(str(file)) as board, board.over_ssh(tmp_path) as lab:
        run(campaign, lab)
        assert complaints(board.shell("dmesg")) == []
        results = results_of(campaign, lab)
    for experiment in keys["experiment"]:
        data = dataset(results, experiment)
        # Guests that share a CPU are counted under their roles' names alone.
        used = data["observed_used_bandwidth"] if name in IN_GUESTS else data["used_bandwidth"].max("cpu")
        assert (used > 0).all()
    assert list((results / "figures").glob("*.png"))
