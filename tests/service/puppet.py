"""The real `depthid run`, whose live sensor shows whatever the file $PUPPET_SCENE names: a clip's path, or a fault."""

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

SCENE = Path(os.environ["PUPPET_SCENE"])
LOOPED_FRAMES = 20


def plain(values):
    height, width = values.shape
    return Frame(values.astype(np.uint16), linear_metres(0.001), Camera(580, 580, width / 2, height / 2))


@cache
def frames_of(scene):
    if scene == "garbage":
        noise = np.random.default_rng(0).integers
        sizes = [(480, 640), (720, 1280), (3, 5), (1, 1)]
        images = [image for size in sizes for image in (np.zeros(size), noise(0, 65536, size), noise(400, 1500, size))]
        return [plain(image) for image in images]
    if Path(scene).is_dir():
        frames = list(itertools.islice(open_clips(scene)[0].frames(), LOOPED_FRAMES))
        return frames + frames[::-1]
    return [plain(np.full((480, 640), 3000))]


class Sensor:
    name, live = "puppet", True

    def frames(self):
        print("sensor asked", flush=True)
        if SCENE.read_text() == "absent":
            raise DepthidError("No sensor is plugged in.")
        try:
            for count in itertools.count():
                time.sleep(FRAME_INTERVAL)
                scene = SCENE.read_text()
                if scene in ("absent", "hang while closing"):
                    raise DepthidError("The sensor stopped.")
                if scene == "hang":
                    print("sensor stuck", flush=True)
                    threading.Event().wait()
                frames = frames_of(scene)
                frame = frames[count % len(frames)]
                yield Frame(frame.values, frame.metres, frame.camera, time.monotonic())
        finally:
            if SCENE.read_text() == "hang while closing":
                threading.Event().wait()
            print("sensor closed", flush=True)


def jumpy_time(true_time=time.time):
    jump = SCENE.with_name("clock-jump")
    return true_time() + (float(jump.read_text() or 0) if jump.exists() else 0)


for assignment in os.environ["PUPPET_CONSTANTS"].split():
    module, name, value = assignment.split(":")
    setattr(importlib.import_module(f"depthid.service.{module}"), name, int(value))
time.time = jumpy_time
process.open_clips = lambda source, camera: [Sensor()]
raise SystemExit(main())
