"""A frame at the low resolution at which people are sought."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, U16x2, u32
from depthid.kernels.kernel import Kernel
from depthid.sensors.frame import Frame, Intrinsics

FOCAL_PX = 110  # a head at 4 m is still four samples wide
_BESIDE_M, _BEFORE_M, _BEHIND_M = (-0.5, -0.15, 0.15, 0.5), 0.5, 0.35  # where a second head is dangerously close
_PART_OF_HEAD_M = 0.09  # wider than a raised forearm
_NEAREST_M = 0.55  # what is beside a nearer head may be too near to measure
_HALF_HEAD_M = 0.08
_EDGE_M = 0.3  # a head this near the side of the view can be out of it at the next look

Point = tuple[float, float, float]  # metres in the upright camera's frame


@dataclass(frozen=True, slots=True)
class CoarseDepth:
    """An upright depth image in metres, with a focal length near `FOCAL_PX`."""

    metres: F32x2
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy

    @classmethod
    def of(cls, frame: Frame, rotation: int = 0) -> "CoarseDepth":
        step, full = sample_step(frame), frame.camera
        camera = Intrinsics(full.fx / step, full.fy / step, full.cx / step, full.cy / step)
        if rotation:
            frame = Frame(frame.values[::step, ::step], frame.metres, camera).turned(rotation)
            step, camera = 1, frame.camera
        metres = np.empty(frame.values[::step, ::step].shape, np.float32)
        sample_metres(frame.values, frame.metres, step, metres)
        return cls(metres, (camera.fx, camera.fy, camera.cx, camera.cy))

    def pixel(self, point: Point) -> tuple[int, int]:
        """Row and column."""
        (fx, fy, cx, cy), z = self.intrinsics, max(point[2], 0.1)
        return round(cy + fy * point[1] / z), round(cx + fx * point[0] / z)

    def window(self, point: Point, beside_m: float, above_m: float, below_m: float) -> tuple[slice, slice]:
        """The rows and columns round a point."""
        x, y, z = point
        (top, left), (bottom, right) = (
            self.pixel((x - beside_m, y - above_m, z)),
            self.pixel((x + beside_m, y + below_m, z)),
        )
        return slice(max(top, 0), max(bottom, 0)), slice(max(left, 0), max(right, 0))

    def on_surface(self, point: Point, reach_m: float) -> Point | None:
        """The point, moved along its ray onto what was measured there, if that is within reach."""
        x, y, z = point
        near = sorted(depth for depth in self._around(point) if depth and abs(depth - z) < reach_m)
        if len(near) < 2 or z <= 0:
            return None
        depth = near[len(near) // 2]
        return x * depth / z, y * depth / z, depth

    def stands_free(self, head: Point) -> bool:
        """Whether nothing that could be another head, found or not, is beside this one."""
        x, y, z = head
        top, row, bottom = (self.pixel((x, y + down, z))[0] for down in (-_HALF_HEAD_M, 0, _HALF_HEAD_M))
        if top < 0 or bottom >= self.metres.shape[0] or z < _NEAREST_M:
            return False
        columns = [max(self.pixel((x + offset, y, z))[1], 0) for offset in _BESIDE_M]
        if not (columns[1] > 0 and columns[2] < self.metres.shape[1]):
            return False  # the edge of the view hides one side
        depths, pixel_m = self.metres[row].tolist(), z / self.intrinsics[0]
        beside = depths[columns[0] : columns[1]], depths[columns[2] : columns[3]]
        nearest, farthest = max(z - _BEFORE_M, 0), z + _BEHIND_M
        return all(pixel_m * sum(nearest < depth < farthest for depth in side) < _PART_OF_HEAD_M for side in beside)

    def side(self, point: Point) -> int:
        """-1 at the left edge of the view, 1 at the right edge, and otherwise 0."""
        x, y, z = point
        left, right = self.pixel((x - _EDGE_M, y, z))[1], self.pixel((x + _EDGE_M, y, z))[1]
        return int(right >= self.metres.shape[1]) - int(left < 0)

    def _around(self, point: Point) -> list[float]:
        row, column = self.pixel(point)
        if not (0 <= row < self.metres.shape[0] and 0 <= column < self.metres.shape[1]):
            return []
        depths: list[float] = self.metres[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].ravel().tolist()
        return depths


def sample_step(frame: Frame) -> int:
    return max(1, round(frame.camera.fx / FOCAL_PX))


@Kernel
def sample_metres(values: U16x2, table: F32x1, step: int, metres: F32x2) -> None:
    for row in range(metres.shape[0]):
        for column in range(metres.shape[1]):
            metres[row, column] = table[values[u32(row * step), u32(column * step)]]
