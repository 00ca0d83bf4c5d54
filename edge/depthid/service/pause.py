"""The pause switch. A marker file carries it across restarts."""

import logging
import os
from pathlib import Path

from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.connection import Message
from depthid.service.mqtt.topics import topic

ON, OFF = b"ON", b"OFF"

log = logging.getLogger(__name__)


class PauseSwitch:
    """Takes commands from `pause/set`, and shows its position on `pause`."""

    def __init__(self, client: ReconnectingClient, device: str, marker: Path) -> None:
        self.on = self._requested = marker.exists()
        self.problem: str | None = None
        self._client = client
        self._topic = topic(device, "pause")
        self._marker = marker
        client.subscribe(topic(device, "pause", "set"), self._receive, retain_as_published=True)
        client.publish_retained(self._topic, ON if self.on else OFF)

    def poll(self) -> bool:
        """Carry out the latest command, and say whether that moved the switch."""
        if self._requested == self.on:
            return False
        self.on = not self.on
        log.info("Paused." if self.on else "Resumed.")
        try:
            self._store()
            self.problem = None
        except OSError as error:
            self.problem = f"The pause switch will not survive a restart. {self._marker}: {error.strerror}."
            log.error("%s", self.problem)
        self._client.publish_retained(self._topic, ON if self.on else OFF)
        return True

    def _receive(self, message: Message) -> None:
        command = message.payload.strip().upper()
        if command in (ON, OFF) and not message.retained:  # an old command would come again with every reconnect
            self._requested = command == ON

    def _store(self) -> None:
        if self.on:
            self._marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._marker.touch()
        else:
            self._marker.unlink(missing_ok=True)
        folder = os.open(self._marker.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
