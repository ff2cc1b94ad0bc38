"""The stressors of the channels: where they run, what they refuse, and what they show of themselves."""

import os

import pytest

from tests.campaign.user import check, dataset, measured, needs_two_cpus, points, run_to_datasets, written
from tests.planner.test_plan_seating import smt_machine

VICTIM = 'observed = { access = "chase", size = "4K" }\nstressors = 1\n'


def stress_of(folder, keys, platform="zcu102"):
    return [roles["stress"] for roles in points(folder, f"{VICTIM}stress = {{ {keys} }}", platform).values()]


@pytest.mark.parallel
def test_the_cache_and_the_memory_are_loops_of_the_right_size(tmp_path):
    assert stress_of(tmp_path, 'channel = ["cache", "memory", "kernel"]') == [
        ("1", "read width=line stride=64, 512 KiB in ram"),
        ("1", "write-nt width=32 stride=32, 32 MiB in ram"),
        ("1", "channel kernel, 100% of the time"),
    ]


@pytest.mark.parallel
def test_only_the_sibling_runs_on_the_observed_core(tmp_path):
    with smt_machine(tmp_path, [(0, 2), (1, 3)], "0-3"):
        assert stress_of(tmp_path, 'channel = "sibling"', "host")[0][0] == "2"
        text = VICTIM.replace("1\n", '"all"\n') + 'stress = { channel = "clock" }'
        assert [roles["stress"][0] for roles in points(tmp_path, text, "host").values()] == ["1,3"]


@pytest.mark.parallel
@pytest.mark.parametrize(
    ("keys", "platform", "cause"),
    [
        ('channel = "sibling"', "zcu102", "no other hardware thread"),
        ('channel = "sibling", cpus = 1', "zcu102", "does not share the observed core"),
        ('channel = ["sibling", "io"]', "zcu102", "Give it a case"),
        ('channel = "cache", size = "L1"', "zcu102", "would stay in the CPU's own caches"),
        ('channel = "cache", cpus = "other-clusters"', "juno", "does not share the observed last cache"),
        ('channel = "clock", size = "1M"', "zcu102", "its dial is duty"),
        ('channel = "io", budget = "1 GB/s"', "zcu102", "its dial is duty"),
        ('channel = "memory", access = "chase"', "zcu102", "Choose from: write-nt"),
        ('channel = "kernel", duty = "1%"', "zcu102", "under 5%"),
        ('channel = "dram"', "zcu102", "Choose from: cache, memory"),
    ],
)
def test_what_would_load_something_else_is_refused(tmp_path, keys, platform, cause):
    done = check(tmp_path, f"{VICTIM}stress = {{ {keys} }}", platform=platform)
    assert (done.status, cause in done.err, "c.toml:4" in done.err) == (2, True, True), done.err


@pytest.mark.parallel
def test_a_channel_cannot_be_observed(tmp_path):
    assert "a channel is a load" in check(tmp_path, 'observed = { channel = "clock", cpus = 0 }').err


@needs_two_cpus
def test_each_shows_from_its_own_figures_what_it_took_and_its_dial_turns_that_down(tmp_path):
    text = f"""{VICTIM}samples = 3
duration = "40 ms"
cases.work.stress = {{ channel = ["clock", "kernel"], duty = ["10%", "100%"] }}
cases.memory.stress = {{ channel = "memory", access = "read", budget = "500 MB/s" }}
"""
    data = dataset(measured(tmp_path, text))
    for channel, variable in (("clock", "channel_operations"), ("kernel", "channel_faults")):
        rates = data[variable].sel(case="work", stress_channel=channel)
        low, high = rates.sel(stress_duty=["0.1", "1"]).median(
            [name for name in rates.dims if name != "stress_duty"]
        )
        assert 0 < low < high / 2
    assert 0 < data["stress_bandwidth"].sel(case="memory").max() < 550


@needs_two_cpus
@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="it takes a file system in memory")
def test_a_folder_in_memory_is_no_disk(tmp_path):
    text = f'{VICTIM}samples = 1\nstress = {{ channel = "io", directory = "/dev/shm" }}'
    done = run_to_datasets(written(tmp_path, text))
    assert done.status == 1
    assert "no disk traffic" in done.err or "no file for direct I/O" in done.err
