"""Refuses a campaign whose data `platform verify` has shown to be false, or has yet to vouch for."""

from memscope.campaign.reading import Campaign
from memscope.errors import Location, UnsupportedError
from memscope.isolation.mechanism import Proof, mechanisms
from memscope.planner.plan import Plan
from memscope.resources import verify_folder
from memscope.results.verification import Falsified, Outcome, Verification


def _used_by(plan: Plan) -> Falsified:
    isolations = plan.isolations(range(len(plan.points)))
    meters = (meter for mechanism, own in isolations.items() for meter in mechanism.meters(own))
    return Falsified(
        pools=tuple(pool.name for pool in plan.tables.pools),
        events=tuple(dict.fromkeys(event.name for events in plan.tables.event_sets for event in events)),
        meters=tuple(dict.fromkeys(meters)),
    )


def is_of_verify(campaign: Campaign) -> bool:
    return campaign.document.path.resolve().parent == verify_folder()


def refuse_false_data(campaign: Campaign, plan: Plan, verification: Verification) -> None:
    """An emulator's numbers are no result anyway. Verify's own campaigns must run, to clear a failure."""
    if plan.machine.emulated or is_of_verify(campaign):
        return
    where = Location(str(campaign.document.path))
    for failure in verification.failures:
        false = failure.falsified & _used_by(plan)
        uses = [
            *(f'uses the pool "{pool}"' for pool in false.pools),
            *(f"counts {event}" for event in false.events),
            *(f"regulates {traffic} by {event}" for traffic, event in false.meters),
        ]
        if uses:
            raise _falsified(" and ".join(uses), failure, where)
    outcomes = {outcome.check: outcome for outcome in verification.outcomes}
    for mechanism in mechanisms().values():
        for proof in mechanism.proofs(plan):
            _check_proof(proof, outcomes.get(proof.check), where)


def _falsified(use: str, failure: Outcome, where: Location) -> UnsupportedError:
    remedy = [
        f"{failure.cause} {failure.remedy}",
        *failure.descriptor,
        "Once that is mended, `memscope platform verify` clears the failure.",
    ]
    return UnsupportedError(
        f"its data would be false: it {use}, for which the check {failure.check} of"
        f" `platform verify` failed on {failure.at[:10]}",
        "\n".join(remedy),
        where,
    )


def _check_proof(proof: Proof, outcome: Outcome | None, where: Location) -> None:
    """A partition without effect gives numbers that look sound, so only a pass lets it be used."""
    if outcome and outcome.verdict == "fail":
        raise _falsified(f"uses `{proof.key}`", outcome, where)
    if proof.must_have_passed and (doubt := _doubt(proof, outcome)):
        raise UnsupportedError(
            f"it uses `{proof.key}`, which has not been shown to have an effect on this machine: {doubt}",
            f"Run `memscope platform verify --only {proof.check}` once, with this run's platform, --ssh and"
            " --engine.",
            where,
        )


def _doubt(proof: Proof, outcome: Outcome | None) -> str:
    """Empty after a pass."""
    if outcome is None:
        return f"the check {proof.check} has not run here"
    if outcome.basis != proof.basis:
        return f"the check {proof.check} ran before the descriptor had {proof.basis}"
    if outcome.verdict != "pass":
        return f"the check {proof.check} was {outcome.verdict} on {outcome.at[:10]} ({outcome.cause})"
    return ""
