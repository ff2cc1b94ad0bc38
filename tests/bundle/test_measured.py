"""Bundles of runs on this machine."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

from memscope.runner.repeating import Repeating
from memscope.workflow.chain import CampaignChain, lone_platform
from memscope.workflow.planning import Options
from memscope.workflow.progress import ProgressDisplay
from tests.bundle.bundles import commands, figures, follow, remove_all_but_records, unpacked
from tests.campaign.steady import controls_that_read
from tests.campaign.user import (
    dataset,
    keeping_disturbed_points,
    memscope,
    needs_two_cpus,
    one_figure,
    run,
    showing,
    written,
)
from tests.other_user import as_another_user, open_folder, users_folder
from tests.runner.test_secrets import CAMPAIGN, DESCRIPTOR, SECRETS, contents

TOP = Path(__file__).parents[2]
pytestmark = needs_two_cpus

LOOPS = """
[experiment.e]
observed = { access = ["read", "invert"], width = 8, size = "16K" }
duration = "200 us"
samples = 4
rounds = 2

[[figure]]
experiment = ["e", "HERE/data/old.nc"]
kind = "table"
y = "bandwidth"

[[figure]]
experiment = "e"
"""
PROGRAMS = """
# This comment stays.
[experiment.e]
observed = { task = "../src/reader.c", files = ["in*.txt", "HERE/data/far.txt"], period = "2 ms" }
samples = 4
rounds = 2

[experiment.script]
observed = { command = "./count", files = "count", extract.count = '(?<=count )(\\d+)' }
samples = 2
rounds = 1

[[figure]]
experiment = "e"
y = "response"
"""
READER = """
#include <unistd.h>
#include "../include/names.h"

int benchmark_init(int count, void **arguments) { return access(NEAR, R_OK) || access(FAR, R_OK) ? -1 : 0; }
void benchmark_execution(int count, void **arguments) {}
void benchmark_teardown(int count, void **arguments) {}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its campaigns name files beside them, above them, through a link, and by absolute paths."""
    top = tmp_path_factory.mktemp("project")
    files = {
        "src/reader.c": READER,
        "include/names.h": '#define NEAR "input.txt"\n#define FAR "far.txt"\n',
        "data/far.txt": "far",
        "data/linked.txt": "near",
        "bench/count": "#!/bin/sh\necho fileSecret count 7 fileSecret\n",
        "bench/invert.loop.j2": (TOP / "docs/examples/invert.loop.j2").read_text(),
        "bench/loops.toml": LOOPS.replace("HERE", str(top)),
        "bench/programs.toml": PROGRAMS.replace("HERE", str(top)),
    }
    for name, text in files.items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text(text)
    (top / "bench/count").chmod(0o755)
    (top / "bench/input.txt").symlink_to(top / "data/linked.txt")
    shutil.copy(TOP / "results/reference/fig4/host/bandwidth.nc", top / "data/old.nc")
    for name in ("loops", "programs"):
        done = run(top / f"bench/{name}.toml")
        assert done.status in (0, 3), done.err
    return top


def test_another_user_redraws_the_same_figures_and_repeats_the_run(project, tmp_path):
    drawn, user = figures(project / "bench/results"), as_another_user()
    assert len(drawn) == 2 * 3
    with open_folder() as place:
        done = memscope("bundle", project / "bench/results", "-o", place / "b.tar.gz", "--files")
        assert done.status == 0, done.err
        # Under a folder of this name, a campaign might take another name.
        work, home = users_folder(place / "campaigns"), users_folder(place / "home")
        environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "HOME": str(home)}

        def type_in(*words, cwd=work / "b"):
            done = subprocess.run([*user, "env", *words], cwd=cwd, env=environment, capture_output=True)
            assert done.returncode in (0, 3), done.stdout + done.stderr
            return done.stdout

        project.rename(tmp_path / "gone")
        try:
            assert type_in("id", "-u", cwd=work) != b"0\n"
            type_in("tar", "-xf", place / "b.tar.gz", cwd=work)
            remove_all_but_records(work / "b")
            for words in commands(work / "b", "--offline"):
                type_in(*words)
            type_in("sha256sum", "--check", "SHA256SUMS")
            redrawn = figures(work / "b/loops/results") | figures(work / "b/programs/results")
            assert redrawn == drawn
            assert follow(work / "b", "--fresh")[0] == 0
        finally:
            (tmp_path / "gone").rename(project)
        again = work / "b/programs/again/programs-repeat/host"
        assert int(dataset(again)["deadline_met"].count()) == 4
        assert dataset(again, "script")["count"].values.tolist() == [[7, 7]]
        assert "# This comment stays." in dataset(again).attrs["campaign_text"]
        assert int(dataset(work / "b/loops/again/loops/host")["bandwidth"].count()) == 2 * 4
        # Four samples may differ in any way, but they are compared.
        assert set(follow(work / "b", "compare")) <= {0, 1, 3}


def test_files_and_output_stay_at_home_unless_they_are_asked_for(project, tmp_path):
    bundle = unpacked(project / "bench/results/programs", tmp_path / "b.zip")
    files = contents(bundle)
    assert not {"reader.c", "names.h", "far.txt", "input.txt", "count"} & {path.name for path in files}
    assert [path for path, data in files.items() if b"Secret" in data] == []
    assert dataset(bundle / "results/programs/host", "script")["count"].values.tolist() == [[7, 7]]
    assert figures(bundle / "results/programs") == figures(project / "bench/results/programs")
    assert "only `bundle --files` packs" in " ".join((bundle / "README.txt").read_text().split())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("data/linked.txt", "input.txt: this has changed"),
        ("include/names.h", "names.h of the task ../src/reader.c: this has changed"),
        ("bench/invert.loop.j2", "invert.loop.j2: this has changed"),
        ("bench/input2.txt", '"input2.txt" has come or gone'),
    ],
)
def test_a_file_that_is_not_what_was_measured_is_refused(project, tmp_path, name, cause):
    file = project / name
    before = file.read_text() if file.exists() else None
    file.write_text(f"{before}\n")
    campaign = "loops" if name.endswith(".j2") else "programs"
    try:
        done = memscope("bundle", project / "bench/results" / campaign, "-o", tmp_path / "b.zip", "--files")
    finally:
        file.unlink() if before is None else file.write_text(before)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert cause in done.err


def test_a_bundle_holds_no_secret_of_the_descriptor_and_redraws_without_them(tmp_path, monkeypatch):
    monkeypatch.setenv("UNIT", "requests_per_second")
    monkeypatch.setenv("COUNT", "123456789")
    (tmp_path / "boards").mkdir()
    (tmp_path / "boards/base.yaml").write_text(f"# commentSecret{DESCRIPTOR}")
    lab = tmp_path / "boards/lab.yaml"
    lab.write_text(
        "extends: base.yaml\nconnect: {shell: env KEY=shellSecret sh}\npower: {cycle: powerSecret}"
    )
    with showing({"/proc/cmdline": "rd.iscsi.password=bootSecret0 mitigations=off"}):
        assert run(written(tmp_path, CAMPAIGN + one_figure()), "--platform", lab).status == 1

    done = memscope("bundle", tmp_path / "results", "-o", tmp_path / "b.zip")
    assert done.status == 2
    assert "Name the descriptor, as it was for the run, with --platform" in done.err

    bundle = unpacked(tmp_path / "results", tmp_path / "b.zip", "--platform", lab)
    (records,) = (tmp_path / "results").rglob("*.jsonl")
    guessable = re.findall(r'"(?:digest|state|other_arguments)":"(\w+)"', records.read_text())
    assert len(guessable) == 3
    private = [
        *SECRETS,
        "commentSecret",
        "shellSecret",
        "powerSecret",
        "printed-42",
        str(tmp_path),
        *guessable,
    ]
    files = contents(bundle).items()
    assert [(path.name, each) for path, data in files for each in private if each.encode() in data] == []

    remove_all_but_records(bundle)
    assert follow(bundle, "--offline") == [1]
    for experiment, variable in (("e", "rate"), ("load", "bandwidth")):
        before, after = (dataset(top / "results/c/lab", experiment)[variable] for top in (tmp_path, bundle))
        assert before.count()
        xr.testing.assert_equal(before, after)
    with monkeypatch.context() as patch:
        patch.chdir(bundle)
        done = memscope("campaign", "run", "campaigns/c.toml", "--platform", "platforms/lab.yaml")
    assert "but not how to reach it" in done.err


def test_a_descriptor_is_not_packed_as_a_pushed_file(tmp_path):
    (tmp_path / "lab.yaml").write_text("extends: host\nsetup: ': setupSecret'")
    text = 'observed = { command = "true", files = "*.yaml" }\nsamples = 1\nrounds = 1'
    run(written(tmp_path, text + one_figure()), "--platform", tmp_path / "lab.yaml")
    done = memscope("bundle", tmp_path / "results", "-o", tmp_path / "b.zip", "--files")
    assert (done.status, (tmp_path / "b.zip").exists()) == (2, False)
    assert "lab.yaml: the campaign pushes this file" in done.err


def test_a_command_that_the_campaign_no_longer_has_is_withheld(tmp_path):
    for line in ("sleep 0.02 # formerSecret", "sleep 0.02 # present"):
        run(written(tmp_path, f'observed.command = "{line}"\nsamples = 1\nrounds = 1' + one_figure()))
    bundle = unpacked(tmp_path / "results", tmp_path / "b.zip")
    former, present = (path.read_text() for path in sorted(bundle.rglob("*.jsonl")))
    assert '"programs"' in former and "# present" in present
    assert [path.name for path, data in contents(bundle).items() if b"Secret" in data] == []


def test_a_commands_step_that_its_time_limit_cut_short_is_packed_as_it_stands(tmp_path, monkeypatch):
    text = LOOPS.partition("[[figure]]")[0].replace('["read", "invert"]', '"read"')
    options, display = Options(("host",), fresh=True), ProgressDisplay(quiet=True)
    chain = CampaignChain(lone_platform(options), options, tmp_path / "results", display)
    with controls_that_read(), keeping_disturbed_points(), chain:
        for name, rounds in (("cut", 2), ("cut", 1), ("none", 2), ("none", 0)):
            monkeypatch.setattr(Repeating, "may_begin", lambda _, visit, rounds=rounds: visit.round < rounds)
            chain.measure(name, text, even_if_all_fail=True)
    bundle = unpacked(tmp_path / "results", tmp_path / "b.zip")
    assert [path.name for path in (bundle / "results").iterdir() if path.is_dir()] == ["cut"]
    assert int(dataset(bundle / "results/cut/host")["bandwidth"].count()) == 2
