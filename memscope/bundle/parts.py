"""Finds what a folder of results holds, and keeps runs out of it meanwhile."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from memscope.analysis.provenance import records_of, runs_of
from memscope.campaign.catalog import find_campaign
from memscope.campaign.reading import file_stem
from memscope.decisions.written import made_from
from memscope.errors import InputError, Location
from memscope.report.index import VERDICTS, card_of
from memscope.resources import verify_folder
from memscope.results.fingerprints import dataset_attributes
from memscope.results.ledger import RunFile, run_files
from memscope.results.ownership import is_ours, listed_files
from memscope.results.records import Header, record_files
from memscope.results.storage import load_dataset
from memscope.results.tree import current_datasets
from memscope.workflow.folder import hold_still
from memscope.workflow.keeping import noted_source

REDRAW_FIRST = "Finish the run, or draw what it has with `campaign run --offline`. Then bundle it."
_PAGE_SUFFIXES = (".html", ".json", ".dtso", ".png", ".pdf")


def records_in(dataset: Path) -> frozenset[str]:
    return records_of(" ".join(load_dataset(dataset)["visit_ids"].values.flat))


def _has_figures(folder: Path) -> bool:
    """Commands such as `worst-case` take most of their campaigns only as far as the datasets."""
    return (folder / "report.html").is_file() or noted_source(folder) is not None


@dataclass(frozen=True)
class Measurement:
    """One campaign on one platform, as its datasets have it."""

    folder: Path
    campaign: str
    text: str
    label: str
    datasets: Mapping[str, Path]
    """By experiment."""

    @property
    def platform(self) -> str:
        return self.folder.name

    def drawn_runs(self) -> list[Header]:
        """Those whose records its datasets hold."""
        drawn = runs_of(" ".join(record for file in self.datasets.values() for record in records_in(file)))
        return [run.header for run in run_files(self.folder / "runs") if run.header.run in drawn]

    def packed_runs(self) -> list[RunFile]:
        """All, but of a command's own campaign only those since the first that its datasets stand on.

        A time limit may have cut that one short, and a redraw would prefer an earlier one that is whole.
        """
        runs = run_files(self.folder / "runs")
        if _has_figures(self.folder.parent):
            return runs
        drawn = self.drawn_runs()
        needed = {run.run for run in drawn}.union(*(take.builds_on for run in drawn for take in run.takes))
        first = next((number for number, run in enumerate(runs) if run.header.run in needed), -1)
        return runs[first:]


@dataclass(frozen=True)
class Part:
    """What one `campaign run` drew together."""

    measurements: tuple[Measurement, ...]
    place: Path
    """Its folder in a bundle that has several parts."""

    @property
    def folder(self) -> Path:
        return self.measurements[0].folder.parent

    @property
    def name(self) -> str:
        return self.measurements[0].campaign

    @property
    def has_figures(self) -> bool:
        return _has_figures(self.folder)

    @property
    def home(self) -> Path:
        """Where the campaign's paths start. If the results do not tell, that is the working folder."""
        results = self.folder.parents[self.name.count("/")]
        if results.parent.name == "platform-verify":
            return verify_folder()
        noted = noted_source(self.folder) or made_from(results)
        if noted and noted.parent.is_dir():
            return noted.parent
        for name in (results.parent / self.name, results.parent / "campaigns" / self.name, self.name):
            with suppress(InputError):
                return find_campaign(name).absolute().parent
        return Path.cwd()


@dataclass
class Contents:
    parts: list[Part] = field(default_factory=list)
    pages: dict[Path, Path] = field(default_factory=dict)
    """Profiles, placements and their reports, by their place in the bundle."""
    notes: list[str] = field(default_factory=list)


def _measurement(folder: Path) -> Measurement:
    datasets: dict[str, Path] = {}
    origins = set()
    for file in (each for each in current_datasets(folder) if each.parent == folder):
        attributes = dataset_attributes(file)
        if not attributes and file in listed_files(folder):
            raise InputError("this dataset is damaged", f"Delete it. {REDRAW_FIRST}", Location(str(file)))
        # An import or a renamed copy is the user's.
        if "campaign_text" in attributes and file_stem(str(attributes["experiment"])) == file.stem:
            known = load_dataset(file).attrs
            datasets[known["experiment"]] = file
            origins.add((known["campaign"], known["campaign_text"], known["label"]))
    if len(origins) != 1:
        cause = "its datasets are of different runs" if origins else "it has records, but no dataset"
        raise InputError(cause, REDRAW_FIRST, Location(str(folder)))
    campaign, text, label = origins.pop()
    # The name becomes a path in the bundle.
    return Measurement(
        folder, "/".join(file_stem(each) or "_" for each in campaign.split("/")), text, label, datasets
    )


def _parts(measurements: Sequence[Measurement], place: Path) -> Iterator[Part]:
    """The platforms of the report stay together, in its order. Any other is left from a run of its own."""
    card = card_of(measurements[0].folder.parent / "report.html")
    by_name = {each.platform: each for each in measurements}
    reported = [name.removesuffix(" (emulated)") for name in card.platforms] if card else []
    together = [by_name[name] for name in reported if name in by_name] or [measurements[0]]
    together = [each for each in together if each.text == together[0].text]
    yield Part(tuple(together), place)
    for each in measurements:
        if each not in together:
            yield Part((each,), place.with_name(f"{place.name}@{each.platform}"))


def _unreadable(error: OSError) -> None:
    raise InputError(
        f"cannot be read: {error.strerror}", "Name a folder of results.", Location(str(error.filename))
    )


def _folders(top: Path, held: ExitStack, notes: list[str]) -> Iterator[Path]:
    """Without hidden ones, and without what lies within a platform's."""
    for name, inner, _ in os.walk(top, onerror=_unreadable):
        folder = Path(name)
        held.enter_context(hold_still(folder))
        inner[:] = [] if record_files(folder / "runs") else sorted(n for n in inner if not n.startswith("."))
        links = (folder / each for each in inner if (folder / each).is_symlink())
        notes += (f"{link.relative_to(top)} is left out: it is a symbolic link." for link in links)
        yield folder


def _add_pages(contents: Contents, folder: Path, top: Path) -> None:
    """Only those that memscope has listed: an earlier release, which listed none, withheld nothing."""
    own = [file for file in listed_files(folder) if file.parent == folder and is_ours(file)]
    for file in own:
        if file.suffix in _PAGE_SUFFIXES and file.name not in ("index.html", VERDICTS):
            contents.pages[file.relative_to(top)] = file
    for file in (folder / name for name in ("report.html", "profile.json", "placement.json")):
        if file.exists() and file not in own:
            contents.notes.append(
                f"{file.relative_to(top)} is left out: it has been edited, or is of an earlier release."
            )


def _has_records(runs: Sequence[RunFile]) -> bool:
    return any(not run.is_empty for run in runs)


def find_contents(results: Path, held: ExitStack) -> Contents:
    """`results` may be a results folder, a campaign's or a platform's. No run writes there while `held`."""
    contents, top = Contents(), results.resolve()
    folders = list(_folders(top, held, contents.notes))
    campaigns: dict[Path, list[Measurement]] = {}
    for folder in folders:
        if _has_records(run_files(folder / "runs")):
            measurement = _measurement(folder)
            if _has_records(measurement.packed_runs()):
                campaigns.setdefault(folder.parent, []).append(measurement)
    if not campaigns:
        raise InputError(
            "there are no records in this folder",
            " ".join([*contents.notes, "Name the folder that a run wrote, such as results or results/fig4."]),
            Location(str(results)),
        )
    for folder, measurements in campaigns.items():
        contents.parts += _parts(
            measurements, folder.relative_to(top) if top in folder.parents else Path(folder.name)
        )
    for folder in folders:
        if folder not in campaigns and not (folder.parent in campaigns or folder.name == "figures"):
            _add_pages(contents, folder, top)
    return contents
