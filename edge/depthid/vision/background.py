"""Learns the empty room, so that heads are sought only where it has changed."""

import numpy as np

from depthid.kernels.arrays import F32x2, U8x2, f32
from depthid.kernels.kernel import Kernel, inline

# Looks for which a new depth must last to become the room's. Whatever is uncovered was most likely always there.
_NEARER_LOOKS, _FURTHER_LOOKS = 150, 5
_NOWHERE_M = 1000.0


class Background:
    """The depth that each sample of a coarse image has when nobody is there."""

    def __init__(self, metres: F32x2) -> None:
        self.metres, self._ages = metres.copy(), np.zeros(metres.shape, np.uint8)

    def changes(self, metres: F32x2) -> U8x2:
        """A mask of the readings that are not the room's. Each call also learns from them."""
        changed = np.empty(metres.shape, np.uint8)
        subtract_background(metres, self.metres, self._ages, changed)
        return changed


@Kernel
def subtract_background(metres: F32x2, background: F32x2, ages: U8x2, changed: U8x2) -> None:
    """A reading that lies among the background's depths round it is no change, since edges flicker."""
    rows, columns = metres.shape
    lows, highs = np.full(columns + 2, _NOWHERE_M, np.float32), np.zeros(columns + 2, np.float32)
    for row in range(rows):
        above, below = max(row - 1, 0), min(row + 1, rows - 1)
        for column in range(columns):
            a, b, c = background[above, column], background[row, column], background[below, column]
            lows[column + 1] = _least(_least(_or_far(a), _or_far(b)), _or_far(c))
            highs[column + 1] = _most(_most(a, b), c)
        for column in range(columns):
            z = metres[row, column]
            low = _least(_least(lows[column], lows[column + 1]), lows[column + 2]) - _tolerance(z)
            high = _most(_most(highs[column], highs[column + 1]), highs[column + 2]) + _tolerance(z)
            changed[row, column] = (z > 0) & ((z < low) | (z > high))
    for row in range(rows):
        for column in range(columns):
            z, usual = metres[row, column], background[row, column]
            age = f32(ages[row, column]) + f32(1) if abs(z - usual) > _tolerance(z) else f32(0)
            lasted = age > (f32(_FURTHER_LOOKS) if (z > usual) & (usual > 0) else f32(_NEARER_LOOKS))
            background[row, column] = z if lasted else usual
            ages[row, column] = f32(0) if lasted else age


@inline
def _tolerance(z: float) -> float:
    """Above any sensor's noise."""
    return f32(0.05) + f32(0.015) * z * z


@inline
def _or_far(z: float) -> float:
    return z if z > 0 else f32(_NOWHERE_M)


@inline
def _least(a: float, b: float) -> float:
    """Unlike `min`, this vectorises."""
    return a if a < b else b


@inline
def _most(a: float, b: float) -> float:
    return a if a > b else b
