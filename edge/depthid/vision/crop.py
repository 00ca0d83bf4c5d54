"""Stage 2, first half: the points in a ball round a face, without the flying pixels along its edges."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F64x1, U16x2, f32
from depthid.kernels.kernel import Kernel
from depthid.sensors.frame import Frame
from depthid.vision.face import Pose

RADIUS = 0.112
_CENTRE = np.array([0, -0.008, 0.035])  # in the face's frame
_FINEST = 0.0022  # closer samples than this add time and no detail: every sensor blurs more
_STEEPEST = 6.0  # a pixel that steps this many widths to its neighbour hangs between two surfaces
_NOISE_M = 0.004


@dataclass(frozen=True, slots=True)
class Cloud:
    """The points measured round one face."""

    points: F32x2  # in the camera's frame
    spacing: float  # between neighbours, on a surface that faces the camera


def crop(frame: Frame, pose: Pose) -> Cloud:
    camera, centre = frame.camera, pose.nose + pose.rotation @ _CENTRE
    pixel = max(float(centre[2]), 2 * RADIUS) / camera.fx
    stride = max(1, round(_FINEST / pixel))
    side = int(3 * RADIUS / (pixel * stride)) + 2
    points = np.empty((side * side, 3), np.float32)
    count = crop_ball(frame.values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy, centre, stride, points)
    return Cloud(points[:count], pixel * stride)


@Kernel
def crop_ball(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float, centre: F64x1, stride: int, points: F32x2
) -> int:
    x0, y0, z0 = f32(centre[0]), f32(centre[1]), f32(max(centre[2], 2 * RADIUS))
    half = 1.05 * RADIUS * np.sqrt(x0 * x0 + y0 * y0 + z0 * z0) / (z0 * z0)
    top, bottom = max(1, int(cy + fy * (y0 / z0 - half))), min(values.shape[0] - 1, int(cy + fy * (y0 / z0 + half)) + 1)
    left, right = max(1, int(cx + fx * (x0 / z0 - half))), min(values.shape[1] - 1, int(cx + fx * (x0 / z0 + half)) + 1)
    jump = _NOISE_M + _STEEPEST * z0 / fx
    count = 0
    for row in range(top, bottom, stride):
        for column in range(left, right, stride):
            z = metres[values[row, column]]
            x, y = f32((column - cx) * (1 / fx)) * z, f32((row - cy) * (1 / fy)) * z
            if z == 0 or (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2 > RADIUS**2 or count == len(points):
                continue
            across = max(abs(metres[values[row, column - 1]] - z), abs(metres[values[row, column + 1]] - z))
            down = max(abs(metres[values[row - 1, column]] - z), abs(metres[values[row + 1, column]] - z))
            if max(across, down) < jump:
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                count += 1
    return count
