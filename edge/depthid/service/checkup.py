"""What `depthid doctor` looks at. Nothing here disturbs a running daemon or sets off an automation."""

import stat
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

import msgspec

from depthid.errors import DepthidError
from depthid.finding import Finding, Verdict
from depthid.identity.gallery_format import read_index
from depthid.identity.models import Models
from depthid.kernels.kernel import ahead_of_time_build
from depthid.sensors.checks import check_sensor
from depthid.sensors.sources import is_live, open_clips
from depthid.service.connection import PATIENCE_S, BrokerError, Connection, DeniedError, Message
from depthid.service.payloads import Health, SensorState
from depthid.service.remote.keys import read_key
from depthid.service.settings import Settings
from depthid.service.topics import ONLINE, topic

RETAINED_S = 0.5  # retained messages follow a subscription at once
FOREIGN_DEVICE = "not.a.device"  # no board can have this name


def examine(settings: Settings) -> Iterator[Finding]:
    checks = {"sensor": _sensor, "kernels": _kernels, "gallery": _gallery, "key": _key, "clock": _clock}
    for subject, check in (checks | {"broker": _broker}).items():
        try:
            yield from check(settings)
        except PermissionError as error:
            yield Finding(Verdict.MEND, subject, f"May not read {error.filename}. Run doctor with sudo.")
        except (DepthidError, OSError) as error:
            yield Finding(Verdict.MEND, subject, str(error))


def _sensor(settings: Settings) -> Iterator[Finding]:
    clips = open_clips(settings.source, settings.camera)
    if is_live(settings.source):
        yield from check_sensor(settings.source)
        return
    with closing(clips[0].frames()) as frames:
        next(frames, None)
    yield Finding(Verdict.OK, "sensor", f"{settings.source} is a recording that can be played.")


def _kernels(_: Settings) -> Iterator[Finding]:
    if ahead_of_time_build():
        yield Finding(Verdict.OK, "kernels", "Compiled for this processor.")
    else:
        yield Finding(Verdict.NOTE, "kernels", 'Not compiled, so the start is slow. Run "depthid compile".')


def _gallery(settings: Settings) -> Iterator[Finding]:
    path = settings.gallery
    if not path.exists():
        yield Finding(Verdict.NOTE, "gallery", f'None at {path}, so everyone is unknown. Run "depthid enroll".')
        return
    index = read_index(path)
    yield Finding(Verdict.OK, "gallery", f"{len(index.people)} enrolled, revision {index.revision}.")
    if notice := index.set_aside(Models.load().fingerprint):
        yield Finding(Verdict.NOTE, "gallery", notice)
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield Finding(Verdict.MEND, "gallery", f"Other users can reach the faces in it. Run: chmod 600 {path}")


def _key(settings: Settings) -> Iterator[Finding]:
    if settings.key:
        read_key(settings.key)
        yield Finding(Verdict.OK, "key", "A paired laptop can enrol and push.")
    else:
        yield Finding(Verdict.NOTE, "key", 'None, so no laptop can enrol or push. Make one with "depthid keygen".')


def _clock(_: Settings) -> Iterator[Finding]:
    answer = ""
    with suppress(OSError, subprocess.TimeoutExpired):
        question = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        answer = subprocess.run(question, capture_output=True, text=True, timeout=PATIENCE_S).stdout.strip()
    reading = time.strftime("%Y-%m-%d %H:%M:%S %Z")
    if answer == "yes":
        yield Finding(Verdict.OK, "clock", f"{reading}, synchronised.")
    else:
        advice = "Automations ignore events from a wrong clock. Run: sudo timedatectl set-ntp true"
        yield Finding(Verdict.NOTE, "clock", f"{reading}, not known to be synchronised. {advice}")


def _broker(settings: Settings) -> Iterator[Finding]:
    inbox: SimpleQueue[Message] = SimpleQueue()
    with Connection(settings.broker, inbox.put) as connection:
        yield Finding(Verdict.OK, "broker", f"Logged in to {settings.broker}.")
        yield _acl(connection, settings.device)
        connection.subscribe(topic(settings.device, "health"), topic(settings.device, "status"))
        yield from _daemon(inbox, settings.device)


def _acl(connection: Connection, device: str) -> Finding:
    """The probes go where nobody listens."""
    if not _may_write(connection, topic(device, "response", "doctor")):
        advice = "Add this board's block from firmware_config/mosquitto.acl to the broker's ACL."
        return Finding(Verdict.MEND, "ACL", f"This login may not write under {topic(device)}. {advice}")
    if _may_write(connection, topic(FOREIGN_DEVICE, "doctor")):
        advice = "If others may too, they can forge events; see firmware_config/mosquitto.acl."
        return Finding(Verdict.NOTE, "ACL", f"This login may write to any device's topics. {advice}")
    return Finding(Verdict.OK, "ACL", f"This login may write under {topic(device)}, and not for other devices.")


def _may_write(connection: Connection, name: str) -> bool:
    receipt = connection.publish(name, b"")
    if not wait([receipt], PATIENCE_S).done:
        raise BrokerError(f"The broker at {connection.broker} does not answer.")
    with suppress(DeniedError):
        receipt.result()
        return True
    return False


def _daemon(inbox: SimpleQueue[Message], device: str) -> Iterator[Finding]:
    health = _settled_health(inbox)
    if health is None:
        advice = f"Start it, or see why it stopped: journalctl -u depthid@{device}"
        yield Finding(Verdict.NOTE, "daemon", f"Not online at this broker. {advice}")
        return
    yield Finding(Verdict.OK, "daemon", f"{health.version} is online; its sensor is {health.sensor}.")
    if health.sensor == SensorState.PAUSED:
        yield Finding(Verdict.NOTE, "daemon", f"Paused. To resume, publish OFF to {topic(device, 'pause', 'set')}.")
    for problem in health.problems:
        yield Finding(Verdict.MEND, "daemon", problem)


def _settled_health(inbox: SimpleQueue[Message]) -> Health | None:
    """Of a daemon that is online. One that has just started gets a moment to open its sensor."""
    health, online = None, False
    deadline = time.monotonic() + PATIENCE_S
    with suppress(Empty):
        while (left := deadline - time.monotonic()) > 0:
            starting = online and health and health.sensor == SensorState.STARTING
            message = inbox.get(timeout=left if starting else RETAINED_S)
            if message.topic.endswith("/status"):
                online = message.payload == ONLINE
            else:
                with suppress(msgspec.DecodeError):
                    health = msgspec.json.decode(message.payload, type=Health)
    return health if online else None
