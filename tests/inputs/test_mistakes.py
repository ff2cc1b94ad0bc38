"""Whatever is typed into a file of any kind, it is read, or refused with its place, cause and remedy."""

import copy
import json
import random
import re

import pytest
import tomli_w

from memscope.errors import InputError
from memscope.inputs.json import read_json
from memscope.inputs.toml import read_toml
from memscope.inputs.yaml import read_yaml
from tests.inputs.users_files import KINDS

ODD_VALUES = [
    *(0, -1, 1, 10**18, 10**40, 0.5, 1e308, float("nan"), float("inf"), True, False),
    *("", " ", "\0", "\n", "²", "٣", "0x", "1e999", "-", "%", "0%", "1,5", "same", "other", "all", "none"),
    *("9" * 5000, "(" * 5000, "a " * 5000, "~nobody-here/x", "\ud800"),
    *([], [[]], [0, "a"], {}, {"from": 1, "to": 2}, {"from": "1%", "to": "3%"}, {"a": {}}, None),
]
PIECES = [*"0123456789 \n\t.,-=<>%[]{}()\"'\\#:$|&µ\u00a0", "", "", "e9", "0x", "9" * 30]
READERS = {"toml": read_toml, "yaml": read_yaml, "json": read_json}


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(each, (*path, key))


def with_value(data, path, value, suffix):
    """None where TOML cannot say it. JSON is YAML too."""
    table = data = copy.deepcopy(data)
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value
    if suffix != "toml":
        return json.dumps(data, indent=1)
    return None if value in (None, "\ud800") else tomli_w.dumps(data)


def mistyped(text, chance):
    for _ in range(chance.randint(1, 2)):
        # Mostly within a number or a text, where the file's own syntax does not catch it.
        values = list(re.finditer(r"""[0-9][0-9.]*|(?<=["'])[^"'\n]+(?=["'](?!:))""", text))
        at = chance.randint(*chance.choice(values).span())
        text = text[:at] + chance.choice(PIECES) + text[at + chance.randint(0, 2) :]
    return text


def mistakes(kind, path, count):
    """Half are slips of the hand, and half values that belong elsewhere."""
    chance, suffix = random.Random(1), path.suffix[1:]
    path.write_text(kind.text, "utf-8")
    data = READERS[suffix](path).data if suffix in READERS else {}
    odd = [(place, value) for place in places(data) for value in ODD_VALUES]
    chosen = chance.sample(odd, min(count // 2, len(odd)))
    yield from filter(None, (with_value(data, place, value, suffix) for place, value in chosen))
    yield from (mistyped(kind.text, chance) for _ in range(count // 2))


@pytest.mark.parametrize("name", KINDS)
def test_a_mistake_gives_a_value_or_a_short_error_with_its_place(name, tmp_path):
    kind, path, refused = KINDS[name], tmp_path / KINDS[name].name, []
    for text in mistakes(kind, path, 60):
        path.write_text(text, "utf-8")
        try:
            kind.read(path)
        except InputError as error:
            refused.append(error)
    assert 10 < len(refused) < 60
    assert [str(each) for each in refused if not (each.where and each.remedy and len(str(each)) < 1500)] == []
