"""The course of a search on a machine whose trials fail or are disturbed. Its times are made up."""

import time
import tomllib
from types import SimpleNamespace

import pytest

from memscope.decisions.characterize.survey import distinct_pools
from memscope.decisions.victim import Victim
from memscope.decisions.worst_case import hunt
from memscope.decisions.worst_case.catch import ALONE, FOUND
from memscope.decisions.worst_case.hunt import Hunt
from memscope.decisions.worst_case.search import Search
from memscope.decisions.worst_case.stressors import Stressors
from memscope.errors import RunError
from memscope.workflow.chain import Measured
from memscope.workflow.job import NothingMeasuredError
from tests.decisions.made_up import board, dataset_of

DISTURBED = "it stayed disturbed"
VICTIM = Victim({"observed": {"access": "chase", "size": "64K"}}, (0,), "ram")
TIMES = {None: 10, "write-flush": 30, "chase": "it did not end within 60 s", "read": DISTURBED}


def made_up(text):
    """The one experiment of a campaign, and its datasets."""
    ((title, experiment),) = tomllib.loads(text)["experiment"].items()
    accesses = {case: keys.get("stress", {}).get("access") for case, keys in experiment["cases"].items()}
    latency = {case: TIMES.get(access, 12) for case, access in accesses.items()}
    return experiment, {title: dataset_of(latency=latency)}


def hunt_with(measure, began, seconds, folder):
    chain = board("zcu102")
    chain.measure = measure
    stressors = Stressors(chain, VICTIM, distinct_pools(chain, ["ram"]), None)
    return Hunt(chain, VICTIM, stressors, began, seconds).run(folder / "v-worst.toml")


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(hunt, "warnings_of", lambda _: [])
    batch, counts = Search.batch, iter([5])
    monkeypatch.setattr(Search, "batch", lambda self, _: batch(self, n) if (n := next(counts, 0)) else [])

    def run(*disturbed):
        def measure(name, text, **_):
            if name in disturbed:
                raise NothingMeasuredError(DISTURBED)
            return Measured(made_up(text)[1], tmp_path, 0.01)

        return hunt_with(measure, time.monotonic(), 1e6, tmp_path)

    return run


def test_failed_and_disturbed_trials_neither_end_a_search_nor_win_it(search):
    catch = search("batch-1", "play-off")
    assert str(catch.stressors[FOUND]).startswith("write-flush")
    assert str(catch.against(FOUND, ALONE)).startswith("3.00× (")
    (warning,) = catch.warnings
    assert warning.startswith("1 trial failed and could not be ranked. The first was chase of")


def test_a_search_without_any_valid_sample_gives_no_result(search):
    with pytest.raises(RunError, match="no trial gave a valid sample"):
        search("letters", "batch-1")


@pytest.mark.parametrize("restless", ["batch-1", "play-off", "confirmation"])
def test_a_search_ends_in_time_although_one_campaign_repeats_for_as_long_as_it_may(
    restless, tmp_path, monkeypatch
):
    seconds, build, visit = 60, 2, 0.5
    clock, measured = SimpleNamespace(now=0), []
    monkeypatch.setattr(hunt, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(hunt, "warnings_of", lambda _: [])

    def measure(name, text, limit, **_):
        experiment, datasets = made_up(text)
        began = clock.now + build
        clock.now = began + visit * experiment["rounds"] * len(experiment["cases"])
        if name == restless:
            clock.now = max(clock.now, limit.repeats_end)
        measured.append(name)
        return Measured(datasets, tmp_path, clock.now - began)

    hunt_with(measure, 0, seconds, tmp_path)
    assert restless in measured
    assert clock.now <= seconds
