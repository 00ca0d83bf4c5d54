"""Learning in the daemon. The frame loop only samples named faces; a thread judges them and keeps the file."""

import logging
import queue
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.learning.anchor import views_in
from depthid.identity.learning.learner import Learner
from depthid.identity.learning.sample import NamedVisit, VisitSampler
from depthid.identity.learning.store import Records, delete_records, read_records, recent_matches, write_records
from depthid.identity.learning.strength import RecentMatches
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.extension import ExtensionHost
from depthid.service.timings import DEFAULT_TIMINGS, Timings
from depthid.service.visit import Visit

WRITE_INTERVAL_S = 6 * 3600.0  # spares the SD card; a power cut loses no more than this
POLL_S = 60.0
CLOSING_S = 0.5
MAX_WAITING = 8  # visits, of half a megabyte each

log = logging.getLogger(__name__)


class Learning:
    """An extension that learns from named visits, and keeps what it learns in a file. No failure here stops a name."""

    def __init__(self, host: ExtensionHost, path: Path, *, learn: bool, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._learn = learn
        self._host, self._path, self._clock = host, path, timings.wall_clock
        self._sampler = VisitSampler()
        self._learner: Learner | None = None  # until a gallery has been read
        self._written: Records | None = {}  # what the file holds; None if that is unknown
        self._written_at = -WRITE_INTERVAL_S
        self._problem: str | None = None
        self._lock = threading.Lock()
        self._waiting: queue.SimpleQueue[tuple[NamedVisit, float] | None] = queue.SimpleQueue()
        self._worker = threading.Thread(target=self._work, name="learning", daemon=True)

    def use(self, roster: Roster) -> None:
        """Before the frame loop gets a new roster, and from another thread."""
        with self._guarded():
            if self._learner:
                self._learner.use(roster)
            else:
                enrolled = views_in(self._host.gallery_path)
                self._learner = Learner(self._host.models, roster, enrolled, self._read(), learn=self._learn)
                self._worker.start()
            self._write_if_due(self._learner.records)

    def recent_matches(self) -> list[RecentMatches]:
        with self._lock:
            return recent_matches(self._learner.records if self._learner else {})

    def forget(self, person_ids: Collection[str] | None) -> int:
        """Everyone, if None. Returns the number of views, once they are off the disk."""
        with self._lock:
            if not self._learner:
                raise DepthidError("The board has no usable gallery yet. Push one, and try again.")
            views = self._learner.forget(person_ids)
            self._write_if_due(self._learner.records)
            return views

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        self._queue(self._sampler.observe(sightings, time.monotonic(), self._host.occupancy()))

    def visit_ended(self, visit: Visit) -> None:
        """A track must end even if no further frame comes."""
        self._queue(self._sampler.close(visit.tracks))

    def health(self) -> Mapping[str, object]:
        return {}

    def problems(self) -> Sequence[str]:
        return [self._problem] if self._problem else []

    def close(self) -> None:
        self._queue(self._sampler.end())
        self._waiting.put(None)
        if self._worker.is_alive():
            self._worker.join(CLOSING_S)

    def _queue(self, visits: Sequence[NamedVisit]) -> None:
        for visit in visits:
            if self._waiting.qsize() < MAX_WAITING:
                self._waiting.put((visit, self._clock()))

    def _work(self) -> None:
        assert self._learner
        closing = False
        while not closing:
            visit = None
            with suppress(queue.Empty):
                closing = (visit := self._waiting.get(timeout=POLL_S)) is None
            with self._guarded():
                if visit:
                    self._learner.consider(*visit)
                self._write_if_due(self._learner.records, closing=closing)

    def _read(self) -> Records:
        try:
            self._written = read_records(self._path)
        except (DepthidError, OSError) as error:
            log.warning("Learning starts afresh, as what was learned cannot be read: %s", error)
            self._written = None
        return self._written or {}

    def _write_if_due(self, records: Records, *, closing: bool = False) -> None:
        """What was forgotten leaves the disk at once. Additions wait their turn."""
        now, written = time.monotonic(), self._written
        if records == written:
            return
        forgotten = written is None or any(
            key not in records or (old.views and not records[key].views) or old.enrolled != records[key].enrolled
            for key, old in written.items()
        )
        if not (forgotten or closing or now - self._written_at >= WRITE_INTERVAL_S):
            return
        try:
            write_records(self._path, records)
        except OSError as error:
            self._problem = f"Cannot write {self._path}: {error.strerror}. Check the board's disk."
            if not forgotten:
                return
            delete_records(self._path)  # which works even on a full disk
            self._written = {}
        else:
            self._written, self._written_at, self._problem = dict(records), now, None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:  # the gallery's thread, and this one, must go on
                if not self._problem:
                    log.exception("Learning failed.")
                    self._problem = f"Learning fails ({type(error).__name__}). The log has the cause."
