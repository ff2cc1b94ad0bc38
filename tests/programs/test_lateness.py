"""Causes that are planted in a task's jobs on this machine are found again."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from memscope.analysis.lateness import tails
from memscope.analysis.source import Source
from memscope.results.job_causes import causes_in
from tests.campaign.user import CPUS, check, dataset, measured, needs_two_cpus
from tests.harness.builds import converse, measure, task
from tests.harness.test_driven import unprivileged
from tests.harness.test_later_interfaces import LATER

pytestmark = needs_two_cpus

LATE = Path(__file__).with_name("late.c")
PAGES, MS = 2000, 10**6
CASES = f"""
samples = 100
rounds = 1
observed.task = "late.c"
cases.fault.observed.args = "fault {PAGES}"
cases.work.observed.args = "work {3 * MS}"
cases.sleep.observed.args = "sleep {3 * MS}"
cases.rival.observed.args = "rival {3 * MS}"
"""
PLANTED = f"""
[experiment.periodic]
observed.period = "8 ms"{CASES}
[experiment.unpaced]{CASES}
cases.spinner.observed.args = "always {MS // 2}"
cases.spinner.background.rival = {{ command = "while :; do :; done", cpus = "observed" }}
"""
EXPERIMENTS = ("periodic", "unpaced")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    shutil.copy(LATE, folder)
    return measured(folder, PLANTED)


def tail_of(results, experiment, case):
    (tail,) = (each for each in tails(Source.of(dataset(results, experiment))) if each.keys["case"] == case)
    return tail


def typical_share(tail, times):
    """The median over the shorter half of the slow jobs, since a busy machine adds stalls of its own."""
    shares = np.nan_to_num(times) / tail.excess
    return np.median(shares[len(shares) // 2 :])


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize(
    ("case", "cause", "least"),
    [
        ("fault", "job_fault_time", 0.5),
        ("rival", "job_waiting_time", 0.8),
        ("sleep", "job_blocked_time", 0.8),
    ],
)
def test_a_planted_cause_explains_the_tail_and_no_other_does(planted, experiment, case, cause, least):
    tail = tail_of(planted, experiment, case)
    shares = {name: typical_share(tail, times) for name, times in tail.parts.items()}
    assert shares.pop(cause) > least
    assert max(shares.values()) < 0.1, shares


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_plain_extra_work_is_unexplained(planted, experiment):
    tail = tail_of(planted, experiment, "work")
    assert typical_share(tail, tail.unexplained) > 0.9


def test_a_spinners_turns_fall_within_short_jobs_and_not_between_them(planted):
    tail = tail_of(planted, "unpaced", "spinner")
    assert typical_share(tail, tail.parts["job_waiting_time"]) > 0.8
    data = dataset(planted, "unpaced").sel(case="spinner").squeeze()
    ends = data["time"].values + data["response"].values
    assert (data["time"].values[1:] - ends[:-1]).sum() < data["job_waiting_time"].sum() / 2


def test_faults_are_counted_in_the_very_jobs_that_had_them(planted):
    faults = dataset(planted, "unpaced")["job_faults"].sel(case="fault").values.ravel()
    # The warm-up was the first job.
    assert np.flatnonzero(faults > 4).tolist() == list(range(8, 100, 10))


def test_untraced_interrupts_are_absent_and_not_zero(planted):
    assert "job_interrupts" not in dataset(planted, "periodic")


@pytest.fixture
def observed(tmp_path):
    """Options under which the harness takes itself for the observed task."""
    (tmp_path / "progress").write_bytes(bytes(8))
    return {"env": {"MEMSCOPE_PROGRESS": str(tmp_path / "progress")}}


def causes(observed, *words, before=()):
    jobs = measure(
        task(LATE), *words, before=[*before, shutil.which("taskset"), "-c", str(CPUS[0])], **observed
    )
    found = causes_in({"programs": [{"cpus": CPUS[:1], "jobs": jobs}]})
    columns = {name: np.array([each[name] for each in found], float) for name in found[0]}
    return columns | {"response": np.subtract(jobs["end"], jobs["release"])}


def test_no_reading_is_made_just_before_a_release(observed):
    found = causes(observed, "--jobs", 200, "--warmup-jobs", 1, "--period-ns", 40_000, "-b", "always", 0)
    assert np.isnan(found["job_faults"]).all() and np.isnan(found["job_waiting_time"]).all()


@pytest.mark.parametrize("pace", [(), ("--period-ns", 50 * MS)])
def test_what_log_data_does_is_no_cause_of_any_job(observed, pace):
    jobs = measure(
        task(LATER), "--jobs", 4, "--warmup-jobs", 1, *pace, "-b", 1, "turns", "faulting-log", **observed
    )
    found = causes_in({"programs": [{"cpus": CPUS, "jobs": jobs}]})
    assert np.nanmax(np.array([each["job_faults"] for each in found], float)) < 20


def test_a_wait_beside_a_thread_on_another_cpu_is_unknown_and_not_zero(observed):
    jobs = measure(task(LATE), "--jobs", 10, "-b", "rival-and-thread", 3 * MS, **observed)
    assert causes_in({"programs": [{"cpus": CPUS, "jobs": jobs}]})[9]["job_waiting_time"] is None


def test_a_quota_is_told_from_a_rival(observed):
    group = Path(f"/sys/fs/cgroup/cpu/memscope-lateness-{os.getpid()}")
    if not os.access(group.parent / "cpu.cfs_quota_us", os.W_OK):
        pytest.skip("no version 1 cgroup with a CPU quota can be made here")
    group.mkdir()
    try:
        (group / "cpu.cfs_quota_us").write_text("40000")
        enter = ["/bin/sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
        found = causes(observed, "--jobs", 80, "-b", "always", 2 * MS, before=enter)
    finally:
        group.rmdir()
    slow = found["response"] > 30 * MS
    assert slow.any()
    assert np.median(found["job_throttled_time"][slow] / found["response"][slow]) > 0.8
    assert np.median(found["job_throttled_time"][~slow]) == 0


def test_a_job_beyond_its_reservation_is_throttled(observed):
    if subprocess.run(["chrt", "-d", "-T", str(MS), "-P", str(10 * MS), "0", "true"]).returncode:
        pytest.skip("SCHED_DEADLINE is not allowed here")
    words = ("--policy", "deadline", "--runtime-ns", 5 * MS, "--period-ns", 30 * MS, "--jobs", 12)
    # Linux refuses this policy to a pinned task.
    jobs = measure(task(LATE), *words, "-b", "work", 12 * MS, **observed)
    slowest = np.argmax(np.subtract(jobs["end"], jobs["release"]))
    found = causes_in({"programs": [{"cpus": CPUS, "jobs": jobs}]})[slowest]
    assert found["job_throttled_time"] > 10 * MS and found["job_waiting_time"] == 0


def interrupts_so_far():
    rows = [line.split() for line in Path("/proc/interrupts").read_text().splitlines()]
    column = 1 + rows[0].index(f"CPU{CPUS[0]}")
    return sum(int(row[column]) for row in rows[1:] if len(row) > len(rows[0]) + 1)


def test_traced_interrupts_are_those_of_the_jobs_own_time(observed):
    if os.geteuid() or converse(task(LATE), "--jobs", 1, "--trace-interrupts", "-b", "", 0, **observed)[0]:
        pytest.skip("interrupts cannot be traced here")
    before = interrupts_so_far()
    # This period drifts against the kernel's tick. At 30 ms, every other job may meet a tick of 4 ms.
    words = ("--trace-interrupts", "--jobs", 20, "--period-ns", 30_370_000, "-b", "work", 22 * MS)
    found = causes(observed, *words)
    counts = found["job_interrupts"]
    assert np.nansum(counts) <= interrupts_so_far() - before
    # A short job has the timer's interrupt that woke it, and a long one some ticks too.
    # Every tenth that ran is long. A job that is long by a hypervisor's stall gets no ticks.
    assert np.nanmedian(counts) == 1 and counts[~np.isnan(counts)][9::10].min() >= 3
    assert 0 < np.nanmedian(found["job_interrupt_time"]) < np.median(found["response"]) / 2


@pytest.mark.skipif(Path("/proc/sys/kernel/perf_event_paranoid").read_text() < "1", reason="anyone may trace")
def test_a_user_who_may_not_trace_is_told(observed, tmp_path):
    with (tmp_path / "open").open("w+b") as file:
        file.truncate(8)
        os.fchmod(file.fileno(), 0o666)
        options = {"env": {"MEMSCOPE_PROGRESS": "/dev/stdin"}, "stdin": file, **unprivileged()}
        status, lines = converse(task(LATE), "--jobs", 1, "--trace-interrupts", **options)
    assert status == 1 and "remove trace_interrupts" in lines[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('observed = { task = "sobel", trace_interrupts = true, threads = 2 }', "on several CPUs"),
        (
            'observed.access = "read"\nstress = { task = "sobel", trace_interrupts = true }',
            "only an observed",
        ),
    ],
)
def test_tracing_that_could_tell_nothing_is_refused(tmp_path, text, cause):
    done = check(tmp_path, text)
    assert done.status == 2 and cause in done.err
