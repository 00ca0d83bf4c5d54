"""All nine stages: from a frame to who is in it."""

from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.recogniser import Recogniser
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.vision.face_detector import FaceDetector


class Pipeline:
    def __init__(self, models: Models, roster: Roster, rotation: int = 0, *, skip_best: bool = True) -> None:
        """`rotation` is the clockwise turn, in degrees, that makes the sensor's image upright.

        With `skip_best` a named face's `best` is mostly None, which saves searching the gallery. No decision differs.
        """
        self._detector, self._recogniser = (
            FaceDetector(models.vision, rotation),
            Recogniser(models, roster, skip_best=skip_best),
        )

    def observe(self, frame: Frame) -> list[Sighting]:
        """The faces visible in the next frame of a clip."""
        return self._recogniser.recognise(self._detector.find(frame), frame.time)

    def use(self, roster: Roster) -> None:
        self._recogniser.use(roster)

    def reset(self) -> None:
        """The clip has ended: no track goes on."""
        self._detector.reset()
        self._recogniser.reset()
