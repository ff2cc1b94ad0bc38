"""`worst-case`, `characterize` and `place` on a ZCU102 that changes its state. All times are made up."""

import io
import json
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import xarray as xr

from memscope.cli import characterize as characterize_command
from memscope.cli.verdicts import Answer
from memscope.decisions.characterize import hierarchy, survey
from memscope.decisions.characterize.page import write_profile_page
from memscope.decisions.characterize.survey import distinct_pools
from memscope.decisions.place.advice import state_heading
from memscope.decisions.place.costs import Predicted
from memscope.decisions.place.sensitivity import measure_tasks
from memscope.decisions.place.situation import Situation
from memscope.decisions.place.taskset import read_taskset
from memscope.decisions.place.verification import Trial, verdicts, verification_heading
from memscope.decisions.profile import Profile, State, read_profile
from memscope.decisions.states import change_between, profile_heading, state_of
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case import hunt
from memscope.decisions.worst_case.data import catch_json
from memscope.decisions.worst_case.hunt import ALONE, FOUND, USUAL, Hunt
from memscope.decisions.worst_case.rankings import Rankings
from memscope.decisions.worst_case.stressors import Stressors
from memscope.errors import RunError
from memscope.workflow.chain import Measured
from tests.analysis.controlled import APART, in_state, with_unsteady
from tests.campaign.user import memscope
from tests.decisions.made_up import M, board, dataset_of, profile_of
from tests.results.made_up import made_up

SLOW = {"clock": 1500}
UNSTEADY = {"unsteady": True}
PUBLISHED = State(published=True, working_cpus=4, handoff_ns=45, latency_ns=100, clock_mhz=3000)
MOVED_APART = PUBLISHED.model_copy(update={"published": False, "handoff_ns": 197})


def cases_in(state, stressors, **variables):
    """`stressors` has each case's count. With `unsteady`, the last case has no sample in the state."""
    data = dataset_of(**variables)
    data = data.assign_coords(stressors=("case", [stressors[case] for case in data["case"].values]))
    data = data.assign(observed_cpu=xr.zeros_like(data["stressors"]))
    data = in_state(data, **{name: value for name, value in state.items() if name != "unsteady"})
    return with_unsteady(data, data["case"] == data["case"][-1].item()) if "unsteady" in state else data


class Moving:
    """A board whose campaigns meet the states that `course` lists by their names; else the usual one."""

    def __init__(self, folder, course, datasets):
        self.chain, self.measured = board("zcu102"), []
        self.chain.measure = self._measure
        self._folder, self._datasets = folder, datasets
        self._course = {name: iter(states) for name, states in course.items()}

    def _measure(self, name, text, **_):
        self.measured.append(name)
        state = next(self._course.get(name, iter(())), {})
        return Measured(self._datasets(name, text, state), self._folder, 0.01)


def by_cases(time_of):
    def datasets(_, text, state):
        found = {}
        for title, experiment in tomllib.loads(text)["experiment"].items():
            cases = experiment["cases"]
            counts = {case: keys.get("stressors", 0) for case, keys in cases.items()}
            counts = {case: 3 if count == "all" else count for case, count in counts.items()}
            times = {case: time_of(keys.get("stress", {}), state) for case, keys in cases.items()}
            found[title] = cases_in(state, counts, latency=times, bandwidth=times)
        return found

    return datasets


def victims_time(stress, state):
    """Flushing writes are worst, but reads while the CPUs are apart. A slow clock makes all far slower."""
    access = stress.get("access")
    if state == APART:
        return {None: 10, "read": 11}.get(access, 10.5)
    return {None: 10, "write-flush": 30}.get(access, 12) * (10 if state == SLOW else 1)


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(hunt, "warnings_of", lambda _: [])
    batch = Rankings.batch

    def run(course, seconds=1e6, time_of=victims_time, batches=2):
        counts = iter([10] * batches)
        monkeypatch.setattr(
            Rankings, "batch", lambda self, _: batch(self, n) if (n := next(counts, 0)) else []
        )
        machine = Moving(tmp_path, course, by_cases(time_of))
        victim = Victim({"observed": {"access": "chase", "size": "64K"}}, (0,), "ram")
        stressors = Stressors(machine.chain, victim, distinct_pools(machine.chain, ["ram"]), None)
        catch = Hunt(machine.chain, victim, stressors, time.monotonic(), seconds).run(
            tmp_path / "v-worst.toml"
        )
        return str(catch.stressors[FOUND]).split()[0], catch, machine.measured

    return run


def test_trials_on_a_slow_clock_do_not_outrank_those_on_the_usual_one(search):
    found, catch, _ = search({"batch-2": [SLOW], "play-off": [APART]})
    assert (found, catch.heading) == ("write-flush", "")
    assert catch.against(FOUND, ALONE).value == pytest.approx(3)
    assert catch.warnings[0].startswith("The machine was in 2 states during the search")


def test_the_letters_are_tried_again_once_the_published_state_is_met(search):
    found, catch, _ = search({"letters": [APART], "play-off": [APART]})
    assert (found, catch.heading) == ("write-flush", "")


def fast_writes_are_worst(stress, state):
    """One of the strongest known stressors, which does nothing while the CPUs are apart."""
    is_it = (stress.get("access"), stress.get("width"), stress.get("streams")) == ("write-nt", "max", 4)
    if state == APART:
        return {None: 10, "read": 11, "write-nt": 10}.get(stress.get("access"), 10.5)
    return 50 if is_it else 12 if stress else 10


@pytest.mark.parametrize("apart", [("batch-1",), ("letters", "batch-1")])
def test_the_strongest_stressors_are_tried_in_each_state(search, apart):
    course = {name: [APART] for name in apart}
    found, catch, _ = search(course, time_of=fast_writes_are_worst, batches=4)
    assert (found, catch.against(FOUND, ALONE).value) == ("write-nt", pytest.approx(5))


def test_a_letter_that_is_worse_on_fresh_samples_is_the_answer(search, monkeypatch):
    def time_of(stress, state):
        if state == SLOW and stress:
            return 11 if stress["access"] == "write-nt" else 20
        return fast_writes_are_worst(stress, state)

    monkeypatch.setattr(Hunt, "_rounds_left", lambda *_: 4)
    found, catch, _ = search({"confirmation": [SLOW]}, time_of=time_of)
    answer = catch_json(catch)
    assert (found, answer["slowdown"]) == ("write-nt", pytest.approx(2))
    assert f"is {catch.stressors[USUAL]}, with a slowdown of 2.00×" in answer["conclusion"]
    assert "What was found is milder than the best letter" in answer["conclusion"]


def test_a_last_measurement_in_the_wrong_state_is_made_again(search):
    _, catch, measured = search({"confirmation": [APART, UNSTEADY]})
    assert (measured.count("confirmation"), catch.heading) == (3, "")
    assert catch.against(FOUND, ALONE).value == pytest.approx(3)


def test_without_time_for_that_the_answer_begins_with_its_state(search, monkeypatch):
    monkeypatch.setattr(Hunt, "_rounds_left", lambda *_: 4)
    found, catch, measured = search({"confirmation": [APART]})
    assert (found, measured.count("confirmation")) == ("write-flush", 1)
    assert catch.heading.startswith("The machine was not in its published state")
    assert (
        "After the stressors were chosen, the hand-off between the CPUs went from 45 to 197" in catch.heading
    )


def test_a_machine_that_is_never_as_published_is_searched_as_it_is(search):
    names = ("letters", "batch-1", "batch-2", "play-off", "confirmation")
    found, catch, measured = search({name: [APART] for name in names})
    assert (found, measured.count("confirmation"), catch.warnings) == ("read", 1, [])
    assert ("not in its published state" in catch.heading, "chosen" in catch.heading) == (True, False)


def test_a_winner_without_a_steady_sample_is_not_confirmed(search):
    with pytest.raises(RunError, match='in the case "found": the machine kept changing'):
        search({"confirmation": [UNSTEADY] * 3})


def test_a_farther_stressor_is_no_change_of_the_machine():
    def batch(**handoffs):
        handoff = xr.DataArray(list(handoffs.values()), dims="case")
        counts = {case: 3 if case == "all" else 1 for case in handoffs}
        return state_of(cases_in({"handoff": handoff}, counts, latency=dict.fromkeys(handoffs, 10)))

    near = batch(all=200, a=40, b=40)
    assert change_between(near, batch(all=200, a=200, b=200)) == change_between(near, batch(a=40)) == ""
    assert change_between(near, batch(all=40, a=40)) == "the hand-off between the CPUs went from 200 to 40 ns"


@pytest.fixture
def characterize(tmp_path, monkeypatch):
    for part in ("small", "large"):
        monkeypatch.setitem(hierarchy._TIMING, part, {"rounds": 1, "samples": 2})
    monkeypatch.setattr(survey, "warnings_of", lambda _: [])
    sweeps = {}

    def datasets(name, text, state):
        if name == "pools":
            found = by_cases(
                lambda stress, state: 100 * (1.07 if state == APART else 2.28) if stress else 100
            )
            return {
                title: each.assign_attrs(measured_to="") for title, each in found(name, text, state).items()
            }
        if name not in sweeps:
            (folder := tmp_path / name).mkdir()
            sweeps[name] = {each.attrs["experiment"]: each for each in made_up(folder, text)}
        found = {
            title: in_state(each, **({} if "unsteady" in state else state))
            for title, each in sweeps[name].items()
        }
        if "unsteady" in state:
            own = found["a53 caches"]
            small = own["observed_size"] <= 32 << 10
            faster = own.assign(latency=own["latency"].where(~small, own["latency"] / 100))
            found["a53 caches"] = with_unsteady(faster, small & (own["observed_cpu"] >= 0))
        return found

    def run(**course):
        machine = Moving(tmp_path, course, datasets)
        return survey.characterize(machine.chain, ["ram"], []).profile, machine.measured

    return run


def slowdown_of(profile):
    return profile.clusters["a53"].pools["ram"].slowdown["ram"].latency


def test_pools_that_missed_the_published_state_are_measured_again(characterize, tmp_path):
    profile, measured = characterize(pools=[APART])
    assert (measured, slowdown_of(profile), profile_heading(profile)) == (
        ["caches", "sizing", "pools", "pools"],
        2.28,
        "",
    )
    (tmp_path / "profile.json").write_text(profile.text())
    assert read_profile(tmp_path).clusters["a53"].state == PUBLISHED


def test_a_profile_of_two_states_says_which_figures_are_of_which(characterize, tmp_path):
    profile, _ = characterize(pools=[APART, APART])
    cluster = profile.clusters["a53"]
    assert (slowdown_of(profile), cluster.state, cluster.sweep_state) == (1.07, MOVED_APART, PUBLISHED)
    write_profile_page(profile, [], tmp_path / "report.html")
    header = (tmp_path / "report.html").read_text().partition("<header>")[2].partition("</header>")[0]
    assert "the machine was not in its published state" in header
    assert "The caches, the TLBs and the size of the victim in the cache of a53" in header


def test_a_sweep_takes_no_sample_from_another_state(characterize):
    profile, measured = characterize(caches=[UNSTEADY, UNSTEADY])
    assert [cache.size for cache in profile.clusters["a53"].caches] == [None, None]
    assert measured == ["caches", "caches", "sizing", "pools"]
    assert any("7 points had no value in the machine's state" in each for each in profile.warnings)


def test_no_profile_is_written_with_a_figure_that_was_always_unsteady(characterize):
    with pytest.raises(RunError, match="the machine kept changing"):
        characterize(pools=[UNSTEADY, UNSTEADY])


def profile_in(state):
    profile = json.loads(profile_of({"dram": 256 * M}, {"dram": 0x1000_0000}))
    profile["clusters"]["a53"]["state"] = state.model_dump()
    return Profile.model_validate(profile)


@pytest.mark.parametrize(
    ("course", "status", "start"),
    [
        ([SLOW], 0, "Since a53 was profiled, the core's clock went from 3,000 to 1,500 MHz."),
        ([UNSTEADY, UNSTEADY], 3, "profile now"),
    ],
)
def test_check_names_a_moved_control_and_judges_no_unsteady_figure(tmp_path, capsys, course, status, start):
    def datasets(_, text, state):
        values = {"dram latency": 100, "dram read": 2000, "dram write": 2000}
        data = cases_in(state, dict.fromkeys(values, 0), latency=values, bandwidth=values)
        return {"a53": data.isel(sample=slice(4))}

    chain = Moving(tmp_path, {"check": course}, datasets).chain
    answer = Answer("check", None, io.StringIO())
    assert characterize_command._check(chain, profile_in(PUBLISHED), 0.3, answer) == status
    whole = json.loads(answer.json_to.getvalue())
    assert whole["result"] == ("unclear" if status else "pass")
    assert len(whole["findings"]) + len(whole["unsteady"]) == 3
    first = whole["findings"][0]
    assert (first["now"], first["unit"]) == (pytest.approx(100, rel=0.01), "ns")
    assert " ".join(capsys.readouterr().out.split()).startswith(start)


def test_advice_from_a_profile_of_the_wrong_state_says_so_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.json").write_text(profile_in(MOVED_APART).text())
    Path("t.toml").write_text('[task.a]\nsize = "8M"\nwaiting = "50%"\n')
    done = memscope("place", "p.json", "t.toml")
    assert done.out.startswith("When the profile was made, the machine was not in its published state")
    state = json.loads(Path("results/place/t/placement.json").read_text())["tasks"]["a"]["state"]
    assert (done.status, state["published"]) == (0, False)


@pytest.mark.parametrize(
    ("course", "heading"),
    [
        ([APART], ""),
        ([APART, APART], "When the tasks were measured, the machine was not in its published state"),
        ([SLOW], "Between the profile and the tasks' runs, the core's clock went from 3,000 to 1,500 MHz."),
    ],
)
def test_a_task_that_is_measured_in_another_state_than_the_profile_is_named(
    tmp_path, monkeypatch, course, heading
):
    monkeypatch.setattr("memscope.decisions.place.sensitivity.warnings_of", lambda _: [])
    (tmp_path / "t.toml").write_text('[task.a]\nrun = { access = "chase" }\nsize = "8M"\n')
    situation = Situation(read_taskset(tmp_path / "t.toml"), profile_in(PUBLISHED))
    chain = Moving(tmp_path, {"sensitivity": course}, by_cases(victims_time)).chain
    said = state_heading(replace(situation, measured=measure_tasks(chain, situation)))
    assert (said[: len(heading)], 'predicted for "a"' in said) == (heading, bool(heading))


@pytest.mark.parametrize(
    ("predicted_in", "state", "slowdown", "deadline", "sound"),
    [
        (PUBLISHED, {}, 2, None, True),
        (PUBLISHED, {}, 2.4, None, False),
        (PUBLISHED, APART, 1.07, None, None),
        (None, APART, 1.07, None, None),
        (MOVED_APART, APART, 2, None, None),
        (MOVED_APART, APART, 4, None, False),
        (MOVED_APART, {}, 4, None, None),
        (MOVED_APART, {}, 4, 3000, False),
        (PUBLISHED, {"clock": 2400}, 2.4, None, None),
        (PUBLISHED, {"clock": 2400}, 6, None, False),
        (PUBLISHED, {"clock": 2400}, 1.2, None, True),
        (PUBLISHED, {"clock": 2400}, 1.2, 1100, None),
        (PUBLISHED, {"clock": 2400}, 1.2, 700, False),
        (PUBLISHED, UNSTEADY, 2, None, None),
    ],
)
def test_a_verdict_stands_only_if_the_machine_cannot_explain_it(
    predicted_in, state, slowdown, deadline, sound
):
    times = {"reference, alone": 1000, "as placed": 1000 * slowdown}
    datasets = {"e": cases_in(state, dict(zip(times, (0, 3), strict=True)), response=times)}
    found = {"e": Trial("a", None, Predicted(2.0), None, {}, deadline, predicted_in)}
    (verdict,) = verdicts(found, datasets, emulated=False)
    assert (verdict.sound, verdict.text.startswith("cannot tell")) == (sound, sound is None)
    assert bool(verification_heading(found, datasets)) == (bool(state) or predicted_in != PUBLISHED)
