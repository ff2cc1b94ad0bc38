"""Spends the fast memory on what saves most time for each byte."""

from collections.abc import Iterator
from typing import NamedTuple

from memscope.decisions.pages.gains import NEGLIGIBLE
from memscope.decisions.pages.plans import Piece, offset_after
from memscope.decisions.pages.profile import PageProfile


class Offer(NamedTuple):
    piece: Piece
    cost: int
    """Bytes of the fast memory."""
    gain: float
    """In ns."""


def is_worth_placing(profile: PageProfile, owner: int) -> bool:
    """An object must be shown to gain. The most important one need not be, since fresh runs will judge it.

    An emulator can show no gain, so there all objects count.
    """
    each = profile.objects[owner]
    is_likely = owner == 0 and each.importance > NEGLIGIBLE * profile.time
    return profile.emulated or each.is_shown or is_likely


def offers(profile: PageProfile) -> list[Offer]:
    """Those that save most for each byte come first."""
    found = [
        Offer(Piece(owner, *span), each.cost(*span), gain)
        for owner, each in enumerate(profile.objects)
        if is_worth_placing(profile, owner)
        for span, gain in each.shares()
        if each.cost(*span) and (gain > 0 or profile.emulated)
    ]
    return sorted(found, key=lambda offer: -offer.gain / offer.cost)


def chosen(profile: PageProfile) -> Iterator[Offer]:
    """The best offers that fit in the room. Of one that is too large, the start is taken."""
    room = profile.room
    for offer in offers(profile):
        owner, start, end = offer.piece
        each = profile.objects[owner]
        if offer.cost <= room:
            room -= offer.cost
            yield offer
        elif length := room // each.copies // profile.unit * profile.unit:
            piece, cost = (
                Piece(owner, start, offset_after(each.within(start, end), length)),
                length * each.copies,
            )
            room -= cost
            yield Offer(piece, cost, offer.gain * cost / offer.cost)
