"""What the vision stages hand on: where a face is, and its measured surface."""

import math
from collections.abc import Sequence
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
        (across, down, ahead), (x, y, z) = _axes_of_sight(self.nose), self.rotation.T.tolist()
        yaw = -math.atan2(_dot(across, z), _dot(ahead, z))
        pitch = math.asin(max(-1.0, min(1.0, _dot(down, z))))
        return math.degrees(yaw), math.degrees(pitch), math.degrees(math.atan2(_dot(down, x), _dot(down, y)))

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
    """About y, then about the turned x, then about the turned z."""
    a, b, c = -math.radians(yaw), -math.radians(pitch), math.radians(roll)
    (ca, cb, cc), (sa, sb, sc) = map(math.cos, (a, b, c)), map(math.sin, (a, b, c))
    return np.array([
        [ca * cc + sa * sb * sc, sa * sb * cc - ca * sc, sa * cb],
        [cb * sc, cb * cc, -sb],
        [ca * sb * sc - sa * cc, sa * sc + ca * sb * cc, ca * cb],
    ])  # fmt: skip


def line_of_sight(point: F64x1) -> F64x2:
    """The shortest rotation that takes the optical axis to `point`."""
    return np.array(list(zip(*_axes_of_sight(point), strict=True)))


def _axes_of_sight(point: F64x1) -> tuple[Sequence[float], ...]:
    """The columns of `line_of_sight`, as plain numbers, which are quicker than so small an array."""
    x, y, z = point.tolist()
    length = math.hypot(x, y, z)
    x, y, z = x / length, y / length, z / length
    k = 1 / (1 + z)
    return (1 - k * x * x, -k * x * y, -x), (-k * x * y, 1 - k * y * y, -y), (x, y, z)


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
