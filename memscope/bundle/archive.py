"""Writes a folder as a zip or tar file that tells nothing of who made it."""

import os
import tarfile
import zipfile
from pathlib import Path
from typing import Literal

from memscope.errors import InputError, Location
from memscope.results.ownership import checksum, replacing
from memscope.workflow.folder import writing_to

_TAR_MODES: dict[str, Literal["w", "w:gz", "w:xz"]] = {
    ".tar.gz": "w:gz",
    ".tgz": "w:gz",
    ".tar.xz": "w:xz",
    ".tar": "w",
}
_SUFFIXES = (".zip", *_TAR_MODES)
_REMEDY = "Name another file with -o."


def _suffix(archive: Path) -> str:
    for suffix in _SUFFIXES:
        if archive.name.lower().endswith(suffix):
            return suffix
    raise InputError(
        f"a bundle's name ends in one of {', '.join(_SUFFIXES)}", _REMEDY, Location(str(archive))
    )


def top_name(archive: Path) -> str:
    """Of the one folder that it unpacks to."""
    return archive.name[: -len(_suffix(archive))].strip(".") or "bundle"


def check_writable(archive: Path) -> None:
    """An earlier bundle may be the only copy of its records, so nothing is replaced."""
    _suffix(archive)
    if os.path.lexists(archive):
        raise InputError("this exists already", f"{_REMEDY} Or delete it.", Location(str(archive)))
    with writing_to(archive, _REMEDY):
        archive.parent.mkdir(parents=True, exist_ok=True)
        archive.touch(exist_ok=False)
        archive.unlink()


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def write_checksums(folder: Path) -> None:
    """As sha256sum writes them. Hidden lists, which a redraw adds to, are left out."""
    lines = []
    for path in (each for each in files_in(folder) if not each.name.startswith(".memscope-")):
        name = os.fsencode(path.relative_to(folder))
        escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
        # A backslash before the digest says that the name has escapes.
        mark = b"" if escaped == name else b"\\"
        lines.append(mark + checksum(path).encode() + b"  " + escaped + b"\n")
    (folder / "SHA256SUMS").write_bytes(b"".join(lines))


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def write_archive(folder: Path, archive: Path) -> None:
    """It holds only plain files, which anyone may read."""
    names = {path: path.relative_to(folder.parent) for path in files_in(folder)}
    for path in names:
        path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    with writing_to(archive, _REMEDY), replacing(archive) as partial:
        if mode := _TAR_MODES.get(_suffix(archive)):
            # With a name, gzip would note that of the partial file.
            with partial.open("wb") as file, tarfile.open(archive.name, mode, file) as tar:
                for path, name in names.items():
                    tar.add(path, name, filter=_anonymous)
        else:
            with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
                for path, name in names.items():
                    zipped.write(path, name)
