"""Who has a program's CPU: other work, the campaign's own, the program's threads, and a quota."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.campaign.user import CPUS, check, dataset, needs_two_cpus, showing, visits, written
from tests.kmod.runs import command
from tests.programs.test_failures import KNOWN, Runner

pytestmark = needs_two_cpus

PREEMPTED, SHORT = 1, 8
BUSY = "head -c 20000000 /dev/zero | md5sum"
COUNT = "i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done"
# The CPU time of its child is counted nowhere.
CARELESS = """import contextlib, os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
if os.fork() == 0:
    os._exit(sum(range(9000000)) < 0)
with contextlib.suppress(ChildProcessError):
    os.wait()
"""
THREADS = """#include <pthread.h>
#include <time.h>
static void *work(void *unused) {
    struct timespec used;
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used); while (used.tv_nsec < 100000000);
    return unused;
}
int benchmark_init(int count, void **words) { return 0; }
void benchmark_execution(int count, void **words) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
}
void benchmark_teardown(int count, void **words) {}
"""
AWAITED = 'background.late = { command = "sleep 0.2; touch %s; exec sleep 30", settle = "1 s" }'
OWN = f"""
[experiment.e]
samples = 1
cases.empty.observed.command = ":"
cases.asleep.observed.command = "sleep 0.3"
cases.one.observed.command = "{COUNT}"
cases.two.observed.command = "({COUNT}) | ({COUNT})"
cases.careless.observed = {{ command = "{sys.executable} careless.py", files = "careless.py" }}
cases.threads.observed.task = "threads.c"
cases.shared.observed.command = "{BUSY}"
cases.shared.background.rival = {{ command = "while :; do :; done", cpus = "observed" }}
[experiment.settle]
samples = 1
cases.command.observed.command = "test -e ready"
cases.command.{AWAITED % "ready"}
cases.task.observed.task = "needs.c"
cases.task.{AWAITED % "input"}
"""
NEEDS = """#include <unistd.h>
int benchmark_init(int count, void **words) { return access("input", F_OK); }
void benchmark_execution(int count, void **words) {}
void benchmark_teardown(int count, void **words) {}
"""


def finished(folder, text):
    runner = Runner(written(folder, text))
    return runner.process.communicate()[0], runner.process.returncode, folder / "results/c/host"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "threads.c").write_text(THREADS)
    (folder / "careless.py").write_text(CARELESS)
    (folder / "needs.c").write_text(NEEDS)
    done = subprocess.run(command(written(folder, OWN), "host"), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "results/c/host"


def test_the_warm_up_waits_for_a_load_to_settle(own):
    assert (dataset(own, "settle")["response"] > 0).all()


def test_an_empty_line_is_too_short_to_time(own):
    flags = dataset(own)["flags"].squeeze()
    assert flags.sel(case="empty") & SHORT
    assert not (flags.sel(case=["asleep", "one", "two"]) & SHORT).any()


def test_sleep_and_the_campaigns_own_work_are_no_disturbance(own):
    assert not (dataset(own)["flags"].sel(case=["asleep", "shared", "two", "careless"]) & PREEMPTED).any()


def test_two_busy_processes_or_threads_on_one_cpu_have_work_for_two(own):
    data = dataset(own).squeeze().sel(case=["one", "two", "threads"])
    assert data["cpu_demand"].values == pytest.approx([1, 2, 2], abs=0.49)
    assert (data["cpu_supply"] == 1).all()


def test_a_sign_of_life_has_the_mean_length_of_the_runs_so_far(own):
    (agent,) = own.glob("**/agent")
    request = f"visit samples=2 program kind=command cpus={CPUS[0]} warmup=1 timeout=60000000000"
    words = [agent, "--patience", "30"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(request, "argument=/bin/sh argument=-c argument=sleep%201", file=process.stdin, flush=True)
        alive = next(reply for reply in map(json.loads, process.stdout) if reply["type"] != "ready")
        process.stdin.close()
        process.stdout.read()
    assert alive["type"] == "alive" and 1e9 < alive["run_time"] < 2e9


@contextmanager
def spinning_on(cpu):
    with subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


DISTURBED = f"""
[experiment.e]
rounds = 1
samples = 6
cases.command.observed.command = "head -c 5000000 /dev/zero | md5sum"
cases.task.observed = {{ task = "known.c", args = "spin 30000000" }}
cases.long = {{ observed = {{ access = "read", size = "16K" }}, duration = "30 ms" }}
[experiment.brief]
rounds = 1
samples = 600
duration = "100 us"
observed = {{ access = "read", size = "16K" }}
[experiment.stressor]
rounds = 1
samples = 2
duration = "30 ms"
observed = {{ access = "read", size = "16K", cpus = {CPUS[-1]} }}
stress = {{ access = "read", size = "16K", cpus = {CPUS[0]} }}
stressors = 1
"""


@pytest.fixture(scope="module")
def disturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disturbed")
    shutil.copy(KNOWN, folder)
    with spinning_on(CPUS[0]):
        return finished(folder, DISTURBED)


def test_a_command_or_a_loop_beside_a_spinner_fails_and_names_the_cpu(disturbed):
    said, status, results = disturbed
    assert status == 1, said
    for case in ("command", "long"):
        failure = dataset(results)["failure"].sel(case=case).item()
        assert f"other work took the observed CPU {CPUS[0]}" in failure
    assert f"the load on CPU {CPUS[0]} stood still" in dataset(results, "stressor")["failure"].item()


def test_a_task_beside_a_spinner_keeps_its_flagged_jobs(disturbed):
    task = dataset(disturbed[2]).sel(case="task")
    assert (task["flags"] & PREEMPTED).all() and (task["response"] > 0).all()


def test_each_brief_sample_that_a_spinner_interrupted_is_flagged(disturbed):
    data = dataset(disturbed[2], "brief").squeeze()
    interrupted = data["elapsed"].values > 1e6
    assert interrupted.any() and (data["flags"].values[interrupted] & PREEMPTED).all()


QUOTA = {"/sys/fs/cgroup/cpu.max": "100000 100000"}


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('observed.command = "true"\nstress.access = "write"', "Use stressors = 0, or lift the quota"),
        ('observed.access = "read"\nstress.command = "true"', "Use stressors = 0, or lift the quota"),
        ('observed = { command = "true", threads = 2 }', "Use fewer threads"),
        ('observed.command = "true"\nbackground.b.task = "sobel"', "Use fewer threads or activities"),
    ],
)
def test_a_point_that_needs_more_than_the_quota_is_refused(tmp_path, text, remedy):
    with showing(QUOTA):
        done = check(tmp_path, text, "--engine", "user", platform="host")
    assert done.status == 2
    assert "CPU quota is the time of 1 CPU" in done.err and remedy in done.err


@pytest.fixture
def one_cpus_time():
    folder = Path(f"/sys/fs/cgroup/cpu/memscope-programs-{os.getpid()}")
    if not os.access(folder.parent / "cpu.cfs_quota_us", os.W_OK):
        pytest.skip("no version 1 cgroup with a CPU quota can be made here")
    folder.mkdir()
    (folder / "cpu.cfs_quota_us").write_text((folder / "cpu.cfs_period_us").read_text())
    yield folder
    folder.rmdir()


def test_under_a_quota_nothing_spins_beside_a_program(tmp_path, one_cpus_time):
    text = f'observed.command = "{COUNT}"\nstress.access = "idle"\nsamples = 3\nrounds = 1'
    enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', one_cpus_time]
    done = subprocess.run([*enter, *command(written(tmp_path, text), "host")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    made = visits(tmp_path / "results/c/host")
    assert len(made) == len(CPUS)
    assert [visit["parts"] for visit in made] == [[]] * len(CPUS)


needs_root = pytest.mark.skipif(bool(os.geteuid()), reason="it takes root to number processes apart")


def failure_apart(folder, keys, *before):
    """In a namespace of processes of its own, with which all of them end."""
    campaign = written(folder, f"[experiment.e]\nsamples = 1\n{keys}")
    words = ["unshare", "--pid", "--kill-child", "--mount-proc", *before, *command(campaign, "host")]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


@needs_root
def test_a_process_is_seen_after_the_numbers_have_wrapped(tmp_path):
    set_to = "echo %d >/proc/sys/kernel/ns_last_pid"
    keys = f"observed = {{ command = '{set_to % 300}; nice busybox sleep 0.5; true', heap = 'ram' }}"
    assert 'heap of "busybox"' in failure_apart(tmp_path, keys, "sh", "-c", f'{set_to % 20000}; "$@"', "sh")


@needs_root
def test_a_process_that_cannot_be_killed_fails_the_point_and_is_named(tmp_path):
    keys = "observed.command = 'sleep 0.2'\nstressors = 1\n"
    keys += "stress.command = 'setpriv --reuid=65534 sleep 600'"
    said = failure_apart(tmp_path, keys, "setpriv", "--bounding-set=-kill", "--inh-caps=-kill")
    assert "is another user's and cannot be killed" in said
