"""A program's `env`. A plan holds only the names of the variables that are passed on, never their values."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memscope.errors import BadValueError
from memscope.inputs.values import LONGEST_ARGUMENT, listed
from memscope.targets.passwords import withdraw_from_environment

_ALL = "*"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FORMS = 'Write it like ["MODE=fast", "TOKEN"], or { MODE = "fast", TOKEN = true }.'


@dataclass(frozen=True)
class Environment:
    given: tuple[tuple[str, str], ...] = ()
    """Names with the values that the campaign gives them."""
    passed: tuple[str, ...] = ()
    """Names of variables of memscope's own environment."""
    whole: bool = False
    """All of memscope's own environment takes the place of the target's."""

    def __bool__(self) -> bool:
        return bool(self.given or self.passed or self.whole)

    def sets(self, name: str) -> bool:
        return name in self.passed or name in dict(self.given)

    def texts(self, own: Mapping[str, str] | None) -> list[tuple[str, str]]:
        """For a request. Without memscope's `own` environment, what is passed on is left to the agent's."""
        member, values = "variables", dict(self.given)
        if own is not None and self.whole:
            member, values = "environment", {**own, **values}
        elif own is not None:
            values |= {name: own[name] for name in self.passed}
        return [(member, "".join(f"{name}={value}\0" for name, value in values.items()))] if self else []


def _entry_of(name: str, value: object) -> str:
    if value is True:
        return name
    if "=" in name or type(value) not in (str, int):
        raise BadValueError("a variable has a text in quotes, or true to pass it on", _FORMS, name)
    return f"{name}={value}"


def parse_environment(value: object) -> Environment:
    if isinstance(value, str) and re.search(r"\s[A-Z_][A-Z0-9_]*=", value):
        raise BadValueError(
            "this could be one variable or several",
            'Write a list: ["A=1", "B=2"] is two, and ["A=1 B=2"] one.',
        )
    entries = [_entry_of(*each) for each in value.items()] if isinstance(value, Mapping) else listed(value)
    values: dict[str, str | None] = {}
    for entry in entries:
        if not isinstance(entry, str):
            raise BadValueError("each variable is a text in quotes", _FORMS)
        name, is_given, text = entry.partition("=")
        if entry != _ALL and not _NAME.fullmatch(name):
            raise BadValueError(f'"{name}" cannot name a variable', _FORMS)
        if name.startswith("MEMSCOPE_"):
            raise BadValueError("names that begin with MEMSCOPE_ are memscope's own", "Use another name.")
        if name in values:
            raise BadValueError(f'"{name}" is given twice', "Keep one. To compare values, use cases.")
        if "\0" in text or len(entry.encode(errors="replace")) > LONGEST_ARGUMENT:
            raise BadValueError(f"{name} holds a NUL, or over 128 KiB", "Put the value in a file.")
        values[name] = text if is_given else None
    return Environment(
        given=tuple(sorted((name, text) for name, text in values.items() if text is not None)),
        passed=tuple(sorted(name for name, text in values.items() if text is None and name != _ALL)),
        whole=_ALL in values,
    )


def own_environment() -> dict[str, str]:
    """As the user gave it to memscope, less the passwords."""
    withdraw_from_environment()
    own = dict(os.environ)
    # Python sets this for itself when it starts in the C locale (PEP 538).
    if own.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        with suppress(OSError):
            at_start = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
            del own["LC_CTYPE"]
            own.update(each.partition("=")[::2] for each in at_start if each.startswith("LC_CTYPE="))
    return own


def check_environment(environment: Environment, *, is_here: bool) -> None:
    """`is_here` is whether the program runs on the machine that memscope runs on."""
    if environment.whole and not is_here:
        raise BadValueError(
            f'"{_ALL}" is the environment of the machine that memscope runs on, and this runs on another',
            "Name the variables that it needs.",
            "env",
        )
    for name in environment.passed:
        if name not in own_environment():
            raise BadValueError(
                f"{name} is to be passed on, and is not set in memscope's environment",
                f'Export it, or give it a value, as in "{name}=text".',
                "env",
            )
