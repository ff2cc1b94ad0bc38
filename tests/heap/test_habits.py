"""A placed program behaves as it does alone, and the placer keeps to its plan whatever the program does."""

import os
import signal
from ctypes.util import find_library
from functools import cache
from pathlib import Path

import pytest

from memscope.activities.placement_file import Spare
from memscope.decisions.pages.plans import divided, whole
from memscope.decisions.pages.survey import Survey
from tests.harness.builds import CROSS, program, run
from tests.heap.placing import (
    MIB,
    emulated_survey,
    halves,
    inventory_of,
    owner_of,
    placer,
    under,
    write_placement,
)
from tests.heap.test_placer import needs_huge_pages

HERE = Path(__file__).parent
ROUNDS = 21


def habits(*flags):
    return program("-fno-builtin", *flags, HERE / "habits.c")


@cache
def listed(way, *flags):
    return inventory_of(habits(*flags), way, unit=4096)


def all_placed(folder, inventory, memory="base", **options):
    memories = {whole(inventory.objects, at): memory for at in range(len(inventory.objects))}
    return write_placement(folder / "p.json", inventory, memories, **options)


def in_a_pool(folder, inventory):
    """/dev/zero stands for its device."""
    (folder / "upool3").symlink_to("/dev/zero")
    return all_placed(folder, inventory, "ocm", settings={"ocm": f"device:{folder}/upool3"})


@pytest.mark.parametrize(
    ("way", "kinds"),
    [
        ("loader", {"heap", "mapping"}),
        ("sparse", {"heap"}),
        ("paged", {"heap"}),
        ("streams", {"heap"}),
        ("logging", {"heap"}),
    ],
)
def test_it_is_placed_and_unharmed(way, kinds, tmp_path):
    assert run(habits(), way).returncode == 0
    assert kinds <= {each.kind for each in listed(way).objects}
    done = under(all_placed(tmp_path, listed(way)), habits(), way)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("way", ["handler", "sparse", "limited"])
def test_it_is_unharmed_where_the_profile_has_not_seen_it(way, tmp_path):
    assert run(habits(), way).returncode == 0
    spare = Spare(memory="base", size=MIB)
    done = under(write_placement(tmp_path / "p.json", listed("paged"), {}, spare=spare), habits(), way)
    assert done.returncode == 0, done.stderr


@needs_huge_pages
def test_mappings_that_are_unmapped_out_of_order_keep_to_the_room(tmp_path):
    inventory = listed("unordered")
    placement = write_placement(tmp_path / "p.json", inventory, {halves(inventory, "mapping")[1]: "huge"})
    done = under(placement, habits(), "unordered")
    assert (done.stdout, done.stderr) == ("4\n", "")


@needs_huge_pages
def test_a_later_thread_does_not_inherit_a_stacks_memory(tmp_path):
    inventory = inventory_of(habits(), "stacks")
    memories = {whole(inventory.objects, owner_of(inventory, "threads of deep")): "huge"}
    assert (
        under(write_placement(tmp_path / "p.json", inventory, memories), habits(), "stacks").stdout
        == "1\n0\n"
    )


needs_collapse = pytest.mark.skipif(
    tuple(map(int, os.uname().release.split(".")[:2])) < (6, 1), reason="MADV_COLLAPSE came with Linux 6.1"
)


@needs_huge_pages
@needs_collapse
@pytest.mark.parametrize(("words", "mib"), [(["scribbling"], 16), (["crowded", "yes"], 8)])
def test_a_mapping_has_its_huge_pages_after_a_busy_fork_and_without_descriptors(words, mib, tmp_path):
    inventory = listed(words[0])
    memories = {whole(inventory.objects, owner_of(inventory, "mapping")): "huge"}
    done = under(write_placement(tmp_path / "p.json", inventory, memories), habits(), *words)
    assert (done.stdout, done.stderr) == (f"{mib}\n", "")


@needs_huge_pages
def test_the_plan_and_not_the_programs_advice_chooses_the_pages(tmp_path):
    inventory = listed("advising")
    placement = write_placement(tmp_path / "p.json", inventory, {halves(inventory, "heap")[0]: "huge"})
    assert 8 <= int(under(placement, habits(), "advising").stdout) <= 10


@needs_huge_pages
def test_a_placed_main_stack_keeps_its_stated_bounds(tmp_path):
    inventory = listed("bounded")
    memories = {whole(inventory.objects, owner_of(inventory, "main thread")): "huge"}
    done = under(write_placement(tmp_path / "p.json", inventory, memories), habits(), "bounded")
    assert (done.returncode, int(done.stdout or 0) > 0) == (0, True), done.stderr


@needs_huge_pages
@pytest.mark.parametrize("half", [0, 1])
def test_a_variables_base_pages_split_no_huge_page_of_its_neighbour(half, tmp_path):
    binary = program(HERE / "neighbours.c")
    inventory = inventory_of(binary)
    memories = {halves(inventory, f"static: {name}")[half]: "huge" for name in ("lower", "upper")}
    placement = write_placement(tmp_path / "p.json", inventory, memories)
    # Where the huge pages begin differs from run to run.
    assert {under(placement, binary).stdout for _ in range(12)} == {"8\n"}


@needs_huge_pages
def test_a_variable_that_is_not_planned_gets_the_pages_that_it_asks_for(tmp_path):
    binary = program(HERE / "neighbours.c")
    inventory = inventory_of(binary)
    memories = {whole(inventory.objects, owner_of(inventory, "static: lower")): "base"}
    assert int(under(write_placement(tmp_path / "p.json", inventory, memories), binary, "ask").stdout) >= 4


def test_an_executable_stack_stays_so(tmp_path):
    flag = "-Wl,-z,execstack"
    assert sum(each.kind == "stack" for each in listed("executable", flag).objects) == 2
    done = under(in_a_pool(tmp_path, listed("executable", flag)), habits(flag), "executable")
    assert (done.returncode, done.stderr) == (0, "")


def test_static_data_that_is_protected_before_main_stays_and_is_told_of(tmp_path):
    done = under(in_a_pool(tmp_path, listed("guard")), habits(), "guard")
    assert done.returncode == 0
    assert '"static: guarded" lie in ordinary memory: a library has protected' in done.stderr


def test_a_note_never_lands_in_a_file_that_got_stderrs_number(tmp_path):
    done = under(all_placed(tmp_path, listed("data")), habits(), "data", tmp_path / "data")
    assert (tmp_path / "data").read_text() == ""
    assert "did not see" in done.stderr


def test_small_blocks_that_one_thread_has_freed_serve_the_others():
    """Two threads live at once, and each may keep the 4 MiB that it had. An arena grows by eighths."""
    (links,) = (each for each in listed("passing").objects if each.kind == "small")
    assert 4000_000 < links.span < 2 * 4 * MIB * 9 / 8


def test_small_blocks_that_a_thread_has_freed_serve_its_larger_ones():
    (links,) = (each for each in listed("phases").objects if each.kind == "small")
    assert 4000_000 < links.span < 5 * MIB


def unplaced(placement, way):
    """As the agent adds it up."""
    report = placement.with_name("report")
    assert under(placement, habits(), way, MEMSCOPE_HEAP_REPORT=str(report)).returncode == 0
    return sum(int(line.split()[1]) for line in report.read_text().splitlines() if line.startswith("left "))


@needs_huge_pages
def test_of_a_mapping_that_grows_in_small_steps_only_the_end_counts_as_unplaced(tmp_path):
    memories = {whole((inventory := listed("creeping")).objects, owner_of(inventory, "mapping")): "huge"}
    assert unplaced(write_placement(tmp_path / "p.json", inventory, memories), "creeping") == MIB // 8


def test_a_mapping_that_grows_in_small_steps_takes_its_size_of_the_spare(tmp_path):
    spare = Spare(memory="base", size=6 * MIB + MIB // 8)
    assert unplaced(write_placement(tmp_path / "p.json", listed("paged"), {}, spare=spare), "creeping") == 0


def test_a_double_free_in_a_thread_aborts(tmp_path):
    done = under(all_placed(tmp_path, listed("twice")), habits(), "twice", "yes")
    assert done.returncode == -signal.SIGABRT
    assert "frees memory that it does not hold" in done.stderr


@pytest.mark.parametrize(
    "ending", ["execv", "execvp", "execl", "execlp", "execle", "fexecve", "closing", "_exit", "quick_exit"]
)
def test_an_object_that_did_not_appear_is_told_of_however_the_program_ends(ending, tmp_path):
    done = under(all_placed(tmp_path, listed("ending")), habits(), "ending", ending)
    assert (done.returncode, done.stdout) == (0, "" if "exit" in ending else "next given\n")
    (line,) = done.stderr.splitlines()
    assert "was planned, and did not appear" in line


@pytest.mark.parametrize("exec_", ["failing", "vfork"])
def test_an_exec_that_does_not_end_the_program_is_no_end(exec_, tmp_path):
    done = under(all_placed(tmp_path, listed("ending")), habits(), "ending", exec_)
    assert (done.returncode, done.stderr) == (0, "")


def in_turns(inventory, memories, unit=2 * MIB):
    """The mapping's quarters go to these memories in turn."""
    owner = owner_of(inventory, "mapping")
    quarters = divided(inventory.objects[owner], whole(inventory.objects, owner), 4, unit)
    return {piece: memories[at % len(memories)] for at, piece in enumerate(quarters)}


@needs_huge_pages
def test_a_mapping_in_several_memories_can_be_changed_in_any_way(tmp_path):
    words = (program(HERE / "remapping.c"), ROUNDS)
    assert run(*words).stdout == ".\n.\n"
    inventory = inventory_of(*words)
    done = under(
        write_placement(tmp_path / "p.json", inventory, in_turns(inventory, ["huge", "base"])), *words
    )
    assert done.stdout == ".\n.\n", done.stderr
    assert "outgrown" not in done.stderr


@pytest.mark.parametrize("placer_first", [True, False])
def test_another_allocator_may_come_before_or_after_it(placer_first, tmp_path):
    if not (other := find_library("jemalloc")):
        pytest.skip("jemalloc is not installed")
    # It aligns smaller blocks less than glibc does.
    words = (program("-fno-builtin", "-DLEAST=16", HERE / "exercise.c"), "threads", 1000)
    inventory = inventory_of(*words, unit=4096)
    memories = {whole(inventory.objects, at): "base" for at in range(0, len(inventory.objects), 2)}
    libraries = os.pathsep.join((placer(), other) if placer_first else (other, placer()))
    done = under(write_placement(tmp_path / "p.json", inventory, memories), *words, LD_PRELOAD=libraries)
    assert done.returncode == 0, done.stderr
    assert placer_first or "did not appear" in done.stderr


@pytest.mark.kernels
@pytest.mark.parametrize("compiler", CROSS)
def test_a_child_needs_no_lock_of_the_loader_on_any_instruction_set(compiler, tmp_path):
    """On ARMv7 the unwinder takes one."""
    binary = program("-fno-builtin", "-funwind-tables", HERE / "habits.c", compiler=compiler)
    done = emulated_survey(compiler, tmp_path / "report", binary, "loader")
    assert done.returncode == 0, done.stderr
    assert {"heap", "mapping"} <= {
        each.kind for each in Survey((tmp_path / "report").read_text()).sites.values()
    }
