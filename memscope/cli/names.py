"""What the Tab key offers for a campaign or a platform. The shell keeps those that fit what was typed."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.completion import CompletionContext


def platform_names(context: "CompletionContext") -> list[str]:
    from memscope.machine.platform import shipped_platforms

    return _with_files(shipped_platforms(), context.incomplete, lambda file: file.suffix in (".yaml", ".yml"))


def campaign_names(context: "CompletionContext") -> list[str]:
    from memscope.campaign.catalog import shipped_campaigns

    return _with_files(shipped_campaigns(), context.incomplete, lambda file: file.suffix == ".toml")


def campaigns_and_programs(context: "CompletionContext") -> list[str]:
    """A completer is not told whether `--` has been typed."""
    programs = _paths(context.incomplete, lambda file: os.access(file, os.X_OK))
    return list(dict.fromkeys([*campaign_names(context), *programs]))


def _with_files(names: Iterable[str], typed: str, fits: Callable[[Path], bool]) -> list[str]:
    return [*(name for name in names if name.startswith(typed)), *_paths(typed, fits)]


def _paths(typed: str, fits: Callable[[Path], bool]) -> list[str]:
    """The folders, and the files that fit."""
    start = typed.rpartition("/")[2]
    folder, found = typed.removesuffix(start), []
    with suppress(OSError, RuntimeError):
        for path in sorted(Path(folder).expanduser().iterdir()):
            if path.name.startswith(start) and (start or not path.name.startswith(".")):
                if path.is_dir():
                    found.append(f"{folder}{path.name}/")
                elif fits(path):
                    found.append(f"{folder}{path.name}")
    # Bash would end the word behind a folder that is the only offer.
    if start and len(found) == 1 and found[0].endswith("/"):
        found += _paths(found[0], fits)
    return found
