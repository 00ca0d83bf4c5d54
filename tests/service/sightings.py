"""Made-up sightings, for tests of what follows the pipeline."""

import numpy as np

from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.vision.face import Face, Pose, Surface

ADA, BEN, CY = Member("aa", "ada"), Member("bb", "ben"), Member("cc", "cy")
_FLAT = np.zeros((1, 1), np.float32)
_FACE = Face(Pose(np.eye(3), np.array([0, 0, 0.8])), Surface(_FLAT, _FLAT), _FLAT, 0.001, "unknown", 1.0, None)


def seen(track, person=None, *, stranger=False, reason=None):
    return Sighting(track, _FACE, person, person, stranger, 0.99 if person else 0.02, reason)
