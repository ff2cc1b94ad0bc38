"""Gathers an experiment's records into its dataset: a grid, or a list if that would be mostly empty."""

import json
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from math import prod
from typing import NamedTuple

import numpy as np
import xarray as xr

from memscope.planner.plan import Coordinate, DependentCoordinate, ExperimentPlan, Plan
from memscope.results.contents import contents_attribute
from memscope.results.coordinates import coordinate_attributes
from memscope.results.ledger import Ledger
from memscope.results.listing import (
    ANY,
    LIST_FORMAT,
    OWNER,
    POINT,
    Indices,
    listed_values,
    settings_attribute,
    stretches,
)
from memscope.results.metric import metric_attributes
from memscope.results.records import Context
from memscope.results.rows import Rows
from memscope.results.schema import DATASET_FORMAT, FLAGS, OF_A_POINT, ONLY_IF_KNOWN
from memscope.results.sharing import context_attributes
from memscope.results.state_attribute import state_attribute
from memscope.version import __version__

_SMALL_GRID = 32 << 20
"""Bytes."""
_LEAST_FILLED = 0.25

_Along = tuple[str, ...]


class _Arrangement(NamedTuple):
    """Where the rows go in a dataset."""

    points: xr.Variable
    """The row of each point."""
    samples: xr.Variable
    """Each sample's position among those of all rows."""
    coordinates: dict[str, xr.Variable]
    attributes: dict[str, str | int]


def _widest_rounds(rows: Rows) -> list[int]:
    return [max(sizes) for sizes in zip_longest(*set(rows.round_sizes), fillvalue=0)]


def _suits_a_grid(experiment: ExperimentPlan, rows: Rows) -> bool:
    room = prod(map(len, experiment.dimensions.values())) * sum(_widest_rounds(rows))
    filled = int(np.diff(rows.starts)[rows.of_cells].sum())
    sample_bytes = sum(values[0].nbytes for values in rows.values.values())
    return room * sample_bytes <= _SMALL_GRID or filled / room >= _LEAST_FILLED


def _coordinate(experiment: ExperimentPlan, name: str, along: _Along, values: np.ndarray) -> xr.Variable:
    attributes = coordinate_attributes(experiment.keys[name], with_unit=values.dtype.kind in "if")
    return xr.Variable(along, values, attributes)


def _constants(experiment: ExperimentPlan) -> dict[str, xr.Variable]:
    return {name: _coordinate(experiment, name, (), np.array(v)) for name, v in experiment.constants.items()}


def _followed(setting: DependentCoordinate, places: Sequence[tuple[int, ...]]) -> list[Coordinate]:
    known: dict[tuple[int | None, ...], Coordinate] = dict(zip(setting.places, setting.values, strict=True))
    return [known.get(place, setting.absent) for place in places]


def _grid(experiment: ExperimentPlan, rows: Rows) -> _Arrangement:
    """A case that lacks a dimension holds for every value of it."""
    dimensions, widest = experiment.dimensions, np.array(_widest_rounds(rows))
    grid = np.full([len(values) for values in dimensions.values()], len(rows.round_sizes))
    for cell, row in zip(experiment.cells, rows.of_cells.tolist(), strict=True):
        grid[tuple(slice(None) if place is None else place for place in cell.place)] = row
    samples = np.full((len(rows.starts), widest.sum()), rows.starts[-1])
    alike: dict[tuple[int, ...], list[int]] = {}
    for row, sizes in enumerate(rows.round_sizes):
        alike.setdefault(sizes, []).append(row)
    for sizes, own in alike.items():
        columns = stretches((np.cumsum(widest) - widest)[: len(sizes)], np.array(sizes))
        samples[np.array(own)[:, None], columns] = rows.starts[own, None] + np.arange(len(columns))
    coordinates = {
        name: _coordinate(experiment, name, (name,), np.array(v)) for name, v in dimensions.items()
    }
    coordinates |= _constants(experiment)
    for name, setting in experiment.dependents.items():
        shape = [len(dimensions[each]) for each in setting.dimensions]
        values = np.array(_followed(setting, list(np.ndindex(*shape)))).reshape(shape)
        coordinates[name] = _coordinate(experiment, name, setting.dimensions, values)
    coordinates["round"] = xr.Variable("sample", np.repeat(np.arange(len(widest)), widest))
    points = xr.Variable(tuple(dimensions), grid)
    return _Arrangement(points, xr.Variable((*dimensions, "sample"), samples[grid]), coordinates, {})


def _list(experiment: ExperimentPlan, rows: Rows) -> _Arrangement:
    """The points are in the order in which a grid would have them."""
    places = np.array([[ANY if at is None else at for at in cell.place] for cell in experiment.cells])
    order = np.lexsort(places.T[::-1])
    at: dict[str, Indices] = dict(zip(experiment.dimensions, places[order].T, strict=True))
    coordinates = {
        name: _coordinate(experiment, name, (POINT,), listed_values(values, at[name]))
        for name, values in experiment.dimensions.items()
    }
    coordinates |= _constants(experiment)
    for name, setting in experiment.dependents.items():
        along = np.column_stack([at[each] for each in setting.dimensions])
        held, own = np.unique(along, axis=0, return_inverse=True)
        values = listed_values(_followed(setting, list(map(tuple, held.tolist()))), own.ravel())
        coordinates[name] = _coordinate(experiment, name, (POINT,), values)
    points = rows.of_cells[order]
    lengths = np.diff(rows.starts)[points]
    rounds = {sizes: np.repeat(np.arange(len(sizes)), sizes) for sizes in set(rows.round_sizes)}
    coordinates["round"] = xr.Variable(
        "sample", np.concatenate([rounds[rows.round_sizes[n]] for n in points])
    )
    coordinates[OWNER] = xr.Variable("sample", np.repeat(np.arange(len(points)), lengths))
    attributes: dict[str, str | int] = {
        "format_version": LIST_FORMAT,
        "dimensions": settings_attribute(experiment.dimensions),
        "by_case": settings_attribute(rows.outline.by_case),
    }
    samples = xr.Variable("sample", stretches(rows.starts[points], lengths))
    return _Arrangement(xr.Variable(POINT, points), samples, coordinates, attributes)


def make_dataset(
    plan: Plan, experiment: ExperimentPlan, ledger: Ledger, context: Context, names: Mapping[str, str]
) -> xr.Dataset:
    """`names` are further attributes: the campaign's and the platform's."""
    rows = Rows(plan, experiment, ledger)
    arrange = _grid if _suits_a_grid(experiment, rows) else _list
    points, samples, coordinates, of_its_shape = arrange(experiment, rows)
    variables = {}
    for name, values in rows.values.items():
        variable = rows.variables[name]
        variables[name] = xr.Variable(
            (*samples.dims, *variable.along), values[samples.values], variable.attributes
        )
    masks = {"flag_masks": np.array(list(FLAGS.values()), np.uint8), "flag_meanings": " ".join(FLAGS)}
    variables["flags"] = xr.Variable(samples.dims, rows.flags[samples.values], masks)
    for name, (_, meaning) in OF_A_POINT.items():
        if name not in ONLY_IF_KNOWN or any(rows.facts[name]):
            facts = rows.facts[name][points.values]
            variables[name] = xr.Variable(points.dims, facts, {"long_name": meaning})
    coordinates |= {name: xr.Variable(name, list(values)) for name, values in rows.inner.items() if values}
    attributes = {
        "format_version": DATASET_FORMAT,
        "memscope_version": __version__,
        **names,
        "experiment": experiment.name,
        **context_attributes(context),
        **contents_attribute(plan, experiment, ledger),
        "caches": json.dumps(experiment.caches),
        "measured_from": min(rows.times, default=""),
        "measured_to": max(rows.times, default=""),
        **state_attribute(plan, experiment.points, ledger, sum(rows.late_jobs.values())),
        **metric_attributes(plan, experiment),
        **of_its_shape,
    }
    if rows.every_mode:
        attributes["counted_modes"] = "user and kernel"
    for mechanism, isolations in plan.isolations(experiment.points).items():
        attributes |= mechanism.attributes(isolations)
    return xr.Dataset(variables, coordinates, attributes)
