"""Judges a claim on the datasets of one platform.

claim = Claim.model_validate({"holds": "latency[observed_size=64M] > 3 * latency[observed_size=4K]"})
judgement = judge(claim, [Source.of(dataset)])
"""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf, isnan, nan

from memscope.analysis.claim_points import ClaimedPoint, claimed_points
from memscope.analysis.criterion import criterion_of
from memscope.analysis.intervals import risk_for
from memscope.analysis.points import Evaluation
from memscope.analysis.source import Source
from memscope.analysis.states import is_published, state_note
from memscope.campaign.claim import Claim
from memscope.campaign.comparison import Comparison
from memscope.campaign.statistic import is_percentile, samples_needed
from memscope.inputs.units import fold
from memscope.results.samples import what_it_takes
from memscope.results.schema import Coordinate

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    UNCLEAR = "unclear"
    SKIPPED = "skipped"
    """It was not judged."""


_WORST_FIRST = (Verdict.FAILS, Verdict.UNCLEAR, Verdict.HOLDS)


@dataclass(frozen=True)
class Finding:
    """One comparison at one point."""

    verdict: Verdict
    reason: str
    """Why it is unclear; otherwise empty."""
    source: Source
    keys: Mapping[str, Coordinate]
    """The point's place along the dimensions that the claim leaves free."""
    comparison: Comparison
    """Its left side is a quantity, even if the claim has the number first."""
    stat: str
    left: float
    right: float
    unit: str
    form: str
    """What `value` is: `left` if the right side is a number, and else `left / right` or `left - right`."""
    value: float
    """It and the sides that are quantities are NaN where there are too few samples for a percentile."""
    low: float
    high: float
    """The interval of `value`. An end is infinite if the samples set no limit, and NaN if none is valid."""
    bound: float
    """What `value` is compared with: the number, 1 for a ratio, or 0 for a difference."""
    rounds: int

    @property
    def room(self) -> float:
        """How far the value lies on the claimed side of the bound."""
        if isnan(self.value):
            return -inf
        return self.bound - self.value if self.comparison.sign[0] == "<" else self.value - self.bound


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    platform: str
    verdict: Verdict
    reason: str = ""
    """Why it is unclear or skipped, and what its numbers leave out, as clauses without a full stop."""
    findings: tuple[Finding, ...] = ()
    """One for each point, the worst first. Of a range, that of the end which is nearer to failing."""

    @property
    def worst(self) -> Finding | None:
        """The point that decides the verdict. None if there are no numbers to show."""
        return self.findings[0] if self.findings else None

    @property
    def stat(self) -> str:
        """The statistic at the point that decides: the claim's own, or else its experiment's."""
        return self.worst.stat if self.worst else self.claim.statistic


def judge(
    claim: Claim, sources: Sequence[Source], *, on_emulator: bool = False, in_any_state: bool = False
) -> Judgement:
    """`sources` are one platform's. A claim that names no experiment must hold in each of them.

    An emulator's results are judged only with `on_emulator`, and those of a machine that was not in its
    published state only with `in_any_state`.
    """
    platform, by_name = sources[0].platform, {fold(source.experiment): source for source in sources}
    if reason := claim.why_not_judged(platform, by_name):
        return Judgement(claim, platform, Verdict.SKIPPED, reason)
    used = [by_name[name] for name in claim.experiments(by_name)]
    if not on_emulator and any(source.emulated for source in used):
        return Judgement(claim, platform, Verdict.SKIPPED, "an emulator says nothing of speed")
    points = []
    for subject in claim.subjects(by_name):
        stat = claim.statistic_in(subject, lambda name, variable: criterion_of(by_name[name], variable).stat)
        source, evaluation = by_name[subject], evaluation_for(claim, used, stat)
        comparisons = claim.holds.comparisons
        for comparison, own in zip(comparisons, claimed_points(comparisons, evaluation, source), strict=True):
            if not own:
                return Judgement(claim, platform, Verdict.UNCLEAR, _why_no_point(comparison, source))
            points += [(source, comparison, point) for point in own]
    findings = _worst_at_each_point(points)
    if not in_any_state and (reason := _wrong_state(sources, used)):
        findings = tuple(replace(each, verdict=Verdict.UNCLEAR, reason=reason) for each in findings)
    elif claim.counts_deadlines and findings[0].verdict is Verdict.HOLDS and (reason := _late_jobs(used)):
        return Judgement(claim, platform, Verdict.UNCLEAR, reason, findings)
    reasons = filter(None, [findings[0].reason, _skipped_releases(point for *_, point in points)])
    return Judgement(claim, platform, findings[0].verdict, "; ".join(reasons), findings)


def evaluation_for(claim: Claim, sources: Sequence[Source], stat: str = "") -> Evaluation:
    where = {name: values for name, values in claim.where if name != "platform"}
    return Evaluation(sources, stat or claim.statistic, where, cases_as_baselines=True)


def exit_status(judgements: Iterable[Judgement]) -> int:
    """1 if a claim fails, and else 3 if one is unclear. Quotations do not count."""
    verdicts = {each.verdict for each in judgements if not each.claim.is_quotation}
    return 1 if Verdict.FAILS in verdicts else 3 if Verdict.UNCLEAR in verdicts else 0


def _why_no_point(comparison: Comparison, source: Source) -> str:
    lacking = (what_it_takes(term.name) for term in comparison.terms if not source.shape.offers(term.name))
    reasons = [f'it selects no measured point of the experiment "{source.experiment}"', *lacking]
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _skipped_releases(points: Iterable[ClaimedPoint]) -> str:
    if not (share := max(point.compared.skipped_share for point in points)):
        return ""
    return f"its times are of the jobs that ran, and up to {100 * share:.3g}% of the releases were skipped"


def _wrong_state(sources: Sequence[Source], used: Sequence[Source]) -> str:
    if not all(map(is_published, sources)):
        return "the machine was not in its published state"
    if any(state_note(source).several for source in used):
        return "its numbers are of more than one state of the machine; --fresh measures them in one"
    return ""


def _late_jobs(sources: Sequence[Source]) -> str:
    """Visits in another state are in no dataset, but a deadline that was missed there was still missed."""
    late = sum(state_note(source).late_jobs for source in sources)
    return f"the machine changed, and {late:,} of the jobs in its other states were late" if late else ""


def _worst_at_each_point(points: Sequence[tuple[Source, Comparison, ClaimedPoint]]) -> tuple[Finding, ...]:
    among = len({(source, *point.keys.items()) for source, _, point in points})
    findings = [_finding(*each, among) for each in points]
    findings.sort(key=lambda each: (_WORST_FIRST.index(each.verdict), each.room))
    worst: dict[object, Finding] = {}
    for finding in findings:
        worst.setdefault((finding.source, *finding.keys.items()), finding)
    return tuple(worst.values())


def _finding(source: Source, comparison: Comparison, point: ClaimedPoint, among: int) -> Finding:
    compared, satisfies = point.compared, _SIGNS[comparison.sign]
    verdict, reason, ends = Verdict.UNCLEAR, point.flaw, (nan, nan)
    if not point.flaw:
        # To hold, all points must pass, so each may take the whole risk. To fail, one of many is enough.
        ends = compared.interval(risk_for(1))
        if all(satisfies(end, point.bound) for end in ends) and len(compared.rounds) > 1:
            verdict = Verdict.HOLDS
        else:
            ends = compared.interval(risk_for(among))
            if any(satisfies(end, point.bound) for end in ends):
                reason = _doubt(point)
            else:
                verdict = Verdict.FAILS
    return Finding(
        verdict=verdict,
        reason=reason,
        source=source,
        keys=point.keys,
        comparison=comparison,
        stat=compared.stat,
        left=point.left if compared.is_stated else nan,
        right=point.right if compared.is_stated or point.form == "left" else nan,
        unit=point.unit,
        form=point.form,
        value=compared.value if compared.is_stated else nan,
        low=ends[0],
        high=ends[1],
        bound=point.bound,
        rounds=len(compared.rounds),
    )


def _doubt(point: ClaimedPoint) -> str:
    compared = point.compared
    if len(compared.rounds) < 2:
        return "an interval needs two valid rounds, and it has " + ("one" if len(compared.rounds) else "none")
    if not compared.is_stated:
        needed, fewest = samples_needed(compared.stat), compared.fewest_samples
        return f"the {compared.stat} needs {needed:,} valid samples, and it has {fewest:,}"
    if compared.skipped_share and is_percentile(compared.stat):
        return f"the {compared.stat} of all releases may lie on either side of the bound"
    if compared.is_a_sample:
        return "no sample has crossed the bound, but another round well might"
    return "its interval includes the bound; more samples and rounds would narrow it"
