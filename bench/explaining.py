"""Whether `explain` names the cause that was planted, and whether `--cure` finds a budget."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.rows import Row
from memscope.machine.platform import load_platform
from memscope.planner.variants import cache_sizes
from memscope.workflow.connected import ConnectedPlatform

_RUNS, _SECONDS, _TARGET = 10, 60, 1.1
# By program: the right cause, and its bytes as a share of the last cache.
PLANTED = {"computation": ("none", 1 / 4), "cache": ("cache", 1 / 4), "memory": ("memory", 5)}


def build_planted(folder: Path) -> int:
    """Gives the size of the last cache."""
    source = Path(__file__).with_name("planted.c")
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", folder / "planted", source], check=True)
    machine = ConnectedPlatform(load_platform("host"), "", print).probed[0]
    return cache_sizes(machine, machine.cpus[0].id)["LLC"]


def explain(folder: Path, program: str, cache: int, *options: str) -> dict[str, Any]:
    """Its JSON, with the seconds that it took."""
    planted = ["./planted", program, str(int(PLANTED[program][1] * cache))]
    words, began = [sys.executable, "-m", "memscope", "explain", "--json", *options], time.monotonic()
    done = subprocess.run([*words, "--", *planted], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if not done.stdout:
        raise RuntimeError(done.stderr.decode())
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer | {"seconds": time.monotonic() - began}


def rows(folder: Path, _pairs: int) -> Iterator[Row]:
    cache = build_planted(folder)
    answers: dict[str, list[dict[str, Any]]] = {program: [] for program in PLANTED}
    for _ in range(_RUNS):
        for program, own in answers.items():
            own.append(explain(folder, program, cache))
    wrong = 0
    for program, own in answers.items():
        cause = PLANTED[program][0]
        shared = [each["cause"] for each in own if each["published_state"]]
        wrong += sum(each["cause"] not in (cause, "unclear") for each in own)
        what = f"explain names the cause of a program bound by {program}"
        yield Row(
            what, "runs in the published state", [shared.count(cause)], [max(len(shared), 5)], "runs", 0.8
        )
    everything = [each for own in answers.values() for each in own]
    yield Row("explain names a wrong cause", "all runs", [wrong], [len(everything)], "runs", most=1 / 30)
    longest = max(each["seconds"] for each in everything)
    yield Row("the longest explain", "its --time", [longest], [_SECONDS], "s", most=1)


def cure_rows(folder: Path, _pairs: int) -> Iterator[Row]:
    cure = explain(folder, "memory", build_planted(folder), "--cure", "--slowdown", str(_TARGET))["cure"]
    if cure["verdict"] != "cured":
        yield Row(f"explain --cure: {cure['reason']}", "a cure", [0], [1], "", 1)
        return
    what = f"a program bound by memory, with {cure['mechanism']} {cure['neighbours']}: its interval's end"
    yield Row(what, "the target", [cure["interval"][1]], [_TARGET], "×", most=1)
