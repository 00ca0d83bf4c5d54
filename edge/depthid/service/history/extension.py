"""Plugs the history and the review into the daemon. A thread of its own does their work, off the frame loop."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from depthid.identity.models import Models
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.gallery_watch import GallerySnapshot
from depthid.service.history.log import VisitLog
from depthid.service.history.review import ReviewBuffer
from depthid.service.mqtt.payloads import GalleryState
from depthid.service.rpc import messages
from depthid.service.settings import Settings
from depthid.service.timings import Timings
from depthid.service.visit import Visit

if TYPE_CHECKING:
    from depthid.service.rpc.server import RpcServer

POLL_S = 0.5
CLOSING_S = 0.4  # for the last batch; the daemon must stop within two seconds

log = logging.getLogger(__name__)


class HistoryExtension:
    """An extension that records each finished visit, and holds unnamed faces if review is on."""

    def __init__(
        self, settings: Settings, models: Models, gallery: Callable[[], GallerySnapshot], timings: Timings
    ) -> None:
        self._settings, self._latest_gallery = settings, gallery
        self.review = ReviewBuffer(models, enabled=settings.review and settings.key is not None)
        file, days = settings.history_file, settings.history_days
        self.visits = VisitLog(file, days, timings.wall_clock, review=self.review.enabled)
        self._gallery: GallerySnapshot | None = None
        self._member_ids = frozenset[str]()
        self._problem: str | None = None
        self._closed = threading.Event()
        self._worker = threading.Thread(target=self._work, name="history", daemon=True)

    def serve(self, server: RpcServer) -> None:
        server.handle(messages.DescribeHistory, self.visits.describe)
        server.handle(messages.FetchHistory, self.visits.fetch)
        server.handle(messages.ListReview, self.review.describe)
        server.handle(messages.FetchReview, self.review.fetch)
        server.handle(messages.DismissReview, self.review.dismiss)

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        self.review.observe(sightings, time.monotonic())

    def visit_ended(self, visit: Visit) -> None:
        self.visits.add(visit)
        self.review.visit_ended(visit)

    def health(self) -> Mapping[str, object]:
        if not self._worker.ident:  # only a daemon that has started asks; on a reload, the former one is then closed
            self._worker.start()
        return {"history_days": self._settings.history_days, "review": self.review.enabled}

    def problems(self) -> Sequence[str]:
        unreachable = self._settings.review and not self.review.enabled
        keyless = 'Review stays off, as no laptop could ask for it. Run "depthid keygen".' if unreachable else None
        return [problem for problem in (self.visits.problem, self._problem, keyless) if problem]

    def close(self) -> None:
        self._closed.set()
        if self._worker.ident:
            self._worker.join(CLOSING_S)

    def _work(self) -> None:
        closed = False
        while not closed:
            closed = self._closed.wait(POLL_S)
            try:
                self._poll(closing=closed)
                self._problem = None
            except Exception as error:  # it would end this thread, and nobody would be erased any more
                if not self._problem:
                    log.exception("Could not keep the history.")
                self._problem = f"Keeping the history fails ({type(error).__name__}). The log has the cause."
        self.review.clear()

    def _poll(self, *, closing: bool) -> None:
        gallery = self._latest_gallery()
        # A gallery that is damaged or missing has removed nobody.
        if gallery is not self._gallery and gallery.state is GalleryState.OK:
            member_ids = frozenset(member.id for member in gallery.roster.members)
            if self._member_ids - member_ids:
                self.review.clear()  # any unnamed face could be the removed person's
            self.visits.keep_only(member_ids)
            self._gallery, self._member_ids = gallery, member_ids
        self.visits.poll(time.monotonic(), flush=closing)
        if not closing:
            self.review.poll(time.monotonic())
