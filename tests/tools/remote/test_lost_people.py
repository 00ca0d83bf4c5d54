"""Slips, backups and damage between a laptop and its boards."""

import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from depthid.errors import DepthidError
from depthid.identity.gallery.format import HEADER
from depthid.identity.gallery.store import edit_gallery, read_gallery
from depthid.sensors.calibration import KINECT_LABEL
from depthid.service.rpc.handlers import transfer
from depthid.service.rpc.messages import Describe, GalleryInfo, Wanted
from depthid_tools.remote.pairings import paired
from depthid_tools.remote.push import GalleryUpload
from depthid_tools.remote.rpc_client import RpcClient
from tests.broker import until
from tests.identity.gallery.galleries import names, person, saved
from tests.tools.remote.household import files_in

EVERYONE = ["ada", "ben", "cy"]


@pytest.fixture
def hall(house, family):
    board = house.bare_board()
    house.run("pair", *house.flags(gallery=saved(house.gallery, family)))
    house.run("push")
    shutil.copy(house.gallery, house.folder / "backup")
    return board


def prune(path, *leaving):
    edit_gallery(path, None, lambda gallery: gallery.without(*map(gallery.named, leaving)), force=True)


def held(path):
    return names(read_gallery(path, None))


def test_a_wipe_takes_force_and_undo_reaches_the_wiped_board(house, hall, family):
    prune(house.gallery, *EVERYONE)
    assert "--force" in house.run("push", status=1)
    assert held(house.board_gallery()) == EVERYONE
    house.run("push", "--force")
    house.run("gallery", "undo")
    assert "added ada, added ben, added cy" in house.run("push")
    assert {one.member for one in read_gallery(house.board_gallery(), None).people} == {
        one.member for one in family.people
    }


def test_removals_by_name_need_no_force_and_hold_after_a_restore(house, hall):
    for _ in range(2):
        house.run("gallery", "remove", *EVERYONE)
        house.run("push")
        assert held(house.board_gallery()) == []
        house.run("gallery", "restore", house.folder / "backup")
        shutil.copy(house.gallery, house.folder / "restored")
        house.run("push")
        assert held(house.board_gallery()) == EVERYONE
    house.run("gallery", "remove", "ada")
    house.run("push")
    assert "removed ada" in house.run("push", "--gallery", house.folder / "restored", status=1)


def test_a_backup_copied_into_place_is_told_to_restore_and_not_to_pull(house, hall):
    house.run("gallery", "remove", "ada", "ben")
    house.run("push")
    shutil.copy(house.folder / "backup", house.gallery)
    refusal = house.run("push", status=1)
    assert "gallery restore" in refusal
    assert "pull" not in refusal
    assert "--force" in house.run("pull", status=1)
    house.run("gallery", "restore", house.gallery)
    house.run("pull")
    house.run("push")
    assert held(house.board_gallery()) == held(house.gallery) == EVERYONE


def test_undoing_a_pull_brings_back_the_removed_and_keeps_the_added(house, hall, family):
    dee = person("dee", surface=family.people[0].views[0].surface)
    house.install_gallery(saved(house.folder / "other", family.without(family.named("ben")).with_person(dee)))
    assert "gallery undo" in house.run("pull")
    house.run("gallery", "undo")
    house.run("push")
    assert held(house.board_gallery()) == [*EVERYONE, "dee"]


def test_a_pull_into_another_gallery_removes_nobody_and_rebinds_nothing(house, hall, family):
    house.bare_board("office")
    work = saved(house.folder / "work.gallery", family.without(family.named("ben")).with_person(person("dee")))
    house.install_gallery(work, "office")
    house.run("pair", *house.flags("office", work))
    assert f"office keeps {work}" in house.run("pull", "--device", "office", "--gallery", house.gallery)
    assert held(house.gallery) == [*EVERYONE, "dee"]
    assert [board.gallery for board in paired()] == [str(house.gallery), str(work)]
    output = house.run("gallery", "remove", "ada", "ben", "--gallery", house.gallery)
    assert f"{work}, the gallery of office, still holds ada." in output


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data[:-9],
        lambda data: data[: HEADER.size] + bytes(512) + data[HEADER.size + 512 :],
        lambda data: b"",
    ],
    ids=["a face", "cut short", "the manifest", "emptied"],
)
def test_damage_does_not_let_an_old_push_bring_back_a_removed_person(house, hall, damage):
    house.run("gallery", "remove", "ben")
    house.run("push")
    house.board_gallery().write_bytes(damage(house.board_gallery().read_bytes()))
    assert "removed ben" in house.run("push", "--gallery", house.folder / "backup", status=1)
    assert "replaced a damaged gallery" in house.run("push")
    assert held(house.board_gallery()) == ["ada", "cy"]


def test_a_push_leaves_no_undo_copy_on_the_board(house, hall, family):
    prune(house.board_gallery(), "ben")
    house.run("gallery", "remove", "ben")
    house.run("push")
    stored = b"".join(path.read_bytes() for path in house.board_gallery().parent.iterdir())
    assert family.named("ben").views[0].surface not in stored


def test_the_laptop_guards_a_board_of_the_first_release_and_a_restore_reaches_it(house, hall, family, monkeypatch):
    def first_releases_check(held, pushed, whole):
        if held.removed - pushed.removed:
            raise DepthidError("It has changes that this gallery has not seen")

    monkeypatch.setattr(transfer, "check_push", first_releases_check)
    monkeypatch.setattr(transfer, "Wanted", lambda chunks, guarded: Wanted(chunks))
    prune(house.gallery, *EVERYONE)
    assert "would remove 3" in house.run("push", status=1)
    house.run("push", "--force")
    assert "gallery restore" in house.run("push", "--gallery", house.folder / "backup", status=1)
    house.run("gallery", "undo")
    assert "0.1.0" not in house.run("push")
    assert held(house.board_gallery()) == EVERYONE

    calibrated = tuple(replace(view, sensor=KINECT_LABEL) for view in family.people[0].views)
    edit_gallery(house.gallery, None, lambda gallery: gallery.with_person(replace(family.people[0], views=calibrated)))
    assert "ignores a Kinect's calibration" in house.run("push")


def test_a_listing_points_out_one_face_twice_and_a_thin_enrolment(house, family):
    ada = family.named("ada")
    double = replace(ada, member=replace(ada.member, id="d0", name="eve"), views=ada.views[:3])
    output = house.run("gallery", "list", "--gallery", saved(house.gallery, family.with_person(double)))
    assert '"ada" and "eve" seem to be one face' in output
    assert "eve" in next(line for line in output.splitlines() if line.startswith("Too few"))


def test_never_name_is_switched_on_and_off(house, hall):
    for state in ("on", "off"):
        house.run("gallery", "never-name", "Ada", state)
        house.run("push")
        assert read_gallery(house.board_gallery(), None).named("ada").member.never_name == (state == "on")


def test_a_partial_upload_that_cannot_be_deleted_is_a_problem_until_it_is_gone(house, family, monkeypatch):
    board = house.bare_board()
    upload = GalleryUpload.of(saved(house.gallery, family))

    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    with RpcClient(house.board()) as client:
        client.ask(upload.offer, Wanted)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", read_only)
            patch.setattr(transfer, "ABANDON_S", 0)
            client.ask(Describe(), GalleryInfo)
            until(board.server.problems)
            assert "Read-only file system" in board.server.problems()[0]
        client.ask(Describe(), GalleryInfo)
    until(lambda: not board.server.problems())
    assert files_in(house.board_gallery().parent) == []


def test_an_unforeseen_error_does_not_end_the_request_thread(house, monkeypatch):
    board = house.bare_board()
    monkeypatch.setattr(transfer.Transfers, "poll", lambda *_: 1 / 0)
    with RpcClient(house.board()) as client:
        assert [client.ask(Describe(), GalleryInfo).size for _ in range(2)] == [0, 0]
    assert "ZeroDivisionError" in board.server.problems()[0]


def test_the_longest_list_of_changes_fits_one_message(house, family):
    house.bare_board()
    one = person("", 1, surface=family.people[0].views[0].surface)
    others = (replace(one, member=replace(one.member, id=f"{n:x}", name=f"{n:03}" + "😀" * 61)) for n in range(500))
    house.run("push", *house.flags(gallery=saved(house.gallery, family.with_people(others))))
    assert max(len(message.payload) + len(message.topic) for message in house.heard.messages) < 128_000
