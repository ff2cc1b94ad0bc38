"""Finds the fastest of some loops with few trials, each of which is noisy."""

import time
from collections.abc import Callable, Sequence
from operator import truediv
from statistics import median

from memscope.planner.plan import Candidate

# The knobs that are turned at a time. A narrower access may gain only in a short body, so those two go
# together. The best number of streams depends on the others, so it comes up again.
_ORDER = ({"streams"}, {"body", "width"}, {"prefetch"}, {"stagger"}, {"streams"})
# Trials in a cache are quick, and there the streams matter least. So a second search begins with the body.
_SECOND_ORDER = ({"body", "width"}, {"streams"}, {"body", "width"})
_FINALISTS = 3
_PLAY_OFF_ROUNDS, _ROUNDS_AFTER_TWO_SEARCHES = 3, 7
# The loop that was written stays, unless another is faster by this factor.
_WORTH_A_CHANGE = 1.01
# In seconds. No trial of the search starts after the first, and no round of the play-off after the second.
_SEARCH_ENDS, _PLAY_OFF_ENDS = 2.5, 4.0


def fastest(
    candidates: Sequence[Candidate],
    speed_of: Callable[[Candidate], float],
    clock: Callable[[], float] = time.monotonic,
    *,
    in_a_cache: bool = False,
) -> Candidate:
    """The first candidate is the loop as it was written."""
    began = clock()

    def has_time() -> bool:
        return clock() - began < _SEARCH_ENDS

    def search(order: Sequence[set[str]]) -> list[Candidate]:
        speeds = _search(candidates, order, speed_of, has_time)
        return sorted(speeds, key=lambda each: -speeds[each])[:_FINALISTS]

    leaders, rounds = search(_ORDER), _PLAY_OFF_ROUNDS
    if in_a_cache and has_time():
        leaders, rounds = leaders + search(_SECOND_ORDER), _ROUNDS_AFTER_TWO_SEARCHES
    finalists: dict[Candidate, list[float]] = {each: [] for each in (candidates[0], *leaders)}
    if len(finalists) == 1:
        return candidates[0]
    # The search's own figures favour whichever loop was lucky, so only these count.
    for _ in range(rounds):
        for each, own in finalists.items():
            own.append(speed_of(each))
        if clock() - began > _PLAY_OFF_ENDS:
            break
    # A machine drifts by more than loops differ, so each speed is taken against its own round's.
    usual = [median(speeds) or 1 for speeds in zip(*finalists.values(), strict=True)]
    merit = {each: median(map(truediv, own, usual)) for each, own in finalists.items()}
    merit[candidates[0]] *= _WORTH_A_CHANGE
    return max(merit, key=merit.__getitem__)


def _search(
    candidates: Sequence[Candidate],
    order: Sequence[set[str]],
    speed_of: Callable[[Candidate], float],
    has_time: Callable[[], bool],
) -> dict[Candidate, float]:
    """The last speed of each that was tried. Machines drift, so the leader is tried again with each knob."""
    best, speeds = candidates[0], dict[Candidate, float]()
    for knobs in order:
        rivals = [each for each in candidates if each != best and _differences(each, best) <= knobs]
        for each in (best, *rivals) if rivals else ():
            if speeds and not has_time():
                return speeds
            speeds[each] = speed_of(each)
        best = max((best, *rivals), key=lambda each: speeds.get(each, 0))
    return speeds


def _differences(one: Candidate, other: Candidate) -> set[str]:
    pairs = zip(one.knobs._fields, one.knobs, other.knobs, strict=True)
    return {name for name, own, theirs in pairs if own != theirs}
