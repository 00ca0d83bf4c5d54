"""Stages 1 to 3 together: follows the faces that it knows of, and searches for others when that can be worth it."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from depthid.kernels.arrays import U16x2
from depthid.sensors.frame import Frame
from depthid.vision.change import ChangeDetector
from depthid.vision.crop import crop
from depthid.vision.face import Face, Pose
from depthid.vision.height_map import height_map_of
from depthid.vision.network import Network
from depthid.vision.nose_forest import NoseForest
from depthid.vision.pose_regressor import regress_poses
from depthid.vision.proportions import ProportionsEstimator
from depthid.vision.register import MODES, MorphableFace
from depthid.vision.verify import flaw_of, verifier_inputs

LEAST_SCORE = 2.0  # the verifier's log odds
SURE_SCORE = 6.0  # below this a followed face is also tried from a newly regressed pose
_ONE_HEAD_M = 0.12  # no two noses are closer
_MOST_FAILURES = 3  # of fits in one search, which takes the likeliest first; one, once there is a face
_SAME_PLACE_M, _REJECTED_MEMORY = 0.02, 4  # beside a followed face, what has just failed is not fitted again
_NOWHERE = Pose(np.eye(3), np.zeros(3))
_NEWCOMER_FRAMES = 8  # between searches while a face is followed
_NEWCOMER_ODDS_MARGIN = 5.0  # such a search soon comes again, so it passes over doubtful candidates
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


class FaceDetector:
    """Finds the faces in each frame of one clip."""

    def __init__(self, models: VisionModels, rotation: int = 0, *, thorough: bool = False) -> None:
        """`rotation` turns frames upright, clockwise in degrees. `thorough` seeks newcomers in every frame."""
        self._models, self._rotation, self._thorough = models, rotation, thorough
        self.reset()

    def reset(self) -> None:
        self._change = ChangeDetector()
        self._followed: list[tuple[Face, np.ndarray]] = []  # each with its nose's last movement
        self._recently_rejected: deque[Pose] = deque(maxlen=_REJECTED_MEMORY)
        self._waited = self._search_interval = self._partial_searches = 0

    def find(self, frame: Frame) -> list[Face]:
        """The faces in the next frame of a clip."""
        if not (self._followed or self._search_is_due(frame, lost=False, following=False)):
            return []
        faces: list[Face] = []
        followed = []
        upright = frame.turned(self._rotation)
        for last, movement in self._followed:
            face = self._follow(upright, Pose(last.pose.rotation, last.pose.nose + movement), last)
            if face and _apart(face.pose, faces):
                faces.append(face)
                followed.append((face, face.pose.nose - last.pose.nose))
        lost = len(faces) < len(self._followed)
        if not self._followed or self._search_is_due(frame, lost=lost, following=bool(faces)):
            newcomers = self.search(upright, faces, self._where(frame) if faces and not lost else None)
            self._change.settle()
            followed += [(face, np.zeros(3)) for face in newcomers]
            faces += newcomers
        self._followed = followed
        return faces

    def search(self, frame: Frame, known: Sequence[Face] = (), where: U16x2 | None = None) -> list[Face]:
        """Every face in this upright frame alone, other than those `known`. `where` is a coarse mask of the frame."""
        places = self._models.forest.candidates(frame, where)
        for face in known:
            places = places[np.linalg.norm(places - face.pose.nose, axis=1) > _ONE_HEAD_M]
        faces: list[Face] = []
        failed: list[Pose] = []
        for start in regress_poses(self._models.pose_regressor, frame, places, _NEWCOMER_ODDS_MARGIN if known else 0.0):
            if len(failed) >= (1 if known or faces else _MOST_FAILURES):
                break
            # Several candidates often lead to one spot, and a fit that failed there would fail again.
            if _apart(start, [*known, *faces]) and _nearest_m(start, failed) > 0.005:
                if known and _nearest_m(start, self._recently_rejected) < _SAME_PLACE_M:
                    continue
                face = self.examine(frame, start)
                if face.score > LEAST_SCORE and _apart(face.pose, [*known, *faces]):
                    faces.append(face)
                else:
                    failed.append(start)
        self._recently_rejected.append(failed[0] if failed else _NOWHERE)
        return faces

    def examine(self, frame: Frame, start: Pose, *, last: Face | None = None) -> Face:
        """Registers whatever is at `start`, where `last` was a frame ago. Its `score` says whether it is a face."""
        shape = self._models.shape
        weights = np.zeros(MODES) if last is None or last.weights is None else last.weights.copy()
        pose, fitted, surface = shape.register(crop(frame, start), start, close=last is not None, weights=weights)
        inputs, cover = verifier_inputs(height_map_of(surface, fitted), shape)
        score = float(self._models.verifier(inputs[None])[0, 0])
        pixel = float(pose.nose[2]) / frame.camera.fx
        proportions = self._models.proportions.of_weights(weights)
        flaw = flaw_of(pose, cover, proportions)
        return Face(pose, surface, fitted, pixel, frame.camera.sensor, score, flaw, cover, proportions, weights)

    def _follow(self, frame: Frame, expected: Pose, last: Face) -> Face | None:
        face = self.examine(frame, expected, last=last)
        # The crop was made round the expected place, so after a long move a part of the face is missing from it.
        if face.score < SURE_SCORE or math.dist(face.pose.nose, expected.nose) > 0.015:
            for start in regress_poses(self._models.pose_regressor, frame, expected.nose[None]):
                face = max(self.examine(frame, start), face, key=lambda tried: tried.score)
        return face if face.score > LEAST_SCORE else None

    def _where(self, frame: Frame) -> U16x2 | None:
        """Beside a followed face, a newcomer is sought only where something moved, and now and then everywhere."""
        self._partial_searches = (self._partial_searches + 1) % _FULL_SEARCH_EVERY
        if self._search_interval > 1 or not self._partial_searches:
            return None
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
    return min((math.dist(pose.nose, other.nose) for other in others), default=math.inf)
