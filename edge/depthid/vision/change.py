"""Tells whether anything within range has moved, so that an unchanged scene is not searched again."""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, U16x2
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
def _has_moved(z: float, before: float, farthest: float) -> bool:
    return (z > 0) & (z < farthest) & (abs(z - before) > _MOVED_M * z)


@Kernel
def changed_blocks(values: U16x2, metres: F32x1, step: int, farthest: float, reference: F32x2, latest: F32x2) -> int:
    """Samples the frame into `latest`, and counts 2 x 2 blocks that are all in range and all moved.

    Single samples flicker along every edge; blocks do not.
    """
    rows, columns = latest.shape
    moved = np.zeros((rows + 1, columns + 1), np.uint8)
    blocks = 0
    for row in range(rows):
        for column in range(columns):
            z = metres[values[row * step, column * step]]
            latest[row, column] = z
            if _has_moved(z, reference[row, column], farthest):
                moved[row + 1, column + 1] = 1
                blocks += moved[row, column] & moved[row, column + 1] & moved[row + 1, column]
    return blocks


@Kernel
def mark_moved(reference: F32x2, latest: F32x2, farthest: float, mask: U16x2) -> None:
    """Sets `mask` round each 2 x 2 block that `changed_blocks` counts."""
    for row in range(1, latest.shape[0]):
        for column in range(1, latest.shape[1]):
            moved = True
            for i in range(row - 1, row + 1):
                for j in range(column - 1, column + 1):
                    moved &= _has_moved(latest[i, j], reference[i, j], farthest)
            if moved:
                mask[max(row - _MARGIN, 0) : row + _MARGIN, max(column - _MARGIN, 0) : column + _MARGIN] = 1
