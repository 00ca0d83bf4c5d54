import json
from concurrent.futures import Future
from unittest.mock import Mock

import pytest

from depthid.service.mqtt.connection import BrokerError
from depthid.service.mqtt.outbox import MAX_MISSED, MISSED_AT_ONCE, Outbox
from depthid.service.mqtt.payloads import EventType
from depthid.service.presence import LastSeen, PresenceChange
from depthid.service.timings import Timings
from tests.service.expect import EVENT, MISSED
from tests.service.sightings import ADA, BEN


class Client:
    """Keeps what its outbox publishes unconfirmed, until the test answers for the broker."""

    up, connection = True, None

    def __init__(self, *members):
        self.subscribe, self.abort, self.unconfirmed = Mock(), Mock(), []
        self.outbox = Outbox(self, "hall", Timings(wall_clock=lambda: 1e9))
        for track, member in enumerate(members):
            self.outbox.send(PresenceChange(EventType.LEFT, LastSeen(member, track, 1.0, 0.8, 0)), 0)

    def publish(self, topic, payload, **_):
        self.unconfirmed.append((json.loads(payload) | {"topic": topic}, receipt := Future()))
        return receipt

    def answer(self, *fields, lost=False):
        answered, self.unconfirmed = self.unconfirmed, []
        for _, receipt in answered:
            receipt.set_exception(BrokerError()) if lost else receipt.set_result(None)
        self.outbox.poll(0)
        return [tuple(message[field] for field in fields) for message, _ in answered]


def test_a_confirmed_event_is_sent_once_with_the_clocks_time():
    client = Client(ADA)
    assert client.answer("topic", "time", "confidence") == [(EVENT, "2001-09-09T01:46:40.000+00:00", 0.9999)]
    assert client.answer() == []


@pytest.mark.parametrize(("now", "aborted"), [(4.9, False), (5.1, True)])
def test_an_overdue_event_ends_the_connection(now, aborted):
    client = Client(ADA)
    client.outbox.poll(now)
    assert client.abort.called == aborted


def test_missed_events_survive_a_second_outage_except_those_of_someone_removed():
    client = Client(ADA, BEN, None)
    client.outbox.keep({BEN.id})
    for _ in range(3):
        client.answer(lost=True)
    assert client.answer("topic", "person") == [(MISSED, "ben"), (MISSED, None)]
    assert client.answer() == []


def test_a_full_queue_drops_the_oldest_events_and_counts_them():
    client = Client(*[ADA] * (MAX_MISSED + 2))
    client.answer(lost=True)
    assert client.answer("track", "dropped") == [(2, 2), *((2 + n, 0) for n in range(1, MISSED_AT_ONCE))]
