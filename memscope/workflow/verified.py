"""Keeps what `platform verify` found, for later runs of any campaign on that machine, from any folder."""

import fcntl
import json
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from memscope.errors import InputError, Location, RunError
from memscope.resources import state_folder
from memscope.results.identity import digest
from memscope.results.ownership import replacing
from memscope.results.verification import Outcome, Verification

VERIFICATION_FORMAT = 1
_LARGEST_FILE = 8 << 20
_ANEW = "Delete it, and run `memscope platform verify` again."


def verification_file(state: str, label: str) -> Path:
    return state_folder() / "verified" / f"{digest(state, label)}.json"


def _read(path: Path) -> Verification | None:
    # Unlike Path.exists, this is false under a home that the user may not enter, as in a container.
    if not os.path.exists(path):  # noqa: PTH110
        return None
    where = Location(str(path))
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(_LARGEST_FILE))
        if stored["format"] > VERIFICATION_FORMAT:
            raise InputError(
                "a later release of memscope kept this outcome of `platform verify`",
                f"Upgrade memscope. Or else: {_ANEW}",
                where,
            )
        return Verification.model_validate(stored)
    except OSError as error:
        cause = f"this outcome of `platform verify` cannot be read: {error.strerror}"
    except (ValidationError, ValueError, LookupError, TypeError, RecursionError):
        cause = "this outcome of `platform verify` is damaged"
    raise InputError(cause, _ANEW, where)


def kept_verification(state: str, label: str) -> Verification:
    """A label that was never verified inherits the outcomes without a label, so that it hides no failure."""
    found = _read(verification_file(state, label)) or _read(verification_file(state, ""))
    return found or Verification(state=state, label=label)


def keep_outcomes(state: str, label: str, outcomes: Sequence[Outcome]) -> Verification:
    """All that is now known of this state."""
    path = verification_file(state, label)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (path.parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            known = kept_verification(state, label).updated(outcomes).model_copy(update={"label": label})
            stored = {"format": VERIFICATION_FORMAT, **known.model_dump(mode="json")}
            with replacing(path) as partial:
                partial.write_text(json.dumps(stored, indent=1), "utf-8")
    except OSError as error:
        raise RunError(
            f"the outcome cannot be kept, so later runs will not know of it: {error.strerror}",
            "Set MEMSCOPE_STATE to a folder that you can write in, for this command and for later runs.",
            Location(str(path)),
        ) from None
    return known
