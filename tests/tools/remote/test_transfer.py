"""Pushes and pulls through mosquitto, to the board's RPC server."""

import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.gallery.format import FORMAT, MAX_GALLERY_BYTES, read_manifest
from depthid.identity.gallery.store import read_gallery
from depthid.service.rpc import auth, envelope, messages
from depthid.service.rpc.handlers import transfer
from depthid.service.rpc.keys import Pairing, read_key, write_new_key
from depthid.service.rpc.messages import Answer, Chunk, Describe, Done, GalleryInfo, Offer, Wanted
from depthid_tools.remote import rpc_client
from depthid_tools.remote.pairings import config_folder, paired
from depthid_tools.remote.push import GalleryUpload, push, push_all
from depthid_tools.remote.rpc_client import RefusedError, RpcClient
from tests.broker import Mosquitto, until
from tests.identity.gallery.galleries import names, person, saved
from tests.tools.remote.household import files_in


@pytest.fixture(autouse=True)
def short_notice_wait(monkeypatch):
    monkeypatch.setattr(rpc_client, "NOTICE_S", 0.1)


@pytest.fixture
def joined_by(family):
    surface = family.people[0].views[0].surface
    return lambda *newcomers: family.with_people(person(name, 16, surface=surface) for name in newcomers)


def test_a_large_gallery_passes_a_small_broker_sealed_and_comes_back_whole(house, joined_by):
    board, gallery = house.bare_board(), joined_by(*(f"person {number}" for number in range(20)))
    assert saved(house.gallery, gallery).stat().st_size > 3 * 256_000
    output = house.run("push", *house.flags())
    assert "added ada, added ben" in output
    assert gallery.revision in output
    assert (house.board_gallery().read_bytes(), board.reloads) == (house.gallery.read_bytes(), 1)
    assert stat.S_IMODE(house.board_gallery().stat().st_mode) == 0o600
    house.run("pull", *house.flags(gallery=house.folder / "new laptop"))
    assert (house.folder / "new laptop").read_bytes() == house.gallery.read_bytes()
    traffic = b"".join(message.payload for message in house.heard.messages)
    assert len(traffic) > 3 * 256_000
    for secret in (b"person 1", gallery.people[0].views[0].surface[:32], gallery.people[0].views[0].codes[0].tobytes()):
        assert secret not in traffic
    written = house.board_gallery().stat().st_ino
    assert "no changes" in house.run("push", *house.flags())
    assert house.board_gallery().stat().st_ino == written


def test_unseen_changes_stop_a_push_until_they_are_pulled(house, family, joined_by):
    house.bare_board()
    house.install_gallery(saved(house.folder / "other", joined_by("dee").without(family.named("ben"))))
    saved(house.gallery, joined_by("eve"))
    assert "removed ben, added dee" in house.run("push", *house.flags(), status=1)
    assert files_in(house.board_gallery().parent) == ["people.gallery"]
    assert "Still to push to hall: added eve" in house.run("pull", *house.flags())
    house.run("push", *house.flags())
    assert names(read_gallery(house.board_gallery(), None)) == ["ada", "cy", "dee", "eve"]
    saved(house.gallery, family)
    assert "added ben, removed dee, removed eve" in house.run("push", "--force", *house.flags())


def test_of_two_laptops_at_once_one_wins_and_the_other_is_told(house, joined_by):
    house.bare_board()
    laptops = [house.board(gallery=saved(house.folder / name, joined_by(name))) for name in ("dee", "eve")]
    with ThreadPoolExecutor() as pool:
        loser, winner = sorted(pool.map(lambda board: push_all([board])[0], laptops), key=lambda one: one.stored)
    assert (loser.stored, winner.stored) == (False, True)
    assert f"has not seen: added {names(read_gallery(house.board_gallery(), None))[-1]}" in loser.text


def test_a_push_that_falls_silent_gives_way_and_is_swept_up(house, family, monkeypatch):
    house.bare_board()
    upload = GalleryUpload.of(saved(house.gallery, family))
    with RpcClient(house.board()) as stalled, RpcClient(house.board()) as second:
        stalled.ask(upload.offer, Wanted)
        with pytest.raises(RefusedError, match="busy"):
            second.ask(upload.offer, Wanted, wait_s=0)
        monkeypatch.setattr(transfer, "YIELD_S", 0)
        second.ask(upload.offer, Wanted)
        with pytest.raises(RefusedError, match="dropped"):
            stalled.ask(Chunk(b"late"), Done)
        monkeypatch.setattr(transfer, "ABANDON_S", 0)
        second.ask(Describe(), GalleryInfo)
    until(lambda: not files_in(house.board_gallery().parent))


def test_the_board_itself_refuses_a_bad_gallery(house, family):
    house.bare_board()
    house.install_gallery(saved(house.gallery, family))
    good = GalleryUpload.of(saved(house.folder / "next", family.without(family.named("cy"))))
    bad = {
        "checksum": replace(good, data=good.data[:-1] + bytes([good.data[-1] ^ 1])),
        "cut short": replace(good, data=good.data[:-1]),
        "More was sent": replace(good, data=good.data + b"!"),
        "at most": replace(good, offer=Offer(MAX_GALLERY_BYTES + 1, FORMAT, "", "")),
        "Upgrade depthid on the board": replace(good, offer=Offer(1, FORMAT + 1, "", "")),
        "adapt": GalleryUpload.of(saved(house.folder / "unusable", family.with_section("adaptation", b"noise"))),
        "stored face": GalleryUpload.of(saved(house.folder / "faceless", family.with_person(person("dee")))),
    }
    with RpcClient(house.board()) as client:
        for cause, upload in bad.items():
            with pytest.raises(RefusedError, match=cause):
                push(client, upload)
            assert read_manifest(house.board_gallery()).revision == family.revision


def test_a_gallery_that_is_stored_but_not_in_use_is_no_success(house, family):
    house.bare_board().accepts_gallery = False
    assert "does not use it" in house.run("push", *house.flags(gallery=saved(house.gallery, family)), status=1)


def test_replaying_all_of_an_earlier_push_changes_nothing(house, family):
    house.bare_board()
    house.run("push", "--force", *house.flags(gallery=saved(house.gallery, family)))
    until(lambda: len(house.heard.on("depthid/hall/response/#")) >= 4)
    recorded = house.heard.on("depthid/hall/request/#")
    house.run("gallery", "remove", "ben", "--gallery", house.gallery)
    house.run("push", *house.flags())
    for message in recorded:
        house.heard.publish(message.topic, message.payload)
    assert "no changes" in house.run("pull", *house.flags())
    assert names(read_gallery(house.board_gallery(), None)) == ["ada", "cy"]


def test_sealed_nonsense_is_refused_and_the_session_still_works(house):
    house.bare_board()
    values = st.recursive(st.none() | st.integers(-5, 1 << 63) | st.binary() | st.text(), st.lists, max_leaves=3)
    fields = st.dictionaries(st.sampled_from(["size", "format", "data", "force", "edition", "offset"]), values)
    with RpcClient(house.board()) as client:

        @settings(max_examples=150)
        @given(st.sampled_from(["Offer", "Chunk", "Commit", "Fetch", "Later"]), fields, st.binary(max_size=20))
        def refused(kind, fields, noise):
            for request in ({"type": kind, **fields}, msgspec.Raw(noise or b"\x81\xa1x" + b"\x91" * 100_000)):
                with pytest.raises(RefusedError) as refusal:
                    client.ask(request, Answer)
                assert "its log" not in str(refusal.value)

        refused()
        assert client.ask(Describe(), GalleryInfo).size == 0


def test_a_new_key_shuts_out_the_old_laptop_and_keeps_the_gallery(house, family):
    house.bare_board()
    house.run("pair", *house.flags(gallery=saved(house.gallery, family)))
    house.run("push")
    key = write_new_key(house.key)
    assert "another key" in house.run("pull", status=1)
    assert "depthid pull" in house.run("pair", Pairing(key, "hall", house.broker.url).text())
    assert "no changes" in house.run("pull")


def test_a_fleet_is_served_and_the_offline_board_is_named(house, family):
    saved(house.gallery, family)
    house.heard.publish("depthid/shed/status", b"offline", retain=True)
    devices = [f"board{number}" for number in range(20)]
    for device in devices:
        house.bare_board(device)
    for device in [*devices, "shed"]:
        house.run("pair", *house.flags(device))
    assert "Say which board" in house.run("push", status=1)
    assert "Not pushed to shed (offline)." in house.run("push", "--all", status=1)
    assert {read_manifest(house.board_gallery(device)).revision for device in devices} == {family.revision}


def test_what_the_laptop_remembers_is_private_and_can_be_forgotten(house):
    house.bare_board()
    house.run("pair", Pairing(read_key(house.key)).text(), "--device", "hall", "--broker", house.broker.url)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (config_folder(), config_folder() / "boards.json")]
    assert modes == [0o700, 0o600]
    assert "no gallery yet" in house.run("pull", status=1)
    house.run("pair", "--forget", "hall")
    assert paired() == []


def test_a_login_is_asked_for_once_for_each_broker(house, monkeypatch):
    answers = iter(["laptop", "word"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: next(answers))
    monkeypatch.setattr("depthid_tools.remote.cli.pair.getpass", lambda prompt: next(answers))
    monkeypatch.setattr(rpc_client, "NO_STATUS_S", 0)
    with Mosquitto(house.folder, users={"laptop": "word"}) as strict:
        for device in ("hall", "porch"):
            house.run("pair", Pairing(read_key(house.key), device, strict.url).text())
    assert [(board.broker.username, board.broker.password) for board in paired()] == [("laptop", "word")] * 2


def test_the_first_releases_list_of_boards_opens(house):
    config_folder().mkdir(parents=True)
    (config_folder() / "boards.json").write_text(
        '{"format": 1, "boards": [{"device": "hall", "broker": {"host": "127.0.0.1", "port": 1883, "username": "me"},'
        ' "key": "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=", "gallery": "/people.gallery"}]}'
    )
    (board,) = paired()
    assert (board.device, board.broker.username, board.key) == ("hall", "me", bytes(range(32)))


def test_a_board_never_heard_of_is_no_hang(house, monkeypatch):
    monkeypatch.setattr(rpc_client, "NO_STATUS_S", 0.1)
    assert "offline, or unknown" in house.run("pull", *house.flags("nowhere"), status=1)


def test_a_denied_topic_is_named(house):
    acl = "user laptop\ntopic read depthid/#\n"
    with Mosquitto(house.folder, users={"laptop": "word"}, acl=acl) as strict:
        url = strict.url.replace("//", "//laptop:word@")
        output = house.run("pull", *house.flags(), "--broker", url, status=1)
    assert "depthid/hall/request/#" in output
    assert "denied" in output


@pytest.mark.parametrize(("protocol", "advice"), [(0, "on the board"), (2, "here")])
def test_another_protocol_says_which_side_to_upgrade(house, protocol, advice):
    board = house.bare_board()
    notice = bytes([protocol, envelope.Notice.OTHER_PROTOCOL])
    board.receive = lambda message: board.publish(message.topic.replace("request", "response"), notice)
    assert f"Upgrade depthid {advice}" in house.run("pull", *house.flags(), status=1)


def test_a_restart_under_an_open_session_is_reported(house):
    board = house.bare_board()
    with RpcClient(house.board()) as client:
        board.receive = auth.RequestAuthenticator("hall", lambda: read_key(house.key), board.publish).admit
        with pytest.raises(DepthidError, match="restarted"):
            client.ask(Describe(), GalleryInfo)


def test_a_paused_sensor_is_given_as_the_cause(house):
    house.bare_board().state = "paused"
    with RpcClient(house.board()) as client, pytest.raises(RefusedError, match="pause switch"):
        client.ask(messages.PreviewRequest(), messages.Picture)
