"""What a search found, by the samples of its last measurement, and how that is said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from pathlib import Path

import xarray as xr

from memscope.analysis.criterion import Criterion, criterion_of
from memscope.analysis.intervals import Ratio
from memscope.analysis.samples import is_emulated
from memscope.analysis.source import Source
from memscope.campaign.statistic import samples_needed
from memscope.decisions.readings import has_value, misses_by_case, slowdown_of_case, times_by_case
from memscope.decisions.worst_case.stressors import Stressor
from memscope.report.criterion_words import stat_label
from memscope.report.deadlines import miss_rate

ALONE, USUAL, LETTER, FOUND = "alone", "sequential write", "best letter", "found"


@dataclass(frozen=True)
class Catch:
    stressors: Mapping[str, Stressor]
    dataset: xr.Dataset
    """Of the last measurement, which played no part in choosing the winner."""
    tried: int
    heading: str
    """What must be said first of the machine's state; empty if nothing."""
    warnings: Sequence[str]
    failed_trials: int
    report: Path

    @property
    def emulated(self) -> bool:
        return is_emulated(self.dataset)

    @cached_property
    def criterion(self) -> Criterion:
        return criterion_of(Source.of(self.dataset))

    def against(self, case: str, other: str) -> Ratio:
        return slowdown_of_case(self.dataset, self.criterion, case, other)

    @cached_property
    def worst(self) -> str:
        """The case of the search's winner, unless the fresh samples show another to be worse."""
        rivals = {case: self.against(case, FOUND) for case in (USUAL, LETTER)}
        worse = {
            case: each.value for case, each in rivals.items() if each.value > 1 and not each.may_be_noise
        }
        return FOUND if self.emulated or not worse else max(worse, key=worse.__getitem__)


def opening(catch: Catch) -> list[str]:
    """What the terminal says, for the top of the report."""
    found = f"The worst of {catch.tried:,} stressors is {catch.stressors[catch.worst]}"
    if catch.emulated:
        return [f"{found}, but an emulator's timing supports no finding."]
    overall = catch.against(catch.worst, ALONE)
    slowdown = "" if isnan(overall.value) else f", with a slowdown of {overall} on fresh samples"
    return [*filter(None, [catch.heading]), f"{found}{slowdown}.", " ".join(conclusion(catch))]


def conclusion(catch: Catch) -> list[str]:
    return [*_slowdowns(catch), *_basis(catch)]


def _slowdowns(catch: Catch) -> list[str]:
    overall, stat = catch.against(catch.worst, ALONE), catch.criterion.stat
    if isnan(overall.value):
        return [f"The {stat} takes {samples_needed(stat):,} valid samples, so no slowdown can be stated."]
    if overall.may_be_noise or overall.value < 1:
        return ["The fresh samples do not confirm that it slows the victim at all."]
    lines, times = [], times_by_case(catch.dataset)
    for case in (USUAL, LETTER):
        against = catch.against(FOUND, case)
        if isnan(against.value):
            lack = "too few valid samples" if has_value(times[case]) else "no valid sample"
            lines.append(f"The {case} has {lack} to hold it against.")
            continue
        verdict = "worse than" if against.value > 1 else "milder than"
        if against.may_be_noise:
            verdict = "not told apart from"
        if catch.stressors[case] == catch.stressors[FOUND]:
            lines.append(f"Nothing worse than the {case} was found.")
        else:
            lines.append(f"What was found is {verdict} the {case}: {against}.")
    return lines


def _basis(catch: Catch) -> list[str]:
    """What the victim is judged by, unless that is its usual median; and its missed deadlines."""
    criterion, misses, lines = catch.criterion, misses_by_case(catch.dataset), []
    if criterion.stat != "median" or Source.of(catch.dataset).shape.outline.metric:
        ranking = "The search went by missed deadlines. " if criterion.by_misses else ""
        lines.append(f"{ranking}Slowdowns are of the {stat_label(criterion.stat)} of {criterion.variable}.")
    if {ALONE, FOUND} <= misses.keys():
        found = misses[FOUND]
        lines.append(
            f"Under what was found, {found} jobs were late, {miss_rate(found)}; alone, {misses[ALONE]}."
        )
    return lines
