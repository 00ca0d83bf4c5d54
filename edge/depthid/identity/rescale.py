"""A face made a little larger and a little smaller, for a child who has grown or a sensor of another scale."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.kernels.arrays import F32x2, F32x3
from depthid.vision import grid

SCALES = (1.07, 1 / 1.07)  # a match survives an error of about 3%, so these cover 10% either way
FARTHEST_RESCALED_M = 1.05  # further off a face is blurred, and its size is much of what still tells people apart


class RescaledProbes:
    """The probes of one height map at each of `SCALES`. Most faces never need them, so they are made on first use."""

    def __init__(self, encoder: Encoder, height_map: F32x3, conditions: tuple[float, float, float]) -> None:
        self._encoder, self._height_map, self._conditions = encoder, height_map, conditions

    def __iter__(self) -> Iterator[Probe]:
        return iter(self._probes)

    def __reduce__(self) -> tuple[type, tuple[list[Probe]]]:
        """Sent to another process as the probes alone, without the models."""
        return tuple, (self._probes,)

    @cached_property
    def _probes(self) -> list[Probe]:
        return [self._encoder.probe(widened(self._height_map, scale), *self._conditions) for scale in SCALES]


def widened(height_map: F32x3, scale: float) -> F32x3:
    """Stretched across and down about the nose, as a wrong focal length would."""
    down = _interpolation(grid.COARSE_ROWS, grid.COARSE_TOP, scale)
    return down @ height_map @ _interpolation(grid.COARSE_COLUMNS, grid.COARSE_LEFT, scale).T


@cache
def _interpolation(cells: int, first_m: float, scale: float) -> F32x2:
    origin, index = -first_m / grid.COARSE_SPACING, np.arange(cells)
    source = np.clip(origin + (index - origin) / scale, 0, cells - 1)
    return np.asarray(np.maximum(1 - np.abs(source[:, None] - index), 0), np.float32)
