"""The sentence that answers memguard/deadline."""

import numpy as np
import pytest
import xarray as xr

from memscope.analysis.source import Source
from memscope.report.deadlines import largest_budgets
from tests.report.synthetic import dataset


def verdicts(*met, emulated=0):
    """Each of `met` is whether the second of two jobs kept its deadline; NaN if nothing was measured."""
    jobs = np.array([[[each if np.isnan(each) else 1, each]] for each in met], float)
    dataset = xr.Dataset(
        {
            "deadline_met": (("stress_budget", "stressors", "sample"), jobs),
            "failure": (("stress_budget", "stressors"), [["crash" * bool(np.isnan(each))] for each in met]),
        },
        {"stress_budget": ["none", "100", "200", "1000"], "stressors": [3]},
        {"emulated": emulated},
    )
    return largest_budgets(Source.of(dataset))


@pytest.mark.parametrize(
    ("met", "words"),
    [
        ((0, 1, 1, 0), "is 200 MB/s for each stressor, in 2 jobs; with 1000 MB/s, a job missed it"),
        ((1, 1, 0, 1), "is 100 MB/s for each stressor"),
        ((0, 1, 1, 1), "is 1000 MB/s for each stressor, in 2 jobs; with no budget, a job missed it"),
        ((1, 1, np.nan, 1), "with 200 MB/s, nothing was measured"),
        ((1, 0, 1, 1), "No budget is known to keep the deadline: with 100 MB/s"),
        ((1, 1, 1, 1), "even with no budget"),
    ],
)
def test_the_largest_budget_is_the_last_before_the_first_miss(met, words):
    (sentence,) = verdicts(*met)
    assert words in sentence


def test_an_emulators_budget_is_stamped():
    (sentence,) = verdicts(0, 1, 1, 0, emulated=1)
    assert sentence == f"EMULATED, so of no use for a real board: {verdicts(0, 1, 1, 0)[0]}"


def sweep(stressors=(0, 1)):
    """Late at a budget of 400 MB/s only."""
    return dataset(
        {"stress_budget": [200, 400], "stressors": list(stressors)},
        deadline_met=lambda stress_budget, stressors: not stressors or stress_budget < 400,
    )


def test_percentages_are_ordered_by_the_rates_that_they_stand_for():
    data = dataset(
        {"stress_budget": ["50%", "5%", "400"], "stressors": [1]},
        deadline_met=lambda stress_budget, **_: stress_budget != "50%",
    )
    (sentence,) = largest_budgets(Source.of(data.assign_coords(regulator_guaranteed=1200.0)))
    assert "is 400 MB/s for each stressor" in sentence
    assert "with 600 MB/s, a job missed it" in sentence


def test_a_task_that_is_late_alone_is_not_blamed_on_the_stress():
    data = sweep()
    data["deadline_met"][:, 0, :6] = 0
    assert largest_budgets(Source.of(data)) == [
        "The task is late alone, and no budget helps: 6 of 15 jobs missed the deadline with no stressor."
    ]


def test_the_verdict_says_what_is_known_of_the_task_alone():
    (sentence,) = largest_budgets(Source.of(sweep()))
    assert "is 200 MB/s" in sentence
    assert sentence.endswith("without stressors, none of 15 jobs was late.")
    (sentence,) = largest_budgets(Source.of(sweep([1])))
    assert sentence.endswith("late alone is unknown, since there is no point without stress.")


def test_each_deadline_is_judged_against_its_own_point_alone():
    data = dataset(
        {"observed_deadline": [1000, 9000], "stress_budget": [200, 400], "stressors": [0, 1]},
        deadline_met=lambda observed_deadline, **_: observed_deadline > 1000,
    )
    tight, loose = largest_budgets(Source.of(data))
    assert tight.startswith("The task is late alone")
    assert loose.startswith("No job missed its deadline")
