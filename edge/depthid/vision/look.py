"""One search for heads, and what its image says about the places where none was found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from depthid.kernels.arrays import F32x2, U8x2
from depthid.kernels.kernel import Kernel
from depthid.vision.coarse_depth import CoarseDepth, Point
from depthid.vision.heads import FARTHEST_M, Head

_NEAREST_M = 0.4  # no sensor measures anything nearer
_SAME_DEPTH_M = 0.2
_HIDING_M, _FILLING_M = 0.07, 0.07  # the width of what hides a head, and of what could be one
_SHOULDERS_M = 0.25  # below the middle of a head
_CHEST_M, _BODY_M2 = 0.3, 0.04  # below the middle of a head, and a larger area than a raised arm's
_BEFORE_M, _BEFORE_SPREAD_M = 0.55, 0.28
_ARM_M, _ONE_HEAD_M = 0.5, 0.17


class Sight(IntEnum):
    """What the sensor sees where a head could be."""

    EMPTY = 0
    OCCUPIED = 1  # something is there, or where the shoulders would be
    BEHIND_PERSON = 2  # or anything else that is no part of the room
    BEHIND_FURNITURE = 3
    OUT_OF_VIEW = 4


_SIGHTS = tuple(Sight)


@dataclass(frozen=True, slots=True)
class Look:
    """The heads in one frame, with the image in which they were found."""

    time: float
    depth: CoarseDepth
    changed: U8x2  # a mask of what is no part of the room
    heads: Sequence[Head]
    opening: bool = False  # the clip has just begun, so whoever is there was not seen to come

    @property
    def blank(self) -> bool:
        """Nothing at all is in range, so nobody can have been overlooked."""
        return not self.depth.metres.any()

    def sight(self, point: Point, reach_m: float = 0.13) -> Sight:
        """Within `reach_m` to either side of the point."""
        sight = _SIGHTS[classify_sight(self.depth.metres, self.changed, *self.depth.intrinsics, *point, reach_m)]
        if sight is not Sight.BEHIND_FURNITURE:
            return sight
        (x, _, z), heads = point, (head.position for head in self.heads if head.score > 0)
        still = any(hz < z and abs(hx - x * hz / z) < _ARM_M for hx, _, hz in heads)  # and so part of the background
        return Sight.BEHIND_PERSON if still else sight

    def has_head(self, point: Point) -> bool:
        """Whether a head was found so near the point that no second one fits there."""
        return any(math.dist(head.position, point) < _ONE_HEAD_M for head in self.heads)

    def body_before(self, head: Point) -> bool:
        """Whether another person may be close before this one, with a head that is missed or out of view."""
        window, z = self.depth.window(head, _ARM_M, 0, _CHEST_M), head[2]
        every_other = tuple(slice(part.start, part.stop, 2) for part in window)
        before = self.changed[every_other] & (abs(z - _BEFORE_M - self.depth.metres[every_other]) < _BEFORE_SPREAD_M)
        return int(np.count_nonzero(before)) * (2 * z / self.depth.intrinsics[0]) ** 2 > _BODY_M2

    def stirred(self, head: Point) -> bool:
        """Whether something within arm's reach of a head has moved."""
        window, z = self.depth.window(head, _ARM_M, _ARM_M / 2, _ARM_M), head[2]
        moved = self.changed[window] & (abs(self.depth.metres[window] - z) < _ARM_M)
        return bool((moved[1:, 1:] & moved[:-1, 1:] & moved[1:, :-1] & moved[:-1, :-1]).any())  # edges flicker singly


@Kernel
def classify_sight(
    metres: F32x2, changed: U8x2, fx: float, fy: float, cx: float, cy: float, x: float, y: float, z: float, reach: float
) -> int:
    """The number of a `Sight`, from the row of the head and that of the shoulders."""
    rows, columns = metres.shape
    if not (_NEAREST_M < z < FARTHEST_M and 0 <= cx + fx * x / z < columns):
        return 4
    first, last = max(round(cx + fx * (x - reach) / z), 0), min(round(cx + fx * (x + reach) / z) + 1, columns)
    moving = fixed = filled = 0
    for below in (0.0, _SHOULDERS_M):
        row = min(max(round(cy + fy * (y + below) / z), 0), rows - 1)
        for column in range(first, last):
            depth = metres[row, column]
            filled += abs(depth - z) <= _SAME_DEPTH_M
            if below == 0 and 0 < depth < z - _SAME_DEPTH_M:
                moving += changed[row, column]
                fixed += 1 - changed[row, column]
    if moving * z / fx > _HIDING_M:
        return 2
    if filled * z / fx > _FILLING_M:
        return 1
    return 3 if fixed * z / fx > _HIDING_M else 0
