"""The report's page in headless Chromium."""

import shutil
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.metrics import Rate, confusion
from depthid_tools.reporting.report import Figures, Findings, Matrix, Report, Table, all_expected, none_expected

LONG = (
    "Enrolled on another kind of sensor, with a calibration error of 2%, and a name_that_has_no_spaces_in_it_anywhere"
)
PEOPLE = [f"person {number}" for number in range(11)]
# Each piece of text that is too small, reaches past its chart, card or the window, or overlaps another in a chart.
UNREADABLE = """() => {
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode()) {
    const text = walker.currentNode.data.trim(), parent = walker.currentNode.parentElement;
    range.selectNode(walker.currentNode);
    const box = range.getBoundingClientRect();
    if (!text || !box.width) continue;
    const frame = parent.closest("svg, figure, body").getBoundingClientRect();
    if (parseFloat(getComputedStyle(parent).fontSize) * (parent.getScreenCTM?.().a ?? 1) < 11)
      faults.push(`small: ${text}`);
    if (box.left < frame.left || box.right > frame.right || box.top < frame.top - 1 || box.bottom > frame.bottom + 1)
      faults.push(`cut: ${text}`);
    for (const other of parent.closest("svg")?.querySelectorAll("text") ?? []) {
      const near = other.getBoundingClientRect();
      if (other !== parent && near.left < box.right && box.left < near.right && Math.abs(near.top - box.top) < 8)
        faults.push(`overlaps: ${text}`);
    }
  }
  return document.documentElement.scrollWidth > innerWidth ? [...faults, "the page scrolls sideways"] : faults;
}"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    rate, tiny = Rate.from_counts([1, 0], [5000, 5000]), Series([0, 2e-6, 1e-3, 1], [1, 0.1, 1e-5, 0])
    report = Report(LONG, findings=Findings(["It works."], ["One failed."], "No."))
    report.add(
        LONG,
        "",
        Figures({LONG: rate}),
        Table("Names", [LONG, *"abcde"], [[LONG, none_expected(rate), none_expected(Rate.of(0, 9)), *[rate] * 3]]),
        Matrix("Pairs", PEOPLE, PEOPLE, [[all_expected(Rate.of(9, 9))] * 11] * 11),
        Matrix.of_confusion("Confusion matrix", PEOPLE, confusion([0, 1, 2], [0, 2, -1], 11)),
        Chart("DET", LONG, LONG, {LONG: tiny}, "xy", "xy", good="Low."),
        Chart("CMC", "rank", "right", dict.fromkeys(PEOPLE, Series(np.arange(2), [0.99975, 1])), good="High."),
    )
    program = shutil.which("chromium")
    assert program, "this test needs Chromium: apt install chromium"
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as browser:
        page = browser.new_page()
        page.goto(report.write(tmp_path_factory.mktemp("report")).as_uri())
        yield page


@pytest.mark.parametrize("width", [380, 1366])
def test_no_text_is_cut_or_under_11_px(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(UNREADABLE) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_errors_and_only_errors_stand_out(page, scheme):
    page.emulate_media(color_scheme=scheme)
    assert [text.split()[0] for text in page.locator("td .wrong").all_inner_texts()] == ["0.010%", "1"]
    assert page.locator("td .missed").all_inner_texts() == ["1"]
    colour = "element => getComputedStyle(element).color"
    assert len({page.locator(cell).first.evaluate(colour) for cell in ("td .wrong", "td .missed", "td span")}) == 3


def test_each_chart_has_a_legend_and_says_what_good_looks_like(page):
    assert [label.strip() for label in page.locator(".legend li").all_inner_texts()] == [LONG, *PEOPLE]
    assert page.locator(".Chart p").all_inner_texts() == [f"What good looks like: {good}" for good in ("Low.", "High.")]


def test_the_terms_that_the_page_uses_are_explained_and_no_others(page):
    terms = set(page.locator("#terms dt").all_inner_texts())
    assert terms == {"Calibration", "CMC", "Confusion matrix", "DET", "Enrol", "Interval", "Pairs", "Rank"}
