"""A chase that times its loads, in both ports. No expectation depends on the machine's speed."""

import numpy as np
import pytest

from tests.campaign.user import dataset, measured, needs_two_cpus, visits
from tests.kmod import runs

CAMPAIGN = """
[experiment.e]
observed = { access = ["chase", "chase-flush"], size = "16K", time_every = [1, 64] }
stress = { access = "write", size = "64K" }
stressors = 1
duration = "1 ms"
samples = 1001
rounds = 2
"""


def assert_each_load_is_a_sample(results):
    data = dataset(results)
    for name, count in {"load_latency": 1001, "clock_cost": 1001, "latency": 2}.items():
        assert set(data[name].count("sample").values.ravel()) == {count}
    assert (data["clock_step"] >= 1).all()
    # 64 loads that each come from memory outlast the clock, even in an emulator.
    flushed = data.sel(observed_access="chase-flush", observed_time_every=64)
    assert flushed["load_latency"].median() > 0
    for visit in visits(results):
        chase, stressor = visit["parts"][:2]
        assert len(chase["load_times"]) == visit["samples"]
        assert np.sum(chase["load_times"]) <= chase["elapsed"][1]
        assert chase["steps"][1] > visit["samples"] * chase["time_every"]
        assert stressor["start"][1] <= chase["start"][1] < chase["end"][1] <= stressor["end"][1]


@needs_two_cpus
def test_the_user_port_times_loads_under_stress(tmp_path):
    assert_each_load_is_a_sample(measured(tmp_path, CAMPAIGN))


@pytest.mark.board
@pytest.mark.kernels
def test_the_kernel_port_times_loads_under_stress(tmp_path):
    campaign = runs.written(tmp_path / "c.toml", CAMPAIGN)
    runs.run(campaign, "qemu-arm64", "--engine", "kernel")
    results = runs.results_of(campaign, "qemu-arm64")
    assert_each_load_is_a_sample(results)
    assert all(visit["interrupts_off"] and not visit["log"] for visit in visits(results))
