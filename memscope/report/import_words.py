"""What a reader must know of imported points."""

from collections.abc import Iterable

from memscope.analysis.points import DataPoint

_OF_THE_MODULE = "the original MEMSCOPE:"


def _is_a_flush_of_the_module(point: DataPoint) -> bool:
    accesses = (str(point.keys.get(name)) for name in ("observed_access", "stress_access"))
    is_imported = str(point.source.dataset.attrs.get("imported_from")).startswith(_OF_THE_MODULE)
    return is_imported and any(access.endswith("-flush") for access in accesses)


def imported_flushes_note(points: Iterable[DataPoint]) -> str:
    """The original module's files and ours print the letters s, x and m alike."""
    if not any(map(_is_a_flush_of_the_module, points)):
        return ""
    return (
        "An imported file does not say which loop its flushes were. If the original MEMSCOPE module measured"
        " them, they compare only with read-flush-next, write-flush-next and chase-flush-next."
    )
