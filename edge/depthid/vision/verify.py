"""The end of stage 2: is this a face, rightly registered, and seen well enough to judge?

The fit's residual alone would pass the back of a head, so a network looks at the surface itself.
"""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2
from depthid.kernels.kernel import Kernel
from depthid.vision.face import Pose, Reason, Surface
from depthid.vision.grid import COLUMNS, ROWS

_BLOCK = 4  # fine cells to a side of each input
_BLOCKS = ROWS // _BLOCK * (COLUMNS // _BLOCK)
INPUTS = 3 * _BLOCKS

FARTHEST_JUDGED = 1.55
MOST_TURN = 52.0
LEAST_COVER = 0.55  # of the face, weighted by the fit's trust


def verifier_inputs(surface: Surface, fitted: F32x2, mean: F32x2, trust: F32x2) -> tuple[F32x1, float]:
    """The network's inputs, and the share of the face that was measured."""
    inputs = np.zeros(INPUTS, np.float32)
    return inputs, summarise_surface(surface.height, surface.mask, fitted, mean, trust, inputs)


def flaw_of(pose: Pose, cover: float) -> Reason | None:
    if pose.distance > FARTHEST_JUDGED:
        return Reason.TOO_FAR
    if pose.turn > MOST_TURN:
        return Reason.TOO_TURNED
    return Reason.TOO_COVERED if cover < LEAST_COVER else None


@Kernel
def summarise_surface(height: F32x2, mask: F32x2, fitted: F32x2, mean: F32x2, trust: F32x2, inputs: F32x1) -> float:
    """Per block: the measured share, and its departures from the mean face (in 5 mm) and from the fit (in 2 mm)."""
    seen = whole = 0.0
    for i in range(ROWS // 2):
        for j in range(COLUMNS // 2):
            z = (
                height[2 * i, 2 * j]
                + height[2 * i, 2 * j + 1]
                + height[2 * i + 1, 2 * j]
                + height[2 * i + 1, 2 * j + 1]
            ) / 4
            share = (
                mask[2 * i, 2 * j] + mask[2 * i, 2 * j + 1] + mask[2 * i + 1, 2 * j] + mask[2 * i + 1, 2 * j + 1]
            ) / 4
            block = i // 2 * (COLUMNS // _BLOCK) + j // 2
            inputs[block] += (share - 1) / 4
            inputs[_BLOCKS + block] += share * max(-3.0, min(3.0, (z - mean[i, j]) / 0.005)) / 4
            inputs[2 * _BLOCKS + block] += share * max(-2.0, min(2.0, (z - fitted[i, j]) / 0.002)) / 4
            seen, whole = seen + share * trust[i, j], whole + trust[i, j]
    return seen / whole
