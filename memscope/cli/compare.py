"""`memscope compare`: what changed between two results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from memscope.cli.options import parsed
from memscope.cli.verdicts import Answer, Json, Junit, answering
from memscope.errors import InputError, Location
from memscope.inputs.units import parse_share
from memscope.results.ownership import check_replaceable
from memscope.workflow.folder import writing_to

if TYPE_CHECKING:
    from memscope.analysis.change import FailOn


def compare(
    a: Annotated[Path, Parameter(help="The baseline: a .nc file or a results folder.")],
    b: Annotated[Path, Parameter(help="What is compared with it.")],
    /,
    *,
    threshold: Annotated[str, Parameter(help="The smallest change that counts, as 10% or 0.1.")] = "10%",
    fail_on: Annotated[
        Literal["change", "worse"], Parameter(help="With worse, a change for the better passes.")
    ] = "change",
    figure: Annotated[Path, Parameter(help="The figure to write: a .png or .pdf file.")] = Path(
        "compare.png"
    ),
    as_json: Json = False,
    junit: Junit = None,
) -> int:
    """Show what changed from A to B.

    Exit 1 if a point changed, or failed or is missing in B; 3 if it cannot tell; 2 for bad input.
    """
    share = float(parsed("threshold", parse_share, threshold, "10% or 0.1"))
    if figure.suffix.lower() not in (".png", ".pdf"):
        raise InputError("the figure's name ends in .png or .pdf", "Rename it.", Location(str(figure)))
    check_replaceable(figure)

    with answering("compare", as_json=as_json, junit=junit) as answer:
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
    print(f"Figure: {figure}")
    if not answer.is_wanted:
        return comparison.status
    fields = {
        "a": str(a),
        "b": str(b),
        "threshold": share,
        "fail_on": fail_on,
        "conclusion": conclusion(comparison),
        "points": comparison_rows(comparison),
        "warnings": comparison_warnings(comparison, pairing),
        "figure": str(figure),
    }
    return answer.give(comparison.status, fields, list(comparison_cases(comparison)))
