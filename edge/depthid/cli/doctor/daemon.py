"""What `depthid doctor` learns from a running daemon, through the broker."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

from depthid.finding import Finding, Severity
from depthid.service.mqtt.connection import NO_LIMITS, TIMEOUT_S, Connection, Message
from depthid.service.mqtt.device_report import DeviceReport
from depthid.service.mqtt.negotiation import measure
from depthid.service.mqtt.payloads import Health, SensorState
from depthid.service.mqtt.topics import HEARTBEAT_S, topic
from depthid.service.settings import Settings

RETAINED_S = 0.5  # retained messages follow a subscription at once


def check_daemon(settings: Settings) -> Iterator[Finding]:
    device, health = settings.device, read_health(settings)
    if health is None:
        advice = f"Start it, or see why it stopped: journalctl -u depthid@{device}"
        yield Finding(Severity.NOTE, "daemon", f"Not online at this broker. {advice}")
        return
    yield Finding(Severity.OK, "daemon", f"{health.version} is online; its sensor is {health.sensor}.")
    if health.valid_pixels is not None:
        speed = f"{health.fps:g} frames a second, {health.latency_ms} ms each; " if health.fps else ""
        faces = f"faces since its start: {health.faces_seen} seen, {health.faces_named} named"
        yield Finding(Severity.OK, "daemon", f"{speed}{health.valid_pixels:.0%} of the pixels have a depth; {faces}.")
    if health.sensor == SensorState.PAUSED:
        yield Finding(Severity.NOTE, "daemon", f"Paused. To resume, publish OFF to {topic(device, 'pause', 'set')}.")
    for problem in health.problems:
        yield Finding(Severity.MEND, "daemon", problem)


def connect_within_limits(settings: Settings, receive: Callable[[Message], None]) -> Connection:
    """MQTT 5 announces its limits; under 3.1.1 they must be measured."""
    broker = settings.broker
    return Connection(broker, receive, limits=NO_LIMITS if broker.mqtt5 else measure(broker, settings.device))


def read_health(settings: Settings) -> Health | None:
    """None unless the daemon is online. One that has just started gets a moment to open its sensor."""
    inbox: SimpleQueue[Message] = SimpleQueue()
    report = DeviceReport()
    with connect_within_limits(settings, inbox.put) as connection, suppress(Empty):
        connection.subscribe(topic(settings.device, "health"), topic(settings.device, "status"))
        retains = connection.limits.retain  # if not, both come only with the daemon's next heartbeat
        deadline = time.monotonic() + (TIMEOUT_S if retains else HEARTBEAT_S + 1)
        while (left := deadline - time.monotonic()) > 0:
            starting = report.online and report.health and report.health.sensor == SensorState.STARTING
            report.update(inbox.get(timeout=left if starting or not (retains or report.online) else RETAINED_S))
    return report.health if report.online else None
