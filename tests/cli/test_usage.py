"""The command line before any work: its help, its mistakes, and its completion."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from memscope.resources import shipped
from tests.campaign.user import memscope


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_help_groups_the_commands_by_question_and_imports_none():
    script = "import sys; from memscope.cli.main import main; main(['--help']); print(*sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    order = [
        "What slows my program",
        " worst-case ",
        "What is this machine",
        " characterize ",
        " completion ",
    ]
    assert sorted(order, key=said.index) == order
    assert {"memscope.cli.explain", "cyclopts.completion.bash", "pydantic"}.isdisjoint(said.split())


def test_help_keeps_its_text_as_text():
    assert "/dev/upool<id>" in memscope("platform", "--help").out


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("explian -- sh", 'Did you mean "explain"?'),
        ("run fig4", "Did you mean `memscope campaign run`?"),
        ("campaign rum fig4", 'Did you mean "run"?'),
        ("campaign run fig4 --plattform host", "Did you mean --platform?"),
        ("campaign run fig4 qemu-arm64", "Write --platform qemu-arm64."),
        ("compare a b host", 'has no use for "host"\nQuote a value'),
        ("campaign run", "memscope campaign run needs FILE"),
        ("characterize --check", "--check needs a value"),
        ("campaign run fig14 --suite=", "--suite has an empty value"),
        ("campaign run fig4 --results ''", "--results has an empty value"),
        ("explain --time '' -- sh", "--time has an empty value"),
        (f"campaign run fig4 --results {'r' * 300}", "Use a shorter name."),
        ("campaign run fig44", 'Did you mean "fig4"?'),
        (
            "explain --beside sort --cure sh -c 'a b'",
            "`memscope explain --beside sort --cure -- sh -c 'a b'`",
        ),
        ("pages sh input", "`memscope pages -- sh input`"),
        ("worst-case --threads 1 sh", "`memscope worst-case -- sh`"),
        ("explain ./absent", "For a program, write `memscope explain -- COMMAND`."),
        ("explain --time 2 min -- sh", 'as in --time "2 min"'),
        ("worst-case --slowdown 10% -- sh", "For 10% more time, write 1.1."),
    ],
)
def test_a_mistake_is_told_what_to_type(typed, said):
    done = memscope(*shlex.split(typed))
    assert (done.status, done.out) == (2, "")
    assert said in done.err


def offered(*words):
    lines = memscope("__complete", *words).out.splitlines()
    return [line.split("\t")[0] for line in lines if line and not line.startswith("\x1f")]


def test_completion_offers_shipped_names_and_the_files_that_fit():
    Path("lab").mkdir()
    for name in ("lab/zoo.yaml", "lab/gate.toml", "lab/notes.txt", "lab/program"):
        Path(name).touch()
    Path("lab/program").chmod(0o755)
    assert offered("campaign", "run", "fig4", "--platform", "zcu") == ["zcu102"]
    assert offered("platform", "doctor", "lab/") == ["lab/zoo.yaml"]
    assert offered("campaign", "check", "lab") == ["lab/", "lab/gate.toml"]
    assert offered("explain", "--", "lab/") == ["lab/gate.toml", "lab/program"]
    assert offered("campaign", "run", "absent/") == []


def test_bash_completes_commands_options_and_campaigns():
    Path("script").write_text(memscope("completion", "bash").out)
    lines = ["worst", "platform verify --jun", "campaign run cache-e"]
    asking = "".join(
        f"COMP_WORDS=(memscope {line}); COMP_CWORD={len(line.split())}; _memscope; echo ${{COMPREPLY[*]}}\n"
        for line in lines
    )
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    said = subprocess.check_output(["bash", "-c", f". ./script\n{asking}"], env=os.environ | path, text=True)
    assert said.splitlines() == ["worst-case", "--junit", "cache-edges"]


def test_the_snakefile_is_written_with_its_profile_and_replaces_no_other():
    assert [memscope("campaign", "snakefile").status for _ in range(2)] == [0, 0]
    assert Path("Snakefile").read_text() == shipped("Snakefile").read_text()
    assert "force-use-threads" in Path("profiles/default/config.yaml").read_text()
    Path("Snakefile").write_text("mine")
    assert (memscope("campaign", "snakefile").status, Path("Snakefile").read_text()) == (2, "mine")
