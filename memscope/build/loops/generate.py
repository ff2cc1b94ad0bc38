"""Makes the loops of a plan, and the one assembly file that holds them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from textwrap import dedent

from memscope.build.loops.groups import Grouped, GroupedScatter
from memscope.build.loops.isa import environment, load_isa
from memscope.build.loops.loop import Loop, LoopRequest, Walk
from memscope.build.loops.shape import LoopShape, Site, fetch_stride, find_flush, read_back_stride, settle
from memscope.build.loops.steps import Chase, Scatter, Steps, SweepSteps
from memscope.build.loops.streams import write_rounds
from memscope.campaign.accesses import find_access
from memscope.errors import BadValueError, LackingError
from memscope.machine.model import Arch, Machine, Port

_SYMBOL = "MS_SYMBOL"  # a placeholder, since the symbol is a digest of the finished code
_ORDINARY = {"load", "store", "add_scaled"}
_WRITERS: dict[Walk, type[Steps]] = {"sweep": SweepSteps, "scatter": Scatter, "chase": Chase, "idle": Steps}
_GROUPING: dict[Walk, type[Steps]] = {"sweep": Grouped, "scatter": GroupedScatter}


def make_loop(request: LoopRequest, machine: Machine, port: Port, line: int) -> Loop:
    """The loop for these settings, where a cache line has `line` bytes.

    Raises `BadValueError` for settings that contradict each other, `LackingError` for what the machine
    or the port cannot do, and `InputError` for a fault in a user's access file.
    """
    site = Site(load_isa(machine.arch), machine, port, line)
    request = _without_unused(request)
    if request.access.walk in ("memcpy", "memset", "ping-pong"):
        return _named(_routine(request, site))
    if request.access.walk == "read-back":
        return _named(_read_back(request, site))
    if request.access.walk == "fetch":
        return _named(_fetch(request, site))
    return _named(_generated(request, site, settle(request, site)))


def scrub_loop(machine: Machine, port: Port, line: int) -> Loop | None:
    """A sweep that only cleans and invalidates each line, or None where the port cannot."""
    site = Site(load_isa(machine.arch), machine, port, line)
    if find_flush(site) is None:
        return None
    request = LoopRequest(find_access("read-flush", None), width="line")
    shape = settle(request, site)
    scrub = replace(request, access=replace(request.access, name="scrub", step="{{ flush(at) }}"))
    return _named(replace(_generated(scrub, site, shape), accesses_per_step=0, bytes_per_step=0))


def assembly_file(loops: Sequence[Loop], arch: Arch) -> str:
    """`loops.S`, for a static program and for Kbuild alike. Each symbol is defined once."""
    texts = {loop.symbol: loop.assembly.rstrip() for loop in loops if loop.assembly}
    template = environment().get_template("loops.S.j2")
    return template.render(isa=load_isa(arch).macros, functions=[texts[symbol] for symbol in sorted(texts)])


def _without_unused(request: LoopRequest) -> LoopRequest:
    """A list of accesses shares its other keys, so a request may hold some that its access does not take."""
    takes = request.access.takes
    return replace(
        request,
        chains=request.chains if "chains" in takes else 1,
        streams=request.streams if "streams" in takes else 1,
        delay=request.delay if "delay" in takes else 0,
    )


def _routine(request: LoopRequest, site: Site) -> Loop:
    access = request.access
    if "mapping" in access.takes and request.mapping in (*site.isa.facts.strict_mappings, "device"):
        raise BadValueError(
            f'the system\'s {access.name} may fault on a mapping that is "{request.mapping}"',
            f'Use "{"copy" if access.buffers == 2 else "write"}" there.',
            "mapping",
        )
    accesses = 1 if access.walk == "memset" else 2
    return Loop(
        symbol=_SYMBOL,
        access=access.name,
        walk=access.walk,
        assembly="",
        setup="",
        width=site.line,
        stride=site.line,
        random=False,
        unroll=1,
        chains=1,
        granule=site.line,
        accesses_per_step=accesses,
        bytes_per_step=accesses * site.line,
        line_equivalent=False,
        buffers=access.buffers,
        writes=access.walk != "memcpy",
        spoils=False,
        vector=False,
        allocates=access.walk in ("memcpy", "memset"),
    )


def _read_back(request: LoopRequest, site: Site) -> Loop:
    """The engine marks one line at each stride, in words of 8 bytes, which every mapping allows."""
    return replace(
        _routine(replace(request, mapping="cached"), site),
        stride=read_back_stride(request, site),
        accesses_per_step=site.line // 8,
        bytes_per_step=site.line,
        spoils=True,
    )


def _fetch(request: LoopRequest, site: Site) -> Loop:
    """The engine links a chase, of which the access's set-up makes code."""
    if site.port != "user":
        raise LackingError("a module cannot run code in a buffer", "Use --engine user.", "access")
    stride = fetch_stride(request, site)
    return replace(
        _routine(request, site),
        setup=_setup(request.access.setup, site, site.line, stride),
        stride=stride,
        random=request.is_random,
        unroll=site.isa.facts.unroll,
        accesses_per_step=1,
        bytes_per_step=site.line,
        line_equivalent=True,
        spoils=True,
    )


def _generated(request: LoopRequest, site: Site, shape: LoopShape) -> Loop:
    access = request.access
    walk: Walk = "scatter" if access.walk == "sweep" and shape.random else access.walk
    survey, writer = shape.survey, (_GROUPING if shape.group > 1 else _WRITERS)[walk]
    is_plain = not survey.own_instructions and not access.setup.strip()
    is_one_random_chain = walk == "chase" and shape.random and request.chains == 1
    return Loop(
        symbol=_SYMBOL,
        access=access.name,
        walk=walk,
        assembly=_assembly(writer(request, site, shape, f".L{_SYMBOL}")),
        setup=_setup(access.setup, site, shape.width, shape.stride) if access.setup.strip() else "",
        width=shape.width,
        stride=shape.stride,
        random=shape.random,
        unroll=shape.unroll * request.streams,
        chains=request.chains,
        granule=shape.granule,
        accesses_per_step=shape.survey.accesses,
        bytes_per_step=shape.survey.accesses * shape.counted,
        line_equivalent=shape.line_equivalent,
        buffers=access.buffers,
        writes=shape.survey.writes,
        spoils="zero" in shape.survey.verbs or bool(access.setup.strip()),
        vector=bool(shape.unit and shape.unit.vector),
        allocates="store" in survey.verbs and survey.verbs <= _ORDINARY and not survey.flushes,
        reorders=is_one_random_chain and is_plain and shape.stride % site.line == 0,
        streams=request.streams,
        stagger=request.stagger if request.streams > 1 else 0,
        computes="add_scaled" in survey.verbs,
    )


def _assembly(writer: Steps) -> str:
    shape, facts = writer.shape, writer.facts
    body = writer.write(shape.unroll)
    low_bits = [1 << bit for bit in reversed(range(shape.unroll.bit_length() - 1))]
    blocks = [writer.write(count) for count in low_bits] if shape.period == 1 else []
    tail = writer.write(shape.unroll - 1).steps if shape.period > 1 else []
    repeats = writer.member("repeats") if isinstance(writer, SweepSteps) else None
    rounds = write_rounds(writer) if isinstance(writer, SweepSteps) and writer.request.streams > 1 else None
    members = writer.cursors() + writer.heads() + (rounds.members if rounds else [])
    fixed = [register for register, _ in members]
    fixed += [facts.registers.repeats] if repeats else []
    fixed += [shape.unit.pattern] if shape.unit and shape.survey.pattern else []
    steps = [step for block in (body, *blocks) for step in block.steps] + tail
    named = set(re.findall(r"%?\w+", " ".join(steps + fixed)))
    # A file's own instructions may change registers that they do not name.
    keeps = facts.registers.keeps if repeats and not shape.survey.has_text else ()
    free = [register for register in keeps if register not in named]
    starts = dict.fromkeys([*(offset for _, offset in members), writer.member("steps")])
    kept = dict(zip(starts, free, strict=False))
    named |= set(kept.values())
    sizes = f", width {shape.width}, stride {shape.stride}" if shape.width else ""
    text = (
        environment()
        .get_template("loop.S.j2")
        .render(
            isa=writer.asm,
            registers=facts.registers,
            symbol=_SYMBOL,
            title=writer.request.access.name + sizes,
            saved=[register for register in facts.registers.callee_saved if register in named],
            unit=shape.unit,
            width=shape.width,
            pattern_byte=shape.survey.pattern_byte,
            heads=writer.heads(),
            repeats=repeats,
            kept=kept,
            cursors=writer.cursors(),
            rounds=rounds,
            steps=writer.member("steps"),
            alignment=facts.body_alignment,
            body=body,
            blocks=blocks,
            tail=tail,
            awaits_flushes=shape.survey.awaits_flushes,
        )
    )
    return "".join(f"{line.rstrip()}\n" for line in text.split("\n") if line.strip())


def _setup(statements: str, site: Site, width: int, stride: int) -> str:
    template = environment().get_template("setup.c.j2")
    return template.render(
        symbol=_SYMBOL,
        statements=dedent(statements),
        width=width,
        stride=abs(stride),
        line=site.line,
    )


def _named(loop: Loop) -> Loop:
    digest = hashlib.sha256(repr(loop).encode()).hexdigest()[:12]
    symbol = f"ms_{loop.access.replace('-', '_')}_{digest}"
    return replace(
        loop,
        symbol=symbol,
        assembly=loop.assembly.replace(_SYMBOL, symbol),
        setup=loop.setup.replace(_SYMBOL, symbol),
    )
