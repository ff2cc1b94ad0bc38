"""The parser of the regulator's debugfs entries, built for this machine with the sanitizers."""

import random
import re
from fractions import Fraction
from pathlib import Path

import pytest

from tests.sanitized import line_parser

RATES = {"b/s": 1} | {
    f"{prefix}{binary}b/s": (1024 if binary else 1000) ** power
    for power, prefix in enumerate("kmg", 1)
    for binary in ("", "i")
}
TIMES = {"ns": 1, "us": 10**3, "ms": 10**6}
CHOICES = {
    "counts": (2, {"reads": 1, "writes": 2, "both": 3}),
    "reclaim": (3, {"off": 0, "on": 1}),
    "best_effort": (4, {"off": 0, "spare": 1, "proportional": 2}),
}
HUGE = 1 << 60
"""The regulator treats all numbers from here up alike."""
PRIORITY = 2**32 - 1
SPELLINGS = {
    b"cpu 1-3 100 MB/s\n": ("cpu", 10**8, 0, 0, 3),
    b" CPU\t0 1.5GiB/s\r\n": ("cpu", 3 << 29, 0, 0, 1),
    b"cpu 0,2 None": ("cpu", 0, 0, 1, 3),
    b"pid 421 weight 3": ("pid", 0, 3, 0, 421),
    b"pid 7 2500 kb/s": ("pid", 2_500_000, 0, 0, 7),
    b"pid 7 weight Priority": ("pid", 0, PRIORITY, 0, 7),
    b"cpu 1 12.5 %": ("cpu", 0, 0, 0, 1, 125_000, 0),
    b"cpu 1 writes 50 MB/s": ("cpu", 5 * 10**7, 0, 0, 1, 0, 1),
    b"cpu 1 writes 100%": ("cpu", 0, 0, 0, 1, 10**6, 1),
    b"cpu 1 writes none": ("cpu", 0, 0, 0, 1, 0, 1),
    b"write_budgets on": ("set", 0, 0, 0, 0, 0, 1),
    b"period 2.5 ms": ("set", 2_500_000, 0, 0, 0, 0),
    b"guaranteed 1.2 GB/s": ("set", 0, 1_200_000_000, 0, 0, 0),
    b"counts both": ("set", 0, 0, 3, 0, 0),
    b"reclaim ON": ("set", 0, 0, 0, 1, 0),
    b"best_effort spare": ("set", 0, 0, 0, 0, 1),
}
MISTAKES = [
    *(b"", b"cpu 1", b"cpu 1 500", b"cpu 1 1,5 GB/s", b"cpu 1 500 Mb/s", b"cpu 1 1 000 MB/s", b"cpu 1 0 B/s"),
    *(b"pid -1 none", b"pid 1 weight 1001", b"cpu 1 none 5", b"period 5", b"period 1e3 us", b"reclaim"),
    *(b"cpu 1 0%", b"cpu 1 101%", b"cpu 1 writes", b"cpu 1 writes weight 2", b"cpu 1 weight 4294967295"),
]


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    """For each text its kind and numbers, or () if it was refused."""
    driver = Path(__file__).with_name("limit_lines.c")
    run = line_parser(driver, "kmod/regulator/limits_parse.c", tmp_path_factory.mktemp("limits"))
    return lambda texts: [
        (*row[:1], *(min(int(word), HUGE) for word in row[1:])) for row in map(str.split, run(texts))
    ]


def test_the_spellings_of_the_manual_are_understood(parse):
    assert parse(SPELLINGS) == list(SPELLINGS.values())


def test_mistakes_are_refused_and_never_guessed_at(parse):
    assert dict(zip(MISTAKES, parse(MISTAKES), strict=True)) == dict.fromkeys(MISTAKES, ())


def quantity(text, units):
    """Decimals past the sixth do not count."""
    match = re.fullmatch(r"([0-9]+)(?:\.([0-9]{0,6})[0-9]*)? ?([A-Za-z/%]+)", text)
    if not match or match[3].lower() not in units or re.match(r"[KMG].?b", match[3]):
        return None
    return min(int(Fraction(f"{match[1]}.{match[2] or 0}") * units[match[3].lower()]), HUGE)


def rate(text):
    return 0 if text.lower() == "none" else quantity(text, RATES) or None


def by_the_manual(text):
    line = re.sub(r"[ \t\r\n]+", " ", text.decode("latin-1")).strip(" ")
    if match := re.fullmatch(
        r"(?ai)(?:cpu ([^ ]+)|pid ([0-9]+)) (?:weight ([0-9]+|priority)|(writes )?(.*))", line
    ):
        kind, which = ("cpu", len(match[1])) if match[1] else ("pid", min(int(match[2]), HUGE))
        if match[3] and match[3].isalpha():
            return (kind, 0, PRIORITY, 0, which)
        if match[3]:
            return (kind, 0, int(match[3]), 0, which) * (1 <= int(match[3]) <= 1000)
        writes, amount = int(bool(match[4])), rate(match[5])
        if 0 < (share := quantity(match[5], {"%": 10**4}) or 0) <= 10**6:
            return (kind, 0, 0, 0, which, share, writes)
        if amount is None:
            return ()
        return (kind, amount, 0, 0, which, 0, 1) if writes else (kind, amount, 0, int(not amount), which)
    name, _, rest = line.partition(" ")
    if name.lower() == "write_budgets":
        return {"off": ("set", *[0] * 5), "on": ("set", *[0] * 5, 1)}.get(rest.lower(), ())
    place, words = CHOICES.get(name.lower(), (None, {}))
    others = {"period": (0, quantity(rest, TIMES)), "guaranteed": (1, rate(rest))}
    place, value = others.get(name.lower(), (place, words.get(rest.lower())))
    return () if value is None else ("set", *(value * (each == place) for each in range(5)))


def test_damaged_texts_are_read_as_the_grammar_says(parse):
    chance = random.Random(1)

    def damaged():
        text = bytearray(chance.choice([*SPELLINGS, *MISTAKES]))
        for _ in range(chance.randint(1, 3)):
            place = chance.randint(0, len(text))
            likely = bytes(chance.choices(b"0123456789 \t\n.,-bBiKm", k=chance.choice((0, 1, 1, 2))))
            long = str(chance.getrandbits(chance.randint(30, 70))).encode()
            piece = chance.choice((likely, likely, long, bytes([chance.randint(1, 255)])))
            text[place : place + chance.randint(0, 2)] = piece
        return bytes(text)

    texts = [damaged() for _ in range(30_000)]
    expected = [by_the_manual(text) for text in texts]
    assert sum(map(bool, expected)) > 500
    assert [case for case in zip(texts, parse(texts), expected, strict=True) if case[1] != case[2]] == []
