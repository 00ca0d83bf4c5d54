"""A board's side of MQTT, for tests that need no sensor."""

import time
from contextlib import contextmanager

from depthid.identity.people import Member
from depthid.service.home_assistant.publisher import HomeAssistantPublisher
from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.outbox import Outbox
from depthid.service.mqtt.payloads import EventType
from depthid.service.pause import PauseSwitch
from depthid.service.presence import LastSeen, PresenceChange
from depthid.service.timings import Timings
from tests.broker import until
from tests.service.expect import STATE

OLD = "?protocol=3.1.1"
ADA = Member("00000000000000ad", "ada")
CONFIG = "homeassistant/device/depthid_hall/config"


class Board:
    """The daemon's MQTT side without a sensor. `ahead_s` is added to its clock."""

    def __init__(self, url, folder):
        self.client = ReconnectingClient(BrokerConfig.at(url), "hall", Timings(last_broker_retry_s=0.25))
        self.outbox = Outbox(self.client, "hall")
        self.pause = PauseSwitch(self.client, "hall", folder / "paused")
        self.home_assistant = HomeAssistantPublisher(self.client, "hall", enabled=True, prefix="homeassistant")
        self.home_assistant.use([ADA])
        self.client.publish_retained(STATE, b'{"people":["ada"],"unknown":0}', expires=True)
        self.ahead_s = 0

    def poll(self):
        now = time.monotonic() + self.ahead_s
        self.pause.poll()
        self.home_assistant.poll(now, reconnected=self.client.poll(now))
        self.outbox.poll(now)

    def until(self, condition):
        return until(lambda: self.poll() or condition(), 20)

    def identify(self):
        self.outbox.send(
            PresenceChange(EventType.IDENTIFIED, LastSeen(ADA, 1, 0.99, 0.8, 0)), time.monotonic() + self.ahead_s
        )

    def problems(self):
        return " ".join(self.client.problems(time.monotonic()))


@contextmanager
def running(url, folder):
    board = Board(url, folder)
    board.client.start()
    try:
        board.until(lambda: board.client.up)
        yield board
    finally:
        board.client.close()
