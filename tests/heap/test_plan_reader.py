"""The placer reads a placement as Python's JSON reader does, or refuses it. It runs under sanitizers."""

import json
import random
from pathlib import Path

import pytest

from tests.sanitized import line_parser

OURS = "0000000000000000"
RANGES = [{"start": 0, "end": 4096, "memory": "base"}, {"start": 8192, "end": 16384, "memory": "base"}]
IDENTITY = {"name": 'a "b"', "id": "00000000000000a1", "program": OURS, "span": 16384}
TASK = {
    "programs": {OURS: "p"},
    "objects": [
        {"kind": "heap", **IDENTITY, "ranges": RANGES},
        {"kind": "static", **IDENTITY, "ranges": RANGES[:1], "address": 64},
    ],
    "seen": ["00000000000000b2"],
    "spare": {"memory": "base", "size": 2097152},
}
PLACEMENT = {"format": 1, "memories": {"base": "base"}, "tasks": {"größe": TASK, "other": {}}}
TEXT = json.dumps(PLACEMENT, ensure_ascii=False)
READ = (
    "2097152 static 00000000000000a1 16384 64 0 4096 base"
    " heap 00000000000000a1 16384 0 0 4096 base 8192 16384 base"
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    driver = Path(__file__).with_name("plan_reader.c")
    return line_parser(driver, "placer/json.c", tmp_path_factory.mktemp("plan"))


def test_it_may_be_saved_again_by_other_tools(read):
    tabbed = json.dumps(PLACEMENT, indent="\t", sort_keys=True).replace("\n", "\r\n")
    assert read([TEXT.encode(), TEXT.encode("utf-8-sig"), tabbed.encode()]) == [READ] * 3


def test_a_number_or_an_id_is_never_read_in_part(read):
    sizes = ("2e6", "2.5", "2 097152", "2,097152", "2M", '2, "size": 3')
    texts = [*(TEXT.replace("2097152", each) for each in sizes), TEXT.replace("00a1", "0xa1")]
    assert read([text.encode() for text in texts]) == [""] * len(texts)


def by_python(text):
    task = json.loads(text)["tasks"]["größe"]
    if OURS not in task["programs"]:
        return "0"
    words = [task["spare"]["size"] if "spare" in task else 0]
    for each in reversed([each for each in task["objects"] if each["program"] == OURS]):
        words += [each["kind"], each["id"], each["span"], each.get("address", 0)]
        for one in each["ranges"]:
            words += [one["start"], one["end"], one["memory"]]
    return " ".join(map(str, words))


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def test_a_damaged_placement_is_read_as_python_reads_it_or_refused(read):
    chance = random.Random(1)

    def damaged():
        text = bytearray(TEXT.encode())
        for _ in range(chance.randint(1, 3)):
            place = chance.randint(0, len(text))
            likely = bytes(chance.choices(b'0123456789 \n.,:-eu"\\[]{}', k=chance.choice((0, 1, 1, 2))))
            piece = chance.choice((likely, likely, likely, b"9" * 300, b"\\u00", chance.randbytes(1)))
            text[place : place + chance.randint(0, 2)] = piece
        return bytes(text[: chance.choice((None, None, None, chance.randint(1, len(text))))])

    texts = [damaged() for _ in range(5000)]
    taken = [(text, got) for text, got in zip(texts, read(texts), strict=True) if got and is_json(text)]
    assert len(taken) > 100
    assert [(text, got) for text, got in taken if got != by_python(text)] == []
