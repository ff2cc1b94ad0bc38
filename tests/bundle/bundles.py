"""Bundles, as their maker and their recipient meet them."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

from tests.campaign.user import memscope


def unpacked(results: Path, archive: Path, *options: object) -> Path:
    done = memscope("bundle", results, "-o", archive, *options)
    assert done.status == 0, done.err
    shutil.unpack_archive(archive, archive.parent)
    return archive.with_name(archive.name.partition(".")[0])


def commands(bundle: Path, word: str) -> list[list[str]]:
    """Those of its README.txt that have this word."""
    found = map(shlex.split, re.findall(r"(?m)^    (memscope .*)", (bundle / "README.txt").read_text()))
    return [words for words in found if word in words]


def follow(bundle: Path, word: str) -> list[int]:
    with chdir(bundle):
        return [memscope(*words[1:]).status for words in commands(bundle, word)]


def figures(results: Path) -> dict[Path, bytes]:
    return {path.relative_to(results): path.read_bytes() for path in results.rglob("figures/*.p*")}


def remove_all_but_records(bundle: Path) -> None:
    for pattern in ("*.png", "*.pdf", "*.csv", "*.html", "results/**/*.nc"):
        for path in list(bundle.rglob(pattern)):
            path.unlink()
