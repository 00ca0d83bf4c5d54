"""One head from look to look: how well a found head fits it, and whether it is a person's.

A track is never changed once it is returned. Each look makes new ones, so hypotheses can share what they agree on.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from depthid.identity.floor_slope import FloorSlope
from depthid.identity.head_motion import Motion, at_exit
from depthid.identity.occupant import Place
from depthid.identity.physique import Physique
from depthid.identity.sighting import Sighting
from depthid.vision.coarse_depth import Point
from depthid.vision.heads import Head
from depthid.vision.look import Look

FIRM_SCORE = 1.0  # carries a name; a weaker head only keeps a track going
SURE_SCORE = 5.0  # twice in a row, this is a person who need hardly move
_WALKED_M, _MOVED_M = 0.4, 0.12
_ENOUGH_EVIDENCE = 8.0  # either way, its scores must add up to this
_MISS_EVIDENCE = 3.0  # lost with each look that finds no head, since pets and coats look like one only in glimpses
_PET_SCORE = 2.0  # only what a score has above this adds up, since a pet can score so much for minutes
_OPENING_EVIDENCE = 3.0  # for someone who is there from the start and stirs
_START_SCORE = -2.0
# New heads and false ones of score 0, in a look and a cubic metre.
_ARRIVALS_AT_EXIT, _ARRIVALS_IN_CROWD, _ARRIVALS_IN_OPEN, _FALSE_HEADS = 0.06, 0.003, 0.001, 0.02
# Log odds. A known person has the first claim to a head, and a face outweighs any path.
_NEWCOMER, _WEAK_SCORE, _SAME_FACE, _SAME_NAME, _OTHER_NAME = -1.0, 0.5, 6.0, 4.0, -12.0


class Detection(NamedTuple):
    """A head that was found in a look, with its face if that was found too."""

    id: int  # of the track that it would start
    head: Head
    place: Place
    face: Sighting | None


@dataclass(eq=False, slots=True)
class HeadTrack:
    """A followed head, which counts as a person once it is `confirmed`."""

    id: int
    origin: Place
    last: Detection
    found: bool  # in the latest look
    looked_at: float
    motion: Motion
    physique: Physique
    judged_face: Sighting | None = None  # the latest with a verdict, whatever doubt came after
    evidence: float = 0.0
    promise: float = 0.0  # the sum of its positive scores
    alive: bool = False  # it has moved, or shown a face
    confirmed: bool = False

    @classmethod
    def started(cls, found: Detection, look: Look) -> tuple[float, "HeadTrack"]:
        """The log density of such a head being new or false, and its track."""
        place, score = found.place, found.head.score
        arrivals = _ARRIVALS_IN_CROWD if place.crowded else _ARRIVALS_IN_OPEN
        arrivals = _ARRIVALS_AT_EXIT if look.opening or at_exit(place) else arrivals
        density = arrivals + (0.0 if found.face else _FALSE_HEADS * math.exp(-score))
        motion = Motion.first(place, look.time, real=arrivals / density * (score > _START_SCORE))
        return math.log(density), cls(found.id, place, found, True, look.time, motion, Physique())._judged(look, 0.0)

    @property
    def position(self) -> Point:
        return self.last.place.position

    @property
    def firm(self) -> bool:
        return self.found and self.last.head.score >= FIRM_SCORE

    @property
    def unseen_s(self) -> float:
        return self.looked_at - self.motion.time

    def agrees_with(self, other: "HeadTrack") -> bool:
        """Whether two hypotheses put one person on the same head, or both miss them."""
        return self.id == other.id and (self.last is other.last or not (self.found or other.found))

    def fit(self, found: Detection, time: float, slope: FloorSlope) -> float:
        """The log density of this person's head being found so."""
        if not (density := self.motion.density(found.place, time)):
            return -math.inf
        head = found.head
        fit = math.log(density) + self.physique.fit(self.motion, head.position, head.build, time, slope)
        fit += _WEAK_SCORE * min(head.score - FIRM_SCORE, 0) + _NEWCOMER * (not self.confirmed)
        return fit + self._face_fit(found.face) if found.face else fit

    def seen(self, found: Detection, look: Look, slope: FloorSlope) -> "HeadTrack":
        doubtful = not self.confirmed and found.head.score < _START_SCORE
        track = self._after(look, self.motion.seen(found.place, look.time, doubtful=doubtful))
        track.last, track.physique = found, self.physique.with_height(self.position, track.motion, slope)
        return track._judged(look, self.last.head.score if self.found else 0.0)

    def missed(self, look: Look) -> tuple[float, "HeadTrack"]:
        """The log probability that the head is not found in this look, and its track if so."""
        probability, motion = self.motion.missed(look, self.looked_at, newcomer=not self.confirmed)
        track = self._after(look, motion)
        track.found, track.evidence = False, max(0.0, self.evidence - _MISS_EVIDENCE)
        return math.log(probability), track

    def _face_fit(self, face: Sighting) -> float:
        earlier = self.judged_face
        fit = _SAME_FACE if self.last.face and self.last.face.track == face.track else 0.0
        if not (earlier and earlier.track != face.track and (face.person or face.stranger)):
            return fit
        return fit + (_OTHER_NAME if face.person != earlier.person else _SAME_NAME * bool(face.person))

    def _judged(self, look: Look, score_before: float) -> "HeadTrack":
        """Completes a new track with what its latest head says."""
        head, face = self.last.head, self.last.face
        if head.score >= FIRM_SCORE:
            self.physique = self.physique.with_build(head.build)
        if face and (face.person or face.stranger):
            self.judged_face = face
        travelled = math.dist(self.position, self.origin.position)
        self.alive |= travelled > _MOVED_M or face is not None
        if self.confirmed:
            return self
        self.evidence = max(0.0, self.evidence + head.score - _PET_SCORE)
        self.promise += max(0.0, head.score)
        sure = min(head.score, score_before) >= SURE_SCORE
        came = (travelled > _WALKED_M or (sure and self.alive)) and self.evidence > _ENOUGH_EVIDENCE
        # Those who are there from the start cannot be seen to arrive, so a movement of the body serves instead.
        promising = self.evidence > _OPENING_EVIDENCE and self.last.id != self.id
        present = look.opening and (sure or (promising and look.stirred(self.position)))
        self.confirmed = came or present or face is not None
        return self

    def _after(self, look: Look, motion: Motion) -> "HeadTrack":
        return HeadTrack(
            self.id, self.origin, self.last, True, look.time, motion, self.physique, self.judged_face, self.evidence,
            self.promise, self.alive, self.confirmed,
        )  # fmt: skip
