"""`explain`, `place --verify` and `worst-case` on tasks with a deadline. The times are made up."""

import time
import tomllib
from pathlib import Path

import numpy as np
import pytest

from memscope.decisions.characterize.survey import distinct_pools
from memscope.decisions.explain import words
from memscope.decisions.explain.answer import answer_of
from memscope.decisions.place.costs import Predicted
from memscope.decisions.place.verification import Trial, verdicts, verification_warnings
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case import hunt
from memscope.decisions.worst_case.catch import ALONE, FOUND, opening
from memscope.decisions.worst_case.search import Search
from memscope.decisions.worst_case.stressors import Stressors
from memscope.workflow.chain import Measured
from tests.analysis.jobs import MS, every_tenth_slower, responses, task
from tests.campaign.user import memscope
from tests.decisions.explain import model
from tests.decisions.made_up import M, board, profile_of

EVEN, UNEVEN = responses(1, 10, 40), every_tenth_slower(responses(2, 10, 40))
SKIPPING = np.where(np.arange(40) % 10 == 9, np.nan, EVEN)
A_TENTH_SKIPPED = (
    "Times are only of the jobs that ran, which flatters them: up to 10% of a point's releases were skipped."
)


def verified(alone, placed, deadline, stat="", period=None):
    cases = ["reference, alone", "as placed"]
    data = task(alone, placed, deadline=period, along="case", labels=cases, stat=stat or "p99")
    trial = Trial("a", None, Predicted(1.0), deadline / MS, {}, deadline, stat=stat)
    (verdict,) = verdicts({"e": trial}, {"e": data}, emulated=False)
    return verdict.text, verdict.sound


def test_a_slow_job_in_every_ten_fails_a_placement_whose_median_is_as_predicted():
    assert verified(EVEN, EVEN, 2 * MS) == ("as predicted; 0 of 400 late, a rate below 0.92%", True)
    assert verified(UNEVEN, UNEVEN, 2 * MS) == ("40 OF 400 PAST ITS DEADLINE", False)
    assert verified(EVEN, UNEVEN, 10 * MS) == ("WORSE THAN PREDICTED at the p99", False)


def test_only_a_chosen_percentile_lets_a_job_be_late():
    once = EVEN.copy()
    once[3, 3] = 3 * MS
    assert [verified(EVEN, once, 2 * MS, stat)[1] for stat in ("", "median", "p95")] == [False, False, True]


def test_the_releases_that_a_placed_task_skips_are_late():
    stalled = EVEN.copy()
    stalled[3] = [80 * MS, *[np.nan] * 39]
    assert verified(EVEN, stalled, 2 * MS, "p95", 2 * MS) == ("40 OF 400 PAST ITS DEADLINE", False)
    assert verified(EVEN, stalled, 100 * MS, "median", 2 * MS) == ("39 OF 400 PAST ITS DEADLINE", False)


def test_a_verification_says_that_its_times_leave_out_skipped_releases():
    def warnings(placed):
        data = task(EVEN, placed, deadline=2 * MS, along="case", labels=["reference, alone", "as placed"])
        trial = Trial("a", None, Predicted(1.0), 2, {}, 2 * MS)
        return verification_warnings(verdicts({"e": trial}, {"e": data}, emulated=False))

    assert (warnings(SKIPPING), warnings(EVEN)) == ([f"a: {A_TENTH_SKIPPED}"], [])


def test_explain_says_that_its_times_leave_out_skipped_releases():
    def sentences(beside):
        weighing, _, _ = model.inquire(model.Machine(model.streams))
        weighing.evidence.add(task(EVEN, beside, deadline=2 * MS, along="case", labels=["a", "b"]))
        return words.sentences(answer_of(weighing, "", emulated=False), "it")

    assert A_TENTH_SKIPPED in sentences(SKIPPING)
    assert "skipped" not in " ".join(sentences(EVEN))


def test_a_percentile_that_may_be_late_fails_without_blaming_a_job():
    few = EVEN[:, :20]
    assert verified(few, few, 2 * MS, "p99") == ("THE P99 IS NOT SHOWN TO KEEP ITS DEADLINE", False)


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ('run = { task = "sobel" }\ndeadline = "1 s"', (400, 10, "p99")),
        ('run = { task = "sobel", period = "1 s" }', (400, 10, "p99")),
        ('run = { task = "sobel" }\ndeadline = "1 s"\nstat = "median"', (30, 10, None)),
        ('run = { task = "sobel" }', (30, 10, None)),
    ],
)
def test_a_placement_is_verified_on_enough_jobs(tmp_path, monkeypatch, keys, wanted):
    monkeypatch.chdir(tmp_path)
    Path("p.json").write_text(profile_of({"dram": 256 * M}))
    Path("t.toml").write_text(f'[task.a]\nsize = "1M"\ntime = "1 ms"\nwaiting = "50%"\n{keys}')
    assert memscope("place", "p.json", "t.toml").status == 0
    (experiment,) = tomllib.loads(Path("t-verify.toml").read_text())["experiment"].values()
    assert (experiment["samples"], experiment["rounds"], experiment.get("stat")) == wanted


def test_a_task_with_a_deadline_is_not_placed_on_a_fitted_period(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.json").write_text(profile_of({"dram": 256 * M}))
    Path("t.toml").write_text('[task.a]\nrun = { task = "sobel", period = "auto" }\ndeadline = "1 s"')
    assert 't.toml:3: the period "auto" grows' in memscope("place", "p.json", "t.toml").err


def times_under(access, rounds, jobs):
    """Reads slow every job a little, flushing writes a few jobs much, and a chase makes many jobs late."""
    times = responses(1, rounds, jobs)
    if access == "write-flush":
        return every_tenth_slower(times)
    if access == "chase":
        return times * np.where(np.arange(jobs) % 5 < 2, 3, 1)
    return times * 1.5 if access == "read" else times


@pytest.mark.parametrize(
    ("stat", "access", "slowdown"), [("", "write-flush", 4), ("median", "read", 1.5), ("misses", "chase", 3)]
)
def test_the_worst_stressor_is_that_of_the_experiments_statistic(
    tmp_path, monkeypatch, stat, access, slowdown
):
    def measure(_, text, **__):
        ((title, experiment),) = tomllib.loads(text)["experiment"].items()
        shape, cases = (
            (experiment["rounds"], experiment["samples"] // experiment["rounds"]),
            experiment["cases"],
        )
        points = [times_under(keys.get("stress", {}).get("access"), *shape) for keys in cases.values()]
        data = task(*points, deadline=2 * MS, along="case", labels=list(cases), stat=stat)
        return Measured({title: data}, tmp_path, 0.01)

    monkeypatch.setattr(hunt, "warnings_of", lambda _: [])
    monkeypatch.setattr(Search, "batch", lambda *_: [])
    chain, victim = board("zcu102"), Victim({"observed": {"task": "sobel", "period": "2 ms"}}, (0,), "ram")
    chain.measure = measure
    stressors = Stressors(chain, victim, distinct_pools(chain, ["ram"]), None)
    catch = hunt.Hunt(chain, victim, stressors, time.monotonic(), 1e6).run(tmp_path / "v-worst.toml")
    assert str(catch.stressors[FOUND]).split()[0] == access
    assert catch.against(FOUND, ALONE).value == pytest.approx(slowdown, rel=0.05)
    assert (
        f"is {catch.stressors[FOUND]}, with a slowdown of {catch.against(FOUND, ALONE)}" in opening(catch)[0]
    )
