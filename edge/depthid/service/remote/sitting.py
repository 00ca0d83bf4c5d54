"""The board's side of a remote enrolment. The views go to the laptop, and nothing of them stays here."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from depthid.errors import DepthidError
from depthid.identity.gallery import stored
from depthid.identity.sighting import Sighting
from depthid.service.remote.messages import Answer, Captured, Done

if TYPE_CHECKING:
    from depthid.identity.models import Models
    from depthid.service.remote.guidance import Guide

ABANDON_S = 5.0  # without a word from the laptop


@dataclass(slots=True)
class _Sitting:
    session: str
    guide: Guide
    heard: float


class Sittings:
    """One at a time. The frame loop calls `observe`; the rest runs on the unit's own thread."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._sitting: _Sitting | None = None
        self._lock = threading.Lock()

    @property
    def active(self) -> bool:
        return self._sitting is not None

    def observe(self, sightings: Sequence[Sighting], now: float) -> None:
        with self._lock:
            if self._sitting and not self._sitting.guide.over(now):
                self._sitting.guide.see(sightings, now)

    def begin(self, session: str, now: float) -> Answer:
        from depthid.identity.enrol import Enrolment
        from depthid.service.remote.guidance import Guide

        if self._sitting and self._sitting.session != session:
            raise DepthidError("Someone else is being enrolled there. Try again in a moment.")
        self._sitting = _Sitting(session, Guide(lambda: Enrolment(self._models), now), now)
        return self._sitting.guide.progress

    def follow(self, session: str, now: float) -> Answer:
        sitting = self._sitting
        if not sitting or sitting.session != session:
            raise DepthidError("The enrolment paused for too long and was dropped. Start it again.")
        sitting.heard = now
        if not sitting.guide.over(now):
            return sitting.guide.progress
        self.end(session)
        views = [(view.codes.tobytes(), stored(view)) for view in sitting.guide.views()]
        return Captured(self._models.fingerprint, views, sitting.guide.covered)

    def end(self, session: str) -> Answer:
        with self._lock:
            if self._sitting and self._sitting.session == session:
                self._sitting = None
        return Done()

    def tend(self, now: float) -> None:
        if self._sitting and now - self._sitting.heard > ABANDON_S:
            self.end(self._sitting.session)
