"""The state of the machine that a dataset's numbers are of, and how two datasets differ in it."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from memscope.analysis.samples import flagged
from memscope.analysis.source import Source
from memscope.results.controls import GAUGES, differs
from memscope.results.listing import any_sample
from memscope.results.schema import FLAGS
from memscope.results.state_attribute import StateNote


class Move(NamedTuple):
    """One control, in two results."""

    control: str
    before: float
    after: float

    @property
    def factor(self) -> float:
        return max(self.before, self.after) / min(self.before, self.after)

    def __str__(self) -> str:
        gauge = GAUGES[self.control]
        return f"{gauge.phrase} went from {self.before:,.0f} to {self.after:,.0f} {gauge.units}"


def state_note(source: Source) -> StateNote:
    return StateNote.model_validate_json(source.dataset.attrs.get("state") or "{}")


def is_published(source: Source) -> bool:
    """Whether the working CPUs shared just the caches that the probe says. True where that is unknown."""
    note = state_note(source)
    return not (note.apart or note.joined)


def always_unsteady(dataset: xr.Dataset) -> xr.DataArray:
    """The points that were measured only while the machine was in another state."""
    unsteady = flagged(dataset, FLAGS["unsteady"])
    if not unsteady.any():
        return xr.DataArray(False)
    taken = dataset["time"].notnull() if "time" in dataset else xr.DataArray(True)
    return any_sample(dataset, unsteady) & ~any_sample(dataset, taken & ~unsteady)


def usual_controls(source: Source) -> dict[str, float]:
    """The median of each control over the samples that count. Empty for an emulator."""
    found = {}
    for name in () if source.emulated else GAUGES:
        if f"control_{name}" in source.dataset:
            values = source.of_samples(source.dataset[f"control_{name}"])[~source.marks.left_out]
            if (values > 0).any():
                found[name] = float(np.median(values[values > 0]))
    return found


def moves(before: Source, after: Source) -> list[Move]:
    """Empty if both are of one state, as far as their controls tell."""
    first, second = usual_controls(before), usual_controls(after)
    steps = (Move(name, first[name], second[name]) for name in first if name in second)
    return [step for step in steps if differs(*step)]
