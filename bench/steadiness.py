"""Whether `memscope compare` stays quiet on an unchanged machine, and speaks up when it slows."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import memscope
from bench.rows import Row
from memscope.cli.main import main

_PAIRS = 20
_SLOWED_RUNS = 5
_SLOWDOWN = 1.3
# With a core that is slower by this much, the rest of the slowdown may be within `compare`'s threshold.
_MACHINE_SLOWDOWN = 1.1
# Another guest slows a shared core for up to a second at a time. These rounds last five times as long.
_ROUNDS = 90
_ACCESSES = ("read", "write", "modify")


def _run(folder: Path, name: str, budgets: Mapping[str, float]) -> Path:
    """The buffers fit in L2, since other tenants really do change DRAM's speed. `budgets` slow the loops."""
    file = folder / "steady.toml"
    file.write_text(
        "".join(
            f"[experiment.{access}]\n"
            f'observed = {{ access = "{access}", width = 8, size = "L2/2", budget = '
            + (f'"{budgets[access]:.0f} MB/s"' if budgets else '"none"')
            + f" }}\nrounds = {_ROUNDS}\nsamples = {3 * _ROUNDS}\n"
            for access in _ACCESSES
        )
    )
    memscope.run(file, results=folder / name, quiet=True)
    return folder / name / "steady"


def compare_status(before: Path, after: Path) -> int:
    with contextlib.redirect_stdout(io.StringIO()):
        status = main(["compare", str(before), str(after), "--figure", str(after / "compare.png")])
    if status == 2:
        raise RuntimeError(f"compare refused {before} and {after}")
    return status


def _machine_slowed(before: Path, after: Path) -> bool:
    """By the controls themselves, so that `compare` is not taken at its word."""
    for access in _ACCESSES:
        first, second = (memscope.load(each / f"host/{access}.nc") for each in (before, after))
        for control in ("control_clock", "control_throughput"):
            if first[control].mean() > _MACHINE_SLOWDOWN * second[control].mean():
                return True
    return False


def rows(folder: Path, _: int) -> Iterator[Row]:
    pairs = [[_run(folder, f"{pair}{side}", {}) for side in "ab"] for pair in range(_PAIRS)]
    alarms = sum(compare_status(*pair) == 1 for pair in pairs)
    yield Row("compare: false alarms", "pairs of runs", [alarms], [_PAIRS], "", most=1 / _PAIRS)
    found = undecidable = passed = 0
    for turn in range(_SLOWED_RUNS):
        before = _run(folder, f"before{turn}", {})
        alone = {access: memscope.load(before / f"host/{access}.nc").sel(stressors=0) for access in _ACCESSES}
        budgets = {access: float(each["bandwidth"].median()) / _SLOWDOWN for access, each in alone.items()}
        after = _run(folder, f"slowed{turn}", budgets)
        status = compare_status(before, after)
        found += status == 1
        passed += status == 0
        undecidable += status == 3 and _machine_slowed(before, after)
    excuse = "the machine slowed too" if found and found + undecidable == _SLOWED_RUNS else ""
    what = "compare: slowdowns of 30% found"
    yield Row(what, "pairs of runs", [found], [_SLOWED_RUNS], "", 1, excuse=excuse)
    yield Row("compare: slowdowns of 30% passed", "pairs of runs", [passed], [_SLOWED_RUNS], "", most=0)
