"""These hold on a loaded machine: they relate recorded times, and a job is only ever too long."""

from itertools import pairwise

import pytest

from tests.harness.builds import EMPTY, KNOWN, measure, task

MS = 1_000_000
# The most by which NTP may speed or slow CLOCK_MONOTONIC against CLOCK_MONOTONIC_RAW.
SLEW = 5e-4


def jobs(result):
    return list(zip(result["release"], result["start"], result["end"], strict=True))


def assert_skipped_exactly_while_busy(result):
    busy_until = 0
    for release, start, end in jobs(result):
        if start:
            assert busy_until <= release <= start <= end
            busy_until = end
        else:
            assert end == 0
            assert release <= busy_until


def test_releases_do_not_drift_over_10000_periods():
    result = measure(task(KNOWN), "--period-ns", 100_000, "--jobs", 10_000, "-b", "spin", 20_000)
    releases = result["release"]
    period = (releases[-1] - releases[0]) / 9_999
    assert len(releases) == 10_000
    assert period == pytest.approx(100_000, rel=SLEW)
    assert all(abs(release - releases[0] - index * period) <= 2 for index, release in enumerate(releases))
    assert_skipped_exactly_while_busy(result)
    # Had the timer itself drifted by 10 ns a period, the later jobs would all start 50 µs late.
    delays = [start - release for release, start, _ in jobs(result) if start]
    half = len(delays) // 2
    assert min(delays[half:]) < min(delays[:half]) + 40_000


def test_a_job_of_two_and_a_half_periods_skips_the_next_two_releases():
    result = measure(task(KNOWN), "--period-ns", 2 * MS, "--jobs", 30, "-b", "spin", 5 * MS)
    ran = [index for index, start in enumerate(result["start"]) if start]
    assert len(result["release"]) == 30
    assert ran[0] == 0
    assert all(later - earlier >= 3 for earlier, later in pairwise(ran))
    assert all(end - start >= 5 * MS * (1 - SLEW) for _, start, end in jobs(result) if start)
    assert_skipped_exactly_while_busy(result)


def test_one_overrun_leaves_later_releases_on_the_grid():
    result = measure(task(KNOWN), "--period-ns", 10 * MS, "--jobs", 100, "-b", "first", 35 * MS)
    assert result["start"][1:4] == [0, 0, 0]
    assert any(result["start"][4:])
    assert result["release"][-1] - result["release"][0] == pytest.approx(990 * MS, rel=SLEW)
    assert_skipped_exactly_while_busy(result)


def test_a_period_of_0_runs_every_job_back_to_back():
    result = measure(task(KNOWN), "--period-ns", 0, "--jobs", 50, "-b", "spin", 100_000)
    assert result["release"] == result["start"]
    assert all(result["start"])
    assert_skipped_exactly_while_busy(result)


def test_warm_up_jobs_run_first_and_are_not_reported(capfd):
    result = measure(task(KNOWN), "--period-ns", MS, "--warmup-jobs", 2, "--jobs", 1, "-b", "first", 5 * MS)
    assert len(result["start"]) == 1
    assert result["start"][0] >= result["release"][0]
    assert "3 jobs" in capfd.readouterr().err


def test_a_fitted_period_is_half_as_long_again_as_the_warm_up_job():
    result = measure(task(KNOWN), "--fit-period", "--warmup-jobs", 1, "--jobs", 3, "-b", "first", 20 * MS)
    gaps = [later - earlier for earlier, later in pairwise(result["release"])]
    assert result["fitted_period"] >= 30 * MS * (1 - SLEW)
    assert gaps == pytest.approx([result["fitted_period"]] * 2, rel=SLEW)


def test_a_job_that_overruns_a_fitted_period_skips_releases_too():
    """Without a warm-up job, the period is the shortest: 1 ms."""
    result = measure(task(KNOWN), "--fit-period", "--jobs", 20, "-b", "first", 20 * MS)
    assert result["fitted_period"] == MS
    assert [bool(start) for start in result["start"]] == [True] + [False] * 19


def test_times_are_on_the_raw_clock_that_the_job_reads(capfd):
    result = measure(task(KNOWN), "--jobs", 5, "-b", "clock")
    seen = [int(line) for line in capfd.readouterr().out.split()]
    assert len(seen) == 5
    assert all(
        start - 2_000 <= time <= end + 2_000 for time, (_, start, end) in zip(seen, jobs(result), strict=True)
    )


def test_a_wake_up_is_never_early():
    result = measure(task(EMPTY), "--wakeup", "--period-ns", 200_000, "--jobs", 200)
    assert len(result["release"]) == 200
    assert result["peak_heap"] == 0
    assert_skipped_exactly_while_busy(result)
