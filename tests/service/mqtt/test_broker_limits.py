"""Brokers that are set up otherwise than mosquitto's defaults, and clients that misbehave on them."""

import json
import signal
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from types import SimpleNamespace

import pytest

from depthid.cli.doctor.broker import check_broker
from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.finding import Severity
from depthid.identity.people import Member
from depthid.service.home_assistant.publisher import HomeAssistantPublisher
from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection
from depthid.service.mqtt.outbox import EVENT_QOS, Outbox
from depthid.service.mqtt.payloads import EventType, timestamp
from depthid.service.mqtt.subscription import BURST, RATE_PER_S, REPORTED_S, SUSPENSION_S, Subscription
from depthid.service.mqtt.topics import HEARTBEAT_S, LIFETIME_S, check_prefix
from depthid.service.pause import PauseSwitch
from depthid.service.presence import LastSeen, PresenceChange
from depthid.service.settings import load_settings
from depthid.service.timings import Timings
from depthid_tools.remote import pairings as boards
from depthid_tools.remote.fleet import Fleet
from tests.broker import TIMEOUT_S, Mosquitto, free_port, until
from tests.service.expect import EVENT, HEALTH, MISSED, STATE, STATUS, event, status, story

EXPIRY_S = Timings().event_expiry_s
OLD = "?protocol=3.1.1"
ADA = Member("00000000000000ad", "ada")
CONFIG = "homeassistant/device/depthid_hall/config"


class Board:
    """The daemon's MQTT side without a sensor. `ahead_s` is added to its clock."""

    def __init__(self, url, folder):
        self.client = ReconnectingClient(BrokerConfig.at(url), "hall", Timings(last_broker_retry_s=0.25))
        self.outbox = Outbox(self.client, "hall")
        self.pause = PauseSwitch(self.client, "hall", folder / "paused")
        self.home_assistant = HomeAssistantPublisher(self.client, "hall", enabled=True, prefix="homeassistant")
        self.home_assistant.use([ADA])
        self.client.publish_retained(STATE, b'{"people":["ada"],"unknown":0}', expires=True)
        self.ahead_s = 0

    def poll(self):
        now = time.monotonic() + self.ahead_s
        self.pause.poll()
        self.home_assistant.poll(now, reconnected=self.client.poll(now))
        self.outbox.poll(now)

    def until(self, condition):
        return until(lambda: self.poll() or condition(), 20)

    def identify(self):
        self.outbox.send(
            PresenceChange(EventType.IDENTIFIED, LastSeen(ADA, 1, 0.99, 0.8, 0)), time.monotonic() + self.ahead_s
        )

    def problems(self):
        return " ".join(self.client.problems(time.monotonic()))


@contextmanager
def running(url, folder):
    board = Board(url, folder)
    board.client.start()
    try:
        board.until(lambda: board.client.up)
        yield board
    finally:
        board.client.close()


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


def test_two_daemons_with_one_name_say_so(broker, tmp_path):
    with running(broker.url, tmp_path) as first, running(broker.url, tmp_path) as second:
        until(lambda: all("also named hall" in board.problems() for board in (first, second)), 20)


def test_a_retained_command_does_not_pause(broker, tmp_path):
    with broker.listen() as heard, running(broker.url, tmp_path) as board:
        heard.publish("depthid/hall/pause/set", b"ON", retain=True)
        board.client.publish("after", b"").result(TIMEOUT_S)  # confirmed behind the command
        board.poll()
        assert not board.pause.on
        heard.publish("depthid/hall/pause/set", b"ON")
        board.until(lambda: board.pause.on)


def test_a_flood_suspends_its_topic_and_events_keep_flowing(broker, tmp_path, monkeypatch):
    monkeypatch.setattr("depthid.service.mqtt.subscription.SUSPENSION_S", 1.0)
    name = "depthid/hall/pause/set"
    junk = bytes([0x30, 2 + len(name) + 4, 0, len(name)]) + name.encode() + b"junk"
    with ExitStack() as stack:
        heard = stack.enter_context(broker.listen(EVENT))
        board = stack.enter_context(running(broker.url, tmp_path))
        sender = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
        sender.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        connection = board.client.connection
        for count in range(1, 11):
            sender.sendall(junk * 10_000)
            board.identify()
            board.until(lambda count=count: len(heard.on(EVENT)) == count)
        assert f"{name} is flooded" in board.problems()
        assert not connection.lost.is_set()
        board.until(lambda: heard.publish(name, b"ON") or board.pause.on)


def test_requests_that_are_answered_are_no_flood(broker):
    client, answers = ReconnectingClient(BrokerConfig.at(broker.url), "hall"), []
    client.subscribe("depthid/hall/request/#", lambda _: answers.append(client.publish("depthid/hall/response/a", b"")))
    client.start()
    with closing(client), broker.listen("nothing") as laptop:
        until(lambda: client.poll(0))
        for _ in range(3 * BURST):
            laptop.publish("depthid/hall/request/a", b"")
        until(lambda: len(answers) == 3 * BURST, 10)


def test_a_subscription_takes_a_burst_and_a_steady_rate_and_no_more():
    subscription = Subscription("a", print)
    assert all(subscription.admit(count / RATE_PER_S) for count in range(10 * BURST))
    assert sum(subscription.admit(200) for _ in range(2 * BURST)) == BURST
    assert not subscription.resume(200 + SUSPENSION_S - 0.1)
    assert subscription.resume(200 + SUSPENSION_S)
    assert subscription.admit(200 + SUSPENSION_S)
    assert subscription.problem(200 + REPORTED_S)
    assert not subscription.problem(201 + REPORTED_S)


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


def test_websocket_addresses_keep_their_path():
    for typed, meant in [("ws://h", "ws://h:80/mqtt"), (f"WSS://u:p@h:8884/a/b{OLD}", f"wss://h:8884/a/b{OLD}")]:
        assert str(BrokerConfig.at(typed)) == str(BrokerConfig.at(meant)) == meant
    for wrong in ("mqtt://h/mqtt", "ws://user:12/34@h", "ws://h/a b"):
        with pytest.raises(DepthidError, match="should read"):
            BrokerConfig.at(wrong)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """As mosquitto's manual makes them: no key usage, and the host only as the common name."""
    folder = tmp_path_factory.mktemp("authority")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -extensions v3_ca {key} -subj /CN=home -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("scheme", ["ws", "wss", "mqtts"])
def test_each_transport_carries_events_also_under_strict_verification(authority, tmp_path, monkeypatch, scheme):
    def strict(*, cafile, default=ssl.create_default_context):
        context = default(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13 on
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    port, trust = free_port(), {}
    config = (
        f"listener {port} 127.0.0.1\nsocket_domain ipv4\nprotocol {'mqtt' if scheme == 'mqtts' else 'websockets'}\n"
    )
    if scheme != "ws":
        config += f"certfile {authority}/server.crt\nkeyfile {authority}/server.key"
        trust = {"ca_file": authority / "ca.crt"}
    with Mosquitto(tmp_path, config=config) as broker:
        url = f"{scheme}://localhost:{port}"
        with broker.listen() as heard:
            connection = Connection(BrokerConfig.at(url, **trust), will=(STATUS, b"offline"))
            connection.publish(EVENT, b"{}", qos=EVENT_QOS).result(TIMEOUT_S)
            heard.wait(EVENT)
            connection.abort()
            status(heard, "offline", timeout=5)
        if trust:
            with pytest.raises(BrokerError, match="Set ca_file"):
                Connection(BrokerConfig.at(url))
            with pytest.raises(BrokerError, match="name that the certificate was made for"):
                Connection(BrokerConfig.at(f"{scheme}://127.0.0.1:{port}", **trust))
