import numpy as np
import pytest
from rich.console import Console

from memscope.analysis.source import Source
from memscope.report.headline import headline
from memscope.report.loaded import Loaded
from tests.report.synthetic import contention, dataset, size_sweep


def lines(data):
    console = Console(width=80)
    with console.capture() as capture:
        console.print(headline(Loaded(Source.of(data))))
    return [" ".join(line.split()) for line in capture.get().splitlines()]


def test_each_setting_is_shown_alone_and_at_its_worst():
    printed = lines(contention(96))
    assert printed[0] == "e on board: bandwidth in MB/s"
    assert "read read 6,000 ±0% 62.50 ±0% 95 96.00× (96.00–96.00)" in printed


def test_a_long_sweep_is_thinned_but_keeps_its_worst_row():
    data = size_sweep()
    data["latency"].loc[{"observed_size": 16 << 10, "stressors": 3}] = 50
    printed = lines(data)
    assert "16K 2.000 ±0% 50.00 ±0% 3 25.00× (25.00–25.00)" in printed
    assert printed[-1].endswith("12 of 15 rows; the CSV file has all points.")


def test_a_thinned_sweep_prefers_round_sizes():
    sizes = [round(4096 * 2 ** (step / 3)) for step in range(25)]
    printed = lines(dataset({"observed_size": sizes}, bandwidth=lambda observed_size: 1000))
    shown = [line.split()[0] for line in printed if "1,000" in line]
    assert shown == ["4K", "8K", "16K", "32K", "64K", "128K", "256K", "512K", "1M"]


def test_a_thinned_table_keeps_the_row_with_the_longest_time():
    data = dataset({"seed": list(range(100))}, response=lambda seed: 1000).assign(activity="task")
    data["response"][37, 4] = 9000
    assert [line for line in lines(data) if line.startswith("37 ") and line.endswith("9,000 ns")]


def test_missed_deadlines_are_counted_and_empty_columns_left_out():
    data = dataset(
        {"seed": [1, 2], "stressors": [1, 2]}, response=lambda **_: 100, deadline_met=lambda **_: 1
    ).assign(activity="task")
    data["response"][1, 1, :3], data["deadline_met"][1, 1, :3] = 900, 0
    data["response"][1, 1, 3:] = 200
    printed = lines(data)
    assert {"1 100.0 ±0% 1", "1 100.0 ns 1 0 of 15 1"} <= set(printed)
    assert {"2 200.0, up to 900.0 2", "2 900.0 ns 2 3 of 15 2"} <= set(printed)


def test_each_row_has_the_misses_and_the_maximum_of_its_own_jobs():
    data = dataset(
        {"stress_budget": [200, 400], "stressors": [0, 1]},
        response=lambda **_: 100,
        deadline_met=lambda **_: 1,
    ).assign(activity="task")
    data["response"][:, 0, :5], data["deadline_met"][:, 0, :5] = 900, 0
    data["response"][0, 1, :6], data["deadline_met"][0, 1, :6] = 700, 0
    printed = lines(data)
    assert "200 MB/s 900.0 ns 700.0 ns 5 of 15 6 of 15" in printed
    assert "400 MB/s 900.0 ns 100.0 ns 5 of 15 0 of 15" in printed


def test_a_thinned_table_keeps_the_row_with_the_most_misses():
    data = dataset({"seed": list(range(100))}, response=lambda seed: 1000, deadline_met=lambda seed: 1)
    data["deadline_met"][37, :4] = 0
    assert "37 1,000 ±0% 4 of 15" in lines(data)


@pytest.mark.parametrize(
    ("activity", "access", "variable"),
    [
        ("command", "", "response"),
        ("task", "", "response"),
        ("wakeup", "", "latency"),
        ("access", "chase", "latency"),
        ("access", "read", "bandwidth"),
    ],
)
def test_an_experiment_that_failed_is_headed_with_its_own_variable(activity, access, variable):
    data = dataset({"stressors": [0, 1]}, coords={"observed_access": access}, bandwidth=lambda **_: None)
    data["failure"][:] = "it crashed"
    printed = lines(data.assign(activity=activity))
    assert printed[0] == f"e on board: {variable}"
    assert "2 points failed: it crashed" in printed


def test_a_failed_command_beside_a_loop_keeps_its_own_variable():
    data = dataset({"case": ["loop", "program"]}, bandwidth=lambda case: 5 if case == "loop" else None)
    data["failure"][1] = "it crashed"
    data["activity"] = ("case", np.array(["access", "command"], object))
    assert lines(data)[0] == "e on board: bandwidth in MB/s and response"


def test_a_slowdown_from_one_round_may_be_noise():
    assert "read read 6,000 3,000 1 2.00× (no interval) may be noise" in " ".join(
        lines(contention(2, rounds=1))
    )


def test_names_are_neither_markup_nor_terminal_codes():
    data = dataset({"case": ["[/red]", "\x1b[2J"]}, bandwidth=lambda case: 1, attrs={"experiment": "[/b]"})
    text = "\n".join(lines(data))
    assert "[/red]" in text and "[/b]" in text and "\x1b" not in text
