"""The commands on piped frames."""

import json
import os
import sys

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.finding import Severity
from depthid.sensors.checks import check_sensor
from depthid.sensors.sources import open_clips
from depthid.sensors.stream import open_pipe
from tests.sensors.streams import ffmpeg, flat, pgm


@pytest.fixture
def piped(tmp_path, monkeypatch):
    """The stream of these bytes on standard input."""
    (tmp_path / "lens.toml").write_text("fx = 500\nfy = 500\ndepth_unit_m = 0.001\n")
    with (tmp_path / "input").open("w+b", buffering=0) as file:
        monkeypatch.setattr(sys, "stdin", file)

        def stream(data, camera=str(tmp_path / "lens.toml")):
            (tmp_path / "input").write_bytes(data)
            return open_clips("-", camera)[0]

        yield stream


def through_ffmpeg(monkeypatch, folder, *words, **options):
    with ffmpeg(folder, **options) as writer:
        monkeypatch.setattr(sys, "stdin", writer.stdout)
        return main([*map(str, words), "--camera", str(folder / "camera.toml")])


def test_someone_enrolled_from_a_pipe_is_identified_in_every_frame_as_from_files(demo, tmp_path, monkeypatch, capsys):
    ada, gallery = demo / "people/ada", tmp_path / "home.gallery"
    assert through_ffmpeg(monkeypatch, ada, "enroll", "ada", "-", "--gallery", gallery) == 0
    capsys.readouterr()
    assert through_ffmpeg(monkeypatch, ada, "identify", "-", "--json", "--gallery", gallery) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["frame"] for line in lines] == [f"-#{number}" for number in range(len(list(ada.glob("*.png"))))]
    assert main(["identify", str(ada), "--json", "--gallery", str(gallery)]) == 0
    from_files = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert lines[0]["faces"] == from_files[0]["faces"]
    assert lines[-1]["faces"][0]["person"] == "ada"


def test_a_named_pipe_is_recorded_exactly(demo, frames, tmp_path):
    ada, pipe = demo / "people/ada", tmp_path / "pipe"
    os.mkfifo(pipe)
    with ffmpeg(ada, pipe):
        assert main(["record", str(pipe), str(tmp_path / "copy"), "--camera", str(ada / "camera.toml")]) == 0
    for saved, original in zip(open_clips(tmp_path / "copy")[0].frames(), frames["ada"], strict=True):
        assert np.array_equal(saved.depth(), original.depth())
        assert saved.camera == original.camera


def test_eight_bits_from_ffmpeg_are_refused_with_the_option_to_use(demo, monkeypatch, capsys):
    assert through_ffmpeg(monkeypatch, demo / "stranger", "identify", "-", pixels="gray") == 1
    assert "-pix_fmt gray16be" in capsys.readouterr().err


def test_quick_frames_are_a_thirtieth_of_a_second_apart_and_a_stall_counts(piped):
    asked_and_arrived = iter([0, 5, 5.001, 5.002, 9, 9.001, 9.002, 12.001, 13])
    frames = piped(flat(700) * 4).frames(asked_and_arrived.__next__)
    assert [frame.time for frame in frames] == pytest.approx([0, 1 / 30, 2 / 30, 3 + 2 / 30])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "standard input ended before its first frame"),
        (flat(700) * 2 + flat(700)[:-1], "standard input, after 2 frames: a frame was cut short"),
        (flat(700) + flat(700, (8, 12)), "changed from 6 x 4 to 12 x 8"),
    ],
    ids=["empty", "cut", "resized"],
)
def test_a_faulty_stream_is_an_error(piped, data, message):
    with pytest.raises(DepthidError, match=message):
        list(piped(data).frames())


def test_intrinsics_are_needed_and_must_fit(piped):
    with pytest.raises(DepthidError, match="--camera"):
        piped(flat(700), None)
    with pytest.raises(DepthidError, match="6 x 4"):
        list(piped(flat(700), "openni").frames())


def test_mirrored_frames_are_put_right(piped, tmp_path):
    (tmp_path / "lens.toml").write_text("fx = 500\nfy = 500\ncx = 0.5\ndepth_unit_m = 0.001\nmirrored = true\n")
    (frame,) = piped(pgm(np.array([[1, 2, 3]]))).frames()
    assert (frame.values.tolist(), frame.camera.cx) == ([[3, 2, 1]], 1.5)


def test_a_pipe_has_one_reader_and_doctor_is_not_one(tmp_path):
    os.mkfifo(pipe := str(tmp_path / "pipe"))
    with open_pipe(pipe, wait=False):
        with pytest.raises(DepthidError, match="another depthid is reading"):
            open_pipe(pipe, wait=False)
        assert check_sensor(pipe, camera="openni")[0].verdict is Severity.OK
