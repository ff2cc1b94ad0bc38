"""Regulated campaigns, as far as `campaign check` and the plan go."""

import re
from pathlib import Path

import pytest

from memscope.build.sources import make_sources
from memscope.campaign.reading import read_campaign
from memscope.errors import UnsupportedError
from memscope.isolation.mechanism import commands_by_hand
from memscope.isolation.memguard.accounts import regulation_of
from memscope.machine.cpuinfo import parse_cpuinfo
from memscope.machine.described import described
from memscope.machine.model import Traffic
from memscope.machine.platform import load_platform
from memscope.machine.traffic import default_traffic
from memscope.planner.planner import make_plan
from memscope.results.identity import PointNames
from memscope.results.verification import Outcome, Verification
from memscope.workflow.false_data import refuse_false_data
from tests.campaign.user import check, dimensions, written

WITH_GUEST = Path(__file__).with_name("with-guest.yaml")
MANUAL = (Path(__file__).parents[2] / "docs/regulation.md").read_text("utf-8")
READER = 'observed = { access = "read" }\n'
PROGRAM = 'observed = { command = "true", budget = "100 MB/s" }\n'


def planned(folder, text, port="kernel", **facts):
    machine = described(load_platform("zcu102")).model_copy(update=facts)
    return make_plan(read_campaign(written(folder, text)).experiments, machine, None, port)


@pytest.mark.parametrize("text", re.findall(r"(?ms)^```toml\n(.*?)^```", MANUAL))
def test_the_manuals_examples_plan(tmp_path, text):
    done = check(tmp_path, text)
    assert done.status == 0, done.err


def test_budgets_and_the_regulators_keys_are_dimensions(tmp_path):
    text = """observed = { command = "true", budget = ["1 GB/s", "none"], follow = [false, true] }
        regulator = { period = ["1 ms", "500 us"], reclaim = [false, true], best_effort = ["off", "spare"] }
    """
    assert dimensions(tmp_path, text) == {
        "observed_follow": "false, true",
        "observed_budget": "1000, none",
        "regulator_period": "1 ms, 500 µs",
        "regulator_reclaim": "false, true",
        "regulator_best_effort": "off, spare",
        "stressors": "0",
    }
    assert len(planned(tmp_path, text).points) == 32


def test_weights_divide_what_the_rates_leave(tmp_path):
    text = """observed = { access = "read", budget = "200 MB/s" }
        background.big = { access = "write", weight = 3 }
        stress = { command = "true", weight = 1 }
        stressors = [1, 2]
        regulator.guaranteed = "1200 MB/s"
    """
    rates = [regulation_of(point).phases[0].rates for point in planned(tmp_path, text).points]
    assert [[rate / 1e6 for rate in each] for each in rates] == [[200, 250, 750], [200, 200, 200, 600]]


def test_a_percentage_is_of_the_guaranteed_total_and_keeps_its_sign_as_a_coordinate(tmp_path):
    text = """observed = { access = "read", budget = ["12.5%", "100 MB/s"], write_budget = "5%" }
        stress = { command = "true", weight = 1 }
        stressors = 1
        regulator.guaranteed = "1200 MB/s"
    """
    plan = planned(tmp_path, text)
    assert plan.experiments[0].dimensions["observed_budget"] == ("12.5%", "100")
    phases = [regulation_of(point).phases[0] for point in plan.points]
    assert [[rate / 1e6 for rate in each.rates] for each in phases] == [[150, 1050], [100, 1100]]
    assert {each.write_rates for each in phases} == {(60 * 10**6, 0)}


def test_the_commands_by_hand_set_the_same_budgets(tmp_path):
    text = """observed = { command = "true", follow = true, weight = "priority" }
        stress = { access = "write", budget = "10%", write_budget = "62.5 MB/s" }
        stressors = 3
        regulator = { guaranteed = "1200 MB/s", reclaim = true }
    """
    (point,) = planned(tmp_path, text).points
    assert [re.search('"(.*)"', line)[1] for line in commands_by_hand(point)] == [
        *("period 1000 us", "counts reads", "write_budgets on", "reclaim on", "guaranteed 1200 MB/s"),
        *("cpu 1-3 120 MB/s", "cpu 1-3 writes 62.5 MB/s", "pid $$ weight priority"),
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [(PROGRAM, "regulator"), ('observed = { access = "read", budget = "9 MB/s" }', "pacing")],
)
def test_a_budget_is_refused_once_its_check_has_failed(tmp_path, text, name):
    plan = planned(tmp_path, text)

    def refuse(*failed):
        outcomes = tuple(Outcome(check=each, says="", verdict="fail") for each in failed)
        refuse_false_data(read_campaign(tmp_path / "c.toml"), plan, Verification(state="", outcomes=outcomes))

    refuse(*{"regulator", "pacing"} - {name})
    with pytest.raises(UnsupportedError, match=f"the check {name} of"):
        refuse(name)


@pytest.mark.parametrize(
    ("vendor", "family", "model", "events"),
    [
        ("GenuineIntel", 6, 0x55, {"reads": "cache-misses", "writes": "0x40f0"}),
        ("GenuineIntel", 6, 0x8F, {"reads": "cache-misses", "writes": "0x4023"}),
        ("GenuineIntel", 6, 0x97, {"reads": "cache-misses"}),
        ("AuthenticAMD", 25, 1, {"reads": "0x4844"}),
        ("AuthenticAMD", 23, 0x31, {}),
    ],
)
def test_an_x86_cpu_has_default_events_where_its_own_are_known(vendor, family, model, events):
    info = parse_cpuinfo(f"processor : 0\nvendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\n")
    assert {kind: each.event for kind, each in default_traffic(info).items()} == events


def test_the_regulator_is_built_only_where_it_is_used_and_then_no_loop_paces_itself(tmp_path):
    loop = 'observed = { access = "read", budget = "100 MB/s" }\n'
    paced, regulated = planned(tmp_path, loop), planned(tmp_path, loop + 'regulator.period = "2 ms"')
    assert (paced.groups[0].workload.budget, regulated.groups[0].workload.budget) == (10**8, 0)
    assert "policy.c" not in make_sources(paced.tables, "aarch64", "kernel", paced.additions)
    assert "policy.c" in make_sources(regulated.tables, "aarch64", "kernel", regulated.additions)
    assert regulated.points[0].timing.duration == 100 * 10**6


def test_the_regulators_counters_are_not_given_to_events(tmp_path):
    text = 'observed = { access = "read", events = [1, 2, 3, 4, 5] }\nregulator.counts = "%s"'
    plans = [planned(tmp_path, text % counts) for counts in ("reads", "both")]
    plans.append(planned(tmp_path, text.replace("events", 'write_budget = "9 MB/s", events') % "reads"))
    assert [plan.batches(plan.points[0]) for plan in plans] == [1, 2, 2]


def test_a_timeline_is_one_point_with_a_phase_for_each_case(tmp_path):
    text = f"""{READER}timeline = true\nsamples = 4
        cases.free = {{}}
        cases.held = {{ observed.budget = "5 MB/s", samples = 2 }}
        cases.lent = {{ regulator.reclaim = true }}"""
    (point,) = planned(tmp_path, text).points
    assert (point.timing.samples, point.timing.rounds) == (10, 1)
    phases = [(each.first_sample, each.reclaim, *each.rates) for each in regulation_of(point).phases]
    assert phases == [(0, False, 0), (4, False, 5 * 10**6), (6, True, 0)]


@pytest.mark.parametrize(
    ("port", "facts", "lacks"),
    [
        ("user", {}, ["the user port loads no module", "--engine kernel"]),
        ("kernel", {"pmus": ()}, ["no PMU for CPU 0-3"]),
        ("kernel", {"traffic": {}}, ["which event counts reads", "regulator: {reads:"]),
        ("user", {"traffic": {}}, ["loads no module", "which event counts reads"]),
    ],
)
def test_a_budget_that_cannot_be_enforced_is_refused_with_all_that_is_missing(tmp_path, port, facts, lacks):
    with pytest.raises(UnsupportedError) as refusal:
        planned(tmp_path, PROGRAM, port, **facts)
    assert "c.toml:2: observed.budget: the regulator cannot run here" in str(refusal.value)
    assert [lack for lack in lacks if lack not in str(refusal.value)] == []
    assert ("no PMU" in str(refusal.value)) == ("pmus" in facts)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('observed = { command = "true", budget = "0 MB/s" }', 2, "a budget of 0"),
        ('observed = { command = "true", budget = "1 kB/s" }', 2, "1 MB/s or more"),
        ('observed = { command = "true", budget = "1 MB/s" }\nregulator.period = "100 us"', 2, '"512 us"'),
        ('observed = { command = "true", weight = 2 }', 1, "weights need a total"),
        ('observed = { access = "read", budget = "25%" }', 2, "a percentage needs a total"),
        ('observed = { access = "read", budget = "125%" }', 2, "more than the whole"),
        ('observed = { access = "read", write_budget = "1 kB/s" }', 2, "1 MB/s or more"),
        ('observed = { access = "read", weight = "prio" }', 2, 'Or write "priority"'),
        (
            'observed = { access = "read", write_budget = "9 MB/s" }\nregulator.counts = "writes"',
            2,
            "already",
        ),
        (PROGRAM + 'regulator.guaranteed = "50 MB/s"', 3, "add up to 100 MB/s"),
        (READER + 'regulator = {}\nduration = "5 ms"', 4, 'duration = "50 ms"'),
        (READER + "regulator = {}\npasses = 500", 4, "at least 50 periods"),
        (READER + 'regulator.period = "1 s"', 3, "100 us to 100 ms"),
        (READER + "regulator.best_effort = true", 3, '"spare" or "proportional"'),
        (READER + "regulator.reclam = true", 3, 'Did you mean "reclaim"?'),
        (READER + 'regulator.reclaim = "same"', 3, "only a key of an activity"),
        (READER + "regulator = true", 3, "should be a table"),
        (READER + 'background.regulator = { access = "read" }', 3, "cannot name a background"),
        (READER + 'background.b = { access = "read", cpus = "observed" }', 3, "only a command or task"),
        (READER + 'timeline = true\ncases.a = {}\ncases.b.observed.size = "4K"', 3, "stop the activities"),
        (READER + "timeline = true\ncases.a = {}\ncases.b.seed = [1, 2]", 3, "differ in their lists"),
        (READER + "cases.a = {}\ncases.b.timeline = true", 4, "all cases form a timeline"),
        (READER + "timeline = true\nrounds = 2", 4, "run once"),
        ('observed = { task = "sort" }\ntimeline = true', 2, "observe a loop or a command"),
        ('observed = { command = "true", guest = "linus" }', 2, 'Did you mean "linux"?'),
        ('observed = { command = "true", guest = "linux", events = ["cycles"] }', 2, "a guest has no PMU"),
        ('observed = { command = "true", guest = "linux", heap = "ram" }', 2, "ordinary memory"),
        ('observed = { access = "read", guest = "linux" }', 2, 'unknown key "guest"'),
    ],
)
def test_bad_input_is_refused_at_its_line(tmp_path, text, line, cause):
    done = check(tmp_path, text, platform=WITH_GUEST)
    assert done.status == 2
    assert f"c.toml:{line}:" in done.err
    assert cause in done.err


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("regulator: {reads: {event: l2_refil, bytes: 64}}", 'unknown event "l2_refil"'),
        ("regulator: {reads: {event: 0x17}}", "bytes is missing"),
        ("guests: {linux: {kernel: Image, initramfs: /a}}", "no full path on the target"),
        ("guests: {linux: {kernel: /a, initramfs: /b, memory: 1M}}", "multiple of 2 MiB"),
    ],
)
def test_a_bad_descriptor_is_refused_at_its_line(tmp_path, keys, cause):
    (tmp_path / "lab.yaml").write_text(f"extends: zcu102\n{keys}\n")
    done = check(tmp_path, PROGRAM, platform=tmp_path / "lab.yaml")
    assert (done.status, "lab.yaml:2:" in done.err, cause in done.err) == (2, True, True), done.err


def test_a_point_is_measured_again_when_what_regulates_it_changes_and_no_other_is(tmp_path):
    def names(text, **facts):
        return PointNames(planned(tmp_path, text, **facts)).of(0).settings

    wider = {"traffic": {"reads": Traffic(event="L2D_CACHE_REFILL", bytes=128)}}
    changed = [
        names(PROGRAM),
        names(PROGRAM, **wider),
        names(PROGRAM.replace("100", "200")),
        names(PROGRAM.replace("budget", "follow = true, budget")),
        names(PROGRAM + "regulator.reclaim = true"),
        names(PROGRAM.replace("budget", 'write_budget = "9 MB/s", budget')),
        names(PROGRAM.replace("budget", 'write_budget = "8 MB/s", budget')),
        names(PROGRAM.replace("budget", 'weight = "priority", budget') + 'regulator.guaranteed = "100 MB/s"'),
        names('observed = { command = "true" }'),
    ]
    assert len(set(changed)) == len(changed)
    assert names(PROGRAM + "samples = 7") == names(PROGRAM)
    assert names(READER, **wider) == names(READER)
