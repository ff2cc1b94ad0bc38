"""Every command with a verdict gives it alike: as its status, as one JSON object, and as JUnit."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from memscope.analysis.intervals import Ratio
from memscope.decisions.place.verification import Verdict
from memscope.results.storage import save_dataset
from tests.analysis.test_change import program
from tests.campaign.user import memscope

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answer(*words):
    done = memscope(*words, "--json", "--junit", "new/j.xml")
    whole, counts = json.loads(done.out), ElementTree.parse("new/j.xml").getroot().attrib
    result = "fail" if int(counts["failures"]) else "unclear" if int(counts["errors"]) else "pass"
    assert (whole["status"], whole["result"]) == (done.status, result)
    assert done.status == {"pass": 0, "fail": 1, "unclear": 3}[result]
    assert whole["command"].startswith(words[0])
    assert done.err
    return whole


@pytest.mark.parametrize(
    ("after", "result", "verdict"),
    [
        (program(2), "pass", "unchanged"),
        (program(2, failure="it <crashed>"), "fail", "failed in B"),
        (program(2).isel(sample=[0, 1, 2]), "unclear", "no interval"),
    ],
)
def test_compare(after, result, verdict, monkeypatch):
    monkeypatch.setattr("memscope.report.comparison_figure.draw_comparison", lambda *_: None)
    save_dataset(program(1), Path("a.nc"))
    save_dataset(after, Path("b.nc"))
    whole = answer("compare", "a.nc", "b.nc")
    (point,) = whole["points"]
    assert (whole["result"], point["result"], point["verdict"]) == (result, result, verdict)
    assert point["slowdown"] == (None if result == "fail" else 1)


def test_place():
    words = ("place", EXAMPLES / "two-drams.json", shutil.copy(EXAMPLES / "two-drams.toml", "t.toml"))
    whole = answer(*words)
    assert (whole["late"], whole["placement"]["tasks"]["control"]["pools"]) == ([], {"all": "pl-dram"})
    whole = answer(*words, "--heuristic")
    assert (whole["result"], whole["late"]) == ("fail", ["control"])


@pytest.mark.parametrize(("sound", "result"), [(True, "pass"), (False, "fail"), (None, "unclear")])
def test_place_verify(sound, result, monkeypatch):
    def verify(_chain, _text, found):
        return [Verdict(each, Ratio(2, 1.9, 2.1), "made up", sound) for each in found.values()], Path(
            "r.html"
        )

    monkeypatch.setattr("memscope.cli.place._need_the_machine_of", lambda *_: None)
    monkeypatch.setattr("memscope.cli.place._verify", verify)
    tasks = shutil.copy(EXAMPLES / "two-drams.toml", "t.toml")
    whole = answer("place", EXAMPLES / "two-drams.json", tasks, "--verify")
    control = whole["verified"]["control"]
    assert (whole["result"], control["result"]) == (result, result)
    assert control["measured"] == {"slowdown": 2, "interval": [1.9, 2.1]}


def test_check_on_another_machine():
    whole = answer("characterize", "--check", EXAMPLES / "two-drams.json")
    assert whole["result"] == "fail"
    assert {each["now"] for each in whole["findings"] if each["what"] == "pool pl-dram"} == {"absent"}


def test_doctor_without_a_login():
    Path("gone.yaml").write_text("connect: {shell: 'false'}")
    whole = answer("platform", "doctor", "gone.yaml")
    assert [(each["topic"], each["result"]) for each in whole["findings"]] == [("login", "fail")]


def test_without_a_verdict_there_is_no_object_and_no_earlier_file():
    Path("j.xml").write_text("<testsuites/>")
    done = memscope("compare", "a.nc", "b.nc", "--json", "--junit", "j.xml")
    assert (done.status, done.out, Path("j.xml").exists()) == (2, "", False)
    assert "--json belongs to --check" in memscope("characterize", "--json").err
