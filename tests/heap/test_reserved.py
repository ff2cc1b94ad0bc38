"""Mappings in reserved memory, on the emulated board: its own huge pages, and a pool of the module."""

import io
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from memscope.cli.main import main
from memscope.decisions.pages.inventory import take_inventory
from memscope.decisions.pages.survey import Survey
from memscope.decisions.pages.symbols import Binary
from tests.boards import booted
from tests.harness.builds import program
from tests.heap.placing import MIB, placer, write_placement
from tests.heap.test_habits import HERE, ROUNDS, in_turns

pytestmark = [pytest.mark.board, pytest.mark.kernels]

COMPILER = "aarch64-linux-gnu-gcc"
SETTINGS = {"huge": "huge", "base": "base", "dram": "pool:0x90000000:268435456"}
PLANS = {"huge": ["huge"], "mixed": ["huge", "dram", "base"]}


@pytest.fixture(scope="module")
def remap(tmp_path_factory):
    """Runs remapping.c under one of the plans."""
    folder = tmp_path_factory.mktemp("reserved")
    binary = Path(program(HERE / "remapping.c", compiler=COMPILER))
    with booted() as board, board.over_ssh(folder) as lab:
        assert main(["platform", "load", str(lab)]) == 0
        there = board.target.push({"remapping": binary, "placer.so": Path(placer(COMPILER))})
        line = f"LD_PRELOAD={there}/placer.so {there}/remapping {ROUNDS}"
        survey = board.shell(
            f"""
            chmod +x {there}/remapping
            echo 32 >/proc/sys/vm/nr_hugepages
            MEMSCOPE_PLACEMENT=survey MEMSCOPE_HEAP_REPORT=/tmp/r {line} >/dev/null && cat /tmp/r
            """
        )
        elf = ELFFile(io.BytesIO(binary.read_bytes()))
        inventory = take_inventory([Survey(survey)], lambda path: Binary(path, elf), 2 * MIB, 4096)
        plans = board.target.push(
            {
                name: write_placement(folder / name, inventory, in_turns(inventory, each), settings=SETTINGS)
                for name, each in PLANS.items()
            }
        )
        yield lambda plan, way: board.target.run(f"MEMSCOPE_PLACEMENT={plans}/{plan} {line} {way}")


@pytest.mark.parametrize("way", ["alone", "threads"])
@pytest.mark.parametrize("plan", PLANS)
def test_a_mapping_can_be_changed_in_any_way_and_nothing_stays_behind(remap, plan, way):
    done = remap(plan, way)
    at_first = "".join(f"{each} " for each in PLANS[plan] if each != "base")
    assert done.stdout.decode() == f"{at_first}.\n.\n", done.stderr


def test_a_reserved_page_is_not_split_while_another_thread_could_write_to_it(remap):
    done = remap("huge", "guard")
    assert done.status == 85
    assert "a part of the reserved huge page" in str(done.stderr)
