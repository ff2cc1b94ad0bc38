"""`memscope compare`: what changed between two results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from memscope.cli.options import A_THRESHOLD, share_of
from memscope.cli.verdicts import VERDICT, Answer, Json, Junit, answering
from memscope.errors import InputError, Location
from memscope.results.ownership import check_replaceable
from memscope.workflow.folder import writing_to

if TYPE_CHECKING:
    from memscope.analysis.change import FailOn


def compare(
    a: Annotated[Path, Parameter(help="The baseline: a .nc file or a results folder.")],
    b: Annotated[Path, Parameter(help="What is compared with it.")],
    /,
    *,
    threshold: Annotated[str, A_THRESHOLD, Parameter(group=VERDICT)] = "10%",
    fail_on: Annotated[
        Literal["change", "worse"],
        Parameter(help="With worse, a change for the better passes.", metavar="WHAT", group=VERDICT),
    ] = "change",
    figure: Annotated[
        Path, Parameter(help="The figure to write: a .png or .pdf file.", metavar="FILE")
    ] = Path("compare.png"),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    with answering("compare", as_json=as_json, junit=junit) as answer:
        share = share_of(threshold)
        if figure.suffix.lower() not in (".png", ".pdf"):
            raise InputError("the figure's name ends in .png or .pdf", "Rename it.", Location(str(figure)))
        check_replaceable(figure)
        return _compare(a, b, share, fail_on, figure, answer)


def _compare(a: Path, b: Path, share: float, fail_on: "FailOn", figure: Path, answer: Answer) -> int:
    from rich.console import Console

    from memscope.analysis.change import compare_sources
    from memscope.analysis.pairing import pair_results

    pairing = pair_results(a, b)
    comparison = compare_sources([*pairing.pairs, *pairing.unpaired], share, fail_on)

    from memscope.report.comparison import comparison_text, comparison_warnings
    from memscope.report.comparison_data import comparison_cases, comparison_rows
    from memscope.report.comparison_figure import draw_comparison
    from memscope.report.comparison_state import state_heading
    from memscope.report.comparison_words import conclusion

    console = Console()
    # A CI log has no width of its own, and a point reads best on one line.
    Console(width=None if console.is_terminal else 150).print(comparison_text(comparison, pairing))
    with writing_to(figure, "Name another place with --figure."):
        draw_comparison(comparison, (str(a), str(b)), state_heading(comparison, pairing), figure)

    def fields() -> dict[str, object]:
        return {
            "a": str(a),
            "b": str(b),
            "threshold": share,
            "fail_on": fail_on,
            "conclusion": conclusion(comparison),
            "points": comparison_rows(comparison),
            "warnings": comparison_warnings(comparison, pairing),
        }

    return answer.give(list(comparison_cases(comparison)), fields, {"figure": figure})
