"""Holds the faces of the latest unnamed visits, in memory only, so that the owner can say who they were."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from depthid.errors import DepthidError
from depthid.identity.gallery.model import stored
from depthid.identity.models import Models
from depthid.identity.sighting import Sighting
from depthid.service.history.log import DAY_S, stored_visit
from depthid.service.rpc.messages import Captured, DismissReview, Done, FetchReview, ListReview, ReviewList, StoredVisit
from depthid.service.visit import Visit
from depthid.vision.face import Face

MAX_VISITS = 20  # about 40 KB each
_FACES_EACH = 8  # of a track, at 64 KB each until its visit ends
_MAX_TRACKS = 6
_FIRST_INTERVAL_S = 0.05
_HOLD_S = DAY_S - 60  # so that a late poll still drops a face within the day


@dataclass(slots=True)
class _TrackSample:
    """A few faces of a track, spread evenly however long it goes on."""

    faces: list[Face] = field(default_factory=list)
    interval_s: float = _FIRST_INTERVAL_S
    latest: float = float("-inf")

    def offer(self, face: Face, now: float) -> None:
        if now - self.latest >= self.interval_s:
            if len(self.faces) == _FACES_EACH:
                self.faces, self.interval_s = self.faces[::2], 2 * self.interval_s
            self.faces.append(face)
            self.latest = now


@dataclass(frozen=True, slots=True)
class _HeldVisit:
    visit: StoredVisit
    captured: Captured
    seen: float


class ReviewBuffer:
    """The views of the latest unnamed visits. The frame loop calls `observe` and `visit_ended`, which do no real work.

    Views stay apart until a laptop draws their mean, since enrolment must be able to see that two people got mixed.
    """

    def __init__(self, models: Models, *, enabled: bool) -> None:
        self.enabled, self._models = enabled, models
        self._tracks: dict[int, _TrackSample] = {}
        self._ended: deque[tuple[Visit, list[Face], float]] = deque(maxlen=_MAX_TRACKS)
        self._held: dict[str, _HeldVisit] = {}
        self._lock = threading.Lock()

    def observe(self, sightings: Sequence[Sighting], now: float) -> None:
        for sighting in sightings if self.enabled else ():
            sample = self._tracks.pop(sighting.track, None)
            if not sighting.person and (sample or not sighting.face.flaw):
                sample = self._tracks[sighting.track] = sample or _TrackSample()  # so the longest unseen is first
                if not sighting.face.flaw:
                    sample.offer(sighting.face, now)
                if len(self._tracks) > _MAX_TRACKS:
                    self._tracks.pop(next(iter(self._tracks.copy())), None)

    def visit_ended(self, visit: Visit) -> None:
        samples = [sample for track in visit.tracks if (sample := self._tracks.pop(track, None))]
        if samples and not visit.member:
            faces = [face for sample in samples for face in sample.faces]
            step = math.ceil(len(faces) / _FACES_EACH)
            self._ended.append((visit, faces[::step], min(sample.latest for sample in samples)))

    def poll(self, now: float) -> None:
        with self._lock:
            while self._ended:
                self._hold(*self._ended.popleft())
            fresh = [(key, held) for key, held in self._held.items() if now - held.seen < _HOLD_S]
            self._held = dict(fresh[-MAX_VISITS:])
        for track, sample in self._tracks.copy().items():
            if sample.faces and now - sample.latest >= _HOLD_S:
                self._tracks.pop(track, None)

    def clear(self) -> None:
        with self._lock:
            self._tracks, self._held = {}, {}
            self._ended.clear()

    def describe(self, _request: ListReview) -> ReviewList:
        with self._lock:
            return ReviewList(self.enabled, [held.visit for held in self._held.values()])

    def fetch(self, request: FetchReview) -> Captured:
        if held := self._held.get(request.visit):
            return held.captured
        raise DepthidError("It no longer holds that visit's face.")

    def dismiss(self, request: DismissReview) -> Done:
        with self._lock:
            self._held.pop(request.visit, None)
        return Done()

    def _hold(self, visit: Visit, faces: Sequence[Face], seen: float) -> None:
        from depthid.identity.enrolment.collect import ViewCollector

        collector = ViewCollector(self._models)
        for face in faces:
            collector.add([face])
        try:
            views = [(view.codes.tobytes(), stored(view)) for view in collector.usable_views()]
        except DepthidError:  # it could never be enrolled
            return
        captured = Captured(self._models.fingerprint, views, ()).fitted()
        self._held[visit.id] = _HeldVisit(stored_visit(visit), captured, seen)
