"""The board's side of a remote enrolment. The views go to the laptop, and nothing of them stays here."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from depthid.errors import DepthidError
from depthid.identity.gallery.model import stored
from depthid.identity.sighting import Sighting
from depthid.service.rpc.messages import Answer, Captured, Done, Progress

if TYPE_CHECKING:
    from depthid.identity.enrolment.guide import Guide
    from depthid.identity.models import Models

ABANDON_S = 5.0  # without a request from the laptop


@dataclass(slots=True)
class _EnrolmentSession:
    session: str
    guide: Guide
    last_request: float

    def progress(self) -> Progress:
        latest = self.guide.progress  # read once, as the frame loop replaces it
        return Progress(latest.hint, latest.covered)


class EnrolmentSessions:
    """Runs one remote enrolment at a time. The frame loop calls `observe`; the server's thread calls the rest."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._enrolment: _EnrolmentSession | None = None
        self._lock = threading.Lock()

    @property
    def active(self) -> bool:
        return self._enrolment is not None

    def observe(self, sightings: Sequence[Sighting], now: float) -> None:
        with self._lock:
            if self._enrolment and not self._enrolment.guide.over(now):
                self._enrolment.guide.see(sightings, now)

    def begin(self, session: str, now: float) -> Answer:
        from depthid.identity.enrolment.collect import ViewCollector
        from depthid.identity.enrolment.guide import Guide

        if self._enrolment and self._enrolment.session != session:
            raise DepthidError("Someone else is being enrolled there. Try again in a moment.")
        self._enrolment = _EnrolmentSession(session, Guide(lambda: ViewCollector(self._models), now), now)
        return self._enrolment.progress()

    def follow(self, session: str, now: float) -> Answer:
        enrolment = self._enrolment
        if not enrolment or enrolment.session != session:
            raise DepthidError("The enrolment paused for too long and was dropped. Start it again.")
        enrolment.last_request = now
        if not enrolment.guide.over(now):
            return enrolment.progress()
        self.end(session)
        views = [(view.codes.tobytes(), stored(view)) for view in enrolment.guide.views()]
        return Captured(self._models.fingerprint, views, enrolment.guide.covered)

    def end(self, session: str) -> Answer:
        with self._lock:
            if self._enrolment and self._enrolment.session == session:
                self._enrolment = None
        return Done()

    def poll(self, now: float) -> None:
        if self._enrolment and now - self._enrolment.last_request > ABANDON_S:
            self.end(self._enrolment.session)
