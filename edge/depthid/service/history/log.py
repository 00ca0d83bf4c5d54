"""Keeps the history in step with the visits, the gallery and the calendar. The caller passes the time in."""

from __future__ import annotations

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid.service.history.files import DamagedHistoryError, delete_history
from depthid.service.mqtt.payloads import timestamp
from depthid.service.rpc.messages import DescribeHistory, FetchHistory, HistoryInfo, HistoryPage, StoredVisit
from depthid.service.visit import Visit

if TYPE_CHECKING:
    from depthid.service.history.store import HistoryStore

DAY_S = 86_400
BATCH_S = 60.0  # spares the SD card; a power cut loses at most this much
PAGE_ROWS = 600  # with the longest ids, still under `CHUNK_BYTES`

T = TypeVar("T")

log = logging.getLogger(__name__)


def stored_visit(visit: Visit) -> StoredVisit:
    """Someone never to be named is not recorded as the closest member either: that would be a log of their visits."""
    closest = visit.closest if visit.closest and not (visit.member or visit.closest.never_name) else None
    return StoredVisit(
        visit.id, visit.start, visit.end, str(visit.outcome), visit.member.id if visit.member else None,
        visit.reason and str(visit.reason), round(visit.nearest_m, 2), closest.id if closest else None,
        visit.came_from and str(visit.came_from), visit.went_to and str(visit.went_to),
    )  # fmt: skip


class VisitLog:
    """Writes visits in batches, and reads them for the laptop. `add` never waits; the other methods may."""

    def __init__(self, path: Path, days: int, wall_clock: Callable[[], float], *, review: bool = False) -> None:
        self.problem: str | None = None
        self._path, self._days, self._wall_clock, self._review = path, days, wall_clock, review
        self._arrived: deque[StoredVisit] = deque(maxlen=PAGE_ROWS)
        self._unsaved: list[StoredVisit] = []
        self._lost = 0
        self._members: frozenset[str] | None = None
        self._erasure_due = False
        self._write_at, self._expire_at = math.inf, 0.0
        self._lock = threading.Lock()

    def add(self, visit: Visit) -> None:
        if self._days:
            self._arrived.append(stored_visit(visit))

    def keep_only(self, member_ids: frozenset[str]) -> None:
        """The next `poll` erases everyone else."""
        with self._lock:
            if member_ids != self._members:
                self._members, self._erasure_due, self._write_at = member_ids, True, 0.0

    def poll(self, now: float, *, flush: bool = False) -> None:
        with self._lock:
            self._take_arrivals()
            if self._unsaved:
                self._write_at = min(self._write_at, now + BATCH_S)
            if not flush and now < min(self._write_at, self._expire_at):
                return
            self._write_at, self._expire_at = math.inf, now + DAY_S
            try:
                self._repairing(self._write)
                self.problem = None
            except (DepthidError, OSError) as error:
                if not self.problem:
                    log.error("%s", error)
                self.problem, self._write_at = f"Visits are not being saved. {error}", now + BATCH_S

    def describe(self, request: DescribeHistory) -> HistoryInfo:
        since, span, notes = max(request.since, self._oldest()), range(0), []
        with self._lock:
            self._take_arrivals()
            if self._days and self._path.exists():
                try:
                    span, repaired = self._repairing(lambda: (self._store.span(since), self._store.last_repair()))
                    if repaired and repaired >= since:
                        notes.append(f"Its history was damaged, so visits before {timestamp(repaired)} may be missing.")
                except DepthidError as error:
                    notes.append(f"Its saved visits cannot be read. {error}")
            if self._lost:
                notes.append(f"{self._lost} visits were lost because they could not be saved.")
            unsaved = [visit for visit in self._of_members(self._unsaved) if visit.end >= since]
        return HistoryInfo(span.start, span.stop, PAGE_ROWS, self._days, self._review, unsaved, notes)

    def fetch(self, request: FetchHistory) -> HistoryPage:
        with self._lock:
            if not (self._days and self._path.exists()):
                return HistoryPage([])
            positions, since = range(request.first, request.first + PAGE_ROWS), max(request.since, self._oldest())
            try:
                return HistoryPage(self._of_members(self._store.read(positions, since)))
            except DamagedHistoryError:
                self._store.repair(self._wall_clock())  # which renumbers the rows, so the laptop must begin again
                raise

    @cached_property
    def _store(self) -> HistoryStore:
        from depthid.service.history.store import HistoryStore  # SQLite takes 1.4 MB

        return HistoryStore(self._path)

    def _oldest(self) -> float:
        return self._wall_clock() - self._days * DAY_S

    def _take_arrivals(self) -> None:
        while self._arrived:
            self._unsaved.append(self._arrived.popleft())
        self._lost += max(len(self._unsaved) - PAGE_ROWS, 0)
        del self._unsaved[:-PAGE_ROWS]

    def _of_members(self, visits: Iterable[StoredVisit]) -> list[StoredVisit]:
        """Without whoever has been removed, whose last visit ends after that, and whom a failing disk may keep."""
        if self._members is None:
            return list(visits)
        known = {None, *self._members}
        kept = (visit for visit in visits if visit.person_id in known)
        return [visit if visit.closest_id in known else replace(visit, closest_id=None) for visit in kept]

    def _write(self) -> None:
        if not self._days:
            delete_history(self._path)
            return
        if self._path.exists():
            if self._erasure_due and self._members is not None:
                self._store.erase_all_but(self._members)
            self._store.expire(self._oldest())
        self._erasure_due, self._unsaved = False, self._of_members(self._unsaved)
        if self._unsaved:
            self._store.add(self._unsaved)
            self._unsaved = []

    def _repairing(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except DamagedHistoryError:
            log.error("The history in %s is damaged. What can be read of it is kept.", self._path)
            self._store.repair(self._wall_clock())
        return action()
