"""`memscope place` on profiles that need no machine."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from memscope.analysis.intervals import Ratio
from memscope.decisions.place.costs import Predicted
from memscope.decisions.place.verification import Trial, judge, verdicts
from tests.campaign.user import memscope
from tests.decisions.made_up import K, M, dataset_of, profile_of

DOCS = Path(__file__).parents[2] / "docs"
PROFILE, TASKS = ((DOCS / f"examples/two-drams.{suffix}").read_text() for suffix in ("json", "toml"))
ONE = '[task.a]\nsize = "1M"\nwaiting = "50%"\n'
PAGED = 'capacity.dram = "8K"\n[task.a]\npages = "pages.csv"\ntime = "1 ms"\n'


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(tasks, *options, profile=PROFILE):
        Path("two-drams.json").write_text(profile)
        Path("two-drams.toml").write_text(tasks)
        return memscope("place", "two-drams.json", "two-drams.toml", *options)

    return run


def placed():
    tasks = json.loads(Path("results/place/two-drams/placement.json").read_text())["tasks"]
    return {name: task["pools"].get("all", task["pools"]) for name, task in tasks.items()}, tasks


def test_the_critical_task_gets_the_slower_dram_as_in_the_paper(place):
    done = place(TASKS)
    pools, tasks = placed()
    assert (done.status, pools) == (0, {"control": "pl-dram", "recorder": "dram"})
    assert tasks["control"]["slowdown"] == pytest.approx(0.5 + 0.5 * 200 * 1.1 / 130)
    assert 'dram is faster than pl-dram, but with it there, interference takes "control"' in done.out


def test_without_the_papers_finding_it_gets_the_faster_one(place):
    harmless = PROFILE.replace('"latency": 5,', '"latency": 1.1,')
    assert place(TASKS, profile=harmless).status == 0
    assert placed()[0] == {"control": "dram", "recorder": "pl-dram"}


def test_the_heuristic_takes_the_faster_dram_and_says_that_it_is_late(place):
    done = place(TASKS, "--heuristic")
    assert (done.status, placed()[0]) == (1, {"control": "dram", "recorder": "dram"})
    assert "17.2 ms LATE" in done.out


def test_the_campaign_has_the_placement_and_fits_the_board(place):
    place(TASKS)
    (experiment,) = tomllib.loads(Path("two-drams-verify.toml").read_text())["experiment"].values()
    case = experiment["cases"]["as placed"]
    (load,) = case["background"].values()
    assert (case["observed"]["pool"], load["pool"], load["threads"]) == ("pl-dram", "dram", 3)
    done = memscope("campaign", "check", "two-drams-verify.toml", "--platform", "zcu102")
    assert (done.status, "Points: 2 " in done.out) == (0, True), done.err


def test_a_file_of_the_users_is_not_replaced(place):
    Path("two-drams-verify.toml").write_text("mine")
    assert (place(TASKS).status, Path("two-drams-verify.toml").read_text()) == (2, "mine")


def test_a_campaign_that_the_user_has_edited_is_neither_replaced_nor_deleted(place):
    out = Path("two-drams-verify.toml")
    assert (place(TASKS).status, place(ONE).status) == (0, 0)
    edited = out.read_text().replace("rounds = 10", "rounds = 50")
    out.write_text(edited)
    for tasks in (ONE, f"{TASKS}{ONE}load = 0"):
        done = place(tasks)
        assert (done.status, "not as memscope wrote it" in done.err, out.read_text()) == (2, True, edited)


def test_a_campaign_whose_edits_would_not_show_is_kept_under_another_name(place):
    mark = "# Written by memscope, which replaces it for as long as this line stays.\n"
    earlier = f"{mark}[experiment.a]\nrounds = 50\n"
    Path("two-drams-verify.toml").write_text(earlier)
    assert (place(TASKS).status, Path("two-drams-verify-kept-1.toml").read_text()) == (0, earlier)


def test_the_campaign_of_an_earlier_placement_does_not_outlive_it(place):
    place(TASKS)
    assert "No campaign can verify this" in place(f"{TASKS}{ONE}load = 0").out
    assert not Path("two-drams-verify.toml").exists()


def test_a_placement_that_the_user_has_edited_is_not_replaced(place):
    place(TASKS)
    path = Path("results/place/two-drams/placement.json")
    path.write_text(edited := path.read_text().replace("pl-dram", "ocm"))
    assert (place(TASKS).status, path.read_text()) == (2, edited)


@pytest.mark.parametrize("noted", [True, False])
def test_another_file_of_the_same_name_does_not_replace_a_placement(place, noted):
    place(TASKS)
    if not noted:
        Path("results/place/two-drams/.made-from").unlink()
    Path("net").mkdir()
    Path("net/two-drams.toml").write_text(ONE)
    done = memscope("place", "two-drams.json", "net/two-drams.toml")
    assert (done.status, "holds the results of" in done.err, "control" in placed()[0]) == (2, True, True)
    assert memscope("place", "two-drams.json", "net/../two-drams.toml").status == 0


HOG = '[task.b]\nsize = "8M"\nthreads = 3\ncritical = false\n'


@pytest.mark.parametrize(
    ("memory", "factor", "victim"),
    [
        ('size = "256K"', 5, 512 * K),
        # Half of its accesses hit, at 20 ns against 100 ns: a sixth of its waiting.
        ('size = "1M"', 2 + 3 / 6, 4 * M),
        (
            'objects.a = { size = "512K", importance = 9 }\nobjects.b = { size = "64M", importance = 1 }',
            4.7,
            512 * K,
        ),
    ],
)
def test_what_a_task_keeps_in_the_cache_is_slowed_as_the_victim_there_was(place, memory, factor, victim):
    done = place(f'[task.a]\n{memory}\nwaiting = "50%"\n{HOG}', profile=profile_of({"dram": 256 * M}))
    value, low, high = (0.5 + 0.5 * factor * end for end in (1, 0.9, 1.1))
    task = placed()[1]["a"]
    assert [task["slowdown"], *task["interval"]] == pytest.approx([value, low, high])
    assert re.search(rf'"a", {value:.2f}× \([0-9.]+–[0-9.]+\);', done.out)
    (experiment,) = tomllib.loads(Path("two-drams-verify.toml").read_text())["experiment"].values()
    case = experiment["cases"]["as placed"]
    assert (case["observed"]["size"], case["background"]["task2"]["access"]) == (victim, "write-nt")


def test_a_prediction_says_where_its_interval_includes_1_or_passes_the_deadline(place):
    tasks = f'[task.a]\nsize = "64M"\nwaiting = 1\ntime = "10 ms"\ndeadline = "10.5 ms"\n{HOG}'
    done = place(f'{tasks}pools = "pl-dram"', profile=profile_of({"dram": 256 * M, "pl-dram": 256 * M}))
    assert "1.00× (1.00–1.10), may be noise  10 ms, may be late" in done.out


@pytest.mark.parametrize(
    "sizes", [{"ocm": 128 * K, "dram": 256 * M}, {"a": 2 * K, "b": 8 * K, "ocm": 128 * K, "dram": 64 * M}]
)
def test_tiny_pools_are_not_the_reference(place, sizes):
    done = place(f"{ONE.replace('1M', '100K')}{HOG}", profile=profile_of(sizes))
    assert (done.status, placed()[0]) == (0, {"a": "ocm", "b": "dram"})
    assert "all memory in dram" in done.out


def test_a_program_that_is_not_measured_is_not_said_to_move_whole(place):
    done = place(f'{ONE}run = {{ command = "gzip big" }}')
    assert placed()[0] == {"a": {"heap": "dram"}}
    assert "Its static data, its stacks and any memory that it maps itself stay" in done.out


def test_advice_from_an_emulated_profile_is_marked(place):
    assert "EMULATED" in place(TASKS, profile=PROFILE.replace("false", "true")).out
    assert "EMULATED" in Path("two-drams-verify.toml").read_text()
    assert json.loads(Path("results/place/two-drams/placement.json").read_text())["emulated"] is True


@pytest.mark.parametrize(
    "table",
    [
        "page,accesses\n0x1000,10\n0x2000,3000\n0x3000,0\n0x4000,500\n",
        "\ufeffMy pages\r\n\r\nAccesses;Page\r\n10,0;0x1000\r\n3000;0x2000\r\n0;0x3000\r\n5e2;0x4000\r\n",
    ],
)
def test_the_busiest_pages_get_the_fast_pool(place, table):
    Path("pages.csv").write_text(table, newline="")
    done = place(PAGED)
    pools, tasks = placed()
    assert pools["a"] == {"0x1000": "pl-dram", "0x2000": "dram", "0x3000": "pl-dram", "0x4000": "dram"}
    assert tasks["a"]["slowdown"] == pytest.approx(1 + 10 * 70 / 1e6)
    assert 'dram is faster than pl-dram, but has only 0 B left beside "a".' in done.out


def test_a_streaming_task_goes_by_bandwidth(place):
    place(f'{ONE}streaming = true\npools = "PL-DRAM"')
    assert placed()[1]["a"]["slowdown"] == pytest.approx(0.5 + 0.5 * 2200 / 1300)


def test_a_light_load_counts_for_its_share(place):
    place(f'capacity.pl-dram = 0\n{ONE}[task.b]\nsize = "1M"\ncritical = false\nload = "60%"')
    assert placed()[1]["a"]["slowdown"] == pytest.approx(1 + 0.5 * 1.45 * 0.6 / 3)


@pytest.mark.parametrize(
    ("tasks", "line", "parts"),
    [
        (TASKS.replace("15 ms", "12 ms"), 5, ['the deadline of task "control", 12 ms', "takes 13.5 ms"]),
        (
            f'capacity.pl-dram = "8M"\n{TASKS}',
            6,
            ['deadline of task "control"', 'the capacity of pool "pl-dram", 8 MiB', "takes 17.2 ms"],
        ),
        (
            f'capacity.dram = "100M"\n{TASKS}pools = "dram"\n'.replace(
                'deadline = "15 ms"', 'pools = "dram"'
            ),
            6,
            ['16 MiB of task "control" is tied', '96 MiB of task "recorder" is tied', 'pool "dram", 100 MiB'],
        ),
        (
            'capacity = { dram = "3M", pl-dram = "3M" }\n'
            + "".join(ONE.replace("1M", "2M").replace(".a", f".{n}") for n in "abc"),
            1,
            ['pool "dram", 3 MiB', 'pool "pl-dram", 3 MiB', "6 MiB in all"],
        ),
        (ONE.replace("1M", "300M"), 1, ['task "a" needs 300 MiB in one pool', "dram has 256 MiB"]),
    ],
)
def test_an_impossible_case_names_its_constraints_and_no_others(place, tasks, line, parts):
    done = place(tasks)
    assert (done.status, done.err.startswith(f"two-drams.toml:{line}: ")) == (2, True), done.err
    assert [part for part in parts if part not in done.err] == []
    assert len(re.findall(r"(?m)^  the ", done.err)) <= len(parts)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ("", "task is missing"),
        (f'{ONE}pools = ["drum"]', ':4: the profile has no pool "drum"'),
        (f'reference = "ocm"\n{ONE}', ':1: the profile has no pool "ocm"'),
        (f'capacity.dram = "1G"\n{ONE}', ':1: pool "dram" has only 256 MiB'),
        (f'{ONE}cluster = "big"', ':4: the profile has no cluster "big"'),
        (f"{ONE}threads = 5", ":4: the machine has 4 CPUs"),
        (f'{ONE}deadline = "1 ms"', "without its time, its deadline"),
        (f"{ONE}time = 5", "it has no unit"),
        (f"{ONE}critical = false", "no task is critical"),
        (f'{ONE}run = {{ task = "sort", heap = "dram" }}', ":4: task.a: a run has no heap"),
        (f'{ONE}threads = 2\nrun = {{ access = "read", shared = true }}', ":5: task.a: a run has no shared"),
        (f'{ONE}run = {{ access = "read", offset = 64 }}', ":4: task.a: a run has no offset"),
        (f'{ONE}run = {{ task = ["sort", "blur"] }}', "a run has one task"),
        (f'{ONE}objects.x = {{ size = "4K" }}', "size is for a task whose memory is one piece"),
        ('[task.a]\nsize = "1M"', "nothing says how much"),
        ("[task.a]\nwaiting = 1", "has no memory"),
        ("[task.a]\nsize = 0", "it cannot be 0"),
        ('[task.a]\ntime = "1 us"\nobjects.x = { size = 8, accesses = 100 }', "accesses alone take 13 µs"),
        ("[task.a]\nobjects = { x = { size = 8, accesses = 1 }, y = { size = 8 } }", '"y" has no amount'),
        ("[task.a]\nwaiting = 1\nobjects.x = { size = 8, importance = nan }", "x.importance should be"),
        ('[task.a]\nrun = { task = "sort" }', "host is not the machine of this profile"),
        (PAGED, 'pages.csv:3: the page "7" is given twice'),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(place, tasks, message):
    Path("pages.csv").write_text("page,accesses\n7,1\n7,2\n")
    done = place(tasks)
    assert (done.status, message in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("measured", "verdict"),
    [
        (Ratio(2.05, 1.95, 2.15), ("as predicted", True)),
        (Ratio(2.1, 1.7, 2.6), ("unclear", True)),
        (Ratio(1.5, 1.4, 1.6), ("better than predicted", True)),
        (Ratio(2.5, 2.3, 2.7), ("WORSE THAN PREDICTED", False)),
        (Ratio(3.1, 2.0, 4.8), ("PAST ITS DEADLINE", False)),
        (Ratio(2.0), ("TOO FEW VALID ROUNDS", False)),
    ],
)
def test_a_measurement_is_held_against_the_prediction(measured, verdict):
    assert judge(Trial("a", None, Predicted(2.0), 3.0, {}), measured) == verdict


@pytest.mark.parametrize(
    ("deadline", "text"),
    [(2005, "2 OF 5 PAST ITS DEADLINE"), (2050, r"as predicted; 0 of 5 late, a rate below (5[2-9]|[6-9].)%")],
)
def test_late_jobs_fail_a_task_whose_typical_time_meets_its_deadline(deadline, text):
    """Five independent jobs would bound the rate at 52%. These rise with each round, and so bound less."""
    data = dataset_of(response={"reference, alone": 1000, "as placed": 2000})
    trial = Trial("a", None, Predicted(2.0), deadline / 1000, {}, deadline)
    (verdict,) = verdicts({"e": trial}, {"e": data}, emulated=False)
    assert re.fullmatch(text, verdict.text)
    assert verdict.sound == text.startswith("as predicted")
