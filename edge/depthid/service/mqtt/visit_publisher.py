"""Publishes finished visits, in such a way that a broker which forbids their topic costs no event."""

import logging
import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, wait

import msgspec

from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.connection import DeniedError
from depthid.service.mqtt.payloads import VisitReport, timestamp
from depthid.service.mqtt.topics import topic
from depthid.service.visit import Visit

MAX_WAITING = 200
AT_ONCE = 5  # well within what a broker takes unconfirmed, so an event never waits behind them
MOST_DISCONNECTIONS = 2  # in a row: some brokers answer a forbidden topic by hanging up

log = logging.getLogger(__name__)


class VisitPublisher:
    """The visits that the broker has yet to confirm. Each carries its own times, so it may arrive late."""

    def __init__(self, client: ReconnectingClient, device: str) -> None:
        self._client, self._topic = client, topic(device, "visit")
        self._waiting: deque[VisitReport] = deque(maxlen=MAX_WAITING)
        self._sent: list[tuple[VisitReport, Future[None]]] = []
        self._disconnections = 0
        self.problem: str | None = None

    def add(self, visit: Visit) -> None:
        self._waiting.append(report_of(visit))

    def keep(self, member_ids: Collection[str]) -> None:
        """Forget what is queued about anyone else."""
        kept = {None, *member_ids}
        self._waiting = deque((report for report in self._waiting if report.person_id in kept), MAX_WAITING)
        self._sent = [(report, receipt) for report, receipt in self._sent if report.person_id in kept]

    def poll(self, *, events_pending: bool) -> None:
        """Nothing is sent while an event is under way."""
        if not all(receipt.done() for _, receipt in self._sent):
            return
        self._settle()
        while (
            self._waiting and len(self._sent) < AT_ONCE and self._client.up and not (events_pending or self._given_up)
        ):
            report = self._waiting.popleft()
            self._sent.append((report, self._client.publish(self._topic, msgspec.json.encode(report))))

    def flush(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        self.poll(events_pending=False)
        while self._sent and (left_s := deadline - time.monotonic()) > 0:
            wait([receipt for _, receipt in self._sent], left_s)
            self.poll(events_pending=False)

    @property
    def _given_up(self) -> bool:
        return self._disconnections >= MOST_DISCONNECTIONS

    def _settle(self) -> None:
        sent, self._sent = [(report, receipt.exception()) for report, receipt in self._sent], []
        if lost := [report for report, error in sent if error and not isinstance(error, DeniedError)]:
            self._waiting.extendleft(reversed(lost))
            self._disconnections += 1
            if self._given_up:
                self._report(
                    "The broker hangs up on it, so no more is sent. Allow it in its ACL, then restart depthid."
                )
        elif refusal := next((error for _, error in sent if error), None):
            self._report(str(refusal))
        elif sent:
            self._disconnections, self.problem = 0, None

    def _report(self, cause: str) -> None:
        if self.problem != (problem := f"{self._topic}: {cause}"):
            self.problem = problem
            log.warning("%s", problem)


def report_of(visit: Visit) -> VisitReport:
    name, member_id = (visit.member.name, visit.member.id) if visit.member else (None, None)
    start, end, nearest_m = timestamp(visit.start), timestamp(visit.end), round(visit.nearest_m, 2)
    ways = visit.came_from, visit.went_to
    return VisitReport(visit.id, start, end, visit.outcome, name, member_id, visit.reason, nearest_m, *ways)
