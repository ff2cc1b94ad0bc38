"""Sweeps for in-order cores: a group of steps makes all its loads before its first store."""

from collections.abc import Iterator

from memscope.build.loops.isa import Address, Reach, reaches
from memscope.build.loops.steps import Scatter, SweepSteps
from memscope.build.loops.vocabulary import Operand


class Grouped(SweepSteps):
    """Runs a step's text once for each of its words, and keeps only that word's instructions."""

    word = ""

    def write_accesses(self, count: int) -> list[str]:
        size = self.shape.group
        groups = (range(first, min(first + size, count)) for first in range(0, count, size))
        return [text for numbers in groups for text in self._group(numbers)]

    def _group(self, numbers: range) -> Iterator[str]:
        yield self.before_group(numbers)
        # How many steps each word lags behind the loads. A change lies halfway between its own load and
        # store, where it can issue beside another step's.
        lag = {"load": 0, "term": 0, "change": len(numbers) / 2, "store": len(numbers)}
        if "term" in self.shape.survey.words:
            # Results retire in order, so a load or a store would wait behind the slower multiplication.
            lag |= {"change": len(numbers), "store": 2 * len(numbers)}
        turns = [(word, number) for word in self.shape.survey.words for number in numbers]
        for word, number in sorted(turns, key=lambda turn: lag[turn[0]] + turn[1]):
            self.word = word
            yield self.step(number)

    def before_group(self, numbers: range) -> str:
        first, last = (number * self.shape.stride for number in (numbers[0], numbers[-1]))
        if (
            self.anchors
            or first == self.moved
            or all(reaches(self.reach(), each - self.moved) for each in (first, last))
        ):
            return ""
        return self.move_cursors(first)

    def before(self) -> str:
        return ""

    def move(self, verb: str, place: Operand, value: str | None) -> str:
        return super().move(verb, place, value) if verb.startswith(self.word) else ""

    def change(self) -> str:
        return super().change() if self.word == "change" else ""

    def add_scaled(self, place: Operand) -> str:
        if self.word == "term":
            return self.load_term(place)
        return self.add_term() if self.word == "change" else ""


class GroupedScatter(Grouped, Scatter):
    """A group begins by working out all its addresses, each in a register of its own."""

    def _register(self, number: int, place: Operand) -> str:
        places = self.registers.places
        return places[number % self.shape.group + (len(places) // 2 if place is Operand.TO else 0)]

    def before_group(self, numbers: range) -> str:
        text = "".join(self.load_index(self._register(number, Operand.AT), number) for number in numbers)
        # The first buffer's address takes the index's register, so it comes last.
        for place in reversed(self.places()):
            for number in numbers:
                index = self._register(number, Operand.AT)
                text += self.asm.add_index(self._register(number, place), self.base(place), index)
        return text

    def address(self, place: Operand, reach: Reach, beyond: int = 0) -> tuple[str, Address]:
        return "", self.at(self._register(self.number, place))
