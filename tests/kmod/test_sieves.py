"""On an emulated board, each page of a buffer or heap has the colours and banks named, by its address."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from memscope.resources import shipped
from tests.boards import booted
from tests.campaign.user import memscope
from tests.kmod.runs import complaints, dataset, records, results_of, run, written

pytestmark = pytest.mark.board

HERE = Path(__file__).parent
BOARDS = {
    "qemu-arm64": (4096, "more"),
    "qemu-arm64-16k": (16384, "kernels"),
    "qemu-arm64-5.10": (4096, "kernels"),
    "qemu-arm64-newest": (4096, "kernels"),
}
# Its C library is older than the one that heap.so is built with here.
WITHOUT_COMMANDS = "qemu-arm64-5.10"
# As platforms/qemu-arm64.yaml has them.
WAY = 64 << 10
DRAM = range(0x90000000, 0xA0000000)
ONCE = "samples = 1\nrounds = 1\n"


def quarter(address):
    """Of the cache."""
    return address % WAY * 4 // WAY


def bank(address):
    return (address >> 13 ^ address >> 17) & 7


def campaign_text(page):
    """The log tells the loops apart by their pages, which are 100 and more."""

    def loop(pages, keys):
        return f'{{ access = "frames", width = 8, size = {pages * page}, {keys} }}'

    return f"""
[experiment.loops]
{ONCE}passes = 1
stressors = 3
stress = {{ access = "idle" }}
cases.colours.observed = {loop(101, 'colours = "25%", order = "random"')}
cases.colours.stress = {loop(100, 'colours = "other"')}
cases.pools.observed = {loop(107, 'colours = "50%", pool = "dram", to = "ram"')}
cases.banks.observed = {loop(109, 'banks = "2-3", colours = "50%", pool = "dram"')}
cases.banks.stress = {loop(113, 'banks = "other"')}
cases.one-bank.observed = {loop(121, f"banks = 5, stride = {page}")}

[experiment.heaps]
{ONCE}observed = {{ colours = "50%", banks = "4-7", heap = ["ram", "dram"] }}
cases.task.observed.task = "frames.c"
cases.command.observed = {{ command = "./frames", files = "frames" }}

[experiment.all-there-is]
samples = 2
rounds = 2
passes = 1
observed = {{ access = "write", width = "line", size = "256K", pool = "bram", colours = "25%" }}

[experiment.much]
{ONCE}passes = 1
cases.loop.observed = {{ access = "read", stride = "64K", size = "24M", colours = "50%" }}
cases.heap.observed = {{ command = "./frames 24", files = "frames", colours = "50%" }}
"""


@dataclass(frozen=True)
class Ran:
    page: int
    results: Path
    dmesg: str
    lost: int
    """Bytes that were free before the module was loaded, and are not after it is gone."""

    def mappings(self, pages, length=None):
        """The addresses of each mapping of that length which the loop of so many pages has seen."""
        lines = set(re.findall(rf"frames of {pages}:((?: \w+)+)", self.dmesg))
        # Another CPU's buffer may have been seen while it was being mapped.
        longer = re.findall(r"frames of \d+:((?: \w+)+)", self.dmesg)
        whole = (line for line in lines if not any(other.startswith(f"{line} ") for other in longer))
        found = [[int(frame, 16) * self.page for frame in line.split()] for line in whole]
        return [each for each in found if len(each) == (length or pages)]


def used_memory(board, page):
    """In bytes. The free pages that each CPU keeps at hand are not in MemFree."""
    facts = board.shell("sync; echo 3 >/proc/sys/vm/drop_caches; cat /proc/meminfo /proc/zoneinfo")
    total, free = (int(re.search(rf"{name}: +(\d+)", facts)[1]) << 10 for name in ("MemTotal", "MemFree"))
    return total - free - page * sum(map(int, re.findall(r"count: +(\d+)", facts)))


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=getattr(pytest.mark, mark)) for name, (_, mark) in BOARDS.items()],
)
def ran(request, tmp_path_factory):
    folder, (page, _) = tmp_path_factory.mktemp("sieves"), BOARDS[request.param]
    for source in (HERE / "frames.c", shipped("templates") / "kmod/upool.h"):
        shutil.copy(source, folder)
    written(
        folder / "frames.loop.j2", (HERE / "frames.loop.j2").read_text().replace("BYTES_IN_A_PAGE", str(page))
    )
    subprocess.run(["aarch64-linux-gnu-gcc", "-DALONE", "frames.c", "-o", "frames"], cwd=folder, check=True)
    text = campaign_text(page)
    if request.param == WITHOUT_COMMANDS:
        text = re.sub(r".*command = .*\n", "", text)
    campaign = written(folder / "sieves.toml", text)
    with booted(request.param) as board, board.over_ssh(folder) as lab:
        before = used_memory(board, page)
        tools = board.target.emulator().image.tools / "usr/bin"
        with mock.patch.dict(os.environ, PATH=f"{os.environ['PATH']}:{tools}"):
            run(campaign, lab, "--engine", "kernel")
        assert "memscope" not in board.shell("cat /proc/modules")
        return Ran(page, results_of(campaign, lab), board.shell("dmesg"), used_memory(board, page) - before)


def assert_in_turn(addresses, page, colours):
    first = colours.index(addresses[0] % WAY // page)
    in_turn = [colours[(first + place) % len(colours)] for place in range(len(addresses))]
    assert [address % WAY // page for address in addresses] == in_turn


def test_both_buffers_and_the_table_of_a_random_order_have_their_quarter(ran):
    mappings = [*ran.mappings(101), *ran.mappings(101, 51)]
    assert list(map(len, mappings)) == [101, 101, 51]
    for addresses in mappings:
        assert_in_turn(addresses, ran.page, range(WAY // ran.page // 4))


def test_three_stressors_have_the_other_colours_and_together_fill_them_evenly(ran):
    addresses = [address for each in ran.mappings(100) for address in each]
    assert len(set(addresses)) == 3 * 2 * 100
    assert set(map(quarter, addresses)) == {1, 2, 3}
    counts = Counter(address % WAY for address in addresses)
    assert set(counts.values()) == {600 // (3 * WAY // ran.page // 4)}


def test_each_buffer_keeps_to_its_own_pool(ran):
    mappings = ran.mappings(107)
    assert sorted(sum(address in DRAM for address in each) for each in mappings) == [0, 107]
    for addresses in mappings:
        assert_in_turn(addresses, ran.page, range(WAY // ran.page // 2))


def lines_of(addresses, page):
    return [address + offset for address in addresses for offset in range(0, page, 64)]


def test_every_line_of_the_victim_and_of_the_stressors_lies_in_its_banks(ran):
    victim, stress = ran.mappings(109), ran.mappings(113)
    assert (len(victim), len(stress)) == (2, 6)
    own = lines_of([address for each in victim for address in each], ran.page)
    assert (set(map(bank, own)), set(map(quarter, own))) == ({2, 3}, {0, 1})
    assert all(address in DRAM for address in own)
    others = lines_of([address for each in stress for address in each], ran.page)
    assert set(map(bank, others)) == {0, 1, 4, 5, 6, 7}


def test_a_loop_that_is_aimed_touches_one_bank(ran):
    assert [set(map(bank, each)) for each in ran.mappings(121)] == [{5}, {5}]


@pytest.mark.parametrize("kind", ["task", "command"])
@pytest.mark.parametrize("pool", ["ram", "dram"])
def test_a_heap_and_a_forked_copy_have_their_colours_and_banks(ran, kind, pool):
    heaps = dataset(ran.results, "heaps")
    if kind not in heaps["case"]:
        pytest.skip("this board cannot preload the heap")
    point = heaps.sel(case=kind, observed_heap=pool)
    (visit,) = (each for each in records(ran.results) if each["id"] == point["visit_ids"].item())
    program = visit["programs"][0]
    output = "".join(each["output"] for each in program.get("runs", [program]))
    reports = re.findall(r"frames((?: \w+)+); confirmed (\d+)", output)
    assert len(reports) == {"task": 1, "command": 2}[kind]
    addresses = [int(frame, 16) * ran.page for frames, _ in reports for frame in frames.split()]
    assert len(set(addresses)) == 48 * len(reports)
    assert {address in DRAM for address in addresses} == {pool == "dram"}
    assert set(map(quarter, addresses)) == {0, 1}
    assert set(map(bank, lines_of(addresses, ran.page))) <= {4, 5, 6, 7}
    if pool == "ram":
        assert {confirmed for _, confirmed in reports} == {"48"}


def test_all_of_a_pools_colours_can_be_had_in_each_round(ran):
    assert dataset(ran.results, "all-there-is")["bytes"].values.ravel().tolist() == [256 << 10] * 2


def test_nothing_leaks(ran):
    """A buffer and a heap of 24 MiB were each found among as many rejected pages."""
    assert ran.lost < 8 << 20
    assert complaints(ran.dmesg) == []
    assert "Bad page" not in ran.dmesg
    assert "warning" not in (ran.results / "build/build.log").read_text().lower()


@pytest.mark.kernels
def test_the_size_that_a_refusal_advises_can_be_had_of_ordinary_memory(tmp_path):
    observed = '{ access = "read", stride = "1M", colours = 3, size = "1G" }'
    text = f"[experiment.e]\n{ONCE}passes = 1\nobserved = {observed}"
    with booted() as board, board.over_ssh(tmp_path) as lab:
        said = run(written(tmp_path / "c.toml", text), lab, status=2).stderr
        advised = int(re.search(r"Use a size of (\d+) MiB or less", said)[1])
        assert 64 < advised < 128
        # What is free differs a little from one probe to the next.
        run(written(tmp_path / "c.toml", text.replace("1G", f"{advised - 1}M")), lab)
        assert complaints(board.shell("dmesg")) == []


@pytest.mark.kernels
def test_verify_says_that_neither_has_an_effect_on_an_emulator(tmp_path):
    only = ("--only", "colours", "--only", "banks")
    done = memscope("platform", "verify", "qemu-arm64", *only, "--json", "--results", tmp_path)
    verdicts = {name: check["verdict"] for name, check in json.loads(done.out)["checks"].items()}
    assert (done.status, verdicts) == (1, {"colours": "fail", "banks": "fail"}), done.out
