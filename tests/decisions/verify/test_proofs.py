"""A mechanism is used only once its check has passed, unless its results show its effect by themselves."""

from dataclasses import replace

import pytest

from memscope.campaign.reading import read_campaign
from memscope.errors import UnsupportedError
from memscope.isolation.mechanism import Proof, mechanisms
from memscope.planner.planner import make_plan
from memscope.resources import verify_folder
from memscope.results.verification import Verification
from memscope.workflow.false_data import refuse_false_data
from tests.campaign.user import written
from tests.decisions.made_up import board
from tests.decisions.verify.test_kept import outcome

WALL = Proof("walls", "wall", "two walls")


def checked(verdict, basis=WALL.basis):
    return outcome(verdict, "walls").model_copy(update={"basis": basis})


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    campaign = read_campaign(written(tmp_path, 'observed = { access = "read" }'))

    def run(*outcomes, proof=WALL, folder=tmp_path, **facts):
        monkeypatch.setattr(mechanisms()["pacing"], "proofs", lambda _: iter([proof]))
        machine = board("zcu102").machine.model_copy(update=facts)
        plan = make_plan(campaign.experiments, machine, None, "kernel")
        moved = replace(campaign, document=replace(campaign.document, path=folder / "c.toml"))
        refuse_false_data(moved, plan, Verification(state="", outcomes=outcomes))

    return run


@pytest.mark.parametrize(
    ("outcomes", "said"),
    [
        ([], "has not run here.*--only walls"),
        ([outcome("pass", "flush")], "has not run here"),
        ([checked("unclear")], "was unclear on 2026-01-02"),
        ([checked("skipped")], "was skipped on 2026-01-02"),
        ([checked("pass", "one wall")], "ran before the descriptor had two walls"),
        ([checked("fail")], "failed on 2026-01-02.*Mend the bitstream"),
    ],
)
def test_only_a_pass_lets_it_be_used_but_on_an_emulator_and_in_verify(attempt, outcomes, said):
    with pytest.raises(UnsupportedError, match=f"(?s)uses `wall`.*{said}"):
        attempt(*outcomes)
    attempt(*outcomes, checked("pass"))
    attempt(*outcomes, emulated=True)
    attempt(*outcomes, folder=verify_folder())


def test_one_whose_results_show_its_effect_is_refused_only_after_a_failure(attempt):
    proof = WALL._replace(must_have_passed=False)
    attempt(proof=proof)
    attempt(checked("unclear"), proof=proof)
    with pytest.raises(UnsupportedError, match="failed"):
        attempt(checked("fail"), proof=proof)
