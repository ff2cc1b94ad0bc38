"""What stands behind one platform's results, and what does not. All of it is read from the datasets."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memscope.activities.kind import kinds
from memscope.analysis.source import Source
from memscope.campaign.experiment import OBSERVED
from memscope.inputs.cpulist import format_cpu_list
from memscope.machine.model import Machine
from memscope.report.labels import counted, first_few, one_line
from memscope.report.machine import machine_of
from memscope.report.verification import checks_behind, outcome_details, verification_of
from memscope.results.records import Content
from memscope.results.verification import Outcome

_KINDS = {
    "binary": "built",
    "source": "source",
    "input": "pushed file",
    "loop": "loop",
    "placement": "placement",
}
_MOST_NAMED = 12


@dataclass(frozen=True)
class Evidence:
    toolchain: str
    files: list[tuple[str, str, str]]
    """Each one's part, name and digest."""
    notes_on_files: list[str]
    checks: str
    outcomes: list[tuple[Outcome, list[str]]]
    """Each with its lines of detail."""
    untested: list[str]


def evidence_of(sources: Sequence[Source]) -> Evidence | None:
    """None for another tool's data."""
    dataset = sources[-1].dataset
    machine, verification = machine_of(dataset), verification_of(dataset)
    if not (checks := checks_behind(dataset)):
        return None
    stored = [json.loads(source.dataset.attrs.get("contents", "{}")) for source in sources]
    contents = dict.fromkeys(Content(**each) for own in stored for each in own.get("files", ()))
    is_whole = all(own.get("runs_without") == 0 for own in stored)
    compilers = dict.fromkeys(str(source.dataset.attrs.get("compiler", "")) for source in sources)
    outcomes = verification.outcomes if verification else ()
    return Evidence(
        toolchain="; ".join(filter(None, compilers)) or "not recorded",
        files=[
            (_KINDS[each.kind] + (f" for {each.task}" if each.task else ""), each.name, each.sha256)
            for each in contents
        ],
        notes_on_files=list(_notes_on_files(sources, list(contents), is_whole=is_whole)),
        checks=checks,
        outcomes=[(each, list(outcome_details(each))) for each in outcomes],
        untested=[*_untested(sources, machine), _unchecked(outcomes)] if machine else [],
    )


def _values(sources: Sequence[Source], keys: Sequence[str], *, observed: bool | None = None) -> list[str]:
    """Every value that these keys have: in the observed activity, in the others, or in any."""
    values = (
        one_line(str(value), 60)
        for source in sources
        for name, own in source.shape.coordinates.items()
        if (setting := source.shape.keys[name]).key in keys and observed in (None, setting.role == OBSERVED)
        for value in own
    )
    return [value for value in dict.fromkeys(values) if value not in ("none", "")]


def _notes_on_files(
    sources: Sequence[Source], contents: Sequence[Content], *, is_whole: bool
) -> Iterator[str]:
    if not is_whole:
        which = "some of these records" if contents else "these records"
        yield f"The digests of programs and inputs were not recorded for {which}, which are older than that."
    if len({(each.kind, each.task, each.name) for each in contents}) < len(contents):
        yield "A name has several digests where it stands for several builds, or the records span runs."
    if _values(sources, ["command", "task"]):
        yield "Programs, libraries and data that were already on the target have no digest."
    if _values(sources, ["guest"]):
        yield "Nor have a guest's kernel and initramfs."


def _untested(sources: Sequence[Source], machine: Machine) -> Iterator[str]:
    if machine.emulated:
        yield "Any timing: this machine is emulated."
    yield from _untested_stress(sources, machine)
    first = {int(cpu) for source in sources for cpu in source.texts("observed_cpu").tolist() if cpu != ""}
    others = [cpu.id for cpu in machine.cpus if cpu.id not in first]
    if others and set(_values(sources, ["threads"], observed=True)) <= {"1"}:
        yield f"An observed activity on CPU {format_cpu_list(others)}."
    used = {"ram", *_values(sources, ["pool", "to", "heap"])}
    nodes = [pool.name for pool in machine.pools if pool.backing == "node"]
    if len(nodes) == 1:
        used.add(nodes[0])  # It is all of the ordinary memory.
    if pools := [pool.name for pool in machine.pools if pool.name not in used]:
        yield f"Memory that is chosen from these pools: {first_few(pools, _MOST_NAMED)}."
    if failed := sum(
        int((source.texts("failure") != "")[source.of_points(source.distinct)].sum()) for source in sources
    ):
        yield f"{counted(failed, 'point')} that failed or had no record."
    if _values(sources, ["command", "task"], observed=True):
        yield "Other inputs of the programs, and any path through their code that these inputs do not take."
    yield "Events too rare to fall into these samples: the longest time that was observed is no worst case."
    yield "Other settings of the machine, other temperatures, faults, and other machines of the same model."


def _untested_stress(sources: Sequence[Source], machine: Machine) -> Iterator[str]:
    loaded = [source for source in sources if (source.loaded & source.present).any()]
    if not loaded:
        yield "Contention: nothing ran beside the observed activity."
        return
    activities = [name for name in _values(loaded, list(kinds()), observed=False) if name != "same"]
    if "same" in _values(loaded, list(kinds()), observed=False):
        activities += (
            name for name in _values(loaded, list(kinds()), observed=True) if name not in activities
        )
    named = first_few(activities, _MOST_NAMED)
    yield f"Any neighbour other than these, with the campaign's settings: {named}."
    most = max(map(int, _values(loaded, ["stressors"])), default=0)
    if 0 < most < len(machine.cpus) - 1:
        yield f"More than {counted(most, 'stressor')} at once, on a machine with {len(machine.cpus)} CPUs."
    if not _values(loaded, ["device"], observed=False):
        yield "A GPU or a DMA engine as a stressor of its own."


def _unchecked(outcomes: Sequence[Outcome]) -> str:
    if not outcomes:
        return "memscope's own assumptions on this machine: no check is on record."
    return "Those of memscope's own assumptions whose checks are not named above as passed or failed."
