"""JSON documents."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from memscope.errors import InputError, Location
from memscope.inputs.document import Document, KeyPath, TextSpan, syntax_error
from memscope.inputs.text import read_text
from memscope.inputs.yaml import read_yaml

_LARGEST_FILE = 8 << 20
# Python reads half of a surrogate pair, and then cannot write it to any file.
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..)|.)", re.IGNORECASE)
_OF_A_HALF = ((r"", "Write the character itself."),)
_REMEDIES = (
    (r"(?m)^\s*(//|#|/\*)", "Remove the comment; JSON has none."),
    (r": *[0-9]+,[0-9]", "Use a point for decimals, and nothing between thousands."),
    (r"(?m)^\s*[\]}]", "Remove the comma after the last entry, or add what is missing before this bracket."),
    (r"", "Check the quotes, commas and brackets on this line and the one before it."),
)


def read_json(path: Path) -> Document:
    def refusal(cause: str, remedy: str = "Check that it is the file you meant.") -> InputError:
        return InputError(cause, remedy, Location(str(path)))

    def table(entries: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in entries:
            if key in found:
                raise refusal(f'"{key}" is given twice in one table', "Give each key once.")
            found[key] = value
        return found

    text = read_text(path, _LARGEST_FILE)
    if not text.strip():
        raise refusal("the file is empty")
    try:
        data = json.loads(text, object_pairs_hook=table)
    except json.JSONDecodeError as error:
        raise syntax_error(path, text, error.pos, f"JSON: {error.msg.lower()}", _REMEDIES) from None
    except RecursionError:
        raise refusal("tables or lists nest too deep") from None
    except ValueError:
        raise refusal("a number has too many digits") from None
    if half := next((each for each in _ESCAPE.finditer(text) if each["half"]), None):
        raise syntax_error(path, text, half.start(), "JSON: this escape is half of a character", _OF_A_HALF)
    if not isinstance(data, dict):
        raise refusal("this is not a table of keys")
    return Document(path, text, data, lambda: _places(path))


def read_versioned(path: Path, what: str, latest: int, remedy: str) -> Document:
    """A file that memscope wrote, in a `format` up to `latest`. `what` is a noun, such as "profile"."""
    document = read_json(path)
    version = document.data.get("format")
    if type(version) is not int or version < 1:
        raise InputError(
            f'this is not a {what}: it has no whole number for "format"', remedy, Location(str(path))
        )
    if version > latest:
        cause = f"the {what} has format {version}, and this memscope reads up to {latest}"
        raise InputError(cause, "Upgrade memscope.", Location(str(path)))
    return document


def _places(path: Path) -> Mapping[KeyPath, TextSpan]:
    """JSON is YAML, whose reader keeps positions."""
    try:
        return read_yaml(path).find_places()
    except InputError:
        return {}
