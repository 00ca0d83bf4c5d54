"""Why an enrolment is refused. Each error carries the names concerned, so that a caller can offer a choice."""

from collections.abc import Mapping
from shlex import quote

from depthid.errors import DepthidError
from depthid.vision.face import WRONG_SIZE_ADVICE


class KnownFaceError(DepthidError):
    """The face offered as `name` is that of `known_as`, who is in the gallery if `stored`, else in the same import."""

    def __init__(self, name: str, known_as: str, *, stored: bool = True) -> None:
        self.name, self.known_as, self.stored = name, known_as, stored
        super().__init__(
            f'This face is already enrolled as "{known_as}". Use that name; if it is someone else, add --force.'
            if stored
            else f'This is the same face as "{known_as}". Merge their folders; for two people, add --force.'
        )


class WrongFaceError(DepthidError):
    """The face offered as `name` does not match the one enrolled under it. `known_as` is whose it is, if anyone's."""

    def __init__(self, name: str, known_as: str | None = None) -> None:
        self.name, self.known_as = name, known_as
        super().__init__(
            f'This is not the face enrolled as "{name}", but the one enrolled as "{known_as}". Check the name.'
            if known_as
            else f'This is not the face enrolled as "{name}", or too little of it is seen to tell. Check the name, and '
            "include frames that face the sensor. If it is the same person, add --force."
        )


class MixedFacesError(DepthidError):
    """The frames cannot be shown to be of one person."""

    def __init__(
        self,
        message: str = "These frames seem to show more than one person, or are too few or too coarse to tell. "
        "Record one person alone, at 0.6 to 1 m, turning slowly, with no hair over their brows.",
    ) -> None:
        super().__init__(message)


class WrongSizeError(DepthidError):
    """The faces have a size or proportions that no person has, as when the camera file is wrong."""

    def __init__(self, message: str = WRONG_SIZE_ADVICE) -> None:
        super().__init__(message)


class MisreadFramesError(DepthidError):
    """The frames show a face only with another unit, byte order, rotation or focal length than was declared."""


class NamedMemberError(DepthidError):
    """A look-alike was to be enrolled under the name of a member, which would have left that member unnamed."""

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__(
            f'--never-name would stop "{name}" from ever being named. Enrol a look-alike under a name of their own. '
            f"If it is meant: depthid gallery never-name {quote(name)} on"
        )


class RefusalsError(DepthidError):
    """The refusals among several enrolment requests, by each one's index."""

    def __init__(self, refusals: Mapping[int, DepthidError]) -> None:
        self.refusals = refusals
        super().__init__(" ".join(map(str, refusals.values())))
