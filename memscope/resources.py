"""Finds the folders that ship with memscope, its cache, and what it keeps of machines."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_state_path

_PACKAGE = Path(__file__).resolve().parent


def shipped(name: Literal["templates", "campaigns", "docs", "platforms", "profiles", "Snakefile"]) -> Path:
    """Its place inside an installed wheel, or else at the top of the checkout."""
    packaged = _PACKAGE / "_shipped" / name
    return packaged if packaged.exists() else _PACKAGE.parent / name


def verify_folder() -> Path:
    """Where the campaigns of `platform verify` lie."""
    return (shipped("campaigns") / "verify").resolve()


def state_folder() -> Path:
    """Where the outcomes of `platform verify` are kept. Unlike the cache, they cannot be fetched again."""
    return Path(os.environ.get("MEMSCOPE_STATE") or user_state_path("memscope")).absolute()


def cache_folder() -> Path:
    """Where emulated boards, kernel headers and compiled files are kept; all of it can be made again."""
    return Path(os.environ.get("MEMSCOPE_CACHE") or user_cache_path("memscope")).absolute()


def optional_cache(name: str) -> Path | None:
    """A folder for what only saves time. None for a user who has no home to write in."""
    folder = cache_folder() / name
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None
