"""README.txt of a bundle: what it holds, and the commands that redraw and repeat it."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memscope.bundle.descriptors import PackedDescriptor
from memscope.bundle.inputs import PackedCampaign
from memscope.campaign.catalog import campaign_name
from memscope.report.labels import one_line
from memscope.version import __version__
from memscope.workflow.planning import Options

_WIDTH = 100
_INTRODUCTION = (
    f"Results of memscope {__version__}. With that release installed, type the commands below in this folder."
    " `sha256sum -c SHA256SUMS` shows that nothing has changed, also after a redraw with the same libraries."
    " A repeat runs the campaign's commands and programs, so read it first."
)
_RECORDS = (
    "The records hold every number as it was measured. Withheld from them: what programs printed, except what"
    " `extract` needs; the details of errors; logins; and digests that cover a secret."
)


@dataclass(frozen=True)
class PackedPart:
    name: str
    title: str
    top: Path
    campaign: PackedCampaign
    descriptors: Sequence[PackedDescriptor]
    options: Options
    """Those that redraw it."""
    has_figures: bool
    notes: Sequence[str] = ()

    @property
    def results(self) -> Path:
        return self.top / "results"

    @property
    def folder(self) -> Path:
        return self.results / self.name

    @property
    def cautions(self) -> Iterator[str]:
        for each in self.descriptors:
            if each.withheld:
                keys = ", ".join(each.withheld)
                yield f"Withheld from {each.path.name}: {keys}. Put in your own before a repeat."
        if self.campaign.lacks_files:
            yield "A repeat needs its pushed files, sources or placements, which only `bundle --files` packs."
        if any(getattr(each, "directory", None) for each in self.campaign.source.users_programs):
            yield "A repeat needs the folder that a command's `directory` names, which is not packed."
        yield from self.notes


def _section(part: PackedPart, top: Path) -> Iterator[str]:
    def within(path: Path) -> str:
        relative = str(path.relative_to(top))
        return f"./{relative}" if relative.startswith("-") else relative

    def command(*words: str) -> str:
        return f"    {shlex.join(['memscope', *words])}"

    options, again = part.options, part.top / "again"
    chosen = [word for each in part.descriptors for word in ("--platform", within(each.path))]
    chosen += [f"--only={name}" for name in options.only]
    label = [] if options.label is None else [f"--label={options.label}"]
    (first, *others), to_repeat = part.descriptors, part.campaign.to_repeat
    login = ["--ssh", "USER@HOST"] if "connect" in first.withheld and not others else []
    yield one_line(f"{part.title} ({part.name} on {', '.join(each.path.stem for each in part.descriptors)})")
    if part.has_figures:
        yield f"  Report: {within(part.folder / 'report.html')}"
    yield "  Redraw, without the machine:"
    redraw = [within(part.campaign.to_redraw), *chosen, *label, "--results", within(part.results)]
    yield command("campaign", "run", *redraw, "--offline")
    yield "  Repeat, and compare:"
    yield command(
        "campaign", "run", within(to_repeat), *chosen, *login, "--results", within(again), "--fresh"
    )
    yield command("compare", within(part.folder), within(again / campaign_name(to_repeat)))
    yield from (_paragraph(line, "  ") for line in part.cautions)


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def readme(top: Path, parts: Sequence[PackedPart], pages: Sequence[Path], notes: Sequence[str]) -> str:
    closing = [_RECORDS, *notes]
    if pages:
        closing.append(f"Packed as they stand, and not redrawn: {', '.join(map(str, pages))}.")
    sections = ["\n".join(_section(part, top)) for part in parts]
    return "\n\n".join([_paragraph(_INTRODUCTION), *sections, *map(_paragraph, closing)]) + "\n"
