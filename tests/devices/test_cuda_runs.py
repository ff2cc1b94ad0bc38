"""Whole runs against a stand-in for the driver, which executes the generated kernels on a CPU."""

import re
import tomllib

import numpy as np
import pytest
import tomli_w

from memscope.activities.device import gpu_kernels
from memscope.resources import shipped
from tests.campaign.user import (
    CPUS,
    dataset,
    memscope,
    needs_two_cpus,
    run_to_datasets,
    showing,
    visits,
    written,
)
from tests.devices.ptx import build_driver
from tests.devices.test_cuda_build import KERNELS

pytestmark = needs_two_cpus
SIZE = 100_096
ACCESSES = ["read", "write", "copy", "chase", "memcpy", "memset"]
BRIEFLY = "samples = 2\nrounds = 1\n"
EVERY_ACCESS = (
    f'observed = {{ device = "cuda:0", access = {ACCESSES}, size = {SIZE} }}\npasses = 3\n{BRIEFLY}'
)
CAMPAIGN = f"""
[experiment.e]
{EVERY_ACCESS}
stress = {{ access = "write", size = "64K" }}
stressors = [0, 1]

[experiment.pools]
observed = {{ device = "cuda:0", access = "copy", size = {SIZE}, width = [4, 8], to = "device", \
    pool = ["pinned", "mapped", "managed"] }}
{BRIEFLY}

[experiment.load]
observed = {{ access = "chase", size = "64K" }}
stress = {{ device = "cuda:0", access = ["read", "memset"], size = "1M", pool = "pinned" }}
stressors = [0, 1]
duration = "30 ms"
{BRIEFLY}
"""


@pytest.fixture(scope="module", autouse=True)
def gpu(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, showing({"/dev/nvidia0": ""}):
        patch.setenv(
            "LD_LIBRARY_PATH", str(build_driver(gpu_kernels(KERNELS), tmp_path_factory.mktemp("cuda")))
        )
        yield


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    done = run_to_datasets(written(folder, CAMPAIGN))
    assert done.status == 0, done.err
    return folder / "results/c/host"


def test_bytes_and_accesses_are_those_of_the_passes(results):
    data = dataset(results)
    links = SIZE // 128
    moved = dict(zip(ACCESSES, [SIZE, SIZE, 2 * SIZE, 8 * links, 2 * SIZE, SIZE], strict=True))
    for access, count in moved.items():
        assert (data["bytes"].sel(observed_access=access) == 3 * count).all()
    assert (data["accesses"].sel(observed_access="copy") == 3 * 2 * SIZE // 16).all()
    assert data["accesses"].sel(observed_access="memset").isnull().all()
    np.testing.assert_allclose(data["bandwidth"], 1000 * data["bytes"] / data["elapsed"])
    chase = data.sel(observed_access="chase")
    np.testing.assert_allclose(chase["latency"], chase["elapsed"] / (3 * links))
    assert data["latency"].drop_sel(observed_access="chase").isnull().all()
    assert (data["observed_device"], data["observed_pool"]) == ("cuda:0", "device")
    assert (data["activity"] == "device").all()


def test_each_kind_of_memory_and_width_is_copied(results):
    assert np.isfinite(dataset(results, "pools")["bandwidth"]).sum() == 3 * 2 * 2


def test_a_duty_turns_a_devices_traffic_down(tmp_path):
    text = f"""observed = {{ access = "chase", size = "64K" }}
stress = {{ device = "cuda:0", access = "memset", size = "1M", pool = "pinned", duty = ["10%", "100%"] }}
stressors = 1
duration = "60 ms"
{BRIEFLY}"""
    assert run_to_datasets(written(tmp_path, text)).status == 0
    resting, working = dataset(tmp_path / "results/c/host")["stress_bandwidth"].max("sample").values.ravel()
    assert 0 < resting < working / 2


def test_the_stressors_windows_enclose_the_devices_samples(results):
    observing = [v for v in visits(results) if v["programs"] and "runs" in v["programs"][0]]
    stressed = [
        (v["programs"][0], part) for v in observing for part in v["parts"] if part["role"] == "stress"
    ]
    assert len(stressed) == len(ACCESSES)
    for device, part in stressed:
        assert device["unit"] == "Stand-in ?0?"
        for sample, each in enumerate(device["runs"]):
            assert part["start"][sample] < each["start"] < each["end"] < part["end"][sample]
            assert each["elapsed"] <= each["end"] - each["start"]


def test_a_device_that_stresses_runs_throughout_and_its_traffic_is_counted(results):
    loaded = [v for v in visits(results) if v["programs"] and v["programs"][0]["role"] == "stress"]
    assert len(loaded) == 2
    for visit in loaded:
        device, observed = visit["programs"][0], visit["parts"][0]
        assert device["marks"][1][0] < observed["started"] < observed["stopped"] < device["stopped"]
    data = dataset(results, "load").sel(stressors=1)
    assert (data["stress_bandwidth"] > 0).all()
    assert (
        data["stress_bandwidth"] == data["cpu_bandwidth"].sel(cpu=loaded[0]["programs"][0]["cpus"][0])
    ).all()
    assert data["cpu_bandwidth"].sel(cpu=CPUS[0]).notnull().all()


@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        (
            "lazy",
            ["does not add up", "wrong bytes", "wrong bytes", "did not end where", *2 * ["wrong bytes"]],
        ),
        ("absent", 6 * ["cuInit: no CUDA-capable device is detected"]),
    ],
)
def test_a_gpu_that_fails_or_skips_work_gives_no_number(fault, causes, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT", fault)
    text = EVERY_ACCESS.replace(str(SIZE), "1_000_064").replace("passes = 3", "passes = 1")
    done = run_to_datasets(
        written(
            tmp_path,
            f'[experiment.e]\n{text}[experiment.other]\nobserved = {{ access = "idle" }}',
        )
    )
    assert done.status == 1
    data = dataset(tmp_path / "results/c/host")
    assert data["bandwidth"].isnull().all()
    for failure, cause in zip(data["failure"].values.ravel(), causes, strict=True):
        assert cause in failure


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("name", "cpus"), [("fig3", 1), ("fig7", 2), ("fig11", 2), ("fig8", 3), ("fig9", 3), ("fig10-gpu", 3)]
)
def test_hesoc_marks_campaigns_run_and_draw(name, cpus, tmp_path):
    if len(CPUS) < cpus:
        pytest.skip(f"it takes {cpus} CPUs")
    text = (shipped("campaigns") / f"hesoc/{name}.toml").read_text("utf-8")
    keys = tomllib.loads(re.sub(r"\b(128|156|400) MiB", "2 MiB", text).replace("204_800_000", "204_800"))
    for settings in keys["experiment"].values():
        settings |= {"samples": 2, "rounds": 1}
    (campaign := tmp_path / "c.toml").write_text(tomli_w.dumps(keys))
    done = memscope("campaign", "run", campaign, "--results", tmp_path / "results")
    assert done.status == 0, done.err
    assert list((tmp_path / "results").glob("**/figures/*.png"))
