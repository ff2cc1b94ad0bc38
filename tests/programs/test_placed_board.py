"""Placements on the emulated board. The module gives each page's physical address."""

import io
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from memscope.cli.main import main
from memscope.decisions.pages.inventory import take_inventory
from memscope.decisions.pages.plans import whole
from memscope.decisions.pages.survey import Survey
from memscope.decisions.pages.symbols import Binary
from memscope.resources import shipped
from tests.boards import booted
from tests.heap.placing import NAMES, OBJECTS, halves, owner_of, placer, places_in, write_placement
from tests.kmod.runs import complaints, dataset, records, results_of, run, written

pytestmark = [pytest.mark.board, pytest.mark.parallel, pytest.mark.kernels]

# As platforms/qemu-arm64.yaml has them.
POOLS = {
    "dram": range(0x90000000, 0xA0000000),
    "pl-dram": range(0xA0000000, 0xB0000000),
    "bram": range(0xB4000000, 0xB4100000),
}
SMALL = "-DSTATIC_BYTES=524288"
OBSERVED = {
    "command": 'command = "./objects 32 forks", files = "objects", warmup = 0',
    "task": f'task = "objects.c", args = "32", cflags = "-DTASK -fno-builtin {SMALL}"',
}
HALVED = ("first", "mapped", "table", "nodes")
PLANNED = {
    "second": "pl-dram",
    "zeroed": "dram",
    "grown": "pl-dram",
    "seeded": "pl-dram",
    "stack": "dram",
    "thread": "pl-dram",
    "late": "bram",
}


def campaign(cases):
    """Each case has a kind and a placement."""
    lines = (
        f'cases.{name}.observed = {{ {OBSERVED[kind]}, placement = "{file}" }}\n'
        for name, (kind, file) in cases.items()
    )
    return "[experiment.e]\nsamples = 1\nrounds = 1\n" + "".join(lines)


def report_of(results, case):
    ids = dataset(results, "e").sel(case=case)["visit_ids"].values.ravel()
    (visit,) = (each for each in records(results) if each["id"] in ids)
    (program,) = visit["programs"]
    return program.get("runs", [program])[0]


def pool_of(place):
    return next(
        (name for name, addresses in POOLS.items() if place.isdigit() and int(place) in addresses), place
    )


def plan(folder, kind, survey, binary):
    elf = ELFFile(io.BytesIO(binary.read_bytes()))
    inventory = take_inventory([Survey(survey)], lambda path: Binary(path, elf), 4096, 4096)
    memories = {
        whole(inventory.objects, owner_of(inventory, NAMES[name])): pool for name, pool in PLANNED.items()
    }
    for name in HALVED:
        memories |= dict(zip(halves(inventory, NAMES[name], 4096), ("dram", "pl-dram"), strict=True))
    settings = {name: f"pool:{each.start:#x}:{len(each)}" for name, each in POOLS.items()}
    write_placement(folder / f"{kind}.json", inventory, memories, settings=settings)
    too_many = {
        whole(inventory.objects, owner_of(inventory, NAMES[name])): "bram"
        for name in ("table", "seeded", "first")
    }
    write_placement(folder / f"{kind}-full.json", inventory, too_many)
    table = whole(inventory.objects, owner_of(inventory, NAMES["table"]))
    write_placement(folder / f"{kind}-colours.json", inventory, {table: "colours=2-3"})


def prepare(folder):
    for source in (OBJECTS, shipped("templates") / "kmod/upool.h"):
        shutil.copy(source, folder)
    compiler = ["aarch64-linux-gnu-gcc", "-O2", "-g", "-fno-builtin", "-pthread", SMALL]
    subprocess.run([*compiler, "objects.c", "-o", "objects"], cwd=folder, check=True)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The results, and the kernel's log."""
    prepare(folder := tmp_path_factory.mktemp("placed"))
    with booted() as board, board.over_ssh(folder) as lab:
        run(
            surveys := written(
                folder / "surveys.toml", campaign({kind: (kind, "survey") for kind in OBSERVED})
            ),
            lab,
        )
        found = results_of(surveys, lab)
        for kind, binary in (("command", folder / "objects"), ("task", found / "build/task-0")):
            plan(folder, kind, report_of(found, kind)["survey"], binary)
        cases = {kind + way: (kind, f"{kind}{way}.json") for kind in OBSERVED for way in ("", "-full")}
        cases["colours"] = ("command", "command-colours.json")
        run(placed := written(folder / "placed.toml", campaign(cases)), lab, status=1)
        return results_of(placed, lab), board.shell("dmesg")


def expected(kind):
    split = ("dram", "pl-dram")
    places = dict.fromkeys(HALVED, split) | {name: (pool, pool) for name, pool in PLANNED.items()}
    return (
        places
        | {"aligned": ("base", "base")}
        | ({"child": split, "parent": split} if kind == "command" else {})
    )


def pools_in(output):
    return {name: tuple(map(pool_of, places)) for name, places in places_in(output).items()}


@pytest.mark.parametrize("kind", OBSERVED)
def test_each_object_lies_in_the_pools_planned(ran, kind):
    report = report_of(ran[0], kind)
    assert pools_in(report["output"]) == expected(kind)
    assert report["unplaced"] == 0
    assert complaints(ran[1]) == []


@pytest.mark.parametrize("kind", OBSERVED)
def test_a_full_pool_fails_the_point(ran, kind):
    failures = dataset(ran[0], "e").sel(case=f"{kind}-full")["failure"].values.ravel()
    assert 'pool "bram" is exhausted' in "".join(failures)


def test_colours_are_a_memory(ran):
    """The board's L2 has 16 ways of 64 KiB, and so 16 colours."""
    places = places_in(report_of(ran[0], "colours")["output"])
    assert {int(place) // 4096 % 16 for place in places["table"]} <= {2, 3}
    assert places["seeded"] == ("base", "base")


def test_outside_a_campaign_the_pools_are_found_by_their_addresses(tmp_path):
    prepare(tmp_path)
    with booted() as board, board.over_ssh(tmp_path) as lab:
        assert main(["platform", "load", str(lab)]) == 0
        library = Path(placer("aarch64-linux-gnu-gcc"))
        there = board.target.push({"objects": tmp_path / "objects", "placer.so": library})
        line = f"LD_PRELOAD={there}/placer.so {there}/objects 32 forks"
        board.shell(f"chmod +x {there}/objects; MEMSCOPE_PLACEMENT=survey MEMSCOPE_HEAP_REPORT=/tmp/r {line}")
        plan(tmp_path, "command", board.shell("cat /tmp/r"), tmp_path / "objects")
        plans = board.target.push({"p.json": tmp_path / "command.json"})
        assert pools_in(board.shell(f"MEMSCOPE_PLACEMENT={plans}/p.json {line} 2>&1")) == expected("command")
