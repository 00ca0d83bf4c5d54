"""Makes a frame of an array of any type and layout, whether it came from a file or from a caller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x2, F64x2, U16x2, f32
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import FINE_UNIT_M, LARGEST_SCENE_M, Frame, Intrinsics, linear_metres

_LARGEST_VALUE = 65535
_ALL = range(1 << 30)
_SAMPLE_STEP = 32  # pixels; a few readings tell the unit


@dataclass(frozen=True, slots=True)
class _DeferredFrame(Frame):
    """A frame whose `values` are converted when they are first read. Following a face reads only a window of them."""

    pending: Callable[[range, range], U16x2] | None = field(default=None, init=False)

    def defer(self, convert: Callable[[range, range], U16x2]) -> Frame:
        object.__setattr__(self, "pending", convert)
        object.__delattr__(self, "values")  # so reading them calls `__getattr__`
        return self

    def window(self, rows: range, columns: range) -> U16x2:
        return self.pending(rows, columns) if self.pending else self.values

    def __getattr__(self, name: str) -> U16x2:
        if name != "values":
            raise AttributeError(name)
        object.__setattr__(self, "values", self.window(_ALL, _ALL))
        object.__setattr__(self, "pending", None)
        return self.values


def array_frame(
    values: NDArray[Any], unit_m: float, camera: Intrinsics, name: str = "", time: float = 0.0, *, defer: bool = False
) -> Frame:
    """From 2-D values that count in `unit_m`. Floats are metres instead, unless most are too large for that.

    Whatever is negative, not a number or out of reach becomes no reading. With `defer`, the values are converted only
    where they are read, so they must not change while the frame is in use.
    """
    floats = values.dtype.kind == "f"
    if not floats and (counts := _sixteen_bits(values)) is not None:
        return Frame(counts, linear_metres(unit_m), camera, time, name)
    fine, metres_under = np.empty(values.shape, np.uint16), float(LARGEST_SCENE_M) if floats else 0.0
    quantise, dtype = (quantise_doubles, np.float64) if values.itemsize > 4 else (quantise_singles, np.float32)
    plain = _plain(values, dtype)

    def convert(rows: range, columns: range) -> U16x2:
        nonlocal unit_m, metres_under
        if rows:  # the unit is settled by the first part
            unit_m = quantise(plain, unit_m, metres_under, rows.start, rows.stop, columns.start, columns.stop, fine)
            metres_under = 0.0
        return fine

    if defer:
        return _DeferredFrame(fine, linear_metres(FINE_UNIT_M), camera, time, name).defer(convert)
    return Frame(convert(_ALL, _ALL), linear_metres(FINE_UNIT_M), camera, time, name)


def _sixteen_bits(values: NDArray[Any]) -> U16x2 | None:
    """None if some value does not fit."""
    if values.itemsize > 2:
        if values.view(values.dtype.str.replace("i", "u")).max() <= _LARGEST_VALUE:  # so none is negative either
            return _plain(values, np.uint16)
        if values.max() > _LARGEST_VALUE:
            return None
    return _plain(values.clip(0) if values.dtype.kind == "i" and values.min() < 0 else values, np.uint16)


def _plain(values: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """As kernels need it: the array itself if it is so already."""
    plain = np.ascontiguousarray(values, dtype)
    return plain if plain.flags.aligned else plain.copy()


@Kernel
def quantise_singles(
    values: F32x2, unit_m: float, metres_under: float, top: int, bottom: int, left: int, right: int, counts: U16x2
) -> float:
    """Rounds a window's depths to counts of `FINE_UNIT_M`, and returns the unit that it took them to be in.

    If most readings of the whole image are below `metres_under`, they are metres.
    """
    return _quantise(values, unit_m, metres_under, top, bottom, left, right, counts)


@Kernel
def quantise_doubles(
    values: F64x2, unit_m: float, metres_under: float, top: int, bottom: int, left: int, right: int, counts: U16x2
) -> float:
    """The same in double precision, which spares a converted copy."""
    return _quantise(values, unit_m, metres_under, top, bottom, left, right, counts)


@inline
def _quantise(
    values: NDArray[np.floating], unit_m: float, metres_under: float,
    top: int, bottom: int, left: int, right: int, counts: U16x2,
) -> float:  # fmt: skip
    if metres_under and unit_m != 1:
        majority = _majority_under(values, metres_under, _SAMPLE_STEP) or _majority_under(values, metres_under, 1)
        unit_m = 1.0 if majority > 0 else unit_m
    scale, left, right = f32(unit_m / FINE_UNIT_M), max(left, 0), max(right, 0)
    for row in range(max(top, 0), min(bottom, len(values))):
        depths, rounded = values[row, left:right], counts[row, left:right]
        for column in range(len(depths)):
            count = f32(depths[column]) * scale + f32(0.5)
            rounded[column] = np.int32(count if (count > f32(0)) & (count < f32(_LARGEST_VALUE)) else f32(0))
    return unit_m


@inline
def _majority_under(values: NDArray[np.floating], limit: float, step: int) -> int:
    """How many more of the sampled readings are under the limit than not."""
    majority = 0
    for row in range(step // 2, values.shape[0], step):
        for column in range(step // 2, values.shape[1], step):
            if 0 < values[row, column] < np.inf:
                majority += 1 if values[row, column] < limit else -1
    return majority
