"""From a choice of memories for some ranges of objects to what the placer reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from memscope.activities.memories import parse_memory
from memscope.activities.placement_file import Identity, PlannedObject, Range, Spare, TaskPlan
from memscope.decisions.pages.profile import Object, PageProfile
from memscope.decisions.pages.survey import Span, clipped, joined, length_of


class Piece(NamedTuple):
    """Some offsets of an object, which is given by its place in a list."""

    owner: int
    start: int
    end: int


def whole(objects: Sequence[Object], owner: int) -> Piece:
    return Piece(owner, 0, objects[owner].span)


def cost_of(objects: Sequence[Object], pieces: Iterable[Piece]) -> int:
    return sum(objects[owner].cost(start, end) for owner, start, end in pieces)


def offset_after(spans: Sequence[Span], length: int) -> int:
    """Where the first `length` bytes of these spans end."""
    for start, end in spans:
        if length <= end - start:
            return start + length
        length -= end - start
    return spans[-1][1]


def divided(each: Object, piece: Piece, count: int, unit: int) -> list[Piece]:
    """`count` pieces with about equally many touched bytes, or fewer if the piece has fewer units."""
    spans = each.within(piece.start, piece.end)
    units = -(-length_of(spans) // unit)
    count = max(1, min(count, units))
    cuts = [
        piece.start,
        *(offset_after(spans, units * at // count * unit) for at in range(1, count)),
        piece.end,
    ]
    return [Piece(piece.owner, cuts[at], cuts[at + 1]) for at in range(count)]


def _ranges(each: Object, chosen: Mapping[str, Sequence[Span]], otherwise: str) -> Iterator[Range]:
    marked = sorted((*span, memory) for memory, spans in chosen.items() for span in joined(spans))
    reached, cuts = 0, []
    for start, end, memory in marked:
        cuts += [(reached, start, otherwise), (start, end, memory)]
        reached = end
    for start, end, memory in [*cuts, (reached, each.span, otherwise)]:
        for first, last in clipped(each.touched, start, end):
            yield Range(start=first, end=last, memory=memory)


def planned_objects(
    objects: Sequence[Object], memories: Mapping[Piece, str], otherwise: str, owners: Iterable[int]
) -> Iterator[PlannedObject]:
    """Those of `owners`. What no piece names goes to the memory `otherwise`."""
    for owner in owners:
        chosen: dict[str, list[Span]] = {}
        for piece, memory in memories.items():
            if piece.owner == owner:
                chosen.setdefault(memory, []).append((piece.start, piece.end))
        identity = objects[owner].model_dump(include=set(Identity.model_fields))
        yield PlannedObject(**identity, ranges=tuple(_ranges(objects[owner], chosen, otherwise)))


def _needs_placing(planned: PlannedObject, *, huge_unasked: bool) -> bool:
    """An object in ordinary memory stays with the program's own allocator, unless that gets huge pages."""
    memories = [parse_memory(each.memory) for each in planned.ranges]
    return any(not each.is_ordinary or (huge_unasked and each.pages) for each in memories)


def task_table(
    programs: Mapping[str, str],
    seen: Sequence[str],
    planned: Iterable[PlannedObject],
    spare: Spare | None = None,
) -> dict[str, object]:
    plan = TaskPlan(programs=dict(programs), objects=tuple(planned), seen=tuple(seen), spare=spare)
    return plan.model_dump(mode="json", exclude_none=True)


def table_to_apply(
    profile: PageProfile, memories: Mapping[Piece, str], otherwise: str, spare: int
) -> dict[str, object]:
    """With only the objects that the placer must take over. `spare` is bytes of the fast memory."""
    planned = planned_objects(profile.objects, memories, otherwise, range(len(profile.objects)))
    return task_table(
        profile.programs,
        profile.seen,
        (each for each in planned if _needs_placing(each, huge_unasked=profile.huge_unasked)),
        Spare(memory=profile.fast, size=spare) if spare else None,
    )
