"""What is chosen, counted and refused."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import pytest

from memscope.build.loops.generate import assembly_file, scrub_loop
from memscope.campaign.accesses import shipped_accesses
from memscope.errors import BadValueError, LackingError
from memscope.machine.model import Arch, Cpu, Machine, Port
from tests.build.loops.machines import ARCHES, loop_for, machine

MANUAL = (Path(__file__).parents[3] / "docs" / "workloads.md").read_text()


@pytest.mark.parametrize(
    ("arch", "features", "sve", "port", "width"),
    [
        ("x86_64", "", 0, "user", 16),
        ("x86_64", "avx", 0, "user", 32),
        ("x86_64", "avx2 avx512f", 0, "kernel", 64),
        ("aarch64", "", 0, "user", 16),
        ("aarch64", "asimd sve", 16, "user", 32),
        ("aarch64", "asimd sve", 48, "user", 32),
        ("aarch64", "asimd sve", 64, "user", 64),
        ("aarch64", "asimd sve", 64, "kernel", 32),
        ("armv7", "", 0, "user", 8),
        ("armv7", "neon", 0, "kernel", 32),
        ("riscv64", "v", 0, "user", 64),
        ("riscv64", "v", 0, "kernel", 8),
    ],
)
def test_max_is_the_widest_that_machine_and_port_allow(
    arch: Arch, features: str, sve: int, port: Port, width: int
) -> None:
    loop = loop_for(machine(arch, features, sve=sve), "read", port)
    assert (loop.width, loop.stride, loop.bytes_per_step, loop.line_equivalent) == (
        width,
        width,
        width,
        False,
    )


@pytest.mark.parametrize(
    ("access", "keys", "width", "stride", "accesses", "counted", "line_equivalent"),
    [
        ("read", {"width": "line"}, 8, 128, 1, 128, True),
        ("copy", {"width": "line", "stride_widths": Fraction(-4)}, 8, -512, 2, 256, True),
        ("modify", {"width": 16, "stride_widths": Fraction(3, 2)}, 16, 24, 2, 32, False),
        ("write-stream", {"width": "line"}, 64, 64, 1, 64, False),
        ("chase", {}, 8, 128, 1, 128, True),
        ("chase", {"width": "line", "stride": 16}, 8, 16, 1, 16, True),
        ("chase", {"stride": 4096}, 8, 4096, 1, 128, True),
        ("chase", {"width": 8}, 8, 128, 1, 8, False),
        ("memcpy", {}, 128, 128, 2, 256, False),
        ("memset", {}, 128, 128, 1, 128, False),
        ("ping-pong", {}, 128, 128, 2, 256, False),
        ("read-back", {"stride": 4096, "mapping": "device"}, 128, 4096, 16, 128, False),
    ],
)
def test_counts_with_lines_of_128_bytes(
    access: str,
    keys: dict[str, Any],
    width: int,
    stride: int,
    accesses: int,
    counted: int,
    line_equivalent: bool,
) -> None:
    loop = loop_for(machine("aarch64"), access, line=128, **keys)
    assert (loop.width, loop.stride, loop.accesses_per_step) == (width, stride, accesses)
    assert (loop.bytes_per_step, loop.line_equivalent) == (counted, line_equivalent)


def test_one_line_and_five_gibibytes_have_their_steps() -> None:
    loop = loop_for(machine("x86_64"), "read", width=16)
    assert (loop.steps(64), loop.steps(5 << 30)) == (4, 335_544_320)


@pytest.mark.parametrize(
    ("arch", "access", "keys", "key", "words"),
    [
        ("x86_64", "read", {"stride": 32}, "stride", "less than the 64 bytes"),
        ("x86_64", "read", {"stride": 0}, "stride", "less than"),
        ("x86_64", "read", {"width": "line", "stride": 32}, "stride", "less than the 64 bytes"),
        ("x86_64", "read", {"width": 12}, "width", "no instruction moves 12"),
        ("x86_64", "read", {"width": 4, "stride_widths": Fraction(4, 3)}, "stride", "not a whole number"),
        ("x86_64", "read", {"stride": -64, "order": "random"}, "stride", "cannot run backwards"),
        ("x86_64", "read", {"stride": 66, "order": "random"}, "stride", "multiple of 4"),
        ("x86_64", "write-nt", {"stride": 96}, "stride", "aligned"),
        ("x86_64", "read-flush", {"width": 8, "stride": 24}, "stride", "straddles"),
        ("x86_64", "chase", {"width": 16}, "width", "pointers"),
        ("x86_64", "chase", {"stride": 12}, "stride", "aligned"),
        ("x86_64", "chase", {"chains": 65}, "chains", "65"),
        ("x86_64", "mix", {"reads": Fraction(333, 1000)}, "reads", "cannot be met exactly"),
        ("x86_64", "mix", {"width": 8, "order": "random"}, "order", "whole lines"),
        ("x86_64", "write-stream", {"mapping": "device"}, "mapping", "may fault"),
        ("x86_64", "memcpy", {"mapping": "device"}, "mapping", "may fault"),
        ("x86_64", "read-back", {"stride": 96}, "stride", "whole lines"),
        ("x86_64", "read-back", {"stride": -64}, "stride", "forwards"),
        ("x86_64", "write-nt", {"offset": 8}, "offset", "aligned"),
        ("x86_64", "write-stream", {"offset": 32}, "offset", "aligned"),
        ("x86_64", "read", {"width": "line", "offset": 60}, "offset", "aligned"),
        ("x86_64", "read-flush", {"width": 8, "offset": 8}, "offset", "whole lines"),
        ("x86_64", "mix", {"width": 8, "offset": 8}, "offset", "whole lines"),
        ("x86_64", "chase", {"offset": 8}, "offset", "whole lines"),
        ("x86_64", "triad", {"offset": 4}, "offset", "set up in words"),
        ("aarch64", "read", {"offset": 8, "mapping": "device"}, "offset", "may fault"),
        ("armv7", "read", {"width": 8, "offset": 2}, "offset", "aligned"),
        ("riscv64", "read", {"width": 8, "offset": 4}, "offset", "aligned"),
        ("aarch64", "memset", {"mapping": "device"}, "mapping", "may fault"),
        ("aarch64", "read", {"stride": 40, "mapping": "device"}, "stride", "may fault"),
        ("armv7", "read", {"width": 8, "stride": 10}, "stride", "aligned"),
        ("armv7", "chase", {"width": 8}, "width", "4 bytes"),
        ("riscv64", "read", {"width": 8, "stride": 12}, "stride", "aligned"),
    ],
)
def test_contradictions_are_refused(
    arch: Arch, access: str, keys: dict[str, Any], key: str, words: str
) -> None:
    with pytest.raises(BadValueError, match=words) as caught:
        loop_for(machine(arch), access, **keys)
    assert (type(caught.value), caught.value.key) == (BadValueError, key)
    assert caught.value.remedy


@pytest.mark.parametrize(
    ("arch", "features", "port", "access", "keys", "key", "words"),
    [
        ("x86_64", "avx2", "user", "read", {"width": 64}, "width", "avx512f.*Use 4, 8, 16, 32,"),
        ("x86_64", "", "user", "write-stream", {}, "access", "clzero.*write-nt"),
        ("x86_64", "sse4_1", "user", "read-nt", {"width": 8}, "width", "Use 16,"),
        ("aarch64", None, "kernel", "read", {"width": 64}, "width", "only in the user port"),
        ("aarch64", None, "kernel", "write-stream", {}, "access", "size of the block"),
        ("armv7", None, "user", "chase-flush", {}, "access", "--engine kernel"),
        ("armv7", None, "kernel", "write-nt", {}, "access", "armv7 has none"),
        ("armv7", None, "kernel", "read", {"stride": 1 << 31}, "stride", "does not fit"),
        ("riscv64", "", "kernel", "read-flush", {}, "access", "zicbom"),
    ],
)
def test_what_a_machine_lacks_is_refused_with_the_reason(
    arch: Arch, features: str | None, port: Port, access: str, keys: dict[str, Any], key: str, words: str
) -> None:
    with pytest.raises(LackingError) as caught:
        loop_for(machine(arch, features, zero=None), access, port, **keys)
    assert caught.value.key == key
    assert re.search(words, f"{caught.value.cause} {caught.value.remedy}")


def test_there_is_no_scrub_without_a_flush() -> None:
    assert scrub_loop(machine("armv7"), "user", 64) is None
    assert scrub_loop(machine("riscv64", "v"), "kernel", 64) is None


def test_a_flush_that_would_stop_short_of_the_last_cache_is_refused() -> None:
    def board(core: str) -> Machine:
        return machine("armv7").model_copy(update={"cpus": (Cpu(id=0, core=0, cluster="", model=core),)})

    with pytest.raises(LackingError, match="outer cache of a Cortex-A9") as caught:
        loop_for(board("Cortex-A9"), "read-flush")
    assert "kernel" not in caught.value.remedy
    assert scrub_loop(board("Cortex-A9"), "kernel", 32) is None
    assert scrub_loop(board("Cortex-A15"), "kernel", 64)


def test_only_equal_loops_share_a_symbol_and_it_is_defined_once() -> None:
    on = machine("x86_64")
    loops = [loop_for(on, "read"), loop_for(on, "R", "user", width=64, stride=64), loop_for(on, "memset")]
    chases = [loop_for(on, "chase"), loop_for(on, "chase", stride=128)]
    assert loops[0] == loops[1]
    assert chases[0].symbol != chases[1].symbol
    assert assembly_file(loops + chases, "x86_64") == assembly_file(chases[::-1] + loops[:1], "x86_64")


def table(heading: str) -> list[list[str]]:
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in row] for row in rows]


def test_the_manual_lists_every_access_with_its_letter() -> None:
    listed = {row[0].strip("`"): row[1].strip("`") or None for row in table("Accesses")[1:]}
    assert listed == {access.name: access.letter for access in shipped_accesses()}


def works(arch: Arch, features: str, access: str, port: Port) -> bool:
    try:
        return bool(loop_for(machine(arch, features), access, port))
    except LackingError:
        return False


def test_the_manuals_table_of_support_is_true() -> None:
    heading, *rows = table("What each instruction set and port has")
    assert tuple(heading[1:]) == ARCHES
    special = {name: row[1:] for row in rows for name in re.findall(r"`(.*?)`", row[0])}
    for access in shipped_accesses():
        for arch, cell in zip(ARCHES, special.get(access.name, rows[0][1:]), strict=True):
            needs = " ".join(re.findall(r"with `(\w+)`", cell))
            ports = [port for port in ("kernel", "user") if cell.startswith(("both", port))]
            for port in ("kernel", "user"):
                assert works(arch, needs, access.name, port) == (port in ports), (access.name, arch, port)
                assert not (needs and works(arch, "", access.name, port))
                assert port in ports or not works(arch, " ".join(machine(arch).features), access.name, port)
