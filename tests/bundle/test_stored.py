"""Bundles of the records that the first release stored."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import memscope as api
from memscope.workflow.folder import claim
from tests.bundle.bundles import commands, figures, unpacked
from tests.campaign.user import memscope, one_figure, run, written
from tests.runner.test_secrets import contents

REFERENCE = Path(__file__).parents[2] / "results/reference/fig4/host"
(RECORDS,) = (REFERENCE / "runs").iterdir()


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REFERENCE.parent, tmp_path / "results/fig4")
    return tmp_path / "results"


def refusal(results, *options, status=2):
    done = memscope("bundle", results, "-o", "b.zip", *options)
    assert (done.status, Path("b.zip").exists(), list(Path().glob(".*"))) == (status, False, [])
    return done.err


def test_what_the_release_stored_in_the_open_is_withheld(results, tmp_path):
    header, first, *rest = map(json.loads, RECORDS.read_text().splitlines())
    machine = header["context"]["machine"]
    machine["kernel"]["command_line"] = "isolcpus=1 iscsi.password=bootSecret0"
    machine["devices"] = [{"name": "codec", "command": "encode --key=deviceSecret", "ready": "readySecret"}]
    first["log"] = ["iscsi: bootSecret0 was refused", "Kernel command line: quiet root=rootSecret"]
    errors = (
        "the machine went down during it: the connection to loginSecret@board was lost",
        "its ProxyCommand failed:\nproxySecret",
        '"encode --key=deviceSecret" exited with status 1. Its output ends:\noutputSecret',
    )
    crashes = [first | {"type": "crash", "point": "other", "error": error} for error in errors]
    lines = "".join(json.dumps(each) + "\n" for each in (header, first, *rest, *crashes))
    (results / "fig4/host/runs" / RECORDS.name).write_text(lines + '{"type":"visit","id":"cut off')
    (results / "fig4/host/notes.txt").write_text("ownSecret")
    (results / "fig4/host/figures/link.png").symlink_to(results / "fig4/host/notes.txt")
    (results / "elsewhere").symlink_to(REFERENCE.parent)

    bundle = unpacked(results, results / "fig4/host/b.tar.xz")
    files = contents(bundle)
    assert [path.name for path, data in files.items() if b"Secret" in data] == []
    assert b"isolcpus=1" in files[bundle / "results/fig4/report.html"]
    assert b"the connection to board was lost" in files[bundle / "results/fig4/host/runs" / RECORDS.name]
    assert b"elsewhere is left out: it is a symbolic link" in files[bundle / "README.txt"]
    packed = api.load(bundle / "results/fig4/host/bandwidth.nc")
    assert packed["bandwidth"].equals(api.load(REFERENCE / "bandwidth.nc")["bandwidth"])
    with tarfile.open(results / "fig4/host/b.tar.xz") as archive:
        assert {(each.type, each.mode, each.uname) for each in archive} == {(tarfile.REGTYPE, 0o644, "")}


def test_platforms_are_redrawn_as_they_were_drawn_together_or_apart(tmp_path):
    text = api.load(REFERENCE / "bandwidth.nc").attrs["campaign_text"].partition("[[figure]]")[0]
    campaign = written(tmp_path, text + one_figure("bandwidth"))
    for name in "abc":
        shutil.copytree(REFERENCE / "runs", tmp_path / f"results/c/{name}/runs")
        (tmp_path / f"{name}.yaml").write_text("extends: zcu102\nconnect: {ssh: loginSecret@board}")
    for names in ("b", "ca"):
        run(campaign, "--offline", *(f"--platform={tmp_path / name}.yaml" for name in names))
    campaign.write_text("It has been edited since.")

    bundle = unpacked(tmp_path / "results", tmp_path / "two.zip")
    assert [path.name for path, data in contents(bundle).items() if b"Secret" in data] == []
    named = [
        [Path(word).stem for word in words if ".yaml" in word] for words in commands(bundle, "--offline")
    ]
    assert named == [["c", "a"], ["b"]]
    drawn = figures(tmp_path / "results")
    assert len(drawn) == 2 * 4
    assert figures(bundle / "c/results") | figures(bundle / "c@b/results") == drawn


def test_a_run_in_progress_is_not_bundled(results):
    with claim(results / "fig4/host"):
        assert "is writing here\nWait until it has ended." in refusal(results, status=1)


def test_a_damaged_or_half_written_folder_is_refused_with_its_remedy(results):
    records = results / "fig4/host/runs" / RECORDS.name
    lines = records.read_text().splitlines(keepends=True)
    records.write_text("".join([*lines[:3], "no record\n", *lines[3:]]))
    assert f"{RECORDS.name}:4: this line is not a memscope record" in refusal(results)
    records.write_text("".join(lines[:-1]))
    assert "bandwidth.nc: the records do not give this dataset again" in refusal(results)
    (results / "fig4/host/bandwidth.nc").write_text("cut off")
    assert "it has records, but no dataset\nFinish the run" in refusal(results)
    records.unlink()
    assert "there are no records in this folder" in refusal(results)
    assert "cannot be read: No such file" in refusal("nowhere")


def test_no_file_is_replaced_and_no_format_is_guessed(results):
    Path("mine.zip").write_text("mine")
    Path("link.zip").symlink_to("nothing")
    causes = {"mine.zip": "exists", "link.zip": "exists", "b.rar": ".tar.gz", "mine.zip/b.zip": "be written"}
    for name, cause in causes.items():
        done = memscope("bundle", results, "-o", name)
        assert (done.status, cause in done.err) == (2, True)
    assert Path("mine.zip").read_text() == "mine"
    assert 'nothing here was measured on "zcu102"' in refusal(results, "--platform", "zcu102")
