"""The real daemon, whose live sensor shows what the file $FAKE_SENSOR_SCENE names: a clip, or a fault."""

import argparse
import itertools
import json
import os
import threading
import time
from functools import cache
from pathlib import Path

import numpy as np

from depthid.cli.commands import run
from depthid.errors import DepthidError
from depthid.identity.models import Models
from depthid.sensors.frame import FRAME_INTERVAL, Frame, Intrinsics, linear_metres
from depthid.sensors.sources import open_clips
from depthid.service.memory import protect_memory
from depthid.service.process import Process
from depthid.service.settings import load_settings
from depthid.service.systemd import start_logging
from depthid.service.timings import Timings

SCENE = Path(os.environ["FAKE_SENSOR_SCENE"])


def plain(values):
    height, width = values.shape
    return Frame(values.astype(np.uint16), linear_metres(0.001), Intrinsics(580, 580, width / 2, height / 2))


def there_and_back(frames):
    """Decodes as it goes, since a pause to read the whole clip would look like a hung driver."""
    shown = []
    for frame in frames:
        shown.append(frame)
        yield frame
    yield from itertools.cycle(shown[::-1] + shown)


@cache
def frames_of(scene):
    noise = np.random.default_rng(0).integers
    if scene == "garbage":
        sizes = [(480, 640), (720, 1280), (3, 5), (1, 1)]
        images = [image for size in sizes for image in (np.zeros(size), noise(0, 65536, size), noise(400, 1500, size))]
        return itertools.cycle(map(plain, images))
    if Path(scene).is_dir():
        return there_and_back(open_clips(scene)[0].frames())
    if scene in ("covered", "frozen"):
        return itertools.repeat(plain(np.full((480, 640), 3000 * (scene == "frozen"))))
    return itertools.cycle([plain(noise(2995, 3005, (480, 640))) for _ in range(3)])


class FakeSensor:
    name, live = "fake", True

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


def wall_clock():
    jump = SCENE.with_name("clock-jump")
    return time.time() + (float(jump.read_text() or 0) if jump.exists() else 0)


parser = argparse.ArgumentParser()
parser.add_argument("command")
run.configure(parser)
flags, timings = vars(parser.parse_args()), Timings(**json.loads(os.environ["FAKE_TIMINGS"]), wall_clock=wall_clock)
options = {"loop": False, "timings": timings, "open_source": lambda *_: [FakeSensor()]}
protect_memory()
start_logging()
Process(lambda: load_settings(flags["config"], flags), Models.load(), **options).run()
