"""Reads a device's `status` and `health` topics, for the commands that subscribe to them."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import msgspec

from depthid.service.mqtt.connection import Message
from depthid.service.mqtt.payloads import Health
from depthid.service.mqtt.topics import LIFETIME_S, ONLINE


class KeyedHealth(Health, frozen=True):
    """`health` with the fields that only a device with a key adds."""

    preview: bool = False
    enrolling: bool = False


@dataclass(slots=True)
class DeviceReport:
    """What one device last published on `status` and `health`. A field is None until it is known."""

    online: bool | None = None
    health: KeyedHealth | None = None
    has_key: bool | None = None
    heard_at: float | None = None  # of the latest message that the broker had not retained

    def update(self, message: Message, now: float = 0.0) -> None:
        """Takes any of the device's messages, and ignores other topics and a `health` that is not depthid's."""
        kind = message.topic.split("/", 2)[-1]
        if kind == "status":
            self.online = message.payload == ONLINE if message.payload else None
        elif kind == "health":
            try:
                self.has_key = "preview" in msgspec.json.decode(message.payload, type=dict[str, msgspec.Raw])
                self.health = msgspec.json.decode(message.payload, type=KeyedHealth)
            except (ValueError, RecursionError):
                return
        if kind in ("status", "health") and not message.retained:
            self.heard_at = now

    def silent(self, now: float, subscribed_at: float) -> bool:
        """A broker that lost power with the board never sends its will, so `online` counts only while repeated."""
        return now - (subscribed_at if self.heard_at is None else self.heard_at) > LIFETIME_S

    def stale(self) -> bool:
        """Whether there is only a retained `online` beside an old `health`: it is gone, or its clock is wrong."""
        if self.online and self.heard_at is None and self.health and self.health.time:
            with suppress(ValueError, OverflowError):
                return time.time() - datetime.fromisoformat(self.health.time).timestamp() > LIFETIME_S
        return False
