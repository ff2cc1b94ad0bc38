"""The placer, preloaded by hand. The kernel's own account in smaps says where a page lies."""

import json
import random
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

from memscope.activities.placement_file import Spare
from memscope.decisions.pages.inventory import take_inventory
from memscope.decisions.pages.plans import whole
from memscope.decisions.pages.survey import Survey
from tests.harness.builds import CROSS, program, run
from tests.heap.placing import (
    INCLUDE,
    MIB,
    NAMES,
    OBJECTS,
    emulated_survey,
    halves,
    inventory_of,
    linked,
    owner_of,
    places_in,
    read_binary,
    under,
    write_placement,
)

UNIT = 1024
HUGE, BASE = ("huge", "huge"), ("base", "base")
TRANSPARENT = Path("/sys/kernel/mm/transparent_hugepage/enabled")
needs_huge_pages = pytest.mark.skipif(
    not TRANSPARENT.exists() or "[madvise]" not in TRANSPARENT.read_text(),
    reason="huge pages are not given just to those who ask",
)


def objects(*flags):
    return program("-g", "-fno-builtin", INCLUDE, *flags, OBJECTS)


@cache
def listed(*flags, way=""):
    return inventory_of(objects(*flags), UNIT, way)


def all_in_huge(path, inventory, patterns=(), **options):
    owners = [owner_of(inventory, each) for each in patterns] or range(len(inventory.objects))
    return write_placement(
        path, inventory, {whole(inventory.objects, at): "huge" for at in owners}, **options
    )


def line_of(text, source=OBJECTS):
    (number,) = (at for at, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number


def test_each_kind_of_object_is_listed_with_its_size_function_and_line():
    inventory = listed()
    found = {name: inventory.objects[owner_of(inventory, pattern)] for name, pattern in NAMES.items()}
    sizes = {
        "first": 8,
        "second": 8,
        "zeroed": 4,
        "grown": 8,
        "aligned": 4,
        "mapped": 8,
        "table": 16,
        "nodes": 7,
    }
    assert {name: found[name].size / MIB for name in sizes} == sizes
    assert found["stack"].size == pytest.approx(6 * MIB, rel=0.02)
    calls = (f"objects.c:{line_of(text)}" for text in ("block = malloc(bytes)", "unit), 2, 8", "second(), 8"))
    assert found["second"].name == "heap: wrapper ({}) < second ({}) < run ({})".format(*calls)
    assert (found["zeroed"].function, found["zeroed"].line) == ("zeroed", line_of("calloc(4"))


def test_an_object_of_which_only_the_last_page_is_touched_is_listed():
    site, size = "1" * 16, 4 * MIB + 4096
    lines = (
        f"site {site} mapping {site}",
        f"holds {site} 1 {size} {size} {size}",
        f"touched {site} {4 * MIB} 4096 4096 1",
    )
    (found,) = take_inventory([Survey("\n".join(lines))], read_binary, 2 * MIB, 4096).objects
    assert found.touched == ((4 * MIB, size),)


def test_names_and_numbers_do_not_depend_on_the_addresses_of_a_run():
    again = inventory_of(objects(), UNIT)
    assert {(each.name, each.id) for each in again.objects} == {
        (each.name, each.id) for each in listed().objects
    }
    assert not any("every run" in each.reason for each in again.unmeasured)


@needs_huge_pages
@pytest.mark.parametrize("name", NAMES)
def test_an_object_is_moved_alone(name, tmp_path):
    done = under(all_in_huge(tmp_path / "p.json", listed(), [NAMES[name]]), objects(), UNIT)
    assert (done.returncode, done.stderr) == (0, "")
    assert places_in(done.stdout) == dict.fromkeys(NAMES, BASE) | {name: HUGE}


@needs_huge_pages
def test_half_of_an_object_is_moved_alone(tmp_path):
    halved = ("first", "grown", "mapped", "table", "nodes")
    memories = {halves(listed(), NAMES[name])[1]: "huge" for name in halved}
    done = under(write_placement(tmp_path / "p.json", listed(), memories), objects(), UNIT)
    assert places_in(done.stdout) == dict.fromkeys(NAMES, BASE) | dict.fromkeys(halved, ("base", "huge"))


@needs_huge_pages
def test_a_stripped_program_has_the_same_objects(tmp_path):
    inventory = listed("-s")
    assert sum(each.kind == "heap" for each in inventory.objects) == 6
    assert any(each.name.startswith("static: .") and each.size >= 32 * MIB for each in inventory.objects)
    done = under(all_in_huge(tmp_path / "p.json", inventory), objects("-s"), UNIT)
    assert places_in(done.stdout) == dict.fromkeys(NAMES, HUGE)


@needs_huge_pages
def test_after_a_fork_both_processes_keep_huge_pages_and_both_are_counted(tmp_path):
    inventory = listed(way="forks")
    assert inventory.objects[owner_of(inventory, NAMES["first"])].copies == 2
    done = under(all_in_huge(tmp_path / "p.json", inventory), objects(), UNIT, "forks")
    assert (done.returncode, done.stderr) == (0, "")
    assert places_in(done.stdout) == dict.fromkeys([*NAMES, "child", "parent"], HUGE)


def test_programs_that_run_one_after_another_count_once():
    inventory = inventory_of("sh", "-c", '"$0" 128; "$0" 128', objects(), unit=4096)
    assert inventory.objects[owner_of(inventory, NAMES["first"])].copies == 1


@needs_huge_pages
def test_what_the_profile_did_not_see_gets_the_spare_while_that_lasts(tmp_path):
    def with_spare(size):
        spare = Spare(memory="huge", size=size)
        placement = all_in_huge(tmp_path / "p.json", listed(), [NAMES["first"]], spare=spare)
        done = under(placement, objects(), UNIT, "more")
        return places_in(done.stdout), done.stderr

    assert with_spare(4 * MIB) == (dict.fromkeys(NAMES, BASE) | {"first": HUGE, "unseen": HUGE}, "")
    places, complaint = with_spare(0)
    assert places["unseen"] == BASE
    assert '"what the profile did not see" lie in ordinary memory' in complaint


@pytest.mark.parametrize(("way", "spare"), [("mixed", 0), ("vast", 4 * MIB), ("cancelled", 0)])
def test_what_the_profile_did_not_see_does_the_program_no_harm(way, spare, tmp_path):
    binary = program("-fno-builtin", "-pthread", OBJECTS.with_name("unforeseen.c"))
    spare = Spare(memory="base", size=spare)
    done = under(write_placement(tmp_path / "p.json", inventory_of(binary), {}, spare=spare), binary, way)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    assert '"what the profile did not see" lie in ordinary memory' in done.stderr


@needs_huge_pages
@pytest.mark.parametrize(
    ("words", "complaint"),
    [((UNIT, "fewer"), "was planned, and did not appear"), ((2 * UNIT,), "it has outgrown its plan")],
)
def test_what_is_not_placed_is_told_of(words, complaint, tmp_path):
    done = under(all_in_huge(tmp_path / "p.json", listed(), [NAMES["second"]]), objects(), *words)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 0
    assert complaint in line and "< second" in line


@needs_huge_pages
def test_another_build_is_told_of_and_left_alone(tmp_path):
    rebuilt = shutil.copy(objects("-s"), tmp_path / Path(objects()).name)
    done = under(all_in_huge(tmp_path / "p.json", listed()), rebuilt, UNIT)
    assert places_in(done.stdout) == dict.fromkeys(NAMES, BASE)
    assert done.stderr.count("\n") == 1 and "another build" in done.stderr


def test_a_pool_that_is_too_small_ends_the_program(tmp_path):
    (tmp_path / "upool3").symlink_to("/dev/zero")
    piece, settings = (
        whole(listed().objects, owner_of(listed(), NAMES["first"])),
        {"ocm": f"device:{tmp_path}/upool3:{MIB}"},
    )
    done = under(
        write_placement(tmp_path / "p.json", listed(), {piece: "ocm"}, settings=settings), objects(), UNIT
    )
    assert done.returncode == 86
    assert done.stderr.startswith('memscope: placement: pool "ocm" is exhausted')


@needs_huge_pages
def test_a_task_is_chosen_by_name_and_may_have_its_whole_heap_moved(tmp_path):
    tasks = {"a#1": {"pools": {"heap": "huge"}}, "b": {"pools": {"heap": "ram"}}}
    (path := tmp_path / "p#.json").write_text(
        json.dumps({"format": 1, "memories": {"huge": "huge"}, "tasks": tasks})
    )
    places = places_in(under(f"{path}#a#1", objects(), UNIT).stdout)
    assert {name for name, each in places.items() if each == BASE} == {
        "mapped",
        "table",
        "seeded",
        "stack",
        "thread",
    }
    assert "several tasks" in under(path, "true").stderr
    assert 'does not say where "ram" is' in under(f"{path}#b", "true").stderr


def test_a_damaged_placement_never_crashes_the_program(tmp_path):
    memories = {halves(listed(), NAMES["first"])[0]: "base"}
    text, seeded = write_placement(tmp_path / "p.json", listed(), memories).read_text(), random.Random(1)
    outcomes = set()
    for _ in range(60):
        at = seeded.randrange(len(text))
        damaged = seeded.choice([text[:at], text[:at] + seeded.choice('"{}[],:\\9') + text[at + 1 :]])
        (tmp_path / "p.json").write_text(damaged)
        done = under(tmp_path / "p.json", "true")
        outcomes.add((done.returncode, done.stderr[:19]))
    assert outcomes == {(0, ""), (85, "memscope: placement")}
    assert under(tmp_path / "absent.json", "true").returncode == 85


@needs_huge_pages
@pytest.mark.parametrize("way", ["threads", "forks"])
def test_the_malloc_family_keeps_its_promises(way, tmp_path):
    """Half of the objects are placed, so that blocks go from one allocator to the other."""
    exercise = program("-fno-builtin", OBJECTS.with_name("exercise.c"))
    inventory = inventory_of(exercise, way, 3000)
    memories = {whole(inventory.objects, at): "huge" for at in range(0, len(inventory.objects), 2)}
    assert memories
    done = under(write_placement(tmp_path / "p.json", inventory, memories), exercise, way, 3000)
    assert done.returncode == 0, done.stderr


@needs_huge_pages
def test_cpp_is_named_by_the_users_lines_and_still_throws(tmp_path):
    source = OBJECTS.with_name("containers.cpp")
    binary = program("-g", source, compiler="c++")
    inventory = inventory_of(binary)
    lines = {each.line: each for each in inventory.objects}
    assert lines[line_of("numbers(1", source)].size == 8 * MIB
    assert lines[line_of("others(1", source)].size == 4 * MIB
    assert lines[line_of("push_back", source)].size == 50_000 * 64
    assert lines[line_of("emplace_front", source)].kind == "small"
    done = under(all_in_huge(tmp_path / "p.json", inventory), binary)
    assert (done.stdout, done.stderr) == ("70007\n", "")


@needs_huge_pages
@pytest.mark.parametrize(
    "line",
    [
        'sort -n --parallel=2 "$1" | cksum',
        'gzip -c "$1" | gzip -d | cksum',
        f'"{sys.executable}" -S -c "import sys; print(sum(map(int, open(sys.argv[1]).readlines())))" "$1"',
    ],
)
def test_real_programs_give_their_usual_output(line, tmp_path):
    (tmp_path / "in").write_text(
        "".join(f"{each}\n" for each in random.Random(1).sample(range(10**9), 200_000))
    )
    words = ("sh", "-c", line, "sh", tmp_path / "in")
    inventory = inventory_of(*words)
    assert not any("dash" in each.name for each in (*inventory.objects, *inventory.unmeasured))
    done = under(all_in_huge(tmp_path / "p.json", inventory), *words)
    assert (done.returncode, done.stdout) == (0, run(*words).stdout)


@pytest.mark.kernels
@needs_huge_pages
def test_a_static_program_that_links_it_is_known_by_its_build_and_placed(tmp_path):
    binary = linked("-g", "-fno-builtin", INCLUDE, OBJECTS)
    inventory = inventory_of(binary, UNIT)
    assert "static: table" in {each.name for each in inventory.objects}
    done = under(all_in_huge(tmp_path / "p.json", inventory, NAMES.values()), binary, UNIT)
    assert places_in(done.stdout) == dict.fromkeys(NAMES, HUGE), done.stderr


@pytest.mark.kernels
@pytest.mark.parametrize("compiler", CROSS)
def test_callers_are_told_apart_on_each_instruction_set(compiler, tmp_path):
    binary = program(
        "-g", "-fno-builtin", "-funwind-tables", "-DSTATIC_BYTES=1048576", INCLUDE, OBJECTS, compiler=compiler
    )
    done = emulated_survey(compiler, tmp_path / "r", binary, 64)
    assert done.returncode == 0, done.stdout + done.stderr
    inventory = take_inventory([Survey((tmp_path / "r").read_text())], read_binary, 4096, 4096)
    for name in ("first", "second", "zeroed", "mapped", "table", "nodes"):
        assert inventory.objects[owner_of(inventory, NAMES[name])].size >= 256 << 10
