"""`memscope explain`: how much neighbours slow a program, through which channel, and what helps."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from memscope.cli.options import Results
from memscope.cli.subject import File, SubjectOptions, Time, read_subject, seconds_of, surroundings
from memscope.cli.text import columns, printable
from memscope.cli.verdicts import Json, Junit, clear_junit, print_json
from memscope.errors import InputError

if TYPE_CHECKING:
    from memscope.decisions.explain.explanation import Explanation

_USUAL_LIMIT = 1.1
_LIMITS = (1.01, 100)


def explain(
    file: File = "",
    /,
    *,
    time: Time = "60 s",
    beside: Annotated[
        list[str] | None, Parameter(help="A real neighbour, as a line for the shell. May be repeated.")
    ] = None,
    slowdown: Annotated[
        float | None,
        Parameter(help="The slowdown that matters; 1.1 by default. If given, it decides the exit status."),
    ] = None,
    given: SubjectOptions = SubjectOptions(),  # noqa: B008 (it is frozen)
    results: Results = Path("results"),
    json: Json = False,
    junit: Junit = None,
) -> int:
    """Show how much neighbours slow a program, through which resource, and what would help.

    As in: memscope explain -- ./program input.txt
    """
    began, seconds = monotonic(), seconds_of(time)
    if slowdown is not None and not _LIMITS[0] <= slowdown <= _LIMITS[1]:
        raise InputError(
            f"--slowdown is a factor from {_LIMITS[0]} to {_LIMITS[1]}", "For 10% more time, write 1.1."
        )
    clear_junit(junit)
    subject = read_subject("explain", file, given)

    from memscope.decisions.explain.data import junit_cases
    from memscope.decisions.explain.explanation import Question, explain_subject
    from memscope.report.junit import write_junit

    keys = surroundings(given, is_local=subject.platform.is_local)
    question = Question(began, seconds, slowdown or _USUAL_LIMIT, tuple(beside or ()), keys)
    explanation = explain_subject(subject, question, results / "explain")
    if junit:
        write_junit(junit, junit_cases(explanation.answer, f"explain {subject.campaign.name}"))
    if json:
        print_json(explanation.as_json())
    else:
        _show(explanation)
    return explanation.answer.status if slowdown else 0


def _show(explanation: "Explanation") -> None:
    print("", *map(printable, explanation.sentences), sep="\n")
    for listing in explanation.listings:
        print("", f"{listing.title}:", *columns(listing.rows, "  "), *listing.notes, sep="\n")
    print(f"\nCampaign: {explanation.campaign}\nReport: {explanation.report}")
