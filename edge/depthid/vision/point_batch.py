"""The steps that the fit and the resampling share: points go into the face's frame, and are compared with its surface.

They pass through each step a batch at a time: short loops overlap in the processor, and a batch stays in its cache.
"""

from depthid.kernels import simd
from depthid.kernels.arrays import F32x2, F64x1, F64x2
from depthid.kernels.kernel import inline
from depthid.kernels.simd import WIDTH, Vector
from depthid.vision import grid
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS

BATCH, LAYERS = 128, 7
X, Y, Z, BEHIND, SLOPE_X, SLOPE_Y, WEIGHT = range(LAYERS)  # the rows of a batch
PER_METRE = 1 / grid.COARSE_SPACING


@inline
def into_face(points: F32x2, first: int, every: int, rotation: F64x2, nose: F64x1, batch: F32x2) -> int:
    """Fills a batch with every `every`-th point from `first` on, in the face's frame. Returns how many it holds."""
    count = min(BATCH, -((first - len(points)) // every))
    for n in range(0, count, WIDTH):
        at = 3 * every * simd.minimum(simd.lanes() + n, count - 1)
        x = simd.gather(points, 3 * first, at) - nose[0]
        y = simd.gather(points, 3 * first + 1, at) - nose[1]
        z = simd.gather(points, 3 * first + 2, at) - nose[2]
        for axis in range(3):
            simd.store(batch[X + axis], n, x * rotation[0, axis] + y * rotation[1, axis] + z * rotation[2, axis])
    return count


@inline
def cell_of(position: Vector, cells: int) -> Vector:
    return simd.floor(simd.clip(position, 0, cells - 1))


@inline
def within(position: Vector, cells: int) -> Vector:
    return (position >= 0) * (position < cells)


@inline
def heights_under(heights: F32x2, batch: F32x2, count: int) -> None:
    """Bilinear on the coarse grid: how far each point lies behind the surface, and the slopes along x and y."""
    for n in range(0, count, WIDTH):
        u = (simd.load(batch[X], n) - grid.COARSE_LEFT) * PER_METRE
        v = (simd.load(batch[Y], n) - grid.COARSE_TOP) * PER_METRE
        j, i = cell_of(u, COARSE_COLUMNS - 1), cell_of(v, COARSE_ROWS - 1)
        u, v, at = u - j, v - i, i * COARSE_COLUMNS + j
        a, b = simd.gather(heights, 0, at), simd.gather(heights, 1, at)
        c, d = simd.gather(heights, COARSE_COLUMNS, at), simd.gather(heights, COARSE_COLUMNS + 1, at)
        upper, lower = a + u * (b - a), c + u * (d - c)
        simd.store(batch[BEHIND], n, simd.load(batch[Z], n) - upper - v * (lower - upper))
        simd.store(batch[SLOPE_X], n, (b - a + v * (d - c - b + a)) * PER_METRE)
        simd.store(batch[SLOPE_Y], n, (lower - upper) * PER_METRE)


@inline
def steepness(batch: F32x2, n: int) -> Vector:
    """1 over the square of the normal's z."""
    slope_x, slope_y = simd.load(batch[SLOPE_X], n), simd.load(batch[SLOPE_Y], n)
    squared: Vector = 1 + slope_x * slope_x + slope_y * slope_y
    return squared
