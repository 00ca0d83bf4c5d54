"""3D SIFT keypoints: the extrema, over place and scale, of differences of Gaussian blurs of the curvature."""

import numpy as np
from scipy.spatial import KDTree

from depthid.kernels.arrays import F32x1, F32x2
from depthid_tools.study.clouds.neighbours import by_height, kernel, within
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
        keypoints.append(_extrema(columns[:3].T, differences, contrast))
    return np.concatenate(keypoints)


def _extrema(points: F32x2, differences: F32x2, contrast: float) -> F32x2:
    # An extremum must beat its own point at the next scales, which leaves few whose neighbours need looking up.
    finer, level, coarser = differences[:, :-2], differences[:, 1:-1], differences[:, 2:]
    point, step = np.nonzero((np.abs(level) >= contrast) & ((level - finer) * (level - coarser) > 0))
    value = level[point, step]
    sign = np.sign(value - finer[point, step])
    _, rivals = KDTree(points).query(points[point], RIVALS)
    best = [(sign[:, None] * other[rivals, step[:, None]]).max(axis=1) for other in (finer, level, coarser)]
    kept: F32x2 = points[point[(sign * value > best[0]) & (sign * value == best[1]) & (sign * value > best[2])]]
    return kept


@kernel
def _blurs(columns: F32x2, sigmas: F32x1) -> F32x2:
    """The Gaussian-weighted mean of the fourth row around each point, for each of the rising `sigmas`."""
    size = columns.shape[1]
    values, reach, decay = columns[3], (BLUR_REACH * sigmas) ** 2, np.float32(-0.5) / sigmas**2
    sums, weights = np.zeros((size, len(sigmas)), np.float32), np.zeros((size, len(sigmas)), np.float32)
    found, squares = np.empty(size, np.int32), np.empty(size, np.float32)
    for i in range(size):
        for k in range(within(columns, columns[:3, i], BLUR_REACH * sigmas[-1], found, squares)):
            j, step = found[k], len(sigmas) - 1
            while j < i and step >= 0 and squares[k] <= reach[step]:  # each pair once, for both of its points
                weight = np.exp(squares[k] * decay[step])
                sums[i, step] += weight * values[j]
                sums[j, step] += weight * values[i]
                weights[i, step] += weight
                weights[j, step] += weight
                step -= 1
    blurred: F32x2 = (sums + values.reshape(size, 1)) / (weights + np.float32(1))
    return blurred
