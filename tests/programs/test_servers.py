"""`ready` and `prepare`, and the shipped campaign that measures a server."""

import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from memscope.campaign.catalog import shipped_campaigns
from memscope.results.loads import absent_loads
from memscope.results.preemption import preempted_runs
from tests.campaign.user import check, dataset, needs_two_cpus, run, run_to_datasets, visits, written

pytestmark = needs_two_cpus

KNOWN = Path(__file__).parents[1] / "harness/known.c"
MS = 1_000_000
# A server takes longer to come up than the default `settle`, and a file stands for its socket.
SERVER = "sleep 0.25; : >NAME; printf 'x\\\\0Listening'; exec sleep 600"
CAMPAIGN = f"""
[experiment.up]
samples = 1
cases.text.observed.command = "test -e text"
cases.text.background.server = {{ command = "{SERVER.replace("NAME", "text")}", ready = "Listening" }}
cases.command.observed.command = "test -e command"
cases.command.background.server.command = "{SERVER.replace("NAME", "command")}"
cases.command.background.server.ready.command = "echo probing; test -e command"
cases.task.observed.command = "test -e task"
cases.task.background.server.task = "known.c"
cases.task.background.server.prepare = "rm -f task"
cases.task.background.server.ready.command = "test -e asked && : >task; : >asked; test -e task"

[experiment.chain]
samples = 1
stressors = 1
observed.command = "test -e second"
stress.command = "test -e second && exec sleep 600"
background.first = {{ command = "{SERVER.replace("NAME", "first")}", ready = "Listening", cpus = "observed" }}
background.second.command = "test -e first && : >second && echo up && exec sleep 600"
background.second.ready = "up"
background.second.cpus = "observed"

[experiment.prepared]
samples = 3
rounds = 1
stressors = 1
stress = {{ access = "read", size = "16K" }}
observed.prepare = "echo score 1; date +%s%N >input; sleep 0.1"
observed.command = "rm input && echo score 2"

[experiment.built]
samples = 1
cases.command.observed = {{ prepare = "cp /bin/true made", command = "./made" }}
cases.task.observed = {{ prepare = ": >for-task", task = "reads.c" }}

[experiment.restarted]
samples = 1
stressors = 1
observed.command = "sleep 0.2"
stress = {{ prepare = "sleep 0.05; : >again", command = "rm again" }}
"""
READS = """#include <unistd.h>
int benchmark_init(int count, void **arguments) { return unlink("for-task"); }
void benchmark_execution(int count, void **arguments) {}
void benchmark_teardown(int count, void **arguments) {}
"""
SERVER_FAULTS = {
    "dies": (
        'command = "echo no port; exit 3", ready = "up"',
        "before it was ready, it exited with status 3",
    ),
    "ends": ('command = "true", ready = "up"', "it ended without printing its `ready` text"),
    "silent": ('command = "sleep 600", ready = "up", timeout = "50 ms"', "timeout without printing its"),
    "dies unasked": (
        'command = "exit 3", ready.command = "false"',
        "before it was ready, it exited with status 3",
    ),
    "ends unasked": ('command = "true", ready.command = "false"', "ended before its `ready` command had"),
    "refuses": (
        'command = "sleep 600", ready.command = "exit 7", timeout = "50 ms"',
        "its `ready` command last exited with status 7",
    ),
    "hangs": (
        'command = "sleep 600", ready.command = "sleep 600", timeout = "50 ms"',
        "its `ready` command did not end",
    ),
    "crashes": ('command = "echo up; sleep 0.1; exit 9", ready = "up"', "it exited with status 9"),
    "silent task": ('task = "known.c", ready = "up", timeout = "300 ms"', "timeout without printing its"),
    "unprepared": ('command = "sleep 600", prepare = "exit 4"', "in its `prepare`, it exited with status 4"),
}
PREPARE_FAULTS = {
    "status": ('prepare = "exit 5"', "in its `prepare`, it exited with status 5"),
    "later": ('prepare = "mkdir once"', "in its `prepare`, it exited with status 1"),
    "pipeline": ('prepare = "false | cat"', "in its `prepare`, a program in its pipeline exited"),
    "hang": ('prepare = "sleep 600", timeout = "50 ms"', "in its `prepare`, it did not end within 0.05 s"),
    "daemon": ('prepare = "sleep 600 &"', "in its `prepare`, it left processes running"),
}
# The client fails too once its server has crashed, and it is the server that is to be blamed.
FAILING = (
    "[experiment.server]\nsamples = 1\nobserved.command = 'sleep 0.5; exit 1'\n"
    + "".join(f'cases."{name}".background.it = {{ {keys} }}\n' for name, (keys, _) in SERVER_FAULTS.items())
    + "[experiment.prepare]\nsamples = 1\nobserved.command = 'true'\n"
    + "".join(f"cases.{name}.observed = {{ {keys} }}\n" for name, (keys, _) in PREPARE_FAULTS.items())
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    shutil.copy(KNOWN, folder)
    (folder / "reads.c").write_text(READS)
    assert run_to_datasets(written(folder, CAMPAIGN + FAILING)).status == 1
    return folder / "results/c/host"


def visit_of(results, line):
    (visit,) = (each for each in visits(results) if each["programs"][0]["what"] == line)
    return visit


@pytest.mark.parametrize("experiment", ["up", "chain", "prepared", "built", "restarted"])
def test_each_program_finds_what_those_before_it_have_made(results, experiment):
    data = dataset(results, experiment)
    assert "failure" not in data or not any(data["failure"].values.ravel())
    assert data["response"].notnull().all()


def test_the_output_of_a_ready_command_is_not_the_servers(results):
    assert visit_of(results, "test -e command")["programs"][1]["output"] == "x\0Listening"


def test_prepare_lies_between_the_runs_and_outside_the_stressors_windows(results):
    visit = visit_of(results, "rm input && echo score 2")
    runs, (stressor,) = visit["programs"][0]["runs"], visit["parts"]
    assert [run["output"] for run in runs] == ["score 2\n"] * 3
    for each, start, end in zip(runs, stressor["start"], stressor["end"], strict=True):
        assert start <= each["start"] < each["end"] <= end
    assert all(
        start - end >= 100 * MS for end, start in zip(stressor["end"], stressor["start"][1:], strict=False)
    )


def test_a_load_counts_as_absent_while_it_prepares(results):
    visit = visit_of(results, "sleep 0.2")
    (run,), load = visit["programs"][0]["runs"], visit["programs"][1]
    assert absent_loads(visit, 0, run["start"], run["end"]) == load["cpus"]


@pytest.mark.parametrize(
    ("experiment", "case", "words"),
    [("server", name, words) for name, (_, words) in SERVER_FAULTS.items()]
    + [("prepare", name, words) for name, (_, words) in PREPARE_FAULTS.items()],
)
def test_a_failure_has_its_cause(results, experiment, case, words):
    assert words in "".join(dataset(results, experiment)["failure"].sel(case=case).values.ravel())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('observed.ready = "up"', "Put a server in the background"),
        ('observed.prepare = "no-such-tool"', 'no program "no-such-tool"'),
        ('observed.prepare = "true"\nsamples = 50001', "at most 50,000 samples"),
        ('stress = { command = "true", ready.command = "no-such-tool" }', 'no program "no-such-tool"'),
        ('stress = { command = "true", ready = ["a", "b"] }', "either one text or one command"),
        ('stress = { command = "true", ready = { output = "a", command = "true" } }', "either one text or"),
        ('stress = { command = "true", timeout = "1 s" }', "or one with ready or prepare"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(tmp_path, keys, words):
    done = check(tmp_path, f'{keys}\nobserved.command = "true"', platform="host")
    assert (done.status, words in done.err, "c.toml:2" in done.err) == (2, True, True), done.err


@pytest.fixture
def redis_on_the_path(tmp_path_factory, monkeypatch):
    """Debian's redis-server is this link and a system service, so the tests install only redis-tools."""
    program = shutil.which("redis-check-rdb")
    assert program, "install the packages in .ci/packages.txt"
    folder = tmp_path_factory.mktemp("bin")
    (folder / "redis-server").symlink_to(program)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_the_shipped_campaign_gives_the_tail_latency_of_redis(tmp_path, monkeypatch, redis_on_the_path):
    text = shipped_campaigns()["redis"].read_text()
    assert len(text.splitlines()) < 15
    # The client starts only once this server has said that the port is its own.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = text.replace("16379", str(port)).replace(
        'metric = "p99"', 'metric = "p99"\nsamples = 3\nstressors = [0, 1]'
    )
    monkeypatch.chdir(tmp_path)
    done = run(written(tmp_path, text))
    assert done.status == 0, done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.toml", "results"]

    made = visits(tmp_path / "results/c/host")
    printed = []
    for visit in made:
        client, server = visit["programs"]
        assert client["cpus"] == server["cpus"]
        assert 0 < sum(each["shared"] for each in client["runs"]) < server["cpu_time"]
        for output in (each["output"] for each in client["runs"]):
            names, values = (line.replace('"', "").split(",") for line in output.splitlines())
            printed.append(float(values[names.index("p99_latency_ms")]))
    data = dataset(tmp_path / "results/c/host", "get")
    assert sorted(data["p99"].values.ravel()) == pytest.approx(sorted(printed))
    assert data["p99"].size == 6
    assert re.search(r"p99.*\balone\b|\balone\b.*p99", done.out, re.DOTALL)

    # Without the allowance for the server's own time, every run would be dropped.
    assert not all(flag for visit in made for flag in preempted_runs(visit))
    assert all(all(preempted_runs({**visit, "programs": visit["programs"][:1]})) for visit in made)
