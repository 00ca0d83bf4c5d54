import gc
import subprocess
import weakref

import pytest

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection
from tests.broker import TIMEOUT_S, Mosquitto, until
from tests.service.expect import EVENT, MISSED, event, state, status, story

LOGIN = {"username": "listener", "password": "x"}


def await_logged_events(daemon, count):
    until(lambda: daemon.log.count(" on track ") >= count)


def test_events_that_a_refused_or_absent_broker_missed_come_in_order_and_never_as_events(hall, tmp_path):
    """The daemon's password is refused until the listener is in place, so that the listener hears everything."""
    with Mosquitto(tmp_path, users={"listener": "x"}) as broker:
        broker.stop()
        hall.show("ada")
        daemon = hall.start(broker, "--username", "hall", last_broker_retry_s=1, env={"DEPTHID_PASSWORD": "sesame"})
        await_logged_events(daemon, 1)
        assert "Cannot reach" in daemon.log
        broker.start()
        heard = hall.listen(broker, **LOGIN)
        for count, scene in enumerate(["nobody", "ben", "nobody", "cy"], start=2):
            hall.show(scene)
            await_logged_events(daemon, count)
        until(lambda: "refused the login" in daemon.log)
        broker.set_users({"listener": "x", "hall": "sesame"})
        assert state(heard, "cy").index < status(heard, "online").index
        until(lambda: len(heard.on(MISSED)) == 5)
        visits = [(kind, name) for name in ("ada", "ben", "cy") for kind in ("identified", "left")]
        assert story(heard.on(MISSED)) == visits[:5]
        assert heard.on(EVENT) == []
        assert "sesame" not in daemon.log


def test_a_restarted_broker_gets_the_retained_topics_again(hall, broker):
    hall.start_with_ada(broker, hold_s=0.5)
    before = until(lambda: (found := broker.retained()) and any("last_seen/" in name for name in found) and found)
    broker.stop()
    broker.start()
    heard = hall.listen(broker)
    state(heard, "ada")
    until(lambda: broker.retained().keys() == before.keys())
    hall.show("nobody")
    event(heard, "left", "ada")
    assert story(heard.on(EVENT)) == [("left", "ada")]


def test_an_event_written_to_a_frozen_broker_is_missed_and_not_passed_on_late(hall, broker):
    heard = hall.listen(broker)
    daemon = hall.start(broker, event_expiry_s=1)
    status(heard, "online")
    broker.freeze()
    hall.show("ada")
    until(lambda: "Lost the connection" in daemon.log)
    broker.thaw()
    missed = heard.wait(MISSED)
    assert story([missed]) == [("identified", "ada")]
    assert heard.on(EVENT) == []
    assert heard.on("depthid/hall/state")[-1].json["people"] == ["ada"]
    assert broker.retained()["depthid/hall/status"] == b"online"


def test_a_stalled_broker_cannot_make_a_connection_hold_much(broker):
    with Connection(BrokerConfig.at(broker.url)) as connection:
        broker.freeze()
        receipts = [connection.publish("bulk", bytes(200_000)) for _ in range(100)]
        assert sum(not receipt.done() for receipt in receipts) <= 21
        assert "not keeping up" in str(receipts[-1].exception())
        connection.abort()
        assert "Lost the connection" in str(receipts[0].exception(TIMEOUT_S))


def test_a_lost_connection_is_freed_without_the_garbage_collector(broker):
    gc.disable()
    try:
        connection = Connection(BrokerConfig.at(broker.url))
        connection.publish("a", b"b").result(TIMEOUT_S)
        connection.abort()
        connection = weakref.ref(connection)
        until(lambda: connection() is None)
    finally:
        gc.enable()


def test_a_message_over_the_brokers_limit_fails_alone(tmp_path):
    with (
        Mosquitto(tmp_path, config="max_packet_size 1000") as broker,
        Connection(BrokerConfig.at(broker.url)) as connection,
    ):
        assert "takes 1000 bytes" in str(connection.publish("big", bytes(1000)).exception())
        assert connection.publish("small", bytes(900)).exception(TIMEOUT_S) is None


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each is its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("broker", "client"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        )
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*command.split(), *files], cwd=folder, check=True, capture_output=True)
    return folder


def test_tls_verifies_the_broker_and_presents_a_client_certificate(certificates, tmp_path):
    files = {"cafile": "client.crt", "certfile": "broker.crt", "keyfile": "broker.key"}
    config = "".join(f"{key} {certificates / name}\n" for key, name in files.items()) + "require_certificate true"
    client = {"cert_file": certificates / "client.crt", "cert_key_file": certificates / "client.key"}
    trust = {"ca_file": certificates / "broker.crt"}
    with Mosquitto(tmp_path, config=config) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        with Connection(BrokerConfig.at(url, **trust, **client)) as connection:
            assert connection.publish("hello", b"").exception(TIMEOUT_S) is None
        for wrong, cause in [
            (BrokerConfig.at(url, **client), "not trusted"),
            (BrokerConfig.at(f"mqtts://localhost:{broker.port}", **trust, **client), "mismatch"),
            (BrokerConfig.at(url, **trust), "client certificate|Cannot reach"),
            (BrokerConfig.at(url, ca_file=certificates / "broker.key"), "Cannot load"),
            (BrokerConfig.at(broker.url), "mqtts://"),
        ]:
            with pytest.raises(BrokerError, match=cause):
                Connection(wrong)
