"""Reads `eyes.csv`: which image shows whom, and where the eyes are."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from depthid.errors import DepthidError
from depthid_tools.datasets.landmark_table import pixels, read_landmark_table

COLUMNS = ("file", "person", "eye1_x", "eye1_y", "eye2_x", "eye2_y")


@dataclass(frozen=True)
class EyeMarks:
    """One row of `eyes.csv`: an image, whom it shows, and where the eyes are."""

    image: Path
    person: str
    eyes: tuple[tuple[float, float], tuple[float, float]]  # x and y in pixels; the one on the image's left first
    where: str  # the file and line, for messages


def read_eyes(path: Path, folder: Path) -> list[EyeMarks]:
    """In order of file name. The names in the list start from `folder`."""
    marks: dict[Path, EyeMarks] = {}
    for where, (file, person, *numbers) in read_landmark_table(path, COLUMNS):
        x1, y1, x2, y2 = (pixels(text, column, where) for text, column in zip(numbers, COLUMNS[2:], strict=True))
        left, right = sorted([(x1, y1), (x2, y2)])
        image = folder / file.replace("\\", "/")
        if image in marks:
            raise DepthidError(f"{where}: {image.name} is listed twice. Keep one of its rows.")
        name = unicodedata.normalize("NFC", " ".join(person.split())).casefold()
        marks[image] = EyeMarks(image, name, (left, right), where)
    return [marks[image] for image in sorted(marks)]
