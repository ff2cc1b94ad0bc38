"""Caches, their line and the TLBs, from three sweeps of a chase."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2

import numpy as np
import xarray as xr
from scipy.ndimage import median_filter

from memscope.analysis.samples import Floats, statistic
from memscope.decisions.characterize.edges import CACHE_RISE, Staircase, crossing, fit_staircase, floor_of
from memscope.decisions.characterize.naming import name_levels
from memscope.decisions.profile import CacheLevel, TlbLevel
from memscope.errors import RunError
from memscope.machine.model import Machine
from memscope.results.importers.cache_listing import ListedCache
from memscope.workflow.chain import Keys

STEPS_IN_AN_OCTAVE = 2
CACHE_IF_UNKNOWN = 32 << 20
SWEPT_CACHE_IF_UNKNOWN = 64 << 20
"""The sweep ends at four times this, and so finds a cache of up to twice this."""
ASSUMED_LINE = 64
"""Only the first sweep's stride: with any other power of two, a cache would end at the same size."""

_SMALLEST = 4 << 10
_LEAST_TOP = 8 << 20
# Longer than any line, so each link has a line of its own; and no power of two, so that all sets are used.
_SPARSE = 264
_PAGES = (4, 8192)
# A miss of the first TLB may add only half.
_TLB_RISE = 1.5
# Further steps of that curve are the caches that hold the page tables.
_TLB_LEVELS = 2
# Whoever shares a core or a cache takes part of it for a while, so small buffers get many short visits.
_LARGEST_SMALL = 4 << 20
_TIMING: dict[str, Keys] = {
    "small": {"rounds": 20, "samples": 60, "duration": "300 us"},
    "large": {"rounds": 2, "samples": 10, "duration": "2 ms"},
}

Curve = tuple[Floats, Floats]
"""Sizes, and the least latency seen at each."""


@dataclass(frozen=True)
class Hierarchy:
    caches: tuple[CacheLevel, ...]
    line: int | None
    tlbs: tuple[TlbLevel, ...]


def _sizes(first: int, last: int, unit: int) -> list[int]:
    steps = range(int(log2(last / first) * STEPS_IN_AN_OCTAVE + 1e-9) + 1)
    return [round(first * 2 ** (step / STEPS_IN_AN_OCTAVE) / unit) * unit for step in steps]


def _sweep(observed: Keys, sizes: Sequence[int]) -> Keys:
    parts = {
        "small": [size for size in sizes if size <= _LARGEST_SMALL],
        "large": [size for size in sizes if size > _LARGEST_SMALL],
    }
    cases = {name: {"observed": {"size": part}, **_TIMING[name]} for name, part in parts.items() if part}
    return {"observed": {"access": "chase", **observed}, "cases": cases}


def _page_stride(machine: Machine, line: int) -> int:
    return machine.page_size + line


def hierarchy_campaign(machine: Machine, cpus: Mapping[str, int], line: int, room: int) -> Keys:
    """`cpus` holds the observed CPU of each cluster, and `room` the largest buffer that can be had."""
    experiments: dict[str, Keys] = {}
    page = _page_stride(machine, line)
    for cluster, cpu in cpus.items():
        last = machine.caches_of(cpu)[-1].size or SWEPT_CACHE_IF_UNKNOWN
        top = min(max(4 * last, _LEAST_TOP), room)
        experiments |= {
            f"{cluster} caches": _sweep({"cpus": cpu}, _sizes(_SMALLEST, top, 256)),
            f"{cluster} line": _sweep({"cpus": cpu, "stride": _SPARSE}, _sizes(16 << 10, 2 << 20, _SPARSE)),
            f"{cluster} tlb": _sweep(
                {"cpus": cpu, "stride": page, "pages": "base"},
                _sizes(_PAGES[0] * page, min(_PAGES[1] * page, room), page),
            ),
        }
    titles = {"caches": "The caches of {}", "tlb": "The TLBs of {}: one load from each page"}
    figures = [
        {"experiment": f"{cluster} {sweep}", "title": title.format(cluster)}
        | {"kind": "line", "y": "latency", "x": "observed_size", "stat": "min", "log": "y"}
        for cluster in cpus
        for sweep, title in titles.items()
    ]
    return {"title": "Caches and TLBs", "experiment": experiments, "figure": figures}


def _curve(dataset: xr.Dataset) -> Curve:
    """A disturbance only slows a sample, so the fastest one is taken without regard to flags."""
    latency = dataset["latency"].sortby("observed_size").transpose("observed_size", ...)
    least = statistic(latency.values.reshape(len(latency), -1), "min")
    if not (least > 0).any():
        cause = next((str(each) for each in dataset["failure"].values.ravel() if each), "no sample")
        raise RunError(f"{dataset.attrs['experiment']}: {cause}", "No profile is written from that.")
    return latency["observed_size"].values[least > 0].astype(float), least[least > 0]


def memory_latency(datasets: Mapping[str, xr.Dataset], cluster: str) -> float:
    """The latency at the sweep's largest size."""
    return float(_curve(datasets[f"{cluster} caches"])[1][-1])


def cache_levels(found: Staircase, machine: Machine, cpu: int) -> tuple[CacheLevel, ...]:
    listed = [ListedCache(cache.level, cache.size) for cache in machine.caches_of(cpu)]
    return tuple(cache for cache in name_levels(found, listed) if cache.size or cache.published)


def read_hierarchy(
    datasets: Mapping[str, xr.Dataset], machine: Machine, cluster: str, cpu: int, line: int
) -> Hierarchy:
    """`line` is the one that the campaign was written for."""
    dense, sparse, paged = (_curve(datasets[f"{cluster} {sweep}"]) for sweep in ("caches", "line", "tlb"))
    found = fit_staircase(*dense)
    caches = cache_levels(found, machine, cpu)
    if not found.plateaus:
        return Hierarchy(caches, None, ())
    measured = line_size(dense, sparse)
    pages = paged[0] / _page_stride(machine, line), paged[1]
    tlbs = (
        TlbLevel(entries=entries, reach=entries * machine.page_size)
        for entries in tlb_entries(dense, pages, measured or line)
    )
    return Hierarchy(caches, measured, tuple(tlbs))


def line_size(dense: Curve, sparse: Curve) -> int | None:
    """L1's bytes over its lines. Unlike the cost of a stride, neither depends on the prefetchers."""
    plateaus = fit_staircase(*dense).plateaus
    if not plateaus or not fit_staircase(*sparse).plateaus:
        return None
    in_bytes, in_strides = (crossing(*curve, CACHE_RISE * plateaus[0].latency) for curve in (dense, sparse))
    line = 1 << max(0, round(log2(in_bytes / (in_strides / _SPARSE))))
    return line if 16 <= line < _SPARSE else None


def tlb_entries(dense: Curve, paged: Curve, line: int) -> Iterator[int]:
    """`paged` is by the number of pages. What as many lines cost without the pages is taken off."""
    pages, latencies = paged
    caches = np.interp(np.log(pages * line), np.log(dense[0]), floor_of(dense[1]))
    # The two sweeps need not leave a cache at the very same step.
    extra = median_filter(np.maximum(floor_of(latencies) - caches, 0), 3, mode="nearest")
    levels = fit_staircase(pages, dense[1].min() + extra, _TLB_RISE).plateaus
    return (level.size for level in levels[:_TLB_LEVELS])
