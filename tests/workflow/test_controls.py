"""A run on a machine that changes. Its states are written into the agent's real replies."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

from memscope.runner import measure, repeating
from memscope.runner.time_limit import TimeLimit
from tests.campaign.steady import APART, controls_that_read
from tests.campaign.user import dataset, needs_two_cpus, one_figure, run, visits, written

pytestmark = needs_two_cpus

CAMPAIGN = f"""
observed = {{ access = "read", size = "4K" }}
stress = {{ access = "write", size = "4K" }}
stressors = [0, 1]
duration = "100 us"
samples = 10
rounds = 5
{one_figure()}"""
UNSTEADY = 64
NOT_PUBLISHED = r"The machine was not in its published state: CPU \d+ and CPU \d+ did not share the cache"


@pytest.fixture
def changing(tmp_path, monkeypatch):
    """Runs a campaign on a machine whose state is a function of the number of visits made so far.

    A stressor slows the reader 2.5 times while the CPUs share their cache, and 1.25 times while they do not.
    """
    machine, real = SimpleNamespace(made=0, state=None), measure.record_of

    def record_of(*arguments):
        record, apart = real(*arguments), machine.state(machine.made) is APART
        machine.made += 1
        stressed = any(part["role"] == "stress" for part in record["parts"])
        for part in record["parts"]:
            count = len(part["steps"])
            part |= {"stalled": [0] * count, "elapsed": [100_000] * count}
            part["steps"] = [(8000 if apart else 4000) if stressed else 10_000] * count
        return record

    monkeypatch.setattr(measure, "record_of", record_of)
    monkeypatch.setattr("memscope.runner.controls._SECONDS_BETWEEN", 0)
    monkeypatch.setattr(repeating, "_WAITING", 0.01)

    def running(state, *options, text=CAMPAIGN):
        machine.made, machine.state = 0, state
        with controls_that_read(lambda: state(machine.made)):
            done = run(written(tmp_path, text), *options, controls=True)
        assert done.status == 0, done.err
        results = tmp_path / "results/c/host"
        said = " ".join(done.out.split())
        return SimpleNamespace(said=said, made=machine.made, data=dataset(results))

    return running


def test_visits_in_another_state_are_made_again_and_never_enter_a_number(changing, tmp_path):
    done = changing(lambda made: APART if 3 <= made < 6 else {})
    # Visit 2 ended in the other state, and visit 5 began in it.
    assert done.made == 14
    assert done.said.startswith("e on host")
    assert "2.50× (2.50–2.50)" in done.said
    assert "lay between 50 and 200 ns). Its visits in other states were made again." in done.said
    assert not (done.data["flags"] & UNSTEADY).any()
    assert (done.data["control_handoff"] == 50).all()
    assert len(visits(tmp_path / "results/c/host")) == 14


def test_a_machine_that_leaves_its_published_state_for_good_is_measured_whole_in_the_other(
    changing, tmp_path
):
    done = changing(lambda made: APART if made >= 3 else {})
    assert done.made == 13
    assert re.match(NOT_PUBLISHED, done.said)
    assert "(a hand-off took 200 ns). All of these numbers are of that state." in done.said
    assert "1.25× (1.25–1.25)" in done.said
    report = (tmp_path / "results/c/report.html").read_text("utf-8")
    assert re.search(f"<p>{NOT_PUBLISHED}", report)
    redrawn = changing(lambda made: {}, "--offline")
    assert (redrawn.made, redrawn.said) == (0, done.said)


@pytest.mark.parametrize(
    ("state", "made", "left_out"),
    [
        # Rounds 0, 3 and 4 are whole in the first state.
        (lambda made: APART if 3 <= made < 6 else {}, 10, 8),
        # The second state has rounds 2, 3 and 4, but for the visit that began in the first.
        (lambda made: {"clock": 1500} if made >= 5 else {}, 11, 8),
    ],
)
def test_with_no_time_for_filling_in_only_a_majority_of_rounds_is_made_whole(
    changing, monkeypatch, state, made, left_out
):
    monkeypatch.setattr(
        measure, "Repeating", lambda *given: repeating.Repeating(*given[:-1], TimeLimit(filling=0))
    )
    done = changing(state)
    assert done.made == made
    assert "2.50× (2.50–2.50)" in done.said
    assert f"{left_out} of 20 samples are of another state, and are left out." in done.said


def test_once_the_time_for_repeats_is_over_the_planned_visits_are_still_made(changing, monkeypatch):
    limit = TimeLimit(repeats_end=0)
    monkeypatch.setattr(measure, "Repeating", lambda *given: repeating.Repeating(*given[:-1], limit))
    done = changing(lambda made: {"clock": 1500} if made >= 5 else {})
    assert done.made == 10
    assert "2.50× (2.50–2.50)" in done.said
    assert "10 of 20 samples are of another state, and are left out." in done.said


def test_rounds_that_cannot_be_made_again_are_flagged_and_left_out(changing):
    done = changing(lambda made: APART if made >= 9 else {})
    assert done.made == 10
    assert "2.50× (2.50–2.50)" in done.said
    assert "4 of 20 samples are of another state, and are left out." in done.said
    flagged = (done.data["flags"] & UNSTEADY) != 0
    assert (flagged == (done.data["round"] == 4)).all()


def test_a_machine_that_never_rests_gets_no_number_in_bounded_time_and_is_measured_anew(
    changing, monkeypatch
):
    monkeypatch.setattr(repeating, "_LEAST_SECONDS", 0.2)
    done = changing(lambda made: {"clock": 1500} if made % 2 else {})
    assert done.said.startswith(
        "The machine kept changing (the core's clock lay between 1,500 and 3,000 MHz)."
    )
    assert "×" not in done.said
    assert (done.data["flags"] & UNSTEADY).all()
    assert changing(lambda made: {}).made == 10


def test_a_core_that_is_shared_at_times_is_recorded_and_costs_no_visit(changing):
    done = changing(lambda made: {"throughput": 8000} if 3 <= made < 6 else {})
    assert (done.made, bool((done.data["flags"] & UNSTEADY).any())) == (10, False)
    assert set(np.unique(done.data["control_throughput"])) == {8000, 10_000, 12_000}


def test_late_jobs_in_another_state_are_not_hidden_by_the_repeats(changing, monkeypatch):
    shaped = measure.record_of
    text = 'observed = { task = "queens", args = "sqcif", period = "200 ms" }\nsamples = 4\nrounds = 2\n'

    def late_once(*arguments):
        record = shaped(*arguments)
        if not late:
            jobs = record["programs"][0]["jobs"]
            jobs["end"] = [release + 2_000_000_000 for release in jobs["release"]]
            jobs["start"] = jobs["release"]
            late.append(record)
        return record

    late = []
    monkeypatch.setattr(measure, "record_of", late_once)
    done = changing(lambda made: {} if made else {"clock": 600}, text=text + one_figure())
    assert done.said.startswith(
        "While the machine was in another state (the core's clock lay between 600 and"
    )
    assert "2 jobs missed the deadline" in done.said


def test_the_agent_measures_the_controls_of_this_machine(tmp_path):
    assert run(written(tmp_path, CAMPAIGN), controls=True).status == 0
    results = tmp_path / "results/c/host"
    data = dataset(results)
    assert 400 < data["control_clock"].median() < 7000
    # Even a shared core adds more than once in two cycles, and eight chains allow no more than eight.
    assert 0.5 < (data["control_throughput"] / data["control_clock"]).median() < 8.5
    assert 30 < data["control_latency"].median() < 1000
    assert 3 < data["control_handoff"].median() < 2000
    lines = map(json.loads, next(results.glob("runs/*.jsonl")).read_text().splitlines())
    measured = [each for each in lines if each["type"] == "controls"]
    own = [each["partners"][0]["own"] / each["latency"] for each in measured if "own" in each["partners"][0]]
    assert not own or np.min(own) < 0.7
