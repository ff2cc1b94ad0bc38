"""Installed outside the checkout, memscope works in an empty folder for a user who is not root.

Its dependencies are those of the environment that runs the tests, so nothing is downloaded.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.campaign.user import CPUS, dataset
from tests.other_user import as_another_user, open_folder, users_folder

TOP = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def place():
    with open_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def as_a_user():
    return as_another_user()


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-build-isolation"]
    done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
    assert done.returncode == 0, done.stderr


def installed(source, site, as_a_user):
    """An empty folder, and a way to type commands in it."""
    pip("install", "--target", site, source)
    folder, home = users_folder(site.with_name(f"{site.name} work")), users_folder(site.with_name("home"))
    environment = {"PATH": f"{site}/bin:{os.environ['PATH']}", "PYTHONPATH": str(site), "HOME": str(home)}

    def type_in(*words):
        command = [*as_a_user, "env", *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert type_in("id", "-u") != "0\n"
    found = type_in(
        sys.executable, "-c", "from memscope.resources import shipped; print(shipped('templates'))"
    )
    assert found.startswith(str(site))
    return folder, type_in


def test_from_a_wheel(place, as_a_user):
    pip("wheel", "--wheel-dir", place / "dist", TOP)
    (wheel,) = (place / "dist").glob("memscope-*.whl")
    folder, type_in = installed(wheel, place / "wheel", as_a_user)

    type_in("memscope", "campaign", "snakefile")
    for name in ("Snakefile", "profiles/default/config.yaml"):
        assert (folder / name).read_text("utf-8") == (TOP / name).read_text("utf-8")
    assert (place / "wheel/memscope/_shipped/docs/isolation.md").is_file()
    assert "zcu102" in type_in("memscope", "platform", "list")
    assert type_in("memscope", "campaign", "run", "fig4.toml").endswith("Report: results/fig4/report.html\n")
    bandwidth = dataset(folder / "results/fig4/host", "bandwidth")["bandwidth"]
    assert bandwidth.sizes["stressors"] == len(CPUS)
    assert (bandwidth > 0).all()
    assert "<img" in (folder / "results/fig4/report.html").read_text("utf-8")


def test_from_git(place, as_a_user):
    if not (TOP / ".git").exists():
        pytest.skip("this is no git checkout")
    folder, type_in = installed(f"git+{TOP.as_uri()}", place / "git", as_a_user)

    type_in("memscope", "campaign", "new")
    starter = folder / "campaign.toml"
    starter.write_text(starter.read_text().replace('"memory"', '"8K"'))
    type_in("memscope", "campaign", "run", "campaign.toml")
    assert (dataset(folder / "results/campaign/host", "latency")["latency"] > 0).all()
    assert (folder / "results/campaign/host/figures/latency.pdf").stat().st_size > 1000
