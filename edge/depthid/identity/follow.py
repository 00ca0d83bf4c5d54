"""Follows people by their heads and faces, and keeps each face's verdict with its own head."""

import itertools
import math
from collections.abc import Sequence

from depthid.identity.followed_person import CLOSE_M, FollowedPerson, may_be_there
from depthid.identity.head_track import FIRM_SCORE, SURE_SCORE, Detection, HeadTrack
from depthid.identity.hypotheses import Hypotheses
from depthid.identity.occupant import Occupant, Place
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.vision.coarse_depth import Point
from depthid.vision.head_search import HeadSearch
from depthid.vision.heads import HEAD_RADIUS_M, Head, HeadModels
from depthid.vision.look import Look, Sight

MAX_DISTANCE_M = 4.0
_LEEWAY_M = 0.2  # someone who counts must go this much further to stop counting
_OWN_HEAD_M = 0.2  # how far a found head can be from where its face puts it
_FACE_REACH_M = 0.5  # how far a face can be from where its head was at the last look
_MIDDLE_BEHIND_NOSE_M = 0.11
_BESIDE_M, _BEHIND_M = 0.45, 0.4  # another head this near a line of sight can hide someone
_ONE_BODY_M = 0.35
_LOST_S, _MISSING_S = 2.2, 20.0  # someone who is hidden for the first may be right behind any head for the second
_HURRY_S = 0.12  # for which every frame of a clip is searched, so that those who are there count at once
_LIKELY_NEW = 0.8  # a new person counts once it is so likely that they are nobody who was hidden
_LIKELY_SAME = 0.6  # below this, a person may have been exchanged with another


class PersonFollower:
    """Says who is in view in each frame of one clip. Where no head is found, a face alone makes a person."""

    def __init__(self, models: HeadModels, rotation: int = 0, max_distance_m: float = MAX_DISTANCE_M) -> None:
        self._search, self._max_distance_m = HeadSearch(models, rotation), max_distance_m
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        self._search.reset()
        self._hypotheses = Hypotheses()
        self._people: dict[int, FollowedPerson] = {}
        self._following = False
        self._expected: list[Point] = []
        self._time = -math.inf
        self._missed_at = -math.inf  # when someone was last out of sight behind another person

    def forget_verdicts(self) -> None:
        for person in self._people.values():
            person.carrier.drop()

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> list[Occupant]:
        time = frame.time
        if time < self._time:
            self.reset()
        self._time = time
        if self._search.is_due(frame, following=self._following or bool(sightings)):
            self._look(frame, sightings)
        elif not (sightings or self._people):
            return []
        elif not self._assign_faces(sightings):
            self._look(frame, sightings)
        self._update_verdicts(time)
        return self._occupants(time)

    def _assign_faces(self, sightings: Sequence[Sighting]) -> bool:
        """Gives each face to the head that had it at the last look. False if one is new, or its verdict is."""
        unassigned = {sighting.track: sighting for sighting in sightings}
        for person in self._people.values():
            earlier = person.track.last.face
            person.face = face = unassigned.pop(earlier.track, None) if earlier else None
            if face and math.dist(face.face.pose.nose.tolist(), person.track.position) > _FACE_REACH_M:
                return False
            if face and (face.person or face.stranger) and self._is_news(face, person.track):
                return False
        return not unassigned

    def _is_news(self, face: Sighting, track: HeadTrack) -> bool:
        """Whether the hypotheses must weigh this verdict before a visit takes it."""
        if track.judged_face:
            return face.person != track.judged_face.person
        return self._hypotheses.probability(track.agrees_with) < 1

    def _look(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        look = self._search.search(frame, self._expected)
        self._hypotheses.update(look, self._detections(look, sightings))
        earlier, self._people = self._people, {}
        for track in self._hypotheses.best:
            if person := self._follow(earlier.pop(track.id, None), track, look):
                self._people[track.id] = person
        # What a visit has been told cannot be taken back: whose head a judged face is, and who has gone.
        for person in self._people.values():
            if person.face and (person.face.person or person.face.stranger):
                self._hypotheses.settle(person.track.agrees_with)
        if earlier:
            self._hypotheses.settle(lambda track: track.id in earlier and track.found)
        self._following = bool(self._hypotheses.best)
        followed = [
            t for t in self._hypotheses.best if may_be_there(t) and (t.confirmed or (look.opening and t.promise))
        ]
        self._expected = [track.position for track in followed if not _walks_clearly(track)]
        if not sightings and frame.time - self._search.began < _HURRY_S and not all(t.confirmed for t in followed):
            self._search.hurry()

    def _follow(self, person: FollowedPerson | None, track: HeadTrack, look: Look) -> FollowedPerson | None:
        """The person whose track this is, unless it is nobody's or it is too early to say."""
        hypotheses = self._hypotheses
        if person:
            self._note_missing(person, track, look)
            person.follow(track, look, hypotheses.slope)
        elif not track.confirmed:
            return None
        elif self._is_duplicate(track):
            hypotheses.forget(track.id)
            return None
        elif track.last.face or hypotheses.probability(lambda other: other.id == track.id) > _LIKELY_NEW:
            person = FollowedPerson(track, look)
            hypotheses.slope.learn(track.origin.position, track.position)
        else:
            return None
        if person.is_furniture(look.time):
            hypotheses.forget(track.id)
            return None
        person.face = track.last.face if track.found else None
        person.mixed_up = hypotheses.probability(track.agrees_with) < _LIKELY_SAME
        person.note_rivals(hypotheses.best)
        return person

    def _is_duplicate(self, track: HeadTrack) -> bool:
        """Whether it began and has stayed at someone's head, as when a hand before their face misled their track."""
        known = (p.track.position for p in self._people.values() if p.present and not (p.track.firm and track.firm))
        path = track.origin.position, track.position
        return not track.last.face and any(all(math.dist(at, head) < _ONE_BODY_M for at in path) for head in known)

    def _note_missing(self, person: FollowedPerson, track: HeadTrack, look: Look) -> None:
        before, after = person.track.judged_face, track.judged_face
        was_another = before and after and before.track != after.track and before.person != after.person
        lost = track.unseen_s > _LOST_S and not track.last.place.side
        if was_another or (lost and look.sight(track.position, CLOSE_M) is Sight.BEHIND_PERSON):
            self._missed_at = look.time

    def _detections(self, look: Look, sightings: Sequence[Sighting]) -> list[Detection]:
        """A face stands in for its head where that was not clearly found."""
        heads: list[tuple[Head, Sighting | None]] = []
        faceless = list(look.heads)
        for face in sightings:
            position = _head_position(face)
            gaps = [math.dist(head.position, position) for head in faceless]
            own = faceless.pop(gaps.index(min(gaps))) if gaps and min(gaps) < _OWN_HEAD_M else None
            heads.append((own if own and own.score >= FIRM_SCORE else Head(position, SURE_SCORE, 1.0), face))
        heads += [(head, None) for head in faceless]
        firm = [head.position for head, _ in heads if head.score >= FIRM_SCORE]
        return [Detection(next(self._ids), head, _place(head.position, look, firm), face) for head, face in heads]

    def _update_verdicts(self, time: float) -> None:
        people = self._people.values()
        named = [person.face.person for person in people if person.face and person.face.person]
        missing = time - self._missed_at < _MISSING_S
        for person in people:
            carrier = person.carrier
            # A name that another head has just earned was not this one's.
            taken = carrier.verdict is not None and carrier.verdict.person in named
            carrier.update(person.face, doubt=person.doubt or taken or missing)
            person.doubt = False

    def _occupants(self, time: float) -> list[Occupant]:
        """Whoever has just gone is listed once more, since a change of hypothesis can give them another way out."""
        occupants = []
        for person in self._people.values():
            occupant = person.occupant(time)
            within = occupant.distance_m <= self._max_distance_m + _LEEWAY_M * person.listed
            if within and (person.present or person.listed):
                occupants.append(occupant)
            person.listed = within and person.present
        return occupants


def _walks_clearly(track: HeadTrack) -> bool:
    """A hand before a face shifts the head too, but lowers its score."""
    return track.found and track.motion.walks and track.last.head.score >= SURE_SCORE


def _place(position: Point, look: Look, heads: Sequence[Point]) -> Place:
    (x, _, z), side = position, look.depth.side(position)
    others = (head for head in heads if head is not position)
    crowded = not side and any(oz < z + _BEHIND_M and abs(ox - x * oz / z) < _BESIDE_M for ox, _, oz in others)
    return Place(position, side, crowded)


def _head_position(sighting: Sighting) -> Point:
    pose = sighting.face.pose
    (x, y, z), (back_x, back_y, back_z), behind = (
        pose.nose.tolist(),
        pose.rotation[:, 2].tolist(),
        _MIDDLE_BEHIND_NOSE_M,
    )
    x, y, z = x + behind * back_x, y + behind * back_y, z + behind * back_z
    share = 1 - HEAD_RADIUS_M / math.hypot(x, y, z)
    return share * x, share * y, share * z
