"""Reads a folder laid out as `person/condition/frames`."""

from dataclasses import dataclass
from pathlib import Path

from depthid.sensors.clip import Clip
from depthid.sensors.formats.folder import person_folders
from depthid.sensors.sources import open_clips

DEFAULT_CONDITION = "all"  # the condition of frames that lie directly in a person's folder


@dataclass(frozen=True)
class LabelledClip:
    """One clip of one person. A condition has several if it holds sub-folders."""

    person: str
    condition: str
    source: Clip


def read_folder(folder: Path, camera: str | None = None) -> list[LabelledClip]:
    """Every clip, by person and then condition. No frame is read yet."""
    return [
        LabelledClip(person.name, next(iter(Path(clip.name).relative_to(person).parts), DEFAULT_CONDITION), clip)
        for person in person_folders(folder)
        for clip in open_clips(person, camera)
    ]
