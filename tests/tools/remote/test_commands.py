"""The laptop's commands as scripts and households with several boards use them."""

import io
import json

import pytest

from depthid.cli.main import main
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.service.rpc.keys import Pairing, read_key
from depthid_tools.remote.pairings import paired
from tests.tools.remote.household import BareBoard


def string(house, device):
    return Pairing(read_key(house.key), device, house.broker.url).text()


def pair(house, *devices):
    for device in devices:
        house.bare_board(device)
    house.run("pair", *(string(house, device) for device in devices), "--gallery", house.gallery)


def as_json(capsys, *words, status=0):
    assert main([*map(str, words), "--json"]) == status
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("form", ["words", "pasted lines", "wrapped", "standard input"])
def test_several_strings_pair_several_boards(house, monkeypatch, form):
    house.bare_board("hall"), house.bare_board("porch")
    hall, porch = string(house, "hall"), string(house, "porch")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"depthid pair {hall}\r\n\r\n# outside\r\n{porch}\r\n"))
    words = {
        "words": [hall, porch],
        "pasted lines": [hall, "depthid", "pair", porch],
        "wrapped": [hall[:40], hall[40:], porch.upper()],
        "standard input": [],
    }
    house.run("pair", *words[form])
    assert [board.device for board in paired()] == ["hall", "porch"]
    assert len({board.gallery for board in paired()}) == 1


def test_one_bad_string_pairs_nothing(house):
    assert "string 2 of 2" in house.run("pair", string(house, "hall"), string(house, "porch")[:-3], status=1)
    assert "--device" in house.run("pair", string(house, "hall"), string(house, "porch"), "--device", "a", status=1)
    assert paired() == []


def test_pull_all_merges_every_board_that_answers(house, family, capsys):
    for device, name in (("hall", "ada"), ("porch", "ben")):
        house.board_gallery(device).parent.mkdir()
        people = tuple(person for person in family.people if person.member.name == name)
        write_gallery(house.board_gallery(device), Gallery(family.models).with_people(people))
    pair(house, "attic", "hall", "porch")
    output = house.run("pull", "--all")
    assert "no gallery yet" in output
    assert "Still to push to hall: added ben" in output
    assert sorted(entry.name for entry in read_manifest(house.gallery).people) == ["ada", "ben"]
    cellar = BareBoard(house, "cellar")
    cellar.publish("depthid/cellar/status", b"offline", retain=True).result()
    cellar.close()
    house.run("pair", string(house, "cellar"))
    boards = as_json(capsys, "pull", "--all", status=1)["boards"]
    assert [board["device"] for board in boards if board["error"] and board["offline"]] == ["cellar"]
    assert boards[-1]["unpushed"] == ["added ada"]


def test_enroll_and_push_print_json_and_identify_takes_the_paired_gallery(house, demo, capsys):
    pair(house, "hall")
    assert "found, but not named" in house.run("identify", demo / "people/ada/000000.png")
    enrolled = as_json(capsys, "enroll", "ada", demo / "people/ada")
    [entry] = read_manifest(house.gallery).people
    assert (enrolled["id"], enrolled["name"], enrolled["views"]) == (entry.id, "ada", entry.view_count)
    [board] = as_json(capsys, "push")["boards"]
    assert (board["device"], board["error"], board["changes"]) == ("hall", None, ["added ada"])
    assert board["revision"] == read_manifest(house.board_gallery()).revision
    assert '"person": "ada"' in house.run("identify", demo / "people/ada", "--json")
    assert '"ada"' not in house.run("identify", demo / "people/ada", "--json", "--no-gallery")


def test_a_daemon_is_paused_resumed_and_enrolled_at(house, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    daemon = house.daemon()
    house.run("pair", string(house, "hall"))
    assert house.run("pause") == house.run("pause", "--all") == "hall: paused\n"
    house.heard.wait("depthid/hall/health", lambda message: b'"paused"' in message.payload)
    paused = house.heard.messages[-1]
    assert house.run("resume", "--broker", house.broker.url, "--device", "hall") == "hall: resumed\n"
    house.heard.wait("depthid/hall/health", lambda message: b'"streaming"' in message.payload, after=paused)
    enrolled = as_json(capsys, "enroll", "ada")
    assert (enrolled["name"], enrolled["boards"][0]["changes"]) == ("ada", ["added ada"])
    daemon.__exit__(None, None, None)
    house.heard.wait("depthid/hall/status", lambda message: message.payload == b"offline")
    assert "offline" in house.run("pause", status=1)


def test_pause_asks_which_board(house):
    assert "--broker" in house.run("pause", status=1)
    pair(house, "hall", "porch")
    assert "hall, porch" in house.run("pause", status=1)
