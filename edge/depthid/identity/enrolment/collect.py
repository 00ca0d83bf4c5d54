"""Chooses the views to enrol from one person's frames."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.enrolment.errors import MixedFacesError, WrongSizeError
from depthid.identity.enrolment.same_face import DOUBT, FaceSample, group_by_face, without_strays
from depthid.identity.enrolment.select import ViewSelector
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, View
from depthid.sensors.clip import Clip
from depthid.vision.face import Face, Reason
from depthid.vision.face_detector import FaceDetector

NO_FACE, TWO_FACES, UNLIKE_THE_REST = "no face", "two faces in view", "unlike the main face"
_POOL = 40  # candidates held while watching, however long that goes on
_MAJORITY = 0.7  # of the usable frames must be of one person, or it is unclear who is meant
_FEW_FRAMES = 6
_MOST_WRONG_SIZE = 0.4  # of the faces; a wrong camera file flaws half or more, and a small child a few


@dataclass(frozen=True, slots=True)
class _Candidate:
    face: Face
    sample: FaceSample


class ViewCollector:
    """Collects one person's frames, and chooses a varied set of good views from them."""

    def __init__(self, models: Models) -> None:
        self.frames = 0
        self.left_out: Counter[str] = Counter()
        self._models, self._encoder = models, Encoder(models)
        self._pool: ViewSelector[_Candidate] = ViewSelector(_POOL)

    def watch(self, clips: Iterable[Clip], rotation: int = 0) -> None:
        for clip in clips:
            detector = FaceDetector(self._models.vision, rotation, thorough=True)
            for frame in clip.frames():
                self.add(detector.find(frame))

    def add(self, faces: Sequence[Face]) -> str | None:
        """Takes one frame's faces. Returns why the frame is of no use, if it is not."""
        self.frames += 1
        why = NO_FACE if not faces else TWO_FACES if len(faces) > 1 else faces[0].flaw
        if why:
            self.left_out[str(why)] += 1
            return str(why)
        face, probe = faces[0], self._encoder.encode(faces[0])
        angles = face.pose.angles()
        sample = FaceSample(probe, *angles[:2], face.proportions.shared_likeness)
        self._pool.add(_Candidate(face, sample), probe.codes, angles, face.pixel_m)
        return None

    def views(self) -> tuple[View, ...]:
        """Of the person whom most frames show; none if no frame was usable."""
        candidates, counts = self._pool.items, np.array(self._pool.counts)
        if (wrong := self.left_out[Reason.WRONG_SIZE]) > _MOST_WRONG_SIZE * (wrong + counts.sum()):
            raise WrongSizeError
        if not candidates:
            return ()
        if all(one.face.proportions.distorted for one in candidates):
            raise WrongSizeError  # a face too far out of scale is fitted wrongly, and then seems of a possible size
        group = self._largest_group()
        if counts[group].sum() < _MAJORITY * counts.sum():
            # Poses far apart may fail to link up. Frames that are merely in doubt are left out, but are nobody else's.
            # Many frames give a surer median. Of two halves, nothing says which to keep.
            allowance = DOUBT if counts.sum() <= _FEW_FRAMES else DOUBT / 2
            tied = 2 * counts[group].sum() <= counts.sum()
            if tied or counts[self._largest_group(allowance)].sum() < _MAJORITY * counts.sum():
                raise MixedFacesError
        group = without_strays(self._models, [candidate.sample for candidate in candidates], group)
        if others := int(counts.sum() - counts[group].sum()):
            self.left_out[UNLIKE_THE_REST] = others
        chosen: ViewSelector[Face] = ViewSelector(_POOL)
        for one in (candidates[index] for index in group):
            chosen.add(one.face, one.sample.probe.codes, one.face.pose.angles(), one.face.pixel_m)
        return tuple(map(self._encoder.view, chosen.thinned(MAX_VIEWS)))

    def usable_views(self) -> tuple[View, ...]:
        """As `views`, but having none is an error that gives the cause."""
        if views := self.views():
            return views
        raise DepthidError(f"There is no usable face: {self.summary()}. Record again, at 0.6 to 1 m.")

    def summary(self) -> str:
        """How many frames were left out, and why."""
        reasons = ", ".join(f"{count} {why}" for why, count in self.left_out.most_common())
        return f"left out {self.left_out.total()} of {self.frames} frames" + (f" ({reasons})" if reasons else "")

    def _largest_group(self, allowance: float = 0.0) -> list[int]:
        groups = group_by_face(self._models, [candidate.sample for candidate in self._pool.items], allowance)
        return max(groups, key=lambda group: sum(self._pool.counts[place] for place in group))
