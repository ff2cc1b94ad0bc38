"""Refuses a program that cannot run in its guest, and names what the guest boots."""

import hashlib
from collections.abc import Mapping

from memscope.build.sources import Sources, fixed_files
from memscope.errors import BadValueError, LackingError, suggest
from memscope.machine.model import Machine
from memscope.planner.lookup import FILE, Lookup
from memscope.planner.plan import GuestBoot
from memscope.resources import shipped

_HOST_ONLY = {
    "heap": "a guest's memory is ordinary memory of the host",
    "pages": "a guest's memory is ordinary memory of the host",
    "events": "a guest has no PMU",
}


def _checksum_on_target(name: str, path: str, lookup: Lookup) -> bytes:
    if not (found := lookup(f"{FILE}{path}")):
        raise LackingError(
            f'guest "{name}" boots {path}, which is no readable file on the target',
            "Copy it there, or correct the descriptor.",
            "guest",
        )
    return found


def guest_boot(machine: Machine, given: Mapping[str, object], lookup: Lookup | None) -> GuestBoot:
    """`given` has the activity's keys that are set."""
    name = str(given["guest"])
    for key, reason in _HOST_ONLY.items():
        if given.get(key):
            raise BadValueError(reason, "Remove the key, or the guest.", key)
    if machine.arch != "aarch64":
        raise LackingError(
            f"memscope boots guests on aarch64 only, and this is {machine.arch}",
            "Start the guest yourself, and limit its process through debugfs:"
            f" see {shipped('docs') / 'regulation.md'}.",
            "guest",
        )
    if name not in machine.guests:
        remedy = suggest(name, machine.guests) if machine.guests else "Describe it under `guests`."
        raise LackingError(f'the descriptor has no guest "{name}"', remedy, "guest")
    guest = machine.guests[name]
    if lookup and lookup(f"{FILE}/dev/kvm") is None:
        raise LackingError(
            "this machine has no /dev/kvm", "It needs CONFIG_KVM, and a kernel that starts at EL2.", "guest"
        )
    sums = hashlib.sha256()
    if lookup:
        for path in (guest.kernel, guest.initramfs):
            sums.update(_checksum_on_target(name, path, lookup))
    return GuestBoot(name, guest.kernel, guest.initramfs, guest.memory, guest.append, sums.hexdigest())


def guest_sources() -> Sources:
    """A guest asks for a rate in the words that debugfs takes, so it needs that parser."""
    regulator = fixed_files("kmod/regulator")
    parser = {name: text for name, text in regulator.items() if name.startswith("limits_parse")}
    return Sources(agent=fixed_files("agent/guest") | parser)
