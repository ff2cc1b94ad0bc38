"""Draws a planned figure from datasets, as PNG and PDF."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from memscope.analysis.source import Source
from memscope.report.canvas import render
from memscope.report.charting import make_chart
from memscope.report.loaded import load
from memscope.report.plan import FigurePlan
from memscope.report.style import DPI, house_style
from memscope.results.fingerprints import MAKER
from memscope.results.ownership import replacing_ours
from memscope.results.storage import load_dataset


def draw(plan: FigurePlan, datasets: Sequence[Path], png: Path, pdf: Path) -> None:
    """Ignores the `datasets` of other experiments. The plan's imported files need not be among them."""
    chart = make_chart(plan, load_sources(plan, datasets))
    with house_style():
        save(render(chart), png, pdf, listed=True)


def load_sources(plan: FigurePlan, datasets: Sequence[Path]) -> list[Source]:
    imported = {path.resolve() for path in plan.imports}
    sources = [load(path, plan.folder).source for path in datasets if path.resolve() not in imported]
    return [
        *(source for name in plan.experiments for source in sources if source.experiment == name),
        *(
            Source.of(load_dataset(path), name, plan.folder)
            for name, path in zip(plan.import_names, plan.imports, strict=True)
        ),
    ]


def save(page: Figure, png: Path | None, pdf: Path | None, *, listed: bool = False) -> None:
    """Writes the files without dates, so that the same data gives the same bytes.

    `listed` is passed to `replacing_ours`; set it for files in a results folder.
    """
    if png:
        with replacing_ours(png, listed=listed) as partial:
            page.savefig(
                partial, format="png", dpi=DPI, metadata={"Software": MAKER}, pil_kwargs={"compress_level": 3}
            )
    if pdf:
        with replacing_ours(pdf, listed=listed) as partial:
            page.savefig(partial, format="pdf", metadata={"Creator": MAKER, "CreationDate": None})
