"""Regulated campaigns on the emulated board."""

import numpy as np
import pytest

from tests.boards import booted
from tests.kmod.runs import complaints, dataset, flagged, records, results_of, run, written
from tests.regulator.rig import BUSY, Trial, rate, small_board

pytestmark = [pytest.mark.board, pytest.mark.kernels]

SHARES = (0.25, 0.5, 0.75)
SPIN = 'task = "spin.c"'
SOURCE = """
int benchmark_init(int count, void **arguments) { return 0; }
void benchmark_teardown(int count, void **arguments) {}
void benchmark_execution(int count, void **arguments) { for (volatile int i = 0; i < 30000000; i++); }
"""
WORK = "i=0; while [ $i -lt 6000 ]; do i=$((i+1)); done"
CAMPAIGN = f"""
[experiment.share]
observed = {{ {SPIN}, budget = {["none", *map(rate, SHARES)]}, events = ["cycles"] }}
regulator.period = "40 ms"
samples = 5
rounds = 1

[experiment.follow]
observed = {{ command = "({WORK}) & ({WORK}); wait", threads = 2, follow = true, budget = "{rate(0.5)}" }}
regulator.period = "10 ms"
samples = 1

[experiment.both]
observed = {{ access = "read", size = "64K", budget = "{rate(0.5)}" }}
regulator = {{ period = "10 ms", counts = "both" }}
samples = 3
rounds = 1

[experiment.apart]
observed = {{ access = "read", size = "64K", budget = "50%", write_budget = ["none", "{rate(0.25)}", "75%"] }}
regulator = {{ period = "10 ms", guaranteed = "{rate(1)}" }}
samples = 3
rounds = 1

[experiment.priority]
observed = {{ command = "renice 0 -p $$; {WORK}", weight = "priority" }}
background.low = {{ command = "renice 5 -p $$; while :; do :; done", weight = "priority" }}
regulator = {{ period = "10 ms", guaranteed = "{rate(0.8)}" }}
samples = 2
rounds = 1

[experiment.lend]
observed = {{ access = "read", size = "64K", budget = "{rate(0.25)}" }}
background.lender = {{ command = "sleep 1000", budget = "{rate(0.4)}" }}
regulator.period = "10 ms"
timeline = true
samples = 3
cases.kept = {{}}
cases.lent.regulator.reclaim = true
cases.spare.regulator = {{ reclaim = true, best_effort = "spare" }}
cases.again = {{}}

[experiment.return]
observed = {{ command = "[ -e awake ] && {{ rm awake; {WORK}; }} || {{ touch awake; sleep 1; }}", \
    budget = "{rate(0.4)}" }}
background.borrower = {{ access = "read", size = "64K", budget = "{rate(0.25)}" }}
regulator = {{ period = "10 ms", reclaim = true }}
samples = 4
rounds = 1

[experiment.brief]
observed = {{ command = "true", budget = "1e9 GB/s" }}
regulator.period = "100 ms"
samples = 1

[[figure]]
experiment = "lend"
kind = "timeline"
y = "used_bandwidth"
hue = "cpu"
"""


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    written(folder / "spin.c", SOURCE)
    campaign = written(folder / "shares.toml", CAMPAIGN)
    with booted(small_board(folder, "qemu-arm64")) as board, board.over_ssh(folder) as lab:
        yield Trial(campaign, lab, board)
        assert complaints(board.shell("dmesg")) == []


def share(data, name="used_bandwidth", **place):
    """Of a busy CPU, over all samples."""
    chosen = data.sel(place).squeeze()
    return float((chosen[name] * chosen["elapsed"]).sum() / chosen["elapsed"].sum() / BUSY)


@pytest.mark.parametrize("part", SHARES)
def test_a_program_gets_its_share_of_its_unregulated_count(trial, part):
    data, budget = trial.unstalled("share").sel(cpu=0), f"{part * BUSY:.0f}"
    assert share(data, observed_budget=budget) / share(data, observed_budget="none") == pytest.approx(
        part, rel=0.1
    )
    # By a counter of the program's own, which the regulator never sees. QEMU miscounts a job now and then.
    own = (data["counters"] / data["elapsed"]).median("sample").squeeze()
    ratio = own.sel(observed_budget=budget) / own.sel(observed_budget="none")
    # It leaves out the emulator's interrupts, which are charged, and slow on a busy machine.
    assert 0.75 * part < float(ratio) < 1.1 * part
    held = data["regulated_share"].sel(observed_budget=budget)
    assert held.max() == pytest.approx(1 - part, abs=0.15)
    assert (data["budget_bandwidth"].sel(observed_budget=budget) == part * BUSY).all()


def test_overflow_interrupts_enforce_the_budgets(trial):
    accounts = [visit["regulation"]["accounts"][0] for visit in records(trial.results)]
    held = [each for each in accounts if each["rate"][0] and each["held"][0]]
    assert len(held) >= 6
    assert all(each["overflows"][0] > 0 for each in held)


def test_without_a_budget_nothing_is_held(trial):
    free = trial.dataset("share").sel(cpu=0, observed_budget="none")
    assert (free["regulated_time"] == 0).all()
    assert free["budget_bandwidth"].isnull().all()


def test_the_results_say_that_cycles_stand_in(trial):
    said = trial.dataset("share").attrs["regulated_traffic"]
    assert said == "reads as 64 B for each of cycles, which only stand in for traffic"
    assert said in (trial.results.parent / "report.html").read_text()


def test_a_budget_that_follows_a_program_is_shared_by_its_processes_on_two_cpus(trial):
    assert share(trial.unstalled("follow"), "observed_used_bandwidth") == pytest.approx(0.5, rel=0.1)


def test_reads_and_writes_share_one_budget(trial):
    data = trial.unstalled("both")
    assert share(data, cpu=0) == pytest.approx(0.5, rel=0.1)
    # Each cycle counts twice here.
    assert data["regulated_share"].sel(cpu=0).mean() == pytest.approx(0.75, abs=0.1)
    assert not data["interrupts_off"].any()


def test_the_tighter_of_the_budgets_for_reads_and_for_writes_holds(trial):
    """Each cycle is a read and a write here."""
    data = trial.unstalled("apart").sel(cpu=0)
    for budget, expected in (("none", 0.5), (f"{0.25 * BUSY:.0f}", 0.25), ("75%", 0.5)):
        for name in ("used_bandwidth", "write_used_bandwidth"):
            assert share(data, name, observed_write_budget=budget) == pytest.approx(expected, rel=0.1)
    budgets = data["write_budget_bandwidth"].squeeze().isel(sample=0).fillna(0) / BUSY
    assert budgets.values.tolist() == [0, 0.25, 0.75]


def test_priorities_divide_the_total_as_the_scheduler_would(trial):
    """Its weights are 1024 for nice 0, and 335 for nice 5. Each first gets the lowest budget, 0.01."""
    data, low = trial.unstalled("priority"), 0.01 + 0.78 * 335 / (1024 + 335)
    assert share(data, cpu=1) == pytest.approx(low, rel=0.15)
    assert share(data, cpu=0) == pytest.approx(0.8 - low, rel=0.1)


def test_a_busy_core_gets_what_an_idle_one_lends_and_then_best_effort(trial):
    data = trial.unstalled("lend").sel(cpu=0)
    assert share(data, case="kept") == pytest.approx(0.25, rel=0.1)
    assert 0.35 < share(data, case="lent") < 1.1 * (0.25 + 0.4)
    assert share(data, "reclaimed_bandwidth", case="lent") == pytest.approx(
        share(data, case="lent") - 0.25, abs=0.05
    )
    assert share(data, "best_effort_bandwidth", case="spare") > 0.1
    assert share(data, case="again") == pytest.approx(0.25, rel=0.15)
    assert data["bandwidth"].sel(case="lent").mean() > 1.2 * data["bandwidth"].sel(case="kept").mean()


def test_a_timeline_is_one_visit_whose_cases_follow_each_other(trial):
    data = trial.dataset("lend").squeeze()
    assert len({each.partition(":")[0] for each in data["visit_ids"].values}) == 1
    assert (np.diff(data["time"].transpose("case", "sample").values.ravel()) >= 500e6).all()
    assert (trial.results / "figures/lend.png").stat().st_size > 10_000


def test_a_lender_gets_its_own_back_when_it_wakes(trial):
    data = trial.unstalled("return")
    awake, asleep = [0, 2], [1, 3]
    assert share(data, cpu=0, sample=awake) == pytest.approx(0.4, rel=0.1)
    assert share(data, cpu=1, sample=awake) == pytest.approx(0.25, rel=0.2)
    assert share(data, cpu=1, sample=asleep) > 0.3


def test_a_run_of_fewer_than_fifty_periods_is_flagged_and_a_huge_budget_holds_nothing(trial):
    brief = trial.unstalled("brief")
    assert flagged(brief, "short").all()
    assert (brief["regulated_time"].sel(cpu=0) == 0).all()
    assert not flagged(trial.dataset("both"), "short").any()


def test_a_loop_over_its_budget_survives_events_of_one_byte(tmp_path):
    """The loop's thread is not parked while it makes its buffers, and must get no storm of interrupts."""
    lab = written(
        tmp_path / "bytes.yaml",
        f"extends: {small_board(tmp_path, 'qemu-arm64')}\nregulator: {{reads: {{event: cycles, bytes: 1}}}}",
    )
    text = 'observed = { access = "copy", budget = "640 MB/s" }\nregulator.period = "20 ms"\nsamples = 1'
    campaign = written(tmp_path / "bytes.toml", f"[experiment.e]\n{text}")
    run(campaign, lab)
    used = dataset(results_of(campaign, lab), "e")["used_bandwidth"].sel(cpu=0)
    assert used.item() == pytest.approx(640, rel=0.15)
