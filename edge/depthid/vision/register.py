"""Stages 2 and 3: fit pose and shape of a morphable height map together, then resample the points in its frame."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3, F64x1, F64x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.face import Pose, Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS, COLUMNS, LEFT, ROWS, SPACING, TOP

MODES = 26  # with the six of the pose, a multiple of every vector width
_UNKNOWNS = 6 + MODES
_FIT_POINTS = 1200  # about half of them land on trusted cells
_INDEPENDENT_AREA = 0.011**2  # errors are correlated over this much skin, however many points lie on it
_TOLERANCES = (0.016, 0.010, 0.006, 0.004)  # of the robust weight; the last holds until the end
_IN_FRONT = 0.75  # of the tolerance, for points in front of the face: that is where hair, glasses and hands are
_FOLLOWING_FROM = 2  # the first tolerance for a face whose shape is known from the frame before
_MOST_ITERATIONS = 12
_SETTLED_M = 0.0003
_DAMPING = 1e-3
_LEVER = 0.05  # turns a rotation into the movement of a typical point
FOREIGN_M = 0.008  # further than this from the fitted face is hair, a hand or the inside of the mouth

# Python's own numbers would turn the kernels' sums into double precision.
_ZERO, _HALF, _ONE, _PER_METRE, _LEFT, _TOP, _LAST_COLUMN, _LAST_ROW = np.array(
    [0, 0.5, 1, 1 / grid.COARSE_SPACING, grid.COARSE_LEFT, grid.COARSE_TOP, COARSE_COLUMNS - 2, COARSE_ROWS - 2],
    np.float32,
)


@dataclass(frozen=True, eq=False)
class MorphableFace:
    """The average face and its ways of varying, as height maps on the coarse grid."""

    mean: F32x2
    modes: F32x3  # modes x rows x columns, for weights that are N(0, 1)
    trust: F32x2  # 1 / variance of a cell's distance from the best fit; 0 outside the face

    def register(
        self, cloud: Cloud, start: Pose, *, close: bool = False, weights: F64x1 | None = None
    ) -> tuple[Pose, F32x2, Surface]:
        """The pose, the fitted heights and the measured surface. `close` says that the start is within millimetres.

        The fit starts from the modes' `weights`, if given, and leaves its own there.
        """
        rotation, nose, fitted = start.rotation.copy(), start.nose.copy(), np.empty_like(self.mean)
        weights = np.zeros(MODES) if weights is None else weights
        first = (_FOLLOWING_FROM if weights[0] else 1) if close else 0
        fit_face(cloud.points, cloud.spacing, self.mean, self.modes, self.trust, first, rotation, nose, weights, fitted)
        surface = Surface(np.empty((ROWS, COLUMNS), np.float32), np.empty((ROWS, COLUMNS), np.float32))
        resample(cloud.points, cloud.spacing, rotation, nose, fitted, surface.height, surface.mask)
        return Pose(rotation, nose), fitted, surface


@inline
def _into_face(points: F32x2, every: int, rotation: F64x2, nose: F64x1, inside: F32x2) -> int:
    """Rows x, y and z of `inside` become every `every`-th point in the face's frame. Returns how many there are."""
    count = -(-len(points) // every)
    for n in range(count):
        p = u32(n * every)
        x, y, z = points[p, 0] - nose[0], points[p, 1] - nose[1], points[p, 2] - nose[2]
        for axis in range(3):
            inside[axis, n] = rotation[0, axis] * x + rotation[1, axis] * y + rotation[2, axis] * z
    return count


@inline
def _height_at(heights: F32x2, x: float, y: float) -> tuple[float, float, float]:
    """Bilinear on the coarse grid: the height, and its slopes along x and y."""
    u, v = (x - _LEFT) * _PER_METRE, (y - _TOP) * _PER_METRE
    j, i = u32(max(_ZERO, min(u, _LAST_COLUMN))), u32(max(_ZERO, min(v, _LAST_ROW)))
    u, v = u - f32(j), v - f32(i)
    right, below = j + u32(1), i + u32(1)
    a, b, c, d = heights[i, j], heights[i, right], heights[below, j], heights[below, right]
    upper, lower = a + u * (b - a), c + u * (d - c)
    return upper + v * (lower - upper), (b - a + v * (d - c - b + a)) * _PER_METRE, (lower - upper) * _PER_METRE


@inline
def _morph(mean: F32x1, modes: F32x2, shape: F64x1, heights: F32x1) -> None:
    for cell in range(len(heights)):
        heights[cell] = mean[cell]
    for m in range(MODES):
        weight = f32(shape[m])
        for cell in range(len(heights)):
            heights[cell] += weight * modes[m, cell]


@inline
def _solve(matrix: F64x2, vector: F64x1) -> None:
    """Cholesky on the lower triangle, in place; `vector` becomes the solution."""
    n = len(vector)
    for i in range(n):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(max(rest, 1e-12)) if i == j else rest / matrix[j, j]
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
    for i in range(n - 1, -1, -1):
        for k in range(i + 1, n):
            vector[i] -= matrix[k, i] * vector[k]
        vector[i] /= matrix[i, i]


@inline
def _move(step: F64x1, rotation: F64x2, nose: F64x1) -> None:
    """Makes points of the face's frame turn by `step[:3]` (Rodrigues) and shift by `step[3:6]`."""
    angle = np.sqrt(step[0] ** 2 + step[1] ** 2 + step[2] ** 2) + 1e-12
    x, y, z, sin, cos = step[0] / angle, step[1] / angle, step[2] / angle, np.sin(angle), np.cos(angle)
    for row in range(3):
        a, b, c = rotation[row, 0], rotation[row, 1], rotation[row, 2]
        along = (a * x + b * y + c * z) * (1 - cos)
        rotation[row, 0] = a * cos + (y * c - z * b) * sin + x * along
        rotation[row, 1] = b * cos + (z * a - x * c) * sin + y * along
        rotation[row, 2] = c * cos + (x * b - y * a) * sin + z * along
        nose[row] -= rotation[row, 0] * step[3] + rotation[row, 1] * step[4] + rotation[row, 2] * step[5]


@Kernel
def fit_face(
    points: F32x2, spacing: float, mean: F32x2, modes: F32x3, trust: F32x2, first: int,
    rotation: F64x2, nose: F64x1, shape: F64x1, fitted: F32x2,
) -> int:  # fmt: skip
    """Gauss-Newton on  sum(trust * rho(point-to-plane distance)) + |shape|^2,  with Geman-McClure's rho.

    Refines `rotation`, `nose` and `shape` in place, from tolerance number `first`. Returns the iterations taken.
    """
    rows = np.empty((_UNKNOWNS + 1, _FIT_POINTS), np.float32)  # the Jacobian's transpose, then the distances
    inside, cells = np.empty((3, _FIT_POINTS), np.float32), np.empty(_FIT_POINTS, np.uint32)
    step, normal = np.empty(_UNKNOWNS), np.empty((_UNKNOWNS, _UNKNOWNS))
    base, by_cell, heights = mean.ravel(), modes.reshape(MODES, -1), fitted.ravel()
    _morph(base, by_cell, shape, heights)
    for iteration in range(first, _MOST_ITERATIONS):
        # The wide tolerances only bring the fit near, which half of the points do as well.
        every = max(1, -(-len(points) // _FIT_POINTS)) * (2 if iteration < len(_TOLERANCES) - 1 else 1)
        share = f32(min(1.0, every * spacing**2 / _INDEPENDENT_AREA))
        behind = f32(1 / _TOLERANCES[min(iteration, len(_TOLERANCES) - 1)])
        in_front = f32(behind / _IN_FRONT if iteration > 1 else behind)
        count = 0
        for p in range(_into_face(points, every, rotation, nose, inside)):
            x, y, z = inside[0, p], inside[1, p], inside[2, p]
            u, v = (x - _LEFT) * _PER_METRE + _HALF, (y - _TOP) * _PER_METRE + _HALF
            if not (0 <= u < COARSE_COLUMNS and 0 <= v < COARSE_ROWS):
                continue
            i, j = u32(v), u32(u)
            if trust[i, j] == 0:
                continue
            height, slope_x, slope_y = _height_at(fitted, x, y)
            facing = _ONE / (_ONE + slope_x * slope_x + slope_y * slope_y)  # the square of the normal's z
            excess = (z - height) * (in_front if z < height else behind)
            weight = np.sqrt(facing * share * trust[i, j]) / (_ONE + excess * excess * facing)
            nx, ny = -slope_x * weight, -slope_y * weight
            rows[0, count], rows[1, count], rows[2, count] = y * weight - z * ny, z * nx - x * weight, x * ny - y * nx
            rows[3, count], rows[4, count], rows[5, count] = nx, ny, weight
            rows[_UNKNOWNS, count], cells[count] = (height - z) * weight, i * COARSE_COLUMNS + j
            count += 1
        for m in range(MODES):
            for p in range(count):
                rows[6 + m, p] = -rows[5, p] * by_cell[m, cells[p]]
        for a in range(_UNKNOWNS + 1):
            # Four sums in one pass, since loading a row costs more than multiplying by it.
            for b in range(0, min(a + 1, _UNKNOWNS), 4):
                s0 = s1 = s2 = s3 = f32(0)
                for p in range(count):
                    value = rows[a, p]
                    s0, s1 = s0 + value * rows[b, p], s1 + value * rows[b + 1, p]
                    s2, s3 = s2 + value * rows[b + 2, p], s3 + value * rows[b + 3, p]
                sums = step if a == _UNKNOWNS else normal[a]
                sums[b], sums[b + 1], sums[b + 2], sums[b + 3] = s0, s1, s2, s3
        for a in range(6):
            normal[a, a] = normal[a, a] * (1 + _DAMPING) + 1
        for m in range(MODES):
            normal[6 + m, 6 + m] += 1
            step[6 + m] -= shape[m]
        _solve(normal, step)
        _move(step, rotation, nose)
        shape += step[6:]
        _morph(base, by_cell, shape, heights)
        moved = _LEVER**2 * (step[0] ** 2 + step[1] ** 2 + step[2] ** 2) + step[3] ** 2 + step[4] ** 2 + step[5] ** 2
        if iteration >= len(_TOLERANCES) - 1 and moved < _SETTLED_M**2:
            break
    return iteration + 1 - first


@inline
def _between(fine: int, coarse_cells: int) -> tuple[int, float]:
    """The coarse cell before a fine one, and how far the fine one lies towards the next."""
    before = max(0, min((fine - 1) // 2, coarse_cells - 2))
    return before, f32(fine / 2 - 0.25 - before)


@Kernel
def resample(
    points: F32x2, spacing: float, rotation: F64x2, nose: F64x1, fitted: F32x2, height: F32x2, mask: F32x2
) -> None:
    """Each cell is the fitted height plus the mean departure from it of the points nearby.

    Averaging departures, not heights, keeps slopes true where points are sparse and lets holes close smoothly.
    """
    sums = np.zeros((2, ROWS + 3, COLUMNS + 3), np.float32)  # departures and weights, with a border
    inside = np.empty((3, len(points)), np.float32)
    for p in range(_into_face(points, 1, rotation, nose, inside)):
        x, y, z = inside[0, p], inside[1, p], inside[2, p]
        u, v = ((x - f32(LEFT - SPACING)) / f32(SPACING), (y - f32(TOP - SPACING)) / f32(SPACING))
        if not (0 <= u < COLUMNS + 1 and 0 <= v < ROWS + 1):
            continue
        below, slope_x, slope_y = _height_at(fitted, x, y)
        departure = z - below
        if departure * departure > f32(FOREIGN_M**2) * min(_ONE + slope_x * slope_x + slope_y * slope_y, f32(4)):
            continue
        i, j = u32(v), u32(u)
        u, v = u - f32(j), v - f32(i)
        for di in range(2):
            for dj in range(2):
                weight = (v if di else _ONE - v) * (u if dj else _ONE - u)
                sums[0, i + di, j + dj] += weight * departure
                sums[1, i + di, j + dj] += weight
    wide = np.empty((COARSE_ROWS, COLUMNS), np.float32)  # the fitted face on the fine grid's columns
    for j in range(COLUMNS):
        left, along = _between(j, COARSE_COLUMNS)
        for i in range(COARSE_ROWS):
            wide[i, j] = fitted[i, left] + along * (fitted[i, left + 1] - fitted[i, left])
    full = f32(16 * (SPACING / spacing) ** 2)  # a cell's weight where the surface faces the camera
    spread = np.empty((2, COLUMNS + 2), np.float32)
    for i in range(ROWS):
        for layer in range(2):
            for j in range(COLUMNS + 2):
                spread[layer, j] = sums[layer, i, j] + f32(2) * sums[layer, i + 1, j] + sums[layer, i + 2, j]
        for j in range(COLUMNS):
            departures = spread[0, j] + f32(2) * spread[0, j + 1] + spread[0, j + 2]
            weights = spread[1, j] + f32(2) * spread[1, j + 1] + spread[1, j + 2]
            height[i, j] = departures / (weights + f32(0.02) * full)
            mask[i, j] = weights > f32(0.12) * full
        above, along = _between(i, COARSE_ROWS)
        for j in range(COLUMNS):
            height[i, j] += wide[above, j] + along * (wide[above + 1, j] - wide[above, j])
