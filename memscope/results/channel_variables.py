"""What the channels that are no loops achieved. A loop's own figure is its bandwidth."""

from memscope.results.variables import Observation, PlannedPoint, Reader, Variable

_KIND = "channel"


def _rate(variable: Variable, channels: tuple[str, ...], scale: float) -> Reader:
    """Over the whole visit, and summed over their CPUs. `scale` takes it from a count for each ns."""

    def value(sample: Observation) -> float | None:
        programs = sample.record.get("programs", ())
        loads = [each for each in programs if each["kind"] == _KIND and each["what"] in channels]
        rates = [each["achieved"] / (each["stopped"] - each["started"]) for each in loads]
        return scale * sum(rates) if rates else None

    def is_present(at: PlannedPoint) -> bool:
        programs = (group.program for group in at.plan.groups_of(at.point))
        return any(each and each.kind == _KIND and each.what in channels for each in programs)

    return variable.read(value, is_present)


OPERATIONS = Variable("channel_operations", "1/s", "floating-point operations of the loads")
FAULTS = Variable("channel_faults", "1/s", "page faults of the loads")
DISK = Variable("channel_io", "MB/s", "disk traffic of the loads")
OF_CHANNELS = (
    _rate(OPERATIONS, ("clock", "sibling"), 1e9),
    _rate(FAULTS, ("kernel",), 1e9),
    _rate(DISK, ("io",), 1e3),
)
