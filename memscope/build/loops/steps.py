"""Writes a loop's steps: which register and offset each access gets, and when the cursors move."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memscope.build.loops.isa import Address, Reach, reaches
from memscope.build.loops.loop import LoopRequest
from memscope.build.loops.shape import LoopShape, Site
from memscope.build.loops.vocabulary import Backend, Names, Operand, run_step
from memscope.errors import BadValueError

SPAN = ("at", "to", "also", "steps", "repeats", "offsets", "rounds", "onward", "back", "beyond", "heads")
"""The members of `struct ms_span`, in their order."""

_INDEX_BYTES = 4
_INDEX_REACH = ((0, 1020, _INDEX_BYTES),)  # within what every instruction set's 4-byte load can hold
_SPIN_BLOCK = 16


@dataclass(frozen=True)
class Block:
    """The first `count` steps of the unrolled body, and what moves the cursors past them."""

    count: int
    steps: list[str]
    advance: str


class Steps(Backend):
    """The base class of every walk. Used directly, it writes the idle loop."""

    def __init__(self, request: LoopRequest, site: Site, shape: LoopShape, label: str) -> None:
        self.request = request
        self.site = site
        self.shape = shape
        self.asm = site.isa.macros
        self.facts = site.isa.facts
        self.registers = site.isa.facts.registers
        self.label = label
        self.labels = 0
        self.number = 0
        self.spinner = self.registers.delay

    def cursors(self) -> list[tuple[str, int]]:
        """The registers that each pass loads from the span, with their members' offsets."""
        return [(self.registers.count, self.member("steps"))]

    def heads(self) -> list[tuple[str, int]]:
        """The registers that are loaded from the span on entry and stored there on return."""
        return []

    def member(self, name: str, index: int = 0) -> int:
        return (SPAN.index(name) + index) * self.facts.word

    def write(self, count: int) -> Block:
        return Block(count, self.write_steps(count), self.advance(count))

    def write_steps(self, count: int) -> list[str]:
        return [self.step(number) for number in range(count)]

    def advance(self, count: int) -> str:
        return ""

    def before(self) -> str:
        return ""

    def after(self) -> str:
        return ""

    def step(self, number: int) -> str:
        self.number = number
        shape, site = self.shape, self.site
        names = Names(
            arch=site.isa.arch,
            features=site.machine.features,
            line=site.line,
            width=shape.width,
            reading=shape.reading(number),
            loaded=self.loaded(),
            pattern=shape.unit.pattern if shape.unit else "",
            scratch=self.registers.scratch,
        )
        before = self.before()
        step = run_step(self.request.access, self, names)
        return "\n".join([before, step, self.spin(self.request.delay * shape.survey.accesses), self.after()])

    def loaded(self) -> str:
        unit = self.shape.unit
        return unit.values[self.number % len(unit.values)] if unit else ""

    def spin(self, count: int) -> str:
        one = self.asm.depend(self.spinner) if count else ""
        if count <= 2 * _SPIN_BLOCK:
            return one * count
        # The counter's own chain is far shorter, so it runs beside the dependent one.
        self.labels += 1
        label, counter = f"{self.label}_spin{self.labels}", self.registers.scratch
        rounds, rest = divmod(count, _SPIN_BLOCK)
        return (
            f"{self.asm.constant(counter, rounds)}{label}:\n{one * _SPIN_BLOCK}"
            f"{self.asm.count_down(counter, 1, 'positive', label)}{one * rest}"
        )

    def barrier(self) -> str:
        return self.asm.barrier()


class SweepSteps(Steps):
    """Steps at a fixed stride. Those beyond the cursors' reach go by anchors, or else the cursors move."""

    moved = 0
    """How far the cursors have moved since the body's first step."""
    anchors: Sequence[int] = ()
    """Positions that spare registers point to. They are set early, or an in-order core would wait."""

    def cursors(self) -> list[tuple[str, int]]:
        return [
            *((self.base(place), self.member(place.value)) for place in self.places()),
            *super().cursors(),
        ]

    def write_steps(self, count: int) -> list[str]:
        self.moved, self.anchors = 0, self.choose_anchors(count)
        setting = "".join(
            self.asm.add(self._anchor_register(position, place), self.base(place), position)
            for position in self.anchors
            for place in self.places()
        )
        steps = self.write_accesses(count)
        return [f"{setting}\n{steps[0]}", *steps[1:]] if setting else steps

    def write_accesses(self, count: int) -> list[str]:
        return super().write_steps(count)

    def choose_anchors(self, count: int) -> list[int]:
        """Each lies as far ahead as it can. There are none if the spare registers are too few."""
        reach, anchors = self.reach(), [0]
        positions = [number * self.shape.stride for number in range(count)]
        for number, position in enumerate(positions):
            if not reaches(reach, position - anchors[-1]):
                ahead = [each for each in positions[number:] if reaches(reach, position - each)]
                anchors.append(ahead[-1])
        fits = (len(anchors) - 1) * len(self.places()) <= len(self.registers.anchors)
        return anchors[1:] if fits else []

    def _anchor_register(self, position: int, place: Operand) -> str:
        places = self.places()
        return self.registers.anchors[self.anchors.index(position) * len(places) + places.index(place)]

    def _origin(self, place: Operand) -> tuple[str, int]:
        """The register by which this step reaches its place, and the position that it points to."""
        position = self.number * self.shape.stride
        if not self.anchors or reaches(self.reach(), position):
            return self.base(place), self.moved
        anchor = next(each for each in self.anchors if reaches(self.reach(), position - each))
        return self._anchor_register(anchor, place), anchor

    def before(self) -> str:
        position = self.number * self.shape.stride
        return (
            ""
            if self.anchors or reaches(self.reach(), position - self.moved)
            else self.move_cursors(position)
        )

    def advance(self, count: int) -> str:
        return self.move_cursors(count * self.shape.stride)

    def places(self) -> list[Operand]:
        return list(Operand)[: self.request.access.buffers]

    def base(self, place: Operand) -> str:
        register: str = getattr(self.registers, place.value)
        return register

    def reach(self) -> Reach:
        assert self.shape.move
        if self.shape.survey.own_instructions:
            return self.facts.plain_reach
        return self.facts.reach_of(self.shape.move, self.shape.width)

    def move_cursors(self, position: int) -> str:
        distance, self.moved = position - self.moved, position
        return "".join(self.asm.add(base, base, distance) for base in map(self.base, self.places()))

    def at(self, base: str, offset: int = 0, index: str | None = None) -> Address:
        width = self.shape.width
        is_aligned = self.shape.stride % width == 0 and self.request.offset % width == 0
        return Address(base, offset, index, width, is_aligned)

    def address(self, place: Operand, reach: Reach, beyond: int = 0) -> tuple[str, Address]:
        """The operand for this step's place, and the instructions that must come before it."""
        base, origin = self._origin(place)
        offset = self.number * self.shape.stride - origin + beyond
        if reaches(reach, offset):
            return "", self.at(base, offset)
        return self.asm.add(self.registers.scratch, base, offset), self.at(self.registers.scratch)

    def move(self, verb: str, place: Operand, value: str | None) -> str:
        move, unit = self.shape.move, self.shape.unit
        assert move
        instruction = next(text for name, text in move.verbs.items() if name == verb)
        if verb.startswith("load"):
            return self._load(instruction, place, self.loaded())
        before, address = self.address(place, self.facts.reach_of(move, self.shape.width))
        if unit is None:
            return before + self.asm.zero(instruction, address)
        if value not in (None, self.loaded(), unit.pattern):
            raise BadValueError(f'"{value}" cannot be stored', "Store loaded or pattern, without quotes.")
        return before + self.asm.store(instruction, unit, value or unit.pattern, address)

    def _load(self, instruction: str, place: Operand, register: str) -> str:
        assert self.shape.move
        before, address = self.address(place, self.facts.reach_of(self.shape.move, self.shape.width))
        return self.prefetch(place) + before + self.asm.load(instruction, self.shape.unit, register, address)

    def prefetch(self, place: Operand) -> str:
        """Only in the first step of each line."""
        if not self.request.prefetch or self.number * self.shape.stride % self.site.line >= self.shape.stride:
            return ""
        prefetch = self.facts.prefetch
        before, address = self.address(place, self.facts.reach_of(prefetch, 0), self.request.prefetch)
        return before + self.asm.prefetch(prefetch.instruction, address)

    def add_scaled(self, place: Operand) -> str:
        move = self.shape.move
        assert move
        if not move.term_in_memory:
            return self.load_term(place) + self.add_term()
        before, address = self.address(place, self.facts.reach_of(move, self.shape.width))
        term = self.asm.operand(address)
        addition = self.asm.add_scaled(move.verbs["add_scaled"], self.shape.unit, self.loaded(), term)
        return self.prefetch(place) + before + addition

    def _term(self) -> str:
        assert self.shape.unit
        return self.shape.unit.terms[self.number % len(self.shape.unit.terms)]

    def load_term(self, place: Operand) -> str:
        assert self.shape.move
        return self._load(self.shape.move.verbs["load"], place, self._term())

    def add_term(self) -> str:
        assert self.shape.move
        instruction = self.shape.move.verbs["add_scaled"]
        return self.asm.add_scaled(instruction, self.shape.unit, self.loaded(), self._term())

    def operand(self, place: Operand, loads: int, stores: int) -> str:
        before, address = self.address(place, self.facts.plain_reach)
        assert not before, "`before` has put the place within reach"
        return self.asm.operand(address)

    def change(self) -> str:
        return self.asm.change(self.shape.unit, self.loaded())

    def flush(self, place: Operand) -> str:
        is_last_of_line = (self.number + 1) % self.shape.steps_in_line == 0
        return self._flush_lines(place) if is_last_of_line else ""

    def flush_ahead(self, place: Operand) -> str:
        is_first_of_line = self.number % self.shape.steps_in_line == 0
        return self._flush_lines(place) if is_first_of_line else ""

    def _flush_lines(self, place: Operand) -> str:
        flush = self.shape.flush
        assert flush
        text = ""
        for beyond in range(0, self.shape.width, self.site.line):
            before, address = self.address(place, self.facts.reach_of(flush, self.shape.width), beyond)
            text += before + self.asm.flush(flush.instruction, address)
        return text


class Scatter(SweepSteps):
    """Steps at the places in the engine's table. Only the table's cursor moves."""

    def cursors(self) -> list[tuple[str, int]]:
        return [(self.registers.offsets, self.member("offsets")), *super().cursors()]

    def choose_anchors(self, count: int) -> list[int]:
        return []

    def load_index(self, register: str, number: int) -> str:
        position = number * _INDEX_BYTES
        text = "" if reaches(_INDEX_REACH, position - self.moved) else self.move_cursors(position)
        return text + self.asm.load_index(register, Address(self.registers.offsets, position - self.moved))

    def before(self) -> str:
        text = self.load_index(self.registers.index, self.number)
        if self._rebases():
            # An instruction of the user's gets its operand in mid-line, where nothing can come before it.
            for place in self.places():
                text += self.asm.load_word(
                    self.registers.scratch, self.registers.span, self.member(place.value)
                )
                text += self.asm.add_index(self.base(place), self.registers.scratch, self.registers.index)
        return text

    def _rebases(self) -> bool:
        return self.shape.survey.own_instructions and not self.facts.indexed

    def advance(self, count: int) -> str:
        return self.move_cursors(count * _INDEX_BYTES)

    def move_cursors(self, position: int) -> str:
        distance, self.moved = position - self.moved, position
        return self.asm.add(self.registers.offsets, self.registers.offsets, distance)

    def address(self, place: Operand, reach: Reach, beyond: int = 0) -> tuple[str, Address]:
        base, index, scratch = self.base(place), self.registers.index, self.registers.scratch
        if self.facts.indexed and reach:
            return "", self.at(base, beyond, index)
        text = ""
        if not self._rebases():
            text, base = self.asm.add_index(scratch, base, index), scratch
        if beyond:
            text, base = text + self.asm.add(scratch, base, beyond), scratch
        return text, self.at(base)


class Chase(Steps):
    """Each step follows one link of one chain. Chains beyond the registers live in the span."""

    def _in_registers(self) -> int:
        """When some chains live in the span, the last register serves them in turn."""
        available = len(self.registers.chains)
        return self.request.chains if self.request.chains <= available else available - 1

    def heads(self) -> list[tuple[str, int]]:
        return [(self.registers.chains[n], self.member("heads", n)) for n in range(self._in_registers())]

    def _register(self, chain: int) -> str:
        return self.registers.chains[min(chain, self._in_registers())]

    def _spill(self, macro: Callable[..., str], chain: int) -> str:
        if chain < self._in_registers():
            return ""
        return macro(self._register(chain), self.registers.span, self.member("heads", chain))

    def _flush(self, register: str) -> str:
        assert self.shape.flush
        return self.asm.flush(self.shape.flush.instruction, Address(register))

    def before(self) -> str:
        chain = self.number % self.request.chains
        self.spinner = self._register(chain)
        text = ""
        if self.shape.survey.awaits_flushes and chain == 0:
            # Prefetchers bring back lines that were flushed after use: on a Zen 5, nearly all of them.
            # So the lines that this round will load are flushed once more. One barrier serves all
            # chains, which lets their misses overlap.
            for other in range(self.request.chains):
                text += self._spill(self.asm.load_word, other) + self._flush(self._register(other))
            text += self.barrier()
        return text + self._spill(self.asm.load_word, chain)

    def after(self) -> str:
        return self._spill(self.asm.store_word, self.number % self.request.chains)

    def follow(self) -> str:
        load, scratch = self.asm.load_word(self.spinner, self.spinner, 0), self.registers.scratch
        afterwards = self.asm.store_word(self.spinner, scratch, 0) if self.shape.survey.rewrites else ""
        afterwards += self._flush(scratch) if self.shape.survey.awaits_flushes else ""
        return self.asm.add(scratch, self.spinner, 0) + load + afterwards if afterwards else load

    def flush(self, place: Operand) -> str:
        return ""  # `follow` has done it, while it still had the address

    def flush_ahead(self, place: Operand) -> str:
        return self._flush(self.spinner)
