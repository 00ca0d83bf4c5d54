"""What lasts of a followed person whichever hypothesis is best: their face, and the verdict that their head carries."""

import math
from collections.abc import Sequence

from depthid.identity.carry import VerdictCarrier
from depthid.identity.floor_slope import FloorSlope
from depthid.identity.head_motion import WALKING_SPEED
from depthid.identity.head_track import FIRM_SCORE, HeadTrack
from depthid.identity.occupant import Occupant
from depthid.identity.sighting import Sighting
from depthid.vision.face import Reason
from depthid.vision.look import Look, Sight
from depthid.vision.verify import FARTHEST_JUDGED

CLOSE_M = 0.6  # two heads this close could change places between two looks
_NEARING_SPEED = 1.0  # of someone unseen, towards another head
_AFTER_MEETING_S = 2.5  # a head that was so close may now be right behind, however unlikely its track has become
_JUMP_M = 0.25  # from the expected place; further off, it could be another head
_STOPPED_M, _TURN_BACK_M = 0.15, 0.3  # a head that has hardly moved may fall a little further short
_STEPPED_BEFORE_M = 0.15  # suddenly so much nearer, it could be someone who has stepped in the way
_SHORTFALL_M, _WAIT_S = 0.1, 0.7  # a head that walks away and stops so short carries nothing for so long
_RETURN_M, _HEIGHT_STEP_M = 0.12, 0.07
_UNSURE_S = 0.7  # without a firm look, though something is in the head's place
_LIKELY_GONE, _LINGER_S = 0.7, 0.7
_STILL_S = 60.0  # what has never moved or shown a face by then is furniture
_UNLIKE_S = 20.0  # and so is what has not looked like a head for so long
_STRIDE_M, _STRIDE_S = 0.5, 1.1  # a path that shows the floor's slope


class FollowedPerson:
    """A confirmed head, as the best hypothesis of each look has it."""

    def __init__(self, track: HeadTrack, look: Look) -> None:
        self.track, self.carrier = track, VerdictCarrier()
        self.face: Sighting | None = None  # in this frame
        self.doubt = False  # since the last frame, another head may have taken this one's place
        self.mixed_up = False
        self.listed = False  # as an occupant, in the last frame
        self.present = True
        self._began = self._seen_at = self._firm_at = track.motion.time
        self._facing, self._stride, self._alone = track.last.head.facing, track.motion, _alone(track, look)
        self._stopped: HeadTrack | None = None  # while it is unclear who stands there
        self._met_at, self._met = -math.inf, 0
        self._note_neighbours(look)

    def occupant(self, time: float) -> Occupant:
        track, face, reason = self.track, self.face, None
        distance_m = face.face.pose.distance if face else math.hypot(*track.position)
        if face:
            self._seen_at = self._firm_at = time
        elif distance_m > FARTHEST_JUDGED:
            reason = Reason.TOO_FAR
        else:
            reason = Reason.TOO_COVERED if self._facing > 0 else Reason.TOO_TURNED
        carried, place = None if self._stopped else self.carrier.carried, track.last.place
        return Occupant(
            track.id, track.origin, place, distance_m, time - self._seen_at, face, carried, reason, self.mixed_up
        )

    def follow(self, track: HeadTrack, look: Look, slope: FloorSlope) -> None:
        before, self.track, time = self.track, track, look.time
        self.present = may_be_there(track) or track.unseen_s < _LINGER_S
        if track.last is not before.last:
            self._seen_at = track.motion.time
        if track.found:
            self._firm_at = time if track.firm else self._firm_at
            self._facing = (self._facing + track.last.head.facing) / 2
            judged = track.last.face or self.carrier.verdict  # else there is nothing to doubt
            was_alone, self._alone = self._alone, not judged or _alone(track, look)
            self.doubt |= self._met_another(before, slope) or _jumped(before, track) or not (was_alone and self._alone)
            self._measure_stride(before, slope)
        else:
            self.doubt |= (
                track.last is not before.last or look.sight(before.motion.expected(time)) is not Sight.OCCUPIED
            )
        self._note_neighbours(look)
        self.doubt |= time - self._firm_at > _UNSURE_S or time - self._met_at < _AFTER_MEETING_S

    def note_rivals(self, tracks: Sequence[HeadTrack]) -> None:
        """Whatever has looked like a head may be one, and may have walked on since it was last seen."""
        for rival in tracks:
            if rival is not self.track and may_be_there(rival) and (rival.confirmed or rival.promise >= FIRM_SCORE):
                self.doubt |= math.dist(self.track.position, rival.position) < CLOSE_M + _NEARING_SPEED * rival.unseen_s

    def is_furniture(self, time: float) -> bool:
        return time - self._firm_at > _UNLIKE_S or (not self.track.alive and time - self._began > _STILL_S)

    def _note_neighbours(self, look: Look) -> None:
        """A meeting is over early when as many heads are found again, none of them close."""
        others = [head.position for head in look.heads if head is not self.track.last.head and head.score > 0]
        if any(math.dist(other, self.track.position) < CLOSE_M for other in others):
            self._met_at, self._met = look.time, len(others)
        elif len(others) >= self._met:
            self._met_at = -math.inf

    def _met_another(self, before: HeadTrack, slope: FloorSlope) -> bool:
        """Whoever walks away enters their own shadow, where someone unseen may stand or come the other way.

        The sensor may see one head throughout. It shows the exchange by a step in height, or by stopping and returning.
        """
        after = self.track
        z, time = after.position[2], after.looked_at
        if self._stopped and (after.last.face or time - self._stopped.looked_at > _WAIT_S):
            self._stopped = None
        if self._stopped and z < self._stopped.position[2] - _RETURN_M:
            return True
        if before.motion.velocity[2] < WALKING_SPEED:
            return False
        if z < before.motion.expected(time)[2] - _SHORTFALL_M:
            self._stopped = self._stopped or after
        rise, doubt = slope.rise(before.position, after.position)
        return rise * rise > _HEIGHT_STEP_M**2 + 4 * doubt

    def _measure_stride(self, before: HeadTrack, slope: FloorSlope) -> None:
        start, end = self._stride.place.position, self.track.position
        if self.track.looked_at - self._stride.time > _STRIDE_S or not before.found:
            self._stride = self.track.motion
        elif math.dist(start[::2], end[::2]) > _STRIDE_M:
            slope.learn(start, end)
            self._stride = self.track.motion


def may_be_there(track: HeadTrack) -> bool:
    return track.motion.gone < _LIKELY_GONE


def _jumped(before: HeadTrack, after: HeadTrack) -> bool:
    expected = before.motion.expected(after.looked_at)
    if after.position[2] < min(expected[2], before.position[2]) - _STEPPED_BEFORE_M:
        return True
    stopped = math.dist(before.position, after.position) <= _STOPPED_M
    return math.dist(expected, after.position) > (_TURN_BACK_M if stopped else _JUMP_M)


def _alone(track: HeadTrack, look: Look) -> bool:
    """Whether nothing that could be another person is close to this head."""
    return look.depth.stands_free(track.position) and not look.body_before(track.position)
