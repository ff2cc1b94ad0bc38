"""A descriptor without its secrets means what it did, less those."""

import json
from types import SimpleNamespace

import pytest

from memscope.bundle.descriptors import pack_descriptor
from memscope.machine.descriptor import Descriptor
from memscope.machine.platform import load_platform, shipped_platforms
from memscope.machine.withholding import without_secrets

PRIVATE = {"connect", "power", "kernel", "toolchain", "setup", "teardown"}
BASE = """
extends: zcu102
Connect: {SSH: loginSecret@board, identity: ~/keySecret}
Setup: mount -o password=setupSecret
teardown: teardownSecret
power: {cycle: pdu --token powerSecret}
kernel: {build: /home/userSecret/linux}
toolchain: {cc: gcc -DKEY=flagSecret}
slurm: {account: accountSecret, partition: lab}
devices: {codec: {Command: commandSecret, ready: readySecret, settle: 5 ms}}
guests: {rt: {kernel: /Image, initramfs: /initrd, append: guestSecret}}
pools: {bram: {base: 0xa0000000}, ocm: null}
"""


def packed(platform, folder):
    files = json.loads(json.dumps(without_secrets(platform)))
    descriptor = pack_descriptor(
        SimpleNamespace(descriptor=files, engine="user"), platform, folder / "packed"
    )
    return load_platform(str(descriptor.path)), descriptor.withheld


def test_secrets_are_withheld_and_named_and_all_else_stays(tmp_path):
    (tmp_path / "base.yaml").write_text(BASE)
    (tmp_path / "lab.yaml").write_text(f"extends: {tmp_path}/base.yaml\ngovernor: performance")
    own = load_platform(str(tmp_path / "lab.yaml"))
    shared, withheld = packed(own, tmp_path)
    texts = json.dumps(without_secrets(own)) + "".join(each.text for each in shared.documents)
    assert "Secret" not in texts and str(tmp_path) not in texts
    partly = {"slurm.account", "devices.codec.command", "devices.codec.ready", "guests.rt.append"}
    assert set(withheld) == PRIVATE | partly
    assert {getattr(shared.descriptor, key) for key in PRIVATE} == {None}
    for key in Descriptor.model_fields.keys() - PRIVATE - {"extends", "engine", "slurm", "devices", "guests"}:
        assert getattr(shared.descriptor, key) == getattr(own.descriptor, key)
    assert (shared.descriptor.devices["codec"].settle, shared.descriptor.slurm.partition) == (5e6, "lab")
    # A range that only the shipped file gives must not become one that the user has enabled.
    assert [shared.origins.is_users("pools", name, "base") for name in ("bram", "pl-dram")] == [True, False]


@pytest.mark.parametrize("name", ["host", "qemu-arm64", "zcu102"])
def test_a_shipped_descriptor_is_only_named_and_ssh_is_never_taken_for_this_machine(name, tmp_path):
    own = load_platform(name)
    assert without_secrets(own) == ({"extends": name},)
    assert packed(own, tmp_path)[0].descriptor.connect == own.descriptor.connect
    assert packed(load_platform(name, ssh="root@board"), tmp_path)[0].descriptor.connect is None


def test_a_users_copy_of_an_emulated_board_is_still_reached(tmp_path):
    (tmp_path / "mine.yaml").write_text(shipped_platforms()["qemu-arm64"].read_text())
    own = load_platform(str(tmp_path / "mine.yaml"))
    assert packed(own, tmp_path)[0].descriptor.connect.qemu.cpu == own.descriptor.connect.qemu.cpu
