"""`verdicts.html`: the claims of many campaigns on one page, by the paper that they quote."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from memscope.analysis.claims import Judgement
from memscope.campaign.reading import Campaign
from memscope.report.claim_words import details, tally, verdict_word
from memscope.report.html import Card, write_page
from memscope.report.labels import one_line

_T = TypeVar("_T")


@dataclass(frozen=True)
class Judged:
    """A claim of a campaign, on one platform."""

    campaign: Campaign
    judgement: Judgement
    has_run: bool
    """Where no platform has run the campaign, a report of it is of some other run."""

    @property
    def paper(self) -> str:
        """What its source has before the first comma. A claim that quotes nobody goes by its campaign."""
        return one_line(self.judgement.claim.source.partition(",")[0]) or self.campaign.name


@dataclass(frozen=True)
class _Row:
    verdict: str
    platform: str
    says: str
    source: str
    measured: str
    statement: str
    """What is compared, and where."""


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    link: str
    rows: list[_Row]


def _grouped(items: Iterable[_T], key: Callable[[_T], str]) -> dict[str, list[_T]]:
    groups: dict[str, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _by_paper_and_platform(judged: Sequence[Judged]) -> dict[tuple[str, str], list[Judgement]]:
    return {
        (paper, platform): judgements
        for paper, own in _grouped(judged, lambda each: each.paper).items()
        for platform, judgements in _grouped((each.judgement for each in own), lambda j: j.platform).items()
    }


def count_lines(judged: Sequence[Judged]) -> list[str]:
    """For a terminal."""
    groups = _by_paper_and_platform(judged)
    return [f"{paper} on {platform}: {tally(own)}." for (paper, platform), own in groups.items()]


def _statement(judgement: Judgement) -> str:
    """Of a chain such as a < b < c, the two quantities whose numbers are shown."""
    claim, worst = judgement.claim, judgement.worst
    text = claim.holds.text
    if worst and worst.form != "left":
        text = f"{worst.comparison.left.text} {worst.comparison.sign} {worst.comparison.right.text}"
    limits = ", ".join(f"{name} = {' or '.join(values)}" for name, values in claim.where)
    return one_line(f"{text}, where {limits}" if limits else text)


def _row(judgement: Judgement) -> _Row:
    claim = judgement.claim
    return _Row(
        verdict=verdict_word(judgement),
        platform=judgement.platform,
        says=one_line(claim.title),
        source=one_line(claim.source),
        measured=" ".join(details(judgement, named=False)),
        statement=_statement(judgement),
    )


def _section(own: Sequence[Judged], results: Path) -> _Section:
    campaign = own[0].campaign
    report, is_current = f"{campaign.name}/report.html", any(each.has_run for each in own)
    in_order = sorted(own, key=lambda each: campaign.claims.index(each.judgement.claim))
    return _Section(
        name=campaign.name,
        title=one_line(campaign.title),
        link=quote(report) if is_current and (results / report).is_file() else "",
        rows=[_row(each.judgement) for each in in_order],
    )


def write_verdicts(out: Path, judged: Sequence[Judged], machines: Mapping[str, str]) -> None:
    """`machines` describes each platform. The reports lie in the folders beside `out`."""
    finding = f"{tally([each.judgement for each in judged])}."
    card = Card("Verdicts on the papers' findings", "", list(machines), "", finding)
    counts = {
        place: Counter(verdict_word(each) for each in own)
        for place, own in _by_paper_and_platform(judged).items()
    }
    papers = {
        paper: [_section(each, out.parent) for each in _grouped(own, lambda j: j.campaign.name).values()]
        for paper, own in _grouped(judged, lambda each: each.paper).items()
    }
    values = {"machines": machines, "counts": counts, "papers": papers}
    write_page("verdicts.html.j2", out, card=card, card_json=json.dumps(asdict(card)), **values)
