"""A face's surface on the coarse grid, which is what gets verified, fused and described."""

import numpy as np

from depthid.kernels.arrays import F32x2, F32x3, f32
from depthid.kernels.kernel import Kernel
from depthid.vision.face import Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS

# The layers of a height map: measured height, the share of each cell that was measured, and the fitted height.
HEIGHT, COVER, FITTED = range(3)


def height_map_of(surface: Surface, fitted: F32x2) -> F32x3:
    height_map = np.empty((3, COARSE_ROWS, COARSE_COLUMNS), np.float32)
    halve(surface.height, height_map[HEIGHT])
    halve(surface.mask, height_map[COVER])
    height_map[FITTED] = fitted
    return height_map


@Kernel
def halve(fine: F32x2, coarse: F32x2) -> None:
    """The mean of each 2 x 2 block."""
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            upper = fine[2 * i, 2 * j] + fine[2 * i, 2 * j + 1]
            lower = fine[2 * i + 1, 2 * j] + fine[2 * i + 1, 2 * j + 1]
            coarse[i, j] = (upper + lower) * f32(0.25)
