"""The kernel's own resctrl, on an emulated machine with three ways, four limits and one group to spare."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from memscope.campaign.reading import read_campaign
from memscope.isolation.mechanism import commands_by_hand
from memscope.isolation.resctrl import MECHANISM
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.targets.survey import shell_of, survey
from tests.boards import booted
from tests.campaign.user import memscope
from tests.kmod.runs import command, complaints, dataset, records, results_of, run, written

pytestmark = [pytest.mark.board, pytest.mark.parallel]

BOARD = "qemu-amd64-resctrl"
TREE = "/sys/fs/resctrl"
MOUNT = f"mount -t resctrl resctrl {TREE}"
ONCE = "samples = 1"
# A command is observed where it can say who is in the group while the visit lasts.
LIMITS = f"""
[experiment.loop]
observed = {{ access = "read", size = "64K", cache_ways = [2, "1-1", "none"], throttle = "250 MB/s" }}
{ONCE}

[experiment.program]
observed = {{ command = "cat /proc/self/cpu_resctrl_groups", cache_ways = "34%" }}
{ONCE}
"""
STRESSED = f"""
[experiment.stressed]
observed = {{ command = "cd {TREE}/memscope-0; cat cpus_list schemata /proc/self/cpu_resctrl_groups" }}
stress = {{ access = "write", size = "64K", cache_ways = 1, throttle = "125 MB/s" }}
stressors = 1
{ONCE}
"""
ENDLESS = f'[experiment.e]\nobserved = {{ command = "sleep 600", cache_ways = 1 }}\n{ONCE}'
PLAIN = f'[experiment.e]\nobserved = {{ command = "true" }}\n{ONCE}'
AGENTS = "grep -lx agent /proc/[0-9]*/comm | cut -d/ -f3"
SWEEPERS = "grep -lx memscope-sweep /proc/[0-9]*/comm | cut -d/ -f3"


def with_one_cpu(folder, **changes):
    """A mount has the kernel patch its own code, which QEMU does not always survive with two CPUs."""
    qemu = load_platform(BOARD).descriptor.connect.qemu.model_dump() | {"cpus": 1, **changes}
    return str(written(folder / "one.yaml", json.dumps({"arch": "x86_64", "connect": {"qemu": qemu}})))


@contextmanager
def reached(board, descriptor, folder):
    """Over SSH, with the compiler that came with the kernel's headers."""
    with board.over_ssh(folder) as lab, pytest.MonkeyPatch.context() as patch:
        lab.write_text(f"extends: {json.dumps(descriptor)}\n" + lab.read_text().partition("\n")[2])
        if compiler := board.target.emulator().image.compiler:
            (folder / "bin").mkdir()
            for name in (compiler.name, compiler.name[compiler.name.index("gcc-") :]):
                (folder / "bin" / name).symlink_to(compiler)
            patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        yield lab


@pytest.fixture(scope="module")
def descriptor(tmp_path_factory):
    return with_one_cpu(tmp_path_factory.mktemp("board"))


@pytest.fixture(scope="module")
def board(descriptor):
    with booted(descriptor) as board:
        yield board


@pytest.fixture
def lab(board, descriptor, tmp_path):
    with reached(board, descriptor, tmp_path) as lab:
        yield lab
    board.shell(f"umount {TREE} || :")


def wait_until(board, condition):
    deadline = time.monotonic() + 50
    while board.target.run(condition).status:
        assert time.monotonic() < deadline, f"gave up waiting for: {condition}"
        time.sleep(0.1)


def kill(board, processes):
    """The server dies with its parent, and so may be gone before its turn."""
    board.target.run(f"kill -9 {processes}")


def groups(board):
    return board.shell(f"cd {TREE}; ls -d */").replace("info/", "").split()


def assert_unmounted(board):
    """The kernel takes one mount at a time, in whichever namespace."""
    assert "resctrl" not in board.shell("cat /proc/mounts")
    board.shell(MOUNT)
    assert groups(board) == []


@contextmanager
def in_mid_campaign(board, lab, folder):
    argv = command(written(folder / "endless.toml", ENDLESS), lab, "--engine", "user")
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as runner:
        try:
            wait_until(board, "grep -qs res:memscope-0 /proc/[0-9]*/cpu_resctrl_groups")
            yield runner
        finally:
            runner.kill()


@pytest.mark.parametrize(
    "port", [pytest.param("user", marks=pytest.mark.more), pytest.param("kernel", marks=pytest.mark.kernels)]
)
def test_loops_and_programs_get_their_limits_from_a_mount_that_then_ends(board, lab, tmp_path, port):
    campaign = written(tmp_path / "limits.toml", LIMITS)
    run(campaign, lab, "--engine", port)
    results = results_of(campaign, lab)
    loop = dataset(results, "loop").squeeze()
    assert loop["observed_granted_ways"].values.tolist() == [2, 1, 3]
    assert loop["observed_granted_bandwidth"].values.tolist() == [250] * 3
    assert not [name for name in loop if "monitored" in name]
    limited = [visit for visit in records(results) if "partitions" in visit]
    masks = {part["schemata"].split("L3:0=")[1][0] for visit in limited for part in visit["partitions"]}
    assert masks == {"3", "2", "7", "1"}
    said = [visit["programs"][0]["runs"][0]["output"] for visit in limited if visit["programs"]]
    assert [each.split()[0] for each in said] == ["res:memscope-0"]
    assert_unmounted(board)


@pytest.mark.kernels
def test_a_stressors_cpu_is_in_its_group_and_a_mount_that_was_there_stays(tmp_path):
    with booted(BOARD) as board, reached(board, BOARD, tmp_path) as lab:
        before = board.shell(f"{MOUNT}; cd {TREE}; echo 'L3:0=3' >schemata; cat schemata cpus_list")
        for port in ("user", "kernel"):
            campaign = written(tmp_path / f"{port}.toml", STRESSED)
            run(campaign, lab, "--engine", port)
            (visit,) = records(results_of(campaign, lab))
            said = visit["programs"][0]["runs"][0]["output"].split()
            assert said[:4] == ["1", "MB:0=1;1=1", "L3:0=4;1=4", "res:/"]
            assert (groups(board), board.shell(f"cd {TREE}; cat schemata cpus_list")) == ([], before)
        assert complaints(board.shell("dmesg")) == []


@pytest.mark.kernels
def test_a_group_of_anothers_is_left_alone_even_if_it_is_the_last(board, lab, tmp_path):
    look = f"cd {TREE}/theirs; cat schemata cpus_list"
    before = board.shell(f"{MOUNT}; mkdir {TREE}/theirs; echo 0 >{TREE}/theirs/cpus_list; {look}")
    refused = run(written(tmp_path / "c.toml", LIMITS), lab, "--engine", "user", status=2)
    assert "has none to spare" in refused.stderr
    assert (groups(board), board.shell(look)) == (["theirs/"], before)


@pytest.mark.parametrize(
    ("victim", "mounted"),
    [
        pytest.param("runner", True, marks=pytest.mark.more),
        pytest.param("agent", True, marks=pytest.mark.more),
        pytest.param("runner", False, marks=pytest.mark.kernels),
        pytest.param("agent", False, marks=pytest.mark.kernels),
    ],
)
def test_nothing_of_ours_outlives_a_kill(board, lab, tmp_path, victim, mounted):
    if mounted:
        board.shell(MOUNT)
    with in_mid_campaign(board, lab, tmp_path) as runner:
        assert not mounted or groups(board) == ["memscope-0/"]
        if victim == "agent":
            # A runner that went on would start another agent, which removes what it finds.
            runner.send_signal(signal.SIGSTOP)
            kill(board, f"$({AGENTS})")
        else:
            runner.kill()
        wait_until(board, f'[ -z "$({AGENTS})$({SWEEPERS})" ]')
        if mounted:
            assert groups(board) == []
        else:
            assert_unmounted(board)


@pytest.mark.kernels
def test_if_every_process_is_killed_at_once_the_next_run_removes_the_groups(board, lab, tmp_path):
    board.shell(MOUNT)
    with in_mid_campaign(board, lab, tmp_path) as runner:
        runner.send_signal(signal.SIGSTOP)
        kill(board, f"$({SWEEPERS}) $({AGENTS})")
    assert groups(board) == ["memscope-0/"]
    run(written(tmp_path / "plain.toml", PLAIN), lab, "--engine", "user")
    assert groups(board) == []


@pytest.mark.more
def test_the_commands_by_hand_make_the_same_group(board, lab, tmp_path):
    machine, _ = survey(board.target, board.platform)
    machine = MECHANISM.survey(machine, shell_of(board.target, board.platform))
    campaign = read_campaign(written(tmp_path / "c.toml", LIMITS))
    plan = make_plan(campaign.experiments, machine, None, "user")
    board.shell("\n".join(["set -e", *commands_by_hand(plan.points[0])]))
    said = board.shell(f"cd {TREE}/observed; cat cpus_list schemata")
    assert said.split() == ["0", "MB:0=2", "L3:0=3"]


@pytest.mark.kernels
def test_verify_finds_that_neither_key_has_an_effect(lab, tmp_path):
    only = ("--only", "cache-ways", "--only", "throttle", "--engine", "user")
    done = memscope("platform", "verify", lab, *only, "--json", "--results", tmp_path / "results")
    checks = json.loads(done.out)["checks"]
    assert {name: check["verdict"] for name, check in checks.items()} == {
        "cache-ways": "fail",
        "throttle": "fail",
    }
    assert all("has no effect" in check["cause"] for check in checks.values())


@pytest.mark.kernels
def test_intels_driver_takes_ways_and_its_senseless_limits_are_refused(tmp_path):
    intel = with_one_cpu(tmp_path, cpu="qemu64,vendor=GenuineIntel,family=6,model=106,level=4")
    with booted(intel) as board, reached(board, intel, tmp_path) as lab:
        campaign = written(tmp_path / "limits.toml", LIMITS.replace("250 MB/s", "50%"))
        assert "takes no value" in run(campaign, lab, "--engine", "user", status=2).stderr
        run(campaign, lab, "--engine", "user", "--only", "program")
        data = dataset(results_of(campaign, lab), "program")
        assert (data["observed_granted_ways"] == 1).all()
        assert_unmounted(board)
