"""`place` with a profile of pages, and the key `placement`; all without a machine."""

import json
import tomllib
from pathlib import Path

import pytest

from memscope.bundle.inputs import pack_campaign, read_stored
from memscope.decisions.pages.profile import Part
from memscope.decisions.place.situation import Situation
from memscope.decisions.place.taskset import read_taskset
from memscope.decisions.profile import read_profile
from memscope.errors import InputError
from tests.campaign.user import check, memscope
from tests.decisions.pages.model import MIB, heap_object, profile_of

TWO_DRAMS = (Path(__file__).parents[3] / "docs/examples/two-drams.json").read_text()
QUARTERS = tuple(
    Part(start=at * 16 * MIB, end=(at + 1) * 16 * MIB, importance=gain)
    for at, gain in enumerate((0, 0, 15e7, 5e7))
)
OBJECTS = (
    heap_object(0, 64, importance=2e8, interval=(18e7, 22e7), parts=QUARTERS),
    heap_object(1, 96, importance=1e7, interval=(-1e7, 3e7)),
)
OF_POOLS = {"fast": "dram", "slow": "pl-dram", "unit": 4096}


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(tasks, *options, machine=TWO_DRAMS, **keys):
        Path("machine.json").write_text(machine)
        Path("app/out").mkdir(parents=True, exist_ok=True)
        Path("app/out/pages.json").write_text(profile_of(OBJECTS, home="..", **keys).text())
        if tasks:
            Path("t.toml").write_text(tasks)
        return memscope("place", "machine.json", "t.toml" if tasks else "app/out", *options)

    return run


def task_in(path, name):
    return json.loads(Path(path).read_text())["tasks"][name]


def ranges_of(task):
    return {
        each["name"]: [(one["start"] // MIB, one["end"] // MIB, one["memory"]) for one in each["ranges"]]
        for each in task["objects"]
    }


def test_a_profile_alone_stands_for_its_task_and_its_huge_pages_go_to_the_hot_range(place):
    done = place("", machine=TWO_DRAMS.replace('"dram"', '"ram"'))
    assert done.status == 0, done.err
    task = task_in("results/place/p/placement.json", "p")
    assert ranges_of(task) == {"o0": [(0, 32, "base"), (32, 48, "huge"), (48, 64, "base")]}
    assert task["slowdown"] == pytest.approx(0.85, abs=1e-4)
    situation = Situation(read_taskset(Path("app/out")), read_profile(Path("machine.json")))
    assert situation.costs_of("p").cost[:, situation.pools.index("huge")] == pytest.approx([0.8, 0.78, 0.82])
    cases = tomllib.loads(Path("app/p-verify.toml").read_text())["experiment"]["1 p"]["cases"]
    assert [each["observed"] for each in cases.values()] == [
        {"command": "./p", "directory": ".", "placement": f"../results/place/p/{name}.json#p"}
        for name in ("reference", "placement")
    ]


def test_the_prediction_gives_back_the_times_that_were_measured(place):
    """With the hot half in dram it takes 0.8 s, and no less with all there."""
    done = place('capacity.dram = "32M"\n[task.a]\npages = "app/out/pages.json"\n', **OF_POOLS)
    task = task_in("results/place/t/placement.json", "a")
    assert ranges_of(task) == {"o0": [(0, 32, "pl-dram"), (32, 64, "dram")], "o1": [(0, 96, "pl-dram")]}
    assert task["slowdown"] == pytest.approx(1, abs=1e-4)
    assert " 800 ms " in done.out
    assert " 1 s " in place('capacity.dram = 0\n[task.a]\npages = "app/out"\n', **OF_POOLS).out


def test_the_program_itself_is_verified_where_it_was_profiled(place):
    neighbour = '[task.b]\nsize = "8M"\ncritical = false\n'
    assert place(f'[task.a]\npages = "app/out"\n{neighbour}', **OF_POOLS).status == 0
    placed = tomllib.loads(Path("t-verify.toml").read_text())["experiment"]["1 a"]["cases"]["as placed"]
    assert (placed["observed"]["directory"], list(placed["background"])) == ("app", ["task2"])
    done = memscope("campaign", "check", "t-verify.toml", "--platform", "zcu102", "--points")
    assert "placed by results/place/t/placement.json#a" in done.out, done.err


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('pages = "app/out"', 'the profile has no pool "ram"'),
        ('pages = "machine.json"', "this is no profile of pages"),
        ('pages = "app/out"\nobjects.x.size = "1M"', "names its objects"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused(place, keys, cause):
    done = place(f"[task.a]\n{keys}\n")
    assert done.status == 2 and cause in done.err


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('placement = "absent.json"', 'there is no file "absent.json"'),
        ('placement = "machine.json"', "this is no placement"),
        ('placement = "results/place/t"', "placement.json has several tasks"),
        ('placement = "results/place/t#c"', 'has no task "c"'),
        ('placement = "results/place/t#b"', "names that the program does not know"),
        ('placement = "results/place/t#a", heap = "dram"', "a placement says where the heap lies"),
    ],
)
def test_a_placement_that_cannot_be_applied_is_refused(place, tmp_path, keys, cause):
    place('[task.a]\npages = "app/out"\n[task.b]\nsize = "8M"\ncritical = false\n', **OF_POOLS)
    done = check(tmp_path, f'observed = {{ command = "true", {keys} }}')
    assert done.status == 2 and cause in done.err, done.err


def test_a_placement_of_a_whole_heap_is_applied_and_needs_its_pool(tmp_path):
    (tmp_path / "p.json").write_text(
        json.dumps({"format": 1, "tasks": {"a": {"pools": {"heap": "pl-dram"}}}})
    )
    text = 'observed = { task = "sobel", placement = ["none", "p.json"] }'
    assert "Points: 2 " in check(tmp_path, text).out
    assert 'has no pool "pl-dram"' in check(tmp_path, text, platform="rpi4").err


def test_a_bundle_with_files_holds_the_placements_that_a_repeat_needs(tmp_path):
    for name in ("bench/out/placement.json", "far.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    placements = ["none", "survey", "out#a", f"{tmp_path}/far.json#b"]
    text = f'[experiment.e]\nobserved = {{ command = "true", placement = {json.dumps(placements)} }}\n'
    stored = read_stored("c", text, tmp_path / "bench")
    assert pack_campaign(stored, tmp_path / "without", with_files=False).lacks_files
    assert not list((tmp_path / "without").rglob("*.json"))

    repeat = pack_campaign(stored, tmp_path / "with", with_files=True).to_repeat
    named = tomllib.loads(repeat.read_text())["experiment"]["e"]["observed"]["placement"]
    assert named == ["none", "survey", "out#a", "../far.json#b"]
    packed = [(repeat.parent / name).read_text() for name in ("out/placement.json", "../far.json")]
    assert packed == ["bench/out/placement.json", "far.json"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fast", "a:b"], "is no memory"),
        (["--slow", "HUGE"], "are both huge"),
        (["--room", "0%"], "--room is 0"),
        (["--room", "lots"], "--room"),
        (["--fast", "nowhere"], 'has no pool "nowhere"'),
    ],
)
def test_bad_options_are_refused_before_anything_runs(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    done = memscope("pages", *options, "--", "touch", "ran")
    assert done.status == 2 and cause in done.err, done.err
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"span": 0}, "these offsets overlap"),
        ({"touched": [[9, 5]]}, "these offsets overlap"),
        ({"parts": [{"start": 0, "end": 9}, {"start": 5, "end": 12}]}, "these offsets overlap"),
        ({"name": "o1"}, 'two objects are named "o1"'),
    ],
)
def test_objects_that_cannot_be_are_refused_at_their_line(tmp_path, keys, cause):
    profile = json.loads(profile_of(OBJECTS).text())
    profile["objects"][0] |= keys
    (tmp_path / "pages.json").write_text(json.dumps(profile, indent=1))
    with pytest.raises(InputError, match=rf"pages.json:[0-9][0-9]: {cause}"):
        read_taskset(tmp_path / "pages.json")


def test_a_profile_that_was_moved_away_from_its_program_says_so(tmp_path):
    (tmp_path / "pages.json").write_text(profile_of(OBJECTS).model_copy(update={"home": "gone"}).text())
    with pytest.raises(InputError, match=r'pages.json: its program was run from the folder ".*gone"'):
        read_taskset(tmp_path / "pages.json")


def test_an_error_in_a_large_profile_names_no_wrong_line(tmp_path):
    profile = json.loads(profile_of(OBJECTS).text()) | {"seen": ["0" * 16] * 20_000}
    profile["objects"][0] |= {"span": 0}
    (tmp_path / "pages.json").write_text(json.dumps(profile, indent=1))
    with pytest.raises(InputError, match=r"pages.json: these offsets overlap"):
        read_taskset(tmp_path / "pages.json")


def test_an_object_is_named_once_for_each_range_that_lies_in_one_pool(place):
    tasks = '[task.a]\npages = "app/out"\n'
    place(f'capacity.dram = "32M"\n{tasks}', **OF_POOLS)
    assert task_in("results/place/t/placement.json", "a")["pools"] == {
        f"o0 [0, {32 * MIB})": "pl-dram",
        f"o0 [{32 * MIB}, {64 * MIB})": "dram",
        "o1": "pl-dram",
    }
    place(f"capacity.dram = 0\n{tasks}", **OF_POOLS)
    assert task_in("results/place/t/placement.json", "a")["pools"] == {"o0": "pl-dram", "o1": "pl-dram"}
