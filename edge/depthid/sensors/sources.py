"""Turns a SOURCE, as users write it, into clips."""

from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.calibration import read_profile
from depthid.sensors.clip import Clip
from depthid.sensors.formats.clips import file_clips
from depthid.sensors.formats.frame_file import FrameReader
from depthid.sensors.frame import Frame
from depthid.sensors.mirror import unmirrored
from depthid.sensors.plugins import names_a_sensor, open_sensor, sensor_names
from depthid.sensors.stream import STANDARD_INPUT, Stream

__all__ = ["Clip", "is_live", "open_clips", "read_frame"]


def is_live(source: str) -> bool:
    """Whether it is a sensor's name or `-`, and so no path. A folder called like a sensor is written `./kinect`."""
    return source == STANDARD_INPUT or names_a_sensor(source)


def open_clips(source: str | Path, camera: str | None = None, mirrored: bool = False) -> list[Clip]:
    """At least one clip. No frame is decoded, and no device or pipe is opened yet.

    `camera` is a profile or a camera file, which wins over any camera file that is found with the frames.
    """
    profile = read_profile(camera) if camera else None
    mirrored = mirrored or bool(profile and profile.mirrored)
    path = Path(source)
    if isinstance(source, str) and names_a_sensor(source):
        return unmirrored([open_sensor(source, profile)], mirrored)
    if source == STANDARD_INPUT:
        return [Stream.of(STANDARD_INPUT, profile, mirrored)]
    if source == "" or not path.exists():
        kinds = ", ".join([*sensor_names(), "a frame, a recording, a folder, a named pipe or -"])
        raise DepthidError(f"{source} does not exist. A source is {kinds}.")
    if path.is_fifo():
        return [Stream.of(str(path.absolute()), profile, mirrored)]
    return unmirrored(file_clips(path, profile), mirrored)


def read_frame(path: str | Path, camera: str | None = None) -> Frame:
    path = Path(path)
    if not path.is_file():
        raise DepthidError(f"{path} is not a file.")
    return FrameReader(path.parent, read_profile(camera) if camera else None).read(path.name)
