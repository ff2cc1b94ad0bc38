"""`memscope explain`: how much neighbours slow a program, through which channel, and what helps."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Flag, Results, seconds_of
from memscope.cli.subject import A_TIME, File, Slowdown, SubjectOptions, factor_of, read_subject, surroundings
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, Junit, answering

if TYPE_CHECKING:
    from memscope.decisions.explain.explanation import Explanation


def explain(
    file: File = "",
    /,
    *,
    time: Annotated[str | None, A_TIME, Parameter(show_default="60s, or 2min with --cure")] = None,
    cure: Annotated[
        Flag,
        Parameter(
            help="Find the loosest restriction of the neighbours that meets --slowdown, or the deadline."
        ),
    ] = False,
    beside: Annotated[
        list[str] | None,
        Parameter(help="A real neighbour, as a line for the shell. May be repeated.", metavar="LINE"),
    ] = None,
    slowdown: Slowdown = None,
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    began = monotonic()
    with answering("explain", as_json=as_json, junit=junit) as answer:
        seconds, limit = seconds_of(time or ("2min" if cure else "60s")), factor_of(slowdown)
        subject = read_subject("explain", file, given)

        from memscope.decisions.explain.explanation import Question, explain_subject

        keys = surroundings(given, is_local=subject.platform.is_local, home=subject.source.parent)
        question = Question(began, seconds, limit, tuple(beside or ()), keys, cure, bool(limit or junit))
        found = explain_subject(subject, question, results / "explain")
        _show(found)
        files = {"campaign": found.campaign, "report": found.report}
        return answer.give(found.cases, lambda: {"platform": subject.platform.name, **found.fields}, files)


def _show(explanation: "Explanation") -> None:
    print("", *map(printable, explanation.sentences), sep="\n")
    if explanation.commands:
        print("", "To apply it:", *(f"  {printable(line)}" for line in explanation.commands), sep="\n")
    for listing in explanation.listings:
        print("", f"{listing.title}:", *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print()
