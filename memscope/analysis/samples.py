"""A dataset's samples: which of them count, and their statistics."""

import json
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from memscope.activities.kind import ACCESS, kinds
from memscope.analysis.observed import (
    kinds_that_keep,
    kinds_with_jobs,
    untimed_kinds,
)
from memscope.analysis.shape import Shape
from memscope.results.coordinates import coordinate_keys
from memscope.results.listing import is_list, listed_settings, per_sample
from memscope.results.schema import FLAGS, Coordinate, Outline
from memscope.results.storage import point_dimensions

Floats = NDArray[np.float64]

_QUANTILES = {"min": 0.0, "median": 0.5, "max": 1.0}


def is_emulated(dataset: xr.Dataset) -> bool:
    return bool(dataset.attrs.get("emulated")) or bool(flagged(dataset, FLAGS["emulated"]).any())


def flagged(dataset: xr.Dataset, mask: int) -> xr.DataArray:
    """Like the other marks here, it has no coordinates, which would make every combination slow."""
    return xr.DataArray((dataset.variables["flags"] & mask) != 0 if "flags" in dataset else False)


def left_out(dataset: xr.Dataset) -> xr.DataArray:
    """The disturbed and the unsteady samples. An emulator disturbs nearly all, so it keeps its own."""
    if is_emulated(dataset):
        return xr.DataArray(False)
    spoiling = dict.fromkeys(flag for kind in kinds().values() for flag in kind.spoiled_by)
    spoiled = (flagged(dataset, FLAGS[flag]) & _is_spoiled_by(dataset, flag) for flag in spoiling)
    return reduce(or_, spoiled, flagged(dataset, FLAGS["unsteady"]))


def _is_spoiled_by(dataset: xr.Dataset, flag: str) -> xr.DataArray:
    """The samples that do not count if they have this flag."""
    if flag in kinds()[ACCESS].spoiled_by:
        return ~_observes(dataset, kinds_that_keep(flag))
    return _observes(dataset, [name for name, kind in kinds().items() if flag in kind.spoiled_by])


def _observes(dataset: xr.Dataset, activities: Sequence[str]) -> xr.DataArray:
    """The samples of these activities."""
    if "activity" not in dataset:
        return xr.DataArray(False)
    activity = dataset.variables["activity"]
    return per_sample(dataset, xr.DataArray(np.isin(activity.values, activities), dims=activity.dims))


def has_tail(dataset: xr.Dataset) -> xr.DataArray:
    """The points of programs, whose worst samples are part of the result."""
    return dataset["activity"].isin(untimed_kinds()) if "activity" in dataset else xr.DataArray(False)


def unstressed(dataset: xr.Dataset) -> xr.DataArray:
    """The samples that are kept although the stress paused during them."""
    return flagged(dataset, FLAGS["no_overlap"]) & ~_is_spoiled_by(dataset, "no_overlap") & ~left_out(dataset)


def preempted_jobs(dataset: xr.Dataset) -> xr.DataArray:
    """The samples of tasks and wake-ups that are kept although other work took their CPU."""
    if is_emulated(dataset):
        return xr.DataArray(False)
    return flagged(dataset, FLAGS["preempted"]) & _observes(dataset, kinds_with_jobs()) & ~left_out(dataset)


def shape_of(dataset: xr.Dataset, folder: Path = Path()) -> Shape:
    def values(name: object) -> tuple[Coordinate, ...]:
        return tuple(dataset[name].values.ravel().tolist()) if name in dataset.coords else ()

    if is_list(dataset):
        dimensions, by_case = listed_settings(dataset, "dimensions"), listed_settings(dataset, "by_case")
    else:
        dimensions = {name: values(name) for name in point_dimensions(dataset)}
        by_case = {
            str(n): values(n) for n, c in dataset.coords.items() if n != "case" and c.dims == ("case",)
        }
    caches: Mapping[str, int] = json.loads(dataset.attrs.get("caches") or "{}")
    variables = tuple(
        str(name)
        for name, variable in dataset.data_vars.variables.items()
        if "sample" in variable.dims and variable.dtype.kind == "f" and variable.notnull().any()
    )
    outline = Outline(
        dimensions=dimensions,
        constants={str(name): values(name)[0] for name, c in dataset.coords.items() if not c.dims},
        by_case=by_case,
        cpus=tuple(int(cpu) for cpu in values("cpu")),
        events=tuple(str(event) for event in values("event")),
        caches=caches,
        variables=variables,
        rails=tuple(str(rail) for rail in values("rail")),
        keys=coordinate_keys(dataset),
        metric=str(dataset.attrs.get("metric", "")),
        stat=str(dataset.attrs.get("stat", "")),
    )
    return Shape(outline, variables, folder)


def statistic(samples: Floats, name: str) -> Floats:
    """`median`, `mean`, `min`, `max` or `pNN` along the last axis, without NaNs; NaN where none is left."""
    count = np.sum(~np.isnan(samples), axis=-1, keepdims=True)
    if name == "mean":
        total = np.nansum(samples, axis=-1, keepdims=True)
        return np.asarray((total / np.where(count, count, np.nan))[..., 0])
    # numpy's nanquantile loops over the points in Python, and warns about each empty one.
    rank = np.maximum(count - 1, 0) * (_QUANTILES[name] if name in _QUANTILES else float(name[1:]) / 100)
    ordered = np.sort(samples, axis=-1)
    below = np.take_along_axis(ordered, np.floor(rank).astype(int), axis=-1)
    above = np.take_along_axis(ordered, np.ceil(rank).astype(int), axis=-1)
    return np.asarray((below + (above - below) * (rank % 1))[..., 0])


def by_round(array: xr.DataArray, rounds: NDArray[np.int64], name: str) -> xr.DataArray:
    """The statistic of each round; `round` takes the place of `sample`."""
    numbers = np.unique(rounds)

    def each(samples: Floats) -> Floats:
        return np.stack([statistic(samples[..., rounds == number], name) for number in numbers], axis=-1)

    result: xr.DataArray = xr.apply_ufunc(
        each, array, input_core_dims=[["sample"]], output_core_dims=[["round"]]
    )
    return result.assign_coords(round=numbers)
