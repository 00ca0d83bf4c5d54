"""All nine stages: from a frame to who is in it."""

from collections.abc import Sequence

from depthid.identity.decide import IdentityDecider
from depthid.identity.follow import MAX_DISTANCE_M, PersonFollower
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.occupant import Occupant
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting
from depthid.identity.track import FORGET_S, Tracker
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid.vision.heads import HeadModels


class Recogniser:
    """Finds, tracks and names the faces in the frames of one clip, and follows the people whose they are."""

    def __init__(
        self,
        models: Models,
        roster: Roster,
        rotation: int = 0,
        *,
        skip_best: bool = True,
        max_distance_m: float = MAX_DISTANCE_M,
    ) -> None:
        """`rotation` is the clockwise turn, in degrees, that makes the sensor's image upright.

        With `skip_best` a face that is long decided mostly has no `best`, which saves work. No decision differs.
        Whoever is further away than `max_distance_m` is ignored.
        """
        self._models, self._skip_best = models, skip_best
        self._detector, self._tracker = FaceDetector(models.vision, rotation), Tracker(models)
        self._follower = PersonFollower(HeadModels.load(), rotation, max_distance_m)
        self.occupants: list[Occupant] = []  # everyone in the last frame that was observed
        self._face_time, self._tracking = 0.0, False
        self.use(roster)

    def observe(self, frame: Frame) -> list[Sighting]:
        """The faces visible in the next frame."""
        faces = self._detector.find(frame)
        sightings = self.recognise(faces, frame.time) if faces or self._tracking else []
        self.occupants = self._follower.observe(frame, sightings)
        if not sightings:
            return sightings
        return [face for face in sightings if any(occupant.sighting is face for occupant in self.occupants)]

    def recognise(self, faces: Sequence[Face], time: float) -> list[Sighting]:
        """Stages 4 to 9, for faces that have been found already."""
        self._face_time = time if faces else self._face_time
        self._tracking = 0 <= time - self._face_time <= FORGET_S  # after that no track is left to keep up
        return self._decider.decide(self._tracker.observe(faces, time, self._decider.resting), time)

    def use(self, roster: Roster) -> None:
        """Every track is decided again, against the new roster and from fresh frames."""
        self._tracker.forget_surfaces()
        self._follower.forget_verdicts()
        self._decider = IdentityDecider(Matcher(self._models, roster), skip_best=self._skip_best)

    def reset(self) -> None:
        """The clip has ended: no track goes on."""
        self._detector.reset()
        self._tracker.reset()
        self._follower.reset()
        self.occupants = []
