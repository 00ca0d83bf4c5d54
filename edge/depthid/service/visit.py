"""What is known of a visit once it is over."""

from dataclasses import dataclass
from enum import StrEnum

from depthid.identity.people import Member


class Outcome(StrEnum):
    """What came of a visit."""

    NAMED = "named"
    STRANGER = "stranger"
    UNSURE = "unsure"


class Direction(StrEnum):
    """Where someone came from or went to, as the sensor sees it."""

    LEFT = "left"
    RIGHT = "right"
    NEAR = "near"
    AWAY = "away"


NO_FACE = "no face seen"
TOO_BRIEF = "too brief"
NO_CLEAR_MATCH = "no clear match"


@dataclass(frozen=True, slots=True)
class Visit:
    """One person's finished stay in view."""

    id: str
    start: float  # Unix time
    end: float  # when they were last seen
    outcome: Outcome
    member: Member | None  # only if named
    reason: str | None  # only if unsure: a `Reason`, or one of the three above
    nearest_m: float
    closest: Member | None  # whom an unnamed face most resembled; never to be published unsealed
    came_from: Direction | None
    went_to: Direction | None
    tracks: tuple[int, ...]  # the `Sighting.track` of each face that it held, oldest first
