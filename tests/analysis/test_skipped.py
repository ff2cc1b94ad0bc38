"""A time covers only the jobs that ran. Whatever states one says so, where releases were skipped."""

from math import inf

import numpy as np
import pytest

from memscope.analysis.pairing import Pairing
from memscope.analysis.source import Source
from memscope.report.claim_words import details
from memscope.report.comparison import comparison_warnings
from memscope.report.summary_data import summary_rows
from memscope.report.tables import statistics_table
from tests.analysis.jobs import responses, task
from tests.analysis.test_criterion import claimed, compared
from tests.report.synthetic import chart
from tests.report.test_headline import lines

NOTE = (
    "Times are only of the jobs that ran, which flatters them: up to 10% of a point's releases were skipped."
)


def skipping(count):
    """1,000 releases, of which so many are skipped. The others take about 1 ms."""
    times = responses(2)
    times.ravel()[:: 1000 // count] = np.nan
    return times


def wakeups(*points):
    """They have no deadline, so nothing counts misses."""
    data = task(*points, deadline=None, stat="p99").rename(response="latency").assign(activity="wakeup")
    return data.assign(time=data["latency"].fillna(0))


@pytest.fixture(params=["response", "latency"])
def timed(request):
    """The variable, and a dataset in which a tenth of the releases under stress is skipped."""
    return request.param, (task if request.param == "response" else wakeups)(responses(1), skipping(100))


def test_the_tables_say_so(timed):
    name, data = timed
    printed = " ".join(lines(data))
    assert printed.count("10% skipped") == 1
    assert NOTE in printed
    assert NOTE in statistics_table(Source.of(data), name).note
    assert "skipped releases" in next(summary_rows(Source.of(data)))["remark"]


@pytest.mark.parametrize(
    "keys",
    [
        'y = "T"',
        'y = "T / 1000"',
        'y = "T[stressors=0] / T[stressors=1]"',
        'y = "T"\nwhere.stressors = 0\nrelative_to.stressors = 1',
        'y = "T"\nkind = "table"',
    ],
)
def test_a_figure_says_so_whatever_it_makes_of_the_times(tmp_path, timed, keys):
    name, data = timed
    drawn = chart(tmp_path, f'stat = "p99"\n{keys.replace("T", name)}', data)
    assert NOTE in drawn.notes
    assert "of the jobs that ran" in drawn.points[0].keys["quantity"]


def test_a_figure_of_other_points_does_not(tmp_path, timed):
    name, data = timed
    drawn = chart(tmp_path, f'y = "{name}"\nstat = "p99"\nwhere.stressors = 0', data)
    assert "ran" not in " ".join([*drawn.notes, drawn.points[0].keys["quantity"]])


@pytest.mark.parametrize("holds", ["T < 2 ms", "T / 1000 < 2000", "T[stressors=1] < 2 * T[stressors=0]"])
def test_a_p99_is_not_shown_to_be_below_a_bound(timed, holds):
    name, data = timed
    judgement = claimed(holds.replace("T", name), data, stat="p99")
    assert (judgement.verdict, judgement.worst.high) == ("unclear", inf)
    assert "up to 10% of the releases were skipped" in details(judgement)[-1]


@pytest.mark.parametrize(
    ("skipped", "holds", "stat", "verdict"),
    [
        (1, "response < 2 ms", "p99", "holds"),
        (10, "response < 2 ms", "p99", "unclear"),
        (100, "response > 0.9 ms", "p99", "holds"),
        (100, "response < 0.9 ms", "p99", "fails"),
        (100, "response < 2 ms", "median", "holds"),
    ],
)
def test_a_claim_is_decided_where_the_skipped_releases_cannot_change_it(skipped, holds, stat, verdict):
    judgement = claimed(holds, task(skipping(skipped)), stat=stat)
    assert judgement.verdict == verdict
    assert "its times are of the jobs that ran" in judgement.reason


def test_compare_names_the_side():
    sides = wakeups(responses(1)), wakeups(skipping(100))
    warnings = comparison_warnings(compared(*sides), Pairing([tuple(map(Source.of, sides))], [], []))
    assert [line for line in warnings if NOTE in line] == [f"B: {NOTE}"]
