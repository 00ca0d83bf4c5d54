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
from depthid.sensors.frame import Frame, Intrinsics
from depthid.sensors.sources import open_clips, read_frame
from tests.sensors.samples import CAMERA, MILLIMETRES, VIEWER, biwi, fakenect, npz, pgm, png, points_of, tiff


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
    "a.tif": tiff(MILLIMETRES),
    "big-endian.tiff": tiff(MILLIMETRES.astype(">u2")),
    "lzw.TIFF": tiff(MILLIMETRES, compression="tiff_lzw"),
    "int32.tif": tiff(MILLIMETRES.astype(np.int32)),
    "float-metres.tif": tiff(MILLIMETRES / np.float32(1000)),
    "batch-of-one.npy": npy(MILLIMETRES[None, None]),
    "unnamed.npz": npz(MILLIMETRES),
    "with-others.npz": npz(rgb=np.zeros((6, 8, 3), "u1"), ir=MILLIMETRES + 1, K=np.eye(3), depth=MILLIMETRES),
}
STACK = np.array([np.tile(MILLIMETRES, (8, 8)) + n for n in range(12)])
STACKS = {
    "a.npy": npy(STACK),
    "channel.npy": npy(STACK[..., None]),
    "channel-first.npy": npy(STACK[:, None]),
    "metres.npy": npy(STACK / 1000),
    "by-columns.npy": npy(np.asfortranarray(STACK)),
    "frames-last.npy": npy(np.dstack(STACK).copy()),
    "matlab.npy": npy(np.asfortranarray(np.dstack(STACK))),
    "one-array.npz": npz(frames=STACK, times=np.arange(12.0)),
    "an-array-each.npz": npz(*STACK),
    "pages.tif": tiff(*STACK),
    "stream.pgm": b"".join(map(pgm, STACK)),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_is_a_clip_of_its_own(folder, name):
    (folder / name).write_bytes(STACKS[name])
    png(folder / "0.png")
    _, clip = open_clips(folder)
    frames = list(clip.frames())
    np.testing.assert_allclose([frame.depth() for frame in frames], STACK / 1000, atol=1e-6)
    assert (frames[3].name, frames[3].time) == (f"{folder / name}#3", pytest.approx(0.1))
    assert open_clips(folder / name) == [clip]
    (folder / name).write_bytes(STACKS[name][:-999])
    with pytest.raises(DepthidError, match="cut short"):
        list(clip.frames())


def test_a_viewers_snapshot_brings_its_own_size_and_intrinsics(folder, caplog):
    clip = folder / "snapshots"
    png(clip / "s_Depth.png", np.zeros((6, 8, 3), np.uint8))
    for stream, kind in (("Depth", "Z16"), ("Infrared", "Y16")):
        (clip / f"s_{stream}.raw").write_bytes(MILLIMETRES.astype("<u2").tobytes())
        (clip / f"s_{stream}_metadata.csv").write_text(VIEWER.replace("Z16", kind).replace("500", "400"))
    (frame,) = open_clips(clip)[0].frames()
    assert frame.camera == Intrinsics(400, 510, 3, 2, "realsense")
    np.testing.assert_allclose(frame.depth(), MILLIMETRES / 1000, atol=1e-6)
    assert "took millimetres" in caplog.text
    with pytest.raises(DepthidError, match=r"Give s_Depth\.raw"):
        open_clips(clip / "s_Depth.png")
    (clip / "camera.toml").write_text(CAMERA.replace("0.001", "0.0001"))
    assert read_frame(clip / "s_Depth.raw").depth()[0, 0] == pytest.approx(0.06)
    with pytest.raises(DepthidError, match="its 4 bytes are not 8 x 6"):
        read_back(clip / "s_Depth.raw", b"1234")
    (clip / "s_Depth_metadata.csv").unlink()
    with pytest.raises(DepthidError, match="does not say its size"):
        read_frame(clip / "s_Depth.raw")


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_metres(folder, name):
    frame = read_back(folder / name, FILES[name])
    np.testing.assert_allclose(frame.depth(), MILLIMETRES / 1000, atol=1e-6)
    assert frame.camera == Intrinsics(500, 510, 3, 2)
    assert frame.values.dtype == np.uint16
    assert frame.values.flags.carray  # as the kernels need


@pytest.mark.parametrize("name", [name for name in FILES if name not in ("text.pgm", "lzw.TIFF")])
def test_a_file_cut_short_anywhere_is_refused_in_one_line(folder, name):
    for length in range(0, len(FILES[name]) - 20, 7):
        with pytest.raises(DepthidError, match=rf"^\S*{name} is cut short[^\n]*$"):
            read_back(folder / name, FILES[name][:length])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    (folder / "camera.toml").write_text(CAMERA)
    return folder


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
        ("a.npy", npy(np.zeros((2, 4, 6, 8))), r"shape \(2, 4, 6, 8\)"),
        ("a.tif", tiff(np.zeros((6, 8, 3), np.uint8)), "is in colour"),
        ("a.npz", npz(poses=np.zeros((9, 4, 4))), "no array of depth images"),
        ("a.npz", npz(left=MILLIMETRES, right=MILLIMETRES), "any of left, right could be the depth"),
        ("a.pgm", b"P2 2 1 65535 7 70000", "16 bits"),
        ("a.pgm", b"P2 2 1 65535 7 7,5", "must be numbers"),
        ("a.npy", npy(np.array([[None]])), "object"),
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
    assert read_back(folder / "frame_00003_depth.bin", biwi()).camera == Intrinsics(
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
    assert frame.camera == Intrinsics(pytest.approx(575.816), pytest.approx(575.816), 320, 240, "kinect-v1-factory")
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
    frame = Frame.of_depth(np.array([[np.nan, np.inf, -1, 14, 0.7002]]), Intrinsics(1, 1, 0, 0))
    np.testing.assert_allclose(frame.depth(), [[0, 0, 0, 0, 0.7002]], atol=1e-6)
