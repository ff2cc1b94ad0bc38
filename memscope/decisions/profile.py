"""`profile.json`: what was measured of a machine, for `--check` and `place` to read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from memscope.errors import BadValueError, InputError, Location
from memscope.inputs.json import read_versioned
from memscope.inputs.units import fold
from memscope.inputs.validation import FOLDED, Table, validate
from memscope.machine.model import Port

PROFILE_FORMAT = 1
EMULATED = "EMULATED: these figures show that the machinery works, and say nothing of speed."

Method = Literal["cached", "uncached", "flush"]
_Figure = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
_Extra = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
_Count = Annotated[int, Field(ge=0, strict=True)]
_Size = Annotated[int, Field(gt=0, strict=True)]
_Interval = tuple[_Figure, _Figure]


class CacheLevel(Table):
    level: _Size
    size: _Size | None = None
    """The largest buffer of the sweep that it served; None if the level is not resolved."""
    latency_ns: _Figure | None = None
    """That of its plateau, if it has one."""
    extra_latency_ns: _Extra | None = None
    """In its place, where a log gives only the time beyond that of L1."""
    published: _Size | None = None
    """What sysfs, the device tree or the descriptor says."""


class TlbLevel(Table):
    entries: _Size
    reach: _Size
    """In bytes, on base pages."""


class Factors(Table):
    """How many times longer the same work takes, for a chase and for a reader; with 95% intervals."""

    latency: _Figure
    bandwidth: _Figure
    latency_interval: _Interval | None = None
    bandwidth_interval: _Interval | None = None

    @model_validator(mode="after")
    def _within_intervals(self) -> Self:
        pairs = {
            "latency_interval": (self.latency, self.latency_interval),
            "bandwidth_interval": (self.bandwidth, self.bandwidth_interval),
        }
        for key, (value, interval) in pairs.items():
            if interval and not interval[0] <= value <= interval[1]:
                raise BadValueError(f"it does not hold its figure, {value:g}", "Mend it, or remove it.", key)
        return self


class Slowdown(Factors):
    """Each factor is that of the stress which was worst for it."""

    by_stress: Annotated[dict[str, Factors], FOLDED] = Field({})
    """By the stressors' access."""


class Victims(Table):
    """A chase and a reader over one buffer."""

    buffer: _Size
    latency_ns: _Figure
    read_mb_s: _Figure
    slowdown: Annotated[dict[str, Slowdown], FOLDED] = Field({})
    """By the pool that all other CPUs stress."""


class Peak(Table):
    """The most that tuned loops moved."""

    read_mb_s: _Figure
    write_mb_s: _Figure


class PoolFigures(Victims):
    """One pool, as one CPU of a cluster sees it."""

    method: Method
    write_mb_s: _Figure
    parallelism: _Figure
    latency_margin: _Figure | None = None
    read_margin: _Figure | None = None
    """The 95% interval reaches from the figure divided by this to the figure times this."""
    peak: Peak | None = None
    in_cache: Victims | None = None
    """The victims over a buffer of this pool that lives in the last cache."""


class LoggedCurve(Table):
    """The table of another tool from which the caches were read."""

    case: str
    """As `memscope import` names it."""
    sizes: tuple[_Size, ...] = Field(min_length=1, fail_fast=True)
    ns: tuple[_Extra, ...] = Field(min_length=1, fail_fast=True)


class State(Table):
    """The controls, as the observed CPU saw them."""

    published: Annotated[bool, Field(strict=True)]
    """The working CPUs shared just the caches that the machine says."""
    working_cpus: _Size
    """Of the points at which the hand-off was timed."""
    handoff_ns: _Figure | None = None
    latency_ns: _Figure | None = None
    clock_mhz: _Figure | None = None
    memory_clock_mhz: _Figure | None = None


class Cluster(Table):
    cpus: tuple[_Count, ...] = Field(fail_fast=True)
    stressors: _Count
    line: _Size | None = None
    published_line: _Size | None = None
    caches: tuple[CacheLevel, ...] = Field((), fail_fast=True)
    tlbs: tuple[TlbLevel, ...] = Field((), fail_fast=True)
    pools: Annotated[dict[str, PoolFigures], FOLDED]
    curve: LoggedCurve | None = None
    state: State | None = None
    """That of the pools' figures; an emulator and an older profile have none."""
    sweep_state: State | None = None
    """That of the caches, the line and the TLBs, if it was another."""


class PoolFacts(Table):
    kind: Annotated[str, AfterValidator(fold)]
    size: _Size
    base: _Count | None = None
    node: str | None = None
    """The path of its node in the device tree."""
    peak: Peak | None = None
    """Of all CPUs together."""


class Profile(Table):
    format: Literal[1]
    emulated: bool
    platform: str
    model: str = ""
    address: str = ""
    serial: str = ""
    kernel: str = ""
    page_size: _Size = 4096
    engine: Port = "user"
    label: str = ""
    measured: str = ""
    memscope: str = ""
    imported_from: str = ""
    """The tool and the log, if memscope did not measure it. Such a profile has only caches."""
    pools: Annotated[dict[str, PoolFacts], FOLDED]
    clusters: Annotated[dict[str, Cluster], FOLDED] = Field(min_length=1)
    warnings: tuple[str, ...] = Field((), fail_fast=True)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.pools and not self.imported_from:
            raise BadValueError("it is empty", "Give at least one pool.", "pools")
        for name, cluster in self.clusters.items():
            if self.pools and not cluster.cpus:
                raise BadValueError(f'cluster "{name}" has no CPU', "List its `cpus`.", "clusters")
            tables: list[tuple[str, Mapping[str, object]]] = [(f'cluster "{name}"', cluster.pools)]
            if cluster.stressors:
                tables += [
                    (f'the slowdown of "{pool}"', victims.slowdown)
                    for pool, each in cluster.pools.items()
                    for victims in (each, each.in_cache)
                    if victims
                ]
            for owner, table in tables:
                if odd := sorted(table.keys() ^ self.pools.keys()):
                    fault = "lacks" if odd[0] in self.pools else "has the unknown"
                    raise BadValueError(
                        f'{owner} {fault} pool "{odd[0]}"', "Give figures for each of `pools`.", "clusters"
                    )
        return self

    def text(self) -> str:
        # The defaults of the page size and the port are not facts of a log.
        return self.model_dump_json(indent=2, exclude_none=True, exclude_unset=not self.pools) + "\n"


def read_profile(path: Path) -> Profile:
    """One with pools, which is what `--check` and `place` work on."""
    if path.is_dir():
        path /= "profile.json"
    remedy = "Give the profile.json that `memscope characterize` wrote."
    document = read_versioned(path, "profile", PROFILE_FORMAT, remedy)
    profile = validate(Profile, document.data, document)
    if not profile.pools:
        raise InputError(
            f"this profile was read from a log ({profile.imported_from}), so it has only caches: "
            "no pool, and no slowdown under stress",
            "Run `memscope characterize` on the machine, and give that profile.",
            Location(str(path)),
        )
    return profile
