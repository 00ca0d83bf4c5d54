"""Stage 2, first half: the points in a ball round a face, without the flying pixels along its edges."""

import math
from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, U16x2, f32, u32
from depthid.kernels.kernel import Kernel
from depthid.sensors.frame import Frame
from depthid.vision.face import Pose

RADIUS = 0.112
_CENTRE_Y, _CENTRE_Z = -0.008, 0.035  # in the face's frame
_FINEST = 0.0022  # closer samples than this add time and no detail: every sensor blurs more
_STEEPEST = 6.0  # a pixel that steps this many widths to its neighbour hangs between two surfaces
_NOISE_M = 0.004


@dataclass(frozen=True, slots=True)
class Cloud:
    """The points measured round one face."""

    points: F32x2  # in the camera's frame
    spacing: float  # between neighbours, on a surface that faces the camera


def crop(frame: Frame, pose: Pose) -> Cloud:
    camera, axes = frame.camera, zip(pose.nose.tolist(), pose.rotation.tolist(), strict=True)
    x, y, z = [nose + _CENTRE_Y * down + _CENTRE_Z * ahead for nose, (_, down, ahead) in axes]
    z = max(z, 2 * RADIUS)
    stride, half = max(1, round(_FINEST * camera.fx / z)), 1.05 * RADIUS * math.hypot(x, y, z) / z**2
    top, bottom = int(camera.cy + camera.fy * (y / z - half)), int(camera.cy + camera.fy * (y / z + half)) + 1
    left, right = int(camera.cx + camera.fx * (x / z - half)), int(camera.cx + camera.fx * (x / z + half)) + 1
    values = frame.window(range(top - 1, bottom + 1), range(left - 1, right + 1))
    points = np.empty(((int(3 * RADIUS * camera.fx / (z * stride)) + 2) ** 2, 3), np.float32)
    count = crop_ball(
        values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy,
        x, y, z, top, bottom, left, right, stride, points,
    )  # fmt: skip
    return Cloud(points[:count], z / camera.fx * stride)


@Kernel
def crop_ball(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float,
    ball_x: float, ball_y: float, ball_z: float,
    top: int, bottom: int, left: int, right: int, stride: int, points: F32x2,
) -> int:  # fmt: skip
    x0, y0, z0 = f32(ball_x), f32(ball_y), f32(ball_z)
    top, bottom = max(1, top), min(values.shape[0] - 1, bottom)
    left, right = max(1, left), min(values.shape[1] - 1, right)
    jump, count, one = f32(_NOISE_M + _STEEPEST * z0 / fx), 0, u32(1)
    for row in range(top, bottom, stride):
        above, here, below, down = values[row - 1], values[row], values[row + 1], f32((row - cy) / fy)
        for signed in range(left, right, stride):
            column = u32(signed)
            z = metres[here[column]]
            x, y = (f32(signed) - f32(cx)) * f32(1 / fx) * z, down * z
            if (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2 > f32(RADIUS**2) or count == len(points):
                continue
            across = max(abs(metres[here[column - one]] - z), abs(metres[here[column + one]] - z))
            if max(across, abs(metres[above[column]] - z), abs(metres[below[column]] - z)) < jump:
                at = u32(count)
                points[at, 0], points[at, 1], points[at, 2] = x, y, z
                count += 1
    return count
