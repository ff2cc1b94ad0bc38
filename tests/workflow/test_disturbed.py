"""A disturbed visit is not done. The stalls are written into the agent's real replies."""

from collections import Counter

import pytest

from memscope.runner import last_chances, measure
from tests.campaign.user import dataset, one_figure, run, visits, written

CAMPAIGN = f"""
observed = {{ access = "read", size = ["4K", "8K", "16K"] }}
duration = "100 us"
samples = 2
{one_figure()}"""
DISTURBED_ATTEMPTS = {4096: 0, 8192: 2, 16384: 99}


@pytest.fixture
def attempts(monkeypatch):
    """By size and round."""
    attempts, real = Counter(), measure.record_of

    def disturbing(*arguments):
        record = real(*arguments)
        part = record["parts"][0]
        attempts[part["size"], record["round"]] += 1
        disturbed = attempts[part["size"], record["round"]] <= DISTURBED_ATTEMPTS[part["size"]]
        part["stalled"] = part["elapsed"] if disturbed else [0]
        return record

    monkeypatch.setattr(measure, "record_of", disturbing)
    return attempts


def test_a_last_chance_may_take_a_share_of_the_runs_time(tmp_path, monkeypatch, attempts):
    monkeypatch.setattr(last_chances, "_SHARE_FOR_LAST_CHANCES", 1000)
    monkeypatch.setitem(DISTURBED_ATTEMPTS, 16384, 15)
    assert run(written(tmp_path, CAMPAIGN), strict=True).status == 0
    assert (attempts[16384, 0], attempts[16384, 1]) == (3, 16)


def test_a_disturbed_visit_is_made_again_and_a_point_that_stays_disturbed_fails(
    tmp_path, monkeypatch, attempts
):
    monkeypatch.setattr(last_chances, "_SHARE_FOR_LAST_CHANCES", 0)
    campaign, results = written(tmp_path, CAMPAIGN), tmp_path / "results/c/host"
    done = run(campaign, strict=True)
    assert done.status == 1
    assert (
        "1 point failed: it stayed disturbed, in 3 or more attempts at each visit: other work took"
        in done.err
    )
    assert [attempts[size, 0] for size in DISTURBED_ATTEMPTS] == [1, 3, 3]
    assert 3 <= attempts[16384, 1] <= 10
    assert [record["round"] for record in visits(results)] == [0, 0, 0, 1, 1, 1]
    data = dataset(results).squeeze()
    assert data["bandwidth"].count("sample").values.tolist() == [2, 2, 0]
    assert not (data["flags"] & 1).any()

    monkeypatch.setitem(DISTURBED_ATTEMPTS, 16384, 0)
    again = run(campaign, strict=True)
    assert (again.status, "since a point failed last time" in again.err) == (0, True)
    assert dataset(results)["bandwidth"].notnull().all()
