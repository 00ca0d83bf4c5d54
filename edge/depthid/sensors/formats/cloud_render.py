"""Renders points that lie on no pixel grid as a depth image, through a Kinect-like lens."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F64x1, F64x2

FOCAL_LENGTH = 525.0
MARGIN = 32  # pixels
MAX_SPACING = 8.0  # pixels; sparser points are no surface
REACH, BLUR = 1.7, 0.5  # in point spacings
LAYER_M = 0.02  # points this far behind a pixel's nearest are hidden by it


def render(points: F64x2) -> tuple[F64x2, int, int]:
    """A depth image, and its first column and row counted from the optical axis.

    Each pixel takes the depth of a plane fitted to the nearest layer of the points around it.
    """
    z = points[:, 2]
    projected = FOCAL_LENGTH * points[:, :2] / z[:, None]
    corner = np.floor(projected.min(axis=0)) - MARGIN
    u, v = (projected - corner).T
    width, height = int(u.max()) + MARGIN, int(v.max()) + MARGIN
    spacing = _spacing(u, v)

    front = np.full(width * height, np.inf)
    for near, pixel, _, _ in _splats(u, v, REACH * spacing, width):
        np.minimum.at(front, pixel, z[near])
    covered = np.flatnonzero(np.isfinite(front))
    slots = np.cumsum(np.isfinite(front)) - 1  # a few points can span a large image, so only covered pixels get sums
    sums = np.zeros((9, len(covered)))
    for near, pixel, du, dv in _splats(u, v, REACH * spacing, width):
        dz = z[near] - front[pixel]
        weight = np.exp(-(du * du + dv * dv) / (2 * (BLUR * spacing) ** 2)) * (dz < LAYER_M)
        slot = slots[pixel]
        for total, term in zip(sums, (1, du, dv, dz, du * du, du * dv, dv * dv, du * dz, dv * dz), strict=True):
            np.add.at(total, slot, weight * term)

    du, dv, dz, uu, uv, vv, uz, vz = sums[1:] / sums[0]
    steady = (0.05 * spacing) ** 2  # keeps the plane level where the points lie in a row
    uu, uv, vv, uz, vz = uu - du * du + steady, uv - du * dv, vv - dv * dv + steady, uz - du * dz, vz - dv * dz
    level = dz - (du * (vv * uz - uv * vz) + dv * (uu * vz - uv * uz)) / (uu * vv - uv * uv)
    among = np.hypot(du, dv) < 0.6 * spacing  # otherwise the pixel lies beyond the surface's edge
    depth = np.zeros(width * height)
    depth[covered[among]] = (front[covered] + level)[among]
    return depth.reshape(height, width), int(corner[0]), int(corner[1])


def _spacing(u: F64x1, v: F64x1) -> float:
    """Pixels between neighbouring points, from the first size of square that holds several."""
    side = 4
    while (per_square := len(u) / len(np.unique(u // side + 1j * (v // side)))) < 6 and side < 4 * MAX_SPACING:
        side *= 2
    return min(max(side / math.sqrt(per_square), 1.0), MAX_SPACING)


def _splats(
    u: F64x1, v: F64x1, reach: float, width: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], F64x1, F64x1]]:
    """Every pair of a point and a pixel within reach, an offset at a time: both indices, and the point's offset."""
    column, row = np.rint(u).astype(np.intp), np.rint(v).astype(np.intp)
    steps = range(-round(reach), round(reach) + 1)
    for down in steps:
        for across in steps:
            du, dv = u - column - across, v - row - down
            near = np.flatnonzero(du * du + dv * dv < reach * reach)
            yield near, (row[near] + down) * width + column[near] + across, du[near], dv[near]
