"""Checks the whole way to a good measurement: login, tools, kernel, pools, counters and quiet."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from memscope.build.headers import find_headers
from memscope.build.toolchain import check_kernel_port, find_toolchain
from memscope.errors import InputError, MemscopeError, UnsupportedError
from memscope.inputs.cpulist import format_cpu_list
from memscope.inputs.units import format_size
from memscope.machine.descriptor import Descriptor
from memscope.machine.model import Conditions, Machine
from memscope.machine.platform import Platform
from memscope.machine.probe import interpret
from memscope.machine.quota import format_quota
from memscope.machine.reading import MachineFiles, read_live
from memscope.machine.reserving import reservation_advice
from memscope.machine.snapshot import Snapshot, take
from memscope.targets.survey import shell_of
from memscope.targets.target import Target

Verdict = Literal["ok", "warn", "FAIL"]

_ZONE = "/sys/class/thermal/thermal_zone[0-9]*"
_PARANOID = "/proc/sys/kernel/perf_event_paranoid"
_STATE = ("/proc/loadavg", _PARANOID, f"{_ZONE}/type", f"{_ZONE}/temp", f"{_ZONE}/trip_point_*")
_BUSY = 0.5
_HOT = 85
"""Degrees Celsius at which a zone that names no limit of its own is taken to throttle."""
_HEADROOM = 10


@dataclass(frozen=True)
class Finding:
    """`FAIL`: no campaign can run as the descriptor asks. `warn`: some cannot, or numbers may suffer."""

    verdict: Verdict
    topic: str
    text: str
    remedy: str = ""


def _failed(topic: str, error: MemscopeError, verdict: Verdict = "FAIL") -> Finding:
    return Finding(
        verdict, topic, f"{error.where}: {error.cause}" if error.where else error.cause, error.remedy
    )


def examine(target: Target, platform: Platform, measuring_offer: str) -> Iterator[Finding]:
    """Changes nothing on the machine. `measuring_offer` is the remedy for caches of unknown size."""
    try:
        login = target.run("id -un || id -u").stdout.decode(errors="replace").strip()
        shell = shell_of(target, platform)
        reading = read_live(shell)
    except MemscopeError as error:
        yield _failed("login", error)
        return
    yield Finding("ok", "login", f"{login} on {target.name}")
    machine, conditions = yield from _machine(reading, platform)
    yield check_caches(machine, measuring_offer)
    try:
        yield Finding("ok", "compiler", find_toolchain(platform, machine, "user", target).identity)
    except MemscopeError as error:
        yield _failed("compiler", error)
    descriptor = platform.descriptor
    if descriptor.engine == "kernel" or (descriptor.engine == "auto" and not target.is_local):
        yield from _kernel_port(target, platform, machine, conditions)
        yield from check_pools(reading, platform, machine, conditions)
    else:
        yield Finding("ok", "port", "the user port: no root, no module; --engine kernel checks the other")
        yield check_huge_pages(machine, conditions)
    state = take(shell, [_STATE])
    yield check_pmu(machine, conditions, state)
    yield check_clocks(machine, conditions)
    yield check_quota(machine)
    yield check_load(state)
    yield check_temperature(state)


def _machine(
    reading: MachineFiles, platform: Platform
) -> Generator[Finding, None, tuple[Machine, Conditions]]:
    """A descriptor at odds with the machine is reported, and the other checks go on without its claims."""
    try:
        machine, conditions = interpret(reading, platform)
    except InputError as error:
        yield _failed("descriptor", error)
        bare = Descriptor(connect=platform.descriptor.connect, firmware=platform.descriptor.firmware)
        machine, conditions = interpret(reading, replace(platform, descriptor=bare))
    release = f", Linux {machine.kernel.release}" if machine.kernel else ""
    text = f"{machine.model}{release}, CPUs {format_cpu_list(cpu.id for cpu in machine.cpus)}"
    if machine.emulated:
        yield Finding("warn", "machine", f"{text}: emulated", "It shows that a campaign works, not how fast.")
    elif len(machine.cpus) == 1:
        yield Finding(
            "warn", "machine", f"{text}: none is left to stress", "Bring CPUs online, or widen the cpuset."
        )
    else:
        yield Finding("ok", "machine", text)
    return machine, conditions


def _kernel_port(
    target: Target, platform: Platform, machine: Machine, conditions: Conditions
) -> Iterator[Finding]:
    def obstacle(topic: str, error: MemscopeError) -> Finding:
        if platform.descriptor.engine == "auto" and isinstance(error, UnsupportedError):
            return _failed(topic, error, "warn")
        return _failed(topic, error)

    if conditions.privileged:
        findings = [Finding("ok", "root", "the login is root, or may use sudo")]
    else:
        findings = [
            obstacle(
                "root", UnsupportedError("the login cannot become root", "Log in as root, or allow sudo.")
            )
        ]
    lack = None
    try:
        headers = find_headers(platform, machine, target)
        findings.append(
            Finding("ok", "headers", headers.folder + (" on the board" if headers.on_board else ""))
        )
    except MemscopeError as error:
        lack = error.cause
        findings.append(obstacle("headers", error))
    if conditions.privileged:
        loads = Finding("ok", "modules", "the kernel loads unsigned modules")
        try:
            check_kernel_port(platform, machine, target)
            findings.append(loads)
        except MemscopeError as error:
            # Headers are looked for only once the kernel is known to accept a module.
            findings.append(loads if error.cause == lack else obstacle("modules", error))
    yield from findings
    verdicts = {finding.verdict for finding in findings}
    if verdicts == {"ok"}:
        yield Finding("ok", "port", "the kernel port")
    elif "FAIL" not in verdicts:
        text = "runs will use the user port: interrupts stay on, and reserved pools are out of reach"
        yield Finding("warn", "port", text, "Mend what is above to get the kernel port.")


def check_caches(machine: Machine, measuring_offer: str) -> Finding:
    if unknown := sorted({cache.level for cache in machine.caches if cache.size is None}):
        levels = " or ".join(f"L{level}" for level in unknown)
        return Finding("warn", "caches", f"the machine publishes no size for its {levels}", measuring_offer)
    if any(cache.line is None for cache in machine.caches if cache.level == 1):
        remedy = "Give it in the descriptor, as in `caches: {L1: {line: 64}}`."
        return Finding("warn", "caches", "the machine does not publish its line size", remedy)
    sizes = (f"L{cache.level} {format_size(cache.size or 0)}" for cache in machine.caches)
    return Finding("ok", "caches", ", ".join(dict.fromkeys(sizes)))


def check_pools(
    reading: MachineFiles, platform: Platform, machine: Machine, conditions: Conditions
) -> Iterator[Finding]:
    physical = [pool for pool in machine.pools if pool.base is not None]
    if physical:
        yield Finding(
            "ok", "pools", ", ".join(f"{pool.name} ({format_size(pool.size)})" for pool in physical)
        )
    for name, reason in conditions.withheld_pools.items():
        yield Finding(
            "warn", "pools", f'"{name}" cannot be used: {reason}', "Mend that, or do without the pool."
        )
    missing = [name for name in platform.descriptor.pools if all(pool.name != name for pool in physical)]
    if missing or not physical:
        text = f"not reserved: {', '.join(missing)}" if missing else "none is reserved; `ram` works without"
        yield Finding("warn", "pools", text, reservation_advice(reading.addresses, platform, machine))


def check_huge_pages(machine: Machine, conditions: Conditions) -> Finding:
    if machine.transparent_huge_pages or conditions.free_huge_pages:
        return Finding("ok", "huge pages", f"{format_size(machine.huge_page_size or 0)} pages can be had")
    return Finding(
        "warn",
        "huge pages",
        "there are none, so large buffers also measure the TLB",
        "As root: echo madvise > /sys/kernel/mm/transparent_hugepage/enabled, or set vm.nr_hugepages.",
    )


def check_pmu(machine: Machine, conditions: Conditions, state: Snapshot) -> Finding:
    if lacking := [cpu.id for cpu in machine.cpus if not any(cpu.id in pmu.cpus for pmu in machine.pmus)]:
        return Finding(
            "warn",
            "PMU",
            f"none for CPUs {format_cpu_list(lacking)}, so campaigns with `events` are refused",
            "A virtual machine needs its PMU passed through; an Arm board needs a pmu node in its device\n"
            "tree and CONFIG_HW_PERF_EVENTS.",
        )
    if not conditions.privileged and (level := state.number(_PARANOID) or 0) > 2:
        text = f"kernel.perf_event_paranoid is {level}, which keeps the counters from this login"
        return Finding("warn", "PMU", text, "As root: sysctl kernel.perf_event_paranoid=2")
    return Finding("ok", "PMU", ", ".join(f"{pmu.name} ({pmu.counters} counters)" for pmu in machine.pmus))


def check_clocks(machine: Machine, conditions: Conditions) -> Finding:
    if not conditions.privileged and not all(each.is_set for each in conditions.clock_settings):
        remedy = "Allow sudo, or give the descriptor `clocks: as-found` and no `governor`."
        return Finding("FAIL", "clocks", "the descriptor sets the clocks, and that needs root", remedy)
    remedy = "Put `clocks: hold` in the descriptor; a run then holds them, and puts them back."
    steady = (None, "performance", "userspace")
    if varying := [cpu for cpu in machine.cpus if cpu.governor not in steady and cpu.min_khz != cpu.max_khz]:
        names = ", ".join(sorted({str(cpu.governor) for cpu in varying}))
        cpus = format_cpu_list(cpu.id for cpu in varying)
        return Finding("warn", "clocks", f"{names} may change the clock of CPUs {cpus} in mid-run", remedy)
    if machine.sensors.memory_clock and "memory" not in machine.held_clocks:
        return Finding("warn", "clocks", "the memory's clock may follow the load", remedy)
    names = ", ".join(sorted({cpu.governor for cpu in machine.cpus if cpu.governor}))
    text = names or "the kernel does not scale the CPUs' clocks"
    if machine.held_clocks:
        text += f"; a run holds the clock of the {' and the '.join(machine.held_clocks)}"
    return Finding("ok", "clocks", text)


def check_quota(machine: Machine) -> Finding:
    if machine.cpu_quota is None:
        return Finding("ok", "CPU quota", "none limits this login")
    return Finding(
        "warn",
        "CPU quota",
        f"the login's cgroup allows {format_quota(machine.cpu_quota)}, so points that need more are refused",
        "Lift the quota (docker's --cpus, systemd's CPUQuota), or confine the login with a cpuset instead.",
    )


def check_load(state: Snapshot) -> Finding:
    load = float(next(iter(state.text("/proc/loadavg").split()), 0))
    if load >= _BUSY:
        text = f"{load:.2f} over the last minute: other work will contend for memory too"
        return Finding("warn", "load", text, "Stop what `top` shows, or wait for it to end.")
    return Finding("ok", "load", f"{load:.2f} over the last minute")


def check_temperature(state: Snapshot) -> Finding:
    zones = []
    for match in state.matching(r"(/sys/class/thermal/[^/]+)/temp"):
        name, now = state.text(f"{match[1]}/type"), state.number(match[0])
        trips = state.matching(rf"({re.escape(match[1])}/trip_point_[0-9]+)_type")
        limits = [state.number(f"{trip[1]}_temp") or 0 for trip in trips if state.text(trip[0]) == "passive"]
        # A Jetson's PMIC has no sensor, and reports a constant that can be 100 °C.
        if now is not None and name != "PMIC-Die":
            limit = min((limit / 1000 for limit in limits if limit > 0), default=_HOT)
            zones.append((limit - now / 1000, now / 1000, name))
    if not zones:
        return Finding("ok", "temperature", "the kernel shows no sensor")
    headroom, degrees, name = min(zones)
    if headroom < _HEADROOM:
        text = f"{name} is at {degrees:.0f} °C, and stress may push it past {degrees + headroom:.0f} °C"
        return Finding("warn", "temperature", text, "Let it cool or fit a fan: a hot chip slows its clock.")
    return Finding("ok", "temperature", f"{name} is at {degrees:.0f} °C")
