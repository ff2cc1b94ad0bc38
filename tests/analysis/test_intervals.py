import numpy as np
import pytest

from memscope.analysis.bounds import Bounded, ratio_of_bounded
from memscope.analysis.intervals import Ratio, paired_ratio
from memscope.analysis.provenance import runs_of


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (Ratio(1.43, 1.38, 1.49), "1.43× (1.38–1.49)"),
        (Ratio(1.43, 0.9, 2.2), "1.43× (0.90–2.20), may be noise"),
        (Ratio(1.02, 1.003, 1.04), "1.02× (1.00–1.04), may be noise"),
        (Ratio(7.83), "7.83× (no interval), may be noise"),
        (paired_ratio(np.array([1.0]), np.array([np.nan])), "too few valid samples"),
    ],
)
def test_a_ratio_is_stated_with_its_interval(ratio, text):
    assert str(ratio) == text


def test_the_worst_of_many_equal_points_seldom_passes_for_a_slowdown():
    random = np.random.default_rng(0)
    believed = {1: 0, 30: 0}
    for _ in range(200):
        alone, *stressed = np.exp(random.normal(0, 0.1, (31, 5)))
        worst = max(stressed, key=np.median)
        for among in believed:
            believed[among] += not paired_ratio(alone, worst, among=among).may_be_noise
    assert believed[30] <= 10 < believed[1]


def test_the_runs_behind_a_point_are_read_from_its_records_ids():
    assert runs_of("ab12-3 ab12-17 cd34-2:40") == {"ab12", "cd34"}
    assert runs_of("") == set()


def test_the_errors_of_two_percentiles_add_in_quadrature_as_factors():
    ratio = ratio_of_bounded(Bounded(1, 2**-3, 2**5), Bounded(8, 8 * 2**-12, 8 * 2**4))
    assert (ratio.value, ratio.low, ratio.high) == pytest.approx((8, 8 * 2**-13, 8 * 2**5))


def test_the_ratio_of_the_widest_bounds_does_not_overflow():
    wide = Bounded(1, 1e-300, 1e300)
    ratio = ratio_of_bounded(wide, wide)
    assert 0 < ratio.low < 1e-9 < 1e9 < ratio.high < np.inf
