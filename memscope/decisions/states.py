"""The state of the machine from one campaign of a command to the next, and against a profile's."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from statistics import median

import xarray as xr

from memscope.analysis.leeway import (
    HANDOFF,
    Leeway,
    control_points,
    has_moved,
    leeway_of,
    steps_between,
    working_cpus,
)
from memscope.analysis.source import Source
from memscope.analysis.states import Move, is_published
from memscope.decisions.profile import Profile, State
from memscope.decisions.readings import unsteady_points
from memscope.runner.time_limit import TimeLimit
from memscope.workflow.chain import CampaignChain, Measured

_FIELDS = {
    HANDOFF: "handoff_ns",
    "latency": "latency_ns",
    "clock": "clock_mhz",
    "memory_clock": "memory_clock_mhz",
}


def state_of(*datasets: xr.Dataset) -> State | None:
    """Of experiments of one run that observe one CPU. None if they have no controls that count."""
    sources = [Source.of(dataset) for dataset in datasets]
    points = [each for source in sources for each in control_points(source, _FIELDS)]
    if not points:
        return None
    # A hand-off is timed to the farthest working CPU, so only points with as many are alike in it.
    most = max(working_cpus(point) for _, point in points)
    values: dict[str, list[float]] = {}
    for name, point in points:
        if name != HANDOFF or working_cpus(point) == most:
            values.setdefault(_FIELDS[name], []).append(point.y.value)
    controls = {field: round(median(each), 1) for field, each in values.items()}
    return State(published=all(map(is_published, sources)), working_cpus=most, **controls)


def _steps(before: State, after: State) -> list[Move]:
    first, second = (
        {name: value for name, field in _FIELDS.items() if (value := getattr(state, field))}
        for state in (before, after)
    )
    alike = before.working_cpus == after.working_cpus
    return [step for step in steps_between(first, second) if alike or step.control != HANDOFF]


def _is_reseated(before: State, after: State) -> bool:
    """With one working CPU, nothing is known of the caches that CPUs share."""
    return before.published != after.published and min(before.working_cpus, after.working_cpus) > 1


def change_between(before: State | None, after: State | None) -> str:
    """A phrase that says what moved. Empty if both are one state, as far as is known."""
    if before is None or after is None:
        return ""
    phrases = [str(step) for step in _steps(before, after) if has_moved(step)]
    if _is_reseated(before, after):
        phrases.append(f"the machine {'returned to' if after.published else 'left'} its published state")
    return "; ".join(phrases)


def leeway_between(before: State | None, after: State | None) -> Leeway:
    """What the change may have done to a time that was measured in `after`."""
    if before is None or after is None:
        return Leeway()
    contended = after.working_cpus > 1
    return leeway_of(_steps(before, after), contended=contended, reseated=_is_reseated(before, after))


def unpublished(state: State | None) -> str:
    """A clause that begins with "the machine". Empty for the published state, or an unknown one."""
    if state is None or state.published:
        return ""
    evidence = f", and a hand-off took {state.handoff_ns:,.0f} ns" if state.handoff_ns else ""
    return f"the machine was not in its published state (its CPUs shared other caches than it says{evidence})"


def profile_heading(profile: Profile) -> str:
    """The first line of a profile. Empty if all of it is of the published state."""
    sentences = []
    for name, cluster in profile.clusters.items():
        if clause := unpublished(cluster.state):
            sentences.append(
                f"While the pools of {name} were measured, {clause}. Their figures are of that state."
            )
        if change := change_between(cluster.sweep_state, cluster.state):
            sentences.append(
                f"The caches, the TLBs and the size of the victim in the cache of {name} were measured in"
                f" another state than its pools: afterwards {change}."
            )
    return " ".join(sentences)


def why_measure_again(datasets: Collection[xr.Dataset], earlier: Iterable[State | None]) -> str:
    """A sentence, or nothing. A machine that was never in its published state is not waited for."""
    if any(map(unsteady_points, datasets)):
        return "The machine kept changing, so that some points have no value."
    left = not all(is_published(Source.of(dataset)) for dataset in datasets)
    if left and any(state and state.published for state in earlier):
        return "The machine has left its published state."
    return ""


def measure_steadily(
    chain: CampaignChain,
    name: str,
    text: str,
    earlier: Iterable[State | None] = (),
    *,
    report: bool = False,
    quiet: bool = False,
    limit: TimeLimit | None = None,
) -> Measured:
    """Measures a campaign, and once more if the machine's state spoiled it. The second result stands.

    `earlier` are the states of the measurements that it belongs with.
    """
    measured = chain.measure(name, text, report=report, quiet=quiet, limit=limit)
    if not (reason := why_measure_again(measured.datasets.values(), earlier)):
        return measured
    chain.display.say(f'{reason} Measuring "{name}" once more.')
    options, chain.options = chain.options, replace(chain.options, fresh=True)
    try:
        return chain.measure(name, text, report=report, quiet=quiet, limit=limit)
    finally:
        chain.options = options
