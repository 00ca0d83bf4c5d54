"""Clips made of frame files, and the search for them in a folder."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.calibration import BIWI_FILE, CAMERA_FILE, Calibration
from depthid.sensors.clip import Clip, Frames
from depthid.sensors.disparity import DEVICE_FILE
from depthid.sensors.formats import intrinsics
from depthid.sensors.formats.frame_file import (
    BAG_ENDINGS,
    SNAPSHOT_METADATA,
    FrameReader,
    ending_of,
    is_stack,
    picture_in,
)
from depthid.sensors.formats.order import natural_order
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.sensors.realsense import RealSenseRecording

__all__ = ["TIMES_FILE", "FileClip", "clip_of", "natural_order", "person_folders", "search_folder"]

MAX_DEPTH = 64  # folders within folders
MAX_LIST_BYTES = 1 << 25  # of an index or a list of times: ten hours of frames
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


@dataclass(frozen=True)
class StackClip:
    """A clip whose frames are all in one file."""

    name: str
    profile: Calibration | None
    live = False

    def frames(self) -> Frames:
        path = Path(self.name)
        with closing(FrameReader(path.parent, self.profile).frames(path.name)) as frames:
            for number, frame in enumerate(frames):
                yield replace(frame, time=number * FRAME_INTERVAL)


def clip_of(path: Path, profile: Calibration | None) -> Clip | None:
    """The clip of a file that is one by itself: a recording or a stack."""
    if path.suffix.lower() in BAG_ENDINGS:
        from depthid.sensors.formats.ros_bag import RosBag, is_ros_bag

        return RosBag(str(path), profile) if is_ros_bag(path) else RealSenseRecording(str(path))
    return StackClip(str(path), profile) if is_stack(path) else None


def search_folder(top: Path, profile: Calibration | None) -> tuple[list[Clip], list[Path]]:
    """The clips in and under a folder, in natural order, and the files that belong to none.

    Each folder is read once, however many links lead to it.
    """
    clips: list[Clip] = []
    strays: list[Path] = []
    root = top.resolve()
    seen = set(root.parents)  # a link back up would bring in everything beside this folder
    waiting = [(top, 0)]
    while waiting:
        folder, depth = waiting.pop()
        real = folder.resolve()
        if real in seen or (depth and folder.is_symlink() and _lies_within(real, root)):
            continue
        if depth > MAX_DEPTH:
            raise DepthidError(f"{top} has folders nested more than {MAX_DEPTH} deep. Give one nearer to the frames.")
        seen.add(real)
        files, folders = [], []
        for entry in sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name)):
            path = folder / entry.name
            if entry.name.startswith(_SYSTEM_PREFIXES):
                strays.append(path)
            elif path.is_dir():
                folders.append(path)
            elif path.is_file():
                files.append(path)
            elif ending_of(entry.name) and not path.exists():
                raise DepthidError(f"{path} is a link that leads nowhere. Restore its frame, or remove it.")
            else:  # opening a pipe would wait for ever
                strays.append(path)
        clips += _ros2_bag(folder, files, profile) or _clips_among(folder, files, profile, strays)
        waiting += [(below, depth + 1) for below in reversed(folders)]
    return clips, strays


def _lies_within(real: Path, root: Path) -> bool:
    """Whether the search reaches a folder under its own name."""
    return real.is_relative_to(root) and not any(p.startswith(_SYSTEM_PREFIXES) for p in real.relative_to(root).parts)


def _ros2_bag(folder: Path, files: list[Path], profile: Calibration | None) -> list[Clip]:
    """The folder as one clip, if it is a ROS 2 bag, whose recorder may have split and compressed it."""
    parts = [path for path in files if path.name.endswith((".db3", ".mcap", ".db3.zstd", ".mcap.zstd"))]
    if not parts:
        return []
    from depthid.sensors.formats.ros_bag import ROS2_METADATA, RosBag, is_ros_bag

    whole = folder / ROS2_METADATA in files and (parts[0].suffix == ".zstd" or is_ros_bag(parts[0]))
    return [RosBag(str(folder), profile)] if whole else []


def _clips_among(folder: Path, files: list[Path], profile: Calibration | None, strays: list[Path]) -> list[Clip]:
    frames, clips = [], []
    for path in files:
        if path.suffix.lower() in BAG_ENDINGS or (ending_of(path.name) and not picture_in(path)):
            if clip := clip_of(path, profile):
                clips.append(clip)
            else:
                frames.append(path.name)
        elif path.name not in _COMPANIONS and not path.name.endswith((SNAPSHOT_METADATA, *intrinsics.ENDINGS)):
            strays.append(path)
    # Beside frames of another kind, a PLY file is a copy of one or a model made from them.
    if others := [name for name in frames if ending_of(name) != ".ply"]:
        strays += [folder / name for name in frames if ending_of(name) == ".ply"]
        frames = others
    return [FileClip(str(folder), folder, _indexed(folder, frames), profile), *clips] if frames else clips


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
    if not path.is_file():
        return []
    if path.stat().st_size > MAX_LIST_BYTES:
        raise DepthidError(f"{path} is over {MAX_LIST_BYTES >> 20} MB. Split the recording, or remove this file.")
    return path.read_text(encoding="utf-8-sig", errors="replace").split()
