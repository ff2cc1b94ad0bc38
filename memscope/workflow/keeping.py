"""Keeps a campaign's folder current, without touching what is not memscope's or not this campaign's."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from memscope.campaign.reading import Campaign
from memscope.errors import InputError, Location
from memscope.results.fingerprints import campaigns_in, dataset_attributes, pictures_in
from memscope.results.ownership import adopt, is_ours, listed_files, remove_if_ours
from memscope.workflow.folder import write_if_changed

RETIRED = ".retired"
_SOURCE = ".source"
# The first file that a run writes to build/, online and offline. A full disk leaves it empty.
_FIRST_IN_A_BUILD = {"machine.json": rb'\{\s*"arch":|\Z', "measured": rb"([0-9a-f]{20})?\Z"}


def _namesakes(campaign: Campaign, results: Path) -> Iterator[Path]:
    """Where the file may be that a folder was made of, if the folder does not tell."""
    name = campaign.document.path.name
    for top in dict.fromkeys([results.parent, Path.cwd()]):
        for near in ("", "*/", "*/*/"):
            yield from (file for file in top.glob(f"{near}*.toml") if file.name == name)


def noted_source(folder: Path, note: str = _SOURCE) -> Path | None:
    """The file that a folder was made of, if the folder tells. It may be gone."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return (folder.resolve() / os.fsdecode((folder / note).read_bytes())).resolve()
    return None


def _former_source(campaign: Campaign, results: Path) -> Path | None:
    """The campaign file that last wrote this folder, if it still exists."""
    folder = results / campaign.name
    if former := noted_source(folder):
        return former if former.is_file() else None
    texts = [text.strip() for text in campaigns_in(folder / "report.html")]
    if not texts or campaign.document.text.strip() in texts:
        return None
    found = (file for file in _namesakes(campaign, results) if file.is_file())
    return next((file for file in found if file.read_text("utf-8", "replace").strip() in texts), None)


def check_whose_folder(campaign: Campaign, results: Path) -> None:
    """Two files of one name would replace each other's report. A mere copy is the same campaign."""
    former, path = _former_source(campaign, results), campaign.document.path
    if former is None or not path.is_file() or former.samefile(path):
        return
    if former.read_bytes() == path.read_bytes() and not campaign.users_programs:
        return
    raise InputError(
        f"this folder holds the results of {former}, and {path} would replace them",
        "Rename one of the two files, or name another folder with --results.",
        Location(str(results / campaign.name)),
    )


def note_whose_folder(campaign: Campaign, results: Path) -> None:
    """By a relative path, which holds wherever the project is copied, and tells nothing of this machine."""
    folder, path = results / campaign.name, campaign.document.path
    if path.is_file():
        write_if_changed(folder / _SOURCE, os.path.relpath(path.resolve(), folder.resolve()))


def _begins_like(file: Path, pattern: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return re.match(pattern, content.read(64)) is not None


def check_build_folder(build: Path) -> None:
    """memscope writes and deletes there under many plain names, so the folder must be its own."""
    if not build.is_dir() or not any(build.iterdir()):
        return
    if not any(_begins_like(build / name, pattern) for name, pattern in _FIRST_IN_A_BUILD.items()):
        raise InputError(
            "memscope would build in this folder, and did not make it",
            "Move it away, or name another folder with --results.",
            Location(str(build)),
        )


def adopt_shown_figures(campaign_folder: Path) -> None:
    """An earlier release listed nothing. Its report shows which figures it made, and under which names."""
    pictures = [*campaign_folder.glob("figures/*.png"), *campaign_folder.glob("*/figures/*.png")]
    listed = {file for folder in {each.parent for each in pictures} for file in listed_files(folder)}
    unlisted = [picture for picture in pictures if picture not in listed and picture.is_file()]
    shown = pictures_in(campaign_folder / "report.html") if unlisted else set()
    for picture in unlisted:
        if (picture.stem, picture.read_bytes()) in shown:
            for file in filter(is_ours, (picture, picture.with_suffix(".pdf"))):
                adopt(file)


def remove_other_figures(folder: Path, current: Collection[Path]) -> None:
    """A figure whose name has changed would otherwise stay beside its successor, with old data."""
    for file in listed_files(folder):
        if file.with_suffix(".png") not in current:
            remove_if_ours(file)


def other_datasets(folder: Path, stems: Collection[str]) -> list[Path]:
    """Those that memscope measured into this folder, and that this run does not make."""
    others = (file for file in sorted(folder.glob("*.nc")) if file.stem not in stems)
    return [file for file in others if is_ours(file)]


def retire(dataset: Path) -> None:
    """It is not deleted, since it holds the only copy of the campaign that its records belong to."""
    when = "".join(filter(str.isalnum, str(dataset_attributes(dataset).get("measured_to", ""))))
    (dataset.parent / RETIRED).mkdir(exist_ok=True)
    remove_if_ours(dataset.with_suffix(".csv"))
    dataset.replace(dataset.parent / RETIRED / f"{dataset.stem}-{when}.nc")
