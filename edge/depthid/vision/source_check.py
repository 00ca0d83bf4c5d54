"""Judges, once a source's frames have been searched, whether they were declared rightly."""

from collections.abc import Sequence

from depthid.sensors.frame import Frame
from depthid.vision.face import Face, Reason
from depthid.vision.face_detector import VisionModels
from depthid.vision.mistakes import CLEAR_FACE_SCORE, WRONG_SIZE_SHARE, Mistake, diagnose, is_raw, may_be_raw

_MOST_TRIED, _MOST_TRIED_AS_RAW = 24, 6  # frames; the first are tried in every way, at about 0.1 s each


class _EvenSample:
    """At most `limit` frames, spread evenly over all that were added."""

    def __init__(self, limit: int) -> None:
        self.frames: list[Frame] = []
        self._limit, self._stride, self._seen = limit, 1, 0

    def add(self, frame: Frame) -> None:
        if self._seen % self._stride == 0:
            self.frames.append(frame)
            if len(self.frames) > self._limit:
                self.frames, self._stride = self.frames[::2], 2 * self._stride
        self._seen += 1


class SourceCheck:
    """Keeps a few of one source's frames, to name the mistake that hides or distorts its faces."""

    def __init__(self, models: VisionModels, rotation: int = 0) -> None:
        self.frames = self.faces = 0
        self._models, self._rotation = models, rotation
        self._sure = self._right_size = self._wrong_size = 0
        self._doubtful, self._maybe_raw = _EvenSample(_MOST_TRIED), _EvenSample(_MOST_TRIED_AS_RAW)

    def add(self, frame: Frame, faces: Sequence[Face]) -> None:
        """Takes a frame as the source gave it, and the faces that were found in it."""
        self.frames += 1
        self.faces += len(faces)
        for face in faces:
            self._wrong_size += face.flaw is Reason.WRONG_SIZE
            self._right_size += face.flaw is None
            self._sure += face.score >= CLEAR_FACE_SCORE and face.flaw is not Reason.WRONG_SIZE
        if faces and may_be_raw(frame):
            self._maybe_raw.add(frame)
        if not self._working:
            self._doubtful.add(frame)

    @property
    def wrong_size(self) -> bool:
        """Whether the camera file must be wrong: many faces have an implausible size, or some do and none is clear."""
        share = WRONG_SIZE_SHARE if self._sure else 0
        return self._wrong_size > share * (self._wrong_size + self._right_size)

    def mistake(self) -> Mistake | None:
        """None if the frames are right as they are, or if no correction gives a face. It can take a few seconds."""
        if any(map(is_raw, self._maybe_raw.frames)):  # also where their faces are too poor for a trial
            return Mistake(raw_values=True)
        mistake = diagnose(self._models, self._maybe_raw.frames, self._rotation)
        if mistake and mistake.raw_values:
            return mistake
        return None if self._working else diagnose(self._models, self._doubtful.frames, self._rotation)

    @property
    def _working(self) -> bool:
        return self._sure > 0 and not self.wrong_size
