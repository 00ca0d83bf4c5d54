"""The clips that a file or a folder holds."""

import logging
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.calibration import Calibration
from depthid.sensors.clip import Clip
from depthid.sensors.formats.folder import FileClip, clip_of, search_folder
from depthid.sensors.formats.frame_file import BAG_ENDINGS, ENDINGS, ending_of, not_a_frame, picture_in

log = logging.getLogger(__name__)


def file_clips(path: Path, profile: Calibration | None) -> list[Clip]:
    """At least one clip, from a file or folder that exists. No frame is decoded yet."""
    if path.is_dir():
        return _folder_clips(path, profile)
    if not path.is_file():
        raise DepthidError(f"{path} is not an ordinary file or folder.")
    if path.suffix.lower() not in BAG_ENDINGS and (not ending_of(path.name) or picture_in(path)):
        raise not_a_frame(path)
    return [clip_of(path, profile) or FileClip(str(path), path.parent, (path.name,), profile)]


def _folder_clips(folder: Path, profile: Calibration | None) -> list[Clip]:
    clips, strays = search_folder(folder, profile)
    if not clips:
        if picture := next((path for path in strays if path.is_file() and picture_in(path)), None):
            raise not_a_frame(picture)
        raise DepthidError(f"{folder} holds no depth frames ({', '.join(ENDINGS + BAG_ENDINGS)}).")
    if strays:
        what = "file that is not a depth frame" if len(strays) == 1 else "files that are not depth frames"
        example = min(strays, key=lambda path: (path.name.startswith("."), len(path.parts), path.name))
        log.warning("%s: passed over %d %s, such as %s", folder, len(strays), what, example.name)
    return clips
