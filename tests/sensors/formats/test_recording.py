from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import Frame, Intrinsics, linear_metres
from depthid.sensors.sources import open_clips
from tests.sensors.samples import MILLIMETRES, fakenect, png

FRAME = Frame(MILLIMETRES, linear_metres(0.00025), Intrinsics(500.5, 510, 3, 2, "realsense"))


def frames_in(folder):
    (clip,) = open_clips(folder)
    return list(clip.frames())


def test_a_clip_comes_back_exactly_and_only_its_owner_may_look(tmp_path, caplog):
    assert write_clip(tmp_path / "a/b", (replace(FRAME, time=time) for time in (70.0, 70.1, 70.5))) == 3
    frames = frames_in(tmp_path / "a/b")
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.5])
    assert frames[2].camera == FRAME.camera
    np.testing.assert_array_equal(frames[2].depth(), FRAME.depth())
    assert (tmp_path / "a/b").stat().st_mode & 0o077 == 0
    assert not caplog.messages


def test_a_recording_of_the_first_release_still_opens():
    frames = frames_in(Path(__file__).with_name("recording-1"))
    assert [frame.time for frame in frames] == [0, 0.25]
    assert frames[1].camera == FRAME.camera
    np.testing.assert_array_equal(frames[1].depth(), FRAME.depth())


def test_centred_crops_of_different_sizes_share_a_camera_file(tmp_path):
    crops = [replace(FRAME, values=MILLIMETRES[:n], camera=Intrinsics(365, 365, 3.5, (n - 1) / 2)) for n in (4, 5)]
    write_clip(tmp_path, crops)
    assert [frame.camera for frame in frames_in(tmp_path)] == [crop.camera for crop in crops]


def test_nothing_is_overwritten(folder):
    with pytest.raises(DepthidError, match="is not empty"):
        write_clip(folder, [FRAME])
    assert [file.name for file in folder.iterdir()] == ["camera.toml"]


def test_what_was_saved_before_a_failure_stays_readable(tmp_path):
    frames = [FRAME, replace(FRAME, time=1.0), replace(FRAME, camera=Intrinsics(400, 400, 1, 1))]
    with pytest.raises(DepthidError, match="other intrinsics"):
        write_clip(tmp_path, frames)
    assert [frame.time for frame in frames_in(tmp_path)] == [0, 1]


def test_record_turns_disparities_into_upright_millimetres(tmp_path, capsys):
    fakenect(tmp_path / "in", [1.0, 1.2, 1.4, 1.6])
    assert main(["record", str(tmp_path / "in"), str(tmp_path / "out"), "--seconds", "0.3", "--rotation", "90"]) == 0
    assert "Saved 2 frames" in capsys.readouterr().out
    first, second = frames_in(tmp_path / "out")
    assert (first.values.shape, first.values[0, 0], second.values[0, 0]) == ((640, 480), 706, 707)
    assert (first.camera.fx, first.camera.cx) == (575.816, 239)


def test_record_keeps_clips_apart(folder):
    for name in ("in/0.png", "in/1.png", "in/day/0.png"):
        png(folder / name)
    assert main(["record", str(folder / "in"), str(folder / "out"), "--frames", "1"]) == 0
    saved = sorted(str(file.relative_to(folder)) for file in folder.glob("out/**/*.png"))
    assert saved == ["out/000000.png", "out/day/000000.png"]
