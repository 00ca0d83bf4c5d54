"""WebSockets and TLS."""

import ssl
import subprocess

import pytest

from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection
from depthid.service.mqtt.outbox import EVENT_QOS
from tests.broker import TIMEOUT_S, Mosquitto, free_port
from tests.service.expect import EVENT, STATUS, status
from tests.service.mqtt.board import OLD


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
