"""The task harness's own cost, and wake-ups against cyclictest."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from bench.rig import Rig, campaign_text, rigged
from bench.rows import Row, in_turn
from memscope.resources import shipped

_JOBS = 5000
_INTERVAL = 200
_MOST_COST = 2
_PRIORITY = 90 if os.geteuid() == 0 else 0


def _cost(rig: Rig) -> float:
    """µs from one empty job's start to the next, back to back: all that the harness does for a job.

    It has the reading of faults and switches. The times that are read after a switch or before a sleep lie
    outside every job, and outside this figure too; docs/lateness.md has their cost.
    """
    starts = rig.visit("empty")["programs"][0]["jobs"]["start"]
    return float(starts[-1] - starts[0]) / (len(starts) - 1) / 1000


def _lateness(rig: Rig) -> float:
    jobs = rig.visit("wakeup")["programs"][0]["jobs"]
    pairs = zip(jobs["release"], jobs["start"], strict=True)
    return float(median(start - release for release, start in pairs if start)) / 1000


def _cyclictest(cpu: int) -> float:
    options = (
        f"--mlockall --threads=1 --affinity={cpu} --interval={_INTERVAL} --loops={_JOBS} --nsecs --verbose"
    )
    with ExitStack() as spinners:
        # The other CPUs spin, as they do while memscope measures wake-ups.
        for other in os.sched_getaffinity(0) - {cpu}:
            spinner = subprocess.Popen(["taskset", "-c", str(other), "sh", "-c", "while :; do :; done"])
            spinners.enter_context(spinner)
            spinners.callback(spinner.kill)
        command = ["cyclictest", *options.split(), f"--priority={_PRIORITY}"]
        output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    return median(map(int, re.findall(r"^ *0: *[0-9]+: *([0-9]+)$", output, re.MULTILINE))) / 1000


def rows(folder: Path, pairs: int) -> Iterator[Row]:
    points = {
        "empty": f"task = '{shipped('templates') / 'harness/tasks/empty.c'}'",
        "wakeup": f'wakeup = "{_INTERVAL} us"' + (f", priority = {_PRIORITY}" if _PRIORITY else ""),
    }
    with rigged(folder, campaign_text(points, f"samples = {_JOBS}\nrounds = 1")) as rig:
        costs = [_cost(rig) for _ in range(pairs)]
        yield Row("the harness, for a job", "the limit", costs, [_MOST_COST] * pairs, "µs", most=1)
        if not _PRIORITY:
            print("cyclictest needs root, so wake-ups are not compared.")
            return
        both = in_turn(partial(_lateness, rig), partial(_cyclictest, rig.cpu), pairs)
        yield Row("wakeup, median", "cyclictest", *both, "µs", 0.8, 1.2)
