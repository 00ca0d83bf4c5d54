"""What users are told about a face, by `depthid.Pipeline` and `depthid identify --json` alike."""

from dataclasses import dataclass

from depthid.identity.sighting import Sighting
from depthid.vision.face import Reason


@dataclass(frozen=True, slots=True)
class FaceResult:
    """One face in one frame. With no `person` and not `unknown`, it is still undecided."""

    track: int  # the same for as long as this face is followed
    nose: tuple[float, float, float]  # metres to the image's right, down, and away from the camera
    yaw: float  # degrees from the line of sight, to the image's right
    pitch: float  # up
    roll: float  # clockwise
    best: str | None  # the closest person on this frame alone, with no threshold: never act on it
    person: str | None  # who it is
    confidence: float  # the probability that it is `person`, or failing that the likeliest person
    unknown: bool  # seen well for long enough, and nobody who may be named
    reason: Reason | None  # what keeps it undecided, if anything but time

    @classmethod
    def of(cls, sighting: Sighting) -> "FaceResult":
        pose, best, person = sighting.face.pose, sighting.best, sighting.person
        x, y, z = pose.nose.tolist()
        yaw, pitch, roll = pose.angles()
        return cls(
            track=sighting.track,
            nose=(_rounded(x, 1e4), _rounded(y, 1e4), _rounded(z, 1e4)),
            yaw=_rounded(yaw, 10),
            pitch=_rounded(pitch, 10),
            roll=_rounded(roll, 10),
            best=best.name if best else None,
            person=person.name if person else None,
            confidence=_rounded(sighting.confidence, 1e6),
            unknown=sighting.stranger,
            reason=sighting.reason,
        )


def _rounded(value: float, steps: float) -> float:
    """To so many steps in 1. Rounding to a number of digits goes by way of text, and is several times slower."""
    return round(value * steps) / steps
