"""Follows people by their heads and faces, and keeps each face's verdict with its own head."""

import itertools
import math
from collections.abc import Mapping, Sequence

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
_REACH_M, _SPEED, _MOST_REACH_M = 0.3, 1.5, 1.0  # how far from its expected place a head is sought
_NEWCOMER_HANDICAP_M = 0.2  # a known person has the first claim to a head
_WEAK_HANDICAP_M = 0.4  # else a track could stay on a shoulder while its head moves off
_CLEAR_LEAD_M = 0.2  # by which a head must fit its own track better than another, or they may be mixed up
_MOST_MISMATCH_M = 1.0
_MISSING_S = 20.0  # for so long, someone who was lost behind another person may be right behind any head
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
        self._missed_at = -math.inf  # when someone last dropped out of sight behind another person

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
            position = _head_position(sighting)
            near = [t for t in self._tracks if not t.face and t.gap_m(position, time) < _reach(t, time)]
            if own := [t for t in near if t.face_track == sighting.track]:
                track = own[0]
            else:
                track = min(near, key=lambda t: t.mismatch_m(position, time)) if near else self._start(position, time)
                self._note_mix_up(track, position, time, {})
            if track.was_another(sighting):
                self._missed_at = time
            track.see_face(sighting, self._place(position, track), time)

    def _assign_heads(self, depth: CoarseDepth, heads: list[Head], time: float) -> None:
        """Closest pairs first."""
        taken = [track.place.position for track in self._tracks if track.face]
        unseen = [track for track in self._tracks if not track.face]
        # Height tells people apart. For someone alone it would only keep the track on a shoulder as they stand up.
        company = sum(track.confirmed for track in self._tracks) > 1
        pairs = [
            (
                (track.mismatch_m(head.position, time) if company else gap) + _handicap_m(track, head),
                track.id,
                index,
                track,
            )
            for track in unseen
            for index, head in enumerate(heads)
            if (gap := track.gap_m(head.position, time))
            < (_reach(track, time) if head.score >= FIRM_SCORE else _ONE_HEAD_M)
        ]
        matches: dict[HeadTrack, Head] = {}
        for _, _, index, track in sorted(pairs):
            if track in unseen and _apart(position := heads[index].position, taken):
                matches[track] = heads[index]
                unseen.remove(track)
                taken.append(position)
        found = {track: head.position for track, head in matches.items()}
        for track, position in found.items():
            self._note_mix_up(track, position, time, found)
        for track, head in matches.items():
            track.see_head(head, self._place(head.position, track), time)
            track.doubt |= track.carrier.verdict is not None and not _alone(head, heads, depth)
        lost = [
            track
            for track in unseen
            if not track.miss(depth.sight(track.expected(time)), time, crowded=_crowded(track.place, taken))
        ]
        if any(track.confirmed and _crowded(track.place, taken) for track in lost):
            self._missed_at = time
        self._tracks = [track for track in self._tracks if not (track in lost or track.is_furniture(time))]
        for head in heads:
            if head.score >= FIRM_SCORE and _apart(head.position, taken):
                track = self._start(head.position, time)
                track.see_head(head, track.origin, time)
                taken.append(head.position)
        if self._search.opening:
            self._confirm_those_present()

    def _confirm_those_present(self) -> None:
        """They cannot be seen to arrive, so a sure head or a movement of the body serves instead."""
        for track in self._tracks:
            track.confirmed |= track.sure or (track.promising and self._search.stirred(track.place.position))
            if 0 < track.firm_looks < _MOST_HURRIED_LOOKS and not track.confirmed:
                self._search.hurry()

    def _note_mix_up(self, track: HeadTrack, position: Point, time: float, found: Mapping[HeadTrack, Point]) -> None:
        """Counts it if the head at `position` fits this track badly, or would fit another nearly as well."""
        for other in self._tracks:
            if other is track or not other.confirmed:
                continue
            mismatch_m = track.mismatch_m(position, time)
            lead_m = other.mismatch_m(position, time) - mismatch_m
            if other in found:
                lead_m += track.mismatch_m(found[other], time) - other.mismatch_m(found[other], time)
            close = lead_m < _CLEAR_LEAD_M and not other.face
            track.mix_ups += close or mismatch_m > _MOST_MISMATCH_M
            other.mix_ups += close

    def _place(self, position: Point, track: HeadTrack | None = None) -> Place:
        side = self._search.depth.side(position) if self._search.depth else 0
        others = [other.place.position for other in self._tracks if other.confirmed and other is not track]
        return Place(position, side, bool(others) and _crowded(Place(position, side), others))

    def _start(self, position: Point, time: float) -> HeadTrack:
        track = HeadTrack.at(next(self._ids), self._place(position), time)
        track.arrived = self._search.was_empty(position)
        self._tracks.append(track)
        return track

    def _update_verdicts(self, time: float) -> None:
        for one, other in itertools.combinations(self._tracks, 2):
            if math.dist(one.expected(time), other.expected(time)) < _CLOSE_M:
                one.doubt = other.doubt = True
        named = [track.face.person for track in self._tracks if track.face and track.face.person]
        missing = time - self._missed_at < _MISSING_S
        for track in self._tracks:
            carrier = track.carrier
            # A name that another head has just earned was not this one's.
            taken = carrier.verdict is not None and carrier.verdict.person in named
            carrier.update(track.face, doubt=track.doubt or taken or missing)
            track.doubt = False

    def _occupants(self, time: float) -> list[Occupant]:
        occupants = [
            Occupant(
                t.id, t.origin, t.place, distance_m, time - t.seen_at, t.face, t.carrier.carried, t.reason, t.mix_ups
            )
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


def _alone(head: Head, heads: Sequence[Head], depth: CoarseDepth) -> bool:
    """Whether no other head, found or not, is close to this one."""
    others = (other for other in heads if other is not head and other.score > 0)
    return all(math.dist(o.position, head.position) > _CLOSE_M for o in others) and depth.stands_free(head.position)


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
