"""The face's frame, and the grids laid over it.

The origin is the tip of the nose. The axes are the camera's when the face looks straight into it: x to the image's
right, y down, z into the head. A height map holds z over (y, x).
"""

import numpy as np

from depthid.kernels.arrays import F32x2

SPACING = 0.002
ROWS, COLUMNS = 88, 80  # hairline to chin and ear to ear, with a margin
TOP, LEFT = -0.095, -0.079  # the centre of the first cell

# The morphable face and the descriptors use cells of twice the size, each over four of the fine ones.
COARSE_SPACING = 2 * SPACING
COARSE_ROWS, COARSE_COLUMNS = ROWS // 2, COLUMNS // 2
COARSE_TOP, COARSE_LEFT = TOP + SPACING / 2, LEFT + SPACING / 2


def cell_centres(*, coarse: bool = False) -> tuple[F32x2, F32x2]:
    """The y and the x of every cell."""
    if coarse:
        y, x = np.mgrid[:COARSE_ROWS, :COARSE_COLUMNS].astype(np.float32) * COARSE_SPACING
        return y + COARSE_TOP, x + COARSE_LEFT
    y, x = np.mgrid[:ROWS, :COLUMNS].astype(np.float32) * SPACING
    return y + TOP, x + LEFT
