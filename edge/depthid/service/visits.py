"""Gathers what is seen of each person into one visit. The caller passes the time in."""

import math
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from depthid.identity.occupant import Occupant
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.service.route import Route
from depthid.service.timings import DEFAULT_TIMINGS, Timings
from depthid.service.visit import NO_CLEAR_MATCH, NO_FACE, TOO_BRIEF, Outcome, Visit
from depthid.vision.face import Reason

_MOST_TRACKS = 32  # the latest faces of a visit that lasts all day
_ENOUGH_FRAMES = 10  # for a reason to be more than a passing one
_SAME_SPOT_M = 0.7


@dataclass(eq=False, slots=True)
class _OpenVisit:
    start: float
    route: Route
    last: Occupant
    end: float = 0.0
    nearest_m: float = math.inf
    member: Member | None = None
    stranger: bool = False
    stranger_since: float | None = None  # a verdict that has yet to last long enough
    reasons: Counter[str] = field(default_factory=Counter)  # in frames
    resembled: Counter[Member] = field(default_factory=Counter)
    tracks: list[int] = field(default_factory=list)

    @property
    def judged(self) -> bool:
        return self.stranger or self.member is not None

    def add(self, occupant: Occupant, now: float) -> None:
        self.last, self.end = occupant, now - occupant.unseen_s
        self.nearest_m = min(self.nearest_m, occupant.distance_m)
        self.route.add(occupant.place, self.end)
        self.route.end_known = not occupant.mixed_up
        if not (face := occupant.sighting):
            self.reasons[NO_FACE if occupant.reason is Reason.TOO_TURNED else occupant.reason or NO_FACE] += 1
            return
        if face.track not in self.tracks:
            self.tracks = [*self.tracks, face.track][-_MOST_TRACKS:]
        if not self.member:
            self.reasons[face.reason or NO_CLEAR_MATCH] += 1
            if face.best and not face.best.never_name:
                self.resembled[face.best] += 1

    def continue_with(self, later: "_OpenVisit") -> None:
        if later.start < self.start:
            self.start, self.route = later.start, later.route
        self.route.continue_with(later.route)
        self.nearest_m = min(self.nearest_m, later.nearest_m)
        self.tracks = [*dict.fromkeys(self.tracks + later.tracks)][-_MOST_TRACKS:]

    def reason(self) -> str:
        """What stood in the way when the chance was best: everyone who walks in is too far at first."""
        lasting = [reason for reason, frames in self.reasons.most_common() if frames >= _ENOUGH_FRAMES]
        return str(min(lasting, key=lambda reason: (reason == Reason.TOO_FAR, reason == NO_FACE), default=TOO_BRIEF))


class OpenVisits:
    """The visits that are under way. One ends `hold_s` after its person was last seen.

    A visit follows a head until a face says otherwise. Once that head is lost, only a face continues a judged visit.
    """

    def __init__(self, hold_s: float, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._hold_s, self._delay_s, self._clock = hold_s, timings.stranger_delay_s, timings.wall_clock
        self._followed: dict[int, _OpenVisit] = {}  # by occupant
        self._lost: list[_OpenVisit] = []

    def observe(self, occupants: Sequence[Occupant], now: float) -> list[Visit]:
        """Take one frame's people, and return the visits that are over."""
        if not (occupants or self._followed or self._lost):
            return []
        for key in self._followed.keys() - {occupant.id for occupant in occupants}:
            self._lose(key)
        for occupant in occupants:
            if occupant.id not in self._followed:
                self._followed[occupant.id] = self._resumed(occupant) or _begin(occupant, now)
            if occupant.sighting:
                self._judge(occupant, occupant.sighting, now)
            self._followed[occupant.id].add(occupant, now)
        over = [visit for visit in self._lost if visit.end < now - self._hold_s]
        self._lost = [visit for visit in self._lost if visit not in over]
        return [self._finished(visit, now, gone=True) for visit in over]

    def end(self, now: float) -> list[Visit]:
        """The frames stopped: every visit is over."""
        visits = [self._finished(visit, now, gone=True) for visit in self._lost]
        visits += [self._finished(visit, now, gone=False) for visit in self._followed.values()]
        self._followed, self._lost = {}, []
        return visits

    def keep(self, members: Collection[Member]) -> None:
        """The gallery changed: visits take the new names, and those of people who were removed are forgotten."""
        known = {member.id: member for member in members if not member.never_name}

        def kept(visit: _OpenVisit) -> bool:
            visit.resembled = Counter({known[m.id]: count for m, count in visit.resembled.items() if m.id in known})
            named, visit.member = visit.member, known.get(visit.member.id) if visit.member else None
            return not named or visit.member is not None

        self._followed = {key: visit for key, visit in self._followed.items() if kept(visit)}
        self._lost = list(filter(kept, self._lost))

    def _lose(self, key: int) -> None:
        visit = self._followed.pop(key)
        visit.stranger |= visit.stranger_since is not None and not visit.member
        self._lost.append(visit)

    def _resumed(self, occupant: Occupant) -> _OpenVisit | None:
        """The visit of the same head, or of someone unjudged who vanished at this very spot without walking off."""
        for visit in sorted(self._lost, key=lambda visit: visit.last.id != occupant.id):
            near = math.dist(visit.last.place.position, occupant.place.position) < _SAME_SPOT_M
            if visit.last.id == occupant.id or (near and not visit.judged and not visit.route.went_to):
                self._lost.remove(visit)
                return visit
        return None

    def _judge(self, occupant: Occupant, face: Sighting, now: float) -> None:
        visit = self._followed[occupant.id]
        if face.stranger:
            visit.stranger_since = now if visit.stranger_since is None else visit.stranger_since
            if not visit.stranger and now - visit.stranger_since >= self._delay_s:
                self._give_verdict(occupant, None, now)
        elif not face.reason:
            visit.stranger_since = None
            if face.person and face.person != visit.member:
                self._give_verdict(occupant, face.person, now)

    def _give_verdict(self, occupant: Occupant, member: Member | None, now: float) -> None:
        """The head now belongs to the visit of `member`, or of a stranger."""
        if self._followed[occupant.id].judged:
            self._followed[occupant.id].route.end_known = False
            self._lose(occupant.id)
            self._followed[occupant.id] = _OpenVisit(now, Route(occupant.place, now), occupant)
            self._followed[occupant.id].route.start_known = False
        visit = self._followed[occupant.id]
        visit.route.start_known &= not occupant.mixed_up
        if member and (other := next((key for key, v in self._followed.items() if v.member == member), None)):
            self._followed[other], visit = visit, self._followed[other]  # the two heads had been confused
        elif earlier := next((v for v in self._lost if v.judged and v.member == member), None):
            self._lost.remove(earlier)
            earlier.continue_with(visit)
            visit = earlier
        visit.member, visit.stranger, visit.stranger_since = member, member is None, None
        self._followed[occupant.id] = visit

    def _finished(self, visit: _OpenVisit, now: float, *, gone: bool) -> Visit:
        stranger, to_unix = visit.stranger or visit.stranger_since is not None, self._clock() - now
        outcome = Outcome.NAMED if visit.member else Outcome.STRANGER if stranger else Outcome.UNSURE
        return Visit(
            id=os.urandom(8).hex(),
            start=visit.start + to_unix,
            end=max(visit.start, visit.end) + to_unix,
            outcome=outcome,
            member=visit.member,
            reason=visit.reason() if outcome is Outcome.UNSURE else None,
            nearest_m=min(visit.nearest_m, visit.last.distance_m),
            closest=visit.resembled.most_common(1)[0][0] if visit.resembled and not visit.member else None,
            came_from=visit.route.came_from,
            went_to=visit.route.went_to if gone else None,
            tracks=tuple(visit.tracks),
        )


def _begin(occupant: Occupant, now: float) -> _OpenVisit:
    return _OpenVisit(now, Route(occupant.origin, now), occupant, now)
