"""resctrl's limit on bandwidth holds, by a loop's own count."""

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.campaigns import Written
from memscope.decisions.verify.check import Check
from memscope.isolation import resctrl
from memscope.isolation.resctrl.offer import spelt, throttle_of

_RATE = 10**9
"""Far less than one core moves, and far more than the kernel's own traffic on that core."""
_TOLERANCE = 1.15
"""A tenth, and a little more: AMD's GB may be 2^30 bytes."""


class Throttle(Check):
    name = "throttle"
    says = "A loop keeps to its `throttle`"
    cause = (
        "`throttle` has no effect, or less than it says: the kernel takes the limit, and a hypervisor, an"
        " emulator or the firmware keeps it from the hardware."
    )
    remedy = "Check the firmware's settings for memory bandwidth allocation, or use `budget`."
    order = 75

    def campaign(self, bench: Bench) -> Written:
        """A percentage is of nothing that is known, so it need only have an effect. A rate must hold."""
        throttle = throttle_of(bench.surveyed(resctrl.MECHANISM))
        campaign, limit = super().campaign(bench), throttle.least
        if throttle.rate_of_one:
            limit = max(limit, min(_RATE // throttle.rate_of_one, throttle.most - 1))
            most = _TOLERANCE * limit * throttle.rate_of_one / 1e6
            campaign["claim"].append(
                {
                    "says": f"Its bandwidth under a limit of {spelt(throttle, limit)}",
                    "experiment": self.name,
                    "holds": f"bandwidth[case=throttled] < {most:.0f} MB/s",
                }
            )
        throttled = campaign["experiment"][self.name]["cases"]["throttled"]["observed"]
        throttled["throttle"] = spelt(throttle, limit)
        return campaign


CHECK = Throttle()
