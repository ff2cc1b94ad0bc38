"""The memory's clock does not follow the load."""

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.campaigns import Written
from memscope.decisions.verify.check import ClockCheck, SkippedError


class MemoryClock(ClockCheck):
    name = "memory-clock"
    says = "The memory's clock does not follow the load"
    cause = (
        "A governor raises the memory's clock under load, so stressors speed up their victim's memory"
        " and slowdowns are understated."
    )
    remedy = (
        "Give the descriptor `clocks: hold`. If it has that, hold the memory's clock with the vendor's own"
        " tool, in its `setup`."
    )
    order = 12

    def campaign(self, bench: Bench) -> Written:
        if not bench.machine.sensors.memory_clock:
            raise SkippedError("the machine does not show this login its memory's clock")
        return super().campaign(bench)


CHECK = MemoryClock()
