"""Sorts visits into states of the machine by their controls, and chooses the state that a result is of."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low

from memscope.planner.visits import Visit
from memscope.results.controls import APART, GAUGES, JOINED, Control, Controls, moved

State = Controls
"""The usual value of each control."""
Around = tuple[Controls, ...]
"""The controls before a visit and after it. Empty where they were not measured."""
Attempts = Mapping[Visit, Sequence[Around]]
"""Each time that each visit was made."""

_MOST_STATES = 12


def controls_around(measured: Mapping[int, Controls], number: int) -> Around:
    """Of the visit whose record carries this number. A run that was cut off may lack those after it."""
    return tuple(measured[each] for each in (number, number + 1) if each in measured)


def is_in(state: State, around: Around) -> bool:
    return not any(moved(state, controls) for controls in around)


def is_published(state: State) -> bool:
    return not any(value for control, value in state.items() if control.name in (APART, JOINED))


def states_among(measured: Sequence[Controls]) -> list[State]:
    """Controls that fit no earlier state begin a new one, which then settles on the middle of its like."""
    seeds: list[dict[Control, float]] = []
    latest: dict[Control, float] = {}
    for controls in measured:
        # Each measurement is of some CPUs only, and a state must say something of all.
        for seed in seeds:
            seed |= {control: controls[control] for control in controls.keys() - latest.keys()}
        latest |= controls
        if len(seeds) < _MOST_STATES and all(moved(seed, controls) for seed in seeds):
            seeds.append(dict(latest))
    return [_middle(_middle(seed, measured), measured) for seed in seeds]


def _middle(state: State, measured: Iterable[Controls]) -> State:
    values: dict[Control, list[float]] = {}
    for controls in measured:
        if not moved(state, controls):
            for control, value in controls.items():
                values.setdefault(control, []).append(value)
    # Whether CPUs share a cache is stated only on evidence from this state.
    unseen = {control: value for control, value in state.items() if control.name in GAUGES}
    return unseen | {control: median_low(own) for control, own in values.items()}


def measurements_in(attempts: Attempts) -> list[Controls]:
    """Each once, although visits that follow one another share them."""
    found = (controls for own in attempts.values() for around in own for controls in around)
    return list({id(controls): controls for controls in found}.values())


def lacking(state: State, attempts: Attempts) -> list[Visit]:
    """The visits that were never made in this state."""
    return [visit for visit, own in attempts.items() if not any(is_in(state, around) for around in own)]


def indispensable(lack: Sequence[Visit], attempts: Attempts) -> list[Visit]:
    """The fewest of `lack` that give each point more than half of its visits.

    They are of the earliest rounds, so that points get the same rounds and can be paired.
    """
    wanted = Counter((visit.point, visit.batch) for visit in attempts)
    lost = Counter((visit.point, visit.batch) for visit in lack)
    chosen = []
    for visit in sorted(lack, key=lambda each: each.round):
        point = visit.point, visit.batch
        if 2 * lost[point] >= wanted[point]:
            lost[point] -= 1
            chosen.append(visit)
    return chosen


def suffices(lack: Sequence[Visit], attempts: Attempts) -> bool:
    """Whether each point keeps more than half of its visits."""
    return not indispensable(lack, attempts)


def chosen_state(attempts: Attempts) -> State:
    """The published one, if it has enough visits. Otherwise that with the most points, and then visits."""

    def merit(state: State) -> tuple[bool, int, int, bool]:
        lack = lacking(state, attempts)
        points = {visit.point for visit in attempts.keys() - lack}
        return is_published(state) and suffices(lack, attempts), len(points), -len(lack), is_published(state)

    states = states_among(measurements_in(attempts))
    return states[0] if len(states) == 1 else max(states, key=merit, default={})
