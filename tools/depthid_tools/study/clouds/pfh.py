"""Point feature histograms (Rusu et al. 2008): how the normals of every pair of points near a keypoint differ."""

import math

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x1, F32x2, I32x1
from depthid_tools.jit import compiled, compiled_exactly
from depthid_tools.study.clouds.neighbours import by_height, within

STEPS = 5  # for each of three angles
LENGTH = STEPS**3
TOTAL = 100.0
LEAF_POINTS = 15  # of the Point Cloud Library's k-d tree
# The edges of the five bins of an angle that runs from -180 to 180 degrees, as cosines: no arctangent is needed.
NEAR_EDGE, FAR_EDGE = np.float32(math.cos(math.pi / 5)), np.float32(math.cos(3 * math.pi / 5))


def pfh(points: F32x2, normals: F32x2, keypoints: F32x2, radius: float) -> F32x2:
    """Each keypoint's 125 bins, which sum to 100; NaN with under two neighbours."""
    usable = np.isfinite(normals[:, 0])
    order = np.argsort(_tree_order(points)).astype(np.float32)
    columns, directions, places = by_height(points[usable], normals[usable], order[usable, None])
    return _describe(columns, directions, places[0], np.ascontiguousarray(keypoints), radius)


@compiled
def _describe(columns: F32x2, normals: F32x2, places: F32x1, keypoints: F32x2, radius: float) -> F32x2:
    size = columns.shape[1]
    histograms = np.full((len(keypoints), LENGTH), np.nan, np.float32)
    found, squares = np.empty(size, np.int32), np.empty(size, np.float32)
    near, bins = np.empty((6, size), np.float32), np.empty(size, np.int32)
    for k, keypoint in enumerate(keypoints):
        count = within(columns, keypoint, radius, found, squares)
        if count < 2:
            continue
        for i, j in enumerate(found[np.argsort(places[found[:count]])]):
            for axis in range(3):
                near[axis, i], near[3 + axis, i] = columns[axis, j], normals[axis, j]
        # Added share by share in single precision, the sums round as the Point Cloud Library's do.
        histogram, share = histograms[k], np.float32(TOTAL) / np.float32(count * (count - 1) // 2)
        histogram[:] = 0
        for i in range(1, count):
            _pair_bins(near, i, bins)
            for j in range(i):
                histogram[bins[j]] += share
    return histograms


@compiled_exactly  # the rounding of a sum can decide which point is the source
def _pair_bins(near: F32x2, i: int, bins: I32x1) -> None:
    """The bin of point `i` paired with each before it.

    With d the unit line from the source to the target, u the source's normal, n the target's, v = d x u / |d x u| and
    w = u x v, the features are atan2(w.n, u.n), v.n and u.d. The source is the point whose normal is closer to the
    line. All three follow from dot products and one triple product.
    """
    one, half, tiny = np.float32(1), np.float32(STEPS / 2), np.float32(1e-20)
    x, y, z, nx, ny, nz = near[0, i], near[1, i], near[2, i], near[3, i], near[4, i], near[5, i]
    for j in range(i):
        dx, dy, dz, mx, my, mz = near[0, j] - x, near[1, j] - y, near[2, j] - z, near[3, j], near[4, j], near[5, j]
        distance = np.sqrt(dx * dx + dz * dz + dy * dy + tiny)
        mine, theirs = (nx * dx + nz * dz + ny * dy) / distance, (mx * dx + mz * dz + my * dy) / distance
        swapped = abs(mine) < abs(theirs)
        u_d, n_d = (-theirs, -mine) if swapped else (mine, theirs)
        u_n = nx * mx + ny * my + nz * mz
        triple = (dx * (ny * mz - nz * my) + dy * (nz * mx - nx * mz) + dz * (nx * my - ny * mx)) / distance
        scale = one / np.sqrt(max(one - u_d * u_d, tiny))
        v_n, w_n = triple * scale, (n_d - u_d * u_n) * scale
        length = np.sqrt(w_n * w_n + u_n * u_n)
        away = np.int32(u_n < NEAR_EDGE * length) + np.int32(u_n < FAR_EDGE * length)
        first = STEPS // 2 + (away if w_n > 0 else -away)
        second = np.int32(min(max((v_n + one) * half, np.float32(0)), np.float32(STEPS - 1)))
        third = np.int32(min(max((u_d + one) * half, np.float32(0)), np.float32(STEPS - 1)))
        bins[j] = first + STEPS * second + STEPS * STEPS * third


@compiled
def _tree_order(points: F32x2) -> I32x1:
    """The points as they lie in the leaves of a k-d tree that halves each box across its longest side.

    Two points at the rim of a cloud often have the very same normal, and then the later of them is the source. Taking
    them in this order settles such ties as the Point Cloud Library does; any other moves one histogram in ten.
    """
    order = np.arange(len(points)).astype(np.int32)
    boxes = [order]
    while boxes:
        box = boxes.pop()
        if len(box) > LEAF_POINTS:
            inside = points[box]
            axis = np.argmax(np.array([np.ptp(inside[:, axis]) for axis in range(3)]))
            cut = (inside[:, axis].min() + inside[:, axis].max()) / np.float32(2)
            below = _bring_forward(box, inside[:, axis] < cut)
            level = _bring_forward(box[below:], points[box[below:], axis] == cut)
            middle = min(max(len(box) // 2, below), below + level)
            boxes += [box[:middle], box[middle:]]
    return order


@compiled
def _bring_forward(indices: I32x1, chosen: NDArray[np.bool_]) -> int:
    """Hoare's partition: the misplaced swap places, from the two ends inwards. Returns how many were chosen."""
    count = int(chosen.sum())
    early, late = np.flatnonzero(~chosen[:count]), count + np.flatnonzero(chosen[count:])[::-1]
    indices[early], indices[late] = indices[late], indices[early]
    return count
