"""One head from look to look: where it is, whether it is a person's, and whether it is surely still the same one."""

import math
from dataclasses import dataclass, field

from depthid.identity.carry import VerdictCarrier
from depthid.identity.occupant import Place
from depthid.identity.sighting import Sighting
from depthid.vision.coarse_depth import Point, Sight
from depthid.vision.face import Reason
from depthid.vision.heads import Head
from depthid.vision.verify import FARTHEST_JUDGED

FIRM_SCORE = 1.0  # starts a track, and carries a name; a weaker head only keeps a track going
SURE_SCORE = 3.5  # twice in a row, this is a person who need hardly move
_WALKED_M = 0.4  # else it must move this far
_ENOUGH_EVIDENCE = 8.0  # either way, its scores must add up to this
_MISS_EVIDENCE = 3.0  # lost with each look that finds no head, since pets and coats look like one only in glimpses
_PET_SCORE = 1.5  # only what a score has above this adds up, since a pet can score so much for minutes
_FIRM_LOOKS = 3  # in a row, for someone who is there from the start and stirs
_MOVED_M = 0.12
_STILL_S = 60.0  # what has never moved or shown a face by then is furniture
_JUMP_M = 0.25  # from the expected place; further off, it could be another head
_TURN_BACK_M = 0.3  # from where it was heading: someone hidden behind it may have come the other way
_UNSURE_S = 0.7  # without a firm look, though something is in the head's place
_COASTING_S = 0.5  # how long a lost head is expected to keep its speed
_STOPPING_M = 0.1  # of two people who cross, each more likely walked on
_WALKING_SPEED = 0.35
_RISE_WEIGHT = 3.0  # of a change in height, against a step across the floor
# How long an unseen person still counts, by what is seen in their place.
_KEPT_S = {Sight.EMPTY: 1.1, Sight.HIDDEN: 1.5, Sight.OCCUPIED: 3.0}
_KEPT_MID_ROOM_S, _MID_ROOM_M = 3.0, 3.8  # nobody vanishes there, but a small or bowed head is easily missed
_KEPT_IN_CROWD_S = 4.0
_KEPT_AT_REST_S = 10.0  # whoever was not walking is most likely still there


@dataclass(eq=False, slots=True)
class HeadTrack:
    """A followed head, which counts as a person once it is `confirmed`."""

    id: int
    origin: Place
    place: Place
    born_at: float
    seen_at: float
    firm_at: float
    arrived: bool = False  # its place was empty shortly before, so it is no part of the room
    confirmed: bool = False
    alive: bool = False  # it has moved, or shown a face
    doubt: bool = False  # since the last frame, another head may have taken this one's place
    mix_ups: int = 0
    face: Sighting | None = None  # in this frame
    face_track: int | None = None
    judged_face: Sighting | None = None  # the latest with a verdict, whatever doubt came after
    carrier: VerdictCarrier = field(default_factory=VerdictCarrier)
    velocity: Point = (0.0, 0.0, 0.0)
    score: float = 0.0  # at the last look
    sure: bool = False  # at the last two looks
    evidence: float = 0.0
    firm_looks: int = 0  # in a row
    facing: float = 0.0

    @classmethod
    def at(cls, track_id: int, place: Place, time: float) -> "HeadTrack":
        return cls(track_id, place, place, time, time, time)

    @property
    def distance_m(self) -> float:
        return self.face.face.pose.distance if self.face else math.hypot(*self.place.position)

    @property
    def reason(self) -> Reason | None:
        if self.face:
            return None
        if self.distance_m > FARTHEST_JUDGED:
            return Reason.TOO_FAR
        return Reason.TOO_COVERED if self.facing > 0 else Reason.TOO_TURNED

    def expected(self, time: float) -> Point:
        (x, y, z), (vx, vy, vz), ahead = self.place.position, self.velocity, min(time - self.seen_at, _COASTING_S)
        return x + ahead * vx, y + ahead * vy, z + ahead * vz

    def gap_m(self, position: Point, time: float) -> float:
        """From where the head would be if it had walked on, or stopped."""
        return min(math.dist(self.expected(time), position), math.dist(self.place.position, position) + _STOPPING_M)

    def mismatch_m(self, position: Point, time: float) -> float:
        """The gap, and more for a change of height, since people differ in height and mostly keep theirs."""
        return self.gap_m(position, time) + _RISE_WEIGHT * abs(position[1] - self.place.position[1])

    def was_another(self, face: Sighting) -> bool:
        """Whether this face shows that the track has passed from one person to another."""
        earlier = self.judged_face
        if not earlier or earlier.track == face.track or not (face.person or face.stranger):
            return False
        return face.person != earlier.person

    def see_face(self, face: Sighting, place: Place, time: float) -> None:
        self._move(place, time)
        self.face, self.face_track, self.firm_at = face, face.track, time
        self.confirmed = self.alive = True
        if face.person or face.stranger:
            self.judged_face = face

    def see_head(self, head: Head, place: Place, time: float) -> None:
        self._move(place, time)
        self.firm_at = time if head.score >= FIRM_SCORE else self.firm_at
        self.doubt |= time - self.firm_at > _UNSURE_S
        self.sure = min(head.score, self.score) >= SURE_SCORE
        self.score, self.evidence = head.score, max(0.0, self.evidence + head.score - _PET_SCORE)
        self.firm_looks = self.firm_looks + 1 if head.score >= FIRM_SCORE else 0
        self.facing = (self.facing + head.facing) / 2
        travelled = math.dist(place.position, self.origin.position)
        self.alive |= travelled > _MOVED_M
        came = travelled > _WALKED_M or (self.sure and self.arrived and self.alive)
        self.confirmed |= came and self.evidence > _ENOUGH_EVIDENCE

    @property
    def promising(self) -> bool:
        return not self.confirmed and self.firm_looks >= _FIRM_LOOKS

    def miss(self, sight: Sight, time: float, *, crowded: bool) -> bool:
        """Whether the track goes on. `crowded` says that another person may be in the way."""
        self.doubt |= sight is not Sight.OCCUPIED or time - self.firm_at > _UNSURE_S
        self.score, self.firm_looks, self.sure = 0.0, 0, False
        self.evidence = max(0.0, self.evidence - _MISS_EVIDENCE)
        if not self.confirmed:
            return time - self.seen_at < _COASTING_S / 2
        mid_room = not self.place.side and FARTHEST_JUDGED < self.place.position[2] < _MID_ROOM_M
        if time - self.seen_at < max(_KEPT_IN_CROWD_S * crowded, _KEPT_MID_ROOM_S * mid_room):
            return True
        at_rest = sight is not Sight.EMPTY and math.hypot(*self.velocity) < _WALKING_SPEED
        return time - self.seen_at < (_KEPT_AT_REST_S if at_rest else _KEPT_S[sight])

    def is_furniture(self, time: float) -> bool:
        return time - self.firm_at > _KEPT_AT_REST_S or (not self.alive and time - self.born_at > _STILL_S)

    def _move(self, place: Place, time: float) -> None:
        (x, y, z), (ex, ey, ez), (vx, vy, vz) = place.position, self.expected(time), self.velocity
        stray_m = math.hypot(x - ex, y - ey, z - ez)
        self.doubt |= stray_m > _JUMP_M and (stray_m > _TURN_BACK_M or self.gap_m(place.position, time) > _JUMP_M)
        if (elapsed := time - self.seen_at) > _COASTING_S:
            self.velocity = 0.0, 0.0, 0.0
        elif elapsed > 0:
            gain = 1 / (elapsed + 0.1)  # steps between close frames are mostly noise
            self.velocity = vx + gain * (x - ex), vy + gain * (y - ey) / 2, vz + gain * (z - ez)
        self.place, self.seen_at = place, time
