"""The core's clock does not follow the load."""

from memscope.decisions.verify.check import ClockCheck


class CoreClock(ClockCheck):
    name = "core-clock"
    says = "The core's clock does not follow the load"
    cause = (
        "A governor, turbo, or a limit of power or heat changes the clock when other cores work, or the"
        " CPUs of a virtual machine share a core. That would be taken for contention in the memory."
    )
    remedy = "Give the descriptor `clocks: hold`, turn turbo off, and check cooling and power."
    order = 11


CHECK = CoreClock()
