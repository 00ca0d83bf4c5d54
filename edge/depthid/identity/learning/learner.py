"""Decides which visits add views. A visit is learned from only if all of these hold:

1. It was named on one unbroken track, with nobody else in view.
2. It matches the *enrolled* views by a wide margin, at a size close to the last one learned, and nobody else's.
   Learned views never vouch for one another, so they cannot lead away to another face.
3. So did another of the person's last few visits.
4. Its margin is not far below the person's best of the last months, as a look-alike's would be.
"""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.gallery.model import stored
from depthid.identity.learning.anchor import Anchor, AnchoredVisit, EnrolledViews, without_codes
from depthid.identity.learning.sample import LEAST_FACES, NamedVisit
from depthid.identity.learning.store import MAX_LEARNED_VIEWS, PersonRecord, Records
from depthid.identity.learning.strength import KEPT_MARGINS
from depthid.identity.models import Models
from depthid.identity.people import Roster, View
from depthid.vision.face import Face

WIDE_MARGIN = 3.0  # log odds beyond those that a name needs
VISIT_GAP_S = 60.0  # tracks closer together than this are one visit
MAX_PEOPLE_LEARNED = 32  # keeps all that is learned within 3 MB
_VIEW_SLACK = 4.5  # one frame is noisier than the fused faces, and may score this much less than they must
_LAST_VISITS = 5  # of rule 3
_LEAST_SHARE, _DAILY_DECAY = 0.35, 0.995  # of rule 4; the best margin must outlast a holiday, but not a lasting change
_VIEWS_PER_VISIT = 2
_REST_DAYS, _REST_MARGIN = 7, 14.0  # between additions to a full set, while visits are named with this margin
_SAME_TURN, _SAME_RANGE = 12.0, 0.2  # degrees, and the log of a ratio of distances, within which views are alike


@dataclass(slots=True)
class _Recent:
    """What is remembered of a person's last visits until the roster changes."""

    time: float = -math.inf
    passed: deque[bool] = field(default_factory=lambda: deque(maxlen=_LAST_VISITS))


class Learner:
    """Keeps a record of each person's named visits, and the learned codes of a roster in step with those records.

    A person's learned codes are those of their learned views, and of their enrolled views at the size last seen.
    It reads no clock and writes no file, and is for one thread at a time.
    """

    def __init__(
        self, models: Models, roster: Roster, enrolled: EnrolledViews, records: Records | None = None, *,
        learn: bool = True,
    ) -> None:  # fmt: skip
        """Unless it is to `learn`, it keeps no views and only notes the strength of matches."""
        self.records: dict[str, PersonRecord] = dict(records or {})
        self._models, self._encoder, self._enrolled, self._learn = models, Encoder(models), enrolled, learn
        self.use(roster)

    def use(self, roster: Roster) -> None:
        """Forgets whoever has left the roster or been enrolled afresh, and gives it the others' learned codes."""
        self._roster, self._anchor = roster, Anchor(self._models, roster, self._enrolled)
        self._places = {member.id: place for place, member in enumerate(roster.members) if not member.never_name}
        self._recent: defaultdict[str, _Recent] = defaultdict(_Recent)
        self._views: dict[str, Sequence[View]] = {}
        self.records = {
            key: replace(record, enrolled=self._keys(key))
            for key, record in self.records.items()
            if key in self._places and _continues(record.enrolled, self._keys(key))
        }
        for key, record in self.records.items():
            try:
                views = [self._encoder.renew(without_codes(view)) for view in record.views if self._learn]
                self._set_views(key, views, record.growth)
            except DepthidError:  # a surface cannot be read
                self._set_views(key, ())

    def forget(self, person_ids: Collection[str] | None = None) -> int:
        """Drops all that was learned of these people, or of everyone. Returns the number of views."""
        keys = [key for key in self.records if person_ids is None or key in person_ids]
        count = sum(len(self.records[key].views) for key in keys)
        for key in keys:
            self._set_views(key, ())
            self._recent.pop(key, None)
            del self.records[key]
        return count

    def consider(self, visit: NamedVisit, time: float) -> int:
        """Takes a visit that ended at this Unix time. Returns how many views were learned from it."""
        key, day = visit.member.id, date.fromtimestamp(time).toordinal()
        if key not in self._places:
            return 0
        recent = self._recent[key]
        gap, recent.time = time - visit.seconds - recent.time, time
        if abs(gap) < VISIT_GAP_S:
            return 0
        record = self.records.get(key) or PersonRecord(self._keys(key))
        margins = (*record.margins, round(visit.margin, 1))[-KEPT_MARGINS:]
        best = record.best_margin * _DAILY_DECAY ** max(0, day - record.last_day)
        self.records[key] = replace(record, margins=margins, last_day=day, best_margin=best)
        if not self._learn or len(visit.faces) < LEAST_FACES or _resting(record, visit, day):
            return 0
        anchored, confirmed = self._anchored(visit, record.growth), any(recent.passed)
        recent.passed.append(anchored is not None and anchored.margin >= max(WIDE_MARGIN, _LEAST_SHARE * best))
        if not (anchored and recent.passed[-1]):
            return 0
        self.records[key] = replace(self.records[key], best_margin=max(best, anchored.margin))
        if not confirmed:
            return 0
        ranked = sorted(zip(anchored.face_margins, visit.faces, strict=True), key=lambda pair: -pair[0])
        faces = [face for margin, face in ranked if margin > WIDE_MARGIN - _VIEW_SLACK]
        return self._add(key, faces, anchored.growth, day) if faces else 0

    def _anchored(self, visit: NamedVisit, growth: int) -> AnchoredVisit | None:
        try:
            return self._anchor.match(visit.faces, self._places[visit.member.id], growth)
        except DepthidError:  # the gallery has just changed, and a new roster is on its way
            return None

    def _add(self, key: str, faces: Sequence[Face], growth: int, day: int) -> int:
        """Of `faces`, best first, takes the best and those seen from furthest away from it. The oldest views go."""
        chosen, rest = [faces[0]], list(faces[1:])
        while rest and len(chosen) < _VIEWS_PER_VISIT:
            chosen.append(rest.pop(int(np.argmax([min(_gap(face, other) for other in chosen) for face in rest]))))
        views = [*self._views.get(key, ()), *map(self._encoder.view, chosen)][-MAX_LEARNED_VIEWS:]
        self.records[key] = replace(self.records[key], learned_day=day)
        self._set_views(key, views, growth)
        if len(self._views) > MAX_PEOPLE_LEARNED:
            self._set_views(min(self._views, key=lambda other: self.records[other].last_day), ())
        return len(chosen)

    def _set_views(self, key: str, views: Sequence[View], growth: int = 0) -> None:
        place = self._places[key]
        learned = {other: codes for other, codes in self._roster.learned.by_place.items() if other != place}
        self._views.pop(key, None)
        if views:
            learned[place] = np.concatenate([self._anchor.codes(place, growth), [view.codes for view in views]])
            self._views[key] = views
        self.records[key] = replace(self.records[key], views=tuple(map(stored, views)), growth=growth if views else 0)
        self._roster.learned.by_place = learned

    def _keys(self, key: str) -> tuple[tuple[int, int], ...]:
        place, starts = self._places[key], self._roster.starts
        return tuple(map(tuple, self._roster.keys[starts[place] : starts[place + 1]].tolist()))


def _continues(before: Sequence[tuple[int, int]], now: Sequence[tuple[int, int]]) -> bool:
    """Enrolling again keeps some views and never leaves fewer; `--replace` keeps none. 0.1.0 drops views' days."""
    return len(now) >= len(before) and any((checksum, day) in now or (checksum, 0) in now for checksum, day in before)


def _resting(record: PersonRecord, visit: NamedVisit, day: int) -> bool:
    full = len(record.views) == MAX_LEARNED_VIEWS
    return full and visit.margin >= _REST_MARGIN and 0 <= day - record.learned_day < _REST_DAYS


def _gap(first: Face, second: Face) -> float:
    """Under 1 if the two are seen from about the same place."""
    turn = math.dist(first.pose.angles()[:2], second.pose.angles()[:2])
    return math.hypot(turn / _SAME_TURN, math.log(first.pose.distance / second.pose.distance) / _SAME_RANGE)
