"""MEMSCOPE's findings. Its tables give their numbers. Of its figures we have only what the text says, so
those models have that shape, and take their levels from the tables where they can."""

import pytest

from memscope.results.importers.recognise import import_dataset
from tests.analysis.test_paper import TABLE_II, TABLE_III
from tests.papers.rig import Reproduction, inverted
from tests.shared_data import shared_data

KIB, MIB = 1 << 10, 1 << 20
# MB/s of a core that hits in the L2: 256 KiB, 500 times, in the cycles of Table III at 1.5 GHz.
HITTING = [256 * KIB * 500 * 1500 / cycles for cycles in TABLE_III["cycles"]]


def between(alone, beside_three, stressors):
    return alone * (beside_three / alone) ** (stressors / 3)


def fig4(at):
    alone = {"dram": 4800, "pl-dram": 900}[at.observed_pool]
    loaded = TABLE_II[at.observed_pool, at.stress_access][1] * 64_000
    if at.observed_access == "write" and at.stress_access == "read":
        loaded = 0.9 * alone
    return {"bandwidth": between(alone, loaded, at.stressors)}


def fig5(at):
    if at.observed_size <= (256 * KIB if at.stressors else MIB):
        return {"latency": 15}
    alone = {"dram": 130, "pl-dram": 140}[at.observed_pool]
    return {"latency": between(alone, TABLE_II[at.observed_pool, at.stress_access][0], at.stressors)}


def not_fig5(at):
    """Stress helps, PL-DRAM starts far behind, and the cache helps at every size."""
    alone, loaded = {"dram": (130, 100), "pl-dram": (400, 100)}[at.observed_pool]
    return {"latency": between(alone, loaded, at.stressors) * at.observed_size / (4 * MIB)}


def fig6(at):
    return {
        "bandwidth": between(*{"dram": (4800, 700), "pl-dram": (900, 800)}[at.observed_pool], at.stressors)
    }


def fig7(at):
    return {"latency": between(*{"dram": (130, 900), "pl-dram": (140, 145)}[at.observed_pool], at.stressors)}


def not_fig7(at):
    return {"latency": between(*{"dram": (130, 120), "pl-dram": (140, 900)}[at.observed_pool], at.stressors)}


def harm(at):
    """Of three stressors in a scratchpad: streaming writes do most, and reads least."""
    return 4 if at.stress_access == "write-stream" else 2 if at.stress_access.startswith("write") else 1.5


def fig8(at):
    alone = {"ocm": 1200, "bram": 500}[at.observed_pool]
    return {"bandwidth": between(alone, alone / harm(at), at.stressors)}


def fig9(at):
    alone, sensitivity = {"ocm": (100, 1), "bram": (200, 2)}[at.observed_pool]
    return {"latency": between(alone, alone * sensitivity * harm(at), at.stressors)}


def fig10(at):
    # IsolBench's megabyte has 2^20 bytes.
    rate = HITTING[at.stressors]
    return {"bandwidth": rate, "mib": rate / 1.048576, "output": "B/W = {mib:.2f} MB/s", "response": 1e8}


def not_fig10(at):
    rate = HITTING[3 - at.stressors]
    return fig10(at) | {"bandwidth": rate, "mib": rate / 2}


def fig11(at):
    return {"bandwidth": HITTING[at.stressors]}


def not_fig11(at):
    return {
        "bandwidth": HITTING[0] * (1 + at.stressors / 10) if at.case == "private" else HITTING[at.stressors]
    }


def fig12(at):
    is_protected = at.case == "private" and at.stress_access == "read"
    return {"bandwidth": between(HITTING[0], 7000 if is_protected else 1500, at.stressors)}


def fig13(at):
    if at.stress_access == "write-stream" and at.stressors > 1:
        return {"bandwidth": HITTING[0] / {2: 25, 3: 40}[at.stressors]}
    return {"bandwidth": between(HITTING[0], 7000 if at.stress_access == "read" else 1500, at.stressors)}


def not_fig13(at):
    """Streaming writes are harmless."""
    return {"bandwidth": HITTING[0]} if at.stress_access == "write-stream" else fig13(at)


def table2(at):
    latency, lines, _ = TABLE_II[at.observed_pool, at.stress_access]
    return {"latency": latency} if at.case == "chase" else {"bandwidth": lines * 64_000}


def table3(at):
    return {event: counts[at.stressors] for event, counts in TABLE_III.items()}


def not_table3(at):
    """Stress makes it miss, and yet saves cycles."""
    return table3(at) | {
        "cycles": TABLE_III["cycles"][3 - at.stressors],
        "L2D_CACHE_REFILL": 1e6 * at.stressors,
    }


def original_run(bandwidths):
    def model(at):
        return {"bandwidth": bandwidths[at.stressors]}

    return Reproduction("original-run", "zcu102", model, inverted(model, bandwidth=2000))


REPRODUCTIONS = [
    Reproduction("fig4", "zcu102", fig4, inverted(fig4, bandwidth=1000)),
    Reproduction("fig5", "zcu102", fig5, not_fig5),
    Reproduction("fig6", "zcu102", fig6, inverted(fig6, bandwidth=1000)),
    Reproduction("fig7", "zcu102", fig7, not_fig7),
    Reproduction("fig8", "zcu102", fig8, inverted(fig8, bandwidth=1000)),
    Reproduction("fig9", "zcu102", fig9, inverted(fig9, latency=200)),
    Reproduction("fig10", "zcu102", fig10, not_fig10),
    *(
        Reproduction(folder + name, "zcu102", *models)
        for folder in ("", "pvtpool/")
        for name, models in {
            "fig11": (fig11, not_fig11),
            "fig12": (fig12, inverted(fig12, bandwidth=5000)),
            "fig13": (fig13, not_fig13),
        }.items()
    ),
    Reproduction("table2", "zcu102", table2, inverted(table2, latency=150, bandwidth=300)),
    Reproduction("table3", "zcu102", table3, not_table3),
    original_run([9731, 6528, 4434, 3188]),
]


@pytest.mark.parametrize("reproduction", REPRODUCTIONS, ids=str)
def test_the_papers_data_hold_its_claims_and_the_opposite_fails_them(reproduction):
    reproduction.check()


def test_the_original_modules_own_file_is_of_this_campaign_and_holds_its_claims():
    run = import_dataset(shared_data("results", "memscope-debugfs-results.txt"))
    reproduction = original_run(run.bandwidth.squeeze().values.tolist())
    reproduction.check()
    plan = reproduction.planned.plan
    (experiment,) = plan.experiments
    for key in ("access", "size", "width"):
        for role in ("observed", "stress"):
            assert experiment.constants[f"{role}_{key}"] == run[f"{role}_{key}"].item()
    # The original numbers its pools in the order of the device tree, which the descriptor keeps.
    pools = list(reproduction.loaded.descriptor.pools)
    for role in ("observed", "stress"):
        assert experiment.constants[f"{role}_pool"] == pools[run[f"{role}_pool_id"].item()]
    assert (run["bytes"] == plan.points[0].timing.passes * run.observed_size).all()
