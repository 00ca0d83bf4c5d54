"""Makes a frame of an array of any type and layout, whether it came from a file or from a caller."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x2, F64x2, U16x2, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import FINE_UNIT_M, LARGEST_SCENE_M, Frame, Intrinsics, linear_metres

_LARGEST_VALUE = 65535
_SAMPLE_STEP = 32  # pixels; a few readings tell the unit


def array_frame(values: NDArray[Any], unit_m: float, camera: Intrinsics, name: str = "", time: float = 0.0) -> Frame:
    """From 2-D values that count in `unit_m`. Floats are metres instead, unless most are too large for that.

    Whatever is negative, not a number or out of reach becomes no reading.
    """
    floats = values.dtype.kind == "f"
    if not floats and (counts := _sixteen_bits(values)) is not None:
        return Frame(counts, linear_metres(unit_m), camera, time, name)
    fine, metres_under = np.empty(values.shape, np.uint16), float(LARGEST_SCENE_M) if floats else 0.0
    if values.itemsize > 4:
        quantise_doubles(_plain(values, np.float64), unit_m, metres_under, fine)
    else:
        quantise_singles(_plain(values, np.float32), unit_m, metres_under, fine)
    return Frame(fine, linear_metres(FINE_UNIT_M), camera, time, name)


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
def quantise_singles(values: F32x2, unit_m: float, metres_under: float, counts: U16x2) -> None:
    """Rounds each depth to a count of `FINE_UNIT_M`. If most readings are below `metres_under`, they are metres."""
    _quantise(values, unit_m, metres_under, counts)


@Kernel
def quantise_doubles(values: F64x2, unit_m: float, metres_under: float, counts: U16x2) -> None:
    """The same in double precision, which spares a converted copy."""
    _quantise(values, unit_m, metres_under, counts)


@inline
def _quantise(values: NDArray[np.floating], unit_m: float, metres_under: float, counts: U16x2) -> None:
    majority = _majority_under(values, metres_under, _SAMPLE_STEP) or _majority_under(values, metres_under, 1)
    scale = f32((1.0 if majority > 0 else unit_m) / FINE_UNIT_M)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            count = f32(values[row, column]) * scale + f32(0.5)
            counts[row, column] = np.int32(count if (count > f32(0)) & (count < f32(_LARGEST_VALUE)) else f32(0))


@inline
def _majority_under(values: NDArray[np.floating], limit: float, step: int) -> int:
    """How many more of the sampled readings are under the limit than not."""
    majority = 0
    for row in range(step // 2, values.shape[0], step):
        for column in range(step // 2, values.shape[1], step):
            if 0 < values[row, column] < np.inf:
                majority += 1 if values[row, column] < limit else -1
    return majority
