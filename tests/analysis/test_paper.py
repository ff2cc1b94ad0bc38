"""The MEMSCOPE paper's inputs give its Tables II and III, through the shipped campaigns' figures."""

import numpy as np
import pytest

from memscope.campaign.catalog import shipped_campaigns
from tests.report.synthetic import chart, dataset, values

# By pool and stress: latency in ns, transactions a nanosecond, and the MLP that the paper prints.
TABLE_II = {
    ("dram", "read"): (161.89, 0.03, 4.85),
    ("dram", "write"): (318.56, 0.014, 4.45),
    ("pl-dram", "read"): (399.49, 0.01, 3.99),
    ("pl-dram", "write"): (1386.80, 0.003, 4.16),
}
TABLE_III = {
    "cycles": [17_131_051, 26_228_725, 39_834_512, 53_836_500],
    "MEM_ACCESS": [2_049_051, 3_764_331, 3_760_759, 3_748_782],
    "L2D_CACHE": [3_855_710, 3_764_331, 3_760_759, 3_748_782],
    "L2D_CACHE_REFILL": [5_182, 204, 1_748, 5_591],
}


def shipped_figure(name):
    return shipped_campaigns()[name].read_text().partition("[[figure]]")[2].partition("[[claim]]")[0]


def loaded(dimension):
    """Samples of a millisecond. The chase has a rate too, which must not be used."""

    def latency(observed_pool, stress_access, **loop):
        return TABLE_II[observed_pool, stress_access][0] if loop[dimension] == "chase" else None

    def rate(observed_pool, stress_access, **loop):
        return TABLE_II[observed_pool, stress_access][1] if loop[dimension] == "read" else 1

    return dataset(
        {
            dimension: ["chase", "read"],
            "observed_pool": ["dram", "pl-dram"],
            "stress_access": ["read", "write"],
        },
        latency=latency,
        # A 64-byte line a nanosecond is 64,000 MB/s.
        bandwidth=lambda **point: rate(**point) * 64_000,
        accesses=lambda **point: rate(**point) * 1e6,
        elapsed=lambda **point: 1e6,
    )


def printed(value):
    """The paper cuts its figures off after two decimals."""
    return int(value * 100) / 100


def test_the_shipped_table_two_gives_the_papers(tmp_path):
    drawn = chart(tmp_path, shipped_figure("table2"), loaded("case"))
    table = values(drawn, "quantity", "observed_pool", "stress_access")
    for place, (latency, rate, mlp) in TABLE_II.items():
        assert table["latency (ns)", *place] == pytest.approx(latency)
        assert table["lines per ns", *place] == pytest.approx(rate)
        assert printed(table["MLP", *place]) == mlp


@pytest.mark.parametrize("dimension", ["case", "observed_access"])
def test_littles_law_on_the_bandwidth_gives_table_two(tmp_path, dimension):
    y = f"latency[{dimension}=chase] * bandwidth[{dimension}=read] / 64000"
    drawn = chart(tmp_path, f'kind = "table"\ny = "{y}"', loaded(dimension))
    mlp = values(drawn, "observed_pool", "stress_access")
    assert {place: printed(value) for place, value in mlp.items()} == {
        place: row[2] for place, row in TABLE_II.items()
    }


def test_the_shipped_table_three_gives_the_papers_from_the_observed_cpus_counters(tmp_path):
    data = dataset(
        {"stressors": [0, 1, 2, 3]},
        coords={"observed_pool": "dram", "stress_access": "read"},
        bandwidth=lambda stressors: 1,
    )
    counters = np.full((4, 15, 4, 4), 999.0)
    counters[:, :, 2] = np.array(list(TABLE_III.values())).T[:, None]
    data = data.assign(
        counters=(("stressors", "sample", "cpu", "event"), counters), observed_cpu=data.observed_cpu + 2
    ).assign_coords(cpu=[0, 1, 2, 3], event=list(TABLE_III))
    table = values(chart(tmp_path, shipped_figure("table3"), data), "quantity", "stressors")
    assert [round(table["hit rate (%)", n], 2) for n in range(4)] == [99.87, 99.99, 99.95, 99.85]
    assert [round(table["cycles for each access", n], 2) for n in range(4)] == [4.44, 6.97, 10.59, 14.36]
