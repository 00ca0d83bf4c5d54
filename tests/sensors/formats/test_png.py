import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from depthid.sensors.formats.images import PNG_SIGNATURE
from depthid.sensors.formats.png import decode_png


def chunk(kind, content=b""):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(width, height, rows, interlaced=0):
    header, packed = struct.pack(">II5B", width, height, 16, 0, 0, 0, interlaced), zlib.compress(rows)
    parts = chunk(b"tEXt", b"a\0b") + chunk(b"IDAT", packed[:5]) + chunk(b"IDAT", packed[5:])
    return PNG_SIGNATURE + chunk(b"IHDR", header) + parts + chunk(b"IEND")


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.lists(st.integers(0, 4), min_size=1, max_size=12), st.sampled_from([2, 5, 256]))
def test_every_filter_gives_what_pillow_reads(width, filters, levels):
    rows = np.random.default_rng(width).integers(levels, size=(len(filters), 1 + 2 * width), dtype=np.uint8)
    rows[:, 0] = filters
    data = png(width, len(filters), rows.tobytes())
    assert np.array_equal(decode_png(data), np.array(Image.open(io.BytesIO(data))))


def test_an_interlaced_image_is_read():
    passes = b"\0\0\1" + b"\0\0\2" + b"\0\0\3\1\4"
    assert decode_png(png(2, 2, passes, interlaced=1)).tolist() == [[1, 2], [3, 260]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(b"\5\0\0", "unknown filter"), (b"\0\0", "fewer pixels"), (bytes(1 << 20), "unpacked")],
    ids=range(3),
)
def test_rows_that_do_not_fit_the_header_are_refused(rows, cause):
    with pytest.raises(ValueError, match=cause):
        decode_png(png(1, 1, rows))


def test_any_cut_or_changed_byte_before_the_end_mark_is_refused():
    data = png(2, 1, b"\0\1\2\3\4")
    for place in range(len(data) - len(chunk(b"IEND"))):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(ValueError, match=r"."):
                decode_png(damaged)
