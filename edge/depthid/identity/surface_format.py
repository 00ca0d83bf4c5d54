"""A measured surface as about 3 KB that say what they hold, so that any later release can read them."""

import struct
import zlib

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2
from depthid.vision import grid
from depthid.vision.face import Surface

_VERSION = 1
_HEADER = struct.Struct("<BHHffff")  # version, rows, columns, then in metres: top, left, spacing, unit of height
_UNIT_M = 0.000125  # an eighth of the best sensor's noise
_LAYERS = 3  # the mask, then the low and the high bytes of the heights' differences


def pack(surface: Surface) -> bytes:
    """Heights are stored as differences down and then across, which are small on skin."""
    steps = np.rint(surface.height / _UNIT_M).astype(np.int32)
    differences = np.diff(np.diff(steps, axis=0, prepend=0), axis=1, prepend=0)
    folded = (differences << 1) ^ (differences >> 31)  # small numbers of either sign keep a zero high byte
    layers = np.stack([surface.mask > 0, folded & 0xFF, folded >> 8]).astype(np.uint8)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    header = _HEADER.pack(_VERSION, grid.ROWS, grid.COLUMNS, grid.TOP, grid.LEFT, grid.SPACING, _UNIT_M)
    return header + packer.compress(layers.tobytes()) + packer.flush()


def unpack(data: bytes) -> Surface:
    try:
        version, rows, columns, *geometry, unit = _HEADER.unpack_from(data)
        if (version, rows, columns) != (_VERSION, grid.ROWS, grid.COLUMNS) or not 0 < unit < grid.SPACING:
            raise ValueError("its header is not one that this release writes")
        if not np.allclose(geometry, [grid.TOP, grid.LEFT, grid.SPACING]):
            raise ValueError("its grid is not one that this release writes")
        raw = zlib.decompressobj().decompress(data[_HEADER.size :], _LAYERS * rows * columns + 1)
        mask, low, high = np.frombuffer(raw, np.uint8).reshape(_LAYERS, rows, columns).astype(np.int32)
    except (struct.error, zlib.error, ValueError) as error:
        raise DepthidError(f"A stored face cannot be read: {error}.") from error
    folded = low | high << 8
    steps = ((folded >> 1) ^ -(folded & 1)).cumsum(1).cumsum(0)
    return Surface((steps * unit).astype(np.float32), (mask > 0).astype(np.float32))


def measured_points(surface: Surface) -> F32x2:
    """In the face's frame."""
    y, x = grid.cell_centres()
    return np.stack([x, y, surface.height], -1)[surface.mask > 0]
