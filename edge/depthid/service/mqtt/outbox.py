"""Sends each event once, at once, or else reports it later as missed."""

import logging
import os
import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, wait
from dataclasses import dataclass
from itertools import islice

import msgspec

from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.connection import BrokerError, Connection, DeniedError, Message
from depthid.service.mqtt.payloads import Event, Missed, timestamp
from depthid.service.mqtt.topics import topic
from depthid.service.presence import PresenceChange
from depthid.service.timings import DEFAULT_TIMINGS, Timings

FLUSH_POLL_S = 0.05
MAX_CONFIDENCE = 0.9999  # rounding must not claim certainty
MAX_MISSED = 1000  # some days of a busy entrance, in under half a megabyte
MISSED_AT_ONCE = 20  # what a broker takes unconfirmed by default, so a fresh event never waits behind many
# At this level a broker such as mosquitto holds a message until we confirm it a second time. One that froze with
# an event in its socket finds the connection closed on resuming, and drops the event instead of passing it on late.
EVENT_QOS = 2

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _PendingEvent:
    event: Event
    sent_at: float
    receipt: Future[None] | None  # of the attempt under way
    dropped_before: int = 0
    forgotten: bool = False
    connection: Connection | None = None
    echo: Future[None] | None = None  # awaited where a confirmation does not mean that the event was accepted


class Outbox:
    """The events that the broker has yet to confirm, and those that it missed."""

    def __init__(self, client: ReconnectingClient, device: str, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._client, self._clock, self._expiry_s = client, timings.wall_clock, timings.event_expiry_s
        self._event_topic, self._missed_topic = topic(device, "event"), topic(device, "missed")
        self._sent: deque[_PendingEvent] = deque()
        self._missed: deque[_PendingEvent] = deque()
        self._echoes: dict[bytes, Future[None]] = {}  # by payload
        self.problem: str | None = None
        client.subscribe(self._event_topic, self._note_echo, echo=True)

    def send(self, change: PresenceChange, now: float) -> None:
        seen, member = change.last_seen, change.last_seen.member
        name, member_id = (member.name, member.id) if member else (None, None)
        confidence, distance_m = min(round(float(seen.confidence), 4), MAX_CONFIDENCE), round(seen.distance_m, 2)
        when, event_id = timestamp(self._clock()), os.urandom(8).hex()
        event = Event(change.type, name, confidence, seen.track, distance_m, when, event_id, member_id)
        payload, connection, echo = msgspec.json.encode(event), self._client.connection, None
        if connection and connection.limits.needs_echo:
            echo = self._echoes[payload] = Future[None]()
        receipt = self._client.publish(self._event_topic, payload, qos=EVENT_QOS, expiry_s=self._expiry_s)
        self._sent.append(_PendingEvent(event, now, receipt, connection=connection, echo=echo))
        log.info("%s: %s on track %d.", change.type, f"person {member_id}" if member else "a stranger", seen.track)

    @property
    def busy(self) -> bool:
        """An event is on its way to the broker."""
        return bool(self._sent)

    def poll(self, now: float) -> None:
        self._settle_sent(now)
        self._report_missed()

    def keep(self, member_ids: Collection[str]) -> None:
        """Forget what is queued about anyone else."""
        for pending in (*self._sent, *self._missed):
            pending.forgotten |= pending.event.person_id is not None and pending.event.person_id not in member_ids
        self._missed = deque(pending for pending in self._missed if not pending.forgotten)

    def take_over(self, closed: "Outbox") -> None:
        """Report as missed what an earlier daemon of this process could not deliver."""
        closed._settle_sent(float("inf"))
        for pending in (*closed._missed, *closed._sent):
            self._miss(pending)

    def flush(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while (now := time.monotonic()) < deadline:
            self.poll(now)
            if not (self._client.up and (self._sent or self._missed)):
                break
            receipts = [pending.receipt for pending in (*self._sent, *self._missed) if pending.receipt]
            wait([*receipts, *self._echoes.values()], min(deadline - now, FLUSH_POLL_S))
        if unconfirmed := len(self._sent) + len(self._missed):
            log.warning("The broker never confirmed %d events.", unconfirmed)

    def _settle_sent(self, now: float) -> None:
        while self._sent and (receipt := (pending := self._sent[0]).receipt):
            overdue = now - pending.sent_at > self._expiry_s
            if not receipt.done():
                if overdue:
                    self._client.abort()  # which fails this receipt and all later ones
                return
            error = receipt.exception()
            if not error and pending.connection and pending.echo and not pending.echo.done():
                if not (overdue or pending.connection.lost.is_set()):
                    return
                error = _missing_echo_error(pending.connection)
            self._sent.popleft()
            self._echoes.pop(msgspec.json.encode(pending.event), None)
            self._note_outcome(error)
            if error:
                self._miss(pending)

    def _miss(self, pending: _PendingEvent) -> None:
        if pending.forgotten:
            return
        pending.receipt = pending.connection = pending.echo = None
        self._missed.append(pending)
        if len(self._missed) > MAX_MISSED:
            oldest = self._missed.popleft()
            self._missed[0].dropped_before += oldest.dropped_before + 1

    def _note_outcome(self, error: BaseException | None) -> None:
        """A refusal stays a problem until an event gets through."""
        if error is None:
            self.problem = None
        elif isinstance(error, DeniedError) and self.problem is None:
            self.problem = f"{self._event_topic}: {error}"
            log.warning("%s", self.problem)

    def _note_echo(self, message: Message) -> None:
        if (echo := self._echoes.get(message.payload)) and not echo.done():
            echo.set_result(None)

    def _report_missed(self) -> None:
        """An event leaves the queue only once confirmed, so a second outage loses none."""
        while self._missed and (receipt := self._missed[0].receipt):
            if not receipt.done():
                return
            if receipt.exception() and not isinstance(receipt.exception(), DeniedError):
                for pending in self._missed:
                    pending.receipt = None
                return
            self._missed.popleft()
        if self._client.up:
            for pending in islice(self._missed, MISSED_AT_ONCE):
                report = Missed(**msgspec.structs.asdict(pending.event), dropped=pending.dropped_before)
                pending.receipt = self._client.publish(self._missed_topic, msgspec.json.encode(report))


def _missing_echo_error(connection: Connection) -> BrokerError:
    """Why an event did not come back."""
    if connection.lost.is_set():
        return BrokerError("The connection was lost.")
    if connection.limits.max_qos == 0:
        connection.abort()  # nothing else would show that the broker has stalled
    return DeniedError(f"{connection.broker} did not pass the last event on. Let this login write and read the topic.")
