"""Tells whether anything within range has moved, so that an unchanged scene is not searched again."""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, U16x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import Frame
from depthid.vision.nose_forest import FARTHEST

_SAMPLE_ANGLE = 0.022  # radians: a child's face still covers 2 x 2 samples at the farthest range
_MARGIN = 4  # samples round a movement: the nose of a head that turns may be 10 cm from what moved
_MOVED_M = 0.02  # per metre of range; above any sensor's noise


class ChangeDetector:
    """Compares a coarse sample of each frame with that of the last one searched."""

    def __init__(self) -> None:
        self._reference = self._latest = np.zeros((0, 0), np.float32)

    def changed(self, frame: Frame) -> bool:
        """Since the last `settle`."""
        step = max(1, round(_SAMPLE_ANGLE * frame.camera.fx))
        shape = (-(-frame.values.shape[0] // step), -(-frame.values.shape[1] // step))
        if self._reference.shape != shape:
            self._reference, self._latest = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        return changed_blocks(frame.values, frame.metres, step, FARTHEST, self._reference, self._latest) > 0

    def surroundings(self) -> U16x2:
        """A coarse mask of the frame last passed to `changed`: 1 near whatever has moved."""
        mask = np.zeros(self._latest.shape, np.uint16)
        mark_moved(self._reference, self._latest, FARTHEST, mask)
        return mask

    def settle(self) -> None:
        self._reference[:] = self._latest


@inline
def _block_has_moved(reference: F32x2, latest: F32x2, row: int, column: int, farthest: float) -> bool:
    """Whether the 2 x 2 samples up to this one are all in range and all moved. Single ones flicker along every edge."""
    for k in range(4):
        i, j = u32(row - k // 2), u32(column - k % 2)
        z = latest[i, j]
        if not (abs(z - reference[i, j]) > f32(_MOVED_M) * z and 0 < z < farthest):
            return False
    return True


@Kernel
def changed_blocks(values: U16x2, metres: F32x1, step: int, farthest: float, reference: F32x2, latest: F32x2) -> int:
    """Samples the frame into `latest`, and counts the blocks that have moved."""
    rows, columns = latest.shape
    for row in range(rows):  # by itself, so that many reads wait for memory at once
        for column in range(columns):
            latest[row, column] = metres[values[u32(row * step), u32(column * step)]]
    blocks = 0
    for row in range(1, rows):
        for column in range(1, columns):
            blocks += _block_has_moved(reference, latest, row, column, farthest)
    return blocks


@Kernel
def mark_moved(reference: F32x2, latest: F32x2, farthest: float, mask: U16x2) -> None:
    """Sets `mask` round each block that has moved."""
    for row in range(1, latest.shape[0]):
        for column in range(1, latest.shape[1]):
            if _block_has_moved(reference, latest, row, column, farthest):
                mask[max(row - _MARGIN, 0) : row + _MARGIN, max(column - _MARGIN, 0) : column + _MARGIN] = 1
