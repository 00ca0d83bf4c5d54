import json
import re

import numpy as np

from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.metrics import Rate, confusion
from depthid_tools.reporting.report import (
    Figures,
    Flagged,
    Matrix,
    Pictures,
    Report,
    Share,
    Table,
    mark_errors,
    mark_unless,
    markdown,
)

NAMES = ['<script>"x"</script>', "{{ 7 * 7 }}", "李明 $a^$"]


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    report = Report(NAMES[0], results={"found": Rate.of(3, 4), "none": Rate.of(0, 0), "curve": np.arange(2)})
    report.add(
        NAMES[0],
        NAMES[0],
        Figures(dict.fromkeys(NAMES, Rate.of(3, 4))),
        Table(NAMES[0], NAMES, [NAMES, [1.5, Share(0.5), None]]),
        Matrix.of_confusion(NAMES[0], NAMES, confusion([0, 1, 2], [0, 2, -1], 3)),
        Chart("chart", "x", "y", dict.fromkeys(NAMES, Series([1, 2], [0, 0.1])), log="y", good=NAMES[0]),
        Pictures("pictures", [(NAMES[0], np.zeros((4, 4), np.uint8))]),
    )
    page = report.write(tmp_path / "new").read_text(encoding="utf-8")
    assert "<script" not in page
    assert NAMES[1] in page
    assert "75.0%<small>3 of 4; 30.1% to 95.4%" in page
    assert {address[:5] for address in re.findall(r'(?:src|href)="([^#][^"]*)"', page)} == {"data:"}
    results = json.loads((tmp_path / "new/results.json").read_bytes())
    assert (results["found"]["value"], results["found"]["total"], results["none"]["value"]) == (0.75, 4, None)
    assert results["curve"] == [0, 1]
    assert results["sections"][0]["blocks"][2]["cells"][2] == [0, 0, 0, 1]


def test_a_rate_is_flagged_only_where_it_shows_an_error():
    none, some = Rate.of(0, 2), Rate.of(1, 2)
    assert [mark_errors("wrong_names", cell) for cell in (none, some, 3)] == [none, Flagged(some, wrong=True), 3]
    assert mark_errors("named", some) == Flagged(some, wrong=False)
    assert mark_errors("unknown", some) == mark_unless("90%", some) == some
    assert [mark_unless(aim, none) for aim in ("none", "all")] == [none, Flagged(none, wrong=False)]


def test_a_printed_table_is_aligned_markdown():
    lines = markdown(Table("Times", ["Stage", "ms"], [["find", 0.12345], ["all", 1234.5]])).splitlines()
    assert lines[2:] == ["| Stage | ms    |", "| ----- | ----- |", "| find  | 0.123 |", "| all   | 1,234 |"]
