"""Figures of several boards, which differ in their caches, their clusters and their numbers of CPUs."""

from functools import cache
from unittest import mock

import pytest

import memscope
from memscope.analysis.source import Source
from memscope.report.canvas import render
from memscope.report.charting import make_chart
from memscope.report.style import house_style
from memscope.results import records
from memscope.results.dataset import make_dataset
from memscope.results.identity import PointNames
from tests.analysis.jobs import MS, responses, task
from tests.papers.rig import Reproduction
from tests.report.synthetic import chart, values

KIB, MIB = 1 << 10, 1 << 20
DAYS = {"jetson-tx2": "2026-01-05", "jetson-xavier": "2026-02-09", "zcu102": "2026-03-02"}
# For each core: its L1, its last cache, the ns of a random load from DRAM, and its MHz.
CORES = {
    "a57": (32 * KIB, 2 * MIB, 145, 2000),
    "denver": (64 * KIB, 2 * MIB, 135, 2000),
    "carmel0": (64 * KIB, 4 * MIB, 126, 2265),
    "a53": (32 * KIB, MIB, 110, 1200),
}


def model(at):
    """Each stressor adds half of the time of a load from DRAM."""
    first, last, in_dram, _ = CORES[at.observed_cpus]
    if at.observed_size <= last:
        return {"latency": 2 if at.observed_size <= first else 9}
    return {"latency": in_dram * (1 + at.stressors / 2) / (1 if at.observed_order == "random" else 8)}


@cache
def fig5(board):
    """The figures' plans, and the largest buffer's points."""
    rig = Reproduction("hesoc/fig5", board, model, model)
    plan, (experiment,) = rig.planned.plan, rig.planned.plan.experiments
    ledger = rig.ledger(experiment, lambda at: model(at) if at.observed_size == 32 * MIB else None)
    data = make_dataset(plan, experiment, ledger, rig.context, {"platform": board})
    return rig.planned.figures, data.assign_attrs(measured_to=f"{DAYS[board]}T12:00:00Z")


def side_by_side(number):
    return make_chart(fig5("zcu102")[0][number], [Source.of(fig5(board)[1]) for board in DAYS])


def test_each_type_of_core_has_a_colour_and_all_stressors_have_one_style():
    drawn = side_by_side(0)
    assert drawn.channel("hue").levels == (
        ("jetson-tx2", "a57"),
        ("jetson-tx2", "denver"),
        ("jetson-xavier", "carmel0"),
        ("zcu102", "a53"),
    )
    assert drawn.channel("style").levels == ((0,), ("all",))
    assert not drawn.channel("row").names
    assert "All stressors are 5 (jetson-tx2), 7 (jetson-xavier), 3 (zcu102)." in drawn.notes
    assert (
        "Measured on 2026-01-05 (jetson-tx2), 2026-02-09 (jetson-xavier), 2026-03-02 (zcu102)." in drawn.notes
    )


def test_each_slowdown_is_of_one_board_and_spans_no_runs():
    drawn = side_by_side(1)
    found = values(drawn, "observed_cpus", "observed_order", "observed_size")
    assert [found[core, "random", 32 * MIB] for core in CORES] == pytest.approx(
        [3.5, 3.5, 4.5, 2.5], rel=0.01
    )
    assert not any(point.spans_runs for point in drawn.points)


def test_a_size_by_the_cache_is_each_boards_own(tmp_path):
    keys = 'y = "latency"\nx = "platform"\nwhere.observed_size = "LLC"'
    drawn = chart(tmp_path, keys, *(fig5(board)[1] for board in DAYS))
    assert "The observed size is 2M (jetson-tx2), 4M (jetson-xavier), 1M (zcu102)." in drawn.notes


def test_each_cluster_has_its_own_caches_marked(tmp_path):
    keys = 'kind = "line"\ny = "latency"\nrow = "observed_cpus"\nwhere.observed_order = "random"'
    with house_style():
        page = render(chart(tmp_path, keys, fig5("jetson-tx2")[1]))
    marks = [{text.get_text(): text.xy[0] for text in axes.texts} for axes in page.axes]
    assert marks == [{"L1": 32 * KIB, "L2": 2 * MIB}, {"L1": 64 * KIB, "L2": 2 * MIB}]


@pytest.mark.parametrize(("small", "shown"), [([0, 3], {0, "all"}), ([0, 1, 3], {0, 1, 3, 7})])
def test_only_a_lone_count_is_called_all_and_each_point_keeps_its_deadline(tmp_path, small, shown):
    boards = [
        task(*[responses(1, 2, 5)] * len(counts), labels=counts, platform=name, deadline=2 * MS)
        for name, counts in (("small", small), ("large", [0, 7]))
    ]
    drawn = chart(tmp_path, 'y = "response"', *boards)
    assert {point.keys["stressors"] for point in drawn.points} == shown
    assert set(drawn.deadlines) == set(drawn.points)


def store_a_run(results, campaign, board):
    """Writes the records that a run on its day would have left."""
    rig = Reproduction(campaign, board, model, model, samples=3)
    plan, folder = rig.planned.plan, results / campaign / board / "runs"
    ledger, names = rig.ledger(plan.experiments[0], model), PointNames(plan)
    with (
        mock.patch.object(records, "_now", lambda: f"{DAYS[board]}T12:00:00Z"),
        records.RecordWriter(folder, rig.context, records.Intent(), "") as writer,
    ):
        for point in range(len(plan.points)):
            cpu = plan.machine.cpus[plan.groups_of(plan.points[point])[0].cpus[0]]
            writer.write("controls", number=2 * point, cpu=cpu.id, clock=CORES[cpu.cluster][3], partners=[])
            for visit, entry in ledger.entries(point):
                name, place = names.of(point), {"round": visit.round, "batch": 0, "controls": 2 * point}
                writer.write("visit", point=name.settings, code=name.code, **place, **entry.record)


@pytest.mark.kernels
@pytest.mark.parametrize("campaign", ["hesoc/fig4", "hesoc/fig5"])
def test_boards_that_were_measured_one_by_one_are_drawn_together_without_them(tmp_path, campaign):
    for board in DAYS:
        store_a_run(tmp_path, campaign, board)
    tree = memscope.run(campaign, platform=list(DAYS), results=tmp_path, offline=True, quiet=True)
    data = tree["zcu102"]["latency"].to_dataset().sel(observed_size=32 * MIB, observed_order="random")
    assert float(data["latency_cycles"].sel(stressors=0).median()) == pytest.approx(110 * 1.2, rel=0.01)
    assert (tmp_path / campaign / "figures/latency.png").exists()
    report = (tmp_path / campaign / "report.html").read_text("utf-8")
    assert all(board in report for board in DAYS)
