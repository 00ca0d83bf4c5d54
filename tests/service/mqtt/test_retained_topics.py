"""What stays on the broker: its expiry, its place, and clearing it."""

import json
import signal
import time
from types import SimpleNamespace

import pytest

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.identity.people import Member
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.payloads import timestamp
from depthid.service.mqtt.topics import HEARTBEAT_S, LIFETIME_S, check_prefix
from depthid_tools.remote import pairings as boards
from depthid_tools.remote.fleet import Fleet
from tests.broker import Mosquitto, free_port, until
from tests.service.expect import EVENT, HEALTH, STATE, STATUS, status, story
from tests.service.mqtt.board import ADA, CONFIG, OLD, Board, running


def test_online_and_who_is_in_view_expire_after_a_power_cut_of_broker_and_board(tmp_path, monkeypatch):
    monkeypatch.setattr("depthid.service.mqtt.client.LIFETIME_S", 3)
    with Mosquitto(tmp_path, config=f"persistence true\npersistence_location {tmp_path}/") as broker:
        with broker.listen() as heard, running(broker.url, tmp_path) as board:
            first = status(heard, "online")
            board.ahead_s = HEARTBEAT_S
            board.poll()
            assert heard.wait(STATE, after=first).index < status(heard, "online", after=first).index
            broker.process.send_signal(signal.SIGUSR1)
            until((tmp_path / "mosquitto.db").exists)
            broker.stop()
        broker.start()
        retained = broker.retained()
        assert retained[STATUS] == b"online"
        entities = json.loads(retained[CONFIG])["components"]
        assert entities[f"in_view_{ADA.id}"]["expire_after"] == entities["unknown"]["expire_after"] == LIFETIME_S
        assert "expire_after" not in entities[f"last_seen_{ADA.id}"]
        until(lambda: time.sleep(0.2) or broker.retained().keys() == {CONFIG, "depthid/hall/pause"}, 10)


def test_a_laptop_takes_online_only_from_a_board_that_is_heard(broker):
    def health(age_s):
        fields = {"sensor": "streaming", "gallery": "none", "gallery_revision": None, "people": 0, "problems": []}
        return json.dumps(fields | {"version": "0", "time": timestamp(time.time() - age_s)}).encode()

    with broker.listen() as heard:
        for device, age_s in (("fresh", 0), ("stale", 3600), ("expired", 3600)):
            heard.publish(f"depthid/{device}/health", health(age_s), retain=True)
            if device != "expired":
                heard.publish(f"depthid/{device}/status", b"online", retain=True)
        clock = SimpleNamespace(now=0)
        fleet = Fleet(BrokerConfig.at(broker.url), clock=lambda: clock.now)

        def statuses():
            return {device: fleet.status(device, None).status for device in fleet.devices()}

        with fleet.connection:
            assert statuses() == {"fresh": "online", "stale": "offline", "expired": "offline"}
            clock.now = LIFETIME_S + 1
            heard.publish("depthid/stale/status", b"online", retain=True)  # only its clock was wrong
            until(lambda: statuses() == {"fresh": "offline", "stale": "online", "expired": "offline"}, 5)


def test_status_fails_for_a_paired_board_that_is_not_online(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    hall = boards.Board("hall", BrokerConfig.at(broker.url), bytes(32), str(tmp_path / "none.gallery"))
    boards.edit_paired(lambda paired: paired.update(hall=hall))
    with broker.listen() as heard:
        heard.publish("depthid/unpaired/status", b"offline", retain=True)
        assert main(["status"]) == 1
        for word, exit_status in ((b"online", 0), (b"offline", 1)):
            heard.publish(STATUS, word, retain=True)
            assert main(["status", "--json"]) == exit_status


def test_a_reload_keeps_missed_events_and_a_new_name_or_prefix_clears_the_old(hall, tmp_path):
    with Mosquitto(tmp_path, acl=f"topic readwrite #\ntopic deny {EVENT}\n") as broker:
        heard = hall.listen(broker)
        hall.show("ada")
        hall.settings.write_text(f'broker = "mqtt://127.0.0.1:{free_port()}"\ndevice = "porch"\n')
        daemon = hall.start(broker, device=None)
        until(lambda: " on track " in daemon.log)

        def reload(more):
            hall.settings.write_text(f'broker = "{broker.url}"\n{more}')
            daemon.process.send_signal(signal.SIGHUP)

        reload('device = "porch"')
        first = heard.wait("depthid/porch/missed")
        assert story([first, heard.wait(first.topic, after=first)]) == [("identified", "ada"), ("left", "ada")]
        heard.wait("depthid/porch/last_seen/+")
        reload('device = "hall"')
        heard.wait(HEALTH, lambda message: EVENT in str(message.json["problems"]))
        assert "porch" not in str(broker.retained())
        reload('device = "hall"\ndiscovery_prefix = "ha/home/"')
        config = heard.wait("ha/home/device/depthid_hall/config")
        assert CONFIG not in broker.retained()
        heard.publish("ha/home/status", b"online")
        heard.wait(config.topic, after=config)


@pytest.mark.parametrize("protocol", ["", OLD])
def test_retire_clears_a_stopped_board_alone_and_only_with_a_login_that_may(tmp_path, capsys, protocol):
    acl = "user board\ntopic readwrite #\nuser laptop\ntopic read #\n"
    login = {"username": "board", "password": "x"}
    with Mosquitto(tmp_path, users={"board": "x", "laptop": "x"}, acl=acl) as broker, broker.listen(**login) as heard:
        board, laptop = (broker.url.replace("//", f"//{user}:x@") + protocol for user in ("board", "laptop"))
        heard.publish("depthid/hall2/status", b"online", retain=True)
        with running(board, tmp_path) as daemon:
            daemon.client.publish_retained(f"depthid/hall/last_seen/{ADA.id}", b"2027")
            heard.wait("depthid/hall/last_seen/+")
            assert main(["retire", "hall", "--broker", board]) == 1
            assert "is online" in capsys.readouterr().err
        assert main(["retire", "hall", "--broker", laptop]) == 1
        assert "board's own login" in capsys.readouterr().err
        assert main(["retire", "hall", "--broker", board]) == 0
        assert broker.retained(**login).keys() == {"depthid/hall2/status"}


def test_people_without_entities_are_a_problem(tmp_path):
    home_assistant = Board("mqtt://127.0.0.1:1", tmp_path).home_assistant
    members = [Member(f"{number:016x}", str(number)) for number in range(101)]
    home_assistant.use(members)
    assert "first 100 of 101" in home_assistant.problem
    home_assistant.use(members[:100])
    assert home_assistant.problem is None


@pytest.mark.parametrize("prefix", ["ha/#", "+", "a b", "/ha", "$SYS", "depthid", "a//b"])
def test_a_prefix_that_is_no_plain_topic_is_refused(prefix):
    with pytest.raises(DepthidError, match="discovery_prefix"):
        check_prefix(prefix)
