"""Decoders of depth images. Each raises ValueError if its file is damaged."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import U16x2
from depthid.sensors.formats.messages import as_value_error
from depthid.sensors.formats.text_numbers import read_numbers

MAX_PIXELS = 1 << 23  # eight times the largest sensor's; a header may claim any size
MAX_FILE_BYTES = 1 << 28  # of one frame
HEADER_BYTES = 512  # enough to tell a picture from a depth image
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_GREY, PNG_GREY_ALPHA = 0, 4
_TIFF_SUBFILE_TYPE, _TIFF_TILE_WIDTH, _TIFF_TILE_LENGTH = 254, 322, 323
_GAP = rb"(?:\s|#[^\r\n]*+[\r\n])++"
# Its groups are the kind (2 for text, 5 for binary), the width, the height and the largest value.
PGM_HEADER = re.compile(rb"P([25])%b(\d{1,20})%b(\d{1,20})%b(\d{1,20})\s" % (_GAP, _GAP, _GAP))


def kind_of_picture(header: bytes) -> str | None:
    """What a file is, if its first bytes show an ordinary picture rather than depth."""
    if header.startswith(PNG_SIGNATURE) and len(header) > 25:
        bits, colours = header[24:26]
        if colours != PNG_GREY:
            return f"{bits}-bit {'grey with transparency' if colours == PNG_GREY_ALPHA else 'colour'}"
        return None if bits == 16 else f"{bits}-bit grey"
    if header.startswith((b"\xff\xd8\xff", b"P6")):
        return "8-bit colour"
    if pgm := PGM_HEADER.match(header):
        return "8-bit grey" if int(pgm[4]) < 256 else None
    return "an 8-bit array" if header.startswith(b"\x93NUMPY") and b"'|u1'" in header[:64] else None


def pgm_images(file: BinaryIO) -> Iterator[U16x2]:
    """One, or as many as follow each other, as in a saved stream. Not through Pillow, which stretches the values."""
    if not (header := _pgm_header(file)):
        raise ValueError("not a PGM file")
    while header:
        text, width, height = header
        if text:
            values = read_numbers(file, width * height, last=True)
            if not ((values >= 0) & (values < 1 << 16) & (values == np.rint(values))).all():
                raise ValueError("its values are not whole numbers of 16 bits")
        else:
            values = np.frombuffer(read_exactly(file, 2 * width * height), ">u2")
        yield values.astype(np.uint16).reshape(height, width)
        header = _pgm_header(file)


def is_pgm_stack(file: BinaryIO) -> bool:
    match _pgm_header(file):
        case (False, width, height):
            file.seek(2 * width * height, io.SEEK_CUR)
            return _pgm_header(file) is not None
    return False


def _pgm_header(file: BinaryIO) -> tuple[bool, int, int] | None:
    """Whether it is text, its width and its height. Leaves the file at the first value."""
    start = file.tell()
    if not (header := PGM_HEADER.match(file.read(HEADER_BYTES))):
        return None
    check_size(int(header[2]), int(header[3]))
    file.seek(start + header.end())
    return header[1] == b"2", int(header[2]), int(header[3])


def tiff_images(file: BinaryIO) -> Iterator[NDArray[Any]]:
    """Each page in turn, but for thumbnails."""
    from PIL.ImageSequence import Iterator as Pages

    with as_value_error():
        for page in Pages(_open_tiff(file)):
            tags = page.tag_v2  # type: ignore[attr-defined]
            if tags.get(_TIFF_SUBFILE_TYPE, 0) & 1 and page.tell():
                continue
            if picture := _kind_of_mode(page.mode):
                raise ValueError(f"page {page.tell() + 1} is {picture}")
            check_size(*page.size)
            check_size(tags.get(_TIFF_TILE_WIDTH, 1), tags.get(_TIFF_TILE_LENGTH, 1))
            yield np.array(page)


def is_tiff_stack(file: BinaryIO) -> bool:
    return bool(_open_tiff(file).is_animated)


def kind_of_tiff(file: BinaryIO) -> str | None:
    """What a TIFF is, if it is an ordinary picture rather than depth."""
    return _kind_of_mode(_open_tiff(file).mode)


def _open_tiff(file: BinaryIO) -> Any:
    from PIL.TiffImagePlugin import TiffImageFile

    with as_value_error(), warnings.catch_warnings(action="ignore"):  # Pillow's, about damaged tags
        return TiffImageFile(file)


def _kind_of_mode(mode: str) -> str | None:
    if mode.startswith(("I", "F")):
        return None
    return "8-bit grey" if mode in ("1", "L", "LA") else "in colour"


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


def read_exactly(file: IO[bytes], count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise ValueError(f"it ends {count - len(data):,} bytes early")
    return data
