"""`memscope campaign snakefile`: what `snakemake` needs, for a user who has no checkout."""

import shlex
import shutil
import sys
from pathlib import Path

from memscope.errors import InputError, Location
from memscope.resources import shipped
from memscope.workflow.folder import write_if_changed, writing_to

_SETTINGS = Path("default/config.yaml")


def write_snakefile() -> None:
    sources = {
        Path("Snakefile"): shipped("Snakefile"),
        "profiles" / _SETTINGS: shipped("profiles") / _SETTINGS,
    }
    with writing_to(Path.cwd(), "Go to a folder of your own."):
        for path, source in sources.items():
            if path.exists() and path.read_bytes() != source.read_bytes():
                raise InputError(
                    "this file would be replaced, and it is not this release's",
                    "Remove it, or go to another folder.",
                    Location(str(path)),
                )
        for path, source in sources.items():
            write_if_changed(path, source.read_text("utf-8"))
    print(f"Wrote {' and '.join(map(str, sources))}. In this folder, run: {_snakemake()} --cores 2")


def _snakemake() -> str:
    """Only the one that was installed with memscope can import it, and pipx puts that on no PATH."""
    found = shutil.which("snakemake")
    if found and Path(found).parent == Path(sys.executable).parent:
        return "snakemake"
    return shlex.join([sys.executable, "-m", "snakemake"])
