"""Each shipped campaign suits the machine that it is meant for, and asks what its paper asked."""

from functools import cache

import pytest

from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.reading import read_campaign
from memscope.errors import UnsupportedError
from memscope.machine.platform import load_platform
from memscope.workflow.planning import Options
from memscope.workflow.preview import preview

NAMES = list(shipped_campaigns())
JETSONS = ("jetson-nano", "jetson-tx2", "jetson-xavier")
KIB, MIB = 1 << 10, 1 << 20
IN_GUESTS = ("memguard/fig7", "memguard/fig8", "memguard/fig9", "memguard/table2", "memguard/table3")
# What a board with four like cores and one ordinary memory lacks.
LACKS = {
    **dict.fromkeys(("fig6", "fig7"), 'no dram pool other than "ram"'),
    **dict.fromkeys(("fig8", "fig9"), 'no pool of the kind "sram"'),
    **dict.fromkeys(("pvtpool/fig11", "pvtpool/fig12", "pvtpool/fig13"), 'no pool "pvtpool"'),
    **dict.fromkeys(("fig14", "original-run"), 'no pool "dram"'),
    "hesoc/fig6": "one cluster",
    **dict.fromkeys(IN_GUESTS, 'no guest "linux"'),
    **{f"hesoc/fig{number}": 'no device "cuda:0"' for number in (3, 7, 8, 9, "10-gpu", 11)},
    **dict.fromkeys(("hesoc/fig8-xavier", "hesoc/fig10-xavier"), "none of its candidates is free"),
    "hesoc/fig11-xavier": "CPU 4 is absent",
    "hesoc/fig7-xavier": "one cluster",
    "dma": 'no device "dma:any"',
    "verify/uncached": 'maps pool "ram" as cached',
    "verify/memory-clock": "there is no memory_clock",
    **dict.fromkeys(("verify/cache-ways", "verify/throttle"), "what its resctrl offers"),
}


@cache
def planned(name, platform):
    return preview(read_campaign(shipped_campaigns()[name]), load_platform(platform), Options(), print)


def own_machines(name):
    # Only a probe finds that sensor. tests/decisions/verify has a board with one.
    if name == "verify/memory-clock":
        return []
    if name == "verify/banks":
        return ["rpi4", "rpi5", "jetson-nano", "jetson-orin"]
    # Likewise for resctrl, which tests/resctrl has.
    if name in ("verify/cache-ways", "verify/throttle"):
        return []
    if name.startswith("memguard/"):
        return ["juno"]
    if name.endswith("xavier"):
        return ["jetson-xavier"]
    if name.startswith("hesoc/"):
        # The Nano has one cluster, and is not in the paper's Figure 6.
        return JETSONS[name == "hesoc/fig6" :]
    return ["zcu102"]


def seats(name, platform):
    """For each point, the CPUs of each role that has work."""
    plan = planned(name, platform).plan
    return [
        {group.role: group.cpus for group in plan.groups_of(point) if group.role != "idle"}
        for point in plan.points
    ]


def buffers(name, platform="zcu102"):
    """The pool and size of the observed buffer and of a stressor's, in each point with stress."""
    plan = planned(name, platform).plan
    return {
        tuple(
            (plan.tables.pools[group.workload.pool].name, group.workload.size)
            for group in plan.groups_of(point)
            if group.role != "idle"
        )
        for point in plan.points
        if any(group.role == "stress" for group in plan.groups_of(point))
    }


@pytest.mark.parametrize(
    ("name", "platform"),
    [(name, each) for name in NAMES for each in own_machines(name)],
)
def test_a_campaign_plans_with_its_figures_on_its_own_machine(name, platform):
    assert planned(name, platform).plan.points
    assert planned(name, platform).figures


@pytest.mark.parametrize("name", NAMES)
def test_a_campaign_runs_on_a_plain_board_or_says_what_that_lacks(name):
    if name in LACKS:
        with pytest.raises(UnsupportedError, match=LACKS[name]):
            planned(name, "rpi4")
    else:
        assert planned(name, "rpi4").plan.points


@pytest.mark.parametrize("name", NAMES)
def test_a_campaign_has_a_title_and_a_comment(name):
    campaign = read_campaign(shipped_campaigns()[name])
    assert campaign.document.data["title"]
    assert campaign.document.text.startswith("# ")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fig4", {((pool, 4 * MIB), (pool, 4 * MIB)) for pool in ("dram", "pl-dram")}),
        ("fig6", {(("dram", 4 * MIB), ("pl-dram", 4 * MIB)), (("pl-dram", 4 * MIB), ("dram", 4 * MIB))}),
        ("fig8", {((pool, 32 * KIB), (pool, 32 * KIB)) for pool in ("ocm", "bram")}),
        ("fig9", {((pool, 32 * KIB), (pool, 32 * KIB)) for pool in ("ocm", "bram")}),
        (
            "pvtpool/fig12",
            {(("dram", 256 * KIB), ("dram", 256 * KIB)), (("pvtpool", 256 * KIB), ("dram", 4 * MIB))},
        ),
        ("pvtpool/fig13", {(("pvtpool", 256 * KIB), ("dram", 4 * MIB))}),
        ("table3", {((pool, 256 * KIB), (pool, 256 * KIB)) for pool in ("dram", "pl-dram")}),
    ],
)
def test_on_a_zcu102_the_buffers_are_the_papers(name, expected):
    assert buffers(name) == expected


def test_figure_elevens_buffers_all_fit_their_partitions():
    room = {"dram": 768 * KIB, "pvtpool": 256 * KIB}
    for observed, stressor in buffers("pvtpool/fig11"):
        for pool, limit in room.items():
            assert sum(size for name, size in (observed, *[stressor] * 3) if name == pool) <= limit
    assert {observed[0] for observed, _ in buffers("pvtpool/fig11")} == set(room)


def test_on_a_tx2_the_stressors_are_the_neighbours_or_the_other_cluster():
    plan = planned("hesoc/fig6", "jetson-tx2").plan
    seats = {
        tuple(group.cpus for group in plan.groups_of(point) if group.role != "idle") for point in plan.points
    }
    assert {((0,), (3, 4, 5)), ((0,), (1, 2)), ((1,), (2,)), ((1,), (0, 3, 4, 5))} <= seats


@pytest.mark.parametrize("name", ["fig2", "fig3", "fig7", "fig8", "fig9", "table1", "table2", "table3"])
def test_on_a_juno_memguards_tasks_and_guests_run_on_the_two_a57(name):
    # The stressors of Figures 2 and 3 only sleep, and lend their budgets.
    working = [
        cpus
        for point in seats(f"memguard/{name}", "juno")
        for role, cpus in point.items()
        if role != "stress"
    ]
    assert set(working) == ({(1,)} if name in ("fig2", "fig3", "fig9") else {(1,), (2,)})


def test_on_a_juno_the_four_weighted_cores_are_alike():
    assert {tuple(sorted(point.values())) for point in seats("memguard/fig1", "juno")} == {
        ((0,), (3,), (4,), (5,))
    }


@pytest.mark.parametrize("name", ["fig2", "fig3", "table1"])
def test_on_like_cores_memguards_campaigns_start_at_the_first(name):
    assert {point["observed"] for point in seats(f"memguard/{name}", "zcu102")} == {(0,)}


@pytest.mark.parametrize(
    ("platform", "size"), [*((each, 156 * MIB) for each in (*JETSONS, "zcu102")), ("qemu-arm64", 4 * MIB)]
)
def test_hesocs_stressors_copy_as_much_as_its_own_do_where_the_ram_allows(platform, size):
    (experiment,) = planned("hesoc/fig5", platform).plan.experiments
    assert (experiment.constants["stress_access"], experiment.constants["stress_size"]) == ("memcpy", size)


def test_on_a_xavier_one_of_the_four_like_clusters_is_observed():
    assert {point["observed"] for point in seats("hesoc/fig4", "jetson-xavier")} == {(0,)}


def test_on_a_xavier_four_cores_drive_the_engines_and_three_stress():
    engines = {"dla0": (1,), "dla1": (2,), "pva": (3,), "gpu": (4,)}
    assert {"observed": (0,), **engines, "stress": (5, 6, 7)} in seats("hesoc/fig8-xavier", "jetson-xavier")


def test_on_a_tx2_the_denvers_join_in_after_the_four_a57():
    sets = {frozenset(point["observed"]) for point in seats("hesoc/fig3", "jetson-tx2")}
    assert sets == {frozenset((0, 3, 4, 5, 1, 2)[:count]) for count in range(1, 7)}


@pytest.mark.parametrize("number", [4, 5, 6, 7, 8, 9, 10])
def test_on_a_tx2_both_an_a57_and_a_denver_are_observed(number):
    assert {point["observed"] for point in seats(f"hesoc/fig{number}", "jetson-tx2")} == {(0,), (1,)}


@pytest.mark.parametrize(
    ("name", "platform", "islands"),
    [("hesoc/fig7", "jetson-tx2", [{0, 3, 4, 5}, {1, 2}]), ("hesoc/fig7-xavier", "jetson-xavier", [{0, 1}])],
)
def test_accelerators_are_driven_from_another_island_than_the_observed(name, platform, islands):
    driven = [point for point in seats(name, platform) if len(point) > 1]
    assert driven
    for point in driven:
        (home,) = (island for island in islands if point["observed"][0] in island)
        assert not home & {cpu for role, cpus in point.items() if role != "observed" for cpu in cpus}


def test_cache_edges_needs_no_cache_sizes(tmp_path):
    board = tmp_path / "board.yaml"
    board.write_text("arch: aarch64\nclusters:\n  a53: {cpus: 0-3, core: Cortex-A53}\n")
    assert planned("cache-edges", str(board)).plan.points
    with pytest.raises(UnsupportedError, match="no LLC of known size"):
        planned("latency", str(board))
