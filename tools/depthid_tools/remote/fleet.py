"""The boards' unencrypted `status` and `health`, compared with the laptop's galleries."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from depthid import __version__
from depthid.errors import DepthidError
from depthid.identity.gallery.format import open_gallery
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.device_report import DeviceReport, KeyedHealth
from depthid.service.mqtt.topics import ANY_DEVICE, HEARTBEAT_S, check_device, topic

NO_STATUS = "unheard of"  # a fixed value of `status --json`
QUIET_S = 0.25  # without a retained message, after which all have come
SETTLING_S = 3.0
HEARTBEAT_MARGIN_S = 1.0
# Any client of the broker may write to these topics, so what is kept of them is bounded.
MAX_DEVICES = 1000
MAX_PAYLOAD_BYTES = 16 << 10


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    """One device's state, as `depthid status` and the page show it."""

    device: str
    status: str  # online, offline or NO_STATUS
    health: KeyedHealth | None
    lags: bool
    notes: list[str]


class Fleet:
    """Follows every device on one broker, until the connection is lost."""

    def __init__(self, broker: BrokerConfig, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._subscribed_at = clock()
        self._reports: dict[str, DeviceReport] = {}
        self._retained = threading.Event()
        self.connection = Connection(broker, self._receive)
        try:
            self.connection.subscribe(*(topic(ANY_DEVICE, kind) for kind in ("status", "health")))
        except DepthidError:
            self.connection.close()
            raise
        deadline = time.monotonic() + SETTLING_S
        while self._retained.wait(QUIET_S) and time.monotonic() < deadline:
            self._retained.clear()

    def devices(self) -> list[str]:
        return sorted(self._reports.copy())

    def await_heartbeats(self) -> None:
        """Wait as long as a heartbeat takes, but only if what the broker retained leaves a doubt."""
        deadline = self._subscribed_at + HEARTBEAT_S + HEARTBEAT_MARGIN_S
        while self._clock() < deadline:
            stale = any(report.stale() for report in self._reports.copy().values())
            if (self.connection.limits.retain and not stale) or self.connection.lost.wait(QUIET_S):
                return

    def status(self, device: str, revision: str | None) -> DeviceStatus:
        """`revision` is that of the gallery which the device should have, if known."""
        if not (report := self._reports.get(device)):
            return DeviceStatus(device, NO_STATUS, None, False, [])
        gone = report.silent(self._clock(), self._subscribed_at) or report.stale()
        status, health = "online" if report.online and not gone else "offline", report.health
        if health is None:
            return DeviceStatus(device, status, None, False, [])
        lags = revision is not None and health.gallery != "loading" and health.gallery_revision != revision
        notes = list(health.problems)
        if health.version != __version__:
            notes.append(f"It runs depthid {health.version}, and this laptop {__version__}.")
        return DeviceStatus(device, status, health, lags, notes)

    def _receive(self, message: Message) -> None:
        if message.retained:
            self._retained.set()
        device = message.topic.split("/")[1]
        report = self._reports.get(device)
        if (not report and len(self._reports) >= MAX_DEVICES) or len(message.payload) > MAX_PAYLOAD_BYTES:
            return
        if not message.payload:  # the device was retired
            self._reports.pop(device, None)
            return
        with suppress(DepthidError, ValueError, RecursionError):  # not from a depthid daemon
            check_device(device)
            (report := report or DeviceReport()).update(message, self._clock())
            if report.online is not None or report.health:
                self._reports[device] = report


def revision_of(gallery: Path | str | None) -> str | None:
    if not gallery or not Path(gallery).exists():
        return None
    with open_gallery(Path(gallery)) as reader:
        return reader.manifest.revision
