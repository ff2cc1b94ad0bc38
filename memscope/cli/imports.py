"""`memscope import`: another tool's output as a dataset."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from memscope.errors import InputError, Location
from memscope.workflow.folder import writing_to

_MOST_LINES = 12


def import_file(
    file: Annotated[
        Path,
        Parameter(
            help="Output of the original MEMSCOPE, Intel MLC, Mess, RT-Bench, sbc-bench or tinymembench."
        ),
    ],
    /,
    *,
    output: Annotated[
        Path, Parameter(name=("--output", "-o"), help="The .nc file to write.", metavar="FILE")
    ],
    platform: Annotated[
        str, Parameter(help="The machine's name in figures.", metavar="NAME", show_default=False)
    ] = "",
) -> None:
    """Convert another tool's output to a dataset, to plot it or compare it."""
    from memscope.analysis.findings import MAIN_VARIABLES, main_points
    from memscope.analysis.source import Source
    from memscope.report.labels import Labels, counted, number, one_line
    from memscope.results.fingerprints import dataset_attributes
    from memscope.results.importers.recognise import import_dataset
    from memscope.results.importers.sbc_bench import EXTRA_LATENCY
    from memscope.results.storage import save_dataset

    if output.suffix.lower() != ".nc":
        raise InputError("a dataset's name ends in .nc", "Write it like -o old.nc.", Location(str(output)))
    dataset = import_dataset(file, platform)
    if output.exists() and output.samefile(file):
        raise InputError("the output would replace the input", "Give -o another name.", Location(str(output)))
    if output.is_file() and "imported_from" not in dataset_attributes(output):
        raise InputError(
            "this file would be replaced, and it is no earlier import",
            "Give -o another name.",
            Location(str(output)),
        )
    with writing_to(output, "Check the folder and its permissions."):
        save_dataset(dataset, output)
    source = Source.of(dataset)
    points = main_points(source, (*MAIN_VARIABLES, EXTRA_LATENCY.name))
    print(one_line(f"Read {counted(len(points), 'point')} from {dataset.attrs['imported_from']}"))
    for variable, point in points[:_MOST_LINES]:
        name = f"line-equivalent {variable}" if point.line_equivalent else variable
        name = f"median {name}" if len(point.samples) > 1 else name
        place = Labels(source.shape.keys).describe(point.keys, point.dimensions)
        print(f"  {place}{': ' if place else ''}{name} {number(point.y.value)} {source.unit(variable)}")
    if len(points) > _MOST_LINES:
        print(f"  and {len(points) - _MOST_LINES:,} more")
    print(f"Dimensions: {', '.join(source.shape.outline.dimensions) or 'none'}")
    print(f"Variables: {', '.join([*source.shape.variables, *source.shape.outline.events])}")
    print(f"Wrote {output}")
