"""What the boards say of themselves, in the clear, and how that compares with the laptop's galleries."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from depthid import __version__
from depthid.errors import DepthidError
from depthid.identity.gallery.format import open_gallery
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.payloads import Event, Health
from depthid.service.mqtt.topics import ANY_DEVICE, HEARTBEAT_S, LIFETIME_S, ONLINE, check_device, topic

QUIET_S = 0.25  # without a retained message, after which all have come
SETTLING_S = 3.0
HEARTBEAT_MARGIN_S = 1.0
# Any client of the broker may write to these topics, so what is kept of them is bounded.
MAX_DEVICES = 1000
MAX_PAYLOAD_BYTES = 16 << 10


class KeyedHealth(Health, frozen=True):
    preview: bool = False
    enrolling: bool = False


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    """One device's line in `depthid status`."""

    device: str
    status: str  # online, offline or unheard of
    health: KeyedHealth | None
    lags: bool
    notes: list[str]


class Fleet:
    """Follows every device on one broker, until the connection is lost."""

    def __init__(
        self,
        broker: BrokerConfig,
        events: deque[tuple[str, Event]] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._events, self._clock = events, clock
        self._began = clock()
        self._heard_at: dict[str, float] = {}  # of each device's latest message that the broker had not retained
        self._online: dict[str, bool] = {}
        self._health: dict[str, KeyedHealth] = {}
        self._retained = threading.Event()
        self.connection = Connection(broker, self._receive)
        leaves = ("status", "health") if events is None else ("status", "health", "event")
        try:
            self.connection.subscribe(*(topic(ANY_DEVICE, leaf) for leaf in leaves))
        except DepthidError:
            self.connection.close()
            raise
        deadline = time.monotonic() + SETTLING_S
        while self._retained.wait(QUIET_S) and time.monotonic() < deadline:
            self._retained.clear()

    def devices(self) -> list[str]:
        return sorted(self._online.copy() | self._health.copy())

    def await_heartbeats(self) -> None:
        """Wait as long as a heartbeat takes, but only if what the broker retained leaves a doubt."""
        deadline = self._began + HEARTBEAT_S + HEARTBEAT_MARGIN_S
        while self._clock() < deadline and (not self.connection.limits.retain or any(map(self._stale, self.devices()))):
            if self.connection.lost.wait(QUIET_S):
                return

    def status(self, device: str, revision: str | None) -> DeviceStatus:
        """`revision` is that of the gallery which the device should have, if known."""
        status = self._status(device)
        health = self._health.get(device)
        if health is None:
            return DeviceStatus(device, status, None, False, [])
        lags = revision is not None and health.gallery != "loading" and health.gallery_revision != revision
        notes = list(health.problems)
        if health.version != __version__:
            notes.append(f"It runs depthid {health.version}, and this laptop {__version__}.")
        return DeviceStatus(device, status, health, lags, notes)

    def _status(self, device: str) -> str:
        """A broker that lost power with the board never sends its will, so `online` counts only while repeated."""
        if device not in self._online and device not in self._health:
            return "unheard of"
        silent = self._clock() - self._heard_at.get(device, self._began) > LIFETIME_S
        return "online" if self._online.get(device) and not (silent or self._stale(device)) else "offline"

    def _stale(self, device: str) -> bool:
        """Only a retained `online` speaks for it, beside an old `health`: it is gone, or its clock is wrong."""
        health = self._health.get(device)
        if self._online.get(device) and device not in self._heard_at and health and health.time:
            with suppress(ValueError, OverflowError):
                return time.time() - datetime.fromisoformat(health.time).timestamp() > LIFETIME_S
        return False

    def _receive(self, message: Message) -> None:
        if message.retained:
            self._retained.set()
        _, device, leaf = message.topic.split("/")
        crowded = len(self._online) + len(self._health) >= 2 * MAX_DEVICES and device not in self._online
        if crowded or len(message.payload) > MAX_PAYLOAD_BYTES:
            return
        if not message.payload:  # the device was retired
            for known in (self._online, self._health, self._heard_at):
                known.pop(device, None)
            return
        try:
            check_device(device)
            if leaf == "status":
                self._online[device] = message.payload == ONLINE
            elif leaf == "health":
                self._health[device] = msgspec.json.decode(message.payload, type=KeyedHealth)
            elif self._events is not None and not message.retained:
                self._events.appendleft((device, msgspec.json.decode(message.payload, type=Event)))
        except (DepthidError, ValueError, RecursionError):
            return  # not a depthid daemon's
        if not message.retained and leaf != "event":
            self._heard_at[device] = self._clock()


def revision_of(gallery: Path | str | None) -> str | None:
    if not gallery or not Path(gallery).exists():
        return None
    with open_gallery(Path(gallery)) as reader:
        return reader.manifest.revision
