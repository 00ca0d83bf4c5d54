"""Brokers that limit sizes, qualities of service, or who may publish what."""

import signal
from importlib.resources import files

import pytest

from depthid.cli.doctor.broker import check_broker
from depthid.finding import Severity
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection
from depthid.service.settings import load_settings
from depthid.service.timings import Timings
from tests.broker import TIMEOUT_S, Mosquitto, until
from tests.service.expect import EVENT, MISSED, event, story
from tests.service.mqtt.board import ADA, CONFIG, OLD, running

EXPIRY_S = Timings().event_expiry_s


def findings(url, **flags):
    return list(check_broker(load_settings(None, {"broker": url, "device": "hall", **flags})))


@pytest.mark.parametrize("protocol", ["", OLD])
@pytest.mark.parametrize(
    ("config", "verdict", "words"),
    [
        ("retain_available false", Severity.NOTE, "retains nothing"),
        ("max_qos 0", Severity.NOTE, "only QoS 0"),
        ("max_qos 1", Severity.NOTE, "only QoS 1"),
        ("message_size_limit 1000", Severity.MEND, "only about 1000 bytes"),
        ("max_packet_size 1000", Severity.MEND, "only about 9"),
    ],
)
def test_events_arrive_within_a_limit_and_the_check_names_it(tmp_path, protocol, config, verdict, words):
    with Mosquitto(tmp_path, config=config) as broker, broker.listen() as heard:
        limits = [finding for finding in findings(broker.url + protocol) if finding.subject == "limits"]
        assert [(finding.verdict, words in finding.text) for finding in limits] == [(verdict, True)], limits
        assert not heard.on(EVENT)
        with running(broker.url + protocol, tmp_path) as board:
            connection = board.client.connection
            board.identify()
            assert event(heard, "identified", "ada").json["person_id"] == ADA.id
            board.outbox.flush(EXPIRY_S)
            if "size" in config:
                board.until(lambda: CONFIG in board.problems() and "size limit" in board.problems())
            else:
                heard.wait(CONFIG)
                assert not board.problems()
            assert not connection.lost.is_set()
            assert (heard.on(MISSED), board.outbox.problem) == ([], None)


def test_the_check_passes_the_sample_acl_leaves_nothing_and_fails_another_boards_login(tmp_path, monkeypatch):
    acl = (files("depthid") / "firmware_config/mosquitto.acl").read_text() + "user all\ntopic readwrite #\n"
    monkeypatch.setenv("DEPTHID_PASSWORD", "x")
    monkeypatch.setattr("depthid.service.mqtt.negotiation.FIRST_ECHO_S", 0.3)
    with Mosquitto(tmp_path, users={"depthid-hall": "x", "all": "x"}, acl=acl) as broker:
        assert [finding.verdict for finding in findings(broker.url, username="depthid-hall")] == [Severity.OK] * 3
        assert broker.retained(username="all", password="x") == {}
        for protocol in ("", OLD):
            last = findings(broker.url + protocol, username="depthid-hall", device="porch")[-1]
            assert (last.verdict, last.subject) == (Severity.MEND, "ACL")


@pytest.mark.parametrize("protocol", ["", OLD])
def test_a_denied_event_is_named_and_missed_until_the_acl_allows_it(tmp_path, protocol):
    with Mosquitto(tmp_path, acl=f"topic readwrite #\ntopic deny {EVENT}\n") as broker, broker.listen() as heard:  # noqa: SIM117
        with running(broker.url + protocol, tmp_path) as board:
            board.identify()
            board.client.publish("after", b"").result(TIMEOUT_S)
            board.outbox.flush(0.2)
            board.ahead_s = EXPIRY_S + 1
            assert story(board.until(lambda: heard.on(MISSED))) == [("identified", "ada")]
            assert board.outbox.problem.startswith(EVENT)
            (broker.folder / "acl").write_text("topic readwrite #\n")
            broker.process.send_signal(signal.SIGHUP)
            until(lambda: "Reloading" in (broker.folder / "log").read_text())
            board.identify()
            board.until(lambda: board.outbox.problem is None)


def test_receive_maximum_is_honoured(tmp_path):
    with Mosquitto(tmp_path, config="max_inflight_messages 2") as broker, broker.listen() as heard:  # noqa: SIM117
        with Connection(BrokerConfig.at(broker.url)) as connection:
            broker.freeze()
            receipts = [connection.publish("burst", b"%d" % number, qos=2) for number in range(30)]
            broker.thaw()
            assert [receipt.exception(TIMEOUT_S) for receipt in receipts] == [None] * 30
            until(lambda: len(heard.on("burst")) == 30, 5)
