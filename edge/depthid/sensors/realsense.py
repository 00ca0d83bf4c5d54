"""Intel RealSense cameras and their recordings, through pyrealsense2. Only the depth stream is ever enabled."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from depthid.errors import DepthidError
from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Camera, Frame, linear_metres

RECORDING_ENDINGS = (".bag", ".db3")
NO_NETWORK = {"dds": {"enabled": False}}  # the library would otherwise look for cameras on the network
POLL_MS = 50
SILENCE_S = 4.0


@dataclass(frozen=True)
class RealSenseRecording:
    name: str
    live = False

    def frames(self) -> Frames:
        rs = _library()
        config = rs.config()
        config.enable_device_from_file(self.name, repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        with _streaming(rs, rs.context(NO_NETWORK), config) as pipeline:
            yield from ()


def _library() -> Any:
    import pyrealsense2

    return pyrealsense2
