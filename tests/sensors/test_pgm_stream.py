import io
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from depthid.errors import DepthidError
from depthid.sensors.pgm_stream import PgmReader
from tests.sensors.streams import flat, pgm

IMAGES = arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=9))
PIECES = st.lists(st.integers(1, 300), min_size=1, max_size=5)
GAPS = st.lists(st.sampled_from([b" ", b"\t", b"\n", b"# 12 34 P5\n", b"#\n", b"#\xff\r "]), min_size=1, max_size=3)
TOKENS = st.sampled_from(
    [b"P5", b"P", b" ", b"\n", b"\r\n", b"#", b"0 ", b"2 ", b"255 ", b"P5 2 2 65535", b"9" * 30, flat(7)]
)


def read_all(data, pieces=(1 << 20,)):
    """Images and errors in order, from a pipe that gives so many bytes at a time."""
    source, sizes = io.BytesIO(data), itertools.cycle(pieces)
    reader, results = PgmReader(lambda room: source.readinto(room[: next(sizes)])), []
    while len(results) <= len(data):
        try:
            if (image := reader.read()) is None:
                return results
            results.append(image.tolist())
        except DepthidError as error:
            results.append(str(error))
    pytest.fail("the reader makes no progress")


@given(st.lists(st.tuples(IMAGES, GAPS, st.sampled_from([b"", b"\n"])), max_size=4), PIECES)
def test_images_come_back_whatever_their_headers_and_however_they_are_split(frames, pieces):
    data = b"".join(
        pgm(image, b"".join(gap).join([b"P5", b"%d", b"%d", b"65535\n"])) + end for image, gap, end in frames
    )
    assert read_all(data, pieces) == [image.tolist() for image, _, _ in frames]


@settings(max_examples=150)
@given(st.lists(TOKENS | st.binary(max_size=9), max_size=20).map(b"".join), PIECES)
def test_any_bytes_give_images_or_clear_errors_and_the_reader_recovers(junk, pieces):
    assert read_all(junk + flat(900, (8, 8)) * 40, pieces)[-1] == [[900] * 8] * 8


def test_a_frame_cut_anywhere_is_never_given():
    whole = flat(700)
    for cut in range(1, len(whole)):
        first, error = read_all(whole + whole[:cut])
        assert first == [[700] * 6] * 4
        assert "cut short" in error


def test_a_dead_writers_half_frame_is_not_joined_to_its_successors():
    error, *images = read_all(flat(700, (20, 20))[:401] + flat(800, (20, 20)) * 2)
    assert "cut short" in error
    assert images == [[[800] * 20] * 20] * 2


def test_frames_larger_and_smaller_than_the_buffer_keep_their_values():
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 65536, shape) for shape in ((3, 3), (240, 320), (5, 2), (300, 400), (240, 320))]
    assert read_all(b"".join(map(pgm, images)), (50_000, 7)) == [image.tolist() for image in images]


def test_values_are_not_stretched_to_sixteen_bits():
    assert read_all(pgm(np.array([[1000]]), b"P5 %d %d 4095\n")) == [[[1000]]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"P5 2 2 255\nabcd", "not 16-bit"),
        (b"P5 2 2 65536\n", "not 16-bit"),
        (b"P2 1 1 65535\n7", "binary PGM header"),
        (b"[Info] device opened\n", "standard error"),
        (b"P5\r\n1 1\r\n65535\r\nab", "Windows line endings"),
        (b"P5 0 5 65535\n", "0 x 5"),
        (b"P5 999999 999999 65535\n", "999999 x 999999"),
        (b"P5 #" + b"x" * 100_000, "binary PGM header"),
        (b"P5 " + b"9" * 5000, "binary PGM header"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_headers_name_their_cause_and_take_no_memory(data, cause):
    tracemalloc.start()
    try:
        assert cause in read_all(data)[0]
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
