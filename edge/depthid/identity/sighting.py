"""The pipeline's output."""

from dataclasses import dataclass

from depthid.identity.people import Member
from depthid.vision.face import Face, Reason


@dataclass(frozen=True, slots=True)
class Sighting:
    """What the pipeline says about one face in one frame.

    With neither `person` nor `stranger`, the track is undecided: new, doubted, or held back by `reason`.
    A track can lose its name and earn another, when one person takes another's place.
    """

    track: int  # never reused by a pipeline
    face: Face
    best: Member | None  # the closest on this frame alone, with no threshold
    person: Member | None  # the track's decision; never someone marked `never_name`
    stranger: bool  # seen well for long enough, and nobody who may be named
    confidence: float  # the probability that the track is `person`, or failing that its likeliest member
    reason: Reason | None
