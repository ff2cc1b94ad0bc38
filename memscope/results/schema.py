"""What a dataset holds. Light to import, so that figures can be checked before a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from memscope.campaign.declared import CoordinateKeys
from memscope.campaign.keys import Coordinate as Coordinate

DATASET_FORMAT = 1


INNER_DIMENSIONS = ("cpu", "event", "rail")

# What is known of each point as a whole: the value for an absent point, and the meaning.
OF_A_POINT: dict[str, tuple[str | int, str]] = {
    "activity": ("", "what was observed: access, command, task, wakeup or device"),
    "observed_cpu": (-1, "the first observed CPU; -1 where there is no point"),
    "fits": ("", "the smallest cache that nominally holds all buffers sharing it"),
    "line_equivalent": (0, "1 if each access is counted as a whole cache line"),
    "huge_pages": (0, "1 if the observed buffers lay wholly on huge pages in every round"),
    "interrupts_off": (0, "1 if interrupts were off on every CPU"),
    "tuned_loops": ("", "for each role with tune = true, the loop that was chosen"),
    "failure": ("", "why the point has no samples"),
    "visit_ids": ("", "the ids of its records"),
}
ONLY_IF_KNOWN = ("tuned_loops",)
"""These are left out of a dataset in which no point has them."""

FLAGS = {
    "preempted": 1,
    "no_overlap": 2,
    "throttled": 4,
    "short": 8,
    "kernel_log": 16,
    "emulated": 32,
    "unsteady": 64,
}


def raised(**flags: bool) -> int:
    """The mask of those flags that are true."""
    return sum(FLAGS[name] for name, is_raised in flags.items() if is_raised)


@dataclass(frozen=True)
class Outline:
    """An experiment's dataset before it is measured."""

    dimensions: Mapping[str, tuple[Coordinate, ...]]
    """In order, without `sample`, `cpu` and `event`."""
    constants: Mapping[str, Coordinate]
    """The scalar coordinates."""
    by_case: Mapping[str, tuple[Coordinate, ...]]
    """Settings with one value in each case: coordinates along `case`."""
    cpus: tuple[int, ...]
    events: tuple[str, ...]
    caches: Mapping[str, int]
    """Bytes of the observed CPU's caches: `L1`, `L2`, … and `LLC`."""
    variables: tuple[str, ...]
    """The variables that have values."""
    rails: tuple[str, ...] = ()
    keys: CoordinateKeys = field(default_factory=CoordinateKeys)
    metric: str = ""
    stat: str = ""
    """As the campaign gives them, or empty. `analysis.criterion` adds the defaults."""
