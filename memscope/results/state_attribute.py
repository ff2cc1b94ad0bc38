"""A dataset's attribute `state`: the state that its numbers are of, and what was measured in others."""

from collections.abc import Iterable

from pydantic import Field

from memscope.machine.model import Facts
from memscope.planner.plan import Plan
from memscope.results.controls import APART, GAUGES, JOINED, Control, moved
from memscope.results.ledger import Ledger
from memscope.results.states import is_in


class StateNote(Facts):
    apart: tuple[tuple[int, ...], ...] = ()
    """Pairs of working CPUs that did not share the cache that the probe says."""
    joined: tuple[tuple[int, ...], ...] = ()
    """Those that shared a core, although the probe says that they do not."""
    several: bool = False
    """`--reuse` has joined runs that were in different states."""
    set_aside: int = 0
    """Visits that were made in another state, whether or not they were made again."""
    late_jobs: int = 0
    """The jobs of those visits that missed their deadline."""
    moved: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The range of each control that moved in those visits."""


def _working_pairs(plan: Plan, points: Iterable[int]) -> set[tuple[int, ...]]:
    """The observed CPU, with each other one that does more than spin."""
    pairs: set[tuple[int, ...]] = set()
    for groups in {plan.points[point].groups for point in points}:
        working = [
            plan.groups[each] for each in groups if not plan.groups[each].only_spins(plan.tables.loops)
        ]
        pairs.update((working[0].cpus[0], cpu) for group in working for cpu in group.cpus)
    return pairs


def state_attribute(plan: Plan, points: Iterable[int], ledger: Ledger, late_jobs: int) -> dict[str, str]:
    """Nothing for an emulator, or for records without controls."""
    of_points = {point: state for point in points if (state := ledger.state_of(point))}
    if not of_points:
        return {}
    states = list({id(state): state for state in of_points.values()}.values())
    pairs = sorted(_working_pairs(plan, of_points))
    set_aside, seen = 0, dict[str, list[float]]()
    for point, state in of_points.items():
        for entry in (entry for entries in ledger.attempts(point).values() for entry in entries):
            set_aside += not is_in(state, entry.controls)
            for controls in entry.controls:
                for control in moved(state, controls):
                    seen.setdefault(control.name, []).extend((state[control], controls[control]))

    def pairs_that_are(name: str) -> tuple[tuple[int, ...], ...]:
        return tuple(pair for pair in pairs if any(state.get(Control(name, pair)) for state in states))

    note = StateNote(
        apart=pairs_that_are(APART),
        joined=pairs_that_are(JOINED),
        several=any(moved(one, other) for one in states for other in states),
        set_aside=set_aside,
        late_jobs=late_jobs,
        moved={name: (min(values), max(values)) for name, values in seen.items() if name in GAUGES},
    )
    return {"state": note.model_dump_json()}
