"""Through the real librealsense: its playback, and its software device in the place of a camera."""

import json
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from depthid.errors import DepthidError
from depthid.sensors import realsense
from depthid.sensors.frame import Intrinsics
from depthid.sensors.live import problems_of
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

    def plug_in(*description, **d400):
        camera = SoftwareCamera(*description)
        camera.d400 = D400(camera, **d400) if d400 else None
        devices.append(camera.d400 or camera.device)
        return camera

    real = rs.rs400_advanced_mode
    monkeypatch.setattr(rs, "rs400_advanced_mode", lambda device: device if isinstance(device, D400) else real(device))
    return plug_in


class D400:
    """A software camera's device and depth sensor, with the habits that librealsense's source gives a real one.

    The depth unit lives in the firmware, where presets and JSON files write it. The library's scale is a copy, taken as
    the sensor opens (before the last preset is applied again) and whenever the option itself is set.
    """

    def __init__(self, camera, baseline_mm=50):
        self._camera, self._sensor = camera, camera.device.first_depth_sensor()
        self.firmware = {rs.option.depth_units: 0.001, rs.option.stereo_baseline: baseline_mm}
        self.firmware |= {rs.option.laser_power: 150, rs.option.visual_preset: 0, rs.option.emitter_enabled: 0}
        self._scale = 0.001

    def __getattr__(self, name):
        return getattr(self._sensor, name)

    def first_depth_sensor(self):
        return self

    def supports(self, what):
        return what in self.firmware if isinstance(what, rs.option) else self._camera.device.supports(what)

    def get_info(self, what):
        return self._camera.device.get_info(what)

    def is_option_read_only(self, option):
        return option == rs.option.stereo_baseline

    def get_option_range(self, option):
        return SimpleNamespace(min=0, max=360)

    def get_option(self, option):
        return self.firmware[option]

    def set_option(self, option, value):
        self.firmware[option] = value
        if option == rs.option.depth_units:
            self._scale = value
        elif option == rs.option.visual_preset:
            self._apply_preset()

    def get_depth_scale(self):
        return self._scale

    def open(self, mode):
        self._scale = self.firmware[rs.option.depth_units]
        self._sensor.open(mode)
        self._apply_preset()

    def is_enabled(self):
        return True

    def load_json(self, text):
        self.firmware[rs.option.depth_units] = int(json.loads(text)["parameters"]["param-depthunits"]) / 1e6
        self.firmware[rs.option.visual_preset] = 0

    def _apply_preset(self):
        if self.firmware[rs.option.visual_preset] == VISUAL_PRESETS["default"]:
            self.firmware |= {rs.option.depth_units: 0.001, rs.option.laser_power: 150}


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
        if width == 1280:
            lens.fx = lens.fy = 640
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

        def capture():
            until(self.sensor.get_active_streams)
            while not arrived.wait(0.01):
                self.send(3500, mode)

        feeder = threading.Thread(target=capture, daemon=True)
        feeder.start()
        self.clips = open_clips(source)
        with closing(self.clips[0].frames()) as frames:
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
    assert frame.camera == Intrinsics(420, 421, 30.5, 25, "realsense")
    assert frame.depth()[0, 0] == pytest.approx(0.7)
    assert camera.sensor.get_option(rs.option.visual_preset) == int(rs.rs400_visual_preset.high_accuracy)
    assert camera.sensor.get_option(rs.option.laser_power) == 300  # the most that this one allows


@pytest.mark.parametrize("preset", [file.stem for file in PRESETS.iterdir()])
def test_depth_is_in_the_unit_that_the_firmware_ends_up_with(plug_in, preset):
    camera = plug_in("111", baseline_mm=50)
    for _ in range(2):
        with camera.streaming_to(f"realsense:preset={preset}") as (_, frame):
            assert frame.metres[1] == pytest.approx(camera.d400.firmware[rs.option.depth_units])
            assert frame.depth()[0, 0] == pytest.approx(0.7)
    assert camera.d400.firmware[rs.option.emitter_enabled] == 1  # whatever the last program left
    assert not problems_of(camera.clips)


def test_a_preset_of_ones_own_keeps_its_laser_power_and_takes_the_unit_that_it_resets(plug_in, tmp_path):
    (tmp_path / "mine.toml").write_text('visual_preset = "default"\nlaser_power_mw = 240')
    camera = plug_in("111", baseline_mm=50)
    camera.d400.set_option(rs.option.depth_units, 0.0002)
    with camera.streaming_to(f"realsense:preset={tmp_path / 'mine.toml'}") as (_, frame):
        assert frame.metres[1000] == pytest.approx(1)
        assert camera.d400.firmware[rs.option.laser_power] == 240


def viewer_preset(path, shift=0):
    parameters = {"param-depthunits": "100", "param-disparityshift": str(shift)}
    stream = {"stream-width": "640", "stream-height": "480", "stream-fps": "15"}
    path.write_text(json.dumps({"parameters": parameters, "viewer": stream}))
    return f"realsense:preset={path}"


def test_a_viewers_preset_brings_its_unit_and_its_mode(plug_in, tmp_path):
    camera = plug_in("111", [(640, 480, 15), (848, 480, 30)], baseline_mm=50)
    with camera.streaming_to(viewer_preset(tmp_path / "viewer.json")) as (_, frame):
        assert frame.depth()[0, 0] == pytest.approx(0.35)
        assert frame.values.shape == (480, 640)


def test_a_mode_that_cannot_measure_a_face_at_its_distance_is_a_problem(plug_in, tmp_path):
    d455 = plug_in("111", [(848, 480, 30), (1280, 720, 30), (640, 480, 15)], baseline_mm=95)
    with d455.streaming_to("realsense:preset=d415", mode=1):
        assert "At 1280 x 720 the RealSense measures nothing nearer than 0.53 m" in problems_of(d455.clips)[0]
    with d455.streaming_to("realsense"):
        assert not problems_of(d455.clips)
    with d455.streaming_to(viewer_preset(tmp_path / "viewer.json", shift=50), mode=2):
        assert "nothing beyond 0.80 m" in problems_of(d455.clips)[0]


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
    assert (frames[-1].name, frames[-1].camera) == (f"{db3}#11", Intrinsics(420, 421, 30.5, 25, "realsense"))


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
