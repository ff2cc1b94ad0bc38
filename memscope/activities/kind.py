"""What memscope asks of a kind of activity. The layers below know kinds only through this module."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from memscope import activities

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from memscope.build.sources import Sources
    from memscope.build.tables import Tables
    from memscope.campaign.activity import Activity
    from memscope.campaign.experiment import Case
    from memscope.machine.model import Machine
    from memscope.planner.draft import Asked, Draft
    from memscope.planner.plan import Group, Interpretation, Program, Work
    from memscope.planner.visits import Request, Section
    from memscope.results.records import PointRecord
    from memscope.results.variables import Observation, Reader

ACCESS = "access"
"""The kind whose work the engine runs. Every other kind's work is a `Program`."""


class ActivityKind(ABC):
    """Its members are in the order in which a run uses them."""

    name: str
    """The key that selects it in a campaign, and its name in records and datasets."""
    settings: type[Activity]
    is_timed = False
    """Its sample is as long as `duration` or `passes` say. Otherwise a sample is one run or job."""
    default_samples: int | None = None
    may_share_cpus = False
    """It may run in the background on the observed CPUs."""
    paces_itself = False
    """It can keep to a `budget` without the regulator."""
    own_pools: tuple[str, ...] = ()
    """Names of memories that only this kind can reach, and that the machine does not list."""
    has_jobs = False
    """It times all the samples of a visit by itself, within one window of the other activities."""
    reads_unknown_files = False
    """It runs a user's code, so its records are reused only if the experiment says `reuse = true`."""
    start_time = 0.0
    """A guess, in ns, of how long it takes to start."""
    judged_by: str | None = None
    """The variable that tables state of it; None for its latency if it has one, else its bandwidth."""
    spoiled_by: tuple[str, ...] = ("preempted", "no_overlap")
    """The flags for which one of its samples does not count."""

    def wants_partner(self, activity: Activity) -> bool:
        """Whether it needs a second CPU to answer it, if it is observed."""
        return False

    @abstractmethod
    def resolve(self, draft: Draft, asked: Asked) -> Work:
        """What one value for each key comes to on this machine. Raises `BadValueError` to refuse."""

    def check_point(self, draft: Draft, case: Case, groups: Sequence[Group]) -> None:  # noqa: B027
        """Refuses a point in which its groups cannot run together. `groups` are those of this kind."""

    @abstractmethod
    def describe(self, group: Group, tables: Tables) -> str:
        """The work in a few words, for `campaign check --points`."""

    def sources(self, programs: Sequence[Program]) -> Iterator[Sources]:
        """What a build needs for these programs, beyond the agent and the module."""
        return iter(())

    @abstractmethod
    def identity(self, group: Group, tables: Tables) -> tuple[tuple[object, ...], tuple[object, ...]]:
        """What was asked for, and how this release does it, as values that JSON can hold.

        Stored records are found by the first, so a new setting may enter it only where it is not the default.
        """

    @abstractmethod
    def sections(self, group: Group, request: Request) -> Iterator[Section]:
        """Its part of the line that asks the agent for a visit."""

    def needs_free_pools(self, group: Group, tables: Tables) -> bool:
        """Whether the engine must first give back the buffers that it kept from the last visit."""
        return False

    def recorded(self, program: Program) -> dict[str, object]:
        """Fields for a program's record, beyond what the agent reports."""
        return {}

    def shareable(self, program: Program, machine: Machine) -> Program:
        """The program without any of the descriptor's secrets."""
        return program

    def on_huge_pages(self, program: Program) -> bool:
        return False

    @abstractmethod
    def observations(
        self, record: PointRecord, interpretation: Interpretation, deadline: float | None
    ) -> Iterator[Observation]:
        """The samples of a visit in which it was observed, each with its flags."""

    @abstractmethod
    def readers(self, interpretation: Interpretation) -> Sequence[Reader]:
        """Its variables, each with how to read it from an observation."""


@cache
def kinds() -> dict[str, ActivityKind]:
    modules = (
        import_module(f"{activities.__name__}.{each.name}") for each in iter_modules(activities.__path__)
    )
    return {module.KIND.name: module.KIND for module in modules if hasattr(module, "KIND")}


def kind_of(activity: Activity) -> ActivityKind:
    return next(kind for kind in kinds().values() if isinstance(activity, kind.settings))
