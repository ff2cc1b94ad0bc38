"""From a profile of the emulated board to its overlay at boot, a placement and a search."""

import json
import subprocess
from pathlib import Path

import pytest

from memscope.decisions.worst_case import hunt
from memscope.decisions.worst_case.rankings import Rankings
from memscope.targets.qemu.hardware import Hardware
from memscope.targets.survey import survey
from tests.boards import booted
from tests.campaign.user import memscope, visits

pytestmark = [pytest.mark.board, pytest.mark.kernels]
BOARD = ("--platform", "qemu-arm64")
METHODS = {
    "ram": "cached",
    "ocm": "uncached",
    "bram": "uncached",
    "dram": "cached",
    "pl-dram": "cached",
    "pvtpool": "cached",
}


@pytest.fixture(scope="module")
def characterized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("characterize")
    done = memscope("characterize", *BOARD, "--results", folder)
    assert (done.status, "EMULATED" in done.out, "not plain memory latency" in done.out) == (0, True, True), (
        done
    )
    return folder / "characterize/qemu-arm64"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_profile_covers_every_pair_of_pools_and_is_marked(characterized):
    profile = json.loads((characterized / "profile.json").read_text())
    pools = profile["clusters"]["a53"]["pools"]
    assert {name: pool["method"] for name, pool in pools.items()} == METHODS
    assert all(pool["slowdown"].keys() == METHODS.keys() for pool in pools.values())
    assert profile["emulated"] is True
    pairs = {
        tuple(part["pool"] for part in each["parts"][:2])
        for each in visits(characterized / "pools/qemu-arm64")
    }
    assert pairs == {(one, other) for one in METHODS for other in METHODS}


def test_the_board_boots_with_the_overlay_and_keeps_its_pools(characterized, monkeypatch):
    plain = Hardware.device_tree

    def with_overlay(hardware):
        Path("board.dtb").write_bytes(plain(hardware))
        subprocess.run(
            ["dtc", "-I", "dts", "-O", "dtb", "-o", "p.dtbo", characterized / "profile.dtso"], check=True
        )
        subprocess.run(["fdtoverlay", "-i", "board.dtb", "-o", "all.dtb", "p.dtbo"], check=True)
        return Path("all.dtb").read_bytes()

    monkeypatch.setattr(Hardware, "device_tree", with_overlay)
    profile = json.loads((characterized / "profile.json").read_text())
    with booted() as board:
        for name in METHODS.keys() - {"ram"}:
            node = f"/sys/firmware/devicetree/base/reserved-memory/{name}@*"
            cell = board.target.run(
                f"ls {node}/memscope,emulated >/dev/null && cat {node}/memscope,latency-ps"
            ).stdout
            assert int.from_bytes(cell) == round(
                1000 * profile["clusters"]["a53"]["pools"][name]["latency_ns"]
            )
        assert METHODS.keys() <= {pool.name for pool in survey(board.target, board.platform)[0].pools}


def test_the_profile_passes_on_its_board_and_never_on_a_real_machine(characterized):
    done = memscope("characterize", "--check", characterized, *BOARD)
    assert (done.status, "no time was checked" in done.out) == (0, True), done
    done = memscope("characterize", "--check", characterized, "--platform", "host")
    assert (done.status, "emulated" in done.out.splitlines()[-2]) == (1, True), done


def test_a_task_is_measured_in_each_pool_that_holds_it_and_verified_where_it_is_placed(characterized):
    Path("t.toml").write_text(
        'capacity.ram = 0\n[task.sort]\nrun = { task = "graph", args = "qcif" }\n'
        '[task.load]\nsize = "8M"\nthreads = 2\ncritical = false\n'
    )
    done = memscope("place", characterized, "t.toml", "--verify", *BOARD)
    assert (done.status, "EMULATED" in done.out, "kept out of ocm" in done.out) == (
        0,
        True,
        True,
    ), done
    tasks = json.loads(Path("results/place/t/placement.json").read_text())["tasks"]
    loads = [part for each in visits(Path("results/place/t/verify/qemu-arm64")) for part in each["parts"]]
    assert {part["pool"] for part in loads if part["role"] == "task2"} == {tasks["load"]["pools"]["all"]}


def test_the_search_runs_in_the_kernel_port_and_draws_no_conclusion(monkeypatch):
    # The strongest known stressors take 30 of these, and the rest are drawn or measured again.
    batch, counts = Rankings.batch, iter([60])
    monkeypatch.setattr(
        Rankings, "batch", lambda self, _: batch(self, count) if (count := next(counts, 0)) else []
    )
    monkeypatch.setattr(hunt, "_PLAY_OFF_ROUNDS", (2, 2))
    monkeypatch.setattr(hunt, "_LAST_ROUNDS", (5, 5))
    Path("v.toml").write_text('[experiment.v]\nobserved = { access = "chase", pool = "dram" }\n')
    done = memscope("worst-case", "v.toml", "--time", "30 min", *BOARD)
    assert (done.status, "Emulated" in done.out, "was found is" in done.out) == (0, True, False), done
    records = visits(Path("results/worst-case/v/qemu-arm64/batch-1/qemu-arm64"))
    assert len(records) == 60
    assert sum("width=32 stride=32 streams=4" in each["parts"][1]["loop"] for each in records) >= 30
    assert len({each["parts"][1]["pool"] for each in records}) > 2
    assert "EMULATED" in Path("v-worst.toml").read_text()
