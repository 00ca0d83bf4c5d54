"""Stages 1 to 3 together: follows the faces that it knows of, and searches for others when that can be worth it."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from depthid.kernels.arrays import F32x3, F64x1, U16x2
from depthid.sensors.frame import Frame
from depthid.vision.change import ChangeDetector
from depthid.vision.crop import crop
from depthid.vision.face import Face, Pose
from depthid.vision.height_map import height_map_of, shows_the_same
from depthid.vision.network import Network
from depthid.vision.nose_forest import EVERYWHERE, NoseForest
from depthid.vision.pose_regressor import regress_poses
from depthid.vision.proportions import ProportionsEstimator
from depthid.vision.register import MODES, MorphableFace
from depthid.vision.resample import surface_of
from depthid.vision.verify import flaw_of, verifier_inputs

LEAST_SCORE = 2.0  # the verifier's log odds
SURE_SCORE = 6.0  # below this a followed face is also tried from a newly regressed pose
_ONE_HEAD_M = 0.12  # no two noses are closer
_MOST_FAILURES = 3  # of fits in one search, which takes the likeliest first; one, once there is a face
_SAME_PLACE_M, _REJECTED_MEMORY = 0.02, 4  # beside a followed face, what has just failed is not fitted again
_NOWHERE = Pose(np.eye(3), np.zeros(3))
_NEWCOMER_FRAMES = 8  # between searches while a face is followed
_NEWCOMER_ODDS_MARGIN = 5.0  # such a search soon comes again, so it passes over doubtful candidates
_DOUBTFUL_ODDS = 5.0  # of a start; few faces have less, and few other things have more
_SECOND_FACE_ODDS = 0.0  # once a search has a face, it fits no start with lower odds
_MOST_UNVERIFIED = 3  # frames in a row in which a clear face that has not changed keeps its score
_CLEAR_SCORE = SURE_SCORE + 2
_FULL_SEARCH_EVERY = 6  # of those searches; someone who came too slowly to count as movement is then found
_STILL_FRAMES, _IDLE_FRAMES = 63, 512  # searches of an unchanged scene back off to these, with a face and with none


@dataclass(frozen=True, eq=False)
class VisionModels:
    """The trained parts that find, register and verify a face."""

    forest: NoseForest
    pose_regressor: Network
    shape: MorphableFace
    verifier: Network

    @cached_property
    def proportions(self) -> ProportionsEstimator:
        return ProportionsEstimator(self.shape.mean, self.shape.modes, self.shape.trust)


@dataclass(slots=True)
class _Followed:
    face: Face
    movement: F64x1  # of its nose, in the last frame
    verified: F32x3 | None = None  # the height map that the verifier saw last
    unverified: int = 0  # frames since then

    def keeps_score(self, height_map: F32x3, shape: MorphableFace) -> bool:
        """Whether the verifier has lately passed this very surface. If not, it is about to see it."""
        clear = self.face.score > _CLEAR_SCORE and self.unverified < _MOST_UNVERIFIED
        same = clear and self.verified is not None and shows_the_same(height_map, self.verified, shape.trust)
        self.verified, self.unverified = (self.verified, self.unverified + 1) if same else (height_map, 0)
        return same


class FaceDetector:
    """Finds the faces in each frame of one clip."""

    def __init__(self, models: VisionModels, rotation: int = 0, *, thorough: bool = False) -> None:
        """`rotation` turns frames upright, clockwise in degrees. `thorough` seeks newcomers in every frame."""
        self._models, self._rotation, self._thorough = models, rotation, thorough
        self.reset()

    def reset(self) -> None:
        self._change = ChangeDetector()
        self._followed: list[_Followed] = []
        self._recently_rejected: deque[Pose] = deque(maxlen=_REJECTED_MEMORY)
        self._waited = self._search_interval = self._partial_searches = 0

    def find(self, frame: Frame) -> list[Face]:
        """The faces in the next frame of a clip."""
        if not (self._followed or self._search_is_due(frame, lost=False, following=False)):
            return []
        faces: list[Face] = []
        followed = []
        upright = frame.turned(self._rotation) if self._rotation else frame
        for track in self._followed:
            face = self._follow(upright, track)
            if face and _apart(face.pose, faces):
                track.face, track.movement = face, face.pose.nose - track.face.pose.nose
                faces.append(face)
                followed.append(track)
        lost = len(faces) < len(self._followed)
        if not self._followed or self._search_is_due(frame, lost=lost, following=bool(faces)):
            newcomers = self.search(upright, faces, self._where(frame) if faces and not lost else EVERYWHERE)
            self._change.settle()
            followed += [_Followed(face, np.zeros(3)) for face in newcomers]
            faces += newcomers
        self._followed = followed
        return faces

    def search(self, frame: Frame, known: Sequence[Face] = (), where: U16x2 = EVERYWHERE) -> list[Face]:
        """Every face in this upright frame alone, other than those `known`. `where` is a coarse mask of the frame."""
        places = self._models.forest.candidates(frame, where)
        if noses := [face.pose.nose.tolist() for face in known]:
            places = places[[all(math.dist(place, n) > _ONE_HEAD_M for n in noses) for place in places.tolist()]]
        faces: list[Face] = []
        failed: list[Pose] = []
        strictness = _NEWCOMER_ODDS_MARGIN if known else 0.0
        for start, odds in regress_poses(self._models.pose_regressor, frame, places, strictness):
            if len(failed) >= (1 if known or faces else _MOST_FAILURES) or (faces and odds < _SECOND_FACE_ODDS):
                break
            # Several candidates often lead to one spot, and a fit that failed there would fail again.
            if _apart(start, [*known, *faces]) and _nearest_m(start, failed) > 0.005:
                if known and _nearest_m(start, self._recently_rejected) < _SAME_PLACE_M:
                    continue
                face = self.examine(frame, start, doubtful=odds < _DOUBTFUL_ODDS)
                if face and _apart(face.pose, [*known, *faces]):
                    faces.append(face)
                else:
                    failed.append(start)
        self._recently_rejected.append(failed[0] if failed else _NOWHERE)
        return faces

    def examine(
        self, frame: Frame, start: Pose, track: _Followed | None = None, *, doubtful: bool = False
    ) -> Face | None:
        """The face near `start`, if there is one. `track` says that it was there a frame ago."""
        shape, cloud = self._models.shape, crop(frame, start)
        weights = np.zeros(MODES) if track is None or track.face.weights is None else track.face.weights.copy()
        pose, fitted, finished = shape.fit(cloud, start, close=bool(track), weights=weights, doubtful=doubtful)
        if not finished:
            return None
        surface = surface_of(cloud, pose, fitted)
        height_map = height_map_of(surface, fitted)
        inputs, cover = verifier_inputs(height_map, shape)
        if track and not self._thorough and track.keeps_score(height_map, shape):
            score = track.face.score
        elif not (score := float(self._models.verifier(inputs[None])[0, 0])) > LEAST_SCORE:
            return None
        pixel = float(pose.nose[2]) / frame.camera.fx
        proportions = self._models.proportions.of_weights(weights)
        flaw = flaw_of(pose, cover, proportions)
        return Face(pose, surface, fitted, pixel, frame.camera.sensor, score, flaw, cover, proportions, weights)

    def _follow(self, frame: Frame, track: _Followed) -> Face | None:
        expected = Pose(track.face.pose.rotation, track.face.pose.nose + track.movement)
        face = self.examine(frame, expected, track)
        # The crop was made round the expected place, so after a long move a part of the face is missing from it.
        if not face or face.score < SURE_SCORE or _nearest_m(face.pose, [expected]) > 0.015:
            for start, _ in regress_poses(self._models.pose_regressor, frame, expected.nose[None]):
                if (other := self.examine(frame, start)) and not (face and face.score > other.score):
                    face, track.verified = other, None
        return face

    def _where(self, frame: Frame) -> U16x2:
        """Beside a followed face, a newcomer is sought only where something moved, and now and then everywhere."""
        self._partial_searches = (self._partial_searches + 1) % _FULL_SEARCH_EVERY
        if self._search_interval > 1 or not self._partial_searches:
            return EVERYWHERE
        return replace(frame, values=self._change.surroundings()).turned(self._rotation).values

    def _search_is_due(self, frame: Frame, *, lost: bool, following: bool) -> bool:
        self._waited += 1
        if self._search_interval > _STILL_FRAMES and self._waited % 2 and not (following or lost or self._thorough):
            return False  # in a room that has long been still, every other frame is enough to notice someone
        if following and not (lost or self._thorough) and self._waited < _NEWCOMER_FRAMES:
            return False
        if self._change.changed(frame) or lost or (self._thorough and not following):
            self._search_interval = 1
        elif self._waited >= self._search_interval:
            longest = _STILL_FRAMES if following else _IDLE_FRAMES
            self._search_interval = min(2 * self._search_interval + 1, longest)
        else:
            return False
        self._waited = 0
        return True


def _apart(pose: Pose, faces: Sequence[Face]) -> bool:
    return _nearest_m(pose, (face.pose for face in faces)) > _ONE_HEAD_M


def _nearest_m(pose: Pose, others: Iterable[Pose]) -> float:
    return min((math.dist(pose.nose.tolist(), other.nose.tolist()) for other in others), default=math.inf)
