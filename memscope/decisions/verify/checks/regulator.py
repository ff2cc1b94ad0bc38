"""The regulator holds a loop to its budget, by the loop's own count."""

from memscope.decisions.verify.bench import Bench, Evidence
from memscope.decisions.verify.campaigns import Written, shipped_campaign, without
from memscope.decisions.verify.check import Check, SkippedError
from memscope.errors import MemscopeError
from memscope.isolation.memguard.meters import STAND_INS
from memscope.machine.events import parse_event
from memscope.results.verification import Outcome


class Regulator(Check):
    name = "regulator"
    says = "The regulator holds a loop to its budget"
    cause = (
        "The regulator's event or its bytes are not the traffic, or the PMU's overflow interrupt does not"
        " arrive. A budget then stands for another rate than it says."
    )
    remedy = (
        "If the check `events` names other events, use those. If not, see that the PMU's line in"
        " /proc/interrupts rises under `perf record`, and mend its interrupts in the device tree."
    )
    order = 71

    def campaign(self, bench: Bench) -> Written:
        """It is built apart: the regulator needs more of a kernel than the module does."""
        return {}

    def conclude(self, bench: Bench, evidence: Evidence) -> Outcome:
        named = {parse_event(each.event) for each in bench.machine.traffic.values()}
        stand_in = next((event for event in STAND_INS if event in named), None)
        if stand_in and not bench.machine.emulated:
            raise SkippedError(f"the regulator counts {stand_in} here, which a loop's bytes cannot confirm")
        campaign = shipped_campaign(self.name)
        if stand_in or bench.refusal(campaign):
            campaign = without(without(campaign, "regulator-both"), "regulator-writes")
        if stand_in:
            _fit_to_an_emulator(campaign, bench)
        if refusal := bench.refusal(campaign):
            raise SkippedError(refusal)
        try:
            evidence = bench.measure(self.name, campaign)
        except MemscopeError as fault:
            return self.outcome((), failures=[fault.cause.partition("\n")[0]])
        cause = f"A budget has no effect on traffic as such: the regulator counts {stand_in} in its place."
        return self.outcome(evidence.numbers, failures=evidence.failures, cause=cause if stand_in else "")


def _fit_to_an_emulator(campaign: Written, bench: Bench) -> None:
    """It takes only long periods, and large budgets. This one leaves a quarter of a gigahertz."""
    budget = max(each.bytes for each in bench.machine.traffic.values()) * 250
    experiment, (claim,) = campaign["experiment"]["regulator"], campaign["claim"]
    experiment["observed"]["budget"] = f"{budget} MB/s"
    experiment["regulator"]["period"] = "10 ms"
    experiment["samples"] = 4
    claim["says"] = f"A reader's bandwidth under a budget of {budget} MB/s"
    claim["holds"] = f"{0.9 * budget:.0f} MB/s < bandwidth < {1.1 * budget:.0f} MB/s"


CHECK = Regulator()
