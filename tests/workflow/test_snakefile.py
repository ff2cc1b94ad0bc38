"""The Snakefile at the top of the checkout, run as its users run it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.campaign.user import ONLY_IN_THE_AGENT, dataset

ROOT = Path(__file__).parents[2]
SMALL = """
[experiment.tiny]
observed = { access = "read", size = ["4K", "8K"] }
duration = "100 us"
samples = 2

[[figure]]
name = "wanted"

[[figure]]
name = "other"
kind = "table"
"""


@pytest.fixture
def snakemake(tmp_path):
    """Runs in a folder of its own, with the checkout's Snakefile and profile."""
    for name in ("Snakefile", "profiles"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "small.toml").write_text(SMALL)

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "snakemake", "--cores", "2", *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    return run


def test_a_dry_run_lists_what_the_host_lacks_and_measures_nothing(snakemake, tmp_path):
    said = snakemake("-n")
    assert 'Not on host: fig8: observed.pool: this machine has no pool of the kind "sram"' in said
    assert "Not on host: fig13: observed.colours: only the kernel port can choose pages" in said
    assert 'Not on host: pvtpool/fig13: observed.pool: this machine has no pool "pvtpool"' in said
    assert "results/fig8/host" not in said
    assert "results/x-mem/fig3/host/figures/strides.pdf" in said
    assert 'Not on host: original-run: observed.pool: this machine has no pool "dram"' in said
    assert "results/verdicts.html" in said
    assert "results/core-to-core" not in said
    assert not list(tmp_path.rglob("*.jsonl"))


def test_one_figure_is_made_alone_and_only_once(snakemake, tmp_path):
    figures = tmp_path / "results/small/host/figures"
    arguments = (
        "results/small/host/figures/wanted.pdf",
        "--config",
        "campaign=small.toml",
        "label=1.10",
        "ssh=",
    )
    assert "small on host: measuring 2 points" in snakemake(*arguments)
    assert sorted(path.name for path in figures.iterdir()) == ["wanted.pdf", "wanted.png"]
    assert (figures / "wanted.pdf").read_bytes().startswith(b"%PDF")

    assert dataset(figures.parent, "tiny").attrs["label"] == "1.10"
    again = snakemake(*arguments)
    assert "reusing 2 points" in again
    assert "Nothing to be done" in again

    offline = snakemake("--config", "campaign=small.toml,fig4", "offline=true")
    assert "Not on host: fig4: there are no records" in offline
    assert (figures / "other.pdf").is_file()
    assert (tmp_path / "results/index.html").is_file()
    assert (
        "The campaign was left out: there are no records" in (tmp_path / "results/verdicts.html").read_text()
    )


def test_a_misspelt_key_is_refused_with_the_right_one(snakemake, tmp_path):
    assert 'Did you mean "platform"?' in snakemake("--config", "platfrom=zcu102", status=2)
    assert not (tmp_path / "results").exists()


def test_a_failure_and_ctrl_c_are_told_without_a_traceback(snakemake, tmp_path):
    arguments = ("--config", "campaign=small.toml", "platform=lab.yaml")
    (tmp_path / "lab.yaml").write_text("connect: local\nsetup: test ! -e broken\n")
    (tmp_path / "broken").touch()
    failed = snakemake(*arguments, status=1)
    assert "lab: the descriptor's setup command failed" in failed
    # The agent's command line names the process that started it.
    holder = "grep -ao 'process [0-9][0-9]*' /proc/$PPID/cmdline | cut -c 9-"
    (tmp_path / "lab.yaml").write_text(
        f"connect: local\nsetup: |\n  {ONLY_IN_THE_AGENT}; kill -INT $({holder})\n"
    )
    (tmp_path / "small.toml").write_text(SMALL.replace("100 us", "100 s"))
    interrupted = snakemake(*arguments, status=130)
    assert "Interrupted. Nothing was measured" in interrupted
    assert 'File "' not in failed + interrupted
