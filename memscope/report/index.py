"""`index.html`: a line for each report in a results folder."""

import html
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from memscope.report.html import Card, write_page

VERDICTS = "verdicts.html"
"""The Snakefile's page of all claims. The index lists it first."""
_CARD = re.compile(r'<meta name="memscope-report" content="([^"]*)">')


def write_index(results: Path) -> Path:
    cards = {VERDICTS: card} if (card := card_of(results / VERDICTS)) else {}
    for report in sorted(results.rglob("report.html"), key=_natural_order):
        if card := card_of(report):
            path = report.relative_to(results)
            # Results that were copied in, such as the reference, are named by their folder,
            # so that nobody mistakes them for this machine's.
            folder = os.fsencode(path.parent).decode(errors="replace")
            cards[quote(os.fsencode(path))] = replace(card, campaign=folder) if path.parent.name else card
    index = results / "index.html"
    write_page("index.html.j2", index, cards=cards)
    return index


def _natural_order(path: Path) -> tuple[int, str]:
    """fig4 before fig10, and campaigns in folders last."""
    return len(path.parts), re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), str(path).lower())


def card_of(report: Path) -> Card | None:
    """Reads a report's card. Returns None for a page that memscope did not write."""
    try:
        with report.open(encoding="utf-8", errors="replace") as file:
            for line in file:
                if match := _CARD.search(line):
                    return Card(**json.loads(html.unescape(match[1])))
                if "</head>" in line:
                    break
    except (OSError, ValueError, TypeError):
        pass
    return None
