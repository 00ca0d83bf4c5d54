"""A depth image, and what is needed to turn it into metres."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x1, F32x2, U16x2

FRAME_INTERVAL = 1 / 30  # of frames that carry no time
FINE_UNIT_M = 0.0002  # for depth that comes as floats: well under any sensor's noise, and 16 bits still reach 13 m
# A scene's median depth is under this in metres and over it in any finer unit, so floats show which they are in.
LARGEST_SCENE_M = 30


@dataclass(frozen=True, slots=True)
class Intrinsics:
    """Pinhole intrinsics in pixels. `sensor` names the kind of device, if known."""

    fx: float
    fy: float
    cx: float
    cy: float
    sensor: str = "unknown"


@dataclass(frozen=True, slots=True)
class Frame:
    """One depth image. `metres[values[row, column]]` is a pixel's depth, 0 for no reading.

    The values stay as the sensor gave them, since most pixels are never looked at.
    """

    values: U16x2  # C-contiguous
    metres: F32x1  # 65,536 entries, shared between frames
    camera: Intrinsics
    time: float = 0.0  # seconds on a clock that never jumps
    name: str = ""
    flipped: bool = False  # it came as a mirror image, and has been put right

    @classmethod
    def of_depth(cls, depth: NDArray[np.floating], camera: Intrinsics, name: str = "") -> "Frame":
        """From metres. Whatever is not a number or out of reach becomes no reading."""
        in_reach = (depth > 0) & (depth < FINE_UNIT_M * np.iinfo(np.uint16).max)
        values = np.rint(np.divide(np.where(in_reach, depth, 0), FINE_UNIT_M, dtype=np.float64))
        return cls(values.astype(np.uint16, order="C"), linear_metres(FINE_UNIT_M), camera, name=name)

    def depth(self) -> F32x2:
        """The whole image in metres."""
        return self.metres[self.values]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window(range(0), range(0)).shape

    def window(self, rows: range, columns: range) -> U16x2:
        """`values`, for a caller that reads only these rows and columns. Some frames then spare converting the rest."""
        return self.values

    def turned(self, degrees: int) -> "Frame":
        """The frame turned clockwise by a multiple of 90 degrees."""
        values, camera = self.values, self.camera
        for _ in range(degrees // 90 % 4):
            camera = Intrinsics(camera.fy, camera.fx, len(values) - 1 - camera.cy, camera.cx, camera.sensor)
            values = np.rot90(values, -1)
        return replace(self, values=np.ascontiguousarray(values), camera=camera)

    def unmirrored(self) -> "Frame":
        """A mirror image, put right. Only once, since both a camera file and a setting may say that it is one."""
        if self.flipped:
            return self
        camera = replace(self.camera, cx=self.values.shape[1] - 1 - self.camera.cx)
        return replace(self, values=self.values[:, ::-1].copy(), camera=camera, flipped=True)


@lru_cache(maxsize=4)
def linear_metres(depth_unit_m: float) -> F32x1:
    """The table for a sensor whose values count in `depth_unit_m`."""
    return np.arange(1 << 16, dtype=np.float32) * np.float32(depth_unit_m)
