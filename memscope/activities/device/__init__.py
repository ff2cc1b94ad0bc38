"""A GPU, a DMA channel, or a device that the descriptor names. A mover program drives the first two."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

from memscope.activities.command import Command
from memscope.activities.device.settings import CUDA, DMA, GPU_POOLS, DeviceActivity
from memscope.activities.device.transfers import ANY_CHANNEL, Transfer, channels, device_named, transfer_of
from memscope.activities.program import ProgramKind
from memscope.activities.shell.checks import check_command, shell_line
from memscope.build.sources import Sources, fixed_files, folder_digest, render
from memscope.build.tables import Tables
from memscope.c_constants import c_number
from memscope.campaign.experiment import OBSERVED, STRESS, Case
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_size
from memscope.machine.model import Device
from memscope.planner.draft import Asked, Draft
from memscope.planner.plan import Group, Interpretation, Program, Work
from memscope.planner.variants import blaming
from memscope.planner.visits import Request
from memscope.results import variables
from memscope.results.loads import bandwidths, run_bandwidth
from memscope.results.records import PointRecord
from memscope.results.schema import raised
from memscope.results.variables import Observation, PlannedPoint, Reader

_SETTLE = 10**7
# In ns. Starting a device takes some microseconds, which its time includes.
_SHORTEST_BURST = 500_000
# The threads in a GPU's block, and the accesses that each has in flight.
_GPU_SHAPE = {"threads": 256, "unroll": 4}
_RECORDED = ("access", "size", "pools", "accesses_per_step", "bytes_per_step", "in_flight")


@dataclass(frozen=True, kw_only=True)
class Mover(Program):
    kind: str = "device"
    transfer: Transfer
    driver: str
    """Changes with the device and its driver."""
    duty: Fraction = Fraction(1)

    @property
    def executable(self) -> str:
        return "dma-mover" if self.what.startswith(DMA) else "cuda-mover"


def gpu_kernels(kernels: Sequence[tuple[str, int]]) -> str:
    """PTX for each access and width."""
    return render("agent/device/kernels.ptx.j2", kernels=kernels, **_GPU_SHAPE)


def mover_sources(kernels: Sequence[tuple[str, int]]) -> dict[str, str]:
    files = fixed_files("agent/device") | {"kernels.ptx": gpu_kernels(kernels)}
    return {f"device/{name}": text for name, text in files.items()}


def _described(draft: Draft, role: str, device: Device, command: str) -> Command:
    """A device that the descriptor names is loaded by a command."""
    if role == OBSERVED:
        raise BadValueError(
            f'nothing counts what "{device.name}" moves, so it can only be a load',
            "To time its program, make that the observed command.",
            "device",
        )
    try:
        check_command(command, (), draft.lookup, with_heap=False)
    except BadValueError as fault:
        raise LackingError(
            f'"{device.name}" cannot be loaded: {fault.cause}',
            "Install it there, or give the device another command in the descriptor.",
            "device",
        ) from None
    line = shell_line(command, draft.lookup)
    return Command(what=command, line=line, ready=device.ready, settle=device.settle, timeout=device.timeout)


def _transfer(at: PlannedPoint) -> Transfer:
    return cast(Mover, at.program).transfer


def _cpu_bandwidths(sample: Observation) -> dict[int, float]:
    """What the device moves counts for the CPU that drives it."""
    return bandwidths(sample) | {sample.program["cpus"][0]: run_bandwidth(sample.program, sample.index)}


_READERS = (
    variables.TIME.read(lambda s: s.start),
    variables.ELAPSED.read(lambda s: s.run["elapsed"]),
    variables.ACCESSES.read(
        lambda s: s.run["steps"] * s.program["accesses_per_step"] or math.nan,
        lambda at: bool(_transfer(at).kernel),
    ),
    variables.BYTES.read(lambda s: s.run["steps"] * s.program["bytes_per_step"]),
    variables.BANDWIDTH.read(lambda s: run_bandwidth(s.program, s.index)),
    variables.LATENCY.read(
        lambda s: s.run["elapsed"] / s.run["steps"] if s.program["in_flight"] else math.nan,
        lambda at: bool(_transfer(at).in_flight),
    ),
    variables.CPU_BANDWIDTH.read(_cpu_bandwidths),
)


class DeviceKind(ProgramKind[Mover]):
    name = "device"
    settings = DeviceActivity
    is_timed = True
    own_pools = GPU_POOLS
    start_time = 5e8
    judged_by = None
    spoiled_by = ("preempted", "no_overlap")
    warm_up = 0

    def resolve(self, draft: Draft, asked: Asked) -> Work:
        idle = draft.workloads.idle
        if not asked.values["on"]:
            # It may be switched off because this machine lacks it.
            return Work(idle)
        device = device_named(draft, asked.values["device"])
        if "duty" in asked.given and (device.command or asked.role == OBSERVED):
            raise BadValueError(
                "only a GPU or DMA channel that is a load has a duty", "Remove the key.", "duty"
            )
        if device.command:
            return Work(idle, _described(draft, asked.role, device, device.command))
        mover = Mover(
            what=device.name,
            transfer=transfer_of(draft, device, asked),
            driver=f"{device.description} {device.driver}",
            settle=0 if asked.role == OBSERVED else _SETTLE,
            duty=asked.given.get("duty", Fraction(1)),
        )
        return Work(idle, mover)

    def check_point(self, draft: Draft, case: Case, groups: Sequence[Group]) -> None:
        users: Counter[str] = Counter()
        most = len(channels(draft)) if draft.machine.kernel else len(draft.machine.cpus)
        for group in groups:
            device, copies = self.program_of(group).what, len(group.instances)
            users[device] += copies
            fewer = "Use stressors = [0, 1]" if group.role == STRESS and copies > 1 else "Give it to one role"
            with blaming(case, group.role, "device"):
                if device.startswith(CUDA) and users[device] > 1:
                    raise BadValueError(f"two activities on {device} would only take turns", f"{fewer}.")
                if device != ANY_CHANNEL and users[device] > 1:
                    raise BadValueError(f"{device} serves one activity", f'{fewer}, or "{ANY_CHANNEL}".')
                if sum(count for name, count in users.items() if name.startswith(DMA)) > most:
                    raise LackingError(f"this machine has only {most} DMA channels", "Use fewer.")

    def describe(self, group: Group, tables: Tables) -> str:
        mover = self.program_of(group)
        work = mover.transfer
        return f"{work.access} on {mover.what}, {format_size(work.size)} in {' to '.join(work.pools)}"

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        movers = cast(Sequence[Mover], programs)
        executables = sorted({mover.executable for mover in movers})
        yield Sources(
            module=fixed_files("kmod/dma") if "dma-mover" in executables else {},
            others=mover_sources(
                sorted({mover.transfer.kernel for mover in movers if mover.transfer.kernel})
            ),
            rules=render("agent/device/rules.mk.j2", **_GPU_SHAPE),
            products=tuple(executables),
        )

    def asked_for(self, program: Mover, tables: Tables) -> tuple[object, ...]:
        work = program.transfer
        bases = [pool.base for name in work.pools for pool in tables.pools if pool.name == name]
        transfer = (work.access, work.pool, work.to, work.size, work.width, work.stride)
        return program.what, transfer, bases, *([str(program.duty)] if program.duty != 1 else [])

    def made_with(self, program: Mover) -> tuple[object, ...]:
        kernel = program.transfer.kernel
        return program.driver, folder_digest("agent/device", "kmod/dma"), kernel and gpu_kernels([kernel])

    def arguments(self, group: Group, request: Request) -> Sequence[str]:
        """In the order of `struct order` in templates/agent/device/mover.h."""
        mover, timing = self.program_of(group), request.timing
        work = mover.transfer
        pools: list[object] = [work.pool, work.to]
        if mover.what.startswith(DMA):
            pools = [
                [pool.name.lower() for pool in request.plan.tables.pools].index(name) for name in work.pools
            ]
        length = (timing.duration, timing.passes * work.steps) if group.role == OBSERVED else (0, 0)
        duty = round(mover.duty * c_number("WHOLE_DUTY"))
        numbers = (work.size, work.width, work.stride, request.seed, work.steps, *length, mover.settle, duty)
        return (
            f"../{mover.executable}",
            mover.what.partition(":")[2],
            work.access,
            *map(str, (*pools, *numbers)),
        )

    def needs_free_pools(self, group: Group, tables: Tables) -> bool:
        return self.program_of(group).what.startswith(DMA)

    def recorded(self, program: Program) -> dict[str, object]:
        return {name: getattr(cast(Mover, program).transfer, name) for name in _RECORDED}

    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        for burst in super().observations(record, interpretation, deadline):
            yield replace(burst, flags=burst.flags | raised(short=burst.run["elapsed"] < _SHORTEST_BURST))

    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        return _READERS


KIND = DeviceKind()
