"""A task whose objects `memscope pages` has measured: its pieces, its costs, and a plan to apply."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from memscope.activities.memories import BASE, ORDINARY, parse_memory, setting_of
from memscope.analysis.samples import Floats
from memscope.campaign.files import split_words
from memscope.decisions.pages.choice import is_worth_placing
from memscope.decisions.pages.plans import Piece, divided, table_to_apply
from memscope.decisions.pages.profile import PageProfile, read_page_profile
from memscope.decisions.place.costs import HIGH, LOW, VALUE, Costs
from memscope.decisions.profile import Profile
from memscope.inputs.values import listed
from memscope.machine.model import Pool

# The solver splits no piece, so an object that gains is offered to it in about this many slices.
_SLICES = 16
# No memory is taken to cut the waiting by more than this share.
_MOST_SAVED = 0.95
# Pools whose costs are nearer than this say nothing of how long a task waits.
_LEAST_DIFFERENCE = 0.05


def pool_for(memory: str) -> str:
    """Base pages are what a pool has anyway. Huge pages and colours count as pools of their own."""
    parsed = parse_memory(memory)
    return parsed.pool if parsed.pages == BASE else str(parsed)


def settings_of(profile: Profile, memories: list[str]) -> dict[str, str]:
    """How the placer finds each of them. Colours have a device only while a module gives them one."""
    settings = {}
    for memory in (each for each in map(parse_memory, memories) if not each.colours):
        facts, node = profile.pools[memory.pool], re.fullmatch(r"node([0-9]+)", memory.pool)
        pool = Pool(
            name=memory.pool,
            kind=facts.kind,
            size=facts.size,
            backing="node" if node else "ram",
            base=facts.base,
            node=int(node[1]) if node else None,
        )
        settings[str(memory)] = setting_of(pool, memory.pages)
    return settings


@dataclass(frozen=True)
class Slice:
    piece: Piece
    size: int
    gain: float
    """In ns."""


@dataclass(frozen=True)
class Fit:
    """The model's figures, chosen so that it gives the gains that were measured."""

    costs: Costs
    weights: Floats
    time: float
    """With all objects in the reference pool."""
    guessed: bool
    """Nothing says how much of its time it waits, so all of it is taken to be waiting."""


@dataclass(frozen=True)
class Profiled:
    profile: PageProfile
    home: Path
    """Where the paths of its run start."""

    @staticmethod
    def read(path: Path) -> "Profiled":
        profile = read_page_profile(path)
        return Profiled(profile, Path(os.path.relpath(path.resolve().parent / profile.home)))

    @property
    def fast(self) -> str:
        return pool_for(self.profile.fast)

    @property
    def slow(self) -> str:
        return pool_for(self.profile.slow)

    def run_from(self, folder: Path) -> dict[str, object]:
        """Its activity, with paths that start at this folder."""
        run, way = dict(self.profile.run), os.path.relpath(self.home, folder)

        def moved(path: object) -> str:
            return str(path) if str(path).startswith(("/", "~")) else os.path.normpath(f"{way}/{path}")

        if way == ".":
            return run
        if "directory" in run:
            run["directory"] = moved(run["directory"])
        if "files" in run:
            run["files"] = [moved(each) for each in listed(run["files"])]
        if "task" in run and not re.fullmatch(r"[\w-]+", str(run["task"])):
            run["task"] = shlex.join(map(moved, split_words(run["task"])))
        return run

    def _slices(self, owner: int) -> Iterator[Slice]:
        each = self.profile.objects[owner]
        if not is_worth_placing(self.profile, owner):
            yield Slice(Piece(owner, 0, each.span), each.cost(), 0)
            return
        for span, gain in (share for share in each.shares() if each.cost(*share[0])):
            # An emulator's gains are noise, and its placement is still to use the fast memory.
            gain = max(gain, 1 if self.profile.emulated else 0)
            count = -(-_SLICES * each.cost(*span) // each.cost()) if gain else 1
            for piece in divided(each, Piece(owner, *span), count, self.profile.unit):
                size = each.cost(piece.start, piece.end)
                yield Slice(piece, size, gain * size / each.cost(*span))

    @cached_property
    def slices(self) -> dict[str, Slice]:
        """By name."""
        named: dict[str, Slice] = {}
        for owner in range(len(self.profile.objects)):
            own = list(self._slices(owner))
            named |= zip(self._names([one.piece for one in own]), own, strict=True)
        return named

    def _names(self, pieces: Sequence[Piece]) -> list[str]:
        """For the pieces of one object. If it has only one, that goes by the object's name."""
        return [
            self.profile.objects[owner].name + (f" [{start}, {end})" if len(pieces) > 1 else "")
            for owner, start, end in pieces
        ]

    def summary(self, pools: Mapping[str, str]) -> dict[str, str]:
        """`pools` is by the name of a slice. Here, neighbouring slices in one pool are named together."""
        placed = [(each.piece, pools[name]) for name, each in self.slices.items()]
        summary: dict[str, str] = {}
        for owner, own in groupby(placed, lambda pair: pair[0].owner):
            runs = [(pool, [piece for piece, _ in run]) for pool, run in groupby(own, lambda pair: pair[1])]
            names = self._names([Piece(owner, run[0].start, run[-1].end) for _, run in runs])
            summary |= zip(names, (pool for pool, _ in runs), strict=True)
        return summary

    def object_of(self, name: str) -> str:
        return self.profile.objects[self.slices[name].piece.owner].name

    def _saved(self) -> Floats:
        """The share of its time that all its gains come to, in the rows of `Costs`."""
        gaining = {each.piece.owner for each in self.slices.values() if each.gain}
        objects = [self.profile.objects[owner] for owner in gaining]
        ends = np.sum([each.interval or (each.importance,) * 2 for each in objects] or [(0, 0)], axis=0)
        value = sum(each.gain for each in self.slices.values())
        saved = np.zeros(3)
        saved[[VALUE, LOW, HIGH]] = value, max(value, ends[1]), min(value, ends[0])
        return np.minimum(saved / self.profile.time, _MOST_SAVED)

    def fit(self, costs: Costs, pools: tuple[str, ...], reference: str, waiting: float | None) -> Fit:
        """`costs` are the machine's profile's. The fast memory's own is replaced by what was measured."""
        fast, slow, saved = pools.index(self.fast), pools.index(self.slow), self._saved()
        cost = costs.cost.copy()
        difference = 1 - cost[VALUE, fast] / cost[VALUE, slow]
        guessed = waiting is None and difference < _LEAST_DIFFERENCE
        if waiting is None:
            waiting = 1 if guessed else saved[VALUE] / difference
        waiting = float(min(max(waiting, saved[VALUE] / _MOST_SAVED), 1))
        ratios = np.maximum(1 - saved / waiting, 1 - _MOST_SAVED) if waiting else np.ones(3)
        if self.fast == reference:
            cost[:, slow] = 1 / ratios[[VALUE, HIGH, LOW]]
        else:
            cost[:, fast] = cost[:, slow] * ratios
        in_reference = waiting / cost[VALUE, slow]
        scale = 1 - waiting + in_reference
        gains = np.array([each.gain for each in self.slices.values()])
        weights = gains / (gains.sum() or 1) * in_reference / scale
        return Fit(
            replace(costs, cost=cost), weights, self.profile.time * scale, guessed and bool(saved[VALUE])
        )

    def memory_in(self, pool: str) -> str:
        """As a placement names it."""
        return {self.slow: self.profile.slow, self.fast: self.profile.fast}.get(pool, pool)

    def table(self, pools: Mapping[str, str], spare: int = 0) -> dict[str, object]:
        """For the placer. `pools` is by the name of a slice; `spare` is bytes of the fast memory."""
        memories = {self.slices[name].piece: self.memory_in(pool) for name, pool in pools.items()}
        return table_to_apply(self.profile, memories, ORDINARY, spare)
