"""A profile from another tool's log: the caches that its curves show, and nothing else."""

from collections.abc import Iterator, Sequence
from email.utils import parsedate_to_datetime
from pathlib import Path

import numpy as np

from memscope.decisions.characterize.edges import Staircase, fit_staircase, marginal
from memscope.decisions.characterize.naming import cache_doubts, name_levels
from memscope.decisions.characterize.survey import chosen
from memscope.decisions.profile import CacheLevel, Cluster, LoggedCurve, Profile
from memscope.errors import InputError, Location
from memscope.inputs.json import read_json
from memscope.results.importers import sbc_bench
from memscope.results.importers.cache_listing import ListedCache, listed_caches
from memscope.results.importers.log_tables import RAMLAT, RANDOM_READ
from memscope.results.importers.recognise import recognise
from memscope.results.storage import storable
from memscope.version import __version__

# By case, the best first: the test with one load at a time, and the curve's title. Huge pages keep the steps
# of the TLBs out of a curve.
_CURVES = {
    RAMLAT: ("1xPTR", "ramlat's chase"),
    f"{RANDOM_READ}-hugepage": ("single", "tinymembench's random reads on huge pages"),
    RANDOM_READ: ("single", "tinymembench's random reads"),
    f"{RANDOM_READ}-nohugepage": ("single", "tinymembench's random reads on base pages"),
}
# tinymembench leaves L1's latency out, and the fit compares ratios. These are three or four cycles at about
# 2 GHz; they are in no figure of the profile.
_NOMINAL_L1_NS = 1.5
_MOST_CLUSTERS = 64


def curve_title(curve: LoggedCurve) -> str:
    return _CURVES[curve.case][1]


def profile_from_log(path: Path, platform: str = "", wanted: Sequence[str] = (), label: str = "") -> Profile:
    """`platform` names the machine; by default the file's name does. `wanted` selects clusters."""
    source, text = recognise(path)
    if source not in sbc_bench.FORMATS:
        raise InputError(
            f"this is the output of {source.tool}, which has no curve of latency over size",
            "Give a log of sbc-bench or tinymembench; `memscope import` reads this one.",
            Location(str(path)),
        )
    log, clusters, warnings = sbc_bench.read_log(text), {}, []
    names = chosen("cluster", wanted, log.clusters) or list(log.clusters)
    if len(names) > _MOST_CLUSTERS:
        raise InputError(
            f"the log has {len(names):,} clusters or runs; the limit is {_MOST_CLUSTERS}",
            f"Choose some with --cluster, as in --cluster {names[0]}.",
            Location(str(path)),
        )
    for name in names:
        logged = log.clusters[name]
        if not (curves := list(_curves(logged))):
            raise text.error(logged.tables[0].end, "this table of ramlat lacks the column 1xPTR")
        # A prefetcher may learn ramlat's cycle and hide a level, which random reads still show.
        curve = max(curves, key=lambda each: len(_staircase(each).plateaus))
        listed = listed_caches(log.lines, logged.cpu, alike=log.has_one_kind_of_core)
        caches = name_levels(_staircase(curve), listed)
        if curve.case != RAMLAT:
            l1 = min(curves[0].ns) if curves[0].case == RAMLAT else None
            caches = tuple(_with_real_l1(cache, l1) for cache in caches)
        cpus = () if logged.cpu is None else (logged.cpu,)
        clusters[name] = Cluster(cpus=cpus, stressors=0, caches=caches, pools={}, curve=curve)
        warnings += [*_listing_doubts(name, caches, listed), *cache_doubts(name, caches)]
    return Profile(
        format=1,
        emulated=False,
        platform=storable(platform or path.stem),
        model=log.model,
        label=label,
        measured=_iso_date(log.date),
        memscope=__version__,
        imported_from=f"{source.tool}: {storable(path.name)}",
        pools={},
        clusters=clusters,
        warnings=tuple(warnings),
    )


def _curves(cluster: sbc_bench.LoggedCluster) -> Iterator[LoggedCurve]:
    """ramlat's, and the best of tinymembench's. Of repeated runs, each has the least latency at each size."""
    for case, (test, _) in _CURVES.items():
        least: dict[int, float] = {}
        for table in cluster.tables:
            if table.case == case and test in table.columns:
                for size, latency in zip(table.sizes, table.columns[test], strict=True):
                    least[size] = min(latency, least.get(size, latency))
        if sizes := tuple(sorted(least)):
            yield LoggedCurve(case=case, sizes=sizes, ns=tuple(least[size] for size in sizes))
            if case != RAMLAT:
                return


def _staircase(curve: LoggedCurve) -> Staircase:
    sizes, latencies = np.array(curve.sizes, float), np.array(curve.ns)
    if curve.case != RAMLAT:
        latencies = marginal(sizes, latencies) + _NOMINAL_L1_NS
    return fit_staircase(sizes, latencies)


def _with_real_l1(cache: CacheLevel, l1: float | None) -> CacheLevel:
    """Puts ramlat's latency of L1 in place of the nominal one, or else keeps only the time beyond L1's."""
    if cache.latency_ns is None:
        return cache
    extra = cache.latency_ns - _NOMINAL_L1_NS if cache.level > 1 else 0
    if l1:
        return cache.model_copy(update={"latency_ns": round(l1 + extra, 2)})
    return cache.model_copy(update={"latency_ns": None, "extra_latency_ns": round(extra, 2) or None})


def _listing_doubts(
    cluster: str, caches: Sequence[CacheLevel], listed: Sequence[ListedCache]
) -> Iterator[str]:
    if not any(cache.size for cache in caches):
        yield f"{cluster}: the curve shows no cache."
    elif not any(cache.size for cache in listed):
        yield (
            f"{cluster}: the log gives no cache's size, so the levels are numbered as the curve shows them. "
            "One that it does not show would shift the numbers of those after it."
        )
    elif sums := [f"L{cache.level}" for cache in listed if not cache.exact]:
        yield (
            f"{cluster}: the log does not give this CPU's own {' and '.join(sums)}, so the levels are named "
            "from sizes that cover other CPUs too."
        )


def _iso_date(date: str) -> str:
    """Empty for a date in another language."""
    try:
        return parsedate_to_datetime(date).isoformat()
    except (ValueError, OverflowError):
        return ""


def check_same_log(path: Path, profile: Profile) -> None:
    """Refuses to replace a measured profile, or that of another log."""
    if not path.exists():
        return
    earlier = read_json(path).data
    if (earlier.get("imported_from"), earlier.get("model")) != (profile.imported_from, profile.model):
        raise InputError(
            "this profile would be replaced, and it is not of this log",
            "Give the log another name with --platform.",
            Location(str(path)),
        )
