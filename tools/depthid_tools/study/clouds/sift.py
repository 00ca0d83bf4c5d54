"""3D SIFT keypoints: the extrema, over place and scale, of differences of Gaussian blurs of the curvature."""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, I32x1
from depthid_tools.jit import compiled
from depthid_tools.study.clouds.neighbours import by_height, within
from depthid_tools.study.clouds.sampling import voxel_centroids

RIVALS = 25  # an extremum beats this many nearest points, itself among them
BLUR_REACH = 3  # standard deviations


def sift_keypoints(
    points: F32x2, curvature: F32x1, scale: float = 0.004, octaves: int = 4, steps: int = 5, contrast: float = 0.001
) -> F32x2:
    """The defaults are the thesis's. A point that is an extremum at two scales is listed twice."""
    cloud = np.column_stack([points, curvature])[np.isfinite(curvature)]
    keypoints = [np.empty((0, 3), np.float32)]
    for leaf in scale * 2.0 ** np.arange(octaves):
        cloud = voxel_centroids(cloud, leaf)
        if len(cloud) < RIVALS:
            break
        (columns,) = by_height(cloud)
        sigmas = (leaf * 2 ** (np.arange(-1, steps + 2) / steps)).astype(np.float32)
        differences = np.diff(_blurs(columns, sigmas), axis=1)
        keypoints.append(columns[:3, _extrema(columns, differences, leaf, contrast)].T)
    return np.concatenate(keypoints)


@compiled
def _blurs(columns: F32x2, sigmas: F32x1) -> F32x2:
    """The Gaussian-weighted mean of the fourth row around each point, for each of the rising `sigmas`."""
    size = columns.shape[1]
    blurred = np.empty((size, len(sigmas)), np.float32)
    found, squares, values = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.float32)
    for i in range(size):
        count = within(columns, columns[:3, i], BLUR_REACH * float(sigmas[-1]), found, squares)
        for k in range(count):
            values[k] = columns[3, found[k]]
        for step, sigma in enumerate(sigmas):
            reach, decay = (np.float32(BLUR_REACH) * sigma) ** 2, np.float32(-0.5) / sigma**2
            total = weights = np.float32(0)
            for k in range(count):
                weight = _exp(min(squares[k], reach) * decay) * np.float32(squares[k] <= reach)
                total, weights = total + weight * values[k], weights + weight
            blurred[i, step] = total / weights
    return blurred


@compiled
def _exp(x: np.float32) -> np.float32:
    """From -4.5 to 0, to 1e-6: the series at an eighth of x, squared three times. Unlike libm's, it vectorises."""
    result = np.float32(1)
    for term in range(8, 0, -1):
        result = np.float32(1) + result * x * np.float32(1 / (8 * term))
    for _ in range(3):
        result *= result
    return result


@compiled
def _extrema(columns: F32x2, differences: F32x2, leaf: float, contrast: float) -> I32x1:
    """The points that no rival beats at the same scale, or equals at the next finer or coarser."""
    size, kept = len(differences), np.zeros(len(differences), np.int32)
    found, squares = np.empty(size, np.int32), np.empty(size, np.float32)
    for i in range(size):
        for step in range(1, differences.shape[1] - 1):
            finer, value, coarser = differences[i, step - 1], differences[i, step], differences[i, step + 1]
            if abs(value) < contrast or (value - finer) * (value - coarser) <= 0:
                continue
            radius, sign, closest_better = 3 * leaf, np.sign(value - finer), np.inf
            count = 0
            while count < RIVALS:
                count = within(columns, columns[:3, i], radius, found, squares)
                radius *= 2
            for k in range(count):
                j = found[k]
                next_scales = max(sign * differences[j, step - 1], sign * differences[j, step + 1])
                if sign * differences[j, step] > sign * value or next_scales >= sign * value:
                    closest_better = min(closest_better, squares[k])
            if np.count_nonzero(squares[:count] < closest_better) >= RIVALS:
                kept[i] += 1
    return np.repeat(np.arange(size).astype(np.int32), kept)
