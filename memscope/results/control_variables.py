"""The variables that give each sample the controls of its visit, and those that follow from them."""

from math import isnan

from memscope.results.controls import GAUGES, typical
from memscope.results.variables import LATENCY_CYCLES, Observation, PlannedPoint, Reader, Value, Variable


def _reader(name: str, meaning: str) -> Reader:
    def is_present(at: PlannedPoint) -> bool:
        return name != "memory_clock" or at.plan.machine.sensors.memory_clock

    variable = Variable(f"control_{name}", GAUGES[name].units, f"{meaning}, before and after the visit")
    return variable.read(lambda sample: typical(name, sample.record.get("around", ())), is_present)


CONTROLS = (
    _reader("handoff", "hand-off of a line to the farthest working CPU"),
    _reader("latency", "unloaded latency of the memory"),
    _reader("clock", "clock of the observed CPU"),
    _reader("throughput", "independent additions of the observed CPU"),
    _reader("memory_clock", "clock of the memory"),
)


def in_cycles(latency: Reader) -> Reader:
    """For a loop's latency. The controls measure the clock of one CPU, which says nothing of another's."""

    def value(sample: Observation) -> Value:
        time = latency.value(sample)
        if not isinstance(time, float) or isnan(time) or len(sample.loops) > 1:
            return None
        megahertz = typical("clock", sample.record.get("around", ()))
        return time * megahertz / 1000 if megahertz else None

    return LATENCY_CYCLES.read(value, lambda at: latency.when(at) and len(at.observed.cpus) == 1)
