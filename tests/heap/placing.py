"""Surveys programs and writes placements for them, as `memscope pages` does, without an agent."""

import io
import os
import re
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from memscope.activities.placement_file import placement_text
from memscope.decisions.pages.inventory import take_inventory
from memscope.decisions.pages.plans import divided, planned_objects, task_table, whole
from memscope.decisions.pages.survey import Survey
from memscope.decisions.pages.symbols import Binary
from tests.harness.builds import CROSS, HEAP, ROOT, program, run

OBJECTS = Path(__file__).with_name("objects.c")
INCLUDE = f"-I{ROOT / 'templates/kmod'}"
SHARED = [ROOT / f"templates/heap/{name}.c" for name in ("blocks", "memory", "procfs", "report")]
MIB = 1 << 20
# A part of the name of each object that objects.c tells of.
NAMES = {
    "first": "< first",
    "second": "< second",
    "zeroed": "heap: zeroed",
    "grown": "heap: grown",
    "aligned": "heap: aligned",
    "mapped": "mapping: mapped",
    "table": "static: table",
    "seeded": "static: seeded",
    "nodes": "small blocks: nodes",
    "stack": "stack: main thread",
    "thread": "stack: threads of deep",
    "late": r"heap: wrapper \S+ < run",
}


def placer(compiler="cc"):
    sources = [*sorted((ROOT / "templates/placer").glob("*.c")), *SHARED]
    flags = ("-shared", "-fPIC", "-funwind-tables", "-static-libgcc", "-Wl,-z,now")
    return program(*flags, *sources, compiler=compiler)


def linked(*words):
    """A static program that is linked with the placer and the heap, as a task is."""
    folder = ROOT / "templates/placer"
    names = re.findall(r"__wrap_(\w+)", run("cc", "-E", "-DMS_LINKED", *folder.glob("*.c")).stdout)
    flags = ("-static", "-DMS_LINKED", "-Wl,--build-id=none,--eh-frame-hdr")
    wraps = (f"-Wl,--wrap={name}" for name in sorted(set(names)))
    return program(*flags, *wraps, *words, *sorted(folder.glob("*.c")), *HEAP)


def under(setting, *words, **more):
    return run(*words, env=os.environ | {"LD_PRELOAD": placer(), "MEMSCOPE_PLACEMENT": str(setting), **more})


def emulated_survey(compiler, report, *words):
    variables = (
        f"LD_PRELOAD={placer(compiler)}",
        "MEMSCOPE_PLACEMENT=survey",
        f"MEMSCOPE_HEAP_REPORT={report}",
    )
    options = [word for each in variables for word in ("-E", each)]
    return run(CROSS[compiler], "-L", f"/usr/{compiler.removesuffix('-gcc')}", *options, *words)


def read_binary(path):
    return Binary(path, ELFFile(io.BytesIO(Path(path).read_bytes())))


def inventory_of(*words, unit=2 * MIB):
    """Of two runs, whose addresses differ."""
    surveys = []
    for _ in range(2):
        with tempfile.NamedTemporaryFile("r") as report:
            done = under("survey", *words, MEMSCOPE_HEAP_REPORT=report.name)
            assert done.returncode == 0, done.stdout + done.stderr
            surveys.append(Survey(report.read()))
    return take_inventory(surveys, read_binary, unit, 4096)


def owner_of(inventory, pattern):
    (owner,) = (at for at, each in enumerate(inventory.objects) if re.search(pattern, each.name))
    return owner


def halves(inventory, pattern, unit=2 * MIB):
    owner = owner_of(inventory, pattern)
    return divided(inventory.objects[owner], whole(inventory.objects, owner), 2, unit)


def write_placement(path, inventory, memories, *, otherwise="base", spare=None, settings=None):
    """`memories` is by piece."""
    owners = sorted({piece.owner for piece in memories})
    planned = planned_objects(inventory.objects, memories, otherwise, owners)
    head = {"memories": settings or {"huge": "huge", "base": "base"}}
    path.write_text(
        placement_text(head, {"t": task_table(inventory.programs, inventory.seen, planned, spare)})
    )
    return path


def places_in(output):
    return {name: tuple(places) for name, *places in map(str.split, output.splitlines())}
