"""What rounds say about a gain, and whether more of them could change the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan, nan, sqrt

import numpy as np
from scipy.special import fdtrc

from memscope.analysis.intervals import Ratio, paired_ratio, risk_for, student
from memscope.analysis.samples import Floats
from memscope.decisions.pages.profile import Gain

NEGLIGIBLE = 0.03
"""A gain below this share of the time is not worth further rounds."""
# The rounds are looked at several times, so a search asks for more than the 95% that it reports.
_LOOKS = 2


@dataclass
class Timings:
    """For each round, a time with something in the fast memory, and the time without it."""

    before: Floats = field(default_factory=lambda: np.empty(0))
    after: Floats = field(default_factory=lambda: np.empty(0))

    def add(self, before: Floats, after: Floats) -> None:
        both = ~np.isnan(before + after)
        self.before, self.after = np.append(self.before, before[both]), np.append(self.after, after[both])

    def ratio(self, among: int = 1) -> Ratio:
        return paired_ratio(self.before, self.after, among=among) if len(self.after) else Ratio(nan)

    def saved(self, among: int = 1) -> Ratio:
        """The share of the time."""
        ratio = self.ratio(among)
        return Ratio(1 - ratio.value, 1 - ratio.high, 1 - ratio.low)

    def gain(self, time: float) -> Gain:
        saved = self.saved()
        interval = None if isnan(saved.low) else (round(time * saved.low), round(time * saved.high))
        return Gain(importance=round(time * saved.value), interval=interval)


def unsettled(timings: Sequence[Timings], best_elsewhere: float = 0) -> list[int]:
    """Those that may yet turn out to be the best, or to matter half as much as it; and the best with them."""
    saved = [each.saved(_LOOKS) for each in timings]
    best = max(range(len(saved)), key=lambda at: -1 if isnan(saved[at].value) else saved[at].value)
    matters = max(NEGLIGIBLE, best_elsewhere / 2, saved[best].value / 2)

    def is_open(at: int) -> bool:
        own = timings[at].saved()
        if isnan(own.low):
            return True
        if own.high < matters:
            return False
        rivals_the_best = at != best and own.high > saved[best].value
        return saved[at].low <= 0 or (rivals_the_best and own.high - own.low > 2 * NEGLIGIBLE)

    found = [at for at in range(len(timings)) if is_open(at)]
    return sorted({*found, best}) if found else []


def parts_differ(rounds: Floats, gain: float) -> bool | None:
    """Whether an object's parts save unlike times; None if it cannot be told yet.

    `rounds` has a row of times for each part. They are alike if a part that had half of the whole's `gain`
    to itself would have stood out. The test is an analysis of variance, with the rounds as blocks.
    """
    logarithms = np.log(rounds[:, ~np.isnan(rounds).any(axis=0)])
    parts, count = logarithms.shape
    if count < 2:
        return None
    means = logarithms.mean(axis=1)
    residuals = logarithms - means[:, None] - logarithms.mean(axis=0) + means.mean()
    freedom = (parts - 1) * (count - 1)
    noise = max(float((residuals**2).sum()) / freedom, 1e-18)
    spread = float(np.ptp(means))
    is_chance = fdtrc(parts - 1, freedom, count * float(means.var(ddof=1)) / noise) > risk_for(_LOOKS)
    if not is_chance and spread > gain / parts:
        return True
    # Only one side of this interval counts.
    margin = student(freedom, 2 * risk_for(1)) * sqrt(2 * noise / count)
    return False if spread + margin < gain * (1 + 1 / parts) / 2 else None


def share_of_gain(before: Floats, some: Floats, every: Floats) -> Ratio:
    """What `some` saves over what `every` saves, with Fieller's interval. NaN unless that is above 0."""
    both = ~np.isnan(before + some + every)
    saved = np.array([before - some, before - every])[:, both]
    if (count := saved.shape[1]) < 2:
        return Ratio(nan)
    (top, bottom), errors = saved.mean(axis=1), np.cov(saved) / count
    errors *= student(count - 1, risk_for(1)) ** 2
    square, mixed, constant = bottom**2 - errors[1, 1], top * bottom - errors[0, 1], top**2 - errors[0, 0]
    if bottom <= 0 or square <= 0:
        return Ratio(nan)
    reach = sqrt(max(mixed**2 - square * constant, 0))
    # The value comes from medians, as the two gains do that are stated beside it.
    whole, *medians = (float(np.median(each[both])) for each in (before, some, every))
    value = (whole - medians[0]) / (whole - medians[1]) if whole > medians[1] else float(top / bottom)
    return Ratio(
        value, min(float((mixed - reach) / square), value), max(float((mixed + reach) / square), value)
    )
