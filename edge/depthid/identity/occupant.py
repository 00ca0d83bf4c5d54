"""The pipeline's output about people, whether or not their faces are seen."""

from dataclasses import dataclass

from depthid.identity.sighting import Sighting
from depthid.vision.coarse_depth import Point
from depthid.vision.face import Reason


@dataclass(frozen=True, slots=True)
class Place:
    """Where a head is in the view."""

    position: Point
    side: int  # -1 at the left edge of the view, 1 at the right edge, and otherwise 0
    crowded: bool = False  # another person is beside it or before it, so a head can appear or vanish here


@dataclass(frozen=True, slots=True)
class Occupant:
    """One person in view, in one frame."""

    id: int  # never reused by a pipeline
    origin: Place  # where they were first seen
    place: Place  # where they were last seen
    distance_m: float
    unseen_s: float  # heads are sought only a few times a second, and can be hidden
    sighting: Sighting | None  # of their face, in this frame
    carried: Sighting | None  # an earlier verdict on their face, while it surely still belongs to this head
    reason: Reason | None  # why no face is seen; None if one is
    mixed_up: bool = False  # this head may well have been exchanged with another since its face was last judged
