"""The three commands on this machine, made brief. How well they measure is for bench/decisions.py."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from memscope.analysis import source
from memscope.decisions import readings
from memscope.decisions.characterize import hierarchy, pools, resident, survey
from memscope.decisions.place import sensitivity, verification
from memscope.decisions.worst_case import hunt
from memscope.decisions.worst_case.search import Search
from memscope.machine import reading
from memscope.machine.snapshot import Snapshot
from tests.campaign.user import CPUS, M, confined_to, dataset, memscope, needs_two_cpus, showing, visits

pytestmark = needs_two_cpus
STRESSES = ("read", "write", "write-nt")
VICTIM = '[experiment.v]\nobserved = { access = "chase", size = "64K" }\nduration = "500 us"\n'


@pytest.fixture(scope="module", autouse=True)
def every_sample_counts():
    """On a busy machine, all may be disturbed."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (readings, source):
            patch.setattr(module, "left_out", lambda data, real=module.left_out: real(data) & False)
        yield


@pytest.fixture(scope="module")
def characterized(tmp_path_factory):
    """With sysfs's caches hidden, and a sweep that ends at 8 MiB."""
    folder, take = tmp_path_factory.mktemp("characterize"), reading.take

    def without_caches(*arguments):
        return Snapshot(
            {path: text for path, text in take(*arguments).files.items() if "/cache/" not in path}
        )

    with pytest.MonkeyPatch.context() as patch, confined_to(*CPUS[:2]):
        patch.setattr(reading, "take", without_caches)
        for module in (hierarchy, survey):
            patch.setattr(module, "SWEPT_CACHE_IF_UNKNOWN", 2 * M)
        patch.setattr(survey, "CACHE_IF_UNKNOWN", M)
        patch.setattr(resident, "CACHE_IF_UNKNOWN", M)
        patch.setitem(hierarchy._TIMING, "small", {"rounds": 2, "samples": 6, "duration": "200 us"})
        patch.setattr(pools, "_TIMING", {"rounds": 3, "samples": 6, "duration": "1 ms"})
        done = memscope("characterize", "--results", folder)
        assert done.status == 0, done.err
    return folder / "characterize/host"


@pytest.fixture(autouse=True)
def two_cpus_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with confined_to(*CPUS[:2]):
        yield


def median_of_rounds(data, variable, case):
    samples = data[variable].sel(case=case).to_dataframe().dropna(subset=variable)
    return samples.groupby("round")[variable].median().median()


def test_the_profile_holds_what_the_campaigns_measured(characterized):
    profile = json.loads((characterized / "profile.json").read_text())
    name, cluster = next(iter(profile["clusters"].items()))
    pool, figures = next(iter(cluster["pools"].items()))
    data = dataset(characterized / "pools/host", f"{name} {pool}")
    latency = median_of_rounds(data, "latency", "latency")
    stressed = max(median_of_rounds(data, "latency", f"latency under {each} on {pool}") for each in STRESSES)
    assert (profile["format"], profile["emulated"], figures["method"]) == (1, False, "cached")
    assert figures["latency_ns"] == pytest.approx(latency, rel=1e-3)
    assert figures["write_mb_s"] == pytest.approx(median_of_rounds(data, "bandwidth", "write"), rel=1e-3)
    assert figures["slowdown"][pool]["latency"] == pytest.approx(stressed / latency, rel=1e-3)
    cached = [
        median_of_rounds(data, "latency", f"cached latency{under}")
        for under in ("", f" under write-nt on {pool}")
    ]
    by_stress = figures["in_cache"]["slowdown"][pool]["by_stress"]
    assert by_stress["write-nt"]["latency"] == pytest.approx(cached[1] / cached[0], rel=1e-3)
    assert profile["address"] in (characterized / "report.html").read_text()
    assert {key for cache in cluster["caches"] for key in cache} == {"level", "size", "latency_ns"}
    assert "data:image/png" in (characterized / "report.html").read_text()
    assert "characterize/host/report.html" in (characterized.parents[1] / "index.html").read_text()


def test_the_pools_are_planned_with_a_last_cache_that_their_buffers_outgrow(characterized):
    """A buffer that might be cached would have its samples flagged for any stall in the pass before."""
    caches = json.loads((characterized / "pools/host/build/machine.json").read_text())["caches"]
    cluster, *_ = json.loads((characterized / "profile.json").read_text())["clusters"].values()
    last = max(caches, key=lambda cache: cache["level"])
    assert all(pool["buffer"] > 2 * last["size"] for pool in cluster["pools"].values())


def test_check_names_the_figure_that_moved(characterized):
    profile = json.loads((characterized / "profile.json").read_text())
    name, cluster = next(iter(profile["clusters"].items()))
    pool, figures = next(iter(cluster["pools"].items()))
    figures["latency_ns"] /= 1000
    Path("p.json").write_text(json.dumps(profile))
    done = memscope("characterize", "--check", "p.json")
    assert (done.status, f"{name}: {pool} latency" in done.out.splitlines()[-2]) == (1, True), done


def test_check_sees_a_lost_cpu_without_measuring(characterized):
    with confined_to(CPUS[0]):
        done = memscope("characterize", "--check", characterized)
    assert (done.status, "CPUs in all" in done.out, Path("results").exists()) == (1, True, False)


def test_place_measures_a_task_and_runs_the_campaign_that_verifies_it(characterized, monkeypatch):
    for module in (sensitivity, verification):
        monkeypatch.setattr(module, "timing", lambda _: {"samples": 10, "rounds": 5})
    Path("data").mkdir()
    Path("data/words").write_text("".join(f"{number * 7919 % 5000}\n" for number in range(40_000)))
    Path("t.toml").write_text(
        '[task."sort \'it\'"]\nrun = { command = "sort -S 1M data/words >/dev/null", files = "data/words" }\n'
        '[task.load]\nrun = { access = "write" }\nsize = "4M"\ncritical = false\n'
    )
    done = memscope("place", characterized, "t.toml", "--verify")
    assert re.search(r"(?m)^sort 'it'( +[0-9.]+× \([0-9.]+–[0-9.]+\)(, may be noise)?){2}", done.out), done
    assert done.status == ("WORSE" in done.out)
    placement = json.loads(Path("results/place/t/placement.json").read_text())
    data, pool = dataset(Path("results/place/t/sensitivity/host"), "1 sort _it_"), placement["reference"]
    times = {case: median_of_rounds(data, "response", case) for case in data["case"].values}
    stressed = max(times[f"{pool}, under {access} on {pool}"] for access in ("write", "write-nt"))
    worst = max(1, stressed / times[f"{pool}, alone"])
    assert re.search(r"(?m)^sort 'it' +ram +[0-9.]+ KiB +static data", done.out)
    assert placement["worst_slowdown"] == pytest.approx(worst)
    records = visits(Path("results/place/t/verify/host"))
    assert {part["role"] for record in records for part in record["parts"]} - {"idle"} == {"task2"}


def test_a_slow_job_in_every_ten_fails_place_at_its_defaults(characterized):
    Path("uneven.c").write_text((Path(__file__).parents[2] / "bench/uneven.c").read_text())
    task = '[task.a]\nrun = { task = "uneven.c", args = "4" }\n'
    Path("t.toml").write_text(task)
    assert memscope("place", characterized, "t.toml").status == 0
    usual = float(dataset(Path("results/place/t/sensitivity/host"), "1 a")["response"].median())
    Path("t.toml").write_text(f'{task}deadline = "{2.5 * usual:.0f} ns"\n')
    done = memscope("place", characterized, "t.toml", "--verify")
    late = re.search(r"([0-9]+) OF 400 PAST ITS DEADLINE", done.out)
    assert (done.status, late and int(late[1]) >= 40) == (1, True), done


STATIC_TASK = """
static volatile char table[4 << 20];
int benchmark_init(int count, void **words) { return 0; }
void benchmark_execution(int count, void **words) { for (int i = 0; i < sizeof(table); i += 64) table[i]++; }
void benchmark_teardown(int count, void **words) {}
"""


def test_place_says_that_it_cannot_move_a_static_array(characterized, monkeypatch):
    monkeypatch.setattr(sensitivity, "timing", lambda _: {"samples": 2, "rounds": 2})
    Path("table.c").write_text(STATIC_TASK)
    Path("t.toml").write_text('[task.table]\nrun = { task = "table.c" }\n')
    done = memscope("place", characterized, "t.toml")
    rows = re.findall(r"(?m)^table +ram +([0-9.]+ .iB) +(.*)", done.out)
    assert [holds for _, holds in rows] == ["heap", "static data, which cannot be moved"], done
    task = json.loads(Path("results/place/t/placement.json").read_text())["tasks"]["table"]
    assert (list(task["pools"]), 4 * M < task["static_data"] < 4.5 * M) == (["heap"], True)


def test_place_measures_a_command_anew_after_its_input_has_changed(characterized, monkeypatch):
    monkeypatch.setattr(sensitivity, "timing", lambda _: {"samples": 2, "rounds": 2})
    words = Path("words").absolute()
    Path("t.toml").write_text(f'[task.a]\nrun = {{ command = "sleep 0.02 && sort -S 1M {words}" }}\n')
    words.write_text("b\na\n")
    assert memscope("place", characterized, "t.toml").status == 0
    words.unlink()
    done = memscope("place", characterized, "t.toml")
    assert (done.status, 't.toml:2: task "a" failed' in done.err) == (1, True), done


@pytest.fixture
def small_caches():
    files = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cache/index[2-9]/size")
    with showing({str(path): "512K" for path in files}):
        yield


def test_worst_case_reports_fresh_samples_and_leaves_their_campaign(small_caches, monkeypatch):
    batch, counts = Search.batch, iter([6])
    monkeypatch.setattr(
        Search, "batch", lambda self, _: batch(self, count) if (count := next(counts, 0)) else []
    )
    monkeypatch.setattr(hunt, "_PLAY_OFF_ROUNDS", (2, 2))
    monkeypatch.setattr(hunt, "_LAST_ROUNDS", (5, 5))
    Path("v.toml").write_text(VICTIM)
    done = memscope("worst-case", "v.toml", "--time", "10 min")
    assert done.status == 0, done.err
    folder = Path("results/worst-case/v/host")
    data = dataset(folder / "confirmation/host", "worst-case")
    earlier = {record["id"] for stage in folder.glob("[pbl]*/host") for record in visits(stage)}
    assert len(earlier) > 12
    assert not earlier & set(" ".join(data["visit_ids"].values.ravel()).split())
    kept = data["latency"].to_dataframe().dropna(subset="latency")
    medians = kept.groupby("case")["latency"].median()
    for case in ("sequential write", "best letter", "found"):
        assert re.search(rf"(?m)^  {case} +{medians[case] / medians['alone']:.2f}× \(", done.out)
    page = (folder / "confirmation/report.html").read_text().partition("</header>")[2]
    assert 0 < page.find("stressors is ") < page.find("<h2")
    (experiment,) = tomllib.loads(Path("v-worst.toml").read_text())["experiment"].values()
    assert experiment["duration"] == "500 us"
    assert memscope("campaign", "check", "v-worst.toml").status == 0
    Path("net").mkdir()
    Path("net/v.toml").write_text(VICTIM)
    done = memscope("worst-case", "net/v.toml")
    assert (done.status, "holds the results of" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            VICTIM.replace('"64K"', '["4K", "8K"]'),
            [],
            "v.toml:2: a victim is one point, and observed_size has",
        ),
        (VICTIM + VICTIM.replace(".v", ".w"), [], "Name the victim with --only"),
        (f"{VICTIM}cases.a.seed = 1", [], "v.toml:4: a victim has no cases"),
        ('[experiment.v]\nobserved = { wakeup = "1 ms" }', [], "a victim is a loop, a command or a task"),
        ('[experiment.v]\nobserved = { command = "no-such-program" }', [], "v.toml:2:"),
        (VICTIM.replace(" }", ', threads = "all" }'), [], "no CPU is free"),
        (VICTIM, ["--pool", "ocm"], 'this machine has no pool "ocm"'),
        (VICTIM, ["--cpus", "8000"], "--cpus: CPU 8000 is absent"),
        (VICTIM, ["--time", "soon"], 'Write it like "90 s"'),
    ],
)
def test_a_victim_that_cannot_be_searched_is_refused_before_any_run(text, options, message):
    Path("v.toml").write_text(text)
    done = memscope("worst-case", "v.toml", *options)
    assert (done.status, message in done.err, Path("results").exists()) == (2, True, False), done.err


def test_too_little_time_is_refused_with_what_would_do(small_caches):
    Path("v.toml").write_text(VICTIM)
    done = memscope("worst-case", "v.toml", "--time", "1 s")
    assert (done.status, "Give at least" in done.err, Path("v-worst.toml").exists()) == (2, True, False)
