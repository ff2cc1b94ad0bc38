"""The place of a heap that fits the cache cannot matter."""

import tomllib

from tests.harness.builds import ROOT, measure, task


def test_each_heap_is_over_three_times_the_zcu102s_l2():
    observed = tomllib.loads((ROOT / "campaigns/fig14.toml").read_text())["experiment"]["slowdown"][
        "observed"
    ]
    for name in observed["task"]:
        binary = task(ROOT / f"campaigns/tasks/{name}.c")
        assert measure(binary, "--jobs", 1, "-b", observed["args"])["peak_heap"] > 3 << 20
