"""Whatever is done to a file, reading it gives frames or one line that names it."""

import io
import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.sensors.formats.text_numbers import read_numbers
from depthid.sensors.sources import open_clips
from tests.sensors.formats.test_frame_file import FILES, npy
from tests.sensors.samples import CAMERA, MILLIMETRES, OPEN3D, ROS, VIEWER, npz, pcd, pgm, ply, png, tiff

WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"4294967296",
    b"9" * 400,
    b"null",
    b"[",
    b"{}",
    b"\n",
    b"\0",
    b"\xff",
    b"x",
]
CHANGES = st.lists(
    st.tuples(st.integers(0, 400), st.booleans(), st.sampled_from(WORDS) | st.binary(min_size=1, max_size=1)),
    min_size=1,
    max_size=4,
)
NAMES = ["a.png", "binary.pgm", "text.pgm", "uint16.npy", "frame_00003_depth.bin", "a.tif", "stack.tif", "stack.pgm"]
NAMES += ["stack.npy", "stack.npz", "binary.pcd", "text.pcd", "binary.ply", "text.ply"]
NAMES += ["camera.toml", "camera.json", "camera.yaml", "s_Depth_metadata.csv", "frame-times.txt"]


def sample(folder, name):
    """Writes a source that depends on the named file, and returns that file's bytes."""
    points = np.eye(3) / 50 + 1
    if name.endswith(".csv"):
        (folder / "s_Depth.raw").write_bytes(MILLIMETRES.tobytes())
        return VIEWER.encode()
    if not name.startswith("camera."):
        (folder / "camera.toml").write_text(CAMERA)
    texts = {"camera.toml": CAMERA, "camera.json": OPEN3D, "camera.yaml": ROS, "frame-times.txt": "0.png 0\n1.png 0.5"}
    if name in texts:
        png(folder / "0.png"), png(folder / "1.png")
        return texts[name].encode()
    makers = {
        "stack.tif": lambda: tiff(MILLIMETRES, MILLIMETRES),
        "stack.pgm": lambda: pgm() * 2,
        "stack.npy": lambda: npy(np.array([MILLIMETRES] * 2, "f4")),
        "stack.npz": lambda: npz(MILLIMETRES, MILLIMETRES),
        "binary.pcd": lambda: pcd(folder / name, np.tile(points, (2, 1, 1))).read_bytes(),
        "text.pcd": lambda: b"FIELDS x y z\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA ascii\n0 0 1\n0.1 0 1\n",
        "binary.ply": lambda: ply(folder / name, points).read_bytes(),
        "text.ply": lambda: ply(folder / name, points, "ascii").read_bytes(),
    }
    return FILES.get(name) or makers[name]()


def damaged(data, changes):
    """Each change replaces a whole word, or overwrites bytes."""
    for place, whole_word, new in changes:
        words = [word.span() for word in re.finditer(rb"[\w.]+", data)]
        start = place % max(len(data), 1)
        start, end = words[place % len(words)] if whole_word and words else (start, start + max(len(new), 1))
        data = data[:start] + new + data[end:]
    return data


def outcome(folder):
    try:
        frames = [frame for clip in open_clips(folder) for frame in itertools.islice(clip.frames(), 9)]
    except DepthidError as error:
        return str(error)
    assert all(frame.values.ndim == 2 and frame.values.size and frame.camera.fx > 0 for frame in frames)
    return frames[0].name


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", NAMES)
def test_damage_gives_frames_or_one_line(tmp_path, name):
    data = sample(tmp_path, name)

    @settings(max_examples=20, derandomize=True)
    @given(CHANGES)
    def check(changes):
        (tmp_path / name).write_bytes(damaged(data, changes))
        assert re.fullmatch(rf"{re.escape(str(tmp_path))}[^\n]*", outcome(tmp_path))

    check()


@settings(max_examples=10, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([" ", "\r\n", " \t "]))
def test_numbers_survive_being_read_in_blocks(seed, gap):
    numbers = np.random.default_rng(seed).integers(-(10**6), 10**6, 50_000)
    text = io.BytesIO(gap.join(map(str, numbers.tolist())).encode())
    np.testing.assert_array_equal(read_numbers(text, len(numbers), last=True), numbers)
