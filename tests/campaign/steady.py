"""The command `memscope`, on a machine whose controls are what a test says."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from unittest import mock

from memscope.cli.main import main
from memscope.runner.controls import ControlLog

APART = {"handoff": 200, "nearby": 110, "borrowed": 105}
"""What two virtual CPUs show when the hypervisor has put them under different caches."""


def controls_that_read(machine: Callable[[], Mapping[str, float]] = dict) -> AbstractContextManager:
    """A hypervisor may move the CPUs at any time. Instead, `machine` says what differs from the usual."""

    real = ControlLog._ask

    def ask(log, cpus, spin):
        if log._plan.machine.emulated:
            return real(log, cpus, spin)
        now = {
            "clock": 3000,
            "throughput": 12_000,
            "latency": 100,
            "handoff": 50,
            "nearby": 25,
            "own": 15,
            "borrowed": 15,
            **machine(),
        }
        partner = {name: now.pop(name) for name in ("handoff", "nearby", "own", "borrowed")}
        partners = [{"cpu": cpu, "sibling": False, **partner} for cpu in cpus.partners]
        return {"cpu": cpus.observed, **now, "partners": partners}

    return mock.patch.object(ControlLog, "_ask", ask)


if __name__ == "__main__":
    with controls_that_read():
        raise SystemExit(main())
