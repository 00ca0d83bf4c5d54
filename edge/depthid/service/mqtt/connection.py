"""One connection to the broker. It never reconnects, so nothing published on it can be sent again later."""

import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from depthid.errors import DepthidError
from depthid.service.mqtt.config import OLD_PROTOCOL, BrokerConfig
from depthid.service.mqtt.paho_client import PahoClient

TIMEOUT_S = 5.0  # for the broker's answer to a connection or subscription
KEEPALIVE_S = 10  # a silent peer is noticed, on either side, within about twice this
MAX_INCOMING_BYTES = 1 << 20  # the broker discards larger messages instead of passing them on
MAX_UNCONFIRMED_BYTES = 4 << 20  # what a stalled broker can make us hold
MESSAGE_COST_BYTES = 4096  # paho's and our bookkeeping, counted against that bound
HEADER_BYTES = 32  # ample for a message's framing and properties
MAX_MESSAGE_BYTES = 128_000  # what depthid asks of a broker; AWS IoT takes little more
MAX_IN_FLIGHT = 20
OLD_PROTOCOL_IN_FLIGHT = 10  # MQTT 3.1.1 announces no Receive Maximum, and HiveMQ's is 10
# By OpenSSL's verification code.
CERTIFICATE_ADVICE = {
    9: "Check this machine's clock.",
    10: "Renew it, or check this machine's clock.",
    **dict.fromkeys((62, 64), "Use the name that the certificate was made for in the broker's address."),
}

T = TypeVar("T")


class BrokerError(DepthidError):
    """The broker cannot be reached, or refused something."""


class LoginError(BrokerError):
    """The broker refused the username or password."""


class DeniedError(BrokerError):
    """The broker's ACL forbids a topic."""


class TooLargeError(DeniedError):
    """A message exceeds the broker's size limit."""


class WillError(BrokerError):
    """The broker refused the will's QoS or retain flag."""


@dataclass(frozen=True, slots=True)
class Limits:
    """What a broker takes. Messages are sent at a lower QoS, or unretained, to stay within it."""

    max_qos: int = 2
    retain: bool = True
    max_bytes: int = MAX_UNCONFIRMED_BYTES
    needs_echo: bool = False  # it reports no refusal, but a message that it accepts can be heard back

    def notes(self) -> list[str]:
        """What is lost by working within them."""
        notes = []
        if self.max_qos < NO_LIMITS.max_qos:
            notes.append(
                f"The broker takes only QoS {self.max_qos}, so if it stalls it can pass an event on late. "
                "Let automations check the event's time."
            )
        if not self.retain:
            notes.append("The broker retains nothing, so a new subscriber waits for the next heartbeat.")
        return notes


NO_LIMITS = Limits()


@dataclass(frozen=True, slots=True)
class Message:
    """A message received from the broker."""

    topic: str
    payload: bytes
    retained: bool  # kept by the broker from before the subscription


class Connection:
    """One MQTT connection, for use from any thread. `receive` is called on the network's thread."""

    def __init__(
        self,
        broker: BrokerConfig,
        receive: Callable[[Message], None] = lambda message: None,
        *,
        client_id: str = "",
        will: tuple[str, bytes] | None = None,
        limits: Limits = NO_LIMITS,
    ) -> None:
        self.broker = broker
        self.limits = limits  # narrowed by those that the broker announces
        self.aborted = False
        self.lost = threading.Event()
        self._receive = receive
        self._lock = threading.Lock()
        self._receipts: dict[int, Future[None]] = {}
        self._unconfirmed_bytes = 0
        self._connack: Future[ReasonCode] = Future()
        self._client = self._configure(client_id, will)
        self._open_socket()
        self._client.loop_start()
        try:
            self._await_connack()
        except BrokerError:
            self.abort()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def subscribe(self, *filters: str, retain_as_published: bool = False) -> None:
        """Returns once the broker has agreed. Only MQTT 5 can mark a live message that was sent as retained."""
        if self.broker.mqtt5:
            options = SubscribeOptions(qos=1, retainAsPublished=retain_as_published)
            _, packet_id = self._client.subscribe([(topic_filter, options) for topic_filter in filters])
        else:
            _, packet_id = self._client.subscribe([(topic_filter, 1) for topic_filter in filters])
        if packet_id is None:
            raise self._lost_error()
        self.await_answer(self._receipt(packet_id))

    def await_answer(self, answer: Future[T]) -> T:
        try:
            return answer.result(TIMEOUT_S)
        except TimeoutError:
            raise BrokerError(f"The broker at {self.broker} does not answer.") from None

    def unsubscribe(self, topic_filter: str) -> None:
        """Never blocks."""
        self._client.unsubscribe(topic_filter)

    def publish(
        self, topic: str, payload: bytes, *, qos: int = 1, retain: bool = False, expiry_s: int | None = None
    ) -> Future[None]:
        """Never blocks. The future ends when the broker confirms, or with a `BrokerError` that says why not."""
        size = len(topic.encode()) + len(payload) + HEADER_BYTES
        if size > self.limits.max_bytes:
            cause = f"The broker at {self.broker} takes {self.limits.max_bytes} bytes; {topic} needs {size}."
            return failed(f"{cause} Raise its size limit.", TooLargeError)
        if self._reserve(size + MESSAGE_COST_BYTES) > MAX_UNCONFIRMED_BYTES:
            self._reserve(-size - MESSAGE_COST_BYTES)
            return failed(f"The broker at {self.broker} is not keeping up.")
        properties = None
        if expiry_s is not None and self.broker.mqtt5:
            properties = _properties(PacketTypes.PUBLISH, MessageExpiryInterval=expiry_s)
        qos, retain = min(qos, self.limits.max_qos), retain and self.limits.retain
        receipt = self._receipt(self._client.publish(topic, payload, qos, retain, properties).mid)
        receipt.add_done_callback(lambda _: self._reserve(-size - MESSAGE_COST_BYTES))
        return receipt

    def close(self) -> None:
        """Disconnect cleanly, so that the will is not sent."""
        self._client.disconnect()
        self.lost.wait(0.2)
        self.abort()

    def abort(self) -> None:
        """Close the socket, and drop whatever is still unsent."""
        self.aborted = True
        if tcp := self._client.tcp_socket():
            with suppress(OSError):
                socket.socket.shutdown(tcp, socket.SHUT_RDWR)  # beneath TLS, whose own shutdown is not thread-safe

    def _configure(self, client_id: str, will: tuple[str, bytes] | None) -> PahoClient:
        broker = self.broker
        protocol = MQTTProtocolVersion.MQTTv5 if broker.mqtt5 else MQTTProtocolVersion.MQTTv311
        client = PahoClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=protocol,
            transport="websockets" if broker.websocket_path else "tcp",
            reconnect_on_failure=False,
        )
        if broker.websocket_path:
            client.ws_set_options(broker.websocket_path)
        client.connect_timeout = TIMEOUT_S
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish, client.on_subscribe = self._on_publish, self._on_subscribe
        client.on_message = self._on_message
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(tls_context(broker))
        if will:
            client.will_set(*will, qos=min(1, self.limits.max_qos), retain=self.limits.retain)
        return client

    def _open_socket(self) -> None:
        broker, client = self.broker, self._client
        limits = _properties(PacketTypes.CONNECT, MaximumPacketSize=MAX_INCOMING_BYTES)
        try:
            client.connect(broker.host, broker.port, KEEPALIVE_S, properties=limits if broker.mqtt5 else None)
            if tcp := client.tcp_socket():
                tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ssl.SSLCertVerificationError as error:
            advice = CERTIFICATE_ADVICE.get(error.verify_code, "Set ca_file to the authority that signed it.")
            cause = error.verify_message.rstrip(".")
            raise BrokerError(f"The certificate of {broker} is not trusted: {cause}. {advice}") from error
        except OSError as error:
            cause = error.strerror or str(error)
            raise BrokerError(f"Cannot reach {broker}: {cause}. Check the address and that it is running.") from error

    def _await_connack(self) -> None:
        reason = self.await_answer(self._connack)
        if reason == "Unsupported protocol version":
            raise BrokerError(f"{self.broker} does not speak MQTT 5. Add ?{OLD_PROTOCOL} to its address.")
        if reason in ("Bad user name or password", "Not authorized"):
            raise LoginError(f"{self.broker} refused the login ({reason}). Check the username and password.")
        if reason in ("Retain not supported", "QoS not supported"):
            raise WillError(f"{self.broker} refused the will ({reason}).")
        if reason.is_failure:
            raise BrokerError(f"{self.broker} refused the connection ({reason}). See its log.")

    def _on_connect(self, _client: Client, _data: None, _flags: Any, reason: ReasonCode, announced: Any) -> None:
        known = self.limits
        self.limits = replace(
            known,
            max_qos=min(known.max_qos, getattr(announced, "MaximumQoS", known.max_qos)),
            retain=known.retain and bool(getattr(announced, "RetainAvailable", True)),
            max_bytes=min(known.max_bytes, getattr(announced, "MaximumPacketSize", known.max_bytes)),
        )
        in_flight = MAX_IN_FLIGHT if self.broker.mqtt5 else OLD_PROTOCOL_IN_FLIGHT
        self._client.limit_in_flight(min(in_flight, getattr(announced, "ReceiveMaximum", in_flight)))
        self._connack.set_result(reason)

    def _on_disconnect(self, client: Client, *_: Any) -> None:
        # These would hold the client in a cycle, and with it all that it never sent, until a full collection.
        client.on_connect = client.on_disconnect = client.on_publish = client.on_subscribe = client.on_message = None
        if not self._connack.done():
            advice = "a client certificate" if self.broker.tls else "TLS (mqtts://) or WebSockets (ws://)"
            self._connack.set_exception(BrokerError(f"{self.broker} hung up before the login. Does it need {advice}?"))
        with self._lock:
            self.lost.set()
            unconfirmed, self._receipts = self._receipts, {}
        for receipt in unconfirmed.values():
            if not receipt.done():
                receipt.set_exception(self._lost_error())

    def _on_publish(self, _client: Client, _data: None, packet_id: int, reason: ReasonCode, _properties: Any) -> None:
        self._settle(packet_id, [reason])

    def _on_subscribe(self, _client: Client, _data: None, packet_id: int, reasons: list[ReasonCode], _: Any) -> None:
        self._settle(packet_id, reasons)

    def _on_message(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        self._receive(Message(message.topic, bytes(message.payload), bool(message.retain)))

    def _settle(self, packet_id: int, reasons: list[ReasonCode]) -> None:
        receipt = self._receipt(packet_id)
        refusal = next((reason for reason in reasons if reason.is_failure), None)
        if refusal and refusal == "Packet too large":
            receipt.set_exception(TooLargeError(f"The message is too large for {self.broker}. Raise its size limit."))
        elif refusal:
            receipt.set_exception(DeniedError(f"{self.broker} denied the topic ({refusal}). Allow it in its ACL."))
        else:
            receipt.set_result(None)

    def _receipt(self, packet_id: int) -> Future[None]:
        """The sender and the broker's answer both ask, in either order; the second takes the receipt away."""
        with self._lock:
            if self.lost.is_set():
                return failed(str(self._lost_error()))
            return self._receipts.pop(packet_id, None) or self._receipts.setdefault(packet_id, Future())

    def _reserve(self, size: int) -> int:
        with self._lock:
            self._unconfirmed_bytes += size
            return self._unconfirmed_bytes

    def _lost_error(self) -> BrokerError:
        return BrokerError(f"Lost the connection to {self.broker}.")


def failed(cause: str, kind: type[BrokerError] = BrokerError) -> Future[None]:
    """The receipt of a message that was never sent."""
    receipt: Future[None] = Future()
    receipt.set_exception(kind(cause))
    return receipt


def tls_context(broker: BrokerConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        # Python 3.13's default, which refuses an authority made by mosquitto's manual for lacking a key usage.
        # The chain, its dates and the host's name are verified without it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if broker.cert_file:
            context.load_cert_chain(broker.cert_file, broker.cert_key_file, password="")  # never prompt
    except OSError as error:
        files = ", ".join(filter(None, (broker.ca_file, broker.cert_file, broker.cert_key_file)))
        raise BrokerError(f"Cannot load {files}: {error.strerror}. Give readable, unencrypted PEM files.") from error
    return context


def _properties(packet_type: int, **values: int) -> Properties:
    properties = Properties(packet_type)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties
