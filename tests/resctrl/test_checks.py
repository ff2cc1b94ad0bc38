"""The checks `cache-ways` and `throttle`, on models of machines where limits hold, or do not."""

import pytest

from memscope.isolation.resctrl.partitions import partitioning_of
from tests.decisions.verify import model_hardware
from tests.decisions.verify.model_hardware import Hardware, HardwareLedger, outcome_with
from tests.resctrl.trees import ATOM, EPYC, XEON, machine_with

pytestmark = pytest.mark.parallel

FREE = 20e9


def outcome(name, folder, tree, limited, monkeypatch):
    """`limited` is what a loop moves in a partition, in bytes a second."""

    class Ledger(HardwareLedger):
        def _rate(self, point, work):
            return limited if partitioning_of(point) else FREE

    monkeypatch.setattr(model_hardware, "HardwareLedger", Ledger)
    return outcome_with(name, Hardware(), platform="rpi5", resctrl=machine_with(folder, tree).resctrl)


@pytest.mark.parametrize(
    ("name", "tree", "limited", "verdict"),
    [
        ("cache-ways", XEON, FREE / 3, "pass"),
        ("cache-ways", ATOM, FREE / 2, "pass"),
        ("cache-ways", XEON, FREE, "fail"),
        ("throttle", XEON, FREE / 4, "pass"),
        ("throttle", XEON, FREE, "fail"),
        ("throttle", EPYC, 1e9, "pass"),
        # It has an effect, and does not hold.
        ("throttle", EPYC, 2e9, "fail"),
        ("throttle", ATOM, FREE, "skipped"),
    ],
)
def test_a_check_passes_only_where_the_limit_holds(tmp_path, monkeypatch, name, tree, limited, verdict):
    found = outcome(name, tmp_path, tree, limited, monkeypatch)
    assert found.verdict == verdict, found
    assert ("has no effect" in found.cause) == (verdict == "fail")
