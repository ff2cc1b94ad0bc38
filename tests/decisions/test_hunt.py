"""The course of a search on a machine whose trials fail or are disturbed. Its times are made up."""

import time
import tomllib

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


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(hunt, "warnings_of", lambda _: [])
    batch, counts = Search.batch, iter([5])
    monkeypatch.setattr(Search, "batch", lambda self, _: batch(self, n) if (n := next(counts, 0)) else [])

    def run(*disturbed):
        def measure(name, text, **_):
            if name in disturbed:
                raise NothingMeasuredError(DISTURBED)
            ((title, experiment),) = tomllib.loads(text)["experiment"].items()
            accesses = {
                case: keys.get("stress", {}).get("access") for case, keys in experiment["cases"].items()
            }
            latency = {case: TIMES.get(access, 12) for case, access in accesses.items()}
            return Measured({title: dataset_of(latency=latency)}, tmp_path, 0.01)

        chain = board("zcu102")
        chain.measure = measure
        stressors = Stressors(chain, VICTIM, distinct_pools(chain, ["ram"]), None)
        return Hunt(chain, VICTIM, stressors, time.monotonic(), 1e6).run(tmp_path / "v-worst.toml")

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
