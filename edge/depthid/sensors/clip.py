"""The interface that every source of frames has."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Protocol

from depthid.sensors.frame import Frame

Frames = Generator[Frame, None, None]


class Clip(Protocol):
    """An unbroken run of frames. No track crosses from one clip to another."""

    @property
    def name(self) -> str: ...

    @property
    def live(self) -> bool: ...

    def frames(self) -> Frames:
        """Starts afresh at each call. Closing the generator closes the device."""


def read_ahead(clip: Clip) -> Frames:
    """Reads the next frame while the caller works on this one: decoding a PNG takes as long as finding its face."""
    with closing(clip.frames()) as frames, ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, frames, None)
        while frame := coming.result():
            coming = reader.submit(next, frames, None)
            yield frame
