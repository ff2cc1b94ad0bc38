import subprocess

import numpy as np
import pytest

from memscope.report.figures import draw
from memscope.report.kinds import kind_names
from memscope.results.schema import FLAGS
from memscope.results.storage import save_dataset
from tests.report.painted import assert_legible, words
from tests.report.synthetic import HOSTILE, contention, dataset, plans, size_sweep

READS = 'where = { observed_access = "read", stress_access = "read" }\n'


def keys_for(kind):
    return f'kind = "{kind}"\n' + ('x = "bandwidth * 2"\n' if kind == "curve" else "")


@pytest.mark.parametrize("cpus", [2, 96])
@pytest.mark.parametrize("kind", kind_names())
def test_no_text_is_clipped_or_overlaps(drawn, kind, cpus):
    title = 'title = "A long title that says what the figure asks, on which machine, and under what stress"'
    page, painted = drawn(keys_for(kind) + title, contention(cpus, noise=0.02, drift=0.03))
    assert "bandwidth (MB/s)" in words(painted)
    assert_legible(page, painted)


@pytest.mark.parametrize("kind", kind_names())
def test_a_figure_without_one_valid_sample_says_so(drawn, kind):
    data = contention(2)
    data["flags"][:] = FLAGS["preempted"]
    assert "Missing: 4 points" in " ".join(words(drawn(keys_for(kind) + "where.stressors = 1", data)[1]))


def test_sizes_lie_on_a_logarithmic_axis_with_the_caches_marked(drawn):
    page, painted = drawn("", size_sweep())
    assert page.axes[0].get_xscale() == "log"
    assert {"4K", "1M", "64M", "L1", "L2", "observed size (bytes)", "latency (ns)"} <= set(words(painted))
    assert {text.get_text(): text.xy[0] for text in page.axes[0].texts} == {"L1": 32768, "L2": 1048576}
    assert_legible(page, painted)


def extents(collection):
    return [(path.vertices[:, 1].min(), path.vertices[:, 1].max()) for path in collection.get_paths()]


def test_bars_rise_from_zero_to_their_values(drawn):
    (axes,) = drawn(READS, contention())[0].axes
    assert extents(axes.collections[0]) == [(0, 6000), (0, 3000), (0, 2000), (0, 1500)]
    assert axes.get_ylim()[0] == 0


def counting_up():
    data = dataset({"stressors": [0]}, bandwidth=lambda stressors: 1)
    data["bandwidth"][0] = np.arange(1, 16)
    return data


def test_a_box_spans_the_quartiles_and_its_whiskers_the_rest(drawn):
    (axes,) = drawn('kind = "box"', counting_up())[0].axes
    assert [*map(extents, axes.collections)] == [[(4.5, 11.5)], [(1, 4.5), (11.5, 15)], [(8, 8)]]


def test_a_histogram_holds_every_sample(drawn):
    (axes,) = drawn('kind = "histogram"', counting_up())[0].axes
    steps = axes.collections[1].get_paths()[0].vertices
    assert (steps[0, 0], steps[-1, 0], steps[:, 1].sum() / 2) == pytest.approx((1, 15, 100))


def test_a_long_table_keeps_the_most_stressors_and_says_that_it_is_thinned(drawn):
    texts = words(drawn('kind = "table"\nrow = "stressors"\n' + READS, contention(96))[1])
    assert {"0", "6,000", "95", "62.50"} <= set(texts)
    assert "Only 40 of 96 rows" in " ".join(texts)


def test_emulated_data_is_stamped(drawn):
    assert "EMULATED" in words(drawn(READS, contention(attrs={"emulated": 1}))[1])
    assert "EMULATED" not in words(drawn(READS, contention())[1])


def test_line_equivalent_bandwidth_is_labelled(drawn):
    data = contention()
    data["line_equivalent"][:] = 1
    assert "line-equivalent bandwidth (MB/s)" in words(drawn(READS, data)[1])


def test_hostile_names_stay_text_in_a_searchable_pdf_that_is_the_same_each_time(tmp_path):
    data = dataset({"case": ["$\\bad{$", "_=1+1"]}, bandwidth=lambda case: 5, attrs={"platform": "$p$"})
    save_dataset(data, tmp_path / "e.nc")
    (plan,) = plans(tmp_path, f"[[figure]]\nhue = 'case'\ntitle = '''{HOSTILE}'''", data)
    for name in "ab":
        draw(plan, [tmp_path / "e.nc"], tmp_path / f"{name}.png", tmp_path / f"{name}.pdf")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "a.pdf", "-"], text=True)
    for literal in (*HOSTILE.splitlines(), "$\\bad{$", "_=1+1", "On $p$", "bandwidth (MB/s)"):
        assert literal in " ".join(text.split())
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    for suffix in ("png", "pdf"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
