"""From made-up readings to what is said of the slow jobs."""

import numpy as np
import pytest

from memscope.analysis.lateness import tails
from memscope.analysis.source import Source
from memscope.report.html import write_page
from memscope.report.lateness import lateness_lines, lateness_section
from memscope.results.job_causes import COUNTS, TIMES, causes_in
from tests.report.synthetic import HOSTILE, dataset

MS = 10**6
JOBS, SLOW = 60, slice(9, None, 10)


def made_up(excess, unknown=(), usual=None, attrs=None, **in_slow_jobs):
    """Jobs of 1 ms, of which every tenth is longer. The first point has no slow job."""
    names = [each.name for each in (*COUNTS, *TIMES) if each.name not in unknown]
    typical = dict.fromkeys(names, 0) | {"response": MS} | (usual or {})
    values = {name: lambda value=value, **_: value for name, value in typical.items()}
    data = dataset({"case": ["calm", HOSTILE]}, rounds=JOBS // 3, attrs=attrs, **values)
    data["activity"] = ("case", ["task", "task"])
    data["response"][1, SLOW] = MS + excess
    for name, value in in_slow_jobs.items():
        data[name][1, SLOW] = value
    return Source.of(data)


def shares(source):
    (tail,) = tails(source)
    found = {name: tail.share(times) for name, times in tail.parts.items()}
    return {name: share for name, share in found.items() if share} | {"none": tail.share(tail.unexplained)}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (made_up(4 * MS), {"none": 1}),
        (made_up(4 * MS, job_faults=1, job_fault_time=4000), {"job_fault_time": 0.001, "none": 0.999}),
        (made_up(4 * MS, job_waiting_time=3 * MS), {"job_waiting_time": 0.75, "none": 0.25}),
        # What every job has explains none of the excess.
        (made_up(4 * MS, usual={"job_fault_time": MS / 2}), {"none": 1}),
        # The estimate yields to what was measured.
        (
            made_up(4 * MS, job_waiting_time=3 * MS, job_fault_time=3 * MS),
            {"job_waiting_time": 0.75, "job_fault_time": 0.25, "none": 0},
        ),
        (
            made_up(MS, job_stolen_time=3 * MS, job_throttled_time=MS),
            {"job_stolen_time": 0.75, "job_throttled_time": 0.25, "none": 0},
        ),
    ],
)
def test_the_excess_is_divided_among_the_causes_and_never_exceeded(source, expected):
    assert shares(source) == pytest.approx(expected)


def test_the_lines_name_the_cause_and_what_is_not_known():
    unknown = ("job_interrupts", "job_interrupt_time", "job_timer_delay")
    whole, slowest, gaps = lateness_lines(made_up(4 * MS, unknown, job_faults=3000, job_fault_time=3 * MS))
    assert "6 of 60 jobs took up to 5.000 ms, against a median of 1.000 ms" in whole
    assert whole.endswith("page faults 75%, unexplained 25%.")
    assert "had 3,000 page faults, 0 context switches:" in slowest
    assert "Not known" in gaps and "interrupts, late timer;" in gaps


def test_jobs_without_a_reading_are_unexplained_and_said_to_be():
    source = made_up(4 * MS, **{each.name: np.nan for each in (*COUNTS, *TIMES)})
    said = " ".join(lateness_lines(source))
    assert "unexplained 100%" in said and "For 6 of them" in said


@pytest.mark.parametrize(
    "source",
    [
        made_up(MS / 20),
        made_up(4 * MS, attrs={"emulated": 1}),
        made_up(4 * MS, unknown=[each.name for each in (*COUNTS, *TIMES)]),
    ],
    ids=["steady", "emulated", "of an earlier release"],
)
def test_nothing_is_said_without_a_tail_or_without_evidence(source):
    assert (lateness_lines(source), lateness_section([source]).tables) == ([], [])


def test_the_table_has_each_slow_job_and_a_mark_for_the_unknown(tmp_path):
    section = lateness_section(
        [made_up(4 * MS, ["job_stolen_time"], job_switches=2, job_waiting_time=3 * MS)]
    )
    (table,) = section.tables
    assert len(table.rows) == 6
    first = dict(zip(["round", "time", *table.counts, *table.causes], table.rows[0], strict=True))
    shown = ("round", "time", "context switches", "other work on its CPU", "stolen time", "unexplained")
    assert [first[name] for name in shown] == ["3", "5.000", "2", "3.000", "?", "1.000"]
    write_page("lateness.html.j2", tmp_path / "page.html", lateness=section)
    page = (tmp_path / "page.html").read_text()
    assert "75%" in page and "<b>" not in page


def derived(name, *readings, length=10 * MS, held=0, **facts):
    """The variable for jobs that ran back to back. A reading has 0 for all that it leaves out."""
    fields = "faults major_faults sleeps preemptions queued absent over_quota"
    fields += " interrupts interrupt_time timer_delay"
    told = {field: [reading.get(field, 0) for reading in readings] for field in fields.split()}
    told |= {"fault_cost": 1000, "runtime": 0, "period": 0}
    told |= {"counts_stolen_time": False, "counts_interrupt_time": False} | facts
    ends = np.cumsum([length + (reading.get("queued") or 0) for reading in readings]).tolist()
    jobs = {"release": [0, *ends[:-1]], "start": [0, *ends[:-1]], "end": ends, "causes": told}
    record = {
        "programs": [{"cpus": [0], "jobs": jobs}],
        "regulation": {"accounts": [{"cpus": [0], "held": [held]}]},
    }
    return [each[name] for each in causes_in(record)]


def test_stolen_time_is_stated_only_where_the_kernel_shows_it():
    readings = ({}, {"absent": MS, "interrupt_time": None}, {"absent": MS, "sleeps": 1})
    assert derived("job_stolen_time", *readings, counts_stolen_time=True) == [0, MS, None]
    assert derived("job_stolen_time", *readings) == [None] * 3
    assert derived("job_stolen_time", {}, {}, counts_stolen_time=True) == [None] * 2
    both = {"counts_stolen_time": True, "counts_interrupt_time": True}
    assert derived("job_stolen_time", readings[1], {"absent": MS, "interrupt_time": 1}, **both) == [
        None,
        MS - 1,
    ]


def test_a_wait_is_real_time_throttling_only_once_the_task_has_spent_the_budget():
    limit, wait = {"runtime": 950 * MS, "period": 1000 * MS}, {"queued": 50 * MS}
    assert derived("job_throttled_time", *[{}] * 94, wait, **limit)[-2:] == [0, 50 * MS]
    assert derived("job_waiting_time", *[{}] * 94, wait, **limit)[-1] == 0
    assert derived("job_throttled_time", {}, wait, **limit) == [0, None]
    assert derived("job_waiting_time", {}, wait, **limit) == [0, 50 * MS]


def test_the_regulators_time_goes_to_the_jobs_that_slept():
    readings = ({}, {"sleeps": 1, "absent": 2 * MS}, {"sleeps": 3, "absent": 6 * MS})
    assert derived("job_throttled_time", *readings, held=4 * MS) == [0, MS, 3 * MS]
    assert derived("job_blocked_time", *readings, held=4 * MS) == [0, MS, 3 * MS]
    assert derived("job_throttled_time", *readings) == [0, 0, 0]


def test_a_sleep_for_a_page_from_disk_belongs_to_the_fault():
    reading = {"faults": 2, "major_faults": 1, "sleeps": 1, "absent": MS}
    assert (derived("job_fault_time", reading), derived("job_blocked_time", reading)) == ([MS + 2000], [0])
