"""What a figure of several platforms needs, so that like stands beside like."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from memscope.analysis.points import DataPoint
from memscope.analysis.source import Source
from memscope.report.labels import one_line
from memscope.results.schema import Coordinate


def with_all_stressors_alike(points: Sequence[DataPoint]) -> tuple[list[DataPoint], str]:
    """Boards with other numbers of CPUs have other counts for "all". That word then takes their place.

    Returns the points in their order, and a sentence with each board's count if any were changed.
    """
    sources = {point.source for point in points}
    if any(source.imported or "stressors" not in source.shape.coordinates for source in sources):
        return list(points), ""
    counts: dict[Source, set[Coordinate]] = {}
    for point in points:
        if point.keys.get("stressors"):
            counts.setdefault(point.source, set()).add(point.keys["stressors"])
    most = {source: max(source.shape.coordinates["stressors"], key=int) for source in counts}
    boards = {source.platform: count for source, count in most.items()}
    only_all = all(own == {boards[source.platform]} == {most[source]} for source, own in counts.items())
    if not only_all or len(set(boards.values())) < 2:
        return list(points), ""
    alike = [
        replace(p, keys={**p.keys, "stressors": "all"}) if p.keys.get("stressors") else p for p in points
    ]
    return alike, one_line(f"All stressors are {_by_board(boards)}.")


def dates_note(points: Sequence[DataPoint]) -> str:
    """A sentence if the boards were not all measured on one day."""
    sources = dict.fromkeys(point.source for point in points)
    ends = sorted((str(each.dataset.attrs.get("measured_to", "")), each.platform) for each in sources)
    days = {platform: end[:10] for end, platform in ends if end}
    return one_line(f"Measured on {_by_board(days)}.") if len(set(days.values())) > 1 else ""


def _by_board(values: Mapping[str, Coordinate]) -> str:
    return ", ".join(f"{value} ({platform})" for platform, value in values.items())
