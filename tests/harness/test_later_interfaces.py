"""RT-Bench's `extra_measurement`, its worker threads, and its synchronised release."""

import csv
import io
import os
import signal
import subprocess
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from memscope.results.importers.recognise import import_dataset
from tests.harness.builds import HARNESS, KNOWN, converse, measure, objects, program, run, task

LATER = Path(__file__).with_name("later.c")


def rows(binary, *words):
    done = run(binary, *words)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.mark.parametrize("headings", ["first,second(MB/S)", ",first,second(MB/S)"])
def test_each_workers_measurement_reaches_the_csv_and_its_import(headings, tmp_path):
    run(task(LATER), "-t", 3, "-o", tmp_path / "a.csv", "-b", 2, headings, check=True)
    dataset = import_dataset(tmp_path / "a.csv")
    assert dataset["first"].values.ravel().tolist() == [1, 2, 3]
    assert dataset["second_mb_s"].values.ravel().tolist() == [1.25, 2.25, 3.25]


def test_a_cxx_task_has_them_too():
    binary = program(
        "-static", f"-I{HARNESS}", "-x", "c++", LATER, "-x", "none", *objects("cc"), compiler="c++"
    )
    assert [row["turns"] for row in rows(binary, "-t", 2, "-b", 1, "turns")] == ["1", "2"]


def test_the_older_interface_needs_its_switch_only_in_the_task():
    binary = program("-static", f"-I{HARNESS}", "-DEXTENDED_REPORT", KNOWN, *objects("cc"), "-lm")
    assert measure(binary, "--jobs", 2, "--warmup-jobs", 1)["extras"] == [["jobs_so_far", [2, 3]]]


def test_what_is_no_number_and_a_skipped_release_have_no_value():
    assert rows(task(LATER), "-t", 1, "-b", 1, "turns", "nan")[0]["turns"] == ""
    result = measure(task(LATER), "--jobs", 2, "--period-ns", 1_000_000, "-b", 1, "turns")
    assert result["extras"] == [["turns", [1, None]]]


SLOW_LOG = ("-b", 1, "turns", "slow-log")
"""Its benchmark_log_data takes 30 ms."""


def test_a_fitted_period_has_room_for_log_data():
    result = measure(task(LATER), "--fit-period", "--warmup-jobs", 1, "--jobs", 1, *SLOW_LOG)
    assert result["fitted_period"] >= 45_000_000


def test_a_release_that_only_log_data_overran_is_left_out():
    done = run(task(LATER), "-p", 0.02, "-t", 3, *SLOW_LOG, check=True)
    jobs = [row for row in csv.DictReader(io.StringIO(done.stdout)) if float(row["job_end(seconds)"])]
    gaps = [float(b["period_start(seconds)"]) - float(a["job_end(seconds)"]) for a, b in pairwise(jobs)]
    assert [gap >= 0.03 for gap in gaps] == [True, True]
    assert "ran past the next release after 2 of 3 jobs" in done.stderr


def test_log_data_that_keeps_overrunning_releases_fails_a_campaigns_task():
    status, lines = converse(task(LATER), "--period-ns", 20_000_000, "--jobs", 10, *SLOW_LOG)
    assert status == 1
    assert "benchmark_log_data ran past the next release" in lines[-1]


def test_a_job_lasts_until_its_workers_are_done_even_if_it_does_not_wait():
    table = rows(task(LATER), "-t", 2, "-b", 1, "turns", "unawaited")
    assert [(row["turns"], float(row["job_elapsed(seconds)"]) >= 0.002) for row in table] == [
        ("1", True),
        ("2", True),
    ]


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ((2, "one"), "1 headings for 2 measurements"),
        ((2, "one,"), "is empty or long"),
        ((1, "x" * 201), "is empty or long"),
        ((1, 'a"b'), "holds a quote"),
        ((1, "a\nb"), "holds a quote"),
        ((1, "turns", "unstarted"), "no job started the task's worker threads"),
        ((1, "turns", "worker"), "a fault of its worker threads"),
        ((1, "turns", "exit"), "a worker thread called pthread_exit"),
    ],
)
def test_a_misuse_fails_the_task_and_gives_no_row(words, text):
    done = run(task(LATER), "-t", 1, "-b", *words)
    assert (done.returncode, done.stdout) == (1, "")
    assert text in done.stderr


def test_one_signal_releases_a_group_together_once_its_slowest_task_is_set_up():
    group, other = (f"test-{os.getpid()}-{each}" for each in "ab")
    with ExitStack() as stack:

        def started(*words, fault="none"):
            command = [task(LATER), "-l", "4", "-t", "1", *words, "-b", "1", "turns", fault]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            assert process.stdout.readline() == "set up\n"
            return process

        def first_row(process):
            return next(csv.DictReader(process.stdout))

        stranger = started("-p", "0.01", "-s", other)
        quick, unperiodic = started("-p", "0.01", "-s", group), started(f"-s{group}")
        slow = started("-p", "0.5", "-s", group, fault="slow")
        quick.send_signal(signal.SIGUSR1)
        release = first_row(quick)["period_start(seconds)"]
        assert first_row(slow)["period_start(seconds)"] == release
        assert float(first_row(unperiodic)["period_start(seconds)"]) >= float(release)
        stranger.send_signal(signal.SIGUSR1)
        assert float(first_row(stranger)["period_start(seconds)"]) > float(release)
    assert list(Path("/dev/shm").glob(f"memscope-group-*-test-{os.getpid()}-*")) == []
