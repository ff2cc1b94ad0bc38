"""A loop keeps to its budget by itself: it waits between bursts of steps. That needs no module and no PMU."""

from collections.abc import Iterator
from math import ceil
from typing import Annotated

from pydantic import Field

from memscope.build.loops.loop import Loop
from memscope.c_constants import c_number
from memscope.campaign.experiment import OBSERVED, Case, Settings
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep, single
from memscope.errors import BadValueError
from memscope.inputs.units import format_time
from memscope.inputs.validation import Table
from memscope.inputs.values import or_words
from memscope.isolation import memguard
from memscope.isolation.limits import parse_limit
from memscope.isolation.mechanism import Mechanism, Proof
from memscope.planner import ties
from memscope.planner.draft import Draft
from memscope.planner.plan import Group, Plan, Point, Timing, Work
from memscope.planner.variants import blaming
from memscope.planner.visits import Request

# A budget is met to within one burst, so a sample has to hold this many.
_BURSTS_IN_A_SAMPLE = 20
# In ns. A CPU that was delayed catches up by PACE_CREDIT, which is 5% of this.
_SHORTEST_PACED_SAMPLE = 20 * c_number("PACE_CREDIT")


class _ActivityKeys(Table):
    budget: Annotated[
        Sweep, Key(or_words(parse_limit, "none"), doubles=True, unit="MB/s", examples=("500 MB/s", "25%"))
    ] = Field(
        single("none"), description="The most that each CPU may move: a rate, or a share of `guaranteed`."
    )


def _check_budget(case: Case, group: Group, loop: Loop, timing: Timing, steps: int) -> None:
    step_time = loop.bytes_per_step * 1e9 / group.workload.budget
    burst = loop.steps(group.workload.size) if loop.walk in ("memcpy", "memset") else loop.unroll
    needed, one_pass = max(burst * _BURSTS_IN_A_SAMPLE * step_time, _SHORTEST_PACED_SAMPLE), steps * step_time
    if timing.passes and timing.passes * one_pass < needed:
        with blaming(case, group.role, "budget"):
            raise BadValueError(
                f"this budget cannot be met to within 5% with passes = {timing.passes}",
                f"Use passes = {ceil(needed / one_pass)} or more, or a duration.",
            )
    if 0 < timing.duration < needed:
        other = "a larger budget, or " if needed > _SHORTEST_PACED_SAMPLE else ""
        with blaming(case, group.role, "budget"):
            raise BadValueError(
                f"this budget cannot be met to within 5% in a sample of {format_time(timing.duration)}",
                f'Use {other}duration = "{format_time(needed * 1.01)}" or more.',
            )


class Pacing(Mechanism):
    name = "pacing"
    activity_keys = _ActivityKeys

    def is_called_for(self, settings: Settings) -> bool:
        """Where the regulator runs, it enforces the loops' budgets too."""
        budgets = (activity.sweeps()["budget"] for activity in settings.roles.values())
        limited = any(set(budget.items) != {"none"} for budget in budgets)
        return limited and not memguard.MECHANISM.is_called_for(settings)

    def adjust(self, draft: Draft, work: Work, values: ties.Values) -> Work:
        if values["budget"] == "none" or not work.workload.size:
            return work
        return work._replace(workload=work.workload._replace(budget=values["budget"]))

    def check_point(self, draft: Draft, case: Case, point: Point) -> None:
        groups, loops, timing = draft.groups_of(point), draft.workloads.loops, point.timing
        steps = groups[0].steps(loops) if timing.passes else 0
        for group in groups:
            if group.workload.budget and group.workload.candidates:
                with blaming(case, group.role, "tune"):
                    raise BadValueError(
                        "a budget sets this loop's speed, so there is nothing to tune",
                        "Remove `tune` or `budget`.",
                    )
            if group.workload.budget and (timing.duration or group.role == OBSERVED):
                _check_budget(case, group, loops[group.workload.loop], timing, steps)

    def proofs(self, plan: Plan) -> Iterator[Proof]:
        if any(group.workload.budget for group in plan.groups):
            yield Proof("pacing", "budget", must_have_passed=False)

    def section_words(self, request: Request, group: Group, cpus: tuple[int, ...]) -> dict[str, int]:
        """`pace` is the time of a step, in 1/65536 ns."""
        work = group.workload
        if not work.budget:
            return {}
        step_bytes = request.plan.tables.loops[work.loop].bytes_per_step
        return {"pace": max(1, round(step_bytes * 1e9 * 65536 / work.budget))}


MECHANISM = Pacing()
