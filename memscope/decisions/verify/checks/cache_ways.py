"""A buffer larger than its ways of the cache misses."""

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.campaigns import Written
from memscope.decisions.verify.check import Check
from memscope.isolation import resctrl
from memscope.isolation.resctrl.offer import ways_of


class CacheWays(Check):
    name = "cache-ways"
    says = "A buffer larger than its `cache_ways` misses"
    cause = (
        "`cache_ways` has no effect: the kernel takes the mask, and a hypervisor, an emulator or the firmware"
        " keeps it from the cache. Or other programs leave so little of it that the buffer always misses."
    )
    remedy = "Check the firmware's settings for RDT, PQoS or MPAM, or use `colours`."
    order = 74

    def campaign(self, bench: Bench) -> Written:
        ways = ways_of(bench.surveyed(resctrl.MECHANISM))
        campaign = super().campaign(bench)
        experiment = campaign["experiment"][self.name]
        experiment["observed"]["size"] = f"L{ways.level}/2"
        if bench.machine.emulated:
            # Its cache's size is made up. So large a buffer would time what others leave of its host's cache.
            experiment["observed"]["size"], experiment["passes"] = "256K", 128
        experiment["cases"]["confined"]["observed"]["cache_ways"] = ways.fewest
        return campaign


CHECK = CacheWays()
