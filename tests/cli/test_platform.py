import json
import os

import pytest

from memscope.cli.platform import app
from memscope.errors import InputError
from tests.campaign.user import memscope
from tests.shared_data import shared_data


@pytest.fixture
def output(capsys):
    def run(*words):
        app([str(word) for word in words], result_action="return_value", exit_on_error=False)
        return capsys.readouterr().out

    return run


def test_list_names_every_kind_of_platform(output):
    assert {"host", "zcu102", "qemu-arm64"} <= {line.split()[0] for line in output("list").splitlines()}


def test_show_gives_what_a_file_adds_and_what_it_inherits(output, tmp_path):
    (tmp_path / "lab.yaml").write_text('extends: zcu102\nconnect: {ssh: root@board}\ndescription: "a\\e[2J"')
    text = output("show", tmp_path / "lab.yaml")
    assert all(words in text for words in ("ssh root@board", "4 × Cortex-A53", "0x500000000–0x50fffffff"))
    assert "\x1b" not in text


def test_show_gives_the_colours_and_the_map_of_banks(output, tmp_path):
    (tmp_path / "lab.yaml").write_text("extends: zcu102\nbanks: {map: [13, [14, 18]], pools: [ram, dram]}")
    text = " ".join(output("show", tmp_path / "lab.yaml").split())
    assert "colours 16 with 4 KiB pages banks 4 in ram, dram, by the address bits 13, 14^18" in text


def test_probe_lists_this_machines_cpus_caches_and_pools_as_json(output):
    facts = json.loads(output("probe", "--json"))
    assert {cpu["id"] for cpu in facts["cpus"]} >= os.sched_getaffinity(0)
    assert (facts["caches"][0]["level"], facts["pools"][0]["name"]) == (1, "ram")


def test_probe_offers_to_measure_caches_until_a_descriptor_gives_them(output):
    tree = shared_data("devicetree", "zynqmp.dts")
    assert "campaign run cache-edges" in output("probe", "--device-tree", tree)
    text = output("probe", "--platform", "zcu102", "--device-tree", tree)
    assert "1 MiB" in text
    assert "campaign run cache-edges" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--root", "."], "no CPUs are listed"),
        (["--root", "absent"], "cannot be read"),
        (["--device-tree", "."], "cannot be read"),
        (["--root", ".", "--ssh", "a"], "one or the other"),
        (["zcu102"], "not how to reach it"),
    ],
)
def test_probe_refuses_what_it_cannot_read(output, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        output("probe", *words)


def test_setup_has_nothing_to_fetch_for_the_host(output):
    assert "nothing to fetch" in output("setup")


def test_doctor_fails_when_no_campaign_could_run(tmp_path):
    (tmp_path / "lab.yaml").write_text("connect: local\ntoolchain: no-such-\n")
    done = memscope("platform", "doctor", tmp_path / "lab.yaml")
    assert (done.status, "lab is not ready: compiler" in done.err) == (1, True)
    assert "no program no-such-gcc" in done.out
