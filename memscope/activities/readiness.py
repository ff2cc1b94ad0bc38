"""A program's `ready`: what shows that one which is not observed is up."""

from collections.abc import Mapping
from typing import NamedTuple

from memscope.activities.shell.checks import parse_line
from memscope.errors import BadValueError
from memscope.inputs.validation import fold_keys

_FORMS = 'Write what it prints, as in "Listening", or { command = "curl -sf localhost:8080" }.'


class Readiness(NamedTuple):
    """At most one of the two is set."""

    output: str = ""
    """Plain text that it prints."""
    command: str = ""
    """A line for /bin/sh, which is tried until it succeeds."""


def parse_readiness(value: object) -> Readiness:
    table = fold_keys(value) if isinstance(value, Mapping) else {"output": value}
    if list(table) == ["command"]:
        return Readiness(command=parse_line(table["command"]))
    text = table.get("output")
    if len(table) > 1 or not isinstance(text, str) or not text.strip() or "\0" in text:
        raise BadValueError("this is either one text or one command", _FORMS)
    return Readiness(output=text)
