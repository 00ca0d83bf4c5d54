"""PGM frames that another program writes to standard input or to a named pipe."""

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO

from depthid.errors import DepthidError
from depthid.kernels.arrays import U16x2
from depthid.sensors import nominal_kinect
from depthid.sensors.calibration import Calibration, profile_names
from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Frame, linear_metres
from depthid.sensors.pgm_stream import PgmReader

STANDARD_INPUT = "-"
PIPE_BYTES = 1 << 20  # the most that Linux gives any user; with its usual 64 KB, every frame takes ten turns or more
SLOW_S = 1.25 * FRAME_INTERVAL  # a longer wait for a frame is the writer's own pace, not the scheduler's doing


@dataclass
class Stream:
    """A pipe of frames. `frames` gives every one until the input ends; the daemon uses a `StreamReceiver` instead."""

    name: str
    profile: Calibration
    mirrored: bool = False
    live = True
    _shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, source: str, profile: Calibration | None, mirrored: bool) -> "Stream":
        if profile is None:
            raise DepthidError(
                f"PGM frames on {label_of(source)} carry no intrinsics. Give --camera, or the camera setting, "
                f"a camera file (fx, fy, cx, cy, depth_unit_m) or one of {', '.join(profile_names())}."
            )
        return cls(source, profile, mirrored)

    @property
    def label(self) -> str:
        return label_of(self.name)

    def frames(self, clock: Callable[[], float] = time.monotonic) -> Frames:
        """Frames that come faster are timed 1/30 s apart, so that piped files give the same result as the files."""
        count, seconds, arrived = 0, 0.0, 0.0
        with open_pipe(self.name, wait=True) as pipe:
            reader = PgmReader(pipe.readinto)
            while True:
                asked = clock()
                try:
                    values = reader.read()
                except DepthidError as error:
                    raise DepthidError(f"{self.label}, after {count} frame{'s' * (count != 1)}: {error}") from error
                if values is None:
                    break
                before, arrived = arrived, clock()
                if count:
                    seconds += arrived - before if arrived - asked > SLOW_S else FRAME_INTERVAL
                yield self.frame(values, seconds, f"{self.name}#{count}")
                count += 1
        if not count:
            raise no_frames(self.name)

    def frame(self, values: U16x2, seconds: float, name: str) -> Frame:
        """One focal length cannot fit two sizes, and a wrong one can give wrong names."""
        camera = self.profile.camera(values.shape, f"a frame on {self.label}")
        self._shape = self._shape or values.shape
        if values.shape != self._shape:
            raise DepthidError(
                f"the frames on {self.label} changed from {self._shape[1]} x {self._shape[0]} to {values.shape[1]} x "
                f"{values.shape[0]}. Keep to one size, or restart depthid with a camera file for the new one."
            )
        frame = nominal_kinect.recalibrated(
            Frame(values, linear_metres(self.profile.depth_unit_m), camera, seconds, name)
        )
        return frame.unmirrored() if self.mirrored else frame


def open_pipe(source: str, *, wait: bool) -> FileIO:
    """Reading always waits for a writer's bytes. `wait` says whether opening waits for there to be a writer."""
    if source != STANDARD_INPUT:
        pipe = FileIO(source, opener=lambda path, flags: os.open(path, flags if wait else flags | os.O_NONBLOCK))
        if not stat.S_ISFIFO(os.fstat(pipe.fileno()).st_mode):  # as after `>` to a pipe that was removed
            pipe.close()
            raise DepthidError(f"{source} is no longer a named pipe. Remove it, and make it again with mkfifo.")
        os.set_blocking(pipe.fileno(), True)
    elif sys.stdin is None or sys.stdin.isatty():
        raise DepthidError('nothing is piped to standard input. Write it as "WRITER | depthid ... -".')
    else:
        pipe = FileIO(sys.stdin.fileno(), closefd=False)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # standard input may be a file
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        if source != STANDARD_INPUT:
            try:
                fcntl.flock(pipe, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two readers would each get parts of every frame
            except BlockingIOError:
                pipe.close()
                raise DepthidError(f"another depthid is reading {source}. Stop it, or use another pipe.") from None
    return pipe


def no_frames(source: str) -> DepthidError:
    return DepthidError(f"{label_of(source)} ended before its first frame. Check the program that writes to it.")


def label_of(source: str) -> str:
    return "standard input" if source == STANDARD_INPUT else source
