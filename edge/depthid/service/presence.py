"""From the faces in each frame to visits that begin and end. Pure: the caller brings the time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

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
    type: EventType
    glimpse: LastSeen


class Presence:
    """A member's visit is keyed by who they are, and only a sighting that names them prolongs it.

    So a visit outlives its track, and no track can carry a name that the pipeline does not give it now.
    Strangers cannot be told apart, so one who appears while another is out of sight counts as the same.
    """

    def __init__(self, hold_s: float = HOLD_S, timings: Timings = DEFAULT_TIMINGS) -> None:
        self._hold_s, self._delay_s = hold_s, timings.stranger_delay_s
        self._members: dict[str, LastSeen] = {}  # by id
        self._strangers: dict[int, LastSeen] = {}  # by track
        self._doubted: dict[int, LastSeen] = {}  # by track: the first verdict on a stranger not yet announced

    def observe(self, sightings: Sequence[Sighting], now: float) -> list[PresenceChange]:
        """Take one frame's faces; with none, just let time pass."""
        if not (sightings or self._members or self._strangers or self._doubted):
            return []
        visible = {sighting.track for sighting in sightings}
        changes: list[PresenceChange] = []
        for sighting in sightings:
            if sighting.person:
                changes += self._see_member(sighting.person, _glimpse(sighting, now), visible)
            elif sighting.track in self._strangers:
                self._strangers[sighting.track] = _glimpse(sighting, now)
            elif sighting.reason:
                continue
            elif sighting.stranger:
                self._see_stranger(_glimpse(sighting, now), visible)
            else:
                self._doubted.pop(sighting.track, None)
        return changes + self._announce_strangers(now - self._delay_s) + self._expire(now - self._hold_s)

    def end(self) -> list[PresenceChange]:
        """The frames stopped: everyone leaves."""
        return self._announce_strangers(judged_by=float("inf")) + self._expire(float("inf"))

    def keep(self, members: Collection[Member]) -> list[PresenceChange]:
        """The gallery changed: whoever was removed or renamed leaves, and doubts about strangers are void."""
        self._doubted.clear()
        gone = [key for key, glimpse in self._members.items() if glimpse.member not in members]
        return [PresenceChange(EventType.LEFT, self._members.pop(key)) for key in gone]

    def members(self) -> list[Member]:
        return [glimpse.member for glimpse in self._members.values() if glimpse.member]

    def state(self) -> State:
        return State(tuple(sorted(member.name for member in self.members())), len(self._strangers))

    def _see_member(self, member: Member, glimpse: LastSeen, visible: set[int]) -> list[PresenceChange]:
        changes = []
        self._doubted.pop(glimpse.track, None)
        if mistaken := self._strangers.pop(glimpse.track, None):
            changes.append(PresenceChange(EventType.LEFT, mistaken))
        if member.id not in self._members:
            changes.append(PresenceChange(EventType.IDENTIFIED, glimpse))
            # A doubted face that has just vanished was most likely this one, on an earlier track.
            self._doubted = {track: doubted for track, doubted in self._doubted.items() if track in visible}
        self._members[member.id] = glimpse
        return changes

    def _see_stranger(self, glimpse: LastSeen, visible: set[int]) -> None:
        if glimpse.track in self._doubted:
            return
        for known in (self._strangers, self._doubted):
            if (hidden := next((track for track in known if track not in visible), None)) is not None:
                earlier = known.pop(hidden)
                known[glimpse.track] = glimpse if known is self._strangers else replace(glimpse, time=earlier.time)
                return
        self._doubted[glimpse.track] = glimpse

    def _announce_strangers(self, judged_by: float) -> list[PresenceChange]:
        due = {track: glimpse for track, glimpse in self._doubted.items() if glimpse.time <= judged_by}
        for track, glimpse in due.items():
            del self._doubted[track]
            self._strangers[track] = replace(glimpse, time=glimpse.time + self._delay_s)
        return [PresenceChange(EventType.UNKNOWN, glimpse) for glimpse in due.values()]

    def _expire(self, unseen_since: float) -> list[PresenceChange]:
        members = [key for key, glimpse in self._members.items() if glimpse.time < unseen_since]
        strangers = [track for track, glimpse in self._strangers.items() if glimpse.time < unseen_since]
        gone = [*map(self._members.pop, members), *map(self._strangers.pop, strangers)]
        return [PresenceChange(EventType.LEFT, glimpse) for glimpse in gone]


def _glimpse(sighting: Sighting, now: float) -> LastSeen:
    confidence = sighting.confidence if sighting.person else 1 - sighting.confidence
    return LastSeen(sighting.person, sighting.track, confidence, sighting.face.pose.distance, now)
