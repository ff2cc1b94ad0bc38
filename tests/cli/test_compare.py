import re

import pytest

from memscope.cli.compare import compare
from memscope.errors import InputError
from memscope.results.schema import FLAGS
from memscope.results.storage import load_dataset, save_dataset
from tests.analysis.test_change import program
from tests.campaign.user import memscope, written
from tests.report.synthetic import contention


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(path, seed, slowdown=1, **attrs):
    data = contention(2, drift=0.01, seed=seed, attrs=attrs)
    data["bandwidth"] /= slowdown
    save_dataset(data, path)
    return path


def test_two_runs_of_one_machine_exit_with_zero(tmp_path, capsys):
    assert compare(saved(tmp_path / "a.nc", 1), saved(tmp_path / "b.nc", 2)) == 0
    assert "No change found. Of 8 points: 8 unchanged." in capsys.readouterr().out
    assert (tmp_path / "compare.png").read_bytes().startswith(b"\x89PNG")


def test_a_pass_with_unclear_points_says_why_it_is_one(tmp_path, capsys):
    a, b = saved(tmp_path / "a.nc", 1), saved(tmp_path / "b.nc", 2, 1.05)
    assert compare(a, b, threshold="7%", fail_on="worse") == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "An unclear point passes while its estimate is within the threshold. Result: pass" in output


def test_a_slowdown_exits_with_one_and_shows_what_differs(tmp_path, capsys):
    a, b = saved(tmp_path / "a.nc", 1, kernel="6.1"), saved(tmp_path / "b.nc", 2, 1.3, kernel="[/b]6.12\x1b")
    assert compare(a, b, figure=tmp_path / "f.pdf") == 1
    output = capsys.readouterr().out
    assert "8 slower" in output
    assert ["Kernel", "6.1", "[/b]6.12"] in [line.split() for line in output.splitlines()]
    assert (tmp_path / "f.pdf").read_bytes().startswith(b"%PDF")
    assert compare(a, b, threshold="50%") == 0


def test_folders_are_paired_by_experiment(tmp_path, capsys):
    for seed, (side, name, slowdown) in enumerate(["ax1", "ay3", "bx1", "by3", "bz9"]):
        saved(tmp_path / side / "board" / f"{name}.nc", seed, int(slowdown), experiment=name)
    assert compare(tmp_path / "a", tmp_path / "b") == 0
    output = capsys.readouterr().out
    assert "16 unchanged" in output
    assert "z.nc has no counterpart" in output
    assert compare(tmp_path / "b", tmp_path / "a") == 1
    assert "B lacks the whole experiment" in capsys.readouterr().out
    assert compare(tmp_path / "b", tmp_path / "a/board/x.nc") == 0


def test_a_copy_of_a_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="--fresh") as refusal:
        compare(saved(tmp_path / "a.nc", 1), saved(tmp_path / "copy.nc", 1))
    assert refusal.value.exit_status == 2


def test_emulated_timing_is_refused(tmp_path):
    with pytest.raises(InputError, match="emulator"):
        compare(saved(tmp_path / "a.nc", 1), saved(tmp_path / "b.nc", 2, emulated=1))


@pytest.mark.parametrize(
    ("other", "threshold", "cause"),
    [("a.nc", "10", "--threshold"), ("absent.nc", "5%", "No such file"), ("empty", "5%", "no dataset")],
)
def test_bad_arguments_are_refused(tmp_path, other, threshold, cause):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        compare(saved(tmp_path / "a.nc", 1), tmp_path / other, threshold=threshold)


def test_a_side_that_lost_many_samples_is_called_disturbed(tmp_path, capsys):
    busy = contention(2, drift=0.01, seed=2)
    busy["flags"][..., :6] = FLAGS["preempted"]
    save_dataset(busy, tmp_path / "b.nc")
    compare(saved(tmp_path / "a.nc", 1), tmp_path / "b.nc")
    output = capsys.readouterr().out
    assert "B was disturbed: 48 of 120 samples" in output
    assert "A was disturbed" not in output


def test_a_crash_is_named_and_no_point_needs_a_value(tmp_path, capsys):
    save_dataset(program(1), tmp_path / "a.nc")
    save_dataset(program(2, "./b", "[/b] signal 11\x1b"), tmp_path / "b.nc")
    assert compare(tmp_path / "a.nc", tmp_path / "b.nc") == 1
    output = capsys.readouterr().out
    assert "Failed in B (e): [/b] signal 11\n" in output
    assert "No change" not in output


def test_a_speed_up_passes_where_only_worse_fails(tmp_path, capsys):
    a, b = saved(tmp_path / "a.nc", 1), saved(tmp_path / "b.nc", 2, 0.5)
    assert compare(a, b, fail_on="worse") == 0
    assert "B is not shown to be worse than A. Of 8 points: 8 faster." in capsys.readouterr().out


def test_a_wide_interval_passes_with_the_change_that_is_still_possible(tmp_path, capsys):
    save_dataset(program(1, p99=(10, "")), tmp_path / "a.nc")
    save_dataset(program(2, p99=([5, 10, 20, 10, 10], "")), tmp_path / "b.nc")
    assert compare(tmp_path / "a.nc", tmp_path / "b.nc") == 0
    output = " ".join(capsys.readouterr().out.split())
    low, high = re.search(r"Still possible: .*; (\S+)× to (\S+)× in median p99", output).groups()
    assert float(low) < 0.6 and float(high) > 1.7
    assert "No change" not in output


def test_a_users_file_is_refused_as_the_figure_before_anything_is_read(tmp_path):
    (tmp_path / "compare.png").write_text("mine")
    with pytest.raises(InputError, match=r"compare\.png"):
        compare(tmp_path / "absent.nc", tmp_path / "absent.nc")
    assert (tmp_path / "compare.png").read_text() == "mine"


def test_a_figure_and_its_direction_go_from_the_campaign_to_the_verdict(tmp_path):
    text = """
    observed.command = "echo p99 1"
    observed.extract.p99 = { pattern = 'p99 (.*)', better = "Lower" }
    samples = 6
    rounds = 2
    """
    assert memscope("campaign", "run", written(tmp_path, text), "--quiet").status == 0
    after = load_dataset(tmp_path / "results/c/host/e.nc")
    before = after.assign(p99=after["p99"].copy(data=after["p99"].values * 10))
    save_dataset(before.assign(visit_ids=after["visit_ids"].copy(data=["earlier-1"])), tmp_path / "a.nc")
    done = memscope("compare", "a.nc", "results")
    assert done.status == 1
    assert "p99 10.00 1.000 0.10× 0.10–0.10 better" in " ".join(done.out.split())


@pytest.mark.parametrize(
    ("name", "better", "cause"),
    [("p99", "less", 'unknown direction "less"'), ("latency", "higher", "a lower latency is always better")],
)
def test_a_direction_that_makes_no_sense_is_refused(tmp_path, name, better, cause):
    text = f'observed.command = "true"\nobserved.extract.{name} = {{ pattern = "(1)", better = "{better}" }}'
    done = memscope("campaign", "check", written(tmp_path, text))
    assert done.status == 2
    assert "c.toml:3" in done.err and cause in done.err
