"""Follows people by their heads and faces, and keeps each face's verdict with its own head."""

import itertools
import math
from collections.abc import Sequence

from depthid.identity.head_track import FIRM_SCORE, HeadTrack
from depthid.identity.occupant import Occupant, Place
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.vision.coarse_depth import CoarseDepth, Point
from depthid.vision.head_search import HeadSearch
from depthid.vision.heads import HEAD_RADIUS_M, Head, HeadModels

MAX_DISTANCE_M = 4.0
_LEEWAY_M = 0.2  # someone who counts must go this much further to stop counting
_CLOSE_M = 0.6  # two heads this close could change places between two looks
_ONE_HEAD_M = 0.25
_REACH_M, _SPEED, _MOST_REACH_M = 0.3, 1.5, 1.3  # how far from its expected place a head is sought
_NEWCOMER_HANDICAP_M = 0.2  # a known person has the first claim to a head
_WEAK_HANDICAP_M = 0.4  # else a track could stay on a shoulder while its head moves off
_MOST_HURRIED_LOOKS = 6
_MIDDLE_BEHIND_NOSE_M = 0.11


class PersonFollower:
    """Says who is in view in each frame of one clip. Where no head is found, a face alone makes a person."""

    def __init__(self, models: HeadModels, rotation: int = 0, max_distance_m: float = MAX_DISTANCE_M) -> None:
        self._search, self._max_distance_m = HeadSearch(models, rotation), max_distance_m
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        self._search.reset()
        self._tracks: list[HeadTrack] = []
        self._counted: set[int] = set()
        self._time = -math.inf

    def forget_verdicts(self) -> None:
        for track in self._tracks:
            track.carrier.drop()

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> list[Occupant]:
        time = frame.time
        if time < self._time:
            self.reset()
        self._time = time
        due = self._search.is_due(frame, following=bool(self._tracks or sightings))
        if not (due or self._tracks or sightings):
            return []
        found = self._search.search(frame, [track.expected(time) for track in self._tracks]) if due else None
        self._assign_faces(sightings, time)
        if found:
            self._assign_heads(*found, time)
        self._update_verdicts(time)
        return self._occupants(time)

    def _assign_faces(self, sightings: Sequence[Sighting], time: float) -> None:
        for track in self._tracks:
            track.face = None
        for sighting in sightings:
            position, depth = _head_position(sighting), self._search.depth
            place = Place(position, depth.side(position) if depth else 0)
            free = [track for track in self._tracks if not track.face]
            gaps = [(track.gap_m(position, time), track.id, track) for track in free]
            near = [each for each in gaps if each[0] < _reach(each[2], time)]
            own = [each for each in near if each[2].face_track == sighting.track]
            track = min(own or near)[2] if near else self._start(place, time)
            track.see_face(sighting, place, time)

    def _assign_heads(self, depth: CoarseDepth, heads: list[Head], time: float) -> None:
        """Closest pairs first."""
        taken = [track.place.position for track in self._tracks if track.face]
        unseen = [track for track in self._tracks if not track.face]
        pairs = [
            (gap + _handicap_m(track, head), track.id, index, track)
            for track in unseen
            for index, head in enumerate(heads)
            if (gap := track.gap_m(head.position, time))
            < (_reach(track, time) if head.score >= FIRM_SCORE else _ONE_HEAD_M)
        ]
        for _, _, index, track in sorted(pairs):
            if track in unseen and _apart(position := heads[index].position, taken):
                track.see_head(heads[index], Place(position, depth.side(position)), time)
                track.doubt |= any(
                    h.score > 0 and _CLOSE_M > math.dist(h.position, position) > _ONE_HEAD_M for h in heads
                )
                track.doubt |= track.carrier.verdict is not None and not depth.stands_free(position)
                unseen.remove(track)
                taken.append(position)
        lost = [
            track
            for track in unseen
            if not track.miss(depth.sight(track.expected(time)), time, crowded=_crowded(track.place, taken))
        ]
        self._tracks = [track for track in self._tracks if not (track in lost or track.is_furniture(time))]
        for head in heads:
            if head.score >= FIRM_SCORE and _apart(head.position, taken):
                track = self._start(Place(head.position, depth.side(head.position)), time)
                track.see_head(head, track.origin, time)
                taken.append(head.position)
        if self._search.opening:
            self._confirm_those_present()

    def _confirm_those_present(self) -> None:
        """They cannot be seen to arrive, so a movement of the body serves instead."""
        for track in self._tracks:
            track.confirmed |= track.promising and self._search.stirred(track.place.position)
            if 0 < track.firm_looks < _MOST_HURRIED_LOOKS and not track.confirmed:
                self._search.hurry()

    def _start(self, place: Place, time: float) -> HeadTrack:
        track = HeadTrack.at(next(self._ids), place, time)
        track.arrived = self._search.was_empty(place.position)
        self._tracks.append(track)
        return track

    def _update_verdicts(self, time: float) -> None:
        for one, other in itertools.combinations(self._tracks, 2):
            if math.dist(one.expected(time), other.expected(time)) < _CLOSE_M:
                one.doubt = other.doubt = True
        named = [track.face.person for track in self._tracks if track.face and track.face.person]
        for track in self._tracks:
            carrier = track.carrier
            # A name that another head has just earned was not this one's.
            taken = carrier.verdict is not None and carrier.verdict.person in named
            carrier.update(track.face, doubt=track.doubt or taken)
            track.doubt = False

    def _occupants(self, time: float) -> list[Occupant]:
        occupants = [
            Occupant(t.id, t.origin, t.place, distance_m, time - t.seen_at, t.face, t.carrier.carried, t.reason)
            for t in self._tracks
            if t.confirmed
            and (distance_m := t.distance_m) <= self._max_distance_m + _LEEWAY_M * (t.id in self._counted)
        ]
        self._counted = {occupant.id for occupant in occupants}
        return occupants


def _reach(track: HeadTrack, time: float) -> float:
    return min(_REACH_M + _SPEED * (time - track.seen_at), _MOST_REACH_M)


def _handicap_m(track: HeadTrack, head: Head) -> float:
    return _NEWCOMER_HANDICAP_M * (not track.confirmed) + _WEAK_HANDICAP_M * (head.score < FIRM_SCORE)


def _crowded(place: Place, others: Sequence[Point]) -> bool:
    """Whether another person is beside this place, or between it and the sensor."""
    x, _, z = place.position
    return not place.side and any(oz < z + _CLOSE_M and abs(ox - x * oz / z) < _CLOSE_M for ox, _, oz in others)


def _apart(position: Point, others: Sequence[Point]) -> bool:
    return all(math.dist(position, other) > _ONE_HEAD_M for other in others)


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
