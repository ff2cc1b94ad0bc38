"""`memscope pages`: which of a program's objects and pages matter, and a placement for them."""

from fractions import Fraction
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Results, parsed, seconds_of
from memscope.cli.subject import File, SubjectOptions, Time, read_subject
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError
from memscope.inputs.units import parse_share, parse_size

if TYPE_CHECKING:
    from memscope.decisions.pages.outcome import Outcome
    from memscope.decisions.pages.profiling import Question
    from memscope.report.junit import Case, Result

_MOST_ROWS = 24
_MEMORIES = '"huge", "dram", "node1" or "colours=0-3"'


def _room(text: object) -> int | Fraction:
    return parse_share(text) if str(text).strip().endswith("%") else parse_size(text)


def pages(
    file: File = "",
    /,
    *,
    fast: Annotated[
        str, Parameter(help="The memory to spend: huge, a pool, or colours=SET.", metavar="MEMORY")
    ] = "huge",
    slow: Annotated[
        str | None,
        Parameter(help="The memory that it is held against; by default ordinary memory.", metavar="MEMORY"),
    ] = None,
    room: Annotated[
        str,
        Parameter(
            help="How much of the fast memory to spend: a size, or a share of the objects.", metavar="SIZE"
        ),
    ] = "25%",
    time: Time = "2min",
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    began = monotonic()
    with answering("pages", as_json=as_json, junit=junit) as answer:
        question = _question(began, seconds_of(time), fast, slow, room)
        subject = read_subject("pages", file, given)

        from memscope.decisions.pages.outcome import as_json as fields
        from memscope.decisions.pages.outcome import files
        from memscope.decisions.pages.profiling import profile_subject

        outcome, report = profile_subject(subject, question, results / "pages")
        _show(outcome, is_local=subject.platform.is_local)
        cases = [_case(outcome, f"pages {subject.campaign.name}")] if junit else []
        return answer.give(cases, lambda: fields(outcome, report), files(outcome, report))


def _question(began: float, seconds: float, fast: str, slow: str | None, room: str) -> "Question":
    from memscope.activities.memories import BASE, HUGE, Memory, parse_memory
    from memscope.decisions.pages.profiling import Question

    faster = parsed("fast", parse_memory, fast, _MEMORIES)
    usual = faster._replace(pages=BASE) if faster.pages == HUGE else Memory()
    slower = parsed("slow", parse_memory, slow, _MEMORIES) if slow else usual
    if faster == slower:
        raise InputError(f"--fast and --slow are both {faster}", "Name two memories.")
    if not (given_room := parsed("room", _room, room, '"64M" or "25%"')):
        raise InputError("--room is 0", "Give more.")
    return Question(began, seconds, faster, slower, given_room)


def _case(outcome: "Outcome", suite: str) -> "Case":
    from memscope.decisions.pages.outcome import cautions, sentences
    from memscope.report.junit import Case

    lines = [" ".join(sentences(outcome)), *cautions(outcome)]
    return Case(suite, "the placement saves time on fresh runs", _result(outcome), lines)


def _result(outcome: "Outcome") -> "Result":
    if outcome.profile.emulated:
        return "unclear"
    if outcome.confirmation is None:
        return "unclear" if outcome.cut_short else "skipped"
    saved = outcome.confirmation.placed
    if saved.low > 0:
        return "pass"
    return "fail" if saved.high < 0 else "unclear"


def _show(outcome: "Outcome", *, is_local: bool) -> None:
    from memscope.decisions.pages.outcome import cautions, how_to_apply, listings, sentences

    print("", *map(printable, [*sentences(outcome), *cautions(outcome)]), sep="\n")
    for listing in listings(outcome, _MOST_ROWS):
        print("", f"{listing.title}:", *columns(listing.rows, "  "), *listing.notes, sep="\n")
    if is_local and (line := how_to_apply(outcome)):
        print("", "To apply it:", f"  {printable(line)}", sep="\n")
    print()
