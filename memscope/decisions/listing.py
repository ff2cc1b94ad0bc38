"""A table of text that the terminal and a report both show."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Listing:
    title: str
    rows: Sequence[Sequence[str]]
    """The first holds the headings."""
    notes: Sequence[str] = ()
    numeric: bool = True
    """All columns but the first hold numbers."""
