"""The campaigns that a command leaves for the user, and the folders that it fills."""

import hashlib
import os
from itertools import count
from pathlib import Path

from memscope.errors import InputError, Location
from memscope.resources import shipped
from memscope.results.fingerprints import looks_like_ours
from memscope.results.ownership import replacing
from memscope.targets.target import Say
from memscope.workflow.chain import Keys, campaign_text
from memscope.workflow.keeping import noted_source

_MARK = "# Written by memscope, which replaces it for as long as it is unchanged ({}).\n"
# An earlier release wrote this mark, which does not tell whether a value has been edited.
_MARK_WITHOUT_DIGEST = b"# Written by memscope, which replaces it for as long as this line stays.\n"
_LONGEST_MARK = 200
_OWNER = ".made-from"
_RESULTS = ("placement.json", "confirmation.toml")


def _marked(body: bytes) -> bytes:
    return _MARK.format(hashlib.sha256(body).hexdigest()[:12]).encode() + body


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(_LONGEST_MARK)


def _is_unchanged(path: Path) -> bool:
    if not _first_line(path).startswith(b"# Written by memscope"):
        return False
    content = path.read_bytes()
    return content == _marked(content.partition(b"\n")[2])


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    return _is_unchanged(path) or (_first_line(path) == _MARK_WITHOUT_DIGEST and looks_like_ours(path))


def _check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not _is_ours(path):
        raise InputError(
            "this file would be replaced, and it is not as memscope wrote it",
            "Rename it or delete it.",
            Location(str(path)),
        )


def campaign_beside(file: Path, suffix: str) -> Path:
    """A path beside the user's file, so that relative paths keep their meaning.

    Raises now if the campaign could not be written there later.
    """
    folder = Path() if file.resolve().is_relative_to(shipped("campaigns").resolve()) else file.parent
    path = folder / f"{file.stem}-{suffix}.toml"
    if not os.access(folder, os.W_OK):
        raise InputError(
            "cannot be written", f"Copy {file.name} to a folder of your own.", Location(str(path))
        )
    _check_replaceable(path)
    return path


def retire_campaign(path: Path, say: Say) -> None:
    """Deletes a campaign that memscope wrote, or renames it if a user's edits cannot be ruled out."""
    _check_replaceable(path)
    if not path.exists():
        return
    if _is_unchanged(path):
        path.unlink()
        return
    names = (path.with_stem(f"{path.stem}-kept-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    say(f"{path} may hold changes of yours, and is kept as {kept}.")


def write_campaign(path: Path, campaign: Keys, say: Say, *comments: str) -> str:
    content = _marked(("".join(f"# {line}\n" for line in comments) + campaign_text(campaign)).encode())
    with replacing(path) as partial:
        partial.write_bytes(content)
        retire_campaign(path, say)
    return content.decode()


def made_from(folder: Path) -> Path | None:
    """The file that `note_owner` has noted."""
    return noted_source(folder, _OWNER)


def _owner(folder: Path, source: Path, campaign: Path) -> Path | None:
    """The file that the folder was made from, as far as that can be told."""
    if noted := made_from(folder):
        return noted
    if campaign.exists() or not any((folder / name).exists() for name in _RESULTS):
        return None
    # An earlier release noted no owner, but left its campaign beside it.
    nearby = (file for depth in range(3) for file in Path().glob("*/" * depth + "*.toml"))
    return next((file.with_name(source.name) for file in nearby if file.name == campaign.name), None)


def check_owner(folder: Path, source: Path, campaign: Path) -> None:
    """The folder is named after `source`, and another file of that name may have filled it.

    `campaign` is the one that is to be written beside `source`.
    """
    owner = _owner(folder, source, campaign)
    if owner and owner.is_file() and not (source.exists() and owner.samefile(source)):
        raise InputError(
            f"{folder} holds the results of {owner}, which these would replace",
            "Name another folder with --results, or rename this file.",
            Location(str(source)),
        )


def note_owner(folder: Path, source: Path) -> None:
    """Records `source` as a relative path, so that a project can be moved together with its results."""
    with replacing(folder / _OWNER) as partial:
        partial.write_bytes(os.fsencode(os.path.relpath(source.resolve(), folder.resolve())))
