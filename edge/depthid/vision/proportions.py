"""How large a fitted face is, and whether any person has such a face.

A wrong focal length or depth unit stretches every face alike, and whatever two faces share counts as likeness.
"""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3, F64x1
from depthid.vision import grid

# Sizes of a small child and of a large adult. A face beyond them is refused if its shape is unusual too, because size
# alone is measured too roughly: the further beyond, the less unusual it may be.
_SMALLEST, _LARGEST, _SIZE_ERROR = -0.21, 0.12, 0.04
_MOST_DEVIATION, _DEVIATION_PER_SIZE = 5.2, 15.0
# Real strangers who share an unusual size score higher against each other: by this much for each unit of size beyond
# the usual spread, up to the size at which faces are refused.
_TYPICAL_SIZE, _SIZE_SPREAD, _LIKENESS_PER_SIZE, _MOST_LIKENESS = 0.01, 0.055, 20.0, 3.0


@dataclass(frozen=True, slots=True)
class Proportions:
    """A face's size, and how far its shape is from the average face."""

    size: float = _TYPICAL_SIZE  # the log of its width and height over the average face's; understates extremes
    deviation: float = 0.0  # the length of its weights in the morphable face; 3 to 5 for most people

    @property
    def plausible(self) -> bool:
        beyond = max(self.size - _LARGEST, _SMALLEST - self.size)
        return beyond < -_SIZE_ERROR or self.deviation + _DEVIATION_PER_SIZE * beyond <= _MOST_DEVIATION

    @property
    def distorted(self) -> bool:
        """Whether the shape is so unusual that the fit has probably gone wrong, as it can on hair."""
        return self.deviation > _MOST_DEVIATION

    @property
    def shared_likeness(self) -> float:
        """What two strangers would score against each other merely for both being of this size."""
        return min(max(0.0, _LIKENESS_PER_SIZE * (abs(self.size - _TYPICAL_SIZE) - _SIZE_SPREAD)), _MOST_LIKENESS)

    def towards(self, other: "Proportions", share: float) -> "Proportions":
        return Proportions(
            self.size + share * (other.size - self.size), self.deviation + share * (other.deviation - self.deviation)
        )


class ProportionsEstimator:
    """Reads a face's proportions from the heights that were fitted to it."""

    def __init__(self, mean: F32x2, modes: F32x3, trust: F32x2) -> None:
        """From the arrays of a `MorphableFace`."""
        by_cell = modes.reshape(len(modes), -1).astype(np.float64)
        self._mean, self._to_weights = mean, _left_inverse(by_cell.T).astype(np.float32)
        # What stretching the average face sideways, and in depth, does to the weights once the pose has been refitted.
        y, x = grid.cell_centres(coarse=True)
        slope_y, slope_x = np.gradient(mean, grid.COARSE_SPACING)
        moves = [np.ones_like(x), slope_x, slope_y, x + mean * slope_x, y + mean * slope_y]
        stretches = np.array([-(x * slope_x + y * slope_y), mean]).reshape(2, -1)
        emphasis = np.sqrt(trust / (1 + slope_x**2 + slope_y**2)).ravel()
        unknowns = np.vstack([by_cell, np.reshape(moves, (len(moves), -1))])
        directions = _left_inverse((unknowns * emphasis).T) @ (stretches * emphasis).T
        self._to_size = _left_inverse(directions[: len(modes)])[0].astype(np.float32)

    def measure(self, fitted: F32x2) -> Proportions:
        return self.of_weights(self._to_weights @ (fitted - self._mean).ravel())

    def of_weights(self, weights: F32x1 | F64x1) -> Proportions:
        return Proportions(float(self._to_size @ weights), float(weights @ weights) ** 0.5)


def _left_inverse(matrix: np.ndarray) -> np.ndarray:
    """By the normal equations, which page in far less of LAPACK than `pinv` does."""
    return np.asarray(np.linalg.inv(matrix.T @ matrix) @ matrix.T)
