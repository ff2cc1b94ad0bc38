"""Settles a loop's width, stride and unrolling, and refuses what cannot be done as asked."""

import math
from dataclasses import dataclass
from fractions import Fraction

from memscope.build.loops.isa import Flush, Isa, Move, Unit
from memscope.build.loops.loop import LoopRequest
from memscope.build.loops.vocabulary import Names, Survey, run_step
from memscope.c_constants import c_number
from memscope.errors import BadValueError, InputError, LackingError
from memscope.inputs.units import format_size
from memscope.machine.model import Machine, Port

MOST_CHAINS = c_number("MS_MAX_CHAINS")
_LARGEST_DENOMINATOR = 100
_LONG_DELAY = 16
_DOUBLE = 8
_GROUPABLE = (
    ("load",),
    ("store",),
    ("load", "store"),
    ("load", "change", "store"),
    ("load", "term", "change", "store"),
)
_LACKS = {
    "zero": ("a whole-line write", 'Use "write-nt" where there is one, or "write".'),
    "load_nt": ("a non-temporal load", 'Use "read".'),
    "store_nt": ("a non-temporal store", 'Use "write".'),
    "add_scaled": ("arithmetic on doubles", 'Use "copy".'),
}


@dataclass(frozen=True)
class Site:
    """Where a loop is to run."""

    isa: Isa
    machine: Machine
    port: Port
    line: int


@dataclass(frozen=True)
class LoopShape:
    survey: Survey
    move: Move | None
    unit: Unit | None
    flush: Flush | None
    width: int
    stride: int
    counted: int
    """The bytes that one access counts for."""
    line_equivalent: bool
    granule: int
    random: bool
    period: int
    """Steps after which the code repeats."""
    unroll: int
    steps_in_line: int
    """Steps that share a line, for a loop that treats lines as wholes; else 1."""
    reads: Fraction
    group: int = 1
    """So many steps make their loads together, before anything uses them."""

    def reading(self, step: int) -> bool:
        """Whether this step's line is among those that are loaded, which are spread evenly."""
        line = step // self.steps_in_line
        return math.ceil((line + 1) * self.reads) > math.ceil(line * self.reads)


def settle(request: LoopRequest, site: Site) -> LoopShape:
    # The width that "max" or "line" stands for depends on the kinds of access, so those are found first.
    survey = _survey(request, site, request.width if isinstance(request.width, int) else site.isa.facts.word)
    if request.access.walk == "idle":
        return LoopShape(
            survey, None, None, None, 0, 0, 0, False, 1, False, 1, site.isa.facts.unroll, 1, Fraction(1)
        )
    return _chase(request, site, survey) if request.access.walk == "chase" else _sweep(request, site, survey)


def find_flush(site: Site) -> Flush | None:
    return next((flush for flush in site.isa.facts.flush if not flush.lack(site.machine, site.port)), None)


def _survey(request: LoopRequest, site: Site, width: int) -> Survey:
    """What the access's steps do, those that load and those that store taken together."""
    access = request.access
    survey = Survey()
    counts = set()
    for reading in (True,) if access.reads is None else (True, False):
        survey.accesses = 0
        names = Names(site.isa.arch, site.machine.features, site.line, width, reading, *"???")
        survey.has_text |= bool(run_step(access, survey, names).strip())
        counts.add(survey.accesses)
    where = access.locate()
    if len(counts) > 1:
        raise InputError("some steps make more accesses than others", "Make as many in each branch.", where)
    if access.walk == "chase" and survey.accesses != 1:
        raise InputError("a step of a chase follows one link", "Use {{ follow() }} once.", where)
    if access.walk == "sweep" and not survey.accesses:
        raise InputError(
            f"the step makes no access on {site.isa.arch} that memscope can count",
            "Use load(at) or store(at), or give your own instruction an operand(at, loads=1).",
            where,
        )
    if "zero" in survey.verbs and len(survey.verbs) > 1:
        raise InputError("zero() has a width of its own", "Use it without loads and stores.", where)
    return survey


def _chase(request: LoopRequest, site: Site, survey: Survey) -> LoopShape:
    word = site.isa.facts.word
    if not 1 <= request.chains <= MOST_CHAINS:
        raise BadValueError(f"chains is {request.chains}", f"Use 1 to {MOST_CHAINS}.", "chains")
    numeric = isinstance(request.width, int)
    if numeric and request.width != word:
        raise BadValueError(
            f"a chase loads pointers, which have {word} bytes on {site.isa.arch}, not {request.width}",
            f'Use width = {word} or "line".',
            "width",
        )
    stride = _stride(request, site, word, default=site.line, unit=word if numeric else site.line)
    _check_alignment(stride, word, "a chase's pointers must be aligned")
    _check_offset(request, site.line, "a chase's links take whole lines")
    return LoopShape(
        survey=survey,
        move=None,
        unit=None,
        flush=_flush(request, site, survey),
        width=word,
        stride=stride,
        counted=word if numeric else min(abs(stride), site.line),
        line_equivalent=not numeric,
        granule=word if numeric else math.gcd(stride, site.line),
        random=request.is_random,
        period=request.chains,
        unroll=_unroll(request, site, survey, request.chains),
        steps_in_line=1,
        reads=Fraction(1),
    )


def _sweep(request: LoopRequest, site: Site, first_survey: Survey) -> LoopShape:
    move = _move(request, site, first_survey)
    width = move.bytes_on(site.machine) or 0
    survey = _survey(request, site, width)
    if not survey.verbs <= set(move.verbs):
        raise InputError(
            "the step's kinds of access depend on the width",
            "Use the same loads and stores at every width.",
            request.access.locate(),
        )
    by_line = request.width == "line" and "zero" not in survey.verbs
    counted = site.line if by_line else width
    stride = _stride(request, site, counted, default=counted, unit=counted)
    _check_sweep_alignment(request, site, move, stride, by_line=by_line or survey.own_instructions)
    reads = _reads(request)
    steps_in_line = _steps_in_line(request, site, stride) if survey.flushes or reads.denominator > 1 else 1
    period = steps_in_line * reads.denominator
    _check_streams(request)
    _check_prefetch(request, site, survey, stride)
    unroll = _unroll(request, site, survey, period, move.store_unroll)
    return LoopShape(
        survey=survey,
        move=move,
        unit=site.isa.facts.unit[move.unit] if move.unit else None,
        flush=_flush(request, site, survey),
        width=width,
        stride=stride,
        counted=counted,
        line_equivalent=by_line,
        granule=max(counted, site.line) if steps_in_line > 1 else counted,
        random=request.is_random,
        period=period,
        unroll=_turn(unroll, site.line // abs(stride)) if request.streams > 1 else unroll,
        steps_in_line=steps_in_line,
        reads=reads,
        group=_group(request, site, survey, move),
    )


def _turn(unroll: int, steps_in_line: int) -> int:
    """A stream's turn takes whole lines, since a line that is left half written may go out in pieces."""
    while unroll < steps_in_line:
        unroll *= 2
    return unroll


def _check_streams(request: LoopRequest) -> None:
    if request.streams > 1 and request.order == "random":
        raise BadValueError(
            "streams are sequential, and this order is random", "Remove one of the two keys.", "streams"
        )


def _check_prefetch(request: LoopRequest, site: Site, survey: Survey, stride: int) -> None:
    """A prefetch must fetch only what the loop is about to load anyway, and into the same caches."""
    if not request.prefetch:
        return
    is_plain = "load" in survey.verbs and not survey.has_text and request.access.reads is None
    is_dense = request.order != "random" and 0 < stride <= site.line
    lack = site.isa.facts.prefetch.lack(site.machine, site.port)
    if lack or not is_plain or not is_dense or request.mapping != "cached":
        raise LackingError(f'"{request.access.name}" cannot prefetch here', "Leave it out.", "tune")


def _group(request: LoopRequest, site: Site, survey: Survey, move: Move) -> int:
    """An in-order core stalls at the use of a load, be it the data or a random order's next place."""
    facts, words = site.isa.facts, tuple(survey.words)
    is_plain = words in _GROUPABLE and not survey.has_text and request.access.reads is None
    if request.delay or not is_plain or not move.unit:
        return 1
    registers = len(facts.unit[move.unit].values)
    if request.order == "random" and request.access.buffers > 2:
        return 1
    if request.order == "random":
        registers = min(registers, len(facts.registers.places) // 2)
    elif len(words) == 1:
        return 1
    return max(1, min(facts.group, registers))


def _unroll(request: LoopRequest, site: Site, survey: Survey, period: int, stores: int | None = None) -> int:
    """The body's steps, in whole periods. Unrolling a long delay would only lengthen the shortest span."""
    usual = (stores or site.isa.facts.store_unroll) if survey.stores else site.isa.facts.unroll
    wanted = request.unroll or usual
    return period if request.delay >= _LONG_DELAY else math.ceil(wanted / period) * period


def _move(request: LoopRequest, site: Site, survey: Survey) -> Move:
    facts, name = site.isa.facts, request.access.name
    fitting = [move for move in facts.move if survey.verbs <= set(move.verbs) and (survey.verbs or move.unit)]
    if request.width != "line" or survey.own_instructions or survey.flushes or not survey.verbs:
        fitting = [move for move in fitting if not move.only_by_line]
    usable = [move for move in fitting if not move.lack(site.machine, site.port)]
    if not usable:
        what, remedy = next(_LACKS[verb] for verb in _LACKS if verb in survey.verbs)
        lack = fitting[0].lack(site.machine, site.port) if fitting else None
        why = f"on {site.isa.arch} that {lack}" if lack else f"{site.isa.arch} has none"
        raise LackingError(f'"{name}" is {what}, and {why}', remedy, "access")
    if "zero" in survey.verbs and request.mapping in (*facts.strict_mappings, "device"):
        raise BadValueError(
            f'"{name}" clears whole lines, which may fault on a mapping that is "{request.mapping}"',
            'Use "write" or "write-nt" there.',
            "mapping",
        )
    if not survey.verbs and not isinstance(request.width, int):
        # The file's own instructions were not written for whatever vectors this machine has.
        return next(move for move in usable if move.width == facts.word)
    by_width = {move.bytes_on(site.machine) or 0: move for move in reversed(usable)}
    if request.width == "max":
        return by_width[max(by_width)]
    if request.width == "line":
        return by_width[min((width for width in by_width if width >= facts.word), default=max(by_width))]
    if request.width in by_width:
        return by_width[request.width]
    raise _no_such_width(request, site, fitting, sorted(by_width))


def _no_such_width(request: LoopRequest, site: Site, fitting: list[Move], widths: list[int]) -> BadValueError:
    remedy = f'Use {", ".join(map(str, widths))}, "max" or "line".'
    if isinstance(request.width, int) and (request.width < 4 or request.width.bit_count() != 1):
        return BadValueError(f"no instruction moves {request.width} bytes at once", remedy, "width")
    lacks = [m.lack(site.machine, site.port) for m in fitting if m.bytes_on(site.machine) == request.width]
    why = lacks[0] if lacks else f"has no instruction on this {site.isa.arch} machine"
    return LackingError(f'"{request.access.name}" at a width of {request.width} bytes {why}', remedy, "width")


def _stride(request: LoopRequest, site: Site, least: int, *, default: int, unit: int) -> int:
    stride = default if request.stride is None else request.stride
    if request.stride_widths is not None:
        exact = request.stride_widths * unit
        if exact.denominator != 1:
            raise BadValueError(
                f"{float(request.stride_widths):g} × {unit} bytes is not a whole number of bytes",
                "Use a whole multiple of the width.",
                "stride",
            )
        stride = int(exact)
    if abs(stride) < least:
        raise BadValueError(
            f"a stride of {stride} is less than the {least} bytes that each access counts for",
            f"Use a stride of at least {least}, or a smaller width.",
            "stride",
        )
    if abs(stride) >= (limit := 1 << (8 * site.isa.facts.word - 1)):
        raise LackingError(
            f"a stride of {format_size(abs(stride))} does not fit in the addresses of {site.isa.arch}",
            f"Use less than {format_size(limit)}.",
            "stride",
        )
    if stride < 0 and request.is_random:
        raise BadValueError(
            "a random order cannot run backwards", 'Use order = "sequential", or a positive stride.', "stride"
        )
    return stride


def read_back_stride(request: LoopRequest, site: Site) -> int:
    stride = _stride(request, site, site.line, default=site.line, unit=site.line)
    if stride < 0 or stride % site.line:
        raise BadValueError(
            "a read-back goes forwards, by whole lines", f"Use a positive multiple of {site.line}.", "stride"
        )
    return stride


def fetch_stride(request: LoopRequest, site: Site) -> int:
    stride = _stride(request, site, site.line, default=site.line, unit=site.line)
    _check_alignment(stride, site.line, "each step's code begins a line")
    return stride


def _check_sweep_alignment(
    request: LoopRequest, site: Site, move: Move, stride: int, *, by_line: bool
) -> None:
    access, width = request.access, move.bytes_on(site.machine) or 0
    needs = [
        (
            width if move.align == "width" or by_line else move.align,
            f'"{access.name}" at this width needs aligned addresses on {site.isa.arch}',
        )
    ]
    if request.mapping in site.isa.facts.strict_mappings:
        needs.append((width, f'a misaligned access may fault where the mapping is "{request.mapping}"'))
    for multiple, reason in needs:
        _check_alignment(stride, multiple, reason)
        _check_offset(request, multiple, reason)
    if access.setup.strip() or access.buffers == 3:
        _check_offset(request, _DOUBLE, f'the buffers of "{access.name}" are set up in words')
    if request.order == "random":
        _check_alignment(stride, 4, "a random order counts places in units of 4 bytes")


def _check_alignment(stride: int, multiple: int, reason: str) -> None:
    if stride % multiple:
        raise _no_multiple(f"a stride of {stride}", multiple, reason, "stride")


def _check_offset(request: LoopRequest, multiple: int, reason: str) -> None:
    if request.offset % multiple:
        raise _no_multiple(f"an offset of {request.offset}", multiple, reason, "offset")


def _no_multiple(what: str, multiple: int, reason: str, key: str) -> BadValueError:
    return BadValueError(
        f"{what} is not a multiple of {multiple}, and {reason}", f"Use a multiple of {multiple}.", key
    )


def _reads(request: LoopRequest) -> Fraction:
    if request.access.reads is None:
        return Fraction(1)
    reads = request.access.reads if request.reads is None else request.reads
    if not 0 <= reads <= 1:
        raise BadValueError(f"reads is {float(reads):g}", "Use a share from 0 to 1.", "reads")
    if reads.denominator > _LARGEST_DENOMINATOR:
        raise BadValueError(
            f"a share of {float(reads):g} cannot be met exactly within {_LARGEST_DENOMINATOR} lines",
            f"Use whole percents, such as {float(reads):.2f}.",
            "reads",
        )
    return reads


def _steps_in_line(request: LoopRequest, site: Site, stride: int) -> int:
    name, size = request.access.name, abs(stride)
    if size % site.line and site.line % size:
        raise BadValueError(
            f'"{name}" works on whole lines of {site.line} bytes, and a stride of {stride} straddles them',
            f"Use a divisor or a multiple of {site.line}.",
            "stride",
        )
    _check_offset(request, site.line, f'"{name}" works on whole lines')
    if request.order != "random":
        return max(1, site.line // size)
    if size < site.line and request.access.reads is not None:
        raise BadValueError(
            f'"{name}" loads or stores whole lines, which a random order splits at a stride of {size}',
            f'Use width = "line", or a stride of {site.line}.',
            "order",
        )
    return 1


def _flush(request: LoopRequest, site: Site, survey: Survey) -> Flush | None:
    if not survey.flushes:
        return None
    if flush := find_flush(site):
        return flush
    options = site.isa.facts.flush
    lack = options[-1].lack(site.machine, site.port) if options else "cannot be done"
    in_kernel = any(not option.lack(site.machine, "kernel") for option in options)
    raise LackingError(
        f'"{request.access.name}" flushes lines, which on {site.isa.arch} {lack}',
        ("Use --engine kernel, or " if in_kernel else "Use ")
        + "a plain access with a size beyond the caches.",
        "access",
    )
