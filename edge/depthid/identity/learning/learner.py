"""Decides which visits add views. A visit is learned from only if all of these hold:

1. It was named on one unbroken track, with nobody else in view.
2. It matches the *enrolled* views by a wide margin, at a size close to the last one learned. Learned views never
   vouch for one another, so they cannot lead away to another face.
3. That match is not far below the person's other recent visits, as a look-alike's among them would be.
4. The visit before it passed the same tests, and shows the same face.
"""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from msgspec.structs import astuple, replace

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.gallery.format import StoredView
from depthid.identity.gallery.model import stored
from depthid.identity.learning.anchor import Anchor, AnchoredVisit
from depthid.identity.learning.sample import LEAST_FACES, NamedVisit
from depthid.identity.learning.store import MAX_LEARNED_VIEWS, PersonRecord, Records
from depthid.identity.learning.strength import KEPT_MARGINS
from depthid.identity.models import Models
from depthid.identity.people import CODE_LENGTH, REGIONS, Roster, View
from depthid.vision.face import Face

WIDE_MARGIN = 2.0
VISIT_GAP_S = 60.0  # tracks closer together than this are one visit
_VIEW_SLACK = 3.0  # one frame is noisier than the fused faces, and may score this much less than they must
_USUAL_VISITS, _USUAL_SHARE = 3, 0.6
_SCALE_STEP, _SCALES = 1.02, (0.88, 1.25)
_VIEWS_PER_VISIT = 2
_SAME_TURN, _SAME_RANGE = 12.0, 0.2  # degrees, and the log of a ratio of distances, within which views are alike
MAX_PEOPLE_LEARNED = 64  # keeps all learned views within 3 MB


@dataclass(slots=True)
class _Recent:
    """What is remembered of a person's last visits until the daemon stops."""

    time: float = -math.inf
    margins: deque[float] = field(default_factory=lambda: deque(maxlen=_USUAL_VISITS))


class Learner:
    """Keeps a record of each person's named visits, and the learned codes of a roster in step with those records.

    It reads no clock and no file, and is for one thread at a time.
    """

    def __init__(self, models: Models, roster: Roster, records: Records | None = None, *, learn: bool = True) -> None:
        """Unless it is to `learn`, it keeps no views and only notes the strength of matches."""
        self.records: dict[str, PersonRecord] = dict(records or {})
        self._models, self._encoder, self._learn = models, Encoder(models), learn
        self._recent: defaultdict[str, _Recent] = defaultdict(_Recent)
        self.use(roster)

    def use(self, roster: Roster) -> None:
        """Forgets whoever has left the roster or been enrolled afresh, and gives it the others' learned codes."""
        self._roster, self._anchor = roster, Anchor(self._models, roster)
        self._places = {member.id: place for place, member in enumerate(roster.members) if not member.never_name}
        self._recent.clear()
        earlier, self.records = self.records, {}
        for key, record in earlier.items():
            if key in self._places and _continues(record.enrolled, enrolled := self._enrolled(key)):
                self.records[key] = replace(record, enrolled=enrolled)
                try:
                    views = [self._renewed(view) for view in record.views if self._learn]
                except DepthidError:  # a surface cannot be read
                    views = []
                self._set_views(key, views, record.scale)

    def forget(self, person_ids: Collection[str] | None = None) -> int:
        """Drops all that was learned of these people, or of everyone. Returns the number of views."""
        keys = [key for key in self.records if person_ids is None or key in person_ids]
        for key in keys:
            self._roster.learned.pop(key, None)
            self._recent.pop(key, None)
        return sum(len(self.records.pop(key).views) for key in keys)

    def consider(self, visit: NamedVisit, time: float) -> int:
        """Takes a visit that ended at this Unix time. Returns how many views were learned from it."""
        key = visit.member.id
        if key not in self._places:
            return 0
        recent = self._recent[key]
        gap, recent.time = time - visit.seconds - recent.time, time
        if abs(gap) < VISIT_GAP_S:
            return 0
        record = self.records.get(key) or PersonRecord(self._enrolled(key))
        margins = (*record.margins, round(visit.margin, 1))[-KEPT_MARGINS:]
        self.records[key] = replace(record, margins=margins, last_day=date.fromtimestamp(time).toordinal())
        if not self._learn or len(visit.faces) < LEAST_FACES:
            return 0
        anchored = self._anchored(visit.faces, self._places[key], record.scale)
        recent.margins.append(anchored.margin)
        if anchored.margin < WIDE_MARGIN or len(recent.margins) < 2:
            return 0
        ranked = sorted(zip(anchored.face_margins, visit.faces, strict=True), key=lambda pair: -pair[0])
        return self._add(key, [face for margin, face in ranked if margin > WIDE_MARGIN - _VIEW_SLACK], anchored.scale)

    def _anchored(self, faces: Sequence[Face], member: int, scale: float) -> AnchoredVisit:
        scales = [s for s in (scale, scale * _SCALE_STEP, scale / _SCALE_STEP) if _SCALES[0] <= s <= _SCALES[1]]
        return max((self._anchor.match(faces, member, s) for s in scales), key=lambda anchored: anchored.margin)

    def _add(self, key: str, faces: Sequence[Face], scale: float) -> int:
        """Of `faces`, best first, takes the best and those least like it."""
        candidates, new = [self._encoder.view(face) for face in faces], list[View]()
        while candidates and len(new) < _VIEWS_PER_VISIT:
            new.append(max(candidates, key=lambda view: min((_gap(view, other) for other in new), default=0)))
            candidates.remove(new[-1])
        old = self._views(key)
        while len(old) + len(new) > MAX_LEARNED_VIEWS:
            old.pop(0)
        self._set_views(key, old + new, scale)
        if len(self._roster.learned) > MAX_PEOPLE_LEARNED:
            self._set_views(min(self._roster.learned, key=lambda other: self.records[other].last_day), [], 1.0)
        return len(new)

    def _views(self, key: str) -> list[View]:
        pairs = zip(self._roster.learned.get(key, ()), self.records[key].views, strict=True)
        return [View(codes, *astuple(view)) for codes, view in pairs]

    def _set_views(self, key: str, views: Sequence[View], scale: float) -> None:
        self.records[key] = replace(self.records[key], views=tuple(map(stored, views)), scale=scale if views else 1.0)
        if views:
            self._roster.learned[key] = np.array([view.codes for view in views])
        else:
            self._roster.learned.pop(key, None)

    def _renewed(self, view: StoredView) -> View:
        return self._encoder.renew(View(np.empty((REGIONS, CODE_LENGTH), np.int8), *astuple(view)))

    def _enrolled(self, key: str) -> tuple[tuple[int, int], ...]:
        place, starts = self._places[key], self._roster.starts
        return tuple(map(tuple, self._roster.keys[starts[place] : starts[place + 1]].tolist()))


def _continues(before: Sequence[tuple[int, int]], now: Sequence[tuple[int, int]]) -> bool:
    """Enrolling again keeps some views and never leaves fewer; `--replace` keeps none. 0.1.0 drops views' days."""
    return len(now) >= len(before) and any((checksum, day) in now or (checksum, 0) in now for checksum, day in before)


def _gap(first: View, second: View) -> float:
    """Under 1 if the two show the face from about the same place."""
    turn = math.hypot(first.yaw - second.yaw, first.pitch - second.pitch)
    return math.hypot(turn / _SAME_TURN, math.log(first.distance_m / second.distance_m) / _SAME_RANGE)
