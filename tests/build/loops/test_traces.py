"""Runs loops in the emulator, and compares every address, width and direction with the promise."""

import random
import re
from contextlib import suppress
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from memscope.build.loops.generate import scrub_loop
from memscope.build.loops.loop import Loop
from memscope.errors import BadValueError
from memscope.machine.model import Arch
from tests.build.loops.binaries import assemble
from tests.build.loops.emulator import FIRST, Emulator, Touch
from tests.build.loops.machines import ARCHES, WORD, loop_for, machine
from tests.build.loops.promises import MOVES, assert_evenly_mixed, by_line, places, promised, step_by_step

each_arch = pytest.mark.parametrize("arch", ARCHES)
each_encoding = pytest.mark.parametrize(("arch", "thumb"), [*((a, False) for a in ARCHES), ("armv7", True)])
LINES = st.sampled_from([32, 64, 128])
VECTOR = re.compile(r"%[xyz]mm|\b[qvz]\d+\b|\{d\d")
RESERVED = {
    "x86_64": r"%[re]bp",
    "aarch64": r"\b[wx](18|29|30)\b",
    "armv7": r"\bfp\b",
    "riscv64": r"\b(gp|tp|s0)\b",
}


def seeded(examples: int) -> settings:
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def check_sweep(
    emulator: Emulator, loop: Loop, size: int, line: int, repeats: int = 1, reads: Fraction = Fraction(1, 2)
) -> None:
    offsets = places(size, loop.width, loop.stride)
    assert loop.steps(size) == len(offsets)
    if loop.random:
        random.Random(size).shuffle(offsets)
        trace = emulator.call(loop, len(offsets), repeats=repeats, offsets=offsets)
    else:
        trace = emulator.call(loop, len(offsets), repeats=repeats, first=offsets[0])
    touches = by_line(trace.touches, line)
    moves = [touch for touch in touches if touch.width]
    assert len(moves) == repeats * len(offsets) * loop.accesses_per_step
    counted = sum(line if loop.line_equivalent else touch.width for touch in moves)
    assert counted == repeats * len(offsets) * loop.bytes_per_step
    if loop.access == "mix":
        assert_evenly_mixed(touches, line, reads)
        touches = [touch._replace(kind="either") for touch in touches]
    else:
        assert loop.writes == any(t.kind != "load" and t.address == FIRST + offsets[0] for t in moves)
    if loop.access in ("copy", "modify"):
        touches = step_by_step(touches, lambda touch: touch.kind == "load")
    assert touches == promised(loop.access, offsets, loop.width, line, random=loop.random) * repeats


@each_encoding
def test_every_access_at_every_width_touches_what_it_promises(arch: Arch, thumb: bool) -> None:
    on = machine(arch)
    loops = {}
    for access, width, port, order in product(
        MOVES, (4, 8, 16, 32, 64, "line", "max"), ("kernel", "user"), ("sequential", "random")
    ):
        with suppress(BadValueError):
            loop = loop_for(on, access, port, width=width, order=order)
            assert loop.width == width or isinstance(width, str)
            assert loop.random == (order == "random")
            loops[loop.symbol] = loop
    assert len(loops) > 60
    image = assemble(list(loops.values()), arch, thumb=thumb)
    emulator = Emulator(image, on)
    for loop in loops.values():
        check_sweep(emulator, loop, (2 * loop.unroll + 3) * loop.stride // 64 * 64 + 64, 64, repeats=2)
        text = "\n".join(image.disassembly(loop))
        assert loop.vector == bool(VECTOR.search(text))
        assert not re.search(RESERVED[arch], text)


@each_arch
@seeded(70)
@given(data=st.data())
def test_any_size_stride_width_and_line(arch: Arch, data: st.DataObject) -> None:
    line = data.draw(LINES)
    on = machine(arch, sve=data.draw(st.sampled_from([16, 32, 64, 256])), zero=data.draw(LINES))
    order = data.draw(st.sampled_from(["sequential", "sequential", "random"]))
    sign = 1 if order == "random" else data.draw(st.sampled_from([1, -1]))
    stride = st.one_of(
        st.fixed_dictionaries({"stride_widths": st.sampled_from([1, 1, 2, 3, 8, 33, 1025]).map(Fraction)}),
        st.fixed_dictionaries({"stride": st.integers(4, 5000)}),
    )
    reads = Fraction(data.draw(st.integers(0, 20)), 20)
    try:
        loop = loop_for(
            on,
            data.draw(st.sampled_from(list(MOVES))),
            data.draw(st.sampled_from(["kernel", "user"])),
            line,
            width=data.draw(st.sampled_from([4, 8, 16, 32, 64, "line", "max"])),
            order=order,
            delay=data.draw(st.sampled_from([0, 0, 0, 3, 40])),
            reads=reads,
            **{key: sign * value for key, value in data.draw(stride).items()},
        )
    except BadValueError:
        reject()
    emulator = Emulator(assemble([loop], arch), on)
    for steps in data.draw(st.lists(st.integers(1, 2 * loop.unroll + 2), min_size=2, max_size=2)):
        size = -(-steps * abs(loop.stride) // loop.granule) * loop.granule
        check_sweep(emulator, loop, size, line, data.draw(st.integers(1, 3)), reads)


@each_arch
@pytest.mark.parametrize("line", [32, 128])
def test_accesses_that_work_on_whole_lines_follow_the_lines_size(arch: Arch, line: int) -> None:
    on = machine(arch)
    loops = [
        loop_for(on, access, line=line, width=width, stride_widths=Fraction(sign))
        for access in ("read-flush", "write-flush", "read-flush-next", "mix")
        for width, sign in product((8, "line", "max"), (1, -1))
    ]
    emulator = Emulator(assemble(loops, arch), on)
    for loop in loops:
        check_sweep(emulator, loop, 7 * max(line, loop.granule), line, repeats=2)


@each_arch
@pytest.mark.parametrize(("access", "kind"), [("read-flush-next", "load"), ("write-flush-next", "store")])
def test_the_originals_loops_flush_the_line_after_each_access_and_stay_in_the_buffer(
    arch: Arch, access: str, kind: str
) -> None:
    loop = loop_for(machine(arch), access, width="line")
    trace = Emulator(assemble([loop], arch), machine(arch)).call(loop, 3, repeats=2)
    one_pass = [("flush", 0), (kind, 0), ("flush", 64), (kind, 64), ("flush", 128), (kind, 128)]
    assert [(touch.kind, touch.address - FIRST) for touch in trace.touches] == 2 * one_pass


@each_encoding
def test_the_tail_is_exact_for_every_count_in_both_directions(arch: Arch, thumb: bool) -> None:
    on = machine(arch)
    loops = [loop_for(on, "copy", stride_widths=Fraction(n)) for n in (1, -1, 70, -70)]
    emulator = Emulator(assemble(loops, arch, thumb=thumb), on)
    for loop in loops:
        for steps in range(1, 2 * loop.unroll + 2):
            check_sweep(emulator, loop, steps * abs(loop.stride), 64)


@each_arch
@pytest.mark.parametrize("access", ["write-flush", "modify"])
def test_strides_beyond_any_immediate(arch: Arch, access: str) -> None:
    on = machine(arch)
    strides = [4096 + 64, (1 << 24) + 64, 1 << 26] + [(1 << 31) - 64, (5 << 30) + 64] * (WORD[arch] == 8)
    loops = [loop_for(on, access, stride=sign * stride) for stride in strides for sign in (1, -1)]
    emulator = Emulator(assemble(loops, arch), on)
    for loop in loops:
        check_sweep(emulator, loop, 19 * abs(loop.stride), 64)


@each_encoding
def test_the_longest_mix_has_its_exact_share(arch: Arch, thumb: bool) -> None:
    on = machine(arch)
    loop = loop_for(on, "mix", line=128, width=4, reads=Fraction(37, 100))
    trace = Emulator(assemble([loop], arch, thumb=thumb), on).call(loop, 2 * 3200 - 32)
    assert [touch.address for touch in trace.touches] == list(range(FIRST, FIRST + 199 * 128, 4))
    assert sum(touch.kind == "load" for touch in trace.touches[:3200]) == 37 * 32
    assert_evenly_mixed(trace.touches, 128, Fraction(37, 100))


@each_arch
def test_modify_stores_no_zeros_in_a_buffer_that_write_has_filled(arch: Arch) -> None:
    loops = [loop_for(machine(arch), access, width=8) for access in ("write", "modify")]
    emulator = Emulator(assemble(loops, arch), machine(arch))
    contents = []
    for loop in (*loops, loops[1]):
        emulator.call(loop, 19)
        contents.append(set(emulator.cpu.mem_read(FIRST, 19 * 8)))
    assert contents == [{0x5A}, {0x69}, {0x5A}]


@each_arch
def test_on_a_device_mapping_each_access_is_aligned_or_the_loop_is_refused(arch: Arch) -> None:
    on = machine(arch)
    loops = {}
    for access, width, stride in product(MOVES, (4, 8, 16, "max"), (36, 40, 48, -64)):
        with suppress(BadValueError):
            loop = loop_for(on, access, width=width, stride=stride, mapping="device")
            loops[loop.symbol] = loop
    assert {"read", "write", "copy"} <= {loop.access for loop in loops.values()}
    assert "write-stream" not in {loop.access for loop in loops.values()}
    emulator = Emulator(assemble(list(loops.values()), arch), on)
    touches = [
        touch
        for loop in loops.values()
        for touch in emulator.call(loop, 3, first=places(256, loop.width, loop.stride)[0]).touches
    ]
    misaligned = any(touch.width and touch.address % touch.width for touch in touches)
    assert misaligned == (arch == "x86_64"), "only x86 allows it"


def test_armv7_promises_alignment_to_neon_only_where_the_offset_keeps_it() -> None:
    texts = [loop_for(machine("armv7"), "read", width=16, offset=offset).assembly for offset in (0, 8, 16)]
    assert [":128" in text for text in texts] == [True, False, True]


def check_chase(emulator: Emulator, loop: Loop, steps: int) -> None:
    slots = [FIRST + n * loop.stride for n in range(131)]
    random.Random(steps).shuffle(slots)
    links = dict(zip(slots, slots[1:] + slots[:1], strict=True))
    heads = slots[: 2 * loop.chains : 2]
    trace = emulator.call(loop, steps, links=links, heads=heads)
    expected = []
    for step in range(steps):
        chain = step % loop.chains
        if loop.access == "chase-flush" and chain == 0:
            expected += [*(Touch("flush", head) for head in heads), Touch("barrier")]
        if loop.access == "chase-flush-next":
            expected.append(Touch("flush", heads[chain]))
        expected.append(Touch("load", heads[chain], emulator.word))
        if loop.access == "chase-flush":
            expected.append(Touch("flush", heads[chain]))
        heads[chain] = links[heads[chain]]
    assert trace.touches == expected + [Touch("barrier")] * (loop.access == "chase-flush")
    assert trace.heads == heads
    assert loop.unroll % loop.chains == 0


@each_encoding
def test_chases_follow_their_links_in_turn(arch: Arch, thumb: bool) -> None:
    """The counts of chains lie on both sides of each instruction set's count of registers."""
    on = machine(arch)
    loops = [
        loop_for(on, access, chains=chains, delay=delay)
        for access, delay in [("chase", 0), ("chase-flush", 0), ("chase-flush", 35)]
        for chains in (1, 2, 3, 8, 10, 11, 12, 23, 24, 25, 26, 64)
    ]
    loops += [loop_for(on, "chase-flush-next", chains=chains) for chains in (1, 3, 26)]
    image = assemble(loops, arch, thumb=thumb)
    emulator = Emulator(image, on)
    for loop in loops:
        for steps in (1, loop.unroll, 3 * loop.unroll - 1):
            check_chase(emulator, loop, steps)
        assert not re.search(RESERVED[arch], "\n".join(image.disassembly(loop)))


@each_arch
@seeded(12)
@given(chains=st.integers(1, 64), steps=st.integers(1, 300), slots=st.integers(1, 600), line=LINES)
def test_any_chase(arch: Arch, chains: int, steps: int, slots: int, line: int) -> None:
    loop = loop_for(machine(arch), "chase", line=line, chains=chains, stride=8 * slots)
    assert loop.bytes_per_step == min(8 * slots, line)
    check_chase(Emulator(assemble([loop], arch), machine(arch)), loop, steps)


def dependent(executed: list[str]) -> list[str]:
    """The register of each `and` that has no other operand."""
    matches = (re.fullmatch(r"and(?:\.w)? (%?\w+)(?:, ?\1)+", text) for text in executed)
    return [match[1] for match in matches if match]


@each_arch
def test_delay_is_that_many_dependent_instructions_for_each_access(arch: Arch) -> None:
    on = machine(arch)
    delays = (1, 15, 16, 17, 32, 33, 48, 1001)
    loops = [loop_for(on, "copy", delay=delay) for delay in delays]
    emulator = Emulator(assemble(loops, arch), on)
    for delay, loop in zip(delays, loops, strict=True):
        registers = dependent(emulator.call(loop, 19).executed)
        assert len(registers) == 19 * 2 * delay
        assert len(set(registers)) == 1


@each_arch
def test_delay_in_a_chase_feeds_the_pointer(arch: Arch) -> None:
    loop = loop_for(machine(arch), "chase", delay=50)
    emulator = Emulator(assemble([loop], arch), machine(arch))
    executed = emulator.call(loop, 7, links={FIRST: FIRST}, heads=[FIRST]).executed
    (pointer,) = set(dependent(executed))
    assert len(dependent(executed)) == 7 * 50
    assert sum(f"({pointer})" in text or f"[{pointer}]" in text for text in executed) == 7


@each_arch
def test_idle_touches_nothing(arch: Arch) -> None:
    loop = loop_for(machine(arch), "idle")
    trace = Emulator(assemble([loop], arch), machine(arch)).call(loop, 101)
    assert trace.touches == []
    assert len(dependent(trace.executed)) == 4 * 101
    assert (loop.buffers, loop.accesses_per_step, loop.bytes_per_step, loop.steps(4096)) == (0, 0, 0, 0)


@each_arch
@pytest.mark.parametrize("line", [32, 64, 128])
def test_scrub_only_flushes_each_line(arch: Arch, line: int) -> None:
    loop = scrub_loop(machine(arch), "kernel", line)
    assert loop and not loop.writes and not loop.vector
    trace = Emulator(assemble([loop], arch), machine(arch)).call(loop, loop.steps(37 * line))
    assert trace.touches == [*(Touch("flush", FIRST + n * line) for n in range(37)), Touch("barrier")]


@pytest.mark.parametrize(
    ("arch", "features", "port", "access", "width", "instruction"),
    [
        ("x86_64", "", "user", "read-flush", 8, "clflush "),
        ("x86_64", None, "user", "read-flush", 8, "clflushopt "),
        ("x86_64", None, "user", "write-nt", 8, "movnti "),
        ("x86_64", "", "user", "write-nt", "max", "movntps "),
        ("x86_64", None, "user", "write-nt", "max", "vmovntps %zmm"),
        ("x86_64", None, "user", "read-nt", "line", "movntdqa "),
        ("x86_64", "avx2", "user", "read-nt", "max", "vmovntdqa "),
        ("aarch64", None, "kernel", "read-nt", "max", "ldnp q"),
        ("aarch64", None, "kernel", "write-nt", "line", "stnp w"),
        ("aarch64", None, "user", "read-nt", "max", "ldnt1d "),
        ("aarch64", None, "user", "write-nt", "max", "stnt1d "),
        ("riscv64", None, "user", "read-nt", "max", "add zero,zero,t0|ntl.all"),
    ],
)
def test_the_special_instruction_runs_once_in_each_step(
    arch: Arch, features: str | None, port: str, access: str, width: int | str, instruction: str
) -> None:
    on = machine(arch, features)
    loop = loop_for(on, access, port, width=width, stride=64)
    executed = Emulator(assemble([loop], arch), on).call(loop, 21).executed
    assert sum(bool(re.match(instruction, text)) for text in executed) == 21
