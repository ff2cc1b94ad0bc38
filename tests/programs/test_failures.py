"""A program that misbehaves is a failed point with a cause, and leaves nothing running."""

import os
import resource
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.campaign.user import check, dataset, needs_two_cpus, run, written
from tests.kmod.runs import command, records

KNOWN = Path(__file__).parents[1] / "harness/known.c"
FAULTS = {
    "crash": ('command = "kill -SEGV $$"', "signal 11 (Segmentation fault)"),
    "crash within": ("command = \"sh -c 'kill -SEGV $$'; exit $?\"", "signal 11 (Segmentation fault)"),
    "status": ('command = "echo no such input; exit 3"', "exited with status 3"),
    "pipeline": ('command = "cat words.txt | sort >/dev/null"', "pipeline exited with status 1"),
    "before a broken pipe": ('command = "false | yes | head -1"', "pipeline exited with status 1"),
    "after a broken pipe": ('command = "yes | head -1 | false"', "it exited with status 1"),
    "both outputs": ('command = "ls /no/such/file &> /dev/null"', "exited with status 2"),
    "background": ('command = "false & true"', "in the background exited with status 1"),
    "orphan": ("command = \"sh -c '(sleep 0.1; exit 5) &'\"", "left behind exited with status 5"),
    "static": ("command = 'nice busybox sleep 0.5', heap = 'ram'", 'heap of "busybox"'),
    "no preload": ("command = 'env -i sleep 0.5', heap = 'ram'", 'heap of "sleep"'),
    "hang": ("command = \"trap '' TERM; sleep 600 | sleep 600\", timeout = '200 ms'", "within 0.2 s"),
    "fork away": ('command = "setsid sleep 600 &"', "left processes running"),
    "gigabyte": ('command = "head -c 1000000000 /dev/zero"', "printed more than 64 MiB"),
    "no figure": ("command = 'echo none', extract.score = 'score (\\d+)'", "extract.score matches nothing"),
    "task crash": ('task = "known.c", args = "crash"', "crashed on a bad address"),
    "task hang": ('task = "known.c", args = "spin 600000000000", timeout = "200 ms"', "within 0.2 s"),
    "fitted hang": (
        'task = "known.c", args = "spin 600000000000", period = "auto", timeout = "200 ms"',
        "within 0.2 s",
    ),
    "task exit": ('task = "known.c", args = "exit 0"', "exit"),
    "wrong": ('task = "known.c", args = "wrong"', "2 + 2 gave 5"),
    "limit": ('task = "known.c", args = "allocate 2000000", memory_limit = "1M"', "memory limit"),
    "priority": ('task = "known.c", priority = 50', "no right to real-time priority 50"),
}
LOADS = {
    "status": ("exit 4", "status 4"),
    "pipeline": ("cat absent | sleep 600", "pipeline exited with status 1"),
    "background": ("false & sleep 600", "in the background exited with status 1"),
    "shell": ("sleep 600 & exit 6", "status 6"),
}
SOUND = {
    "sound": "true",
    "broken pipe": "yes | head -1 && seq 200000 | head -1",
    "ignored signal": "(trap '' PIPE; yes) | head -1",
    "excused": "false | cat || true",
    "killed": "sleep 600 & kill -9 $!",
}
CAMPAIGN = (
    "[experiment.e]\nsamples = 1\n"
    + "".join(f'cases."{name}".observed.command = "{line}"\n' for name, line in SOUND.items())
    + "".join(f'cases."{name}".observed = {{ {keys} }}\n' for name, (keys, _) in FAULTS.items())
    + "[experiment.load]\nobserved.command = 'true'\nstressors = 1\n"
    # The failure ends the wait, however late it comes.
    + "".join(
        f"cases.{name}.stress = {{ command = '{line}', settle = '1 min' }}\n"
        for name, (line, _) in LOADS.items()
    )
    + "[experiment.fitted]\nsamples = 20\nrounds = 1\n"
    + "observed = { task = 'known.c', args = 'spin 20000000', period = 'auto', timeout = '500 ms' }"
)


class Runner:
    """The real command, without the right to real-time priority, and with a mark on all its processes."""

    def __init__(self, campaign, *options):
        self._mark = secrets.token_hex(8)
        unprivileged = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"] * (not os.geteuid())
        self.process = subprocess.Popen(
            [*unprivileged, *command(campaign, "host", *options)],
            env=os.environ | {"TEST_MARK": self._mark},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def running(self):
        lines = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._mark.encode() in (process / "environ").read_bytes():
                    lines.append((process / "cmdline").read_bytes().replace(b"\0", b" ").decode().strip())
        return lines

    def until(self, holds):
        deadline = time.monotonic() + 300
        while not holds(running := self.running()):
            assert time.monotonic() < deadline, running
            time.sleep(0.1)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    shutil.copy(KNOWN, folder)
    runner = Runner(written(folder, CAMPAIGN))
    said = runner.process.communicate()[0]
    assert runner.process.returncode == 1, said
    return folder / "results/c/host", said, runner.running()


@needs_two_cpus
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_a_failed_point_that_names_its_cause(ran, name):
    point = dataset(ran[0]).sel(case=name)
    assert point["failure"].item().count(FAULTS[name][1]) == 1
    assert point["response"].isnull().all()


@needs_two_cpus
@pytest.mark.parametrize("name", LOADS)
def test_a_stressor_that_fails_fails_the_point(ran, name):
    assert LOADS[name][1] in dataset(ran[0], "load")["failure"].sel(case=name).item()


@needs_two_cpus
def test_the_timeout_applies_beyond_fitted_periods(ran):
    releases = dataset(ran[0], "fitted")["time"]
    assert releases.max() - releases.min() > 500_000_000


@needs_two_cpus
def test_the_terminal_has_the_words_of_the_program_that_failed(ran):
    assert "cat: words.txt: No such file" in ran[1]
    errors = [record["error"] for record in records(ran[0], "failure")]
    assert any(error.endswith("status 3. Its output ends:\nno such input\n") for error in errors)


@needs_two_cpus
def test_other_points_survive_and_no_process_is_left(ran):
    results, said, left = ran
    assert (dataset(results).sel(case=list(SOUND))["response"] > 0).all()
    assert "failed" in said and "Traceback" not in said
    assert left == []


@needs_two_cpus
def test_nothing_outlives_a_runner_that_is_killed(tmp_path):
    text = """
observed = { command = "setsid sleep 601 & sleep 602", timeout = "20 min" }
stress = { command = "trap '' TERM HUP; setsid sleep 603 & sleep 604" }
stressors = 1
"""
    runner = Runner(written(tmp_path, text))
    sleepers = {f"sleep {seconds}" for seconds in range(601, 605)}
    with runner.process as process:
        runner.until(lambda running: sleepers <= set(running) or process.poll() is not None)
        assert process.poll() is None, process.stdout.read()
        process.kill()
    runner.until(lambda running: not running)
    assert runner.running() == []


def test_a_failure_in_the_pipeline_of_a_setup_ends_the_run(tmp_path):
    (tmp_path / "lab.yaml").write_text('extends: host\nsetup: "cat /no/such/file | cat"\n')
    done = run(written(tmp_path, 'observed.command = "true"'), "--platform", tmp_path / "lab.yaml")
    assert done.status and "setup command failed with status 1" in done.err


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('command = "no-such-program -x"', 'no program "no-such-program"'),
        ('command = "true | busybox sort", heap = "ram"', '"busybox" is linked statically'),
        ('command = "env A=1 busybox sort", heap = "ram"', '"busybox" is linked statically'),
        ('command = "own.sh", files = "own.sh"', 'Write "./own.sh"'),
        ('command = "./own.sh", files = "own.sh"', "Windows line ends"),
        ('command = "true", files = "absent"', 'no file "absent"'),
        ("command = 'true', extract.elapsed = '(1)'", 'its own use for "elapsed"'),
        ('task = "wide.c"', "UTF-16"),
        ('task = ""', "unknown task"),
        ('task = "sobel", profile = "1 ms"', "no events"),
        ('task = "sobel", policy = "deadline"', "Give period and runtime"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(tmp_path, keys, cause):
    (tmp_path / "own.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "wide.c").write_text("int x;\n", "utf-16")
    done = check(tmp_path, f"observed = {{ {keys} }}", platform="host")
    assert done.status == 2
    assert "c.toml:" in done.err and cause in done.err
