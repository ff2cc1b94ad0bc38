"""memscope: how each memory of a machine behaves under contention.

The names in `__all__` are the whole public API; every module below this one is internal.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from memscope.errors import BadValueError, InputError, MemscopeError, RunError, UnclearError
from memscope.version import __version__

if TYPE_CHECKING:
    import pandas
    import xarray

    from memscope.results.tree import Results

__all__ = [
    "InputError",
    "MemscopeError",
    "RunError",
    "UnclearError",
    "__version__",
    "compare",
    "load",
    "run",
    "summary",
]

_Name = str | PathLike[str]


def _several(names: _Name | Sequence[_Name] | None) -> tuple[str, ...]:
    return (str(names),) if isinstance(names, str | PathLike) else tuple(map(str, names or ()))


def run(
    campaign: _Name,
    platform: _Name | Sequence[_Name] | None = None,
    *,
    ssh: str | None = None,
    engine: str | None = None,
    results: _Name = "results",
    only: str | Sequence[str] | None = None,
    label: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    offline: bool = False,
    executor: str = "local",
    node: str | Sequence[str] | None = None,
    suite: _Name | None = None,
    quiet: bool = False,
) -> "xarray.DataTree":
    """Does what `memscope campaign run` does, and returns the datasets as `tree[platform][experiment]`.

    Where the command would exit with 1, this raises `RunError`, and for 3 its subclass `UnclearError`. What
    was measured is on disk all the same.
    """
    from memscope.report.claim_words import objections
    from memscope.results.tree import tree_of
    from memscope.workflow.driver import run_campaign
    from memscope.workflow.planning import Options
    from memscope.workflow.progress import ProgressDisplay

    options = Options(
        _several(platform),
        ssh,
        engine,
        _several(only),
        label,
        fresh,
        offline,
        executor.lower(),
        _several(node),
        reuse,
        suite=str(suite) if suite else None,
    )
    outcome = run_campaign(Path(campaign), options, Path(results), ProgressDisplay(quiet=quiet))
    if outcome.status:
        error = UnclearError if outcome.status == UnclearError.exit_status else RunError
        causes = (*outcome.problems, *objections(outcome.claims))
        raise error("\n".join(causes), f"The rest is in {outcome.report}.")
    return tree_of(outcome.datasets, outcome.report.parent)


def load(path: _Name) -> "xarray.Dataset | xarray.DataTree":
    """A `.nc` file as a dataset, or a folder of results as a tree of datasets that follows its subfolders."""
    from memscope.results.storage import load_dataset
    from memscope.results.tree import load_tree

    return load_tree(Path(path)) if Path(path).is_dir() else load_dataset(Path(path))


def _results(given: "_Name | Results") -> "Results":
    return Path(given) if isinstance(given, str | PathLike) else given


def summary(results: "_Name | xarray.Dataset | xarray.DataTree") -> "pandas.DataFrame":
    """The table that ends a run, with all its rows. `results` is a path, or what `run` or `load` returns.

    `attrs["warnings"]` has what the terminal warns of.
    """
    from memscope.report.frames import summary_frame

    return summary_frame(_results(results))


def compare(
    a: "_Name | xarray.Dataset | xarray.DataTree",
    b: "_Name | xarray.Dataset | xarray.DataTree",
    *,
    threshold: str | float = "10%",
    fail_on: Literal["change", "worse"] = "change",
) -> "pandas.DataFrame":
    """The table of `memscope compare`, with all its rows. A change raises no error, and no file is written.

    `attrs` has the command's exit `status`, its `conclusion` and its `warnings`.
    """
    from memscope.inputs.units import parse_share
    from memscope.report.frames import comparison_frame

    if fail_on not in ("change", "worse"):
        raise InputError(f'fail_on cannot be "{fail_on}"', 'Write "change" or "worse".')
    try:
        share = float(parse_share(threshold))
    except BadValueError as fault:
        raise InputError(f"threshold: {fault.cause}", 'Write it like "10%" or 0.1.') from None
    return comparison_frame(_results(a), _results(b), share, fail_on)
