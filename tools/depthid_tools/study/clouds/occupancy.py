"""The binary cube that the thesis proposes in its last chapter: which cells around a keypoint hold a point."""

import numpy as np

from depthid.kernels.arrays import F32x2
from depthid_tools.jit import compiled
from depthid_tools.study.clouds.neighbours import by_height, within

CELLS = 8  # along each edge; the thesis leaves this open


def occupancy(points: F32x2, keypoints: F32x2, radius: float) -> F32x2:
    """Ones and zeros for a cube of half-edge `radius` on the cloud's own axes, plane by plane along z."""
    return _describe(by_height(points)[0], np.ascontiguousarray(keypoints), radius)


@compiled
def _describe(columns: F32x2, keypoints: F32x2, radius: float) -> F32x2:
    cubes = np.zeros((len(keypoints), CELLS, CELLS, CELLS), np.float32)
    found, squares = np.empty(columns.shape[1], np.int32), np.empty(columns.shape[1], np.float32)
    scale = CELLS / 2 / radius
    for k, keypoint in enumerate(keypoints):
        for j in found[: within(columns, keypoint, np.sqrt(3) * radius, found, squares)]:
            x = (columns[0, j] - keypoint[0]) * scale + CELLS / 2
            y = (columns[1, j] - keypoint[1]) * scale + CELLS / 2
            z = (columns[2, j] - keypoint[2]) * scale + CELLS / 2
            if min(x, y, z) >= 0 and max(x, y, z) < CELLS:
                cubes[k, int(z), int(y), int(x)] = 1
    return cubes.reshape(len(keypoints), CELLS**3)
