"""A comparison of two results, as the terminal shows it."""

from collections.abc import Iterator
from math import isnan

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from xarray import DataArray

from memscope.analysis.change import Change, Comparison
from memscope.analysis.intervals import factor
from memscope.analysis.matching import differing_settings
from memscope.analysis.pairing import Pairing
from memscope.campaign.statistic import WITH_A_DEADLINE, samples_needed
from memscope.report.comparison_state import control_rows, state_heading
from memscope.report.comparison_words import (
    Names,
    both_values,
    conclusion,
    format_estimate,
    grouped_gaps,
    method,
    most_important,
)
from memscope.report.criterion_words import skipped_note
from memscope.report.import_words import imported_flushes_note
from memscope.report.labels import Labels, counted, first_few, one_line
from memscope.report.machine import MEASURED, machine_facts
from memscope.report.validity import disturbed_samples

_TABLE_ROWS = 20
_MOST_GAPS = 10
_MOST_VALUES = 4
_DISTURBED = 0.2


def change_cells(change: Change) -> list[str]:
    """Its estimate, its interval and its verdict."""
    value, low, high = change.estimate
    verdict = f"{change.verdict}, spans runs" if change.spans_runs else change.verdict
    if change.too_short:
        return ["–", "too short to time", verdict if change.found else ""]
    if isnan(value):
        return ["–", "", verdict]
    if isnan(low):
        return [format_estimate(change, value), "", verdict]
    if change.is_ratio:
        return [format_estimate(change, value), f"{factor(low)}–{factor(high)}", verdict]
    return [
        format_estimate(change, value),
        f"{format_estimate(change, low)} to {format_estimate(change, high)}",
        verdict,
    ]


def _changes(comparison: Comparison, names: Names) -> list[RenderableType]:
    shown = most_important(comparison, _TABLE_ROWS)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("point", overflow="fold")
    for heading in ("A", "B", "slowdown", "interval", ""):
        table.add_column(heading, justify="right" if heading else "left", no_wrap=True)
    for change in shown:
        cells = [names.of_change(change), *both_values(change), *change_cells(change)]
        table.add_row(*map(Text, cells), style="bold" if change.found else None)
    notes = [method(comparison)]
    if len(shown) < len(comparison.changes):
        notes.append(f"The table has the {len(shown)} largest changes.")
    return [table, Text(" ".join(notes), "dim")] if shown else []


def _gaps(comparison: Comparison, names: Names) -> Iterator[str]:
    groups = grouped_gaps(comparison)
    for gaps in groups[:_MOST_GAPS]:
        lack, cause = gaps[0].lack, one_line(gaps[0].cause, 300)
        line = f"{lack[0].upper()}{lack[1:]} ({names.of_gaps(gaps)})"
        yield f"{line}: {cause}" if cause else f"{line}."
    if more := sum(map(len, groups[_MOST_GAPS:])):
        yield f"Failed or missing too: {counted(more, 'more point')}."


def comparison_text(comparison: Comparison, pairing: Pairing) -> RenderableType:
    names = Names(comparison)
    heading = state_heading(comparison, pairing)
    return Group(
        *([Text(heading, "bold yellow")] if heading else []),
        *_differences(comparison, pairing),
        *_changes(comparison, names),
        *(
            Text(one_line(line), "yellow")
            for line in [*_omissions(comparison, pairing), *_disturbances(pairing)]
        ),
        *(Text(line, "red") for line in _gaps(comparison, names)),
        Text(conclusion(comparison), "bold"),
    )


def comparison_warnings(comparison: Comparison, pairing: Pairing) -> list[str]:
    """What `comparison_text` shows in yellow."""
    lines = [state_heading(comparison, pairing), *_omissions(comparison, pairing), *_disturbances(pairing)]
    return [line for line in lines if line]


def _omissions(comparison: Comparison, pairing: Pairing) -> Iterator[str]:
    yield from pairing.skipped
    causes = {"with the same records in A and B": comparison.shared, "only in B": comparison.new}
    if points := [f"{counted(count, 'point')} {cause}" for cause, count in causes.items() if count]:
        yield f"Not judged: {'; '.join(points)}."
    pairs = [change.pair for change in comparison.changes]
    for side, own in {"A": [pair.before for pair in pairs], "B": [pair.after for pair in pairs]}.items():
        yield from (f"{side}: {note}" for note in (skipped_note(own), imported_flushes_note(own)) if note)
    if comparison.without_tail:
        yield (
            f"The {WITH_A_DEADLINE} of {counted(comparison.without_tail, 'point')} with a deadline"
            f" is not judged: it takes {samples_needed(WITH_A_DEADLINE):,} samples on each side."
        )


def _disturbances(pairing: Pairing) -> Iterator[str]:
    """Warns if a side lost many samples: whatever disturbed them probably slowed the rest too."""
    for side, sources in zip("AB", zip(*pairing.pairs, strict=True), strict=True):
        out = sum(map(disturbed_samples, sources))
        taken = sum(source.count(DataArray(True)) for source in sources)
        if out > _DISTURBED * taken:
            yield (
                f"{side} was disturbed: {out:,} of {taken:,} samples were preempted or lacked overlap."
                " Measure it again on a quiet machine."
            )


def _differences(comparison: Comparison, pairing: Pairing) -> list[RenderableType]:
    rows: dict[tuple[str, str, str], None] = {}
    for sides in pairing.pairs:
        first, second = ({"Platform": s.platform} | machine_facts([s.dataset]) for s in sides)
        # An imported file says little of its machine; what it leaves out is unknown, not different.
        imported = any(side.imported for side in sides)
        for label in first | second:
            comparable = not imported or (label in first and label in second)
            unknown = "not recorded" in (first.get(label), second.get(label))
            if label != MEASURED and comparable and not unknown and first.get(label) != second.get(label):
                rows[label, first.get(label, "–"), second.get(label, "–")] = None
    same_machine = not rows
    rows |= dict.fromkeys(control_rows(pairing))
    labels = Labels.of(side for sides in pairing.pairs for side in sides)
    for name, values in differing_settings(comparison.common).items():
        before, after = (
            first_few([labels.value(name, each) for each in side], _MOST_VALUES) for side in values
        )
        rows[f"Setting: {labels.name(name)}", before, after] = None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("what differs", "A", "B"):
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell, 400)) for cell in row))
    agreement = Text("What is recorded of the two machines and their software is the same.")
    return [*([agreement] if same_machine else []), *([table] if rows else []), Text()]
