"""The report's evidence, from a real run and from the records of a release."""

import hashlib
import html
import re
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest

from memscope.campaign.reading import read_campaign
from memscope.planner.planner import make_plan
from memscope.workflow.contents import contents_of
from tests.campaign.user import dataset, needs_two_cpus, one_figure, run, written
from tests.decisions.made_up import board
from tests.report.browser import chromium

TOP = Path(__file__).parents[2]
REFERENCE = TOP / "results/reference/fig4/host"
TASK = """
int benchmark_init(int count, void **arguments) { return 0; }
void benchmark_execution(int count, void **arguments) {}
void benchmark_teardown(int count, void **arguments) {}
"""
CAMPAIGN = """
[experiment.e]
observed = { task = "mine.c", period = "1 ms", files = "input.txt" }
stress = { access = "invert", width = 8, size = "64K" }
stressors = 1
samples = 4
rounds = 2

[experiment.other]
observed = { access = "read", size = "16K" }
duration = "100 us"
samples = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17]
seed = [1, 2]
rounds = 1
"""


def evidence(report):
    section = re.search(r'(?s)<h2 id="evidence">.*?<h2', report.read_text("utf-8"))[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", section)).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    (folder / "mine.c").write_text(TASK)
    (folder / "input.txt").write_text("gain = 3\n")
    shutil.copy(TOP / "docs/examples/invert.loop.j2", folder)
    done = run(written(folder, CAMPAIGN + one_figure()))
    assert done.status == 0, done.err
    return folder


@needs_two_cpus
def test_the_report_has_the_digest_of_each_file_and_keeps_it_when_the_file_changes(folder):
    report, build = folder / "results/c/report.html", folder / "results/c/host/build"
    files = [
        folder / "mine.c",
        folder / "input.txt",
        folder / "invert.loop.j2",
        build / "agent",
        build / "task-0",
    ]
    before = evidence(report)
    for file in files:
        assert re.search(rf"{file.name} [a-z. ]+ {hashlib.sha256(file.read_bytes()).hexdigest()}", before)
    assert "mine.c" not in dataset(build.parent, "other").attrs["contents"]
    (folder / "mine.c").write_text(TASK + "/* edited */")
    (folder / "input.txt").unlink()
    for product in (report, *build.parent.glob("*.nc")):
        product.unlink()
    assert run(folder / "c.toml", "--offline").status == 0
    assert evidence(report) == before


@needs_two_cpus
def test_the_report_says_what_the_stress_achieved_and_what_was_not_tested(folder):
    text, data = evidence(folder / "results/c/report.html"), dataset(folder / "results/c/host")
    stated = re.search(r"samples with a pause 1 ([0-9,.]+) ", text)[1]
    assert float(stated.replace(",", "")) == pytest.approx(data["stress_bandwidth"].median().item(), rel=1e-3)
    assert "Any neighbour other than these, with the campaign's settings: invert." in text
    assert "shows no compliance with AMC 20-193" in text


@needs_two_cpus
def test_on_paper_a_folded_table_is_whole_and_no_digest_is_cut(folder, tmp_path):
    report = folder / "results/c/report.html"
    with chromium(tmp_path / "profile") as browser:
        browser.visit(report)
        assert browser.evaluate("document.querySelectorAll('details:not([open]) tbody tr').length") >= 34
        (tmp_path / "report.pdf").write_bytes(b64decode(browser.call("Page.printToPDF")["data"]))
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True)
    assert re.search(r"(?m)^ *17 +2 +[0-9]+ ", printed)
    assert hashlib.sha256(TASK.encode()).hexdigest() in printed


def test_records_of_the_release_say_that_their_digests_were_not_recorded(tmp_path):
    shutil.copytree(REFERENCE / "runs", tmp_path / "results/fig4/host/runs")
    campaign = written(tmp_path, dataset(REFERENCE, "bandwidth").attrs["campaign_text"], "fig4.toml")
    assert run(campaign, "--offline").status == 0
    text = evidence(tmp_path / "results/fig4/report.html")
    assert "The digests of programs and inputs were not recorded for these records" in text
    assert "Toolchain: gcc" in text


def test_the_loop_of_a_campaign_that_is_named_by_a_relative_path_has_its_digest(tmp_path, monkeypatch):
    loop = Path(shutil.copy(TOP / "docs/examples/invert.loop.j2", tmp_path))
    (tmp_path / "c.toml").write_text('[experiment.e]\nobserved = { access = "invert", width = 8 }')
    (tmp_path / "results").mkdir()
    monkeypatch.chdir(tmp_path)
    campaign = read_campaign("c.toml")
    plan = make_plan(campaign.experiments, *board("zcu102").connected.probed, "kernel")
    monkeypatch.chdir("results")  # as Snakemake does
    (content,) = contents_of(campaign, plan, tmp_path / "build", tmp_path)
    assert (content.name, content.sha256) == (loop.name, hashlib.sha256(loop.read_bytes()).hexdigest())
