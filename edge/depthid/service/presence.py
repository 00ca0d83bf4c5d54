"""From the faces in each frame to visits that begin and end. The caller passes the time in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from depthid.identity.occupant import Occupant
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.service.mqtt.payloads import EventType, State
from depthid.service.settings import HOLD_S
from depthid.service.timings import DEFAULT_TIMINGS, Timings


@dataclass(frozen=True, slots=True)
class LastSeen:
    """The latest that is known of a visitor. A stranger has no `member`."""

    member: Member | None
    track: int
    confidence: float  # that this is `member`, or that it is nobody who may be named
    distance_m: float
    time: float


@dataclass(frozen=True, slots=True)
class PresenceChange:
    """The start or the end of a visit."""

    type: EventType
    last_seen: LastSeen


class Presence:
    """Tracks who is in view, as visits that begin and end.

    Only a sighting that names a member begins their visit. Such sightings prolong it, as does a head that carries one.
    Strangers cannot be told apart, so one who appears while another is out of sight counts as the same.
    """

    def __init__(self, hold_s: float = HOLD_S, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._hold_s, self._delay_s = hold_s, timings.stranger_delay_s
        self._members: dict[str, LastSeen] = {}  # by id
        self._strangers: dict[int, LastSeen] = {}  # by track
        self._unannounced: dict[int, LastSeen] = {}  # by track: the first verdict on a stranger not yet announced

    def observe(
        self, sightings: Sequence[Sighting], now: float, occupants: Sequence[Occupant] = ()
    ) -> list[PresenceChange]:
        """Take one frame's faces and people; with none, just let time pass."""
        if not (sightings or self._members or self._strangers or self._unannounced):
            return []
        visible = {sighting.track for sighting in sightings}
        for occupant in occupants:
            if occupant.carried:
                visible.add(occupant.carried.track)
                self._prolong(occupant.carried, occupant.distance_m, now - occupant.unseen_s)
        changes: list[PresenceChange] = []
        for sighting in sightings:
            if sighting.person:
                changes += self._see_member(sighting.person, _last_seen(sighting, now), visible)
            elif sighting.track in self._strangers:
                self._strangers[sighting.track] = _last_seen(sighting, now)
            elif sighting.reason:
                continue
            elif sighting.stranger:
                self._see_stranger(_last_seen(sighting, now), visible)
            else:
                self._unannounced.pop(sighting.track, None)
        return changes + self._announce_strangers(now - self._delay_s) + self._expire(now - self._hold_s)

    def end(self) -> list[PresenceChange]:
        """The frames stopped: everyone leaves."""
        return self._announce_strangers(judged_by=float("inf")) + self._expire(float("inf"))

    def keep(self, members: Collection[Member]) -> list[PresenceChange]:
        """The gallery changed: whoever was removed or renamed leaves, and strangers not yet announced are dropped."""
        self._unannounced.clear()
        gone = [key for key, seen in self._members.items() if seen.member not in members]
        return [PresenceChange(EventType.LEFT, self._members.pop(key)) for key in gone]

    def members(self) -> list[Member]:
        return [seen.member for seen in self._members.values() if seen.member]

    def state(self, occupancy: int = 0) -> State:
        return State(tuple(sorted(member.name for member in self.members())), len(self._strangers), occupancy)

    def _prolong(self, verdict: Sighting, distance_m: float, time: float) -> None:
        if verdict.person and (seen := self._members.get(verdict.person.id)) and time > seen.time:
            self._members[verdict.person.id] = replace(seen, distance_m=distance_m, time=time)
        elif verdict.stranger and (seen := self._strangers.get(verdict.track)) and time > seen.time:
            self._strangers[verdict.track] = replace(seen, distance_m=distance_m, time=time)

    def _see_member(self, member: Member, seen: LastSeen, visible: set[int]) -> list[PresenceChange]:
        changes = []
        self._unannounced.pop(seen.track, None)
        if mistaken := self._strangers.pop(seen.track, None):
            changes.append(PresenceChange(EventType.LEFT, mistaken))
        if member.id not in self._members:
            changes.append(PresenceChange(EventType.IDENTIFIED, seen))
            # An unannounced stranger that has just vanished was most likely this one, on an earlier track.
            self._unannounced = {track: pending for track, pending in self._unannounced.items() if track in visible}
        self._members[member.id] = seen
        return changes

    def _see_stranger(self, seen: LastSeen, visible: set[int]) -> None:
        if seen.track in self._unannounced:
            return
        for known in (self._strangers, self._unannounced):
            if (hidden := next((track for track in known if track not in visible), None)) is not None:
                earlier = known.pop(hidden)
                known[seen.track] = seen if known is self._strangers else replace(seen, time=earlier.time)
                return
        self._unannounced[seen.track] = seen

    def _announce_strangers(self, judged_by: float) -> list[PresenceChange]:
        due = {track: seen for track, seen in self._unannounced.items() if seen.time <= judged_by}
        for track, seen in due.items():
            del self._unannounced[track]
            self._strangers[track] = replace(seen, time=seen.time + self._delay_s)
        return [PresenceChange(EventType.UNKNOWN, seen) for seen in due.values()]

    def _expire(self, unseen_since: float) -> list[PresenceChange]:
        members = [key for key, seen in self._members.items() if seen.time < unseen_since]
        strangers = [track for track, seen in self._strangers.items() if seen.time < unseen_since]
        gone = [*map(self._members.pop, members), *map(self._strangers.pop, strangers)]
        return [PresenceChange(EventType.LEFT, seen) for seen in gone]


def _last_seen(sighting: Sighting, now: float) -> LastSeen:
    confidence = sighting.confidence if sighting.person else 1 - sighting.confidence
    return LastSeen(sighting.person, sighting.track, confidence, sighting.face.pose.distance, now)
