"""The state machine that lets a head carry the verdict on its face, and never anyone else's.

    any state  -> EARNED    the face is named, or judged a stranger's, in this frame
    EARNED     -> CARRIED   the face is out of sight or undecided, and nothing speaks against the verdict
    any state  -> NONE      there is doubt about which head this is, or a readable face does not match

Only a face leads out of NONE, so neither time nor the end of a doubt brings a name back.
"""

from enum import Enum, auto

from depthid.identity.sighting import Sighting
from depthid.vision.face import Reason

_LIKELY = 0.5
_UNREADABLE = (Reason.TOO_FAR, Reason.TOO_TURNED, Reason.TOO_COVERED)


class CarryState(Enum):
    """How a head stands to a verdict."""

    NONE = auto()
    EARNED = auto()
    CARRIED = auto()


class VerdictCarrier:
    """The verdict that one head holds."""

    def __init__(self) -> None:
        self.state = CarryState.NONE
        self.verdict: Sighting | None = None

    @property
    def carried(self) -> Sighting | None:
        return self.verdict if self.state is CarryState.CARRIED else None

    def update(self, face: Sighting | None, *, doubt: bool) -> None:
        if face and (face.person or face.stranger):
            self.state, self.verdict = CarryState.EARNED, face
        elif self.verdict is None or doubt or (face and _contradicts(face, self.verdict)):
            self.drop()
        else:
            self.state = CarryState.CARRIED

    def drop(self) -> None:
        self.state, self.verdict = CarryState.NONE, None


def _contradicts(undecided: Sighting, verdict: Sighting) -> bool:
    likeliest = undecided.best if undecided.confidence > _LIKELY else None
    return likeliest != verdict.person and (likeliest is not None or undecided.reason not in _UNREADABLE)
