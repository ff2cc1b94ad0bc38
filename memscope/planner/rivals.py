"""The loops among which `tune` chooses. runner/tuning.py makes the choice."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from memscope.build.loops.loop import USUAL_STAGGER, Loop, LoopRequest
from memscope.errors import BadValueError
from memscope.planner.plan import Knobs

_STREAMS = (1, 2, 4, 8)
_LINES_IN_A_BODY = (1, 2, 4, 8, 16)
_LONGEST_BODY = 64
_NARROWEST = 16
# Less than a page, so that a prefetch past the buffer's end reaches no other buffer.
_PREFETCHES = (0, 1024)
_STAGGERS = (USUAL_STAGGER, 0)


def rivals(
    request: LoopRequest, written: Loop, line: int, *, any_streams: bool
) -> Iterator[tuple[Knobs, LoopRequest]]:
    """The request itself comes first. Whatever the campaign has set stays as it is."""
    _check(request)
    stride = abs(written.stride)
    own = Knobs(written.streams, written.unroll // written.streams * stride, written.width, 0, USUAL_STAGGER)
    yield own, request
    bodies = sorted({own.body, *(lines * max(line, stride) for lines in _LINES_IN_A_BODY)})
    counts = _STREAMS if any_streams else (written.streams,)
    for each in product(counts, bodies, _widths(request, written), _PREFETCHES, _STAGGERS):
        knobs = Knobs(*each)
        steps = knobs.body // (stride * knobs.width // written.width)
        is_new = knobs != own and (knobs.streams > 1 or knobs.stagger == USUAL_STAGGER)
        if is_new and steps.bit_count() == 1 and steps <= _LONGEST_BODY:
            rival = replace(
                request,
                streams=knobs.streams,
                unroll=steps,
                width=request.width if knobs.width == written.width else knobs.width,
                prefetch=knobs.prefetch,
                stagger=knobs.stagger,
            )
            yield knobs, rival


def _widths(request: LoopRequest, written: Loop) -> list[int]:
    """With a stride of its own, a narrower access would leave other bytes out."""
    is_free = request.width == "max" and request.stride is None and request.stride_widths is None
    if is_free and written.width > _NARROWEST:
        return [written.width, written.width // 2]
    return [written.width]


def _check(request: LoopRequest) -> None:
    if request.order == "random":
        raise BadValueError("only a sequential order can be tuned", "Remove `tune` or `order`.", "tune")
    if request.delay:
        raise BadValueError(
            "a delay sets this loop's speed, so there is nothing to tune", "Remove `tune` or `delay`.", "tune"
        )
