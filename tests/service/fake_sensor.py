"""The real `depthid run`, whose live sensor shows what the file $FAKE_SENSOR_SCENE names: a clip, or a fault."""

import importlib
import itertools
import os
import threading
import time
from functools import cache
from pathlib import Path

import numpy as np

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.sensors.frame import FRAME_INTERVAL, Camera, Frame, linear_metres
from depthid.sensors.sources import open_clips
from depthid.service import process

SCENE = Path(os.environ["FAKE_SENSOR_SCENE"])


def plain(values):
    height, width = values.shape
    return Frame(values.astype(np.uint16), linear_metres(0.001), Camera(580, 580, width / 2, height / 2))


def there_and_back(frames):
    """Decodes as it goes, since a pause to read the whole clip would look like a hung driver."""
    shown = []
    for frame in frames:
        shown.append(frame)
        yield frame
    yield from itertools.cycle(shown[::-1] + shown)


@cache
def frames_of(scene):
    if scene == "garbage":
        noise = np.random.default_rng(0).integers
        sizes = [(480, 640), (720, 1280), (3, 5), (1, 1)]
        images = [image for size in sizes for image in (np.zeros(size), noise(0, 65536, size), noise(400, 1500, size))]
        return itertools.cycle(map(plain, images))
    if Path(scene).is_dir():
        return there_and_back(open_clips(scene)[0].frames())
    if scene in ("covered", "frozen"):
        return itertools.repeat(plain(np.full((480, 640), 3000 * (scene == "frozen"))))
    noise = np.random.default_rng(0).integers
    return itertools.cycle([plain(noise(2995, 3005, (480, 640))) for _ in range(3)])


class FakeSensor:
    name, live = "puppet", True

    @property
    def problems(self):
        return ["The tilt did nothing."] if SCENE.read_text() == "stiff" else []

    def frames(self):
        print("sensor asked", flush=True)
        if SCENE.read_text() == "absent":
            raise DepthidError("No sensor is plugged in.")
        try:
            while True:
                time.sleep(FRAME_INTERVAL)
                scene = SCENE.read_text()
                if scene in ("absent", "hang while closing"):
                    raise DepthidError("The sensor stopped.")
                if scene == "hang":
                    print("sensor stuck", flush=True)
                    threading.Event().wait()
                frame = next(frames_of(scene))
                yield Frame(frame.values, frame.metres, frame.camera, time.monotonic())
        finally:
            if SCENE.read_text() == "hang while closing":
                threading.Event().wait()
            print("sensor closed", flush=True)


def jumpy_time(true_time=time.time):
    jump = SCENE.with_name("clock-jump")
    return true_time() + (float(jump.read_text() or 0) if jump.exists() else 0)


for assignment in os.environ["FAKE_SENSOR_CONSTANTS"].split():
    module, name, value = assignment.split(":")
    setattr(importlib.import_module(f"depthid.service.{module}"), name, int(value))
time.time = jumpy_time
process.open_clips = lambda source, camera: [FakeSensor()]
raise SystemExit(main())
