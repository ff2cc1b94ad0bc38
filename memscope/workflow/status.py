"""What a run says it is about to do, and why."""

from collections.abc import Iterator, Sequence

from memscope.inputs.units import rough_time
from memscope.planner.plan import Plan
from memscope.planner.visits import Visit, estimates, schedule, untimed_program
from memscope.report.labels import counted
from memscope.results.ledger import Ledger
from memscope.results.records import Context
from memscope.results.reuse import Reason
from memscope.workflow.bases import Bases
from memscope.workflow.job_records import JobRecords

_MOST_NAMES = 4
_WHY = {
    Reason.FRESH: "measured anew, as asked",
    Reason.PROGRAMS: "measured anew, since memscope cannot know what a command or task reads",
    Reason.INTERRUPTED_PROGRAMS: (
        "measured anew, since memscope cannot know what a command or task reads."
        " The last run was interrupted, and --reuse would have gone on with it"
    ),
    Reason.CHANGED: "measured whole, since some points have no record, and a ratio must not span runs",
    Reason.FAILED: "measured whole, since a point failed last time, and a ratio must not span runs",
    Reason.UNSTEADY: "measured whole, since the machine kept changing last time",
    Reason.MIXED: "measured whole, since --reuse last put it together from several runs",
    Reason.FINISHED: "reused whole, since nothing that it depends on has changed",
    Reason.INTERRUPTED: "going on with the run that was interrupted",
    Reason.FILLING: "--reuse takes every record that there is; a ratio that spans runs is marked",
    Reason.EARLIER: "its last run was interrupted, so the whole one before that is drawn",
}
_OF_A_MACHINE = ("address", "serial", "kernel", "model", "cpus", "cpu_quota", "caches", "power_mode")


def expected_time(plan: Plan, pending: Sequence[Visit]) -> float:
    """In ns, without the runs of programs whose length is unknown."""
    return sum(estimates(plan, schedule(plan, pending), {}))


def _how_long(plan: Plan, pending: Sequence[Visit]) -> str:
    if any(untimed_program(plan, visit.point) for visit in pending):
        return "for as long as the first runs will show"
    time = f"about {rough_time(expected_time(plan, pending))}"
    return f"{time} on real hardware, and longer here" if plan.machine.emulated else time


def _dates(bases: Bases, pending: Sequence[Visit]) -> tuple[int, str]:
    """How many visits are reused, and from when."""
    waiting = set(pending)
    used = {
        entry.id: entry.at
        for basis in bases.values()
        for point in basis.points
        for visit, entry in basis.ledger.entries(point)
        if entry and not (basis.pending and visit in waiting)
    }
    dates = sorted(at.replace("T", " ")[:16] for at in used.values())
    return len(dates), " to ".join(dict.fromkeys(dates[:1] + dates[-1:])) + " UTC"


def _what_changed(now: Context, then: Context) -> str:
    changed = [name for name in ("label", "engine", "compiler") if getattr(now, name) != getattr(then, name)]
    if not then.machine.address:
        return "since they do not say which machine they are of"
    changed += [
        name.replace("_", " ")
        for name in _OF_A_MACHINE
        if getattr(now.machine, name) != getattr(then.machine, name)
    ]
    return f"after a change of {' and '.join(changed) or 'the machine or of memscope'}"


def _reasons(bases: Bases, ledger: Ledger, context: Context) -> Iterator[str]:
    by_reason: dict[Reason, list[str]] = {}
    for names, basis in bases.items():
        by_reason.setdefault(basis.reason, []).extend(names)
    why = dict(_WHY)
    if others := [run for run in ledger.other_runs if not run.is_empty]:
        changed = _what_changed(context, others[-1].header.context)
        why[Reason.FIRST] = f"earlier records are not reused, {changed}"
    for reason, named in by_reason.items():
        if reason in why:
            more = f" and {len(named) - _MOST_NAMES} more" if len(named) > _MOST_NAMES else ""
            yield f"  {', '.join(named[:_MOST_NAMES])}{more}: {why[reason]}."


def status_lines(name: str, records: JobRecords, context: Context, *, offline: bool) -> list[str]:
    bases, ledger, pending = records.bases, records.ledger, records.pending
    plan = ledger.plan
    lacking, points = len({visit.point for visit in pending}), counted(len(plan.points), "point")
    reused, when = _dates(bases, pending)
    if offline:
        label = f', with the label "{context.label}"' if context.label else ""
        source = f"the records of {when}" if reused else "the records"
        doing = f"measuring nothing, as --offline asks; drawing from {source}{label}"
        doing += f"; they lack {lacking:,} of {points}" if lacking else ""
    elif not lacking:
        doing = f"nothing to measure; reusing {points}" + (f" from {when}" if reused else "")
    elif reused:
        doing = f"measuring {lacking:,} of {points}, {_how_long(plan, pending)}"
        doing += f"; reusing {counted(reused, 'visit')} from {when}"
    else:
        doing = f"measuring {points}, {_how_long(plan, pending)}"
    return [f"{name}: {doing}.", *_reasons(bases, ledger, context)]
