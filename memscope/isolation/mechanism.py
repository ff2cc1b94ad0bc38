"""What memscope asks of an isolation mechanism. The layers below know mechanisms only through this module."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, NamedTuple

from memscope import isolation

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from memscope.build.sources import Sources
    from memscope.campaign.experiment import Case, Experiment, Settings
    from memscope.campaign.sweep import Sweep
    from memscope.inputs.validation import Table
    from memscope.machine.model import Machine
    from memscope.machine.snapshot import RunScript
    from memscope.planner.draft import Draft
    from memscope.planner.plan import Cell, Group, Isolation, Plan, Point, Work
    from memscope.planner.ties import Values
    from memscope.planner.visits import Request
    from memscope.results.variables import Observation, Reader


class Proof(NamedTuple):
    """A check of `platform verify` that shows a mechanism to have its effect. Its failure refuses a plan."""

    check: str
    key: str
    """The campaign's key that relies on it."""
    basis: str = ""
    """What the mechanism assumes of the machine, as the check's `basis` words it."""
    must_have_passed: bool = True
    """False if every result shows the effect by itself, so that a machine need not be verified first."""


class Mechanism(ABC):
    """Its members are in the order in which a run uses them. All but `is_called_for` may be left out.

    It is applied by words in a visit's request. The agent undoes it when the visit ends, or the runner does.
    """

    name: str
    activity_keys: type[Table] | None = None
    """The keys that it adds to every activity. Their values reach it among the role's."""
    experiment_keys: type[Table] | None = None
    role = ""
    """The one of `experiment_keys` that is a table of its own, whose keys are dimensions as a role's are."""

    @abstractmethod
    def is_called_for(self, settings: Settings) -> bool:
        """Whether a case uses it. The members that take no `Isolation` are asked only then."""

    def survey(self, machine: Machine, run: RunScript) -> Machine:
        """Adds facts that the probe leaves out, since finding them has a cost. It may be asked again."""
        return machine

    def sweeps(self, settings: Settings) -> Mapping[str, Sweep]:
        """The keys of the table `role`."""
        return {}

    def default_duration(self, settings: Settings) -> int | None:
        return None

    def default_rounds(self, settings: Settings) -> int | None:
        return None

    def counters_taken(self, values: Mapping[tuple[str, str], Sequence[object]]) -> int:
        """How many of each CPU's counters it may need, given all values by role and key."""
        return 0

    def heap(self, draft: Draft, pool: int | None, values: Values) -> int | None:
        """The pool of a program's heap under this mechanism. None leaves the program its own allocator."""
        return pool

    def adjust(self, draft: Draft, work: Work, values: Values) -> Work:
        """One role's work under this mechanism."""
        return work

    def plan(
        self, draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]
    ) -> Isolation | None:
        """What it does at a point as a whole, if anything. `values` are by role. Raises to refuse."""
        return None

    def check_point(self, draft: Draft, case: Case, point: Point) -> None:  # noqa: B027
        """Refuses a point at which it would not hold."""

    def joins_cases(self, experiment: Experiment) -> bool:
        """Whether it runs the experiment's cases as one point, which `join_cases` then makes."""
        return False

    def join_cases(
        self, draft: Draft, experiment: Experiment, cells: Sequence[Cell], apart: Sequence[Point]
    ) -> list[Cell]:
        """`cells` index the points `apart`; those that are returned index the draft's."""
        raise NotImplementedError

    def sources(self, isolations: Sequence[Isolation], plan: Plan) -> Iterator[Sources]:
        """What a build needs for these."""
        return iter(())

    def meters(self, isolations: Sequence[Isolation]) -> Iterator[tuple[str, str]]:
        """`reads` or `writes`, each with the name of a PMU event that it takes for that traffic."""
        return iter(())

    def proofs(self, plan: Plan) -> Iterator[Proof]:
        """Those that this plan relies on. It is asked of every plan."""
        return iter(())

    def identity(self, isolation: Isolation, plan: Plan) -> tuple[tuple[object, ...], tuple[object, ...]]:
        """As `ActivityKind.identity`."""
        raise NotImplementedError

    def section_words(self, request: Request, group: Group, cpus: tuple[int, ...]) -> dict[str, int]:
        """For the request's section in which this group runs on these CPUs. It is asked at every point."""
        return {}

    def request_words(self, isolation: Isolation) -> Iterator[str]:
        """For the end of the request."""
        return iter(())

    def recorded(self, isolation: Isolation, reply: Mapping[str, Any]) -> dict[str, object]:
        """Fields for the visit's record: what was asked, beside what the agent saw."""
        return {}

    def flags(self, observation: Observation) -> int:
        return 0

    def readers(self, isolations: Sequence[Isolation]) -> Sequence[Reader]:
        """The variables that it adds to the dataset of an experiment with these isolations."""
        return ()

    def variable_names(self) -> Sequence[str]:
        """Of those variables, as they stand alone or behind a role's name."""
        return ()

    def attributes(self, isolations: Sequence[Isolation]) -> dict[str, str]:
        return {}

    def by_hand(self, isolation: Isolation) -> Iterator[str]:
        """Lines for root's shell on the target, which set up the same without a campaign."""
        return iter(())


@cache
def mechanisms() -> dict[str, Mechanism]:
    """Plain modules come before packages, and each by name. That is the order of their keys' dimensions."""
    found = sorted(iter_modules(isolation.__path__), key=lambda each: (each.ispkg, each.name))
    modules = (import_module(f"{isolation.__name__}.{each.name}") for each in found)
    return {module.MECHANISM.name: module.MECHANISM for module in modules if hasattr(module, "MECHANISM")}


def commands_by_hand(point: Point) -> list[str]:
    """The regulator's need `memscope platform load` first. A loop that paces itself has none."""
    return [line for each in point.isolations for line in mechanisms()[each.mechanism].by_hand(each)]


def mechanism_roles() -> list[str]:
    return [mechanism.role for mechanism in mechanisms().values() if mechanism.role]
