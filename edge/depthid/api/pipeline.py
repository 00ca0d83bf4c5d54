"""`depthid.Pipeline`"""

import math
import os
from numbers import Real

from numpy.typing import ArrayLike

from depthid.api.arguments import checked_frame, checked_path, checked_rotation, shipped_models
from depthid.api.camera import Camera
from depthid.api.clock import FrameClock
from depthid.errors import DepthidError
from depthid.identity.face_result import FaceResult
from depthid.identity.gallery.store import read_roster
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.vision.mistakes import diagnose


class Pipeline:
    """Finds, follows and names the faces in one camera's frames. Use each from one thread at a time."""

    def __init__(self, gallery: str | os.PathLike[str] | None = None, *, rotation: int = 0) -> None:
        """Without a gallery it gives faces and poses only. `rotation` turns frames upright, in degrees clockwise."""
        self._gallery = None if gallery is None else checked_path(gallery)
        self._rotation, self._models = checked_rotation(rotation), shipped_models()
        self._recogniser = Recogniser(self._models, self._roster(), self._rotation, skip_best=False)
        self._clock = FrameClock()
        self._geometry: object = None

    def process(self, depth: ArrayLike, camera: Camera, *, time: float | None = None) -> list[FaceResult]:
        """The faces in the next frame. `depth` is neither changed nor kept.

        `time` is when it was taken, in seconds on any clock. Without it, the frame follows the last one by the pause
        between the calls, and by 1/30 s at least.
        """
        if time is not None and not (isinstance(time, (float, Real)) and math.isfinite(time)):
            raise DepthidError(f"time is {time!r}. Give a number of seconds, or leave it out.")
        seconds = self._clock.next_time() if time is None else float(time)
        frame = checked_frame(depth, camera, seconds)
        if (geometry := (frame.camera, frame.shape)) != self._geometry:
            self._geometry = geometry
            self.reset()
        faces = [FaceResult.of(sighting) for sighting in self._recogniser.observe(frame)]
        self._clock.finished(seconds)
        return faces

    def reset(self) -> None:
        """Ends every track, as between two recordings."""
        self._recogniser.reset()

    def reload(self) -> None:
        """Reads the gallery again, and decides every track anew."""
        self._recogniser.use(self._roster())

    def diagnose(self, depth: ArrayLike, camera: Camera) -> str | None:
        """For a frame that should show a face: advice on the unit, rotation or other setting that would find it."""
        mistake = diagnose(self._models.vision, [checked_frame(depth, camera)], self._rotation)
        return mistake.advice if mistake else None

    def _roster(self) -> Roster:
        return read_roster(self._gallery, self._models) if self._gallery else Roster.of()
