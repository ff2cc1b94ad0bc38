"""What is known of a machine: the probe's findings, completed by its descriptor."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer

from memscope.machine.arguments import timing_arguments

Arch = Literal["x86_64", "aarch64", "armv7", "riscv64"]
Port = Literal["kernel", "user"]

LEAST_MEMORY_SIZE = 32 << 20
"""On real boards with a system cache that they do not publish, latencies reach memory's by this size."""

WITHHELD = "<withheld>"
Private = Annotated[str, PlainSerializer(lambda text: WITHHELD if text else "", return_type=str)]
"""A descriptor's text that may hold a password. It is never written out."""


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Cpu(Facts):
    id: int
    core: int
    """The physical core, as the lowest CPU number among its SMT siblings."""
    cluster: str
    model: str
    node: int | None = None
    governor: str | None = None
    min_khz: int | None = None
    max_khz: int | None = None


class Cache(Facts):
    """One data or unified cache. What the machine does not publish is None."""

    level: int
    size: int | None
    line: int | None
    cpus: tuple[int, ...]
    sets: int | None = None


class BankMap(Facts):
    """Which DRAM bank a physical address lies in."""

    masks: tuple[int, ...]
    """For each bit of the bank's number, lowest first, the address bits whose exclusive or it is."""
    pools: tuple[str, ...]
    """Those that lie in this DRAM."""


class Pool(Facts):
    name: str
    kind: str
    size: int
    backing: Literal["ram", "node", "reserved", "unclaimed"]
    """The ordinary allocator; one NUMA node of it; a range that the device tree or `memmap=` sets
    aside; a range outside RAM that the user's own descriptor enables."""
    base: int | None = None
    node: int | None = None
    linear: bool = True
    """The kernel maps it as cached memory, so no other mapping type may be laid over it."""

    @property
    def has_device(self) -> bool:
        """Whether a heap in it comes from the module, through /dev/upool<id>."""
        return self.base is not None


class Region(Facts):
    """Memory that the device tree describes, whether or not it is a pool."""

    name: str
    kind: Literal["ram", "sram"]
    base: int
    size: int


class Pmu(Facts):
    name: str
    type: int
    """`perf_event_attr.type` for this PMU's raw events."""
    cpus: tuple[int, ...]
    counters: int
    """Programmable counters on each CPU."""
    events: dict[str, int] = {}
    """The events that sysfs lists, by lower-case name."""


class Traffic(Facts):
    """The event by which the regulator counts reads or writes."""

    event: str
    bytes: int
    assumed: bool = False
    """It is memscope's default for this CPU, and not from the descriptor."""


class Ways(Facts):
    """The cache that resctrl divides."""

    level: int
    resources: tuple[str, ...]
    domains: tuple[int, ...]
    """The lines of the schemata that are about it, and the id of each such cache."""
    count: int
    fewest: int
    sparse: bool
    """A mask may have gaps."""


class Throttle(Facts):
    """resctrl's limit on bandwidth. Its numbers are those of the schemata."""

    domains: tuple[int, ...]
    least: int
    step: int
    most: int
    rate_of_one: int | None
    """Bytes a second; None where they are percentages."""
    by_feedback: bool
    """It is mounted with `mba_MBps`."""


class Resctrl(Facts):
    lack: tuple[str, str] | None = None
    """Why it cannot be used, and the remedy."""
    ways: Ways | None = None
    throttle: Throttle | None = None
    monitors: tuple[str, ...] = ()
    l3_of: dict[int, int] = {}
    """The id of each CPU's L3, by which the monitors go."""
    spare_groups: int = 0
    taken_cpus: dict[int, str] = {}
    """Those that a group of someone else's has, with its name."""
    own_group: str = ""
    """The group that the login is in, unless that is the default one."""


class Guest(Facts):
    """A KVM guest. Its files are on the target."""

    kernel: str
    initramfs: str
    memory: int
    append: Private


class Device(Facts):
    name: str
    """`cuda:N`, `dma:CHANNEL`, or the descriptor's name for one that a command loads."""
    description: str = ""
    driver: str = ""
    command: Private | None = None
    ready: Private = ""
    settle: int = 0
    timeout: int = 0


class Sensors(Facts):
    """The sensors that this login can read."""

    rails: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    clock: bool = False
    memory_clock: bool = False
    brakes: bool = False
    """The machine has a file that shows throttling."""


class Kernel(Facts):
    release: str
    version: str
    command_line: Annotated[str, AfterValidator(timing_arguments)]
    """The arguments that affect timing. Others are dropped, also when a stored machine is read."""
    other_arguments: str = ""
    """A digest of the arguments that `command_line` leaves out."""
    modules: bool


class Machine(Facts):
    """The stable facts: two probes of an unchanged machine give equal models."""

    arch: Arch
    model: str
    address: str = ""
    """Where it was reached: its SSH host and port, or its host name if it is this machine."""
    serial: str = ""
    """Digests of the board's serial and of its machine id, where it has them."""
    cpus: tuple[Cpu, ...]
    """The CPUs that are online and that this login may use, in rising order."""
    caches: tuple[Cache, ...]
    pools: tuple[Pool, ...]
    regions: tuple[Region, ...] = ()
    features: tuple[str, ...] = ()
    """The features that every CPU has, sorted, in /proc/cpuinfo's spelling."""
    sve_bytes: int | None = None
    zero_block: int | None = None
    """Bytes that `dc zva` clears, where that is known."""
    page_size: int
    """It is 4096 if no running kernel could be asked."""
    huge_page_size: int | None = None
    transparent_huge_pages: bool = False
    """A program can ask for them with madvise."""
    pmus: tuple[Pmu, ...] = ()
    kernel: Kernel | None = None
    """None when the machine is known only from its descriptor."""
    emulated: bool = False
    held_clocks: tuple[str, ...] = ()
    """Of "CPUs" and "memory", those whose clock a run holds."""
    least_memory_size: int = 0
    """The least that the size "memory" stands for. Records without it took four times the last cache."""
    power_mode: str | None = None
    """A Jetson's `nvpmodel` mode, which also sets the memory's clock."""
    cpu_quota: float | None = None
    """How many CPUs' worth of time the login's cgroup allows, if it sets a limit."""
    # The rest, and the caches' `sets`, affect only the points that use them. A change leaves the records of
    # other points valid.
    traffic: dict[str, Traffic] = {}
    guests: dict[str, Guest] = {}
    devices: tuple[Device, ...] = ()
    sensors: Sensors = Sensors()
    banks: BankMap | None = None
    resctrl: Resctrl | None = None
    """None until a campaign that uses it has had it read."""

    def caches_of(self, cpu: int) -> tuple[Cache, ...]:
        """The caches that serve a CPU, nearest first."""
        return tuple(sorted((c for c in self.caches if cpu in c.cpus), key=lambda c: c.level))

    def beyond(self, last_cache: int) -> int:
        """A size that lies beyond every cache, published or not."""
        return max(4 * last_cache, self.least_memory_size)


class ClockSetting(Facts):
    """A file that a run writes, and puts back."""

    file: str
    value: str
    is_set: bool
    """It had this value when the machine was probed."""


class Conditions(Facts):
    """Facts that vary between probes. They decide whether a run can start, and are in no digest."""

    privileged: bool
    """The login is root, or can become root."""
    free_memory: dict[str, int] = {}
    """Bytes that each `ram` or `node` pool can give without swapping, within the cgroup's limit."""
    free_huge_pages: int = 0
    """Pages of `huge_page_size` that are reserved for hugetlb and unused."""
    withheld_pools: dict[str, str] = {}
    """Ranges that were meant as pools and cannot be used, each with the reason."""
    clock_settings: tuple[ClockSetting, ...] = ()
