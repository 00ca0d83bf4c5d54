"""Depth recordings as both studies see them: the face in every frame, and the daemon's answers on those faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.kernels.arrays import F32x2
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import LabelledClip, read_folder
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Views, matcher_of, nearest_face, views_from
from depthid_tools.harness.variant import models_of
from depthid_tools.reporting.metrics import NO_ANSWER
from depthid_tools.study.arrays import Indices

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class PreparedFrame(Generic[Prepared]):
    """One labelled frame's face, and what a study made of it."""

    person: str
    set: str
    face: Face | None  # as the daemon finds it in this frame alone
    prepared: Prepared | None


def read_recordings(
    folder: Path, camera: str | None, rotation: int, prepare: Callable[[Frame, Face | None], Prepared | None]
) -> list[PreparedFrame[Prepared]]:
    """Every frame, in order of person, set and time."""
    clips = sorted(read_folder(folder, camera), key=lambda clip: (clip.person, clip.condition))
    seen = list(chain(*run_parallel("Finding faces", _read, [(clip, rotation, prepare) for clip in clips])))
    if len({one.person for one in seen if one.prepared is not None}) < 2:
        raise DepthidError(f"{folder} has usable faces of fewer than two people. Lay it out as person/set/frames.")
    return seen


def _read(
    clip: LabelledClip, rotation: int, prepare: Callable[[Frame, Face | None], Prepared | None]
) -> list[PreparedFrame[Prepared]]:
    detector, seen = FaceDetector(models_of().vision), []
    for frame in clip.source.frames():
        upright = frame.turned(rotation)
        face = nearest_face(upright, detector)
        seen.append(PreparedFrame(clip.person, clip.condition, face, prepare(upright, face)))
    return seen


class ShippedRecogniser:
    """Enrols people from some of the faces, as `depthid enroll` would, and matches single frames against them."""

    def __init__(self, faces: Sequence[Face | None], person: Indices) -> None:
        encoder = Encoder(models_of())
        self._faces, self._person = faces, person
        self._probes = [face and encoder.encode(face) for face in faces]
        self._views: dict[tuple[int, ...], Views] = {}  # a fold or a left-out frame changes few people's

    def scores(self, enrolled: Indices, probes: Indices) -> F32x2:
        """Probes x people; minus infinity for a frame with no face, and for a person who could not be enrolled."""
        people = np.unique(self._person[enrolled])
        matcher = matcher_of({str(one): self._enrol(enrolled[self._person[enrolled] == one]) for one in people})
        columns = [int(member.name) for member in matcher.members]
        scores = np.full((len(probes), self._person.max() + 1), -np.inf, np.float32)
        for row, frame in enumerate(probes):
            if columns and (probe := self._probes[frame]):
                scores[row, columns] = matcher.match(probe).scores
        return scores

    def answers(self, enrolled: Indices, probes: Indices) -> Indices:
        return best_of(self.scores(enrolled, probes))

    def _enrol(self, frames: Indices) -> Views:
        key = tuple(frames.tolist())
        if key not in self._views:
            self._views[key] = views_from(([face] for frame in key if (face := self._faces[frame])), models_of())
        return self._views[key]


def best_of(scores: F32x2) -> Indices:
    return np.where(np.isfinite(scores).any(axis=1), scores.argmax(axis=1), NO_ANSWER)
