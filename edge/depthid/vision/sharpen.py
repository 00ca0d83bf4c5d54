"""Undoes a part of a sensor's blur, so that a face looks the same on every sensor and at every range.

Blur also makes strangers alike. It is estimated from the face itself, since a frame need not say what measured it.
"""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS
from depthid.vision.height_map import COVER, HEIGHT

_TOP, _BOTTOM, _LEFT = 7, 37, 8  # the cells from the brows to the chin, and from one cheek to the middle
_ACROSS = COARSE_COLUMNS // 2 - _LEFT
INPUTS = (_BOTTOM - _TOP) * _ACROSS + 1
_SHARP_MM = 2.6  # less blur than this is left alone: its estimate is too noisy to help
_MOST_GAIN, _GAIN_PER_MM2 = 1.2, 0.45  # a higher gain would add more noise than detail


@dataclass(frozen=True, eq=False)
class Sharpener:
    """A perceptron that estimates a height map's blur in millimetres, and the unsharp mask that it drives."""

    mean: F32x2  # the average face
    hidden: F32x2  # units x inputs
    hidden_biases: F32x1
    output: F32x1  # a weight for each unit, then the bias

    def __call__(self, height_map: F32x3, pixel_m: float) -> F32x3:
        excess = self.blur_mm(height_map, pixel_m) ** 2 - _SHARP_MM**2
        if excess <= 0:
            return height_map
        sharp = height_map.copy()
        unsharp_mask(sharp[HEIGHT], _MOST_GAIN * excess / (excess + _MOST_GAIN / _GAIN_PER_MM2))
        return sharp

    def blur_mm(self, height_map: F32x3, pixel_m: float) -> float:
        return estimate_blur(blur_inputs(height_map, self.mean, pixel_m), self.hidden, self.hidden_biases, self.output)


def blur_inputs(height_map: F32x3, mean: F32x2, pixel_m: float) -> F32x1:
    inputs = np.empty(INPUTS, np.float32)
    fill_curvatures(height_map, mean, inputs)
    inputs[-1] = 3 * (pixel_m / 0.001 - 2)
    return inputs


@inline
def _laplacian(z: F32x2, i: int, j: int) -> float:
    return z[i - 1, j] + z[i + 1, j] + z[i, j - 1] + z[i, j + 1] - f32(4) * z[i, j]  # type: ignore[no-any-return]


@Kernel
def fill_curvatures(height_map: F32x3, mean: F32x2, inputs: F32x1) -> None:
    """How much more each cell and its mirror image curve than the average face does, in steps of 2.5 mm."""
    z, row = height_map[HEIGHT], np.empty(COARSE_COLUMNS, np.float32)
    for i in range(_TOP, _BOTTOM):
        for j in range(_LEFT, COARSE_COLUMNS - _LEFT):
            curvature = f32(400) * (_laplacian(z, i, j) - _laplacian(mean, i, j))
            row[j] = height_map[COVER, i, j] * max(f32(-3), min(f32(3), curvature))
        for j in range(_ACROSS):
            inputs[(i - _TOP) * _ACROSS + j] = (row[_LEFT + j] + row[COARSE_COLUMNS - 1 - _LEFT - j]) / f32(2)


@Kernel
def estimate_blur(inputs: F32x1, hidden: F32x2, biases: F32x1, output: F32x1) -> float:
    blur = output[-1]
    for unit in range(len(hidden)):
        total = biases[unit]
        for k in range(len(inputs)):
            total += hidden[unit, k] * inputs[k]
        blur += output[unit] * max(total, f32(0))
    return max(float(blur), 0.0)


@Kernel
def unsharp_mask(z: F32x2, gain: float) -> None:
    """Adds `gain` times what a binomial blur of 5 x 5 cells takes away. The two outer rings of cells stay."""
    down = np.empty((COARSE_ROWS, COARSE_COLUMNS), np.float32)
    for i in range(2, COARSE_ROWS - 2):
        for j in range(COARSE_COLUMNS):
            down[i, j] = z[i - 2, j] + z[i + 2, j] + f32(4) * (z[i - 1, j] + z[i + 1, j]) + f32(6) * z[i, j]
    for i in range(2, COARSE_ROWS - 2):
        row = down[i]
        for j in range(2, COARSE_COLUMNS - 2):
            blurred = (row[j - 2] + row[j + 2] + f32(4) * (row[j - 1] + row[j + 1]) + f32(6) * row[j]) / f32(256)
            z[i, j] += f32(gain) * (z[i, j] - blurred)
