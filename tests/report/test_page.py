import numpy as np
import pytest

from memscope.report.figures import draw
from memscope.report.index import write_index
from memscope.report.page import write_report
from memscope.results.storage import save_dataset
from tests.report.browser import chromium
from tests.report.synthetic import HOSTILE, contention, dataset, plans

TEXTS = "[...document.querySelectorAll('%s')].map(element => element.textContent)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


def report(folder, data, *, figure=False):
    path, png = folder / "board" / "e.nc", folder / "board" / "figures" / "e.png"
    save_dataset(data, path)
    if figure:
        draw(plans(folder, "", data)[0], [path], png, png.with_suffix(".pdf"))
    write_report([path], [png] * figure, folder / "report.html")
    return folder / "report.html"


def test_the_browser_notices_a_request_and_an_error(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="absent.png"><script>absent()</script>')
    visit = browser.visit(tmp_path / "bad.html")
    assert visit.requests == [(tmp_path / "absent.png").as_uri()]
    assert "absent is not defined" in str(visit.errors)


def test_the_report_loads_with_no_error_and_no_request(browser, tmp_path):
    data = contention(attrs={"title": "Contention", "kernel": "6.1.0", "campaign_text": "# asks"})
    visit = browser.visit(report(tmp_path, data, figure=True))
    assert (visit.requests, visit.errors) == ([], [])
    assert browser.evaluate(TEXTS % "h2") == ["Findings", "Figures", "Statistics", "Machine", "Campaign"]
    assert browser.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True]
    assert "6.1.0" in browser.evaluate(TEXTS % "dd")
    assert "The worst slowdown is 7.00×" in browser.evaluate("document.body.innerText")


def test_the_table_has_x_mems_statistics(browser, tmp_path):
    data = dataset({"stressors": [0]}, latency=lambda stressors: 1, rounds=7)
    data["latency"][0] = [*np.arange(10, 201, 10), 1050]
    browser.visit(report(tmp_path, data))
    assert dict(zip(*(browser.evaluate(TEXTS % cell) for cell in ("th", "td")), strict=True)) == {
        "stressors": "0",
        "samples": "21",
        "mean": "150.0",
        "minimum": "10.00",
        "25th": "60.00",
        "median": "110.0",
        "75th": "160.0",
        "observed maximum": "1,050",
    }


def test_hostile_text_stays_text_in_the_report_and_the_index(browser, tmp_path):
    attrs = dict.fromkeys(["title", "campaign", "campaign_text", "experiment", "platform", "label"], HOSTILE)
    data = dataset({"case": ["<b>=1+1</b>", HOSTILE]}, bandwidth=lambda case: len(case), attrs=attrs)
    data["failure"][0] = HOSTILE
    page = report(tmp_path / 'a "b" #1%', data)
    visit = browser.visit(page)
    assert (visit.requests, visit.errors, browser.evaluate(TEXTS % "script, b")) == ([], [], [])
    assert browser.evaluate(TEXTS % "title, h1, dd, pre") == [HOSTILE] * 4
    assert "<b>=1+1</b>" in browser.evaluate(TEXTS % "td")
    visit = browser.visit(write_index(tmp_path))
    assert (visit.requests, visit.errors, browser.evaluate(TEXTS % "script, b")) == ([], [], [])
    assert browser.evaluate(TEXTS % "a") == [HOSTILE]
    assert browser.evaluate("document.links[0].href") == page.as_uri()


def test_the_index_lists_reports_in_natural_order_and_skips_other_pages(browser, tmp_path):
    for name in ("hesoc/fig4", "fig10", "fig4"):
        report(tmp_path / name, contention(2, attrs={"campaign": name}))
    (tmp_path / "report.html").write_text("<p>another tool's")
    browser.visit(write_index(tmp_path))
    assert browser.evaluate(TEXTS % "a") == ["fig4", "fig10", "hesoc/fig4"]


def test_the_index_tells_a_copy_by_its_folder_and_points_to_warnings(browser, tmp_path):
    data = contention(2, attrs={"campaign": "fig4"})
    report(tmp_path / "fig4", data)
    data["flags"][..., :9] = 1
    report(tmp_path / "reference/fig4", data)
    browser.visit(write_index(tmp_path))
    lines = [(line.split()[0], "warnings" in line) for line in browser.evaluate(TEXTS % "p")]
    assert lines == [("fig4", False), ("reference/fig4", True)]
