"""`compare` on made-up results whose machine was in known states."""

import pytest
import xarray as xr

from memscope.analysis.change import compare_sources
from memscope.analysis.findings import main_points
from memscope.analysis.leeway import working_cpus
from memscope.analysis.source import Source
from memscope.cli.compare import compare
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.results.storage import save_dataset
from tests.analysis.controlled import APART, in_state, with_unsteady
from tests.analysis.test_change import program, task
from tests.report.synthetic import dataset
from tests.results.made_up import made_up


def reader(seed, alone=1.0, stressed=1.0, attrs=None, coords=None, **state):
    """A reader that a stressor slows 2.28-fold. `alone` and `stressed` are further factors on its time."""
    data = dataset(
        {"stressors": [0, 1]},
        bandwidth=lambda stressors: 20_000 / (2.28 * stressed if stressors else alone),
        drift=0.003,
        seed=seed,
        attrs=attrs,
        coords=coords,
    )
    return in_state(data, **state)


def outcome(before, after, fail_on="change", threshold=0.1):
    result = compare_sources([(Source.of(before), Source.of(after))], threshold, fail_on)
    return result.status, [change.verdict for change in result.changes]


MOVED, SAME = "machine moved", "unchanged"


@pytest.mark.parametrize(
    ("after", "fail_on", "status", "verdicts"),
    [
        ({}, "change", 0, [SAME, SAME]),
        ({"stressed": 1.07 / 2.28, "handoff": 197}, "change", 3, [SAME, MOVED]),
        # The CPUs' being apart could hide any regression under stress, and none alone.
        ({"stressed": 1.07 / 2.28, "handoff": 197}, "worse", 3, [SAME, MOVED]),
        ({"handoff": 197}, "change", 3, [SAME, MOVED]),
        ({"alone": 1.3, "handoff": 197}, "change", 1, ["slower", MOVED]),
        ({"stressed": 1.5, "published": False}, "change", 3, [SAME, MOVED]),
        ({"alone": 1.25, "stressed": 1.25, "clock": 2400}, "worse", 3, [MOVED, MOVED]),
        ({"alone": 3, "stressed": 3, "clock": 2400}, "change", 1, ["slower", "slower"]),
        ({"alone": 1.4, "latency": 140}, "change", 3, [MOVED, MOVED]),
        # A faster clock may hide a slower program, and cannot explain one.
        ({"clock": 3750}, "worse", 3, [MOVED, MOVED]),
        ({"alone": 1.2, "clock": 3750}, "change", 1, ["slower", MOVED]),
        # Within their tolerance, the controls fail no pass; nor is what they explain called a change.
        ({"latency": 115, "handoff": 60}, "change", 0, ["unclear", "unclear"]),
        ({"alone": 1.15, "latency": 115}, "change", 3, [MOVED, "unclear"]),
        ({"alone": 1.4, "latency": 115}, "change", 1, ["slower", "unclear"]),
    ],
)
def test_a_change_is_the_programs_only_if_the_machine_cannot_explain_it(after, fail_on, status, verdicts):
    assert outcome(reader(1), reader(2, **after), fail_on) == (status, verdicts)


def test_a_move_that_can_hide_no_regression_passes():
    before = reader(1).isel(stressors=[0])
    assert outcome(before, reader(2, handoff=197).isel(stressors=[0])) == (0, [SAME])
    assert outcome(before, reader(2, clock=2400).isel(stressors=[0]), "worse") == (0, [MOVED])
    assert outcome(before, reader(2, clock=2400).isel(stressors=[0]), "change") == (3, [MOVED])


@pytest.mark.parametrize(
    ("slowdown", "shared_rounds", "status"),
    [(1.3, 0, 1), (1.3, 90, 3), (1.6, 42, 3), (3, 90, 1)],
)
def test_a_core_that_another_thread_shared_is_no_slower_program(slowdown, shared_rounds, status):
    """The rounds in which the core was shared are slower by `slowdown`; all are, if it never was."""

    def run(seed, slowdown, shared_rounds):
        data = dataset({}, bandwidth=lambda: 90_000, drift=0.003, seed=seed, rounds=90)
        order = data["round"] * 7 % 90
        shared = order < shared_rounds
        data["bandwidth"] = data["bandwidth"] / xr.where(shared | (not shared_rounds), slowdown, 1)
        return in_state(data, throughput=xr.where(shared, 13_000, 21_000))

    before, after = run(1, 1, 0), run(2, slowdown, shared_rounds)
    assert outcome(before, after)[0] == status
    assert outcome(before, after.drop_vars("control_throughput"))[0] == 1


def test_a_ping_pong_follows_the_hand_off_even_within_its_tolerance():
    coords = {"observed_access": "ping-pong"}
    before, after = reader(1, coords=coords), reader(2, 1.3, 1.3, coords=coords, handoff=45 * 1.3)
    assert outcome(before, after) == (3, [MOVED, MOVED])


def test_a_clock_that_fell_in_one_cluster_excuses_only_its_points():
    def run(seed, times, clocks):
        cpus = {"observed_cpus": ["0", "4", "6"]}
        data = dataset(cpus, latency=lambda observed_cpus: 100 * times, drift=0.003, seed=seed)
        return in_state(data, clock=xr.DataArray(clocks, dims="observed_cpus"))

    before, after = run(1, 1, [1800, 2400, 2400]), run(2, 1.5, [1800, 2400, 1600])
    assert outcome(before, after) == (1, ["slower", "slower", MOVED])


def test_missed_deadlines_on_a_slower_machine_are_not_blamed_on_the_task():
    before = in_state(task(1, [0] * 5))
    assert outcome(before, in_state(task(2, [10] * 5)))[0] == 1
    assert outcome(before, in_state(task(2, [10] * 5), clock=2400), "worse")[0] == 3


def machine(**changes):
    return {"machine": described(load_platform("zcu102")).model_copy(update=changes).model_dump_json()}


@pytest.mark.parametrize(
    "other",
    [
        {"attrs": {"label": "new firmware"}},
        {"attrs": {"kernel": "6.12"}},
        {"attrs": machine(address="board2:22")},
        {"attrs": machine(address="board1:22", serial="1f")},
        {"coords": {"observed_cpus": "4"}},
    ],
)
def test_what_is_compared_on_purpose_is_judged_whatever_its_controls(other):
    own = {"attrs": machine(address="board1:22"), "coords": {"observed_cpus": "0"}}
    other = own | {name: own[name] | value for name, value in other.items()}
    assert outcome(reader(1, **own), reader(2, 1.5, 1.5, clock=2000, **own))[0] == 3
    assert outcome(reader(1, **own), reader(2, 1.5, 1.5, clock=2000, **other)) == (1, ["slower", "slower"])


def test_a_result_without_controls_is_compared_as_it_stands():
    older = reader(1).drop_vars(["control_handoff", "control_latency", "control_clock"])
    assert outcome(older, reader(2, stressed=0.5, **APART)) == (1, [SAME, "faster"])


def test_a_failure_in_b_fails_although_the_machine_moved():
    assert outcome(in_state(program(1)), in_state(program(2, failure="signal 11"), **APART))[0] == 1


@pytest.mark.parametrize("shape", ["grid", "list"])
def test_all_that_works_beside_the_observed_cpu_is_counted(tmp_path, shape):
    text = """
    observed = { access = "read", size = "64K" }
    samples = 1
    cases.alone = {}
    cases.threads.observed.threads = 2
    cases.stress = { stress = { access = "write", size = "64K" }, stressors = 3 }
    cases.camera.background.camera = { access = "write", size = "64K", threads = 2 }
    """
    (data,) = made_up(tmp_path, text, shape=shape)
    counts = {point.keys["case"]: working_cpus(point) for _, point in main_points(Source.of(data))}
    assert counts == {"alone": 1, "threads": 2, "stress": 4, "camera": 3}


@pytest.fixture
def shown(tmp_path, capsys):
    def run(before, after):
        save_dataset(before, tmp_path / "a.nc")
        save_dataset(after, tmp_path / "b.nc")
        status = compare(tmp_path / "a.nc", tmp_path / "b.nc", figure=tmp_path / "f.png")
        return status, " ".join(capsys.readouterr().out.split())

    return run


def test_the_first_line_gives_the_move_from_the_variables_alone(shown):
    status, text = shown(reader(1), reader(2, stressed=0.47, handoff=197))
    assert text.startswith(
        "The machine changed between A and B: the hand-off between the CPUs went from 45 to 197 ns."
    )
    assert (status, "since the machine changed" in text, "any change in median" in text) == (3, True, True)


def test_two_kernels_show_their_controls_after_the_side_that_was_not_as_published(shown):
    status, text = shown(reader(1, **APART), reader(2, stressed=2, attrs={"kernel": "6.12"}))
    assert text.startswith("In A the machine was not in its published state")
    assert (status, "Control: the hand-off between the CPUs 197 ns 45 ns" in text) == (1, True)
    assert "The machine changed" not in text


def test_a_point_that_was_always_unsteady_is_no_failure_of_b(shown):
    after = reader(2)
    status, text = shown(reader(1), with_unsteady(after, after["stressors"] == 1))
    assert (status, "Unsteady in B (e: stressors = 1): the machine kept changing" in text) == (3, True), text
    assert "disturbed" not in text
