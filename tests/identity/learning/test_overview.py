import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import msgspec
import pytest

from depthid.cli.main import main
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import read_gallery
from depthid.identity.learning.overview import overview
from depthid.identity.learning.store import PersonRecord, write_records
from depthid.identity.learning.strength import RecentMatches, Strength
from tests.identity.gallery.galleries import person, saved, view

TODAY = date(2027, 3, 1)


@pytest.mark.parametrize(
    ("margins", "days_ago", "strength"),
    [
        ([9, 1], 0, Strength.TOO_FEW),
        ([9, 0, 8], 30, Strength.STRONG),
        ([9, 0, 8], 31, Strength.LAPSED),
        ([1, 1.5, 9], 0, Strength.WEAK),
        ([14] * 20 + [6] * 10, 0, Strength.WEAKENING),
        ([28] * 20 + [12] * 10, 0, Strength.STRONG),
        ([8] * 30, 0, Strength.STRONG),
    ],
)
def test_strength(margins, days_ago, strength):
    assert RecentMatches.of("aa", margins, TODAY.toordinal() - days_ago, 0).strength(TODAY) is strength


def test_the_list_shows_date_directions_matches_and_advice(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    views = [replace(view(), yaw=yaw, day=day) for yaw, day in ((0, 0), (25, TODAY.toordinal()))]
    ada = replace(person("ada"), views=tuple(views))
    path = saved(tmp_path / "g", Gallery("made-up").with_people([ada, person("ben")]))
    write_records(tmp_path / "hall.learned", {ada.member.id: PersonRecord((), (1, 1, 1), date.today().toordinal())})
    (tmp_path / "porch.learned").write_bytes(b"damaged")
    assert main(["gallery", "list", "--gallery", str(path)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == [
        "ada 2 views enrolled 2027-03-01 front, left hall: weak (+1)",
        "ben 2 views date unknown front",
    ]
    assert "Enrol them again" in lines[2]
    assert "right, up, down" in lines[2]
    main(["gallery", "list", "--json", "--gallery", str(path)])
    people = json.loads(capsys.readouterr().out)["people"]
    assert [(one["enrolled"], len(one["matches"])) for one in people] == [("2027-03-01", 1), (None, 0)]


def test_a_gallery_of_the_first_release_has_no_dates_and_keeps_its_revision():
    path = Path(__file__).parents[1] / "gallery/gallery-1/people.gallery"
    assert {one.enrolled for one in overview(path, {}, TODAY).values()} == {None}
    assert read_gallery(path, None).revision == read_manifest(path).revision


def test_enrolling_dates_the_views_in_a_way_that_the_first_release_reads(demo, tmp_path):
    names = ["surface", "yaw", "pitch", "roll", "distance_m", "pixel_m", "sensor"]
    first_release = msgspec.defstruct("StoredView", names, array_like=True)
    before = date.today()
    assert main(["enroll", "ada", str(demo / "people/ada"), "--gallery", str(tmp_path / "g")]) == 0
    [ada] = overview(tmp_path / "g", {}, TODAY).values()
    assert before <= ada.enrolled <= date.today()
    _, views = read_gallery(tmp_path / "g", None).blocks()
    assert msgspec.msgpack.decode(views, type=list[first_release])[0].sensor == "structured-light"
