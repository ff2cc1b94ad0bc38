"""`memscope platform load` on an emulated board, used through ssh as the original's scripts use it."""

import csv
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import xarray as xr

from memscope.machine.platform import load_platform
from memscope.resources import shipped
from tests.shared_data import shared_data

OTHER_BOARDS = sorted({file.stem for file in shipped("platforms").glob("qemu-*.yaml")} - {"qemu-arm64"})
COMPILERS = {
    "aarch64": "aarch64-linux-gnu-gcc",
    "x86_64": "x86_64-linux-gnu-gcc",
    "armv7": "arm-linux-gnueabihf-gcc",
    "riscv64": "riscv64-linux-gnu-gcc",
}
MEMSCOPE = [sys.executable, "-m", "memscope"]
NO_RESULTS = "RESULTS:\nNo results available"


@dataclass(frozen=True)
class Loaded:
    name: str
    said: str
    ssh: list[str]

    def attempt(self, script, data=b""):
        argv = [*self.ssh, f"cd /sys/kernel/debug/membench; set -e\n{script}"]
        return subprocess.run(argv, input=data, capture_output=True, timeout=300)

    def shell(self, script, data=b""):
        done = self.attempt(script, data)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        return done.stdout.decode()

    def refusal(self, script):
        """What the shell and the module say of a write that must fail."""
        return self.shell(f"if {script}; then exit 1; fi 2>&1; cat cmd")

    def results(self, experiment, events="0 0 0 0 0 0 0 0"):
        return self.shell(
            f"echo {experiment} >experiment; echo {events} >perfcount; echo -n start >cmd; cat results"
        )

    def upool(self, check, before=""):
        bram = load_platform(self.name).ranges("pools")["bram"]
        return self.shell(f"{before} /tmp/upool_user {check} /dev/upool1 {bram.base} {bram.size}")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("qemu-arm64", marks=pytest.mark.board),
        *(pytest.param(name, marks=pytest.mark.kernels) for name in OTHER_BOARDS),
    ],
)
def board(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("general")
    compiler = COMPILERS[load_platform(request.param).descriptor.arch]
    flags = ["-static", "-pthread", "-O1", "-Wall", "-Werror", f"-I{shipped('templates') / 'kmod'}"]
    source = Path(__file__).with_name("upool_user.c")
    subprocess.run([compiler, *flags, source, "-o", folder / "upool_user"], check=True)
    command = [*MEMSCOPE, "platform", "load", request.param, "--colours", "25%", "--colours", "other"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as loading:
        try:
            said = line = ""
            while not line.startswith("  ssh "):
                line = loading.stdout.readline()
                assert line, said
                said += line
            program, *words = shlex.split(line)
            ssh = [program, "-oControlMaster=auto", "-oControlPersist=60", f"-S{folder}/s", *words]
            subprocess.run([*ssh, ":"], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            loaded = Loaded(request.param, said, ssh)
            loaded.shell(
                "cat >/tmp/upool_user; chmod +x /tmp/upool_user", (folder / "upool_user").read_bytes()
            )
            yield loaded
        finally:
            loading.send_signal(signal.SIGINT)
    assert loading.returncode == 0
    assert not Path(words[1]).exists()


@pytest.fixture
def quick(board):
    """One sample of four passes."""
    board.shell("cd /sys/module/memscope/parameters; echo 4 >passes; echo 1 >samples")
    yield
    board.shell("cd /sys/module/memscope/parameters; echo 500 >passes; echo 3 >samples")


@pytest.fixture
def two_cpus(board, quick):
    """Emulated CPUs that outnumber the real ones take long to get in step."""
    if "spin-table" in board.shell("cat /proc/device-tree/cpus/cpu@1/enable-method 2>/dev/null || true"):
        pytest.skip("a CPU that was started from a spin table cannot go offline")
    switch = "for cpu in 1 3; do echo {} >/sys/devices/system/cpu/cpu$cpu/online; done"
    board.shell(switch.format(0))
    yield
    board.shell(switch.format(1))


def rows(results):
    return [line for line in results.splitlines() if line.startswith("Active")]


def moved(results):
    return [tuple(map(int, pair)) for pair in re.findall(r"Bytes R: (\d+); Bytes W: (\d+);", results)]


def imported(text, folder):
    (folder / "results.txt").write_text(text)
    subprocess.run([*MEMSCOPE, "import", "results.txt", "-o", "out.nc"], cwd=folder, check=True)
    return xr.load_dataset(folder / "out.nc")


def test_pools_have_the_ids_of_the_zcu102(board):
    ranges = load_platform(board.name).ranges("pools")
    listing = board.shell("cat pools")
    assert listing.startswith("=== Configured Pools ===\n")
    for number, name in enumerate(("ocm", "bram", "dram", "pl-dram", "pvtpool")):
        where = f"\tPhys Start: {ranges[name].base:#010x}\n\tSize: {ranges[name].size:#010x}\n"
        assert f"\tPool ID: {number}\n{where}\tPool KVA: 0x00000000\n\tReady: Y\n\n" in listing
        assert re.search(rf"^  {number} +{name} .* /dev/upool{number}$", board.said, re.MULTILINE)


def test_each_set_of_colours_is_a_further_pool_with_a_device(board, two_cpus):
    own, others = re.findall(r"(?m)^  (\d+) +ram \(colours .* /dev/upool\1$", board.said)
    board.shell(f"[ -c /dev/upool{own} ]; [ -c /dev/upool{others} ]")
    assert moved(board.results(f"c r 32768 {own} c w 32768 {others}")) == [(4 * 32768, 0)] * 2


def test_the_originals_example_gives_the_originals_output_but_for_what_is_measured(board):
    def form(text):
        return re.sub(r"\w+=\d+", "=", re.sub(r"\(ns\): \d+", "(ns):", text)).strip()

    results = board.results("c r 131072 2 c r 131072 3")
    assert form(results) == form(shared_data("results/memscope-debugfs-results.txt").read_text())
    assert board.shell("cat experiment") in results
    samples = list(csv.DictReader(board.shell("cat samples").splitlines()))
    for count, row in enumerate(rows(results)):
        mine = [each for each in samples if each["stressors"] == str(count)]
        times = sorted(int(each["elapsed"]) for each in mine if each["role"] == "observed")
        assert len(times) == 3
        assert f"Diff (ns): {times[1]};" in row
        stress = [each for each in mine if each["role"] == "stress"]
        assert sorted(each["cpu"] for each in stress) == sorted(["1", "2", "3"][:count] * 3)
        assert all(int(each["bytes"]) > 0 for each in stress)


def test_each_letter_counts_the_bytes_that_it_moves(board, two_cpus):
    size = 4 * 32000
    read, written = (size, 0), (0, size)
    letters = {"r": read, "l": read, "w": written, "b": (size, size)}
    if board.name != "qemu-riscv64":  # its CPU cannot flush
        letters |= {"s": read, "m": read, "x": written}
    if "arm64" in board.name:
        letters |= {"y": written}
    for letter, expected in letters.items():
        assert moved(board.results(f"c {letter} 32000 2 c {letter} 4096 5")) == [expected] * 2, letter
    assert moved(board.results("c r 65 1 c w 1 0")) == [(4 * 128, 0)] * 2


def test_counters_are_read_on_every_cpu_and_may_repeat(board, quick):
    if "arm64" not in board.name:
        pytest.skip("only the emulated arm64 boards are known to count cycles")
    results = board.results("c r 4096 2 c w 4096 3", events="11 0 11 0 0 11 0 0")
    for row in rows(results):
        assert re.search(r"Perf\.Obs: 11=([1-9]\d*), 0=0, 11=\1, 0=0; ", row)
        assert re.findall(r"Perf\.Interf\[(\d)\]: 0=0, 11=[1-9]\d*, 0=0, 0=0; ", row) == ["0", "1", "2"]
    assert "can count the event 17" in board.refusal("echo 17 0 0 0 0 0 0 0 >perfcount")
    assert board.shell("cat perfcount") == (
        "Selected Performance Counters:\n"
        "\t Core under observation:   11,    0,   11,    0\n"
        "\t Interfering cores:    0,   11,    0,    0\n"
    )
    assert board.shell("echo 0 0 0 0 0 0 0 0 >perfcount; cat results") == results


def test_results_are_imported_with_their_mappings(board, two_cpus, tmp_path):
    if board.name == "qemu-riscv64":
        assert "Svpbmt" in board.refusal("echo n w 4096 1 c r 4096 2 >experiment")
        return
    assert "cached" in board.refusal("echo n w 4096 5 c r 4096 2 >experiment")
    text = board.results("c w 4096 1 c r 4096 2") + board.results("n w 4096 1 c r 4096 2")
    data = imported(text, tmp_path)
    assert list(data["observed_mapping"]) == ["cached", "uncached"]
    assert list(data["stressors"]) == [0, 1]
    assert (data["bytes"] == 4 * 4096).all()
    assert data["elapsed"].values.ravel().tolist() == [
        int(n) for n in re.findall(r"Diff \(ns\): (\d+)", text)
    ]
    assert "counters" not in data


def test_the_writers_cpu_is_observed(board, two_cpus):
    samples = board.shell(
        "echo c l 4096 2 c w 4096 2 >experiment; taskset 4 sh -c 'echo start >cmd'; cat samples"
    )
    assert re.findall(r"^1,0,(\d,\w+)", samples, re.MULTILINE) == ["2,observed", "0,stress"]


def test_an_experiment_that_does_not_fit_is_refused_and_leaves_no_results(board, quick):
    board.results("c r 32768 0 c w 32768 0")
    assert len(rows(board.shell("echo validate >cmd; cat results"))) == 4
    assert NO_RESULTS in board.shell("echo reset >cmd; cat results")
    board.shell("echo c r 32769 0 c w 32768 0 >experiment")
    for verb in ("validate", "start"):
        assert "with 3 stressors, CPU 3 cannot have 32768 bytes of pool 0" in board.refusal(
            f"echo {verb} >cmd"
        )
    assert NO_RESULTS in board.shell("cat results")
    assert "no pool 99" in board.refusal("echo c r 64 99 c r 64 0 >experiment")
    assert "cannot hold" in board.refusal("echo c r 4294967360 0 c r 64 0 >experiment")


def test_garbage_gives_an_error_and_changes_nothing(board, two_cpus):
    before = board.results("c r 4096 2 c w 4096 3")
    # On a busy machine the kernel also remarks on slow timers, interrupts and work queues.
    look = "dmesg | grep -E 'memscope|WARNING|BUG|Oops|Call [Tt]race'"
    log = board.shell(look)
    taken = board.shell(
        r"""for entry in *; do
            for text in '\n' 'c q 64 2 c r 64 2' '%%s%%n' 'g g g g g g g g' '\377\376s\0'; do
                if printf "$text" >$entry; then echo "$entry took $text"; fi
            done
            for size in 7 256 257 100000; do
                if dd if=/dev/urandom of=$entry bs=$size count=1; then echo "$entry took $size bytes"; fi
            done
        done"""
    )
    assert taken == ""
    assert board.shell("cat results") == before
    assert board.shell(look) == log


def test_a_signal_stops_an_experiment_and_frees_its_buffers(board, two_cpus):
    results = board.shell(
        """echo c l 1048576 1 c w 4096 2 >experiment
        echo 1000000 >/sys/module/memscope/parameters/passes
        echo start >cmd &
        until ps | grep -q '[m]emscope/2'; do sleep 0.1; done
        kill $!; wait
        cat results"""
    )
    assert NO_RESULTS in results
    assert board.upool("exhausted") == ""


@pytest.mark.parametrize(
    "check",
    [
        *("zeroed", "exhausted", "killed", "pieces", "heap", "stranger"),
        *("shared_fork", "private_fork", "fork_without_room"),
    ],
)
def test_a_program_maps_a_pool(board, check):
    assert board.upool(check) == ""


def test_an_experiment_gets_no_page_that_a_program_holds(board, two_cpus):
    script = (
        "echo c w 262144 1 c w 262144 1 >experiment && echo start >cmd && "
        "echo c w 262145 1 c w 262144 1 >experiment && ! echo start >cmd && ! rmmod memscope"
    )
    assert board.upool("beside", f"BESIDE={shlex.quote(script)}") == ""
    assert len(rows(board.shell("echo start >cmd; cat results"))) == 2


def test_unloading_runs_the_teardown_and_leaves_nothing_behind(board, tmp_path):
    lab = tmp_path / "lab.yaml"
    connect = f"{{ssh: board, config: {board.ssh[-2]}}}"
    lab.write_text(f"extends: {board.name}\nconnect: {connect}\nteardown: echo once >>/tmp/teardown\n")
    for expected in ("is removed", "was not loaded"):
        done = subprocess.run([*MEMSCOPE, "platform", "unload", lab], capture_output=True, text=True)
        assert expected in done.stdout, done.stderr
    look = "cat /tmp/teardown; ls -d /dev/upool* /sys/kernel/debug/membench /sys/module/memscope; dmesg"
    left = subprocess.run([*board.ssh, look], capture_output=True, text=True).stdout
    assert left.startswith("once\n[")
    assert not re.findall(r".*(?:WARNING|BUG|Oops|Call [Tt]race|PAT|Bad ).*", left.partition("memscope:")[2])
