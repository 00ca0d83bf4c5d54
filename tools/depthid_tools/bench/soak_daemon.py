"""The soak's subject: the daemon in a process of its own, fed as fast as it can go by a sensor that has faults.

It logs a `ResourceSample` every so often: python -m depthid_tools.bench.soak_daemon BROKER GALLERY CLIP FRAMES
"""

import itertools
import logging
import math
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from depthid.errors import DepthidError
from depthid.identity.models import Models
from depthid.identity.sighting import Sighting
from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Frame, linear_metres
from depthid.sensors.sources import open_clips
from depthid.service.daemon import Daemon
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.settings import Settings
from depthid.service.timings import Timings
from depthid_tools.harness.processes import proc_value

DEVICE = "soak"
SAMPLES = 200
STOPS = 20
GARBAGE_EVERY = 997  # frames; a prime, so that it falls on every part of the clip
BRIEF_S = 0.05  # stands in for the daemon's waits, as the frames come many times faster than a camera's


class ResourceSample(msgspec.Struct):
    """The daemon's memory and writes after some number of frames."""

    frames: int
    memory_mb: float
    written_bytes: int  # passed to write(), for any file or pipe; sockets are not counted


class FaultySensor:
    """A live sensor that stops and sends garbage. As an extension it waits for each frame, so that none is dropped."""

    name, live = "faulty", True

    def __init__(self, clip: Sequence[Frame], stop_every: int) -> None:
        self.processed = 0
        self._clip = clip
        self._stop_every = stop_every
        self._numbers = itertools.count(1)
        self._done = threading.Semaphore()
        noise = np.random.default_rng(0).integers(400, 1500, (720, 1280), np.uint16)
        images = (np.zeros_like(clip[0].values), noise, noise[:5, :7].copy())
        self._garbage = itertools.cycle(replace(clip[0], values=image, metres=linear_metres(0.001)) for image in images)

    def frames(self) -> Frames:
        for number in self._numbers:
            if number % self._stop_every == 0:
                raise DepthidError("The sensor stopped.")
            frame = next(self._garbage) if number % GARBAGE_EVERY == 0 else self._clip[number % len(self._clip)]
            self._done.acquire()
            yield replace(frame, values=frame.values.copy(), time=number * FRAME_INTERVAL)

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        self.processed += 1
        self._done.release()

    def health(self) -> Mapping[str, object]:
        return {}

    def problems(self) -> Sequence[str]:
        return ()

    def close(self) -> None:
        self._done.release()


def main(broker: str, gallery: Path, clip: Path, frames: int) -> None:
    log = logging.StreamHandler()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[log])
    # No frame is too late: this sensor waits for the frame loop, which may be compiling kernels.
    timings = Timings(
        hung_s=math.inf, first_sensor_retry_s=BRIEF_S, last_sensor_retry_s=BRIEF_S, stranger_delay_s=BRIEF_S
    )
    sensor = FaultySensor(list(open_clips(clip)[0].frames()), frames // STOPS)
    settings = Settings(DEVICE, BrokerConfig.at(broker), gallery, gallery.with_suffix(".paused"), hold_s=BRIEF_S)
    daemon = Daemon(settings, Models.load(), [sensor], timings=timings)
    daemon.extensions.append(sensor)
    daemon.start()
    for sample in range(1, SAMPLES + 1):
        while sensor.processed < frames * sample // SAMPLES:
            if not daemon.step():
                raise SystemExit("The daemon stopped.")
        # Not the whole resident size: pages of code that the system reclaims meanwhile would hide a leak.
        memory_mb = proc_value("self", "status", "RssAnon") * 1024 / 1e6
        log.acquire()  # so that no other thread's line comes between the count and the sample
        usage = ResourceSample(sensor.processed, memory_mb, proc_value("self", "io", "wchar"))
        logging.info(msgspec.json.encode(usage).decode())
        log.release()
    daemon.close()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
