"""Decides when a clip is searched for heads: a few times a second, and never while an empty room stays as it is."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from depthid.kernels.arrays import F32x2
from depthid.sensors.frame import Frame
from depthid.vision.change import changed_blocks
from depthid.vision.coarse_depth import CoarseDepth, Point, Sight, sample_step
from depthid.vision.heads import FARTHEST_M, Head, HeadModels, find_heads

LOOK_S = 0.19  # every sixth frame of 30 a second
_LEAST_CHANGE = 3  # blocks; a person at 4 m covers some tens
_MEMORY_S = 1.0
_ARM_M, _STIRRED_M = 0.5, 0.12


class HeadSearch:
    """Searches the frames of one clip for heads, and remembers how the room looked a moment ago."""

    def __init__(self, models: HeadModels, rotation: int = 0) -> None:
        self._models, self._rotation = models, rotation
        self.reset()

    def reset(self) -> None:
        self.depth: CoarseDepth | None = None  # of the last search
        self._due = self._remembered_at = -np.inf
        self._reference: F32x2 = np.zeros((0, 0), np.float32)
        self._latest: F32x2 = self._reference
        self._earlier: deque[CoarseDepth] = deque(maxlen=2)
        self._first: CoarseDepth | None = None
        self._began = self._time = 0.0

    def is_due(self, frame: Frame, *, following: bool) -> bool:
        if frame.time < self._due:
            return False
        self._due = frame.time + LOOK_S
        return self._changed(frame) or following

    def hurry(self) -> None:
        """The next frame is searched too."""
        self._due = -np.inf

    def search(self, frame: Frame, expected: Sequence[Point]) -> tuple[CoarseDepth, list[Head]]:
        if self.depth and frame.time - self._remembered_at >= _MEMORY_S:
            self._earlier.append(self.depth)
            self._remembered_at = frame.time
        self._reference, self._latest = self._latest, self._reference
        self.depth = CoarseDepth.of(frame, self._rotation)
        self._time = frame.time
        if not self._first:
            self._first, self._began = self.depth, frame.time
        return self.depth, find_heads(self._models, self.depth, expected)

    @property
    def opening(self) -> bool:
        """The clip has just begun, so whoever is there was not seen to come."""
        return self._time - self._began < _MEMORY_S

    def stirred(self, point: Point) -> bool:
        """Whether something within arm's reach of a head has moved since the clip began."""
        if not (self.depth and self._first) or self.depth.metres.shape != self._first.metres.shape:
            return False
        x, y, z = point
        top, left = np.maximum(self.depth.pixel((x - _ARM_M, y - _ARM_M / 2, z)), 0)
        bottom, right = np.maximum(self.depth.pixel((x + _ARM_M, y + _ARM_M, z)), 0)
        now, then = (depth.metres[top:bottom, left:right] for depth in (self.depth, self._first))
        nearer = np.minimum(now, then)
        moved = (nearer > 0) & (abs(nearer - z) < _ARM_M) & (abs(now - then) > _STIRRED_M)
        return bool((moved[1:, 1:] & moved[:-1, 1:] & moved[1:, :-1] & moved[:-1, :-1]).any())  # edges flicker singly

    def was_empty(self, point: Point) -> bool:
        """Whether nothing was there a second or two ago. In a clip's first second, anything may have just come."""
        if self.opening:
            return True
        return any(earlier.sight(point) is Sight.EMPTY for earlier in self._earlier)

    def _changed(self, frame: Frame) -> bool:
        """Since the last search."""
        step = 2 * sample_step(frame)
        rows, columns = frame.values[::step, ::step].shape
        shape = rows, columns
        if self._reference.shape != shape:
            self._reference, self._latest = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        blocks = changed_blocks(frame.values, frame.metres, step, FARTHEST_M, self._reference, self._latest)
        return blocks >= _LEAST_CHANGE
