import csv
import fcntl
import io
import os
import signal
import subprocess
import time
from decimal import Decimal

import numpy as np
import pytest

from memscope.results.importers.recognise import import_dataset
from tests.harness.builds import CROSS, EMPTY, HARNESS, KNOWN, objects, program, run, task
from tests.shared_data import shared_data


def rows(*words):
    done = run(task(KNOWN), *words)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_the_timing_columns_are_rt_benchs():
    theirs = shared_data("results", "rt-bench-mser.csv").read_text().split(",")
    assert list(rows("-t", 1)[0])[:13] == theirs[:13]


def test_a_job_longer_than_its_deadline_misses_it():
    table = rows("-p", 0.01, "-d", "1e-3", "-t", 5, "-b", "spin", 2_000_000)
    assert {row["deadline_status(1=met)"] for row in table} == {"0"}
    assert float(table[0]["job_density"]) > 1.99
    assert 10 * float(table[0]["job_utilization"]) == pytest.approx(float(table[0]["job_density"]), rel=1e-4)


def test_a_deadline_is_met_exactly_when_the_job_ends_by_it():
    table = rows("--period=0.002", "--deadline", 0.001, "-t600", "-b", "first", 3_000_000)
    first = Decimal(table[0]["period_start(seconds)"])
    for index, row in enumerate(table):
        end, deadline = Decimal(row["job_end(seconds)"]), Decimal(row["job_deadline(seconds)"])
        assert deadline == first + index * Decimal("0.002") + Decimal("0.001")
        assert row["deadline_status(1=met)"] == str(int(0 < end <= deadline))
    assert {row["deadline_status(1=met)"] for row in table} == {"0", "1"}


def test_t_counts_the_jobs_that_ran_and_each_skipped_release_has_its_row():
    table = rows("-p", 0.002, "-t", 3, "-b", "spin", 5_000_000)
    starts, ends = (
        [Decimal(row[f"{time}(seconds)"]) for row in table] for time in ("period_start", "job_end")
    )
    assert (sum(map(bool, ends)), len(table) >= 9) == (3, True)
    assert starts == [starts[0] + index * Decimal("0.002") for index in range(len(table))]
    assert [bool(end) for end in ends] == [max([0, *ends[:n]]) <= start for n, start in enumerate(starts)]


def test_memscope_imports_the_csv_with_skipped_jobs_as_misses(tmp_path):
    run(task(KNOWN), "-p", 0.01, "-t", 1, "-l", 2, "-b", "spin 35000000", cwd=tmp_path, check=True)
    dataset = import_dataset(tmp_path / "timing.csv")
    response = dataset["response"].values.ravel()
    assert response[0] > 34_900_000
    assert np.isnan(response[1:]).tolist() == [True] * int(response[0] // 10_000_000)
    assert dataset["deadline_met"].values.ravel().tolist() == [0] * len(response)


def test_an_interrupt_ends_an_endless_run_with_its_rows(tmp_path):
    words = [task(KNOWN), "-p", "0.001", "-o", tmp_path / "out", "-b", "announce"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"third\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert import_dataset(tmp_path / "out.csv")["response"].count() >= 3


def test_a_reader_that_pauses_makes_no_job_late():
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    with (
        subprocess.Popen(
            [task(KNOWN), "-p", "0.001"], stdout=writing, stderr=subprocess.PIPE, text=True
        ) as process,
        os.fdopen(reading) as output,
    ):
        os.close(writing)
        time.sleep(1)
        lines = [output.readline() for _ in range(300)]
        process.send_signal(signal.SIGINT)
        table = list(csv.DictReader([*lines, *output]))
        assert "writing the CSV ran past the next release" in process.stderr.read()
    assert max(float(row["job_elapsed(seconds)"]) for row in table) < 0.5


def test_a_profile_goes_beside_the_csv(tmp_path):
    words = ("-t", 2, "--event", "1:1", "-M", 1, "-B", 1_000_000, "-o", tmp_path / "a.csv")
    done = run(task(KNOWN), *words, "-b", "spin", 5_000_000)
    if "perf is not allowed" in done.stderr:
        pytest.skip("perf_event_open is not allowed here")
    heading, *samples = (tmp_path / "a-profile.csv").read_text().splitlines()
    assert heading == "job,since_start(ns),event_1:0x1"
    assert {sample.split(",")[0] for sample in samples} == {"0", "1"}


def test_the_extended_report_adds_the_tasks_own_column():
    table = csv.DictReader(io.StringIO(run(task(KNOWN, "-DEXTENDED_REPORT"), "-t", 3).stdout))
    assert [float(row["jobs_so_far"]) for row in table] == [1, 2, 3]


def test_the_heap_and_its_limit_can_be_given_as_flags(tmp_path):
    assert run(task(KNOWN), "-t", 1, "-m", "1K", "-b", "allocate", 1024).returncode == 0
    done = run(task(KNOWN), "-t", 1, "-m", "1k", "-b", "allocate", 1025)
    assert done.returncode == 87
    assert "memscope: memory limit" in done.stderr
    done = run(task(KNOWN), "-t", 1, "-H", tmp_path / "upool0")
    assert done.returncode == 85
    assert f"{tmp_path}/upool0 is not there" in done.stderr


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("-p 1,5", '-p cannot be "1,5"'),
        ("-p nan", '-p cannot be "nan"'),
        ("-p 1e-12", '-p cannot be "1e-12"'),
        ("-p 1 -d 2", "deadline is longer than the period"),
        ("-m 1T", '-m cannot be "1T"'),
        ("-c 1023", "absent, offline or not allowed"),
        ("-c 0,", '-c cannot be "0,"'),
        ("-f 100", "from 1 to 99"),
        ("-f 1 -P 1000000", "belong to SCHED_DEADLINE"),
        ("-H 0x1000", "/dev/upoolID"),
        ("-o absent/out", "absent/out.csv cannot be written"),
        ("-s a/b", '-s cannot be "a/b"'),
        ("-s -p 0.01 -d 0.005 -T 1000000", "out of step with SCHED_DEADLINE"),
        ("--wakeup", "no interval"),
        ("-p", "-p lacks its value"),
        ("vga", '"vga" is no flag'),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(words, text, tmp_path):
    done = run(task(KNOWN), "-t", 1, *words.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert text in done.stderr


def test_new_in_a_cpp_task_is_counted(tmp_path):
    source = tmp_path / "task.cpp"
    job = "{ char *volatile held = new char[5000]; delete[] held; }"
    source.write_text(
        '#include "periodic_benchmark.h"\nint benchmark_init(int, void **) { return 0; }\n'
        f"void benchmark_execution(int, void **) {job}\nvoid benchmark_teardown(int, void **) {{}}\n"
    )
    binary = program("-static", f"-I{HARNESS}", source, *objects("cc"), compiler="c++")
    assert [run(binary, "-t", 2, "-m", limit).returncode for limit in (5000, 4999)] == [0, 87]


@pytest.mark.parametrize("compiler", CROSS)
def test_it_builds_and_runs_for_each_instruction_set(compiler, tmp_path):
    run(CROSS[compiler], task(EMPTY, compiler=compiler), "-t", 4, "-o", tmp_path / "out.csv", check=True)
    assert import_dataset(tmp_path / "out.csv")["deadline_met"].values.ravel().tolist() == [1] * 4
