"""Cases cost their points: a large sparse dataset is a list, and reads as its grid would."""

import io
import random
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import memscope
from memscope.analysis.findings import main_points
from memscope.analysis.points import Evaluation
from memscope.analysis.samples import left_out, shape_of
from memscope.analysis.source import Source
from memscope.campaign.figure import Figure, Quantity
from memscope.inputs.toml import read_toml
from memscope.report.canvas import render
from memscope.report.charting import make_chart
from memscope.report.headline import headline
from memscope.report.kinds import kind_names
from memscope.report.loaded import Loaded
from memscope.report.page import write_report
from memscope.report.plan import plan_figures
from memscope.report.style import house_style
from memscope.results.listing import of_case
from memscope.results.storage import save_csv, save_dataset
from tests.campaign.user import memscope as command
from tests.report.synthetic import chart
from tests.results.made_up import made_up

READER = 'observed = { access = "read", size = "4K" }\nsamples = 2\n'


def sizes(count):
    return f"{{ from = 4096, to = {4096 + 64 * (count - 1)}, step = 64 }}"


def up_to(count):
    return f"{{ from = 1, to = {count}, step = 1 }}"


def three_keys(count, seeds):
    return f"""{READER}
    cases.sizes.observed.size = {sizes(count)}
    cases.stress.stress = {{ access = "write", size = {sizes(count)} }}
    cases.stress.stressors = 1
    cases.seeds.seed = {up_to(seeds)}
    """


FIVE_KEYS = f"""
observed = {{ access = "read", size = "4K", events = ["cycles", "instructions"] }}
samples = 2
cases.sizes.observed.size = {sizes(40)}
cases.delays.observed.delay = {up_to(20)}
cases.seeds.seed = {up_to(40)}
cases.passes.passes = {up_to(40)}
cases.stress.stress = {{ access = ["read", "write"], size = {sizes(20)} }}
"""
WAKEUPS = f"""
cases.loops = {{ observed = {{ access = "read", size = {sizes(300)} }}, samples = 5 }}
cases.wakeups = {{ observed = {{ wakeup = "1 ms" }}, samples = 3000 }}
"""
ROUNDS = f"""{READER}
cases.sizes.observed.size = {sizes(400)}
cases.long = {{ samples = 1000, rounds = 1000 }}
"""
SEATS = f"""{READER}
cases.seeds.seed = {up_to(100)}
cases.sizes.observed.size = {sizes(100)}
cases.seats.observed.cpus = [0, 1, 2]
cases.seats.stress = {{ access = "write", size = "L1" }}
"""


@pytest.mark.parametrize(
    ("text", "points", "samples"),
    [
        (three_keys(100, 30), 230, 460),
        (three_keys(1000, 300), 2300, 4600),
        (FIVE_KEYS, 300, 600),
        (WAKEUPS, 301, 4500),
        (ROUNDS, 401, 1800),
        (SEATS, 212, 424),
    ],
    ids=["three keys", "tenfold", "five keys", "wake-ups", "rounds", "seats"],
)
def test_cases_cost_their_samples_on_disk_in_figures_and_in_the_report(tmp_path, text, points, samples):
    (data,) = made_up(tmp_path, text)
    assert (data.sizes["point"], data.sizes["sample"]) == (points, samples)
    assert data.nbytes < 500 * samples
    save_dataset(data, tmp_path / "e.nc")
    save_csv(data, tmp_path / "e.csv")
    assert (tmp_path / "e.nc").stat().st_size < 200_000 + 500 * samples
    assert len(pd.read_csv(tmp_path / "e.csv", usecols=["case"])) == samples
    tracemalloc.start()
    try:
        found = main_points(Source.of(memscope.load(tmp_path / "e.nc")))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000 + 2000 * samples
    finally:
        tracemalloc.stop()
    assert len(found) == len(chart(tmp_path, "", data).points) == points
    write_report([tmp_path / "e.nc"], [], tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 400_000


@pytest.mark.parametrize(
    "text",
    [three_keys(10, 5), f'observed = {{ access = "read", size = {sizes(40)} }}\nsamples = [1, 10]'],
    ids=["small", "full"],
)
def test_an_ordinary_dataset_is_a_grid(tmp_path, text, monkeypatch):
    if "cases" not in text:
        monkeypatch.setattr("memscope.results.dataset._SMALL_GRID", 0)
    (data,) = made_up(tmp_path, text)
    assert "observed_size" in data["bandwidth"].dims
    assert data.attrs["format_version"] == 1


def test_cases_that_sweep_different_keys_get_a_panel_each(tmp_path):
    (data,) = made_up(tmp_path, three_keys(100, 30) + "cases.one.observed.access = 'write'")
    with house_style():
        page = render(chart(tmp_path, "", data))
    drawn = [
        (
            axes.get_xlabel(),
            [len(line.get_xdata()) for line in axes.lines if line.get_marker() not in ("None", "x")],
        )
        for axes in page.axes
    ]
    assert drawn == [
        ("observed size (bytes)", [100]),
        ("stress size (bytes)", [100]),
        ("seed", [30]),
        ("case", [1]),
    ]


def test_a_case_without_stress_is_the_baseline_of_each_stress(tmp_path):
    (data,) = made_up(tmp_path, three_keys(100, 30))
    keys = 'y = "bandwidth[case=stress, stressors=1, seed=0] / bandwidth[case=seeds, seed=7, stressors=0]"'
    table = data.isel(point=data["sample_point"])
    valid = table["bandwidth"].where(table["flags"] == 0)
    alone = valid.where((table["case"] == "seeds") & (table["seed"] == 7)).median()
    expected = valid.sel(sample=table["case"] == "stress").groupby("stress_size").median() / alone
    drawn = chart(tmp_path, keys, data).points
    assert [point.keys["stress_size"] for point in drawn] == expected["stress_size"].values.tolist()
    assert [point.y.value for point in drawn] == pytest.approx(expected.values, nan_ok=True)


def test_the_manuals_lines_select_from_a_list(tmp_path):
    (data,) = made_up(tmp_path, three_keys(100, 30))
    manual = (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8")
    names = {"data": data}
    exec(re.search(r"(?ms)^```python\n(table = .*?)^```", manual)[1], names)
    assert names["by_size"].sizes == {"observed_size": 100}
    assert names["by_size"][1] == data["bandwidth"][2:4].median()


MIXED = """
[experiment.e]
samples = 6
rounds = 3
[experiment.e.cases.sizes]
observed = { access = ["read", "chase"], size = ["4K", "8K", "16K"], events = ["cycles", "instructions"] }
[experiment.e.cases.stress]
observed = { access = "read", size = "4K", width = "line", events = ["cycles"] }
stress = { access = ["read", "write"], size = ["4K", "1M"] }
stressors = [0, 1, 3]
samples = 4
rounds = 2
[experiment.e.cases.noise]
observed = { access = "chase", size = "8K" }
background.noise = { access = "write", size = "4K", on = [false, true] }
seed = [1, 2]
[experiment.e.cases.wakeups]
observed = { wakeup = "1 ms" }
samples = 20

[experiment.f]
observed = { access = "read", size = ["8K", "4K", "32K"] }
stress = { access = "write", size = "1M" }
stressors = [0, 1]
samples = 3
"""
QUANTITIES = (
    "bandwidth",
    "latency",
    "cpu_bandwidth",
    "counters",
    "cycles / instructions",
    "cycles[cpu=1] / bytes",
    "bandwidth + stress_bandwidth",
    "bandwidth[stressors=0] / bandwidth[stressors=1]",
    "bandwidth[case=sizes] / bandwidth[case=stress]",
    "latency[case=noise, noise_on=on] - latency[case=sizes]",
    "latency[case=wakeups] / latency[case=sizes]",
    "bandwidth[experiment=e] / bandwidth[experiment=f]",
    "bandwidth[stress_access=write]",
)
WHERES = (
    {},
    {"stressors": ("0", "all")},
    {"case": ("sizes", "stress")},
    {"stress_size": ("1M",)},
    {"observed_size": ("8K", "4K"), "stress_access": ("r", "w")},
    {"observed_width": ("line",)},
    {"cpu": ("0", "1")},
    {"noise_on": ("off",)},
)
BASELINES = (
    {},
    {},
    {"stressors": ("0",)},
    {"case": ("sizes",)},
    {"case": ("stress",), "stressors": ("0",)},
    {"observed_size": ("4K",)},
    {"experiment": ("f",)},
)


def questions(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        across = chance.choice(QUANTITIES) if chance.random() < 0.25 else None
        stat = chance.choice(["median", "mean", "p90"])
        yield chance.choice(QUANTITIES), across, chance.choice(WHERES), chance.choice(BASELINES), stat


def answer(sources, quantity, across, where, baseline, stat):
    evaluation = Evaluation(sources, stat, where)
    if across:
        points = evaluation.curve(Quantity.parse(quantity), Quantity.parse(across), baseline)
    else:
        points = evaluation.points(Quantity.parse(quantity), baseline)
    return points, evaluation.left_out


def stated(point, keys):
    numbers = [point.y.value, point.y.low, point.y.high, point.x.value, *point.samples, *point.rounds]
    return str(sorted(keys.items())), str(np.array(numbers).tolist()), point.visit_ids, point.line_equivalent


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    found = {}
    for shape in ("grid", "list"):
        for data in made_up(folder, MIXED, shape=shape, failing=7):
            save_dataset(data, folder / "d.nc")
            found.setdefault(shape, []).append(memscope.load(folder / "d.nc"))
    return found


def test_both_shapes_give_the_same_points(shapes):
    sources = {shape: list(map(Source.of, datasets)) for shape, datasets in shapes.items()}
    answered = 0
    for question in questions(1, 30):
        (first, counts), (second, other_counts) = (answer(each, *question) for each in sources.values())
        assert [stated(p, p.keys) for p in first] == [stated(p, p.keys) for p in second], question
        assert counts == other_counts, question
        answered += bool(first)
    assert answered > 15


def test_a_point_that_is_not_repeated_stands_for_its_repeats(shapes, monkeypatch):
    """The same questions, where even this small experiment counts as large."""
    repeated, once = (list(map(Source.of, shapes["list"])) for _ in range(2))
    assert not any((at < 0).any() for source in repeated for at in source.places.at.values())
    monkeypatch.setattr("memscope.analysis.repeats._FEW_POINTS", 0)
    monkeypatch.setattr("memscope.analysis.repeats._MOST_GROWTH", 1)
    lacking = 0
    for question in questions(2, 40):
        expected, found = answer(repeated, *question)[0], answer(once, *question)[0]
        lacking += any(point.lacks for point in found)
        by_lack = {}
        for point in found:
            by_lack.setdefault(point.lacks, set()).add(stated(point, point.keys))
        matched = []
        for point in expected:
            forms = ((lacks, stated(point, {**point.keys, **dict.fromkeys(lacks, "")})) for lacks in by_lack)
            (match,) = [form for lacks, form in forms if form in by_lack[lacks]]
            matched.append(match)
        assert len(set(matched)) == len(found), question
    assert lacking > 5


@pytest.mark.parametrize("kind", kind_names())
def test_each_kind_draws_the_same_from_both_shapes(tmp_path, shapes, kind):
    keys = f'experiment = "e"\nkind = "{kind}"\ny = "bandwidth"\n'
    keys += 'where = { case = "stress", stress_size = "1M", noise_on = false }\n'
    keys += 'x = "stress_bandwidth"' if kind == "curve" else ""
    pictures = []
    for datasets in shapes.values():
        with house_style():
            page = render(chart(tmp_path, keys, datasets[0]))
            page.savefig(picture := io.BytesIO(), format="raw", dpi=30)
        assert page.axes
        pictures.append(picture.getvalue())
    assert pictures[0] == pictures[1]


@pytest.mark.parametrize("shape", ["grid", "list"])
def test_an_experiment_whose_every_point_failed_has_its_figures_and_its_report(tmp_path, shape):
    (data,) = made_up(tmp_path, three_keys(5, 5), shape=shape, failing=1)
    save_dataset(data, tmp_path / "e.nc")
    write_report([tmp_path / "e.nc"], [], tmp_path / "report.html")
    assert "it crashed" in (tmp_path / "report.html").read_text("utf-8")
    outlines = {"e": replace(shape_of(data).outline, variables=("bandwidth",))}
    for kind in kind_names():
        keys = {"kind": kind, "where": {"case": "stress"}} | ({"x": "bandwidth"} if kind == "curve" else {})
        (plan,) = plan_figures([Figure.model_validate(keys)], outlines, read_toml(tmp_path / "c.toml"))
        drawn = make_chart(plan, [Source.of(data)])
        assert "Missing: 5 points with no valid value." in drawn.notes
        if shape == "grid":
            with house_style():
                assert render(drawn).axes


def test_both_shapes_give_the_same_table_counts_and_csv(tmp_path, shapes):
    said = []
    for shape, (_, data) in shapes.items():
        Console(file=(text := io.StringIO()), width=200).print(headline(Loaded(Source.of(data))))
        save_csv(data, tmp_path / f"{shape}.csv")
        said.append((text.getvalue(), Source.of(data).count(left_out(data))))
    assert said[0] == said[1]
    assert said[0][1] > 0
    assert (tmp_path / "grid.csv").read_bytes() == (tmp_path / "list.csv").read_bytes()


def test_a_case_has_the_same_valid_samples_in_both_shapes(tmp_path):
    stress = "".join(
        f'cases.c{n} = {{ stress.access = "w", stress.size = "4K", stressors = {n} }}\n' for n in (1, 2)
    )
    found = []
    for shape in ("grid", "list"):
        own = of_case(made_up(tmp_path, READER.replace("2", "30") + stress, shape=shape)[0], "c2")
        valid = own["bandwidth"].where(~left_out(own) & (own["failure"] == "")).values
        found.append(valid[valid > 0].tolist())
    assert found[0] == found[1]
    assert 20 < len(found[0]) < 30


def test_a_large_grid_compares_with_a_list_point_for_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = three_keys(40, 8).replace("samples = 2", "samples = 5")
    for shape, run in (("grid", "0001"), ("list", "0002")):
        save_dataset(made_up(tmp_path, text, shape=shape, run=run)[0], tmp_path / f"{shape}.nc")
    places = [
        [point.place for _, point in main_points(Source.of(memscope.load(tmp_path / f"{shape}.nc")))]
        for shape in ("grid", "list")
    ]
    assert places[0] == places[1]
    assert len(places[0]) == 88
    done = command("compare", tmp_path / "grid.nc", tmp_path / "list.nc")
    assert "88 points" in done.out
    assert "only in" not in done.out
