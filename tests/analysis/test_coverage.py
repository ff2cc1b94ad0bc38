"""In seeded simulations, the 95% bounds cover the truth in 93% of the trials, and are not uselessly wide."""

import numpy as np
import pytest

from memscope.analysis.bounds import bounded
from memscope.analysis.criterion import criterion_of
from memscope.analysis.findings import deadline_misses
from memscope.analysis.source import Source
from tests.analysis.jobs import MS, responses, task

TRIALS = 300
COVERED = 0.93
# For each way in which jobs vary: how far above the p99 its upper bound may typically lie.
WAYS = {
    "independent": ({"noise": 0.1, "drift": 0}, 1.08),
    "one in ten slow": ({"slow": 0.1, "drift": 0.03}, 1.06),
    "a rare mixture past the percentile": ({"slow": 0.02}, 1.06),
    "a rare mixture short of it": ({"slow": 0.003, "drift": 0.03}, 1.1),
    "drift like the noise": ({"noise": 0.05, "drift": 0.05}, 1.1),
    "drift far above the noise": ({"noise": 0.01, "drift": 0.1}, 1.2),
    "drift that wanders": ({"noise": 0.03, "drift": 0.05, "likeness": 0.6}, 1.3),
    "a rare mixture with drift": ({"slow": 0.02, "drift": 0.1}, 1.2),
    "bursts": ({"bursts": 0.25}, 1.4),
}


def trials(way, rounds=20, jobs=50, first_seed=1, **keys):
    """A dataset with a point for each trial."""
    return Source.of(task(*(responses(first_seed + n, rounds, jobs, **way) for n in range(TRIALS)), **keys))


def population(way, jobs=50):
    return responses(0, 1_000_000 // jobs, jobs, **way)


def covered(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


@pytest.mark.parametrize("name", WAYS)
def test_the_bounds_of_a_p99_at_the_default_samples(name):
    (way, widest), source = WAYS[name], trials(WAYS[name][0])
    criterion, truth = criterion_of(source), np.percentile(population(way), 99)
    estimates = [criterion.estimate(point) for point in criterion.points(source)]
    assert covered(estimates, truth) >= COVERED
    assert np.median([each.high for each in estimates]) < widest * truth


@pytest.mark.parametrize("name", ["independent", "drift far above the noise", "a rare mixture with drift"])
@pytest.mark.parametrize(("stat", "percent", "jobs"), [("p99", 99, 74), ("p5", 5, 15), ("median", 50, 3)])
def test_the_bounds_from_five_rounds_of_just_enough_samples(name, stat, percent, jobs):
    way = WAYS[name][0]
    source, truth = trials(way, 5, jobs), np.percentile(population(way), percent)
    estimates = [bounded(point, stat) for point in criterion_of(source).points(source)]
    assert covered(estimates, truth) >= COVERED
    farthest = [each.high / truth if percent > 50 else truth / each.low for each in estimates]
    assert np.median(farthest) < 1.7


@pytest.mark.parametrize(
    ("way", "deadline"),
    [
        ({"slow": 0.002}, 2),
        ({"slow": 0.05}, 2),
        ({"bursts": 0.25}, 1.5),
        ({"noise": 0.1, "drift": 0.05}, 1.25),
        ({"noise": 0.05, "drift": 0.05}, 1.18),
        ({"noise": 0.01, "drift": 0.1}, 1.25),
    ],
)
def test_the_bounds_of_a_miss_rate(way, deadline):
    truth = (population(way) > deadline * MS).mean()
    rates = [each.rate for each in deadline_misses(trials(way, deadline=deadline * MS)).values()]
    assert covered(rates, truth) >= COVERED
    assert np.median([each.high for each in rates]) < min(0.004 + 12 * truth, truth + 0.12)


def test_the_bounds_of_a_slowdown_of_the_p99():
    ways = {"noise": 0.05, "drift": 0.05}, {"slow": 0.03, "drift": 0.05}
    alone, stressed = trials(ways[0]), trials(ways[1], first_seed=1000)
    truth = np.percentile(population(ways[1]), 99) / np.percentile(population(ways[0]), 99)
    criterion = criterion_of(alone)
    ratios = list(map(criterion.slowdown, criterion.points(alone), criterion.points(stressed)))
    assert covered(ratios, truth) >= COVERED
    assert np.median([each.high / each.low for each in ratios]) < 1.3
