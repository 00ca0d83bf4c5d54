"""Through libfreenect itself, its replay (fakenect) in a process of its own, and a stand-in for a faulty Kinect."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
import sys
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.sensors import disparity, kinect, libfreenect, usb
from depthid.sensors.live import problems_of
from depthid.sensors.sources import open_clips
from tests.broker import until
from tests.sensors.fake_libfreenect import FakeLibfreenect
from tests.sensors.samples import fakenect

needs_libfreenect = pytest.mark.skipif(not shutil.which("fakenect"), reason="needs libfreenect-bin")

SLOW_READER = """
import json, threading, time
from depthid.errors import DepthidError
from depthid.sensors import kinect
from depthid.sensors.sources import open_clips

kinect.SILENCE_S = kinect.UNANSWERED_S = 1.5
values = []
try:
    for frame in open_clips("kinect:A00362,tilt=-12,led=red")[0].frames():
        values.append(int(frame.values[0, 0]))
        deadline = time.monotonic() + 1
        while len(values) == 1 and threading.active_count() > 1 and time.monotonic() < deadline:
            time.sleep(0.01)
except DepthidError as error:
    print(json.dumps([values, str(error)]))
"""


def replay(recording, *arguments):
    command = ["fakenect", recording, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_slowly(recording):
    return json.loads(next(line for line in replay(recording, "-c", SLOW_READER).splitlines() if line.startswith("[")))


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(**description):
        fake = FakeLibfreenect(**description)
        monkeypatch.setattr(libfreenect, "library", lambda: fake)
        return fake

    monkeypatch.setattr(kinect, "RETRY_S", 0)
    monkeypatch.setattr(kinect, "TILT_S", 0)
    return plug_in


def first_frame(source, camera=None):
    """And the problems by then."""
    clips = open_clips(source, camera)
    with closing(clips[0].frames()) as frames:
        return list(islice(frames, 2))[-1], problems_of(clips)


@needs_libfreenect
def test_record_saves_what_the_kinect_sends(desk, tmp_path):
    replay(desk, "-m", "depthid", "record", "kinect", tmp_path, "--frames", "3")
    frames = list(open_clips(tmp_path)[0].frames())
    assert len(frames) == 3
    assert any(np.allclose(each.depth(), frames[0].depth(), atol=0.00051) for each in open_clips(desk)[0].frames())


@needs_libfreenect
def test_a_slow_reader_gets_the_newest_frame_and_then_the_reason_for_the_end(tmp_path):
    fakenect(tmp_path, [1.0, 1.3, 1.32, 1.34])
    values, error = read_slowly(tmp_path)
    assert values[-1] == 603
    assert len(values) <= 2
    assert "stopped sending" in error


@needs_libfreenect
def test_a_call_that_never_returns_from_c_leaves_the_process_free_to_say_so_and_exit(tmp_path):
    os.mkfifo(tmp_path / "INDEX.txt")  # the replay waits for ever to open it
    assert read_slowly(tmp_path) == [[], kinect.UNANSWERED]


@needs_libfreenect
@pytest.mark.parametrize("device", [(7.5, 120, 0.1042, 200), (7.4, 121, 0.1052, 201)])
def test_the_calibration_is_read_and_applied_as_libfreenect_does(device):
    """The library copies from a device's memory, so one is made up, and the calibration's place in it is found."""
    handle = object.__new__(libfreenect.KinectHandle)
    library = handle._library = libfreenect.library()
    memory = np.arange(4096, dtype=np.float32)
    handle._device = ctypes.c_void_p(memory.ctypes.data)
    place = int(handle.calibration()["dcmos_emitter_distance"])
    memory[:] = 0
    assert handle.calibration() is None
    struct.pack_into("=4f4xd", memory, 4 * place, device[0], 2.4, *device[1:])
    calibration = disparity.checked_calibration(handle.calibration())

    registration = library.freenect_copy_registration(handle._device)
    millimetres = np.frombuffer(ctypes.string_at(registration.tables[0], 2 * 2048), np.uint16)
    library.freenect_destroy_registration(ctypes.byref(registration))
    ours = 1000 * disparity.disparity_metres(calibration)
    np.testing.assert_allclose(ours[:1040], millimetres[:1040] + 0.5, atol=0.51)  # it rounds down
    x, y, camera = ctypes.c_double(), ctypes.c_double(), calibration.camera
    library.freenect_camera_to_world(handle._device, 500, 100, 1000, ctypes.byref(x), ctypes.byref(y))
    assert x.value == pytest.approx(1000 * (500 - camera.cx) / camera.fx)
    assert y.value == pytest.approx(1000 * (100 - camera.cy) / camera.fy)


@pytest.mark.parametrize("camera", [[], ["--camera", "kinect-v1"]])
def test_a_devices_own_calibration_reaches_its_recording(plug_in, tmp_path, camera):
    plug_in(reference_pixel_size=0.1052, const_shift=202)
    assert main(["record", "kinect", str(tmp_path), "--frames", "1", *camera]) == 0
    (frame,) = open_clips(tmp_path)[0].frames()
    assert (frame.camera.fx, frame.values[0, 0]) == (570.342, 692)  # the usual values give 575.816 and 706


def test_an_implausible_calibration_is_reported_and_not_used(plug_in):
    plug_in(reference_pixel_size=float("nan"))
    frame, (problem,) = first_frame("kinect")
    assert frame.camera == disparity.USUAL.camera
    assert "calibration is implausible" in problem


def test_only_depth_is_started_and_closing_undoes_it_all(plug_in):
    fake = plug_in()
    assert first_frame("kinect:tilt=-12,led=red")[1] == []
    acts = [call for call in fake.calls if call.startswith(("led", "start", "stop", "set_tilt", "shutdown"))]
    assert acts == ["led 2", "set_tilt_degs", "start_depth", "stop_depth", "led 0", "shutdown"]


@pytest.mark.parametrize(
    ("description", "problem"),
    [
        ({"model": "1473"}, "motor does not answer"),
        ({"failed_opens": 3, "failure": "Could not open motor: -3"}, "motor does not answer"),
        ({"reach": 2}, "did not reach its tilt of 15 degrees"),
        ({"model": "1473", "firmware": True}, None),
        ({"failed_opens": 2}, None),
    ],
)
def test_a_tilt_that_does_nothing_is_a_problem_and_depth_still_comes(plug_in, description, problem):
    plug_in(**description)
    frame, problems = first_frame("kinect:tilt=15")
    assert frame.values[0, 0] == 600
    assert [problem in each for each in problems] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (None, "control transfers fail.*Raspberry Pi"),
        ("Could not open camera: -3", "this user may not open it"),
        ("Failed to claim camera interface: LIBUSB_ERROR_BUSY", "another program is using it"),
        ("Could not open camera: -4\n", "Could not open camera: -4. Run"),
    ],
)
def test_an_open_that_keeps_failing_names_its_cause(plug_in, failure, cause):
    fake = plug_in(failed_opens=99, failure=failure)
    with pytest.raises(DepthidError, match=f"would not open in 4 tries: .*{cause}"):
        first_frame("kinect")
    assert fake.calls.count("init") == fake.calls.count("shutdown") == 4


@pytest.mark.parametrize("call", ["open_device", "start_depth", "stop_depth", "shutdown"])
def test_a_wedged_kinect_is_an_error_and_is_released_once_it_is_unplugged(plug_in, monkeypatch, call):
    monkeypatch.setattr(kinect, "UNANSWERED_S", 0.3)
    fake = plug_in(wedged_in=call)
    with pytest.raises(DepthidError, match="does not answer"):
        first_frame("kinect")
    fake.unplugged.set()
    until(lambda: "shutdown" in fake.calls)


@pytest.mark.skipif(any(device.id.startswith("045e:02") for device in usb.attached()), reason="a Kinect is attached")
@needs_libfreenect
def test_no_kinect_is_one_line_and_no_noise(capfd):
    with pytest.raises(DepthidError, match=r"12 V adapter|cannot reach USB"):
        first_frame("kinect")
    assert capfd.readouterr().out == ""


def test_a_missing_driver_says_what_to_install(monkeypatch):
    monkeypatch.setattr(libfreenect, "_FILES", ("libfreenect.so.missing",))
    with pytest.raises(DepthidError, match="apt install libfreenect"):
        first_frame("kinect")
