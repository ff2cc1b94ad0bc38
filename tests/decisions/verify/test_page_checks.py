"""The checks of colours and banks, on made-up records of boards whose true geometry is given here."""

import pytest

from memscope.campaign.reading import read_campaign
from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.check import all_checks
from memscope.decisions.verify.run import run_checks
from memscope.errors import UnsupportedError
from memscope.planner.planner import make_plan
from memscope.results.verification import Verification
from memscope.workflow.false_data import refuse_false_data
from tests.campaign.user import written
from tests.decisions.verify import model_hardware
from tests.decisions.verify.model_hardware import Hardware, HardwareChain, HardwareLedger

M = 1 << 20


@pytest.fixture
def verify(monkeypatch):
    """On a board with a last cache of 1 MiB, where only `real_banks` of a bank's number count."""

    def run(name, *, indexes_plainly=True, real_banks=0b111, platform="rpi4"):
        class Ledger(HardwareLedger):
            def _rate(self, point, work):
                used = [each.workload for each in self.plan.groups_of(point) if each.workload.size]
                own, *others = (self.plan.tables.pools[each.pool] for each in used)
                if others:
                    return 1e9 if (own.banks[0] ^ others[0].banks[0]) & real_banks else 0.3e9
                room = M * len(own.colours) / own.colour_count if indexes_plainly else M
                return 5e9 if work.size <= room else 1e9

        monkeypatch.setattr(model_hardware, "HardwareLedger", Ledger)
        chain = HardwareChain(Hardware(), platform)
        (outcome,) = run_checks(Bench(chain), [each for each in all_checks() if each.name == name])
        return chain.machine, outcome

    return run


@pytest.mark.parametrize("name", ["colours", "banks"])
def test_a_sound_board_passes_and_only_then_runs_a_campaign(verify, tmp_path, name):
    machine, outcome = verify(name)
    assert outcome.verdict == "pass"
    campaign = read_campaign(written(tmp_path, f'observed = {{ access = "read", {name} = "50%" }}'))
    plan = make_plan(campaign.experiments, machine, None, "kernel")
    refuse_false_data(campaign, plan, Verification(state="", outcomes=(outcome,)))
    with pytest.raises(UnsupportedError, match=f"--only {name}"):
        refuse_false_data(campaign, plan, Verification(state=""))


def test_a_cache_that_hashes_fails(verify):
    assert verify("colours", indexes_plainly=False)[1].verdict == "fail"


def test_one_wrong_entry_of_a_map_fails_and_is_named(verify):
    _, outcome = verify("banks", real_banks=0b101)
    assert outcome.verdict == "fail"
    assert [number.says[-20:] for number in outcome.numbers if number.verdict == "fail"] == [
        "(entry 2 of the map)"
    ]


def test_without_a_map_the_check_says_so(verify):
    _, outcome = verify("banks", platform="zcu102")
    assert (outcome.verdict, "no map" in outcome.cause) == ("skipped", True)
