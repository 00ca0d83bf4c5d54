"""Between detection and the fit: a network looks at each candidate, and says where its nose is and how it is turned.

Most candidates end here, at a fiftieth of the cost of a fit; the rest start it close enough to converge.
"""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F64x2, U16x2
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import Frame
from depthid.vision.face import Pose, line_of_sight
from depthid.vision.network import Network

SIDE, STEP = 24, 0.007  # a patch of 17 cm
_BUMPS, _HEIGHTS = 0, (SIDE - 2) ** 2  # where each kind of input starts; the heights have half the resolution
INPUTS = _HEIGHTS + (SIDE // 2) ** 2
_FACE_ODDS, _SHIFT, _ANGLES = 0, slice(1, 4), slice(4, 7)  # the outputs: log odds, the way to the nose, and the pose
SHIFT_UNIT, ANGLE_UNIT = 0.015, 20.0

_DEPTH_UNIT, _DEPTH_LIMIT = 0.04, 0.08
_BUMP_LIMIT = 0.004  # so that a small nose counts as much as the outline of the head
_LEAST_ODDS = (-6.0, -4.0)  # in the first pass, and in the second, which starts where the first pointed


def regress_poses(network: Network, frame: Frame, places: F64x2, strictness: float = 0.0) -> list[Pose]:
    """Rough poses of the places that look like faces, likeliest first. `strictness` is in log odds."""
    for least in _LEAST_ODDS:
        if not len(places):
            return []
        inputs, places = patches(frame, places)
        outputs = network(inputs).astype(np.float64)
        kept = np.argsort(-outputs[:, _FACE_ODDS])[: np.sum(outputs[:, _FACE_ODDS] > least + strictness)]
        places = np.array([places[i] + line_of_sight(places[i]) @ outputs[i, _SHIFT] * SHIFT_UNIT for i in kept])
    return [Pose.from_angles(nose, *outputs[i, _ANGLES] * ANGLE_UNIT) for nose, i in zip(places, kept, strict=True)]


def patches(frame: Frame, places: F64x2) -> tuple[F32x2, F64x2]:
    """The network's inputs, and the places moved along their line of sight on to the surface."""
    inputs, settled, camera = np.empty((len(places), INPUTS), np.float32), places.copy(), frame.camera
    sample_patches(frame.values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy, settled, inputs)
    return inputs, settled


@inline
def _is_central(index: int) -> bool:
    return abs(2 * index + 1 - SIDE) < 4


@Kernel
def sample_patches(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float, places: F64x2, inputs: F32x2
) -> None:
    """Heights over a plane square to the line of sight, so that a face looks the same anywhere in the image."""
    heights = np.empty((SIDE, SIDE), np.float32)
    for p in range(len(places)):
        distance = np.sqrt(places[p, 0] ** 2 + places[p, 1] ** 2 + places[p, 2] ** 2)
        ex, ey, ez = places[p, 0] / distance, places[p, 1] / distance, places[p, 2] / distance
        k = 1 / (1 + ez)
        centre, central = 0.0, 0
        for i in range(SIDE):
            for j in range(SIDE):
                a, b = (j - (SIDE - 1) / 2) * STEP, (i - (SIDE - 1) / 2) * STEP
                x = places[p, 0] + a * (1 - k * ex * ex) - b * k * ex * ey
                y = places[p, 1] - a * k * ex * ey + b * (1 - k * ey * ey)
                z = places[p, 2] - a * ex - b * ey
                row, column = fy * y / z + cy + 0.5, fx * x / z + cx + 0.5
                height = np.inf
                if 0 <= row < values.shape[0] and 0 <= column < values.shape[1]:
                    depth = metres[values[int(row), int(column)]]
                    if depth > 0:
                        height = distance * (depth / z - 1)
                heights[i, j] = height
                if _is_central(i) and _is_central(j) and abs(height) < _DEPTH_LIMIT:
                    centre, central = centre + height, central + 1
        centre /= max(central, 1)
        inputs[p] = 0
        for i in range(SIDE):
            for j in range(SIDE):
                heights[i, j] = max(-_DEPTH_LIMIT, min(_DEPTH_LIMIT, heights[i, j] - centre))
                inputs[p, _HEIGHTS + i // 2 * (SIDE // 2) + j // 2] += (heights[i, j] / _DEPTH_UNIT - 1) / 4
        for i in range(1, SIDE - 1):
            for j in range(1, SIDE - 1):
                around = heights[i - 1, j] + heights[i + 1, j] + heights[i, j - 1] + heights[i, j + 1]
                bump = heights[i, j] - around / 4
                inputs[p, _BUMPS + (i - 1) * (SIDE - 2) + j - 1] = max(-1.0, min(1.0, bump / _BUMP_LIMIT))
        for axis in range(3):
            places[p, axis] *= 1 + centre / distance
