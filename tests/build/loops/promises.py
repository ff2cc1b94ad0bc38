"""What docs/workloads.md promises of each access, written out without the generator."""

from collections import deque
from collections.abc import Sequence
from fractions import Fraction

from tests.build.loops.emulator import FIRST, SECOND, Touch

MOVES = {
    "read": [("load", FIRST)],
    "write": [("store", FIRST)],
    "modify": [("load", FIRST), ("store", FIRST)],
    "read-flush": [("load", FIRST)],
    "write-flush": [("store", FIRST)],
    "read-flush-next": [("load", FIRST)],
    "write-flush-next": [("store", FIRST)],
    "write-stream": [("zero", FIRST)],
    "read-nt": [("load", FIRST)],
    "write-nt": [("store", FIRST)],
    "copy": [("load", FIRST), ("store", SECOND)],
    "mix": [("either", FIRST)],
}


def places(size: int, width: int, stride: int) -> list[int]:
    """The offsets of one sequential pass."""
    rising = [offset for offset in range(0, size, abs(stride)) if offset + width <= size]
    return rising if stride > 0 else rising[::-1]


def promised(access: str, offsets: Sequence[int], width: int, line: int, *, random: bool) -> list[Touch]:
    """One pass. A flush is given by its line's address."""
    touches = []
    for step, offset in enumerate(offsets):
        lines = range(offset // line, (offset + width - 1) // line + 1)
        flushes = [Touch("flush", FIRST + number * line) for number in lines]
        stays = not random and step > 0 and offsets[step - 1] // line == offset // line
        if access.endswith("flush-next") and not stays:
            touches += flushes
        touches += [Touch(kind, base + offset, width) for kind, base in MOVES[access]]
        comes_back = not random and step + 1 < len(offsets) and offsets[step + 1] // line == offset // line
        if access.endswith("flush") and not comes_back:
            touches += flushes
    return touches + [Touch("barrier")] * access.endswith("flush")


def by_line(touches: Sequence[Touch], line: int) -> list[Touch]:
    return [t._replace(address=t.address // line * line) if t.kind == "flush" else t for t in touches]


def assert_evenly_mixed(touches: Sequence[Touch], line: int, reads: Fraction) -> None:
    """No line is both loaded and stored, and from the start on the loads are within one of their share."""
    kinds: dict[int, str] = {}
    for touch in touches:
        assert kinds.setdefault(touch.address // line, touch.kind) == touch.kind
    loads = 0
    for count, kind in enumerate(kinds.values(), 1):
        loads += kind == "load"
        assert abs(loads - count * reads) < 1


def step_by_step(accesses, is_load):
    """Puts each store beside its load. That must come before it, and at most eight loads may be ahead."""
    waiting, ordered = deque(), []
    for access in accesses:
        if is_load(access):
            waiting.append(access)
            assert len(waiting) <= 8
        else:
            ordered += [waiting.popleft(), access]
    assert not waiting
    return ordered
