"""Whether `pages` finds a planted object, what a placement gains, and what profiling and placing cost."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench.rows import Row, in_turn
from memscope.activities.placement_file import placement_text
from memscope.build.sources import fixed_files
from memscope.decisions.pages.inventory import Inventory, take_inventory
from memscope.decisions.pages.plans import planned_objects, task_table, whole
from memscope.decisions.pages.survey import Survey
from memscope.decisions.pages.symbols import Binary
from memscope.resources import shipped

_PLANTED = Path(__file__).parents[1] / "docs/examples/planted.c"
_MIB, _HOT_MIB = 1 << 20, 32
# The planted program's objects come to 3.875 times its argument, and 8 MiB.
_SMALL_MIB, _LARGE_MIB, _STEPS_A_MIB = 262, 1055, 16_000
# Half of the default, which makes the check both shorter and harder.
_TIME = "60 s"
_RECORDS = 'for (1 .. 8) { @a = (); push @a, { name => "n$_", list => [$_, "x" x ($_ % 50)] } for 1 .. 5e4 }'
_PERL = ("perl", "-e", _RECORDS)
# The arguments of allocations.c.
_LOOPS = {
    "64 B": (64,),
    "100 kB": (100_000,),
    "64 B in two threads": (64, 2),
    "100 kB in two threads": (100_000, 2),
    "a tree's nodes in two threads": ("tree", 2),
}
_MOST_NS, _MOST_FACTOR = 100, 1.03
_ALL_PLACED = "all placed"


def _compiled(folder: Path, source: Path) -> str:
    flags = ["-O2", "-g", "-pthread", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, source, "-o", source.stem], cwd=folder, check=True)
    return str(folder / source.stem)


def _pages(folder: Path, *words: object) -> tuple[dict[str, Any], float]:
    """Its answer, and its seconds."""
    began, command = time.monotonic(), [sys.executable, "-m", "memscope", "pages", "--json", *map(str, words)]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout), time.monotonic() - began


def _cost(words: Sequence[object], variables: Mapping[str, object]) -> tuple[float, float, bytes]:
    """The seconds of one run, the most MiB that it held, and its output."""
    began, environment = time.monotonic(), os.environ | {name: str(each) for name, each in variables.items()}
    with subprocess.Popen(list(map(str, words)), env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{words[0]} ended with the status {status}")
    return time.monotonic() - began, usage.ru_maxrss / 1024, output


def _saved(folder: Path, answer: Mapping[str, Any], planted: str, turn: int) -> tuple[float, float]:
    """The ms that its placement saves on a fresh run outside memscope, and that huge pages for all save."""
    placed, library = folder / answer["placement"], {"LD_PRELOAD": folder / answer["library"]}
    ways = [
        {},
        *(library | {"MEMSCOPE_PLACEMENT": each} for each in (placed, placed.parent / "trials/all.json")),
    ]
    runs = {at: _cost([planted], ways[at]) for at in (each % 3 for each in range(turn, turn + 3))}
    if len({output for *_, output in runs.values()}) > 1:
        raise RuntimeError("a placement has changed the program's output")
    return 1000 * (runs[0][0] - runs[1][0]), 1000 * (runs[0][0] - runs[2][0])


def planted_rows(folder: Path, pairs: int) -> Iterator[Row]:
    planted, runs, hits = _compiled(folder, _PLANTED), 2 * pairs, 0
    seconds, saved = [], []
    for turn in range(runs):
        answer, length = _pages(folder, "--time", _TIME, "--", planted)
        gains = [
            (each["size"] // _MIB, round(each["importance"] / answer["time"], 2))
            for each in answer["objects"]
        ]
        print(f"{length:.0f} s: {gains}, {answer['confirmed']}", file=sys.stderr)
        hits += answer["objects"][0]["size"] == _HOT_MIB * _MIB
        seconds.append(length)
        saved.append(_saved(folder, answer, planted, turn))
    yield Row("pages: the planted object comes first", "its runs", [hits], [runs], "runs", least=0.9)
    yield Row(f"pages: the longest of {runs} runs", "its limit", [max(seconds)], [120], "s", most=1)
    quarter, everything = zip(*saved, strict=True)
    yield Row("time saved by huge pages for a quarter", "for all", quarter, everything, "ms", least=0.8)


def _placer(folder: Path) -> Path:
    templates = shipped("templates")
    sources = [templates / "placer" / name for name in fixed_files("placer") if name.endswith(".c")]
    sources += [templates / f"heap/{name}.c" for name in ("blocks", "memory", "procfs", "report")]
    flags = ["-O2", "-shared", "-fPIC", "-pthread", "-static-libgcc", "-Wl,-z,now"]
    subprocess.run(["cc", *flags, *sources, "-ldl", "-o", folder / "placer.so"], check=True)
    return folder / "placer.so"


def _surveyed(library: Path, words: Sequence[object]) -> tuple[Inventory, float, float]:
    """Its objects, the seconds that listing them took, and the MiB that it held meanwhile."""
    (report := library.with_name("survey")).write_text("")
    began = time.monotonic()
    _, held, _ = _cost(
        words, {"LD_PRELOAD": library, "MEMSCOPE_PLACEMENT": "survey", "MEMSCOPE_HEAP_REPORT": report}
    )
    inventory = take_inventory(
        [Survey(report.read_text())], partial(Binary, elf=None), 2 * _MIB, os.sysconf("SC_PAGESIZE")
    )
    return inventory, time.monotonic() - began, held


def _placing(library: Path, inventory: Inventory, owners: Sequence[int], memory: str) -> dict[str, object]:
    """The variables that put these objects in that memory."""
    planned = planned_objects(
        inventory.objects, {whole(inventory.objects, at): memory for at in owners}, memory, owners
    )
    tasks = {"t": task_table(inventory.programs, inventory.seen, planned)}
    (path := library.with_name("placement.json")).write_text(
        placement_text({"memories": {memory: memory}}, tasks)
    )
    return {"LD_PRELOAD": library, "MEMSCOPE_PLACEMENT": path}


def _printed(words: Sequence[object], variables: Mapping[str, object]) -> float:
    return float(_cost(words, variables)[2])


def _milliseconds(words: Sequence[object], variables: Mapping[str, object]) -> float:
    return 1000 * _cost(words, variables)[0]


def _placings(library: Path, words: Sequence[object]) -> Iterator[tuple[str, dict[str, object]]]:
    """On base pages, so that no gain hides a cost."""
    inventory, *_ = _surveyed(library, words)
    table = next(at for at, each in enumerate(inventory.objects) if each.kind == "heap")
    if sum(each.kind in ("heap", "small") for each in inventory.objects) < 2:
        raise RuntimeError(f"the survey of {words} has nothing to place but a table")
    yield "a table placed", _placing(library, inventory, [table], "base")
    yield _ALL_PLACED, _placing(library, inventory, range(len(inventory.objects)), "base")


def _beside_glibc(
    words: Sequence[object], variables: Mapping[str, object], pairs: int
) -> tuple[list[float], list[float]]:
    return in_turn(partial(_printed, words, variables), partial(_printed, words, {}), pairs)


def _tree_rows(library: Path, program: str, pairs: int) -> Iterator[Row]:
    """This loop does nothing but allocate, so one more jump in each call already costs it 3%.

    With its nodes left to glibc, it is therefore held to the least that a preloaded library can cost.
    """
    words, forward = (program, "tree"), library.with_name("forward.so")
    source = Path(__file__).with_name("forward.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-fno-plt", source, "-o", forward], check=True)
    for how, variables in _placings(library, words):
        what, both = f"building and freeing trees, {how}", _beside_glibc(words, variables, pairs)
        if how == _ALL_PLACED:
            yield Row(what, "glibc alone", *both, "ns", most=_MOST_FACTOR)
            continue
        yield Row(what, "glibc alone", *both, "ns")
        passing_on = partial(_printed, words, {"LD_PRELOAD": forward})
        both = in_turn(partial(_printed, words, variables), passing_on, pairs)
        yield Row(what, "a library that only passes calls on", *both, "ns", most=_MOST_FACTOR)


def placer_rows(folder: Path, pairs: int) -> Iterator[Row]:
    library, program = _placer(folder), _compiled(folder, Path(__file__).with_name("allocations.c"))
    for what, arguments in _LOOPS.items():
        for how, variables in _placings(library, words := (program, *arguments)):
            ours, theirs = _beside_glibc(words, variables, pairs)
            against, limits = f"the limit; glibc takes {median(theirs):.1f}", [_MOST_NS] * pairs
            added = [one - other for one, other in zip(ours, theirs, strict=True)]
            yield Row(f"added to a malloc and free of {what}, {how}", against, added, limits, "ns", most=1)
    yield from _tree_rows(library, program, 5 * pairs)
    for how, variables in _placings(library, _PERL):
        both = in_turn(partial(_milliseconds, _PERL, variables), partial(_milliseconds, _PERL, {}), 5 * pairs)
        yield Row(f"perl building records, {how}", "perl alone", *both, "ms", most=_MOST_FACTOR)


def _profiling_costs(planted: str, library: Path, mib: int) -> dict[str, float]:
    """The time of a survey and of a trial, and the most memory of either, each against the program alone."""
    words = (planted, mib, _STEPS_A_MIB * mib)
    alone, own, _output = _cost(words, {})
    inventory, listing, surveying = _surveyed(library, words)
    trial, trying, _output = _cost(words, _placing(library, inventory, range(len(inventory.objects)), "huge"))
    return {"survey": listing / alone, "trial": trial / alone, "held": max(surveying, trying), "own": own}


def scale_rows(folder: Path, pairs: int) -> Iterator[Row]:
    """A profile is a survey and a count of runs that does not depend on the program's size.

    The program's own time for each GiB grows with its size, so times count against that.
    """
    costs = partial(_profiling_costs, _compiled(folder, _PLANTED), _placer(folder))
    turns = [(costs(_SMALL_MIB), costs(_LARGE_MIB)) for _ in range(min(pairs, 3))]
    small, large = zip(*turns, strict=True)
    for runs in (small, large):
        held, own = ([run[key] for run in runs] for key in ("held", "own"))
        what = f"memory of a survey or trial, at {own[0] / 1024:.1f} GiB"
        yield Row(what, "the program", held, own, "MiB", most=1.05)
    for kind in ("survey", "trial"):
        ours, theirs = ([run[kind] for run in runs] for runs in (large, small))
        yield Row(f"a {kind}'s time over the program's, at 4 GiB", "at 1 GiB", ours, theirs, "×", most=1.5)
