"""memscope replaces and deletes only files that it made, and that nobody has changed since.

Each folder of results has a list with the digest of every file that was written there. A file that the list
does not name, such as one of an earlier release, is recognised by its content.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from memscope.errors import InputError, Location
from memscope.results.fingerprints import looks_like_ours

_REMEDY = "Move it away or delete it, or write the results elsewhere."


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _list_of(folder: Path) -> Path:
    """People copy and browse their figures and sources as a whole, so those lists lie beside the folder."""
    if folder.name in ("figures", "src"):
        return folder.with_name(f".memscope-{folder.name}")
    return folder / ".memscope-files"


def _stays_within(name: str) -> bool:
    """A list may come from someone else's bundle, and what it names may be deleted."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _listed(folder: Path) -> dict[str, set[str]]:
    """By name, the digest of each version."""
    versions: dict[str, set[str]] = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in _list_of(folder).read_bytes().splitlines():
            # A crash or a full disk may have cut a line off, before its file was written.
            with suppress(ValueError, TypeError, RecursionError):
                digest, name = json.loads(line)
                if _stays_within(name):
                    versions.setdefault(name, set()).add(digest)
    return versions


def _add_to_list(folder: Path, digests: Mapping[str, str]) -> None:
    """Only ever appends, so that several runs can write to one folder."""
    lines = "".join(f"\n{json.dumps([digest, name])}" for name, digest in digests.items())
    with _list_of(folder).open("ab") as file:
        file.write(lines.encode())
        file.flush()
        os.fsync(file.fileno())


def _changed(path: Path) -> InputError:
    return InputError(
        "this file would be replaced, and it has been changed since memscope wrote it",
        _REMEDY,
        Location(str(path)),
    )


def is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    versions = _listed(path.parent).get(path.name)
    return checksum(path) in versions if versions else looks_like_ours(path)


def check_replaceable(path: Path) -> None:
    """Raises if something is there that memscope must not replace."""
    if not os.path.lexists(path) or is_ours(path):
        return
    if path.name in _listed(path.parent):
        raise _changed(path)
    raise InputError(
        "this file would be replaced, and memscope did not make it", _REMEDY, Location(str(path))
    )


def remove_if_ours(path: Path) -> None:
    if is_ours(path):
        path.unlink()


def adopt(path: Path) -> None:
    """Lists a file of an earlier release, for which there is other evidence that memscope made it."""
    if path.name not in _listed(path.parent):
        _add_to_list(path.parent, {path.name: checksum(path)})


def listed_files(folder: Path) -> list[Path]:
    """The files that memscope wrote under these names. A copy of one belongs to the user."""
    return [folder / name for name in _listed(folder) if (folder / name).is_file()]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield partial
        with partial.open("rb") as whole:
            os.fsync(whole.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_ours(path: Path, *, listed: bool = True) -> Iterator[Path]:
    """As `replacing`, but never over another's file. Outside a results folder, pass `listed=False`."""
    check_replaceable(path)
    with replacing(path) as partial:
        yield partial
        if listed or _list_of(path.parent).exists():
            _add_to_list(path.parent, {path.name: checksum(partial)})


def check_unedited(folder: Path) -> None:
    """For a folder that `write_tree` fills."""
    for name, versions in _listed(folder).items():
        if (folder / name).is_file() and checksum(folder / name) not in versions:
            raise _changed(folder / name)


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes these files, by their paths in `folder`, and deletes the others that were written so."""
    check_unedited(folder)
    listed = _listed(folder)
    for name in listed.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    folder.mkdir(parents=True, exist_ok=True)
    _add_to_list(folder, {name: each for name, each in digests.items() if each not in listed.get(name, ())})
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = folder / ".partial"
            partial.write_bytes(content)
            partial.replace(path)
