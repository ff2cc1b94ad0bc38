"""What a comparison says of the states that the machine was in."""

from collections.abc import Iterator

from memscope.analysis.change import Comparison
from memscope.analysis.leeway import HANDOFF, has_moved
from memscope.analysis.machine_change import is_one_machine
from memscope.analysis.pairing import Pairing
from memscope.analysis.states import is_published, moves, state_note
from memscope.report.labels import counted
from memscope.results.controls import GAUGES


def state_heading(comparison: Comparison, pairing: Pairing) -> str:
    """The first line. Empty if both sides are of the published state, and the machine has not moved."""
    return " ".join([*_of_each_side(pairing), *_between_the_sides(comparison)])


def _of_each_side(pairing: Pairing) -> Iterator[str]:
    for side, sources in zip("AB", zip(*pairing.pairs, strict=True), strict=True):
        if not all(map(is_published, sources)):
            yield (
                f"In {side} the machine was not in its published state: its CPUs shared other caches than it"
                " says."
            )
        if any(state_note(source).several for source in sources):
            yield f"{side} is of several states of the machine, since --reuse joined several runs."


def _between_the_sides(comparison: Comparison) -> Iterator[str]:
    blurred = sum(change.verdict == "machine moved" for change in comparison.changes)
    points = counted(blurred, "point")
    if moved := list(filter(has_moved, comparison.steps)):
        yield f"The machine changed between A and B: {'; '.join(map(str, moved))}."
        if blurred:
            yield f"That could cause or hide a change at {points}."
    elif any(change.machine.moved for change in comparison.changes):
        yield f"The machine changed between A and B. That could cause or hide a change at {points}."
    elif blurred:
        drifts = [step for step in comparison.steps if step.control != HANDOFF] or comparison.steps
        yield (
            f"The machine drifted between A and B, by enough to account for the change at {points}:"
            f" {max(drifts, key=lambda step: step.factor)}."
        )


def control_rows(pairing: Pairing) -> Iterator[tuple[str, str, str]]:
    """The controls in which two machines, kernels or labels differ; of the first experiment that shows it."""
    rows: dict[str, tuple[str, str]] = {}
    for sides in pairing.pairs:
        for move in () if is_one_machine(*sides) else moves(*sides):
            gauge = GAUGES[move.control]
            values = f"{move.before:,.0f} {gauge.units}", f"{move.after:,.0f} {gauge.units}"
            rows.setdefault(f"Control: {gauge.phrase}", values)
    return ((name, *values) for name, values in rows.items())
