"""`python -m bench [SECTION…]` prints a Markdown table, and exits with 1 if a target is missed."""

import argparse
import tempfile
from pathlib import Path

from bench import (
    bandwidth,
    behaviour,
    commands,
    decisions,
    explaining,
    gpu,
    latency,
    pages,
    programs,
    scale,
    steadiness,
    tails,
)
from bench.rows import HEADING

_USUAL = {
    module.__name__.removeprefix("bench."): module.rows
    for module in (bandwidth, latency, behaviour, programs, commands, scale, steadiness, gpu)
} | {
    "characterize": decisions.characterize_rows,
    "check": decisions.check_rows,
    "worst-case": decisions.search_rows,
    "place": decisions.place_rows,
    "pages-scale": pages.scale_rows,
    "placer": pages.placer_rows,
}
# These count how often an answer is right. Together they take as long as all the others.
_TRIALS = {
    "explain": explaining.rows,
    "cure": explaining.cure_rows,
    "tails": tails.rows,
    "pages": pages.planted_rows,
}
_SECTIONS = _USUAL | _TRIALS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"by default {', '.join(_USUAL)}; only if named, {', '.join(_TRIALS)}"
    )
    parser.add_argument("--pairs", type=int, default=5, help="turns of memscope and its peer for each row")
    arguments = parser.parse_args()
    if set(arguments.sections) - set(_SECTIONS) or arguments.pairs < 1:
        parser.error(f"the sections are {', '.join(_SECTIONS)}, and there is at least one pair")
    print(HEADING)
    missed = False
    for section in arguments.sections or _USUAL:
        with tempfile.TemporaryDirectory(prefix="memscope-bench-") as folder:
            for row in _SECTIONS[section](Path(folder), arguments.pairs):
                print(row, flush=True)
                missed |= row.verdict == "MISSED"
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
