"""The datasets in a folder of results, and the tree that they form."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import xarray as xr

from memscope.errors import InputError, Location
from memscope.results.fingerprints import campaigns_in, dataset_attributes
from memscope.results.storage import load_dataset

Results = Path | xr.Dataset | xr.DataTree
"""A `.nc` file or a folder of results, or what `memscope.load` gives for one."""


def _experiments_in(report: Path) -> set[str] | None:
    """Those of the campaign as it was last run; None if no report tells."""
    try:
        campaigns = [tomllib.loads(text) for text in campaigns_in(report)]
    except tomllib.TOMLDecodeError:
        return None
    tables = (table for each in campaigns for key, table in each.items() if key.lower() == "experiment")
    return {name for table in tables for name in table} or None


def current_datasets(folder: Path) -> list[Path]:
    """Without those in hidden folders, and those of experiments that their campaign no longer has."""
    experiments_in = cache(_experiments_in)

    def is_current(file: Path) -> bool:
        if any(part.startswith(".") for part in file.relative_to(folder).parts):
            return False
        attributes, platform = dataset_attributes(file), file.resolve().parent
        if "campaign_text" not in attributes or attributes.get("platform") != platform.name:
            return True
        experiments = experiments_in(platform.parent / "report.html")
        return experiments is None or attributes.get("experiment") in experiments

    return [file for file in sorted(folder.rglob("*.nc")) if is_current(file)]


def tree_of(files: Iterable[Path], top: Path) -> xr.DataTree:
    named = {file.relative_to(top).with_suffix("").as_posix(): load_dataset(file) for file in files}
    return xr.DataTree.from_dict(named)


def _some_datasets(folder: Path) -> list[Path]:
    files = current_datasets(folder)
    if not files:
        raise InputError(
            "there is no dataset in this folder", "Name a folder of results.", Location(str(folder))
        )
    return files


def load_tree(folder: Path) -> xr.DataTree:
    return tree_of(_some_datasets(folder), folder)


def is_whole_folder(results: Results) -> bool:
    """Otherwise it is one experiment."""
    return (
        results.is_dir()
        if isinstance(results, Path)
        else isinstance(results, xr.DataTree) and not results.has_data
    )


def datasets_of(results: Results) -> dict[str, xr.Dataset]:
    """By what a message calls each."""
    if isinstance(results, Path):
        files = _some_datasets(results) if results.is_dir() else [results]
        return {str(file): load_dataset(file) for file in files}
    if isinstance(results, xr.Dataset):
        found = {"the dataset": results}
    else:
        found = {node.path: node.to_dataset() for node in results.subtree if node.has_data}
    if not found or not all(
        "format_version" in each.attrs and "sample" in each.dims for each in found.values()
    ):
        raise InputError("this is no dataset of memscope's", "Give what `run` or `load` returns, or a path.")
    return found
