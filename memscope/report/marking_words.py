"""Late jobs and a clock's limits, in the sentences that captions and the report share."""

from collections.abc import Collection, Mapping

from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.analysis.states import state_note
from memscope.c_constants import c_number
from memscope.report.criterion_words import percent
from memscope.report.labels import counted, number
from memscope.report.marking import Jobs, Timings

_NOTABLE_DIFFERENCE = 0.1


def job_notes(jobs: Mapping[DataPoint, Jobs]) -> list[str]:
    # At 0 stressors, the points of all kinds of stress share one measurement.
    # Jobs that are judged by several deadlines count once, by the tightest.
    by_lateness = sorted(jobs, key=lambda point: jobs[point].late or 0)
    distinct = {point.visit_ids or point: jobs[point] for point in by_lateness}.values()
    judged = [each for each in distinct if each.late is not None]
    notes = [_lateness(judged)] if judged else []
    if skipped := sum(each.skipped for each in distinct):
        notes.append(
            f"Skipped releases, which have no time{' and count as late' if judged else ''}: {skipped:,}."
        )
    if judged and (elsewhere := late_in_other_states({point.source for point in jobs})):
        notes.append(elsewhere)
    return notes


def late_in_other_states(sources: Collection[Source]) -> str:
    """Such jobs are in no dataset, so nothing else in a figure or a table would tell of them."""
    late = sum(state_note(source).late_jobs for source in sources)
    return f"Not shown: {counted(late, 'late job')} in another state of the machine." if late else ""


def _lateness(judged: Collection[Jobs]) -> str:
    late, released = sum(each.late or 0 for each in judged), sum(each.released for each in judged)
    if not late:
        return f"None of {counted(released, 'job')} was late."
    worst = max((each.late or 0) / each.released for each in judged)
    where = f"up to {percent(worst)} at one point" if len(judged) > 1 else percent(worst)
    return f"Late: {late:,} of {counted(released, 'job')}, {where}."


def _span(values: list[float]) -> str:
    least, most = (f"{pick(values):,.0f}" for pick in (min, max))
    return f"{least} ns" if least == most else f"{least} to {most} ns"


def clock_notes(timings: Collection[Timings]) -> list[str]:
    if not timings:
        return []
    cost, step = _span([each.cost for each in timings]), _span([each.step for each in timings])
    notes = [f"The clock costs {cost}, which is taken off each timing, and moves in steps of {step}."]
    if any(each.together > 1 for each in timings):
        notes.append("Loads that are timed together give their mean, which hides a single slow one.")
    if any(each.interrupts for each in timings):
        notes.append("Interrupts were on, so the longest times may be theirs.")
    return notes


def clock_warnings(timings: Collection[Timings]) -> list[str]:
    warnings = []
    if short := [each for each in timings if each.short]:
        can_grow = any(each.together < c_number("MS_MAX_TIME_EVERY") for each in short)
        warnings.append(
            f"At {counted(len(short), 'point')} the loads are too quick for this clock, and the spread is the"
            f" clock's own{'; raise time_every' if can_grow else ''}."
        )
    resolved = [each for each in timings if not each.short and each.ordinary > 0]
    worst = max(resolved, key=lambda each: abs(each.mean / each.ordinary - 1), default=None)
    if worst and abs(worst.mean / worst.ordinary - 1) > _NOTABLE_DIFFERENCE:
        warnings.append(
            f"Timed loads differ from the ordinary chase: at worst, their mean is {number(worst.mean, 3)} ns"
            f" where its latency is {number(worst.ordinary, 3)} ns."
        )
    return warnings
