"""What the terminal shows, as pandas tables."""

from collections.abc import Mapping, Sequence
from typing import cast

import pandas as pd

from memscope.analysis.change import FailOn, compare_sources
from memscope.analysis.pairing import pair_results
from memscope.analysis.source import Source
from memscope.report.comparison import comparison_warnings
from memscope.report.comparison_data import comparison_rows
from memscope.report.comparison_words import conclusion
from memscope.report.summary_data import Row, summary_rows, summary_warnings
from memscope.results.tree import Results, datasets_of


def _frame(rows: Sequence[Row], **attributes: object) -> pd.DataFrame:
    """Each setting is a column, in the place of `at`."""
    table = pd.DataFrame(rows)
    settings = pd.DataFrame([cast(Mapping[str, object], row["at"]) for row in rows], index=table.index)
    if rows:
        place = list(table).index("at")
        table = pd.concat([table.iloc[:, :place], settings, table.iloc[:, place + 1 :]], axis="columns")
    table.attrs.update(attributes)
    return table


def summary_frame(results: Results) -> pd.DataFrame:
    sources = [Source.of(dataset) for dataset in datasets_of(results).values()]
    rows = [row for source in sources for row in summary_rows(source)]
    return _frame(rows, warnings=[line for source in sources for line in summary_warnings(source)])


def comparison_frame(before: Results, after: Results, threshold: float, fail_on: FailOn) -> pd.DataFrame:
    pairing = pair_results(before, after)
    comparison = compare_sources([*pairing.pairs, *pairing.unpaired], threshold, fail_on)
    return _frame(
        comparison_rows(comparison),
        status=comparison.status,
        conclusion=conclusion(comparison),
        warnings=comparison_warnings(comparison, pairing),
    )
