"""One dataset as the analyses read it: valid samples of a variable, at a selection."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from memscope.analysis.observed import kinds_with_jobs
from memscope.analysis.places import Places
from memscope.analysis.ragged import Ragged
from memscope.analysis.repeats import in_proportion
from memscope.analysis.samples import Floats, flagged, is_emulated, left_out, preempted_jobs, shape_of
from memscope.analysis.shape import Shape
from memscope.campaign.quantities import MEMORY
from memscope.results.listing import (
    ANY,
    OWNER,
    Indices,
    Marks,
    broadcast,
    is_list,
    listed_positions,
    per_sample,
    stretches,
)
from memscope.results.schema import FLAGS, INNER_DIMENSIONS, Coordinate
from memscope.results.storage import present_points
from memscope.results.variables import DEADLINE_MET, SHARED

Where = Mapping[str, tuple[str, ...]]
"""For each coordinate, the values that a figure selects, as the campaign spells them."""
TIMES_OF_A_RELEASE = ("response", "elapsed", "latency")
"""Of a task's job or a wake-up. A release that was skipped has none of them."""


class SampleMarks(NamedTuple):
    """By the number of each sample."""

    left_out: Marks
    preempted_jobs: Marks
    short: Marks


class Column(NamedTuple):
    """A variable or an event."""

    values: Floats
    """A row for each sample of the dataset, and a column for each CPU, event or rail, if it has those."""
    places: Places
    """An id is the point's number times the number of columns, plus the column."""
    of_observed_cpu: bool


@dataclass(frozen=True, eq=False)
class Source:
    """Points and samples are numbered in the order in which they are stored, in a grid or a list."""

    dataset: xr.Dataset
    experiment: str
    platform: str
    folder: Path = Path()

    @staticmethod
    def of(dataset: xr.Dataset, name: str = "", folder: Path = Path()) -> "Source":
        experiment = name or str(dataset.attrs.get("experiment", ""))
        return Source(dataset, experiment, str(dataset.attrs.get("platform", "")), folder)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.dataset, self.folder)

    @cached_property
    def emulated(self) -> bool:
        return is_emulated(self.dataset)

    @property
    def imported(self) -> bool:
        return "imported_from" in self.dataset.attrs

    @cached_property
    def present(self) -> xr.DataArray:
        return present_points(self.dataset)

    @cached_property
    def rounds(self) -> Indices:
        if "round" not in self.dataset.coords:
            return np.zeros(self.dataset.sizes["sample"], np.int64)
        return self.dataset["round"].values.astype(np.int64)

    @cached_property
    def last_round(self) -> int:
        return int(self.rounds.max(initial=0))

    def of_points(self, array: xr.DataArray) -> np.ndarray:
        """By the number of each point."""
        return broadcast(array, self.present.sizes).ravel()

    def of_samples(self, array: xr.DataArray, inner: Sequence[str] = ()) -> np.ndarray:
        """By the number of each sample, and along any `inner` dimensions."""
        outer = () if is_list(self.dataset) else self.present.dims
        sizes = {name: self.dataset.sizes[name] for name in (*outer, "sample", *inner)}
        return broadcast(array, sizes).reshape(-1, *(sizes[name] for name in inner))

    def _stored(self, name: str, otherwise: object) -> xr.DataArray:
        """A variable without its coordinates, which xarray takes long to gather."""
        return xr.DataArray(self.dataset.variables.get(name, otherwise))

    def _has(self, name: str) -> Marks:
        """By the number of each sample, whether it has a value of this variable."""
        values: Floats = self.of_samples(self._stored(name, np.nan))
        return ~np.isnan(values)

    def texts(self, name: str) -> np.ndarray:
        """What the dataset says of each point, such as its `failure`; empty if it has no such variable."""
        return self.of_points(self._stored(name, ""))

    @cached_property
    def observed_cpus(self) -> Indices:
        """For each point, the first that was observed; -1 if that is not known."""
        return self.of_points(self._stored("observed_cpu", -1))

    @cached_property
    def has_jobs(self) -> Marks:
        """For each point, whether its samples are jobs."""
        return np.isin(self.texts("activity"), kinds_with_jobs())

    @cached_property
    def sample_rounds(self) -> Indices:
        return self.of_samples(xr.DataArray(self.rounds, dims="sample"))

    @cached_property
    def responses(self) -> Floats:
        """By the number of each sample; NaN for a release that was skipped."""
        return self.of_samples(self._stored("response", np.nan))

    @cached_property
    def skipped(self) -> Ragged:
        """For each point, the valid releases that came while a job still ran. A slot is a sample's number."""
        released = self._has(DEADLINE_MET.name) | (
            self._has("time") & np.repeat(self.has_jobs, self._lengths)
        )
        ran = np.any([self._has(name) for name in TIMES_OF_A_RELEASE], axis=0)
        stored = Ragged(self._lengths, np.arange(len(released)), np.zeros(len(released)))
        return stored.only(released & ~ran & ~self.marks.left_out)

    @cached_property
    def deadlines(self) -> Floats:
        """By the number of each sample. An older dataset has it only where the campaign wrote a time."""
        if "job_deadline" in self.dataset:
            return self.of_samples(self.dataset["job_deadline"])

        def setting(name: str) -> Floats:
            written = self._stored(name, np.nan)
            numbers = np.asarray(pd.to_numeric(written.values.ravel(), errors="coerce"), float)
            each = xr.DataArray(numbers.reshape(written.shape), dims=written.dims)
            return self.of_samples(per_sample(self.dataset, each))

        own, period = setting("observed_deadline"), setting("observed_period")
        return np.where(setting("observed_utilization") > 0, np.nan, np.where(own > 0, own, period))

    @cached_property
    def marks(self) -> SampleMarks:
        dataset = self.dataset
        marks = left_out(dataset), preempted_jobs(dataset), flagged(dataset, FLAGS["short"])
        return SampleMarks(*map(self.of_samples, marks))

    @cached_property
    def _lengths(self) -> Indices:
        """How many samples are stored for each point."""
        if is_list(self.dataset):
            return np.bincount(self.dataset[OWNER].values, minlength=self.present.size)
        return np.full(self.present.size, self.dataset.sizes["sample"])

    @cached_property
    def measurements(self) -> Indices:
        """For each point, the first that has the same measurement."""
        visits = self.texts("visit_ids")
        codes = pd.factorize(visits)[0]
        return np.where(visits == "", np.arange(len(visits)), np.unique(codes, return_index=True)[1][codes])

    @cached_property
    def places(self) -> Places:
        """The places of the points that are present. Each one's id is its point's number."""
        dimensions, numbers = self.shape.outline.dimensions, np.flatnonzero(self.of_points(self.present))
        if is_list(self.dataset):
            at = [listed_positions(self.dataset, *each)[numbers] for each in dimensions.items()]
        else:
            at = list(np.unravel_index(numbers, self.present.shape)) if dimensions else []
        labels = {name: list(self.shape.coordinates[name]) for name in dimensions}
        stored = Places(labels, dict(zip(dimensions, at, strict=True)), numbers)
        taken = np.add.reduceat(self._taken, np.cumsum(self._lengths) - self._lengths, dtype=int)
        return in_proportion(stored, self.measurements, taken, self.has_jobs)

    def caches_of(self, cpu: int) -> dict[str, int]:
        """Bytes by level. If that CPU's are not known, those that all the observed CPUs have alike."""
        published = json.loads(self.dataset.attrs.get("machine") or "{}").get("caches", ())
        own = {
            f"L{each['level']}": each["size"] for each in published if each["size"] and cpu in each["cpus"]
        }
        alike = self.shape.outline.caches
        return own or {name: size for name, size in alike.items() if name not in ("LLC", MEMORY)}

    def unit(self, name: str) -> str:
        units = str(self.dataset[name].attrs.get("units", "")) if name in self.shape.variables else ""
        return "" if units == "1" else units

    def better(self, variable: str) -> str:
        """`lower` or `higher`; empty if the variable has no direction. Older datasets do not state it."""
        if variable == self.dataset.attrs.get("metric"):
            return str(self.dataset.attrs.get("metric_better", "lower"))
        if variable in SHARED:
            return SHARED[variable].better
        return str(self.dataset[variable].attrs.get("better", "")) if variable in self.dataset else ""

    def column(self, name: str, *, each_cpu: bool) -> Column | None:
        """None if the dataset has no such variable or event."""
        dataset, event = self.dataset, self.shape.event(name)
        if name in self.shape.variables:
            value = dataset[name]
        elif event is not None:
            value = dataset["counters"].sel(event=event, drop=True)
        elif name in dataset and "sample" in dataset[name].dims:
            value = dataset[name]
        else:
            return None
        of_observed_cpu = value.name == "counters" and not each_cpu
        if of_observed_cpu and "observed_cpu" in dataset:
            observed = dataset["cpu"] == per_sample(dataset, dataset["observed_cpu"])
            value = value.where(observed).sum("cpu", min_count=1)
        inner = [str(each) for each in value.dims if each in INNER_DIMENSIONS]
        places = self.places
        for each in inner:
            labels = list(self.shape.coordinates[each])
            places = places.placed(each, labels, np.full(len(places), ANY)).spread(each)
            places = Places(places.labels, places.at, places.ids * len(labels) + places.at[each])
        width = prod(dataset.sizes[each] for each in inner)
        values = self.of_samples(value, inner).reshape(-1, width).astype(float, copy=False)
        return Column(values, places, of_observed_cpu)

    def samples(self, values: Floats, ids: Indices) -> Ragged:
        """A column's samples that were taken, valid or not. Each one's slot is its number."""
        numbers, inner = np.divmod(ids, values.shape[1])
        counts = self._lengths[numbers]
        slots = stretches(np.cumsum(self._lengths)[numbers] - counts, counts)
        stored = Ragged(counts, slots, values[slots, np.repeat(inner, counts)])
        return stored.only(~np.isnan(stored.values))

    def samples_at(self, name: str, keys: Mapping[str, Coordinate]) -> Ragged:
        """A variable's samples at the points that have these values. The dataset must have it."""
        places = self.places
        for dimension in places.labels.keys() & keys.keys():
            places = places.only(dimension, [keys[dimension]])
        return self.samples(self.of_samples(self.dataset[name])[:, None], places.ids)

    def line_equivalent(self, name: str) -> Marks:
        observed: Marks = self.of_points(self._stored("line_equivalent", 0)) == 1
        width = self.texts("stress_width").astype(str)
        stress: Marks = (width == "line") | ((width == "same") & observed)
        ways = {"bandwidth": observed, "bytes": observed, "stress_bandwidth": stress}
        return (ways | {"cpu_bandwidth": observed | stress}).get(name, np.zeros_like(observed))

    def select(self, places: Places, where: Where, *, drop: bool) -> Places | None:
        """The places that `where` selects; None if this dataset lacks a value.

        With `drop`, the chosen dimensions go, and a name that this dataset lacks also gives None.
        """
        coordinates, chosen = self.shape.coordinates, set()
        for name, spellings in where.items():
            if name not in coordinates:
                if drop and name not in ("experiment", "platform"):
                    return None
                continue
            dimension = "case" if name in self.shape.outline.by_case else name
            found = {
                coordinates[dimension][index]
                for spelling in spellings
                for index in self.shape.find(name, spelling)
            }
            if dimension in places.labels:
                places = places.only(dimension, found)
                chosen.add(dimension)
            if not places.labels.get(dimension, found):
                return None
        for dimension in chosen:
            if drop and len(places.labels[dimension]) == 1:
                places = places.without(dimension)
        return places

    @cached_property
    def distinct(self) -> xr.DataArray:
        """False where a point repeats an earlier one's measurement, as it does at 0 stressors."""
        first = self.measurements == np.arange(self.present.size)
        return self.present.copy(data=first.reshape(self.present.shape))

    @cached_property
    def loaded(self) -> xr.DataArray:
        """The points at which another activity runs."""
        loads = (self.dataset[name] for name in self.shape.loads)
        return reduce(or_, (load.notnull() & (load != 0) for load in loads), xr.DataArray(False))

    @cached_property
    def _taken(self) -> Marks:
        """By the number of each sample, whether it has any value."""
        taken = np.zeros(self._lengths.sum(), bool)
        for name in self.shape.variables:
            if set(INNER_DIMENSIONS).isdisjoint(self.dataset.variables[name].dims):
                taken |= self._has(name)
        return taken

    def count(self, marked: xr.DataArray) -> int:
        """How many samples are marked, or are of marked points. A repeated measurement counts once."""
        distinct = np.repeat(self.of_points(self.distinct), self._lengths)
        return int((self.of_samples(per_sample(self.dataset, marked)) & self._taken & distinct).sum())
