"""What the fixture `drawn` saw painted."""

from itertools import combinations


def words(painted):
    return [" ".join(text.split()) for text, _ in painted]


def assert_legible(page, painted):
    inside = page.bbox.padded(1)
    assert [text for text, box in painted if not all(inside.contains(*p) for p in (box.p0, box.p1))] == []
    shrunk = [(text, box.padded(-1)) for text, box in painted]
    assert [(a, b) for (a, one), (b, other) in combinations(shrunk, 2) if one.overlaps(other)] == []
