"""Whether a machine still matches its profile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2

import numpy as np
import xarray as xr

from memscope.analysis.samples import Floats, flagged
from memscope.decisions.characterize.hierarchy import ASSUMED_LINE
from memscope.decisions.characterize.pools import ALONE, Buffer
from memscope.decisions.characterize.survey import published_line
from memscope.decisions.profile import Cluster, PoolFacts, Profile
from memscope.decisions.readings import failure_of
from memscope.decisions.states import change_between, measure_steadily, state_of
from memscope.errors import RunError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.model import Machine, Pool
from memscope.planner.seating import CpuMap
from memscope.report.labels import number
from memscope.results.schema import FLAGS
from memscope.workflow.chain import CampaignChain, Keys, campaign_text

_ROUNDS = 4
_TIMING = {"rounds": _ROUNDS, "samples": 10 * _ROUNDS, "duration": "2 ms"}
# What the kernel keeps of ordinary memory differs from one boot to the next.
_SAME_SIZE = log2(1.1)


@dataclass(frozen=True)
class Finding:
    what: str
    was: str
    now: str
    moved: bool = True
    values: tuple[float, float] | None = None
    """Of a figure that was measured: the profile's and today's, in `unit`."""
    unit: str = ""


@dataclass(frozen=True)
class Checked:
    findings: Sequence[Finding]
    changes: Sequence[str] = ()
    """A sentence for each cluster whose controls are not the profile's."""
    unsteady: Sequence[str] = ()
    """The figures that the machine's changes left without a value."""


def changed_facts(profile: Profile, machine: Machine) -> list[Finding]:
    """What differs without any measurement. A new kernel or label is no change by itself."""
    texts = {"emulated": ("yes" if profile.emulated else "no", "yes" if machine.emulated else "no")}
    texts["model"] = profile.model or machine.model, machine.model
    clusters, pools = CpuMap(machine).clusters, {pool.name: pool for pool in machine.pools}
    for name, cluster in profile.clusters.items():
        texts[f"{name}: CPUs"] = (
            format_cpu_list(cluster.cpus),
            format_cpu_list(clusters.get(name, ())) or "none",
        )
        texts["CPUs in all"] = str(cluster.stressors + 1), str(len(machine.cpus))
        published = {cache.level: cache.size for cache in machine.caches_of(cluster.cpus[0])}
        for cache in cluster.caches:
            if cache.published and (size := published.get(cache.level)):
                texts[f"{name}: published L{cache.level}"] = format_size(cache.published), format_size(size)
    for name, was in profile.pools.items():
        now = pools.get(name)
        if not _is_same_ordinary_pool(was, now):
            texts[f"pool {name}"] = (
                _extent(was.size, was.base),
                _extent(now.size, now.base) if now else "absent",
            )
    return [Finding(what, was, now) for what, (was, now) in texts.items() if was != now]


def _is_same_ordinary_pool(was: PoolFacts, now: Pool | None) -> bool:
    if now is None or now.base is not None or was.base is not None:
        return False
    return abs(log2((now.size or 1) / was.size)) < _SAME_SIZE


def _extent(size: int, base: int | None) -> str:
    return format_size(size) + ("" if base is None else f" at {base:#x}")


def _expected(cluster: Cluster) -> Iterator[tuple[str, Keys, float]]:
    for name, pool in cluster.pools.items():
        values = {"latency": pool.latency_ns, "read": pool.read_mb_s, "write": pool.write_mb_s}
        for figure, access in ALONE.items():
            yield f"{name} {figure}", Buffer(name, pool.buffer, pool.method).loop(access), values[figure]


def judge(what: str, expected: float, samples: Floats, threshold: float) -> Finding:
    """`samples` has a row for each round, and needs no flags.

    Other work only ever slows a sample, so a figure is slower only if its best sample is; and it is faster
    if every round's median is.
    """
    unit = "ns" if what.endswith("latency") else "MB/s"
    was = f"{number(expected)} {unit}"
    times = samples / expected if unit == "ns" else expected / samples
    moved = times.min() > 1 + threshold or np.median(times, axis=1).max() < 1 / (1 + threshold)
    value = float(np.median(samples))
    now = f"{number(value)} {unit} ({value / expected - 1:+.0%})"
    return Finding(what, was, now, bool(moved), (expected, value), unit)


def _samples(dataset: xr.Dataset, case: str) -> Floats:
    """A row for each round in the run's state of the machine."""
    if failure := failure_of(dataset, case):
        raise RunError(f"{case} could not be measured: {failure}")
    values = dataset["latency" if case.endswith("latency") else "bandwidth"].sel(case=case).values
    unsteady = flagged(dataset.sel(case=case), FLAGS["unsteady"]).values.reshape(_ROUNDS, -1)
    return values.reshape(_ROUNDS, -1)[~unsteady.any(axis=1)]


def assume_profile_line(chain: CampaignChain, profile: Profile) -> None:
    if not published_line(chain.machine):
        lines = (each.line or each.published_line for each in profile.clusters.values())
        chain.assume_cache(1, line=min(filter(None, lines), default=ASSUMED_LINE))


def check(chain: CampaignChain, profile: Profile, threshold: float) -> Checked:
    """An emulator's times mean nothing, so on one only the facts are compared."""
    if (changed := changed_facts(profile, chain.machine)) or profile.emulated:
        return Checked(changed)
    assume_profile_line(chain, profile)
    expected: Mapping[str, list[tuple[str, Keys, float]]] = {
        name: list(_expected(cluster)) for name, cluster in profile.clusters.items()
    }
    experiments = {
        name: {
            "observed": {"cpus": profile.clusters[name].cpus[0]},
            **_TIMING,
            "cases": {case: {"observed": loop} for case, loop, _ in cases},
        }
        for name, cases in expected.items()
    }
    datasets = measure_steadily(
        chain, "check", campaign_text({"experiment": experiments}), quiet=True
    ).datasets
    findings, changes, unsteady = [], [], []
    for name, cases in expected.items():
        if change := change_between(profile.clusters[name].state, state_of(datasets[name])):
            changes.append(f"Since {name} was profiled, {change}.")
        for case, _, value in cases:
            if len(samples := _samples(datasets[name], case)):
                findings.append(judge(f"{name}: {case}", value, samples, threshold))
            else:
                unsteady.append(f"{name}: {case}")
    return Checked(findings, changes, unsteady)
