"""Stages 2 and 3: fit pose and shape of a morphable height map together, then resample the points in its frame."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x2, F32x3, F64x1, F64x2
from depthid.kernels.kernel import Kernel, part
from depthid.vision.crop import Cloud
from depthid.vision.face import Pose, Surface
from depthid.vision.grid import (
    COARSE_COLUMNS,
    COARSE_LEFT,
    COARSE_ROWS,
    COARSE_SPACING,
    COARSE_TOP,
    COLUMNS,
    LEFT,
    ROWS,
    SPACING,
    TOP,
)

MODES = 26  # with the six of the pose, a multiple of every vector width
_UNKNOWNS = 6 + MODES
_FIT_POINTS = 1400  # about half of them land on trusted cells
_INDEPENDENT_AREA = 0.011**2  # errors are correlated over this much skin, however many points lie on it
_TOLERANCES = (0.016, 0.010, 0.006, 0.004)  # of the robust weight; the last holds until the end
_IN_FRONT = 0.75  # of the tolerance, for points in front of the face: that is where hair, glasses and hands are
_MOST_ITERATIONS = 14
_SETTLED_M = 0.00025
_DAMPING = 1e-3
_LEVER = 0.05  # turns a rotation into the movement of a typical point
FOREIGN_M = 0.008  # further than this from the fitted face is hair, a hand or the inside of the mouth


@dataclass(frozen=True, eq=False)
class MorphableFace:
    """On the coarse grid."""

    mean: F32x2
    modes: F32x3  # rows x columns x modes, for weights that are N(0, 1)
    trust: F32x2  # 1 / variance of a cell's distance from the best fit; 0 outside the face

    def register(self, cloud: Cloud, start: Pose, *, close: bool = False) -> tuple[Pose, F32x2, Surface]:
        """The pose, the fitted heights and the measured surface. `close` says that the start is within millimetres."""
        rotation, nose, fitted = start.rotation.copy(), start.nose.copy(), np.empty_like(self.mean)
        fit_face(cloud.points, cloud.spacing, self.mean, self.modes, self.trust, int(close), rotation, nose, fitted)
        surface = Surface(np.empty((ROWS, COLUMNS), np.float32), np.empty((ROWS, COLUMNS), np.float32))
        resample(cloud.points, cloud.spacing, rotation, nose, fitted, surface.height, surface.mask)
        return Pose(rotation, nose), fitted, surface


@part
def _into_face(points: F32x2, p: int, rotation: F64x2, nose: F64x1) -> tuple[float, float, float]:
    x, y, z = points[p, 0] - nose[0], points[p, 1] - nose[1], points[p, 2] - nose[2]
    return (
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z,
    )


@part
def _height_at(heights: F32x2, x: float, y: float) -> tuple[float, float, float]:
    """Bilinear on the coarse grid: the height, and its slopes along x and y."""
    u, v = (x - COARSE_LEFT) / COARSE_SPACING, (y - COARSE_TOP) / COARSE_SPACING
    j, i = np.uint32(max(0.0, min(u, COARSE_COLUMNS - 2))), np.uint32(max(0.0, min(v, COARSE_ROWS - 2)))
    u, v = u - j, v - i
    a, b, c, d = heights[i, j], heights[i, j + 1], heights[i + 1, j], heights[i + 1, j + 1]
    upper, lower = a + u * (b - a), c + u * (d - c)
    return upper + v * (lower - upper), (b - a + v * (d - c - b + a)) / COARSE_SPACING, (lower - upper) / COARSE_SPACING


@part
def _morph(mean: F32x2, modes: F32x3, shape: F64x1, heights: F32x2) -> None:
    weights = shape.astype(np.float32)
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            height = mean[i, j]
            for m in range(modes.shape[2]):
                height += modes[i, j, m] * weights[m]
            heights[i, j] = height


@part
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


@part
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
    rotation: F64x2, nose: F64x1, fitted: F32x2,
) -> int:  # fmt: skip
    """Gauss-Newton on  sum(trust * rho(point-to-plane distance)) + |shape|^2,  with Geman-McClure's rho.

    Refines `rotation` and `nose` in place, starting at tolerance number `first`, and returns the iterations taken.
    """
    every = max(1, -(-len(points) // _FIT_POINTS))
    share = min(1.0, every * spacing**2 / _INDEPENDENT_AREA)
    rows = np.empty((_UNKNOWNS + 1, _FIT_POINTS), np.float32)  # the Jacobian's transpose, then the distances
    shape, step, normal = np.zeros(MODES), np.empty(_UNKNOWNS), np.empty((_UNKNOWNS, _UNKNOWNS))
    fitted[:] = mean
    for iteration in range(first, _MOST_ITERATIONS):
        tolerance = _TOLERANCES[min(iteration, len(_TOLERANCES) - 1)]
        count = 0
        for p in range(0, len(points), every):
            x, y, z = _into_face(points, p, rotation, nose)
            u, v = (x - COARSE_LEFT) / COARSE_SPACING + 0.5, (y - COARSE_TOP) / COARSE_SPACING + 0.5
            if not (0 <= u < COARSE_COLUMNS and 0 <= v < COARSE_ROWS):
                continue
            i, j = np.uint32(v), np.uint32(u)
            if trust[i, j] == 0:
                continue
            height, slope_x, slope_y = _height_at(fitted, x, y)
            nz = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
            distance = (z - height) * nz
            weight = (
                nz
                * np.sqrt(share * trust[i, j])
                / (1 + (distance / tolerance / (_IN_FRONT if distance < 0 and iteration > 1 else 1.0)) ** 2)
            )
            nx, ny = -slope_x * weight, -slope_y * weight
            rows[0, count], rows[1, count], rows[2, count] = y * weight - z * ny, z * nx - x * weight, x * ny - y * nx
            rows[3, count], rows[4, count], rows[5, count] = nx, ny, weight
            for m in range(MODES):
                rows[6 + m, count] = np.float32(-weight) * modes[i, j, m]
            rows[_UNKNOWNS, count] = (height - z) * weight
            count += 1
        for a in range(_UNKNOWNS + 1):
            # Four sums in one pass, since loading a row costs more than multiplying by it.
            for b in range(0, min(a + 1, _UNKNOWNS), 4):
                s0 = s1 = s2 = s3 = np.float32(0)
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
        _morph(mean, modes, shape, fitted)
        moved = _LEVER**2 * (step[0] ** 2 + step[1] ** 2 + step[2] ** 2) + step[3] ** 2 + step[4] ** 2 + step[5] ** 2
        if iteration >= len(_TOLERANCES) - 1 and moved < _SETTLED_M**2:
            break
    return iteration + 1 - first


@Kernel
def resample(
    points: F32x2, spacing: float, rotation: F64x2, nose: F64x1, fitted: F32x2, height: F32x2, mask: F32x2
) -> None:
    """Each cell is the fitted height plus the mean departure from it of the points nearby.

    Averaging departures, not heights, keeps slopes true where points are sparse and lets holes close smoothly.
    """
    sums = np.zeros((2, ROWS + 3, COLUMNS + 3), np.float32)  # departures and weights, with a border
    for p in range(len(points)):
        x, y, z = _into_face(points, p, rotation, nose)
        u, v = (x - LEFT) / SPACING + 1, (y - TOP) / SPACING + 1
        if not (0 <= u < COLUMNS + 1 and 0 <= v < ROWS + 1):
            continue
        below, slope_x, slope_y = _height_at(fitted, x, y)
        departure = z - below
        if departure**2 > FOREIGN_M**2 * min(1 + slope_x**2 + slope_y**2, 4.0):
            continue
        i, j = np.uint32(v), np.uint32(u)
        for di in range(2):
            for dj in range(2):
                weight = (v - i if di else 1 - v + i) * (u - j if dj else 1 - u + j)
                sums[0, i + di, j + dj] += np.float32(weight * departure)
                sums[1, i + di, j + dj] += np.float32(weight)
    full = np.float32(16 * (SPACING / spacing) ** 2)  # a cell's weight where the surface faces the camera
    spread = np.empty((2, COLUMNS + 2), np.float32)
    for i in range(ROWS):
        for layer in range(2):
            for j in range(COLUMNS + 2):
                spread[layer, j] = sums[layer, i, j] + np.float32(2) * sums[layer, i + 1, j] + sums[layer, i + 2, j]
        for j in range(COLUMNS):
            departures = spread[0, j] + np.float32(2) * spread[0, j + 1] + spread[0, j + 2]
            weights = spread[1, j] + np.float32(2) * spread[1, j + 1] + spread[1, j + 2]
            height[i, j] = departures / (weights + np.float32(0.02) * full)
            mask[i, j] = weights > np.float32(0.12) * full
        for j in range(COLUMNS):
            height[i, j] += _height_at(fitted, LEFT + j * SPACING, TOP + i * SPACING)[0]
