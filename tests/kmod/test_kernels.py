"""One small campaign that uses every part of the module, on each emulated board."""

import os
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from memscope.resources import shipped
from tests.boards import booted
from tests.kmod.runs import assert_in_step, complaints, dataset, records, results_of, run, written

EVERY_TYPE = ("uncached", "write-combine", "device")


@dataclass(frozen=True)
class Machine:
    mark: str
    huge_pools: tuple[str, ...] = ("ram", "dram")
    mappings: tuple[str, ...] = EVERY_TYPE
    flushes: bool = True
    doubles: bool = True
    huge_page: str = "2M"


MACHINES = {
    "qemu-arm64-5.10": Machine("more", huge_pools=("dram",)),
    "qemu-arm64-6.12": Machine("more"),
    "qemu-amd64-5.10": Machine("more", huge_pools=("dram",)),
    "qemu-amd64": Machine("more"),
    "qemu-arm64": Machine("kernels"),
    "qemu-arm64-16k": Machine("kernels", huge_page="32M"),
    "qemu-arm64-kvm": Machine("kernels"),
    "qemu-arm64-newest": Machine("kernels"),
    "qemu-arm64-rt": Machine("kernels"),
    "qemu-raspi3": Machine("kernels"),
    "qemu-armhf": Machine("kernels", huge_pools=()),
    # QEMU's rv64 has neither Svpbmt nor Zicbom.
    "qemu-riscv64": Machine("kernels", mappings=(), flushes=False, doubles=False),
}


def tour(machine: Machine) -> str:
    accesses = ["read", "write", "chase", "chase-write", "copy", "memcpy"]
    accesses += ["read-flush"] * machine.flushes + ["triad"] * machine.doubles
    stress = 'stressors = 1\nstress = { access = "write", size = "64K", pool = "pl-dram" }'
    experiments = {
        "accesses": f"""passes = 3\n{stress}
            observed = {{ access = {accesses}, size = "64K", pool = ["ram", "dram"] }}""",
        "threads": f"""passes = 3\n{stress}
            observed = {{ access = "read", size = "64K", threads = 3 }}""",
        "shared": """passes = 3\nstressors = 1
            observed = { access = ["chase", "copy"], size = "64K", offset = 64, threads = 2, shared = true }
            stress = { access = "read", size = "same", offset = 8, shared = "observed" }""",
        "tuned": """passes = 3
            observed = { access = "copy", size = "64K", width = 4, streams = 3, tune = [false, true] }""",
        "budget": """duration = "200 ms"
            observed = { access = "read", size = "64K", budget = "1 MB/s" }""",
        "colours": """passes = 3
            observed = { access = "copy", size = "100K", colours = "25%" }""",
        "ping-pong": 'observed = { access = "ping-pong", partner = 1 }\npasses = 3',
        "base": f"""passes = 1
            observed = {{ access = "read", width = "line", size = "{machine.huge_page}", pages = "base", \
                pool = ["ram", "dram"] }}""",
    }
    if machine.huge_pools:
        experiments["huge"] = f"""passes = 1
            observed = {{ access = "read", width = "line", size = "{machine.huge_page}", pages = "huge", \
                pool = {list(machine.huge_pools)} }}"""
    if machine.mappings:
        experiments["types"] = f"""passes = 3
            observed = {{ access = ["write", "chase"], size = "64K", pool = "bram", \
                mapping = {list(machine.mappings)} }}"""
    tables = (f"[experiment.{name}]\nsamples = 2\nrounds = 1\n{text}\n" for name, text in experiments.items())
    return "".join(tables)


@dataclass(frozen=True)
class Toured:
    machine: Machine
    results: Path
    dmesg: str
    modules: str


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=[pytest.mark.board, getattr(pytest.mark, each.mark)])
        for name, each in MACHINES.items()
    ],
)
def toured(request, tmp_path_factory):
    folder, machine = tmp_path_factory.mktemp("tour"), MACHINES[request.param]
    campaign = written(folder / "tour.toml", tour(machine))
    with booted(request.param) as board, board.over_ssh(folder) as lab:
        # As a user would have it: the kernel's own version of gcc is installed beside the usual one.
        tools = board.target.emulator().image.tools / "usr/bin"
        with mock.patch.dict(os.environ, PATH=f"{os.environ['PATH']}:{tools}"):
            run(campaign, lab, "--engine", "kernel")
        return Toured(
            machine, results_of(campaign, lab), board.shell("dmesg"), board.shell("cat /proc/modules")
        )


def test_every_shipped_emulated_board_is_toured():
    """tests/resctrl/ builds and runs the module on the one board that is there for resctrl."""
    boards = {file.stem for file in shipped("platforms").glob("qemu-*.yaml")}
    assert boards == {*MACHINES, "qemu-amd64-resctrl"}


def test_the_module_builds_runs_and_unloads_without_a_warning(toured):
    assert "warning" not in (toured.results / "build/build.log").read_text().lower()
    assert complaints(toured.dmesg) == []
    assert "memscope" not in toured.modules


def test_bytes_are_passes_times_size(toured):
    accesses = dataset(toured.results, "accesses")
    for access in accesses["observed_access"].values:
        buffers = {"copy": 2, "memcpy": 2, "triad": 3}.get(access, 1)
        assert (accesses["bytes"].sel(observed_access=access) == 3 * 65536 * buffers).all(), access
    assert (dataset(toured.results, "threads")["bytes"] == 3 * 3 * 65536).all()
    shared = dataset(toured.results, "shared")["bytes"]
    assert (shared.sel(observed_access="chase") == 2 * 3 * 65536).all()
    assert (shared.sel(observed_access="copy") == 2 * 3 * 2 * 65536).all()
    assert (dataset(toured.results, "colours")["bytes"] == 3 * 2 * 102400).all()
    if toured.machine.mappings:
        assert (dataset(toured.results, "types")["bytes"] == 3 * 65536).all()


def test_a_tuned_loop_moves_the_same_bytes_in_the_streams_asked_for(toured):
    tuned = dataset(toured.results, "tuned")
    assert (tuned["bytes"] == 3 * 2 * 65536).all()
    assert "streams=3" in tuned["tuned_loops"].sel(observed_tune=True).item()


def test_the_cpus_keep_in_step(toured):
    assert_in_step(records(toured.results))


def test_pages_are_of_the_size_asked_for(toured):
    assert not dataset(toured.results, "base")["huge_pages"].any()
    if toured.machine.huge_pools:
        assert dataset(toured.results, "huge")["huge_pages"].all()


def test_a_budget_is_not_exceeded_even_across_slices(toured):
    budget = dataset(toured.results, "budget")
    assert (budget["elapsed"] >= 200e6).all()
    assert ((budget["bandwidth"] > 0) & (budget["bandwidth"] < 1.05)).all()


def test_a_ping_pong_is_answered(toured):
    assert np.isfinite(dataset(toured.results, "ping-pong")["latency"]).all()
