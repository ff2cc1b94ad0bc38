"""Datasets on disk: netCDF for programs, CSV for spreadsheets."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from memscope.errors import InputError, Location
from memscope.results.coordinates import add_roles_and_keys
from memscope.results.listing import (
    LIST_FORMAT,
    OWNER,
    POINT,
    any_sample,
    broadcast,
    is_list,
    listed_settings,
)
from memscope.results.ownership import replacing
from memscope.results.schema import INNER_DIMENSIONS

_WITHIN_A_POINT = ("sample", *INNER_DIMENSIONS)
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+\-](?![0-9.]+\Z))")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LONG_TEXTS = ("failure", "visit_ids")
_WORTH_COMPRESSING = 10_000
SMALL_FILE = 256 << 10


def storable(text: str) -> str:
    """HDF5 cannot hold a NUL in a string, nor what stands for a byte that was no UTF-8."""
    return _UNSTORABLE.sub("\ufffd", text)


def save_dataset(dataset: xr.Dataset, path: Path) -> None:
    texts = {k: storable(v) for k, v in dataset.attrs.items() if isinstance(v, str)}
    encoding = {
        name: {"zlib": True, "complevel": 1}
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "fiu" and variable.size > _WORTH_COMPRESSING
    }
    # In memory first: HDF5 crashes the process after a write that has failed, as on a full disk.
    image = io.BytesIO()
    dataset.assign_attrs(texts).to_netcdf(image, engine="h5netcdf", encoding=encoding)
    with replacing(path) as partial:
        partial.write_bytes(image.getbuffer())


def _read(file: Path | io.BytesIO) -> xr.Dataset:
    """Long texts stay objects. xarray would give every point's text the room of the longest."""
    with closing(xr.backends.H5NetCDFStore.open(file)) as store:
        stored = xr.Dataset.load_store(store)
        for name, variable in stored.variables.items():
            if variable.dtype.kind == "O" and (name in _LONG_TEXTS or variable.dims == (POINT,)):
                variable.encoding.pop("dtype", None)
        return xr.decode_cf(stored, decode_times=False, decode_timedelta=False).load()


@lru_cache(16)
def _read_small(content: bytes) -> xr.Dataset:
    """Each figure, the report and the headline read a dataset, and opening even a tiny one is slow."""
    return _read(io.BytesIO(content))


def load_dataset(path: Path) -> xr.Dataset:
    """The whole dataset, in memory; the file is closed again."""
    where = Location(str(path))
    foreign = "Give a .nc file from a results folder; `memscope import` converts other tools' files."
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(
            f"cannot be read: {error.strerror}", "Check the path and its permissions.", where
        ) from None
    try:
        is_small = path.stat().st_size <= SMALL_FILE
        dataset = _read_small(path.read_bytes()).copy(deep=True) if is_small else _read(path)
    except (OSError, ValueError, KeyError, RuntimeError):
        raise InputError("this is not a netCDF-4 file, or it is cut off", foreign, where) from None
    version = dataset.attrs.get("format_version")
    if not isinstance(version, int | np.integer) or "sample" not in dataset.dims:
        raise InputError("this netCDF file is not a memscope dataset", foreign, where)
    if version > LIST_FORMAT:
        raise InputError(
            f"the dataset has format {version}, and this memscope reads formats up to {LIST_FORMAT}",
            "Upgrade memscope.",
            where,
        )
    add_roles_and_keys(dataset)
    return dataset.drop_encoding()


def point_dimensions(dataset: xr.Dataset) -> list[str]:
    """The dimensions that tell one point from another, in the campaign's order."""
    names = (str(name) for variable in dataset.data_vars.variables.values() for name in variable.dims)
    return [name for name in dict.fromkeys(names) if name not in _WITHIN_A_POINT]


def present_points(dataset: xr.Dataset) -> xr.DataArray:
    """True for each point that was measured or that failed; cases leave the others absent."""
    dimensions = point_dimensions(dataset)
    present = xr.DataArray(np.zeros([dataset.sizes[name] for name in dimensions], bool), dims=dimensions)
    taken = xr.Variable((), False)
    for variable in dataset.data_vars.variables.values():
        if variable.dtype.kind == "f" and "sample" in variable.dims:
            taken = taken | variable.notnull().any(
                [name for name in variable.dims if name in INNER_DIMENSIONS]
            )
    present = present | any_sample(dataset, xr.DataArray(taken))
    return present | (dataset["failure"] != "") if "failure" in dataset else present


def save_csv(dataset: xr.Dataset, path: Path) -> None:
    """One row for each point and sample. Values of each CPU are columns: `counters.cpu0.cycles`."""
    columns = dict(_list_columns(dataset) if is_list(dataset) else _grid_columns(dataset))
    table = pd.DataFrame(columns)
    for heading, values in columns.items():
        if values.dtype.kind in "OUT":
            table[heading] = table[heading].map({text: _as_text(text) for text in set(values.tolist())})
    with replacing(path) as partial:
        # With \r\n as the line's end, the writer quotes both characters inside a cell.
        table.to_csv(partial, index=False, float_format="%.15g", lineterminator="\r\n")


def _grid_columns(dataset: xr.Dataset) -> Iterator[tuple[str, np.ndarray]]:
    sizes = {name: dataset.sizes[name] for name in (*point_dimensions(dataset), "sample")}
    kept = broadcast(present_points(dataset), sizes)
    others = [str(name) for name in [*dataset.coords, *dataset.data_vars] if name not in dataset.dims]
    for name in [*sizes, *others]:
        for heading, values in _split_columns(name, dataset[name]):
            yield _as_text(heading), broadcast(values, sizes)[kept]


def _list_columns(dataset: xr.Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """The same columns as a grid gives."""
    owners, settings = dataset[OWNER].values, listed_settings(dataset, "dimensions")
    for name in settings:
        yield _as_text(name), dataset[name].values[owners]
    yield "sample", np.arange(len(owners)) - np.searchsorted(owners, owners)
    for other in map(str, [*dataset.coords, *dataset.data_vars]):
        if other not in (*settings, *dataset.dims, OWNER):
            for heading, values in _split_columns(other, dataset[other]):
                own = values.values[owners] if POINT in values.dims else values.values
                yield _as_text(heading), np.broadcast_to(own, owners.shape)


def _split_columns(name: str, variable: xr.DataArray) -> Iterator[tuple[str, xr.DataArray]]:
    inner = [dimension for dimension in INNER_DIMENSIONS if dimension in variable.dims]
    for values in product(*(variable[dimension].values.tolist() for dimension in inner)):
        chosen = dict(zip(inner, values, strict=True))
        parts = [f"cpu{value}" if key == "cpu" else str(value) for key, value in chosen.items()]
        yield ".".join([name, *parts]), variable.sel(chosen)


def _as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
