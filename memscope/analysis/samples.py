"""A dataset's samples: which of them count, and their statistics."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from memscope.activities.kind import ACCESS, ActivityKind, kinds
from memscope.analysis.observed import untimed_kinds
from memscope.analysis.shape import Shape
from memscope.results.coordinates import coordinate_keys
from memscope.results.listing import is_list, listed_settings, per_sample
from memscope.results.schema import FLAGS, Coordinate, Outline
from memscope.results.storage import point_dimensions

Floats = NDArray[np.float64]

_QUANTILES = {"min": 0.0, "median": 0.5, "max": 1.0}


def is_emulated(dataset: xr.Dataset) -> bool:
    return bool(dataset.attrs.get("emulated")) or bool(flagged(dataset, FLAGS["emulated"]).values.any())


def flagged(dataset: xr.Dataset, mask: int) -> xr.DataArray:
    """Like the other marks here, it has no coordinates, which would make every combination slow."""
    flags = dataset.variables.get("flags", xr.Variable((), 0))
    return xr.DataArray(xr.Variable(flags.dims, (flags.values & mask) != 0))


def _flagged_by_kind(dataset: xr.Dataset, mask_of: Callable[[ActivityKind], int]) -> xr.DataArray:
    """As `flagged`, with the mask of each sample's activity. One of no known kind counts as a loop."""
    flags = dataset.variables.get("flags", xr.Variable((), 0))
    activity = dataset.variables.get("activity", xr.Variable((), ACCESS))
    masks = np.full(activity.shape, mask_of(kinds()[ACCESS]), flags.dtype)
    for name, kind in kinds().items():
        masks[activity.values == name] = mask_of(kind)
    each = per_sample(dataset, xr.DataArray(xr.Variable(activity.dims, masks)))
    return xr.DataArray((flags & each.variable) != 0)


def _spoiling(kind: ActivityKind) -> int:
    """The flags with which a sample of this kind does not count."""
    return sum(FLAGS[flag] for flag in {"unsteady", *kind.spoiled_by})


def left_out(dataset: xr.Dataset) -> xr.DataArray:
    """The disturbed and the unsteady samples. An emulator disturbs nearly all, so it keeps its own."""
    return xr.DataArray(False) if is_emulated(dataset) else _flagged_by_kind(dataset, _spoiling)


def has_tail(dataset: xr.Dataset) -> xr.DataArray:
    """The points of programs, whose worst samples are part of the result."""
    return dataset["activity"].isin(untimed_kinds()) if "activity" in dataset else xr.DataArray(False)


def unstressed(dataset: xr.Dataset) -> xr.DataArray:
    """The samples that are kept although the stress paused during them."""
    return _flagged_by_kind(dataset, lambda kind: FLAGS["no_overlap"] & ~_spoiling(kind)) & ~left_out(dataset)


def preempted_jobs(dataset: xr.Dataset) -> xr.DataArray:
    """The samples of tasks and wake-ups that are kept although other work took their CPU."""
    if is_emulated(dataset):
        return xr.DataArray(False)
    preempted = _flagged_by_kind(dataset, lambda kind: FLAGS["preempted"] if kind.has_jobs else 0)
    return preempted & ~left_out(dataset)


def shape_of(dataset: xr.Dataset, folder: Path = Path()) -> Shape:
    # As variables, since xarray takes long to give each its coordinates.
    coordinates = {str(name): each for name, each in dataset.coords.variables.items()}

    def values(name: str) -> tuple[Coordinate, ...]:
        return tuple(coordinates[name].values.ravel().tolist()) if name in coordinates else ()

    if is_list(dataset):
        dimensions, by_case = listed_settings(dataset, "dimensions"), listed_settings(dataset, "by_case")
    else:
        dimensions = {name: values(name) for name in point_dimensions(dataset)}
        along_case = (name for name, each in coordinates.items() if each.dims == ("case",))
        by_case = {name: values(name) for name in along_case if name != "case"}
    caches: Mapping[str, int] = json.loads(dataset.attrs.get("caches") or "{}")
    variables = tuple(
        str(name)
        for name, variable in dataset.data_vars.variables.items()
        if "sample" in variable.dims and variable.dtype.kind == "f" and not np.isnan(variable.values).all()
    )
    outline = Outline(
        dimensions=dimensions,
        constants={name: values(name)[0] for name, each in coordinates.items() if not each.dims},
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
