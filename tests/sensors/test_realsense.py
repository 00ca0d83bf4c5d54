"""Through the real librealsense: its playback, and its software device in the place of a camera."""

import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from depthid.errors import DepthidError
from depthid.sensors import realsense
from depthid.sensors.frame import Camera
from depthid.sensors.preset import PRESETS, VISUAL_PRESETS, read_preset
from depthid.sensors.sources import open_clips
from tests.broker import until

rs = pytest.importorskip("pyrealsense2")


@pytest.fixture(autouse=True)
def plug_in(monkeypatch, tmp_path):
    """A context does not list software devices, so its list alone is made up."""
    monkeypatch.setenv("HOME", str(tmp_path))  # where the library leaves its statistics
    devices = []
    monkeypatch.setattr(realsense, "shared_context", lambda: SimpleNamespace(query_devices=lambda: devices))

    def plug_in(*description):
        camera = SoftwareCamera(*description)
        devices.append(camera.device)
        return camera

    return plug_in


class SoftwareCamera:
    def __init__(self, serial, modes=((64, 48, 30),)):
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.sensor = self.device.add_sensor("Stereo Module")
        self.modes = [self._add(rs.stream.depth, rs.format.z16, uid, *mode) for uid, mode in enumerate(modes)]
        self._add(rs.stream.color, rs.format.yuyv, len(modes), 848, 480, 30)
        for option, top, value in (("depth_units", 0.01, 0.001), ("laser_power", 300, 150), ("visual_preset", 6, 0)):
            limits = rs.option_range()
            limits.min, limits.max, limits.step, limits.default = 0, top, 1e-6, value
            self.sensor.add_option(getattr(rs.option, option), limits, True)
        self.sent = []  # the library borrows their memory

    def _add(self, kind, encoding, uid, width, height, fps):
        lens, stream = rs.intrinsics(), rs.video_stream()
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = width, height, 420, 421, 30.5, 25
        stream.type, stream.fmt, stream.uid, stream.bpp, stream.intrinsics = kind, encoding, uid, 2, lens
        stream.width, stream.height, stream.fps = width, height, fps
        return self.sensor.add_video_stream(stream).as_video_stream_profile()

    def send(self, value, mode=0):
        profile, frame = self.modes[mode], rs.software_video_frame()
        self.sent.append(np.full((profile.height(), profile.width()), value, np.uint16))
        frame.pixels, frame.profile, frame.stride, frame.bpp = self.sent[-1], profile, 2 * profile.width(), 2
        frame.frame_number, frame.timestamp = len(self.sent), 5000 + 50.0 * len(self.sent)
        frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, 0.001
        self.sensor.on_video_frame(frame)

    @contextmanager
    def streaming_to(self, source, mode=0):
        """Gives the source's frames, and the first of them."""
        arrived = threading.Event()

        def feed():
            until(self.sensor.get_active_streams)
            while not arrived.wait(0.01):
                self.send(3500, mode)

        feeder = threading.Thread(target=feed, daemon=True)
        feeder.start()
        with closing(open_clips(source)[0].frames()) as frames:
            try:
                first = next(frames)
            finally:
                arrived.set()
            feeder.join()
            yield frames, first


def test_a_camera_gives_its_own_intrinsics_and_scale_and_only_depth(plug_in):
    camera = plug_in("111", [(848, 480, 10), (640, 480, 30), (1280, 720, 30)])
    with camera.streaming_to("realsense:preset=high-accuracy", mode=1) as (_, frame):
        assert [mode.stream_type() for mode in camera.sensor.get_active_streams()] == [rs.stream.depth]
    assert not camera.sensor.get_active_streams()
    assert frame.values.shape == (480, 640)
    assert frame.camera == Camera(420, 421, 30.5, 25, "realsense")
    assert frame.depth()[0, 0] == pytest.approx(0.7)
    assert camera.sensor.get_option(rs.option.visual_preset) == int(rs.rs400_visual_preset.high_accuracy)
    assert camera.sensor.get_option(rs.option.laser_power) == 300  # the most that this one allows


def test_the_newest_frame_wins_and_silence_is_an_error(plug_in, monkeypatch):
    camera = plug_in("111")
    with camera.streaming_to("realsense") as (frames, first):
        for value in (1, 2, 3):
            camera.send(value)
        assert next(frames).values[0, 0] == 3
        camera.sent[-1][:] = camera.sent[0][:] = 0
        assert first.values[0, 0] == 3500
        monkeypatch.setattr(realsense, "SILENCE_S", 0.05)
        with pytest.raises(DepthidError, match="stopped sending"):
            next(frames)
        assert not camera.sensor.get_active_streams()


def test_the_choice_of_camera_is_never_left_to_chance(plug_in):
    with pytest.raises(DepthidError, match="no RealSense is connected"):
        next(open_clips("realsense")[0].frames())
    first, second = plug_in("111"), plug_in("222")
    with pytest.raises(DepthidError, match=r"Choose realsense:\d+ or realsense:\d+"):
        next(open_clips("realsense")[0].frames())
    with pytest.raises(DepthidError, match="333 is not connected"):
        next(open_clips("realsense:333")[0].frames())
    with second.streaming_to("realsense:222"):
        assert not first.sensor.get_active_streams()


def test_presets(tmp_path):
    assert all(read_preset(file.stem).options()["depth_units"] == 0.0002 for file in PRESETS.iterdir())
    assert {name: int(getattr(rs.rs400_visual_preset, name)) for name in VISUAL_PRESETS} == VISUAL_PRESETS
    (tmp_path / "mine.toml").write_text("laser_power = 30")
    with pytest.raises(DepthidError, match="Did you mean 'laser_power_mw'"):
        read_preset(str(tmp_path / "mine.toml"))


def test_a_viewers_preset_on_a_camera_without_advanced_mode_is_one_line(plug_in, tmp_path):
    (tmp_path / "viewer.json").write_text('{"controls-laserpower": "150"}')
    camera = plug_in("111")
    with pytest.raises(DepthidError, match="the RealSense failed"):
        next(open_clips(f"realsense:preset={tmp_path / 'viewer.json'}")[0].frames())
    assert not camera.sensor.get_active_streams()


@pytest.fixture
def db3(tmp_path):
    camera, path = SoftwareCamera("111"), tmp_path / "clip/walk.db3"
    path.parent.mkdir()
    recorder = rs.recorder(str(path), camera.device)
    camera.sensor.open(camera.modes[0])
    camera.sensor.start(lambda frame: None)
    for value in range(700, 712):
        camera.send(value)
    camera.sensor.stop()
    camera.sensor.close()
    del recorder
    return path


def test_a_recording_plays_every_frame_every_time(db3):
    (clip,) = open_clips(db3.parent)
    with closing(clip.frames()) as frames:
        next(frames)
    frames = list(clip.frames())
    assert [frame.values[0, 0] for frame in frames] == list(range(700, 712))
    assert frames[-1].time == pytest.approx(0.55)
    assert frames[-1].depth()[0, 0] == pytest.approx(0.711)
    assert (frames[-1].name, frames[-1].camera) == (f"{db3}#11", Camera(420, 421, 30.5, 25, "realsense"))


@pytest.mark.parametrize("name", ["cut.db3", "foreign.bag"])
def test_a_damaged_recording_is_one_line(db3, name, capfd):
    db3.with_name(name).write_bytes(db3.read_bytes()[:5000])
    capfd.readouterr()
    with pytest.raises(DepthidError, match=rf"{name} is cut short[^\n]*$"):
        list(open_clips(db3.with_name(name))[0].frames())
    assert capfd.readouterr() == ("", "")


def test_a_real_d435s_bag(shared):
    frames = list(open_clips(shared / "data/formats/single_depth_color_640x480.bag")[0].frames())
    assert frames[0].camera.fx == pytest.approx(390.43, abs=0.01)
    assert frames[0].values.shape == (480, 640)
    assert frames[0].metres[1000] == pytest.approx(1)
