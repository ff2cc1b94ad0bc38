"""What `cache_ways` and `throttle` come to on Intel's, AMD's and Arm's resctrl."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from memscope.campaign.reading import read_campaign
from memscope.errors import InputError, UnsupportedError
from memscope.isolation.mechanism import commands_by_hand
from memscope.isolation.resctrl.offer import throttle_steps, way_counts
from memscope.isolation.resctrl.partitions import partitioning_of
from memscope.machine.descriptor import Descriptor
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.results.identity import PointNames, state_digest
from memscope.results.verification import Outcome, Verification
from memscope.workflow.false_data import refuse_false_data
from tests.campaign.user import check, written
from tests.resctrl.trees import (
    ATOM,
    EPYC,
    HASWELL_WITH_CDP,
    NEOVERSE,
    XEON,
    bandwidth,
    machine_with,
    planned,
    read_under,
    write_all,
)

pytestmark = pytest.mark.parallel

MANUAL = (Path(__file__).parents[2] / "docs/resctrl.md").read_text("utf-8")
THEIRS = replace(XEON, others={"db/cpus_list": "2-3", "mon_groups/watched/cpus_list": "1"})


def pair(observed="", stress=""):
    keys = [f'{{ access = "read"{", " * bool(own)}{own} }}' for own in (observed, stress)]
    return f"observed = {keys[0]}\nstress = {keys[1]}\nstressors = 3\n"


def schemata(plan, point=0):
    partitioning = partitioning_of(plan.points[point])
    return {each.role: each.schemata(partitioning.offer) for each in partitioning.partitions}


@pytest.mark.parametrize(
    ("tree", "observed", "stress", "expected"),
    [
        (XEON, "cache_ways = 8", "cache_ways = 2", [["L3:0=ff;1=ff"], ["L3:0=600;1=600"]]),
        (XEON, 'cache_ways = "50%"', 'cache_ways = "other"', [["L3:0=1f;1=1f"], ["L3:0=7e0;1=7e0"]]),
        (XEON, 'cache_ways = "2-3"', 'cache_ways = "same"', [["L3:0=c;1=c"], ["L3:0=c;1=c"]]),
        (XEON, "", 'cache_ways = "0x30", throttle = "20%"', [["L3:0=30;1=30", "MB:0=20;1=20"]]),
        # The kernel's documentation writes 16 for 2 GB/s, and 64 for 8.
        (EPYC, 'throttle = "8 GB/s"', 'throttle = "2 GB/s"', [["MB:0=64;1=64"], ["MB:0=16;1=16"]]),
        (EPYC, 'cache_ways = "4-7"', 'cache_ways = "other"', [["L3:0=f0;1=f0"], ["L3:0=ff0f;1=ff0f"]]),
        (HASWELL_WITH_CDP, "cache_ways = 2", "", [["L3DATA:0=3", "L3CODE:0=3"]]),
        (ATOM, "", "cache_ways = 0.25", [["L2:0=c0;1=c0"]]),
        (NEOVERSE, 'cache_ways = "0,2"', 'throttle = "6%"', [["L3:1=5"], ["MB:1=6"]]),
    ],
)
def test_the_schemata_are_in_the_machines_own_terms(tmp_path, tree, observed, stress, expected):
    assert list(schemata(planned(tmp_path, tree, pair(observed, stress))).values()) == expected


def test_the_keys_are_dimensions_and_each_setting_is_a_point_of_its_own(tmp_path):
    stress = 'cache_ways = [1, "100%", "none"], throttle = { from = "10%", to = "30%", step = "20%" }'
    plan = planned(tmp_path, XEON, pair(stress=stress))
    dimensions = plan.experiments[0].dimensions
    assert dimensions["stress_cache_ways"] == ("1", "100%", "none")
    assert dimensions["stress_throttle"] == ("10%", "30%")
    assert len({PointNames(plan).of(point).settings for point in range(len(plan.points))}) == 6


def test_a_point_without_a_limit_is_the_point_that_it_was_without_the_keys(tmp_path):
    swept = planned(tmp_path, XEON, pair(stress="cache_ways = 1").replace("= 3", "= [0, 3]"))
    plain = planned(tmp_path, XEON, 'observed = { access = "read" }')
    assert PointNames(swept).of(0) == PointNames(plain).of(0)
    assert not [each for each in plain.additions if each.agent]
    unread = plain.machine.model_copy(update={"resctrl": None})
    descriptor = Descriptor()
    assert state_digest(plain.machine, descriptor, "user") == state_digest(unread, descriptor, "user")


def test_a_timeline_keeps_its_partitions_and_cannot_change_them(tmp_path):
    text = pair("cache_ways = 2") + 'timeline = true\ncases.a = {}\ncases.b.stress.budget = "5 MB/s"\n'
    zcu102 = load_platform("zcu102")
    machine = machine_with(tmp_path, XEON).model_copy(update={"traffic": zcu102.descriptor.traffic_facts})

    def plan(more=""):
        return make_plan(read_campaign(written(tmp_path, text + more)).experiments, machine, None, "kernel")

    assert schemata(plan()) == {"observed": ["L3:0=3;1=3"]}
    with pytest.raises(InputError, match="would have to stop the activities"):
        plan("cases.b.observed.cache_ways = 3")


@pytest.mark.parametrize(
    ("tree", "observed", "stress", "line", "words"),
    [
        (XEON, "cache_ways = 12", "", 2, "Use from 1 to 11"),
        (XEON, 'cache_ways = "5%"', "", 2, "0 of the 11 ways"),
        (XEON, 'cache_ways = "9-11"', "", 2, "no way 11"),
        (XEON, 'cache_ways = "0,2"', "", 2, "have a gap"),
        (XEON, 'cache_ways = "4-7"', 'cache_ways = "other"', 3, "0-3,8-10 have a gap"),
        (XEON, "cache_ways = 11", 'cache_ways = "other"', 3, "leaves none"),
        (XEON, "", 'cache_ways = "other"', 3, "that has them all"),
        (XEON, 'cache_ways = "other"', "", 2, "that has them all"),
        (XEON, "cache_ways = 0", "", 2, "from 1 to 32"),
        (XEON, 'cache_ways = "3-1"', "", 2, "names no ways"),
        (XEON, "", 'throttle = "25%"', 3, "Use 20% or 30%"),
        (XEON, "", 'throttle = "1%"', 3, "Use 10%."),
        (XEON, "", 'throttle = "2 GB/s"', 3, "a percentage, and no rate"),
        (XEON, "", "throttle = 50", 3, "no unit"),
        (XEON, "", 'throttle = "0%"', 3, "lets nothing run"),
        (EPYC, "", 'throttle = "50%"', 3, "a rate, and no percentage"),
        (EPYC, "", 'throttle = "200 MB/s"', 3, "Use 125 MB/s or 250 MB/s"),
        (EPYC, "", 'throttle = "300 GB/s"', 3, "Use 256000 MB/s"),
        (HASWELL_WITH_CDP, 'cache_ways = "5-5"', "", 2, "2 adjacent ways"),
        (HASWELL_WITH_CDP, "cache_ways = 2", "cache_ways = 2", 3, "has 1 to spare"),
        (ATOM, 'throttle = "10%"', "", 2, "limits no bandwidth"),
        (replace(XEON, options="rw,mba_MBps"), 'throttle = "10%"', "", 2, "mba_MBps"),
        (
            replace(XEON, info=XEON.info | bandwidth(2**32 - 256, 2**32 - 256)),
            'throttle = "10%"',
            "",
            2,
            "no value",
        ),
        (THEIRS, "", "cache_ways = 2", 3, 'CPU 1 belongs to the resctrl group "mon_groups/watched"'),
        (THEIRS, "cache_ways = 2, cpus = 3", "", 2, 'CPU 3 belongs to the resctrl group "db"'),
    ],
)
def test_what_the_machine_cannot_set_is_refused_at_its_line(tmp_path, tree, observed, stress, line, words):
    with pytest.raises(InputError) as refusal:
        planned(tmp_path, tree, pair(observed, stress))
    assert f"c.toml:{line}:" in str(refusal.value)
    assert words in str(refusal.value)


def test_a_program_may_run_on_a_cpu_of_another_group_since_it_takes_no_cpu_from_it(tmp_path):
    plan = planned(tmp_path, THEIRS, 'observed = { command = "true", cpus = 3, cache_ways = 1 }')
    assert partitioning_of(plan.points[0]).partitions[0].by_task
    assert commands_by_hand(plan.points[0])[-1].startswith("echo $$ > /sys/fs/resctrl/observed/tasks")


def test_a_program_on_a_limited_loops_cpu_needs_limits_of_its_own(tmp_path):
    text = 'observed = { access = "read", cache_ways = 2 }\n'
    text += 'background.b = { command = "yes", cpus = "observed"%s }'
    with pytest.raises(InputError, match="would share its limits"):
        planned(tmp_path, XEON, text % "")
    assert set(schemata(planned(tmp_path, XEON, text % ', cache_ways = "100%"'))) == {"observed", "b"}


def test_a_login_in_another_group_cannot_limit_loops_of_the_user_port(tmp_path):
    machine = machine_with(tmp_path, XEON)
    machine = machine.model_copy(update={"resctrl": machine.resctrl.model_copy(update={"own_group": "db"})})
    experiments = read_campaign(written(tmp_path, pair("cache_ways = 2"))).experiments
    assert make_plan(experiments, machine, None, "kernel").points
    with pytest.raises(UnsupportedError, match='login is in the resctrl group "db"'):
        make_plan(experiments, machine, None, "user")


def test_groups_of_others_count_against_the_spare_ones_and_left_ones_of_ours_do_not(tmp_path):
    tree = replace(THEIRS, others=THEIRS.others | {"memscope-0/cpus_list": "0"})
    offer = machine_with(tmp_path, tree).resctrl
    assert (offer.spare_groups, sorted(offer.taken_cpus)) == (8 - 2, [1, 2, 3])


def test_a_pseudo_locked_group_has_no_cpu_although_it_lists_them(tmp_path):
    tree = replace(THEIRS, others=THEIRS.others | {"db/mode": "pseudo-locked"})
    assert sorted(machine_with(tmp_path, tree).resctrl.taken_cpus) == [1]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"proc/filesystems": "nodev\tsysfs"}, "has no resctrl"),
        ({"proc/mounts": "resctrl /mnt/rdt resctrl rw 0 0"}, "mount --bind /mnt/rdt"),
        ({"sys/fs/resctrl/info/L3_MON/mon_features": "llc_occupancy"}, "only monitors"),
    ],
)
def test_a_machine_without_usable_resctrl_says_why(tmp_path, files, words):
    write_all(tmp_path, {"proc/filesystems": "nodev\tresctrl"} | files)
    assert words in " ".join(read_under(tmp_path).lack)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (pair("cache_ways = 2"), "only the machine itself can tell"),
        ('observed = { device = "dma:any", access = "copy", throttle = "10%" }', "no device"),
    ],
)
def test_a_descriptor_alone_and_a_device_are_refused(tmp_path, text, words):
    done = check(tmp_path, text)
    assert (done.status, words in done.err) == (2, True), done.err


def test_the_steps_on_offer(tmp_path):
    xeon, epyc, atom = (machine_with(tmp_path / str(n), tree) for n, tree in enumerate((XEON, EPYC, ATOM)))
    assert [list(way_counts(each)) for each in (xeon, epyc)] == [list(range(1, 12)), list(range(1, 17))]
    assert throttle_steps(xeon) == [f"{tenths}0%" for tenths in range(1, 10)]
    assert (throttle_steps(epyc)[:2], len(throttle_steps(epyc))) == (["125 MB/s", "250 MB/s"], 2047)
    assert throttle_steps(atom) == []


def test_the_commands_by_hand(tmp_path):
    (point,) = planned(tmp_path, XEON, pair(stress='cache_ways = 2, throttle = "10%"')).points
    assert commands_by_hand(point)[1:] == [
        "mkdir /sys/fs/resctrl/stress",
        "echo 'L3:0=600;1=600' > /sys/fs/resctrl/stress/schemata",
        "echo 'MB:0=10;1=10' > /sys/fs/resctrl/stress/schemata",
        "echo 1-3 > /sys/fs/resctrl/stress/cpus_list",
    ]


@pytest.mark.parametrize(
    ("keys", "own", "other"),
    [("cache_ways = 2", "cache-ways", "throttle"), ('throttle = "10%"', "throttle", "cache-ways")],
)
def test_a_key_is_refused_until_its_own_check_has_passed(tmp_path, keys, own, other):
    plan = planned(tmp_path, XEON, pair(keys))

    def refuse(**verdicts):
        outcomes = tuple(Outcome(check=name, says="", verdict=each) for name, each in verdicts.items())
        refuse_false_data(read_campaign(tmp_path / "c.toml"), plan, Verification(state="", outcomes=outcomes))

    refuse(**{own: "pass", other: "fail"})
    for verdicts in ({other: "pass"}, {own: "fail", other: "pass"}):
        with pytest.raises(UnsupportedError, match=own):
            refuse(**verdicts)


@pytest.mark.parametrize("text", re.findall(r"(?ms)^```toml\n(.*?)^```", MANUAL))
def test_the_manuals_example_plans(tmp_path, text):
    assert len(planned(tmp_path, XEON, text).points) > 1
