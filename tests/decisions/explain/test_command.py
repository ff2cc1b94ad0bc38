"""`memscope explain` on this machine. What it finds is the benchmarks' business; these test what it does."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from memscope.decisions.explain import inquiry
from tests.campaign.user import CPUS, confined_to, memscope, needs_two_cpus

pytestmark = needs_two_cpus
SPIN = "while :; do :; done"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def in_one_round(monkeypatch):
    run = inquiry.Inquiry.run
    monkeypatch.setattr(inquiry.Inquiry, "run", lambda self, once: run(self, once=True))


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


def test_a_command_runs_where_the_user_stands_and_leaves_a_campaign_that_runs(in_one_round, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-secret-of-the-user")
    script("my program", '[ "$TOKEN" ] && [ "$1" = --time ] && [ "$2" = "a <b>" ] && cat input && sleep 0.06')
    Path("input").write_text("words")
    options = ["--json", "--junit", "../junit.xml", "--beside", "sleep 0.2"]
    done = memscope("explain", *options, "--", "./my program", "--time", "a <b>")
    assert done.status == 3, done.err
    answer = json.loads(done.out)
    assert answer["cause"] == "unclear", "one round shows nothing"
    assert list(answer["channels"])[:6] == ["cache", "memory", "sibling", "clock", "kernel", "io"]
    assert answer["channels"]["memory"]["slowdown"] > 0
    assert (answer["beside"][0]["stressor"], answer["cpus"]) == ("`sleep 0.2`", 1)
    assert len(ElementTree.parse("../junit.xml").findall(".//testcase")) == len(answer["channels"]) + 2

    assert sorted(map(str, Path().iterdir())) == ["input", "my program", "my program-explain.toml", "results"]
    assert "a &lt;b&gt;" in Path(answer["report"]).read_text()
    files = [file for file in Path().rglob("*") if file.is_file()]
    assert [file for file in files if b"a-secret-of-the-user" in file.read_bytes()] == []

    campaign = Path(answer["campaign"])
    assert "beside" in tomllib.loads(campaign.read_text())["experiment"]["neighbours"]["cases"]
    campaign.write_text(
        campaign.read_text().replace("rounds = 5", "rounds = 1").replace("samples = 10", "samples = 1")
    )
    again = memscope("campaign", "run", campaign)
    assert again.status == 0, again.err


def test_a_campaigns_activity_is_judged_by_its_metric(in_one_round):
    Path("c.toml").write_text("""[experiment.e]
metric = "score"
observed.command = "sleep 0.06; echo score 42"
observed.extract.score = { pattern = 'score (.*)', better = "higher" }
""")
    done = memscope("explain", "c.toml")
    assert done.status == 0, done.err
    assert "has a score of 42.00 alone" in done.out
    assert "The worst slowdown is 1.00×" in done.out


@pytest.mark.parametrize(
    ("arguments", "status", "cause", "remedy"),
    [
        (["--", "sh", "-c", "echo oh no >&2; exit 3"], 1, "status 3. Its output ends:\noh no", "--prepare"),
        (["--time", "20", "--prepare", "sleep 0.7", "--", "sleep", "0.02"], 2, "do not fit", "add --time"),
        (["--", "true"], 2, "too short", "Give it work"),
        (["--time", "20", "--", "sleep", "0.6"], 2, "do not fit into 20 s", "add --time 30s"),
        (["--time", "3 s", "--", "sleep", "100"], 2, "had not ended after 1 s", "raise --time"),
        (["--", "no-such-program"], 2, 'no program "no-such-program"', "Install it"),
        (["sleep"], 2, "is a program, and no campaign", "memscope explain -- sleep"),
        ([], 2, "given neither", "memscope explain -- ./program"),
        (["--slowdown", "0.5", "--", "true"], 2, "a factor from", "write 1.1"),
    ],
)
def test_a_command_that_cannot_be_explained_is_told_what_to_do(arguments, status, cause, remedy):
    done = memscope("explain", *arguments)
    assert (done.status, cause in done.err, remedy in done.err) == (status, True, True), done.err
    assert "written by memscope" not in done.err
    assert set(map(str, Path().iterdir())) <= {"results"}


@pytest.mark.parametrize("verb", ["explain", "worst-case"])
def test_a_program_that_fills_every_cpu_is_offered_fewer(verb):
    script("busy", f"for each in 1 2; do timeout 0.2 sh -c '{SPIN}' || true & done; wait")
    with confined_to(*CPUS[:2]):
        done = memscope(verb, "--", "./busy")
    assert (done.status, "fills every CPU" in done.err, "--threads 1" in done.err) == (2, True, True), (
        done.err
    )


def test_input_that_only_the_first_run_would_get_is_refused():
    words = [sys.executable, "-m", "memscope", "explain", "--", "sort"]
    done = subprocess.run(words, input="b\na\n", capture_output=True, text=True)
    assert (done.returncode, "each run needs it anew" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("command", [["grep", "-q", "c"], ["grep -q c"]])
def test_a_file_on_stdin_is_given_to_every_run(command):
    Path("in put").write_text("b\na\n")
    words = [sys.executable, "-m", "memscope", "explain", "--", *command]
    with Path("in put").open() as file:
        done = subprocess.run(words, stdin=file, capture_output=True, text=True)
    assert "`grep -q c <'in put'` failed" in done.stderr
