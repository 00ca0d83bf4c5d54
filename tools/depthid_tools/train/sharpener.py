"""Trains the estimate of a sensor's blur."""

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F32x2
from depthid.vision.sharpen import INPUTS, Sharpener, blur_inputs
from depthid_tools.train.households import ENROLLED, LATER_DAYS
from depthid_tools.train.perceptron import Gradient, Perceptron

_UNITS, _BATCH, _INPUT_NOISE = 24, 128, 0.2
_FUSED_SHARE = 0.3  # of the examples are the mean of two frames of one day, as a fused face is less noisy
_TYPICAL_MM = 2.5


def train_sharpener(
    height_maps: np.ndarray,
    pixels_m: F32x2,
    blurs_m: F32x2,
    usable: np.ndarray,
    mean: F32x2,
    rng: Generator,
    steps: int,
) -> Sharpener:
    """The first four arrays are by person and frame."""
    inputs = np.empty((*usable.shape, INPUTS), np.float32)
    for at in np.ndindex(usable.shape):
        inputs[at] = blur_inputs(height_maps[at].astype(np.float32), mean, float(pixels_m[at]))
    targets = 1000 * blurs_m - _TYPICAL_MM
    days = np.array([(day.start, day.stop) for day in (ENROLLED, *LATER_DAYS) for _ in range(day.start, day.stop)])
    examples = np.argwhere(usable)

    def batch() -> tuple[F32x2, Gradient]:
        people, frames = examples[rng.integers(len(examples), size=_BATCH)].T
        others = rng.integers(*days[frames].T)
        others = np.where((rng.random(_BATCH) < _FUSED_SHARE) & usable[people, others], others, frames)
        seen, wanted = ((values[people, frames] + values[people, others]) / 2 for values in (inputs, targets))
        noise = _INPUT_NOISE * rng.standard_normal(seen.shape, np.float32)
        return seen + noise, lambda outputs: np.clip(outputs - wanted[:, None], -1, 1) / _BATCH

    perceptron = Perceptron.random([INPUTS, _UNITS, 1], rng).fit("Blur", batch, steps, decay=0.3)
    hidden, biases, output, bias = perceptron.parameters
    return Sharpener(mean, hidden.T.copy(), biases, np.append(output, bias + _TYPICAL_MM))
