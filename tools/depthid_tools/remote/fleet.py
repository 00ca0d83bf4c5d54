"""What the boards say of themselves, in the clear, and how that compares with the laptop's galleries."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import msgspec

from depthid import __version__
from depthid.errors import DepthidError
from depthid.identity.gallery_format import open_gallery
from depthid.service.broker import Broker
from depthid.service.connection import Connection, Message
from depthid.service.payloads import Event, Health
from depthid.service.topics import ANY_DEVICE, ONLINE, check_device, topic

QUIET_S = 0.25  # without a retained message, after which all have come
SETTLING_S = 3.0
# Any client of the broker may write to these topics, so what is kept of them is bounded.
MAX_DEVICES = 1000
MAX_PAYLOAD_BYTES = 16 << 10


class KeyedHealth(Health, frozen=True):
    preview: bool = False
    enrolling: bool = False


@dataclass(frozen=True, slots=True)
class Standing:
    device: str
    status: str  # online, offline or unheard of
    health: KeyedHealth | None
    lags: bool
    notes: list[str]


class Fleet:
    """Follows every device on one broker, until the connection is lost."""

    def __init__(self, broker: Broker, events: deque[tuple[str, Event]] | None = None) -> None:
        self._events = events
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
        return sorted(self._online.copy())

    def standing(self, device: str, revision: str | None) -> Standing:
        """`revision` is that of the gallery which the device should have, if known."""
        status = {True: "online", False: "offline", None: "unheard of"}[self._online.get(device)]
        health = self._health.get(device)
        if health is None:
            return Standing(device, status, None, False, [])
        lags = revision is not None and health.gallery != "loading" and health.gallery_revision != revision
        notes = list(health.problems)
        if health.version != __version__:
            notes.append(f"It runs depthid {health.version}, and this laptop {__version__}.")
        return Standing(device, status, health, lags, notes)

    def _receive(self, message: Message) -> None:
        if message.retained:
            self._retained.set()
        _, device, leaf = message.topic.split("/")
        crowded = len(self._online) + len(self._health) >= 2 * MAX_DEVICES and device not in self._online
        if crowded or not 0 < len(message.payload) <= MAX_PAYLOAD_BYTES:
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


def revision_of(gallery: Path | str | None) -> str | None:
    if not gallery or not Path(gallery).exists():
        return None
    with open_gallery(Path(gallery)) as reader:
        return reader.index.revision
