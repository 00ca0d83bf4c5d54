"""A face's surface on the coarse grid, which is what gets verified, fused and described."""

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x2, F32x3, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.vision.face import Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS

# The layers of a height map: measured height, the share of each cell that was measured, and the fitted height.
HEIGHT, COVER, FITTED = range(3)
CELLS = COARSE_ROWS * COARSE_COLUMNS
_NOISE_M = 0.0012  # the mean gap between two frames of a still face; no two real people's are closer than 1.8 mm
_UNSHARED_M = 0.003  # what a cell counts as when only one of the two has measured it


def height_map_of(surface: Surface, fitted: F32x2) -> F32x3:
    height_map = np.empty((3, COARSE_ROWS, COARSE_COLUMNS), np.float32)
    fill_height_map(surface.height, surface.mask, fitted, height_map)
    return height_map


def shows_the_same(one: F32x3, other: F32x3, trust: F32x2) -> bool:
    """Whether only noise parts two height maps."""
    return mean_gap(one, other, trust) < _NOISE_M


@Kernel
def mean_gap(one: F32x3, other: F32x3, trust: F32x2) -> float:
    """Over the measured cells, weighted by the fit's trust."""
    gaps = weights = simd.zeros()
    for at in range(0, CELLS, simd.WIDTH):
        covers, weight = (simd.load(one[COVER], at), simd.load(other[COVER], at)), simd.load(trust, at)
        both, either = simd.minimum(covers[0], covers[1]), simd.maximum(covers[0], covers[1])
        gap = simd.absolute(simd.load(one[HEIGHT], at) - simd.load(other[HEIGHT], at))
        gaps, weights = gaps + weight * (both * gap + (either - both) * _UNSHARED_M), weights + weight * either
    return simd.total(gaps) / simd.total(weights)


@inline
def block_mean(fine: F32x2, i: int, j: int) -> float:
    upper, lower = fine[2 * i, 2 * j] + fine[2 * i, 2 * j + 1], fine[2 * i + 1, 2 * j] + fine[2 * i + 1, 2 * j + 1]
    return f32(upper + lower) * f32(0.25)


@Kernel
def fill_height_map(height: F32x2, mask: F32x2, fitted: F32x2, height_map: F32x3) -> None:
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            height_map[HEIGHT, i, j] = block_mean(height, i, j)
        for j in range(COARSE_COLUMNS):
            height_map[COVER, i, j] = block_mean(mask, i, j)
        for j in range(COARSE_COLUMNS):
            height_map[FITTED, i, j] = fitted[i, j]
