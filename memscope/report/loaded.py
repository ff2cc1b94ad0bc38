"""A stored dataset, with what its figures, its claims, the report and the headline all work out from it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from memscope.analysis.findings import reported_points
from memscope.analysis.source import Source
from memscope.report.summary import MainPoints
from memscope.report.validity import validity_warnings
from memscope.results.storage import SMALL_FILE, load_dataset


@dataclass(frozen=True)
class Loaded:
    source: Source

    @cached_property
    def points(self) -> MainPoints:
        return reported_points(self.source)

    @cached_property
    def warnings(self) -> list[str]:
        return validity_warnings(self.source, self.points)


def load(path: Path, home: Path = Path()) -> Loaded:
    """`home` is the campaign's folder. Callers share a small file's result, so none may change it."""
    with suppress(OSError):
        if path.stat().st_size <= SMALL_FILE:
            return _load_once(path.absolute(), home, path.read_bytes())
    return _load(path, home)


def _load(path: Path, home: Path) -> Loaded:
    return Loaded(Source.of(load_dataset(path), folder=home))


@lru_cache(16)
def _load_once(path: Path, home: Path, _content: bytes) -> Loaded:
    """The content is a part of the cache's key, so a file that is written anew is read anew."""
    return _load(path, home)
