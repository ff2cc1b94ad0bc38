"""What the user port counts and records on this machine. No expectation depends on its speed or its load."""

import ctypes
import json
import re
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.campaign.user import (
    CPUS,
    G,
    K,
    M,
    dataset,
    measured,
    needs_two_cpus,
    run_to_datasets,
    showing,
    visits,
    written,
)

# For each byte of the buffer, in one pass.
BYTES = dict.fromkeys(["read", "write", "mix", "chase", "chase-write", "fetch", "memset"], 1)
BYTES |= {"modify": 2, "copy": 2, "memcpy": 2, "triad": 3}
SIZES = [128, 4224, M]
PR_SET_THP_DISABLE, PR_GET_THP_DISABLE = 41, 42

CAMPAIGN = f"""
[experiment.passes]
observed = {{ access = {list(BYTES)}, size = {SIZES} }}
passes = [1, 7]
samples = 2
rounds = 1

[experiment.shapes]
observed = {{ access = "read", width = 8, size = "12K" }}
passes = 3
samples = 1
cases.narrow = {{}}
cases.line.observed.width = "line"
cases.backward.observed.stride = -40
cases.random.observed = {{ order = "random", window = "4K" }}
cases.chains.observed = {{ access = "chase", width = "line", chains = 5 }}
cases.threads.observed.threads = "all"
cases.streams.observed.streams = 3
cases.offset.observed.offset = 4093
cases.shared.observed = {{ threads = "all", shared = true, order = "random" }}
cases.one-line.observed.size = "64"

[experiment.stressed]
observed = {{ access = ["read", "chase"], size = "256K" }}
stress = {{ access = "write", size = "256K" }}
stressors = [0, "all"]
duration = "1 ms"
samples = 6
rounds = 3

[experiment.budget]
observed = {{ access = ["read", "memset"], size = "4K", budget = ["50 MB/s", "1 GB/s"] }}
stress = {{ access = "write", size = "64K", budget = "same" }}
stressors = "all"
samples = 3
rounds = 1

[experiment.pages]
observed = {{ access = "read", size = "4M", pages = ["base", "auto"] }}
passes = 1
samples = 1
"""
PING_PONG = """
[experiment.ping-pong]
observed = { access = "ping-pong" }
passes = 5
samples = 2
rounds = 1
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    text = CAMPAIGN + PING_PONG * (len(CPUS) > 1)
    return measured(tmp_path_factory.mktemp("counts"), text)


def records_of(results, experiment):
    ids = " ".join(dataset(results, experiment)["visit_ids"].values.ravel()).split()
    return [record for record in visits(results) if record["id"] in ids]


@contextmanager
def without_huge_pages():
    """For this process and its children."""
    prctl = ctypes.CDLL(None).prctl
    before = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0)
    assert prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0
    try:
        yield
    finally:
        prctl(PR_SET_THP_DISABLE, before & 1, 0, 0, 0)


def line_size(results):
    return min(cache["line"] for cache in json.loads((results / "build/machine.json").read_text())["caches"])


@pytest.mark.parametrize("access", BYTES)
def test_bytes_are_passes_times_size(results, access):
    data = dataset(results, "passes").sel(observed_access=access, stressors=0)
    expected = [[[BYTES[access] * size * passes] * 2 for passes in (1, 7)] for size in SIZES]
    assert data["bytes"].values.tolist() == expected


def test_accesses_follow_the_width_the_stride_and_the_threads(results):
    data, lines = dataset(results, "shapes"), 12 * K // line_size(results)
    others = set(data["bytes"].dims) - {"case"}
    found = zip(*(data[name].sum(others).values.tolist() for name in ("accesses", "bytes")), strict=True)
    assert dict(zip(data["case"].values.tolist(), found, strict=True)) == {
        "narrow": (3 * 1536, 36 * K),
        "line": (3 * lines, 36 * K),
        "backward": (3 * 308, 3 * 308 * 8),
        "random": (3 * 1536, 36 * K),
        "chains": (3 * lines, 36 * K),
        "threads": (3 * 1536 * len(CPUS), 36 * K * len(CPUS)),
        "streams": (3 * 1536, 36 * K),
        "offset": (3 * 1536, 36 * K),
        "shared": (3 * 1536 * len(CPUS), 36 * K * len(CPUS)),
        "one-line": (3 * 8, 3 * 64),
    }


def test_bandwidth_is_decimal_and_only_a_chase_has_a_latency(results):
    data = dataset(results, "passes")
    np.testing.assert_allclose(data["bandwidth"], data["bytes"] / 1e6 / (data["elapsed"] / 1e9))
    chases = ["chase", "chase-write", "fetch"]
    chase = data.sel(observed_access=chases)
    np.testing.assert_allclose(chase["latency"], chase["elapsed"] / chase["accesses"])
    assert data["latency"].drop_sel(observed_access=chases).isnull().all()


@needs_two_cpus
def test_a_ping_pongs_latency_is_one_way(results):
    data = dataset(results, "ping-pong")
    assert (data["accesses"] == 10).all()
    assert (data["bytes"] == 10 * line_size(results)).all()
    np.testing.assert_allclose(data["latency"], data["elapsed"] / 5 / 2)
    (record,) = records_of(results, "ping-pong")
    observed, partner = record["parts"][:2]
    assert (partner["role"], observed["steps"]) == ("partner", [5, 5])
    assert min(partner["steps"]) >= 4


@needs_two_cpus
def test_every_stressor_runs_from_before_the_observed_clock_starts_until_it_has_stopped(results):
    pairs = [
        (record["parts"][0], part)
        for record in records_of(results, "stressed")
        for part in record["parts"]
        if part["role"] == "stress"
    ]
    assert len(pairs) == 2 * 3 * (len(CPUS) - 1)
    for observed, stressor in pairs:
        assert stressor["warmed"] * stressor["bytes_per_step"] >= 256 * K
        for sample in (0, 1):
            assert stressor["started"] < stressor["start"][sample] <= observed["start"][sample]
            assert observed["end"][sample] <= stressor["end"][sample] <= stressor["stopped"]


def test_a_point_starts_when_every_cpu_has_stopped(results):
    spans = [
        (min(part["started"] for part in record["parts"]), max(part["stopped"] for part in record["parts"]))
        for record in visits(results)
    ]
    assert len(spans) > 50
    assert all(earlier[1] < later[0] for earlier, later in pairwise(spans))


def test_a_whole_pass_of_warm_up_comes_first_and_a_sample_lasts_its_duration(results):
    for record in records_of(results, "stressed"):
        observed = record["parts"][0]
        assert observed["warmed"] * observed["bytes_per_step"] >= 256 * K
        assert min(observed["elapsed"]) >= 1_000_000
    assert dataset(results, "stressed")["round"].values.tolist() == [0, 0, 1, 1, 2, 2]


def test_rounds_follow_each_other_and_each_has_new_buffers(results):
    records = visits(results)
    assert [record["round"] for record in records] == sorted(record["round"] for record in records)
    firsts = {record["round"]: record["parts"][0]["reused"] for record in reversed(records)}
    assert firsts == {0: 0, 1: 0, 2: 0}
    assert any(record["parts"][0]["reused"] for record in records)


@needs_two_cpus
def test_cpus_without_work_move_no_data(results):
    alone = dataset(results, "stressed").sel(stressors=0)
    assert (alone["cpu_bandwidth"].drop_sel(cpu=CPUS[0]).fillna(0) == 0).all()
    assert (alone["stress_bandwidth"] == 0).all()


def test_no_cpu_exceeds_its_budget(results):
    data = dataset(results, "budget")
    assert data["observed_budget"].values.tolist() == [50, 1000]
    assert (data["bandwidth"] > 0).any()
    assert (data["cpu_bandwidth"].max("cpu") <= 1.05 * data["observed_budget"]).all()


def test_the_pages_that_a_buffer_got_are_recorded(results):
    base, auto = (
        dataset(results, "pages").sel(stressors=0, observed_pages=pages) for pages in ("base", "auto")
    )
    (record,) = [record for record in visits(results) if record["id"] == auto["visit_ids"].item()]
    assert (base["huge_pages"], auto["huge_pages"]) == (0, record["parts"][0]["huge"])


def test_too_few_huge_pages_fail_a_point_that_asked_and_are_recorded_for_one_that_did_not(tmp_path):
    """The probe sees transparent huge pages, and the kernel then gives none."""
    if not re.search(r"HugePages_Free: +0\n", Path("/proc/meminfo").read_text()):
        pytest.skip("this machine has huge pages in reserve")
    text = 'observed = { access = "read", size = "4M", pages = ["auto", "huge"] }\nsamples = 1'
    status = re.sub("THP_enabled.*", "", Path("/proc/self/status").read_text())
    promise = {"/sys/kernel/mm/transparent_hugepage/enabled": "[madvise]", "/proc/self/status": status}
    with without_huge_pages(), showing(promise):
        done = run_to_datasets(written(tmp_path, text))
    assert done.status == 1
    assert "too few huge pages; reserve some with `sysctl vm.nr_hugepages=N`" in done.err
    data = dataset(tmp_path / "results/c/host").squeeze()
    assert data["elapsed"].notnull().values.tolist() == [True, False]
    assert data["huge_pages"].values.tolist() == [0, 0]


def test_5_gib_are_counted_right(tmp_path):
    if int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) * K < 7 * G:
        pytest.skip("this machine cannot spare 5 GiB")
    text = 'observed = { access = "read", width = "line", size = "5G" }\npasses = 1\nsamples = 1'
    results = measured(tmp_path, text)
    data = dataset(results)
    assert (data["observed_size"].item(), data["bytes"].item()) == (5_368_709_120, 5_368_709_120)
    assert data["accesses"].item() == 5_368_709_120 // line_size(results)
    assert data["fits"].item() == "memory"
