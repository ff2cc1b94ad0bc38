"""`memscope bundle`: one archive from which someone else redraws or repeats a run."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from memscope.cli.names import platform_names
from memscope.cli.options import Flag
from memscope.cli.text import printable
from memscope.inputs.units import format_size


def bundle(
    results: Annotated[Path, Parameter(help="A results folder, or one campaign's or platform's in it.")],
    /,
    *,
    output: Annotated[
        Path,
        Parameter(
            name=["--output", "-o"], help="The archive to write: a .zip, .tar.gz or .tar.xz.", metavar="FILE"
        ),
    ],
    files: Annotated[
        Flag,
        Parameter(help="Also pack the pushed files, tasks' sources and placements, which a repeat needs."),
    ] = False,
    platform: Annotated[
        list[str] | None,
        Parameter(
            help="A descriptor that the run used, if memscope asks for it. May be repeated.",
            metavar="FILE",
            completer=platform_names,
        ),
    ] = None,
) -> None:
    """Pack the campaign, the descriptor without its secrets, the records and the reports."""
    from memscope.bundle.packing import Request, make_bundle
    from memscope.machine.platform import load_platform

    cautions = make_bundle(Request(results, output, files, [load_platform(each) for each in platform or ()]))
    for line in cautions:
        print(printable(line))
    print("Campaigns are packed as they were written, and the reports name the machine's address.")
    print(f"Bundle: {output} ({format_size(output.stat().st_size)}). Its README.txt says how to use it.")
