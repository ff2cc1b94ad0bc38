"""Whether `characterize`, `--check`, `worst-case` and `place` keep their promises, run as a user would."""

import json
import math
import random
import re
import shlex
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import optuna
import tomli_w
import xarray as xr

import memscope
from bench.rows import Row
from memscope.analysis.intervals import paired_ratio
from memscope.analysis.source import Source
from memscope.analysis.states import is_published
from memscope.decisions.characterize.hierarchy import STEPS_IN_AN_OCTAVE
from memscope.decisions.profile import read_profile
from memscope.decisions.readings import times_by_case
from memscope.decisions.worst_case.search import Search
from memscope.report.labels import counted
from memscope.results.storage import load_dataset

_RUNS, _CHECKS, _SEEDS = 5, 20, 20
_HIDE_CACHES = (
    'for each in /sys/devices/system/cpu/cpu[0-9]*/cache; do mount -t tmpfs none "$each" || exit; done'
)
_VICTIMS = ({"access": "chase", "size": "2*L2"}, {"access": "read", "size": "4*LLC"})
_LETTERS = "rwlsxm"
_WAITS_FOR_A_STATE = 10


class _Ran(NamedTuple):
    status: int
    seconds: float
    output: str


def _command(folder: Path, *arguments: str, hidden: bool = False, allowed: Sequence[int] = (0,)) -> _Ran:
    words = [sys.executable, "-m", "memscope", *arguments]
    if hidden:
        words = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            f"{_HIDE_CACHES}; exec {shlex.join(words)}",
        ]
    began = time.monotonic()
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in allowed:
        raise RuntimeError(f"{shlex.join(words)} ended with {done.returncode}:\n{done.stderr}")
    print(done.stdout if "place" not in arguments else "", end="", file=sys.stderr)
    return _Ran(done.returncode, time.monotonic() - began, done.stdout)


def _longest(what: str, seconds: Sequence[float], limit: float) -> Row:
    return Row(
        f"{what}: the longest of {len(seconds)} runs", "its limit", [max(seconds)], [limit], "s", most=1
    )


def _is_within_a_step(size: int, truth: int) -> bool:
    """Of the largest size of the sweep that the cache holds: that is 45.25 KiB for one of 48 KiB."""
    step, true_step = (math.log2(each) * STEPS_IN_AN_OCTAVE for each in (size, truth))
    return abs(round(step) - math.floor(true_step)) <= 1


def characterize_rows(folder: Path, _: int) -> Iterator[Row]:
    def caches(results: str, *, hidden: bool) -> tuple[list[tuple[int | None, int | None]], float]:
        seconds = _command(folder, "characterize", "--results", results, hidden=hidden).seconds
        cluster, *_ = read_profile(folder / results / "characterize/host").clusters.values()
        return [(cache.size, cache.published) for cache in cluster.caches], seconds

    published, seconds = caches("seen", hidden=False)
    runs = [caches(f"hidden{turn}", hidden=True) for turn in range(_RUNS)]
    if any(size for found, _ in runs for _, size in found):
        raise RuntimeError("the caches' sizes could not be hidden")
    yield _longest("characterize", [seconds, *(each for _, each in runs)], 60)
    right = sum(
        len(found) >= 2
        and all(
            size and truth and _is_within_a_step(size, truth)
            for (size, _), (_, truth) in zip(found[:2], published, strict=False)
        )
        for found, _ in runs
    )
    yield Row("characterize without sysfs: L1 and L2 within a step", "runs", [right], [_RUNS], "", 1)


def check_rows(folder: Path, _: int) -> Iterator[Row]:
    _command(folder, "characterize")
    path = folder / "results/characterize/host/profile.json"
    runs = [_command(folder, "characterize", "--check", str(path), allowed=(0, 1, 3)) for _ in range(_CHECKS)]
    yield _longest("--check", [each.seconds for each in runs], 10)
    yield Row("--check: passes", "runs", [sum(not each.status for each in runs)], [_CHECKS], "", 0.95)
    profile = json.loads(path.read_text())
    for pool in (pool for cluster in profile["clusters"].values() for pool in cluster["pools"].values()):
        pool["latency_ns"] /= 2
    (folder / "halved.json").write_text(json.dumps(profile))
    failed = sum(
        _command(folder, "characterize", "--check", "halved.json", allowed=(0, 1, 3)).status == 1
        for _ in range(_RUNS)
    )
    yield Row("--check: fails with the latency halved", "runs", [failed], [_RUNS], "", 1)


Setting = tuple[int, int, int, int]


def _draw(trial: optuna.trial.BaseTrial) -> Setting:
    access, pool = trial.suggest_categorical("access", range(12)), trial.suggest_categorical("pool", range(4))
    return access, pool, trial.suggest_int("size", 0, 30), trial.suggest_int("stride", 0, 11)


def searched_and_random(seed: int, batches: int = 8, batch: int = 20) -> tuple[float, float]:
    """The true values of what each would report, on a landscape whose top is 1 and whose noise is 0.1."""
    chance = random.Random(seed)
    accesses, pools = (
        chance.sample([1, *(chance.uniform(0.2, 0.8) for _ in range(n - 1))], n) for n in (12, 4)
    )
    size, stride = chance.randint(0, 30), chance.randint(0, 11)

    def truth(at: Setting) -> float:
        nearness = math.exp(-(((at[2] - size) / 10) ** 2)) / (1 + abs(at[3] - stride) / 8)
        return accesses[at[0]] * pools[at[1]] * nearness

    def measure(at: Setting) -> float:
        return chance.gauss(truth(at), 0.1)

    search = Search(_draw, lambda _: True, seed)
    for _ in range(batches):
        search.record({each: measure(each) for each in search.batch(batch)})
    drawn = (
        (chance.randrange(12), chance.randrange(4), chance.randint(0, 30), chance.randint(0, 11))
        for _ in range(batches * batch)
    )
    return truth(search.leaders(1, wary=True)[0]), truth(max(drawn, key=measure))


def _is_published(dataset: Path) -> bool:
    return is_published(Source.of(load_dataset(dataset)))


def _measure_in_state(campaign: Path, *, published: bool) -> tuple[xr.Dataset, bool]:
    """Its last result, and whether that is of the state. Only the controls decide on another run."""
    path = campaign.parent / f"{campaign.stem}/host/{campaign.stem}.nc"
    for _ in range(_WAITS_FOR_A_STATE):
        memscope.run(campaign, results=campaign.parent, fresh=True, quiet=True)
        if is_alike := _is_published(path) == published:
            break
    return load_dataset(path), is_alike


def _against_the_letters(folder: Path, victim: Mapping[str, str], answered: str) -> Row:
    """Measures the search's answer and every letter in a separate campaign, in the state of its choice.

    That is the published state if the search met it. While the CPUs are apart, other stressors are worst.
    """
    trials = (folder / "results/worst-case").rglob("*.nc")
    published = any(_is_published(each) for each in trials if each.stem not in ("pilot", "worst-case"))
    (written,) = tomllib.loads((folder / "victim-worst.toml").read_text())["experiment"].values()
    letters = _LETTERS
    if re.search("clzero|asimd", Path("/proc/cpuinfo").read_text()):
        letters += "y"
    cases = {each: {"stress": {"access": each, "width": "line"}, "stressors": "all"} for each in letters}
    cases |= {"alone": written["cases"]["alone"], "found": written["cases"][answered]}
    again = {"observed": victim, "samples": 100, "rounds": 20, "cases": cases}
    (folder / "again.toml").write_text(tomli_w.dumps({"experiment": {"again": again}}))
    dataset, is_alike = _measure_in_state(folder / "again.toml", published=published)
    times = times_by_case(dataset)
    best = max(letters, key=lambda letter: np.nanmean(np.log(times[letter])))
    theirs = paired_ratio(times["alone"], times[best]).value
    # The row is given the ratio's interval as its range.
    against = paired_ratio(times[best], times["found"])
    spread = [theirs * each for each in (against.low, against.value, against.high)]
    what = f"worst-case: slowdown of a {victim['access']} of {victim['size']}"
    if not published:
        what += ", not in the published state"
    excuse = "" if is_alike else "machine moved"
    return Row(what, f"the best letter, {best}", spread, [theirs] * len(spread), "×", 1, excuse=excuse)


def search_rows(folder: Path, _: int) -> Iterator[Row]:
    seconds = []
    for victim in _VICTIMS:
        (own := folder / victim["access"]).mkdir()
        (own / "victim.toml").write_text(tomli_w.dumps({"experiment": {"victim": {"observed": victim}}}))
        ran = _command(own, "worst-case", "victim.toml", "--time", "2 min", "--json")
        seconds.append(ran.seconds)
        answer = json.loads(ran.output)
        case = next(
            name for name, each in answer["stressors"].items() if each["stressor"] == answer["stressor"]
        )
        yield _against_the_letters(own, victim, case)
    yield _longest("worst-case", seconds, 120)
    ours, theirs = zip(*map(searched_and_random, range(_SEEDS)), strict=True)
    yield Row(
        "worst-case: mean share of a synthetic optimum",
        "random search",
        [fmean(ours)],
        [fmean(theirs)],
        "",
        1,
    )


def _many_pages(folder: Path, seed: int, tasks: int) -> None:
    """10,000 pages whose importance has a long tail, and pools for 2%, 10%, 45% and 80% of them."""
    chance = np.random.default_rng(seed)
    names, shares, latencies = ("ocm", "bram", "dram", "pl-dram"), (0.02, 0.1, 0.45, 0.8), (50, 100, 125, 210)
    plain = {"method": "cached", "buffer": 1 << 16, "read_mb_s": 1, "write_mb_s": 1, "parallelism": 1}

    def slowdown(pool: str) -> dict[str, dict[str, float]]:
        return {
            other: {"latency": chance.uniform(1, 2.5) + (other == pool), "bandwidth": 1} for other in names
        }

    figures = {
        name: plain | {"latency_ns": ns, "slowdown": slowdown(name)}
        for name, ns in zip(names, latencies, strict=True)
    }
    pools = {
        name: {"kind": "dram", "size": int(10_000 * share) * 4096}
        for name, share in zip(names, shares, strict=True)
    }
    cluster = {"cpus": [0, 1, 2, 3], "stressors": 3, "pools": figures}
    head = {"format": 1, "emulated": False, "platform": "synthetic"}
    (folder / "profile.json").write_text(json.dumps(head | {"pools": pools, "clusters": {"all": cluster}}))
    entries = {
        f"t{task}": {"pages": f"{task}.csv", "waiting": round(chance.uniform(0.3, 0.9), 2)}
        for task in range(tasks)
    }
    (folder / "tasks.toml").write_text(tomli_w.dumps({"reference": "dram", "task": entries}))
    for task in range(tasks):
        rows = (
            f"{page},{weight:.6f}\n" for page, weight in enumerate(chance.pareto(1.5, 10_000 // tasks) + 0.01)
        )
        (folder / f"{task}.csv").write_text("page,importance\n" + "".join(rows))


def place_rows(folder: Path, _: int) -> Iterator[Row]:
    for tasks in (1, 2, 4):
        seconds = []
        for seed in range(_RUNS):
            _many_pages(folder, seed, tasks)
            seconds.append(_command(folder, "place", "profile.json", "tasks.toml").seconds)
            if not json.loads((folder / "results/place/tasks/placement.json").read_text())["optimal"]:
                raise RuntimeError(f"the placement of {tasks} tasks with the seed {seed} was not proven")
        yield _longest(f"place, 10,000 pages of {counted(tasks, 'task')} in 4 pools", seconds, 10)
