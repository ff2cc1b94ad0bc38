"""`report.html`: one page that holds its own figures, and needs neither script nor network."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from memscope.activities.load_times import CLOCK_COST, LOAD_LATENCY
from memscope.analysis.claims import Judgement
from memscope.analysis.criterion import metric_of
from memscope.analysis.findings import MAIN_VARIABLES
from memscope.analysis.points import Evaluation
from memscope.analysis.source import Source
from memscope.campaign.figure import Quantity
from memscope.report.achieved import stress_table
from memscope.report.claim_words import by_platform, details, title, verdict_word
from memscope.report.evidence import evidence_of
from memscope.report.html import Card, write_page
from memscope.report.lateness import lateness_section
from memscope.report.loaded import Loaded, load
from memscope.report.machine import machine_facts
from memscope.report.marking import timings_at
from memscope.report.marking_words import clock_notes, clock_warnings
from memscope.report.state_words import state_line
from memscope.report.summary import findings
from memscope.report.tables import Table, deadline_table, statistics_table
from memscope.report.verification import failure_lines

_OF_TIMED_LOADS = (LOAD_LATENCY.name, CLOCK_COST.name)
_PIXELS_IN_A_CSS_PIXEL = 1.4


@dataclass(frozen=True)
class _Experiment:
    name: str
    platform: str
    emulated: bool
    findings: list[str]
    warnings: list[str]
    jobs: list[Table]
    """They stand with the findings."""
    tables: list[Table]
    stress: Table | None


@dataclass(frozen=True)
class _Claim:
    verdict: str
    title: str
    details: list[str]


@dataclass(frozen=True)
class _Picture:
    name: str
    platform: str
    width: int
    png: str
    """The file's content, in base 64."""


def write_report(
    datasets: Sequence[Path],
    figures: Sequence[Path],
    out: Path,
    claims: Sequence[Judgement] = (),
    opening: Sequence[str] = (),
    home: Path = Path(),
) -> None:
    """`opening` is what a command made of its campaign, in paragraphs. They head the page.

    `home` is the campaign's folder.
    """
    loaded = [load(path, home) for path in datasets]
    sources, experiments = [each.source for each in loaded], list(map(_experiment, loaded))
    platforms: dict[str, list[Source]] = {}
    for source in sources:
        platforms.setdefault(source.platform, []).append(source)

    def attribute(name: str) -> list[str]:
        return [str(text) for source in sources if (text := source.dataset.attrs.get(name))]

    campaign = next(iter(attribute("campaign")), out.parent.name)
    real = [experiment for experiment in experiments if not experiment.emulated]
    caution = " See the report's warnings." if any(experiment.warnings for experiment in real) else ""
    found = [*opening, *(text for each in real or experiments for text in each.findings)]
    card = Card(
        title=next(iter(attribute("title")), campaign),
        campaign=campaign,
        platforms=[f"{name} (emulated)" if own[-1].emulated else name for name, own in platforms.items()],
        measured=max(attribute("measured_to"), default="")[:10],
        finding=found[0] + caution if found else "",
    )
    write_page(
        "report.html.j2",
        out,
        card=card,
        card_json=json.dumps(asdict(card)),
        opening=opening,
        claims=_claims(claims),
        experiments=experiments,
        lateness=lateness_section(sources),
        pictures=[_picture(path, out) for path in figures],
        machines={name: machine_facts([source.dataset for source in own]) for name, own in platforms.items()},
        failed_checks=_failed_checks(sources),
        evidence={name: each for name, own in platforms.items() if (each := evidence_of(own))},
        campaign_texts=list(dict.fromkeys(attribute("campaign_text"))),
    )


def _failed_checks(sources: Sequence[Source]) -> list[str]:
    """They head the page, behind only what there is to say of the machine's state."""
    failures = failure_lines(source.dataset for source in sources)
    return [*dict.fromkeys(filter(None, map(state_line, sources))), *failures] if failures else []


def _claims(judgements: Sequence[Judgement]) -> dict[str, list[_Claim]]:
    """By the sentence that heads each platform's."""
    return {
        heading: [_Claim(verdict_word(each), title(each), details(each)) for each in own]
        for heading, own in by_platform(judgements).items()
    }


def _experiment(loaded: Loaded) -> _Experiment:
    source, points = loaded.source, loaded.points
    variables = dict.fromkeys([metric_of(source), *MAIN_VARIABLES, "working_set", *_OF_TIMED_LOADS])
    return _Experiment(
        source.experiment,
        source.platform,
        source.emulated,
        findings(source, points),
        [*loaded.warnings, *_on_the_clock(source)],
        jobs=list(filter(None, [deadline_table(source)])),
        tables=[statistics_table(source, name) for name in variables if name in source.shape.variables],
        stress=stress_table(source, [point for _, point in points]),
    )


def _on_the_clock(source: Source) -> list[str]:
    if LOAD_LATENCY.name not in source.shape.variables or source.emulated:
        return []
    evaluation, quantity = Evaluation([source]), Quantity.parse(LOAD_LATENCY.name)
    timings = timings_at(evaluation.points(quantity), quantity, evaluation).values()
    return [*clock_warnings(timings), " ".join(clock_notes(timings))] if timings else []


def _picture(path: Path, report: Path) -> _Picture:
    png = path.read_bytes()
    owner = path.absolute().parent.parent
    platform = "" if owner == report.absolute().parent else owner.name
    pixels = int.from_bytes(png[16:20])  # the first field of the IHDR chunk
    return _Picture(
        path.stem, platform, round(pixels / _PIXELS_IN_A_CSS_PIXEL), base64.b64encode(png).decode()
    )
