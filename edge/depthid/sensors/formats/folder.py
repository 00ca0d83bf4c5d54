"""Clips made of frame files, and the search for them in a folder."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.calibration import BIWI_FILE, CAMERA_FILE, Calibration
from depthid.sensors.clip import Clip, Frames
from depthid.sensors.disparity import DEVICE_FILE
from depthid.sensors.formats.frame_file import FrameReader, ending_of, picture_in
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.sensors.realsense import RECORDING_ENDINGS, RealSenseRecording

FAKENECT_INDEX = "INDEX.txt"
TIMES_FILE = "frame-times.txt"  # a line per frame: its file's name, then seconds
_COMPANIONS = {CAMERA_FILE, BIWI_FILE, DEVICE_FILE, FAKENECT_INDEX, TIMES_FILE}
# What file managers, zip tools, NAS boxes and Windows leave behind.
_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_FAKENECT_NAME = re.compile(r"d-(\d+\.\d+)-\d+\.pgm")


@dataclass(frozen=True)
class FileClip:
    """A clip whose frames are the files of one folder."""

    name: str
    folder: Path
    files: tuple[str, ...]
    profile: Calibration | None
    live = False

    def frames(self) -> Frames:
        reader = FrameReader(self.folder, self.profile)
        for file, time in zip(self.files, self._times(), strict=True):
            yield replace(reader.read(file), time=time)

    def _times(self) -> Iterator[float]:
        """From 0, and rising even where a stamp is missing or the recorder's clock was set back."""
        listed = _listed_times(self.folder / TIMES_FILE)
        stamps = (
            float(match[1]) if (match := _FAKENECT_NAME.fullmatch(file)) else listed.get(file, math.nan)
            for file in self.files
        )
        steps = (after - before for before, after in pairwise(stamps))
        return accumulate((step if 0 < step < math.inf else FRAME_INTERVAL for step in steps), initial=0.0)


def search_folder(top: Path, profile: Calibration | None) -> tuple[list[Clip], list[Path]]:
    """The clips in and under a folder, in natural order, and the files that belong to none."""
    clips: list[Clip] = []
    strays: list[Path] = []
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(top, ())]
    while waiting:
        folder, above = waiting.pop()
        if (real := folder.resolve()) in above:  # a link back up
            continue
        frames, recordings, folders = [], [], []
        for entry in sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name)):
            path = folder / entry.name
            if entry.name.startswith(_SYSTEM_PREFIXES):
                strays.append(path)
            elif entry.is_dir():
                folders.append(path)
            elif entry.name.lower().endswith(RECORDING_ENDINGS):
                recordings.append(RealSenseRecording(str(path)))
            elif ending_of(entry.name) and not picture_in(path):
                frames.append(entry.name)
            elif entry.name not in _COMPANIONS:
                strays.append(path)
        if frames:
            clips.append(FileClip(str(folder), folder, _indexed(folder, frames), profile))
        clips += recordings
        waiting += [(below, (*above, real)) for below in reversed(folders)]
    return clips, strays


def person_folders(top: Path) -> list[Path]:
    """The sub-folders, in natural order, of a folder that has one for each person."""
    if not top.is_dir():
        raise DepthidError(f"{top} is not a folder. Give one that has a sub-folder for each person.")
    folders = [entry for entry in top.iterdir() if entry.is_dir() and not entry.name.startswith(_SYSTEM_PREFIXES)]
    if not folders:
        raise DepthidError(
            f"{top} has no sub-folders. Put each person's frames in one that is named after them. "
            "If this is one person's folder, give the folder above it."
        )
    return sorted(folders, key=lambda folder: natural_order(folder.name))


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2.png before 10.png. Decimals count as such, for frames named by their time."""
    parts = re.split(r"(\d+)(\.\d+)?", name.casefold())
    return [int(part) if place % 3 == 1 else part or "" for place, part in enumerate(parts)], name


def _indexed(folder: Path, frames: list[str]) -> tuple[str, ...]:
    """A fakenect recording holds the depth frames that its index lists, in that order."""
    index = folder / FAKENECT_INDEX
    listed = [name for name in _words(index) if _FAKENECT_NAME.fullmatch(name)]
    if missing := set(listed).difference(frames):
        raise DepthidError(f"{index} lists {min(missing)}, which is missing. Restore it, or remove its line.")
    return tuple(listed or frames)


def _listed_times(path: Path) -> dict[str, float]:
    words = _words(path)
    try:
        return dict(zip(words[::2], map(float, words[1::2]), strict=True))
    except ValueError as error:
        raise DepthidError(f"{path} needs a file's name and its seconds on each line. Correct or remove it.") from error


def _words(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").split() if path.is_file() else []
