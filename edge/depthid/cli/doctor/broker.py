"""Tries a broker the way the daemon uses it. Nothing here touches `event`, or disturbs a running daemon."""

import os
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

from depthid.finding import Finding, Severity
from depthid.service.home_assistant import discovery
from depthid.service.mqtt.connection import (
    MAX_MESSAGE_BYTES,
    TIMEOUT_S,
    BrokerError,
    Connection,
    DeniedError,
    Limits,
    Message,
)
from depthid.service.mqtt.negotiation import FIRST_ECHO_S, measure, probe_topic
from depthid.service.mqtt.outbox import EVENT_QOS
from depthid.service.mqtt.topics import topic
from depthid.service.settings import Settings
from depthid.service.timings import DEFAULT_TIMINGS

FOREIGN_DEVICE = "not.a.device"  # no board can have this name
ACL_ADVICE = "Add this board's block from firmware_config/mosquitto.acl to the broker's ACL."


def check_broker(settings: Settings) -> Iterator[Finding]:
    """Raises `BrokerError` if the broker cannot be reached.

    A second daemon of the same name and a denied `event` show only to the daemon, which names them in `health`.
    """
    broker, name = settings.broker, probe_topic(settings.device)
    limits = measure(broker, settings.device)
    inbox: SimpleQueue[Message] = SimpleQueue()
    with Connection(broker, inbox.put, will=(name, b""), limits=limits) as connection:
        yield Finding(Severity.OK, "broker", f"Logged in to {broker}.")
        if failure := _round_trip(connection, inbox, settings.device):
            yield failure
            return
        yield Finding(Severity.OK, "round trip", "A test message, sent as events are, came back.")
        if limits.retain and not _retains(connection, inbox, name):
            advice = "New subscribers see no status until it is next sent. Check the broker's retained messages."
            yield Finding(Severity.MEND, "round trip", f"A retained test message was not kept. {advice}")
        yield from (Finding(Severity.NOTE, "limits", note) for note in limits.notes())
        yield from _size_limit(limits, settings)
        yield _acl_scope(connection, settings.device)


def _round_trip(connection: Connection, inbox: SimpleQueue[Message], device: str) -> Finding | None:
    name, token = probe_topic(device), os.urandom(8).hex().encode()
    try:
        connection.subscribe(name)
        _publish_and_wait(connection, name, token, qos=EVENT_QOS)
    except DeniedError:
        return Finding(Severity.MEND, "ACL", f"This login may not write under {topic(device)}. {ACL_ADVICE}")
    if _receives(inbox, token, retained=False):
        return None
    cause = f"A test message did not come back, so this login may not write or read under {topic(device)}."
    return Finding(Severity.MEND, "ACL", f"{cause} {ACL_ADVICE}")


def _retains(connection: Connection, inbox: SimpleQueue[Message], name: str) -> bool:
    token = os.urandom(8).hex().encode()
    try:
        _publish_and_wait(connection, name, token, retain=True)
        connection.subscribe(name)
        return _receives(inbox, token, retained=True)
    finally:
        _publish_and_wait(connection, name, b"", retain=True)


def _size_limit(limits: Limits, settings: Settings) -> Iterator[Finding]:
    if limits.max_bytes >= MAX_MESSAGE_BYTES:
        return
    broken = []
    if settings.home_assistant and limits.max_bytes < len(discovery.config(settings.device, ())):
        broken.append("Home Assistant's discovery")
    if settings.key:
        broken.append("a laptop's push, pull and live view")
    effect = f"That stops {' and '.join(broken)}." if broken else "Events fit."
    advice = f"Raise its limit (message_size_limit, max_packet_size) to {MAX_MESSAGE_BYTES} or more."
    text = f"The broker takes messages of only about {limits.max_bytes} bytes. {effect} {advice}"
    yield Finding(Severity.MEND if broken else Severity.NOTE, "limits", text)


def _acl_scope(connection: Connection, device: str) -> Finding:
    if not (connection.broker.mqtt5 and connection.limits.max_qos):
        text = f"This login may write under {topic(device)}. The broker does not tell whether it may elsewhere."
        return Finding(Severity.NOTE, "ACL", text)
    try:
        _publish_and_wait(connection, topic(FOREIGN_DEVICE, "doctor"), b"")
    except DeniedError:
        return Finding(Severity.OK, "ACL", f"This login may write under {topic(device)}, and not for other devices.")
    advice = "If others may too, they can forge events; see firmware_config/mosquitto.acl."
    return Finding(Severity.NOTE, "ACL", f"This login may write to any device's topics. {advice}")


def _publish_and_wait(connection: Connection, name: str, payload: bytes, *, qos: int = 1, retain: bool = False) -> None:
    try:
        expiry_s = DEFAULT_TIMINGS.event_expiry_s
        connection.publish(name, payload, qos=qos, retain=retain, expiry_s=expiry_s).result(TIMEOUT_S)
    except TimeoutError:
        raise BrokerError(f"The broker at {connection.broker} does not answer.") from None


def _receives(inbox: SimpleQueue[Message], token: bytes, *, retained: bool) -> bool:
    with suppress(Empty):
        while True:
            message = inbox.get(timeout=FIRST_ECHO_S)
            if (message.payload, message.retained) == (token, retained):
                return True
    return False
