"""A profile as tables, for the terminal and for its report."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from memscope.analysis.intervals import Ratio
from memscope.decisions.characterize.logged import curve_title
from memscope.decisions.listing import Listing
from memscope.decisions.profile import EMULATED, CacheLevel, Cluster, Profile, Victims
from memscope.decisions.states import profile_heading
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.report.html import Card, write_page
from memscope.report.labels import counted
from memscope.report.verification import checks_summary, failure_line
from memscope.results.importers.log_tables import RAMLAT
from memscope.results.verification import Verification

_METHODS = {
    "uncached": "uncached: the pool is too small to outgrow the caches, so it was mapped without them. "
    "No access is prefetched or moves a whole line.",
    "flush": "flush: the pool is too small to outgrow the caches, so each line was flushed. "
    "The times include the flushes and their barriers.",
}


def _size(size: int | None) -> str:
    return format_size(size) if size else "-"


def _latency(cache: CacheLevel) -> str:
    if cache.latency_ns:
        return f"{cache.latency_ns:.3g} ns"
    if cache.extra_latency_ns is not None:
        return f"L1 + {cache.extra_latency_ns:.3g} ns"
    return "no plateau" if cache.size and cache.level > 1 else "-"


def _hierarchy(cluster: Cluster, *, emulated: bool) -> Iterator[Sequence[str]]:
    yield "", "measured", "published", "latency"
    for cache in cluster.caches:
        measured = _size(cache.size) if cache.size or emulated else "not resolved"
        yield f"L{cache.level}", measured, _size(cache.published), _latency(cache)
    if curve := cluster.curve:
        above = "" if curve.case == RAMLAT else "L1 + "
        yield "largest buffer", _size(curve.sizes[-1]), "-", f"{above}{curve.ns[-1]:.4g} ns"
        return
    yield "line", _size(cluster.line), _size(cluster.published_line), "-"
    for number, tlb in enumerate(cluster.tlbs, 1):
        yield f"TLB {number}", f"{tlb.entries} pages, {_size(tlb.reach)}", "-", "-"


def _pools(cluster: Cluster) -> Iterator[Sequence[str]]:
    yield "pool", "method", "buffer", "latency (ns)", "read (MB/s)", "write (MB/s)", "loads in flight"
    for name, pool in cluster.pools.items():
        figures = (pool.latency_ns, pool.read_mb_s, pool.write_mb_s)
        yield (
            name,
            pool.method,
            _size(pool.buffer),
            *(f"{each:,g}" for each in figures),
            f"{pool.parallelism:.1f}",
        )


def _peaks(profile: Profile) -> Iterator[Sequence[str]]:
    yield "pool", "moved by", "read (MB/s)", "write (MB/s)"
    for pool, facts in profile.pools.items():
        peaks = {f"one CPU of {name}": each.pools[pool].peak for name, each in profile.clusters.items()}
        for who, peak in (peaks | {"all CPUs": facts.peak}).items():
            if peak:
                yield pool, who, f"{peak.read_mb_s:,g}", f"{peak.write_mb_s:,g}"


def _stated(value: float, interval: tuple[float, float] | None) -> str:
    return str(Ratio(value, *(interval or ())))


def _slowdowns(cluster: Cluster) -> Iterator[Sequence[str]]:
    yield "victim", "stress", "a chase", "a reader"
    for name, pool in cluster.pools.items():
        victims: dict[str, Victims] = {name: pool}
        if pool.in_cache:
            victims[f"{name}, in the cache"] = pool.in_cache
        for victim, figures in victims.items():
            for other, worst in figures.slowdown.items():
                for access, each in (worst.by_stress or {"the worst": worst}).items():
                    chase = _stated(each.latency, each.latency_interval)
                    yield (
                        victim,
                        f"{access} on {other}",
                        chase,
                        _stated(each.bandwidth, each.bandwidth_interval),
                    )


def _residents(cluster: Cluster) -> Iterator[str]:
    for name, pool in cluster.pools.items():
        if each := pool.in_cache:
            yield (
                f"In the cache: {_size(each.buffer)} of {name}, with {each.latency_ns:g} ns "
                f"and {each.read_mb_s:,g} MB/s alone."
            )


def listings(profile: Profile) -> Iterator[Listing]:
    for name, cluster in profile.clusters.items():
        caches = list(_hierarchy(cluster, emulated=profile.emulated))
        if cluster.curve:
            yield Listing(f"{name}: caches, from {curve_title(cluster.curve)}", caches)
            continue
        yield Listing(f"{name} (CPUs {format_cpu_list(cluster.cpus)}): caches", caches)
        used = {pool.method for pool in cluster.pools.values()}
        notes = [f"{text} That is not plain memory latency." for key, text in _METHODS.items() if key in used]
        yield Listing(f"{name}: pools, alone", list(_pools(cluster)), notes)
        if count := cluster.stressors:
            title = f"{name}: slowdown under {counted(count, 'stressor')} (95% interval)"
            yield Listing(title, list(_slowdowns(cluster)), list(_residents(cluster)))
    if len(peaks := list(_peaks(profile))) > 1:
        yield Listing("Peaks, by loops tuned on this machine", peaks)


def origin(profile: Profile) -> str:
    return f"Read from a log ({profile.imported_from}); memscope measured nothing."


def _finding(profile: Profile) -> str:
    if profile.emulated:
        return EMULATED
    if profile.imported_from:
        return origin(profile)
    first = next(iter(profile.clusters.values()))
    latencies = ", ".join(f"{name} {pool.latency_ns:g} ns" for name, pool in first.pools.items())
    return f"{profile_heading(profile)} Latency: {latencies}.".strip()


def write_profile_page(
    profile: Profile, figures: Sequence[Path], out: Path, verification: Verification | None = None
) -> None:
    failures = verification.failures if verification else []
    card = Card(
        title=f"Profile of {profile.platform}",
        campaign="characterize",
        platforms=[f"{profile.platform} (emulated)" if profile.emulated else profile.platform],
        measured=profile.measured[:10],
        finding=_finding(profile),
    )
    write_page(
        "profile.html.j2",
        out,
        card=card,
        card_json=json.dumps(asdict(card)),
        profile=profile,
        heading=profile_heading(profile),
        failed_checks=[failure_line(failure, profile.platform) for failure in failures],
        checks=checks_summary(verification, profile.label) if verification else "",
        listings=list(listings(profile)),
        pictures={path.stem: base64.b64encode(path.read_bytes()).decode() for path in figures},
    )
