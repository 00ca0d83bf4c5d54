"""Gathers what is seen of each person into one visit. The caller passes the time in."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.service.timings import DEFAULT_TIMINGS, Timings
from depthid.service.visit import NO_CLEAR_MATCH, Outcome, Visit


@dataclass(slots=True)
class _OpenVisit:
    start: float
    end: float = 0.0
    nearest_m: float = float("inf")
    member: Member | None = None
    stranger: bool = False
    reasons: Counter[str] = field(default_factory=Counter)
    resembled: Counter[Member] = field(default_factory=Counter)


class OpenVisits:
    """The visits that are under way."""

    def __init__(self, hold_s: float, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._hold_s, self._clock = hold_s, timings.wall_clock
        self._open: dict[int, _OpenVisit] = {}

    def observe(self, sightings: Sequence[Sighting], now: float) -> list[Visit]:
        """Returns the visits that are over."""
        for sighting in sightings:
            visit = self._open.setdefault(sighting.track, _OpenVisit(now))
            visit.end, visit.nearest_m = now, min(visit.nearest_m, sighting.face.pose.distance)
            visit.member, visit.stranger = sighting.person or visit.member, visit.stranger or sighting.stranger
            visit.reasons[sighting.reason or NO_CLEAR_MATCH] += 1
            if sighting.best:
                visit.resembled[sighting.best] += 1
        return [self._close(key, now) for key, visit in list(self._open.items()) if visit.end < now - self._hold_s]

    def end(self, now: float) -> list[Visit]:
        return [self._close(key, now) for key in list(self._open)]

    def _close(self, key: int, now: float) -> Visit:
        visit, to_unix = self._open.pop(key), self._clock() - now
        outcome = Outcome.NAMED if visit.member else Outcome.STRANGER if visit.stranger else Outcome.UNSURE
        reason = visit.reasons.most_common(1)[0][0] if outcome is Outcome.UNSURE else None
        closest = visit.resembled.most_common(1)[0][0] if visit.resembled and not visit.member else None
        times = visit.start + to_unix, visit.end + to_unix
        return Visit(
            os.urandom(8).hex(), *times, outcome, visit.member, reason, visit.nearest_m, closest, None, None, (key,)
        )
