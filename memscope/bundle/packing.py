"""Lays a bundle out. Its datasets, figures and reports are drawn anew from what it holds.

That proves that it redraws, and keeps out of them whatever was withheld from the records.
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from memscope.bundle.archive import check_writable, top_name, write_archive, write_checksums
from memscope.bundle.descriptors import PackedDescriptor, own_descriptor, pack_descriptor
from memscope.bundle.inputs import PackedCampaign, pack_campaign, read_stored
from memscope.bundle.parts import REDRAW_FIRST, Measurement, Part, find_contents, records_in
from memscope.bundle.readme import PackedPart, readme
from memscope.bundle.records import RecordPacker
from memscope.bundle.unchanged import check_unchanged
from memscope.campaign.reading import Campaign, read_campaign
from memscope.errors import InputError, Location, MemscopeError
from memscope.machine.platform import Platform, load_platform
from memscope.results.ledger import run_files
from memscope.workflow.driver import make_records, run_campaign
from memscope.workflow.planning import Options
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.recall import recall
from memscope.workflow.study import Study

_WITHOUT_FILES = "Or leave out --files."


@dataclass(frozen=True)
class Request:
    results: Path
    archive: Path
    with_files: bool
    platforms: Sequence[Platform]
    """Descriptors that the user has named."""


def _check_pushed(packed: PackedCampaign, own: Platform) -> None:
    """`files = "*"` takes in whatever lies beside the campaign."""
    connect = own.descriptor.connect
    private = [document.path for document in own.documents]
    private += filter(None, (connect.identity, connect.config) if connect else ())
    for path in packed.measured_files:
        if path.resolve() in map(Path.resolve, private) or path.name in (
            f"{own.name}.yaml",
            f"{own.name}.yml",
        ):
            raise InputError(
                f"the campaign pushes this file, which may hold the secrets of {own.name}",
                f"Name less in `files`, and measure again. {_WITHOUT_FILES}",
                Location(str(path)),
            )


def _pack_platform(
    measurement: Measurement, stored: Campaign, packed: PackedCampaign, request: Request, top: Path
) -> PackedDescriptor:
    runs = measurement.folder / "runs"
    campaign, context = recall(stored, runs, measurement.label, None)
    own = own_descriptor(
        measurement.platform, request.platforms, stored.platforms, stored.document.path.parent
    )
    _check_pushed(packed, own)
    descriptor = pack_descriptor(context, own, top / "platforms")
    drawn = replace(campaign, experiments=campaign.select(tuple(measurement.datasets)))
    packer = RecordPacker(drawn, context, own, load_platform(str(descriptor.path)))
    packer.pack(measurement.packed_runs(), top / "results" / stored.name / measurement.platform / "runs")
    return descriptor


def _options(part: Part, stored: Campaign, descriptors: Sequence[PackedDescriptor]) -> Options:
    """Those with which `campaign run` draws what the results show."""
    everywhere = [e.name for e in stored.experiments if all(e.name in m.datasets for m in part.measurements)]
    labels = {each.label for each in part.measurements}
    recorded = {run.header.context.label for m in part.measurements for run in run_files(m.folder / "runs")}
    return Options(
        platforms=tuple(str(each.path) for each in descriptors),
        only=tuple(everywhere) if len(everywhere) < len(stored.experiments) else (),
        label=labels.pop() if len(labels) == 1 < len(recorded) else None,
        offline=True,
    )


def _draw(packed: PackedPart) -> Sequence[str]:
    """What has failed."""
    file, display = packed.campaign.to_redraw, ProgressDisplay(quiet=True)
    try:
        if packed.has_figures:
            return run_campaign(file, packed.options, packed.results, display).problems
        with Study(packed.results, packed.options, display) as study:
            study.add(read_campaign(file, offline=True))
            make_records(study, "datasets")
    except MemscopeError as fault:
        raise InputError(
            f"{packed.name} cannot be drawn from its records: {fault.cause}", _remedy(packed)
        ) from None
    return ()


def _remedy(packed: PackedPart) -> str:
    keys = [key for each in packed.descriptors for key in each.withheld]
    if any(key.startswith(("devices.", "guests.")) for key in keys):
        return f"Name the descriptor, as it was for the run, with --platform. Or else: {REDRAW_FIRST}"
    return REDRAW_FIRST


def _check_drawn(part: Part, packed: PackedPart, problems: Sequence[str]) -> None:
    for measurement in part.measurements:
        for dataset in measurement.datasets.values():
            drawn = packed.folder / measurement.platform / dataset.name
            if not drawn.exists() or records_in(drawn) != records_in(dataset):
                cause = "\n".join(["the records do not give this dataset again", *problems])
                raise InputError(cause, _remedy(packed), Location(str(dataset)))


def _changed_figures(part: Part, packed: PackedPart) -> Iterator[str]:
    for drawn in sorted(packed.folder.glob("**/figures/*.png")):
        former = part.folder / drawn.relative_to(packed.folder)
        if former.is_file() and former.read_bytes() != drawn.read_bytes():
            yield drawn.relative_to(packed.folder).as_posix()


def _tidy(packed: PackedPart) -> None:
    """Without `build/`, the first `--offline` draws everything again."""
    for folder in (packed.results / ".snakemake", *packed.folder.glob("*/build")):
        shutil.rmtree(folder)
    for file in (*packed.folder.glob("*/.lock"), *packed.folder.glob(".contents")):
        file.unlink()


def _stored_campaign(part: Part) -> Campaign:
    return read_stored(part.name, part.measurements[0].text, part.home)


def _pack_part(part: Part, request: Request, top: Path) -> PackedPart:
    try:
        stored = _stored_campaign(part)
        campaign = pack_campaign(stored, top, with_files=request.with_files)
    except InputError as fault:
        raise InputError(
            fault.cause,
            f"{fault.remedy}\nThe files of {part.name} are looked for from {part.home}.".strip(),
            fault.where,
        ) from None
    notes = [
        note
        for each in part.measurements
        for note in check_unchanged(campaign.source, each.drawn_runs(), with_files=request.with_files)
    ]
    descriptors = [_pack_platform(each, stored, campaign, request, top) for each in part.measurements]
    options = _options(part, stored, descriptors)
    packed = PackedPart(part.name, stored.title, top, campaign, descriptors, options, part.has_figures)
    _check_drawn(part, packed, _draw(packed))
    _tidy(packed)
    notes += (note for each in descriptors for note in each.notes)
    if changed := list(_changed_figures(part, packed)):
        notes.append(f"Drawn from the same records, these look other than they did: {', '.join(changed)}.")
    return replace(packed, notes=list(dict.fromkeys(notes)))


def make_bundle(request: Request) -> list[str]:
    """What the user should know of it."""
    check_writable(request.archive)
    with ExitStack() as held:
        contents = find_contents(request.results, held)
        names = {each.platform for part in contents.parts for each in part.measurements}
        for platform in request.platforms:
            if platform.name not in names:
                raise InputError(
                    f'--platform: nothing here was measured on "{platform.name}"',
                    f"Name a descriptor of: {', '.join(sorted(names))}.",
                )
        scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="memscope-bundle-"))
        top = Path(scratch).resolve() / top_name(request.archive)
        is_alone = len(contents.parts) == 1 and not contents.pages
        parts = [_pack_part(part, request, top if is_alone else top / part.place) for part in contents.parts]
        for place, page in contents.pages.items():
            (top / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, top / place)
        (top / "README.txt").write_text(
            readme(top, parts, list(contents.pages), contents.notes), "utf-8", "replace"
        )
        write_checksums(top)
        write_archive(top, request.archive)
    return [*(f"{part.name}: {line}" for part in parts for line in part.cautions), *contents.notes]
