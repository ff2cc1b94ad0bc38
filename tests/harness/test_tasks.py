"""The example tasks of campaigns/tasks."""

import shutil

import pytest

from tests.harness.builds import ROOT, converse, measure, run, task

TASKS = ROOT / "campaigns" / "tasks"
# For each task, one slip in its algorithm.
SLIPS = {
    "blur": ("6 * between[i]", "5 * between[i]"),
    "disparity": ("shift < SHIFTS; shift++", "shift < SHIFTS; shift += 2"),
    "fft": ("block[i] - turned", "turned - block[i]"),
    "graph": ("uint32_t next = edges[node][i];", "uint32_t next = edges[node][i / 2];"),
    "queens": ("(falling | queen) >> 1", "falling >> 1"),
    "sobel": ("falling - rising", "falling + rising"),
    "sort": ("sort_by_byte(sorted, spare, 16)", "sort_by_byte(sorted, spare, 8)"),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in TASKS.glob("*.c")))
def test_a_task_passes_its_own_check_and_needs_no_less_memory_as_it_grows(name):
    sizes = ("sqcif", "qcif", "cif", "VGA", "fullhd")
    peaks = [measure(task(TASKS / f"{name}.c"), "--jobs", 2, "-b", size, 7)["peak_heap"] for size in sizes]
    assert peaks == sorted(peaks)


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_in_the_algorithm_fails_the_task(name, tmp_path):
    shutil.copy(TASKS / "inputs.h", tmp_path)
    (tmp_path / "slip.c").write_text((TASKS / f"{name}.c").read_text().replace(*SLIPS[name]))
    status, lines = converse(task(tmp_path / "slip.c"), "--jobs", 1, "-b", "sqcif")
    assert status == 1
    assert lines[-1].startswith("error the task's result is wrong")


def test_sobel_holds_three_bytes_a_pixel():
    assert measure(task(TASKS / "sobel.c"), "--jobs", 1, "-b", "vga")["peak_heap"] == 640 * 480 * 3


@pytest.mark.parametrize("words", ["4k", "vga x", "vga 1 2"])
def test_bad_arguments_get_the_list_of_sizes(words):
    done = run(task(TASKS / "sobel.c"), "-t", 1, "-b", words)
    assert done.returncode == 1
    assert "sqcif, qcif, cif, vga or fullhd" in done.stderr
