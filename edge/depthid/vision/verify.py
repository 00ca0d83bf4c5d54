"""The end of stage 2: is this a face, rightly registered, and seen well enough to judge?

The fit's residual alone would pass the back of a head, so a network looks at the surface itself.
"""

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F32x3
from depthid.kernels.kernel import Kernel
from depthid.kernels.simd import WIDTH
from depthid.vision.face import Pose, Reason
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS
from depthid.vision.height_map import CELLS, COVER, FITTED, HEIGHT, block_mean
from depthid.vision.proportions import Proportions
from depthid.vision.register import MorphableFace

INPUTS = 3 * CELLS // 4

FARTHEST_JUDGED = 1.55
MOST_TURN = 52.0
LEAST_COVER = 0.55  # of the face, weighted by the fit's trust


def verifier_inputs(height_map: F32x3, shape: MorphableFace) -> tuple[F32x1, float]:
    """The network's inputs, and the share of the face that was measured."""
    inputs = np.empty(INPUTS, np.float32)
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
    cells, seen, whole = np.empty((3 * COARSE_ROWS, COARSE_COLUMNS), np.float32), simd.zeros(), simd.zeros()
    for at in range(0, CELLS, WIDTH):
        z, share = simd.load(height_map, HEIGHT * CELLS + at), simd.load(height_map, COVER * CELLS + at)
        from_mean, from_fit = z - simd.load(mean, at), z - simd.load(height_map, FITTED * CELLS + at)
        simd.store(cells, at, share - 1)
        simd.store(cells, CELLS + at, share * simd.clip(from_mean * (1 / 0.005), -3, 3))
        simd.store(cells, 2 * CELLS + at, share * simd.clip(from_fit * (1 / 0.002), -2, 2))
        seen, whole = seen + share * simd.load(trust, at), whole + simd.load(trust, at)
    for i in range(len(cells) // 2):
        for j in range(COARSE_COLUMNS // 2):
            inputs[i * (COARSE_COLUMNS // 2) + j] = block_mean(cells, i, j)
    return simd.total(seen) / simd.total(whole)
