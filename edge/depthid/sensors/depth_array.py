"""Makes a frame of an array of any type and layout, whether it came from a file or from a caller."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x2, F64x2, U16x2, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import FINE_UNIT_M, LARGEST_SCENE_M, Camera, Frame, linear_metres

_LARGEST_VALUE = 65535
_SAMPLED_ROWS = 4  # of a frame that has readings, a few rows tell the unit


def array_frame(values: NDArray[Any], unit_m: float, camera: Camera, name: str = "") -> Frame:
    """From 2-D values that count in `unit_m`. Floats are metres instead, unless they are too large for that.

    Whatever is negative, not a number or out of reach becomes no reading.
    """
    if values.dtype.kind == "f":
        unit_m = 1.0 if typical_reading(values) < LARGEST_SCENE_M else unit_m
    elif (counts := _sixteen_bits(values)) is not None:
        return Frame(counts, linear_metres(unit_m), camera, name=name)
    fine = np.empty(values.shape, np.uint16)
    if values.itemsize > 4:
        quantise_doubles(_plain(values, np.float64), unit_m / FINE_UNIT_M, fine)
    else:
        quantise_singles(_plain(values, np.float32), unit_m / FINE_UNIT_M, fine)
    return Frame(fine, linear_metres(FINE_UNIT_M), camera, name=name)


def typical_reading(values: NDArray[Any]) -> float:
    """The median of a sample of the readings, or 0 if there are none."""
    step = -(-len(values) // _SAMPLED_ROWS)
    for sample in (values[step // 2 :: step, ::8], values):
        readings = sample[(sample > 0) & (sample < np.inf)]
        if middle := readings.size // 2:
            readings.partition(middle)
            return float(readings[middle])
    return 0.0


def _sixteen_bits(values: NDArray[Any]) -> U16x2 | None:
    """None if some value does not fit."""
    if values.dtype.itemsize > 2 and values.max() > _LARGEST_VALUE:
        return None
    return _plain(values.clip(0) if values.dtype.kind == "i" and values.min() < 0 else values, np.uint16)


def _plain(values: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """As kernels need it: the array itself if it is so already."""
    plain = np.ascontiguousarray(values, dtype)
    return plain if plain.flags.aligned else plain.copy()


@Kernel
def quantise_singles(values: F32x2, scale: float, counts: U16x2) -> None:
    """Rounds each value times `scale` into `counts`, where it fits."""
    _quantise(values, scale, counts)


@Kernel
def quantise_doubles(values: F64x2, scale: float, counts: U16x2) -> None:
    """The same in double precision, which spares a converted copy."""
    _quantise(values, scale, counts)


@inline
def _quantise(values: NDArray[np.floating], scale: float, counts: U16x2) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            count = f32(values[row, column]) * f32(scale) + f32(0.5)
            counts[row, column] = np.int32(count if (count > f32(0)) & (count < f32(_LARGEST_VALUE)) else f32(0))
