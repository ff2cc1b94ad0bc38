"""Whether `memscope compare`, at its defaults, passes an unchanged task and fails a longer tail."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import memscope
from bench.rows import Row
from bench.steadiness import compare_status

_PAIRS = 20
_UNEVEN_RUNS = 5
# Even a job that takes four times as long ends within the period, so the misses do not give it away.
_CAMPAIGN = '[experiment.task]\nobserved = {{ task = "uneven.c", args = "{factor}", period = "2 ms" }}\n'


def run_task(folder: Path, name: str, factor: int = 1) -> Path:
    """Every 10th job does `factor` times the work of the others."""
    shutil.copy(Path(__file__).with_name("uneven.c"), folder)
    (folder / "tails.toml").write_text(_CAMPAIGN.format(factor=factor))
    memscope.run(folder / "tails.toml", results=folder / name, quiet=True)
    return folder / name / "tails"


def rows(folder: Path, _: int) -> Iterator[Row]:
    unchanged = [
        compare_status(*(run_task(folder, f"{pair}{side}") for side in "ab")) for pair in range(_PAIRS)
    ]
    yield Row(
        "compare of a task: false alarms", "pairs of runs", [unchanged.count(1)], [_PAIRS], "", most=0.05
    )
    yield Row("compare of a task: exits with 0", "pairs of runs", [unchanged.count(0)], [_PAIRS], "", 0.5)
    uneven = [
        compare_status(run_task(folder, f"even{turn}"), run_task(folder, f"uneven{turn}", 4))
        for turn in range(_UNEVEN_RUNS)
    ]
    what = "compare of a task: every 10th job 4× slower, found"
    yield Row(what, "pairs of runs", [uneven.count(1)], [_UNEVEN_RUNS], "", 1)
