"""The agent of a small campaign, started by hand on files that stand in for sysfs."""

import json
import os
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.campaign.user import CPUS, measured
from tests.resctrl.trees import write_all

# Each of 256 CPUs has two throttle counts, a limit, a clock and a thermal zone.
FILES = 5 * 256


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    text = 'observed = { access = "read", size = "4M" }\nsamples = 1\nrounds = 1\nstressors = 0\n'
    text += '[experiment.limit]\nobserved = { command = "ulimit -n" }\nsamples = 1\nrounds = 1\nstressors = 0'
    return measured(tmp_path_factory.mktemp("agent"), f"[experiment.e]\n{text}") / "build"


def sensors(folder):
    for number in range(FILES):
        (folder / str(number)).write_text(f"{number}\n")
    return " ".join(["sensors", *(str(folder / str(number)) for number in range(FILES))])


def converse(build, setup, lines, within=()):
    """The agent gives a visit up when its input ends, so each line waits for the answer to the last."""
    argv = [*within, "sh", "-c", f"{setup}; exec ./agent"]
    with subprocess.Popen(argv, cwd=build, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        answers = (
            reply for reply in map(json.loads, agent.stdout) if reply["type"] not in ("ready", "alive")
        )
        for line in lines:
            print(line, file=agent.stdin, flush=True)
            yield next(answers)


def test_the_sensors_of_256_cpus_fit_under_the_usual_limit_which_programs_keep(build, tmp_path):
    requests = [line for line in (build / "requests.txt").read_text().splitlines() if line[:1] != "#"]
    chosen, *visits = converse(build, "ulimit -Sn 1024", [sensors(tmp_path), *requests])
    assert [text for _, text in chosen["readings"][0]] == list(map(str, range(FILES)))
    assert [visit["type"] for visit in visits] == ["visit", "visit"]
    (program,) = (program for visit in visits for program in visit["programs"])
    assert program["runs"][0]["output"].strip() == "1024"


def test_a_hard_limit_that_is_too_low_is_named(build, tmp_path):
    (reply,) = converse(build, "ulimit -n 1024", [sensors(tmp_path)])
    assert "ulimit -Hn" in reply["error"]


def observing(line):
    words = f"kind=command cpus={CPUS[0]} runs=1 timeout={60 * 10**9}"
    return f"visit samples=1 program {words} argument=/bin/sh argument=-c argument={quote(line)}"


def test_what_the_program_of_a_killed_keeper_has_started_ends_with_its_visit(build, tmp_path):
    replies = converse(build, ":", [observing(f"sleep 600 & echo $! >{tmp_path}/id; kill -9 $PPID; wait")])
    assert "or died" in next(replies)["error"]
    assert not Path("/proc", (tmp_path / "id").read_text().strip()).exists()
    assert list(replies) == []


def test_a_count_of_waiting_for_io_that_goes_back_is_no_idle_time(build, tmp_path):
    within = ("unshare", "--map-root-user", "--mount")
    if subprocess.run([*within, "true"], check=False).returncode:
        pytest.skip("this login may have no mount namespace")
    stat = tmp_path / "stat"
    stat.write_text(f"cpu{CPUS[0]} 1 2 3 400 50 6 7 8\n")
    lower = observing(f"echo cpu{CPUS[0]} 1 2 3 400 49 6 7 8 >{stat}")
    higher = observing(f"echo cpu{CPUS[0]} 1 2 3 402 49 6 7 9 >{stat}")
    visits = converse(build, f"mount --bind {stat} /proc/stat", [lower, higher], within)
    assert [visit["programs"][0]["runs"][0]["idle"] for visit in visits] == [0, 30_000_000]


def contents(folder, names):
    return {name: (folder / name).read_text().strip() for name in names}


@pytest.mark.parametrize("victim", ["server", "agent"])
def test_clocks_and_tunables_are_put_back_in_reverse_order_even_after_a_kill(build, tmp_path, victim):
    """Two CPUs of one policy show the same files."""
    found = {
        "cpufreq/policy0/scaling_governor": "ondemand",
        "cpufreq/policy2/scaling_governor": "schedutil",
        "cpufreq/policy4/scaling_governor": "userspace",
        "rate": "204",
    }
    tunables = {
        "cpufreq/ondemand/up_threshold": "50",
        "cpufreq/policy2/schedutil/rate_limit_us": "2000",
        "cpufreq/policy4/scaling_setspeed": "600000",
    }
    write_all(tmp_path, found | tunables)
    options = [f"--set={tmp_path}/cpufreq/policy0/scaling_governor=powersave", f"--set={tmp_path}/rate=3199"]
    for cpu, policy in enumerate([0, 0, 2, 2, 4]):
        (tmp_path / f"cpu{cpu}").mkdir()
        (tmp_path / f"cpu{cpu}/cpufreq").symlink_to(f"../cpufreq/policy{policy}")
        options.append(f"--set={tmp_path}/cpu{cpu}/cpufreq/scaling_governor=performance")
    pipe = subprocess.PIPE
    with subprocess.Popen([build / "agent", *options], stdin=pipe, stdout=pipe) as agent:
        assert b"ready" in agent.stdout.readline()
        assert list(contents(tmp_path, found).values()) == [*["performance"] * 3, "3199"]
        # As the kernel does to those of a governor that it has stopped.
        write_all(tmp_path, dict.fromkeys(tunables, "its default"))
        _sweeper, server = Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text().split()
        os.kill(int(server) if victim == "server" else agent.pid, signal.SIGKILL)
        # Its output ends with its last process.
        agent.stdout.read()
    assert contents(tmp_path, found | tunables) == found | tunables


def test_a_clock_that_cannot_be_set_stops_the_run_and_the_others_are_put_back(build, tmp_path):
    (tmp_path / "rate").write_text("204\n")
    options = [f"--set={tmp_path}/rate=3199", "--set=/proc/version=1"]
    done = subprocess.run(
        [build / "agent", *options], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "clocks: as-found" in json.loads(done.stdout)["error"]
    assert (tmp_path / "rate").read_text() == "204\n"
