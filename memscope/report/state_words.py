"""What a result says of the state of its machine."""

from collections.abc import Iterator, Sequence

from memscope.analysis.samples import flagged
from memscope.analysis.source import Source
from memscope.analysis.states import always_unsteady, state_note, usual_controls
from memscope.inputs.cpulist import format_cpu_list
from memscope.report.labels import counted
from memscope.results.controls import GAUGES
from memscope.results.schema import FLAGS
from memscope.results.state_attribute import StateNote

_REMEDIES = {
    "handoff": "Pin the virtual CPUs, or measure on a real machine.",
    "clock": "Cool the machine, and set `clocks: hold` in its descriptor.",
    "memory_clock": "Set `clocks: hold` in the descriptor.",
    "latency": "Stop the other work that uses the memory.",
}


def state_line(source: Source) -> str:
    """Heads a result. Empty if it is of the published state, and no change of state has cost it anything."""
    return " ".join(_sentences(source, state_note(source)))


def _sentences(source: Source, note: StateNote) -> Iterator[str]:
    if note.several:
        yield "These numbers are of more than one state of the machine, since --reuse joined several runs."
    if note.apart or note.joined:
        yield _unpublished(source, note)
    if lost := int((always_unsteady(source.dataset) & source.distinct).sum()):
        remedy = next((text for name, text in _REMEDIES.items() if name in note.moved), "")
        yield (
            f"The machine kept changing{_how(note)}. No number is stated for {counted(lost, 'point')},"
            f" never measured in the same state as the others. {remedy}".strip()
        )
    if note.late_jobs:
        yield (
            f"While the machine was in another state{_how(note)}, {counted(note.late_jobs, 'job')} missed"
            " the deadline. The numbers leave those out, so they hold only while the machine does not change."
        )


def _unpublished(source: Source, note: StateNote) -> str:
    facts = [f"{cpus} did not share the cache that they are said to share" for cpus in _named(note.apart)]
    facts += [f"{cpus} shared one core" for cpus in _named(note.joined)]
    handoff = usual_controls(source).get("handoff")
    evidence = f" (a hand-off took {handoff:,.0f} ns)" if handoff and not note.several else ""
    return (
        f"The machine was not in its published state: {', and '.join(facts)}{evidence}."
        f" {'Some' if note.several else 'All'} of these numbers are of that state."
    )


def _named(pairs: Sequence[Sequence[int]]) -> list[str]:
    if not pairs:
        return []
    observed = pairs[0][0]
    partners = [pair[1] for pair in pairs if pair[0] == observed]
    others = len(pairs) - len(partners)
    more = f", and {counted(others, 'more pair')}," if others else ""
    return [f"CPU {observed} and CPU {format_cpu_list(partners)}{more}"]


def _how(note: StateNote) -> str:
    ranges = [
        f"{GAUGES[name].phrase} lay between {low:,.0f} and {high:,.0f} {GAUGES[name].units}"
        for name, (low, high) in note.moved.items()
    ]
    return f" ({'; '.join(ranges)})" if ranges else ""


def state_warnings(source: Source, taken: int) -> list[str]:
    """`taken` is the number of all samples."""
    note, unsteady = state_note(source), source.count(flagged(source.dataset, FLAGS["unsteady"]))
    if not (note.set_aside or unsteady):
        return []
    fate = "Its visits in other states were made again."
    if unsteady:
        fate = f"{unsteady:,} of {taken:,} samples are of another state, and are left out."
    return [f"The machine changed during the run{_how(note)}. {fate}"]
