"""Tasks in C++, and tasks that a user's Makefile links with the harness library."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from memscope.campaign.prebuilt import STAMP
from tests.campaign.user import check, dataset, memscope, run_to_datasets, written
from tests.harness.builds import EMPTY, run

OWN_BUILD = Path(__file__).with_name("own_build")
CAMPAIGN = """
samples = 2
rounds = 1
observed.task = ["own_build", "own_build/filter"]
cases.sound.observed.args = ""
cases.throw.observed.args = "throw"
cases.wrong.observed.args = "wrong"
cases.limit.observed.memory_limit = "2M"
"""


def printed_flags(folder, *options):
    done = memscope("harness", folder, *options)
    assert done.status == 0, done.err
    return re.findall(r"(?m)^\w+ with: +(.*)", done.out)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copytree(OWN_BUILD, folder / "own_build")
    flags, libraries = printed_flags(folder / "the harness")
    settings = [f"HARNESS_FLAGS={flags}", f"HARNESS_LIBRARIES={libraries}"]
    subprocess.run(["make", "-C", folder / "own_build", *settings], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def measured(folder):
    done = run_to_datasets(written(folder, CAMPAIGN))
    assert "the sensor is gone" in done.out + done.err
    return dataset(folder / "results/c/host").squeeze()


@pytest.fixture(params=["own_build", "own_build/filter"], ids=["sources", "prebuilt"])
def data(measured, request):
    return measured.sel(observed_task=request.param)


def test_cxx_runs_with_its_constructors_and_its_new_on_our_heap(data):
    sound = data.sel(case="sound")
    assert sound["failure"].item() == "" and (sound["response"] > 0).all()
    # The unwinder sorts its tables on the heap.
    assert (abs(sound["peak_heap"] - 5_030_000) <= 30_000).all()


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("throw", "threw an exception that nothing caught"),
        ("wrong", "result is wrong: the sum is off"),
        ("limit", "memory limit of 2097152 bytes"),
    ],
)
def test_its_failures_are_named(data, case, cause):
    assert cause in data["failure"].sel(case=case).item()


def refusal(folder, keys, platform="host"):
    done = check(folder, f"observed = {{ {keys} }}", platform=platform)
    assert done.status == 2 and "c.toml:2" in done.err
    return " ".join(done.err.split())


@pytest.mark.parametrize(
    ("keys", "platform", "cause"),
    [
        ('task = "own_build/filter"', "qemu-riscv64", "and the machine is riscv64"),
        ('task = "own_build/filter", cflags = "-O3"', "host", "is not compiled"),
        ('task = "own_build/filter.o"', "host", "no program"),
        ('task = "/bin/sh"', "host", "not linked with memscope's harness"),
    ],
)
def test_a_file_that_cannot_be_the_task_is_refused(folder, keys, platform, cause):
    assert cause in refusal(folder, keys, platform)


def test_a_program_with_another_harness_or_cut_short_is_refused(folder, tmp_path):
    content = (folder / "own_build/filter").read_bytes()
    (tmp_path / "older").write_bytes(re.sub(STAMP.encode() + b"....", STAMP.encode() + b"0000", content))
    (tmp_path / "part").write_bytes(content[:5000])
    assert "another version of memscope" in refusal(tmp_path, 'task = "older"')
    assert "memscope harness FOLDER" in refusal(tmp_path, 'task = "older"')
    assert "cut short" in refusal(tmp_path, 'task = "part"')


def test_a_prebuilt_program_is_not_mistaken_for_the_example_of_its_name(folder, tmp_path):
    shutil.copy(folder / "own_build/filter", tmp_path / "sobel")
    assert "is not compiled" in refusal(tmp_path, 'task = "sobel", cflags = "-O3"')


def test_the_library_for_a_board_needs_no_board(tmp_path):
    flags = " ".join(printed_flags(tmp_path / "harness", "--platform", "zcu102")).split()
    subprocess.run(["aarch64-linux-gnu-gcc", EMPTY, *flags, "-o", tmp_path / "empty"], check=True)
    assert len(run("qemu-aarch64", tmp_path / "empty", "-t", 3).stdout.splitlines()) == 4
    assert check(tmp_path, 'observed.task = "./empty"').status == 0


def test_the_library_replaces_no_file_of_the_user(tmp_path):
    (tmp_path / "logging.h").write_text("mine")
    done = memscope("harness", tmp_path)
    assert done.status == 2 and "memscope did not make it" in done.err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("logging.h", "mine")]


def test_a_missing_cxx_compiler_is_named_with_its_package(tmp_path):
    """The compiler is the real one, and finds all its parts but that for C++."""
    (tmp_path / "cc").write_text(
        '#!/bin/sh\nexec gcc -wrapper "$0-wrapper" "$@"\n'.replace("$0", str(tmp_path / "cc"))
    )
    (tmp_path / "cc-wrapper").write_text(
        '#!/bin/sh\ncase $1 in *cc1plus) exec /absent/cc1plus;; esac\nexec "$@"\n'
    )
    for name in ("cc", "cc-wrapper"):
        (tmp_path / name).chmod(0o755)
    (tmp_path / "p.yaml").write_text(
        json.dumps({"extends": "host", "toolchain": {"cc": str(tmp_path / "cc")}})
    )
    campaign = written(tmp_path, f"observed.task = '{OWN_BUILD}'")
    done = memscope(
        "campaign", "run", campaign, "--platform", tmp_path / "p.yaml", "--results", tmp_path / "r"
    )
    assert done.status == 1 and re.search(r"C\+\+ compiler .* is missing. Run: .* g\+\+", done.err)
