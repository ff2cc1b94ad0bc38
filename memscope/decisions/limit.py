"""The slowdown that matters, by which `explain` and `worst-case` are gates."""

from math import sqrt

from memscope.analysis.intervals import Ratio

USUAL_LIMIT = 1.1


def reaches(slowdown: Ratio, limit: float) -> bool:
    """Past the limit, and shown to be at least halfway there."""
    return slowdown.value >= limit and slowdown.low > sqrt(limit)
