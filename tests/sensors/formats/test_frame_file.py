import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from depthid.errors import DepthidError
from depthid.sensors.formats import images
from depthid.sensors.frame import Camera, Frame
from depthid.sensors.sources import read_frame
from tests.sensors.samples import CAMERA, MILLIMETRES, biwi, fakenect, pcd, pgm, png, points_of


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def picture(array, kind="PNG"):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, kind)
    return stream.getvalue()


def read_back(path, data):
    path.write_bytes(data)
    return read_frame(path)


FILES = {
    "a.png": picture(MILLIMETRES),
    "A.PNG": picture(MILLIMETRES),
    "binary.pgm": pgm(),
    "text.pgm": b"P2 8 6 65535\n" + " ".join(map(str, MILLIMETRES.ravel())).encode(),
    "uint16.npy": npy(MILLIMETRES),
    "big-endian.npy": npy(MILLIMETRES.astype(">u2")),
    "by-columns.npy": npy(np.asfortranarray(MILLIMETRES.astype(np.int64))),
    "channel.npy": npy(MILLIMETRES[..., None]),
    "float-millimetres.npy": npy(MILLIMETRES.astype(np.float32)),
    "float-metres.npy": npy(np.where(MILLIMETRES, MILLIMETRES / 1000, np.nan)),
    "frame_00003_depth.bin": biwi(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_metres(folder, name):
    frame = read_back(folder / name, FILES[name])
    np.testing.assert_allclose(frame.depth(), MILLIMETRES / 1000, atol=1e-6)
    assert frame.camera == Camera(500, 510, 3, 2)
    assert frame.values.dtype == np.uint16
    assert frame.values.flags.carray  # as the kernels need


@pytest.mark.parametrize("name", [name for name in FILES if name != "text.pgm"])
def test_a_file_cut_short_anywhere_is_refused_in_one_line(folder, name):
    for length in range(0, len(FILES[name]) - 4, 7):
        with pytest.raises(DepthidError, match=rf"^\S*{name} is cut short[^\n]*$"):
            read_back(folder / name, FILES[name][:length])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    (folder / "camera.toml").write_text(CAMERA)
    return folder


@pytest.mark.parametrize("name", ["a.png", "binary.pgm", "uint16.npy", "frame_00003_depth.bin", "cloud.pcd"])
@given(changes=st.lists(st.tuples(st.integers(0, 130), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_a_frame_or_one_line(scratch, name, changes):
    data = bytearray(FILES.get(name) or pcd(scratch / name, np.eye(3) / 50 + 1).read_bytes())
    for place, byte in changes:
        data[place % len(data)] = byte
    try:
        outcome = read_back(scratch / name, data).name
    except DepthidError as error:
        outcome = str(error)
    assert outcome.startswith(str(scratch / name))
    assert "\n" not in outcome


def test_a_flipped_bit_in_a_png_is_noticed(folder):
    data = bytearray(FILES["a.png"])
    data[-20] ^= 1
    with pytest.raises(DepthidError, match="damaged"):
        read_back(folder / "a.png", data)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", picture(np.zeros((6, 8), np.uint8)), "is 8-bit grey; depth images are 16-bit"),
        ("a.png", picture(np.zeros((6, 8, 3), np.uint8)), "is 8-bit colour"),
        ("a.png", picture(np.zeros((6, 8, 3), np.uint8), "JPEG"), "is 8-bit colour"),
        ("a.pgm", b"P5 2 1 255\n\0\0", "is 8-bit grey"),
        ("a.npy", npy(np.zeros((6, 8, 3), np.uint8)), "is an 8-bit array"),
        ("a.npy", npy(np.zeros((4, 6, 8))), r"shape \(4, 6, 8\)"),
        ("a.npy", npy(np.array([[None]])), "object"),
        ("a.npy", npy(np.full((2, 2), 70_000)), "exceed 16 bits"),
        ("a.txt", b"hello", "is not a depth frame"),
        ("a.png", b"hello", "not a PNG"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(folder, name, data, cause):
    with pytest.raises(DepthidError, match=cause):
        read_back(folder / name, data)


def test_a_header_that_claims_a_huge_image_is_refused(folder):
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + FILES["a.png"][24:29]
    huge = {
        "a.png": FILES["a.png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["a.png"][33:],
        "a.pgm": b"P5 60000 60000 65535\n",
        "a_depth.bin": struct.pack("<4i", 40_000, 40_000, 1_600_000_000, 0),
    }
    for name, data in huge.items():
        with pytest.raises(DepthidError, match="the limit is"):
            read_back(folder / name, data)


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1, 800, 32767])))
def test_biwi_runs_decode_to_what_was_encoded(values):
    np.testing.assert_array_equal(images.decode_biwi(biwi(values)), values)


def test_biwi_takes_its_intrinsics_from_depth_cal(folder):
    (folder / "depth.cal").write_text("575.816 0 320 \r\n0 575.8 240 \r\n0 0 1 \r\n\r\n0 0 0 0 \r\n\r\n640 480\r\n")
    assert read_back(folder / "frame_00003_depth.bin", biwi()).camera == Camera(
        575.816, 575.8, 320, 240, "kinect-v1-factory"
    )
    (folder / "depth.cal").write_text("575.816 0")
    with pytest.raises(DepthidError, match=r"depth\.cal does not open with"):
        read_frame(folder / "frame_00003_depth.bin")


def test_a_fakenect_frame_is_a_kinects_even_when_renamed_under_another_camera(folder):
    (name,) = fakenect(folder / "clip", [5.0])
    frame = read_frame((folder / "clip" / name).rename(folder / "clip/0.pgm"))
    assert frame.depth()[0, 0] == pytest.approx(9 / (7.5 - 0.02605 * (600 - 801.5)))
    assert frame.metres[2047] == frame.metres[1085] == 0
    assert frame.camera == Camera(pytest.approx(575.816), pytest.approx(575.816), 320, 240, "kinect-v1-factory")
    (folder / "clip/camera.toml").write_text(CAMERA)
    assert read_frame(folder / "clip/0.pgm").camera.fx == 500


def test_a_true_pgm_with_fakenects_header_is_read_as_one(folder):
    assert read_back(folder / "a.pgm", b"P5 640 480 65535\n" + np.full((480, 640), 700, ">u2").tobytes()).depth()[
        0, 0
    ] == pytest.approx(0.7)


@given(st.sampled_from([90, 180, 270]))
def test_turning_a_frame_turns_its_points_about_the_optical_axis(scratch, degrees):
    frame = read_frame(png(scratch / "turn.png"))
    expected = points_of(frame)
    for _ in range(degrees // 90):
        expected = np.rot90(expected, -1)[..., [1, 0, 2]] * [-1, 1, 1]
    np.testing.assert_allclose(points_of(frame.turned(degrees)), expected, atol=1e-7)


def test_floats_out_of_reach_become_no_reading():
    frame = Frame.of_depth(np.array([[np.nan, np.inf, -1, 14, 0.7002]]), Camera(1, 1, 0, 0))
    np.testing.assert_allclose(frame.depth(), [[0, 0, 0, 0, 0.7002]], atol=1e-6)
