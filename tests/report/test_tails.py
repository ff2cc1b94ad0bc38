"""Deadlines, misses and percentiles in figures and tables, from made-up jobs."""

from itertools import pairwise

import numpy as np
import pytest
import xarray as xr

from memscope.analysis.source import Source
from memscope.report.canvas import render
from memscope.report.charting import make_chart
from memscope.report.kinds.exceedance import above
from memscope.report.kinds.violin import density
from memscope.report.style import house_style
from memscope.report.tables import deadline_table, statistics_table
from memscope.results.schema import DATASET_FORMAT
from tests.report.painted import assert_legible, words
from tests.report.synthetic import chart, contention, dataset, plans

MS = 1e6


def jobs(count=500, deadline=2 * MS, **attrs):
    """Alone, jobs take 1 to 1.2 ms. Under stress, of every ten, three take 3 ms and one is skipped."""
    response = np.tile(np.linspace(MS, 1.2 * MS, count), (2, 1))
    response[1, np.arange(count) % 10 < 3] = 3 * MS
    response[1, np.arange(count) % 10 == 3] = np.nan
    along = ("stressors", "sample")
    return xr.Dataset(
        {
            "response": (along, response, {"units": "ns"}),
            "deadline_met": (along, (response <= deadline).astype(float)),
            "job_deadline": (along, np.full(response.shape, deadline), {"units": "ns"}),
            "flags": (along, np.zeros(response.shape, np.uint8)),
            "activity": ("stressors", ["task"] * 2),
            "visit_ids": ("stressors", ["a-1", "a-2"]),
        },
        {"stressors": [0, 1], "round": ("sample", np.arange(count) // 10 % 5)},
        {"format_version": DATASET_FORMAT, "experiment": "e", "platform": "board", **attrs},
    )


def default_charts(folder, data):
    return {plan.name: make_chart(plan, [Source.of(data)]) for plan in plans(folder, "", data)}


def test_a_task_gets_its_99th_percentile_and_its_tail_by_default(tmp_path):
    charts = default_charts(tmp_path, jobs())
    assert {name: each.figure.kind for name, each in charts.items()} == {
        "e": "bar",
        "e-exceedance": "exceedance",
    }
    assert {point.keys["quantity"] for point in charts["e"].points} == {
        "p99 response time of the jobs that ran (ms)"
    }
    assert [point.y.value for point in charts["e"].points] == pytest.approx([1.198, 3])
    assert "whiskers span its 95% interval" in " ".join(charts["e"].notes)


@pytest.mark.parametrize(
    ("attrs", "label", "value"),
    [
        ({"stat": "max"}, "observed maximum response time (ms)", 3),
        ({"stat": "misses"}, "late jobs (%)", 40),
        ({"metric": "job_deadline"}, "job deadline (ms)", 2),
    ],
)
def test_the_default_figure_follows_metric_and_stat(tmp_path, attrs, label, value):
    stressed = default_charts(tmp_path, jobs(**attrs))["e"].points[1]
    assert (stressed.keys["quantity"], stressed.y.value) == (label, pytest.approx(value))


@pytest.mark.parametrize("kind", ["bar", "line", "box", "violin", "exceedance"])
def test_a_median_under_the_deadline_does_not_hide_the_late_jobs(drawn, kind):
    page, painted = drawn(f'kind = "{kind}"\ny = "response"', jobs())
    assert {"deadline", "40% late"} <= set(words(painted))
    assert "Late: 200 of 1,000 jobs, up to 40% at one point." in " ".join(words(painted))
    (line,) = (line for line in page.axes[0].lines if line.is_dashed())
    assert set(line.get_xdata() if kind == "exceedance" else line.get_ydata()) == {2}
    assert_legible(page, painted)


def test_an_exceedance_curve_ends_at_the_share_of_the_skipped_releases(drawn):
    page, _ = drawn('kind = "exceedance"\nwhere.stressors = 1', jobs())
    (curve,) = page.axes[0].collections[0].get_segments()
    assert page.axes[0].get_yscale() == "log"
    assert curve[-1].tolist() == pytest.approx([page.axes[0].get_xlim()[1], 10])
    assert curve[curve[:, 0] < 2][-1, 1] == pytest.approx(40)


def dipping_reader(**attrs):
    """Of 500 samples, ten have 1,000 MB/s and the others 5,000."""
    data = dataset({"stressors": [0]}, rounds=5, bandwidth=lambda **_: 5000, attrs=attrs)
    data = data.isel(sample=np.arange(500) % 15)
    data["bandwidth"][0, :10] = 1000
    return data


@pytest.mark.parametrize(
    ("stat", "side", "share"), [("p1", "below", 2), ("min", "below", 2), ("p99", "above", 98)]
)
def test_the_default_exceedance_figure_shows_the_tail_that_the_stat_lies_in(tmp_path, stat, side, share):
    with house_style():
        (axes,) = render(default_charts(tmp_path, dipping_reader(stat=stat))["e-exceedance"]).axes
    (curve,) = axes.collections[0].get_segments()
    assert axes.get_ylabel() == f"share of the samples {side} (%)"
    between = [y for (x, y), (then, _) in pairwise(curve) if {x, then} == {1000, 5000}]
    assert between == [pytest.approx(share)]


def test_without_a_stat_the_tail_is_that_of_the_worse_values(tmp_path):
    assert chart(tmp_path, 'kind = "exceedance"', dipping_reader()).low_tails == {"bandwidth (MB/s)"}
    assert not chart(tmp_path, 'kind = "exceedance"', jobs()).low_tails


def test_the_margin_is_shown_where_no_job_is_late(drawn):
    page, painted = drawn('kind = "exceedance"\nwhere.stressors = 0', jobs())
    assert "margin 800.0 µs" in words(painted)
    assert_legible(page, painted)


def test_a_thinned_curve_never_lies_below_the_samples():
    samples = np.random.default_rng(1).lognormal(size=20_000)
    values, shares = above(samples, skipped=0)
    assert len(values) < 1000
    assert values[-20:].tolist() == np.sort(samples)[-20:].tolist()
    for x in np.quantile(samples, np.linspace(0, 1, 101)):
        assert shares[np.searchsorted(values, x, "right") - 1] >= 100 * np.mean(samples > x) - 1e-9


def test_a_violin_keeps_a_second_mode_and_ends_at_the_samples():
    random = np.random.default_rng(1)
    samples = np.concatenate([random.normal(10, 0.5, 900), random.normal(40, 0.5, 100)])
    levels, widths = density(samples, 0, log=False)
    assert (levels[0], levels[-1]) == (samples.min(), samples.max())
    assert np.interp([10, 25, 40], levels, widths) == pytest.approx([1, 0, 1 / 9], abs=0.04)


def test_the_table_of_deadlines_has_the_margin_and_the_misses():
    table = deadline_table(Source.of(jobs()))
    alone, stressed = (dict(zip(table.headings, numbers, strict=True)) for _, numbers in table.rows)
    assert (alone["margin"], alone["late"], alone["miss rate"]) == ("0.8000", "0", "≤ 0.74%")
    assert (stressed["margin"], stressed["late"], stressed["skipped"]) == ("−1.000", "200 (40%)", "50")


def test_the_deadline_of_an_older_dataset_comes_from_its_settings(tmp_path):
    older = jobs().drop_vars("job_deadline").assign_coords(observed_period=2_000_000)
    assert set(chart(tmp_path, 'y = "response"', older).deadlines.values()) == {2}


@pytest.mark.parametrize(
    "keys", ["", "relative_to.stressors = 1", 'y = "response[stressors=0] / response[stressors=1]"']
)
def test_no_figure_states_a_percentile_from_too_few_samples(tmp_path, keys):
    """Of 400 releases under stress, 360 ran, and the 99th takes 368."""
    scarce, enough = (chart(tmp_path, f'stat = "p99"\n{keys}', jobs(count)) for count in (400, 410))
    assert [point.missing for point in scarce.points][-1:] == [True]
    assert "The p99 takes 368 valid samples, and is not stated from 360 or fewer." in scarce.notes
    assert not any(point.missing for point in enough.points)


def test_no_table_states_a_percentile_from_too_few_samples():
    table = statistics_table(Source.of(jobs(400)), "response")
    assert [numbers[table.headings.index("99th")] for _, numbers in table.rows] == ["1.198", "–"]
    assert {"95th", "99th"}.isdisjoint(statistics_table(Source.of(contention()), "bandwidth").headings)
