"""Turns a SOURCE, as users write it, into clips."""

import logging
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.calibration import Calibration, read_profile
from depthid.sensors.clip import Clip
from depthid.sensors.formats.folder import FileClip, search_folder
from depthid.sensors.formats.frame_file import ENDINGS, FrameReader, ending_of, not_a_frame, picture_in
from depthid.sensors.frame import Frame
from depthid.sensors.plugins import names_a_sensor, open_sensor, sensor_names
from depthid.sensors.realsense import RECORDING_ENDINGS, RealSenseRecording
from depthid.sensors.stream import STANDARD_INPUT, Stream

__all__ = ["Clip", "is_live", "open_clips", "read_frame"]

log = logging.getLogger(__name__)


def is_live(source: str) -> bool:
    """Whether it is a sensor's name or `-`, and so no path. A folder called like a sensor is written `./kinect`."""
    return source == STANDARD_INPUT or names_a_sensor(source)


def open_clips(source: str | Path, camera: str | None = None) -> list[Clip]:
    """At least one clip. No frame is decoded and no device is opened yet.

    `camera` is a profile or a camera file, for frames whose intrinsics are not found with them.
    """
    profile = read_profile(camera) if camera else None
    if isinstance(source, str) and is_live(source):
        return [Stream.of(source, profile) if source == STANDARD_INPUT else open_sensor(source, profile)]
    path = Path(source)
    if source == "" or not path.exists():
        kinds = ", ".join([*sensor_names(), "a frame, a recording, a folder, a named pipe or -"])
        raise DepthidError(f"{source} does not exist. A source is {kinds}.")
    if path.is_fifo():
        return [Stream.of(str(path.absolute() if str(path) == STANDARD_INPUT else path), profile)]
    if path.is_dir():
        return _folder_clips(path, profile)
    if path.suffix.lower() in RECORDING_ENDINGS:
        return [RealSenseRecording(str(path))]
    if not ending_of(path.name) or picture_in(path):
        raise not_a_frame(path)
    return [FileClip(str(path), path.parent, (path.name,), profile)]


def read_frame(path: str | Path, camera: str | None = None) -> Frame:
    path = Path(path)
    if not path.is_file():
        raise DepthidError(f"{path} is not a file.")
    return FrameReader(path.parent, read_profile(camera) if camera else None).read(path.name)


def _folder_clips(folder: Path, profile: Calibration | None) -> list[Clip]:
    clips, strays = search_folder(folder, profile)
    if not clips:
        if picture := next((path for path in strays if path.is_file() and picture_in(path)), None):
            raise not_a_frame(picture)
        raise DepthidError(f"{folder} holds no depth frames ({', '.join(ENDINGS + RECORDING_ENDINGS)}).")
    if strays:
        what = "file that is not a depth frame" if len(strays) == 1 else "files that are not depth frames"
        log.warning("%s: passed over %d %s, such as %s", folder, len(strays), what, strays[0].name)
    return clips
