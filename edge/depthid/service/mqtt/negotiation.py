"""Connects within a broker's limits, and finds by trial those that it does not announce."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import (
    MAX_MESSAGE_BYTES,
    TIMEOUT_S,
    BrokerError,
    Connection,
    DeniedError,
    Limits,
    Message,
    TooLargeError,
    WillError,
)
from depthid.service.mqtt.topics import topic

FIRST_ECHO_S = 2.0  # a login that may not read is never answered, and connects this much later
LARGE_ECHO_S = 15.0  # mosquitto 2.0.11 needs 3 s to send the largest message over a WebSocket
POLL_S = 0.02  # how soon a disconnection is noticed
TOKEN_BYTES = 16
SIZE_PRECISION_BYTES = 32


def probe_topic(device: str) -> str:
    """Where no automation listens, and every ACL that lets a board answer a laptop lets it write."""
    return topic(device, "response", "probe")


def connect(
    broker: BrokerConfig, device: str, receive: Callable[[Message], None], *, client_id: str, will: tuple[str, bytes]
) -> Connection:
    """MQTT 5 announces its limits, but only after the will, which may already exceed them."""
    if broker.mqtt5:
        with suppress(WillError):
            return Connection(broker, receive, client_id=client_id, will=will)
    return Connection(broker, receive, client_id=client_id, will=will, limits=measure(broker, device, client_id))


def measure(broker: BrokerConfig, device: str, client_id: str = "") -> Limits:
    """Leaves nothing on the broker. A message beyond a limit may cost the connection, so these have their own."""
    with closing(_Prober(broker, probe_topic(device), client_id)) as prober:
        announced = prober.announced
        qos = next((qos for qos in range(announced.max_qos, 0, -1) if prober.passes(qos=qos)), 0)
        retain = announced.retain and prober.passes(retain=True)
        max_bytes = announced.max_bytes
        if prober.echoes and not prober.passes(size=MAX_MESSAGE_BYTES):
            max_bytes = prober.largest_payload()
        return Limits(qos, retain, max_bytes, needs_echo=prober.echoes and not (broker.mqtt5 and qos))


class _Prober:
    """Sends test messages and listens for them, connecting again whenever the broker hangs up."""

    def __init__(self, broker: BrokerConfig, name: str, client_id: str) -> None:
        self._broker, self._topic, self._client_id = broker, name, client_id
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._connection = self._connect()
        self.announced = self._connection.limits
        self.echoes = self._heard_until_marker(qos=0, timeout_s=FIRST_ECHO_S) is not None

    def close(self) -> None:
        self._connection.close()

    def passes(self, *, qos: int = 0, retain: bool = False, size: int = 0) -> bool:
        """Tries twice, so that a chance disconnection is not taken for a limit."""
        return self._try(qos, retain, size) or self._try(qos, retain, size)

    def largest_payload(self) -> int:
        passed, failed = 0, MAX_MESSAGE_BYTES
        while failed - passed > SIZE_PRECISION_BYTES:
            size = (passed + failed) // 2
            passed, failed = (size, failed) if self._try(0, False, size) else (passed, size)
        return passed

    def _try(self, qos: int, retain: bool, size: int) -> bool:
        if self._connection.lost.is_set():
            self._connection = self._connect()
        payload = b"." * size  # an empty retained message is not kept
        try:
            error = self._connection.publish(self._topic, payload, qos=qos, retain=retain).exception(TIMEOUT_S)
            if isinstance(error, TooLargeError):
                return False
            if error and not isinstance(error, DeniedError):
                raise error
            if not self.echoes:
                self._subscribe(self._connection)  # its answer shows that the broker has not hung up
                return True
        except (BrokerError, TimeoutError):
            self._connection.close()
            return False
        heard = self._heard_until_marker(qos, LARGE_ECHO_S if size else TIMEOUT_S)
        return heard is not None and (size == 0 or payload in heard)

    def _heard_until_marker(self, qos: int, timeout_s: float) -> list[bytes] | None:
        """A broker keeps the order on one topic, so what has not come before the marker was dropped."""
        marker, deadline = os.urandom(TOKEN_BYTES).hex().encode(), time.monotonic() + timeout_s
        self._connection.publish(self._topic, marker, qos=qos)
        heard: list[bytes] = []
        while time.monotonic() < deadline and not self._connection.lost.is_set():
            with suppress(Empty):
                if (payload := self._inbox.get(timeout=POLL_S).payload) == marker:
                    return heard
                heard.append(payload)
        return None

    def _connect(self) -> Connection:
        connection = Connection(self._broker, self._inbox.put, client_id=self._client_id)
        try:
            self._subscribe(connection)
        except BrokerError:
            connection.abort()
            raise
        return connection

    def _subscribe(self, connection: Connection) -> None:
        with suppress(DeniedError):
            connection.subscribe(self._topic)
