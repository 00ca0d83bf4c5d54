"""The end of stage 2: is this a face, rightly registered, and seen well enough to judge?

The fit's residual alone would pass the back of a head, so a network looks at the surface itself.
"""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3
from depthid.kernels.kernel import Kernel
from depthid.vision.face import Pose, Reason
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS
from depthid.vision.height_map import COVER, FITTED, HEIGHT
from depthid.vision.proportions import Proportions
from depthid.vision.register import MorphableFace

_BLOCKS = COARSE_ROWS * COARSE_COLUMNS // 4
INPUTS = 3 * _BLOCKS
_MEASURED, _FROM_MEAN, _FROM_FIT = range(0, INPUTS, _BLOCKS)  # where each kind of input starts

FARTHEST_JUDGED = 1.55
MOST_TURN = 52.0
LEAST_COVER = 0.55  # of the face, weighted by the fit's trust


def verifier_inputs(height_map: F32x3, shape: MorphableFace) -> tuple[F32x1, float]:
    """The network's inputs, and the share of the face that was measured."""
    inputs = np.zeros(INPUTS, np.float32)
    return inputs, summarise_height_map(height_map, shape.mean, shape.trust, inputs)


def flaw_of(pose: Pose, cover: float, proportions: Proportions) -> Reason | None:
    if pose.distance > FARTHEST_JUDGED:
        return Reason.TOO_FAR
    if pose.turn > MOST_TURN:
        return Reason.TOO_TURNED
    if cover < LEAST_COVER:
        return Reason.TOO_COVERED
    return None if proportions.plausible else Reason.WRONG_SIZE


@Kernel
def summarise_height_map(height_map: F32x3, mean: F32x2, trust: F32x2, inputs: F32x1) -> float:
    """Per 2 x 2 cells: the measured share, and the departures from the mean face (in 5 mm) and the fit (in 2 mm)."""
    seen = whole = 0.0
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            z, share = height_map[HEIGHT, i, j], height_map[COVER, i, j]
            block = i // 2 * (COARSE_COLUMNS // 2) + j // 2
            inputs[_MEASURED + block] += (share - 1) / 4
            inputs[_FROM_MEAN + block] += share * max(-3.0, min(3.0, (z - mean[i, j]) / 0.005)) / 4
            inputs[_FROM_FIT + block] += share * max(-2.0, min(2.0, (z - height_map[FITTED, i, j]) / 0.002)) / 4
            seen, whole = seen + share * trust[i, j], whole + trust[i, j]
    return seen / whole
