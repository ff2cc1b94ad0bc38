"""Runs loops on this CPU and in qemu-user, which have the vector units that unicorn lacks.

Page faults give the address of each access. The buffers' contents give widths and directions.
"""

import random
from contextlib import suppress
from fractions import Fraction
from itertools import product
from operator import itemgetter
from pathlib import Path

import pytest

from memscope.build.loops.loop import Loop
from memscope.errors import BadValueError
from memscope.machine.model import Machine
from tests.build.loops.machines import host_features, loop_for, machine
from tests.build.loops.probe import BEFORE, SECOND, SIZE, Outcome, run_passes
from tests.build.loops.promises import MOVES, places, step_by_step

CPUS = {
    "this x86-64": (machine("x86_64", host_features()), []),
    "SSE2": (machine("x86_64", ""), ["qemu-x86_64", "-cpu", "qemu64"]),
    "AVX": (machine("x86_64", "avx sse4_1"), ["qemu-x86_64", "-cpu", "SandyBridge"]),
    "AVX2": (machine("x86_64", "avx avx2 fma sse4_1"), ["qemu-x86_64", "-cpu", "Haswell"]),
    "Cortex-A53": (machine("aarch64", "asimd"), ["qemu-aarch64", "-cpu", "cortex-a53"]),
    "SVE, 32 bytes": (machine("aarch64", sve=32, zero=512), ["qemu-aarch64", "-cpu", "max,sve256=on"]),
    "SVE, 64 bytes": (machine("aarch64", sve=64, zero=512), ["qemu-aarch64", "-cpu", "max,sve512=on"]),
    "Cortex-A15": (machine("armv7"), None),
    "RVV, 128 bits": (machine("riscv64"), None),
    "RVV, 512 bits": (machine("riscv64"), ["qemu-riscv64", "-cpu", "rv64,v=true,vlen=512,vext_spec=v1.0"]),
}


def cases_for(on: Machine) -> list[tuple[Loop, list[int]]]:
    loops = {}
    for access, width, (stride, order) in product(
        MOVES, (4, 8, 16, 32, "max"), [(1, None), (-2, None), (4, "random")]
    ):
        with suppress(BadValueError):
            loop = loop_for(on, access, "user", width=width, stride_widths=Fraction(stride), order=order)
            loops[loop.symbol] = loop
    cases = []
    for loop in loops.values():
        offsets = places(min(SIZE, 19 * abs(loop.stride) // 64 * 64 + 64), loop.width, loop.stride)
        if loop.random:
            random.Random(1).shuffle(offsets)
        cases.append((loop, offsets))
    return cases


def expected_contents(loop: Loop, offsets: list[int]) -> bytes:
    after = bytearray(BEFORE)
    lines = list(dict.fromkeys(offset // 64 for offset in offsets))
    for offset in offsets:
        place = slice(offset, offset + loop.width)
        if loop.access == "copy":
            after[SIZE + offset : SIZE + offset + loop.width] = BEFORE[place]
        elif loop.access == "modify":
            after[place] = bytes(byte ^ 0x33 for byte in BEFORE[place])
        elif loop.access == "write-stream":
            after[place] = bytes(loop.width)
        elif loop.access.startswith("write") or (loop.access == "mix" and lines.index(offset // 64) % 2):
            after[place] = b"\x5a" * loop.width
    return bytes(after)


def check_addresses(on: Machine, loop: Loop, offsets: list[int], outcome: Outcome) -> None:
    if "flush" in loop.access and on.arch == "x86_64":
        # A flush faults like a load on hardware, and may not in QEMU. It repeats its step's address.
        assert list(dict.fromkeys(outcome.addresses)) == offsets
        return
    if loop.access == "write-stream" and on.arch == "aarch64":
        return  # QEMU gives a fault in dc zva the wrong program counter. The contents show its addresses.
    bases = {"copy": [0, SECOND], "modify": [0, 0]}.get(loop.access, [0])
    addresses, seen = outcome.addresses, set()
    if len(bases) == 2:
        # A load is the first touch of its offset, in either buffer.
        firsts = [address % SECOND not in seen and not seen.add(address % SECOND) for address in addresses]
        addresses = [each for each, _ in step_by_step(zip(addresses, firsts, strict=True), itemgetter(1))]
    assert addresses == [base + offset for offset in offsets for base in bases]


def misaligned_cases(on: Machine) -> list[tuple[Loop, list[int]]]:
    """An instruction that needs more alignment than its loop has asked for faults here."""
    cases = []
    for access, width, offset in product(("modify", "read-nt", "write-nt"), (8, 16, "max"), (1, 8)):
        with suppress(BadValueError):
            loop = loop_for(on, access, "user", width=width, offset=offset)
            cases.append((loop, [offset + loop.width * step for step in range(5)]))
    return cases


@pytest.mark.parametrize("cpu", CPUS)
def test_every_access_touches_and_leaves_what_it_promises(cpu: str, tmp_path: Path) -> None:
    on, runner = CPUS[cpu]
    if runner == [] and not host_features():
        pytest.skip("this machine is not x86-64")
    cases, misaligned = cases_for(on), misaligned_cases(on)
    assert len(cases) > 50
    assert any(offsets[0] % loop.width for loop, offsets in misaligned)
    cases += misaligned
    for (loop, offsets), outcome in zip(cases, run_passes(cases, on.arch, tmp_path, runner), strict=True):
        assert outcome.after == expected_contents(loop, offsets), loop.assembly
        check_addresses(on, loop, offsets, outcome)
