"""The keys of a platform descriptor. Each may be left out, since another file or the probe may give it."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from memscope.errors import BadValueError
from memscope.inputs.cpulist import parse_cpu_list
from memscope.inputs.units import fold, parse_size, parse_time
from memscope.inputs.validation import Table, keys_like
from memscope.inputs.values import listed, one_of, shell_text, whole_number
from memscope.machine.connection import Command, Connect, KernelTree, Power, Size, ToolchainChoice, Wait
from memscope.machine.events import parse_event
from memscope.machine.model import Arch, BankMap, Guest, Traffic
from memscope.machine.page_classes import xor_span
from memscope.machine.ranges import Range
from memscope.machine.slurm import Slurm

Engine = Literal["kernel", "user", "auto"]
Clocks = Literal["hold", "as-found"]
parse_engine = one_of("engine", "kernel", "user", "auto")

NAME = re.compile(r"[a-z][a-z0-9_.-]{0,30}")
"""The name of a pool or cluster. It is used in C, in file names and in figures."""
RESERVED_POOL_NAMES = re.compile(r"ram|same|other|node[0-9]+")

_MOST_BANK_BITS = 10
_address_bit = whole_number(6, 55)

_ARCH_ALIASES = {
    "arm64": "aarch64",
    "amd64": "x86_64",
    "x86-64": "x86_64",
    "armhf": "armv7",
    "armv7l": "armv7",
}


def _arch(value: object) -> str:
    return one_of("arch", "x86_64", "aarch64", "armv7", "riscv64")(_ARCH_ALIASES.get(fold(value), value))


def _power_of_two(value: object) -> int:
    if (size := parse_size(value)).bit_count() != 1 or size < 16:
        raise BadValueError(f"{size} is not a power of two from 16 up", "Give bytes, such as 64.")
    return size


def _address(value: object) -> int:
    # /proc/iomem prints addresses without their 0x.
    if re.fullmatch(r"0*[1-9][0-9]*", fold(value)):
        raise BadValueError(
            f'"{value}" could be decimal or hexadecimal', "Write it in hexadecimal, like 0xa0000000."
        )
    try:
        return parse_size(value)
    except BadValueError:
        raise BadValueError(f'"{value}" is not an address', "Write it like 0xa0000000.") from None


def _cpus(value: object) -> tuple[int, ...]:
    cpus = parse_cpu_list(",".join(map(str, listed(value))))
    if not cpus:
        raise BadValueError("the list of CPUs is empty", 'Write it like "1-3,5".')
    return tuple(sorted(cpus))


def _cores(value: object) -> list[object] | None:
    return listed(value) if value else None


def _word(value: object) -> str:
    if not isinstance(value, str) or not NAME.fullmatch(fold(value)):
        raise BadValueError(
            f'"{value}" is not a name', "Use a letter, then up to 30 letters, digits, - or _."
        )
    return fold(value)


_PowerOfTwo = Annotated[int, BeforeValidator(_power_of_two)]
_Script = Annotated[str, BeforeValidator(shell_text)]
_Word = Annotated[str, BeforeValidator(_word)]
_BY_NAME = keys_like(NAME.pattern, "a name", "Use a letter, then up to 30 letters, digits, - or _.")
_BY_LEVEL = keys_like("l[1-4]", "a cache level", "Use L1 (the data cache), L2, L3 or L4.")
_BY_NODE = keys_like("node(0|[1-9][0-9]{0,3})", "a NUMA node", "Write it like node1.")
_BY_DEVICE = keys_like(
    rf"cuda:[0-9]|dma:any|{NAME.pattern}", "a device", "Use cuda:0, dma:any, or a plain name."
)
Sharing = Literal["core", "cluster", "all"]


class CacheEntry(Table):
    size: Size | None = None
    """The size of one cache, not the sum over the cores."""
    line: _PowerOfTwo | None = None
    ways: Annotated[int, BeforeValidator(whole_number(1, 64))] | None = None
    shared_by: Annotated[Sharing, BeforeValidator(one_of("sharing", "core", "cluster", "all"))] | None = None


class ClusterEntry(Table):
    cpus: Annotated[tuple[int, ...], BeforeValidator(_cpus)] | None = None
    core: Annotated[tuple[str, ...] | None, BeforeValidator(_cores)] = None
    """The types that its cores may have. Without the machine, the first is assumed."""
    caches: Annotated[dict[str, CacheEntry | None], _BY_LEVEL] = Field(default_factory=dict)
    """These take the place of the platform's caches of the same level."""


class RangeEntry(Table):
    base: Annotated[int, BeforeValidator(_address)] | None = None
    size: Size | None = None


class PoolEntry(RangeEntry):
    """Without `base`, it gives a kind to the device-tree node of the same name."""

    kind: _Word | None = None
    needs: str | None = None
    """What must be there before the range may be touched, such as a bitstream."""


class NodeEntry(Table):
    """Makes a NUMA node a pool of this kind, even a fake one."""

    kind: _Word


def _bank_masks(value: object) -> tuple[int, ...]:
    if not isinstance(value, list) or not 1 <= len(value) <= _MOST_BANK_BITS:
        raise BadValueError(
            f"a map lists from 1 to {_MOST_BANK_BITS} bits of the bank's number",
            "Give the address bits of each, like [12, [13, 17], [14, 18]].",
        )
    masks: list[int] = []
    for bits in value:
        numbers = [_address_bit(bit) for bit in listed(bits)]
        mask = sum(1 << number for number in numbers)
        if not numbers:
            raise BadValueError("an entry of the map names no address bit", "Remove it.")
        if len(set(numbers)) < len(numbers):
            raise BadValueError(f"{bits} names an address bit twice", "Name it once.")
        if mask in xor_span(masks):
            raise BadValueError(f"{bits} follows from the entries before it", "Remove it.")
        masks.append(mask)
    return tuple(masks)


class BanksEntry(Table):
    map: Annotated[tuple[int, ...], BeforeValidator(_bank_masks)]
    pools: Annotated[tuple[_Word, ...], BeforeValidator(listed)] = ("ram",)
    """Those that lie in this DRAM. The NUMA nodes go with `ram`."""


class PmuEntry(Table):
    counters: Annotated[int, BeforeValidator(whole_number(1, 31))] | None = None


def _event(value: object) -> str:
    if not isinstance(value, str):
        raise BadValueError("an event is a name or a number", "Write it like l2d_cache_refill or 0x17.")
    return str(parse_event(value))


class TrafficEntry(Table):
    event: Annotated[str, BeforeValidator(_event)]
    bytes: Annotated[Size, Field(le=1 << 16)]
    """The bytes of traffic that one event stands for."""


class RegulatorEntry(Table):
    reads: TrafficEntry | None = None
    writes: TrafficEntry | None = None


def _on_target(value: object) -> str:
    if not isinstance(value, str) or not value.startswith("/") or "\0" in value:
        raise BadValueError(f'"{value}" is no full path on the target', "Write it like /boot/Image.")
    return value


def _guest_memory(value: object) -> int:
    if (size := parse_size(value)) % (2 << 20) or not size:
        raise BadValueError("a guest's memory is a multiple of 2 MiB", "Write it like 256M.")
    return size


class GuestEntry(Table):
    kernel: Annotated[str, BeforeValidator(_on_target)]
    initramfs: Annotated[str, BeforeValidator(_on_target)]
    memory: Annotated[int, BeforeValidator(_guest_memory)] = 256 << 20
    append: Annotated[str, Field(max_length=1024, pattern=r"^[ -~]*$")] = ""
    """More words for its kernel's command line."""


class DeviceEntry(Table):
    """`cuda:N` and `dma:any` take no command; they tell `campaign check` what to expect."""

    description: str = ""
    command: Command | None = None
    """A line for /bin/sh that keeps the device busy."""
    ready: str = ""
    """The text that the command prints once the device is busy."""
    settle: Annotated[int, BeforeValidator(parse_time)] = 10**8
    timeout: Wait = 60 * 10**9
    """The longest wait for `ready`."""


def _degrees(value: object) -> float:
    number = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(?:°? ?c)?", fold(value))
    if number is None or float(number[1]) > 125:
        raise BadValueError(f'"{value}" is not a temperature in °C', "Write it like 55, or 55.5 °C.")
    return float(number[1])


class Thermal(Table):
    zones: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    """The machine's temperature is that of the hottest of these zones. By default all zones count."""
    cool_to: Annotated[float, BeforeValidator(_degrees)] | None = None
    timeout: Wait = 600 * 10**9


class Descriptor(Table):
    """In a table of named entries, `null` removes one that the file would inherit."""

    extends: str | None = None
    description: str = ""
    arch: Annotated[Arch, BeforeValidator(_arch)] | None = None
    engine: Annotated[Engine, BeforeValidator(parse_engine)] = "auto"
    connect: Connect | None = None
    slurm: Slurm | None = None
    kernel: KernelTree | None = None
    power: Power | None = None
    toolchain: ToolchainChoice | None = None
    governor: _Word | None = None
    """The cpufreq governor that a run sets, and puts back."""
    clocks: Annotated[Clocks, BeforeValidator(one_of("value of clocks", "hold", "as-found"))] = "as-found"
    setup: _Script | None = None
    teardown: _Script | None = None
    memory: Size | None = None
    """The RAM to assume when a campaign is checked without the machine."""
    zero_block: _PowerOfTwo | None = None
    clusters: Annotated[dict[str, ClusterEntry | None], _BY_NAME] = Field(default_factory=dict)
    caches: Annotated[dict[str, CacheEntry | None], _BY_LEVEL] = Field(default_factory=dict)
    banks: BanksEntry | None = None
    pools: Annotated[dict[str, PoolEntry | None], _BY_NAME] = Field(default_factory=dict)
    nodes: Annotated[dict[str, NodeEntry | None], _BY_NODE] = Field(default_factory=dict)
    firmware: Annotated[dict[str, RangeEntry | None], _BY_NAME] = Field(default_factory=dict)
    """Ranges that no pool may touch, and that the kernel does not know of."""
    boot_loader: Annotated[dict[str, RangeEntry | None], _BY_NAME] = Field(default_factory=dict)
    """Ranges that files are loaded into before Linux starts. Reserving one can stop the boot."""
    pmu: PmuEntry | None = None
    devices: Annotated[dict[str, DeviceEntry | None], _BY_DEVICE] = Field(default_factory=dict)
    thermal: Thermal | None = None
    regulator: RegulatorEntry | None = None
    guests: Annotated[dict[str, GuestEntry | None], _BY_NAME] = Field(default_factory=dict)

    def ranges(self, section: str) -> dict[str, Range]:
        """The entries of `pools`, `firmware` or `boot_loader` that have an address."""
        entries: dict[str, RangeEntry] = getattr(self, section)
        return {
            name: Range(entry.base, entry.size)
            for name, entry in entries.items()
            if entry.base is not None and entry.size
        }

    @property
    def sets_clocks(self) -> bool:
        return self.governor is not None or self.clocks == "hold"

    @property
    def traffic_facts(self) -> dict[str, Traffic]:
        entries = dict(self.regulator or ())
        return {kind: Traffic(**dict(entry)) for kind, entry in entries.items() if entry}

    @property
    def bank_facts(self) -> BankMap | None:
        return BankMap(masks=self.banks.map, pools=self.banks.pools) if self.banks else None

    @property
    def guest_facts(self) -> dict[str, Guest]:
        return {name: Guest(**dict(entry)) for name, entry in self.guests.items() if entry}
