"""The agent on this machine, with a plain folder in place of an EPYC's resctrl and its monitors."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from memscope.isolation import resctrl
from memscope.workflow import job
from tests.campaign.user import CPUS, M, dataset, needs_two_cpus, run_to_datasets, visits, written
from tests.resctrl.trees import EPYC, lay_out, read_under, write_all

pytestmark = needs_two_cpus

# The administrator has taken two ways from the default group, and has a group of their own.
TREE = replace(
    EPYC,
    schemata=EPYC.schemata.replace("0=ffff", "0=3fff"),
    others={"db/cpus_list": "", "db/schemata": "L3:0=c000;1=c000"},
)
NEW_GROUP = {
    "schemata": EPYC.schemata,
    "size": f"    MB:0=2048;1=2048\n    L3:0={8 * M};1={8 * M}",
    "tasks": "",
    "cpus_list": "",
    "mon_data/mon_L3_00/llc_occupancy": 5 * M,
    "mon_data/mon_L3_00/mbm_total_bytes": 1 << 40,
    "mon_data/mon_L3_01/llc_occupancy": "Unavailable",
    "mon_data/mon_L3_01/mbm_total_bytes": "Unavailable",
}
COUNTER = "root/sys/fs/resctrl/memscope-0/mon_data/mon_L3_00/mbm_total_bytes"
# AMD's counters have 44 bits, and count lines.
WHOLE_RANGE = 64 << 44
CAMPAIGN = f"""
[experiment.loop]
observed = {{ access = "read", size = "64K", cache_ways = 4, throttle = "2 GB/s" }}
samples = 2
rounds = 1

[experiment.program]
observed = {{ command = "sleep 0.01", throttle = "250 MB/s" }}
samples = 3
rounds = 1

[experiment.unavailable]
observed = {{ access = "read", size = "64K", cache_ways = 1, cpus = {CPUS[-1]} }}
samples = 1

[experiment.reset]
observed.command = "echo $(($(cat {COUNTER}) + {WHOLE_RANGE})) >{COUNTER}"
observed.directory = "."
observed.cache_ways = 2
samples = 1
"""
# One group that a killed agent has left, and one of the administrator's with a similar name.
LEFT = {"memscope-2/cpus_list": "900", "memscope-2/tasks": "", "memscope-2nd/cpus_list": ""}


def measure(folder, text, later=None):
    """The last CPU has the L3 whose monitors give nothing. The files `later` come after the probe."""
    tree = lay_out(folder / "root", TREE, (CPUS[0], 9999, CPUS[-1]))
    write_all(tree.parent / "group", NEW_GROUP)
    (tree.parent / "removed").mkdir()
    compiler = ["cc", f'-DRESCTRL_FOLDER="{tree}"', "-include", str(Path(__file__).with_name("plain_tree.h"))]
    keys = {"extends": "host", "engine": "user", "toolchain": {"cc": shlex.join(compiler)}}
    (folder / "epyc.yaml").write_text(json.dumps(keys))
    offer = read_under(folder / "root")
    write_all(tree, later or {})
    with (
        mock.patch.object(resctrl, "read_resctrl", return_value=offer),
        mock.patch.object(job, "refuse_false_data"),
    ):
        done = run_to_datasets(written(folder, text), "--platform", folder / "epyc.yaml")
    return done, folder / "results/c/epyc", tree


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    done, results, tree = measure(tmp_path_factory.mktemp("epyc"), CAMPAIGN, LEFT)
    assert done.status == 0, done.out + done.err
    return results, tree


def partition_with(results, line):
    (found,) = (
        part for visit in visits(results) for part in visit.get("partitions", ()) if line in part["asked"]
    )
    return found


def test_what_was_granted_is_read_back_in_amds_units(measured):
    data = dataset(measured[0], "loop").squeeze()
    assert (data["observed_cache_ways"].item(), data["observed_throttle"].item()) == (4, 2000)
    assert data["observed_granted_ways"].values.tolist() == [4, 4]
    assert data["observed_granted_cache"].values.tolist() == [8 * M, 8 * M]
    assert data["observed_granted_bandwidth"].values.tolist() == [2000, 2000]


def test_a_loop_has_one_reading_of_its_own_l3_for_the_visit(measured):
    data = dataset(measured[0], "loop").squeeze()
    (reading,) = partition_with(measured[0], "MB:0=16;1=16")["readings"]
    assert reading["moved"] == 3_000_000
    assert data["observed_monitored_occupancy"].values.tolist() == [5 * M, 5 * M]
    assert data["observed_monitored_bandwidth"].values == pytest.approx(3 / (reading["span"] / 1e9))


def test_a_program_has_a_reading_around_each_run(measured):
    data = dataset(measured[0], "program").squeeze()
    spans = [reading["span"] for reading in partition_with(measured[0], "MB:0=2;1=2")["readings"]]
    assert data["observed_monitored_bandwidth"].values == pytest.approx([3e9 / span for span in spans])
    assert (data["elapsed"].values < spans).all()


def test_a_monitor_that_has_no_number_gives_none_and_not_zero(measured):
    data = dataset(measured[0], "unavailable")
    assert data["observed_monitored_occupancy"].isnull().all()
    assert data["observed_monitored_bandwidth"].isnull().all()
    assert (data["observed_granted_ways"] == 1).all()


def test_a_reset_that_the_kernel_took_for_an_overflow_is_no_traffic(measured):
    data = dataset(measured[0], "reset")
    assert data["observed_monitored_bandwidth"].isnull().all()
    assert (data["observed_monitored_occupancy"] == 5 * M).all()


def test_loops_join_by_their_cpus_and_programs_by_themselves_and_all_groups_go(measured):
    _, tree = measured
    members = {
        tuple((group / name).read_text().strip() for name in ("cpus_list", "tasks"))
        for group in tree.parent.glob("removed/*/group")
    }
    assert members == {(str(CPUS[0]), ""), (str(CPUS[-1]), ""), ("", "0"), ("900", "")}
    assert sorted(each.name for each in tree.iterdir()) == ["db", "info", "memscope-2nd", "schemata"]
    assert (tree / "schemata").read_text() == f"{TREE.schemata}\n"
    assert (tree / "db/schemata").read_text() == "L3:0=c000;1=c000\n"


def test_what_was_not_asked_for_is_as_in_the_default_group(measured):
    assert "L3:0=3fff;1=ffff" in partition_with(measured[0], "MB:0=2;1=2")["schemata"]
    assert "3fff" not in partition_with(measured[0], "MB:0=16;1=16")["schemata"]


def test_a_pseudo_locked_group_keeps_no_cpu_from_a_loop(tmp_path):
    text = 'observed = { access = "read", size = "64K", cache_ways = 4 }\nsamples = 1'
    done, *_ = measure(tmp_path, text, {"db/cpus_list": str(CPUS[0]), "db/mode": "pseudo-locked"})
    assert done.status == 0, done.out + done.err


def test_a_cpu_that_another_group_got_after_the_probe_is_left_to_it(tmp_path):
    text = 'observed = { access = "read", size = "64K", cache_ways = 4 }\nsamples = 1'
    done, _, tree = measure(tmp_path, text, {"db/cpus_list": f"{CPUS[0]}-{CPUS[0] + 1},900"})
    assert done.status == 1
    assert f'CPU {CPUS[0]} belongs to the resctrl group "db"' in done.out + done.err
    assert not list(tree.parent.glob("removed/*"))
