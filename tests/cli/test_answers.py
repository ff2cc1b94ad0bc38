"""Every command with a verdict gives it alike: as its status, as one JSON object, and as JUnit."""

import json
import re
import shutil
from collections import defaultdict
from math import nan
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from memscope.analysis.intervals import Ratio
from memscope.cli.main import app
from memscope.decisions.explain.data import answer_json, junit_cases
from memscope.decisions.pages.outcome import Confirmation
from memscope.decisions.pages.outcome import Outcome as PagesOutcome
from memscope.decisions.pages.profile import Object, PageProfile
from memscope.decisions.place.verification import Verdict
from memscope.decisions.worst_case.catch import ALONE, FOUND, LETTER, USUAL, Catch
from memscope.results.storage import save_dataset
from memscope.workflow.driver import Outcome
from tests.analysis.test_change import program
from tests.campaign.user import memscope
from tests.decisions.explain import model
from tests.decisions.made_up import dataset_of
from tests.decisions.verify.model_board import ModelChain, Timing

TOP = Path(__file__).parents[2]
EXAMPLES = TOP / "docs/examples"
MANUAL = (TOP / "docs/ci.md").read_text("utf-8")
STATUSES = {
    result: int(status)
    for status, results in re.findall(r"(?m)^\| (\d) \|([^|]*)\|", MANUAL)
    for result in re.findall(r"`(\w+)`", results)
}
# The manual's table of commands: its last column names the fields of each.
FIELDS = {
    name: set(re.findall(r"`([a-z_]+)`", fields))
    for name, fields in re.findall(r"(?m)^\| `([a-z -]+)` \|.*\|(.*)\|$", MANUAL.partition("## Bundles")[0])
}
COMMON = {"command", "status", "result", "cases", "report"}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(parent=app, path=()):
    """The options of each, by their names."""
    for name in (name for name in parent if not name.startswith("-")):
        if parent[name].default_command is None:
            yield from commands(parent[name], (*path, name))
        else:
            options = parent[name].assemble_argument_collection()
            yield " ".join([*path, name]), {each.name: each.parameter for each in options if each.show}


def test_the_manual_lists_the_commands_that_take_json_and_junit():
    assert STATUSES == {"pass": 0, "skipped": 0, "fail": 1, "unclear": 3}
    assert {name for name, options in commands() if {"--json", "--junit"} <= options.keys()} == FIELDS.keys()


def test_an_option_has_one_help_text_and_one_group():
    uses = defaultdict(set)
    for command, options in commands():
        for name, option in options.items() if command in FIELDS else ():
            uses[name].add((option.help.removesuffix(" May be repeated."), option.group[0].name))
    # These name another thing in some commands: a check or an experiment; the solver's time or all of it.
    assert {name for name, own in uses.items() if len(own) > 1} == {"FILE", "--only", "--time"}


@pytest.mark.parametrize("command", FIELDS)
def test_bad_input_exits_with_2_and_leaves_no_object_and_no_earlier_verdicts(command):
    absent = {"compare": ["a", "b"], "place": ["a", "b"], "characterize": ["--check", "absent"]}
    Path("j.xml").write_text("<testsuites/>")
    done = memscope(*command.split(), *absent.get(command, ["absent.toml"]), "--json", "--junit", "j.xml")
    assert (done.status, done.out, Path("j.xml").exists()) == (2, "", False), done.err


def answer(*words):
    """Runs a command, and holds all that it gives against the manual."""
    command = next(name for name in FIELDS if " ".join(map(str, words)).startswith(name))
    done = memscope(*command.split(), "--json", "--junit", "new/j.xml", *words[len(command.split()) :])
    whole, junit = json.loads(done.out), ElementTree.parse("new/j.xml").getroot()
    marks = {"failure": "fail", "error": "unclear", "system-out": "pass", "skipped": "skipped"}
    results = [marks[case[0].tag] for case in junit.iter("testcase")]
    assert [case["result"] for case in whole["cases"]] == results
    result = min(results, key=list(marks.values()).index)
    assert (whole["command"], whole["result"]) == (command, result)
    assert whole["status"] == done.status == STATUSES[result]
    assert COMMON <= whole.keys() <= COMMON | FIELDS[command]
    ending = done.err.partition(f"Result: {result}\n")[2].splitlines()
    for name, path in (line.split(": ") for line in ending):
        assert whole[name.lower()] == path
    assert whole["report"] is None or done.err.endswith(f"Report: {whole['report']}\n")
    assert f"Result: {result}\n" in done.err or result == "skipped"
    return whole


def test_campaign_run(monkeypatch):
    outcome = Outcome("c", Path("r.html"), (), ("a point failed",), ())
    monkeypatch.setattr("memscope.workflow.driver.run_campaign", lambda *_: outcome)
    whole = answer("campaign", "run", "c")
    assert (whole["result"], whole["problems"], whole["report"]) == ("fail", ["a point failed"], "r.html")
    assert memscope("campaign", "run", "c", "--quiet").out == "Report: r.html\n"


@pytest.mark.parametrize(
    ("timing", "failing", "result"),
    [(Timing(), 0, "pass"), (Timing(drops_loads=True), 0, "fail"), (Timing(), 1, "unclear")],
)
def test_verify(timing, failing, result, monkeypatch):
    monkeypatch.setattr(
        "memscope.workflow.chain.CampaignChain", lambda *_: ModelChain(timing, failing=failing)
    )
    whole = answer("platform", "verify", "--only", "loads")
    assert (whole["result"], whole["checks"]["loads"]["verdict"]) == (result, result)


@pytest.mark.parametrize(("truth", "result"), [(model.computes, "pass"), (model.streams, "fail")])
def test_explain(truth, result, monkeypatch):
    found = model.explained(model.Machine(truth))

    def explain(_subject, question, _results):
        cases = junit_cases(found, "explain") if question.is_gate else []
        said = {"sentences": [], "commands": [], "listings": [], "campaign": "c.toml", "report": "r.html"}
        return SimpleNamespace(**said, fields=answer_json(found), cases=cases)

    monkeypatch.setattr("memscope.decisions.explain.explanation.explain_subject", explain)
    assert answer("explain", "slowdown")["result"] == result
    assert memscope("explain", "slowdown", "--slowdown", "1.1x").status == STATUSES[result]
    assert memscope("explain", "slowdown").status == 0


@pytest.mark.parametrize(
    ("time", "heading", "failed_trials", "result"),
    [
        (101, "", 0, "pass"),
        (200, "", 0, "fail"),
        (101, "The CPUs were apart.", 0, "unclear"),
        (101, "", 1, "unclear"),
    ],
)
def test_worst_case(time, heading, failed_trials, result, monkeypatch):
    stressors = dict.fromkeys((FOUND, LETTER, USUAL), "a writer")
    dataset = dataset_of(latency={ALONE: 100, LETTER: 100, USUAL: 100, FOUND: time})
    catch = Catch(stressors, dataset, 9, heading, [], failed_trials, Path("r.html"))
    monkeypatch.setattr("memscope.cli.worst_case._hunt", lambda *_: (catch, Path("c.toml")))
    whole = answer("worst-case", "slowdown")
    assert (whole["result"], whole["slowdown"]) == (result, pytest.approx(time / 100, rel=0.02))
    assert memscope("worst-case", "slowdown", "--slowdown", "3").status == (3 if result == "unclear" else 0)
    assert memscope("worst-case", "slowdown").status == 0


@pytest.mark.parametrize(
    ("saved", "result"),
    [
        (Ratio(0.2, 0.1, 0.3), "pass"),
        (Ratio(-0.2, -0.3, -0.1), "fail"),
        (Ratio(0.1, -0.1, 0.3), "unclear"),
        (None, "skipped"),
    ],
)
def test_pages(saved, result, monkeypatch):
    table = Object.model_construct(name="table", kind="heap", size=4096, span=4096, touched=((0, 4096),))
    profile = PageProfile.model_construct(
        emulated=False, subject="it", fast="huge", slow="base", time=1e6, objects=(table,)
    )
    confirmation = saved and Confirmation(saved, Ratio(nan), Ratio(nan), [])
    outcome = PagesOutcome(profile, [], confirmation, False, Path("found"), None, None)
    monkeypatch.setattr(
        "memscope.decisions.pages.profiling.profile_subject", lambda *_: (outcome, Path("r.html"))
    )
    whole = answer("pages", "slowdown")
    assert (whole["result"], whole["objects"][0]["name"]) == (result, "table")
    assert memscope("pages", "slowdown").status == 0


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
    assert (whole["late"], whole["advice"]["tasks"]["control"]["pools"]) == ([], {"all": "pl-dram"})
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


def test_a_profile_alone_is_no_verdict():
    done = memscope("characterize", "--junit", "j.xml")
    assert (done.status, "--junit belongs to --check" in done.err) == (2, True)
