"""Through the real binding. libfreenect's fakenect replays a recording, in a process of its own."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from depthid.errors import DepthidError
from depthid.sensors import kinect, usb
from depthid.sensors.sources import open_clips
from tests.sensors.samples import fakenect

freenect = pytest.importorskip("freenect")
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")

# Notes every call of the binding, and can play a model whose motor will not open.
WATCHED = """
import json, sys, threading, time, freenect
from depthid.errors import DepthidError
from depthid.sensors import kinect
from depthid.sensors.sources import open_clips

calls, seen, error = [], [], None
def noting(name, function):
    return lambda *args: (calls.append([name, *(a for a in args if isinstance(a, int | float))]), function(*args))[1]
for name in ("start_depth", "start_video", "stop_depth", "set_led", "set_tilt_degs", "close_device", "shutdown"):
    setattr(freenect, name, noting(name, getattr(freenect, name)))
source, mode = sys.argv[1:]
if mode == "no motor":
    real = kinect.Driver.open
    kinect.Driver.open = lambda self, *args, motor: None if motor else real(self, *args, motor=False)
frames = open_clips(source)[0].frames()
try:
    for frame in frames:
        seen.append(frame)
        if mode != "dawdle":
            frames.close()
        while len(seen) == 1 and threading.active_count() > 1:
            time.sleep(0.01)
except DepthidError as failure:
    error = str(failure)
print(json.dumps({"calls": calls, "values": [int(frame.values[0, 0]) for frame in seen], "error": error}))
"""


def replay(recording, *arguments):
    preload = f"{LIBRARIES}/fakenect/libfreenect.so.0.5:{LIBRARIES}/libfreenect.so.0.5"
    environment = os.environ | {"FAKENECT_PATH": str(recording), "LD_PRELOAD": preload}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def watch(recording, source, mode):
    done = replay(recording, "-c", WATCHED, source, mode)
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{"))) | {"log": done.stderr}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fakenect")
    fakenect(folder, [1.0, 1.3, 1.32, 1.34])
    return folder


def test_record_saves_what_the_kinect_sends(desk, tmp_path):
    replay(desk, "-m", "depthid", "record", "kinect", tmp_path, "--frames", "3")
    frames = list(open_clips(tmp_path)[0].frames())
    assert len(frames) == 3
    assert frames[0].camera.sensor == "kinect-v1"
    assert any(np.allclose(each.depth(), frames[0].depth(), atol=0.00051) for each in open_clips(desk)[0].frames())


def test_a_slow_reader_gets_the_newest_frame_and_then_the_reason_for_the_end(recording):
    result = watch(recording, "kinect", "dawdle")
    assert result["values"][-1] == 603
    assert len(result["values"]) <= 2
    assert "stopped sending" in result["error"]
    assert result["calls"] == [["start_depth"], ["stop_depth"], ["close_device"], ["shutdown"]]


def test_by_serial_with_tilt_and_led_and_closing_undoes_it_all(recording):
    assert watch(recording, "kinect:A00362,tilt=-12,led=red", "close")["calls"] == [
        ["set_led", freenect.LED_RED],
        ["set_tilt_degs", -12],
        ["start_depth"],
        ["stop_depth"],
        ["set_led", freenect.LED_OFF],
        ["close_device"],
        ["shutdown"],
    ]


def test_a_model_without_its_audio_firmware_still_gives_depth(recording):
    result = watch(recording, "kinect:tilt=5", "no motor")
    assert len(result["values"]) == 1
    assert result["calls"][0] == ["start_depth"]
    assert "Aim it by hand" in result["log"]


@pytest.mark.skipif(any(device.id.startswith("045e:02") for device in usb.attached()), reason="a Kinect is attached")
def test_no_kinect_is_one_line_and_no_noise(capfd):
    with pytest.raises(DepthidError, match=r"12 V adapter|cannot reach USB"):
        next(open_clips("kinect")[0].frames())
    assert capfd.readouterr().out == ""


def test_a_missing_driver_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "freenect", None)
    with pytest.raises(DepthidError, match='"kinect" extra'):
        next(open_clips("kinect")[0].frames())


def test_the_bindings_handle_holds_its_pointer_where_it_is_expected():
    handle = freenect.DevPtr.__new__(freenect.DevPtr)
    kinect.pointer_in(handle).value = 0x1234
    assert repr(handle) == "<Dev Pointer 0x0000000000001234>"


def test_silence_ends_the_wait():
    assert kinect.Newest().take(0.01) is None
