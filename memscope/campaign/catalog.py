"""Where campaign files are looked for, and what they are called."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from memscope.errors import InputError
from memscope.resources import shipped


def shipped_campaigns() -> dict[str, Path]:
    """By name: the top folder first, and fig9 before fig10."""

    def order(name: str) -> tuple[int, str]:
        return name.count("/"), re.sub(r"[0-9]+", lambda number: number[0].zfill(4), name)

    paths = {campaign_name(path): path for path in shipped("campaigns").rglob("*.toml")}
    return {name: paths[name] for name in sorted(paths, key=order)}


def find_campaign(file: str | Path) -> Path:
    """The file here, in `campaigns/`, or among the shipped ones; `.toml` may be left out."""
    for folder in (Path(), Path("campaigns")):
        for suffix in ("", ".toml"):
            # Unlike Path.is_file, this is false for a name that is too long.
            if os.path.isfile(path := folder / f"{file}{suffix}"):  # noqa: PTH113
                return path
    name = str(file).lower().removeprefix("campaigns/").removesuffix(".toml")
    known = shipped_campaigns()
    if name not in known:
        raise InputError(
            f'there is no campaign "{file}" here, in campaigns/, or among the shipped ones',
            f"{_remedy(name, known)} `memscope campaign list` shows the shipped ones.",
        )
    return known[name]


def _remedy(name: str, known: Iterable[str]) -> str:
    near = get_close_matches(name, list(known), n=1)
    return f'Did you mean "{near[0]}"?' if near else "Check the path."


def campaign_name(path: Path) -> str:
    """The file's stem, behind its folders under the nearest `campaigns/` if it has one."""
    absolute = Path(os.path.normpath(path.absolute()))
    root = next((folder for folder in absolute.parents if folder.name == "campaigns"), absolute.parent)
    return absolute.relative_to(root).with_suffix("").as_posix()
