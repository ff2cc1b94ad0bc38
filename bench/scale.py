"""What each point costs at every step but the measurement, and what whole runs of sparse cases cost."""

import io
import random
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any

from rich.console import Console

from bench.rows import Row
from memscope.campaign.reading import read_campaign
from memscope.machine.platform import load_platform
from memscope.planner.plan import Plan
from memscope.planner.visits import Visit, samples_of
from memscope.report.figures import draw
from memscope.report.headline import headline
from memscope.report.loaded import load
from memscope.report.page import write_report
from memscope.runner.recording import record_of
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.job import Job
from memscope.workflow.planning import Options

# The runs for each number of points. A step of a small sweep is too short for one run to tell its cost.
_TURNS = {1_000: 3, 10_000: 3, 100_000: 1}
_MEMORY = "peak memory"
# A cost that grew with the square of the points would give 10.
_IN_STEP = 1.5
_CHECK_SECONDS = 10
_SAMPLE = 5_000_000
_SPARSE_LIMITS = {"time": (10, "s"), _MEMORY: (400, "MB")}
_RUN_AND_TELL = (
    "import sys; from memscope.cli.main import main; code = main(sys.argv[1:]);"
    " print(open('/proc/self/status').read()); sys.exit(code)"
)


def _sizes(count: int) -> str:
    return f"{{ from = 4096, to = {4096 + 64 * (count - 1)}, step = 64 }}"


_BOTH = '["read", "write"]'


def _sweeps(points: int) -> dict[str, str]:
    """Experiments for `campaign check`. Each has that many points on a ZCU102, with its three stressors."""
    return {
        "of sizes and accesses": f"observed = {{ access = {_BOTH}, size = {_sizes(points // 50)} }}\n"
        f'stress = {{ access = {_BOTH}, size = ["64K", "256K", "1M", "4M"] }}',
        "whose stress is the same": f"observed = {{ access = {_BOTH}, size = {_sizes(points // 8)} }}\n"
        'stress = { access = "same", size = "same" }',
        "each of another size": f'observed = {{ access = "read", size = {_sizes(points)} }}',
    }


def _reply(plan: Plan, visit: Visit, chance: random.Random) -> dict[str, Any]:
    """What the agent might say of an undisturbed visit."""
    starts = range(0, samples_of(plan, visit) * _SAMPLE, _SAMPLE)
    steady = {"elapsed": _SAMPLE, "longest_gap": 50_000, "stalled": 0, "slices": 1, "counts": []}
    parts = [
        {
            "cpu": cpu,
            "started": 0,
            "stopped": starts.stop,
            "warmed": 1,
            "huge": 0,
            "reused": 0,
            "clock_cost": 20,
        }
        | {
            "windows": [
                steady | {"start": at, "end": at + _SAMPLE, "steps": chance.randint(9000, 9999)}
                for at in starts
            ]
        }
        for group in plan.groups_of(plan.points[visit.point])
        for cpu in group.cpus
    ]
    return {"parts": parts, "programs": []}


def _make_up_records(job: Job) -> None:
    chance = random.Random(0)
    with job.records.recording() as records:
        for visit in job.records.pending:
            name = job.records.ledger.names.of(visit.point)
            fields = record_of(job.plan, visit, _reply(job.plan, visit, chance), [])
            records.write("visit", point=name.settings, code=name.code, **fields)


def _steps(folder: Path, points: int) -> dict[str, float]:
    """CPU seconds of each step, compilers included."""
    seconds = {}

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        def used() -> float:
            return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        start = used()
        yield
        seconds[step] = used() - start

    file = folder / f"{points}.toml"
    file.write_text(
        f"[experiment.e]\nobserved = {{ access = {_BOTH}, size = {_sizes(points // 4)} }}\n"
        'stress = { access = "write", size = "1M" }\nstressors = [0, 1]\nsamples = 2\n'
    )
    with closing(ConnectedPlatform(load_platform("host"), "", print)) as connected:
        assert connected.context  # the probe is no part of any step
        with timing("planning"):
            job = Job(read_campaign(file), connected, Options(), folder)
            job.read_records()
            job.set_out()
            job.status()
        with timing("building"):
            job.generate()
            job.build()
    assert len(job.plan.points) == points
    _make_up_records(job)
    dataset, png = job.dataset_path("e"), job.folder / "e.png"
    with timing("dataset"):
        job.read_records()
        job.write_dataset("e")
    assert not job.records.pending
    with timing("figure and report"):
        draw(job.figures[0], [dataset], png, png.with_suffix(".pdf"))
        write_report([dataset], [png], folder / "report.html")
        Console(file=io.StringIO()).print(headline(load(dataset)))
    return seconds


def _peak(status: str) -> int:
    """Unlike getrusage's, this peak does not include that of the process which started this one."""
    (kib,) = re.findall(r"VmHWM:\s*([0-9]+)", status)
    return 1024 * int(kib)


def costs(folder: Path, points: int) -> dict[str, float]:
    """For each point: µs of each step, and bytes. A tiny campaign first pays for imports and fonts."""
    _steps(folder, 16)
    micros = {step: 1e6 * seconds / points for step, seconds in _steps(folder, points).items()}
    return micros | {_MEMORY: _peak(Path("/proc/self/status").read_text()) / points}


def _check(folder: Path, sweep: str, points: int) -> float:
    file = folder / "check.toml"
    file.write_text(f"[experiment.e]\n{_sweeps(points)[sweep]}\n")
    command = [sys.executable, "-m", "memscope", "campaign", "check", str(file), "--platform", "zcu102"]
    start = time.monotonic()
    said = subprocess.check_output(command, text=True)
    assert f"Points: {points:,} " in said, said
    return time.monotonic() - start


def _sparse_run(folder: Path, times: int) -> dict[str, float]:
    """A whole run of three cases that each sweep another key: this many times 100, 100 and 30 values."""
    folder.mkdir()
    (folder / "sparse.toml").write_text(
        '[experiment.e]\nobserved = { access = "read", size = "4K" }\nduration = "200 us"\nsamples = 1\n'
        f"cases.sizes.observed.size = {_sizes(100 * times)}\n"
        f"cases.delays.observed.delay = {{ from = 0, to = {100 * times - 1}, step = 1 }}\n"
        f"cases.seeds.seed = {{ from = 1, to = {30 * times}, step = 1 }}\n"
    )
    arguments = ["campaign", "run", str(folder / "sparse.toml"), "--results", str(folder / "results")]
    start = time.monotonic()
    said = subprocess.check_output([sys.executable, "-c", _RUN_AND_TELL, *arguments], text=True)
    return {"time": time.monotonic() - start, _MEMORY: _peak(said) / 1e6}


def sparse_rows(folder: Path, pairs: int) -> Iterator[Row]:
    few, many = (
        [_sparse_run(folder / f"sparse-{times}-{turn}", times) for turn in range(min(pairs, 3))]
        for times in (1, 10)
    )
    for what, (limit, unit) in _SPARSE_LIMITS.items():
        small, large = ([run[what] for run in runs] for runs in (few, many))
        yield Row(f"three sweeps, 229 points, {what}", "the limit", small, [limit] * len(small), unit, most=1)
        yield Row(f"three sweeps, 2,299 points, {what}", "229", large, small, unit, most=10)


def check_rows(folder: Path, pairs: int) -> Iterator[Row]:
    for sweep in _sweeps(100_000):
        small, large = (
            [_check(folder, sweep, points) for _ in range(min(pairs, 3))] for points in (10_000, 100_000)
        )
        what = f"check, 100,000 points {sweep}"
        yield Row(what, "the limit", large, [_CHECK_SECONDS] * len(large), "s", most=1)
        yield Row(what, "10,000", large, small, "s", most=10)


def rows(folder: Path, pairs: int) -> Iterator[Row]:
    yield from sparse_rows(folder, pairs)
    yield from check_rows(folder, pairs)
    # A new process for each size, so that its peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        found = {
            points: [
                pool.submit(costs, Path(mkdtemp(dir=folder)), points).result()
                for _ in range(min(pairs, turns))
            ]
            for points, turns in _TURNS.items()
        }
    for step in found[min(found)][0]:
        unit = "B a point" if step == _MEMORY else "µs a point"
        for fewer, more in pairwise(found):
            ours, theirs = ([median(run[step] for run in found[points])] for points in (more, fewer))
            yield Row(f"{step}, {more:,} points", f"{fewer:,}", ours, theirs, unit, most=_IN_STEP)
