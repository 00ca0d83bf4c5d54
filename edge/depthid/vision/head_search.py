"""Decides when a clip is searched for heads: a few times a second, and never while an empty room stays as it is."""

from collections.abc import Sequence

import numpy as np

from depthid.kernels.arrays import F32x2
from depthid.sensors.frame import Frame
from depthid.vision.background import Background
from depthid.vision.change import changed_blocks
from depthid.vision.coarse_depth import CoarseDepth, Point, sample_step
from depthid.vision.heads import FARTHEST_M, HeadModels, find_heads
from depthid.vision.look import Look

LOOK_S = 0.19  # every sixth frame of 30 a second
_LEAST_CHANGE = 2  # blocks; a child at 4 m covers about ten
_OPENING_S = 1.0


class HeadSearch:
    """Searches the frames of one clip for heads, wherever the room has changed."""

    def __init__(self, models: HeadModels, rotation: int = 0) -> None:
        self._models, self._rotation = models, rotation
        self.reset()

    def reset(self) -> None:
        self._due = -np.inf
        self._reference: F32x2 = np.zeros((0, 0), np.float32)
        self._latest: F32x2 = self._reference
        self._background: Background | None = None
        self.began = 0.0

    def is_due(self, frame: Frame, *, following: bool) -> bool:
        if frame.time < self._due:
            return False
        self._due = frame.time + LOOK_S
        return following or self._changed(frame)

    def hurry(self) -> None:
        """The next frame is searched too."""
        self._due = -np.inf

    def search(self, frame: Frame, expected: Sequence[Point]) -> Look:
        """Someone who keeps still becomes part of the background, so the `expected` places are searched too."""
        self._reference, self._latest = self._latest, self._reference
        self._due = frame.time + LOOK_S
        depth = CoarseDepth.of(frame, self._rotation)
        first = not self._background or self._background.metres.shape != depth.metres.shape
        if first or not self._background:
            self._background, self.began = Background(depth.metres), frame.time
        changed = self._background.changes(depth.metres)
        heads = find_heads(self._models, depth, None if first else changed, expected)
        return Look(frame.time, depth, changed, heads, opening=frame.time - self.began < _OPENING_S)

    def _changed(self, frame: Frame) -> bool:
        """Since the last search."""
        step = 3 * sample_step(frame)
        shape = -(-frame.values.shape[0] // step), -(-frame.values.shape[1] // step)
        if self._reference.shape != shape:
            self._reference, self._latest = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        blocks = changed_blocks(frame.values, frame.metres, step, FARTHEST_M, self._reference, self._latest)
        return blocks >= _LEAST_CHANGE
