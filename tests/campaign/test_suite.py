"""A user's copy of RT-Bench in place of the example tasks, as far as the plan. The tree here is made up."""

import shutil

import pytest

from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.reading import read_campaign
from memscope.machine.platform import load_platform
from memscope.results.identity import PointNames
from memscope.workflow.papers import PaperStudy
from memscope.workflow.planning import Options
from memscope.workflow.preview import preview
from tests.campaign.user import check, memscope, written

BENCHMARKS = ("disparity", "mser", "localization", "tracking", "sift")
INPUTS = ("sim_fast", "sim", "sqcif", "cif", "vga")
TAKERS = [name for name, path in shipped_campaigns().items() if "with_suite" in path.read_text()]
SHARED = """#include "logging.h"
#include "periodic_benchmark.h"
long number_in(const char *folder);
"""
READER = """#include "shared.h"
long number_in(const char *folder)
{
    char path[100];
    long number = -1;
    FILE *file;

    snprintf(path, sizeof(path), "%s/1.txt", folder);
    return (file = fopen(path, "r")) && fscanf(file, "%ld", &number) == 1 ? number : -1;
}
"""
# It reports its input's number, times 10 if it was compiled for vga.
BENCHMARK = """#include "shared.h"
static double seen;
int benchmark_init(int count, void **arguments)
{
    seen = number_in(arguments[0]);
#if defined(GCC) && defined(vga)
    seen *= 10;
#endif
    extra_measurement = (struct benchmark_extra_data){1, "seen (µs)", &seen};
    return seen < 0 ? -1 : 0;
}
void benchmark_execution(int count, void **arguments) {}
void benchmark_teardown(int count, void **arguments) {}
"""
CAMPAIGN = """[experiment.e]
observed = { task = ["disparity", "sort"], args = "sqcif" }
with_suite.observed = { task = ["sd-vbs/disparity", "sd-vbs/mser"], args = "vga" }
"""


def made_up_copy(top):
    """Benchmark number N, from 1, has the input N."""
    files = {"common/c/shared.h": SHARED, "common/c/reader.c": READER}
    for number, name in enumerate(BENCHMARKS, 1):
        files[f"benchmarks/{name}/src/c/script.c"] = BENCHMARK
        for size in INPUTS:
            files[f"benchmarks/{name}/data/{size}/1.txt"] = str(number)
            files[f"benchmarks/{name}/data/{size}/expected.txt"] = "not an input"
    for name, text in files.items():
        (path := top / "vision" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return top


@pytest.fixture
def copy(tmp_path):
    return made_up_copy(tmp_path / 'my "RT-Bench" [2]')


def plan_of(file, suite=None, *, offline=False):
    campaign = read_campaign(file, suite=suite and str(suite), offline=offline)
    return preview(campaign, load_platform("zcu102"), Options(), print).plan


def names(plan):
    return {
        plan.groups_of(point)[0].program.what: PointNames(plan).of(n) for n, point in enumerate(plan.points)
    }


def test_each_shipped_campaign_that_takes_a_suite_runs_only_its_benchmarks(copy):
    assert len(TAKERS) == 11
    for name in TAKERS:
        tasks = {group.program.what for group in plan_of(name, copy).groups if group.program}
        assert set() < tasks <= {f"sd-vbs/{each}" for each in BENCHMARKS}, name


def test_a_point_has_its_own_inputs_and_no_others(copy, tmp_path):
    plan = plan_of(written(tmp_path, CAMPAIGN), copy)
    task = plan.groups_of(plan.points[1])[0].program
    assert [name for name, _ in task.files] == ["vision/benchmarks/mser/data/vga/1.txt"]
    assert (task.arguments, task.flags) == (("vision/benchmarks/mser/data/vga",), ("-DGCC", "-Dvga"))


def test_records_follow_the_programs_and_their_inputs_and_not_the_folder(copy, tmp_path):
    file = written(tmp_path, CAMPAIGN)
    before = names(plan_of(file, copy))
    assert not {each.settings for each in before.values()} & {
        e.settings for e in names(plan_of(file)).values()
    }
    moved = copy.rename(tmp_path / "moved")
    (moved / "vision/benchmarks/mser/data/vga/1.txt").write_text("7")
    after = names(plan_of(file, moved))
    assert [name for name in before if before[name] != after[name]] == ["sd-vbs/mser"]


@pytest.mark.parametrize(
    "part", ["vision", "vision/common", "vision/benchmarks/mser/src", "vision/benchmarks/mser/data/vga"]
)
def test_an_incomplete_copy_is_refused_with_what_it_lacks(copy, tmp_path, part):
    shutil.rmtree(copy / part)
    done = check(tmp_path, CAMPAIGN, "--suite", copy)
    assert (done.status, f"{copy} has no {part}" in done.err, "c.toml:3" in done.err) == (2, True, True)


def test_sd_vbs_that_was_never_ported_is_refused(copy, tmp_path):
    (copy / "vision/benchmarks/mser/src/c/script.c").write_text("int main(void) {}")
    assert "has no benchmark_execution" in check(tmp_path, CAMPAIGN, "--suite", copy).err


@pytest.mark.parametrize(
    ("text", "folder", "cause"),
    [
        (CAMPAIGN, "absent", "there is no folder"),
        (CAMPAIGN, "a\nb", "cannot be printed"),
        ('observed.task = "disparity"', ".", "names no task of a suite"),
        ('observed.task = "sd-vbs/mser"', ".", "needs args"),
        ('observed = { task = "sd-vbs/mser", args = "vga" }\nstress.task = "same"', ".", 'takes no "same"'),
        (CAMPAIGN + "with_suite.samples = 0", ".", "c.toml:4"),
        (CAMPAIGN + "cases.a.with_suite = {}", ".", "only an experiment has with_suite"),
    ],
)
def test_a_misuse_is_refused(copy, tmp_path, text, folder, cause):
    done = check(tmp_path, text, "--suite", copy / folder)
    assert (done.status, cause in done.err) == (2, True), done.err


def test_a_benchmark_without_the_copy_says_how_to_give_it(tmp_path):
    assert "--suite DIR" in check(tmp_path, 'observed = { task = "sd-vbs/mser", args = "vga" }').err


def test_a_campaign_describes_another_layout_and_the_option_moves_it(copy, tmp_path):
    text = """[suite]
        folder = "elsewhere"
        name = "mine"
        task = "benchmarks/{task}/src/c common/c"
        files = "benchmarks/{task}/data/cif/1.txt"
        args = "-n {args}"
        cflags = ""
        [experiment.e]
        observed = { task = "mine/sift", args = "a b" }"""
    assert "there is no folder" in check(tmp_path, text).err
    plan = plan_of(written(tmp_path, text), copy / "vision")
    assert (plan.groups[0].program.arguments, list(plan.files)) == (
        ("-n", "a b"),
        ["benchmarks/sift/data/cif/1.txt"],
    )


@pytest.mark.parametrize(
    "table",
    [
        '[Suite] # mine\nname = "mine"\ncflags = """\n-DX"""',
        'suite.name = "mine"\nsuite.cflags = "-DX"',
        'suite = { name = "mine", cflags = "-DX" }',
    ],
)
def test_the_option_supplies_a_folder_that_the_table_lacks_and_no_line_moves(copy, tmp_path, table):
    text = f'{table}\n[experiment.e]\nobserved = {{ task = "mine/sift", args = "cif" }}\n'
    plan = plan_of(written(tmp_path, text), copy)
    assert (plan.groups[0].program.what, plan.groups[0].program.flags) == ("mine/sift", ("-DX",))
    lines = table.count("\n") + 1
    assert f"c.toml:{lines + 3}: " in check(tmp_path, f"{text}samples = 0", "--suite", copy).err
    line = table[: table.index("cflags")].count("\n") + 1
    assert f"c.toml:{line}: " in check(tmp_path, text.replace("cflags", "cflag"), "--suite", copy).err


@pytest.mark.parametrize(("name", "is_moved"), [("mine", False), ("SD-VBS", True)])
def test_snakemake_gives_its_suite_only_to_campaigns_of_sd_vbs(copy, tmp_path, monkeypatch, name, is_moved):
    own, added = made_up_copy(tmp_path / "own"), []
    text = f"[suite]\nname = '{name}'\nfolder = '{own}'\n[experiment.e]\nobserved.task = 'sort'"
    monkeypatch.setattr(PaperStudy, "add", lambda _, campaign: added.append(campaign))
    with PaperStudy(tmp_path / "results", Options(suite=str(copy))) as study:
        study.add_if_possible(str(written(tmp_path, text)))
    assert added[0].document.data["suite"]["folder"] == str(copy if is_moved else own)


def test_a_suites_task_is_no_victim(copy, tmp_path):
    file = written(tmp_path, f"{CAMPAIGN}[suite]\nfolder = '{copy}'")
    assert "cannot come from a suite" in memscope("worst-case", file).err
