"""What the vision stages hand on: where a face is, and its measured surface."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from depthid.kernels.arrays import F32x2, F64x1, F64x2
from depthid.vision.proportions import Proportions

WRONG_SIZE_ADVICE = (
    "No person has a face of this size and shape. Check fx, fy and depth_unit_m in the camera file "
    "(camera.toml, or --camera)."
)


class Reason(StrEnum):
    """Why a face is not judged."""

    TOO_FAR = "too far"
    TOO_TURNED = "too turned"
    TOO_COVERED = "too covered"
    WRONG_SIZE = "implausible size"
    LOOK_ALIKES = "between look-alikes"


@dataclass(frozen=True, slots=True)
class Pose:
    """Where a face is: a point of its frame lies at `rotation @ point + nose` in the camera's."""

    rotation: F64x2
    nose: F64x1

    @property
    def distance(self) -> float:
        return math.hypot(*self.nose.tolist())

    def angles(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll in degrees from the line of sight: to the image's right, up, and clockwise."""
        relative = np.dot(line_of_sight(self.nose).T, self.rotation).tolist()
        yaw = -math.atan2(relative[0][2], relative[2][2])
        pitch = math.asin(max(-1.0, min(1.0, relative[1][2])))
        return math.degrees(yaw), math.degrees(pitch), math.degrees(math.atan2(relative[1][0], relative[1][1]))

    @property
    def turn(self) -> float:
        """Degrees between where the face looks and the camera."""
        (x, y, z), (across, down, ahead) = self.nose.tolist(), self.rotation[:, 2].tolist()
        cosine = (across * x + down * y + ahead * z) / math.hypot(x, y, z)
        return math.degrees(math.acos(max(-1.0, min(1.0, cosine))))

    @classmethod
    def from_angles(cls, nose: F64x1, yaw: float, pitch: float, roll: float) -> "Pose":
        return cls(line_of_sight(nose) @ rotation_of(yaw, pitch, roll), nose)


@dataclass(frozen=True, slots=True)
class Surface:
    """A height map in metres on the fine grid. Where `mask` is 0 nothing was measured and the height is a guess."""

    height: F32x2
    mask: F32x2


@dataclass(frozen=True, slots=True)
class Face:
    """One registered face in one frame."""

    pose: Pose
    surface: Surface
    fitted: F32x2  # the morphable face's heights on the coarse grid
    pixel_m: float  # the width of one pixel at the nose
    sensor: str
    score: float  # the verifier's log odds that this is a face, rightly registered
    flaw: Reason | None
    cover: float = 1.0  # the share of the face that was measured
    proportions: Proportions = field(default_factory=Proportions)
    weights: F64x1 | None = None  # of the morphable face's modes


def rotation_of(yaw: float, pitch: float, roll: float) -> F64x2:
    a, b, c = -math.radians(yaw), -math.radians(pitch), math.radians(roll)
    about_y = np.array([[math.cos(a), 0, math.sin(a)], [0, 1, 0], [-math.sin(a), 0, math.cos(a)]])
    about_x = np.array([[1, 0, 0], [0, math.cos(b), -math.sin(b)], [0, math.sin(b), math.cos(b)]])
    about_z = np.array([[math.cos(c), -math.sin(c), 0], [math.sin(c), math.cos(c), 0], [0, 0, 1]])
    rotation: F64x2 = about_y @ about_x @ about_z
    return rotation


def line_of_sight(point: F64x1) -> F64x2:
    """The shortest rotation that takes the optical axis to `point`."""
    x, y, z = point.tolist()
    length = math.hypot(x, y, z)
    x, y, z = x / length, y / length, z / length
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
