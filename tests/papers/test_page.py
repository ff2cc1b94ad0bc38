"""The page of verdicts with which `snakemake` ends, from made-up records of a ZCU102."""

import html
import re

import pytest

from memscope.errors import InputError, RunError
from memscope.workflow.papers import PaperStudy
from memscope.workflow.planning import Options
from tests.papers.test_memscope import REPRODUCTIONS
from tests.workflow.test_snakefile import snakemake  # noqa: F401

(RUN,) = (each for each in REPRODUCTIONS if each.campaign == "original-run")
OWN = """title = "<Ours>"
[experiment.e]
observed = { access = "read", pool = "hbm" }
[[claim]]
says = "It is <b>fast</b>"
holds = "bandwidth > 1"
"""


def rows(page):
    cells = (re.findall(r"<td>(.*?)</td>", row, re.DOTALL) for row in page.read_text().split("<tr>"))
    return [
        [html.unescape(re.sub("<[^>]*>", " ", cell)).strip() for cell in row]
        for row in cells
        if len(row) == 3
    ]


def too_fast_beside_three(at):
    return {"bandwidth": 4000} if at.stressors == 3 else RUN.published(at)


@pytest.fixture
def study(tmp_path):
    """Of a campaign with records, and two without."""
    RUN.record(tmp_path, too_fast_beside_three)
    (tmp_path / "own.toml").write_text(OWN)
    with PaperStudy(tmp_path, Options(platforms=("zcu102",), offline=True)) as made:
        for name in ("original-run", "fig7", str(tmp_path / "own.toml")):
            made.add_if_possible(name)
        yield made


def test_one_page_has_each_verdict_and_says_what_was_left_out(study, tmp_path):
    study.set_out()
    study.write_dataset("original-run/zcu102", "bandwidth")
    for name in ("original-run", "fig7"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "report.html").touch()
    study.write_verdicts()
    page = tmp_path / "verdicts.html"
    assert study.verdicts.summary == [
        "MEMSCOPE on zcu102: 4 quotations hold, 1 fails, 2 are not judged.",
        "own on zcu102: 1 claim is not judged.",
        f"Verdicts: {page}",
    ]
    found = rows(page)
    assert [row[0] for row in found] == [*["holds"] * 4, "fails", *["not judged"] * 3]
    _, claimed, measured = found[4]
    assert re.fullmatch(
        r"Beside three, it reads 3,188 MB/s\s+MEMSCOPE, an example .*, not the paper", claimed
    )
    numbers = re.fullmatch(r"(\S+) MB/s \((\S+) to (\S+)\); claimed 3188 MB/s ± 10%\. .*", measured)
    value, low, high = (float(each.replace(",", "")) for each in numbers.groups())
    assert 3950 < low <= value <= high < 4050
    assert found[5][2].startswith("The campaign was left out: there are no records to draw from. latency[")
    assert found[7][1].startswith("It is <b>fast</b>")
    # The report of fig7 is some other run's.
    assert re.findall(r'href="\./([^"]*)"', page.read_text()) == ["index.html", "original-run/report.html"]
    assert "4 quotations hold" in (tmp_path / "index.html").read_text()


def test_a_failed_run_still_ends_with_the_page_and_no_older_dataset_is_judged(study, tmp_path):
    study.set_out()
    study.write_dataset("original-run/zcu102", "bandwidth")
    (tmp_path / "original-run/zcu102/build/measured").unlink()
    study.faults["original-run/zcu102"] = RunError("the connection to root@board was lost")
    study.conclude()
    assert {(row[0], row[2].partition(" bandwidth")[0]) for row in rows(tmp_path / "verdicts.html")[:5]} == {
        ("not judged", "Its run failed: the connection to board was lost.")
    }


def test_a_users_own_file_of_that_name_is_kept(study, tmp_path):
    (tmp_path / "verdicts.html").write_text("mine")
    with pytest.raises(InputError, match="memscope did not make it"):
        study.set_out()


@pytest.mark.kernels
def test_snakemake_makes_the_page_once_and_again_if_a_left_out_claim_changes(snakemake, tmp_path):  # noqa: F811
    RUN.record(tmp_path / "results", RUN.published)
    (tmp_path / "own.toml").write_text(OWN)
    arguments = ("--config", "campaign=original-run,own.toml", "platform=zcu102", "offline=true")
    assert "MEMSCOPE on zcu102: 5 quotations hold.\n" in snakemake(*arguments)
    assert "Nothing to be done" in snakemake(*arguments)
    (tmp_path / "own.toml").write_text(OWN.replace("fast", "quick"))
    assert "rule report_page" not in snakemake(*arguments)
    assert "quick" in (tmp_path / "results/verdicts.html").read_text()
