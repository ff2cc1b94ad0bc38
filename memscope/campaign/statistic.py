"""The names of statistics, and how many samples each takes."""

import re
from collections.abc import Sequence
from math import ceil, log

from memscope.errors import BadValueError, suggest
from memscope.inputs.units import fold

CONFIDENCE = 0.95
MISSES = "misses"
"""The share of the jobs that missed their deadline. Only an experiment can be judged by it."""
WITH_A_DEADLINE = "p99"
"""What jobs with a deadline are judged by, unless the campaign says otherwise."""

_NAMED = ("median", "mean", "min", "max")
_PERCENTILE = re.compile(r"p(?:100|[0-9]{1,2}(?:\.[0-9]{1,6})?)")
_SAME_STATISTICS = {0.0: "min", 50.0: "median", 100.0: "max"}
# By default, this many samples are expected beyond a percentile.
_SAMPLES_BEYOND = 10


def parse_statistic(value: object, further: Sequence[str] = ()) -> str:
    name, named = fold(value), (*_NAMED, *further)
    if name not in named and not _PERCENTILE.fullmatch(name):
        raise BadValueError(f'unknown statistic "{value}"', suggest(name, [*named, "p95", "p99.9"]))
    return name


def parse_judged_by(value: object) -> str:
    return usual_name(parse_statistic(value, [MISSES]))


def usual_name(stat: str) -> str:
    """A percentile that has a name of its own goes by that."""
    if not stat.startswith("p"):
        return stat
    return _SAME_STATISTICS.get(float(stat[1:]), f"p{float(stat[1:]):.8g}")


def is_percentile(stat: str) -> bool:
    """Other than the median, the least and the greatest."""
    return usual_name(stat).startswith("p")


def share_below(stat: str) -> float:
    """0.99 for `p99`."""
    return float(stat[1:]) / 100


def _share_beyond(stat: str) -> float:
    return min(share_below(stat), 1 - share_below(stat))


def samples_needed(stat: str) -> int:
    """With fewer, even the most extreme sample may well fall short of a percentile, so it is not stated."""
    if not is_percentile(stat):
        return 1
    return ceil(log((1 - CONFIDENCE) / 2) / log(1 - _share_beyond(stat)))


def can_state(stat: str, samples: float) -> bool:
    return samples >= samples_needed(stat)


def samples_to_reach(stat: str) -> int:
    """So many that one of them is expected beyond a percentile."""
    return round(1 / _share_beyond(stat)) if is_percentile(stat) else 1


def ample_samples(stat: str) -> int:
    """Enough that a percentile's bound does not rest on the one most extreme sample."""
    return _SAMPLES_BEYOND * samples_to_reach(stat) if is_percentile(stat) else 1
