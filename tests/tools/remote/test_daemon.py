"""The laptop's commands against the real daemon."""

import json
import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from depthid.errors import DepthidError
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.store import read_gallery
from depthid.identity.people import Person
from depthid.service.rpc.messages import Chunk, Done, Wanted
from depthid_tools.remote.push import GalleryUpload
from depthid_tools.remote.rpc_client import RpcClient
from tests.identity.gallery.galleries import names, person, saved
from tests.service.expect import event, health
from tests.tools.remote.household import files_in


def test_a_push_names_whoever_is_in_view_rightly_and_a_removal_leaves_nothing(house, family):
    ada = family.named("ada")
    family = family.renamed(ada, "Ada Forgettable")
    house.daemon()
    house.run("pair", *house.flags(gallery=saved(house.gallery, family)))
    house.run("push")
    event(house.heard, "identified", "Ada Forgettable")
    health(house.heard, gallery_revision=family.revision)
    assert "LAGS" not in house.run("status")
    assert any(b"Forgettable" in payload for payload in house.broker.retained().values())

    house.run("gallery", "remove", "Ada Forgettable")  # ben moves into her place in the roster
    assert "LAGS" in house.run("status")
    assert "removed Ada Forgettable" in house.run("push")
    health(house.heard, people=2)
    house.heard.wait("depthid/hall/state", lambda message: message.json["unknown"], after=health(house.heard, people=2))
    assert {message.json["person"] for message in house.heard.on("depthid/hall/event")} <= {"Ada Forgettable", None}
    retained = b"".join(topic.encode() + payload for topic, payload in house.broker.retained().items())
    stored = b"".join(path.read_bytes() for path in house.board_gallery().parent.iterdir())
    for remnant in (b"Forgettable", ada.member.id.encode(), ada.views[0].surface, ada.views[0].codes.tobytes()):
        assert remnant not in retained + stored


def test_damage_a_full_disk_a_flood_and_a_kill_each_leave_a_whole_gallery(house, family):
    house.install_gallery(saved(house.gallery, family))
    house.board_gallery().write_bytes(damaged := house.board_gallery().read_bytes()[:-9])
    daemon = house.daemon()
    health(house.heard, gallery="damaged")
    assert "damaged" in house.run("pull", *house.flags(), status=1)
    assert "damaged" in json.loads(house.run("status", "--json", *house.flags()))[0]["notes"][0]
    assert house.board_gallery().read_bytes() == damaged
    assert "replaced a damaged gallery" in house.run("push", *house.flags())

    saved(house.gallery, family.renamed(family.named("ada"), "eve"))
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (len(damaged) // 2, unlimited[1]))
    assert "Check the board's disk" in house.run("push", *house.flags(), status=1)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert read_manifest(house.board_gallery()).revision == family.revision
    assert [name for name in files_in(house.board_gallery().parent) if "gallery" in name] == ["people.gallery"]

    for number in range(500):
        house.heard.publish(f"depthid/hall/request/{number:032x}", b"\x01" + bytes(20_000))
    event(house.heard, "identified", "ada")
    assert daemon.log.count("Refused a request") == 1

    upload = GalleryUpload.of(house.gallery)
    with RpcClient(house.board()) as client:
        client.ask(upload.offer, Wanted)
        client.ask(Chunk(upload.data[:30_000]), Done)
        daemon.kill()
        with pytest.raises(DepthidError, match="offline"):
            client.ask(Chunk(upload.data[30_000:40_000]), Done)
    last = house.heard.messages[-1]
    house.daemon()
    event(house.heard, "identified", "ada", after=last)
    assert [name for name in files_in(house.board_gallery().parent) if "gallery" in name] == ["people.gallery"]


def test_killed_at_a_hundred_points_of_a_push_the_board_has_the_old_gallery_or_the_new(family, tmp_path):
    new = family.renamed(family.named("ada"), "eve")
    (tmp_path / "board").mkdir()
    paths = saved(tmp_path / "old", family), saved(tmp_path / "new", new), tmp_path / "board"
    command = [sys.executable, Path(__file__).with_name("killed_pushes.py"), *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == 100
    assert set(lines) == {f"{gallery.revision} True people.gallery" for gallery in (family, new)}


def test_codes_from_other_models_are_renewed_while_frames_go_on(house, family):
    others = [person(f"person {number}", 16, surface=family.named("ben").views[0].surface) for number in range(10)]
    foreign = [Person(one.member, tuple(replace(v, codes=0 * v.codes) for v in one.views)) for one in family.people]
    gallery = replace(family, models="earlier", people=tuple(foreign)).with_people(others)
    gallery = gallery.with_section("adaptation", b"weights for the earlier models")
    house.daemon()
    house.run("push", *house.flags(gallery=saved(house.gallery, gallery)))
    event(house.heard, "identified", "ada")
    assert "set aside" in health(house.heard, gallery_revision=gallery.revision).json["problems"][0]

    mine = saved(house.folder / "mine", family.renamed(family.named("cy"), "sy"))
    house.run("pull", *house.flags(gallery=mine))
    merged = read_gallery(mine, None)
    assert (merged.models, len(merged.people)) == (family.models, 13)
    assert merged.named("ada").views[0].codes.any()
    assert "set aside" in house.run("gallery", "list", "--gallery", mine)


def test_remote_enrolment_reaches_every_board_that_shares_the_gallery(house, family):
    house.install_gallery(saved(house.folder / "earlier", family.without(family.named("ada"))))
    house.daemon()
    house.bare_board("porch")
    house.bare_board("office")
    for device, gallery in (("hall", None), ("porch", None), ("office", house.folder / "work.gallery")):
        house.run("pair", *house.flags(device, gallery))
    output = house.run("enroll", "Zoë", "--device", "hall")
    assert "[x] " in output
    assert "porch: added ben, added cy, added Zoë" in output
    assert names(read_gallery(house.board_gallery(), None)) == ["Zoë", "ben", "cy"]
    assert not house.board_gallery("office").exists()
    event(house.heard, "identified", "Zoë")
    health(house.heard, enrolling=False, after=health(house.heard, enrolling=True))


def test_a_daemon_without_a_key_takes_no_request(house, family):
    house.daemon(key=False)
    assert "no key" in house.run("push", *house.flags(gallery=saved(house.gallery, family)), status=1)
    assert not house.heard.on("depthid/hall/response/#")
    assert not house.board_gallery().exists()
