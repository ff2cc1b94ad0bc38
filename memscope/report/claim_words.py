"""Claims' verdicts as sentences, for the terminal, the report and JUnit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isfinite, isnan

from memscope.analysis.claims import Finding, Judgement, Verdict
from memscope.campaign.comparison import Number
from memscope.report.labels import Labels, Unit, counted, number, one_line, readable_unit

_INDENT = " " * 14
_LONGEST_REASON = 400
_ONE = {"holds": "holds", "fails": "fails", "unclear": "is unclear", "skipped": "is not judged"}
_SEVERAL = {"holds": "hold", "fails": "fail", "unclear": "are unclear", "skipped": "are not judged"}
_FORMS = {"left / right": "their ratio", "left - right": "their difference"}


def verdict_word(judgement: Judgement) -> str:
    return "not judged" if judgement.verdict is Verdict.SKIPPED else str(judgement.verdict)


def title(judgement: Judgement) -> str:
    claim = judgement.claim
    return one_line(f"{claim.title} (quoted from {claim.source})" if claim.is_quotation else claim.title)


def tally(judgements: Sequence[Judgement]) -> str:
    """`2 claims hold, 1 fails; 1 quotation is unclear`."""
    parts = []
    for noun, quoted in (("claim", False), ("quotation", True)):
        counts = Counter(each.verdict for each in judgements if each.claim.is_quotation == quoted)
        phrases: list[str] = []
        for verdict in filter(counts.get, Verdict):
            count = counts[verdict]
            subject = f"{count:,}" if phrases else counted(count, noun)
            phrases.append(f"{subject} {(_ONE if count == 1 else _SEVERAL)[verdict]}")
        parts.append(", ".join(phrases))
    return "; ".join(filter(None, parts))


def details(judgement: Judgement, *, named: bool = True) -> list[str]:
    """What was measured, where, and why that leaves it open, if it does.

    Unless they are `named`, the numbers stand without their expressions.
    """
    worst, reason = judgement.worst, one_line(judgement.reason, _LONGEST_REASON).rstrip(".")
    lines = [_numbers(worst, named=named), _place(judgement, worst)] if worst else []
    lines.append(reason and f"{reason[0].upper()}{reason[1:]}.")
    return [one_line(line) for line in lines if line]


def by_platform(judgements: Sequence[Judgement]) -> dict[str, list[Judgement]]:
    """Each platform's, under a sentence that counts their verdicts."""
    groups: dict[str, list[Judgement]] = {}
    for each in judgements:
        groups.setdefault(each.platform, []).append(each)
    return {f"On {platform}, {tally(own)}.": own for platform, own in groups.items()}


def claim_lines(judgements: Sequence[Judgement]) -> Iterator[str]:
    """For a terminal. Claims that all go unjudged for one reason share a line, as unjudged quotations do."""
    for heading, own in by_platform(judgements).items():
        if len(own) > 1 and all(
            (each.verdict, each.reason) == (Verdict.SKIPPED, own[0].reason) for each in own
        ):
            yield f"{heading.removesuffix('.')}: {one_line(own[0].reason, _LONGEST_REASON)}."
            continue
        yield heading
        unjudged = [each for each in own if _is_an_unjudged_quotation(each)]
        share_a_line = len(unjudged) > 1
        for each in own:
            if not (share_a_line and _is_an_unjudged_quotation(each)):
                yield from _own_lines(each)
        if share_a_line:
            reasons = one_line("; ".join(dict.fromkeys(each.reason for each in unjudged)), _LONGEST_REASON)
            yield f"  not judged  {len(unjudged):,} quotations: {reasons}."


def _is_an_unjudged_quotation(judgement: Judgement) -> bool:
    return judgement.claim.is_quotation and judgement.verdict is Verdict.SKIPPED


def _own_lines(judgement: Judgement) -> Iterator[str]:
    word, is_quotation = verdict_word(judgement), judgement.claim.is_quotation
    is_alarm = judgement.verdict is Verdict.FAILS and not is_quotation
    yield f"  {word.upper() if is_alarm else word}".ljust(len(_INDENT)) + title(judgement)
    yield from (_INDENT + line for line in details(judgement, named=not is_quotation))


def objections(judgements: Sequence[Judgement]) -> Iterator[str]:
    """A line for each claim that is not shown to hold, other than quotations."""
    for each in judgements:
        if each.verdict is not Verdict.HOLDS and not each.claim.is_quotation:
            yield " ".join([f'On {each.platform}, "{title(each)}" {_ONE[each.verdict]}:', *details(each)])


def _one_end(finding: Finding) -> str:
    """What is known of a percentile that has too few samples to be stated, if that decides the claim."""
    if finding.verdict is Verdict.UNCLEAR:
        return ""
    is_above = (finding.comparison.sign[0] == ">") == (finding.verdict is Verdict.HOLDS)
    end = finding.low if is_above else finding.high
    amount = readable_unit("" if finding.form == "left / right" else finding.unit, [end]).amount(end)
    subject = finding.comparison.left.text if finding.form == "left" else _FORMS[finding.form]
    return (
        f"There are too few samples to state the {finding.stat}, but by it {subject} is {amount}"
        f" or {'more' if is_above else 'less'}."
    )


def _numbers(finding: Finding, *, named: bool) -> str:
    if isnan(finding.value):
        return _one_end(finding)
    comparison, unit = finding.comparison, readable_unit(finding.unit, [finding.left])
    prefix = "" if finding.stat == "median" else f"{finding.stat} of "
    left, right = (f"{prefix}{unit.amount(value)}" for value in (finding.left, finding.right))
    both = f"{left} against {right}"
    if named:
        left = f"{prefix}{comparison.left.text} is {unit.amount(finding.left)}"
        both = f"{left}, and {prefix}{comparison.right.text} is {unit.amount(finding.right)}"
    if isinstance(comparison.right, Number):
        bound = comparison.right.text if comparison.right.unit else f"{comparison.right.text} {finding.unit}"
        claimed = comparison.about or f"{comparison.sign} {bound.strip()}"
        return f"{left}{_interval(finding, unit)}; claimed {claimed}."
    own = Unit("", 1) if finding.form == "left / right" else unit
    return (
        f"{both}; {_FORMS[finding.form]} is {own.amount(finding.value)}{_interval(finding, own)};"
        f" claimed {comparison.sign} {finding.bound:g}."
    )


def _interval(finding: Finding, unit: Unit) -> str:
    low, high = (number(end / unit.size) for end in (finding.low, finding.high))
    if isfinite(finding.low) and isfinite(finding.high):
        return f" ({low} to {high})"
    if isfinite(finding.low) or isfinite(finding.high):
        return f" ({low} or more)" if isfinite(finding.low) else f" ({high} or less)"
    return ""


def _place(judgement: Judgement, worst: Finding) -> str:
    points = judgement.findings
    if len(points) == 1:
        return ""
    names = [name for name in worst.keys if len({each.keys.get(name) for each in points}) > 1]
    parts = [worst.source.experiment] if len({each.source for each in points}) > 1 else []
    parts.append(Labels(worst.source.shape.keys).describe(worst.keys, names))
    place = ", ".join(filter(None, parts))
    alike = sum(each.verdict is worst.verdict for each in points)
    if worst.verdict is Verdict.HOLDS:
        return f"That is the nearest to the bound of {len(points):,} points: {place}."
    return f"It {_ONE[worst.verdict]} at {alike:,} of {len(points):,} points; the worst is {place}."
