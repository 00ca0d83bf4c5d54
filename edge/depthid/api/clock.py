"""Gives a time to frames that come without one."""

from collections.abc import Callable
from time import time as wall_time

from depthid.sensors.frame import FRAME_INTERVAL


class FrameClock:
    """A clock that moves on by the pause between two frames, and by one frame's interval at least.

    So a fast loop over files plays like a recording, and a camera that pauses ends its tracks.
    """

    def __init__(self, now: Callable[[], float] = wall_time) -> None:
        """The wall clock runs on while a laptop sleeps, and a jump of it only ends the tracks early."""
        self._now = now
        self._time, self._idle_since = 0.0, now()

    def next_time(self) -> float:
        return self._time + max(FRAME_INTERVAL, self._now() - self._idle_since)

    def finished(self, time: float) -> None:
        """The work on a frame is no pause: the first may take many seconds, to compile the kernels."""
        self._time, self._idle_since = time, self._now()
