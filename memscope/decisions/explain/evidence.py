"""The rounds of several campaigns, as ratios to the victim alone. Each ratio is of one round."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import exp, log, nan
from statistics import fmean, median

import numpy as np
import xarray as xr

from memscope.analysis.criterion import Criterion, criterion_of
from memscope.analysis.findings import deadline_misses
from memscope.analysis.intervals import Ratio, paired_ratio
from memscope.analysis.source import Source
from memscope.decisions.readings import was_disturbed
from memscope.results.channel_variables import OF_CHANNELS
from memscope.results.variables import STRESS_BANDWIDTH

ALONE = "alone"
OWN_FIGURES = (*(reader.variable for reader in OF_CHANNELS), STRESS_BANDWIDTH)
"""What a stressor says of itself. The first that it has counts."""


class Evidence:
    """All of one state of the machine."""

    def __init__(self) -> None:
        self.criterion = Criterion("response")
        self.unit = "ns"
        self.rounds: list[dict[str, float]] = []
        """For each round, the victim's figure beside each neighbour that it met then."""
        self.achieved: dict[str, dict[str, list[float]]] = defaultdict(dict)
        """By neighbour and by variable, the stressor's own figure in each campaign."""
        self.jobs: Counter[str] = Counter()
        self.missed: Counter[str] = Counter()
        self.skipped_share = 0.0
        """The greatest share of any point's releases that were skipped, and so have no time."""
        self.failures: dict[str, str] = {}
        """Those for which no other work is to blame."""
        self.disturbances: dict[str, str] = {}

    def add(self, dataset: xr.Dataset) -> None:
        source = Source.of(dataset)
        self.criterion = criterion = criterion_of(source)
        self.unit = str(dataset[criterion.variable].attrs.get("units", ""))
        rounds: dict[int, dict[str, float]] = defaultdict(dict)
        for point in criterion.points(source):
            name = str(point.keys["case"])
            self.skipped_share = max(self.skipped_share, point.skipped_share)
            for number, value in enumerate(point.of_rounds(criterion.stat)):
                if value > 0:
                    rounds[number][name] = float(value)
            if point.failure and point.failure != "it has not been measured":
                causes = self.disturbances if was_disturbed(point.failure) else self.failures
                causes[name] = point.failure
        self.rounds += rounds.values()
        for misses in deadline_misses(source).values():
            self.jobs[str(misses.point.keys["case"])] += misses.jobs
            self.missed[str(misses.point.keys["case"])] += misses.missed
        for variable in (each.name for each in OWN_FIGURES if each.name in dataset):
            for point in Criterion(variable).points(source):
                if point.y.value > 0:
                    self.achieved[str(point.keys["case"])].setdefault(variable, []).append(point.y.value)

    def count(self, name: str) -> int:
        """The rounds that have both it and the victim alone."""
        return sum(name in each and ALONE in each for each in self.rounds)

    def typical(self, name: str) -> float:
        """The victim's figure beside it."""
        values = [each[name] for each in self.rounds if name in each]
        return median(values) if values else nan

    def rate(self, name: str) -> float:
        """The MB/s that its stressors moved."""
        rates = self.achieved[name].get(STRESS_BANDWIDTH.name)
        return median(rates) if rates else nan

    def slowdown(self, name: str, *, among: int = 1) -> Ratio:
        return self.contrast({name: 1}, among=among)

    def contrast(self, powers: Mapping[str, float], *, among: int = 1) -> Ratio:
        """The product of these neighbours' slowdowns, each raised to its power, within each round."""
        sign = -1 if self.criterion.better == "higher" else 1
        logarithms = [
            sign * sum(power * log(each[name] / each[ALONE]) for name, power in powers.items())
            for each in self.rounds
            if ALONE in each and powers.keys() <= each.keys()
        ]
        if not logarithms:
            return Ratio(nan)
        ratios = np.exp(logarithms)
        return paired_ratio(np.ones_like(ratios), ratios, among=among, value=exp(fmean(logarithms)))
