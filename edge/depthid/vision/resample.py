"""Stage 3: the registered points become a height map on the fine grid."""

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F64x1, F64x2, f32, u32, u64
from depthid.kernels.kernel import Kernel, inline
from depthid.kernels.simd import WIDTH, Vector
from depthid.vision.crop import Cloud
from depthid.vision.face import Pose, Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS, COLUMNS, LEFT, ROWS, SPACING, TOP
from depthid.vision.point_batch import (
    BATCH,
    BEHIND,
    LAYERS,
    WEIGHT,
    X,
    Y,
    cell_of,
    heights_under,
    into_face,
    steepness,
    within,
)

FOREIGN_M = 0.008  # further than this from the fitted face is hair, a hand or the inside of the mouth


def surface_of(cloud: Cloud, pose: Pose, fitted: F32x2) -> Surface:
    surface = Surface(np.empty((ROWS, COLUMNS), np.float32), np.empty((ROWS, COLUMNS), np.float32))
    resample(cloud.points, cloud.spacing, pose.rotation, pose.nose, fitted, surface.height, surface.mask)
    return surface


@inline
def _smoothed(sums: F32x1, corner: int, stride: int) -> Vector:
    """Over 3 x 3 cells, with weights 1, 2, 1 each way."""
    result = simd.zeros()
    for row in range(3):
        at = corner + row * stride
        result += (simd.load(sums, at) + 2 * simd.load(sums, at + 1) + simd.load(sums, at + 2)) * (1 + row % 2)
    return result


@Kernel
def resample(
    points: F32x2, spacing: float, rotation: F64x2, nose: F64x1, fitted: F32x2, height: F32x2, mask: F32x2
) -> None:
    """Each cell is the fitted height plus the mean departure from it of the points nearby.

    Averaging departures, not heights, keeps slopes true where points are sparse and lets holes close smoothly.
    """
    stride = COLUMNS + WIDTH
    sums = np.zeros((2, ROWS + 2, stride), np.float32)  # departures and weights, with a border
    departures, weights = sums[0].ravel(), sums[1].ravel()
    batch, cells = np.empty((LAYERS, BATCH), np.float32), np.empty(BATCH, np.int32)
    for start in range(0, len(points), BATCH):
        count = into_face(points, start, 1, rotation, nose, batch)
        heights_under(fitted, batch, count)
        for n in range(0, count, WIDTH):
            u = (simd.load(batch[X], n) - (LEFT - SPACING)) * (1 / SPACING)
            v = (simd.load(batch[Y], n) - (TOP - SPACING)) * (1 / SPACING)
            column, row, departure = cell_of(u, COLUMNS + 1), cell_of(v, ROWS + 1), simd.load(batch[BEHIND], n)
            near = departure * departure <= FOREIGN_M**2 * simd.minimum(steepness(batch, n), 4)
            simd.store(batch[WEIGHT], n, near * within(u, COLUMNS + 1) * within(v, ROWS + 1))
            simd.store(batch[X], n, u - column)
            simd.store(batch[Y], n, v - row)
            simd.store(cells, n, row * stride + column)
        for p in range(count):
            if batch[WEIGHT, u32(p)]:
                right, lower, behind = batch[X, u32(p)], batch[Y, u32(p)], batch[BEHIND, u32(p)]
                for k in range(4):
                    share = (lower if k // 2 else f32(1) - lower) * (right if k % 2 else f32(1) - right)
                    at = u64(cells[u32(p)] + k // 2 * stride + k % 2)
                    weights[at] += share
                    departures[at] += share * behind
    wide = np.empty((COARSE_ROWS, COLUMNS), np.float32)  # the fitted face on the fine grid's columns
    for j in range(0, COLUMNS, WIDTH):
        position = (simd.lanes() + j) * 0.5 - 0.25
        before = cell_of(position, COARSE_COLUMNS - 1)
        for i in range(COARSE_ROWS):
            left, right = (
                simd.gather(fitted, i * COARSE_COLUMNS, before),
                simd.gather(fitted, i * COARSE_COLUMNS + 1, before),
            )
            simd.store(wide, i * COLUMNS + j, left + (position - before) * (right - left))
    full = 16 * (SPACING / spacing) ** 2  # a cell's weight where the surface faces the camera
    for i in range(ROWS):
        above = max(0, min((i - 1) // 2, COARSE_ROWS - 2))
        for j in range(0, COLUMNS, WIDTH):
            upper, lower = simd.load(wide, above * COLUMNS + j), simd.load(wide, (above + 1) * COLUMNS + j)
            weight = _smoothed(weights, i * stride + j, stride)
            departure = _smoothed(departures, i * stride + j, stride) / (weight + 0.02 * full)
            simd.store(height, i * COLUMNS + j, departure + upper + (i / 2 - 0.25 - above) * (lower - upper))
            simd.store(mask, i * COLUMNS + j, weight > 0.12 * full)
