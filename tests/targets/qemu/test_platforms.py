"""Each shipped emulated board, from Debian's packages to a loaded module."""

import re
from dataclasses import dataclass

import pytest

from memscope.build.binaries import build
from memscope.build.toolchain import choose_port, find_toolchain
from memscope.resources import shipped
from memscope.targets.survey import survey
from tests.boards import booted
from tests.tiny_build import write_sources

K, M = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Expected:
    mark: str
    arch: str
    release: str
    page_size: int = 4 * K
    dram: int = 256 * M


BOARDS = {
    "qemu-arm64": Expected("board", "aarch64", r"6\.1\."),
    "qemu-arm64-5.10": Expected("more", "aarch64", r"5\.10\."),
    "qemu-arm64-6.12": Expected("more", "aarch64", r"6\.12\."),
    "qemu-amd64": Expected("more", "x86_64", r"6\.12\."),
    "qemu-amd64-5.10": Expected("kernels", "x86_64", r"5\.10\."),
    "qemu-arm64-16k": Expected("kernels", "aarch64", r"6\.12\.", page_size=16 * K),
    "qemu-arm64-kvm": Expected("kernels", "aarch64", r"6\.1\."),
    "qemu-arm64-newest": Expected("kernels", "aarch64", r"([7-9]|[1-9][0-9])\."),
    "qemu-arm64-rt": Expected("kernels", "aarch64", r"6\.12\..*-rt-"),
    "qemu-armhf": Expected("kernels", "armv7", r"6\.1\.", dram=64 * M),
    "qemu-raspi3": Expected("kernels", "aarch64", r"6\.1\.", dram=64 * M),
    "qemu-riscv64": Expected("kernels", "riscv64", r"6\.12\."),
}


def test_every_shipped_emulated_board_is_tried():
    # That one has no pools, and tests/resctrl boots it.
    tried = {*BOARDS, "qemu-amd64-resctrl"}
    assert {file.stem for file in shipped("platforms").glob("qemu-*.yaml")} == tried


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.board, getattr(pytest.mark, board.mark)])
        for name, board in BOARDS.items()
    ],
)
def test_a_board_has_its_pools_and_loads_a_module_built_for_it(name, tmp_path):
    expected = BOARDS[name]
    with booted(name) as board:
        machine, conditions = survey(board.target, board.platform)
        assert (machine.arch, machine.page_size) == (expected.arch, expected.page_size)
        assert re.match(expected.release, machine.kernel.release)
        assert [cpu.id for cpu in machine.cpus] == [0, 1, 2, 3]
        assert machine.emulated
        assert conditions.withheld_pools == {}
        pools = [pool for pool in machine.pools if pool.backing == "reserved"]
        assert {pool.name: (pool.kind, pool.size, pool.linear) for pool in pools} == {
            "ocm": ("sram", 128 * K, False),
            "bram": ("sram", M, False),
            "dram": ("dram", expected.dram, False),
            "pl-dram": ("dram", expected.dram, False),
            "pvtpool": ("partition", expected.dram // 4, False),
        }

        assert choose_port(board.platform, machine, board.target) == "kernel"
        toolchain = find_toolchain(board.platform, machine, "kernel", board.target)
        build(write_sources(tmp_path), toolchain, machine, board.target)
        assert "warning" not in (tmp_path / "build.log").read_text().lower()

        folder = board.target.push({name: tmp_path / name for name in ("agent", "memscope.ko")})
        assert board.shell(f"{folder}/agent") == "agent\n"
        loads = (f"insmod {folder}/memscope.ko base={p.base} size={p.size} && rmmod memscope" for p in pools)
        board.shell(" && ".join(loads))
        assert not re.findall(r".*(?:WARNING|BUG|Oops|Call [Tt]race).*", board.shell("dmesg"))
