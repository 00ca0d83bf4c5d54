"""Learns the empty room, so that heads are sought only where it has changed."""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, U8x2, f32, u32
from depthid.kernels.kernel import Kernel, inline

# Looks for which a new depth must last to become the room's. Whatever is uncovered was most likely always there.
_NEARER_LOOKS, _FURTHER_LOOKS = 150, 5
_NOWHERE_M = 1000.0


class Background:
    """The depth that each sample of a coarse image has when nobody is there."""

    def __init__(self, metres: F32x2) -> None:
        self.metres, self._ages = metres.copy(), np.zeros(metres.size, np.float32)

    def changes(self, metres: F32x2) -> U8x2:
        """A mask of the readings that are not the room's. Each call also learns from them."""
        changed = np.empty(metres.shape, np.uint8)
        subtract_background(metres, self.metres, changed)
        learn_background(metres.ravel(), self.metres.ravel(), self._ages)
        return changed


@Kernel
def subtract_background(metres: F32x2, background: F32x2, changed: U8x2) -> None:
    """A reading that lies among the background's depths round it is no change, since edges flicker."""
    rows, columns = metres.shape
    lows, highs = np.full(columns + 2, _NOWHERE_M, np.float32), np.zeros(columns + 2, np.float32)
    for row in range(rows):  # whole rows and unsigned indices let these loops vectorise
        above, level, below = background[max(row - 1, 0)], background[row], background[min(row + 1, rows - 1)]
        readings, marks = metres[row], changed[row]
        for column in range(columns):
            a, b, c = above[u32(column)], level[u32(column)], below[u32(column)]
            lows[u32(column + 1)] = _least(_least(_or_far(a), _or_far(b)), _or_far(c))
            highs[u32(column + 1)] = _most(_most(a, b), c)
        for column in range(columns):
            i, j, k = u32(column), u32(column + 1), u32(column + 2)
            z, low, high = (
                readings[i],
                _least(_least(lows[i], lows[j]), lows[k]),
                _most(_most(highs[i], highs[j]), highs[k]),
            )
            marks[i] = (z > 0) & ((z < low - _tolerance(z)) | (z > high + _tolerance(z)))


@Kernel
def learn_background(metres: F32x1, background: F32x1, ages: F32x1) -> None:
    for n in range(len(metres)):
        z, usual = metres[n], background[n]
        age = (ages[n] + f32(1)) * f32(abs(z - usual) > _tolerance(z))
        lasted = age > (f32(_FURTHER_LOOKS) if (z > usual) & (usual > 0) else f32(_NEARER_LOOKS))
        background[n] = z if lasted else usual
        ages[n] = age * f32(not lasted)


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
