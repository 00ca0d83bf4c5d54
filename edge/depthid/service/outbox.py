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

from depthid.service.connection import DeniedError
from depthid.service.link import Link
from depthid.service.payloads import Event, Missed, timestamp
from depthid.service.presence import Change
from depthid.service.topics import topic

EXPIRY_S = 5
MAX_CONFIDENCE = 0.9999  # rounding must not claim certainty
MAX_MISSED = 1000  # some days of a busy hall, in under half a megabyte
MISSED_AT_ONCE = 20  # what a broker takes unconfirmed by default, so a fresh event never waits behind many
# At this level a broker such as mosquitto holds a message until we confirm it a second time. One that froze with
# an event in its socket finds the line cut when it wakes, and so drops the event instead of passing it on late.
EVENT_QOS = 2

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Letter:
    event: Event
    member_id: str | None
    sent_at: float
    receipt: Future[None] | None  # of the attempt under way
    dropped_before: int = 0
    forgotten: bool = False


class Outbox:
    def __init__(self, link: Link, device: str) -> None:
        self._link = link
        self._event_topic, self._missed_topic = topic(device, "event"), topic(device, "missed")
        self._sent: deque[_Letter] = deque()
        self._missed: deque[_Letter] = deque()

    def send(self, change: Change, now: float) -> None:
        seen, member = change.glimpse, change.glimpse.member
        name, member_id = (member.name, member.id) if member else (None, None)
        confidence, distance_m = min(round(float(seen.confidence), 4), MAX_CONFIDENCE), round(seen.distance_m, 2)
        when, event_id = timestamp(time.time()), os.urandom(8).hex()
        event = Event(change.type, name, confidence, seen.track, distance_m, when, event_id, member_id)
        receipt = self._link.publish(self._event_topic, msgspec.json.encode(event), qos=EVENT_QOS, expiry_s=EXPIRY_S)
        self._sent.append(_Letter(event, member_id, now, receipt))
        log.info("%s: %s on track %d.", change.type, f"person {member_id}" if member else "a stranger", seen.track)

    def tend(self, now: float) -> None:
        self._settle_sent(now)
        self._report_missed()

    def keep(self, member_ids: Collection[str]) -> None:
        """Forget what is queued about anyone else."""
        for letter in (*self._sent, *self._missed):
            letter.forgotten |= letter.member_id is not None and letter.member_id not in member_ids
        self._missed = deque(letter for letter in self._missed if not letter.forgotten)

    def flush(self, patience_s: float) -> None:
        deadline = time.monotonic() + patience_s
        while (now := time.monotonic()) < deadline:
            self.tend(now)
            if not (self._link.up and (self._sent or self._missed)):
                break
            wait([letter.receipt for letter in (*self._sent, *self._missed) if letter.receipt], deadline - now)
        if unconfirmed := len(self._sent) + len(self._missed):
            log.warning("The broker never confirmed %d events.", unconfirmed)

    def _settle_sent(self, now: float) -> None:
        while self._sent and (receipt := (letter := self._sent[0]).receipt):
            if not receipt.done():
                if now - letter.sent_at > EXPIRY_S:
                    self._link.abort()  # which fails this receipt and all later ones
                return
            self._sent.popleft()
            if receipt.exception() and not letter.forgotten:
                letter.receipt = None
                self._missed.append(letter)
                if len(self._missed) > MAX_MISSED:
                    oldest = self._missed.popleft()
                    self._missed[0].dropped_before += oldest.dropped_before + 1

    def _report_missed(self) -> None:
        """A letter leaves the queue only once confirmed, so a second outage loses none."""
        while self._missed and (receipt := self._missed[0].receipt):
            if not receipt.done():
                return
            if receipt.exception() and not isinstance(receipt.exception(), DeniedError):
                for letter in self._missed:
                    letter.receipt = None
                return
            self._missed.popleft()
        if self._link.up:
            for letter in islice(self._missed, MISSED_AT_ONCE):
                report = Missed(**msgspec.structs.asdict(letter.event), dropped=letter.dropped_before)
                letter.receipt = self._link.publish(self._missed_topic, msgspec.json.encode(report))
