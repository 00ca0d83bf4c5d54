"""The live view. A laptop asks for each picture, so nothing is kept or sent while nobody watches."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Camera, Frame
from depthid.service.remote.messages import Answer, Picture, SeenFace, Wait

WATCHED_S = 3.0  # after the last request
MAX_SIDE = 320  # pixels; even noise that does not deflate then fits one message
MAX_FACES = 32


class Preview:
    def __init__(self, rotation: int) -> None:
        self._rotation = rotation
        self._until = -math.inf
        self._latest: tuple[Frame, Sequence[Sighting]] | None = None

    def watched(self, now: float) -> bool:
        return now < self._until

    def observe(self, frame: Frame, sightings: Sequence[Sighting], now: float) -> None:
        self._latest = (frame, sightings) if self.watched(now) else None

    def peek(self, now: float) -> Answer:
        latest = self._latest if self.watched(now) else None
        self._until = now + WATCHED_S
        if latest is None:
            return Wait()
        frame = _thinned(latest[0]).turned(self._rotation)
        depth_mm = np.clip(frame.depth() * 1000 + 0.5, 0, 65535).astype("<u2")
        camera = frame.camera
        return Picture(
            zlib.compress(depth_mm.tobytes(), 1),
            (depth_mm.shape[0], depth_mm.shape[1]),
            (float(camera.fx), float(camera.fy), float(camera.cx), float(camera.cy)),
            [_seen(sighting) for sighting in latest[1][:MAX_FACES]],
        )


def _thinned(frame: Frame) -> Frame:
    step, camera = math.ceil(max(frame.values.shape) / MAX_SIDE), frame.camera
    thinned = Camera(camera.fx / step, camera.fy / step, camera.cx / step, camera.cy / step)
    return replace(frame, values=frame.values[::step, ::step], camera=thinned)


def _seen(sighting: Sighting) -> SeenFace:
    x, y, z = sighting.face.pose.nose.tolist()
    name = sighting.person.name if sighting.person else None
    return SeenFace((x, y, z), name, bool(sighting.stranger), sighting.reason)
