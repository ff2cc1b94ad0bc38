"""What a file's own content says of whether memscope made it, and from what."""

import base64
import html
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path

import tomli_w

from memscope.campaign.reading import file_stem

MAKER = "memscope"
"""Stands in the metadata of each figure."""
_HEAD = 1 << 16
_READ_WHOLE, _LARGEST_READ_WHOLE = (".pdf", ".json", ".toml"), 1 << 28
_REPORT = b'<meta name="memscope-report" content="'
_INDEX = b"<title>memscope results</title>"
_PICTURE = re.compile(r'<img alt="Figure ([^"]*)"[^>]* src="data:image/png;base64,([^"]*)"')
_CAMPAIGN = re.compile(r"<pre>\n(.*?)</pre>", re.DOTALL)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def dataset_attributes(path: Path) -> dict[str, object]:
    """Empty for a file that is no netCDF-4."""
    import h5netcdf

    try:
        with h5netcdf.File(path, "r") as file:
            return dict(file.attrs)
    except (OSError, ValueError, KeyError, RuntimeError):
        return {}


def _is_dataset(path: Path) -> bool:
    """A measured one, under its experiment's name: an import or a renamed copy is the user's."""
    attributes = dataset_attributes(path)
    return "campaign_text" in attributes and file_stem(str(attributes.get("experiment"))) == path.stem


def _is_table(path: Path) -> bool:
    with path.open("rb") as file:
        heading = file.readline(1 << 24)
    return heading.endswith(b",failure,visit_ids\r\n")


def _is_page(path: Path) -> bool:
    head = _head(path)
    return b"Content-Security-Policy" in head and (_INDEX if path.name == "index.html" else _REPORT) in head


def _is_png(path: Path) -> bool:
    """Figures without our name have matplotlib's, 200 dpi, and the zlib header of a low compression."""
    head = _head(path)
    unnamed = (b"Software\0Matplotlib", b"pHYs\0\0\x1e\xc2", b"IDAT\x78\x5e")
    return f"Software\0{MAKER}".encode() in head or all(mark in head for mark in unnamed)


def _is_pdf(path: Path) -> bool:
    """Figures without our name have matplotlib's, and lack the date that it usually adds."""
    content = path.read_bytes()
    unnamed = b"/Creator (Matplotlib" in content and b"/CreationDate" not in content
    return unnamed or f"/Creator ({MAKER})".encode() in content


def _is_profile_or_placement(path: Path) -> bool:
    fields = json.loads(path.read_bytes())
    if not isinstance(fields, dict):
        return False
    return {"format", "pools", "clusters"} <= fields.keys() or {"format", "worst_slowdown"} <= fields.keys()


def _is_overlay(path: Path) -> bool:
    return b"memscope,format = <" in _head(path)


def _is_written_campaign(path: Path) -> bool:
    """TOML that is exactly as tomli_w writes it was generated, not typed."""
    text = path.read_text("utf-8")
    return "[experiment" in text and text.endswith(tomli_w.dumps(tomllib.loads(text)))


_BY_SUFFIX: dict[str, Callable[[Path], bool]] = {
    ".nc": _is_dataset,
    ".csv": _is_table,
    ".html": _is_page,
    ".png": _is_png,
    ".pdf": _is_pdf,
    ".json": _is_profile_or_placement,
    ".dtso": _is_overlay,
    ".toml": _is_written_campaign,
}


def looks_like_ours(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _READ_WHOLE and path.stat().st_size > _LARGEST_READ_WHOLE:
        return False
    test = _BY_SUFFIX.get(suffix)
    try:
        return test is not None and test(path)
    except (ValueError, RecursionError):
        return False


def _report_text(report: Path) -> str:
    return report.read_text("utf-8", "replace") if report.is_file() and _is_page(report) else ""


def pictures_in(report: Path) -> set[tuple[str, bytes]]:
    """The name and the PNG file of each figure that a report shows."""
    found = _PICTURE.findall(_report_text(report))
    return {(html.unescape(name), base64.b64decode(png)) for name, png in found}


def campaigns_in(report: Path) -> list[str]:
    """The text of the campaign that a report was made of."""
    return [html.unescape(text) for text in _CAMPAIGN.findall(_report_text(report))]
