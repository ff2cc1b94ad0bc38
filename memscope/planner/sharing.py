"""Refuses an activity that cannot run in the observed activity's buffer."""

from collections.abc import Sequence

from memscope.build.loops.loop import Loop
from memscope.campaign.experiment import OBSERVED
from memscope.errors import BadValueError
from memscope.inputs.units import format_size
from memscope.planner.plan import Group, Workload

_SHAREABLE = ("sweep", "scatter", "chase", "memcpy", "memset")


def check_borrower(work: Workload, first: Group, loops: Sequence[Loop]) -> None:
    """`first` is the point's first loop, which is the observed activity unless that is a program."""
    lent = first.workload
    loop, lenders_loop = loops[work.loop], loops[lent.loop]
    if first.role != OBSERVED or lenders_loop.walk not in _SHAREABLE or lenders_loop.computes:
        raise BadValueError(
            "the observed activity has no buffer that it can share",
            "Observe an access that takes `shared`, such as read or chase, or remove the key.",
            "shared",
        )
    if len(first.cpus) > 1 and not lent.shared:
        raise BadValueError(
            f"the observed activity has a buffer for each of its {len(first.cpus)} threads",
            "Give it `shared = true`, or one thread.",
            "shared",
        )
    _check_memory(work, lent, loop)
    if lenders_loop.walk == "chase" and loop.writes:
        raise BadValueError(
            f'"{loop.access}" would overwrite the links of the observed chase',
            'Use "chase-write", which makes each line dirty and keeps its link.',
            "access",
        )
    if loop.walk == "chase":
        _check_links(work, lent, loop, lenders_loop)
    if loop.setup and loop != lenders_loop:
        raise BadValueError(
            f'"{loop.access}" has a set-up of its own, and the observed activity sets this buffer up',
            "Observe the same loop, or remove the key.",
            "shared",
        )
    if lenders_loop.setup and loop.writes and loop != lenders_loop:
        raise BadValueError(
            f'"{loop.access}" would overwrite what the set-up of "{lenders_loop.access}" lays out',
            "Use an access that only reads, or the observed loop itself.",
            "access",
        )


def _check_memory(work: Workload, lent: Workload, loop: Loop) -> None:
    for key in ("pool", "mapping", "pages"):
        if getattr(work, key) != getattr(lent, key):
            also = ", and the same for any colours or banks" if key == "pool" else ""
            raise BadValueError(
                "it differs from that of the observed buffer, which this activity shares",
                f'Use {key} = "same"{also}.',
                key,
            )
    end = work.offset + (loop.steps(work.size) - 1) * abs(loop.stride) + loop.width
    if end > lent.extent:
        raise BadValueError(
            f"its last access ends {format_size(end - lent.extent)} past the observed buffer",
            'Use size = "same" and offset = "same", or less.',
            "size",
        )


def _check_links(work: Workload, lent: Workload, loop: Loop, lenders_loop: Loop) -> None:
    """The chase follows the links that it finds, so its settings must describe those."""
    if lenders_loop.walk != "chase":
        raise BadValueError(
            f'a chase follows links, and the observed "{lenders_loop.access}" lays none',
            'Observe a chase too, or use "read" with order = "random".',
            "access",
        )
    pairs = {
        "size": (work.size, lent.size),
        "offset": (work.offset, lent.offset),
        "stride": (loop.stride, lenders_loop.stride),
        "order": (loop.random, lenders_loop.random),
        "window": (work.window, lent.window),
        "chains": (loop.chains, lenders_loop.chains),
    }
    for key, (own, observed) in pairs.items():
        if own != observed:
            raise BadValueError(
                "it differs from that of the observed chase, whose links this one follows",
                f'Use {key} = "same".',
                key,
            )
