"""`memscope pages`: which of a program's objects and pages matter, and a placement for them."""

from fractions import Fraction
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Results, parsed
from memscope.cli.subject import File, SubjectOptions, Time, read_subject, seconds_of
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, print_json
from memscope.errors import InputError
from memscope.inputs.units import parse_share, parse_size

if TYPE_CHECKING:
    from memscope.decisions.pages.outcome import Outcome

_MOST_ROWS = 24
_MEMORIES = '"huge", "dram", "node1" or "colours=0-3"'


def _room(text: object) -> int | Fraction:
    return parse_share(text) if str(text).strip().endswith("%") else parse_size(text)


def pages(
    file: File = "",
    /,
    *,
    fast: Annotated[str, Parameter(help="The memory to spend: huge, a pool, or colours=SET.")] = "huge",
    slow: Annotated[
        str | None, Parameter(help="The memory that it is held against; by default ordinary memory.")
    ] = None,
    room: Annotated[
        str, Parameter(help="How much of the fast memory to spend: a size, or a share of the objects.")
    ] = "25%",
    time: Time = "2 min",
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    json: Json = False,
) -> None:
    """Measure which of a program's objects and pages matter, and write a placement for them.

    As in: memscope pages -- ./program input.txt
    """
    began, seconds = monotonic(), seconds_of(time)

    from memscope.activities.memories import BASE, HUGE, Memory, parse_memory

    faster = parsed("fast", parse_memory, fast, _MEMORIES)
    usual = faster._replace(pages=BASE) if faster.pages == HUGE else Memory()
    slower = parsed("slow", parse_memory, slow, _MEMORIES) if slow else usual
    if faster == slower:
        raise InputError(f"--fast and --slow are both {faster}", "Name two memories.")
    if not (given_room := parsed("room", _room, room, '"64M" or "25%"')):
        raise InputError("--room is 0", "Give more.")
    subject = read_subject("pages", file, given)

    from memscope.decisions.pages.outcome import as_json
    from memscope.decisions.pages.profiling import Question, profile_subject

    question = Question(began, seconds, faster, slower, given_room)
    outcome, report = profile_subject(subject, question, results / "pages")
    if json:
        print_json(as_json(outcome, report))
    else:
        _show(outcome, report, is_local=subject.platform.is_local)


def _show(outcome: "Outcome", report: Path, *, is_local: bool) -> None:
    from memscope.decisions.pages.outcome import cautions, files, how_to_apply, listings, sentences

    print("", *map(printable, [*sentences(outcome), *cautions(outcome)]), sep="\n")
    for listing in listings(outcome, _MOST_ROWS):
        print("", f"{listing.title}:", *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print("", *(f"{name.title()}: {path}" for name, path in files(outcome, report).items()), sep="\n")
    if is_local and (line := how_to_apply(outcome)):
        print(f"To apply it: {printable(line)}")
