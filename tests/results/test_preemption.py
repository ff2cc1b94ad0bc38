"""Which runs and jobs are flagged, from records made by hand. Times are in ms until they are recorded."""

import pytest

from memscope.results.disturbance import disturbance, disturbed_share, has_valid_sample
from memscope.results.samples import samples_in
from tests.results.test_disturbance import visit
from tests.results.test_flags import MS, PREEMPTED, SHORT, part
from tests.results.test_runs import PLAIN, command, running, task


def ran(*runs, cpus=(0,), crowded=False, unused=0.0, shell=0.1):
    """Each run is its length, its CPU time, its CPUs' idle time, and its number of sleeps."""
    made = [
        command()["runs"][0]
        | {"end": 10 * MS + length * MS, "cpu_time": used * MS, "idle": idle * MS, "sleeps": sleeps}
        for length, used, idle, sleeps in runs
    ]
    return command() | {
        "cpus": list(cpus),
        "runs": made,
        "tick": 10 * MS,
        "crowded": crowded,
        "shell_cost": shell * MS,
        "warm_up": {"elapsed": runs[0][0] * MS, "runnable": 2.0, "unused": unused},
    }


def sharer(cpu_time):
    return running(0, 1000 * MS) | {"role": "logger", "cpus": [0], "cpu_time": cpu_time * MS}


def flags(*programs, **more):
    return [sample.flags for sample in samples_in(visit([], programs, **more), PLAIN, None)]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        pytest.param(ran((16.4, 16.3, 0, 3)), [0], id="quiet"),
        pytest.param(ran((39.9, 16.4, 0, 3), crowded=True), [1], id="beside a spinner"),
        pytest.param(ran((4, 2, 0, 3), crowded=True), [1], id="short, beside a spinner"),
        pytest.param(ran((2.4, 2, 0, 3), crowded=True), [0], id="short, with an interrupt"),
        pytest.param(ran((16, 16, 0, 3), (20, 16, 0, 3)), [0, 1], id="one burst"),
        pytest.param(ran((900, 800, 0, 99)), [1], id="a long burst"),
        pytest.param(ran((16, 16, 0, 3), (24, 16, 0, 4)), [0, 0], id="one wait for the disk"),
        pytest.param(ran((5, 1, 0, 5)), [0], id="a sleep within a tick"),
        pytest.param(ran((500, 1, 490, 5)), [0], id="a long sleep"),
        pytest.param(ran((500, 1, 0, 5), crowded=True, unused=1), [0], id="asleep beside a spinner"),
        pytest.param(ran((150, 50, 0, 5), crowded=True, unused=1 / 3), [1], id="half asleep, beside one"),
        pytest.param(ran((80, 80, 70, 5), cpus=(0, 1)), [0], id="one thread on two CPUs"),
        pytest.param(ran((40, 79, 0, 5), (43, 78, 0, 5), cpus=(0, 1)), [0, 0], id="one thread ends early"),
        pytest.param(ran((160, 160, 0, 5), cpus=(0, 1), crowded=True), [1], id="two threads, two spinners"),
    ],
)
def test_a_run_is_preempted_when_it_lost_time_that_it_had_work_for(program, expected):
    assert flags(program) == expected


def test_the_campaigns_own_programs_and_budgets_are_no_disturbance():
    slowed = ran((32, 16, 0, 3), (40, 16, 0, 3), crowded=True)
    assert flags(slowed, sharer(140)) == [0, 0]
    assert flags(slowed, sharer(1)) == flags(slowed, sharer(140) | {"cpus": [1]}) == [PREEMPTED] * 2
    for cpu, expected in ((0, [0, 0]), (1, [1, 1])):
        account = {"cpus": [cpu], "span": [50, 50], "held": [16 * MS, 24 * MS]}
        assert flags(slowed, regulation={"period": 1, "accounts": [account]}) == expected


def test_what_a_server_does_between_the_runs_excuses_no_other_work():
    client = ran((300, 150, 0, 3), (450, 150, 0, 3), crowded=True)
    client["runs"] = [run | {"shared": 150 * MS} for run in client["runs"]]
    assert flags(client, sharer(900)) == [0, PREEMPTED]


@pytest.mark.parametrize(("cpu_time", "expected"), [(2.5, 0), (0.1, PREEMPTED), (0, PREEMPTED)])
def test_a_loop_may_stall_for_a_program_that_shares_its_cpu(cpu_time, expected):
    (only,) = samples_in(visit([part(stalled=2 * MS)], [sharer(cpu_time)]))
    assert only.flags == expected


def test_a_commands_visit_counts_only_its_undisturbed_runs():
    some, none = (
        visit([], [ran(first, (40, 16, 0, 3), crowded=True)], 2) for first in ((16, 16, 0, 3), (33, 16, 0, 3))
    )
    assert (has_valid_sample(some), disturbed_share(some)) == (True, 0.5)
    assert not has_valid_sample(none)
    assert disturbance(none) == "other work took the observed CPU 0 in 2 of 2 samples"


@pytest.mark.parametrize("kind", ["task", "wakeup"])
def test_a_job_that_waited_is_flagged_and_still_counts(kind):
    program = task(kind)
    program["jobs"]["waited"] = [MS, 0, 150_000]
    assert flags(program) == [PREEMPTED, 0, 0]
    assert flags(program, sharer(2)) == [0, 0, 0]
    assert disturbed_share(visit([], [program], 3)) == 0


def test_a_run_of_fewer_than_four_shells_is_short():
    assert flags(ran((0.7, 0.7, 0, 1), (2.7, 2.7, 0, 1), (2.9, 2.9, 0, 1), shell=0.7)) == [SHORT, SHORT, 0]


def test_a_sample_has_the_cpus_that_its_program_wanted_and_had():
    (new,), (old,) = (samples_in(visit([], [each]), PLAIN, None) for each in (ran((9, 9, 0, 1)), command()))
    assert (new.values["cpu_demand"], new.values["cpu_supply"]) == (2, 1)
    assert "cpu_demand" not in old.values
