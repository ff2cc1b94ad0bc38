"""The files of one campaign on one platform, and the lock on them."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from memscope.errors import InputError, Location, RunError

# A file may be this many seconds ahead without any fault of a clock.
_SLACK = 5


@contextmanager
def writing_to(place: Path, remedy: str = "Name another folder with --results.") -> Iterator[None]:
    """For a place that the user has chosen."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", remedy, Location(str(place))) from None


def bring_back_from_the_future(paths: Iterable[Path], now: float) -> bool:
    """Whether any was ahead of `now`, as all are on a board that has lost its clock.

    Snakemake takes such an output for up to date whatever changes, and fails a step that has such an input.
    """
    ahead = [path for path in paths if path.is_file() and path.stat().st_mtime > now + _SLACK]
    for path in ahead:
        os.utime(path, (now - 1, now - 1))
    return bool(ahead)


def write_if_changed(path: Path, text: str) -> None:
    """Snakemake goes by a file's time, so that must move only with its content."""
    data = text.encode(errors="backslashreplace")
    with suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _take(lock: IO[str], how: int, remedy: str) -> None:
    try:
        fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            lock.seek(0)
            raise RunError(
                f"another run (process {lock.read().strip() or 'unknown'}) is writing here",
                remedy,
                Location(str(Path(lock.name).parent)),
            ) from None


@contextmanager
def hold_still(folder: Path) -> Iterator[None]:
    """For a reader, which writes nothing there: no run has claimed the folder, or can meanwhile."""
    if not (folder / ".lock").is_file():
        yield
        return
    with (folder / ".lock").open(errors="replace") as lock:
        _take(lock, fcntl.LOCK_SH, "Wait until it has ended.")
        yield


def claim(folder: Path) -> IO[str]:
    """Locks the folder until the file that is returned closes, as it does however this process ends."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("a+")
    _take(lock, fcntl.LOCK_EX, "Wait for it, or name another folder with --results.")
    lock.truncate(0)
    print(os.getpid(), file=lock, flush=True)
    return lock
