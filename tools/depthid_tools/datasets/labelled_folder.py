"""Reads a folder laid out as `person/condition/frames`."""

from dataclasses import dataclass
from pathlib import Path

from depthid.errors import DepthidError
from depthid.sensors.formats.folder import natural_order
from depthid.sensors.sources import Clip, open_clips

LOOSE = "all"  # the condition of frames that lie directly in a person's folder


@dataclass(frozen=True)
class LabelledClip:
    """One clip of one person. A condition has several if it holds sub-folders."""

    person: str
    condition: str
    clip: Clip


def read_folder(folder: Path, camera: str | None = None) -> list[LabelledClip]:
    """Every clip, by person and then condition. No frame is read yet."""
    if not folder.is_dir():
        raise DepthidError(f"{folder} is not a folder. Give one laid out as person/condition/frames.")
    names = (path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__", "@")))
    people = [folder / name for name in sorted(names, key=natural_order)]
    if not people:
        raise DepthidError(f"{folder} has no sub-folders. Give one laid out as person/condition/frames.")
    return [
        LabelledClip(person.name, next(iter(Path(clip.name).relative_to(person).parts), LOOSE), clip)
        for person in people
        for clip in open_clips(person, camera)
    ]
