import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.sensors.formats.folder import natural_order, person_folders
from depthid.sensors.sources import is_live, open_clips
from tests.sensors.samples import fakenect, png

COLOUR = np.zeros((6, 8, 3), np.uint8)


def test_a_folder_is_one_clip_and_each_sub_folder_another(folder, monkeypatch):
    for name in ("all/10.png", "all/9.png", "all/day10/0.png", "all/day2/deep/0.png"):
        png(folder / name)
    (folder / "all/day10/up").symlink_to("..")
    monkeypatch.chdir(folder)
    clips = pickle.loads(pickle.dumps(open_clips("all/")))
    assert [clip.name for clip in clips] == ["all", "all/day2/deep", "all/day10"]
    assert not any(clip.live for clip in clips)
    for _ in range(2):
        assert [(frame.name, frame.time) for frame in clips[0].frames()] == [("all/9.png", 0), ("all/10.png", 1 / 30)]
    assert [frame.name for frame in open_clips("all/9.png")[0].frames()] == ["all/9.png"]


@given(st.lists(st.integers(0, 10**12), unique=True), st.sampled_from(["{}.png", "f_{:04}_depth.bin", "7-{}.npy"]))
def test_frames_go_by_number(numbers, pattern):
    assert sorted(map(pattern.format, numbers), key=natural_order) == list(map(pattern.format, sorted(numbers)))


def test_frames_named_by_their_time_go_by_it():
    assert sorted(["10.0.png", "9.5.png", "9.25.png"], key=natural_order) == ["9.25.png", "9.5.png", "10.0.png"]


def test_stray_files_are_passed_over_with_a_count(folder, caplog):
    png(folder / "0.png")
    png(folder / "0_rgb.png", COLOUR)
    png(folder / "rgb/0.png", COLOUR)
    png(folder / "__MACOSX/0.png")
    for name in (".DS_Store", "._0.png", "Thumbs.db", "0_pose.txt", "0.jpg"):
        (folder / name).write_bytes(b"\0\5\26\7")
    (clip,) = open_clips(folder)
    assert len(list(clip.frames())) == 1
    assert caplog.messages == [f"{folder}: passed over 8 files that are not depth frames, such as 0.jpg"]


def test_system_folders_are_not_people(tmp_path):
    for name in ("p10", "p9", ".Trashes", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"):
        (tmp_path / name).mkdir()
    assert [folder.name for folder in person_folders(tmp_path)] == ["p9", "p10"]


def test_a_source_with_no_frames_says_why(folder):
    for source in (folder / "nothing", ""):
        with pytest.raises(DepthidError, match="does not exist"):
            open_clips(source)
    with pytest.raises(DepthidError, match="holds no depth frames"):
        open_clips(folder)
    with pytest.raises(DepthidError, match="is not a depth frame"):
        open_clips(folder / "camera.toml")
    for source in (png(folder / "0.png", COLOUR), folder):
        with pytest.raises(DepthidError, match=r"0\.png is 8-bit colour"):
            open_clips(source)


def test_a_damaged_frame_among_good_ones_is_an_error_not_a_stray(folder):
    png(folder / "0.png")
    (folder / "1.png").write_bytes(b"")
    with pytest.raises(DepthidError, match=r"1\.png is cut short"):
        list(open_clips(folder)[0].frames())


def test_fakenect_follows_its_index_and_time_never_runs_backwards(tmp_path):
    names = fakenect(tmp_path, [100.0, 100.5, 40.0, 40.25])
    frames = list(open_clips(tmp_path)[0].frames())
    assert [frame.values[0, 0] for frame in frames] == [600, 601, 602, 603]
    assert [frame.time for frame in frames] == pytest.approx([0, 0.5, 0.5 + 1 / 30, 0.75 + 1 / 30])
    (tmp_path / names[1]).unlink()
    with pytest.raises(DepthidError, match=f"lists {names[1]}, which is missing"):
        open_clips(tmp_path)


def test_the_real_recording(desk):
    frames = [
        (frame.time, np.percentile(frame.depth()[frame.depth() > 0], 5)) for frame in open_clips(desk)[0].frames()
    ]
    assert len(frames) == 98
    assert frames[-1][0] == pytest.approx(3.705, abs=0.001)
    assert 0.6 < frames[0][1] < 0.8


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("kinect:tlit=3", "Did you mean 'tilt'"),
        ("kinect:tilt=40", "-27 to 27"),
        ("kinect:led=blue", "off, green, red or yellow"),
        ("kinect:A1,tilt", "gives an option twice"),
        ("realsense:tilt=3", "The keys are serial, preset"),
        ("realsense:preset=dense", "Presets: d415, default"),
    ],
)
def test_a_sensors_options_are_checked_at_once(source, cause):
    with pytest.raises(DepthidError, match=cause):
        open_clips(source)


def test_a_folder_may_be_called_like_a_sensor(folder, monkeypatch):
    png(folder / "kinect/0.png")
    monkeypatch.chdir(folder)
    assert open_clips("kinect")[0].live
    assert not open_clips("./kinect")[0].live
    assert not is_live("kinect-recordings")


def test_naming_a_sensor_loads_no_driver_or_decoder():
    program = "from depthid.sensors.sources import *; open_clips('kinect'); open_clips('realsense'); import sys"
    loaded = subprocess.check_output([sys.executable, "-c", f"{program}; print(*sys.modules)"], text=True).split()
    assert "numpy" in loaded
    assert not {"pyrealsense2", "PIL", "pypcd4"}.intersection(loaded)
