"""The live view. A laptop asks for each picture, so nothing is kept or sent while nobody watches."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame, Intrinsics
from depthid.service.rpc.messages import CHUNK_BYTES, Answer, Picture, SeenFace, Wait

WATCHED_S = 3.0  # after the last request
FRESH_S = 1.5  # an older frame is not shown as live
MAX_SIDE = 320  # pixels
MAX_FACES = 32
MAX_IMAGE_BYTES = CHUNK_BYTES - MAX_FACES * 400  # a face, with the longest name and reason, takes less than 400


class Preview:
    """Keeps the latest frame while a laptop watches, and serves it as a `Picture`."""

    def __init__(self, rotation: int) -> None:
        self._rotation = rotation
        self._until = -math.inf
        self._latest: tuple[Frame, Sequence[Sighting], float] | None = None

    def watched(self, now: float) -> bool:
        return now < self._until

    def observe(self, frame: Frame, sightings: Sequence[Sighting], now: float) -> None:
        self._latest = (frame, sightings, now) if self.watched(now) else None

    def poll(self, now: float) -> None:
        """Drops a stale frame, since a sensor that is paused or hung sends none to replace it."""
        if (latest := self._latest) and now - latest[2] > FRESH_S:
            self._latest = None

    def preview(self, now: float) -> Answer:
        self.poll(now)
        latest = self._latest
        self._until = now + WATCHED_S
        if latest is None:
            return Wait()
        for step in count(math.ceil(max(latest[0].values.shape) / MAX_SIDE)):
            frame = _thinned(latest[0], step).turned(self._rotation)
            depth_mm = np.clip(frame.depth() * 1000 + 0.5, 0, 65535).astype("<u2")
            if len(image := zlib.compress(depth_mm.tobytes(), 1)) <= MAX_IMAGE_BYTES:  # noise does not deflate
                break
        camera = frame.camera
        return Picture(
            image,
            (depth_mm.shape[0], depth_mm.shape[1]),
            (float(camera.fx), float(camera.fy), float(camera.cx), float(camera.cy)),
            [_seen(sighting) for sighting in latest[1][:MAX_FACES]],
        )


def _thinned(frame: Frame, step: int) -> Frame:
    camera = frame.camera
    thinned = Intrinsics(camera.fx / step, camera.fy / step, camera.cx / step, camera.cy / step)
    return replace(frame, values=frame.values[::step, ::step], camera=thinned)


def _seen(sighting: Sighting) -> SeenFace:
    x, y, z = sighting.face.pose.nose.tolist()
    name = sighting.person.name if sighting.person else None
    return SeenFace((x, y, z), name, bool(sighting.stranger), sighting.reason)
