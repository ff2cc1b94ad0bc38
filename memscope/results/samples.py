"""From a visit's record to the values of its samples."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from memscope.activities.kind import ACCESS, ActivityKind, kinds
from memscope.campaign.experiment import OBSERVED
from memscope.isolation.mechanism import mechanisms
from memscope.planner.plan import PLAIN, Interpretation
from memscope.results import variables
from memscope.results.channel_variables import OF_CHANNELS
from memscope.results.control_variables import CONTROLS
from memscope.results.loads import bandwidths, other_work, stress_bandwidth
from memscope.results.records import PointRecord
from memscope.results.schema import raised
from memscope.results.sensed import SENSED
from memscope.results.variables import Observation, PlannedPoint, Reader, Value, Variable


class NoSamplesError(Exception):
    """Says why a point counts as failed."""

    def __init__(self, cause: str, log: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.cause, self.log = cause, log


class Sample(NamedTuple):
    values: dict[str, Value]
    flags: int


def _counters(sample: Observation) -> Value:
    counters: dict[tuple[int, int], float] = {
        (part["cpu"], place): count
        for part in sample.record["parts"]
        for place, count in enumerate(part["counts"][sample.window])
    }
    return counters | {(sample.program["cpus"][0], place): count for place, count in enumerate(sample.counts)}


def _counts_events(at: PlannedPoint) -> bool:
    return any(any(at.plan.groups[number].event_sets) for number in at.point.groups)


OF_ANY_KIND = (
    variables.CPU_BANDWIDTH.read(bandwidths),
    variables.STRESS_BANDWIDTH.read(stress_bandwidth),
    variables.OTHER_WORK.read(other_work),
    variables.COUNTERS.read(_counters, _counts_events),
    *OF_CHANNELS,
    *SENSED,
    *CONTROLS,
)


@cache
def own_variables() -> dict[str, Variable]:
    """All that memscope's kinds and sensors can give, in a dataset's order."""
    readers = (*OF_ANY_KIND, *(reader for kind in kinds().values() for reader in kind.readers(PLAIN)))
    return variables.SHARED | {reader.variable.name: reader.variable for reader in readers}


def is_own_variable(name: str) -> bool:
    """A mechanism's variables may also stand behind the name of a role."""
    of_mechanisms = tuple(each for mechanism in mechanisms().values() for each in mechanism.variable_names())
    return name in own_variables() or name.endswith(of_mechanisms)


def what_it_takes(name: str) -> str:
    """Why a dataset may lack this variable, as a clause; empty if there is nothing to say."""
    variable = own_variables().get(name)
    return f"{name} takes {variable.takes}" if variable and variable.takes else ""


def observed_kind(record: PointRecord) -> ActivityKind:
    observed = (program["kind"] for program in record.get("programs", ()) if program["role"] == OBSERVED)
    return kinds()[next(observed, ACCESS)]


def samples_in(
    record: PointRecord,
    interpretation: Interpretation = PLAIN,
    deadline: float | None = None,
    further: Sequence[Reader] = (),
) -> Iterator[Sample]:
    """`further` are the readers of the experiment's mechanisms."""
    kind = observed_kind(record)
    readers = (*OF_ANY_KIND, *kind.readers(interpretation), *further)
    throttled = record.get("throttled", False) or ("sensed" in record and record["sensed"]["throttled"])
    of_the_visit = raised(kernel_log=bool(record["log"]), throttled=throttled)
    for sample in kind.observations(record, interpretation, deadline):
        flags = of_the_visit | sample.flags
        for mechanism in mechanisms().values():
            flags |= mechanism.flags(sample)
        values = ((reader.variable.name, reader.value(sample)) for reader in readers)
        yield Sample({name: value for name, value in values if value is not None}, flags)


def extraction_fault(record: PointRecord, interpretation: Interpretation) -> str:
    """Why the figures that the campaign asks for cannot be read from the record, if they cannot."""
    try:
        list(samples_in(record, interpretation))
    except NoSamplesError as fault:
        return fault.cause
    return ""
