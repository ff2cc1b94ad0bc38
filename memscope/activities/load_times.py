"""A chase with `time_every`, whose samples are its loads: what the clock costs, and what it can resolve."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from memscope.results.records import Part
from memscope.results.schema import FLAGS, raised
from memscope.results.variables import Observation, PlannedPoint, Reader, Value, Variable

LOAD_LATENCY = Variable("load_latency", "ns", "latency of a timed load, less the clock's cost", "lower")
CLOCK_COST = Variable("clock_cost", "ns", "a timing of no load")
CLOCK_STEP = Variable("clock_step", "ns", "the smallest difference that the clock shows between two timings")

FEWEST_STEPS = 5
"""A timing of fewer steps of the clock than this may be off by over 20%, and is flagged `short`."""
# The kernel rounds to whole ns, so one count of ticks gives up to three neighbouring values.
_ROUNDING = 3


@dataclass(frozen=True, kw_only=True)
class TimedLoad(Observation):
    latency: float
    clock_cost: int
    clock_step: int


def clock_step(times: Sequence[int], at_most: int) -> int:
    """The times of a clock that ticks slowly lie in narrow clusters, a tick apart.

    `at_most` is the smallest advance that was seen between two readings.
    """
    clusters: list[list[int]] = []
    for time in sorted(times):
        if clusters and time <= clusters[-1][-1] + 1:
            clusters[-1].append(time)
        else:
            clusters.append([time])
    largest = max(clusters, key=len)
    if largest[-1] - largest[0] >= _ROUNDING:
        return 1
    distances = (abs(fmean(other) - fmean(largest)) for other in clusters if other is not largest)
    return round(min([at_most, *distances]))


def _usual_cost(costs: Sequence[int], step: int) -> float:
    """A mean, since a coarse clock's median is a whole number of ticks. It leaves out interrupted timings."""
    longest = 2 * median(costs) + step + _ROUNDING
    return fmean(cost for cost in costs if cost <= longest)


def timed_loads(part: Part, windows: Sequence[Observation]) -> Iterator[TimedLoad]:
    """`windows` are the ordinary sample, and the one in which the loads were timed."""
    times, every, (ordinary, timed) = part["load_times"], part["time_every"], windows
    step = clock_step([time for pair in times for time in pair], part["clock_cost"])
    cost = _usual_cost([clock for _, clock in times], step)
    usual = every * part["elapsed"][0] / max(1, part["steps"][0])
    disturbances = timed.flags & ~FLAGS["short"]
    # Where the clock is fine, the scatter of its cost sets the limit.
    scatter = median(abs(clock - cost) for _, clock in times)
    flags = ordinary.flags | disturbances | raised(short=usual < FEWEST_STEPS * max(step, scatter))
    # What disturbed a sample is looked for in its window.
    window = timed if disturbances else ordinary
    for index, (loads, clock) in enumerate(times):
        yield TimedLoad(
            *(window.record, index, window.window, window.start, window.end, flags),
            latency=(loads - cost) / every,
            clock_cost=clock,
            clock_step=step,
        )


def of_the_ordinary_sample(reader: Reader) -> Reader:
    """A visit with timed loads has one ordinary sample, whose values stand with its first load."""

    def value(sample: Observation) -> Value:
        return None if isinstance(sample, TimedLoad) and sample.index else reader.value(sample)

    return reader._replace(value=value)


def _times_loads(at: PlannedPoint) -> bool:
    return bool(at.observed.workload.time_every)


def _of_a_load(variable: Variable, value: Callable[[TimedLoad], float]) -> Reader:
    return variable.read(lambda each: value(each) if isinstance(each, TimedLoad) else None, _times_loads)


OF_TIMED_LOADS = (
    _of_a_load(LOAD_LATENCY, lambda load: load.latency),
    _of_a_load(CLOCK_COST, lambda load: load.clock_cost),
    _of_a_load(CLOCK_STEP, lambda load: load.clock_step),
)
