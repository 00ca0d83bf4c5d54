"""Decodes 16-bit grey PNG images, in less than half of Pillow's time and without the memory that it takes to load."""

import io
import struct
from collections.abc import Iterator

import deflate
import numpy as np

from depthid.kernels.arrays import U8x2, U16x2, i64
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.formats.images import PNG_GREY, PNG_SIGNATURE, check_size

_CHUNK_START, _CHECKSUM = struct.Struct(">I4s"), struct.Struct(">I")
_HEADER = struct.Struct(">II5s")
_PLAIN_DEPTH = bytes([16, PNG_GREY, 0, 0, 0])  # bits, colours, compression, filtering, and no interlacing
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def decode_png(data: bytes) -> U16x2:
    """Raises ValueError if the file is damaged."""
    chunks = _chunks(data)
    kind, header = next(chunks)
    if kind != b"IHDR" or len(header) != _HEADER.size:
        raise ValueError("it has no header")
    width, height, layout = _HEADER.unpack(header)
    check_size(width, height)
    packed = bytearray()
    for kind, content in chunks:
        if kind == b"IDAT":
            packed += content
    if layout != _PLAIN_DEPTH:
        return _decode_rare(data)
    size = height * (1 + 2 * width)
    try:
        rows = deflate.zlib_decompress(packed, size)
    except deflate.DeflateError as error:
        raise ValueError("its pixels cannot be unpacked") from error
    if len(rows) != size:
        raise ValueError("it has fewer pixels than it claims")
    values = np.empty((height, width), np.uint16)
    if not unfilter_png(np.frombuffer(rows, np.uint8).reshape(height, -1), values):
        raise ValueError("a row has an unknown filter")
    return values


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each one's kind and content, once its checksum is found right, up to the one that marks the end."""
    if not data.startswith(PNG_SIGNATURE):
        raise ValueError("not a PNG file")
    view, start, kind = memoryview(data), len(PNG_SIGNATURE), b""
    while kind != b"IEND":
        try:
            length, kind = _CHUNK_START.unpack_from(data, start)
            end = start + _CHUNK_START.size + length
            intact = kind == b"IEND" or _CHECKSUM.unpack_from(data, end)[0] == deflate.crc32(view[start + 4 : end])
        except struct.error as error:
            raise ValueError("it ends early") from error
        if not intact:
            raise ValueError(f"the checksum at byte {end:,} is wrong")
        yield kind, view[end - length : end]
        start = end + _CHECKSUM.size


def _decode_rare(data: bytes) -> U16x2:
    """An interlaced image, for one."""
    # The plug-in is named directly: Image.open would import every other format's too.
    from PIL.PngImagePlugin import PngImageFile

    try:
        image = PngImageFile(io.BytesIO(data))
        check_size(*image.size)  # Pillow goes by the last header, if there are several
        return np.array(image, dtype=np.uint16)
    except (SyntaxError, OSError, IndexError) as error:
        raise ValueError(error) from error


@inline
def _paeth(left: int, above: int, corner: int) -> int:
    """Whichever is nearest to left + above - corner; of equals, the first."""
    from_left, from_above, from_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    other = above if from_above <= from_corner else corner
    return left if from_left <= min(from_above, from_corner) else other


@inline
def _add_bytes(first: int, second: int) -> int:
    """Of two pixels, with no carry from one byte to the other."""
    return ((first & 0xFF00) + (second & 0xFF00)) & 0xFF00 | (first + second) & 0xFF


@Kernel
def unfilter_png(rows: U8x2, values: U16x2) -> int:
    """Each row names its filter, and then gives each byte less that filter's prediction. 0 if a filter is unknown."""
    width = values.shape[1]
    blank, residuals = np.zeros(width, np.uint16), np.empty(width, np.uint16)
    for y in range(len(values)):
        kind, row, line = rows[y, 0], rows[y, 1:], values[y]
        line_above = values[y - 1] if y else blank
        for x in range(width):
            residuals[x] = row[2 * x] << 8 | row[2 * x + 1]
        left = corner = 0
        if kind == _NONE:
            for x in range(width):
                line[x] = residuals[x]
        elif kind == _SUB:
            for x in range(width):
                line[x] = left = _add_bytes(left, i64(residuals[x]))
        elif kind == _UP:
            for x in range(width):
                line[x] = _add_bytes(i64(line_above[x]), i64(residuals[x]))
        elif kind == _AVERAGE:
            for x in range(width):
                above = i64(line_above[x])
                predicted = ((left >> 8) + (above >> 8)) // 2 << 8 | ((left & 0xFF) + (above & 0xFF)) // 2
                line[x] = left = _add_bytes(predicted, i64(residuals[x]))
        elif kind == _PAETH:
            for x in range(width):
                above = i64(line_above[x])
                if above == corner:  # depth comes in steps, so most pixels take one of these two short cuts
                    predicted = left
                elif left == corner:
                    predicted = above
                else:
                    high = _paeth(left >> 8, above >> 8, corner >> 8)
                    predicted = high << 8 | _paeth(left & 0xFF, above & 0xFF, corner & 0xFF)
                line[x] = left = _add_bytes(predicted, i64(residuals[x]))
                corner = above
        else:
            return 0
    return 1
