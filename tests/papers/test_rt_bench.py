"""RT-Bench's findings, and MEMSCOPE's on its benchmarks. Of the figures we have only what the text says, so
the models have that shape."""

from functools import cached_property

import pytest

from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.reading import read_campaign
from tests.papers.rig import Reproduction, inverted

MB, MS = 10**6, 10**6
WORKING_SET = {"disparity": 12, "mser": 20, "localization": 1, "tracking": 15, "sift": 100}
ALONE = {"disparity": 400, "mser": 100, "localization": 200, "tracking": 300, "sift": 900}
# In Figures 6a and 6b. The text gives disparity's and sift's, and says that they are the greatest.
SLOWDOWN = {
    "mix": {"disparity": 2, "mser": 1.5, "localization": 1.1, "tracking": 1.2, "sift": 2},
    "write": {"disparity": 8, "mser": 2.5, "localization": 1.2, "tracking": 1.5, "sift": 3},
}
MISS_RATE = {
    "disparity": (0.3, 0.31),
    "mser": (0.2, 0.4),
    "localization": (0.01, 0.2),
    "tracking": (0.1, 0.11),
    "sift": (0.1, 0.11),
}
MISSES_IN_A_MILLION = {"disparity": 9000, "mser": 5000, "localization": 100, "tracking": 3000, "sift": 1000}


class WithSdVbs(Reproduction):
    @cached_property
    def read(self):
        return read_campaign(shipped_campaigns()[self.campaign], offline=True, suite="rt-bench")


def benchmark(at):
    return at.observed_task.removeprefix("sd-vbs/")


def fig3(at):
    return {"response": MS, "working_set": WORKING_SET[benchmark(at)] * MB}


def fig4(at):
    sizes = {"sim_fast": 0.1, "sim": 0.15, "sqcif": 0.5, "cif": 4, "vga": WORKING_SET["disparity"]}
    return {"response": MS, "working_set": sizes[at.observed_args] * MB}


def times(at):
    slowdown = SLOWDOWN[at.stress_access][benchmark(at)] if at.stressors else 1
    return {"response": ALONE[benchmark(at)] * MS * slowdown}


def not_times(at):
    """Stress saves the time that it cost."""
    alone = ALONE[benchmark(at)] * MS
    return {"response": 10_000 * MS - (times(at)["response"] - alone)}


def fig10(at):
    rate = MISS_RATE[benchmark(at)][bool(at.stressors)]
    return {"response": MS, "L2D_CACHE": 10**6, "L2D_CACHE_REFILL": rate * 10**6}


def not_fig10(at):
    return fig10(at) | {"L2D_CACHE_REFILL": 10**6 - fig10(at)["L2D_CACHE_REFILL"]}


def fig11(at):
    return {"response": MS, "INST_RETIRED": 10**6, "L2D_CACHE_REFILL": MISSES_IN_A_MILLION[benchmark(at)]}


def fig14(at):
    slowdowns = {"dram, stress on pl-dram": 4, "pl-dram, stress on dram": 2}
    return {"response": 100 * MS * slowdowns[at.case]} if at.case in slowdowns else None


REPRODUCTIONS = [
    WithSdVbs("rt-bench/fig3", "ryzen-5900hs", fig3, inverted(fig3, working_set=5 * MB)),
    WithSdVbs("rt-bench/fig4", "ryzen-5900hs", fig4, inverted(fig4, working_set=MB)),
    WithSdVbs("rt-bench/fig6", "ryzen-5900hs", times, not_times),
    WithSdVbs("rt-bench/fig7", "zcu102", times, not_times),
    WithSdVbs("rt-bench/fig10", "zcu102", fig10, not_fig10),
    WithSdVbs("rt-bench/fig11", "zcu102", fig11, inverted(fig11, L2D_CACHE_REFILL=2000)),
    Reproduction("fig14", "zcu102", fig14, inverted(fig14, response=300 * MS)),
]


@pytest.mark.parametrize("reproduction", REPRODUCTIONS, ids=str)
def test_the_papers_trend_holds_and_its_opposite_fails(reproduction):
    reproduction.check()


@pytest.mark.parametrize(
    ("campaign", "judged"), {"fig3": 0, "fig4": 1, "fig6": 0, "fig7": 0, "fig11": 0}.items()
)
def test_what_is_said_of_sd_vbs_is_not_judged_on_the_stand_ins(campaign, judged):
    platform = "ryzen-5900hs" if campaign in ("fig3", "fig4") else "zcu102"
    reasons = Reproduction(f"rt-bench/{campaign}", platform, fig3, fig3).planned.not_judged
    assert reasons.count("") == judged
    assert set(reasons) - {""} == {"it is about SD-VBS, and no copy of RT-Bench was given as the suite"}
