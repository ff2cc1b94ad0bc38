"""`memscope explain`: how much neighbours slow a program, through which channel, and what helps."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Results
from memscope.cli.subject import File, SubjectOptions, read_subject, seconds_of, surroundings
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, Junit, answering
from memscope.errors import InputError

if TYPE_CHECKING:
    from memscope.decisions.explain.explanation import Explanation

_LIMITS = (1.01, 100)


def explain(
    file: File = "",
    /,
    *,
    time: Annotated[
        str | None, Parameter(help="How long all of it may take: 60 s, or 2 min with --cure.")
    ] = None,
    cure: Annotated[
        bool,
        Parameter(
            help="Find the loosest restriction of the neighbours that meets --slowdown, or the deadline."
        ),
    ] = False,
    beside: Annotated[
        list[str] | None, Parameter(help="A real neighbour, as a line for the shell. May be repeated.")
    ] = None,
    slowdown: Annotated[
        float | None,
        Parameter(help="The slowdown that matters; 1.1 by default. If given, it decides the exit status."),
    ] = None,
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Show how much neighbours slow a program, through which resource, and what would help.

    As in: memscope explain -- ./program input.txt
    """
    began, seconds = monotonic(), seconds_of(time or ("2 min" if cure else "60 s"))
    if slowdown is not None and not _LIMITS[0] <= slowdown <= _LIMITS[1]:
        raise InputError(
            f"--slowdown is a factor from {_LIMITS[0]} to {_LIMITS[1]}", "For 10% more time, write 1.1."
        )
    with answering("explain", as_json=as_json, junit=junit) as answer:
        subject = read_subject("explain", file, given)

        from memscope.decisions.explain.explanation import Question, explain_subject

        keys = surroundings(given, is_local=subject.platform.is_local, home=subject.source.parent)
        question = Question(
            began, seconds, slowdown, tuple(beside or ()), keys, cure, bool(slowdown or junit)
        )
        explanation = explain_subject(subject, question, results / "explain")
        _show(explanation)
        return answer.give(explanation.status, explanation.fields, explanation.cases)


def _show(explanation: "Explanation") -> None:
    print("", *map(printable, explanation.sentences), sep="\n")
    if explanation.commands:
        print("", "To apply it:", *(f"  {printable(line)}" for line in explanation.commands), sep="\n")
    for listing in explanation.listings:
        print("", f"{listing.title}:", *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print(f"\nCampaign: {explanation.campaign}\nReport: {explanation.report}")
