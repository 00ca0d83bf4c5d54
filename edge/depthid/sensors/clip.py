"""The interface that every source of frames has."""

from collections.abc import Generator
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
