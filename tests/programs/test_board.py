"""Programs beside the kernel port on the emulated board. QEMU's cycle counter ticks once in each ns."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from memscope.resources import shipped
from tests.boards import booted
from tests.kmod.runs import complaints, dataset, records, results_of, run, written

pytestmark = pytest.mark.board

HERE = Path(__file__).parent
MS = 1_000_000
# As platforms/qemu-arm64.yaml has them.
POOLS = {"dram": range(0x90000000, 0xA0000000), "pl-dram": range(0xA0000000, 0xB0000000)}
COUNT = "i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done"
CAMPAIGN = f"""
[experiment.placed]
stress = {{ access = "write", size = "256K", pool = "dram" }}
stressors = 2
samples = 2
rounds = 1
observed.heap = ["dram", "pl-dram", "ram"]
cases.task.observed = {{ task = "placed.c", period = "50 ms", priority = 50 }}
cases.command.observed = {{ command = "./placed && ./placed", files = "placed" }}

[experiment.exhausted]
observed.heap = "ocm"
samples = 1
cases.task.observed = {{ task = "placed.c" }}
cases.command.observed = {{ command = "./placed | cat", files = "placed" }}

[experiment.children]
observed.events = ["cycles"]
stress = {{ access = "read", size = "64K" }}
stressors = 1
samples = 3
rounds = 1
cases.none.observed.command = "true"
cases.three.observed.command = "({COUNT}) & ({COUNT}) | ({COUNT}); wait"

[experiment.profile]
samples = 6
rounds = 1
observed = {{ task = "known.c", args = "spin 40000000", events = ["cycles"] }}
cases.whole = {{}}
cases.parts.observed.profile = ["10 ms", "20 ms", "30 ms", "10 s", "20 s"]

[experiment.loop]
observed = {{ access = "read", size = "64K" }}
stress = {{ command = "{COUNT}" }}
background.timer = {{ task = "known.c", args = "spin 1000000", period = "5 ms" }}
stressors = 2
samples = 2
rounds = 1

[experiment.served]
stress = {{ access = "read", size = "64K" }}
stressors = 1
samples = 2
rounds = 1
observed.prepare = "echo $MODE >input"
observed.command = "test -e up && echo $(cat input) $TOKEN ${{#TOKEN}} && rm input"
observed.env = ["MODE=fast", "TOKEN"]
background.printing = {{ command = "sleep 0.3; echo Listening; exec sleep 600", ready = "Listening" }}
background.asked = {{ command = "sleep 0.3; : >up; exec sleep 600", ready.command = "test -e up" }}

[experiment.wakeup]
observed = {{ wakeup = "2 ms", priority = 90 }}
stress = {{ access = "write", size = "64K" }}
stressors = 3
samples = 50
rounds = 1
"""


def figure_14():
    """The shipped file, with one small task and one job for each point."""
    text = (shipped("campaigns") / "fig14.toml").read_text()
    text, count = re.subn(r"task = \[.*\], args = \S+", 'task = ["sobel"], args = "sqcif"', text)
    assert count == 1
    text = re.sub(r"(?m)^(samples|rounds) = .*", r"\1 = 1", text)
    return text.replace("[[figure]]", '[[figure]]\nexperiment = "slowdown"')


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The results, and the kernel's log."""
    folder = tmp_path_factory.mktemp("programs")
    for source in (HERE / "placed.c", HERE.parent / "harness/known.c", shipped("templates") / "kmod/upool.h"):
        shutil.copy(source, folder)
    subprocess.run(["aarch64-linux-gnu-gcc", "-DALONE", "placed.c", "-o", "placed"], cwd=folder, check=True)
    campaign = written(folder / "programs.toml", figure_14() + CAMPAIGN)
    with booted() as board, board.over_ssh(folder) as lab, mock.patch.dict(os.environ, TOKEN="hunter2"):
        run(campaign, lab, status=1)
        return results_of(campaign, lab), board.shell("dmesg")


def test_only_the_points_that_exhaust_their_pool_fail(ran):
    assert len(records(ran[0], "failure")) == 2
    for failure in dataset(ran[0], "exhausted")["failure"].values.ravel():
        assert "exhausted" in failure


def test_figure_14_has_its_six_bars(ran):
    response = dataset(ran[0], "slowdown")["response"]
    assert (response > 0).sum([name for name in response.dims if name != "case"]).values.tolist() == [1] * 6
    assert (ran[0] / "figures/slowdown.png").stat().st_size > 10_000


@pytest.mark.parametrize("kind", ["task", "command"])
@pytest.mark.parametrize("heap", [*POOLS, "ram"])
def test_the_heap_lay_in_the_pool_named(ran, kind, heap):
    point = dataset(ran[0], "placed").sel(case=kind, observed_heap=heap)
    (visit,) = (each for each in records(ran[0]) if each["id"] == point["visit_ids"].item())
    program = visit["programs"][0]
    outputs = [each["output"] for each in program.get("runs", [program])]
    spans = [tuple(map(int, span)) for span in re.findall(r"from (\d+) to (\d+)", "".join(outputs))]
    assert len(spans) == {"task": 1, "command": 4}[kind]
    for lowest, highest in spans:
        assert highest - lowest >= 1 << 20
        if heap in POOLS:
            assert lowest in POOLS[heap] and highest in POOLS[heap]
        else:
            assert lowest >= 0x40000000
            assert not any(end in pool for end in (lowest, highest) for pool in POOLS.values())


def test_the_kernels_stressors_enclose_a_program_with_interrupts_on(ran):
    assert dataset(ran[0], "placed").attrs["engine"] == "kernel"
    checked = 0
    for visit in records(ran[0]):
        assert not visit["interrupts_off"]
        program = visit["programs"][0]
        spans = [(each["start"], each["end"]) for each in program.get("runs", ())]
        if "jobs" in program:
            spans = [(program["jobs"]["release"][0], max(program["jobs"]["end"]))]
        for part in (part for part in visit["parts"] if part["role"] == "stress"):
            for window, (start, end) in enumerate(spans):
                assert part["start"][window] <= start < end <= part["end"][window]
                assert part["steps"][window] > 0
                checked += 1
    assert checked >= 30
    assert complaints(ran[1]) == []


def test_programs_load_a_loop_from_before_its_start_to_after_its_end(ran):
    (visit,) = (each for each in records(ran[0]) if each["parts"][0]["role"] == "observed")
    assert sorted(program["role"] for program in visit["programs"]) == ["stress", "stress", "timer"]
    for program in visit["programs"]:
        assert program["started"] < visit["parts"][0]["start"][0]
        assert program["stopped"] > visit["parts"][0]["end"][-1]


def test_a_commands_cycles_include_its_childrens(ran):
    data = dataset(ran[0], "children").squeeze()
    cycles = data["counters"].sel(cpu=0)
    assert cycles.sel(case="three").median() > 5 * cycles.sel(case="none").min()
    assert (cycles > 0).all()
    assert (cycles < data["elapsed"]).any("sample").all()
    assert (data["counters"].sel(cpu=1) > 0).all()


def test_a_jobs_cycles_are_those_of_the_job_alone(ran):
    """Only user mode counts, and the emulator's interrupts can take most of a job on a busy machine.

    tests/harness has the exact counts, of page faults.
    """
    data = dataset(ran[0], "profile").squeeze()
    whole = data.sel(case="whole").dropna("observed_profile", how="all", subset=["elapsed"]).squeeze()
    shares = whole["counters"].sel(cpu=0) / whole["elapsed"]
    assert ((shares > 0.05) & (shares < 1.05)).any(), shares.values


def test_a_profile_divides_a_jobs_cycles_among_its_moments(ran):
    data = dataset(ran[0], "profile").squeeze()
    parts = data.sel(case="parts").dropna("observed_profile", how="all", subset=["elapsed"])
    (visit,) = (each for each in records(ran[0]) if each["id"] == parts["visit_ids"].values[0])
    cycles = parts["counters"].sel(cpu=0).transpose("observed_profile", "sample").values
    assert cycles.sum(axis=0) == pytest.approx(np.ravel(visit["programs"][0]["jobs"]["counts"]))
    assert ((cycles[:3] > 0) & (cycles[:3] < 12 * MS)).any(axis=1).all(), cycles
    assert (cycles[4] == 0).all()


def test_variables_ready_and_prepare_reach_a_board(ran):
    (visit,) = (each for each in records(ran[0]) if "TOKEN" in str(each["programs"]))
    assert [each["output"] for each in visit["programs"][0]["runs"]] == ["fast *** 7\n"] * 2
    (stressor,) = (part for part in visit["parts"] if part["role"] == "stress")
    for each, start, end in zip(
        visit["programs"][0]["runs"], stressor["start"], stressor["end"], strict=True
    ):
        assert start <= each["start"] < each["end"] <= end
    assert [path for path in ran[0].rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_wakeups_are_late_and_never_early(ran):
    latency = dataset(ran[0], "wakeup")["latency"].squeeze()
    assert latency.size == 50
    assert latency.min() > 0
