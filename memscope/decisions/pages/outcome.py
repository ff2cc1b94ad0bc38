"""What `pages` has found, in words, tables and JSON."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from memscope.activities.memories import HUGE, parse_memory
from memscope.analysis.intervals import Ratio
from memscope.decisions.listing import Listing
from memscope.decisions.pages.choice import Offer
from memscope.decisions.pages.profile import PAGES_FILE, Gain, Object, PageProfile
from memscope.decisions.profile import EMULATED
from memscope.inputs.units import format_size, format_time
from memscope.report.labels import counted

PLACEMENT_FILE = "placement.json"
_FOR_PEOPLE = {"name", "kind", "size", "copies", "importance", "interval", "function", "file", "line"}


@dataclass(frozen=True)
class Confirmation:
    """From runs that had no part in the choice. The first two are shares of the time that were saved."""

    placed: Ratio
    everything: Ratio
    """NaN if the fast memory cannot hold all."""
    share: Ratio
    warnings: Sequence[str]


@dataclass(frozen=True)
class Outcome:
    profile: PageProfile
    choice: Sequence[Offer]
    confirmation: Confirmation | None
    """None if nothing was worth placing."""
    cut_short: bool
    folder: Path
    library: Path | None
    campaign: Path | None

    @property
    def spent(self) -> int:
        return sum(each.cost for each in self.choice)

    @property
    def total(self) -> int:
        """What all objects together would take of the fast memory."""
        return sum(each.cost() for each in self.profile.objects)

    def placed_of(self, owner: int) -> int:
        return sum(each.cost for each in self.choice if each.piece.owner == owner)


def _percent(share: Ratio) -> str:
    if isnan(share.value):
        return "an unknown share"
    interval = "no interval" if isnan(share.low) else f"{share.low:.0%} to {share.high:.0%}"
    return f"{share.value:.0%} ({interval})".replace("-0%", "0%")


def _gain(gain: Gain, time: float) -> tuple[str, str]:
    shares = Ratio(*(each / time for each in (gain.importance, *(gain.interval or ()))))
    sign = "-" if gain.importance < 0 else ""
    return sign + format_time(abs(gain.importance)), _percent(shares)


def _confirmed(outcome: Outcome, confirmation: Confirmation) -> Iterator[str]:
    placed, fast = confirmation.placed, outcome.profile.fast
    doubt = "" if placed.low > 0 else ", which may be noise"
    if placed.high < 0:
        doubt = ": it is a loss, so do not apply it"
    spent = format_size(outcome.spent)
    yield f"On fresh runs, {spent} in {fast} saves {_percent(placed)} of the time{doubt}."
    if not isnan(confirmation.everything.value):
        share = (
            ""
            if isnan(confirmation.share.value)
            else f" The placement gets {_percent(confirmation.share)} of that."
        )
        yield f"All {format_size(outcome.total)} there save {_percent(confirmation.everything)}.{share}"


def sentences(outcome: Outcome) -> Iterator[str]:
    profile, best = outcome.profile, outcome.profile.objects[0]
    if profile.emulated:
        yield EMULATED
        return
    yield f"{profile.subject} takes {format_time(profile.time)} with its objects in {profile.slow}."
    if best.is_shown:
        yield f'"{best.name}" matters most: in {profile.fast}, it saves {_gain(best, profile.time)[1]}.'
    elif not any(each.is_shown for each in profile.objects):
        yield f"No object is shown to save time in {profile.fast}."
    if not outcome.choice and any(each.interval and each.interval[1] < 0 for each in profile.objects):
        yield f"Some lose time there. If {profile.slow} is the faster memory, swap --fast and --slow."
    if outcome.confirmation:
        yield from _confirmed(outcome, outcome.confirmation)


def cautions(outcome: Outcome) -> Iterator[str]:
    profile = outcome.profile
    if outcome.cut_short:
        yield "The time ran out before all was settled; a longer --time tells more."
    kinds = {each.kind for each in profile.objects}
    if parse_memory(profile.fast).pages == HUGE and kinds & {"static", "stack", "mapping"}:
        yield (
            f"Up to {format_size(profile.unit)} at each end of static data, a stack or a mapping stay on base"
            " pages, since they fill no huge one."
        )
    if outcome.confirmation and not profile.emulated:
        yield from outcome.confirmation.warnings


def _size(each: Object) -> str:
    return format_size(each.size) if each.copies == 1 else f"{each.copies} × {format_size(each.size)}"


def _object_rows(outcome: Outcome) -> Iterator[Sequence[str]]:
    profile = outcome.profile
    yield "object", "size", "saves", "of the time (95%)", f"placed in {profile.fast}"
    for owner, each in enumerate(profile.objects):
        placed = outcome.placed_of(owner)
        name = f"{each.name} *" if each.measured_with else each.name
        yield name, _size(each), *_gain(each, profile.time), format_size(placed) if placed else "-"
        for part in each.parts:
            offsets = f"  from {format_size(part.start)} to {format_size(part.end)}"
            size = format_size(each.cost(part.start, part.end) // each.copies)
            yield offsets, size, *_gain(part, profile.time), ""


def listings(outcome: Outcome, most: int | None = None) -> Iterator[Listing]:
    """The tables of objects, each cut off after `most` rows."""

    def listing(title: str, rows: Sequence[Sequence[str]], *, numeric: bool) -> Listing:
        heading, *body = rows
        shown, notes = body[:most], []
        if any(row[0].endswith(" *") for row in shown):
            notes.append("* Timed in a group, of whose gain it is given a share by its size.")
        if hidden := len(body) - len(shown):
            notes.append(f"The report has {counted(hidden, 'more row')}.")
        return Listing(title, [heading, *shown], notes, numeric)

    profile = outcome.profile
    yield listing(f"Each alone in {profile.fast}", list(_object_rows(outcome)), numeric=True)
    if others := [(each.name, format_size(each.size), each.reason) for each in profile.unmeasured]:
        yield listing("Not measured", [("object", "size", "why"), *others], numeric=False)


def files(outcome: Outcome, report: Path) -> dict[str, Path]:
    found = {
        "profile": outcome.folder / PAGES_FILE,
        "placement": outcome.folder / PLACEMENT_FILE,
        "library": outcome.library,
        "campaign": outcome.campaign,
        "report": report,
    }
    return {name: path for name, path in found.items() if path}


def how_to_apply(outcome: Outcome) -> str | None:
    """Outside a campaign, on the machine that memscope runs on."""
    memories = (outcome.profile.fast, outcome.profile.slow)
    if not outcome.library or not outcome.choice or any(parse_memory(each).colours for each in memories):
        return None
    placement, library = (
        shlex.quote(str(path.resolve())) for path in (outcome.folder / PLACEMENT_FILE, outcome.library)
    )
    return f"MEMSCOPE_PLACEMENT={placement} LD_PRELOAD={library} COMMAND"


def _share(share: Ratio) -> dict[str, object] | None:
    return None if isnan(share.value) else {"value": share.value, "interval": [share.low, share.high]}


def as_json(outcome: Outcome, report: Path) -> dict[str, object]:
    profile, confirmation = outcome.profile, outcome.confirmation
    objects = [
        each.model_dump(include={*_FOR_PEOPLE, "measured_with", "parts"})
        | {"placed": outcome.placed_of(owner)}
        for owner, each in enumerate(profile.objects)
    ]
    return {
        **profile.model_dump(include={"emulated", "platform", "fast", "slow", "time", "room"}),
        "objects": objects,
        "unmeasured": [each.model_dump() for each in profile.unmeasured],
        "spent": outcome.spent,
        "confirmed": confirmation
        and {
            "placed": _share(confirmation.placed),
            "all": _share(confirmation.everything),
            "share": _share(confirmation.share),
        },
        "warnings": list(cautions(outcome)),
        **{name: str(path) for name, path in files(outcome, report).items()},
    }
