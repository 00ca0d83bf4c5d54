"""Stages 2 and 3: fit pose and shape of a morphable height map together, then resample the points in its frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F32x3, F64x1, F64x2, I32x1, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.kernels.simd import WIDTH
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.face import Pose, Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS
from depthid.vision.normal_equations import UNKNOWNS, accumulate, solve
from depthid.vision.point_batch import (
    BATCH,
    BEHIND,
    LAYERS,
    PER_METRE,
    SLOPE_X,
    SLOPE_Y,
    WEIGHT,
    X,
    Y,
    Z,
    cell_of,
    heights_under,
    into_face,
    steepness,
    within,
)
from depthid.vision.resample import surface_of

MODES = UNKNOWNS - 6  # the others are the pose
_FIT_POINTS = 1200  # about half of them land on trusted cells
_INDEPENDENT_AREA = 0.011**2  # errors are correlated over this much skin, however many points lie on it
_TOLERANCES = (0.016, 0.010, 0.006, 0.004)  # of the robust weight; the last holds until the end
_IN_FRONT = 0.75  # of the tolerance, for points in front of the face: that is where hair, glasses and hands are
_FOLLOWING_FROM = 2  # the first tolerance for a face whose shape is known from the frame before
_MOST_ITERATIONS, _MOST_DOUBTFUL_ITERATIONS = 12, 7  # nearly every real face settles within the second
# The points' mean robust weight after two steps. Real faces reach 0.8, and half of all false starts stay under this.
_LEAST_AGREEMENT, _AGREEMENT_AT = 0.55, 2
_SETTLED_M = 0.0003
_DAMPING = 1e-3
_LEVER = 0.05  # turns a rotation into the movement of a typical point


@dataclass(frozen=True, eq=False)
class MorphableFace:
    """The average face and its ways of varying, as height maps on the coarse grid."""

    mean: F32x2
    modes: F32x3  # modes x rows x columns, for weights that are N(0, 1)
    trust: F32x2  # 1 / variance of a cell's distance from the best fit; 0 outside the face

    @cached_property
    def by_cell(self) -> F32x2:
        """A row for each cell, laid out like the fit's unknowns: five zeros, the mean, and the modes."""
        rows = np.zeros((self.mean.size, UNKNOWNS), np.float32)
        rows[:, 5], rows[:, 6:] = self.mean.ravel(), self.modes.reshape(MODES, -1).T
        return rows

    def register(
        self, cloud: Cloud, start: Pose, *, close: bool = False, weights: F64x1 | None = None
    ) -> tuple[Pose, F32x2, Surface]:
        """The pose, the fitted heights and the measured surface. `close` says that the start is within millimetres.

        The fit starts from the modes' `weights`, if given, and leaves its own there.
        """
        pose, fitted, _ = self.fit(cloud, start, close=close, weights=weights)
        return pose, fitted, surface_of(cloud, pose, fitted)

    def fit(
        self, cloud: Cloud, start: Pose, *, close: bool = False, weights: F64x1 | None = None, doubtful: bool = False
    ) -> tuple[Pose, F32x2, bool]:
        """The first half of `register`, and whether it finished. A `doubtful` start gets less patience."""
        rotation, nose, fitted = start.rotation.copy(), start.nose.copy(), np.empty_like(self.mean)
        weights = np.zeros(MODES) if weights is None else weights
        first = (_FOLLOWING_FROM if weights[0] else 1) if close else 0
        iterations = fit_face(
            cloud.points, cloud.spacing, self.by_cell, self.trust, first, doubtful, rotation, nose, weights, fitted
        )
        return Pose(rotation, nose), fitted, iterations > 0


@inline
def _weigh(
    trust: F32x2, share: float, behind: float, in_front: float, batch: F32x2, count: int, cells: I32x1
) -> tuple[float, float]:
    """Each point's cell, and the root of its weight. `behind` and `in_front` are 1 over the tolerances.

    Returns the sum of the points' trust, with their robust weights and without.
    """
    agreeing = everything = simd.zeros()
    for n in range(0, count, WIDTH):
        u = (simd.load(batch[X], n) - grid.COARSE_LEFT) * PER_METRE + 0.5
        v = (simd.load(batch[Y], n) - grid.COARSE_TOP) * PER_METRE + 0.5
        cell = cell_of(v, COARSE_ROWS) * COARSE_COLUMNS + cell_of(u, COARSE_COLUMNS)
        trusted = simd.gather(trust, 0, cell) * within(u, COARSE_COLUMNS) * within(v, COARSE_ROWS)
        departure, steep = simd.load(batch[BEHIND], n), steepness(batch, n)
        excess = departure * (behind + (departure < 0) * (in_front - behind))
        trusted *= simd.lanes() < count - n
        weight = simd.sqrt(steep * share * trusted) / (steep + excess * excess)
        simd.store(batch[WEIGHT], n, weight)
        simd.store(cells, n, cell)
        agreeing, everything = agreeing + weight * weight * steep, everything + share * trusted
    return simd.total(agreeing), simd.total(everything)


@inline
def _linearise(by_cell: F32x2, batch: F32x2, count: int, cells: I32x1, jacobian: F32x1, distances: F32x1) -> int:
    """A weighted row of the Jacobian, and a distance, for each point with any weight. Returns how many have."""
    rows = 0
    for signed in range(count):
        n, at = u32(signed), rows * UNKNOWNS
        weight = batch[WEIGHT, n]
        if weight > 0:
            for b in range(0, UNKNOWNS, WIDTH):
                simd.store(jacobian, at + b, simd.load(by_cell, cells[n] * UNKNOWNS + b) * -weight)
            x, y, z = batch[X, n], batch[Y, n], batch[Z, n]
            nx, ny, row = -batch[SLOPE_X, n] * weight, -batch[SLOPE_Y, n] * weight, jacobian[u32(at) :]
            row[0], row[1], row[2] = y * weight - z * ny, z * nx - x * weight, x * ny - y * nx
            row[3], row[4], row[5], distances[u32(rows)] = nx, ny, weight, -batch[BEHIND, n] * weight
            rows += 1
    return rows


@inline
def _morph(by_cell: F32x2, shape: F64x1, factors: F32x1, heights: F32x1) -> None:
    factors[:5], factors[5] = 0, 1
    for m in range(MODES):
        factors[6 + m] = shape[m]
    a, b = simd.load(factors, 0), simd.load(factors, WIDTH)
    c, d = simd.load(factors, 2 * WIDTH), simd.load(factors, 3 * WIDTH)
    for cell in range(len(heights)):
        at = cell * UNKNOWNS
        first = a * simd.load(by_cell, at) + b * simd.load(by_cell, at + WIDTH)
        second = c * simd.load(by_cell, at + 2 * WIDTH) + d * simd.load(by_cell, at + 3 * WIDTH)
        heights[cell] = simd.total(first + second)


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
    points: F32x2, spacing: float, by_cell: F32x2, trust: F32x2, first: int, doubtful: int,
    rotation: F64x2, nose: F64x1, shape: F64x1, fitted: F32x2,
) -> int:  # fmt: skip
    """Gauss-Newton on  sum(trust * rho(point-to-plane distance)) + |shape|^2,  with Geman-McClure's rho.

    Refines `rotation`, `nose` and `shape` in place, from tolerance number `first`. Returns the iterations taken,
    or 0 if it gives up on a `doubtful` start.
    """
    jacobian, distances = np.empty(BATCH * UNKNOWNS, np.float32), np.empty(BATCH, np.float32)
    batch, cells = np.empty((LAYERS, BATCH), np.float32), np.empty(BATCH, np.int32)
    step, normal = np.empty(UNKNOWNS), np.empty((UNKNOWNS + 1, UNKNOWNS), np.float32)
    factors, heights = np.empty(UNKNOWNS, np.float32), fitted.ravel()
    _morph(by_cell, shape, factors, heights)
    for iteration in range(first, _MOST_DOUBTFUL_ITERATIONS if doubtful else _MOST_ITERATIONS):
        # The wide tolerances only bring the fit near, which half of the points do as well.
        every = max(1, -(-len(points) // _FIT_POINTS)) * (2 if iteration < len(_TOLERANCES) - 1 else 1)
        share = f32(min(1.0, every * spacing**2 / _INDEPENDENT_AREA))
        behind = f32(1 / _TOLERANCES[min(iteration, len(_TOLERANCES) - 1)])
        in_front = f32(behind / _IN_FRONT if iteration > 1 else behind)
        normal[:], agreeing, everything = 0, 0.0, 0.0
        for start in range(0, len(points), BATCH * every):
            count = into_face(points, start, every, rotation, nose, batch)
            heights_under(fitted, batch, count)
            sums = _weigh(trust, share, behind, in_front, batch, count, cells)
            agreeing, everything = agreeing + sums[0], everything + sums[1]
            accumulate(jacobian, distances, _linearise(by_cell, batch, count, cells, jacobian, distances), normal)
        if doubtful and iteration == _AGREEMENT_AT and agreeing < _LEAST_AGREEMENT * everything:
            return 0
        for a in range(6):
            normal[a, a] = normal[a, a] * (1 + _DAMPING) + 1
        for m in range(MODES):
            normal[6 + m, 6 + m] += 1
            normal[UNKNOWNS, 6 + m] -= shape[m]
        solve(normal, step)
        _move(step, rotation, nose)
        for m in range(MODES):
            shape[m] += step[6 + m]
        _morph(by_cell, shape, factors, heights)
        moved = _LEVER**2 * (step[0] ** 2 + step[1] ** 2 + step[2] ** 2) + step[3] ** 2 + step[4] ** 2 + step[5] ** 2
        if iteration >= len(_TOLERANCES) - 1 and moved < _SETTLED_M**2:
            break
    return iteration + 1 - first
