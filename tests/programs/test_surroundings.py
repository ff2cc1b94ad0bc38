"""A program gets the variables and the folder that its campaign names, and no file keeps a passed value."""

import os

import pytest

from tests.campaign.user import check, dataset, run, run_to_datasets, visits, written
from tests.runner.test_secrets import contents

SECRETS = {"LONG": "s3cret token's value", "SHORT": "hunter2", "PIN": "907153"}
# The brackets keep the pattern from finding itself.
IN_A_COMMAND_LINE = "cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac 'hunte[r]2' || true"
CAMPAIGN = f"""
[experiment.named]
samples = 1
[experiment.named.observed]
command = '''echo "$Mode $LONG -p$SHORT $PIN $LC_ALL length ${{#LONG}}"; echo seen $({IN_A_COMMAND_LINE})'''
env = ["Mode=a b=%00", "LONG", "SHORT", "PIN"]
extract = {{ length = 'length (\\d+)', seen = 'seen (\\d+)' }}

[experiment.failing]
samples = 1
observed.env = {{ SHORT = true, PIN = true }}
cases.status.observed.command = 'echo "$SHORT $PIN"; exit 3'
cases.figure.observed = {{ command = 'echo "$SHORT"; printf %236s', extract.none = 'none (\\d+)' }}

[experiment.here]
samples = 2
rounds = 1
observed = {{ command = "./mine", directory = "my work", env = ["*", "Mode=fast"], warmup = [0, 2] }}

[[figure]]
experiment = "named"
y = "length"
"""
MINE = '#!/bin/sh\necho >>../runs\necho "$(cat input) $Mode ${LC_ALL-unset} $LC_TIME ${#LONG}"\n'


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surroundings")
    (folder / "my work").mkdir()
    (folder / "my work/input").write_text("text")
    (folder / "my work/mine").write_text(MINE)
    (folder / "my work/mine").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LC_ALL", raising=False)
        for name, value in {**SECRETS, "LC_TIME": "POSIX"}.items():
            patch.setenv(name, value)
        return folder, run(written(folder, CAMPAIGN))


def outputs(folder, start):
    programs = (visit["programs"][0] for visit in visits(folder / "results/c/host"))
    return {run["output"] for each in programs if each["what"].startswith(start) for run in each["runs"]}


def test_variables_are_set_and_passed_on_through_no_command_line(ran):
    assert outputs(ran[0], 'echo "$Mode') == {"a b=%00 *** -p*** *** C length 20\nseen 0\n"}


def test_no_file_or_message_holds_a_passed_value(ran):
    folder, done = ran
    failures = dataset(folder / "results/c/host", "failing")["failure"].values.ravel()
    assert (done.status, all(failures)) == (1, True)
    texts = {**contents(folder / "results"), "terminal": (done.out + done.err).encode()}
    # The end of the output that a message quotes begins in the middle of hunter2.
    pieces = [*SECRETS.values(), "er2\n", "er2\\n"]
    assert [
        (path, each) for path, text in texts.items() for each in pieces[:3] if each.encode() in text
    ] == []
    records = b"".join(text for path, text in texts.items() if str(path).endswith((".jsonl", "terminal")))
    assert [each for each in pieces[3:] if each.encode() in records] == []


def test_a_command_runs_in_its_directory_with_the_whole_environment_and_leaves_nothing_there(ran):
    assert outputs(ran[0], "./mine") == {"text fast unset POSIX 20\n"}
    assert sorted(os.listdir(ran[0] / "my work")) == ["input", "mine"]  # noqa: PTH208


def test_warmup_is_the_number_of_unreported_runs(ran):
    made = [each for each in visits(ran[0] / "results/c/host") if each["programs"][0]["what"] == "./mine"]
    expected = sum(each["attempts"] * (4 if "warm_up" in each["programs"][0] else 2) for each in made)
    assert len((ran[0] / "runs").read_text()) == expected
    assert sorted("warm_up" in each["programs"][0] for each in made) == [False, True]


def test_redrawing_needs_neither_the_variables_nor_the_directory(ran):
    folder, _ = ran
    (folder / "my work").rename(folder / "moved")
    (folder / "results/c/host/here.nc").unlink()
    try:
        run_to_datasets(folder / "c.toml", "--offline")
    finally:
        (folder / "moved").rename(folder / "my work")
    assert dataset(folder / "results/c/host", "here")["response"].notnull().all()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('env = "NOT_SET_ANYWHERE"', "NOT_SET_ANYWHERE is to be passed on, and is not set"),
        ('env = ["A=1", "A"]', '"A" is given twice'),
        ('env = ["A B=1"]', '"A B" cannot name a variable'),
        ("env = { A = 1.5 }", "a variable has a text in quotes"),
        ('env = "MEMSCOPE_SSH_PASSWORD"', "are memscope's own"),
        ('directory = "absent"', "has no folder"),
        ('directory = "."', 'has no program "./mine"'),
        ('directory = ".", files = "c.toml"', "with a directory it runs elsewhere"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(tmp_path, keys, words):
    done = check(tmp_path, f'observed = {{ command = "./mine", {keys} }}', platform="host")
    assert (done.status, words in done.err, "c.toml:2" in done.err) == (2, True, True), done.err


@pytest.mark.parametrize("keys", ['env = "HOME"', 'env = "*"', 'directory = "/"'])
def test_records_are_not_reused_when_their_inputs_are_unknown(tmp_path, keys):
    done = check(tmp_path, f'reuse = true\nobserved = {{ command = "true", {keys} }}')
    assert (done.status, "memscope cannot tell when" in done.err) == (2, True)
