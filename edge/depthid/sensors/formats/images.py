"""Decoders of depth images. Each takes a file's bytes, and raises ValueError if they are damaged."""

import io
import re
import struct
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import U16x2

MAX_PIXELS = 1 << 23  # eight times the largest sensor's; a header may claim any size
HEADER_BYTES = 512  # enough to tell a picture from a depth image
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_GREY, PNG_GREY_ALPHA = 0, 4
_GAP = rb"(?:\s|#[^\n]*\n)+"
_PGM_HEADER = re.compile(rb"P([25])%b(\d+)%b(\d+)%b(\d+)\s" % (_GAP, _GAP, _GAP))


def kind_of_picture(header: bytes) -> str | None:
    """What a file is, if its first bytes show an ordinary picture rather than depth."""
    if header.startswith(PNG_SIGNATURE) and len(header) > 25:
        bits, colours = header[24:26]
        if colours != PNG_GREY:
            return f"{bits}-bit {'grey with transparency' if colours == PNG_GREY_ALPHA else 'colour'}"
        return None if bits == 16 else f"{bits}-bit grey"
    if header.startswith((b"\xff\xd8\xff", b"P6")):
        return "8-bit colour"
    if pgm := _PGM_HEADER.match(header):
        return "8-bit grey" if int(pgm[4]) < 256 else None
    return "an 8-bit array" if header.startswith(b"\x93NUMPY") and b"'|u1'" in header[:64] else None


def decode_png(data: bytes) -> U16x2:
    # The plug-in is named directly: Image.open would import every other format's too.
    from PIL.PngImagePlugin import PngImageFile

    try:
        PngImageFile(io.BytesIO(data)).verify()  # decoding alone ignores the checksums
        image = PngImageFile(io.BytesIO(data))
        check_size(*image.size)
        return np.array(image, dtype=np.uint16)
    except (SyntaxError, OSError, IndexError) as error:
        raise ValueError(error) from error


def decode_pgm(data: bytes) -> U16x2:
    header = _PGM_HEADER.match(data[:HEADER_BYTES])
    if not header:
        raise ValueError("not a PGM file")
    width, height = int(header[2]), int(header[3])
    check_size(width, height)
    # Not through Pillow, which stretches values to fill 16 bits.
    if header[1] == b"2":
        values = np.array(data[header.end() :].split(), dtype=np.uint16)
    else:
        values = np.frombuffer(data, ">u2", width * height, header.end()).astype(np.uint16)
    return values.reshape(height, width)


def decode_npy(data: bytes) -> NDArray[Any]:
    from numpy.lib import format as npy

    stream = io.BytesIO(data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, by_columns, dtype = read_header(stream)
    except (TypeError, SyntaxError, TokenError) as error:  # numpy lets these out of a damaged header
        raise ValueError("its header cannot be read") from error
    if len(shape) < 2 or shape[2:] not in ((), (1,)) or dtype.kind not in "uif":
        raise ValueError(f"it holds {dtype} of shape {shape}, not one image of numbers")
    check_size(shape[1], shape[0])
    values = np.frombuffer(data, dtype, shape[0] * shape[1], stream.tell())
    return values.reshape(shape[:2], order="F" if by_columns else "C")


def decode_biwi(data: bytes) -> U16x2:
    """Width and height, then runs: a count of empty pixels, a count of full ones, and their millimetres."""
    counts = struct.Struct("<ii")
    width, height = counts.unpack_from(data)
    check_size(width, height)
    values = np.zeros(width * height, np.int16)
    pixel, offset = 0, counts.size
    while pixel < values.size:
        empty, full = counts.unpack_from(data, offset)
        if min(empty, full) < 0 or not 0 < empty + full <= values.size - pixel:
            raise ValueError(f"a run at byte {offset} does not fit the image")
        offset += counts.size
        values[pixel + empty : pixel + empty + full] = np.frombuffer(data, "<i2", full, offset)
        pixel += empty + full
        offset += 2 * full
    return values.clip(0).astype(np.uint16).reshape(height, width)


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise ValueError(f"it claims {width} x {height} pixels; the limit is {MAX_PIXELS:,}")
